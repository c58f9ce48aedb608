"""Intervals for any measure of a pool's totals, from a stratified sample of items.

The strata's sizes and their items' weights are drawn afresh many times (Rubin's Bayesian bootstrap,
1981), so an interval is about new items. Each end then imagines one more item, of the kind and in
the stratum that hurts most. For a plain share that gives the Clopper-Pearson bounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from crywolf.results import Estimate
from crywolf.results.arrays import Floats, Ints

Measure = Callable[[Floats], Floats]
"""From totals, along the first axis, to a figure."""

_DRAWS = 2000
_RIVALS = 3
"""The imagined item is tried in so many strata: those where it moves the figure most."""
_FAR = 0.01
"""The draws show the tail well up to here."""
_TINY = 1e-12


@dataclass(frozen=True)
class Stratum:
    """`seen` has a row of counts for each labelled item, and `unknown` items have no label.

    `extremes` has the rows of the worst and best items that the stratum might hold. `heavy` is
    the row of a far larger one that is too rare for the sample to have met, if there can be such.
    """

    size: int
    seen: Floats
    unknown: int
    extremes: Floats
    heavy: Floats | None = None


def ratio(top: Floats, bottom: Floats) -> Floats:
    """A ratio of totals. Callers refuse a measure whose bottom is zero in the sample itself."""
    return top / np.maximum(bottom, _TINY)


class BayesianBootstrap:
    """`totals` is the best estimate of the pool's totals. Every stratum has as many extremes.

    `design_effect` items of one group are worth one independent item.

    >>> kinds = np.array([[0, 1], [1, 1]])  # A row counts an item's positives, and the item.
    >>> flagged = Stratum(1_000, kinds.repeat([10, 90], axis=0), 0, kinds)
    >>> others = Stratum(9_000, kinds.repeat([98, 2], axis=0), 0, kinds)
    >>> BayesianBootstrap([flagged, others], 0.95).estimate(lambda t: ratio(*t)).as_percent()
    '10.8% (8.8% to 15.4%)'
    """

    def __init__(
        self, strata: Sequence[Stratum], confidence: float, design_effect: float = 1
    ) -> None:
        rng, self.design_effect = np.random.default_rng(0), design_effect
        self._place = int((1 - confidence) / 2 * _DRAWS)
        self._extremes = np.array([each.extremes for each in strata], dtype=float)
        heavy = [s.extremes[0] if s.heavy is None else s.heavy for s in strata]
        self._imaginable = np.concatenate([self._extremes, np.array(heavy)[:, None]], axis=1)
        self._means = np.array([(s.seen if len(s.seen) else s.extremes).mean(0) for s in strata])
        sizes = np.array([each.size for each in strata])
        labels = np.array([len(each.seen) for each in strata])
        unknown = np.array([each.unknown for each in strata])
        self.totals: Floats = sizes @ self._means
        self._stands_for = (sizes + 1) / (labels + unknown + 1)
        unknown = np.maximum(unknown, (labels == 0) & (sizes > 0))
        self._mass = _weights(sizes, design_effect, rng)
        self._unknown = _weights(unknown, design_effect, rng)
        weights, sums = zip(
            *(_reweighted(each.seen, design_effect, rng) for each in strata), strict=True
        )
        self._weight, self._sums = np.array(weights) + self._unknown, np.array(sums)
        self._each = ratio(self._mass, self._weight)
        self._known = np.einsum("hd,hkd->kd", self._each, self._sums)
        # The imagined item comes with its group, as far as its stratum has the labels for one.
        self._imagined = np.clip(labels, 1, design_effect)[:, None] * rng.exponential(size=_DRAWS)

    def estimate(self, measure: Measure) -> Estimate:
        low, high = (
            side * float(np.partition(self._lows(measure, side), self._place)[self._place])
            for side in (1, -1)
        )
        return Estimate.of(float(measure(self.totals)), low, high)

    def bounds(self, measure: Measure, deviations: Sequence[float]) -> tuple[float, float]:
        """Bounds that lie so many standard deviations out, further than the draws may reach."""
        ends = []
        for side, out in zip((1, -1), deviations, strict=True):
            middle, far = np.quantile(self._lows(measure, side), [0.5, _FAR])
            ends.append(side * float(middle + (far - middle) * out / -ndtri(_FAR)))
        return ends[0], ends[1]

    def _lows(self, figure: Measure, side: int) -> Floats:
        """Pessimistic draws of the figure, or with a `side` of -1, of minus the figure."""

        def measure(totals: Floats) -> Floats:
            return side * figure(totals)

        steps = (self._imaginable - self._means[:, None]) * self._stands_for[:, None, None]
        outcomes = measure((self.totals + steps).transpose(2, 0, 1))
        # Items with no label are too many to be all heavy, so only the imagined one may be.
        worst = self._extremes[np.arange(len(outcomes)), outcomes[:, :-1].argmin(axis=1)]
        totals = self._known + worst.T @ (self._each * self._unknown)
        lows = measure(totals)
        for stratum in np.argsort(outcomes.min(axis=1), kind="stable")[:_RIVALS]:
            row = self._imaginable[stratum, outcomes[stratum].argmin()][:, None]
            one = self._imagined[stratum]
            sums = self._sums[stratum] + worst[stratum][:, None] * self._unknown[stratum]
            each = (self._mass[stratum] + one) / (self._weight[stratum] + one)
            moved = totals + (sums + row * one) * each - sums * self._each[stratum]
            lows = np.minimum(lows, measure(np.maximum(moved, 0)))
        return lows


def _weights(items: Ints, design_effect: float, rng: np.random.Generator) -> Floats:
    """Draws of the total weight of so many items."""
    return design_effect * rng.standard_gamma(items[:, None] / design_effect, (len(items), _DRAWS))


def _reweighted(
    seen: Floats, design_effect: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws of the items' total weight, and of their weighted counts."""
    rows, repeats = np.unique(seen, axis=0, return_counts=True)
    weights = _weights(repeats, design_effect, rng)
    return weights.sum(axis=0), rows.T @ weights


def design_effect(rows: Floats, strata: Ints, groups: Ints | None) -> float:
    """Kish's design effect of clustering: how many of these items are worth one independent item.

    `rows` has each item's counts. The answer is how much more their departures from their strata's
    means vary by group than by item, after one imagined departure that a whole group shares.

    >>> labels, copies = np.array([[0], [0], [1], [1]]), np.array([0, 0, 1, 1])
    >>> design_effect(labels, np.zeros(4, int), copies)
    2.0
    """
    if groups is None or len(np.unique(groups)) == len(groups):
        return 1.0
    unit, stratum = (np.unique(codes, return_inverse=True)[1] for codes in (groups, strata))
    size = float(np.sum(np.bincount(unit) ** 2) / len(unit))
    ratios = []
    for column in rows.T:
        departures = column - (np.bincount(stratum, column) / np.bincount(stratum))[stratum]
        if not np.allclose(departures, 0):  # A count that the strata fix tells nothing.
            by_group = np.sum(np.bincount(unit, departures) ** 2)
            ratios.append((by_group + size) / (np.sum(departures**2) + 1))
    return float(np.clip(max(ratios, default=size), 1, size))
