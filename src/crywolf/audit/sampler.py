"""Drawing from strata: always the undrawn items with the lowest random numbers."""

import numpy as np

from crywolf.results.arrays import Bools, Floats, Ints


class Sampler:
    """A queue of items for each stratum. It knows nothing of scores or labels.

    `numbers` has each item's random number in [0, 1), and `codes` its stratum, below `strata`.
    `expected` is about how many items will be drawn in all: queues are sorted that far at once.
    """

    def __init__(self, numbers: Floats, codes: Ints, strata: int, *, expected: int) -> None:
        self._numbers, self._codes = numbers, codes
        self.sizes: Ints = np.bincount(codes, minlength=strata)
        self.drawn: Ints = np.zeros(strata, dtype=np.intp)
        self._sort(expected)

    @property
    def left(self) -> Ints:
        """How many items of each stratum are still undrawn."""
        return self.sizes - self.drawn

    def take(self, counts: Ints) -> Ints:
        """Draw so many more items from each stratum, and return their positions."""
        slots, _ = self._next(counts)
        self.drawn = self.drawn + counts
        return self._queue[slots]

    def lowest(self, among: Bools, number: int) -> Ints:
        """Counts for `take` that continue one plain random sample of several strata together."""
        slots, strata = self._next(np.where(among, np.minimum(self.left, number), 0))
        first = np.argsort(self._numbers[self._queue[slots]])[:number]
        return np.bincount(strata[first], minlength=len(self.sizes))

    def depths(self) -> Floats:
        """In each stratum, every item with a number below this is drawn; 1 where all are."""
        slots, strata = self._next(np.minimum(self.left, 1))
        depths = np.ones(len(self.sizes))
        depths[strata] = self._numbers[self._queue[slots]]
        return depths

    def _next(self, counts: Ints) -> tuple[Ints, Ints]:
        """Where in the queue the next items of each stratum are, and the stratum of each."""
        while (self.drawn + counts > self._sorted).any():
            self._sort(2 * max(self._reach, int((self.drawn + counts).max())))
        strata = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(len(strata)) - (np.cumsum(counts) - counts)[strata]
        return (self._starts + self.drawn)[strata] + within, strata

    def _sort(self, reach: int) -> None:
        """Put about the first `reach` items of each stratum in order; the rest are never needed."""
        self._reach = reach
        cutoffs = (reach + 6 * np.sqrt(reach) + 6) / np.maximum(self.sizes, 1)
        near = np.flatnonzero(self._numbers < cutoffs[self._codes])
        near = near[np.argsort(self._numbers[near])]
        self._queue = near[np.argsort(self._codes[near], kind="stable")]
        self._sorted = np.bincount(self._codes[near], minlength=len(self.sizes))
        self._starts = np.cumsum(self._sorted) - self._sorted


def apportion(weights: Floats, drawn: Ints | Floats, left: Ints, number: int) -> Ints:
    """Share out `number` more draws, so that each stratum's total nears its share of `weights`.

    Strata of weight zero get none. One draw at a time gives the same totals as many at once.
    """
    room = np.where(weights > 0, np.minimum(left, number), 0)
    strata = np.repeat(np.arange(len(room)), room)
    within = np.arange(len(strata)) - (np.cumsum(room) - room)[strata]
    claims = weights[strata] / (drawn[strata] + within + 0.5)
    return np.bincount(strata[np.argsort(-claims, kind="stable")[:number]], minlength=len(room))
