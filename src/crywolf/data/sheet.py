"""A table as it was read: its cells, where each row came from, and which rows were left out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_
from typing import Self

import polars as pl

from crywolf.data.codes import all_differ
from crywolf.data.limits import MOST_CHARACTERS, limit_text
from crywolf.data.roles import (
    INDEX_NAMES,
    Columns,
    candidates,
    column_for,
    has_role,
    is_named,
    naming,
    plain_name,
    says,
)
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.results.arrays import Bools


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """`frame` has a row for each row that `account` counts as used.

    `rows` has their numbers in the source, which start at `first`, and `place` puts one into
    words. `typed` is false where a text such as NA may stand for a blank, as in CSV and Excel.
    `index` is the column that held a pandas index.
    """

    frame: pl.DataFrame
    account: Account
    rows: range | pl.Series
    first: int = 1
    place: Callable[[int], str] = "row {}".format
    columns: Columns = field(default_factory=dict)
    typed: bool = True
    index: str | None = None

    @classmethod
    def in_memory(cls, frame: pl.DataFrame, name: str, index: str | None = None) -> Self:
        """A table that came from no file, so that its rows have only their positions."""
        return cls(
            frame=frame,
            account=Account(name, frame.height, frame.height),
            rows=range(frame.height),
            first=0,
            place="row at position {} (counting from 0)".format,
            index=index,
        )

    def find(self, role: str) -> pl.Series | None:
        """The column that plays `role`, if there is one."""
        name = column_for(role, self.frame.columns, self.columns, self.account.source)
        if name is None:
            return None
        column = self.frame[name]
        is_text = role == "text" and column.dtype == pl.String
        if is_text and (column.str.len_bytes() > MOST_CHARACTERS).any():
            longest = column.str.len_chars().arg_max() or 0
            limit_text(len(column[longest]), self.where(longest))
        return column

    def require(self, role: str) -> pl.Series:
        """The column that plays `role`, or an error that says how to name it."""
        if (column := self.find(role)) is None:
            raise self.lacks(role)
        return column

    def lacks(self, role: str) -> CrywolfError:
        """The error for a role that no column plays."""
        return CrywolfError(
            f"{self.account.source} has no {role} column among "
            f"{listing(self.frame.columns, most=20)}.",
            f"Head a column {role!r}, or name it with {naming(role)}.",
        )

    def named(self, role: str) -> list[str]:
        """The columns that have a usual name for `role`, and that the user gave no other."""
        return candidates(role, self.frame.columns, self.columns)

    def accounted(self, **columns: pl.Series | str | None) -> Account:
        """The account, with the column that played each of these roles."""
        names = {
            role: c if isinstance(c, str) else c.name
            for role, c in columns.items()
            if c is not None
        }
        shown = {role: name.strip() or "(the index)" for role, name in names.items()}
        return replace(self.account, roles={**self.account.roles, **shown})

    def ids(self, *, any_name: bool = False) -> pl.Series | None:
        """The item column; or failing that, an index that tells the rows apart.

        With `any_name`, so does a column such as `tweet_id`, or a first column of texts.
        """
        if (column := self.find("item")) is not None or "item" in self.columns:
            return column
        for column in self.frame[:, :1].get_columns() + self.frame[:, -1:].get_columns():
            is_index = column.name == self.index or plain_name(column.name) in INDEX_NAMES
            if is_index and column.dtype != pl.Object and all_differ(column):
                return column
        spare = self.spare() if any_name else []
        first = [c for c in spare if c.name == self.frame.columns[0] and c.dtype == pl.String]
        for column in (*(c for c in spare if says(c.name, "id")), *first):
            plain = column.dtype.is_numeric() or column.dtype == pl.String
            if plain and not column.has_nulls() and all_differ(column):
                return column
        return None

    def require_ids(self) -> pl.Series:
        """As `ids`, or an error that says how to name them."""
        return self.require("item") if (ids := self.ids()) is None else ids

    def is_spare(self, name: str) -> bool:
        """Whether a column is no index, and plays no role by its name or at the user's word."""
        is_index = name == self.index or plain_name(name) in INDEX_NAMES
        return not (has_role(name) or is_index or is_named(name, self.columns))

    def spare(self) -> list[pl.Series]:
        """The columns that are `is_spare`."""
        return [column for column in self.frame if self.is_spare(column.name)]

    def where(self, position: int) -> str:
        """The source and row of a position in `frame`, to begin a message with."""
        return f"{self.account.source}, {self.place(self.rows[int(position)])}"

    def positions(self) -> pl.Series:
        """Each row's position in the table as it came, before any row was left out."""
        return pl.Series("item", self._numbers() - self.first)

    def _numbers(self) -> pl.Series:
        rows = self.rows
        return pl.int_range(rows.start, rows.stop, eager=True) if isinstance(rows, range) else rows

    def without(self, unwanted: Bools | pl.Series, why: str) -> Self:
        """This sheet with some rows left out, and counted."""
        if not unwanted.any():
            return self
        kept = ~pl.Series(unwanted)
        account = self.account.without(int(unwanted.sum()), why)
        return replace(
            self, frame=self.frame.filter(kept), rows=self._numbers().filter(kept), account=account
        )

    def without_empty_rows(self) -> Self:
        """This sheet without the rows that have nothing in them.

        In a lone column an empty row is a missing value, and stays, unless it only ends a text.
        """
        if self.frame.width == 1 and self.typed:
            return self
        if not self.frame.width or not all(column.has_nulls() for column in self.frame):
            return self
        empty = reduce(and_, (column.is_null() for column in self.frame))
        return self.without(
            empty.cum_min(reverse=True) if self.frame.width == 1 else empty, "empty"
        )
