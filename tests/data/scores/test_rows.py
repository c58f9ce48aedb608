import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.data.engines.pools import memorised

CALLS = {
    "threshold": lambda table: cw.threshold(table, precision=0.97),
    "rank": lambda table: cw.rank(table, precision=0.97, recall=0.5),
    "check": lambda table: cw.check(table, threshold=0.5, precision=0.9),
    "slices": lambda table: cw.slices(table, by="rule", threshold=0.5, precision=0.9),
}


@pytest.mark.parametrize("name", CALLS)
def test_training_rows_do_not_count_toward_a_promise(name):
    table = memorised().with_columns(rule=pl.lit("spam"))
    found, unseen = CALLS[name](table), CALLS[name](table.filter(Split="test").drop("Split"))
    assert found.inputs[0].left_out == {"from the training side": 5000}
    assert found.sentences() == unseen.sentences() != CALLS[name](table.drop("Split")).sentences()


@pytest.mark.parametrize("kind", ["csv", "parquet", "folder"])
def test_training_rows_are_left_out_of_files(tmp_path, kind):
    table, path = memorised(), tmp_path / f"scores.{kind}"
    if kind == "folder":
        for (side,), part in table.group_by("Split"):
            part.drop("Split").write_parquet(path / f"split={side}" / "0.parquet", mkdir=True)
    else:
        getattr(table, f"write_{kind}")(path)
    assert cw.threshold(path, precision=0.8).labels == 1000


def test_a_table_of_only_training_rows_is_refused():
    with pytest.raises(cw.CrywolfError, match=r"Every row .* training data, in column 'Split'"):
        cw.curve(memorised().filter(pl.col("Split") != "test"))


def test_a_column_that_plays_a_role_or_names_other_sides_leaves_nothing_out():
    table = pl.DataFrame({"set": ["train", "bus"] * 50, "score": np.linspace(0, 1, 100)})
    assert cw.curve(table, columns={"label": "set"}, positive="train").inputs[0].used == 100
    table = memorised().with_columns(Split=pl.lit("left"))
    assert cw.curve(table).inputs[0].used == 6000


def test_a_comparison_and_parity_pass_over_training_rows():
    table = memorised()
    scores, unseen = table.drop("label"), set(table.filter(Split="test")["item"].cast(pl.String))
    other = scores.with_columns(pl.col("score").reverse())
    assert set(cw.Comparison(scores, other, threshold=0.5).ask(100)) <= unseen
    ratings = table.select("item", "label").join(pl.DataFrame({"rater": [*"abc"]}), how="cross")
    assert cw.parity(scores, ratings).inputs[0].used == 1000


def test_items_without_ids_keep_their_positions():
    scores = memorised().drop("item", "label").reverse()
    for pool in (scores, scores.lazy()):
        assert min(map(int, cw.Audit(pool, threshold=0.5).ask(50))) >= 5000
