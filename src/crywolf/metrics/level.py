"""How strict each threshold's test must be, so that trying every threshold is safe.

The worst model for a precision floor sits exactly on it at every threshold. Its labels, from the
top score down, are then tosses of one coin. The level is the highest at which that run of tosses
passes an exact binomial test anywhere with no more than the allowed chance. docs/threshold.md
gives the argument.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import btdtria, btdtrib, gammaln, xlog1py, xlogy

from crywolf.results.arrays import Floats

_EXACT_STEPS = 384  # Beyond this many of the rarer label, a bound replaces the exact sum.
_RESERVE = 0.02  # The part of the risk spent on a sample with unusually few or many positives.


def precision_level(floor: float, risk: float, *, positives: int, items: int) -> float:
    """The level for a sample of `items` that holds `positives`. It falls as either grows."""
    # By Chernoff's bound, no likely sample from this source holds more positives than `reach`.
    exponent = math.log(2 / (_RESERVE * risk))
    reach = (math.sqrt(positives) + math.sqrt(exponent) + math.sqrt(exponent / 2)) ** 2
    reach = math.ceil(1.25 ** math.ceil(math.log(reach, 1.25)))  # Rounded up, to share the work.
    return _level(floor, risk * (1 - _RESERVE), reach, min(items, math.ceil(reach / floor)))


@lru_cache(maxsize=4096)
def _level(floor: float, risk: float, positives: int, items: int) -> float:
    if chance_of_passing(floor, risk, positives, items) <= risk:
        return risk
    safe, unsafe = risk / 3000, risk
    for _ in range(8):
        level = math.sqrt(safe * unsafe)
        if chance_of_passing(floor, level, positives, items) <= risk:
            safe = level
        else:
            unsafe = level
    return safe


def chance_of_passing(floor: float, level: float, positives: int, items: int) -> float:
    """At least the chance that a model on the floor passes within so many positives and items."""
    steps = np.arange(_EXACT_STEPS + 1.0)
    hits, misses = _boundary(floor, level, steps)
    # The first points at which a run can pass, as whole numbers of hits and misses.
    hits, misses = np.ceil(hits - 1e-9), np.floor(misses + 1e-9)
    within = (hits <= positives) & (hits + misses <= items)
    if floor < 0.5:  # Short of `items` the boundary moves on, but a run may pass on the last item.
        within, misses = hits <= min(positives, items), np.minimum(misses, items - hits)
    exact = _exact_chance(floor, hits[within & (misses >= 0)], misses[within & (misses >= 0)])
    return exact + (_distant_chance(floor, level, positives, items) if within[-1] else 0)


def _boundary(floor: float, level: float, rarer: Floats) -> tuple[Floats, Floats]:
    """Hits and misses whose p-value is `level`, for each count of the rarer of the two."""
    if floor >= 0.5:
        return btdtria(level, rarer + 1, floor), rarer
    return rarer + 1, btdtrib(rarer + 1, level, floor) - 1


def _exact_chance(floor: float, hits: Floats, misses: Floats) -> float:
    """The chance that, for some i, the first hits[i] + misses[i] tosses hold hits[i] or more."""
    if not len(hits):
        return 0.0
    misses_are_rarer = floor >= 0.5
    rate, limits = (1 - floor, misses + 1) if misses_are_rarer else (floor, hits)
    # About one rarer label falls between two points; the chance of 64 is lost in rounding.
    tosses, seen = np.diff(hits + misses, prepend=0)[:, None], np.arange(64)
    others = np.maximum(tosses - seen, 0)
    ways = gammaln(tosses + 1) - gammaln(seen + 1) - gammaln(others + 1)
    moves = np.exp(ways + xlogy(seen, rate) + xlog1py(others, -rate)) * (seen <= tosses)
    states = int(limits[-1])
    alive, passed = np.ones(1), 0.0  # Runs yet to pass, by their count of the rarer label.
    for move, limit in zip(moves, limits.astype(int).tolist(), strict=True):
        alive = np.convolve(alive, move)[:states]
        if misses_are_rarer:
            passed += alive[:limit].sum()
            alive[:limit] = 0
        else:
            alive[limit:] = 0
    return float(passed if misses_are_rarer else 1 - alive.sum())


def _distant_chance(floor: float, level: float, positives: int, items: int) -> float:
    """A bound on passing after the exact steps: Ville's inequality on each stretch's chord."""
    last = min(positives / floor, items) * min(floor, 1 - floor)
    stretches = max(1, math.ceil(math.log(last / _EXACT_STEPS, 3)))
    hits, misses = _boundary(floor, level, _EXACT_STEPS * 3 ** np.arange(0, stretches + 0.1, 0.5))
    better = (hits / (hits + misses))[1::2]
    per_hit, per_miss = np.log(better / floor), np.log((1 - better) / (1 - floor))
    at_start = hits[:-1:2] * per_hit + misses[:-1:2] * per_miss
    at_end = hits[2::2] * per_hit + misses[2::2] * per_miss
    return float(np.exp(-np.minimum(at_start, at_end)).sum())
