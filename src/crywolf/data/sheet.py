"""A table as it was read: its cells, where each row came from, and which rows were left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_
from typing import Any, NamedTuple, Self, cast

import numpy as np
import polars as pl

from crywolf.data.arrays import flat, is_pandas, require_one_index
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

_BLOCK = 1 << 16


class Origin(NamedTuple):
    """What kind of log an evaluation tool wrote, and its own record of each row, by position."""

    name: str
    records: Sequence[Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """`frame` has a row for each row that `account` counts as used.

    `rows` has their numbers in the source, which start at `first`, and `place` puts one into
    words. `typed` is false where a text such as NA may stand for a blank, as in CSV and Excel.
    `index` is the column that held a pandas index. In an `extracted` sheet, judges' texts have
    given way to their answers.
    """

    frame: pl.DataFrame
    account: Account
    rows: range | pl.Series
    first: int = 1
    place: Callable[[int], str] = "row {}".format
    columns: Columns = field(default_factory=dict)
    typed: bool = True
    index: str | None = None
    origin: Origin | None = None
    extracted: bool = False

    @classmethod
    def in_memory(cls, frame: pl.DataFrame, name: str, index: str | None = None) -> Self:
        """A table that came from no file, so that its rows have only their positions."""
        return cls(
            frame=frame,
            account=Account(name, frame.height, frame.height, kinds=kinds_of(frame)),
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
        """The error for a role that no column plays. A lone `*_id` is offered, never assumed."""
        ids = [name for name in self.frame.columns if says(name, "id") and self.is_spare(name)]
        hint = f"Head a column {role!r}, or name it with {naming(role)}."
        if role == "item" and len(ids) == 1:
            hint = f"If {listing(ids)} has the items' ids, use {naming(role, ids[0])}."
        return CrywolfError(
            f"{self.account.source} has no {role} column among "
            f"{listing(self.frame.columns, most=20)}.",
            hint,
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


def kinds_of(frame: pl.DataFrame) -> dict[str, str]:
    """The `Account.kinds` of a frame whose columns have their own types."""
    return {name.strip() or "(the index)": _kind(dtype) for name, dtype in frame.schema.items()}


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "uint" if dtype == pl.UInt64 else "int"
    return "float" if dtype.is_float() else "bool" if dtype == pl.Boolean else "str"


def series(name: str, values: Any) -> pl.Series:
    """A column of any kind as a polars series. Mixed values become text, and NaN becomes null."""
    if isinstance(values, pl.Series):
        return series(name, values.to_list()) if values.dtype == pl.Object else values.rename(name)
    if is_pandas(values, "Series", "Index") and not isinstance(values.dtype, np.dtype):
        if getattr(values.dtype, "storage", None) == "pyarrow":
            return pl.Series(name, values.array.__arrow_array__())
        return _from_objects(name, values.to_numpy(dtype=object, na_value=None).tolist())
    if isinstance(values, list | tuple):
        return _from_objects(name, values)
    array = flat(values, f"Column {name!r}")
    if array.dtype.kind in "biuf":
        return pl.Series(name, array, nan_to_null=True)
    return _from_objects(name, array.astype(str if array.dtype.kind in "Mm" else object).tolist())


def _from_objects(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({str}, {bool}, {float}, {int}):
        try:
            column = pl.Series(name, values)
            return column.fill_nan(None) if kinds == {float} else column
        except (OverflowError, TypeError, UnicodeError):
            pass  # Whole numbers too large for a column, or broken text: spelt out below.
    if any(issubclass(kind, list | tuple | dict | set | np.ndarray) for kind in kinds):
        return pl.Series(name, values, dtype=pl.Object)
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    text = str(value)
    if value is None or text in ("nan", "<NA>", "NaT"):
        return None
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text


def unique_names(names: Iterable[object]) -> list[str]:
    """Column names as text. A repeat gets a trailing space, so it is found as a rival, not lost."""
    seen = {"": 1}  # Polars would rename a column whose name is empty.
    unique = []
    for name in names:
        text = "" if name is None else str(name).encode(errors="backslashreplace").decode().strip()
        if text == "*" or (text.startswith("^") and text.endswith("$")):
            text = f"({text})"  # Polars would take the name for a pattern.
        unique.append(text + " " * seen.get(text, 0))
        seen[text] = seen.get(text, 0) + 1
    return unique


def from_columns(columns: Sequence[tuple[object, Any]]) -> pl.DataFrame:
    """A frame from (name, values) pairs."""
    names = unique_names(name for name, _ in columns)
    made = [series(name, values) for name, (_, values) in zip(names, columns, strict=True)]
    if len({len(column) for column in made}) > 1:
        sizes = ", ".join(f"{column.name!r} has {len(column):,}" for column in made[:8])
        raise CrywolfError(f"The columns differ in length: {sizes}.", "Give each row every value.")
    return pl.DataFrame({column.name: column for column in made})


def from_mapping(columns: Mapping[Any, Any]) -> pl.DataFrame:
    """A frame from a dict of columns."""
    require_one_index({repr(name): values for name, values in columns.items()})
    return from_columns(list(columns.items()))


def from_records(records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    """A frame from a dict for each row. A key that a row lacks is a blank."""
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) * len(records) > max(10_000_000, 100 * sum(map(len, records))):
        raise CrywolfError(
            f"The {len(records):,} records have {len(names):,} different keys.",
            "Give every record the same keys, such as item, rater and label.",
        )
    return from_columns([(name, [record.get(name) for record in records]) for name in names])


def has_own_index(data: Any) -> bool:
    """Whether a pandas index says more than the rows' positions do."""
    index = data.index
    return any(name is not None for name in index.names) or not index.equals(
        type(data)(index=range(len(index))).index
    )


def pandas_columns(data: Any) -> tuple[list[tuple[object, Any]], str | None]:
    """A pandas frame's columns, after those in its index; and the name of a one-level index."""
    columns = list(data.items())
    if data.columns.nlevels > 1:  # As `pivot` leaves them.
        columns = [(name[-1] or name[0], values) for name, values in columns]
    if not has_own_index(data):
        return columns, None
    levels = [
        (name, data.index.get_level_values(level))
        for level, name in enumerate(data.index.names)
        if name is None or name not in data.columns
    ]
    index = unique_names([levels[0][0]])[0] if len(levels) == 1 else None
    return [*levels, *columns], index


def all_differ(column: pl.Series) -> bool:
    """Whether no value occurs twice."""
    if column.dtype.is_integer() and not column.has_nulls() and len(column):
        low, high = cast(int, column.min()), cast(int, column.max())
        if high - low < 8 * len(column) and max(-low, high) < 2**63:  # A byte an id, and no sort.
            seen = np.zeros(high - low + 1, dtype=bool)
            for start in range(0, len(column), _BLOCK):
                seen[column.slice(start, _BLOCK).cast(pl.Int64).to_numpy() - low] = True
            return int(np.count_nonzero(seen)) == len(column)
    hashes = np.empty(len(column), dtype=np.uint64)
    for start in range(0, len(column), _BLOCK):
        hashes[start : start + _BLOCK] = column.slice(start, _BLOCK).hash().to_numpy()
    hashes.sort()
    return bool((hashes[1:] != hashes[:-1]).all()) or column.n_unique() == len(column)
