"""A model's scores counted in bins, which can be split further wherever it matters.

A bin is a stretch of scores with its lowest and highest real score, so the counts at or above
each lowest score are exact. Up to an engine's `most_rows` of items, each score has its own bin.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.engine import (
    GROUP,
    POSITIVE,
    SCORE,
    UNLABELLED,
    WEIGHT,
    Frame,
    LazyScores,
    Query,
)
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.unseen import CLASSES_PER_DOUBLING, GroupSizes, WeightClasses

MOST_BINS, _FEW_BINS = 50_000, 200
_ODDS_RANGE = 40.0
"""Bins are even in the log odds of a score's place in its range, out to this far each way."""
_COARSER = 100
"""Further down they are so many times wider, since probabilities can be as small as 1e-300."""
_FEW_SPLITS, _MOST_SPLITS = 10, 300
"""A bin that is split with many others gets too few parts to spend them on its ends."""
_ROUNDS = 6

Number = nw.Expr | float


@dataclass(frozen=True, kw_only=True)
class Bins:
    """From the lowest score up. Only rows that pass `keep` count. Scores are Float64."""

    scores: LazyScores
    keep: Query
    lows: Floats
    highs: Floats
    items: Ints
    positives: Ints
    blanks: Ints | None = None

    @classmethod
    def of(cls, scores: LazyScores, keep: Query = lambda frame: frame) -> Self:
        span, exact = scores.span, scores.account.used <= scores.engine.most_rows
        frame = keep(scores.frame).with_columns(bin=nw.col(SCORE))
        if not exact:
            size = max(-span.low, span.high) or 1.0
            frame = _binned(frame, span.low / size, span.high / size, size, MOST_BINS)
        found = _counted(scores, frame, ["bin"])
        return cls(scores=scores, keep=keep, **_columns(found))

    @classmethod
    def around(cls, scores: LazyScores, threshold: float) -> Self:
        """A few even bins, one of which starts at this threshold. They are much faster to count."""
        low, high = scores.span.low, scores.span.high
        scale = _FEW_BINS / 2 / max(high / 2 - low / 2 or abs(high), 1e-300)
        place = nw.col(SCORE) * scale - min(max(threshold, low), high) * scale
        frame = scores.frame.with_columns(bin=place.clip(-2 * _FEW_BINS).floor())  # For no score.
        found = _counted(scores, frame, ["bin"])
        return cls(scores=scores, keep=lambda frame: frame, **_columns(found))

    @property
    def merged(self) -> Bools:
        """Which bins hold more than one score."""
        return self.lows < self.highs

    def split(self, wanted: Callable[[Self], Bools], *, rounds: int = _ROUNDS) -> Self:
        """Split the bins that are `wanted`, again and again until none is left or rounds end."""
        bins = self
        for _ in range(rounds):
            if not len(chosen := np.flatnonzero(wanted(bins) & bins.merged)[:_MOST_SPLITS]):
                break
            bins = bins._split(chosen)
        return bins

    def evened(self) -> Self:
        """With no merged bin that holds over a hundredth of the items, or of the positives."""

        def crowded(bins: Bins) -> Bools:
            shares = (each / max(each.sum(), 1) for each in (bins.items, bins.positives))
            return np.maximum(*shares) > (0.01 if len(bins.lows) > 100 else 0)

        return self.split(crowded)

    def holding(self, scores: Floats) -> Bools:
        """The bins inside which these thresholds would cut."""
        rising = np.sort(scores)
        before, upto = (np.searchsorted(rising, ends, "right") for ends in (self.lows, self.highs))
        return upto > before

    def _split(self, chosen: Ints) -> Self:
        scores, lows, highs = self.scores, self.lows[chosen], self.highs[chosen]
        within = scores.frame.filter(nw.col(SCORE).is_between(lows[0].item(), highs[-1].item()))
        ranges = scores.engine.with_steps(within, SCORE, lows, {"start": lows, "end": highs})
        frame = self.keep(ranges.filter(nw.col(SCORE) <= nw.col("end")))
        frame = frame.with_columns(bin=nw.col(SCORE))
        most = min(scores.engine.most_rows, scores.engine.most_parts)
        if self.items[chosen].sum() > most:
            start, end, size = nw.col("start"), nw.col("end"), nw.col("size")
            frame = frame.with_columns(size=nw.max_horizontal(start.abs(), end.abs()))
            number, many = min(MOST_BINS, most) // len(chosen), len(chosen) > _FEW_SPLITS
            frame = _binned(frame, start / size, end / size, size, number, evenly=many)
        found = _counted(scores, frame, ["start", "bin"])
        if found["items"].sum() != self.items[chosen].sum():
            raise scores.changed()
        old = {name: np.delete(getattr(self, name), chosen) for name in found.columns}
        return replace(self, **_columns(pl.concat([pl.DataFrame(old), found])))


