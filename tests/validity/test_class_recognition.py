"""The interval on how often a class is found must hold the rate on new items."""

import numpy as np
import pytest

import crywolf as cw
from crywolf.learn.classes.mixture import Mixture, Prior, one_hot
from crywolf.learn.classes.sample import Space
from tests.validity.misses import assert_rarely_misses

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


@pytest.mark.parametrize(
    ("size", "shares", "distance"),
    [(60, [0.5, 0.5], 0), (200, [0.7, 0.2, 0.1], 1), (200, [0.5, 0.5], 4)],
)
def test_the_interval_rarely_misses(size, shares, distance):
    random = np.random.default_rng(0)
    new = population(random, 10_000, shares, distance)
    misses = 0
    for _ in range(RUNS):
        seen = population(random, size, shares, distance)
        estimate = cw.redefine_classes(*seen).before.accuracy
        misses += not estimate.low <= rate_on_new_items(*seen, *new) <= estimate.high
    assert_rarely_misses(misses, RUNS)
