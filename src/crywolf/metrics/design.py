"""Design-based sums for ratio estimates: at every threshold, or in every slice at one.

Groups are the sampling units and weights are inverse chances of being drawn. `stats.intervals`
turns the sums into bounds, and `stats.unseen` sizes the error that the sample may not have met.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from crywolf.data.roles import naming
from crywolf.data.scores import LabelledScores
from crywolf.errors import CrywolfError, option
from crywolf.metrics.bounded import rising_order
from crywolf.results import Estimate, Verdict
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import Ratio, bounded_mean
from crywolf.stats.unseen import Gap, GroupSizes, WeightClasses, weight_class

_UNEVEN = 3
"""Weights that differ by less than this cost too little to be worth a sentence."""


@dataclass(frozen=True)
class Running:
    """For each item, what it adds to its group, and the group's sum up to and including it."""

    step: Floats
    so_far: Floats

    def growth(self, other: "Running") -> Floats:
        """What each item adds to the sum over groups of this amount times the other."""
        return self.so_far * other.step + other.so_far * self.step - self.step * other.step

    def times(self, other: "Running") -> Floats:
        """That sum, after each item."""
        return np.cumsum(self.growth(other))


class Grouping:
    """The group of each item in order, or None where every item is its own."""

    def __init__(self, groups: Ints | None) -> None:
        self._groups = groups

    def totals(self, amount: Floats) -> Floats:
        """Each group's sum."""
        return amount if self._groups is None else totals(self._groups, amount)

    def for_items(self, by_group: Floats) -> Floats:
        """Each item's entry from an array with one for each group."""
        return by_group if self._groups is None else by_group[self._groups]

    def running(self, amount: Floats) -> Running:
        if self._groups is None:
            return Running(amount, amount)
        order, starts = self._in_group_order
        sums = np.cumsum(amount[order])
        so_far = np.empty_like(sums)
        so_far[order] = sums - np.append(0, sums)[starts]
        return Running(amount, so_far)

    @cached_property
    def _in_group_order(self) -> tuple[Ints, Ints]:
        """The items in group order, and where each one's group starts in that order."""
        assert self._groups is not None
        order, sizes = rising_order(self._groups), np.bincount(self._groups)
        return order, np.repeat(np.cumsum(sizes) - sizes, sizes)


def ranking(scores: Floats) -> tuple[Ints, Ints]:
    """The items from the highest score down, and the place of the last at each threshold."""
    order = rising_order(scores)[::-1]
    ranked = scores[order]
    return order, np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True) & (ranked > -np.inf))


def as_score(threshold: float, scores: Floats) -> Any:
    """A threshold at these scores' own precision, since float32 0.7 is under 0.7."""
    with np.errstate(over="ignore"):
        return scores.dtype.type(threshold)


def weights_of(scores: LabelledScores) -> Floats:
    return np.ones(len(scores.values)) if scores.weights is None else scores.weights


def totals(codes: Ints, amount: Floats, size: int = 0) -> Floats:
    """The sum of `amount` for each code, and for at least `size` of them."""
    return np.bincount(codes, amount, minlength=size).astype(float, copy=False)


@dataclass(frozen=True)
class Work:
    """Entries from the highest score down, of which `ends` has the last at each threshold.

    An entry stands for `repeats` independent items. `people` has the right and the wrong positive
    calls that a rater makes on each; without it, people are taken to be always right. `unseen` is
    the weight of the largest item or group that the sample may have failed to meet.
    """

    positive: Floats
    weight: Floats
    ends: Ints
    grouping: Grouping
    repeats: Floats | float = 1
    people: tuple[Floats, Floats] | None = None
    unseen: float = 0

    def at(self, row: int | None, acted: Floats, left: Floats) -> Floats:
        """Each entry's `acted` value where the model acts at `row`, and its `left` value if not."""
        last = -1 if row is None else self.ends[row]
        return np.where(np.arange(len(acted)) <= last, acted, left)

    def means(self, acted: Floats, left: Floats) -> Floats:
        """The mean over items of `at`, at every row."""
        gained = np.cumsum((acted - left) * self.repeats)[self.ends]
        return np.asarray(
            (np.sum(left * self.repeats) + gained) / np.sum(self.weight * self.repeats)
        )

    def mean(self, values: Floats, span: tuple[float, float], confidence: float) -> Estimate:
        """The mean over items of a value that, for each, lies within `span`."""
        sums, totals = map(self.grouping.totals, (values, self.weight))
        return bounded_mean(sums, totals, span, confidence, self.repeats, self.unseen)


