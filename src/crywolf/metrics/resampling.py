"""A paired bootstrap of many models' bounded F1, cheap enough for millions of items.

Groups are dealt into a few hundred piles, and piles are resampled. Every model sees the same
resamples, and picks its best threshold afresh in each.
"""

import numpy as np

from crywolf.metrics.bounded import Target
from crywolf.results.arrays import Floats
from crywolf.tables.scores import LabelledScores

_PILES = 200
_RESAMPLES = 2000


class Resamples:
    """The resamples of one set of labelled items. They are seeded, so a result repeats."""

    def __init__(self, items: LabelledScores) -> None:
        rng = np.random.default_rng(0)
        units = np.arange(len(items.values)) if items.groups is None else items.groups
        self._piles = min(_PILES, int(units.max()) + 1)
        pile = rng.permutation(int(units.max()) + 1)[units] % self._piles
        self._cell, self._weights = 2 * pile + items.is_positive, items.weights
        even = np.full(self._piles, 1 / self._piles)
        self._times = rng.multinomial(self._piles, even, size=_RESAMPLES).astype(float)
        by_cell = np.bincount(self._cell, self._weights, minlength=2 * self._piles)
        self._positives = self._times @ by_cell[1::2]

    def best(self, scores: Floats, thresholds: Floats, target: Target) -> Floats:
        """In each resample, the best bounded F1 among the descending `thresholds`."""
        above = np.flatnonzero(scores >= thresholds[-1])
        band = len(thresholds) - np.searchsorted(thresholds[::-1], scores[above], side="right")
        cells = np.bincount(
            self._cell[above] * len(thresholds) + band,
            None if self._weights is None else self._weights[above],
            minlength=2 * self._piles * len(thresholds),
        )
        sums = self._times @ cells.reshape(self._piles, 2, -1).cumsum(axis=2).reshape(
            self._piles, -1
        )
        wrong, right = np.split(sums, 2, axis=1)
        precision = right / np.maximum(right + wrong, 1e-300)
        recall = right / np.maximum(self._positives[:, None], 1e-300)
        return np.asarray(target.at(precision, recall).max(axis=1))
