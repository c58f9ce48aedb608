"""Parquet and CSV files of any size as one lazy frame. CSV is read a block at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import polars as pl

from crywolf.data.cells import id_texts, numbers
from crywolf.data.engines.engine import query_errors, scratch_folder
from crywolf.data.formats import csv
from crywolf.data.formats.encodings import as_utf8, encoding_of
from crywolf.data.formats.files import parsed_text
from crywolf.data.formats.folders import (
    data_files,
    joined,
    partitions,
    require_same_roles,
    respelt,
    spelt,
)
from crywolf.data.formats.format import File
from crywolf.data.formats.parquet import pandas_index, parquet_rows
from crywolf.data.formats.registry import named_format
from crywolf.data.limits import limit_files
from crywolf.data.roles import HEAD, Wanted, plain_name
from crywolf.data.sheet import Sheet, unique_names
from crywolf.errors import CrywolfError
from crywolf.results import Account

_BLOCK = 32_000_000
_MOST_EXTRA_LINES = 10_000
_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_NOTHING = b' \t\r\n,;|"'


def _blocks(path: Path, wanted: Wanted) -> Iterator[Sheet]:
    """Each names its rows by their numbers in the whole file."""
    with _in_utf8(path, wanted.encoding) as file:
        if not (block := _whole_rows(file)):
            return
        sheet = _sheet(block, str(path), wanted)
        yield sheet
        done, header = _last_row(sheet), None
        while more := _whole_rows(file):
            header = header or _header(block, sheet, path)
            later = _sheet(header + more, f"{path}, taking row {done + 1:,} as row 2", wanted)
            account = replace(later.account, source=str(path))
            rows, above = later.rows, done - 1
            moved = (
                range(rows.start + above, rows.stop + above)
                if isinstance(rows, range)
                else rows + above
            )
            yield replace(
                later, account=account, rows=moved, first=later.first + above, place="row {}".format
            )
            done += _last_row(later) - 1


@contextmanager
def _in_utf8(path: Path, given: str | None) -> Iterator[BinaryIO]:
    """The file, or a temporary copy. The whole file decides its encoding, as a small one does."""
    with path.open("rb") as file:
        if (encoding := encoding_of(file, str(path), given)) is None:
            file.seek(0)
            yield file
            return
        with TemporaryFile() as copy:
            copy.writelines(as_utf8(file, str(path), encoding))
            copy.seek(0)
            yield copy


def _sheet(data: bytes, name: str, wanted: Wanted) -> Sheet:
    return replace(parsed_text(File(data, name), wanted), columns=wanted.columns)


def _last_row(sheet: Sheet) -> int:
    return sheet.first - 1 + sheet.account.rows - sheet.account.left_out.get("above the header", 0)


def _whole_rows(file: BinaryIO) -> bytes:
    """About a block of bytes, up to a line break that is not inside quotes.

    Nor does it end with an empty row, which in a lone column is a missing value unless it is last.
    """
    lines = [file.read(_BLOCK), file.readline(_BLOCK)]
    quotes = sum(line.count(b'"') for line in lines)
    for line in islice(file, _MOST_EXTRA_LINES * lines[1].endswith(b"\n")):
        lines.append(line)
        quotes += line.count(b'"')
        if quotes % 2 == 0 and line.strip(_NOTHING):
            break
    return b"".join(lines)  # With no end in sight, a quote is a stray one.


def _header(block: bytes, sheet: Sheet, path: Path) -> bytes:
    """The line that names the columns, to put above each later block."""
    names = [name.encode() for name in sheet.frame.columns if name.isascii() and '"' not in name]
    for line in block[:1_000_000].splitlines(keepends=True)[sheet.first - 2 : sheet.first]:
        if line.endswith(b"\n") and all(n.strip() in line for n in names):
            return line
    raise CrywolfError(
        f"{path} is too large to read whole, and cannot be read in parts.",
        "Save it as Parquet, or as CSV with its header on one line.",
    )


_PATH = "file of the row"


class Part(NamedTuple):
    """A file, the user's name for it, and what the partitions that it lies in say of its rows."""

    path: Path
    source: str
    cells: Mapping[str, str | None]


def end_to_end(parts: Sequence[Part], wanted: Wanted, index: str | None) -> pl.LazyFrame:
    """The needed columns, and `index`. One that a file lacks is blank in its rows."""
    runs = [list(run) for _, run in groupby(parts, key=lambda p: _read([p]).collect_schema())]
    spellings: dict[str, str] = {}
    frames = [_needed(_scan(run), wanted, index, spellings) for run in runs]
    schemas = [frame.collect_schema() for frame in frames]
    blank = Sheet(frame=pl.DataFrame(), account=Account("", 0, 0), rows=range(0), index=index)
    columns = {run[0].source: schema for run, schema in zip(runs, schemas, strict=True)}
    require_same_roles(columns, replace(blank, columns=wanted.columns))
    for name in _mixed(schemas):
        text = pl.col(name).map_batches(id_texts, pl.String, is_elementwise=True)
        frames = [
            each.with_columns(text) if name in each.collect_schema() else each for each in frames
        ]
    return pl.concat(frames, how="diagonal_relaxed")


