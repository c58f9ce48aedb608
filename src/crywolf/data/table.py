"""A table wherever it lives, for the code that settles its roles and checks its rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import narwhals as nw
import polars as pl

from crywolf.data.cells import id_codes, id_texts, label_cells, numbers, refuse_rounded_ids
from crywolf.data.engines.engine import POSITION, Engine, Frame
from crywolf.data.engines.polars import Memory
from crywolf.data.sheet import Sheet
from crywolf.results import Account

Cells = tuple[Literal["numbers", "classes", "keys", "ids", "hashed ids"], pl.Series]
"""How to read a column, and that column of `Table.head`. A blank is null.

Keys are only compared. Ids keep all their digits, and hashed ones are spelt alike in every engine.
"""


class Table(ABC):
    """`head` has the columns, with all of the rows in memory or the first few of an engine's."""

    head: Sheet
    engine: Engine

    @property
    @abstractmethod
    def account(self) -> Account:
        """Of the rows so far."""

    @abstractmethod
    def select(self, *extras: nw.Expr, **columns: Cells) -> Frame:
        """These columns, `extras` of an engine's own frame, and `POSITION` if rows keep order."""

    @abstractmethod
    def without(self, column: pl.Series, values: pl.Series, number: int, why: str) -> Self:
        """Leave out the `number` rows that have one of these `distinct` values of a column."""

    @abstractmethod
    def where(self, row: Mapping[str, Any]) -> str:
        """The source and place of a selected row, to begin a message with."""

    def distinct(self, *columns: pl.Series, most: int) -> pl.DataFrame:
        """The values that these columns have together, and then `len`; one more than `most`."""
        cells: dict[str, Cells] = {f"c{at}": ("classes", each) for at, each in enumerate(columns)}
        counted = self.select(**cells).group_by(list(cells)).agg(nw.len())
        return self.engine.collect(counted.head(most + 1))


@dataclass(frozen=True)
class MemoryTable(Table):
    """`POSITION` is a row's place in `head`."""

    head: Sheet
    engine: Engine = Memory()  # noqa: RUF009 (it has no state)

    @property
    def account(self) -> Account:
        return self.head.account

    def select(self, *extras: nw.Expr, **columns: Cells) -> Frame:
        return nw.from_native(self.read(columns).lazy())

    def read(self, columns: Mapping[str, Cells]) -> pl.DataFrame:
        """What `select` gives, at once."""
        read = {name: self._read(*cells) for name, cells in columns.items()}
        return pl.DataFrame(read).with_row_index(POSITION)

    def without(self, column: pl.Series, values: pl.Series, number: int, why: str) -> Self:
        unwanted = label_cells(self.head.frame[column.name]).is_in(
            values.implode(), nulls_equal=True
        )
        return replace(self, head=self.head.without(unwanted, why))

    def where(self, row: Mapping[str, Any]) -> str:
        return self.head.where(row[POSITION])

    def _read(self, kind: str, column: pl.Series) -> pl.Series:
        if kind == "numbers":
            return pl.Series(numbers(self.head, column), nan_to_null=True)
        if kind == "classes":
            return label_cells(column)
        if kind == "keys":
            numbered = id_codes(column)[0]  # Rounded ones only join groups, which is cautious.
            codes = pl.Series(numbered)
            return codes.set(codes < 0, None) if numbered.min(initial=0) < 0 else codes
        ids = column if column.dtype.is_integer() else id_texts(column)
        refuse_rounded_ids(self.head, column, ids)
        return ids


def among(column: nw.Expr, cells: pl.Series) -> nw.Expr:
    """Whether each cell is one of these, which may include null. It is never null itself."""
    if not (values := cells.drop_nulls().to_list()):
        return column.is_null() & cells.has_nulls()
    found = column == values[0] if len(values) == 1 else column.is_in(values)
    return found.fill_null(cells.has_nulls())
