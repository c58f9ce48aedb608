"""The interval on how often a class is found must hold the rate on new items."""

import numpy as np
import pytest

import crywolf as cw
from crywolf.learn.classes.mixture import Mixture, Prior, Space, one_hot
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

RUNS = 80


def population(random, size, shares, distance):
    labels = random.choice(len(shares), size, p=shares)
    return random.exponential(size=(size, 4)) + distance * np.eye(4)[labels], labels


def rate_on_new_items(points, labels, new_points, new_labels):
    space = Space.of(points, labels)
    seen = space.points(points)
    prior = Prior.for_telling_apart(seen, labels, space.binary)
    model = Mixture.fit(seen, one_hot(labels, labels.max() + 1), prior)
    found = model.log_densities(model.distances(space.points(new_points))).argmax(axis=1)
    return np.mean(found == new_labels)


def misses(size, shares, distance, risk, runs):
    random = np.random.default_rng(0)
    new = population(random, 10_000, shares, distance)
    missed = 0
    for _ in range(runs):
        seen = population(random, size, shares, distance)
        estimate = cw.redefine_classes(*seen, confidence=1 - risk).before.accuracy
        missed += not estimate.low <= rate_on_new_items(*seen, *new) <= estimate.high
    return missed


@pytest.mark.parametrize(
    ("size", "shares", "distance"),
    [(60, [0.5, 0.5], 0), (200, [0.7, 0.2, 0.1], 1), (200, [0.5, 0.5], 4)],
)
def test_the_interval_rarely_misses(size, shares, distance):
    assert_rarely_misses(misses(size, shares, distance, 0.05, RUNS), RUNS)


def test_the_interval_keeps_half_of_its_risk_in_reserve():
    """The reserve is for folds that share items. Without it, a doubled risk would go unseen."""

    def misses_at(half):
        return misses(400, [0.5, 0.5], 1, 2 * half, 150)

    assert_keeps_its_risk(misses_at, 150, risk=0.12)
