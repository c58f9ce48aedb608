"""A project that holds a queue's labels answers as the file of its whole pool does."""

import polars as pl
import pytest

import crywolf as cw
from tests.metrics.test_pooled import MARKED, figures, pool

TABLE = pool(6_000).with_columns(
    pl.col("label").replace_strict({True: "spam", False: "ok"}),
    lang=pl.format("l{}", pl.col("item") % 2),
)
AT = {"threshold": 0.5, "precision": 0.7}


@pytest.fixture
def scored(tmp_path):
    project = cw.Project.create(tmp_path / "crywolf.db", classes=["spam", "ok"], positive="spam")
    project.add_items(TABLE.select("item", "lang"))
    project.add_scores(TABLE.select("item", "score"))
    return project


def ratings(table=TABLE):
    return table.drop_nulls("source").select("item", "label", "source")


def test_one_file_of_ratings_with_its_random_rows_marked(scored):
    scored.add_ratings(ratings(), **MARKED)
    of_file = {"positive": "spam", **MARKED}
    assert figures(scored.check(**AT)) == figures(cw.check(TABLE, **AT, **of_file))
    for name, options in (
        ("threshold", {"precision": 0.7}),
        ("band", {"precision": 0.7, "recall": 0.6}),
    ):
        ours, theirs = (
            getattr(scored, name)(**options),
            getattr(cw, name)(TABLE, **options, **of_file),
        )
        assert (ours.verdict, ours.missed) == (theirs.verdict, theirs.missed)
    assert scored.curve().at(0.5).missed == scored.check(**AT).missed
    assert scored.slices(by="lang", **AT).slices.equals(
        cw.slices(TABLE, by="lang", **AT, **of_file).slices
    )
    assert scored.rank(precision=0.7).models["threshold"][0] is not None


def test_a_queue_added_beside_a_random_sample(scored):
    scored.add_ratings(ratings().filter(source="queue").drop("source"), queue=True)
    with pytest.raises(cw.CrywolfError, match="no random sample"):
        scored.check(**AT)
    scored.add_ratings(ratings().filter(source="random").drop("source"), random_sample=True)
    assert figures(scored.check(**AT)) == figures(cw.check(TABLE, **AT, positive="spam", **MARKED))


def test_a_random_row_left_blank_counts_against_the_goal(scored):
    skipped = (pl.col("source") == "random") & (pl.col("item") % 5 == 0)
    table = TABLE.with_columns(pl.when(~skipped.fill_null(False)).then("label"))
    scored.add_ratings(ratings(table), **MARKED)
    expected = cw.check(table, **AT, positive="spam", blank="unknown", **MARKED)
    assert figures(scored.check(**AT)) == figures(expected)


def test_a_plain_random_sample_counts_the_misses_among_the_projects_items(scored):
    drawn = TABLE.sample(600, seed=0).select(
        "item",
        label=pl.when(pl.col("item") % 9 == 0).then(pl.lit("spam")).otherwise(pl.lit("ok")),
        under=pl.col("score") < 0.5,
    )
    scored.add_ratings(drawn.drop("under"), random_sample=True)
    assert scored.check(**AT).missed.value == 10 * drawn.filter("under", label="spam").height


def test_ratings_are_a_sample_or_a_queue_and_not_both(scored):
    with pytest.raises(cw.CrywolfError, match="only one"):
        scored.add_ratings(ratings(), random_sample=True, **MARKED)
