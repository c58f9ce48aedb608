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


IN_STRATA = TABLE.with_columns(stratum="flagged_before").drop("source", "flagged_before")
SKIPPED = TABLE.with_columns(pl.when(pl.col("item") % 7 > 0).then("label"))
DESIGNS = {
    "a queue, with blanks": (SKIPPED, {**MARKED, "blank": "unknown"}),
    "a queue, with blanks that are a no": (SKIPPED, {**MARKED, "blank": "negative"}),
    "strata": (IN_STRATA, {}),
    "named strata": (IN_STRATA.rename({"stratum": "part"}), {"columns": {"stratum": "part"}}),
    "both": (TABLE, {**MARKED, "columns": {"stratum": "lang"}}),
}


def copied(project, folder, format="csv", **settings):
    """A new project from the files of this one's export."""
    project.export(folder / "all", format=format)
    again = cw.Project.create(folder / "again.db", **settings)
    for name in ("items", "scores", "ratings"):
        getattr(again, f"add_{name}")(folder / "all" / f"{name}.{format}")
    return again


@pytest.mark.parametrize(("table", "reading"), DESIGNS.values(), ids=DESIGNS)
def test_a_design_answers_as_its_file_does_also_after_an_export(scored, tmp_path, table, reading):
    scored.add_ratings(table.drop("score"), **reading)
    again = copied(scored, tmp_path, classes=["spam", "ok"], positive="spam")
    expected = figures(cw.check(table, **AT, positive="spam", **reading))
    assert figures(scored.check(**AT)) == figures(again.check(**AT)) == expected
    table = table.drop("flagged_before", strict=False)  # It could be another model's answers.
    ranked = cw.rank(table, precision=0.7, positive="spam", **reading).models
    assert again.rank(precision=0.7).models["threshold"].equals(ranked["threshold"])


def test_an_export_keeps_a_queue_beside_a_sample(scored, tmp_path):
    scored.add_ratings(ratings().filter(source="queue").drop("source"), queue=True)
    scored.add_ratings(ratings().filter(source="random").drop("source"), random_sample=True)
    again = copied(scored, tmp_path, "parquet", classes=["spam", "ok"], positive="spam")
    assert figures(again.check(**AT)) == figures(scored.check(**AT))


def test_strata_that_a_project_cannot_use_are_refused(scored):
    named = {"columns": {"stratum": "stratum"}}
    with pytest.raises(cw.CrywolfError, match="no row that nobody was asked about"):
        scored.add_ratings(IN_STRATA.drop_nulls("label"), **named)
    with pytest.raises(cw.CrywolfError, match="only one"):
        scored.add_ratings(IN_STRATA, random_sample=True, **named)
    scored.add_ratings(IN_STRATA)
    with pytest.raises(cw.CrywolfError, match="second stratum"):
        scored.add_ratings(IN_STRATA.with_columns(stratum="lang"))


def test_items_outside_the_strata_are_named(scored):
    scored.add_ratings(IN_STRATA.head(5_000))
    assert "This says nothing of 1,000 items with no stratum." in scored.check(**AT).notes


def test_each_rule_has_a_queue_of_its_own(tmp_path):
    tables = {"spam": pool(4_000), "hate": pool(4_000, seed=1)}
    project = cw.Project.create(tmp_path / "crywolf.db", rules=list(tables))
    for rule, table in tables.items():
        project.add_scores(table.select("item", "score"), rule=rule)
        project.add_ratings(table.drop("score"), rule=rule, **MARKED)
    again = copied(project, tmp_path, rules=list(tables))
    for rule, table in tables.items():
        expected = figures(cw.check(table, **AT, **MARKED))
        assert figures(project.check(**AT, rule=rule)) == expected
        assert figures(again.check(**AT, rule=rule)) == expected


@pytest.mark.parametrize(
    "options", [{}, {"each": "lang"}, {"band": True, "recall": 0.5}], ids=["plain", "each", "band"]
)
def test_rules_use_a_queue_as_they_do_in_a_file(tmp_path, options):
    table = pool(6_000).select(
        "item",
        "source",
        lang=pl.format("l{}", pl.col("item") % 2),
        score_spam="score",
        label_spam="label",
        score_hate=pl.col("score") * (pl.col("item") % 3 > 0),
        label_hate=pl.col("label").cast(int) * (pl.col("item") % 3 > 0),
    )
    costs = cw.Costs(volume=1_000, review_cost=1, false_alarm_cost=2)
    project = cw.Project.create(tmp_path / "crywolf.db", rules=["spam", "hate"], costs=costs)
    project.add_items(table.select("item", "lang"))
    project.add_scores(table.select("item", "^score_.*$"))
    project.add_ratings(table.select("item", "source", "^label_.*$"), **MARKED)
    ours = project.rules(precision=0.7, **options)
    theirs = cw.rules(table, precision=0.7, costs=costs, **options, **MARKED)
    assert ours.rules.sort("rule", "slice").equals(theirs.rules.sort("rule", "slice"))
    assert ours.work_saved.value > 0
    assert (ours.precision, ours.work_saved) == (theirs.precision, theirs.work_saved)
    assert ours.savings.at["policy"].money.value == pytest.approx(
        theirs.savings.at["policy"].money.value
    )


def test_a_skip_in_a_stratum_counts_against_each_listed_rule(tmp_path):
    label = pl.col("label").replace({"ok": "none"})
    skip = pl.col("label").is_not_null() & (pl.col("item") % 9 == 0)
    table = IN_STRATA.with_columns(label=pl.when(skip).then(pl.lit("skip")).otherwise(label))
    reading = {"columns": {"stratum": "stratum"}, "blank": "unknown"}
    expected = cw.threshold(table, precision=0.6, positive="spam", **reading)
    table = table.rename({"score": "score_spam"}).with_columns(score_hate=0.0)
    project = cw.Project.create(tmp_path / "crywolf.db", rules=["spam", "hate"])
    project.add_scores(table)
    project.add_ratings(table, rule="spam", **reading)
    goal = {"precision": {"spam": 0.6}}
    for found in (cw.rules(table, **goal, **reading), project.rules(**goal)):
        assert figures(found.decisions["spam"]) == figures(expected)


def test_a_models_own_decisions_are_no_queue(scored):
    table = ratings().with_columns(pl.col("source").replace("queue", "auto"))
    with pytest.raises(cw.CrywolfError, match="'source' says 'auto'"):
        scored.add_ratings(table, **MARKED)
    queue = table.filter(source="auto").rename({"source": "rater"})
    with pytest.raises(cw.CrywolfError, match="'rater' says 'auto'"):
        scored.add_ratings(queue, queue=True)
    scored.add_ratings(queue, queue=True, human_labels=True)
