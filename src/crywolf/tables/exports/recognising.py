"""Whether a table is a tool's export, at the cost of a look at its column names."""

import polars as pl

from crywolf.tables.exports.marks import ITEM, format_of
from crywolf.tables.sheet import Sheet


def recognised(sheet: Sheet) -> str | None:
    """The module that reads this sheet; None for an ordinary table."""
    frame = sheet.frame
    if form := format_of(frame.columns):
        return form
    listed = [name for name in ("label", "cats", "entities") if name in frame.columns]
    nested = any(frame[name].dtype in (pl.Object, pl.List) for name in listed)
    if nested and {"text", "filename"} & {*frame.columns} and sheet.find("rater") is None:
        return "doccano"
    return "spreadsheet" if ITEM in map(str.lower, frame.columns) else None
