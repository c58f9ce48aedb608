"""Tables out, in the format that the file's name asks for."""

from contextlib import nullcontext
from os import PathLike
from pathlib import Path

import polars as pl

from crywolf.data.engines.engine import query_errors
from crywolf.data.formats.registry import FORMATS
from crywolf.data.saving import replacing
from crywolf.errors import CrywolfError


def write_table(frame: pl.DataFrame | pl.LazyFrame, path: str | PathLike[str]) -> None:
    """Save `frame` whole or not at all. No cell of a CSV, TSV or Excel file runs as a formula.

    A lazy frame is streamed, unless it goes to Excel or JSON.

    >>> write_table(pl.DataFrame({"text": ["=1+1"]}), "texts.csv")
    >>> Path("texts.csv").read_text().split()
    ['text', "'=1+1"]
    """
    writers = {suffix: each.write for each in FORMATS for suffix in each.writes}
    if (write := writers.get(Path(path).suffix.lower())) is None:
        raise CrywolfError(
            f"The name {path} does not say which format to write.",
            f"End it with one of {', '.join(sorted(writers))}.",
        )
    is_query = isinstance(frame, pl.LazyFrame)
    with replacing(path) as draft, query_errors() if is_query else nullcontext():
        write(frame, draft)