class Sums:
    """An entry for each item, or each stretch of scores, from the highest score down.

    `hits` and `misses` are its positive and negative weight. Take each group's hits so far and its
    misses so far: `hits_hits`, `misses_misses` and `hits_misses` are what the entry adds to the
    sums of their products over groups. `hits_by_whole` and `weight_by_whole` are its amounts, each
    times all that its group has. `group_so_far` is the heaviest of its groups, so far; and
    `group_hits` and `group_weight` are the most that they have in all.

    `classes` and `sizes` describe the whole sample. `sizes` is None where there are no groups.
    """

    classes: WeightClasses
    sizes: GroupSizes | None
    items: Floats
    positive_items: Floats
    hits: Floats
    misses: Floats
    hits_hits: Floats
    misses_misses: Floats
    hits_misses: Floats
    hits_by_whole: Floats
    weight_by_whole: Floats
    group_so_far: Floats
    group_hits: Floats
    group_weight: Floats

    def of_ratio(self) -> tuple[Floats, ...]:
        """The five that a `Ratio` adds up."""
        return self.hits, self.misses, self.hits_hits, self.misses_misses, self.hits_misses

    def work(self, ends: Ints) -> Work:
        """The items, to put prices on."""
        raise CrywolfError(
            "Prices on weighted or grouped items need every item in memory.",
            "Give the costs to curve or threshold, which then read them.",
        )


class ItemSums(Sums):
    """Items from the highest score down. `positive` is the part of each `weight` that is so."""

    def __init__(
        self, scores: Floats, positive: Floats, weight: Floats, groups: Ints | None
    ) -> None:
        self._weight, self._grouping = weight, (grouping := Grouping(groups))
        self.hits, self.misses = positive, weight - positive
        self.items, self.positive_items = np.broadcast_to(1.0, len(weight)), positive / weight
        self.classes = WeightClasses.of(scores, self.hits > self.misses, weight)
        self.sizes = None if groups is None else GroupSizes.of(groups, weight)
        hits, misses = grouping.running(self.hits), grouping.running(self.misses)
        self.hits_hits, self.misses_misses = hits.growth(hits), misses.growth(misses)
        self.hits_misses, self.group_so_far = hits.growth(misses), hits.so_far + misses.so_far
        self.group_hits, self.group_weight = (
            grouping.for_items(grouping.totals(each)) for each in (positive, weight)
        )
        self.hits_by_whole = positive * self.group_hits
        self.weight_by_whole = weight * self.group_weight

    def work(self, ends: Ints) -> Work:
        return Work(self.hits, self._weight, ends, self._grouping)


