"""`Project.add_items`: the items, and the weights, sides and decisions that come with them."""

import polars as pl

from crywolf.data.cells import (
    numbers,
)
from crywolf.data.formats.evals.log import FOR_RATERS
from crywolf.data.references import UNIT
from crywolf.data.scores import Reading
from crywolf.data.scores.layout import weight_column
from crywolf.data.sheet import Sheet
from crywolf.errors import listing
from crywolf.project.items import (
    Imported,
    Progress,
    Sides,
    as_items,
    checked_ids,
    item_rows,
    items_sheet,
    logged,
    merge_items,
)
from crywolf.project.references import Screening
from crywolf.project.settings import Settings
from crywolf.store import frames
from crywolf.store.database import Database, Turn


def add_items(
    database: Database, source: object, reading: Reading, replace: bool, tell: Progress
) -> Imported:
    tell("Reading items", 0, None)
    with database.reading() as connection:
        sheet = as_items(
            connection, items_sheet(source, reading.get("columns"), reading.get("encoding"))
        )
        screening = Screening.of(connection, sheet, replace) if sheet.account.unit == UNIT else None
    sheet = screening.sheet if screening else sheet
    (rows, account), sides, notes = item_rows(sheet), Sides.of(sheet), []
    weights = _weights(sheet)
    shown = [name for name in FOR_RATERS if sheet.origin and name in sheet.frame]
    del sheet
    if not shown and not {"text", "image"} & set(rows.columns):
        notes.append(
            "No column is a text or an image. Name one with --column text=NAME, or choose "
            "fields for raters to see with: crywolf settings --show A,B"
        )
    with database.writing(Turn.LEAD) as connection:
        merged = merge_items(
            connection,
            rows,
            account.source,
            replace=replace,
            tell=lambda done: tell("Storing items", done, rows.height),
        )
        notes += screening.store(connection, replace) if screening else []
        if shown and not Settings.whole(connection).show:
            Settings.configure(connection, {"show": shown})
            notes.append(f"The cards show the fields {listing(shown)}.")
        if weights is not None:
            old = frames.read(connection, frames.WEIGHTS)
            every = weights if old is None else pl.concat([old, weights])
            every = every.unique("item", keep="last", maintain_order=True).drop_nulls()
            frames.replace(connection, frames.WEIGHTS, "", every)
        return logged(
            connection, "items", merged, [account], notes + sides.store(connection, replace)
        )


def _weights(sheet: Sheet) -> pl.DataFrame | None:
    """Sampling weights that every item has serve for any model. Saying `none` takes them back."""
    column = weight_column(sheet)
    if column.has_nulls() if column is not None else "weight" not in sheet.columns:
        return None
    values = None if column is None else pl.Series(numbers(sheet, column))
    return checked_ids(sheet).to_frame("item").with_columns(weight=values).cast({"weight": float})
