"""Polars, which streams a query but holds all of a grouping in memory."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.engine import (
    LOW,
    SPREAD,
    TOP,
    Engine,
    Frame,
    Query,
    query_errors,
    scratch_folder,
)
from crywolf.data.hashing import keyed_hash
from crywolf.data.sheet import all_differ
from crywolf.results.arrays import Floats, Ints

_PART_ROWS, _PART_HASHES = 2_000_000, 4_000_000
_LEADING, _FEW_VALUES = 22, 4


class Polars(Engine):
    name = "polars"
    ordered = True

    def names(self, native: Any) -> list[str]:
        return list(native.collect_schema())

    def renamed(self, native: Any, names: Sequence[str]) -> Frame:
        return _frame(native.select(pl.nth(at).alias(name) for at, name in enumerate(names)))

    def with_hash(self, frame: Frame, column: str, *, seed: int, purpose: str) -> Frame:
        hashes = _mapped(column, lambda ids: keyed_hash(ids, seed=seed, purpose=purpose), pl.UInt64)
        parts = {TOP: pl.col(TOP) // 2048, LOW: pl.col(TOP) & 2047}
        hashed = frame.to_native().with_columns(hashes.alias(TOP))
        return _frame(hashed.with_columns(e.cast(pl.Int64).alias(n) for n, e in parts.items()))

    def with_spread(self, frame: Frame, column: str, among: int) -> Frame:
        # Polars' hash of a whole number keeps its patterns in the lower bits.
        spread = pl.col(column).hash() // 2**32 % among
        return _frame(frame.to_native().with_columns(spread.cast(pl.Int64).alias(SPREAD)))

    def with_positions(self, frame: Frame, name: str) -> Frame:
        return _frame(frame.to_native().with_row_index(name).cast({name: pl.Int64}))

    def local(self, native: pl.LazyFrame) -> pl.LazyFrame:
        return native

    def with_steps(
        self, frame: Frame, column: str, edges: Floats | Ints, values: Mapping[str, Floats | Ints]
    ) -> Frame:
        """Polars would work out every branch of the spelt-out search for every row."""
        step = pl.col(column)
        if not np.array_equal(edges, range(len(edges))) or edges.dtype.kind == "f":
            step = _mapped(column, _Search(edges.astype(float)), pl.UInt32)
        found = [pl.lit(pl.Series(n, each)).gather(pl.col("step")) for n, each in values.items()]
        return _frame(frame.to_native().with_columns(step=step).with_columns(found).drop("step"))

    def looked_up(self, column: nw.Expr, cells: pl.Series, values: pl.Series) -> nw.Expr:
        if values.n_unique() < _FEW_VALUES:
            return super().looked_up(column, cells, values)
        return column.replace_strict(cells.to_list(), values.to_list(), default=None)

    def by_key(self, frame: Frame, column: str, rows: int, query: Query) -> Frame:
        """Deal the rows to files by their key, and run the query on one file at a time."""
        if rows <= _PART_ROWS:
            return query(frame)
        dealt, done = scratch_folder(), scratch_folder()
        spread = self.with_spread(frame, column, -(-rows // _PART_ROWS)).to_native()
        with query_errors():
            parts = pl.PartitionBy(dealt, key=SPREAD, include_key=False)
            spread.sink_parquet(parts, compression="lz4", row_group_size=50_000)
            for number, part in enumerate(sorted(dealt.iterdir())):
                found = query(_frame(pl.scan_parquet(part, glob=False, hive_partitioning=False)))
                found.to_native().sink_parquet(done / f"{number}.parquet", compression="lz4")
                shutil.rmtree(part)
        files = sorted(done.iterdir())
        return _frame(pl.scan_parquet(files, glob=False)) if files else query(frame)

    def has_repeats(self, frame: Frame, column: str, rows: int, *, exact: bool = False) -> bool:
        """All ids are too many to group, so their hashes are dealt to files and sorted."""
        if not exact or rows <= _PART_ROWS:
            return super().has_repeats(frame, column, rows, exact=exact)
        folder, parts = scratch_folder(), -(-rows // _PART_HASHES)
        edges = np.array([at * 2**64 // parts for at in range(1, parts)], dtype=np.uint64)
        hashes = frame.to_native().select(pl.col(column).drop_nulls().hash())
        with query_errors():
            for batch in hashes.collect_batches(chunk_size=_PART_ROWS // 2):
                ranked = np.sort(batch.to_series().to_numpy())
                for at, part in enumerate(np.split(ranked, np.searchsorted(ranked, edges))):
                    with (folder / str(at)).open("ab") as file:
                        part.tofile(file)
        try:
            dealt = (np.sort(np.fromfile(path, np.uint64)) for path in folder.iterdir())
            return any((ranked[1:] == ranked[:-1]).any() for ranked in dealt)
        finally:
            shutil.rmtree(folder)


class Memory(Polars):
    """Polars on columns that are all in memory, where nothing need be streamed or sampled."""

    def collect(self, frame: Frame) -> pl.DataFrame:
        rows: pl.DataFrame = frame.to_native().collect(engine="in-memory")
        return rows

    def by_key(self, frame: Frame, column: str, rows: int, query: Query) -> Frame:
        return _frame(query(frame).to_native().collect().lazy())

    def has_repeats(self, frame: Frame, column: str, rows: int, *, exact: bool = False) -> bool:
        return not all_differ(self.collect(frame)[column])


class _Search:
    """The last edge that each value reaches. For most, a table of their leading bits settles it."""

    def __init__(self, edges: Floats) -> None:
        self._edges, leads = edges[1:], _leading_bits(edges[1:])
        steps = np.arange(len(edges), dtype=np.uint32)
        self._table = np.repeat(steps, np.diff(leads, prepend=0, append=2**_LEADING))
        self._table[leads] = len(edges)

    def __call__(self, column: pl.Series) -> Ints:
        values = column.to_numpy()
        steps = self._table.take(_leading_bits(values))
        unsettled = np.flatnonzero(steps > len(self._edges))
        steps[unsettled] = np.searchsorted(self._edges, values[unsettled], side="right")
        return steps


def _leading_bits(values: Floats) -> Ints:
    """From zero, and in the values' own order."""
    bits: Ints = (values + 0.0).view(np.int64)
    bits >>= 64 - _LEADING
    bits ^= (bits >> 63) & (2 ** (_LEADING - 1) - 1)
    bits += 2 ** (_LEADING - 1)
    return bits


def _mapped(column: str, function: Callable[[Any], Any], kind: Any) -> pl.Expr:
    return pl.col(column).map_batches(lambda s: pl.Series(function(s)), kind, is_elementwise=True)


def _frame(native: pl.LazyFrame) -> Frame:
    return nw.from_native(native)


ENGINE = Polars()
