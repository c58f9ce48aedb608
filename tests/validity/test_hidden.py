from functools import cache

import numpy as np
import polars as pl
import pytest

from benchmarks.noisy_coverage import misses, simulated
from crywolf.learn.hidden import Evidence
from crywolf.results import ClassNames
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

RUNS = 50


@pytest.mark.parametrize(
    ("name", "easy_first", "assumption_holds"),
    [
        ("separate", False, True),
        ("rare", False, True),
        ("weak features", False, True),
        ("look-alikes", False, False),
        ("overlapping", True, False),
    ],
)
def test_the_intervals_rarely_miss(name, easy_first, assumption_holds):
    runs = [misses(*simulated(name, easy_first, seed, size=2_000)) for seed in range(RUNS)]
    bound, assumed, checked = np.sum(runs, axis=0)
    assert not bound.any()
    for count in (*checked, *(assumed if assumption_holds else ())):
        assert_rarely_misses(count, RUNS)
    if not assumption_holds:  # Which is why it is not the default.
        assert assumed[0] > RUNS / 2


def test_the_check_keeps_its_risk():
    """Half of many items hide, and the features are blank, so that the interval is tight."""
    runs, size = 700, 4_000
    items, found = pl.Series("item", np.arange(size)), np.arange(size) < 20
    acted = np.arange(size) % 4 > 0

    @cache
    def misses_at(risk):
        rng, missed = np.random.default_rng(0), np.zeros(2, int)
        shared = {"items": items, "found": found, "acted": acted, "names": ClassNames()}
        evidence = Evidence(likeness=np.zeros(size), seed=0, **shared)
        rows = evidence.order[:200]
        for _ in range(runs):
            truth = found | (rng.random(size) < rng.uniform(0.3, 0.7))
            answers = items[rows], truth[rows].astype(int)
            result = evidence.concluded(answers, assume_random=False, confidence=1 - risk)
            missed += _missed(result, truth, acted)
        return missed

    assert_keeps_its_risk(lambda risk: misses_at(risk)[0], runs, risk=0.1)
    assert_keeps_its_risk(lambda risk: misses_at(risk)[1], runs, risk=0.1)


def test_the_assumed_interval_spends_at_most_a_quarter_of_its_risk():
    """The rest is for scores that depend on each other, which these simulated ones do not."""
    runs = 200

    def misses_at(quarter):
        missed = 0
        for seed in range(runs):
            evidence, truth = simulated("common", False, seed, size=2_000)
            result = evidence.concluded(None, assume_random=True, confidence=1 - 4 * quarter)
            missed += _missed(result, truth, evidence.acted)[0]
        return missed

    assert_keeps_its_risk(misses_at, runs, risk=0.06)


def _missed(result, truth, acted):
    pairs = (result.prevalence, truth.mean()), (result.precision, truth[acted].mean())
    return [not estimate.low <= real <= estimate.high for estimate, real in pairs]
