"""Whether a table is a tool's export, at the cost of a look at its column names."""

import polars as pl

from crywolf.data.sheet import Sheet
from crywolf.tools.marks import format_of


def recognised(sheet: Sheet) -> str | None:
    """The module that reads this sheet; None for an ordinary table.

    A user who names the rater's column has a table of their own making. Crowd files are read as
    exports even then, since rejected work would otherwise count.
    """
    form = format_of(sheet.frame.columns, [c.name for c in sheet.frame if _holds_lists(c)])
    if form == "doccano" and sheet.find("rater") is not None:
        return None
    return None if sheet.columns.get("rater") and form not in ("mturk", "toloka") else form


def _holds_lists(column: pl.Series) -> bool:
    if column.dtype == pl.Object:
        return any(isinstance(value, list) for value in column.to_list())
    return column.dtype == pl.List
