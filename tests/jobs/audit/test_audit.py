"""What each kind of audit finds."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.jobs.audit.audit import Audit
from crywolf.simulate.populations import population

TRUTH = population("cliff")
EDGE = float(TRUTH.scores[3999])
"""The threshold that takes in the cliff's top and nothing else."""


def holds(estimate, value):
    return estimate.low <= value <= estimate.high


def test_the_loop_goes_on_past_the_first_threshold_to_a_better_one(pool):
    labels, scores = pool
    audit, seen = Audit(scores, precision=0.8), []
    while len(ids := audit.ask(25)):
        audit.tell(ids, labels[ids])
        seen += [audit.threshold] if audit.threshold else []
    decision = audit.decision()
    assert decision.verdict == "met"
    assert seen == sorted(seen, reverse=True)
    assert decision.threshold == seen[-1] < seen[0]
    assert (scores >= decision.threshold).mean() == decision.share.value
    assert TRUTH.precision(decision.threshold) >= 0.8
    assert TRUTH.recall(decision.threshold) > 0.97


def test_errors_at_the_very_top_do_not_stop_the_search(finish):
    truth = population("bad_top")
    labels, scores = truth.sample(40_000, np.random.default_rng(0))
    found = [finish(Audit(scores, precision=0.8, seed=seed), labels).threshold for seed in range(5)]
    assert np.median([truth.recall(threshold or 1) for threshold in found]) > 0.8


def test_a_fixed_threshold_is_measured(pool, finish):
    audit = finish(Audit(pool[1], threshold=EDGE), pool[0])
    measured = audit.estimate()
    assert measured.labels == 400
    assert holds(measured.precision, TRUTH.precision(EDGE))
    assert measured.precision.high - measured.precision.low < 0.1
    assert holds(measured.recall, TRUTH.recall(EDGE))
    assert holds(measured.prevalence, TRUTH.prevalence)
    assert holds(audit.estimate(0.6).precision, TRUTH.precision(0.6))
    assert (audit.decision().verdict, audit.decision().threshold) == ("undecided", None)


def test_an_unseen_tail_stays_uncertain_and_says_so(pool, finish):
    measured = finish(Audit(pool[1], threshold=EDGE), pool[0]).estimate()
    assert measured.recall.low < 0.7 < 0.9 < measured.reach.recall.low
    assert "cannot rule out" in " ".join(measured.sentences())


def test_precision_alone_is_a_plain_sample_with_an_exact_interval(finish):
    scores = np.repeat([0.9, 0.1], 500)
    audit = finish(Audit(scores, threshold=0.5, only_precision=True, budget=20), scores > 0.5)
    assert all(int(draw.item) < 500 for draw in audit.draws)
    measured = audit.estimate()
    assert (measured.precision.value, measured.precision.low) == (1, pytest.approx(0.025**0.05))
    assert measured.recall.value is None
    with pytest.raises(CrywolfError, match="its own threshold"):
        audit.estimate(0.05)


@pytest.mark.parametrize(
    ("threshold", "goal", "verdict"),
    [
        (EDGE, {"precision": 0.85}, "met"),
        (0.5, {"precision": 0.85}, "not_met"),
        (0.9, {"recall": 0.8}, "not_met"),
        (EDGE, {"recall": 0.95}, "undecided"),
        (EDGE, {"precision": 0.85, "recall": 0.8, "none_below": 0.6}, "met"),
    ],
)
def test_a_fixed_threshold_is_checked_and_stops_early(pool, finish, threshold, goal, verdict):
    audit = finish(Audit(pool[1], threshold=threshold, **goal), pool[0])
    decision = audit.decision()
    assert decision.verdict == verdict
    assert decision.threshold == (threshold if verdict == "met" else None)
    assert decision.labels < 400 or verdict == "undecided"
    assert not audit.advice().go_on


def test_twenty_right_of_twenty_do_not_show_90_percent(finish):
    scores = np.repeat([0.9, 0.1], 500)
    audit = Audit(scores, threshold=0.5, precision=0.9, only_precision=True, budget=20)
    decision = finish(audit, scores > 0.5).decision()
    assert decision.verdict == "undecided"
    audit.add_budget(decision.labels_needed + 20)
    assert finish(audit, scores > 0.5).decision().verdict == "met"


def test_recall_of_a_rare_class_is_promised_only_on_a_stated_assumption(pool, finish):
    labels, scores = pool
    unassuming = finish(Audit(scores, recall=0.9), labels).decision()
    assert unassuming.verdict == "undecided"
    assert unassuming.labels_needed > 1000
    assert "none_below" in unassuming.notes[0]
    decision = finish(Audit(scores, recall=0.9, none_below=0.6), labels).decision()
    assert TRUTH.recall(decision.threshold) >= 0.9
    assert "under 0.6 is positive" in decision.notes[0]