class Design:
    """`ends` is the last of the `sums` at each of the `thresholds`. Each ratio has as many."""

    def __init__(self, sums: Sums, ends: Ints, thresholds: Floats) -> None:
        self._sums, self._ends, self._thresholds = sums, ends, thresholds

    def work(self) -> Work:
        """The items, to put prices on."""
        return replace(self._sums.work(self._ends), unseen=float(self.prevalence.unseen_miss))

    @cached_property
    def precision(self) -> Ratio:
        a, b, aa, bb, ab = map(self._so_far, self._sums.of_ratio())
        up, down = self._unseen_alarms()
        return Ratio(a, b, aa, bb, ab, up, down)

    @cached_property
    def recall(self) -> Ratio:
        sums = self._sums
        unseen, anywhere = self._unseen_positive(self._thresholds), self._unseen_positive(-np.inf)
        return self._part_above(sums.hits, sums.hits_hits, sums.hits_by_whole, unseen, anywhere)

    @cached_property
    def share(self) -> Ratio:
        sums = self._sums
        unseen = self._unseen_item(self._thresholds)
        amount, anywhere = sums.hits + sums.misses, self.prevalence.unseen_miss
        return self._part_above(amount, self._growth, sums.weight_by_whole, unseen, anywhere)

    @cached_property
    def prevalence(self) -> Ratio:
        a, b, aa, bb, ab = (np.asarray(part.sum()) for part in self._sums.of_ratio())
        heaviest = self._unseen_item(-np.inf)
        return Ratio(a, b, aa, bb, ab, heaviest, heaviest)

    def ratios_at(self, row: int | None, threshold: float) -> tuple[Ratio, Ratio, Ratio]:
        """Precision, recall and share for a fixed `threshold`, whose last alarm is at `row`."""
        if row is None:
            return Ratio.of_trials(0, 0), _none_of(self.recall[0]), _none_of(self.share[0])
        weights = np.diff(self.precision.hits + self.precision.misses, prepend=0)
        rounded = min(threshold, float(self._thresholds[row]))  # As float32 scores compare it.
        gap = self._sums.classes.gap(rounded, self._thresholds, weights)[1]
        either = replace(gap, hit=np.maximum(gap.hit, gap.miss))
        return (
            gap.widen(self.precision[row], misses_are_alarms=True),
            gap.widen(self.recall[row], misses_are_alarms=False),
            either.widen(self.share[row], misses_are_alarms=False),
        )

    def assumptions(self) -> list[str]:
        """What was read into the weights. No sample can prove it, so a result should say it."""
        if (reading := self._sums.classes.reading) is None:
            return []
        return [
            f"The weights follow {reading}, so the sample is taken to have been drawn that way. If "
            "another rule chose the lighter items, heavy errors may have gone unseen."
        ]

    def caveats(self, verdict: Verdict | None) -> list[str]:
        """The assumptions of a goal that is met, or what weights leave open; and the cure."""
        weights, assumed = self._sums.classes.weights, self.assumptions()
        cure = (
            "in place of weights give every item of the pool a row, with a blank label where it "
            f"has none, and use {naming('stratum')} or {option('random_rows', 'COLUMN=VALUE')}."
        )
        if verdict is Verdict.MET and assumed:
            return [*assumed, f"To rule that out, {cure}"]
        if verdict is Verdict.UNDECIDED and not assumed and weights.max() > _UNEVEN * weights.min():
            return [
                "The weights do not say how many alarms lie among the heavy items, so room is left "
                f"for heavy errors that the sample did not meet. To close it, {cure}"
            ]
        return []

    def _unseen_alarms(self) -> list[Floats]:
        """A real one and a false one, at each row."""
        sums, items = self._sums, self._so_far(self._sums.items)
        weights = [
            sums.classes.ceiling(self._thresholds, positive=side, items=items)
            for side in (True, False)
        ]
        if sums.sizes is None:
            return weights
        squares, by_whole = map(self._so_far, (self._growth, sums.weight_by_whole))
        seen = np.maximum.accumulate(sums.group_so_far)[self._ends]
        return [np.maximum(seen, sums.sizes.unseen(x, items, squares, by_whole)) for x in weights]

    def _unseen_positive(self, above: Floats | float) -> Floats:
        sums, items = self._sums, self._sums.positive_items.sum()
        weight = sums.classes.ceiling(above, positive=True, items=items)
        if sums.sizes is None:
            return weight
        squares = sums.hits_hits.sum()
        unseen = sums.sizes.unseen(weight, items, squares, squares + sums.hits_misses.sum())
        return np.asarray(np.maximum(sums.group_hits.max(), unseen))

    def _unseen_item(self, above: Floats | float) -> Floats:
        sums, items = self._sums, self._sums.items.sum()
        weight: Floats = np.maximum(
            *(sums.classes.ceiling(above, positive=side, items=items) for side in (True, False))
        )
        if sums.sizes is None:
            return weight
        return np.maximum(sums.sizes.heaviest, sums.sizes.unseen(weight, items, 1, 1))

    @property
    def _growth(self) -> Floats:
        """What each entry adds to the sum over groups of the square of their weight so far."""
        return self._sums.hits_hits + self._sums.misses_misses + 2 * self._sums.hits_misses

    def _so_far(self, amount: Floats) -> Floats:
        return np.cumsum(amount)[self._ends]

    def _part_above(
        self, amount: Floats, growth: Floats, by_whole: Floats, above: Floats, below: Floats
    ) -> Ratio:
        """The part of `amount` at or above each row, with an unseen unit `above` and `below`."""
        above_squared = self._so_far(growth)
        return Ratio(
            hits=self._so_far(amount),
            misses=_from_the_end(amount)[self._ends + 1],
            hits_squared=above_squared,
            misses_squared=_from_the_end(2 * by_whole - growth)[self._ends + 1],
            hits_by_misses=np.maximum(self._so_far(by_whole) - above_squared, 0),
            unseen_hit=above,
            unseen_miss=below,
        )


def _from_the_end(amount: Floats) -> Floats:
    """The sum from each entry to the last, with a zero for "past the end"."""
    return np.append(np.cumsum(amount[::-1])[::-1], 0.0)