def _read(parts: Sequence[Part]) -> pl.LazyFrame:
    paths = [str(part.path.absolute()) for part in parts]
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False, include_file_paths=_PATH)


def _scan(parts: Sequence[Part]) -> pl.LazyFrame:
    """Files with one schema, and a column for each kind of partition that they lie in."""
    frame, paths = _read(parts), [str(part.path.absolute()) for part in parts]
    own = set(map(plain_name, frame.collect_schema().names()))
    added = {
        key: pl.col(_PATH).replace_strict(
            paths, [part.cells.get(key) for part in parts], return_dtype=pl.Categorical
        )
        for key in dict.fromkeys(key for part in parts for key in part.cells)
        if plain_name(key) not in own
    }
    return frame.with_columns(**added).drop(_PATH)


def _needed(
    frame: pl.LazyFrame, wanted: Wanted, index: str | None, spellings: dict[str, str]
) -> pl.LazyFrame:
    """Each column is spelt as in the first file that has it, which `spellings` keeps track of."""
    names = unique_names(frame.collect_schema().names())
    needed = {
        *wanted.needed(names, lambda at: frame.select(pl.nth(at)).head(HEAD).collect()),
        index,
    }
    usual = spelt(names, spellings)
    return frame.select(pl.nth(at).alias(usual[at]) for at, n in enumerate(names) if n in needed)


def _mixed(schemas: Sequence[pl.Schema]) -> set[str]:
    """The columns whose kinds differ between files, and are not all numbers. They become text."""
    kinds: dict[str, set[pl.DataType]] = {}
    for name, kind in (pair for schema in schemas for pair in schema.items() if pair[1] != pl.Null):
        kinds.setdefault(name, set()).add(kind)
    return {n for n, ks in kinds.items() if len(ks) > 1 and not all(k.is_numeric() for k in ks)}


LARGE_ROWS, LARGE_BYTES = 2_000_000, 100_000_000
"""Parquet with more rows, or CSV with more bytes, is streamed."""

STAGED_POSITION = "position of the row in its files"
"""The column that a copy of CSV files has in place of ids, since it lacks their empty lines."""

Numeric = Callable[[Sheet], Sequence[str] | None]


@dataclass(frozen=True)
class Scan:
    """A lazy frame, with what a `Sheet` of the same files would know.

    `left_out` counts the lines of CSV files that held no row, and is None for other tables.
    """

    frame: Any
    left_out: Mapping[str, int] | None = None
    index: str | None = None
    typed: bool = True


def scanned(source: str, wanted: Wanted, numeric: Numeric, *, always: bool) -> Scan | None:
    """None for small files, other formats and files with a fault: `read_table` takes those."""
    files = data_files(source)
    paths = files or [Path(source).expanduser() if source.startswith("~/") else Path(source)]
    limit_files(len(paths), source)
    cells = partitions(files or [], source)
    parts = [Part(path, str(path), cells.get(str(path), {})) for path in paths]
    try:
        if not all(path.is_file() for path in paths):
            return None
        if parquet_rows(paths[0]) is not None:
            return _parquet(parts, wanted, least=0 if always else LARGE_ROWS)
        large = always or sum(path.stat().st_size for path in paths) > LARGE_BYTES
        if not large or named_format(paths[0]) is not csv.FORMAT:
            return None
        return _staged(source, parts, wanted, numeric)
    except OSError as error:
        raise CrywolfError(
            f"Cannot read {source}: {error.strerror or error}.",
            "Check that you may read it, and that the temporary folder (TMPDIR) has room.",
        ) from error


def _parquet(parts: Sequence[Part], wanted: Wanted, *, least: int) -> Scan | None:
    if (parquet_rows(*(part.path for part in parts)) or least + 1) <= least:  # In one query.
        return None
    sizes = [parquet_rows(part.path) for part in parts]
    if sum(filter(None, sizes)) <= least:
        return None
    if None in sizes:
        raise CrywolfError(
            f"{parts[sizes.index(None)].source} is no Parquet file, or is damaged or cut short.",
            "Save or copy it again.",
        )
    filled = [part for part, size in zip(parts, sizes, strict=True) if size]
    index = pandas_index(filled[0].path)
    if isinstance(index, dict):  # Ids that pandas saved as a range are in no column.
        return None
    with query_errors():
        return Scan(end_to_end(filled, wanted, index), index=index)


