"""The counts table of scores that stay in their engine."""

from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.bins import Bins, stretch_sums, weight_classes
from crywolf.data.engines.engine import GROUP, POSITIVE, UNLABELLED, WEIGHT, LazyScores
from crywolf.metrics.counts import ALL, BlankCounts, Counts
from crywolf.metrics.design import Design, Sums, as_score
from crywolf.results.arrays import Bools, Floats
from crywolf.stats.intervals import Ratio, Rows
from crywolf.stats.unseen import GroupSizes, WeightClasses

_NEAR = 4
"""A closer look splits so many bins on each side of the best row."""
_MOST_STRETCHES = 900
"""The thresholds at which an engine sums weighted or grouped items. It bounds the query's size."""


@dataclass(frozen=True, kw_only=True)
class BinnedCounts(Counts):
    """Each row is exact. `highs` is the highest score that it adds to the row before."""

    highs: Floats
    scores: LazyScores
    bins: Bins | None = None

    @property
    def _merged(self) -> Bools:
        return self.highs > self.thresholds

    def _score_under(self, row: int) -> float:
        return float(self.highs[row + 1 : row + 2].max(initial=-np.inf))

    def ratios_at(self, threshold: float) -> tuple[Ratio, Ratio, Ratio]:
        rounded = as_score(threshold, self.thresholds)
        if not ((self.thresholds < rounded) & (rounded <= self.highs)).any():
            return super().ratios_at(threshold)
        kept = self.thresholds[self.spread_rows(_MOST_STRETCHES)] if self.design else np.zeros(0)
        return _summed(self.scores, np.append(kept, rounded)).ratios_at(threshold)

    def at_best(self, rows: Rows = ALL) -> tuple[Ratio, Ratio]:
        """At best, a bin's positives all score above its negatives."""
        precision = self.precision()
        misses = self._least(precision.misses)
        if self.design is None:
            return Ratio.of_trials(precision.hits, precision.hits + misses)[rows], self.recall(rows)
        # Hits and misses in one group steady each other, so no more of that counts than is sure.
        best = replace(
            precision, misses=misses, hits_by_misses=self._least(precision.hits_by_misses)
        )
        return best[rows], self.recall(rows)

    def _least(self, sums: Floats) -> Floats:
        """The least that a running sum can be at any threshold within each row's bin."""
        return np.where(self._merged, np.append(0, sums[:-1]), sums)

    def average_precision(self) -> float:
        """Within a bin, positives are taken to lie evenly among the rest."""
        found, alarms = np.diff(self.true_alarms, prepend=0), np.diff(self.alarms, prepend=0)
        item = self.total / self.items
        early = [np.maximum(each - item, 0) / 2 * self._merged for each in (found, alarms)]
        precisions = (self.true_alarms - early[0]) / (self.alarms - early[1])
        return float(np.sum(found * precisions.clip(max=1)) / self.positives)

    def closer(self, row: int) -> Counts | None:
        near = self.thresholds[max(row - _NEAR, 0) : row + _NEAR + 1].astype(float)
        if self.bins is None:
            return None
        finer = self.bins.split(lambda bins: np.isin(bins.lows, near), rounds=1)
        return None if finer is self.bins else _of_bins(finer)

    def method(self) -> list[str]:
        if not self._merged.any():
            return []
        return [
            f"{self.scores.engine.name} counted the items in {len(self.thresholds):,} bins of "
            "score. Each threshold is the lowest real score of a bin, and its counts are exact."
        ]


def binned_counts(scores: LazyScores, at: float | None = None) -> Counts:
    """The counts of one model's labelled scores. If only the threshold `at` matters, fewer do."""
    large = scores.account.used > scores.engine.most_rows
    with np.errstate(over="ignore"):
        cuts = [] if at is None else [float(scores.span.kind(at))]
    if not (scores.has(WEIGHT) or scores.has(GROUP)):
        return _of_bins(Bins.around(scores, *cuts) if cuts and large else Bins.of(scores).evened())
    thresholds = None
    if large:
        outline = _plain(Bins.of(scores).evened())
        thresholds = np.append(outline.thresholds[outline.spread_rows(_MOST_STRETCHES)], cuts)
    least = _summed(scores, thresholds)
    if not scores.has(UNLABELLED):
        return least
    return BlankCounts.of(least, _summed(_blanks_positive(scores), thresholds))


def _of_bins(bins: Bins) -> Counts:
    if bins.blanks is None:
        return _plain(bins)
    most = replace(
        bins, scores=_blanks_positive(bins.scores), positives=bins.positives + bins.blanks
    )
    return BlankCounts.of(_plain(bins), _plain(most))


def _blanks_positive(scores: LazyScores) -> LazyScores:
    frame = scores.frame.with_columns(nw.col(POSITIVE) + nw.col(UNLABELLED))
    return replace(scores, frame=frame.drop(UNLABELLED))


def _plain(bins: Bins) -> BinnedCounts:
    scored, kind = np.flatnonzero(bins.lows > -np.inf)[::-1], bins.scores.span.kind
    items, positives = int(bins.items.sum()), int(bins.positives.sum())
    if items != bins.scores.account.used:
        raise bins.scores.changed()
    return BinnedCounts(
        bins.lows[scored].astype(kind),
        np.cumsum(bins.positives[scored], dtype=float),
        np.cumsum(bins.items[scored], dtype=float),
        positives=positives,
        total=items,
        items=items,
        positive_items=positives,
        highs=bins.highs[scored].astype(kind),
        scores=bins.scores,
        bins=bins,
    )


def _summed(scores: LazyScores, thresholds: Floats | None) -> BinnedCounts:
    """The table with a row for each of these thresholds, or for every score."""
    edges = None
    if thresholds is not None:
        edges = np.unique(np.append(thresholds.astype(float), [-np.inf, scores.span.low]))
    found, sizes = stretch_sums(scores, edges)
    sums = _Stretches(
        found, weight_classes(scores, float(found["heaviest"].to_numpy().max())), sizes
    )
    lows, highs = (found[name].to_numpy().astype(scores.span.kind) for name in ("lows", "highs"))
    ends = np.flatnonzero(lows > -np.inf)
    true_alarms, alarms = np.cumsum(sums.hits), np.cumsum(sums.hits + sums.misses)
    return BinnedCounts(
        lows[ends],
        true_alarms[ends],
        alarms[ends],
        positives=float(true_alarms[-1]),
        total=float(alarms[-1]),
        items=int(found["items"].sum()),
        positive_items=int(found["positive_items"].sum()),
        design=Design(sums, ends, lows[ends]) if sizes or scores.has(WEIGHT) else None,
        highs=highs[ends],
        scores=scores,
    )


class _Stretches(Sums):
    """The sums that an engine worked out, each in the column of its name."""

    def __init__(
        self, found: pl.DataFrame, classes: WeightClasses, sizes: GroupSizes | None
    ) -> None:
        vars(self).update({column.name: column.to_numpy() for column in found})
        self.classes, self.sizes = classes, sizes
