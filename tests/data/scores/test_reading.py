import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.scores.reading import read_labelled

TABLE = {"item": ["007", "7", "x"], "score": [0.9, 0.6, 0.3], "label": [1, 0, 1]}


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series, lambda v: np.c_[v]])
@pytest.mark.parametrize("labels", [[1, 0, 1], [True, False, True], ["yes", "No", "Yes "]])
def test_arrays_of_any_kind(kind, labels):
    read = read_labelled(kind(labels), kind([0.9, 0.6, 0.3]))
    assert read.is_positive.tolist() == [True, False, True]
    assert read.values.tolist() == [0.9, 0.6, 0.3]


def test_arrays_are_not_copied_or_widened():
    labels, scores = np.array([True, False]), np.array([0.7, 0.1], dtype=np.float32)
    read = read_labelled(labels, scores)
    assert np.shares_memory(read.values, scores)
    assert np.shares_memory(read.is_positive, labels)


def test_arrays_need_no_table_library():
    code = (
        "import sys; from crywolf.data.scores.reading import read_labelled; "
        "read_labelled(['a', 'b'], [1, 2], positive='a', groups=['g', 'h']); "
        "sys.exit('polars' in sys.modules or 'pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 0], [[0.1, 0.9], [0.8, 0.2]]), {}, r"y_score\[:, 1\]"),
        (([1, 0], [0.5]), {}, "y_true has 2, y_score has 1"),
        (([], []), {}, "no rows"),
        (([1, 0],), {}, "pass both"),
        (([1, 0], [0.5, np.nan]), {}, "position 1.*no score.*--missing drop"),
        (([1, 0], np.ma.array([0.5, 0.1], mask=[0, 1])), {}, "position 1.*no score"),
        (([1, 0], [0.5, np.inf]), {"missing": "drop"}, "score inf"),
        (([1, 0], [None, None]), {"missing": "review"}, "used 0 of 2"),
        (([1, 0], [0.5, 0.1]), {"missing": "skip"}, "'drop'"),
        (([1, 0], [0.5, "high"]), {}, "'high', which is not a number"),
        (([1, 0], [0.5, 0.1]), {"sample_weight": [1, -2]}, "position 1.*weight -2"),
        (([1, 0], [0.5, 0.1]), {"sample_weight": [None, 1]}, "no weight"),
        ((pd.Series([1, 0]), pd.Series([0.1, 0.9], index=[1, 0])), {}, "different pandas indexes"),
        (({"label": [1], "prob": [1], "proba": [1]},), {}, "several columns.*'prob', 'proba'"),
        ((TABLE,), {"columns": {"score": "scor"}}, "Did you mean 'score'"),
        ((TABLE,), {"columns": {"prob": "score"}}, "role 'prob'"),
        ((TABLE | {"item": ["a", "b", "a"]},), {}, "position 2.*repeats the item 'a'.*score"),
        ((TABLE | {"item": ["a", " ", "b"]},), {}, "position 1.*no item"),
        ((TABLE | {"item": [1.0, 2.0, 2.0**60]},), {}, "lost digits"),
        ((TABLE | {"score": [[1, 2], [3, 4], [5, 6]]},), {}, "single text or number"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(CrywolfError, match=message):
        read_labelled(*arguments, **options)


@pytest.mark.parametrize("as_table", [False, True])
def test_missing_scores_are_dropped_or_sent_to_review(as_table):
    labels, scores = [1, 1, 0], np.array([0.9, np.nan, 0.1])
    given = ({"label": labels, "score": scores},) if as_table else (labels, scores)
    dropped, reviewed = (read_labelled(*given, missing=way) for way in ("drop", "review"))
    assert (dropped.values.tolist(), dropped.account.left_out) == ([0.9, 0.1], {"with no score": 1})
    assert reviewed.values.tolist() == [0.9, -np.inf, 0.1]
    assert reviewed.account.remarks == {"with no score, sent to review": 1}
    assert np.isnan(scores[1])


def test_several_negative_classes_are_named():
    assert "'-1', '0'" in str(read_labelled([1, 0, -1], [3, 2, 1], positive=1).account)


def test_items_without_a_group_stand_alone():
    groups = read_labelled([1, 0, 1, 0], [4, 3, 2, 1], groups=["a", None, "a", None]).groups
    assert groups.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        pl.DataFrame(TABLE),
        pl.LazyFrame(TABLE),
        pl.DataFrame(TABLE).to_arrow(),
        pl.DataFrame(TABLE).to_dicts(),
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).set_index("item"),
        pd.DataFrame(TABLE).convert_dtypes(),
        pd.DataFrame(TABLE).astype("category"),
        pd.DataFrame(TABLE | {"item": ["007", 7, "x"]}),
        pd.DataFrame(TABLE).set_axis(["ID", "Y Score", "y_true"], axis=1),
        TABLE | {"prob": [0, 0, 0]},
    ],
)
def test_tables_of_any_kind(table):
    read = read_labelled(table)
    assert read.items.to_list() == TABLE["item"]
    assert read.values.tolist() == TABLE["score"]
    assert read.is_positive.tolist() == [True, False, True]


def test_every_row_is_accounted_for(saved):
    path = saved(
        "Results\nitem,score,label,sample_weight,group\na,.9,1,2,g\n\na,.9,1,2,g\nb,.8,,1,g\nc,.7,NA,1,g\n"
        "d,,0,1,h\ne,.2,0,0,i\nf,.1,0,3,j\nTotal,3.6,2,10,\n"
    )
    read = read_labelled(path, missing="drop", random_sample=True)
    assert read.items.to_list() == ["a", "f"]
    assert (read.weights.tolist(), read.groups.tolist()) == ([2, 3], [0, 1])
    assert (read.account.rows, read.account.used) == (10, 2)
    assert sorted(read.account.left_out.values()) == [1] * 6 + [2]


def test_weights_and_groups_beside_a_table():
    read = read_labelled(TABLE | {"by": ["a", "b", "a"]}, sample_weight=[1, 2, 3], groups="by")
    assert (read.weights.tolist(), read.groups.tolist()) == ([1, 2, 3], [0, 1, 0])


def test_a_role_can_be_switched_off():
    assert read_labelled(TABLE | {"weight": [70, 80, 90]}, columns={"weight": None}).weights is None


def test_predicted_classes_serve_as_scores():
    table = {"truth": ["spam", "ok"], "prediction": ["ok", "spam"]}
    assert read_labelled(table, positive="spam").values.tolist() == [0, 1]


def test_a_model_may_be_a_column_of_a_wide_table():
    table = {"label": [1, 0], "Forest": [0.8, 0.3], "linear": [0.1, 0.2]}
    assert read_labelled(table, model="forest").values.tolist() == [0.8, 0.3]
