"""A ratio of a pool's totals, where each cell's size is known and only its rate is sampled.

This is post-stratification. A ratio is at least r exactly when its top less r times its bottom is
at least zero (Fieller's device), and that is a weighted sum of the cells' rates: see
`stats.contrast`. New items fill the cells a little differently, which adds a variance of its own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from crywolf.results.arrays import Bools, Floats
from crywolf.stats.contrast import Contrast
from crywolf.stats.intervals import Ratio, Rows

_MANY = 1e8
"""A stratum of so many trials adds a normal error of a fixed size to a contrast."""
_STEPS = 3
"""Secant steps to a bound on a ratio whose bottom is estimated too. They settle it to 1e-4."""


@dataclass(frozen=True)
class Cells:
    """Parts of a pool, along the last axis of `sizes`, with a `guess` at their positive rates.

    `seen` and `trials` have a further axis, for negatives and then positives: the independent
    trials from which a lower bound on that label's rate may be taken. `design_effect` is that of
    the pool's own groups.
    """

    sizes: Floats
    guess: Floats
    seen: Floats
    trials: Floats
    design_effect: float = 1

    def __getitem__(self, rows: Rows) -> Self:
        rows = rows[-1] if isinstance(rows, tuple) else rows
        arrays = self.sizes, self.guess, self.seen, self.trials
        sizes, guess, seen, trials = (each[rows] for each in arrays)
        return type(self)(sizes, guess, seen, trials, self.design_effect)


@dataclass(frozen=True, kw_only=True)
class PooledRatio(Ratio):
    """`top` and `bottom` are what a negative and a positive of each cell add to the two totals.

    Here 1,000 alarms are all labelled, and 10 of 300 others:

    >>> seen = np.array([[50.0, 950], [8, 2]])
    >>> trials = np.array([[1000.0, 1000], [10, 10]])
    >>> cells = Cells(np.array([1000.0, 300]), np.array([0.95, 0.2]), seen, trials)
    >>> PooledRatio.of(cells, top=[0, 1], bottom=1).estimate(0.95, if_none="").as_percent()
    '77.7% (72.3% to 86.3%)'
    """

    cells: Cells
    top: Floats
    bottom: Floats

    @classmethod
    def of(cls, cells: Cells, *, top: ArrayLike, bottom: ArrayLike) -> Self:
        shape = cells.sizes.shape[-1], 2
        top, bottom = (np.broadcast_to(np.asarray(x, float), shape) for x in (top, bottom))
        hits, misses = (
            np.sum(cells.sizes * _mean(each, cells.guess), axis=-1) for each in (top, bottom - top)
        )
        zero = np.zeros(())
        return cls(hits, misses, zero, zero, zero, zero, zero, cells=cells, top=top, bottom=bottom)

    def __getitem__(self, rows: Rows) -> Self:
        return self.of(self.cells[rows], top=self.top, bottom=self.bottom)

    def flipped(self) -> Self:
        return self.of(self.cells, top=self.bottom - self.top, bottom=self.bottom)

    def p_value(self, floor: float) -> Floats:
        contrast, least = self._contrast(floor)
        return np.where(self.hits > 0, contrast.p_value(-least), 1.0)

    def shows(self, floor: float, risk: float | Floats) -> Bools:
        if not self.hits.ndim:
            return np.asarray(self.p_value(floor) <= risk)
        shown = self.hits > floor * (self.hits + self.misses)
        rows = np.flatnonzero(shown)
        shown[rows] = self[rows].p_value(floor) <= np.broadcast_to(risk, shown.shape)[rows]
        return shown

    def low(self, risk: float | Floats) -> Floats:
        def margin(floor: Floats | float) -> Floats:
            contrast, least = self._contrast(floor)
            return np.asarray(least + contrast.low(risk))

        if (self.bottom[:, 0] == self.bottom[:, 1]).all():
            whole = np.maximum(self.hits + self.misses, 1e-300)
            return np.where(self.hits > 0, (margin(0) / whole).clip(0, 1), 0.0)
        before, now = np.zeros(self.hits.shape), np.ones(self.hits.shape)
        was = margin(before)
        possible = (was > 0) & (self.hits > 0)
        for _ in range(_STEPS + 1):
            left = margin(now)
            step = np.divide(now - before, left - was, out=np.zeros(now.shape), where=left != was)
            before, was, now = now, left, np.asarray(np.clip(now - left * step, 0, 1))
        return np.where(possible, now, 0.0)

    def as_trials(self) -> tuple[Floats, Floats]:
        """Plain trials with the same mean and variance, after one more of the heaviest misses."""
        contrast, _ = self._contrast(np.nan_to_num(self.value), every_cell=True)
        weights, seen, trials = (
            x[..., :-1] for x in (contrast.weights, contrast.hits, contrast.trials)
        )
        steps = np.where(trials > 0, weights, 0) / (trials + 1)
        heaviest = np.arange(steps.shape[-1]) == steps.argmax(axis=-1)[..., None]
        trials = np.maximum(trials + heaviest, 1e-300)
        rates, values = seen / trials, self._values(np.nan_to_num(self.value))
        positive = np.where(values[..., 1] >= values[..., 0], rates, 1 - rates)
        top, bottom = (
            np.sum(self.cells.sizes * _mean(x, positive), axis=-1) for x in (self.top, self.bottom)
        )
        spread = np.sum(weights**2 * rates * (1 - rates) / np.maximum(trials, 1), axis=-1)
        spread += contrast.weights[..., -1] ** 2 / (4 * _MANY)
        size = np.divide(top * (bottom - top), spread, out=np.ones(top.shape), where=spread > 0)
        hits = np.where(top > 0, size * top / np.maximum(bottom, 1e-300), 0.0)
        return hits, np.maximum(size - hits - 1, 0)

    def _values(self, floor: Floats | float) -> Floats:
        return np.asarray(self.top - np.asarray(floor)[..., None, None] * self.bottom)

    def _contrast(
        self, floor: Floats | float, *, every_cell: bool = False
    ) -> tuple[Contrast, Floats]:
        """The top less `floor` times the bottom, as a contrast and what to add to it.

        Each cell has the rate of its better label. The last stratum is the cells' own variation.
        """
        cells, values = self.cells, self._values(floor)
        worse, gain = values.min(axis=-1), np.abs(values[..., 1] - values[..., 0])
        seen, trials = (
            np.where(values[..., 1] >= values[..., 0], each[..., 1], each[..., 0])
            for each in (cells.seen, cells.trials)
        )
        means = worse + gain * seen / np.maximum(trials, 1e-300)
        counted = cells.sizes * self.bottom.any(axis=-1)
        centre = np.sum(counted * means, axis=-1) / np.maximum(counted.sum(axis=-1), 1e-300)
        variance = cells.design_effect * np.sum(counted * (means - centre[..., None]) ** 2, axis=-1)
        noise = 2 * np.sqrt(variance * _MANY)[..., None]
        matters = (cells.sizes * gain).reshape(-1, gain.shape[-1]).any(axis=0) | every_cell
        weights, seen, trials = (
            np.concatenate([each[..., matters], last + 0 * noise], axis=-1)
            for each, last in ((cells.sizes * gain, noise), (seen, _MANY / 2), (trials, _MANY))
        )
        least = np.sum(cells.sizes * worse, axis=-1) - noise[..., 0] / 2
        return replace(Contrast.of(weights, seen, trials), eased=True), least


def _mean(values: Floats, rate: Floats) -> Floats:
    return np.asarray(values[..., 0] + (values[..., 1] - values[..., 0]) * rate)


def without_overlap(
    hits: Floats, misses: Floats, expected: Floats, like_the_queue: Floats
) -> tuple[Floats, Floats]:
    """Hits and misses for a lower bound on a rate, whether or not some hits belong to a queue.

    A sample of all items holds about `like_the_queue` hits that the queue would have taken, and
    `expected` items that it would not. The rarer label is then taken as a Poisson count, as in a
    Horvitz-Thompson total, at the effective sample size that gives it that variance.

    >>> [round(float(x)) for x in without_overlap(*np.array([[90.0], [10], [50], [50]]))[0]]
    [36]
    """
    excess = np.clip(hits + misses - expected, 0, like_the_queue + 3 * np.sqrt(like_the_queue))
    kept = np.maximum(hits - np.where(misses < hits, excess, like_the_queue), 0)
    whole = np.maximum(kept + misses, 1e-300)
    hidden = np.minimum(like_the_queue / np.maximum(hits, 1), 1)
    of_misses = 1 / np.maximum(1 - hidden * misses / whole, 0.25)
    of_hits = (misses * hits + kept**2) / np.maximum(kept * whole, 1e-300)
    effect = np.where(kept > 0, np.where(misses < hits, of_misses, of_hits), 1)
    return kept / effect, misses / effect
