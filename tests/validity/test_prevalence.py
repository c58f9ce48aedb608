"""Short runs of benchmarks/prevalence*.py. Whole runs are slow, so those take a large risk."""

import numpy as np
import pytest

import crywolf as cw
from benchmarks.prevalence import draws, rate_of, simulated
from benchmarks.prevalence_designs import DECLARED, RATES, pool, two_systems, wrongly_met
from crywolf.stats.prevalence import Rate, risk_of_a_look
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses


def rates(prevalence, gap, judges, labels, runs):
    truth, answers = simulated(prevalence, gap, size=1000)
    return Rate.stacked([rate_of(*each) for each in draws(truth, answers[:, judges], labels, runs)])


def missed(found, truth, risk):
    low, high = found.bounds(1 - risk)
    return np.sum((truth < low) | (high < truth))


@pytest.mark.parametrize("judges", [[0], [0, 1, 2]], ids=["one judge", "three"])
def test_an_interval_and_a_bound_keep_their_risk(judges):
    found = rates(0.4, 1.5, judges, 200, 1200)
    assert_keeps_its_risk(lambda risk: missed(found, 0.4, risk), 1200)
    assert_keeps_its_risk(lambda risk: np.sum(found.low(risk) > 0.4), 1200)


@pytest.mark.parametrize(("truth", "gap"), [(0.01, 3), (0.99, -3), (0.05, 0), (0.9, 5)])
def test_rare_classes_and_odd_judges(truth, gap):
    assert_rarely_misses(missed(rates(truth, gap, [0], 50, 500), truth, 0.05), 500)


@pytest.mark.parametrize("name", RATES)
def test_groups_weights_grades_and_missing_answers(name):
    rng = np.random.default_rng(0)
    assert_rarely_misses(sum(RATES[name](rng) for _ in range(25)), 25)


def test_a_floor_keeps_its_risk():
    def misses(risk):
        rng, goal = np.random.default_rng(0), {"at_least": 0.5, "confidence": 1 - risk}
        found = (cw.prevalence(pool(rng, 600, 300), **goal, **DECLARED) for _ in range(80))
        return sum(each.verdict == "met" for each in found)

    assert_keeps_its_risk(misses, 80, risk=0.24)


def test_a_margin_keeps_its_risk():
    def misses(risk):
        rng, design = np.random.default_rng(0), {"gap": -0.05, "favour": 0.3, "labels": 500}
        return sum(wrongly_met(rng, 1 - risk, **design) for _ in range(60))

    assert_keeps_its_risk(misses, 60, risk=0.24)


@pytest.mark.parametrize(("favour", "claim"), [(0.3, "differs"), (0, "favoured")])
def test_equal_systems_and_a_fair_judge_are_rarely_called_otherwise(favour, claim):
    def misses(risk):
        rng, options = np.random.default_rng(0), {"by": "system", "confidence": 1 - risk}
        tables = (two_systems(rng, favour=favour, labels=500, alike=0) for _ in range(60))
        return sum(
            bool(cw.prevalence(t, **options, **DECLARED).differences[claim][0]) for t in tables
        )

    assert_keeps_its_risk(misses, 60, risk=0.24)


@pytest.mark.parametrize("truth", [0.5, 0.9])
def test_looking_after_every_ten_labels_keeps_the_risk(truth):
    runs, looks = 1500, np.arange(10, 610, 10)
    shares = np.random.default_rng(0).binomial(10, truth, (runs, len(looks))).cumsum(axis=1) / looks
    ones = np.ones_like(shares)
    strata = (each[..., None] for each in (ones, shares, looks * ones, 0 * ones))
    found = Rate(*strata, shares * (1 - shares) / (looks - 1), ones, ones, 1e9 * ones)

    def misses(risk):
        levels = np.array([risk_of_a_look(risk, labels, 400) for labels in looks.tolist()])
        return np.sum((found.low(levels) > truth).any(axis=1))

    assert_keeps_its_risk(misses, runs, risk=0.2)
