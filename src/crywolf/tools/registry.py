"""The labelling tools that crywolf knows, and which of them made a table."""

from collections.abc import Collection, Iterable

import polars as pl

from crywolf.data.sheet import Sheet
from crywolf.tools import argilla, doccano, label_studio, mturk, prodigy, spreadsheet, toloka
from crywolf.tools.tool import Keys, Tool

TOOLS = (
    *label_studio.FORMS,
    prodigy.TOOL,
    argilla.TOOL,
    mturk.TOOL,
    toloka.TOOL,
    doccano.TOOL,
    spreadsheet.TOOL,
)
"""The first that recognises a table reads it."""
WRITERS = {
    "label-studio": label_studio.FORMS[0],
    "prodigy": prodigy.TOOL,
    "argilla": argilla.TOOL,
    "doccano": doccano.TOOL,
    "toloka": toloka.TOOL,
    "mturk": mturk.TOOL,
    "spreadsheet": spreadsheet.TOOL,
}
"""The tools that a batch can be written for, as users name them."""


def tool_for(names: Iterable[str], lists: Collection[str] = ()) -> Tool | None:
    """The tool whose records have these keys, of which `lists` hold lists.

    >>> tool_for(["HITId", "WorkerId", "Answer.verdict"]).name
    'Mechanical Turk'
    >>> tool_for(["item", "rater", "label"]) is None
    True
    """
    lowered = {name.strip().casefold() for name in names}
    keys = Keys(lowered, {name.partition(".")[0] for name in lowered}, lists)
    return next((tool for tool in TOOLS if tool.recognises(keys)), None)


def recognised(sheet: Sheet) -> Tool | None:
    """The tool that exported this sheet; None for an ordinary table."""
    tool = tool_for(sheet.frame.columns, [c.name for c in sheet.frame if _holds_lists(c)])
    return None if tool is None or tool.is_ordinary(sheet) else tool


def _holds_lists(column: pl.Series) -> bool:
    if column.dtype == pl.Object:
        return any(isinstance(value, list) for value in column.to_list())
    return column.dtype == pl.List
