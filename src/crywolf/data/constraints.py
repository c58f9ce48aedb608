"""An expert's wishes on pairs of classes, from -1 (keep apart) to +1 (merge), as a matrix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.cells import numbers
from crywolf.data.classes import class_key, grades_of
from crywolf.data.roles import is_note
from crywolf.data.sheet import Sheet, unique_names
from crywolf.data.sources import is_frame, read_table
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.results.arrays import Floats

_SOURCE = "the matrix"
_MOST_ROWS = 20_000
_RANGE = "Use a number from -1 (keep apart) to +1 (merge), or leave it blank for no opinion."


@dataclass(frozen=True)
class _Cell:
    row: int
    column: int
    value: float
    place: str


class _Classes:
    """Finds a class under any of its spellings."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        as_headed = {class_key(unique_names([name])[0]): code for code, name in enumerate(names)}
        self._codes = as_headed | {class_key(name): code for code, name in enumerate(names)}

    def __contains__(self, name: object) -> bool:
        return class_key(name) in self._codes

    def code(self, name: object, place: str) -> int:
        if name in self:
            return self._codes[class_key(name)]
        if not class_key(name):
            raise CrywolfError(f"{place} names no class.", "Name one, or delete its values.")
        close = get_close_matches(str(name), self.names, n=1)
        raise CrywolfError(
            f"{place} names the class {listing([name])}, which no item has as its label.",
            f"Did you mean {listing(close)}?" if close else f"They have {listing(self.names)}.",
        )


def read_constraints(source: Any, classes: Sequence[str]) -> tuple[Floats, Account | None]:
    """A symmetric matrix in the order of `classes`, with NaN for blanks, and a table's account.

    `source` is a dict from pairs to numbers, a dict of such rows, a square array, or a table: a
    matrix with the classes across its top and down its side, or rows of class, class and number.
    """
    known, account = _Classes(classes), None
    if source is None:
        cells = []
    elif isinstance(source, Mapping) and not any(isinstance(v, list) for v in source.values()):
        cells = list(_from_pairs(source, known))
    elif is_frame(source) or isinstance(source, Mapping):
        sheet = _without_blank_rows(read_table(source, name=_SOURCE, classes=classes))
        cells, account = _from_sheet(sheet, known)
    else:
        cells = _from_array(source, known)
    return _symmetric(cells, len(classes)), account


def _from_pairs(source: Mapping[Any, Any], known: _Classes) -> Iterator[_Cell]:
    for key, value in source.items():
        if isinstance(value, Mapping):
            yield from _from_pairs({(key, other): each for other, each in value.items()}, known)
            continue
        if not isinstance(key, tuple) or len(key) != 2:
            raise CrywolfError(
                f"The constraint {listing([key])} is not on a pair of classes.",
                "Write {('a', 'b'): 1.0} to merge, or {('a', 'a'): -1.0} to split.",
            )
        place = f"The pair ({listing(key)})"
        try:
            number = np.nan if value is None else float(value)
        except (TypeError, ValueError):
            raise CrywolfError(f"{place} has {listing([value])}.", _RANGE) from None
        yield _Cell(known.code(key[0], place), known.code(key[1], place), number, place)


def _from_array(source: Any, known: _Classes) -> list[_Cell]:
    """Rows and columns in sorted order, where there is only one way to sort the classes."""
    names, grid = list(known.names), np.asarray(source, dtype=object)
    evident = names == sorted(names) or grades_of(names) is not None
    if grid.shape != (len(names), len(names)) or not evident:
        raise CrywolfError(
            f"It is not evident how the constraints belong to the classes {listing(names)}.",
            "Pass a dict such as {('a', 'b'): 1.0}, or a table with the classes' names.",
        )
    pairs = {(names[row], names[column]): value for (row, column), value in np.ndenumerate(grid)}
    return _without_padding(list(_from_pairs(pairs, known)))


