import numpy as np
import pytest

import crywolf as cw
from benchmarks import sampling
from benchmarks.threshold_promise import GOALS, forecast, trial
from crywolf.simulate.populations import population
from tests.validity.misses import assert_rarely_misses

AWKWARD = {name: case for name, *case in sampling.awkward()}


@pytest.mark.parametrize("name", AWKWARD)
def test_promises_and_intervals_hold_on_awkward_populations(name):
    for goal in GOALS[:2]:
        tally = trial(*AWKWARD[name], goal, positives=60, runs=100)
        for kind in ("missed", "wrongly not met", "precision outside", "recall outside"):
            assert_rarely_misses(tally[kind], 100)


@pytest.mark.usefixtures("data")
def test_promises_hold_on_public_pools():
    common = [pool for pool in sampling.pools().values() if pool.prevalence > 0.005]
    for pool in common:
        for goal in GOALS:
            tally = trial(pool, sampling.plain, goal, positives=100, runs=40)
            assert_rarely_misses(tally["missed"], 40)


def test_the_worst_model_passes_nearly_as_often_as_allowed_while_the_curve_misleads():
    tally = trial(population("plateau"), sampling.plain, GOALS[0], positives=100, runs=600)
    assert_rarely_misses(tally["missed"], 600)
    assert tally["missed"] > 0.02 * 600
    rng, misled = np.random.default_rng(0), 0
    for _ in range(100):
        misled += (cw.curve(*population("plateau").sample(600, rng)).precision >= 0.8).any()
    assert misled > 50


def test_what_can_be_promised_holds():
    source, rng, misses, runs = population("smooth"), np.random.default_rng(0), 0, 150
    for _ in range(runs):
        decision = cw.threshold(*source.sample(2000, rng), precision=0.9, recall=0.7)
        misses += any(
            source.precision(each.threshold) < each.goal.precision
            or source.recall(each.threshold) < each.goal.recall
            for each in decision.promises
        )
    assert_rarely_misses(misses, runs)


def test_the_advised_labels_usually_settle_it():
    shapes = ("smooth", "bad_top", "two_humps", "long_tail")
    tried = [forecast(population(shape), GOALS[0], positives=25, runs=50) for shape in shapes]
    advised, settled = np.sum(tried, axis=0)
    assert advised > 50
    assert 0.5 < settled / advised < 0.97


@pytest.mark.parametrize("name", [name for name in AWKWARD if name.startswith("smooth")])
def test_the_band_covers_the_curve(name):
    (source, draw), rng, runs = AWKWARD[name], np.random.default_rng(0), 150
    thresholds, misses = source.scores[[2_000, 20_000, 80_000]], np.zeros((3, 3))
    for _ in range(runs):
        labels, scores, options = draw(source, 60, rng)
        curve = cw.curve(labels, scores, **options)
        for row, point in enumerate(map(curve.at, thresholds)):
            for column, measure in enumerate(("precision", "recall", "share")):
                estimate, truth = getattr(point, measure), getattr(source, measure)(point.threshold)
                if estimate.value is not None:
                    misses[row, column] += not estimate.low <= truth <= estimate.high + 1e-12
    assert_rarely_misses(misses.max(), runs)