def test_a_positive_where_none_was_assumed_withdraws_the_promise(pool, finish):
    audit = finish(Audit(pool[1], recall=0.9, none_below=0.6), pool[0])
    audit.tell(next(d.item for d in audit.draws if pool[1][int(d.item)] < 0.6), 1)
    assert audit.decision().verdict != "met"
    assert "It is not true" in audit.decision().notes[0]


def test_two_floors_that_no_threshold_keeps_are_not_met(finish):
    labels, scores = population("smooth").sample(20_000, np.random.default_rng(0))
    audit = finish(Audit(scores, precision=0.9, recall=0.9, budget=800), labels)
    assert audit.decision().verdict == "not_met"


def test_a_useless_model_is_given_up_on(finish):
    labels, scores = population("useless").sample(20_000, np.random.default_rng(0))
    decision = finish(Audit(scores, precision=0.8, budget=1000), labels).decision()
    assert decision.verdict == "not_met"
    assert decision.labels <= 450


@pytest.mark.parametrize("values", [(0.9, 0.1), (1, 0), (True, False), np.float32([0.7, 0.1])])
def test_a_perfect_model_with_two_scores(finish, values):
    scores = np.repeat(values, 5000)
    decision = finish(Audit(scores, precision=0.95), np.arange(10_000) < 5000).decision()
    assert decision.threshold == pytest.approx(float(values[0]), abs=0.001)
    assert (scores.astype(float) >= decision.threshold).sum() == 5000
    assert decision.recall.value == 1
    assert decision.labels < 400


def test_a_float32_score_is_at_its_own_threshold(finish):
    scores = np.repeat(np.float32([0.7, 0.1]), 500)
    decision = finish(Audit(scores, threshold=0.7, precision=0.9), scores > 0.5).decision()
    assert (decision.threshold, decision.share.value) == (0.7, 0.5)


QUESTIONS = [
    {"precision": 0.8},
    {"recall": 0.8},
    {"precision": 0.6, "recall": 0.6},
    {"threshold": 0.5},
    {"threshold": 0.5, "precision": 0.8, "recall": 0.5},
    {"threshold": 0.5, "only_precision": True},
    {"threshold": 9.0, "precision": 0.8},
    {"threshold": -9.0, "recall": 0.8},
]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    "scores",
    [[0.7], [0.9, 0.2, 0.6], [0.5] * 90, np.linspace(-5, 5, 150), [np.nan] * 30 + [0.8, 0.3] * 20],
    ids=["one", "three", "tied", "logits", "missing"],
)
def test_a_pool_smaller_than_the_budget_ends_and_reports(finish, question, scores):
    audit = Audit(scores, missing="review", **question)
    assert audit.decision().verdict == "undecided"
    finish(audit, np.array(scores) > 0.55)
    assert len({draw.item for draw in audit.draws}) == len(audit.draws) <= len(scores)
    for result in (audit.decision(), audit.estimate(), audit.advice(price=1)):
        assert str(result)
        json.dumps(result.to_dict(), allow_nan=False)


def test_a_whole_pool_labelled_is_still_a_sample_of_new_items(finish):
    scores = np.linspace(0, 1, 40)
    measured = finish(Audit(scores, threshold=0.5), scores >= 0.5).estimate()
    assert measured.precision.value == measured.recall.value == 1
    assert 0.7 < measured.precision.low < 0.9
    assert 0.7 < measured.recall.low < 0.9


def test_draws_depend_on_ids_and_not_on_rows_or_the_kind_of_table(pool, finish):
    labels, scores = pool
    table = pl.DataFrame({"ID": np.arange(len(scores)), "Score": scores}).reverse()
    audits = [Audit(each, precision=0.8) for each in (scores, table, table.to_pandas())]
    first, *others = (finish(audit, labels).draws for audit in audits)
    assert others == [first, first]
    assert finish(Audit(scores, precision=0.8, seed=1), labels).draws != first


def test_a_batch_is_in_no_order_of_score(pool):
    ids = Audit(pool[1], threshold=EDGE).ask(400)
    assert len(ids) == 400
    assert abs(np.corrcoef(pool[1][ids], np.arange(400))[0, 1]) < 0.15


def test_advice_prices_the_labels_that_would_help(pool, finish):
    labels, scores = pool
    audit = Audit(scores, threshold=0.6, only_precision=True, budget=100)
    assert audit.advice(price=0.5).cost_of_rest == 50
    before = finish(audit, labels).estimate().precision
    advice = audit.advice(price=0.5)
    assert (advice.go_on, advice.cost) == (False, advice.labels_needed / 2)
    audit.add_budget(advice.labels_needed)
    after = finish(audit, labels).estimate().precision
    assert (after.high - after.low) / (before.high - before.low) == pytest.approx(0.5, abs=0.12)


