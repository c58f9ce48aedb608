"""The queries that an audit asks of a pool that stays in its engine."""

from collections.abc import Mapping, Sequence

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.bins import Bins
from crywolf.data.engines.engine import LOW, NUMBER, TOP, Frame
from crywolf.data.engines.scores import GROUP, ITEM, SCORE, WEIGHT
from crywolf.data.engines.table import LazyTable
from crywolf.data.heuristics import yes_or_no
from crywolf.data.roles import column_named
from crywolf.data.score_tables import InEngine
from crywolf.jobs.audit.pool import mark, scale_for
from crywolf.jobs.audit.strata import PILOT_EVERY, Strata
from crywolf.jobs.pool import has_weights
from crywolf.results.arrays import Floats, Ints

PICKED, CODE = "picked", "code"
"""An item's heuristics, a bit for each; and its stratum."""
_IN_PILOT = nw.col(LOW) % PILOT_EVERY == 0
_UNTIL_EXACT = 200


class Census:
    """`likely` has the column of each heuristic."""

    def __init__(self, opened: InEngine, likely: Mapping[str, str], seed: int) -> None:
        table = opened.table
        picks = [_picks(table, name, column) for name, column in likely.items()]
        picked = sum(each.cast(nw.Int64) * 2**at for at, each in enumerate(picks))
        extras = [picked.alias(PICKED)] if isinstance(picked, nw.Expr) else []
        scores = self.scores = opened.checked(*extras)
        self._engine, self._seed, self._heuristics = scores.engine, seed, len(picks)
        self._table = table
        self._frame = scores.frame if picks else scores.frame.with_columns(picked=nw.lit(0))
        if scores.has(WEIGHT):
            spread = scores.frame.select(nw.col(WEIGHT).max() - nw.col(WEIGHT).min())
            if self._engine.collect(spread).item():
                raise has_weights(table.source)

    def ranked(self, *, pilot: bool) -> "RankedInEngine":
        if pilot:
            return RankedInEngine(Bins.of(self.scores, lambda f: self._hashed(f).filter(_IN_PILOT)))
        return RankedInEngine(Bins.of(self.scores))

    def counts(self, strata: Strata, within: tuple[float, float] | None = None) -> pl.DataFrame:
        """The items by `CODE` and `PICKED`, and their fingerprint; of all, or some scores."""
        frame, span = self._frame, self.scores.span
        if within is not None:
            frame = frame.filter(nw.col(SCORE).is_between(*within, closed="left"))
        scored = nw.col(SCORE) > -np.inf
        scaled = nw.when(scored).then(nw.col(SCORE)).otherwise(0.0)
        steps = (scaled * scale_for(max(-span.low, span.high))).floor().cast(nw.Int64)
        marked = self._coded(frame, strata).select(
            cell=nw.col(CODE) * 256 + nw.col(PICKED),
            mark=mark(nw.col(TOP), steps + scored.cast(nw.Int64), nw.col(PICKED)),
        )
        sums = marked.group_by("cell").agg(nw.col("mark").sum(), items=nw.len())
        found, cell = self._engine.collect(sums).cast(pl.Int64).sort("cell"), pl.col("cell")
        return found.select("mark", "items", **{CODE: cell // 256, PICKED: cell % 256})

    def lowest(self, strata: Strata, cutoffs: Floats) -> pl.DataFrame:
        """The items whose random numbers lie under their stratum's cutoff."""
        edges = strata.bands.edges.astype(float)
        wanted = np.flatnonzero(cutoffs.reshape(strata.shape).any(axis=(0, 1)))
        frame = self._frame.filter(nw.col(SCORE) >= edges[wanted[-1]].item())
        frame = self._engine.with_steps(
            self._coded(frame, strata), CODE, np.arange(len(cutoffs)), {"cutoff": cutoffs}
        )
        group = nw.col(GROUP) if self.scores.has(GROUP) else nw.lit(None)
        rows = frame.filter(nw.col("cutoff") > NUMBER).select(
            nw.col(ITEM).cast(nw.String), SCORE, CODE, PICKED, group.cast(nw.String).alias(GROUP)
        )
        return self._engine.collect(rows)

    def scores_of(self, items: Sequence[str]) -> Floats:
        rows = self._frame.filter(_among(self._frame, items)).select(SCORE)
        return self._engine.collect(rows)[SCORE].to_numpy().astype(self.scores.span.kind)

    def rows_of(self, items: Sequence[str]) -> pl.DataFrame:
        """A row of the table for each of these items, with every column but those of bytes."""
        table = self._table
        names = [column.name for column in table.head.frame if column.dtype != pl.Binary]
        frame = table.frame.with_columns(item=table.keys(table.head.require("item")))
        rows = frame.filter(_among(frame, items)).select(ITEM, *(table.places[n] for n in names))
        found = self._engine.collect(rows).unique(ITEM, keep="first").drop(ITEM)
        return found.rename(dict(zip(found.columns, names, strict=True)))

    def _hashed(self, frame: Frame) -> Frame:
        return self._engine.with_hash(frame, ITEM, seed=self._seed, purpose="draw")

    def _coded(self, frame: Frame, strata: Strata) -> Frame:
        """As `Strata.codes`."""
        edges, bands = strata.bands.edges[::-1].astype(float), len(strata.bands)
        by_band = {CODE: np.arange(bands)[::-1]}
        frame = self._engine.with_steps(self._hashed(frame), SCORE, edges, by_band)
        code = nw.col(CODE)
        for at in range(self._heuristics):
            is_first = nw.col(PICKED) % 2 ** (at + 1) == 2**at
            code += is_first.cast(nw.Int64) * ((at + 1) * bands)
        if strata.lanes == 2:
            code += _IN_PILOT.cast(nw.Int64) * (strata.slices * bands)
        return frame.with_columns(code)


class RankedInEngine:
    """`strata.Ranked` scores. Bins are split until the answer is exact."""

    def __init__(self, bins: Bins) -> None:
        self._bins, self.kind = bins, bins.scores.span.kind

    def __len__(self) -> int:
        return int(self._bins.items.sum())

    def at(self, places: Ints) -> Floats:
        def holding(bins: Bins) -> Ints:
            return np.searchsorted(np.cumsum(bins.items), places, side="right")

        self._bins = self._bins.split(
            lambda bins: np.isin(np.arange(len(bins.lows)), holding(bins)), rounds=_UNTIL_EXACT
        )
        return self._bins.lows[holding(self._bins)].astype(self.kind)

    def under(self, scores: Floats) -> Ints:
        wide = scores.astype(float)
        self._bins = self._bins.split(lambda bins: bins.holding(wide), rounds=_UNTIL_EXACT)
        return np.append(0, np.cumsum(self._bins.items))[np.searchsorted(self._bins.lows, wide)]


def _among(frame: Frame, items: Sequence[str]) -> nw.Expr:
    """Whole numbers are compared as such, which lets an engine skip most of its files."""
    if not frame.collect_schema()[ITEM].is_integer():
        return nw.col(ITEM).is_in(items)
    numbers = pl.Series(items).cast(pl.Int64, strict=False)
    return nw.col(ITEM).is_in(numbers.filter(numbers.cast(pl.String) == pl.Series(items)).to_list())


def _picks(table: LazyTable, name: str, column: str) -> nw.Expr:
    """Whether a yes-or-no column says yes."""
    sample = table.head.frame[column_named(table.head.frame.columns, column, table.source)]
    yes_or_no(sample, name)  # Do not let the engine group by a column of ids or texts.
    cells = table.classes(sample)
    distinct = table.frame.select(cell=cells).group_by("cell").agg(nw.len()).head(100)
    values = table.engine.collect(distinct)["cell"]
    yes = values.filter(yes_or_no(values, name)).to_list()
    return cells.is_in(yes).fill_null(False) if yes else cells.is_null() & False
