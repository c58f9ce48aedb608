"""The counts table of a whole pool, of which a queue and random samples have labelled a part.

At each threshold, each stratum falls into two cells of known size: its alarms, and its other items.
`stats.pooled` turns the cells' labels into tests and bounds.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crywolf.data.engines.strata import OWN, QUEUED, RANDOM, UNDRAWN, Strata, stretch_of
from crywolf.data.scores import LabelledScores
from crywolf.metrics.counts import ALL, Counts, View, count_weighted
from crywolf.metrics.design import Parts, Work, as_score
from crywolf.metrics.missed import Split
from crywolf.results import Estimate, Verdict
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import Ratio, Rows
from crywolf.stats.pooled import Cells, PooledRatio, without_overlap

_MOST_ROWS, _MOST_CELLS = 900, 30_000
"""The thresholds at which the pool is counted, and those times its strata. They bound the work."""


@dataclass(frozen=True)
class Tally:
    """The pool by stretch of scores, highest first, and by column.

    There is a column for each stratum, and then one for each part's items that stand for
    themselves. Each stretch's real scores run from `lows` to `highs`; the last has none. `labels`
    counts the labels that stand for a column, along a last axis of negative, positive and blank.
    `queued` counts the same for a stratum's queue, where its random rows may overlap that.
    """

    scores: LabelledScores
    strata: Strata
    lows: Floats
    highs: Floats
    items: Floats
    labels: Floats
    queued: Floats

    @classmethod
    def of(cls, scores: LabelledScores, edges: Floats) -> "Tally":
        strata, values, edges = scores.strata, scores.values.astype(float), edges.astype(float)
        assert strata is not None
        undrawn, lows, highs = strata.tally(edges)
        place, columns = stretch_of(values, edges), _columns(strata)
        np.minimum.at(lows, place, values)
        np.maximum.at(highs, place, values)
        shape = len(lows), len(strata.part) + int(strata.part.max()) + 1, 3

        def counted(wanted: Bools, columns: Ints) -> Floats:
            cells = np.ravel_multi_index((place, columns, _labels(scores)), shape)[wanted]
            return np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(float)

        items = counted(np.ones(len(place), bool), columns).sum(axis=-1)
        items[:, : len(strata.part)] += undrawn
        labels = counted(strata.kind != UNDRAWN, columns)
        queued = counted(strata.kind == QUEUED, strata.stratum)
        held = np.append(items[:-1].any(axis=1), True)
        return cls(scores, strata, *(each[held] for each in (lows, highs, items, labels, queued)))

    @cached_property
    def positives(self) -> Floats:
        """Those expected in each stretch and column, from its labels or else its neighbours'."""
        hits, known = self.labels[..., 1], self.labels[..., :2].sum(axis=-1)
        ranks, rates = self.items.sum(axis=1).cumsum(), np.zeros(self.items.shape)
        pooled = hits.sum(axis=1), known.sum(axis=1)
        for column, own in enumerate(zip(hits.T, known.T, strict=True)):
            found, tried = own if own[1].any() else pooled
            if (has := tried > 0).any():
                rates[:, column] = np.interp(ranks, ranks[has], found[has] / tried[has])
        return np.asarray(rates * self.items)

    def cells(self, view: View) -> Cells:
        """A row for no alarms, and then one for each threshold: every column above, then below."""
        sizes, labels, queued = map(_sides, (self.items, self.labels, self.queued))
        known, blank = labels[..., :2], labels[..., 2:]
        trials = known.sum(axis=-1)
        guess = np.where(
            trials > 0,
            known[..., 1] / np.maximum(trials, 1),
            _sides(self.positives) / np.maximum(sizes, 1),
        )
        hits: Floats = known + blank * (view == "rash")
        misses: Floats = known[..., ::-1] + blank * (view == "cautious")
        if self.strata.overlap == "possible":
            random = self.labels.sum(axis=(0, 2))
            others = self.items.sum(axis=0) - random + self.queued.sum(axis=(0, 2))
            odds = np.tile(random / np.maximum(others, 1), 2)[:, None]
            expected = odds * (sizes - labels.sum(axis=-1))[..., None]
            hits, misses = without_overlap(hits, misses, expected, odds * queued[..., :2])
        if self.scores.groups is None:
            return Cells(sizes, guess, hits, hits + misses)
        effect, unseen = self.grouped
        hits, misses = hits / effect, misses / effect + unseen
        return Cells(sizes, guess, hits, hits + misses, self._pools_design_effect(effect))

    @cached_property
    def grouped(self) -> tuple[Floats, Floats]:
        """Each cell's design effect, and the misses of a group that its sample may not have met.

        A group that lies in several columns ties their errors together, at worst wholly.
        """
        scores, columns, width = self.scores, _columns(self.strata), self.items.shape[1]
        assert scores.groups is not None
        used = self.strata.kind != UNDRAWN
        effect, unseen = np.ones((2, len(self.lows), 2 * width, 2))
        unseen *= 0
        place = stretch_of(scores.values.astype(float), self.lows[:-1]).clip(max=len(self.lows) - 1)
        for column in np.unique(columns[used]):
            own = np.flatnonzero(used & (columns == column))
            positive, groups = scores.is_positive[own] * 1.0, _dense(scores.groups[own])
            for side, sign in enumerate((-1.0, 1.0)):
                counts = count_weighted(sign * place[own], positive, np.ones(len(own)), groups)
                edges = sign * (np.arange(len(self.lows)) + side - 1)
                rows = np.searchsorted(-counts.thresholds, -edges, side="right") - 1
                rate = counts.precision(rows)
                for label, ratio in enumerate((rate.flipped(), rate)):
                    hits, misses = ratio.as_trials()
                    at = rows >= 0, side * width + column, label
                    each = np.where(hits > 0, ratio.hits / np.maximum(hits, 1e-300), 1).clip(1)
                    effect[at] = each[at[0]]
                    unseen[at] = (np.maximum(misses - ratio.misses / each, 0) * (hits > 0))[at[0]]
        groups, parts = scores.groups[used], self.strata.part[self.strata.stratum[used]]
        whole, apart = (
            np.sum(np.unique(groups * width + each, return_counts=True)[1] ** 2.0)
            for each in (parts, columns[used])
        )
        return effect * whole / apart, unseen

    def _pools_design_effect(self, effect: Floats) -> float:
        """A thin sample meets few items of a group, and so shows only that part of its effect."""
        drawn = self.labels.sum(axis=(0, 2)) / np.maximum(self.items.sum(axis=0), 1)
        shown = effect[-1, : len(drawn)].max(axis=-1)[drawn > 0]
        return float(min(1 + np.max((shown - 1) / drawn[drawn > 0]), self.strata.group_size))


