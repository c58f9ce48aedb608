import numpy as np
import pandas as pd
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.scores import Need
from crywolf.data.scores.reading import read_scores

GRADES = ["1", "2", "3", "4", "5"]


@pytest.mark.parametrize(
    "source",
    [
        {"a": 0.9, 7: 0.1},
        pd.Series([0.9, 0.1], index=["a", "7"]),
        pd.DataFrame({"score": [0.9, 0.1]}, index=["a", "7"]),
        [{"id": "a", "prob": 0.9}, {"id": 7, "prob": 0.1}],
    ],
)
def test_ids(source):
    read = read_scores(source)
    assert dict(zip(read.items, read.values, strict=True)) == {"a": 0.9, "7": 0.1}


@pytest.mark.parametrize("source", [[0.9, 0.1], pd.Series([0.9, 0.1]), {"score": [0.9, 0.1]}])
def test_positions_are_ids(source):
    assert read_scores(source).items is None


def test_a_gap_does_not_shift_positions(saved):
    values = [0.9, None, 0.1]
    lone_column = saved("score\n.9\n\n.1\n\n")
    for source in (values, np.array(values, dtype=float), {"score": values}, lone_column):
        assert read_scores(source, missing="drop").items.to_list() == ["0", "2"]
        with pytest.raises(CrywolfError, match="no score"):
            read_scores(source)
    assert read_scores({"score": values, "group": ["a", None, "b"]}).items.to_list() == ["0", "2"]


def test_one_of_several_models():
    table = {"item": [1, 1, 2], "judge": ["big", "small", "big"], "label": [1, 0, 0]}
    read = read_scores(table, model="Big")
    assert (read.values.tolist(), read.account.left_out) == ([1, 0], {"from other models": 1})
    for model in (None, "tiny"):
        with pytest.raises(CrywolfError, match=r"'big', 'small'.*--model"):
            read_scores(table, model=model)


@pytest.mark.parametrize(
    ("answers", "positive", "classes", "expected"),
    [
        ([0, 1], None, None, [0, 1]),
        (["Yes.", "no"], "spam", ["ok", "spam"], [1, 0]),
        ([0, 1], 0, None, [1, 0]),
        (["yes", "no"], "no", ["no", "yes", "unsure"], [0, 1]),
        (["yes", "no"], "unsure", ["no", "yes", "unsure"], [0, 0]),
        ([0, 0], 0, ["0", "1"], [1, 1]),
        ([1, 2], 1, ["1", "2"], [1, 0]),
        ([1, 3, 5], [4, 5], GRADES, [1, 3, 5]),
        ([1, 3, 5], [1, 2], GRADES, [-1, -3, -5]),
        ([1, 3, 5], 3, GRADES, [0, 1, 0]),
        ([1, 3, 5], 1, ["0", "1"], [1, 3, 5]),
        ([1, 5, 10], [4, 5], GRADES, [1, 5, 10]),
        ([0, 1], [4, 5], GRADES, [0, 1]),
        ([0.2, 0.9, 1], 1, None, [0.2, 0.9, 1]),
        (["Spam", "ok", "unsure"], "spam", None, [1, 0, 0]),
        (["ok", "ok"], "spam", ["ok", "spam"], [0, 0]),
    ],
)
def test_a_judges_answers_point_the_right_way(answers, positive, classes, expected):
    read = read_scores({"label": answers}, Need(named=True, classes=classes), positive=positive)
    assert read.values.tolist() == expected


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"label": ["spam", "ok"]}, {}, "--positive"),
        ({"label": ["junk", "fine"]}, {"positive": "spam"}, "'fine', 'junk'"),
        ({"label": [1, 3, 5]}, {"positive": 0, "classes": ["0", "1"]}, "which end"),
        ({"label": [0, 1]}, {"positive": [1, 2], "classes": GRADES}, "which end"),
        ({"label": [1, 3, 5]}, {"positive": 1}, "could be that grade"),
        ({"label": [0, 1], "prob_v2": [0.2, 0.7]}, {}, "'prob_v2' or 'label'"),
        ({"item": ["a"], "confidence": [0.7]}, {}, "no score column"),
    ],
)
def test_doubtful_answers_are_refused(table, options, message):
    with pytest.raises(CrywolfError, match=message):
        read_scores(table, Need(named=True, classes=options.pop("classes", None)), **options)


def test_a_last_item_with_no_score_is_not_taken_for_an_empty_row():
    found = read_scores(pl.DataFrame({"text": ["a", "b"], "score": [0.9, None]}), missing="review")
    assert found.values.tolist() == [0.9, -np.inf]
