"""A column as integer codes and distinct values. This is most of the cost of reading ratings."""

import numpy as np
import polars as pl

from crywolf.results.arrays import Ints
from crywolf.tables.usable import renumbered


def encoded(column: pl.Series) -> tuple[Ints, pl.Series]:
    """A code for each row (-1 for null) and the value of each code. Numbers are in order."""
    if column.has_nulls():
        codes = np.full(len(column), -1, dtype=np.intp)
        codes[column.is_not_null().to_numpy()], values = encoded(column.drop_nulls())
        return codes, values
    if column.is_empty():
        return np.zeros(0, dtype=np.intp), pl.Series(dtype=pl.String)
    if column.dtype in (pl.Categorical, pl.Enum):
        places, used = encoded(column.to_physical())
        return places, column.gather(_a_row_of_each(places, len(used))).cast(pl.String)
    if column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128, pl.UInt64):
        numbers = column.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 8 * len(numbers):  # Ids this close together need no hashing or sorting.
            ranks, offsets = renumbered(np.subtract(numbers, low, dtype=np.intp))
            return ranks, pl.Series(offsets + low)
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        return _hashed(column.cast(pl.String).rechunk())
    places, values = _hashed(column.rechunk())
    order = values.arg_sort().to_numpy()
    return _a_row_of_each(order, len(order))[places], values.gather(order)


def text_order(texts: pl.Series) -> Ints:
    """The positions that sort texts, none of them null.

    Sorting numbers is ten times faster, so the first eight bytes that differ go first, as one.
    """
    ends = zip(str(texts.min()), str(texts.max()), strict=False)
    shared = next((at for at, (low, high) in enumerate(ends) if low != high), 0)
    start = (texts.str.slice(shared, 8) + "\0" * 8).cast(pl.Binary).bin.slice(0, 8)
    keys = start.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy()
    order = keys.argsort()
    same = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        order[tied] = order[tied][texts.gather(order[tied]).arg_sort().to_numpy()]
    return order


def all_differ(column: pl.Series) -> bool:
    """Whether no value occurs twice."""
    hashes = np.sort(column.hash().to_numpy())
    return bool((hashes[1:] != hashes[:-1]).all()) or column.n_unique() == len(column)


def _a_row_of_each(codes: Ints, size: int) -> Ints:
    rows = np.zeros(size, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def _hashed(column: pl.Series, seed: int = 0) -> tuple[Ints, pl.Series]:
    """Exact codes from a table of hashes, several times faster than a cast to categories.

    One row wins each slot. The few rows whose value is not their slot's winner's go round again.
    """
    bits = len(column).bit_length() + 1
    slots = (column.hash(seed).to_numpy() >> (64 - bits)).view(np.int64)
    table = np.full(1 << bits, -1, dtype=np.int32)
    table[slots] = np.arange(len(column), dtype=np.int32)
    taken = np.flatnonzero(table >= 0)
    values = column.gather(table[taken])
    table[taken] = np.arange(len(taken))
    places = table[slots]
    del slots, table
    clashes = (values.gather(places) != column).arg_true().to_numpy()
    codes = places.astype(np.intp)
    if len(clashes):
        more, others = _hashed(column.gather(clashes), seed + 1)
        codes[clashes] = more + len(values)
        values = pl.concat([values, others], rechunk=True)
    return codes, values
