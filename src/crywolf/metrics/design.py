"""How weights and groups widen the uncertainty at every threshold."""

from functools import cached_property

import numpy as np

from crywolf.metrics.ratios import Ratio
from crywolf.metrics.running import Grouping, Running
from crywolf.metrics.work import Work
from crywolf.results.arrays import Floats, Ints


class Design:
    """Items from the highest score down: their positive weight, whole weight and group.

    `ends` is the last item at each threshold, and each ratio has an entry for each threshold.
    """

    def __init__(self, positive: Floats, weight: Floats, groups: Ints | None, ends: Ints) -> None:
        self._positive, self._weight, self._ends = positive, weight, ends
        self._grouping, self._grouped = Grouping(groups), groups is not None

    def work(self) -> Work:
        """The items, to put prices on."""
        return Work(self._positive, self._weight, self._ends, self._grouping)

    @cached_property
    def precision(self) -> Ratio:
        at = self._ends
        hits = self._grouping.running(self._positive)
        misses = self._grouping.running(self._weight - self._positive)
        heaviest_group = np.maximum.accumulate(hits.so_far + misses.so_far)[at]
        heaviest_positive = np.maximum.accumulate(self._as_positive)[at]
        return Ratio(
            hits=np.cumsum(hits.step)[at],
            misses=np.cumsum(misses.step)[at],
            hits_squared=hits.times(hits)[at],
            misses_squared=misses.times(misses)[at],
            hits_by_misses=hits.times(misses)[at],
            unseen_hit=np.maximum(heaviest_group * self._grouped, heaviest_positive),
            unseen_miss=np.maximum(heaviest_group, heaviest_positive * self.thinning),
        )

    @cached_property
    def recall(self) -> Ratio:
        return self._part_above(self._positive, self._as_positive)

    @cached_property
    def share(self) -> Ratio:
        return self._part_above(self._weight, self._weight)

    @cached_property
    def prevalence(self) -> Ratio:
        return Ratio.of_units(*map(self._grouping.totals, (self._positive, self._weight)))

    def _part_above(self, amount: Floats, unseen: Floats) -> Ratio:
        """The part of `amount` at or above each row. `unseen` is what each item might have had."""
        at = self._ends
        whole = self._grouping.for_items(self._grouping.totals(amount))
        above = self._grouping.running(amount)
        below = Running(amount[::-1], (whole - above.so_far + amount)[::-1])
        above_squared = above.times(above)[at]
        unseen = np.maximum(unseen, whole.max() * self._grouped)
        # With nothing below a threshold, an unseen miss is as heavy as the lowest item.
        next_item = np.minimum(at + 1, len(amount) - 1)
        return Ratio(
            hits=np.cumsum(amount)[at],
            misses=_from_the_end(np.cumsum(below.step))[at + 1],
            hits_squared=above_squared,
            misses_squared=_from_the_end(below.times(below))[at + 1],
            hits_by_misses=np.maximum(np.cumsum(amount * whole)[at] - above_squared, 0),
            unseen_hit=np.maximum.accumulate(unseen)[at],
            unseen_miss=np.maximum.accumulate(unseen[::-1])[::-1][next_item],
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
        weight, positive = self._weight[:stop], self._positive[:stop] > self._weight[:stop] / 2
        means, rows = [], []
        for side in (positive, ~positive):
            number = np.add.reduceat(side.astype(float), starts)
            rows.append(np.flatnonzero(number))
            means.append(np.add.reduceat(weight * side, starts)[rows[-1]] / number[rows[-1]])
        if not len(rows[0]) or not len(rows[1]):
            return 1.0
        nearest = np.minimum(np.searchsorted(rows[1], rows[0]), len(rows[1]) - 1)
        return float(np.median(means[1][nearest] / means[0]))

    @cached_property
    def _as_positive(self) -> Floats:
        """What each item would weigh if it were positive."""
        return self._positive + (self._weight - self._positive) / self.thinning


def _from_the_end(running: Floats) -> Floats:
    """A sum that ran from the last item, in item order, with a zero for "past the end"."""
    return np.append(running[::-1], 0.0)
