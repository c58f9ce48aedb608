"""A table wherever it lives, for the code that settles its roles and checks its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, Literal, Self

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import (
    SPACES,
    id_codes,
    id_texts,
    label_cells,
    numbers,
    refuse_rounded_ids,
    tally,
)
from crywolf.data.classes import NO_NUMBER
from crywolf.data.engines import is_spark_url, spark_table, without_secrets
from crywolf.data.engines.engine import (
    ITEM,
    POSITION,
    Engine,
    Frame,
    Query,
    among,
    engine_for,
    query_errors,
)
from crywolf.data.engines.files import STAGED_POSITION, Scan, scanned
from crywolf.data.engines.polars import Memory
from crywolf.data.limits import limit_table
from crywolf.data.paths import paths_among
from crywolf.data.roles import HEAD, Columns, Wanted
from crywolf.data.sheet import Sheet, unique_names
from crywolf.data.sources import read_table, wanting
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account

Cells = tuple[Literal["numbers", "classes", "keys", "ids", "hashed ids"], pl.Series]
"""How to read a column, and that column of `Table.head`. A blank is null.

Keys are only compared. Ids keep all their digits, and hashed ones are spelt alike in every engine.
"""
PLAIN_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


@dataclass(frozen=True)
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

    @abstractmethod
    def deriving(self, cells: Mapping[str, Cells], query: Query, names: Mapping[str, str]) -> Self:
        """With columns that a `query` adds to these `cells`. `names` has its name for each."""

    @abstractmethod
    def split(self, column: pl.Series, parts: Sequence[pl.Series], why: str) -> Iterator[Self]:
        """The rows that have each of these sets of a column's `distinct` values."""

    @abstractmethod
    def whole(self) -> Sheet:
        """Every row, in memory."""

    def viewed(self, columns: Columns, without: Collection[str] = ()) -> Self:
        """With these roles given, and some columns out of sight."""
        frame, roles = self.head.frame.drop(without), {**self.head.columns, **columns}
        return replace(self, head=replace(self.head, frame=frame, columns=roles))

    def distinct(self, *columns: pl.Series, most: int) -> pl.DataFrame:
        """The values that these columns have together, and then `len`; one more than `most`."""
        cells: dict[str, Cells] = {f"c{at}": ("classes", each) for at, each in enumerate(columns)}
        counted = self.select(**cells).group_by(list(cells)).agg(nw.len())
        return self.engine.collect(counted.head(most + 1))


@dataclass(frozen=True)
class MemoryTable(Table):
    """`POSITION` is a row's place in `head`."""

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

    def distinct(self, *columns: pl.Series, most: int) -> pl.DataFrame:
        if len(columns) > 1:
            return super().distinct(*columns, most=most)
        values, sizes = tally(label_cells(columns[0]))
        return pl.DataFrame({"c0": values, "len": sizes}).head(most + 1)

    def without(self, column: pl.Series, values: pl.Series, number: int, why: str) -> Self:
        unwanted = label_cells(self.head.frame[column.name]).is_in(
            values.implode(), nulls_equal=True
        )
        return replace(self, head=self.head.without(unwanted, why))

    def where(self, row: Mapping[str, Any]) -> str:
        return self.head.where(row[POSITION])

    def deriving(self, cells: Mapping[str, Cells], query: Query, names: Mapping[str, str]) -> Self:
        found = self.engine.collect(query(self.select(**cells)).select(*names.values()))
        added = (found[own].rename(name) for name, own in names.items())
        return replace(self, head=replace(self.head, frame=self.head.frame.with_columns(added)))

    def split(self, column: pl.Series, parts: Sequence[pl.Series], why: str) -> Iterator[Self]:
        part = self.engine.coded(nw.col("cell"), parts).fill_null(len(parts))
        codes = self.engine.collect(self.select(cell=("classes", column)).select(part))[:, 0]
        order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(parts))
        sheet, numbers = self.head, self.head.positions() + self.head.first
        for rows in np.split(order, np.cumsum(sizes))[: len(parts)]:
            account = sheet.account.without(len(codes) - len(rows), why)
            own = replace(sheet, frame=sheet.frame[rows], rows=numbers[rows], account=account)
            yield replace(self, head=own)

    def whole(self) -> Sheet:
        return self.head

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