def _binned(
    frame: Frame, low: Number, high: Number, size: Number, number: int, *, evenly: bool = False
) -> Frame:
    """Add one of about `number` bins, never a lower one for a higher score, or null for no score.

    `low` and `high` are in units of `size`, so that nothing overflows and no range is too small.
    """
    score = nw.when(nw.col(SCORE) > -np.inf).then(nw.col(SCORE)) / size
    above, below, width = (score - low).abs(), (score - high).abs(), high - low
    if evenly:
        return frame.with_columns(bin=(above / width * (number - 1)).floor().cast(nw.Int64))
    least = width * float(np.exp(-_ODDS_RANGE)) + 1e-300
    odds = nw.col("odds")
    squeezed = odds / _COARSER + odds.clip(-_ODDS_RANGE, 2 * _ODDS_RANGE) * (1 - 1 / _COARSER)
    place = (squeezed * (number / 2 / _ODDS_RANGE) + 0.5**0.5).floor().cast(nw.Int64)
    return frame.with_columns(odds=(above / (below + least) + 1e-300).log()).with_columns(bin=place)


def _counted(scores: LazyScores, frame: Frame, keys: list[str]) -> pl.DataFrame:
    sums = {"lows": nw.col(SCORE).min(), "highs": nw.col(SCORE).max(), "items": nw.len()}
    sums["positives"] = nw.col(POSITIVE).sum() if scores.has(POSITIVE) else nw.len()
    if scores.has(UNLABELLED):
        sums["blanks"] = nw.col(UNLABELLED).sum()
    found = scores.engine.collect(frame.group_by(keys).agg(**sums).drop(keys))
    return found.with_columns(pl.exclude("lows", "highs").cast(pl.Int64))


def _columns(found: pl.DataFrame) -> dict[str, Any]:
    """In order. Bins that overlap, as a logarithm's last digit could make them, become one."""
    found = found.sort("lows")
    apart = (pl.col("lows") > pl.col("highs").cum_max().shift()).fill_null(True)
    if not found.select(apart.all()).item():
        sums = pl.col("lows").min(), pl.col("highs").max(), pl.exclude("lows", "highs").sum()
        found = found.group_by(run=apart.cum_sum(), maintain_order=True).agg(sums).drop("run")
    return {column.name: column.to_numpy() for column in found}


_ADDED = ("items", "positive_items", "hits", "misses")
_GROWTHS = ("hits_hits", "misses_misses", "hits_misses", "hits_by_whole", "weight_by_whole")
_GROUPS = ("group_so_far", "group_hits", "group_weight")


