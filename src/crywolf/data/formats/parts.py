"""Several sheets, one below the other, as one that still knows where each row came from."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.frames import series
from crywolf.data.roles import INDEX_NAMES, plain_name
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account


def joined(sheets: Sequence[Sheet], source: str) -> Sheet:
    """Columns meet by name. One that a sheet lacks is blank in its rows."""
    spans = [sheet.rows[-1] - sheet.first + 1 if len(sheet.rows) else 0 for sheet in sheets]
    starts = list(accumulate(spans, initial=0))
    places = [(sheet.account.source, sheet.place, sheet.first) for sheet in sheets]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        name, own_place, first = places[at]
        within = own_place(row - starts[at] + first)
        return within if name == source else f"{name}, {within}"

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


def with_cells(sheet: Sheet, cells: dict[str, str | None]) -> Sheet:
    """As categories, so that `day=1` is not taken for a model's scores. A file's own cells win."""
    own = set(map(plain_name, sheet.frame.columns))
    added = [
        pl.repeat(value, sheet.frame.height, dtype=pl.Categorical, eager=True).rename(name)
        for name, value in cells.items()
        if plain_name(name) not in own
    ]
    return replace(sheet, frame=sheet.frame.hstack(added))


def respelt(sheet: Sheet, known: dict[str, str]) -> Sheet:
    """The sheet with its columns `spelt` as in those before it."""
    names = dict(zip(sheet.frame.columns, spelt(sheet.frame.columns, known), strict=True))
    same = list(names) == list(names.values())
    return sheet if same else replace(sheet, frame=sheet.frame.rename(names))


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
