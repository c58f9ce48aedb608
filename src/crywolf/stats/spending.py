"""A test that a rate of hits is above a floor, which may be looked at after every trial.

This is an exact binomial test with alpha spending (Lan and DeMets, 1983). A run of trials passes
once its misses so far are within an allowance for its length. A run whose rate is at or below the
floor passes, however long it goes on, with a chance of at most `risk`. Saved audits rely on these
allowances: a different spending function needs a new version of the saved form.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtri

from crywolf.results.arrays import Bools, Floats, Ints

_BY_HORIZON = 0.85
"""The part of the risk that is spent by the horizon, as the square of the way there."""
_LONGEST_FORECAST = 2048


@dataclass(frozen=True)
class RateTest:
    """Most of the risk is spent close to `horizon` trials; the rest is kept for going on.

    With a `portion` below 1 the test has only that part of the risk, and never passes a run that
    the whole test would not.

    >>> test = RateTest(floor=0.8, risk=0.05, horizon=100)
    >>> test.passes(np.ones(10, bool)), test.passes(np.ones(40, bool))
    (False, True)
    """

    floor: float
    risk: float
    horizon: int
    portion: float = 1.0

    def passes(self, hits: Bools, *, total: int | None = None) -> bool:
        """Whether the run passes at any point.

        `total` is given once the pool has no more trials to offer, and is at least their number.
        The risk that was kept for longer runs is then spent on one last exact binomial test.
        """
        if not len(hits):
            return False
        misses = np.cumsum(~hits)
        if (misses <= self.allowances(len(hits))[1 : len(hits) + 1]).any():
            return True
        if total is None:
            return False
        return bool(bdtr(misses[-1], len(hits), 1 - self.floor) <= self._unspent(total))

    def allowances(self, length: int) -> Ints:
        """The most misses that pass after 0, 1, 2... trials, to `length` at least; -1 for none."""
        size = max(512, 1 << length.bit_length())
        whole = _allowances(self.floor, self.risk, self.horizon, size)
        if self.portion == 1:
            return whole
        part = _allowances(self.floor, self.risk * self.portion, self.horizon, size)
        return np.minimum(whole, part)

    def rough_allowance(self, trials: Floats, complete: Bools | bool) -> Floats:
        """For forecasts: the allowance for trials that need not be whole, however many."""
        longest = min(int(trials.max(initial=0)) + 1, max(_LONGEST_FORECAST, 2 * self.horizon) - 1)
        known = np.minimum(trials, longest)
        allowed = self.allowances(longest)[known.astype(np.intp)]
        rate = 1 - self.floor
        margin = (known * rate - allowed) * np.sqrt(np.maximum(trials / longest, 1))
        spread = np.sqrt(trials * rate * self.floor)
        last = np.floor(trials * rate + ndtri(self._unspent(trials)) * spread - 0.3)
        return np.where(complete, np.maximum(last, trials * rate - margin), trials * rate - margin)

    def _unspent(self, trials: ArrayLike) -> Floats:
        return self.risk * self.portion * (1 - _spent(trials, self.horizon))


def shortest_run(floor: float, risk: float) -> int:
    """How many hits without a miss any test needs.

    >>> shortest_run(floor=0.95, risk=0.05)
    59
    """
    return int(np.ceil(np.log(risk) / np.log(floor)))


def _spent(trials: ArrayLike, horizon: int) -> Floats:
    """The part of the risk that may have been spent after so many trials."""
    progress = np.asarray(trials) / horizon
    later = 1 - (1 - _BY_HORIZON) / np.maximum(progress, 1)
    return np.asarray(np.where(progress <= 1, _BY_HORIZON * progress**2, later))


@lru_cache(maxsize=256)
def _allowances(floor: float, risk: float, horizon: int, size: int) -> Ints:
    """Follow every run at the floor, and raise the allowance whenever the risk so far permits."""
    step = np.array([floor, 1 - floor])
    # The chance of having not yet passed, with allowed + 1, allowed + 2... misses.
    running = np.ones(1)
    allowed, passed = -1, 0.0
    allowances = [allowed]
    for may_pass in (risk * _spent(np.arange(1, size), horizon)).tolist():
        running = np.convolve(running, step)
        if passed + running[0] <= may_pass:
            allowed, passed, running = allowed + 1, passed + running[0], running[1:]
        if running[-1] < 1e-30:  # Left to grow, these negligible chances would take all the time.
            running = running[:-1]
        allowances.append(allowed)
    return np.array(allowances)
