"""A file, a folder or an archive in, whose content decides its format; and a table out."""

import codecs
import gzip
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path, PurePosixPath

import polars as pl

from crywolf.data import limits
from crywolf.data.engines.engine import query_errors
from crywolf.data.formats import excel, parquet
from crywolf.data.formats.encodings import as_utf8, encoding_of, not_a_table
from crywolf.data.formats.folders import (
    joined,
    partition_cells,
    partitions,
    require_one_format,
    require_same_roles,
    respelt,
    with_cells,
)
from crywolf.data.formats.format import File
from crywolf.data.formats.registry import FORMATS, WRITERS, named_format
from crywolf.data.garbage import sweeps_paused
from crywolf.data.roles import Wanted
from crywolf.data.saving import replacing
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError
from crywolf.tools.registry import recognised
from crywolf.tools.tool import MEMBER

_FENCE = re.compile(rb"```\w*[ \t]*(?=[\r\n])")
_GZIP_MARK = b"\x1f\x8b"
_DOCUMENTS = (b"%PDF", b"<!DOCTYPE", b"<html", b"<?xml")
_OPEN_AT_ONCE = 100
_HASH_ASIDE = 1_000_000
"""A file of more bytes is hashed in a thread while it is read. For fewer, the thread costs more."""


def read_file(source: str | PathLike[str], wanted: Wanted) -> Sheet:
    """Read a table. `book.xlsx#Name` picks one sheet of a workbook."""
    name = str(source)
    try:
        path, tab = _located(name)
        with path.open("rb") as opened:
            if opened.seekable() and parquet.FORMAT.recognises(opened.peek(4)):
                return next(_read_parquet({name: path}, name, wanted))
            limits.limit_file(size := path.stat().st_size, name)
            # Given the size, Python does not copy what it read to join it to what it peeked at.
            file = File(opened.read(size) + opened.read(), name, tab)
    except OSError as error:
        raise CrywolfError(
            f"Cannot read {name}: {error.strerror}.", "Check that you may read the file."
        ) from error
    if len(file.data) < _HASH_ASIDE:
        return _signed(_unpacked(file, wanted), hashlib.sha256(file.data).hexdigest())
    with ThreadPoolExecutor(1) as aside:
        digest = aside.submit(hashlib.sha256, file.data)
        return _signed(_unpacked(file, wanted), digest.result().hexdigest())


def _read_parquet(files: Mapping[str, Path], source: str, wanted: Wanted) -> Iterator[Sheet]:
    named = iter(files.items())
    while lot := dict(islice(named, _OPEN_AT_ONCE)):
        for path, sheet in zip(
            lot.values(), parquet.read_parquet(lot, source, wanted), strict=True
        ):
            with path.open("rb") as opened:
                yield _signed(sheet, hashlib.file_digest(opened, "sha256").hexdigest())


def _signed(sheet: Sheet, digest: str) -> Sheet:
    return replace(sheet, account=replace(sheet.account, sha256=digest))


def _located(name: str) -> tuple[Path, str | None]:
    path, tab = Path(name).expanduser() if name.startswith("~/") else Path(name), None
    book, _, after = str(path).rpartition("#")
    if book.lower().endswith(excel.FORMAT.suffixes) and not path.exists():
        path, tab = Path(book), after
    if not (path.is_file() or path.is_fifo()):
        raise CrywolfError(f"There is no file {name}.", "Check its name and its folder.")
    return path, tab


def _unpacked(file: File, wanted: Wanted) -> Sheet:
    if file.data.startswith(_GZIP_MARK):
        try:
            with gzip.open(io.BytesIO(file.data)) as packed:
                file = file._replace(data=packed.read(limits.MOST_UNPACKED_BYTES + 1))
        except (OSError, EOFError, zlib.error) as error:
            raise CrywolfError(
                f"{file.name} is a gzip file that is damaged or cut short.",
                "Save or copy it again.",
            ) from error
        limits.limit_unpacked(len(file.data), file.name)
    is_known = any(not each.is_text and each.recognises(file.data) for each in FORMATS)
    if file.data.startswith(excel.ZIP_MARK) and not is_known:
        return _read_archive(file, wanted)
    return parsed(file, wanted)


@sweeps_paused()
def parsed(file: File, wanted: Wanted) -> Sheet:
    """The table in a file that is not packed."""
    for binary in FORMATS:
        if not binary.is_text and binary.recognises(file.data):
            return binary.read(file, wanted)
    data, opened = file.data, io.BytesIO(file.data)
    if data.startswith(_DOCUMENTS):
        raise not_a_table(file.name)
    if encoding := encoding_of(opened, file.name, wanted.encoding):
        data = b"".join(as_utf8(opened, file.name, encoding))
    return parsed_text(file._replace(data=data), wanted)


def parsed_text(file: File, wanted: Wanted) -> Sheet:
    """The table in valid UTF-8."""
    data = file.data
    while data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
    if b"\0" in data or data.startswith(_DOCUMENTS):
        raise not_a_table(file.name)
    if fence := _FENCE.match(data):  # Its line stays as a blank one, to keep the row numbers.
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    if not data or data.isspace():
        raise CrywolfError(f"{file.name} is empty.", "Check that it was saved in full.")
    found = next(each for each in FORMATS if each.is_text and each.recognises(data))
    return found.read(file._replace(data=data), wanted)


