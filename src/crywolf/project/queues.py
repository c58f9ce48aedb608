"""A queue's labels beside random ones, as the whole pool that the analyses of a table take.

Both are kept as history with a mark, so that nothing else mistakes them for a random sample of all
the items.
"""

from dataclasses import dataclass, replace

import narwhals as nw
import polars as pl
from sqlalchemy import Connection

from crywolf.data.cells import id_texts
from crywolf.data.classes import NO_LABEL, class_key
from crywolf.data.engines.engine import among
from crywolf.data.engines.strata import DRAW, OWN, RANDOM, UNDRAWN
from crywolf.data.roles import column_named
from crywolf.data.scores import LabelReading, random_mark
from crywolf.data.scores.strata import draws, with_draws
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.data.table import MemoryTable
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools, samples
from crywolf.project.pools import WEIGHT, Mark, Model
from crywolf.project.samples import Sample
from crywolf.project.settings import Settings
from crywolf.store import bulk

_NAME = "the queue and the random sample"
SOURCE = "drawn by"


def marked(connection: Connection, part: object, reading: LabelReading) -> Sheet:
    """The rows of these ratings that were drawn, with a label or not. Their items get a mark."""
    if not isinstance(name := random_mark(reading)[0], str) or not isinstance(part, Sheet):
        raise CrywolfError(
            "In a project, only a column of a plain table can mark the random rows.",
            f"Name it and its value, as in {option('random_rows', 'source=random')}. Or add the "
            f"two kinds apart, with {option('random_sample', True)} and {option('queue', True)}.",
        )
    table, label = MemoryTable(part), part.require("label")
    column = part.frame[column_named(part.frame.columns, name, part.account.source)]
    frame = table.select(label=("classes", label), draw=("classes", column))
    frame = frame.with_columns(draws(table, label, column, reading).alias(DRAW))
    cells = table.distinct(label, most=len(label))["c0"]
    answers = cells.filter([class_key(cell) not in NO_LABEL for cell in cells])
    drawn = table.engine.collect(with_draws(frame, among(nw.col("label"), answers)))[DRAW]
    ids = id_texts(part.require("item"))
    for mark, kind in ((Mark.RANDOM, RANDOM), (Mark.QUEUE, OWN)):
        pools.add_marks(connection, mark, ids.filter(drawn == kind).drop_nulls())
    return part.without(drawn == UNDRAWN, "never labelled")


@dataclass(frozen=True)
class Pooled(Sample):
    """A row for every scored item. A tie, like a blank, is unknown and counts against the model."""

    are_human: bool = False

    @property
    def reading(self) -> LabelReading:
        own = LabelReading(random_rows=f"{SOURCE}=random", human_labels=self.are_human)
        return super().reading | own


def pooled(connection: Connection, model: Model) -> Sample | None:
    """The test side's items with the labels of a queue, if there is one, and of random rows."""
    queue, random = (pools.marked(connection, mark)["item"] for mark in (Mark.QUEUE, Mark.RANDOM))
    vouched = samples.imported_items(connection)
    if random.is_empty() and (queue.is_empty() or vouched.is_empty()):
        return None
    if vouched[WEIGHT].count():  # They were drawn at rates of their own.
        return None
    settings, item = Settings.read(connection), pl.col("item")
    positive = settings.require_sides()
    scores = pools.scores_of(connection, model.name).select("item", "score")
    drawn = pl.concat([random, vouched["item"]])
    pools.require_scored(drawn.filter(~drawn.is_in(scores["item"].implode())), model.name, _NAME)
    rows, notes = pools.on_test_side(connection, scores.sort("item"))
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
        pl.col("^group$"),
    )
    roles = dict[str, str | None](score="score", label="label", item=None, model=None, split=None)
    name = f"{_NAME} with the scores of {listing([model.name])}"
    sheet = read_table(table, columns=roles, name=name)
    # The reader drops a row that is all blank, but an item with no score is still in the pool.
    account = replace(sheet.account, used=table.height, left_out={})
    sheet = replace(sheet, frame=table, rows=range(table.height), account=account)
    are_human = pools.all_marked(
        connection, Mark.HUMAN, leans.filter(item.is_in(drawn.implode()))["item"]
    )
    return Pooled(sheet, rows["item"], sides[1], model, _NAME, tuple(notes), are_human)
