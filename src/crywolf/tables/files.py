"""A file as a `Sheet`. Its content decides the format, whatever its name says."""

import hashlib
import io
import json
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from crywolf.errors import CrywolfError
from crywolf.results import Account
from crywolf.tables.delimited import read_delimited
from crywolf.tables.exports.archive import read_archive
from crywolf.tables.frames import unique_names
from crywolf.tables.records import looks_like_json, read_json
from crywolf.tables.roles import Wanted
from crywolf.tables.sheet import Sheet
from crywolf.tables.workbooks import read_workbook

_FENCE = re.compile(r"```\w*[ \t]*(?=[\r\n])")
MOST_BYTES = 2_000_000_000
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FORMATS = "Save it as CSV or TSV (in UTF-8), Excel, Parquet, JSON or JSON Lines, not compressed."


def read_file(source: str | PathLike[str], wanted: Wanted) -> Sheet:
    """Read a table. `book.xlsx#Name` picks one sheet of a workbook."""
    name = str(source)
    try:
        path, tab = _located(name)
        with path.open("rb") as file:
            if file.seekable() and file.peek(4).startswith(b"PAR1"):
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                return _signed(_read_parquet(path, name, wanted), digest)
            too_large = path.stat().st_size > MOST_BYTES
            data = b"" if too_large else file.read()
    except OSError as error:
        raise CrywolfError(
            f"Cannot read {name}: {error.strerror}.", "Check that you may read the file."
        ) from error
    if too_large:
        raise CrywolfError(
            f"{name} is larger than the limit of {MOST_BYTES / 1e9:g} GB.",
            "Save it as Parquet, which has no limit.",
        )
    return _signed(_parsed(data, name, tab, wanted), hashlib.sha256(data).hexdigest())


def _located(name: str) -> tuple[Path, str | None]:
    path, tab = Path(name).expanduser() if name.startswith("~/") else Path(name), None
    book, _, after = str(path).rpartition("#")
    if book.lower().endswith(_WORKBOOK_SUFFIXES) and not path.exists():
        path, tab = Path(book), after
    if path.is_dir():
        raise CrywolfError(f"{path} is a folder.", "Name a file in it.")
    if not (path.is_file() or path.is_fifo()):
        raise CrywolfError(f"There is no file {name}.", "Check its name and its folder.")
    return path, tab


def _signed(sheet: Sheet, digest: str) -> Sheet:
    return replace(sheet, account=replace(sheet.account, sha256=digest))


def _parsed(data: bytes, name: str, tab: str | None, wanted: Wanted) -> Sheet:
    if data.startswith(b"PAR1"):
        return _read_parquet(io.BytesIO(data), name, wanted)
    if data.startswith(_WORKBOOK_MARKS):
        return read_archive(data, name) or read_workbook(data, name, tab, wanted)
    # The smallest sample: what decodes is to decide, not what reads like prose. UTF-8 then wins.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    text = "\0" if match is None else str(match).lstrip("\ufeff")
    if "\0" in text or text.startswith(("%PDF", "<!DOCTYPE", "<html", "<?xml")):
        raise CrywolfError(f"{name} holds binary data or a document, not a table.", _FORMATS)
    if fence := _FENCE.match(text):  # Its line stays as a blank one, to keep the row numbers.
        text = text[fence.end() :].rstrip().removesuffix("```")
    if not text or text.isspace():
        raise CrywolfError(f"{name} is empty.", "Check that it was saved in full.")
    read = read_json if looks_like_json(text) else read_delimited
    return read(text, name, wanted)


def _read_parquet(file: Path | io.BytesIO, name: str, wanted: Wanted) -> Sheet:
    try:
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        names = scan.collect_schema().names()
        index = _pandas_index(file)
        needed = {*wanted.needed(names), index if isinstance(index, str) else None}
        frame = scan.select(pl.nth(i) for i, n in enumerate(names) if n in needed).collect()
        frame.columns = unique_names(frame.columns)
        if isinstance(index, dict):
            numbers = pl.int_range(index["start"], index["stop"], index["step"], eager=True)
            index = str(index["name"] or "index")
            if len(numbers) == frame.height and index not in names:
                frame = frame.insert_column(0, numbers.rename(index))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise CrywolfError(
            f"{name} is a Parquet file that is damaged or cut short.", "Save or copy it again."
        ) from error
    account = Account(name, frame.height, frame.height)
    return Sheet(frame=frame, account=account, rows=range(1, frame.height + 1), index=index)


def _pandas_index(file: Path | io.BytesIO) -> Any:
    """The column that was a pandas index, or the range saved in place of evenly spaced ids."""
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file.getvalue()) as opened:
        saved = json.loads(pl.read_parquet_metadata(opened).get("pandas", "{}"))
    levels = saved.get("index_columns", [])
    if len(levels) != 1:
        return None
    index = levels[0]
    default = isinstance(index, dict) and (index["name"], index["start"], index["step"]) == (
        None,
        0,
        1,
    )
    return None if default else index
