import json
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import crywolf as cw
from crywolf.simulate.populations import population

GOALS = [{"precision": 0.7}, {"recall": 0.7}, {"precision": 0.5, "recall": 0.5}]


@pytest.fixture(scope="module")
def sample():
    return population("smooth").sample(20_000, np.random.default_rng(0))


def test_a_perfect_model_keeps_all_recall():
    decision = cw.threshold([1] * 5000 + [0] * 5000, [0.9] * 5000 + [0.1] * 5000, precision=0.95)
    assert (decision.verdict, decision.threshold, decision.recall.value) == ("met", 0.9, 1)


@pytest.mark.parametrize("scores", [np.arange(20), np.ones(20)])
def test_no_errors_in_twenty_is_not_enough(scores):
    decision = cw.threshold([1] * 20, scores, precision=0.95)
    assert (decision.verdict, decision.threshold) == ("undecided", None)
    assert decision.precision.low == pytest.approx(0.83, abs=0.005)
    assert 39 <= decision.labels_needed <= 1000
    assert f"{decision.labels_needed} more labels" in str(decision)


@pytest.mark.parametrize("floor", ["precision", "recall"])
@pytest.mark.parametrize(("labels", "verdict"), [(58, "undecided"), (59, "met")])
def test_59_labels_without_error_show_95_percent(floor, labels, verdict):
    assert cw.threshold([1] * labels, np.arange(labels), **{floor: 0.95}).verdict == verdict


def test_a_yes_or_no_judge_pays_nothing_for_the_choice_of_threshold():
    decision = cw.threshold([1] * 59 + [0] * 500, [1] * 59 + [0] * 500, precision=0.95)
    assert decision.threshold == 1


def test_a_recall_floor_is_an_order_statistic(sample):
    y, s = sample
    needed = int(binom.isf(0.05, y.sum(), 0.9)) + 1
    assert s[s >= cw.threshold(y, s, recall=0.9).threshold].min() == np.sort(s[y])[-needed]


def test_a_recall_floor_goes_past_a_bad_top():
    y, s = population("bad_top").sample(50_000, np.random.default_rng(0))
    assert cw.threshold(y, s, recall=0.02).precision.value > 0.8


def test_errors_at_the_very_top_do_not_end_the_search():
    y = [0] * 5 + [1] * 300 + [0] * 1000
    assert cw.threshold(y, -np.arange(len(y)), precision=0.9).recall.value == 1


@pytest.mark.parametrize("goal", GOALS)
def test_the_estimates_describe_the_threshold(sample, goal):
    y, s = sample
    decision = cw.threshold(y, s, **goal)
    acts = s >= decision.threshold
    assert decision.precision.value == pytest.approx(y[acts].mean())
    assert decision.recall.value == pytest.approx(acts[y].mean())
    assert decision.share.value == pytest.approx(acts.mean())
    assert (decision.labels_needed, decision.promises) == (None, [])


@pytest.mark.parametrize("goal", GOALS)
def test_order_scale_equal_weights_and_lone_groups_change_nothing(sample, goal):
    y, s = sample
    expected = cw.threshold(y, s, **goal).threshold
    assert cw.threshold(y[::-1], s[::-1], **goal).threshold == expected
    assert ((np.log(s) >= cw.threshold(y, np.log(s), **goal).threshold) == (s >= expected)).all()
    assert cw.threshold(y, s, sample_weight=np.full(len(y), 7.0), **goal).threshold == expected
    assert cw.threshold(y, s, groups=np.arange(len(y)), **goal).threshold == expected


def test_copies_in_a_group_are_no_more_evidence():
    y, s = np.repeat([1] * 20, 10), np.repeat(np.arange(20), 10)
    assert cw.threshold(y, s, precision=0.95).verdict == "met"
    grouped = cw.threshold(y, s, precision=0.95, groups=s)
    assert grouped.verdict == "undecided"
    assert grouped.labels_needed >= 390


def test_unseen_heavy_negatives_count_against_precision():
    y, s = [1] * 100 + [0] * 100, -np.arange(200)
    assert cw.threshold(y, s, precision=0.9).verdict == "met"
    assert cw.threshold(y, s, precision=0.9, sample_weight=[1] * 100 + [100] * 100).verdict != "met"


