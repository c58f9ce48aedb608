"""A model that picks one of many classes, in a project: its picks, and what can be accepted."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypedDict

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.cells import item_column
from crywolf.data.roles import class_of_column
from crywolf.data.scores import LabelReading
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing
from crywolf.project import pools, samples
from crywolf.project.items import distinct_rows
from crywolf.project.pools import WEIGHT, Mark
from crywolf.project.settings import Settings
from crywolf.results import Account
from crywolf.store import frames

if TYPE_CHECKING:
    from crywolf.metrics.accept import Accepted

_TIED, _SKIPPED = "(raters tied)", "(raters skipped it)"
"""Labels that no pick can match. To leave these hard items out would flatter the model."""


class AcceptOptions(TypedDict, total=False):
    accuracy: float
    per_class: bool
    together: bool
    confidence: float


@dataclass(frozen=True)
class Picked:
    """`rows` has each `item`, the model's `prediction` and its `confidence`.

    `classes` has the column that each class came from, if any, and `roles` the other columns.
    """

    rows: pl.DataFrame
    classes: Mapping[str, str | None]
    roles: Mapping[str, str]

    @classmethod
    def of(cls, sheet: Sheet, settings: Settings) -> tuple[Self, Account] | None:
        """The picks in a table of scores, if they are among more than two classes."""
        from crywolf.data.scores.picks import CONFIDENCE, PREDICTED, open_picks

        named = {class_of_column(c.name): c.name for c in sheet.spare() if c.dtype.is_numeric()}
        usual = [name for name, column in named.items() if name != column]
        classes = settings.classes if not settings.inferred else usual or settings.classes
        said = sheet.named("prediction") or sheet.columns.get("prediction")
        if len(classes) < 3 and not (said and settings.inferred):
            return None
        try:
            found = open_picks(
                sheet, None, {}, labelled=False, usual=dict.fromkeys(classes or [""])
            )
        except CrywolfError:  # It is for the reader of scores to say what is wrong.
            return None
        if len({*found.classes, *settings.classes}) < 3:
            return None
        picks = found.rule.table.whole().frame
        rows = picks.select(item_column(sheet), prediction=PREDICTED, confidence=CONFIDENCE)
        rows, account = distinct_rows(sheet, rows.cast({"prediction": pl.String}))
        return cls(rows, found.classes, found.roles), account

    def credited(self, found: "Accepted") -> "Accepted":
        """With the columns that were imported, for its policy."""
        return replace(found, columns=self.classes, found=replace(found.found, columns=self.roles))

    def write_origin(self, connection: Connection, model: str) -> None:
        origin = {"classes": [json.dumps(self.classes)], "roles": [json.dumps(self.roles)]}
        frames.replace(connection, frames.PICKED_FROM, model, pl.DataFrame(origin))

    @classmethod
    def read(cls, connection: Connection, model: str) -> Self:
        rows, origin = (
            frames.read(connection, k, model) for k in (frames.PICKS, frames.PICKED_FROM)
        )
        if rows is None or origin is None:
            raise CrywolfError(
                f"The project does not have which of many classes {listing([model])} picks.",
                "Add a probability for each class, or a prediction and its confidence, with: "
                "crywolf add scores FILE. For two classes, use: crywolf threshold",
            )
        return cls(rows, *map(json.loads, origin.row(0)))


def accept(connection: Connection, model: str | None, options: AcceptOptions) -> "Accepted":
    """`cw.accept` on the imported random sample, on the test side."""
    name = pools.model_named(connection, model).name
    rows, reading, notes = sampled(connection, name)
    table = read_table(rows, name=f"the picks of {listing([name])}")
    with samples.settled_on_import():
        found = Picked.read(connection, name).credited(cw.accept(table, **options, **reading))
    return replace(found, notes=(*found.notes, *notes))


def sampled(connection: Connection, name: str) -> tuple[pl.DataFrame, LabelReading, list[str]]:
    """A model's picks beside the random sample's labels; how to read them; and notes."""
    picked, labels = Picked.read(connection, name), _sampled(connection)
    labels, notes = pools.on_test_side(connection, labels)
    pools.require_scored(
        labels.join(picked.rows, "item", "anti")["item"].sort(), name, samples.IMPORTED
    )
    if (weights := frames.read(connection, frames.WEIGHTS)) is not None:
        own = labels.join(weights, "item", "left", maintain_order="left")
        labels = own.with_columns(pl.coalesce(WEIGHT, "weight")).drop("weight")
    reading = LabelReading(
        missing="review", human_labels=pools.all_marked(connection, Mark.HUMAN, labels["item"])
    )
    if labels[WEIGHT].is_null().all():  # The other items show whether the sample is random.
        rows = pools.on_test_side(connection, picked.rows)[0]
        rows = rows.join(labels.drop(WEIGHT), "item", "left", maintain_order="left")
        reading["random_sample"] = rows["label"].has_nulls()
    else:
        rows = picked.rows.join(labels, "item", maintain_order="left")
    note = f"This rests on the labels of {samples.IMPORTED}, for {listing([name])}."
    return pools.with_groups(connection, rows), reading, [*notes, note]


def require_human(connection: Connection, picked: pl.DataFrame) -> None:
    """Ask about a random sample whose labels could be the model's own picks."""
    rows = picked.join(_sampled(connection).select("item", "label"), "item")
    if rows.height and not pools.all_marked(connection, Mark.HUMAN, rows["item"]):
        from crywolf.data.scores.picks import open_picks

        with samples.settled_on_import():
            open_picks(read_table(rows, name=samples.IMPORTED), None, {})


def _sampled(connection: Connection) -> pl.DataFrame:
    """Each `item` of the sample with its weight, and the `label` that most of its raters gave."""
    rated, skipped = samples.imported_ratings(connection)
    if rated.is_empty():
        raise CrywolfError(
            "The project has no random sample to answer this. Past decisions are not one.",
            "Add labels that you drew at random with: crywolf add ratings FILE --random-sample",
        )
    votes = rated.unique(["item", "rater"], keep="last", maintain_order=True)
    top = pl.col("label").mode()
    labels = votes.group_by("item").agg(
        pl.when(top.len() == 1).then(top.first()).otherwise(pl.lit(_TIED)).alias("label")
    )
    items = pl.concat([rated, skipped]).group_by("item").agg(pl.col("weight").max().alias(WEIGHT))
    return (
        items.join(labels, "item", "left")
        .with_columns(pl.col("label").fill_null(_SKIPPED))
        .sort("item")
    )
