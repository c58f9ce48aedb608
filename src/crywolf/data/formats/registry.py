"""The formats that crywolf knows."""

from pathlib import PurePath

from crywolf.data.formats import arrow, csv, excel, json, parquet, references
from crywolf.data.formats.evals import inspect
from crywolf.data.formats.format import Format

FORMATS = (
    parquet.FORMAT,
    arrow.FORMAT,
    inspect.FORMAT,
    excel.FORMAT,
    *references.FORMATS,
    json.FORMAT,
    csv.FORMAT,
)
"""The first that recognises a file reads it. CSV takes any text."""
WRITERS = {suffix: each.write for each in FORMATS for suffix in each.writes if each.write}


def named_format(path: PurePath) -> Format | None:
    """The format that a file's name suggests.

    >>> named_format(PurePath("scores.TSV")).name
    'CSV'
    """
    suffix = path.suffix.lower()
    return next((each for each in FORMATS if suffix in each.suffixes), None)
