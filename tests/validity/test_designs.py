"""Weighted and grouped samples, with the truth a hair under the floor."""

import numpy as np
import pytest

import crywolf as cw
from benchmarks import designs, sampling
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

CELLS = designs.simulated("two_humps")["two_humps"]


def assert_holds(tally):
    for key in (*designs.WRONG, *designs.OUTSIDE):
        assert_rarely_misses(tally[key], tally["runs"])


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_verdicts_and_intervals_hold(name):
    assert_holds(designs.trial(CELLS, designs.DESIGNS[name], runs=30))


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("design", [designs.old_rule, designs.languages, designs.months])
def test_they_hold_on_a_public_pool_and_its_yes_or_no_model(design):
    pool = sampling.pools()["supg_tacred"]
    for cells in (designs.Cells(pool), designs.yes_or_no(pool)):
        assert_holds(designs.trial(cells, design, runs=30))


@pytest.mark.parametrize("design", [designs.old_rule_with_few_others, designs.campaigns])
def test_band_rank_slices_and_watch_hold(design):
    tally = designs.other_calls(CELLS, design, runs=25)
    for call in designs.CALLS:
        assert_rarely_misses(tally[call], 25)


@sampling.without_advice()
def test_an_old_rule_hides_no_heavy_false_alarms():
    """It flags 2,000 of 100,000. 1,000 of those are alarms, 95% real; so are 300 others, 20%."""
    rng, runs, met, outside, truth = np.random.default_rng(0), 100, np.zeros(2), 0, 1010 / 1300
    flagged = np.arange(600) < 300
    design = {"sample_weight": np.where(flagged, 2000, 98_000) / 300}
    for _ in range(runs):
        alarm = rng.random(600) < np.where(flagged, 1000 / 2000, 300 / 98_000)
        labels = rng.random(600) < np.where(alarm, np.where(flagged, 0.95, 0.2), 0.005)
        checked = cw.check(labels, alarm * 1.0, precision=0.85, **design)
        chosen = cw.threshold(labels, alarm * 1.0, precision=0.85, **design)
        met += [checked.verdict == "met", chosen.verdict == "met"]
        outside += not checked.precision.low <= truth <= checked.precision.high
    assert_rarely_misses(max(*met, outside), runs)


def test_a_short_run_of_single_items_at_the_top_allows_for_campaigns():
    assert_holds(designs.trial(designs.simulated("plateau")["plateau"], designs.campaigns, runs=60))


@pytest.mark.parametrize("role", ["groups", "sample_weight"])
def test_a_heavy_tail_whose_large_members_err_more(role):
    assert_rarely_misses(designs.heavy_tail(1.3, role, runs=500), 500)


@pytest.mark.parametrize(
    ("design", "measure"),
    [(designs.score_bands, "precision"), (designs.thinned_negatives, "recall")],
)
def test_weights_set_by_score_or_label_use_their_risk_and_no_more(design, measure):
    cells = designs.simulated("smooth")["smooth"]
    draw, rng = designs.Sampler(cells, design), np.random.default_rng(0)
    samples = [draw(rng) for _ in range(600)]
    goal = {"threshold": cells.cut, measure: cells.truth[measure] + designs.HAIR}

    def misses_at(risk):
        return sum(cw.check(**x, **goal, confidence=1 - risk).verdict == "met" for x in samples)

    assert_keeps_its_risk(misses_at, len(samples))


@pytest.mark.parametrize(
    ("name", "measure"),
    [
        ("Alarms and the rest", "precision"),
        ("Smooth in the score", "precision"),
        ("Negatives thinned", "recall"),
        ("Score bands, groups", "precision"),
        ("Authors", "precision"),
    ],
)
def test_goals_with_room_to_spare_are_still_met(name, measure):
    assert designs.trial(CELLS, designs.DESIGNS[name], runs=10)[f"met {measure}"] >= 8


@sampling.without_advice()
def test_a_threshold_keeps_its_floor_where_the_positives_were_thinned():
    rng, runs, wrong = np.random.default_rng(0), 100, 0
    for _ in range(runs):
        labels = rng.random(5000) < 0.799
        labels = labels[rng.random(5000) < np.where(labels, 0.02, 1)]
        scores, weights = rng.random(len(labels)), np.where(labels, 50, 1)
        wrong += cw.threshold(labels, scores, precision=0.8, sample_weight=weights).verdict == "met"
    assert_rarely_misses(wrong, runs)