def _without_blank_rows(sheet: Sheet) -> Sheet:
    if sheet.frame.height > _MOST_ROWS:
        raise CrywolfError(
            f"{sheet.account.source} has over {_MOST_ROWS:,} rows, too many for a matrix.",
            "Check that it is the matrix of classes, and not the items.",
        )
    blank = [not any(map(class_key, row)) for row in sheet.frame.rows()]
    return sheet.without(np.array(blank, dtype=bool), "empty")


def _from_sheet(sheet: Sheet, known: _Classes) -> tuple[list[_Cell], Account]:
    columns = [c for c in sheet.frame if c.name in known or not is_note(c.name)]
    source = sheet.account.source
    headed = [column.name in known for column in columns]
    if len(columns) == 3 and not any(headed) and any(name in known for name in columns[1]):
        account = sheet.accounted(first=columns[0], second=columns[1], wish=columns[2])
        return list(_from_list(sheet, columns, known)), account
    side = None
    if all(headed) and sheet.account.rows == len(columns):  # The rows follow the columns.
        sides = [columns[position].name for position in sheet.positions()]
    elif len(columns) > 1:
        side = columns.pop(headed.index(False) if headed.count(False) == 1 else 0)
        sides = side.to_list()
    else:
        raise CrywolfError(
            f"{source} is not a matrix.", "Put the classes across its top and down its side."
        )
    tops = [known.code(column.name, f"The header of {source}") for column in columns]
    rows = [known.code(name, sheet.where(at)) for at, name in enumerate(sides)]
    cells = [
        _Cell(rows[at], top, float(value), f"{sheet.where(at)}, column {listing([column.name])}")
        for top, column in zip(tops, columns, strict=True)
        for at, value in enumerate(_wishes(sheet, column))
    ]
    wishes = ", ".join(column.name for column in columns)
    return _without_padding(cells, rows), sheet.accounted(classes=side, wishes=wishes)


def _from_list(sheet: Sheet, columns: list[pl.Series], known: _Classes) -> Iterator[_Cell]:
    first, second, values = columns
    for at, value in enumerate(_wishes(sheet, values)):
        place = sheet.where(at)
        yield _Cell(known.code(first[at], place), known.code(second[at], place), value, place)


def _wishes(sheet: Sheet, column: pl.Series) -> Floats:
    """A failed formula is no blank: it stood for a wish."""
    for at, cell in enumerate(column):
        if isinstance(cell, str) and cell.startswith("#"):
            place = f"{sheet.where(at)}, column {listing([column.name])}"
            raise CrywolfError(f"{place} has {listing([cell])}.", _RANGE)
    return numbers(sheet, column)


def _without_padding(cells: list[_Cell], order: Sequence[int] = ()) -> list[_Cell]:
    """A triangle of nothing but zeros only fills out the square, and contradicts nothing."""
    rank = {code: at for at, code in enumerate(order)}
    sides = [np.sign(rank.get(c.row, c.row) - rank.get(c.column, c.column)) for c in cells]
    used = {side for side, cell in zip(sides, cells, strict=True) if abs(cell.value) > 0} | {0}
    return [cell for side, cell in zip(sides, cells, strict=True) if side in used]


def _symmetric(cells: list[_Cell], size: int) -> Floats:
    matrix = np.full((size, size), np.nan)
    seen: dict[frozenset[int], _Cell] = {}
    for cell in cells:
        if np.isnan(cell.value):
            continue
        if abs(cell.value) > 1:
            raise CrywolfError(
                f"{cell.place} has {cell.value:.10g}, which is out of range.", _RANGE
            )
        first = seen.setdefault(frozenset((cell.row, cell.column)), cell)
        if abs(first.value - cell.value) > 1e-6:
            raise CrywolfError(
                f"{first.place} has {first.value:g}. {cell.place} has {cell.value:g} for the same "
                "two classes.",
                "Make them equal, or leave one blank.",
            )
        matrix[cell.row, cell.column] = matrix[cell.column, cell.row] = first.value
    return matrix