def _staged(source: str, files: Sequence[Part], wanted: Wanted, numeric: Numeric) -> Scan | None:
    """CSV is read once, a block at a time and just as a small file is, into temporary Parquet."""
    folder, left_out, start = scratch_folder(), Counter[str](), 0
    parts: list[Part] = []
    picked: dict[tuple[str, ...], Sequence[str] | None] = {}
    typed: set[str] = set()
    spellings: dict[str, str] = {}
    reader = _Numbers(source)
    for file in files:
        for block in _blocks(file.path, wanted):
            if block.origin:  # A log's cases and epochs are told from all of its rows.
                return None
            left_out.update(block.account.left_out)
            if (sheet := respelt(block, spellings)).frame.is_empty():
                continue
            if (names := tuple(sheet.frame.columns)) not in picked:
                picked[names] = numeric(sheet)
            if (converted := picked[names]) is None:
                return None
            parts.append(file._replace(path=folder / f"{len(parts)}.parquet"))
            copy = _copy(sheet, wanted, start)
            reader.save(copy, sheet, [name for name in converted if name in copy], parts[-1].path)
            start += sheet.rows[-1] - sheet.first + 1
            typed |= {file.source} if sheet.typed else set()
    if not parts:
        return None
    reader.finish()
    frame = end_to_end(parts, wanted, STAGED_POSITION)
    return Scan(frame, left_out, typed=all(part.source in typed for part in parts))


def _copy(sheet: Sheet, wanted: Wanted, start: int) -> pl.DataFrame:
    needed = wanted.needed(sheet.frame.columns, lambda at: sheet.frame[:HEAD, at])
    cells = {name: sheet.frame[name] for name in needed}
    if sheet.find("item") is None:
        cells[STAGED_POSITION] = sheet.positions() + start
    return pl.DataFrame(cells)


@dataclass
class _Numbers:
    """Turns the blocks' columns into numbers, as if each column were read whole.

    What `1.234` or `60` means depends on whether another row has `0,5` or `50%`. So a block with
    any doubt waits, as text, and is then read below `examples`: the first rows of the table, and
    a row for each shape of number in it.
    """

    source: str
    examples: list[Sheet] = field(default_factory=list)
    shapes: set[tuple[str, str]] = field(default_factory=set)
    waiting: list[tuple[Path, Sheet, list[str]]] = field(default_factory=list)

    def save(self, copy: pl.DataFrame, sheet: Sheet, names: Sequence[str], path: Path) -> None:
        sheet = replace(sheet, place="row {}".format)  # The reader's own holds on to the block.
        telling = np.arange(copy.height) < HEAD - sum(len(each.rows) for each in self.examples)
        doubtful = []
        for column in (copy[name] for name in names):
            values = column.cast(pl.Float64, strict=False)
            if values.null_count() == column.null_count() and (sure := _plain(column, values)):
                copy = copy.with_columns(values.fill_null(np.nan))
                rows = pl.Series(sure)
            else:
                doubtful.append(column.name)
                rows = _shapes(column).arg_unique()
            for row, shape in zip(rows, _shapes(column.gather(rows)), strict=True):
                telling[row] |= (column.name, shape) not in self.shapes
                self.shapes.add((column.name, shape))
        if telling.any():
            examples = sheet.without(~telling, "")
            # Cells that are picked out of a block would keep all of its text in memory.
            own = pl.DataFrame(examples.frame.to_dict(as_series=False), examples.frame.schema)
            self.examples.append(replace(examples, frame=own))
        if doubtful:
            self.waiting.append((path, replace(sheet, frame=pl.DataFrame()), doubtful))
        copy.write_parquet(path, compression="lz4")

    def finish(self) -> None:
        examples = joined(self.examples, self.source)
        for path, sheet, names in self.waiting:
            copy = pl.read_parquet(path.read_bytes())
            both = joined([examples, replace(sheet, frame=copy[names])], self.source)
            read = {name: numbers(both, both.frame[name])[-copy.height :] for name in names}
            columns = (pl.Series(name, values) for name, values in read.items())
            copy.with_columns(columns).write_parquet(path, compression="lz4")


def _plain(column: pl.Series, values: pl.Series) -> list[int]:
    """The rows that speak for a column of plain numbers; none if its points may mark thousands."""
    head = column.head(HEAD)
    decimal = head.str.contains(".", literal=True) & ~head.str.contains(_THOUSANDS)
    if not decimal.any() and column.str.contains(".", literal=True).any():
        return []
    return [decimal.arg_max() or 0, values.abs().arg_max() or 0]


def _shapes(column: pl.Series) -> pl.Series:
    """`0,25` and `0,75` have one shape, and `1,25` another. So have 1.0 and, being larger, 1.5."""
    digits = column.str.replace_all("[0-9]", "1").str.replace_all("1{4,}", "1111").str.head(30)
    size = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).abs()
    return digits + (size - 1).sign().cast(pl.String).fill_null("")
