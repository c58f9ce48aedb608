"""The items and predictions in another tool's export, under the project's ids."""

from dataclasses import replace

import polars as pl
from sqlalchemy import Connection

from crywolf.data import Sheet
from crywolf.data.score_tables import predictions
from crywolf.errors import CrywolfError, listing
from crywolf.project.item_rows import storable
from crywolf.store import bulk
from crywolf.tools.registry import recognised
from crywolf.tools.tool import Tool


def project_ids(connection: Connection, items: pl.DataFrame, *, own_ids: bool) -> pl.DataFrame:
    """An export's `items` with the project's id of each as `ours`, and the project's text.

    Where the tool kept none of the user's ids, items are found by their text.
    """
    items = items.with_columns(storable(items["text"]))
    names = {} if own_ids else _same_texts(connection, items)
    items = items.with_columns(ours=pl.col("item").replace(names))
    # A tool may have trimmed a text or changed its line ends, and the project's is the true one.
    known = bulk.read_items(connection, ["text"], items["ours"].unique()).drop_nulls()
    return items.update(known, left_on="ours", right_on="item")


def as_items(connection: Connection, sheet: Sheet) -> Sheet:
    """An export's ids, texts and groups. A sheet that can be stored as it is keeps its fields."""
    form = recognised(sheet)
    if form is None or (sheet.ids() is not None and pl.Object not in sheet.frame.dtypes):
        return sheet
    items = _each_task(connection, sheet, form)
    return replace(sheet, frame=items.select("text", "group", item="ours"), columns={}, index=None)


def as_scores(connection: Connection, sheet: Sheet, positive: object) -> Sheet:
    """An export's predictions, with a row for each item and model; other sheets as they are."""
    scores, form = predictions(sheet, positive), recognised(sheet)
    if form is None or scores is sheet:
        return sheet
    items = _each_task(connection, sheet, form).unique("item", maintain_order=True)
    # `predictions` has a block of rows for each item, in this order.
    rows = items.select(pl.all().repeat_by(scores.frame.height // items.height).explode())
    return replace(scores, frame=scores.frame.with_columns(item=rows["ours"], text=rows["text"]))


def _each_task(connection: Connection, sheet: Sheet, form: Tool) -> pl.DataFrame:
    from crywolf.tools.export import ITEMS, tasks_of
    from crywolf.tools.questions import items_of

    found = items_of(tasks_of(sheet, form, None), sheet)
    rows = pl.DataFrame([(item, *found.facts[item]) for item in found.ids], ITEMS, orient="row")
    return project_ids(connection, rows, own_ids=found.own)


def _same_texts(connection: Connection, items: pl.DataFrame) -> dict[str, str]:
    """The project's id for each made-up id whose text it has."""
    plain = pl.col("text").str.replace_all("\r\n", "\n", literal=True).str.strip_chars()
    ours = bulk.read_items(connection, ["text"]).with_columns(plain)
    both = items.unique("item").with_columns(plain).join(ours, "text", suffix="_ours")
    if (twice := both.filter(pl.col("item").is_duplicated())).height:
        raise CrywolfError(
            f"The export has no ids, and its text {listing([twice['text'].min()])} is that of "
            "several items in the project.",
            "Name the key of its data that holds the ids with --column item=NAME.",
        )
    return dict(both.select("item", "item_ours").iter_rows())