def test_a_second_model_pays_only_for_the_missing_labels(pool, finish):
    labels, scores = pool
    first = finish(Audit(scores, threshold=EDGE), labels)
    other = scores * np.random.default_rng(0).uniform(0.95, 1, len(scores))
    second = finish(Audit(other, threshold=EDGE, known=first), labels)
    asked = {draw.item for draw in second.draws if not draw.reused}
    assert not asked & {draw.item for draw in first.draws}
    assert len(asked) == 400
    assert second.estimate().labels == 400 + second.estimate().reused > 700
    assert "Relative recall" in str(second.estimate())


def test_labels_from_elsewhere_are_no_random_sample(pool, finish):
    labels, scores = pool
    appeals = dict.fromkeys(np.flatnonzero(labels).tolist(), 1)
    options = {"threshold": 0.5, "precision": 0.8, "only_precision": True, "budget": 100}
    helped = finish(Audit(scores, known=appeals, **options), labels, batch=1)
    assert holds(helped.decision().precision, TRUTH.precision(0.5))
    assert helped.decision().precision.value == pytest.approx(
        labels[scores >= 0.5].mean(), abs=0.02
    )
    assert helped.decision().verdict == "not_met"
    assert helped.estimate().relative_recall.value == np.mean(scores[labels] >= 0.5)


def test_heuristics_get_strata_and_a_recall_of_their_own(finish):
    rng = np.random.default_rng(0)
    linked = rng.random(30_000) < 0.01
    labels = rng.random(30_000) < np.where(linked, 0.8, 0.005)
    scores = np.where(labels & (rng.random(30_000) < 0.5), 0.6, 0) + rng.random(30_000) / 10
    table = pd.DataFrame(
        {"score": scores, "text": np.where(linked, "see Amazon", "hi"), "Link": linked.astype(int)}
    )
    likely = {"pattern": re.compile("amazon", re.I), "column": "link", "list": linked}
    slices = finish(Audit(table, threshold=0.5, likely=likely), labels).estimate().slices
    assert [each.name for each in slices] == list(likely)
    assert slices[0].recall == slices[1].recall == slices[2].recall
    assert holds(slices[0].recall, 0.5)
    assert slices[0].recall.high - slices[0].recall.low < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to find out"),
        ({"precision": 90}, "Write 95% as"),
        ({"threshold": float("nan")}, "finite"),
        ({"threshold": 0.5, "budget": 0}, "budget"),
        ({"threshold": 0.5, "budget": 10**9}, "100,000"),
        ({"threshold": 0.5, "seed": None}, "seed"),
        ({"precision": 0.9, "only_precision": True}, "threshold"),
        ({"threshold": 0.5, "none_below": 0.5}, "by assumption"),
        ({"threshold": 0.5, "likely": {"a": [1, 0]}}, "2 values for 3 items"),
        ({"threshold": 0.5, "likely": {"a": ["x", "y", "z"]}}, "has the values"),
        ({"threshold": 0.5, "likely": {"a": "link"}}, "table"),
        ({"threshold": 0.5, "known": {"1": "spam"}}, "spam"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(CrywolfError, match=message):
        Audit([0.1, 0.5, 0.9], **options)


def test_a_missing_score_or_a_thinned_pool_is_refused():
    with pytest.raises(CrywolfError, match=r"position 1 .* has no score"):
        Audit([0.1, np.nan], threshold=0.5)
    with pytest.raises(CrywolfError, match="has weights"):
        Audit({"score": [0.1, 0.9], "sample_weight": [100, 1]}, threshold=0.5)


def test_results_chart_and_explain_themselves(pool, finish):
    audit = Audit(pool[1], precision=0.8)
    assert audit.estimate().chart().to_dict()
    decision = finish(audit, pool[0]).decision()
    stretches = decision.chart().to_dict()["datasets"].values()
    assert sum(row.get("labels", 0) for rows in stretches for row in rows) == decision.labels
    assert "sequential test" in decision.method()[0]
    assert "Goal met" in decision._repr_html_()


def test_the_sample_has_each_draw_and_the_size_of_its_stratum(pool, finish):
    labels, scores = pool
    audit = finish(Audit(scores, threshold=0.7, budget=100), labels)
    drawn = [int(draw.item) for draw in audit.draws]
    assert audit.sample.positive.tolist() == labels[drawn].tolist()
    assert audit.sample.sizes.sum() == len(scores)