def _columns(strata: Strata) -> Ints:
    """Each labelled item's column."""
    own = len(strata.part) + strata.part[strata.stratum]
    return np.where(strata.kind >= OWN, own, strata.stratum).astype(np.intp)


def _labels(scores: LabelledScores) -> Ints:
    blank = 0 if scores.unlabelled is None else scores.unlabelled
    return np.asarray(scores.is_positive + 2 * blank, np.intp)


def _dense(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]


def _sides(amount: Floats) -> Floats:
    """From an amount by stretch and column, its sums before each stretch and from that one on."""
    below = np.cumsum(amount[::-1], axis=0)[::-1]
    return np.concatenate([below[:1] - below, below], axis=1)


def _ratio(cells: Cells, top: ArrayLike, bottom: ArrayLike) -> PooledRatio:
    """`top` and `bottom` have what a negative and a positive add: above, and then below."""
    width = cells.sizes.shape[-1] // 2
    each = (np.reshape(x, (2, 2)).repeat(width, axis=0) for x in (top, bottom))
    return PooledRatio.of(cells, top=next(each), bottom=next(each))


_REAL, _MISSED = (0, 1, 0, 0), (0, 0, 0, 1)
_ALARMS, _POSITIVES, _ITEMS = (1, 1, 0, 0), (0, 1, 0, 1), (1, 1, 1, 1)


