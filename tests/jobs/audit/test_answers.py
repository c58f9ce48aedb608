"""Answers as they come in real life."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crywolf import Costs, CrywolfError
from crywolf.jobs.audit.audit import Audit


@pytest.fixture
def ten():
    """An audit that has asked for ten alarms, and their ids."""
    audit = Audit(np.linspace(0.6, 1, 10), threshold=0.5, positive="spam", negative="ok")
    return audit, audit.ask(10)


@pytest.mark.parametrize(("size", "only_precision"), [(10, False), (1000, True)])
def test_skips_are_reported_both_ways(size, only_precision):
    scores = np.linspace(0.6, 1, size)
    audit = Audit(scores, threshold=0.5, only_precision=only_precision, positive="spam")
    audit.tell(audit.ask(10), ["spam"] * 6 + ["ok"] * 2 + [None, ""])
    measured = audit.estimate()
    assert measured.precision.value == 0.75
    assert measured.precision_range == pytest.approx((0.6, 0.8))
    assert measured.precision.low < 0.6 < 0.8 < measured.precision.high
    assert (measured.labels, measured.skipped, measured.pending) == (8, 2, 0)


@pytest.mark.parametrize("question", [{"precision": 0.9}, {"precision": 0.9, "threshold": 0.5}])
@pytest.mark.parametrize("skipping", [True, False])
def test_wrong_alarms_that_are_skipped_or_slow_never_meet_the_goal(question, skipping):
    labels = np.random.default_rng(0).random(5000) < 0.8
    audit = Audit(np.linspace(0.5, 1, 5000), **question)
    while len(ids := audit.ask(50)):
        audit.tell(ids[labels[ids]], [1] * labels[ids].sum())
        if skipping:
            audit.tell(ids[~labels[ids]], [None] * (~labels[ids]).sum())
        assert audit.threshold is None
    assert audit.estimate(0.5).precision_range[0] < 0.9


def test_the_order_of_answers_does_not_matter(pool):
    labels, scores = pool
    at_once, slowly = Audit(scores, precision=0.8), Audit(scores, precision=0.8)
    ids = at_once.ask(400)
    at_once.tell(ids, labels[ids])
    assert sorted(slowly.ask(400)) == sorted(slowly.pending) == sorted(ids)
    for part in np.array_split(ids, 7)[1::-1] + np.array_split(ids, 7)[:1:-1]:
        slowly.tell(part[::-1], labels[part[::-1]])
    assert at_once.decision() == slowly.decision()
    assert at_once.threshold is not None


def test_one_abandoned_pilot_item_does_not_block_the_verdict(pool):
    labels, scores = pool
    audit = Audit(scores, precision=0.8)
    abandoned = audit.ask(1)
    while len(ids := audit.ask(50)):
        audit.tell(ids, labels[ids])
    assert audit.decision().verdict == "met"
    assert audit.pending.tolist() == abandoned.tolist()


def test_a_correction_can_withdraw_a_verdict(finish):
    scores = np.repeat([0.9, 0.1], 500)
    audit = finish(Audit(scores, threshold=0.5, precision=0.9), scores > 0.5)
    alarms = [draw.item for draw in audit.draws if int(draw.item) < 500]
    assert audit.threshold == 0.5
    audit.tell(alarms[::2], [0] * len(alarms[::2]))
    assert audit.decision().verdict == "not_met"


def test_several_raters_have_one_vote_each_and_a_tie_is_a_skip(ten):
    audit, (item, *_) = ten
    audit.tell([item] * 3, ["spam"] * 3, rater="a")
    audit.tell(item, "ok", rater="b")
    assert (audit.estimate().labels, audit.estimate().skipped) == (0, 1)
    audit.tell(item, "OK ", rater="c")
    assert audit.estimate().profile.positives.sum() == 0
    audit.tell(item, "spam", rater="c")
    assert audit.estimate().profile.positives.sum() == 1


def test_an_answer_taken_back_is_pending_again(ten):
    audit, ids = ten
    audit.tell(ids, ["spam"] * 10)
    audit.retract(ids[3])
    assert audit.pending.tolist() == [ids[3]]


@pytest.mark.parametrize(
    "form",
    [
        lambda ids, labels: (ids.astype(float), np.array(labels)),
        lambda ids, labels: (pl.Series(ids).cast(pl.String), pd.Series(labels, index=ids)),
        lambda ids, labels: (ids, pd.Series(labels, index=range(100, 110))),
        lambda ids, labels: (dict(zip(ids, labels, strict=True)),),
        lambda ids, labels: (pd.Series(labels, index=ids),),
        lambda ids, labels: (pl.DataFrame({"ID": ids, "Label": labels}),),
    ],
)
def test_answers_come_in_many_forms(ten, form):
    audit, ids = ten
    audit.tell(*form(ids, ["Spam"] * 7 + ["ok"] * 3))
    assert audit.estimate().precision.value == pytest.approx(0.7)


def test_answers_come_from_a_spreadsheet(ten, tmp_path):
    audit, ids = ten
    rows = [f"{item};{'spam' if row else ''}" for row, item in enumerate(ids)]
    (tmp_path / "answers.csv").write_text("\n".join(["Item;Label", *rows]))
    audit.tell(tmp_path / "answers.csv")
    assert (audit.estimate().labels, audit.estimate().skipped) == (9, 1)


@pytest.mark.parametrize(
    ("ids", "labels", "message"),
    [
        ([0, 99], ["spam", "ok"], "did not ask for '99'"),
        ([0, "01"], ["spam", "ok"], "did not ask for '01'"),
        ([0, 1], ["spam", "spma"], "spma"),
        ([0, 1], ["spam", 1], "'1'"),
        ([0, 1], ["spam"], "2 ids and 1 labels"),
        ([0, 1], None, "no labels"),
        ([0, 1], ["spam", ["ok", "ok"]], "repeat the item's id"),
    ],
)
def test_a_bad_answer_leaves_the_audit_as_it_was(ten, ids, labels, message):
    audit, _ = ten
    before = audit.to_dict()
    with pytest.raises(CrywolfError, match=message):
        audit.tell(ids, labels)
    assert audit.to_dict() == before


@pytest.mark.parametrize("label", [2, -1, 0.5, "maybe"])
def test_a_third_label_is_never_a_silent_negative(label):
    audit = Audit([0.1, 0.9], threshold=0.5)
    with pytest.raises(CrywolfError, match=str(label)):
        audit.tell(audit.ask(2), [1, label])


def test_the_other_class_is_learnt_once():
    audit = Audit([0.1, 0.5, 0.9], threshold=0.5, positive="spam")
    ids = audit.ask(3)
    audit.tell(ids[:2], ["spam", "ok"])
    with pytest.raises(CrywolfError, match="unsure"):
        audit.tell(ids[2], "unsure")


@pytest.mark.parametrize("miss_cost", [0, 3])
def test_an_audit_gives_the_hours_and_money_of_its_threshold(pool, finish, miss_cost):
    labels, scores = pool
    costs = Costs(
        volume=1000, review_cost=2, review_minutes=6, false_alarm_cost=1, miss_cost=miss_cost
    )
    acts = scores >= 0.7
    unread = ~acts if miss_cost else acts
    money = 2 * unread - (acts & ~labels) - miss_cost * (~acts & labels)
    saving = finish(Audit(scores, threshold=0.7), labels).estimate(costs=costs).savings
    found = saving.at["measured"]
    assert found.hours.value == pytest.approx(100 * unread.mean())
    assert found.money.value == pytest.approx(1000 * money.mean(), rel=0.05)
    assert found.money.low < 1000 * money.mean() < found.money.high
    alarms = finish(Audit(scores, threshold=0.7, only_precision=True), labels)
    assert (alarms.estimate(costs=costs).savings is None) == bool(miss_cost)


def test_the_range_that_one_skip_leaves_holds_the_precision(pool):
    labels, scores = pool
    for seed in range(10):
        audit = Audit(scores, threshold=0.7, budget=60, seed=seed)
        ids = audit.ask(60)
        skipped = ids[scores[ids] >= 0.7][0]
        audit.tell(ids, np.where(ids == skipped, None, labels[ids]))
        measured = audit.estimate()
        least, most = measured.precision_range
        assert least < measured.precision.value < most < least + 0.1
