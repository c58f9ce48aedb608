"""The promises of rules, of classes and of a policy's check, on models that sit on the floor."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.sampling import without_advice
from crywolf.data.scores.reading import read_labelled
from crywolf.metrics.certify import goal_tests
from crywolf.metrics.goal import AccuracyGoal
from crywolf.metrics.sample import counts_of
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

FLOOR, RUNS, RISK = 0.8, 120, 0.2
"""A large risk shows in few runs."""


def on_the_floor(rng, rules, size=400, rate=FLOOR):
    """Whatever the threshold, each rule's precision is `rate`."""
    return pl.DataFrame(
        {f"label_{n}r": rng.random(size) < rate for n in range(rules)}
        | {f"score_{n}r": rng.random(size) for n in range(rules)}
    )


@without_advice()
def test_each_rule_alone():
    table = on_the_floor(np.random.default_rng(0), 200)

    def misses(risk):
        return len(cw.rules(table, precision=FLOOR, confidence=1 - risk).named("met"))

    assert_keeps_its_risk(misses, 200, risk=RISK)


@without_advice()
def test_slices_of_rules_together():
    def misses(risk):
        rng, options = np.random.default_rng(0), {"each": "half", "confidence": 1 - risk}
        tables = (
            on_the_floor(rng, 1, 1200).with_columns(half=np.arange(1200) % 3)
            for _ in range(2 * RUNS)
        )
        return sum(
            bool(cw.rules(t, precision=FLOOR, together=True, **options).named("met"))
            for t in tables
        )

    assert_keeps_its_risk(misses, 2 * RUNS, risk=RISK)


@without_advice()
def test_any_rule_fired_allows_for_the_lucky_rules_being_the_ones_kept():
    """Each of 30 slices is just over the floor, so only those that look better pass."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(12):
        table = on_the_floor(rng, 1, 3000, 0.85).with_columns(part=np.arange(3000) % 30)
        found = cw.rules(table, precision=FLOOR, each="part")
        assert found.precision.value > 0.9
        covered.append(found.precision.low <= 0.85)
    assert_rarely_misses(12 - sum(covered), 12)


def sequence_misses(rate, first_bad, grades, risk):
    """`rate` is the accuracy at each rank. Thresholds from the rank `first_bad` miss the floor."""
    rng, goal, missed = np.random.default_rng(0), AccuracyGoal(FLOOR, None, 1 - risk), 0
    for rank in rng.random((500, 1500)):
        right = rng.random(len(rank)) < rate(rank)
        scores = -np.ceil(rank * grades) / grades if grades else -rank
        counts = counts_of(read_labelled(right, scores))
        tests = goal_tests(goal, counts)
        assert tests.starts is not None
        shown = tests.certified(counts.precision(), counts.recall())
        missed += (-counts.thresholds[shown] >= first_bad).any()
    return missed


@pytest.mark.parametrize("grades", [None, 40])
def test_accuracy_that_falls_through_the_floor(grades):
    assert_keeps_its_risk(
        partial(sequence_misses, lambda r: 1 - r / 2, 0.8, grades), 500, risk=RISK
    )


@pytest.mark.parametrize("top", [(FLOOR, FLOOR), (0.6, 1), (1, 0.6)])
def test_accuracy_that_is_on_the_floor_below_any_top(top):
    def rate(rank):
        return np.select([rank < 0.05, rank < 0.1], top, FLOOR)

    assert_rarely_misses(sequence_misses(rate, 0.1, None, RISK), 500, allowed=RISK)


def test_a_policys_check_shares_only_the_risk_of_a_false_alarm():
    policy = cw.rules(
        on_the_floor(np.random.default_rng(1), 3, rate=0.97), precision=FLOOR
    ).policy()

    def verdicts(risk, sure):
        rng = np.random.default_rng(0)
        tables = (on_the_floor(rng, 3, 2000).with_columns(**sure) for _ in range(RUNS))
        return [cw.check(table, policy=policy, confidence=1 - risk).verdict for table in tables]

    assert_keeps_its_risk(lambda risk: verdicts(risk, {}).count("not_met"), RUNS, risk=RISK)
    sure = {"label_0r": True, "label_1r": True}
    assert_keeps_its_risk(lambda risk: verdicts(risk, sure).count("met"), RUNS, risk=RISK)