@dataclass(frozen=True, kw_only=True)
class PooledCounts(Counts):
    """`alarms` and `total` are the pool's own, and `items` are the ones that were drawn.

    `true_alarms` goes by each item's nearest labels, so that it never falls. The ratios go by all
    of a cell's labels, which is more precise.
    """

    tally: Tally = field(repr=False)
    view: View = "cautious"

    @property
    def blanks(self) -> int:
        return int(self.tally.labels[..., 2].sum())

    @property
    def plain(self) -> bool:
        return False

    @property
    def hopeful(self) -> Counts:
        return replace(self, positive_items=self.positive_items + self.blanks)

    def viewed(self, view: View) -> Counts:
        return replace(self, view=view)

    @cached_property
    def _cells(self) -> Cells:
        cells = self.tally.cells(self.view)
        if self.view != "rash":
            return cells
        # Rows whose labelled items alone fall short are never tested, so these must not.
        hopes = cells.seen / np.maximum(cells.trials, 1e-300)
        above = np.arange(hopes.shape[1]) < hopes.shape[1] // 2
        return replace(cells, guess=np.where(above, hopes[..., 1], 1 - hopes[..., 0]))

    def precision(self, rows: Rows = ALL) -> Ratio:
        return _ratio(self._cells[1:][rows], _REAL, _ALARMS)

    def recall(self, rows: Rows = ALL) -> Ratio:
        return _ratio(self._cells[1:][rows], _REAL, _POSITIVES)

    def curve(self, rows: Rows = ALL) -> tuple[Floats, Floats]:
        """Recall's estimate dips where a heavy negative joins the alarms, but recall cannot."""
        return self.precision(rows).value, np.fmax.accumulate(self.recall().value)[rows]

    def positives_at(self, rows: Rows) -> tuple[Floats, Floats]:
        recall = self.recall(rows)
        return recall.hits, recall.misses

    def share_of(self, items: Floats | float) -> Ratio:
        size = self.tally.strata.group_size
        return Ratio.of_trials(np.divide(items, size), self.total / size)

    def rescored(self, scores: LabelledScores, change: Callable[[Floats], Floats]) -> Counts:
        """Each score is first lowered to its row's, so that both tables have the same cuts."""
        edges = self.thresholds
        lowered = np.append(edges, [edges[-1], -np.inf]).astype(edges.dtype)
        values, changed = change(lowered[stretch_of(scores.values, edges)]), change(lowered)
        strata = self.tally.strata.with_scores(changed, edges)
        scores = replace(scores, values=values, strata=strata)
        return _counted_at(scores, np.unique(changed[changed > -np.inf])[::-1])

    def prevalence(self) -> Ratio:
        """Cut where there are as many alarms as positives, which is where it helps most."""
        row = min(int(np.searchsorted(self.alarms, self.positives)), len(self.alarms) - 1)
        return _ratio(self._cells[row + 1], _POSITIVES, _ITEMS)

    def at_best(self, rows: Rows = ALL) -> tuple[Ratio, Ratio]:
        """At best, a stretch's positives and unlabelled items are all real, and score highest."""
        tally, cells = self.tally, self._cells
        merged = (tally.highs > tally.lows)[:-1]
        cells = cells[np.arange(1, len(merged) + 1) - merged]
        sure = ((tally.items - tally.labels[..., 0]).sum(axis=1)[:-1] * merged)[:, None]
        width, both = cells.sizes.shape[1] // 2, sure[..., None]
        more = {"sizes": sure, "guess": sure**0, "seen": both * [0, 1], "trials": both * [1, 1]}
        best: dict[str, Any] = {
            k: np.hstack([getattr(cells, k)[:, :width], each]) for k, each in more.items()
        }
        return PooledRatio.of(replace(cells, **best), top=[0, 1], bottom=1)[rows], self.recall(rows)

    def ratios_at(self, threshold: float) -> tuple[Ratio, Ratio, Ratio]:
        counts, above = self._at(threshold)
        cells, share = counts._cells[above], self.share_of(counts.tally.items[:above].sum())
        return _ratio(cells, _REAL, _ALARMS), _ratio(cells, _REAL, _POSITIVES), share

    def _score_under(self, row: int) -> float:
        return float(self.tally.highs[row + 1])

    def split(self, threshold: float, pool: int | None) -> Split:
        counts, above = self._at(threshold)
        tally, share = counts.tally, _ratio(counts._cells[above], _MISSED, _ITEMS)
        known, positives = tally.labels[..., :2].sum(axis=-1).T, tally.labels[..., 1].T
        effect = 1.0 if tally.scores.groups is None else float(tally.grouped[0][above].max())
        queued = tally.queued.sum(axis=-1).T if tally.strata.overlap == "possible" else None
        return Split(share, tally.items.T, known, positives, above, effect, 1, queued)

    def _at(self, threshold: float) -> tuple["PooledCounts", int]:
        """A table in which this threshold parts two stretches, and how many lie above it."""
        counts, cut, tally = self, as_score(threshold, self.thresholds), self.tally
        if ((tally.lows < cut) & (cut <= tally.highs)).any():
            counts = replace(pooled_counts(tally.scores, float(cut)), view=self.view)
        return counts, int(np.count_nonzero(counts.thresholds >= cut))

    def work(self) -> Work:
        return _PooledWork(**vars(super().work()), cells=self._cells)

    def caveats(self, verdict: Verdict | None) -> list[str]:
        return list(self.tally.strata.notes)

    def method(self) -> list[str]:
        return [
            "The pool says how many alarms each stratum has at a threshold, so only their rates "
            "are estimated, each from its own labels. Labels that were not drawn at random stand "
            "for themselves. Score tests for the weighted sum of the rates take the place of "
            "binomial ones, and allow for new items filling the strata a little differently."
        ]


