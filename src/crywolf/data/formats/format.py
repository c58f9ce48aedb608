"""What a format's module tells the rest of crywolf, and how a saved text stays that text."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from crywolf.data.classes import PLACEHOLDERS
from crywolf.data.limits import limit
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet

Frame = pl.DataFrame | pl.LazyFrame
EXCEL_ROWS = 1_048_575


class File(NamedTuple):
    """A file's bytes, what messages call it, and the sheet of a workbook that the user picked."""

    data: bytes
    name: str
    tab: str | None = None


class Format(NamedTuple):
    """How files of one kind are known, read and written.

    Content alone decides how a file is read. `suffixes` only sort the files of a folder or an
    archive, and `write` gets the paths that end in one of `writes`.
    """

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], bool]
    read: Callable[[File, Wanted], Sheet]
    writes: tuple[str, ...] = ()
    write: Callable[[Frame, Path], None] | None = None
    is_text: bool = True
    """Whether `recognises` and `read` get the bytes as UTF-8, whatever their encoding was."""


def collected(frame: Frame, path: Path) -> pl.DataFrame:
    """For a format that cannot be streamed. A query may have as many rows as Excel holds."""
    if isinstance(frame, pl.DataFrame):
        return frame
    rows, hint = frame.select(pl.len()).collect().item(), "Save it as .parquet or .csv."
    limit(rows, EXCEL_ROWS, f"rows for a {path.suffix.lower()} file", "The table", hint)
    return frame.collect()


def flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Every cell as a number, a boolean or text."""
    return pl.DataFrame({column.name: _flat_column(column) for column in frame})


def _flat_column(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        wrapped = column.rename("v").to_frame().to_struct().struct.json_encode()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    if column.dtype == pl.Float32:  # Its short form would read back as another number.
        return column.cast(pl.Float64)
    plain = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return column if plain else column.cast(pl.String)


# A workbook that defines this name was saved with a class such as NA in it.
LITERAL_NAME = "crywolf_text_is_never_blank"
PLACEHOLDER = "(?i:'?(?:{}))".format("|".join(sorted(re.escape(p) for p in PLACEHOLDERS)))
# Text that already starts with apostrophes gets one more, so that taking one off is exact.
_RISKY = r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def defused(texts: pl.Series) -> pl.Series:
    """Texts with an apostrophe before any that a spreadsheet would take for a formula."""
    risky = texts.str.contains(f"^{_RISKY}") & ~texts.str.contains(_NEGATIVE_NUMBER)
    return ("'" + texts).zip_with(risky, texts).rename(texts.name) if risky.any() else texts


def restored(texts: pl.Series) -> pl.Series:
    """Texts as they were before `defused`, or before another program saved 007 as `="007"`."""
    if texts.str.starts_with('="').any():
        texts = texts.str.replace(r'^="([^"]*)"$', "${1}")
    if not texts.str.starts_with("'").any():
        return texts
    return texts.str.replace(f"^'({_RISKY})", "${1}")


def workbook_text(cell: str) -> str:
    """XlsxWriter saves text between these tags as XML. A space after them keeps it text."""
    return cell + " " if cell.startswith("<r>") and cell.endswith("</r>") else cell
