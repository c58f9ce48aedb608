"""How many more labels would probably settle a question. This is advice, never a promise."""

import math
from collections.abc import Callable

from scipy.special import ndtri

PROBABLY = 0.8
"""What "probably" means in every forecast: the usual power of a planned test."""


def labels_needed(chance: Callable[[float], float], *, most: float, least: float = 1) -> int | None:
    """The fewest labels whose rising `chance` of a verdict is `PROBABLY`; None if over `most`.

    A simulated chance moves in steps, so this bisects the logarithm, to within a tenth.

    >>> labels_needed(lambda labels: labels / 500, most=10_000)
    430
    """
    too_few, enough = least, most
    while enough / too_few > 1.1:
        middle = math.sqrt(too_few * enough)
        too_few, enough = (too_few, middle) if chance(middle) >= PROBABLY else (middle, enough)
    return None if enough == most and chance(most) < PROBABLY else rounded_up(enough)


def sample_size(gap: float, spread: float, risk: float, null_spread: float | None = None) -> float:
    """The usual power formula: the observations that a one-sided test needs to show this `gap`.

    `spread` is one observation's standard deviation, and `null_spread` the same with no gap.

    >>> round(sample_size(gap=0.5, spread=1, risk=0.05))
    25
    """
    under_null = spread if null_spread is None else null_spread
    return float((ndtri(1 - risk) * under_null + ndtri(PROBABLY) * spread) / gap) ** 2


def binomial_sample_size(rate: float, floor: float, risk: float) -> float:
    """The trials that an exact test needs to tell `rate` from `floor`, corrected for continuity.

    >>> round(binomial_sample_size(rate=0.9, floor=0.8, risk=0.05))
    93
    """
    gap = abs(rate - floor)
    spread, null_spread = (math.sqrt(p * (1 - p)) for p in (rate, floor))
    return sample_size(gap, spread, risk, null_spread) + 1 / gap


def rounded_up(labels: float) -> int:
    """To two digits, which is all that a forecast knows.

    >>> rounded_up(1234)
    1300
    """
    step = 10 ** max(0, math.floor(math.log10(max(labels, 1))) - 1)
    return int(math.ceil(labels / step) * step)