def _none_of(ratio: Ratio) -> Ratio:
    """The same whole, with every hit a miss."""
    zero, whole = np.zeros(()), ratio.hits + ratio.misses
    squares = ratio.hits_squared + ratio.misses_squared + 2 * ratio.hits_by_misses
    return Ratio(zero, whole, zero, squares, zero, ratio.unseen_hit, ratio.unseen_miss)


@dataclass(frozen=True)
class Parts:
    """Each array and ratio has an entry for each part. `missed` is a share of a known pool."""

    labels: Ints
    alarms: Ints
    precision: Ratio
    recall: Ratio
    missed: Ratio | None = None

    @classmethod
    def of(cls, scores: LabelledScores, threshold: float | None, part: Ints, parts: int) -> Self:
        """Measure `threshold` on the items of each `part`, a code below `parts`."""
        cut = as_score(1 if threshold is None else threshold, scores.values)
        acts = scores.values >= cut
        labels, alarms = (np.bincount(each, minlength=parts) for each in (part, part[acts]))
        hit = acts & scores.is_positive
        if scores.weights is None and scores.groups is None:
            hits, positives = (
                np.bincount(part[x], minlength=parts) for x in (hit, scores.is_positive)
            )
            return cls(
                labels, alarms, Ratio.of_trials(hits, alarms), Ratio.of_trials(hits, positives)
            )
        weight = weights_of(scores)
        units = np.arange(len(part)) if scores.groups is None else scores.groups
        keys, unit = np.unique(units.astype(np.int64) * parts + part, return_inverse=True)
        sizes = None if scores.groups is None else GroupSizes.of(unit, weight)
        whole = totals(unit, weight)

        def by_part(amount: Floats) -> Floats:
            return totals(keys % parts, amount, parts)

        def ratio(counted: Bools, *unseen: Floats) -> Ratio:
            hits, misses = totals(unit, weight * hit), totals(unit, weight * (counted & ~hit))
            a, b, aa, bb, ab = map(by_part, (hits, misses, hits**2, misses**2, hits * misses))
            if sizes is not None:
                seen = _largest(keys % parts, hits + misses, parts)
                sums = totals(part, counted * 1.0, parts), aa + bb + 2 * ab
                by_whole = by_part((hits + misses) * whole)
                unseen = tuple(np.maximum(seen, sizes.unseen(x, *sums, by_whole)) for x in unseen)
            return Ratio(a, b, aa, bb, ab, unseen[0], unseen[1])

        real, false, missed, *gaps = _unseen_by_part(scores, weight, float(cut), part, parts)
        return cls(
            labels,
            alarms,
            Gap(*gaps).widen(ratio(acts, real, false), misses_are_alarms=True),
            Gap(*gaps).widen(ratio(scores.is_positive, real, missed), misses_are_alarms=False),
        )


def _unseen_by_part(
    scores: LabelledScores, weight: Floats, threshold: float, part: Ints, parts: int
) -> Floats:
    """For each part: an unseen real alarm's, false alarm's and miss's weight, then its `Gap`."""
    family = _families(weight, part, parts)
    found, order = np.ones((6, family.max() + 1)), rising_order(family[part])
    for items in np.split(order, np.flatnonzero(np.diff(family[part][order])) + 1):
        values, positive = scores.values[items], scores.is_positive[items]
        classes = WeightClasses.of(values, positive, weight[items])
        lowest, gap = classes.gap(threshold, values, weight[items])
        alarms = int(np.count_nonzero(values >= lowest))
        real, false = (classes.ceiling(lowest, positive=x, items=alarms) for x in (True, False))
        missed = classes.ceiling(-np.inf, positive=True, items=positive.sum())
        found[:, family[part[items[0]]]] = real, false, missed, gap.weight, gap.hit, gap.miss
    return found[:, family]


def _families(weight: Floats, part: Ints, parts: int) -> Ints:
    """A code for parts that are linked by the weights that they share, and so by one design.

    A part may lack its family's heavy items by chance. One that shares no weight was sampled apart.
    """
    from scipy.sparse import coo_array, csgraph  # It adds to the start of every command.

    kinds = weight_class(weight)
    number = int(kinds.max()) + 1
    kind, holder = np.divmod(np.unique(kinds * parts + part), parts)
    graph = coo_array((np.ones(len(kind)), (holder, parts + kind)), shape=(parts + number,) * 2)
    return np.asarray(csgraph.connected_components(graph, directed=False)[1][:parts])


def _largest(codes: Ints, values: Floats, size: int) -> Floats:
    largest = np.zeros(size)
    np.maximum.at(largest, codes, values)
    return largest