@pytest.mark.parametrize("goal", [{"precision": 0.99}, {"precision": 0.8, "recall": 0.8}])
def test_not_met_says_what_can_be_promised(sample, goal):
    decision = cw.threshold(*sample, **goal)
    assert (decision.verdict, decision.threshold) == ("not_met", None)
    assert len(decision.promises) == len(goal)
    for promise in decision.promises:
        assert cw.threshold(*sample, **promise.goal.floors()).threshold == promise.threshold
        assert str(promise.goal) in " ".join(decision.sentences())


def test_a_few_positives_cannot_rule_a_goal_out():
    y = np.arange(1000) == 500
    assert cw.threshold(y, np.arange(1000), precision=0.9).verdict == "undecided"


def test_unscored_positives_can_put_recall_out_of_reach():
    scores = [np.nan] * 100 + list(range(100))
    assert cw.threshold([1] * 200, scores, recall=0.8, missing="review").verdict == "not_met"


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "--precision"),
        ({"precision": 90}, "below 1"),
        ({"recall": 1}, "exactly 100%"),
        ({"recall": float("nan")}, "nan"),
        ({"precision": "high"}, "high"),
        ({"precision": 0.9, "confidence": 0.05}, "--confidence 0.95"),
    ],
)
def test_a_bad_goal_names_the_fix(goal, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.threshold([1, 0], [1, 0], **goal)


def test_the_answer_is_frozen_and_in_the_users_words(sample):
    y, s = sample
    decision = cw.threshold(np.where(y, "<b>Spam", "ok"), s, precision=0.7, positive="<b>spam")
    assert 'are really "<b>Spam"' in str(decision)
    assert "<b>Spam" not in decision._repr_html_()
    with pytest.raises(FrozenInstanceError):
        decision.threshold = 0


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 20), st.floats(0.01, 100), st.integers(0, 5)),
        min_size=1,
        max_size=60,
    ),
    st.sampled_from([*GOALS, {"precision": 0.01}, {"precision": 0.999}, {"recall": 0.01}]),
    st.sets(st.sampled_from(["sample_weight", "groups"])),
)
def test_any_small_sample_gets_a_whole_answer(rows, goal, used):
    y, s, weights, groups = zip(*rows, strict=True)
    design = {"sample_weight": weights, "groups": groups}
    decision = cw.threshold(y, s, **goal, **{name: design[name] for name in used})
    assert (decision.threshold is not None) == (decision.verdict == "met")
    assert decision.labels_needed is None or decision.verdict == "undecided"
    assert 0 <= decision.precision.low <= decision.precision.value <= decision.precision.high <= 1
    assert json.loads(json.dumps(decision.to_dict(), allow_nan=False)) == decision.to_dict()


def test_a_goal_that_a_few_thresholds_keep_open_is_not_worth_more_labels():
    rng = np.random.default_rng(4)
    y = rng.random(4000) < 0.025
    decision = cw.threshold(y, rng.normal(2.1 * y), precision=0.2, recall=0.9)
    assert decision.verdict == "undecided"
    assert decision.labels_needed is None
    assert all(each.goal.precision >= y.mean() for each in decision.promises)


def test_no_threshold_is_lowered_past_negatives_alone():
    y, s = np.repeat([1, 0, 0], 500), np.repeat([0.9, 0.4, 0.1], 500)
    assert cw.threshold(y, s, precision=0.4).threshold == 0.9
    assert cw.rank(y, {"only": s}, precision=0.4).models["threshold"][0] == 0.9
    assert cw.band(y, s, precision=0.4, recall=0.9).upper == 0.9
    # Here the middle may not be rejected, so acting on it would spare reviews.
    y, s = (
        np.repeat([1, 0, 1, 0], [500, 500, 100, 5000]),
        np.repeat([9, 4, 2, 1], [500, 500, 100, 5000]),
    )
    assert cw.band(y, s, precision=0.45, recall=0.99).upper != 4


def test_a_failed_slice_comes_before_the_overall_verdict():
    labels = [1] * 900 + [1] * 30 + [0] * 70 + [0] * 500
    table = {"label": labels, "score": [0.9] * 1000 + [0.1] * 500}
    table["lang"] = ["en"] * 900 + ["de"] * 100 + ["en"] * 500
    decision = cw.threshold(table, precision=0.8, by="lang")
    assert decision.verdict == "met"
    assert decision.sentences()[0].startswith("Short of the goal in 'de'")
    assert decision.slices.named("met") == ["en"]
