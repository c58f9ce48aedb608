"""When more labels may be advised, so that taking the advice keeps the promise.

A test cannot know that it is a second look at a grown sample. So every look is held to part of the
risk, and the rest pays for later ones. More labels are advised only in a promising zone, as in
Mehta and Pocock (2011), that is too narrow to spend more than that. `benchmarks.threshold_looks`
chose the constants, and sums the exact chance of a wrong pass over every sequence of looks.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, bdtrik, betainc

from crywolf.results.arrays import Bools, Floats
from crywolf.stats.forecast import PROBABLY
from crywolf.stats.intervals import Ratio

EACH_LOOK = 0.9
"""The part of the risk that one look may use."""
_LEAST_GROWTH = 4
"""A sample that only just failed would pass by luck too often if it grew less than this."""
_MOST_GROWTH, _MOST_IF_FLAWLESS = 50, 10_000
_NEAREST, _PRICE = 0.08, 2.3
"""A sample in the zone goes on to pass by luck with about `_PRICE` times the risk. Those nearest to
passing do so more often, which takes a further `_NEAREST` of it."""
_USUAL_RISK, _STEEPER = 0.05, 0.3
"""Under the usual risk, that price and the least growth rise as the risk falls, to this power."""


def level_of(ratio: Ratio, risk: Floats | float) -> Floats:
    """The level for one look. With no miss it is the whole risk, so 59 of 59 still show 95%.

    >>> level_of(Ratio.of_trials([59, 58], 59), 0.05).round(3).tolist()
    [0.05, 0.045]
    """
    return np.asarray(risk * np.where(ratio.misses == 0, 1, EACH_LOOK))


def attained_size(ratio: Ratio, floor: float, risk: Floats | float) -> Floats:
    """The chance that a share on the floor passes one look. Few trials leave some risk unspent.

    >>> attained_size(Ratio.of_trials([10, 20], [10, 20]), 0.8, 0.05).round(3).tolist()
    [0.0, 0.012]
    """
    trials, size = np.add(*ratio.as_trials()), np.asarray(EACH_LOOK * risk)
    if ratio.plain:
        whole = np.maximum(trials, 1).astype(int)
        size = bdtr(np.floor(bdtrik(size, whole, 1 - floor)), whole, 1 - floor)
    flawless = floor**trials
    return np.where(flawless > risk, 0, np.maximum(size, flawless))


def may_look_again(tests: Sequence[tuple[Floats, Floats]], risk: float, rivals: float = 1) -> Bools:
    """Whether these tests, each a p-value and its attained size, have `risk` left for another look.

    All must lie in the promising zone, unless one could not have passed, so that nothing is spent.
    The best of several `rivals` looks promising by luck so many times as often.

    >>> may_look_again([(np.array([0.06, 0.3]), np.array(0.04))], risk=0.05).tolist()
    [True, False]
    """
    price = rivals * _PRICE * _strictness(risk)
    promising, unspent = np.array(True), np.array(False)
    for p_value, size in tests:
        width = np.maximum(1 - size / risk - _NEAREST, 0) / price
        promising, unspent = promising & (p_value <= size + width), unspent | (size == 0)
    return np.asarray(promising | unspent)


def advisable(labels: int, risk: float, *, flawless: bool) -> tuple[int, int]:
    """The fewest and the most labels to add. With no error seen, a huge number still tells much.

    >>> advisable(100, 0.05, flawless=False)
    (300, 5000)
    """
    least = min(_LEAST_GROWTH * _strictness(risk), _MOST_GROWTH / 2) - 1
    return round(labels * least), labels * (_MOST_IF_FLAWLESS if flawless else _MOST_GROWTH)


def _strictness(risk: float) -> float:
    return float(max(_USUAL_RISK / risk, 1) ** _STEEPER)


def probably_under(ratio: Ratio, floor: float) -> bool:
    """Whether a share is `PROBABLY` under its floor, by Jeffreys' posterior.

    >>> [probably_under(Ratio.of_trials(hits, 19), 0.8) for hits in (11, 15)]
    [True, False]
    """
    misses, hits = ratio.flipped().as_trials()
    return bool(hits + misses > 0 and betainc(hits + 0.5, misses + 0.5, floor) >= PROBABLY)
