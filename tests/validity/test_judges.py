from functools import cache

import numpy as np
import pytest

from benchmarks.judges_promise import TASKS, alone, finds, misses
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

RUNS = 80


@pytest.mark.parametrize(
    "name", ["yes or no", "a class of 5%", "groups of five", "scores against grades"]
)
def test_judges_on_the_bar_rarely_get_a_verdict_or_a_winner(name):
    tally = misses(TASKS[name], 400, RUNS, np.random.default_rng(0))
    for kind in ("yes", "no", "difference", "interval"):
        assert_rarely_misses(tally[kind], RUNS)


@cache
def on_the_bar(risk, judges=1):
    rng = np.random.default_rng(0)
    return misses(TASKS["yes or no"], 4000, 160, rng, number=judges, confidence=1 - risk)


@pytest.mark.parametrize("promise", ["yes", "interval", "kappa", "rater"])
def test_each_promise_keeps_its_risk(promise):
    assert_keeps_its_risk(lambda risk: on_the_bar(risk)[promise], 160, risk=0.2)


def test_a_difference_keeps_its_risk():
    assert_keeps_its_risk(lambda risk: on_the_bar(risk, 2)["difference"], 160, risk=0.2)


def test_a_no_keeps_the_half_of_the_risk_that_each_bar_gets():
    assert_keeps_its_risk(lambda half: on_the_bar(2 * half)["no"], 160, risk=0.1)


def test_the_shares_by_class_keep_their_risk():
    def first_class(items, rng, risk):
        return TASKS["yes or no"].study(items, [0.5], rng, 1 - risk).per_class.row(0, named=True)

    def missed(risk):
        rng = np.random.default_rng(0)
        rows = (first_class(2000, rng, risk) for _ in range(80))
        return sum(not row["judge_low"] <= truth <= row["judge_high"] for row in rows)

    truth = first_class(200_000, np.random.default_rng(1), 0.2)["judge"]
    assert_keeps_its_risk(missed, 80, risk=0.24)


@cache
def against_one_person(risk):
    return alone(0.4, 4000, 120, confidence=1 - risk)


@pytest.mark.parametrize("name", ["kappa", "true_positive_rate", "true_negative_rate", "shift"])
def test_each_interval_against_one_person_keeps_its_risk(name):
    assert_keeps_its_risk(lambda risk: against_one_person(risk)[name], 120, risk=0.24)


def test_the_intervals_against_one_person_cover_a_rare_class():
    for missed in alone(0.05, 150, 100).values():
        assert_rarely_misses(missed, 100)


def test_a_better_judge_is_usually_found():
    tally = finds(TASKS["yes or no"], 1000, 20, np.random.default_rng(0))
    assert min(tally["better"], tally["difference"]) >= 16
