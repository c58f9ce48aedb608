"""A column as integer codes and distinct values. This is most of the cost of reading ratings."""

from typing import cast

import numpy as np
import polars as pl

from crywolf.data.rows import renumbered
from crywolf.results.arrays import Ints

_BLOCK, _FEW = 1 << 16, 4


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
    if few := _few(column):
        return few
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


def _few(column: pl.Series) -> tuple[Ints, pl.Series] | None:
    """For a long column of a few labels, one comparison for each beats any table."""
    if len(column) < _BLOCK or column.gather_every(len(column) // 500).n_unique() > _FEW:
        return None
    values = column.unique().sort()
    if len(values) > 2 * _FEW:
        return None
    codes = np.zeros(len(column), dtype=np.int8)
    for code in range(1, len(values)):
        codes += (column == values[code : code + 1]).to_numpy() * np.int8(code)
    is_plain = values.dtype.is_numeric() or values.dtype == pl.Boolean
    return codes.astype(np.intp), values if is_plain else values.cast(pl.String)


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


def tally(column: pl.Series) -> tuple[pl.Series, Ints]:
    """Its distinct values and their counts. For a few, one comparison each beats any hashing."""
    values = column.gather_every(1 + len(column) // 200).unique()
    if len(values) <= 4:
        sizes = np.array(
            [column.eq_missing(values[at : at + 1]).sum() for at in range(len(values))]
        )
        if sizes.sum() == len(column):
            return values, sizes
    found = column.rename("value").value_counts()
    return found["value"], found["count"].to_numpy().astype(np.intp)
