"""A weighted sum of the rates in several strata, each sampled at random: its test and its bounds.

This is Rao's score test, whose variance is taken at the rates that are likeliest under the
hypothesis, so it stays wide where a stratum has shown no hit or no miss. For one stratum it is
Wilson's. Where the sum is skewed toward flattering values, the test is made stricter as in Gart
and Nam (1988). Weights may be negative, so it serves differences, and ratios by Fieller's device.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats

_SPAN, _HALVINGS = 30.0, 32
"""The logarithm of the Lagrange multiplier is found within this span, to eight digits."""
_MOST_EASING = 1 / 6
"""The skewness over six of a count with a mean of one. The expansion fails for smaller counts."""


@dataclass(frozen=True)
class Contrast:
    """The sum over the last axis of `weights * hits / trials`. Other axes hold other sums.

    Counts need not be whole. A stratum with no trials takes the rate that hurts most. `continuity`
    is the part of the largest step, one trial's effect on the sum, that each bound gives away.
    With `eased`, a skew the other way eases the test too, as in Laud (2017). That needs the whole
    half step, and then comes close to Clopper and Pearson's bounds where there are few errors.

    >>> rate = Contrast.of(weights=[0.1, 0.9], hits=[90, 2], trials=[100, 100])
    >>> rate.estimate(0.95).as_percent()
    '10.8% (8.7% to 16.0%)'
    """

    weights: Floats
    hits: Floats
    trials: Floats
    continuity: float
    eased: bool = False

    @classmethod
    def of(
        cls, weights: ArrayLike, hits: ArrayLike, trials: ArrayLike, continuity: float = 0.5
    ) -> Self:
        c, x, n = np.broadcast_arrays(*(np.asarray(a, float) for a in (weights, hits, trials)))
        return cls(c, x, n, continuity)

    def __neg__(self) -> Self:
        return replace(self, weights=-self.weights)

    @property
    def value(self) -> Floats:
        """The estimate, with the strata that have no trials at a half."""
        rates = np.divide(
            self.hits, self.trials, out=np.full(self.hits.shape, 0.5), where=self.trials > 0
        )
        return np.asarray(np.sum(self.weights * rates, axis=-1))

    def p_value(self, floor: float | Floats) -> Floats:
        """The chance of evidence this good if the sum were no higher than `floor`."""
        total, deviate = self._where(lambda total, _: total <= floor)
        surely = np.minimum(self.weights, 0).sum(axis=-1) > floor
        return np.where(surely, 0.0, np.where(total >= floor, ndtr(-deviate), 1.0))

    def low(self, risk: float | Floats) -> Floats:
        """A bound that lies above the true sum with a chance of about `risk` at most."""
        wanted = -ndtri(risk)
        total, deviate = self._where(lambda _, deviate: deviate >= wanted)
        return np.where(deviate > wanted - 0.01, total, np.minimum(self.weights, 0).sum(axis=-1))

    def bounds(self, confidence: float) -> tuple[Floats, Floats]:
        """Two-sided bounds."""
        tail = (1 - confidence) / 2
        return self.low(tail), -(-self).low(tail)

    def estimate(self, confidence: float) -> Estimate:
        """A single sum."""
        low, high = self.bounds(confidence)
        return Estimate.of(self.value.item(), low.item(), high.item())

    def _where(self, is_past: Callable[[Floats, Floats], Bools]) -> tuple[Floats, Floats]:
        """The last hypothesis, going down from the estimate, that is not past; and its deviate.

        SciPy's root finders take one number for each problem, and here each has a row of strata.
        """
        seen = self.trials > 0
        weights, trials = self.weights * seen, np.where(seen, self.trials, 1.0)
        unseen = np.minimum(self.weights - weights, 0).sum(axis=-1)
        steps = weights / trials
        step = np.abs(steps).max(axis=-1, initial=0)
        found = np.sum(steps * self.hits, axis=-1) - self.continuity * step
        pulls = weights / np.where(step > 0, step, 1)[..., None]

        def at(log_multiplier: Floats) -> tuple[Floats, Floats]:
            rates = _likeliest(self.hits, trials, np.exp(log_multiplier)[..., None] * pulls)
            total, spreads = np.sum(weights * rates, axis=-1), weights * steps * rates * (1 - rates)
            variance = np.maximum(spreads.sum(axis=-1), 1e-200)
            skew = np.sum(spreads * steps * (1 - 2 * rates), axis=-1) / variance**1.5 / 6
            skew = skew.clip(-_MOST_EASING * self.eased)
            z = (found - total) / np.sqrt(variance) + skew
            # The root w of z = w + skew w², which is the Cornish-Fisher expansion.
            return total + unseen, 2 * z / (1 + np.sqrt((1 + 4 * skew * z).clip(0)))

        place, stride = np.full(step.shape, -_SPAN), _SPAN
        for _ in range(_HALVINGS):
            place = np.where(is_past(*at(place + stride)), place, place + stride)
            stride /= 2
        return at(place)


def _likeliest(hits: Floats, trials: Floats, pulls: Floats) -> Floats:
    """The rates p at which the likelihood's slope, (hits - trials p) / (p (1 - p)), is `pulls`."""
    rising = pulls < 0
    hits, pulls = np.where(rising, trials - hits, hits), np.abs(pulls)
    root = np.sqrt((pulls - trials) ** 2 + 4 * pulls * (trials - hits).clip(0))
    rates = np.minimum(2 * hits / (pulls + trials + root), 1)
    return np.asarray(np.where(rising, 1 - rates, rates))
