"""How strict each threshold's test must be, so that trying every threshold is safe.

This is an exact boundary-crossing calculation, much as for a sequential test with Pocock's constant
level. The worst model for a precision floor sits exactly on it at every threshold. Its labels, from
the top score down, are then tosses of one coin. The level is the highest at which that run of
tosses passes an exact binomial test anywhere with no more than the allowed chance.
docs/reference/methods.md gives the argument.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import btdtria, btdtrib, gammaincinv, gammaln, pdtrik, xlog1py, xlogy

from crywolf.results.arrays import Floats

_EXACT_STEPS = 384  # Beyond this many of the rarer label, a bound replaces the exact sum.
_RUNGS = 256  # The levels tried, about 3% apart.
_RESERVE = 0.02  # The part of the risk spent on a sample with unusually few or many positives.


@dataclass(frozen=True)
class Level:
    """The level of the test for a `floor`: `base`, eased for the first few errors up to `most`.

    A small sample passes with next to no errors or not at all, so that is where risk buys most.
    """

    floor: float
    base: float
    most: float

    def after(self, misses: Floats) -> Floats:
        """The level for a threshold with so many false alarms."""
        easing = 3 if self.floor >= 0.5 else 0
        eased: Floats = self.base * (1 + easing / (np.maximum(misses, 0) + 1))
        return eased.clip(max=self.most)

    def boundary(self, rarer: Floats) -> tuple[Floats, Floats]:
        """The hits and misses that just pass, for each count of the rarer of the two."""
        if self.floor >= 0.5:
            return btdtria(self.after(rarer), rarer + 1, self.floor), rarer
        return rarer + 1, btdtrib(rarer + 1, self.base, self.floor) - 1


def precision_level(floor: float, risk: float, *, positives: int, items: int) -> Level:
    """The level for a sample of `items` that holds `positives`. It falls as either grows.

    >>> 0.001 < precision_level(0.8, 0.05, positives=100, items=1000).base < 0.01
    True
    """
    # No likely sample, from any source that could have given this one, holds more positives.
    likely = 1 - _RESERVE * risk / 2
    most = pdtrik(likely, float(gammaincinv(positives + 1, likely))) + 1
    reach = math.ceil(1.1 ** math.ceil(math.log(most, 1.1)))  # Rounded up, to share the work.
    return _level(floor, risk * (1 - _RESERVE), reach, min(items, math.ceil(reach / floor)))


@lru_cache(maxsize=4096)
def _level(floor: float, risk: float, positives: int, items: int) -> Level:
    """The highest safe level on a fixed ladder, so that it never rises with the sample's size."""
    ladder = risk * np.geomspace(1 / 3000, 1, _RUNGS + 1)
    safe, unsafe, rung, tries = 0, _RUNGS + 1, _RUNGS * 5 // 8, 0
    while unsafe - safe > 1:
        chance = chance_of_passing(Level(floor, ladder[rung], risk), positives, items)
        safe, unsafe = (rung, unsafe) if chance <= risk else (safe, rung)
        # The chance is nearly in proportion to the level, but in small samples it moves in jumps.
        guess = int(np.searchsorted(ladder, ladder[rung] * (risk / max(chance, 1e-9)) ** 1.1))
        tries += 1
        rung = min(max(guess, safe + 1), unsafe - 1) if tries < 5 else (safe + unsafe) // 2
    return Level(floor, float(ladder[safe]), risk)


def chance_of_passing(level: Level, positives: int, items: int) -> float:
    """At least the chance that a model on the floor passes within so many positives and items."""
    floor = level.floor
    most_rarer = items * (1 - floor) if floor >= 0.5 else min(positives, items)
    hits, misses = level.boundary(np.arange(min(_EXACT_STEPS, math.ceil(most_rarer)) + 1.0))
    # The first points at which a run can pass, as whole numbers of hits and misses.
    hits, misses = np.ceil(hits - 1e-9), np.floor(misses + 1e-9)
    within = (hits <= positives) & (hits + misses <= items)
    if floor < 0.5:  # A point may lie past the last item, and a run still pass short of it.
        within, misses = hits <= min(positives, items), np.minimum(misses, items - hits)
    exact = _exact_chance(floor, hits[within & (misses >= 0)], misses[within & (misses >= 0)])
    return exact + (_distant_chance(level, positives, items) if within[-1] else 0)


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


def _distant_chance(level: Level, positives: int, items: int) -> float:
    """A bound on passing after the exact steps: Ville's inequality on each stretch's chord."""
    floor = level.floor
    last = min(positives / floor, items) * min(floor, 1 - floor)
    stretches = max(1, math.ceil(math.log(last / _EXACT_STEPS, 3)))
    hits, misses = level.boundary(_EXACT_STEPS * 3 ** np.arange(0, stretches + 0.1, 0.5))
    better = (hits / (hits + misses))[1::2]
    per_hit, per_miss = np.log(better / floor), np.log((1 - better) / (1 - floor))
    at_start = hits[:-1:2] * per_hit + misses[:-1:2] * per_miss
    at_end = hits[2::2] * per_hit + misses[2::2] * per_miss
    return float(np.exp(-np.minimum(at_start, at_end)).sum())
