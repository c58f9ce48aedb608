"""Labels from a queue or from strata, as the whole pool that the analyses of a table take.

They are kept as history with a mark, so that nothing else mistakes them for a random sample of all
the items. An export carries the marks and strata in two columns of its ratings.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import narwhals as nw
import polars as pl
from sqlalchemy import Connection

from crywolf.data.cells import id_texts
from crywolf.data.classes import NO_LABEL, UNSURE, class_key
from crywolf.data.engines.engine import among
from crywolf.data.engines.strata import DRAW, OWN, RANDOM, UNDRAWN
from crywolf.data.roles import column_named, naming
from crywolf.data.rule_columns import RULE
from crywolf.data.scores import LabelReading, random_mark
from crywolf.data.scores.layout import pool_columns
from crywolf.data.scores.strata import draws, with_draws
from crywolf.data.scores.views import BLANK
from crywolf.data.sheet import Sheet
from crywolf.data.table import MemoryTable
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools, samples
from crywolf.project.items import checked_ids
from crywolf.project.pools import WEIGHT, Mark, Model
from crywolf.project.samples import Sample
from crywolf.project.settings import Settings
from crywolf.results.words import counted
from crywolf.store import bulk, frames

_NAME, _BY_STRATA = "the queue and the random sample", "the sample of each stratum"
SOURCE, STRATUM = "drawn by", "drawn from"
MARKED, WITHIN = "item_marks", "drawn_within"
"""The columns of an export's ratings that keep each item's marks and stratum."""
_STRATA, _AND = "strata", " + "
_EXPORTED = (Mark.RANDOM, Mark.QUEUE, Mark.HUMAN, Mark.UNREAD)


def design_columns(part: object, reading: LabelReading, rule: str | None) -> dict[str, pl.Series]:
    """Those that say how the labelled rows were drawn, as the reader of a file finds them."""
    name = random_mark(reading)[0]
    if not isinstance(part, Sheet) or not isinstance(name, str | None):
        if name is None:
            return {}
        raise CrywolfError(
            "In a project, only a column of a plain table can mark the random rows.",
            f"Name it and its value, as in {option('random_rows', 'source=random')}. Or add the "
            f"two kinds apart, with {option('random_sample', True)} and {option('queue', True)}.",
        )
    if name is not None:
        name = column_named(part.frame.columns, name.replace(RULE, rule or ""), part.account.source)
        part = replace(part, columns={**part.columns, "random_rows": name})
    elif not part.columns.get("stratum") and (not part.named("stratum") or not part.named("label")):
        return {}
    return pool_columns(MemoryTable(part), part.require("label"), reading)


def marked(
    connection: Connection, part: Sheet, design: Mapping[str, pl.Series], reading: LabelReading
) -> Sheet:
    """The rows of these ratings that were drawn, with a label or not. Their items get a mark."""
    table, label, ids = MemoryTable(part), part.require("label"), checked_ids(part)
    column = design.get("random_rows")
    frame = table.select(label=("classes", label))
    if column is not None:
        frame = table.select(label=("classes", label), draw=("classes", column))
        frame = frame.with_columns(draws(table, label, column, reading).alias(DRAW))
    cells = table.distinct(label, most=len(label))["c0"]
    answers = cells.filter([class_key(cell) not in NO_LABEL for cell in cells])
    drawn = table.engine.collect(with_draws(frame, among(nw.col("label"), answers)))[DRAW]
    if (strata := design.get("stratum")) is not None:
        if not (drawn == UNDRAWN).any():
            raise CrywolfError(
                f"{part.account.source} has strata in column {listing([strata.name])}, but no row "
                "that nobody was asked about.",
                "Add a row with its stratum and a blank label for every other item. If that column "
                f"played no part in the drawing, use {naming('stratum', None)}.",
            )
        _store_strata(connection, part, id_texts(strata).fill_null(BLANK))
    for mark, kind in ((Mark.RANDOM, RANDOM), (Mark.QUEUE, OWN)):
        pools.add_marks(connection, mark, ids.filter(drawn == kind))
    return part.without(drawn == UNDRAWN, "never labelled")


def _store_strata(connection: Connection, part: Sheet, strata: pl.Series) -> None:
    """Labels that were drawn within other strata would no longer be random within these."""
    rows = pl.DataFrame([checked_ids(part), strata.rename(STRATUM)]).drop_nulls()
    rows, old = rows.unique(maintain_order=True), _strata(connection)
    every = pl.concat([old, rows]).unique(maintain_order=True)
    if (twice := every.filter(pl.col("item").is_duplicated())["item"].unique().sort()).len():
        raise CrywolfError(
            f"{part.account.source} puts the items {listing(twice.to_list(), most=3)} in a second "
            "stratum. Nothing was added.",
            "Give each item one stratum, in every file. Analyse another design as a file.",
        )
    frames.append(connection, frames.DRAWS, _STRATA, rows.join(old, "item", "anti"))


def _strata(connection: Connection) -> pl.DataFrame:
    found = frames.read(connection, frames.DRAWS, _STRATA)
    return (
        pl.DataFrame(schema=dict.fromkeys(("item", STRATUM), pl.String)) if found is None else found
    )


def exported(connection: Connection, rated: pl.LazyFrame) -> pl.LazyFrame:
    """These ratings, which are in the order of their items, with those items' marks and strata.

    An item with no rating gets a blank row.
    """
    each = (pools.marked(connection, m).with_columns(mark=pl.lit(m.value)) for m in _EXPORTED)
    marks = pl.concat(each).group_by("item").agg(pl.col("mark").str.join(_AND).alias(MARKED))
    for own in (marks, _strata(connection).rename({STRATUM: WITHIN})):
        if own.height:
            known = rated.select("item").join(own.lazy(), "item", "semi")
            blank = own.lazy().select("item").join(known, "item", "anti").sort("item")
            rated = rated.merge_sorted(pl.concat([rated.clear(), blank], how="diagonal"), "item")
            rated = rated.join(own.lazy(), "item", "left", maintain_order="left")
    return rated


def restored(connection: Connection, part: Sheet) -> Sheet:
    """An export's ratings without what `exported` added, which is stored."""
    if not (own := [name for name in (MARKED, WITHIN) if name in part.frame]):
        return part
    if MARKED in own:
        said = id_texts(part.frame[MARKED]).str.split(_AND)
        if strays := {*said.explode().drop_nulls()} - {*_EXPORTED}:
            raise CrywolfError(
                f"{part.account.source} has {listing(sorted(strays))} in column {MARKED!r}.",
                "Leave that column as the export wrote it.",
            )
        for mark in _EXPORTED:
            pools.add_marks(connection, mark, checked_ids(part).filter(said.list.contains(mark)))
    if WITHIN in own:
        _store_strata(connection, part, id_texts(part.frame[WITHIN]))
    return replace(part, frame=part.frame.drop(own))


