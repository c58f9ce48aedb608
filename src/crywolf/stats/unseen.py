"""How large an error a weighted or grouped sample may have failed to meet.

No interval for a mean is valid without some bound on a single unit (Bahadur and Savage, 1956).
`Ratio` imagines one more unit on each side, and this module alone says how large it is.

An unseen item may weigh as much as the heaviest in the sample, wherever that one scores. It is
lighter only where the weights show that they were set by the score or the label. Likewise an unseen
group may be as large as those seen at other scores. Where sizes or weights have a heavy tail, the
unseen unit lies further out in it than any seen.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import Ratio

Number = Floats | float

CLASSES_PER_DOUBLING = 16
"""Weights within about 4% of each other form a class, so that an engine returns few rows."""
_SAME = 1.01  # Weights this close are one weight, rounded in two ways.
_ENRICHMENT = 2
"""An unseen group allows for large groups being so many times as common in a sum as elsewhere.

On the tuning populations of `benchmarks.designs`, 4 and 10 were no safer and met fewer goals.
"""
_BEYOND = 3
"""A tail is followed to the largest of so many times the units that were counted.

In lists of alarms with Pareto sizes of index 1.2, 1 gave a wrong `met` in up to 21% of runs and 2
in up to 7%. `benchmarks.designs` measures it on other tails.
"""
_TAIL = 20  # Hill's estimator reads a tail from so many of the largest units.


@dataclass(frozen=True)
class Gap:
    """The scores between a fixed threshold and the sample's lowest alarm.

    A heavier stratum may begin anywhere in there, unseen, with positives `hit` and negatives `miss`
    times as heavy. But the gap is taken to hold no more than the `weight` of an equal stretch just
    above it, which is next to nothing where the strata part at the threshold itself.
    """

    weight: Number
    hit: Number
    miss: Number

    def widen(self, ratio: Ratio, *, misses_are_alarms: bool) -> Ratio:
        """Precision, or a ratio such as recall whose misses lie under the threshold."""
        up, down = ratio.unseen_hit, ratio.unseen_miss
        if misses_are_alarms:
            down = np.clip(self.weight, down, down * self.miss)
        return replace(ratio, unseen_hit=np.clip(self.weight, up, up * self.hit), unseen_miss=down)


@dataclass(frozen=True)
class WeightClasses:
    """An entry for each class of weight and each label that it holds.

    `weights` has the heaviest of its `items`. `lows` and `highs` are their extreme scores, or
    infinity and minus infinity where none has a score.
    """

    positive: Bools
    items: Ints
    weights: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Bools, weights: Floats) -> Self:
        codes = 2 * weight_class(weights) + positive
        heaviest, lows, highs = np.full((3, codes.max() + 1), -np.inf)
        scores = np.where(np.isfinite(scores), scores, np.nan).astype(float, copy=False)
        for largest, values in ((heaviest, weights), (lows, -scores), (highs, scores)):
            np.fmax.at(largest, codes, values)
        held = np.flatnonzero(heaviest > 0)
        return cls(
            held % 2 == 1, np.bincount(codes)[held], heaviest[held], -lows[held], highs[held]
        )

    def ceiling(self, thresholds: ArrayLike, *, positive: bool, items: Number = 0) -> Floats:
        """The most that an unseen item with this label weighs, at or above each threshold.

        It is to join a sum over so many `items`. Here negatives were thinned, and then an old rule
        set the weights:

        >>> scores, labels = np.arange(4.0), np.array([False, True, False, True])
        >>> thinned = WeightClasses.of(scores, labels, np.array([50.0, 1, 50, 1]))
        >>> [float(thinned.ceiling(3, positive=side)) for side in (True, False)]
        [1.0, 50.0]
        >>> old_rule = WeightClasses.of(scores, labels, np.array([1.0, 50, 1, 1]))
        >>> [float(old_rule.ceiling(3, positive=side)) for side in (True, False)]
        [50.0, 50.0]
        """
        if self.weights.min() == self.weights.max():
            return np.full(np.broadcast(thresholds, items).shape, self.weights[0])
        thinning = self._thinning
        classes = self._unthinned(thinning)
        order, cuts = classes._cuts()
        if thinning == 1:  # A stratum that shows no item with this label may have thinned them.
            cuts &= np.logical_or.accumulate(self.positive[order] == positive)
        lows = np.minimum.accumulate(self.lows[order])[:-1][cuts[:-1]]
        # A light miss would not offset the luck of a few heavy hits.
        heavier = 1 if positive else max(thinning, 1)
        steps = classes.weights[order][np.append(cuts[:-1], True)] * heavier
        step = np.searchsorted(-lows, -np.asarray(thresholds, dtype=float))
        falling = order[::-1]
        beyond = _beyond(classes.weights[falling], self.items[falling], items / self.items.sum())
        return np.asarray(steps[step] * np.where(step == len(lows), beyond, 1))

    def gap(self, threshold: float, scores: Floats, weights: Floats) -> tuple[float, Gap]:
        """The lowest of these `scores` that reaches a fixed `threshold`, and what lies between."""
        lowest = float(scores[scores >= np.float64(threshold)].min(initial=np.inf))
        hit, miss = (self.ceiling([lowest, threshold], positive=side) for side in (True, False))
        mirrored = (scores > lowest) & (scores <= np.float64(2 * lowest - threshold))
        return lowest, Gap(weights[mirrored].sum(), hit[1] / hit[0], miss[1] / miss[0])

    @property
    def reading(self) -> str | None:
        """What the weights were taken to follow, where that makes any unseen item lighter."""
        if self._thinning != 1:
            return "the label and the score" if self._cut_anywhere else "the label"
        return "the score" if self._cut_anywhere else None

    @property
    def _cut_anywhere(self) -> bool:
        return bool(self._unthinned(self._thinning)._cuts()[1][:-1].any())

    def _cuts(self) -> tuple[Ints, Bools]:
        """The entries from the lightest up, and after which all the rest are heavier and lower."""
        order = np.argsort(self.weights)
        weights, lowest = self.weights[order], np.minimum.accumulate(self.lows[order])
        highest = np.maximum.accumulate(self.highs[order][::-1])[::-1]
        apart = (weights[1:] > _SAME * weights[:-1]) & (highest[1:] < lowest[:-1])
        return order, np.append(apart, True)

    @property
    def _follow_the_score(self) -> bool:
        order, cuts = self._cuts()
        weights = self.weights[order]
        return bool(cuts[:-1][weights[1:] > _SAME * weights[:-1]].all())

    @cached_property
    def _thinning(self) -> float:
        """What a negative weighs over a positive of the same score, where that explains it all."""
        if self._follow_the_score or self.positive.all() or not self.positive.any():
            return 1.0
        ratio = float(self.weights[~self.positive].min() / self.weights[self.positive].min())
        return ratio if self._unthinned(ratio)._follow_the_score else 1.0

    def _unthinned(self, thinning: float) -> Self:
        return replace(self, weights=self.weights / np.where(self.positive, 1, thinning))


def weight_class(weights: Floats) -> Ints:
    """Codes from zero, the heaviest first."""
    return np.asarray(np.rint(np.log2(weights.max() / weights) * CLASSES_PER_DOUBLING), np.intp)


@dataclass(frozen=True)
class GroupSizes:
    """Falling `sizes` in items, the `number` of groups of each, and the `heaviest` one's weight."""

    sizes: Floats
    number: Floats
    heaviest: float

    @classmethod
    def of(cls, groups: Ints, weights: Floats) -> Self:
        number = np.bincount(np.bincount(groups)).astype(float)
        sizes = np.flatnonzero(number[1:])[::-1] + 1
        return cls(sizes.astype(float), number[sizes], float(np.bincount(groups, weights).max()))

    def unseen(self, weight: Floats, items: Number, squares: Number, by_whole: Number) -> Floats:
        """What an unseen group of items of this `weight` could add to a sum over so many `items`.

        `squares` adds up the square of each group's part in the sum, and `by_whole` that part times
        the group's whole weight. Their ratio is 1 for copies, which all count or all do not, and
        far less for an author's unrelated posts.

        >>> sizes = GroupSizes.of(np.repeat(np.arange(100), 8), np.ones(800))
        >>> sizes.unseen(np.ones(2), 80, squares=np.array([640, 160]), by_whole=640).tolist()
        [8.0, 2.0]
        """
        concentration = np.where(np.greater(squares, 0), squares / np.maximum(by_whole, 1e-300), 1)
        touched = np.minimum(np.maximum(items, 1) / (self.sizes @ self.number) / concentration, 1)
        size = self._within(_ENRICHMENT * touched)
        largest = np.minimum(weight * concentration * size, self.heaviest)
        return np.asarray(np.maximum(largest * _beyond(self.sizes, self.number, touched), weight))

    def _within(self, part: Floats) -> Floats:
        """The largest size that this `part` of the items in groups at least so large would fill."""
        held = np.cumsum(self.sizes * self.number)
        first = np.searchsorted(-self.sizes / held, -part)
        whole, partly = np.append(self.sizes, 0)[first], part * np.append(0, held)[first]
        return np.asarray(np.maximum(whole, partly))


def _beyond(falling: Floats, number: Floats | Ints, counted: Number) -> Floats:
    """How many times the largest value an unseen one may be, where this part of all is `counted`.

    The largest of n values grows as n to the extreme value index: here Hill's (1975), up to 1.
    """
    ranks = np.arange(1, min(_TAIL, number.sum() // 2) + 2)
    top = np.log(falling[np.searchsorted(np.cumsum(number), ranks)])
    index = min(float(np.sum(top - top[-1]) / max(len(top) - 1, 1)), 1.0)
    return np.asarray(np.maximum(_BEYOND * counted, 1) ** index)