def stretch_sums(
    scores: LazyScores, edges: Floats | None
) -> tuple[pl.DataFrame, GroupSizes | None]:
    """A row for each stretch of scores from one of the rising `edges` up, and any groups' sizes.

    With no edges each score is a stretch. The highest comes first. `lows` and `highs` are its real
    scores and `heaviest` is an item's weight; `metrics.design.Sums` explains the other columns.
    """
    engine, frame = scores.engine, scores.frame
    if edges is None:
        frame = frame.with_columns(place=-nw.col(SCORE))
    else:
        frame = engine.with_steps(frame, SCORE, edges, {"place": -edges})
    weight = nw.col(WEIGHT) if scores.has(WEIGHT) else nw.lit(1.0, nw.Float64)
    cells = frame.select(
        "place",
        *([GROUP] if scores.has(GROUP) else []),
        lows=SCORE,
        highs=SCORE,
        items=nw.lit(1, nw.Int64),
        positive_items=POSITIVE,
        heaviest=weight,
        hits=weight * nw.col(POSITIVE),
        misses=weight * (1 - nw.col(POSITIVE)),
    )
    if scores.has(GROUP):
        alone = nw.col(GROUP).is_null()
        grouped = engine.by_key(cells.filter(~alone), GROUP, scores.account.used, _of_groups)
        parts = [_of_items(cells.filter(alone)), _totals(grouped, ["place", "size"], whole=True)]
    else:
        parts = [_of_items(cells)]
    found = pl.concat(engine.collect(part).cast(pl.Float64) for part in parts)
    joined = _totals(nw.from_native(found.lazy()), ["place"], whole=True).collect().to_polars()
    if joined["items"].sum() != scores.account.used:
        raise scores.changed()
    if not scores.has(GROUP):
        return joined.sort("place"), None
    by_size = found.group_by("size").agg(pl.col("items").sum()).sort("size", descending=True)
    sizes, items = by_size.to_numpy().T
    return joined.sort("place"), GroupSizes(
        sizes, items / sizes, joined["group_weight"].to_numpy().max()
    )


def weight_classes(scores: LazyScores, heaviest: float) -> WeightClasses:
    """As `WeightClasses.of` finds them in memory, given the `heaviest` weight."""
    if not scores.has(WEIGHT):
        return WeightClasses.of(np.zeros(2), np.array([True, False]), np.ones(2))
    weight, score = nw.col(WEIGHT), nw.when(nw.col(SCORE) > -np.inf).then(nw.col(SCORE))
    kind = ((heaviest / weight).log(2) * CLASSES_PER_DOUBLING + 0.5).floor()
    items = scores.frame.select(POSITIVE, kind=kind, weights=weight, lows=score, highs=score)
    extremes = nw.col("weights", "highs").max(), nw.col("lows").min()
    found = scores.engine.collect(items.group_by(POSITIVE, "kind").agg(*extremes, items=nw.len()))
    lows, highs = found["lows"].fill_null(np.inf), found["highs"].fill_null(-np.inf)
    columns = found[POSITIVE].cast(pl.Boolean), found["items"], found["weights"], lows, highs
    return WeightClasses(*(each.to_numpy() for each in columns))


def _of_items(cells: Frame) -> Frame:
    """Where each item is a group of its own."""
    own = {"hits_so_far": "hits", "misses_so_far": "misses", "size": "items"}
    return _growths(cells.with_columns(**own, group_hits="hits", group_misses="misses"))


def _of_groups(items: Frame) -> Frame:
    cells = _totals(items, ["place", GROUP], whole=False)
    cells = cells.with_columns(size=nw.col("items").sum().over(GROUP))
    for side in ("hits", "misses"):
        cells = cells.with_columns(
            nw.col(side).cum_sum().over(GROUP, order_by="place").alias(f"{side}_so_far"),
            nw.col(side).sum().over(GROUP).alias(f"group_{side}"),
        )
    return _growths(cells)


def _growths(cells: Frame) -> Frame:
    hits, misses, all_hits = nw.col("hits"), nw.col("misses"), nw.col("group_hits")
    hits_so_far, misses_so_far = nw.col("hits_so_far"), nw.col("misses_so_far")
    whole = all_hits + nw.col("group_misses")
    grown = cells.with_columns(
        hits_hits=hits * (2 * hits_so_far - hits),
        misses_misses=misses * (2 * misses_so_far - misses),
        hits_misses=hits_so_far * misses + misses_so_far * hits - hits * misses,
        hits_by_whole=hits * all_hits,
        weight_by_whole=(hits + misses) * whole,
        group_so_far=hits_so_far + misses_so_far,
        group_weight=whole,
    )
    return _totals(grown, ["place", "size"], whole=True)


def _totals(frame: Frame, keys: list[str], *, whole: bool) -> Frame:
    """`whole` takes in the columns that `_growths` adds."""
    added, largest = ((*_ADDED, *_GROWTHS), _GROUPS) if whole else (_ADDED, ())
    return frame.group_by(keys).agg(
        nw.col("lows").min(), nw.col("highs", "heaviest", *largest).max(), nw.col(added).sum()
    )
