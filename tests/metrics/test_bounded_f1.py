from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crywolf as cw
from crywolf.metrics.bounded import bounded

GOAL = {"precision": 0.5, "recall": 0.6}
Y, ACTS = np.array([1, 1, 1, 0, 0, 0]), np.array([1, 0, 0, 1, 0, 0])
AS_DECISIONS, AS_SCORES = bounded([0.5, 0.5], [1 / 3, 1], **GOAL)

ITEMS = st.lists(
    st.tuples(st.booleans(), st.integers(-3, 3), st.sampled_from([0, 0.1, 0.3, 1, 7])), max_size=25
)
FLOOR = st.sampled_from([0, 0.1, 0.25, 1 / 3, 0.5, 2 / 3, 0.75, 5 / 6, 0.9, 1])


def slowly(y, acts, weight, **goal):
    """From precision and recall as exact fractions."""
    exact = np.array([Fraction(each) for each in weight.tolist()])
    hits, alarms = exact[y & acts].sum(), exact[acts].sum()
    return bounded(float(hits / alarms) if alarms else 0, float(hits / exact[y].sum()), **goal)


@settings(max_examples=200)
@given(items=ITEMS, precision=FLOOR, recall=FLOOR, weighted=st.booleans())
def test_it_matches_exact_arithmetic_at_every_threshold_and_takes_the_best(
    items, precision, recall, weighted
):
    y, scores, weight = map(np.array, zip(*items, (True, 0, 0.1), strict=True))
    goal = {"precision": precision, "recall": recall, "weights": (2, 1)}
    given, weight = (weight, weight) if weighted else (None, np.ones(len(y)))
    rules = [scores >= cut for cut in range(-3, 5)]
    expected = np.array([slowly(y, acts, weight, **goal) for acts in rules])
    found = np.array([cw.bounded_f1(y, acts, sample_weight=given, **goal) for acts in rules])
    best = cw.bounded_f1(y, scores, sample_weight=given, kind="scores", **goal)
    assert (*found, best) == pytest.approx((*expected, expected.max()), abs=1e-12)
    assert [*(found >= 1), best >= 1] == [*(expected >= 1), expected.max() >= 1]


@pytest.mark.parametrize("kind", ["decisions", "scores"])
@pytest.mark.parametrize("each", [None, 0.1, 0.7, 1 / 3])
@pytest.mark.parametrize("size", [10, 1000])
def test_precision_exactly_on_the_floor_meets_it(kind, each, size):
    y, weight = np.arange(size) % 10 > 0, each and np.full(size, each)
    options = {"recall": 1, "sample_weight": weight, "kind": kind}
    assert cw.bounded_f1(y, np.ones(size), precision=0.9, **options) == 1
    assert cw.bounded_f1(y, np.ones(size), precision=np.nextafter(0.9, 1), **options) < 1


def test_the_lightest_false_alarm_misses_a_floor_of_one_unless_it_has_no_weight():
    goal = {"precision": 1, "recall": 1}
    assert cw.bounded_f1([1, 0], [1, 1], sample_weight=[1, 1e-17], **goal) < 1
    assert cw.bounded_f1([1, 0], [1, 1], sample_weight=[1, 0], **goal) == 1


def test_ties_are_never_split():
    assert cw.bounded_f1([1, 0], [0.5, 0.5], precision=0.9, recall=0.9) < 1


def named(codes, *names):
    return np.array(names)[codes]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options"),
    [
        (Y.tolist(), ACTS.tolist(), {}),
        (Y == 1, ACTS.astype(float), {}),
        (pd.Series(Y, dtype="Int64"), pl.Series(ACTS == 1), {}),
        (1 - Y, 1 - ACTS, {"positive": 0}),
        (Y + 1, ACTS + 1.0, {"positive": 2}),
        (2 * Y - 1, 2 * ACTS - 1, {"positive": 1}),
        (Y / 2, ACTS / 2, {"positive": 0.5}),
        (2 - Y, ACTS == 1, {"positive": 1}),
        (named(Y, "no", "yes"), ACTS, {}),
        (Y, named(ACTS, "No.", "TRUE"), {}),
        (named(Y, "ok", "fraud"), named(ACTS, "OK ", "Fraud"), {"positive": "fraud"}),
        (named(Y, "ok", "fraud"), ACTS, {"positive": "fraud"}),
        ([0, 0, 0, 1, 1, "unsure"], 1 - ACTS, {"positive": 0}),
        (list("abcdef"), list("cdeadf"), {"positive": list("abc")}),
        (list("abacdd"), list("bcdadc"), {"positive": ["a", "b"]}),
        (named(Y, "b", "a"), named(ACTS, "c", "a"), {"positive": "a", "kind": "decisions"}),
    ],
)
def test_decisions_in_any_form_are_judged_as_they_are(y_true, y_pred, options):
    value = cw.bounded_f1(y_true, y_pred, **GOAL, **options)
    assert (type(value), value) == (float, AS_DECISIONS)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options"),
    [
        (Y, ACTS, {"kind": "scores"}),
        (Y, (0.2 + ACTS / 2).astype(np.float32), {}),
        (Y, [3, 1, 1, 5, 1, 1], {}),
        (Y, named(ACTS, "0.2", "0.7"), {}),
        (Y + 1, ACTS + 0.5, {"positive": 2}),
        (named(Y, "ok", "fraud"), ACTS - 0.5, {"positive": "fraud"}),
    ],
)
def test_scores_in_any_form_are_judged_at_their_best_threshold(y_true, y_pred, options):
    assert cw.bounded_f1(y_true, y_pred, **GOAL, **options) == AS_SCORES


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "message"),
    [
        (Y, 2 * ACTS - 1, {}, "kind='scores'"),
        (Y + 1, ACTS, {"positive": 2}, "kind='scores'"),
        (named(Y, "ham", "spam"), named(ACTS, "ham", "spma"), {"positive": "spam"}, "'spma'"),
        (named(Y, "ham", "spam"), named(ACTS, "ham", "spam"), {}, "positive="),
        (Y, ACTS / 2, {"kind": "decisions"}, "y_pred >= threshold"),
        (pd.Series(["yes", "no", "no", None], dtype="string"), ACTS[:4], {}, r"y_true\[3\] has no"),
        (Y, ACTS, {"kind": "labels"}, "Choose 'auto'"),
        ([1, 0], [1, None], {}, r"y_pred\[1\] has no value"),
        ([1, 0], [0.5, np.nan], {}, r"y_pred\[1\] has no value"),
        ([1, 0], [1, np.inf], {}, "finite number"),
        ([1, None], [1, 0], {}, r"y_true\[1\] has no label"),
        (ACTS / 3 + 0.1, Y, {}, "positive="),
        ([0, 0], [1, 0], {}, "undefined"),
        (Y, ACTS, {"sample_weight": 1 - Y}, "undefined"),
        (Y, ACTS, {"sample_weight": -Y}, "zero or more"),
        (Y, ACTS[1:], {}, "lengths differ"),
        ([], [], {}, "no rows"),
        (Y, np.ones((6, 2)), {}, r"y_pred\[:, 1\]"),
        (pd.Series(Y), pd.Series(ACTS)[::-1], {}, "different pandas indexes"),
    ],
)
def test_bad_or_ambiguous_input_is_refused(y_true, y_pred, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.bounded_f1(y_true, y_pred, **GOAL, **options)
