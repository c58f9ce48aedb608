import numpy as np
import pandas as pd
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.ratings import read_ratings

ROWS = [("007", "ann", "spam"), ("007", "bo", "ok"), ("7", "ann", "ok")]
LONG = pd.DataFrame(ROWS, columns=["task", "Worker", "label"])
WIDE = {"item": ["007", "7"], "ann": ["spam", "ok"], "bo": ["ok", None]}


def triples(ratings):
    rows = zip(ratings.item.tolist(), ratings.rater.tolist(), ratings.label, strict=True)
    return sorted((ratings.items[i], ratings.raters[r], ratings.classes[c]) for i, r, c in rows)


@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        [list(row) for row in ROWS],
        LONG,
        LONG.to_dict("records"),
        LONG.set_index(["task", "Worker"]),
        LONG.pivot(index="task", columns="Worker", values="label"),
        LONG.pivot(index="task", columns="Worker"),
        pl.from_pandas(LONG).cast(pl.Categorical),
        WIDE,
        {"post": WIDE["item"], "ann": WIDE["ann"], "bo": WIDE["bo"]},
        WIDE | {"majority": ["ok", "ok"], "text": ["a", "b"], "n_spam": [1, 0], "score": [1, 0]},
    ],
)
def test_layouts(source):
    assert triples(read_ratings(source)) == ROWS


def test_a_matrix_keeps_its_positions():
    read = read_ratings(np.array([[1, 0, 1], [np.nan] * 3, [np.nan, 1, 1]]))
    assert triples(read)[-3:] == [("0", "2", "1"), ("2", "1", "1"), ("2", "2", "1")]
    assert (read.account.rows, read.account.used, read.account.unit) == (9, 5, "cell")


def test_three_raters_are_not_triples():
    assert len(read_ratings([("ok", "ok", "spam"), ("ok", "spam", "spam")]).label) == 6


def test_spellings_are_one_class_and_blanks_none():
    labels = [0, "0", 0.0, "Spam", "spam ", "spam", None, "", " ", np.nan]
    read = read_ratings([(item, "a", label) for item, label in enumerate(labels)])
    assert (read.classes, read.account.left_out) == (("0", "spam"), {"blank": 4})


def test_none_and_na(saved):
    path = saved("item,rater,label\nNA,None,None\nNA,null,low\nb,None,NA\n")
    read = read_ratings(path)
    assert triples(read) == [("NA", "None", "None"), ("NA", "null", "low")]
    assert read.account.left_out == {"marked 'NA'": 1}
    assert len(read_ratings(path, order=["None", "NA", "low"]).label) == 3
    assert read_ratings([(1, "a", "NA"), (1, "b", "EU")]).classes == ("EU", "NA")
    assert read_ratings([(1, "a", "None"), (1, "b", "3")]).classes == ("3",)


def test_a_raters_name_in_another_case_is_the_same_person():
    read = read_ratings([(1, "Bob", "x"), (2, "bob ", "x"), (1, "a", "x"), (1, "A", "x")])
    assert read.raters.to_list() == ["A", "a", "Bob"]


def test_grades():
    read = read_ratings([(1, "a", "High"), (1, "b", "low")], order=["low", "medium", "high"])
    assert (read.classes, read.label.tolist()) == (("low", "medium", "high"), [2, 0])
    assert read.grades.tolist() == [1, 2, 3]
    assert read_ratings([(1, "a", "10"), (1, "b", "2")]).grades.tolist() == [2, 10]
    assert read_ratings([(1, "a", "yes"), (1, "b", "no")]).grades is None


def test_repeats_are_kept_and_copies_are_not():
    table = {"item": [1, 1, 1], "rater": ["a"] * 3, "label": ["x"] * 3}
    assert list(read_ratings(table).account.remarks.values()) == [2]
    read = read_ratings(table | {"round": ["Original", "blind", "blind"]})
    assert (read.original.tolist(), read.account.left_out) == ([True, False], {"repeated": 1})


@pytest.mark.parametrize("gold", [{7: "OK", "unrated": "ok"}, {"id": ["7"], "truth": ["ok"]}])
def test_gold(gold):
    assert read_ratings(ROWS, gold=gold).gold.tolist() == [-1, 0]