@dataclass(frozen=True, kw_only=True)
class LazyTable(Table):
    """A table in its engine, with its first few rows at hand to tell which column is which.

    `frame` has a plain name for each column, in `places`, since engines quote names apart. A
    `sample` is a column of `head`.
    """

    frame: Frame
    places: Mapping[str, str]
    counted: Account

    @property
    def account(self) -> Account:
        return self.counted

    @property
    def source(self) -> str:
        return self.head.account.source

    def select(self, *extras: nw.Expr, **columns: Cells) -> Frame:
        return self.frame.select(*[POSITION] * self.engine.ordered, *extras, **self._read(columns))

    def _read(self, columns: Mapping[str, Cells]) -> dict[str, nw.Expr]:
        read = {"numbers": self.numbers, "classes": self.classes, "keys": self.keys}
        read |= {"ids": partial(self.ids, hashed=False), "hashed ids": self.ids}
        return {name: read[kind](sample) for name, (kind, sample) in columns.items()}

    def deriving(self, cells: Mapping[str, Cells], query: Query, names: Mapping[str, str]) -> Self:
        places = {name: f"c{len(self.frame.columns) + at}" for at, name in enumerate(names)}
        added = {places[name]: nw.col(own) for name, own in names.items()}
        frame = query(self.frame.with_columns(**self._read(cells)))
        frame, size = frame.select(*self.frame.columns, **added), self.head.frame.height
        first = self.engine.collect(frame.select(*added).head(size))
        samples = (
            first[at].rename(n).extend_constant(None, size - len(first)) for n, at in places.items()
        )
        head = replace(self.head, frame=self.head.frame.with_columns(samples))
        return replace(self, frame=frame, places={**self.places, **places}, head=head)

    def split(self, column: pl.Series, parts: Sequence[pl.Series], why: str) -> Iterator[Self]:
        cells, names = self.classes(column), self.head.frame.columns
        for values in parts:
            frame = self.frame.filter(among(cells, values))
            first = self.engine.collect(frame.select(self.places[n] for n in names).head(HEAD))
            first.columns = names
            counted = self.counted.without(self.counted.used - self.engine.count(frame), why)
            head = replace(self.head, frame=first, rows=range(first.height))
            yield replace(self, frame=frame, head=head, counted=counted)

    def whole(self) -> Sheet:
        names, ordered = self.head.frame.columns, self.engine.ordered
        limit_table(self.counted.used, len(names), self.source)
        rows = self.engine.collect(
            self.frame.select(*(self.places[n] for n in names), *[POSITION] * ordered)
        )
        numbers = rows.drop_in_place(POSITION) if ordered else range(rows.height)
        rows.columns = names
        return replace(self.head, frame=rows, rows=numbers, account=self.counted)

    def without(self, column: pl.Series, values: pl.Series, number: int, why: str) -> Self:
        frame = self.frame.filter(~among(self.classes(column), values))
        return replace(self, frame=frame, counted=self.counted.without(number, why))

    def where(self, row: Mapping[str, Any]) -> str:
        item = row.get(ITEM)
        return f"{self.source}, {'a row' if item is None else f'the item {listing([item])}'}"

    def _filled(self, left_out: Mapping[str, int] | None) -> Self:
        """The table as `Sheet.without_empty_rows` leaves it. `left_out` is that of a `Scan`.

        Where rows keep their order they get their `POSITION`, from before any was left out.
        """
        engine, frame, rows = self.engine, self.frame, self.engine.count(self.frame)
        if engine.ordered and POSITION not in frame.columns:
            frame = engine.with_positions(frame, POSITION)
        if left_out is not None:  # Only the reader of CSV saw every cell of a line.
            account = Account(self.source, rows + sum(left_out.values()), rows, dict(left_out))
            return replace(self, frame=frame, counted=account)
        blanks = [self.column(sample).is_null() for sample in self.head.frame]
        # Parquet's footers answer this, unless every column has a blank.
        emptied = engine.count(self.frame.filter(*blanks)) if len(blanks) > 1 else 0
        kinds = self.head.account.kinds if self.head.typed else {}
        account = Account(self.source, rows, rows, kinds=kinds).without(emptied, "empty")
        if emptied:
            frame = frame.filter(~nw.all_horizontal(blanks, ignore_nulls=True))
        return replace(self, frame=frame, counted=account)

    def with_samples(self) -> Self:
        """With some of its later cells in each column of the head that has none."""
        cells = self.head.frame
        for sample in (each for each in cells if each.count() == 0 < len(each)):
            column = self.column(sample)
            later = self.frame.select(column).filter(~column.is_null()).head(len(sample))
            found = self.engine.collect(later).to_series().rename(sample.name)
            cells = cells.with_columns(found.extend_constant(None, len(sample) - len(found)))
        return replace(self, head=replace(self.head, frame=cells))

    def column(self, sample: pl.Series) -> nw.Expr:
        """The whole column of which this is the head."""
        return nw.col(self.places[sample.name])

    def has_numbers(self, sample: pl.Series) -> bool:
        """Whether an engine reads the column as memory does, which it does not with 0,5 or 5%."""
        if sample.dtype != pl.String:
            return sample.dtype.is_numeric() or sample.dtype == pl.Boolean
        plain = id_texts(sample).cast(pl.Float64, strict=False).to_numpy()
        if not np.array_equal(plain, numbers(self.head, sample), equal_nan=True):
            return False
        odd = self.frame.filter(~self._number_texts(sample).str.contains(PLAIN_NUMBER))
        return self.engine.collect(odd.select(self.column(sample)).head(1)).is_empty()

    def _number_texts(self, sample: pl.Series) -> nw.Expr:
        text = self.column(sample).str.strip_chars(SPACES)
        return nw.when(~text.str.to_lowercase().is_in(NO_NUMBER)).then(text)

    def numbers(self, sample: pl.Series) -> nw.Expr:
        """With null for a blank."""
        column = self._number_texts(sample) if sample.dtype == pl.String else self.column(sample)
        return column.cast(nw.Float64).fill_nan(None)

    def classes(self, sample: pl.Series) -> nw.Expr:
        """As `cells.label_cells`, but for lists."""
        id_texts(sample)  # Refuses lists and bytes.
        if sample.dtype == pl.Float32:  # Its 0.1 would widen to 0.10000000149.
            return self.keys(sample)
        if sample.dtype.is_float():
            return self.numbers(sample)
        plain = sample.dtype.is_integer() or sample.dtype == pl.Boolean
        return self.column(sample) if plain else self.column(sample).cast(nw.String)

    def keys(self, sample: pl.Series) -> nw.Expr:
        """Whole numbers or text, which are equal or blank where `cells.id_texts` are."""
        id_texts(sample)  # Refuses lists and bytes.
        column = self.column(sample)
        if sample.dtype.is_integer() and sample.dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
            return column.cast(nw.Int64)
        if sample.dtype.is_float():
            number = self.numbers(sample)
            small = nw.when(number.abs() < 2.0**63).then(number)
            whole = nw.when(small == small.floor()).then(small).cast(nw.Int64).cast(nw.String)
            return nw.coalesce(whole, nw.when(~number.is_null()).then(column.cast(nw.String)))
        text = self.engine.stripped(column.cast(nw.String), SPACES)
        return nw.when(text != "").then(text)

    def ids(self, sample: pl.Series, *, hashed: bool = True) -> nw.Expr:
        """As `keys`, with all their digits. `hashed` ids must also be spelt as in memory."""
        refuse_rounded_ids(self.head, sample, id_texts(sample))
        keys, column = self.keys(sample), self.column(sample)
        if sample.dtype.is_float():
            largest = self.frame.select(self.numbers(sample).abs().max())
            found = self.engine.collect(largest).to_series().cast(sample.dtype).rename(sample.name)
            anywhere = replace(self.head, rows=range(1), place="a row".format)
            refuse_rounded_ids(anywhere, found, id_texts(found))
        if hashed and not (sample.dtype.is_integer() or sample.dtype == pl.String):
            cells, texts = self.engine.collect(self.frame.select(column, text=keys).head(HEAD))
            if not id_texts(cells).equals(texts):
                raise CrywolfError(
                    f"{self.engine.name} spells the ids in column {listing([sample.name])} of "
                    f"{self.source} in its own way, so no other engine would draw the same items.",
                    "Give that column as text.",
                )
        return keys


