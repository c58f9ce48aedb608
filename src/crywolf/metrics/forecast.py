"""How many more labels would probably settle an undecided goal.

This is advice, not a promise. It draws populations that could have given the sample, adds labels
from each, and runs the real tests on the result.
"""

import math

import numpy as np

from crywolf.metrics.certify import goal_tests
from crywolf.metrics.counts import Counts
from crywolf.metrics.goal import Goal
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.intervals import Ratio

_FUTURES = 200
_PROBABLY = 0.85  # Futures drawn from one noisy sample are sharper than real ones.
_MOST_GROWTH = 10_000


def labels_needed(goal: Goal, counts: Counts, closest: int) -> int:
    """More labels that would give a verdict in most futures. `closest` is the hopeful row."""
    cells = _cells(goal, counts, closest)
    rng = np.random.default_rng(0)
    rates = rng.gamma(cells + _doubt(cells), size=(_FUTURES, *cells.shape))
    rates *= cells.sum() / rates.sum(axis=(1, 2), keepdims=True)
    too_few, enough = 1.0, float(counts.items * _MOST_GROWTH)
    while enough / too_few > 1.1:
        more = math.sqrt(too_few * enough)
        future = cells + rng.poisson(rates * more / counts.items)
        if _settled(goal, counts, future, growth=1 + more / counts.items) >= _PROBABLY:
            enough = more
        else:
            too_few = more
    step = 10 ** max(0, math.floor(math.log10(enough)) - 1)
    return int(math.ceil(enough / step) * step)


def _settled(goal: Goal, counts: Counts, future: Floats, *, growth: float) -> float:
    """The share of futures with a verdict."""
    # Levels change slowly with size, so a few sizes serve every step of the search.
    tests = goal_tests(goal, counts, growth=4 ** round(math.log(growth, 4)))
    hits, misses = np.moveaxis(np.cumsum(future, axis=-1), 1, 0)
    precision = Ratio.of_trials(hits[:, :-1], (hits + misses)[:, :-1])
    recall = Ratio.of_trials(hits[:, :-1], hits[:, -1:])
    met = tests.certified(precision, recall).any(axis=-1)
    return float(np.mean(met | tests.refuted(precision, recall)))


def _cells(goal: Goal, counts: Counts, closest: int) -> Floats:
    """Positives and negatives in a few dozen bands of score, and last among unscored items.

    Weighted or grouped items are scaled to the number of plain items that they are worth.
    """
    rows = _band_ends(goal, counts, closest)
    hits = np.diff(counts.true_alarms[rows], prepend=0, append=counts.positives)
    totals = np.diff(counts.alarms[rows], prepend=0, append=counts.total)
    cells = np.maximum([hits, totals - hits], 0)
    if counts.design is None:
        return np.asarray(cells)
    ratios = {"precision": counts.precision(closest), "recall": counts.recall(closest)}
    worth = [
        max(float(np.add(*ratio.as_trials())), 1) / float(ratio.hits + ratio.misses)
        for name, ratio in ratios.items()
        if name in goal.floors() and ratio.hits + ratio.misses > 0
    ]
    return np.asarray(cells * min(worth, default=counts.items / counts.total))


def _band_ends(goal: Goal, counts: Counts, closest: int) -> Ints:
    last = len(counts.thresholds) - 1
    if last < 12:
        return np.arange(last + 1)
    by_rank = np.geomspace(1, last + 1, 16).astype(np.int64) - 1
    found = counts.true_alarms[-1] * np.array([*np.arange(0.1, 0.95, 0.1), 0.95, 0.98, 1])
    by_recall = np.searchsorted(counts.true_alarms, found)
    # Without some of the thresholds that may yet meet the goal, it would seem refuted already.
    rows = counts.catches()[0]
    hopeful = rows[~goal_tests(goal, counts).missed(counts.precision(rows), counts.recall(rows))]
    hopeful = hopeful[:: len(hopeful) // 6 + 1]
    return np.unique(np.concatenate([by_rank, by_recall, hopeful, [closest, last]]))


def _doubt(cells: Floats) -> Floats:
    """Half an imagined item a band, mixed like its neighbours: a pure band may not stay pure."""
    near = np.array([np.convolve(side, np.ones(5))[2:-2] for side in cells]) + 0.5
    doubt = 0.5 * near / near.sum(axis=0) * (cells.sum(axis=0) > 0)
    return np.asarray(doubt * np.maximum(1, 0.5 / doubt.sum(axis=1, keepdims=True)))
