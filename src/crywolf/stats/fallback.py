"""A fixed sequence of tests down a ranking, which starts afresh at a few places.

This is the fallback procedure of Wiens (2003). Each start has an equal part of the risk, and a run
of passes carries its part on into the next start's. Where the top is pure, as a model's confident
picks are, the whole risk so reaches the threshold that matters. A poor top costs only the first
starts. docs/reference/methods.md gives the argument.
"""

import math

import numpy as np

from crywolf.results.arrays import Bools, Floats
from crywolf.stats.intervals import Ratio

_FIRST, _FEWEST = 3, 10
"""The first start, and the least sample, as multiples of the fewest items that could pass. Under
that, a test of every threshold at once accepts more. Chosen on `clinc_domains` and simulations."""


def sequence_starts(floor: float, risk: float, items: int) -> Floats | None:
    """The ranks at which to start, each twice the last; or None for a sample that is too small.

    >>> sequence_starts(0.9, 0.05, 1000).tolist()
    [86.0, 172.0, 344.0, 688.0]
    """
    flawless = math.log(risk, floor)
    if items < _FEWEST * flawless:
        return None
    first = math.ceil(_FIRST * flawless)
    return first * 2.0 ** np.arange(int(math.log2(items / first)) + 1)


def shown_in_sequence(precision: Ratio, floor: float, risk: float, starts: Floats) -> Bools:
    """The thresholds, highest first along the last axis, that are all above the floor at once."""
    hits, misses = precision.as_trials()
    # The item that a threshold sits on is no random one of those above it, so one hit is left out.
    fewer = Ratio.of_trials(np.maximum(hits - 1, 0), np.maximum(hits - 1, 0) + misses)
    stretch = np.searchsorted(starts, hits + misses, side="right") - 1
    shown, level = np.zeros(hits.shape, dtype=bool), np.zeros((*hits.shape[:-1], 1))
    for at in range(len(starts)):
        level = level + risk / len(starts)
        run = np.logical_and.accumulate(fewer.shows(floor, level) | (stretch != at), axis=-1)
        shown |= run & (stretch == at)
        level = level * run[..., -1:]
    return shown
