import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import crywolf as cw
from crywolf.data.features import read_features
from crywolf.learn.features import encode

TABLE = {
    "ID": ["007", "7", "8", "9"],
    "Label": ["Cat", "cat ", None, "dog"],
    "score": [0.1, 0.2, 0.3, 0.4],
    "group": ["g", "g", None, "h"],
    "weight": [1, 1, 1, 1],
    "patient_id": [4, 5, 6, 7],
    "size": ["1,5", "2,5", "n/a", "4,0"],
    "coat": ["Short", "short", "long", "short"],
}


def test_columns_with_a_role_are_no_features(tmp_path):
    pl.DataFrame(TABLE).drop("coat").write_csv(tmp_path / "t.csv", separator=";")
    found = read_features(tmp_path / "t.csv")
    assert found.items.to_list() == TABLE["ID"]
    assert found.labels.tolist() == [0, 0, -1, 1]
    assert found.groups.tolist() == [0, 0, 2, 1]
    np.testing.assert_array_equal(found.numbers, [[1.5], [2.5], [np.nan], [4]])
    assert "not from 'score', 'weight', 'patient_id'" in found.notes[0]


def test_a_thread_is_one_group():
    table = {"id": ["a", "b", "c"], "parent": [None, "a", None], "text": ["x", "y", "z"]}
    found = read_features(table)
    assert (found.groups.tolist(), found.account.roles["parent"]) == ([0, 0, 1], "parent")


def test_words_become_categories_in_any_letter_case():
    assert read_features(TABLE).names == ("size", "coat = long", "coat = short")


def test_use_names_the_features_but_never_the_label():
    assert read_features(TABLE, use=["WEIGHT", "score"]).names == ("weight", "score")
    with pytest.raises(cw.CrywolfError, match="holds the labels"):
        read_features(TABLE, use=["label"])


def test_a_text_column_is_used_alone_unless_more_are_named():
    table = TABLE | {"text": ["a cat", "the cat", None, "a dog"]}
    assert read_features(table).numbers is None
    both = read_features(table, use=["text", "size"])
    matrix, encoder = encode(both)
    assert np.isfinite(matrix.data).all()
    assert abs(encoder.transform(both) - matrix).max() < 1e-6


def test_y_beside_x_is_a_coordinate():
    assert read_features({"x": [1, 2], "y": [3, 4]}, ["a", "b"]).names == ("x", "y")
    assert read_features({"x": [1, 2], "y": [0, 1]}).names == ("x",)


@pytest.mark.parametrize("source", [np.eye(2), sparse.eye(2), [[1, None], [0, 1]], ["a b", "b"]])
def test_plain_features_go_by_position(source):
    found = read_features(source, ["b", None])
    assert (found.items.to_list(), found.labels.tolist()) == ([0, 1], [0, -1])
    assert encode(found)[0].shape[0] == 2


def test_a_series_keeps_its_ids():
    assert read_features(pd.Series(["a", "b"], ["p", "q"])).items.to_list() == ["p", "q"]


def test_gaps_and_constant_columns_are_encoded():
    matrix = encode(read_features([[1, 5], [None, 5], [3, 5]]))[0]
    np.testing.assert_allclose(matrix, [[-1, 0, 0], [0, 0, 1], [1, 0, 0]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"a": ["1", "2", "oops"]},), "position 2 .* 'oops' in column 'a'"),
        (({"a": [1, np.inf]},), "position 1 .* inf in column 'a'"),
        (([[1, 2], [3, "x"]],), "Row 1, column 1 .* 'x'"),
        ((sparse.csr_matrix([[0, 0], [0, np.nan]]),), "Row 1, column 1"),
        (([[1, 2], [3]],), "rows of one length"),
        ((np.eye(2), [1]), "2 rows of the features and 1 labels"),
        (({"item": ["a", "a"], "v": [1, 2]},), "repeats the item 'a'"),
        (({"item": ["a"], "label": [1]},), "nothing to learn from"),
    ],
)
def test_bad_features_are_named(arguments, message):
    with pytest.raises(cw.CrywolfError, match=message):
        read_features(*arguments)


def test_a_table_of_papers_has_its_title_and_abstract_as_the_text():
    papers = {"PMID": [7, 8], "Title": ["A", "B"], "Abstract": ["a", None], "Year": [1999, 2001]}
    found = read_features(papers)
    assert (found.items.to_list(), list(found.texts)) == (["7", "8"], ["A\n\na", "B"])


def test_row_numbers_are_not_left_to_pass_for_the_tables_own_ids():
    plots = {"plot_id": [3, 1, 2], "height": [1.5, 2.5, 1.5]}
    assert "--column item=plot_id" in read_features(plots).notes[-1]
    assert read_features(plots, columns={"item": "plot_id"}).notes == ()
