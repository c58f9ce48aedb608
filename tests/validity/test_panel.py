"""Estimates against a panel, on simulated raters who each say yes with the item's own chance."""

from functools import cache

import numpy as np
import pytest

import crywolf as cw
from crywolf.simulate.populations import Population, population
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

RUNS = 60


@cache
def slipping(miss, false):
    """Labels by one rater, and by the majority of three."""
    truth = population("smooth", size=20_000)
    is_positive = np.random.default_rng(0).random(20_000) < truth.chances
    one = np.where(is_positive, 1 - miss, false)
    return Population(truth.scores, one), Population(truth.scores, one**2 * (3 - 2 * one))


def panel_of(single, rng, *, share=0.5, confidence=0.95, copies=1):
    picks = rng.integers(len(single.scores), size=3000 // copies).repeat(copies)
    said = rng.random((3, 3000 // copies)).repeat(copies, axis=1) < single.chances[picks]
    pool = single.scores[picks]
    if copies > 1:
        pool = {"item": np.arange(3000), "score": pool, "group": np.arange(3000) // copies}
    audit = cw.Audit(pool, threshold=0.6, budget=200, confidence=confidence, only_precision=True)
    audit.rate_again(share)
    for rater, labels in zip("abc", said, strict=True):
        ids = audit.ask(200) if rater == "a" else audit.to_ask_again
        audit.tell(ids, labels[ids.astype(int)], rater=rater)
    return audit.panel()


@pytest.mark.parametrize("copies", [1, 10])
def test_the_panels_precision_is_covered_and_one_raters_is_lower(copies):
    (single, panel), rng = slipping(0.2, 0.02), np.random.default_rng(copies)
    found = [panel_of(single, rng, copies=copies).measures["precision"] for _ in range(RUNS)]
    truth = panel.precision(0.6)
    assert_rarely_misses(sum(not f.panel.low <= truth <= f.panel.high for f in found), RUNS)
    if copies == 1:
        assert np.mean([each.panel.value for each in found]) == pytest.approx(truth, abs=0.015)
        assert np.mean([each.single.value for each in found]) < truth - 0.04


def test_the_interval_keeps_its_risk_where_raters_never_differ_and_it_is_tightest():
    truth = population("smooth", size=20_000)
    sure = Population(truth.scores, np.random.default_rng(0).random(20_000) < truth.chances)

    def misses_at(risk):
        rng = np.random.default_rng(3)
        found = (panel_of(sure, rng, share=1, confidence=1 - risk) for _ in range(200))
        panels = [each.measures["precision"].panel for each in found]
        return sum(not each.low <= sure.precision(0.6) <= each.high for each in panels)

    assert_keeps_its_risk(misses_at, 200, risk=0.24)
