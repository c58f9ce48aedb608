"""Tests that stay valid over many looks: mixtures of likelihood ratios, and planned looks."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp, ndtr

from crywolf.results.arrays import Floats, Ints
from crywolf.stats.intervals import Ratio

_ODDS_FALLS = np.array([0.8, 0.6, 0.4, 0.15])  # The falls bet on, as multiples of the floor's odds.
_PATIENCE = 12  # Half of the stake goes to the gamblers who start within so many periods.


def evidence_of_a_fall(ratio: Ratio, floor: float, periods: int) -> tuple[Floats, Ints]:
    """The log of a change-point test martingale, and the likeliest first bad period.

    For each period and each of a few lower shares, a gambler starts to bet in that period that
    items follow the lower share. While the true share is at or above the floor, no bet gains on
    average, so the pooled wealth ever reaches 1 / risk with a chance of at most the risk. Late
    starters keep a long good history from hiding a new fall.

    `ratio` has an entry for each period of the first slice, then of the second, and so on. The
    answers have a row for each slice.

    >>> wealth, since = evidence_of_a_fall(Ratio.of_trials([92, 91, 70], [100] * 3), 0.9, 3)
    >>> (wealth > np.log(20)).tolist(), int(since[0, -1])
    ([[False, False, True]], 2)
    """
    misses, hits = (np.maximum(x, 0).reshape(-1, periods, 1) for x in ratio.flipped().as_trials())
    odds = _ODDS_FALLS * floor / (1 - floor)
    lower = odds / (1 + odds)
    gains = hits * np.log(lower / floor) + misses * np.log((1 - lower) / (1 - floor))
    so_far = np.cumsum(gains, axis=1)
    start = np.arange(periods)[:, None] + _PATIENCE
    entries = np.log(_PATIENCE / (start * (start + 1))) - (so_far - gains)
    wealth = so_far + np.logaddexp.accumulate(entries, axis=1)
    # For each lower share, the best start so far; then the start of the share that fits best.
    best = np.maximum.accumulate(entries, axis=1)
    starts = np.maximum.accumulate(
        np.where(entries == best, np.arange(periods)[:, None], 0), axis=1
    )
    since = np.take_along_axis(starts, wealth.argmax(axis=2)[..., None], axis=2)[..., 0]
    return logsumexp(wealth, axis=2, b=1 / len(_ODDS_FALLS)), since


def normal_mixture_boundary(time: float, risk: float) -> float:
    """The standard errors that a running mean ever strays to one side, with a chance of `risk`.

    This is the boundary of Robbins (1970), exact only in large samples. `time` is the number of
    observations over the mixture's scale, which must be fixed beforehand. It is tightest near 8.

    >>> round(normal_mixture_boundary(8, 0.05), 2)
    2.78
    """
    grown = 1 + time
    return math.sqrt(2 * grown / (grown - 1) * math.log(1 + math.sqrt(grown) / (2 * risk)))


_LOOKS = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_BY_THE_PLAN = 0.8
"""The part of the risk that is spent by the planned size, as the fourth power of the way."""


@lru_cache(maxsize=64)
def planned_looks(risk: float) -> list[tuple[float, float]]:
    """When to test, as multiples of the planned size, and the level of each test.

    This is alpha spending (Lan and DeMets, 1983), by recursive integration for a large-sample
    statistic. All the tests together pass wrongly with a chance of at most `risk`.

    >>> [(time, round(level, 3)) for time, level in planned_looks(0.05)[:4]]
    [(0.5, 0.003), (0.75, 0.012), (1, 0.037), (1.25, 0.01)]
    """
    times = [0.5, 0.75, *(time * 10**power for power in range(5) for time in _LOOKS)]
    grid = np.linspace(-5, 6, 221)
    looks, last, spent, places, mass = [], 0.0, 0.0, np.zeros(1), np.ones(1)
    for time in times:
        due = risk * (_BY_THE_PLAN * time**4 if time <= 1 else 1 - (1 - _BY_THE_PLAN) / time**0.6)
        moved = (places * math.sqrt(last) - grid[:, None] * math.sqrt(time)) / math.sqrt(
            time - last
        )
        above = ndtr(moved) @ mass  # The chance to be above each place, and not to have passed.
        bound = float(np.interp(-math.log(due - spent), -np.log(above + 1e-300), grid))
        looks.append((time, float(ndtr(-bound))))
        mass = -np.diff(np.maximum(above, due - spent))
        places, last, spent = (grid[1:] + grid[:-1]) / 2, time, due
    return looks
