"""The one table under every metric: how much lies at or above each distinct score."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crywolf.data.scores import LabelledScores
from crywolf.metrics.design import Design, Grouping, ItemSums, Work, as_score, ranking, weights_of
from crywolf.metrics.missed import Misses, Split
from crywolf.results import Verdict
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import SHORT, shortest
from crywolf.stats.intervals import Ratio, Rows

ALL = slice(None)
MOST_GRADES = 11
"""A judge's scale of 0 to 10. With more scores, sharing the risk is stricter than the search."""
_STEPS = 8
"""The usual step between scores is the mean of so many above. A judgement."""
View = Literal["cautious", "rash", "random"]
"""How blank labels are taken: against whatever is to be shown, in favour of it, or left out."""


@dataclass(frozen=True)
class Counts:
    """A row for each threshold, highest first. Sums are weighted where items have weights.

    `positives` and `total` include items with no score, on which the model never acts. `items`
    and `positive_items` ignore weights. `design` is None for independent items of equal weight.
    """

    thresholds: Floats
    true_alarms: Floats
    alarms: Floats
    positives: float
    total: float
    items: int
    positive_items: int
    design: Design | None = None

    @property
    def blanks(self) -> int:
        """How many of the `items` have no label."""
        return 0

    @property
    def plain(self) -> bool:
        """Whether the items are independent, and each stands for as many as any other."""
        return self.design is None

    @property
    def labels(self) -> int:
        return self.items - self.blanks

    @property
    def hopeful(self) -> "Counts":
        """The same thresholds, with every blank label positive."""
        return self

    @property
    def labelled(self) -> "Counts":
        """The same thresholds, with the sums of the labelled items alone. It gives no interval."""
        return self

    def viewed(self, view: View) -> "Counts":
        """The same table, whose ratios take blank labels in this way."""
        return self

    def precision(self, rows: Rows = ALL) -> Ratio:
        if self.design:
            return self.design.precision[rows]
        return Ratio.of_trials(self.true_alarms[rows], self.alarms[rows])

    def recall(self, rows: Rows = ALL) -> Ratio:
        if self.design:
            return self.design.recall[rows]
        return Ratio.of_trials(self.true_alarms[rows], self.positives)

    def share(self, rows: Rows = ALL) -> Ratio:
        if self.design:
            return self.design.share[rows]
        return self.share_of(self.alarms[rows])

    def share_of(self, items: Floats | float) -> Ratio:
        """The share of new items that so many of the `total` stand for, if there is no `design`."""
        return Ratio.of_trials(items, self.total)

    def rescored(self, scores: LabelledScores, change: Callable[[Floats], Floats]) -> "Counts":
        """The table of the same items, perhaps relabelled, with a `change` to every score."""
        return count(replace(scores, values=change(scores.values)))

    def prevalence(self) -> Ratio:
        if self.design:
            return self.design.prevalence
        return Ratio.of_trials(self.positives, self.total)

    def at_best(self, rows: Rows = ALL) -> tuple[Ratio, Ratio]:
        """Precision and recall that no threshold from each row up to the one before can beat."""
        return self.precision(rows), self.recall(rows)

    def curve(self, rows: Rows = ALL) -> tuple[Floats, Floats]:
        """The values of precision and recall."""
        found = self.true_alarms[rows]
        with np.errstate(invalid="ignore", divide="ignore"):
            return found / self.labelled.alarms[rows], found / self.positives

    def positives_at(self, rows: Rows) -> tuple[Floats, Floats]:
        """Those that are caught, and those that are missed."""
        return self.true_alarms[rows], self.positives - self.true_alarms[rows]

    def catches(self) -> tuple[Ints, Floats]:
        """The rows at which more positives are caught, and how many more."""
        found = self.true_alarms
        rows = np.flatnonzero(np.append(found[:1] > 0, found[1:] > found[:-1]))
        return rows, np.diff(found[rows], prepend=0)

    def average_precision(self) -> float:
        """The mean precision at the positives' scores, of which there must be one."""
        rows, caught = self.catches()
        return float(np.sum(caught * self.true_alarms[rows] / self.alarms[rows]) / self.positives)

    def closer(self, row: int) -> "Counts | None":
        """A table with more thresholds near this row, where there are any to be had."""
        return None

    def method(self) -> list[str]:
        """How the thresholds were picked, unless they are all of the scores."""
        return []

    def caveats(self, verdict: Verdict | None) -> list[str]:
        """What was made of the way in which the items were drawn, for this verdict if any."""
        return self.design.caveats(verdict) if self.design else []

    def split(self, threshold: float, pool: int | None) -> Split | None:
        """The pool at a threshold, if it is known: here, where these are a random part of one."""
        if pool is None:
            return None
        recall, whole = self.ratios_at(threshold)[1], self.prevalence()
        squares = whole.hits_squared + whole.misses_squared + 2 * whole.hits_by_misses
        share = replace(
            whole,
            hits=recall.misses,
            misses=self.total - recall.misses,
            hits_squared=recall.misses_squared,
            misses_squared=squares - recall.misses_squared,
            hits_by_misses=np.zeros(()),
            unseen_hit=recall.unseen_miss,
        )
        labels = np.diff(self.alarms, prepend=0, append=self.total)[None]
        positives = np.diff(self.true_alarms, prepend=0, append=self.positives)[None]
        effect = float(np.maximum(whole.hits_squared / max(self.positives, 1), 1))
        row = self.row_at(threshold)
        above = 0 if row is None else row + 1
        return Split(share, labels * pool / self.total, labels, positives, above, effect)

    def misses(self, threshold: float, pool: int | None, confidence: float) -> Misses:
        """The fields of `WithMisses`, or none where the pool is unknown."""
        if (split := self.split(threshold, pool)) is None:
            return Misses()
        missed, ratios = split.missed(confidence), (self.ratios_at(threshold)[1], self.prevalence())
        cautious = (each.estimate(confidence, if_none="") for each in ratios)
        modelled = split.modelled(confidence).within(missed, *cautious)
        return Misses(missed=missed, modelled=modelled.with_blanks() if self.blanks else modelled)

    def works(self) -> list[Work]:
        """The `work`; and if there are blank labels, the same entries with those positive."""
        return [self.work()]

    def work(self) -> Work:
        """The items, to put prices on. Plain ones are two entries a row, and two for no score."""
        if self.design:
            return self.design.work()
        hits = np.diff(self.true_alarms, prepend=0, append=self.positives)
        totals = np.diff(self.alarms, prepend=0, append=self.total)
        repeats = np.column_stack([hits, totals - hits]).ravel()
        positive, ends = np.tile([1.0, 0.0], len(hits)), 2 * np.arange(len(self.alarms)) + 1
        return Work(positive, np.ones(len(positive)), ends, Grouping(None), repeats=repeats)

    def ratios_at(self, threshold: float) -> tuple[Ratio, Ratio, Ratio]:
        """Precision, recall and share for the rule `score >= threshold`."""
        row = self.row_at(threshold)
        if self.design and len(self.thresholds):
            return self.design.ratios_at(row, threshold)
        if row is not None:
            return self.precision(row), self.recall(row), self.share(row)
        none = Ratio.of_trials(0, 0)
        return none, Ratio.of_trials(0, self.positive_items), Ratio.of_trials(0, self.items)

    def row_at(self, threshold: float) -> int | None:
        """The row for the rule `score >= threshold`, or None where it acts on nothing."""
        rounded = as_score(threshold, self.thresholds)
        above = len(self.thresholds) - int(np.searchsorted(self.thresholds[::-1], rounded))
        return above - 1 if above else None

    def threshold(self, row: int) -> float:
        """The shortest number that selects this row's items and keeps any promise made of them.

        The exact tests hold for every number down to the next score. Grades are tested only as
        they are, and under a weighted item may lie a stratum that was hardly drawn. So those keep
        `SHORT` digits, which cross no round cut, and weighted ones fall by at most a usual step.
        """
        scores, under = self.thresholds, self._score_under(row)
        exact = self.plain or bool(self.design and np.isclose(self._worth, self.items))
        if not exact and self.design and (steps := min(row, _STEPS)):
            step = (float(scores[row - steps]) - float(scores[row])) / steps
            under = max(under, float(scores[row]) - step)
        return shortest(
            scores[row], under, digits=1 if exact and len(scores) > MOST_GRADES else SHORT
        )

    @property
    def _worth(self) -> float:
        """Kish's effective sample size."""
        whole = self.prevalence()
        squares = whole.hits_squared + whole.misses_squared + 2 * whole.hits_by_misses
        return float((whole.hits + whole.misses) ** 2 / squares)

    def _score_under(self, row: int) -> float:
        """The highest score that this row leaves out."""
        return float(self.thresholds[row + 1 : row + 2].max(initial=-np.inf))

    def stated(self, rows: Ints, marks: Iterable[float] = ()) -> Floats:
        """The `threshold` of each row, or that one of `marks` which selects the same items."""
        marked = {self.row_at(mark): mark for mark in [*marks][::-1]}
        return np.array([marked.get(row, self.threshold(row)) for row in rows.tolist()], float)

    def spread_rows(self, most: int = 450) -> Ints:
        """About `most` rows that trace the curve: spaced by rank, log rank and recall."""
        last = len(self.thresholds) - 1
        if last < most:
            return np.arange(last + 1)
        steps = np.linspace(0, 1, most // 3)
        by_recall = np.searchsorted(self.true_alarms, steps * self.true_alarms[-1])
        rows = np.concatenate([steps * last, (last + 1) ** steps - 1, by_recall])
        return np.unique(rows.round().astype(np.int64))


@dataclass(frozen=True, kw_only=True)
class BlankCounts(Counts):
    """Counts where some labels are blank: `least` takes them as negative and `most` as positive.

    Its own sums are those of `least`, and each ratio spans the two.
    """

    least: Counts
    most: Counts
    view: View = "cautious"

    @classmethod
    def of(cls, least: Counts, most: Counts) -> "BlankCounts":
        sums = {each.name: getattr(least, each.name) for each in fields(Counts)}
        return cls(**sums, least=least, most=most)

    @property
    def blanks(self) -> int:
        return self.most.positive_items - self.positive_items

    @property
    def hopeful(self) -> Counts:
        return self.most

    @property
    def labelled(self) -> Counts:
        negatives = self.most.alarms - self.most.true_alarms
        total = self.positives + self.most.total - self.most.positives
        alarms, items = self.true_alarms + negatives, self.labels
        return Counts(
            self.thresholds,
            self.true_alarms,
            alarms,
            self.positives,
            total,
            items,
            self.positive_items,
        )

    def viewed(self, view: View) -> Counts:
        return replace(self, view=view)

    def precision(self, rows: Rows = ALL) -> Ratio:
        return spanning(self.least.precision(rows), self.most.precision(rows), self.view)

    def recall(self, rows: Rows = ALL) -> Ratio:
        return spanning_recall(self.least.recall(rows), self.most.recall(rows), self.view)

    def prevalence(self) -> Ratio:
        return spanning(self.least.prevalence(), self.most.prevalence(), self.view)

    def at_best(self, rows: Rows = ALL) -> tuple[Ratio, Ratio]:
        precision = spanning(self.least.at_best(rows)[0], self.most.at_best(rows)[0], self.view)
        return precision, self.recall(rows)

    def ratios_at(self, threshold: float) -> tuple[Ratio, Ratio, Ratio]:
        least, most = self.least.ratios_at(threshold), self.most.ratios_at(threshold)
        precision = spanning(least[0], most[0], self.view)
        return precision, spanning_recall(least[1], most[1], self.view), least[2]

    def average_precision(self) -> float:
        return self.labelled.average_precision()

    def closer(self, row: int) -> Counts | None:
        finer = self.least.closer(row)
        return finer and finer.viewed(self.view)

    def threshold(self, row: int) -> float:
        return self.least.threshold(row)

    def method(self) -> list[str]:
        return self.least.method()

    def works(self) -> list[Work]:
        if self.design:
            return [self.least.work(), self.most.work()]
        least, most = (np.reshape(each.work().repeats, (-1, 2)) for each in (self.least, self.most))
        repeats = np.column_stack([least[:, 0], most[:, 0] - least[:, 0], most[:, 1]]).ravel()
        ones, ends = np.ones(len(repeats)), 3 * np.arange(len(self.alarms)) + 2
        return [
            Work(np.tile([1.0, blank, 0], len(least)), ones, ends, Grouping(None), repeats)
            for blank in (0, 1)
        ]


def spanning(worst: Ratio, best: Ratio, view: View) -> Ratio:
    """One ratio from those with every blank label against it, and in its favour."""
    if view == "rash":
        return replace(best, best=worst)
    both = replace(worst, best=best)
    return both.labelled() if view == "random" else both


def spanning_recall(least: Ratio, most: Ratio, view: View) -> Ratio:
    """At worst the blank alarms are negative and the other blanks positive; at best the reverse."""
    return spanning(least.with_misses_of(most), most.with_misses_of(least), view)


def blanks_positive(scores: LabelledScores) -> LabelledScores:
    if scores.unlabelled is None:
        return scores
    return replace(scores, is_positive=scores.is_positive | scores.unlabelled, unlabelled=None)


def count(scores: LabelledScores) -> Counts:
    """The counts table of labelled scores."""
    if scores.unlabelled is not None:
        least = count(replace(scores, unlabelled=None))
        return BlankCounts.of(least, count(blanks_positive(scores)))
    if scores.weights is None and scores.groups is None:
        return _count_plain(scores.values, scores.is_positive)
    weights = weights_of(scores)
    return count_weighted(
        scores.values, weights * scores.is_positive, weights.astype(float), scores.groups
    )


def count_weighted(scores: Floats, positive: Floats, weight: Floats, groups: Ints | None) -> Counts:
    """The counts table where `positive` is the part of each item's `weight` that is positive."""
    order, ends = ranking(scores)
    positive, weight = positive[order], weight[order]
    found, seen = np.cumsum(positive), np.cumsum(weight)
    ranked = scores[order]
    sums = ItemSums(ranked, positive, weight, None if groups is None else groups[order])
    design = Design(sums, ends, thresholds := ranked[ends])
    return Counts(
        thresholds,
        found[ends],
        seen[ends],
        positives=float(found[-1]),
        total=float(seen[-1]),
        items=len(scores),
        positive_items=int(np.count_nonzero(positive)),
        design=design,
    )


def _count_plain(scores: Floats, is_positive: Bools) -> Counts:
    """Two sorts of values, which NumPy does several times faster than one sort of positions."""
    ranked, positives = _scored(np.sort(scores)), _scored(np.sort(scores[is_positive]))
    first = np.ones(len(ranked), dtype=bool)
    np.not_equal(ranked[1:], ranked[:-1], out=first[1:])
    if first.all():
        distinct, alarms = ranked, np.arange(1.0, len(ranked) + 1)
    else:
        distinct = ranked[first]
        alarms = np.subtract(len(ranked), np.flatnonzero(first)[::-1], dtype=float)
    rows = len(distinct) - 1 - np.searchsorted(distinct, positives)
    true_alarms = np.zeros(len(distinct))
    np.add.at(true_alarms, rows, 1.0)
    positive_items = int(np.count_nonzero(is_positive))
    return Counts(
        distinct[::-1],
        np.cumsum(true_alarms, out=true_alarms),
        alarms,
        positives=positive_items,
        total=len(scores),
        items=len(scores),
        positive_items=positive_items,
    )


def _scored(ascending: NDArray[Any]) -> Floats:
    return ascending[np.searchsorted(ascending, -np.inf, side="right") :]


def traced_rows(counts: Counts, thresholds: Iterable[float] = ()) -> Ints:
    """Rows that trace the curve and include those of `thresholds`."""
    marked = [row for row in map(counts.row_at, thresholds) if row is not None]
    return np.union1d(counts.spread_rows(), np.array(marked, dtype=np.int64))


def traced_curve(counts: Counts, marks: Collection[float], confidence: float) -> dict[str, Floats]:
    """The `curve_bounds` to draw, under the thresholds that people are told."""
    rows = traced_rows(counts, marks)
    return curve_bounds(counts, rows, confidence) | {"threshold": counts.stated(rows, marks)}


def curve_bounds(counts: Counts, rows: Ints, confidence: float) -> dict[str, Floats]:
    """Precision and recall at `rows`, each with its bounds. Recall is absent with no positives."""
    columns = {"threshold": counts.thresholds[rows].astype(float)}
    ratios = {"precision": counts.precision(rows)}
    if counts.positives:
        ratios["recall"] = counts.recall(rows)
    for name, ratio in ratios.items():
        value = ratio.value
        low, high = ratio.bounds(confidence)
        columns[name] = value
        columns[f"{name}_low"], columns[f"{name}_high"] = np.fmin(low, value), np.fmax(high, value)
    return columns