def test_gold_can_be_a_class_that_no_rater_chose():
    read = read_ratings(WIDE | {"gold": ["abuse", "ok"]})
    assert triples(read) == ROWS
    assert [read.classes[code] for code in read.gold] == ["abuse", "ok"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "no rows"),
        ([(1, "a", None)], {}, "used 0 of 1"),
        ([(1, "a", "x"), (1, "b")], {}, "one length"),
        ([(1, None, "x")], {}, "no rater"),
        (np.c_[np.arange(20) // 2, np.arange(20) % 2, np.ones(20)], {}, "or three raters"),
        (ROWS, {"order": ["ok", "bad"]}, "not in the order: 'spam'"),
        (ROWS, {"order": ["ok", "OK", "spam"]}, "twice"),
        (ROWS, {"gold": {"7": 1}}, "not among the raters' classes"),
        (ROWS, {"gold": {"07": "ok"}}, "leading zeros"),
        (ROWS, {"gold": {"item": [7, 7], "label": ["ok", "spam"]}}, "one gold label"),
        (LONG.assign(group=["a", "b", "c"]), {}, "in one group"),
        (WIDE, {"raters": ["ann", "bob"]}, "Did you mean 'bo'"),
        ({"item": [1, 2], "label": [0, 1]}, {}, "no rater column"),
        ({"item": [1, 1, 2, 2], "who": [1, 2, 1, 2], "said": [0, 1, 1, 1]}, {}, "items repeat"),
        ({"rater_1": [0, 1], "rater_2": [1, 1], "english": [1, 0]}, {}, "'english' may be too"),
        ({"nr": range(9), "ann": [1] * 9, "bo": [1] * 9}, {}, "not evident"),
    ],
)
def test_bad_input(source, options, message):
    with pytest.raises(CrywolfError, match=message):
        read_ratings(source, **options)


def test_row_order_and_format_do_not_change_the_codes(saved):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "item": rng.integers(0, 40, 200) ** 3,
            "rater": rng.choice(["bo", "ann", "cy"], 200),
            "label": rng.choice(["Spam", "spam", "ok"], 200),
        }
    )
    one, other = read_ratings(frame), read_ratings(saved(frame.reverse().write_csv()))
    assert one.classes == other.classes
    for name in ("item", "rater", "label"):
        assert getattr(one, name).tolist() == getattr(other, name)[::-1].tolist()


def test_a_published_wide_sheet(data):
    read = read_ratings(data / "formats" / "wide_hatecheck.csv")
    assert set(read.raters) == {f"label_{number}" for number in range(1, 11)}
    assert (len(read.label), read.items[0]) == (50, "2908")
    assert (read.gold >= 0).all()


def test_every_public_set_of_ratings_is_read_whole(data):
    paths = sorted(data.glob("*/*/ratings.parquet"))
    assert paths
    for path in paths:
        assert len(read_ratings(path).label) == pl.read_parquet(path)["label"].count(), path


def two_questions(name, values):
    rows = [(item, rater, value) for item in range(6) for rater in "ab" for value in values]
    table = pl.DataFrame(rows, ["item", "rater", name], orient="row")
    return table.with_columns(label=pl.int_range(pl.len()) % 3 == 0)


@pytest.mark.parametrize(
    ("name", "values"),
    [("question", ["tone", "facts"]), ("q", [1, 2]), ("model", ["a", "b"]), ("Frage", "xyz")],
)
def test_a_column_that_tells_a_raters_ratings_apart_is_asked_about(tmp_path, name, values):
    table = two_questions(name, values)
    table.write_csv(tmp_path / "ratings.csv")
    wide = table.pivot("rater", index=["item", name], values="label")
    for source, raters in ((table, None), (tmp_path / "ratings.csv", None), (wide, ["a", "b"])):
        with pytest.raises(CrywolfError, match=f"different questions.*--by {name}.*round={name}"):
            read_ratings(source, raters=raters)
        assert len(read_ratings(source, raters=raters, columns={"round": name}).items) == 6


def test_questions_are_asked_about_even_where_each_has_its_own_raters():
    table = two_questions("rule", ["tone"]).with_columns(rule="rater")
    with pytest.raises(CrywolfError, match="different questions"):
        read_ratings(table)
    assert len(read_ratings(table.with_columns(rule="item")).item) == 12


def test_true_repeats_may_differ_in_when_they_were_given():
    assert len(read_ratings(two_questions("day", [1, 2])).item) == 24


def test_a_list_of_labels_is_one_class_in_any_order_but_a_ranking_is_not():
    assert read_ratings({"r1": ["spam,ad", "ok"], "r2": ["ad, spam", "ok"]}).label.tolist() == [
        0,
        0,
        1,
        1,
    ]
    assert len(read_ratings({"r1": ["a,b", "b,a"], "r2": ["b,a", "b,a"]}).classes) == 2


def test_signs_are_two_classes_in_a_column_for_each_rater(tmp_path):
    (tmp_path / "signs.csv").write_text("item,ana,ben\n1,+,-\n2,-,-\n3,+,+\n")
    ratings = read_ratings(tmp_path / "signs.csv")
    assert (ratings.classes, len(ratings.label)) == (("+", "-"), 6)
    assert ratings.account.roles == {"item": "item", "raters": "ana, ben"}


def test_weights_that_agreement_does_not_use_are_remarked_on():
    table = two_questions("sample_weight", [2])
    assert "counted alike" in str(read_ratings(table).account)
    with pytest.raises(CrywolfError, match="without one weight"):
        read_ratings(table.with_columns(sample_weight=pl.int_range(12) + 1), beside_a_model={})
