import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.prevalence_audit import finished
from benchmarks.prevalence_designs import pool, two_systems
from crywolf.stats.prevalence import risk_of_a_look

TABLE = pool(np.random.default_rng(0), labels=2000, rates=0.7).drop("item")
TRUTH = TABLE["label"].to_numpy()
SYSTEMS = two_systems(np.random.default_rng(0), gap=0.2, favour=0.2, labels=1000)
PAIRED = {"by": "system", "paired": "question"}


@pytest.mark.parametrize(
    ("goal", "verdict"), [({"at_least": 0.55}, "met"), ({"at_most": 0.55}, "not_met")]
)
def test_it_stops_at_the_verdict(goal, verdict):
    found = finished(TABLE, **goal)
    assert (found.verdict, found.labels_needed) == (verdict, None)
    assert found.labels <= 160


def test_each_look_has_its_own_level():
    audit = cw.PrevalenceAudit(TABLE.drop("label"), budget=300)
    ids = audit.ask(120)
    audit.tell(ids, TRUTH[ids])
    some = TABLE.with_columns(pl.when(pl.int_range(2000).is_in(ids)).then("label"))
    confidence = 1 - 2 * risk_of_a_look(0.025, 120, 300)
    once = cw.prevalence(some, confidence=confidence, random_sample=True).prevalence
    found = audit.decision().prevalence
    assert (found.low, found.high) == pytest.approx((once.low, once.high))
    on_the_edge = {"at_least": once.low + 0.02}
    assert cw.prevalence(some, **on_the_edge, random_sample=True).verdict == "met"
    gated = cw.PrevalenceAudit(TABLE.drop("label"), budget=300, **on_the_edge)
    gated.tell(gated.ask(120), TRUTH[ids])
    assert gated.decision().verdict == "undecided"


def test_an_undecided_audit_forecasts_what_would_settle_it():
    audit = cw.PrevalenceAudit(TABLE.drop("label"), at_least=0.62, budget=60, seed=5)
    ids = audit.ask(60)
    audit.tell(ids, TRUTH[ids])
    found = audit.decision()
    assert found.verdict == "undecided"
    assert f"About {found.labels_needed:,} more labels" in found.as_text()
    assert "--ask" not in str(found)
    audit.add_budget(found.labels_needed)
    assert 0.75 < audit.advice().chance < 0.9
    while len(ids := audit.ask(50)):
        audit.tell(ids, TRUTH[ids])
    assert audit.decision().verdict == "met"


def test_with_no_judge_and_no_goal_it_labels_to_a_width():
    found = finished(TABLE.select("label", text=pl.lit("a reply")), width=0.2)
    assert 0.17 < found.prevalence.high - found.prevalence.low <= 0.2
    assert found.labels < 300


def test_skips_count_against_both_bounds():
    audit = cw.PrevalenceAudit(TABLE.drop("label"), at_least=0.6)
    ids = audit.ask(400)
    audit.tell(ids, TRUTH[ids])
    before = audit.decision()
    hard = ids[TRUTH[ids] == 0][:60]
    audit.tell(hard, [None] * 60)
    after = audit.decision()
    assert after.prevalence.value > before.prevalence.value
    assert before.prevalence.low - 0.02 < after.prevalence.low <= before.prevalence.low
    assert after.prevalence.high > before.prevalence.high + 0.1
    assert (after.labels, "Skipped, tied or late: 60" in after.notes[0]) == (340, True)


def test_systems_are_asked_about_the_same_questions_until_they_differ():
    audit = cw.PrevalenceAudit(SYSTEMS.drop("label"), **PAIRED)
    drawn = SYSTEMS[audit.ask(60)]
    assert (
        drawn.group_by("question").agg(pl.col("system").sort())["system"].to_list()
        == [["A", "B"]] * 30
    )
    assert drawn["system"].to_list() != sorted(drawn["system"])
    found = finished(SYSTEMS, **PAIRED)
    assert found.differences["differs"].item()
    assert found.labels < 300
    assert finished(SYSTEMS, **PAIRED, baseline="B", most_drop=0.02).verdict == "not_met"


def test_systems_that_share_ids_get_longer_ones():
    audit = cw.PrevalenceAudit(SYSTEMS.drop("label").rename({"question": "id"}), by="system")
    first, second = sorted(audit.ask(2))
    assert first.removesuffix(" / A") == second.removesuffix(" / B")


def test_a_panel_corrects_a_lenient_rater():
    audit = cw.PrevalenceAudit(TABLE.drop("label"))
    audit.rate_again(0.5)
    ids = audit.ask(400)
    audit.tell(ids, np.maximum(TRUTH[ids], ids % 2), rater="lenient")
    for rater in "bc":
        audit.tell(again := audit.to_ask_again, TRUTH[again], rater=rater)
    (rate,) = audit.panel().measures.values()
    assert rate.panel.low < 0.7 < rate.panel.high
    assert rate.single.low > 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_least": 2}, "between 0 and 1"),
        ({"at_least": 0.5, "width": 0.1}, "Leave out the width"),
        ({"baseline": "A"}, "no baseline"),
        ({"random_sample": True}, "no option"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.PrevalenceAudit(TABLE, **options)


def test_it_asks_for_no_more_than_a_budget_that_would_probably_do():
    audit = cw.PrevalenceAudit(TABLE.drop("label"), at_least=0.7, budget=400)
    ids = audit.ask(50)
    audit.tell(ids, TRUTH[ids])
    advice = audit.advice()
    assert 0.8 < advice.chance < 0.82
    assert advice.labels_needed <= advice.labels_left