def read_parts(source: str, files: Sequence[Path], wanted: Wanted) -> Sheet:
    """Read each file as it would be read alone. A folder named `day=1` gives a column `day`."""
    digest, cells = hashlib.sha256(), partitions(files, source)

    def part(sheet: Sheet) -> Sheet:
        sheet, name = replace(sheet, columns=wanted.columns), sheet.account.source
        digest.update(f"{cells[name]}{sheet.account.sha256}".encode(errors="replace"))
        if (tool := recognised(sheet)) and tool.file_per_rater:
            cells[name][MEMBER] = Path(name).stem
        return with_cells(sheet, cells[name])

    whole = _as_one(map(part, _within_limits(source, files, wanted)), source)
    return _signed(whole, digest.hexdigest())


def _within_limits(source: str, files: Sequence[Path], wanted: Wanted) -> Iterator[Sheet]:
    """Each file's sheet. Spark saves a part with no rows as a CSV file with no bytes."""
    limits.limit_files(len(files), source)
    if (rows := parquet.parquet_rows(*files)) is not None:
        limits.limit_table(rows, 1, source)
        return _read_parquet({str(file): file for file in files}, source, wanted)
    if named_format(files[0]) is not parquet.FORMAT:
        sizes = {file: file.stat().st_size for file in files if file.is_file()}
        limits.limit_file(sum(sizes.values()), source)
        files = [file for file in files if sizes.get(file) != 0] or files
    return (read_file(file, wanted) for file in files)


def _as_one(parts: Iterable[Sheet], source: str) -> Sheet:
    sheets, rows = [], 0
    for sheet in parts:
        sheets.append(sheet)
        limits.limit_table(rows := rows + sheet.frame.height, sheet.frame.width, source)
    if not sheets:
        raise CrywolfError(f"There are no data files in {source}.", "Check what was packed in it.")
    spellings: dict[str, str] = {}
    filled = [respelt(sheet, spellings) for sheet in sheets if sheet.frame.height] or sheets[:1]
    if recognised(filled[0]) is None and not any(each.origin for each in filled):
        require_same_roles({each.account.source: each.frame.columns for each in filled}, filled[0])
    return joined(filled, source)


def _read_archive(archive: File, wanted: Wanted) -> Sheet:
    """The data files of a zip, as those of a folder."""

    def part(path: PurePosixPath, data: bytes) -> Sheet:
        sheet = parsed(File(data, f"{archive.name}, {path}"), wanted)
        account = replace(sheet.account, source=str(path))
        sheet = replace(sheet, account=account, columns=wanted.columns)
        sheet = with_cells(sheet, partition_cells(path.parts))
        tool = recognised(named := with_cells(sheet, {MEMBER: path.stem}))
        return named if tool and tool.file_per_rater else sheet

    return _as_one((part(*member) for member in _members(archive) if member[1]), archive.name)


def _members(archive: File) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Each data file's name and bytes; none for a blank one."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive.data)) as opened:
            listed = [(PurePosixPath(part.filename), part) for part in opened.infolist()]
            # macOS adds a hidden twin of each file that it packs.
            parts = [(p, i) for p, i in listed if named_format(p) and not p.name.startswith("._")]
            limits.limit_files(len(parts), archive.name)
            limits.limit_unpacked(sum(part.file_size for _, part in parts), archive.name)
            require_one_format([path for path, _ in parts], archive.name)
            for path, part in parts:
                # Only these two are unpacked a bounded piece at a time, whatever size is claimed.
                if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise CrywolfError(
                        f"{archive.name}, {path} is compressed in an unusual way.", "Unpack it."
                    )
                with opened.open(part) as file:
                    data = file.read(part.file_size + 1)
                yield path, b"" if data.removeprefix(codecs.BOM_UTF8).isspace() else data
    except CrywolfError:
        raise
    except excel.ZIP_DAMAGE as error:
        raise CrywolfError(
            f"{archive.name} is a zip file that is damaged, cut short or locked with a password.",
            "Save or copy it again, or unpack it.",
        ) from error


def write_table(frame: pl.DataFrame | pl.LazyFrame, path: str | PathLike[str]) -> None:
    """Save `frame` whole or not at all. No cell of a CSV, TSV or Excel file runs as a formula.

    A lazy frame is streamed, unless it goes to Excel or JSON.

    >>> write_table(pl.DataFrame({"text": ["=1+1"]}), "texts.csv")
    >>> Path("texts.csv").read_text().split()
    ['text', "'=1+1"]
    """
    if (write := WRITERS.get(Path(path).suffix.lower())) is None:
        raise CrywolfError(
            f"The name {path} does not say which format to write.",
            f"End it with one of {', '.join(sorted(WRITERS))}.",
        )
    is_query = isinstance(frame, pl.LazyFrame)
    with replacing(path) as draft, query_errors() if is_query else nullcontext():
        write(frame, draft)
