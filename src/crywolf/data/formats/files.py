"""A file as a `Sheet`. Its content decides the format, whatever its name says."""

import gzip
import hashlib
import io
import math
import re
import zlib
from dataclasses import replace
from os import PathLike
from pathlib import Path

from charset_normalizer import from_bytes

from crywolf.data import limits
from crywolf.data.formats import parquet
from crywolf.data.formats.csv import read_delimited
from crywolf.data.formats.folders import FORMATS
from crywolf.data.formats.json import looks_like_json, read_json
from crywolf.data.formats.references import looks_like_ris, read_ris
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError

_FENCE = re.compile(r"```\w*[ \t]*(?=[\r\n])")
_GZIP_MARK = b"\x1f\x8b"
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_READABLE = "Save it as CSV or TSV (in UTF-8), Excel, Parquet, JSON or JSON Lines."


def read_file(source: str | PathLike[str], wanted: Wanted) -> Sheet:
    """Read a table. `book.xlsx#Name` picks one sheet of a workbook."""
    name = str(source)
    try:
        path, tab = _located(name)
        with path.open("rb") as file:
            if file.seekable() and file.peek(4).startswith(parquet.MARK):
                sheet = parquet.read_parquet(path, name, wanted)
                return signed(sheet, hashlib.file_digest(file, "sha256").hexdigest())
            limits.limit_file(path.stat().st_size, name)
            data = file.read()
    except OSError as error:
        raise CrywolfError(
            f"Cannot read {name}: {error.strerror}.", "Check that you may read the file."
        ) from error
    digest = hashlib.sha256(data).hexdigest()
    data = _unpacked(data, name) if data.startswith(_GZIP_MARK) else data
    content = _content(data, name, tab, wanted)
    del data  # A large file would otherwise be held three times: as bytes, text and cells.
    return signed(_as_sheet(content, name, wanted), digest)


def signed(sheet: Sheet, digest: str) -> Sheet:
    return replace(sheet, account=replace(sheet.account, sha256=digest))


def _located(name: str) -> tuple[Path, str | None]:
    path, tab = Path(name).expanduser() if name.startswith("~/") else Path(name), None
    book, _, after = str(path).rpartition("#")
    if book.lower().endswith(FORMATS["Excel"]) and not path.exists():
        path, tab = Path(book), after
    if not (path.is_file() or path.is_fifo()):
        raise CrywolfError(f"There is no file {name}.", "Check its name and its folder.")
    return path, tab


def _unpacked(data: bytes, name: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            unpacked = file.read(limits.MOST_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise CrywolfError(
            f"{name} is a gzip file that is damaged or cut short.", "Save or copy it again."
        ) from error
    limits.limit_unpacked(len(unpacked), name)
    return unpacked


def parsed(data: bytes, name: str, tab: str | None, wanted: Wanted) -> Sheet:
    return _as_sheet(_content(data, name, tab, wanted), name, wanted)


def _content(data: bytes, name: str, tab: str | None, wanted: Wanted) -> Sheet | str:
    """The table of a binary format, or else the text."""
    if data.startswith(parquet.MARK):
        return parquet.read_parquet(io.BytesIO(data), name, wanted)
    if data.startswith(_WORKBOOK_MARKS):
        from crywolf.data.formats.excel import read_workbook
        from crywolf.tools.archive import read_archive  # Most files need neither.

        return read_archive(data, name) or read_workbook(data, name, tab, wanted)
    # What decodes is to decide, not what reads like prose: so no threshold, and the least sample.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    text = "\0" if match is None else str(match).lstrip("\ufeff")
    if "\0" in text or text.startswith(("%PDF", "<!DOCTYPE", "<html", "<?xml")):
        raise CrywolfError(f"{name} holds binary data or a document, not a table.", _READABLE)
    if fence := _FENCE.match(text):  # Its line stays as a blank one, to keep the row numbers.
        text = text[fence.end() :].rstrip().removesuffix("```")
    if not text or text.isspace():
        raise CrywolfError(f"{name} is empty.", "Check that it was saved in full.")
    return text


def _as_sheet(content: Sheet | str, name: str, wanted: Wanted) -> Sheet:
    if isinstance(content, Sheet):
        return content
    if looks_like_ris(content):
        return read_ris(content, name)
    read = read_json if looks_like_json(content) else read_delimited
    return read(content, name, wanted)
