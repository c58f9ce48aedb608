"""Against an expert the whole tolerance is granted, so nothing but the test keeps the promise."""

import pytest

from benchmarks.study import on_files, on_rules, studies
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

RUNS, SIZE = 250, 8000


def misses_of(name, budget, risk, runs=RUNS, **options):
    tally = studies(name, budget, runs=runs, size=SIZE, expert=True, confidence=1 - risk, **options)
    return tally["either end alone"]


@pytest.mark.parametrize("options", [{"grown": 2}, {"dismiss": True}], ids=["grown", "both ends"])
def test_a_study_keeps_its_risk_at_whichever_look_it_stops(options):
    assert_keeps_its_risk(
        lambda risk: misses_of("default team", 2500, risk, **options), RUNS, risk=0.24
    )


@pytest.mark.parametrize("name", ["careful raters", "groups of five", "rare positives"])
def test_a_small_study_that_grows_keeps_its_risk_on_awkward_teams(name):
    assert_rarely_misses(misses_of(name, 60, 0.2, runs=80, grown=3), 80, allowed=0.2)


def test_one_queue_for_unlike_rules_keeps_their_risk_together():
    names = ("careful raters", "weak model", "rare positives")
    missed, shares = on_rules(names, 300, runs=40, size=3000, together=True, confidence=0.8)
    assert_rarely_misses(missed.any(axis=1).sum(), 40, allowed=0.2)
    assert (shares.mean(axis=0) > 0.02).all()


def test_parity_keeps_its_risk_on_a_history():
    def misses(risk):
        return on_files("default team", 3000, runs=RUNS, size=SIZE, risk=risk, voters=0)[
            "overruled"
        ]

    assert_keeps_its_risk(misses, RUNS, risk=0.2)


@pytest.mark.parametrize("name", ["default team", "rare positives"])
def test_one_other_rater_keeps_truly_wrong_calls_within_the_tolerance(name):
    tally = studies(name, 100, runs=80)
    assert_rarely_misses(tally["truly wrong"], 80)
    assert tally["share"] / 80 > {"default team": 0.17, "rare positives": 0.03}[name]