@dataclass(frozen=True)
class Pooled(Sample):
    """A row for every scored item. A tie, like a blank, is unknown and counts against the model."""

    are_human: bool = False

    @property
    def reading(self) -> LabelReading:
        own = LabelReading(human_labels=self.are_human)
        if SOURCE in self.sheet.frame:
            own["random_rows"] = f"{SOURCE}=random"
        if STRATUM in self.sheet.frame:
            own["columns"] = {"stratum": STRATUM}
        return super().reading | own


def pooled(connection: Connection, model: Model) -> Sample | None:
    """The test side's items with the labels of a queue, if there is one, and of random rows."""
    queue, random = (pools.marked(connection, mark)["item"] for mark in (Mark.QUEUE, Mark.RANDOM))
    if random.is_empty() and queue.is_empty():
        return None
    if (vouched := samples.imported_items(connection)).is_empty() and random.is_empty():
        return None
    if vouched[WEIGHT].count():  # They were drawn at rates of their own.
        return None
    settings, item = Settings.read(connection), pl.col("item")
    positive = settings.require_sides()
    scores = pools.scores_of(connection, model.name).select("item", "score")
    drawn = pl.concat([random, vouched["item"]])
    pools.require_scored(drawn.filter(~drawn.is_in(scores["item"].implode())), model.name, _NAME)
    rows, notes = pools.on_test_side(connection, scores.sort("item"))
    if (strata := _strata(connection)).height:
        within = rows.join(strata, "item", maintain_order="left")
        if others := rows.height - within.height:
            notes = [*notes, f"This says nothing of {counted(others, 'item')} with no stratum."]
        rows = within
    history = bulk.read_ratings(connection, ["label"], *samples.IN_HISTORY)
    history = history.filter(item.is_in(pl.concat([queue, random]).implode()))
    leans = samples.leanings(history, positive).join(vouched.drop_nulls("lean"), "item", "anti")
    leans = pl.concat([leans, vouched.select("item", "lean").drop_nulls()], how="vertical_relaxed")
    rows = pools.with_groups(connection, rows).join(leans, "item", "left", maintain_order="left")
    sides = {1: " or ".join(positive), -1: " or ".join(settings.negative)}
    # What a queue took is its own, even if it was also drawn.
    source = pl.when(item.is_in(queue.implode())).then(pl.lit("queue"))
    table = rows.select(
        "score",
        pl.col("lean").replace_strict(sides, default=None).alias("label"),
        source.when(item.is_in(drawn.implode())).then(pl.lit("random")).alias(SOURCE),
        pl.col(f"^(group|{STRATUM})$"),
    )
    whose = _BY_STRATA if strata.height and queue.is_empty() else _NAME
    if whose == _BY_STRATA:  # With strata alone, only its label shows a drawn row.
        asked = pl.when(pl.col(SOURCE).is_not_null()).then(pl.lit(UNSURE))
        table = table.with_columns(pl.col("label").fill_null(asked)).drop(SOURCE)
    roles = dict[str, str | None](score="score", label="label", item=None, model=None, split=None)
    sheet = samples.whole_sheet(table, roles, whose, model)
    are_human = pools.all_marked(
        connection, Mark.HUMAN, leans.filter(item.is_in(drawn.implode()))["item"]
    )
    return Pooled(sheet, rows["item"], sides[1], model, whose, tuple(notes), are_human)