@dataclass(frozen=True, kw_only=True)
class _PooledWork(Work):
    """Two entries a stretch, whose values differ only by label and by side of one threshold."""

    cells: Cells

    def mean(self, values: Floats, span: tuple[float, float], confidence: float) -> Estimate:
        (least, most), pairs = span, values.reshape(-1, 2)[:, ::-1]
        if most == least:
            return Estimate.of(least, least, least)
        above = int(np.argmax((pairs != pairs[0]).any(axis=1)))
        top = (pairs[[0, -1]] - least) / (most - least)
        found = _ratio(self.cells[above or len(pairs) // 2], top, _ITEMS)
        ends = found.value, *found.bounds(confidence)
        return Estimate.of(*(least + (most - least) * float(each) for each in ends))


def pooled_counts(scores: LabelledScores, at: float | None = None) -> PooledCounts:
    """The counts table of scores that have `strata`. It has a row for any threshold `at`."""
    edges = _edges(scores)
    if at is not None:
        edges = np.unique(np.append(edges, as_score(at, scores.values)))[::-1]
    return _counted_at(scores, edges)


def _counted_at(scores: LabelledScores, edges: Floats) -> PooledCounts:
    """The table whose rows end at these falling `edges`, and at the pool's lowest score."""
    tally = Tally.of(scores, edges)
    found, items = (each.sum(axis=1).cumsum() for each in (tally.positives, tally.items))
    return PooledCounts(
        tally.lows[:-1].astype(scores.values.dtype),
        found[:-1],
        items[:-1],
        positives=float(found[-1]),
        total=float(items[-1]),
        items=int(tally.labels.sum()),
        positive_items=int(tally.labels[..., 1].sum()),
        tally=tally,
    )


def _edges(scores: LabelledScores) -> Floats:
    """The labelled items' scores, falling; or of many, some by rank, log rank and recall."""
    assert scores.strata is not None
    scored = scores.values > -np.inf
    distinct = np.unique(scores.values[scored])[::-1]
    most = int(np.clip(_MOST_CELLS / len(scores.strata.part), 100, _MOST_ROWS))
    if len(distinct) <= most:
        return distinct
    steps, picked = np.linspace(0, 1, most // 4), []
    picked.append(distinct[(len(distinct) ** steps - 1).round().astype(np.intp)])
    for wanted in (True, scores.is_positive, scores.is_positive & (scores.strata.kind == RANDOM)):
        if len(ranked := np.sort(scores.values[scored & wanted])):
            picked.append(ranked[(steps * (len(ranked) - 1)).round().astype(np.intp)])
    return np.unique(np.concatenate(picked))[::-1]


def pooled_parts(
    scores: LabelledScores, threshold: float | None, part: Ints, parts: int, view: View
) -> Parts:
    """As `Parts.of`, where `part` is each stratum's. `alarms` are the labelled ones."""
    assert scores.strata is not None
    scores = replace(scores, strata=(strata := replace(scores.strata, part=part)))
    cut = as_score(1 if threshold is None else threshold, scores.values)
    tally = Tally.of(scores, np.array([cut]))
    cells = tally.cells(view)[int(np.count_nonzero(tally.lows[:-1] >= cut))]
    owner = np.append(part, np.arange(part.max() + 1))
    order, sizes = np.argsort(owner, kind="stable"), np.bincount(owner, minlength=parts)
    held = np.arange(sizes.max()) < sizes[:, None]
    columns = np.zeros(held.shape, np.intp)
    columns[held] = order
    cells = cells[np.hstack([columns, columns + len(owner)])]
    cells = replace(cells, sizes=cells.sizes * np.hstack([held, held]))
    own = part[strata.stratum]
    used = strata.kind != UNDRAWN
    return Parts(
        np.bincount(own[used & (_labels(scores) < 2)], minlength=parts),
        np.bincount(own[used & (scores.values >= cut)], minlength=parts),
        _ratio(cells, _REAL, _ALARMS),
        _ratio(cells, _REAL, _POSITIVES),
        _ratio(cells, _MISSED, _ITEMS),
    )
