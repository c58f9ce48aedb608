"""Intervals for a share, which keep their width when no errors were seen."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from crywolf.results import Estimate
from crywolf.results.arrays import Floats


def exact_bounds(hits: ArrayLike, trials: ArrayLike, confidence: float) -> tuple[Floats, Floats]:
    """Two-sided Clopper-Pearson bounds, element by element. Counts need not be whole."""
    hits = np.asarray(hits, dtype=float)
    misses = np.asarray(trials, dtype=float) - hits
    tail = (1 - confidence) / 2
    low = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0.0)
    high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1.0)
    return low, high


def proportion(hits: float, trials: float, confidence: float, *, if_none: str) -> Estimate:
    """The share of hits among independent trials; `if_none` is the reason when there are none."""
    if trials <= 0:
        return Estimate.undefined(if_none)
    low, high = exact_bounds(hits, trials, confidence)
    return Estimate.of(hits / trials, float(low), float(high))
