"""Several sheets, one below the other, as one that still knows where each row came from."""

import hashlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.formats.files import read_file, signed
from crywolf.data.formats.folders import FORMATS, partitions
from crywolf.data.formats.parquet import parquet_rows
from crywolf.data.frames import series
from crywolf.data.limits import limit_file, limit_files, limit_table
from crywolf.data.roles import INDEX_NAMES, Wanted, plain_name
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.tools.marks import MEMBER
from crywolf.tools.recognising import recognised


def joined(sheets: Sequence[Sheet], source: str) -> Sheet:
    """Columns meet by name. One that a sheet lacks is blank in its rows."""
    spans = [sheet.rows[-1] - sheet.first + 1 if len(sheet.rows) else 0 for sheet in sheets]
    starts = list(accumulate(spans, initial=0))
    places = [(sheet.account.source, sheet.place, sheet.first) for sheet in sheets]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        name, own_place, first = places[at]
        return f"{name}, {own_place(row - starts[at] + first)}"

    names = dict.fromkeys(name for sheet in sheets for name in sheet.frame.columns)
    frame = pl.DataFrame({name: _column(name, sheets) for name in names})
    rows: range | pl.Series = range(frame.height)
    if starts[-1] > frame.height:
        rows = pl.concat([s.positions() + start for s, start in zip(sheets, starts, strict=False)])
    left_out = sum((Counter(sheet.account.left_out) for sheet in sheets), Counter[str]())
    return Sheet(
        frame=frame,
        account=Account(source, frame.height + left_out.total(), frame.height, dict(left_out)),
        rows=rows,
        first=0,
        place=place,
        typed=all(sheet.typed for sheet in sheets),
        index=sheets[0].index,
    )


def _column(name: str, sheets: Sequence[Sheet]) -> pl.Series:
    parts = [
        sheet.frame[name] if name in sheet.frame else pl.Series(name).clear(len(sheet.rows))
        for sheet in sheets
    ]
    kinds = {part.dtype for part in parts} - {pl.Null}
    if pl.Object in kinds or (len(kinds) > 1 and any(kind.is_nested() for kind in kinds)):
        return series(name, [value for part in parts for value in part.to_list()])
    if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
        parts = [id_texts(part) for part in parts]
    if all(part.dtype == parts[0].dtype for part in parts):
        return pl.concat(parts)
    return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()


def read_parts(source: str, files: Sequence[Path], wanted: Wanted) -> Sheet:
    """Read each file as it would be read alone. A folder named `day=1` gives a column `day`."""
    sheets, digest, rows = [], hashlib.sha256(), 0
    for file in _within_limits(source, files):
        sheet = replace(read_file(file, wanted), columns=wanted.columns)
        cells = partitions(file, source)
        digest.update(f"{cells}{sheet.account.sha256}".encode(errors="replace"))
        if recognised(sheet) in ("doccano", "spreadsheet"):  # Each file is one person's.
            cells[MEMBER] = file.stem
        sheets.append(_with_cells(sheet, cells))
        limit_table(rows := rows + sheet.frame.height, sheet.frame.width, source)
    filled = _same_spelling([sheet for sheet in sheets if sheet.frame.height] or sheets[:1])
    if recognised(filled[0]) is None:
        require_same_roles({each.account.source: each.frame.columns for each in filled}, filled[0])
    return signed(joined(filled, source), digest.hexdigest())


def _within_limits(source: str, files: Sequence[Path]) -> Sequence[Path]:
    """The files to read. Spark saves a part with no rows as a CSV file with no bytes."""
    limit_files(len(files), source)
    if (rows := parquet_rows(*files)) is not None:
        limit_table(rows, 1, source)
    if rows is not None or files[0].suffix.lower() in FORMATS["Parquet"]:
        return files
    sizes = {file: file.stat().st_size for file in files if file.is_file()}
    limit_file(sum(sizes.values()), source)
    return [file for file in files if sizes.get(file) != 0] or files


def _with_cells(sheet: Sheet, cells: dict[str, str | None]) -> Sheet:
    """As categories, so that `day=1` is not taken for a model's scores. A file's own cells win."""
    own = set(map(plain_name, sheet.frame.columns))
    added = [
        pl.repeat(value, sheet.frame.height, dtype=pl.Categorical, eager=True).rename(name)
        for name, value in cells.items()
        if plain_name(name) not in own
    ]
    return replace(sheet, frame=sheet.frame.hstack(added))


def _same_spelling(sheets: list[Sheet]) -> list[Sheet]:
    known: dict[str, str] = {}
    renamed = []
    for sheet in sheets:
        names = dict(zip(sheet.frame.columns, spelt(sheet.frame.columns, known), strict=True))
        same = list(names) == list(names.values())
        renamed.append(sheet if same else replace(sheet, frame=sheet.frame.rename(names)))
    return renamed


def spelt(names: list[str], known: dict[str, str]) -> list[str]:
    """`Score` in one file and `score` in another are one column, as `known` first had it."""
    usual = [known.setdefault(plain_name(name), name) for name in names]
    return usual if len(set(usual)) == len(usual) else names


def require_same_roles(columns: Mapping[str, Collection[str]], roles: Sheet) -> None:
    """A file whose labels go by another name would otherwise pass for unlabelled.

    `columns` has each file's names, and `roles` knows which of those play one.
    """
    first, *others = columns
    for other in others:
        for name in sorted(set(columns[first]) ^ set(columns[other])):
            if not roles.is_spare(name) and plain_name(name) not in INDEX_NAMES:
                has, lacks = (first, other) if name in columns[first] else (other, first)
                raise CrywolfError(
                    f"{has} has the column {listing([name])}, and {lacks} does not.",
                    "Give every file the same columns, or pick the files with a glob in quotes.",
                )
