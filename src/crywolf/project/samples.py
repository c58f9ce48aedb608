"""Labels that may stand for a random sample, as the table that `curve` and `threshold` read."""

from dataclasses import dataclass, replace

import polars as pl
from sqlalchemy import Connection

from crywolf.data import Sheet, read_table
from crywolf.errors import listing
from crywolf.project import pools
from crywolf.project.settings import Settings
from crywolf.project.study_source import StudySource
from crywolf.store import bulk
from crywolf.store.schema import Reason, ratings

IN_SAMPLE = (bulk.LIVE, ratings.c.reason == Reason.SAMPLE.value, ratings.c.label.is_not(None))


@dataclass(frozen=True)
class Sample:
    """`sheet` has a score and a label for each of `items`; `positive` is one of its two labels."""

    sheet: Sheet
    items: pl.Series
    positive: str
    notes: tuple[str, ...]


def imported_sample(connection: Connection, model: str) -> Sample:
    """The ratings that the user vouched for, on the test side if there is one."""
    rows = bulk.read_ratings(connection, ["label", "weight"], *IN_SAMPLE)
    rows, notes = pools.on_test_side(connection, rows)
    positive = Settings.read(connection).require_sides()
    weights = rows.group_by("item").agg(pl.col("weight").max())
    items = _leanings(rows, positive).join(weights, "item")
    return _sample(connection, items, model, "the random sample", notes)


def study_sample(connection: Connection, study: StudySource, model: str) -> Sample:
    """A study's items, each weighted by the workload of the rater whose past item it is.

    An adjudicator outranks the blind majority, and the past decision only breaks a tie. So an item
    that everyone skipped keeps a label, and gold questions never enter.
    """
    positive, seen = Settings.read(connection).require_sides(), study.blind
    rulings = pl.DataFrame(list(study.rulings.items()), {"item": str, "label": str}, orient="row")
    drawn, _ = pools.on_test_side(connection, study.sampled())  # The split may be newer.
    items = drawn.select("item", "rater", lean=0.0)
    for rank, votes in enumerate((study.originals, seen, rulings.with_columns(rater=pl.lit("")))):
        items = items.join(_leanings(votes.drop_nulls(), positive), "item", "left", suffix="_new")
        items = items.select(
            "item", "rater", lean=pl.col("lean") + 2**rank * pl.col("lean_new").fill_null(0)
        )
    load = pl.col("rater").replace_strict(study.options["workload"], return_dtype=pl.Float64)
    items = items.select("item", "lean", weight=load / pl.len().over("rater"))
    note = f"{study.name} drew from the raters' past decisions, so this is about items like those."
    return _sample(connection, items, model, study.name, [note, *study.cautions()])


def _leanings(votes: pl.DataFrame, positive: tuple[str, ...]) -> pl.DataFrame:
    """For each item 1, -1, or 0 for a tie. Each rater has one vote, however many ratings."""
    each = votes.group_by("item", "rater").agg(
        lean=(2 * pl.col("label").is_in(positive).cast(pl.Int64) - 1).sum().sign()
    )
    return each.group_by("item").agg(pl.col("lean").sum().sign())


def _sample(
    connection: Connection, items: pl.DataFrame, model: str, name: str, notes: list[str]
) -> Sample:
    """A tie counts half for each class. Leaving the hard items out would flatter the model."""
    settings = Settings.read(connection)
    positive = settings.require_sides()
    yes = " or ".join(positive)
    no = " or ".join(each for each in settings.classes if each not in positive)
    scores = pools.scores_of(connection, model).with_columns(scored=True)
    rows = pools.with_groups(connection, items).join(scores, "item", "left", suffix="_scored")
    pools.require_scored(rows.filter(pl.col("scored").is_null())["item"].sort(), model, name)
    tied, id_ = pl.col("lean") == 0, pl.col("item")
    rows = rows.with_columns(
        weight=pl.coalesce(pl.col("^weight.*$"), 1.0) * pl.when(tied).then(0.5).otherwise(1),
        group=pl.coalesce("g" + pl.col("^group$"), "i" + id_),
    )
    halves = [
        rows.filter(pl.col("lean") * sign >= 0).with_columns(label=pl.lit(label))
        for sign, label in ((1, yes), (-1, no))
    ]
    rows_in_order = pl.concat(halves).sort("item", "label")
    table = rows_in_order.select("score", "label", "weight", "group")
    plain = {"weight": table["weight"].n_unique() == 1, "group": table["group"].is_unique().all()}
    table = table.drop(column for column, needless in plain.items() if needless)
    weights = {"weight": "weight"} if "weight" in table else {}
    sheet = read_table(
        table,
        columns={"score": "score", **weights},
        name=f"{name} with the scores of {listing([model])}",
    )
    account = sheet.account.remarking(2 * int((rows["lean"] == 0).sum()), "halves of tied items")
    return Sample(replace(sheet, account=account), rows_in_order["item"], yes, tuple(notes))


def imported_overlap(connection: Connection) -> pl.DataFrame | None:
    """Imported ratings that parity may use: those of a random sample, or of a blind study."""
    rows = bulk.read_ratings(connection, ["label", "round"], *IN_SAMPLE)
    if not rows["item"].is_duplicated().any():
        past = (bulk.LIVE, ratings.c.reason == Reason.HISTORY.value, ratings.c.label.is_not(None))
        rows = bulk.read_ratings(connection, ["label", "round"], *past)
        rounds = pl.col("round").str.to_lowercase()
        rows = rows.filter(rounds.is_in(["original", "blind"]))
        if rows.select(rounds.n_unique()).item() < 2:
            return None
    return pools.with_groups(connection, pools.on_test_side(connection, rows)[0])
