"""How weights and groups widen the uncertainty at every threshold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crywolf.data.scores import LabelledScores
from crywolf.errors import CrywolfError
from crywolf.metrics.bounded import rising_order
from crywolf.metrics.goal import Goal
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import Ratio, bounded_mean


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


def totals(codes: Ints, amount: Floats, size: int = 0) -> Floats:
    """The sum of `amount` for each code, and for at least `size` of them."""
    return np.bincount(codes, amount, minlength=size).astype(float, copy=False)


@dataclass(frozen=True)
class Work:
    """Entries from the highest score down, of which `ends` has the last at each threshold.

    An entry stands for `repeats` independent items. `people` has the right and the wrong positive
    calls that a rater makes on each; without it, people are taken to be always right.
    """

    positive: Floats
    weight: Floats
    ends: Ints
    grouping: Grouping
    repeats: Floats | float = 1
    people: tuple[Floats, Floats] | None = None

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
        return bounded_mean(sums, totals, span, confidence, self.repeats)


class Sums(ABC):
    """An entry for each item, or each stretch of scores, from the highest score down.

    `hits` and `misses` are its positive and negative weight. Take each group's hits so far and its
    misses so far: `hits_hits`, `misses_misses` and `hits_misses` are what the entry adds to the
    sums of their products over groups. `hits_by_whole` and `weight_by_whole` are its amounts, each
    times all that its group has. `group_so_far` is the heaviest of its groups, so far; and
    `group_hits` and `group_weight` are the most that they have in all.
    """

    grouped: bool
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

    @abstractmethod
    def heaviest(self, thinning: float) -> Floats:
        """Each entry's heaviest item, with negative weight divided by `thinning`."""

    @abstractmethod
    def sides(self) -> list[tuple[Floats, Floats]]:
        """The number of each entry's positive items and their weight; then of its negative ones."""

    def work(self, ends: Ints) -> Work:
        """The items, to put prices on."""
        raise CrywolfError(
            "Prices on weighted or grouped items need every item in memory.",
            "Give the costs to curve or threshold, which then read them.",
        )


class Design:
    """`ends` is the last of the `sums` at each threshold. Each ratio has an entry for each."""

    def __init__(self, sums: Sums, ends: Ints) -> None:
        self._sums, self._ends = sums, ends

    def work(self) -> Work:
        """The items, to put prices on."""
        return self._sums.work(self._ends)

    @cached_property
    def precision(self) -> Ratio:
        sums, at = self._sums, self._ends
        heaviest_group = np.maximum.accumulate(sums.group_so_far)[at]
        heaviest_positive = np.maximum.accumulate(sums.heaviest(self.thinning))[at]
        return Ratio(
            hits=np.cumsum(sums.hits)[at],
            misses=np.cumsum(sums.misses)[at],
            hits_squared=np.cumsum(sums.hits_hits)[at],
            misses_squared=np.cumsum(sums.misses_misses)[at],
            hits_by_misses=np.cumsum(sums.hits_misses)[at],
            unseen_hit=np.maximum(heaviest_group * sums.grouped, heaviest_positive),
            unseen_miss=np.maximum(heaviest_group, heaviest_positive * self.thinning),
        )

    @cached_property
    def recall(self) -> Ratio:
        sums = self._sums
        unseen = np.maximum(sums.heaviest(self.thinning), sums.group_hits.max() * sums.grouped)
        return self._part_above(sums.hits, sums.hits_hits, sums.hits_by_whole, unseen)

    @cached_property
    def share(self) -> Ratio:
        sums = self._sums
        growth = sums.hits_hits + sums.misses_misses + 2 * sums.hits_misses
        unseen = np.maximum(sums.heaviest(1), sums.group_weight.max() * sums.grouped)
        return self._part_above(sums.hits + sums.misses, growth, sums.weight_by_whole, unseen)

    @cached_property
    def prevalence(self) -> Ratio:
        sums = self._sums
        parts = sums.hits, sums.misses, sums.hits_hits, sums.misses_misses, sums.hits_misses
        a, b, aa, bb, ab = (np.asarray(part.sum()) for part in parts)
        heaviest = np.asarray(sums.group_weight.max())
        return Ratio(a, b, aa, bb, ab, heaviest, heaviest)

    def _part_above(
        self, amount: Floats, growth: Floats, by_whole: Floats, unseen: Floats
    ) -> Ratio:
        """The part of `amount` at or above each row. `unseen` is what each entry might have had."""
        at = self._ends
        above_squared = np.cumsum(growth)[at]
        # With nothing below a threshold, an unseen miss is as heavy as the lowest item.
        next_entry = np.minimum(at + 1, len(amount) - 1)
        return Ratio(
            hits=np.cumsum(amount)[at],
            misses=_from_the_end(amount)[at + 1],
            hits_squared=above_squared,
            misses_squared=_from_the_end(2 * by_whole - growth)[at + 1],
            hits_by_misses=np.maximum(np.cumsum(by_whole)[at] - above_squared, 0),
            unseen_hit=np.maximum.accumulate(unseen)[at],
            unseen_miss=np.maximum.accumulate(unseen[::-1])[::-1][next_entry],
        )

    @cached_property
    def thinning(self) -> float:
        """How much more a negative weighs than a positive of about the same score.

        It is 100 where one negative in 100 was kept, and 1 where weights follow only the score.
        Each row of positives is paired with the negatives of that row or the nearest one below.
        """
        if not len(self._ends):
            return 1.0
        starts, stop = np.append(0, self._ends[:-1] + 1), self._ends[-1] + 1
        means, rows = [], []
        for side in self._sums.sides():
            number, weight = (np.add.reduceat(each[:stop], starts) for each in side)
            rows.append(np.flatnonzero(number))
            means.append(weight[rows[-1]] / number[rows[-1]])
        if not len(rows[0]) or not len(rows[1]):
            return 1.0
        nearest = np.minimum(np.searchsorted(rows[1], rows[0]), len(rows[1]) - 1)
        return float(np.median(means[1][nearest] / means[0]))


