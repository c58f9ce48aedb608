from collections import Counter
from functools import cache

import numpy as np
import pytest

import crywolf as cw
from benchmarks import parity_references
from benchmarks.parity_promise import DESIGNS, against_gold, design_misses, slipping, trial
from crywolf.simulate.teams import Team
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

RUNS = 120


@pytest.mark.parametrize(
    "name", ["blind study", "groups of five", "five-grade judge", "weak model"]
)
def test_safe_is_safe(name):
    small, large = trial(name, (100, 2000), runs=60)
    for tally in (small, large):
        for kind in ("missed", "outside", "pipeline outside", "asked"):
            assert_rarely_misses(tally[kind], 60)
    assert large["found"] > 30


@cache
def on_the_edge(risk):
    """Misses where acting on the model's alarms only just breaks the tolerance."""
    rng, tally = np.random.default_rng(0), Counter()
    allowed, right = 1.1 * 0.06 / 0.42, 0.36 + 0.032
    false = (allowed * right / (1 - allowed) - 0.06) / 0.54 + 1e-9
    for _ in range(RUNS):
        truth, call, alarm = slipping(6000, rng)
        alarm |= ~truth & (rng.random(len(truth)) < false)
        found = against_gold(truth, call, alarm, {}, 1 - risk)
        tally["safe"] += found.safe.threshold is not None
        rater = found.raters.row(0, named=True)
        tally["each rater"] += not rater["accuracy_low"] <= 0.9 <= rater["accuracy_high"]
        for name, estimate, true in (
            ("precision", found.human.precision, 0.36 / 0.42),
            ("recall", found.human.recall, 0.9),
            ("accuracy", found.human.accuracy, 0.9),
            ("pipeline precision", found.equal_share.pipeline_precision, 1 - allowed),
            ("pipeline recall", found.equal_share.pipeline_recall, right / 0.4),
            ("lead", found.model_lead, 0.32 + 0.6 * (1 - false) - 0.9),
        ):
            tally[name] += not estimate.low <= true <= estimate.high
    return tally


@pytest.mark.parametrize(
    "promise",
    [
        "safe",
        "precision",
        "recall",
        "accuracy",
        "pipeline precision",
        "pipeline recall",
        "lead",
        "each rater",
    ],
)
def test_each_promise_keeps_its_risk(promise):
    assert_keeps_its_risk(lambda risk: on_the_edge(risk)[promise], RUNS, risk=0.2)


@pytest.mark.parametrize("name", DESIGNS)
def test_safe_allows_for_heavy_errors_that_the_sample_did_not_meet(name):
    assert_rarely_misses(design_misses(name, 40), 40)


def check_references(population):
    (unguarded, _), (misses, share) = parity_references.trial(population, 3000, 2, 80)
    assert unguarded >= 12
    assert_rarely_misses(misses, 80)
    assert share / 80 > 0.04


@pytest.mark.parametrize("name", ["weak model", "slips", "slips, mostly misses"])
def test_safe_holds_for_truly_wrong_calls_with_two_raters_an_item(name):
    check_references(parity_references.SIMULATED[name]())


def test_safe_holds_against_a_real_crowds_other_raters(data):
    check_references(parity_references.of_crowd("cebab_complaint", 1))


def test_a_model_that_is_one_more_rater_is_rarely_told_from_the_raters():
    team, rng, told = Team(noise=(0.8,) * 4, leniency=(0,) * 4), np.random.default_rng(0), 0
    for _ in range(100):
        rated = team.overlap(300, rng)
        lead = cw.parity(rated.scores, rated.ratings()).model_lead
        told += not lead.low <= 0 <= lead.high
    assert_rarely_misses(told, 100)