def open_table(
    source: Any,
    *,
    columns: Columns | None,
    roles: Sequence[str],
    name: str,
    numeric: Callable[[Sheet], Sequence[str] | None] = lambda sheet: (),
    always: bool = False,
    encoding: str | None = None,
) -> LazyTable | None:
    """A lazy frame, a Spark URL or large files as a table; None for files best read into memory.

    The options are those of `read_table`. `numeric` picks the columns of CSV files that hold
    numbers, or gives None where the files are no table for an engine. `always` streams small
    Parquet and CSV files too. A JMESPath is followed in memory.
    """
    wanted = wanting(columns or {}, roles, (), encoding)
    if isinstance(source, LazyTable):
        return source.viewed(wanted.columns)
    if is_spark_url(source):
        scan, name = Scan(spark_table(source)), without_secrets(source)
    elif not isinstance(source, str | PathLike):
        scan = Scan(source)
    elif (found := scanned(name := str(source), wanted, numeric, always=always)) is not None:
        scan = found
    else:
        return None
    with query_errors():
        names = unique_names(engine_for(scan.frame).names(scan.frame))
    return None if paths_among(wanted.columns.values(), names) else _table(scan, wanted, name)


def _table(scan: Scan, wanted: Wanted, name: str) -> LazyTable:
    engine = engine_for(scan.frame)
    with query_errors():
        names = unique_names(engine.names(scan.frame))
        places = {each: f"c{at}" for at, each in enumerate(names)}
        if STAGED_POSITION in places:
            places[STAGED_POSITION] = POSITION
            names.remove(STAGED_POSITION)
        frame = engine.renamed(scan.frame, list(places.values()))

    def peek(at: list[int]) -> pl.DataFrame:
        return engine.collect(frame.select(places[names[each]] for each in at).head(HEAD))

    kept = {*wanted.needed(names, peek), scan.index}
    needed = [each for each in names if each in kept]
    head = engine.collect(frame.select(places[each] for each in needed).head(HEAD))
    head.columns = needed
    sheet = read_table(head, columns=wanted.columns, name=name)
    sheet = replace(sheet, index=scan.index, typed=scan.typed)
    table = LazyTable(frame=frame, engine=engine, places=places, head=sheet, counted=sheet.account)
    return table._filled(scan.left_out)