def _from_the_end(amount: Floats) -> Floats:
    """The sum from each entry to the last, with a zero for "past the end"."""
    return np.append(np.cumsum(amount[::-1])[::-1], 0.0)


class ItemSums(Sums):
    """Items from the highest score down. `positive` is the part of each `weight` that is so."""

    def __init__(self, positive: Floats, weight: Floats, groups: Ints | None) -> None:
        self._weight, self._grouping = weight, (grouping := Grouping(groups))
        self.grouped, self.hits, self.misses = groups is not None, positive, weight - positive
        hits, misses = grouping.running(self.hits), grouping.running(self.misses)
        self.hits_hits, self.misses_misses = hits.growth(hits), misses.growth(misses)
        self.hits_misses, self.group_so_far = hits.growth(misses), hits.so_far + misses.so_far
        self.group_hits, self.group_weight = (
            grouping.for_items(grouping.totals(each)) for each in (positive, weight)
        )
        self.hits_by_whole = positive * self.group_hits
        self.weight_by_whole = weight * self.group_weight

    def heaviest(self, thinning: float) -> Floats:
        return self.hits + self.misses / thinning

    def sides(self) -> list[tuple[Floats, Floats]]:
        positive = np.greater(self.hits, self.misses)
        return [(side.astype(float), self._weight * side) for side in (positive, ~positive)]

    def work(self, ends: Ints) -> Work:
        return Work(self.hits, self._weight, ends, self._grouping)


@dataclass(frozen=True)
class Parts:
    """Each array and ratio has an entry for each part."""

    labels: Ints
    alarms: Ints
    precision: Ratio
    recall: Ratio

    @classmethod
    def of(cls, scores: LabelledScores, threshold: float | None, part: Ints, parts: int) -> Self:
        """Measure `threshold` on the items of each `part`, a code below `parts`."""
        with np.errstate(over="ignore"):
            acts = scores.values >= scores.values.dtype.type(1 if threshold is None else threshold)
        labels, alarms = (np.bincount(each, minlength=parts) for each in (part, part[acts]))
        hit = acts & scores.is_positive
        if scores.weights is None and scores.groups is None:
            hits, positives = (
                np.bincount(part[x], minlength=parts) for x in (hit, scores.is_positive)
            )
            return cls(
                labels, alarms, Ratio.of_trials(hits, alarms), Ratio.of_trials(hits, positives)
            )
        weight = np.ones(len(part)) if scores.weights is None else scores.weights
        units = np.arange(len(part)) if scores.groups is None else scores.groups
        keys, unit = np.unique(units.astype(np.int64) * parts + part, return_inverse=True)
        order, ends = ranking(scores.values)
        design = Design(ItemSums((weight * scores.is_positive)[order], weight[order], None), ends)
        as_positive = np.where(scores.is_positive, weight, weight / design.thinning)

        def ratio(counted: Bools, unseen_hit: Floats, unseen_miss: Floats) -> Ratio:
            hits, misses = totals(unit, weight * hit), totals(unit, weight * (counted & ~hit))
            sums = (hits, misses, hits**2, misses**2, hits * misses)
            a, b, aa, bb, ab = (totals(keys % parts, each, parts) for each in sums)
            group = _largest(keys % parts, hits + misses, parts) * (scores.groups is not None)
            up, down = (
                np.maximum(group, _largest(part, x, parts)) for x in (unseen_hit, unseen_miss)
            )
            return Ratio(a, b, aa, bb, ab, up, down)

        precision = ratio(acts, as_positive * acts, as_positive * design.thinning * acts)
        return cls(
            labels, alarms, precision, ratio(scores.is_positive, as_positive * acts, as_positive)
        )

    def floored(self, goal: Goal) -> list[tuple[Ratio, float]]:
        """The ratio for each of the goal's floors, with that floor."""
        return [(getattr(self, name), floor) for name, floor in goal.floors().items()]


def _largest(codes: Ints, values: Floats, size: int) -> Floats:
    largest = np.zeros(size)
    np.maximum.at(largest, codes, values)
    return largest
