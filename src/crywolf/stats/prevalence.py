"""A rate by people's standard, from a judge's answer on every item and labels on a random few.

The items are sorted into strata by the judge's answer, and each stratum's labels stand for it. This
is post-stratification, which like prediction-powered inference (Angelopoulos and others, 2023) is
right however wrong the judge is. The bounds come from `Contrast`, with the judge's own share as one
more stratum, so that they are about new items. Weights, groups and grades change the effective
number of labels, as in Korn and Graubard (1998).

A lot is a part of the pool within which the labelled items were drawn at random.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from crywolf.results import Estimate
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.contrast import Contrast
from crywolf.stats.spending import RateTest

FOR_INTERVALS, FOR_VERDICTS = 0.2, 0.5
"""The continuity corrections. Less than the usual one keeps two-sided coverage, where the tails
make up for each other. The tuning sets of `benchmarks.prevalence` chose these and the next."""
_FEWEST, _LEAST_GAIN = 4, 4
"""A stratum has so many labels at least. It costs about one label, so it must also explain so many
labels' worth of the variance of the judge's answers."""
FOLDS, _SHRINKAGE = 5, 100
"""Judges are combined by ridge regression, whose penalty is worth so many labels."""
_DISCORDANT = 0.75
"""Two systems that agree on every labelled question are taken to differ on four times so many."""
_GRADES = 12
"""Labels are alike within one such part of their scale. It keeps 2 to 13 grades apart."""
_TINY, _NO_RISK = 1e-300, 1e-9


def cuts(scores: Floats) -> Floats:
    """Where the strata part: a regression tree of the labelled items' scores on themselves.

    It sees no label, so it cannot fit their luck. Ties are never split.

    >>> cuts(np.repeat([0.0, 0.1, 1.0], 20)).tolist()
    [0.55]
    """
    ranked = np.sort(scores) / 2  # Neither a sum of two nor a difference can then overflow.
    if len(ranked) < 2 * _FEWEST or not np.ptp(ranked):
        return np.zeros(0)
    unit = (ranked - ranked[0]) / np.ptp(ranked)
    sums = np.append(0, np.cumsum((unit - unit.mean()) / unit.std()))
    places, ends = np.flatnonzero(np.diff(ranked)) + 1, np.array([0, len(ranked)])
    least = max(_LEAST_GAIN, len(ranked) / 500)
    while True:
        after = np.searchsorted(ends, places, side="right")
        first, last = ends[after - 1], ends[after]
        below, above = places - first, last - places
        gaps = (sums[last] - sums[places]) * below - (sums[places] - sums[first]) * above
        gains = gaps**2 / np.maximum(below, 1) / above / (below + above)
        gains[np.minimum(below, above) < _FEWEST] = 0
        if gains.max() <= least:
            return np.asarray(ranked[ends[1:-1]] + ranked[ends[1:-1] - 1])
        ends = np.sort(np.append(ends, places[gains.argmax()]))


def blends(answers: Floats, values: Floats, folds: Ints) -> Floats:
    """For each fold, the judges' weights by ridge regression on the other folds (cross-fitting).

    `answers` has a column for each judge, with a mean of zero. Every blend has a variance of one.

    >>> good, noise = np.tile([-1.0, 1], 50), np.repeat([-1.0, 1], 50)
    >>> found = blends(np.c_[good, noise], good > 0, np.arange(100) % FOLDS)
    >>> found.shape, found[0].round(2).tolist()
    ((5, 2), [1.0, 0.0])
    """
    spreads = np.where(answers.any(axis=0), answers.std(axis=0), np.inf)
    scaled, judges = answers / spreads, answers.shape[1]
    # The penalty grows with the number of judges, as the variance of what they share does.
    penalty = _SHRINKAGE * np.sqrt(judges) * np.eye(judges)
    found = np.ones((FOLDS, judges))
    for fold in range(FOLDS):
        rows = (folds != fold) & ~np.isnan(values)
        x, y = scaled[rows], values[rows] * 1.0
        if len(y) and np.ptp(y):
            found[fold] = np.linalg.solve(x.T @ x + penalty, x.T @ (y - y.mean()))
    sizes = (scaled @ found.T).std(axis=0)
    return np.asarray(found / np.where(sizes > 0, sizes, 1)[:, None] / spreads)


@dataclass(frozen=True)
class Rate:
    """The strata's `shares` of the pool and their `rates`, on the last axis of an array of rates.

    `trials` are the labels that each stratum could expect, and none where its rate is unknown.
    A part of those were `skipped`, and counts against each bound.
    `variance` is that which the labels bring to the estimate. The `heaviest` independent unit among
    them weighs as much as so many items, and the design effect is at least `least_effect`. The
    shares themselves were measured on so many independent `items`.

    >>> said, labels = np.repeat([0, 1], 50), np.repeat([0, 1, 1], [45, 5, 50])
    >>> rate = Rate.of(np.array([8e3, 2e3]), np.zeros(2, int), said, labels, np.ones(100))
    >>> rate.estimate(0.95).as_percent()
    '28.0% (21.6% to 37.4%)'
    """

    shares: Floats
    rates: Floats
    trials: Floats
    skipped: Floats
    variance: Floats
    heaviest: Floats
    least_effect: Floats
    items: Floats

    @classmethod
    def of(
        cls,
        sizes: Floats,
        lots: Ints,
        strata: Ints,
        values: Floats,
        weights: Floats,
        items: float | None = None,
        unevenness: float = 1,
    ) -> Self:
        """From each stratum's size and lot, and each labelled item's stratum, value and weight.

        Values lie from 0 to 1, or are NaN for a skip. `unevenness` is Kish's design effect of the
        whole pool's weights.
        """
        shares, labels = sizes / sizes.sum(), np.bincount(strata, minlength=len(sizes))
        known = shares * (labels > 0)
        trials = known * (np.bincount(lots, labels) / (np.bincount(lots, known) + _TINY))[lots]
        is_skip = np.isnan(values)
        rates = _means(strata, np.nan_to_num(values), weights * ~is_skip, len(sizes))
        skipped = _means(strata, is_skip * 1.0, weights, len(sizes))
        pulls = label_pulls(shares, strata, values, weights)
        heaviest = max(relative_weights(lots[strata], weights).max(initial=1), unevenness)
        pool = sizes.sum() if items is None else items
        figures = np.array([pulls @ pulls, heaviest, unevenness, pool])
        return cls(shares, rates, trials, skipped, *figures)

    @classmethod
    def stacked(cls, rates: Sequence[Self]) -> Self:
        """Several rates as one array of them, whose bounds are found together."""
        most = max(len(each.shares) for each in rates)
        parts = []
        for name in (each.name for each in fields(cls)):
            own = [getattr(each, name) for each in rates]
            padded = (np.append(x, np.zeros(most - len(x))) if np.ndim(x) else x for x in own)
            parts.append(np.array(list(padded)))
        return cls(*parts)

    def in_groups(self, of_labels: float, of_pool: float, heaviest: float) -> Self:
        """With the variances that were found between groups, where those are the larger."""
        spread = self._spread(self.rates)
        items = min(self.items, spread / of_pool) if spread and of_pool else self.items
        variance, most = np.maximum([self.variance, self.heaviest], [of_labels, heaviest])
        return replace(self, variance=variance, heaviest=most, items=items)

    def grown(self, times: Floats) -> Self:
        """For forecasts: the rate with so many times its labels.

        The unknown strata get their part of the new labels, and the rate that varies most.
        """
        known = self.trials > 0
        new = self.shares * self.trials.sum(axis=-1, keepdims=True) * (times[..., None] - 1)
        trials = np.where(known, self.trials * times[..., None], new)
        rates = np.where(known, self.rates, 0.5)
        variance = self.variance / times
        return replace(self, trials=trials, rates=rates, variance=variance)

    def flipped(self) -> Self:
        """One minus the rate."""
        return replace(self, rates=1 - self.rates)

    @property
    def value(self) -> Floats:
        """The rate in the strata that have labels; NaN if none has."""
        known = self.shares * (self.trials > 0) * (self.skipped < 1)
        with np.errstate(invalid="ignore"):
            return np.asarray((np.sum(known * self.rates, axis=-1) / known.sum(axis=-1)).clip(0, 1))

    @property
    def least(self) -> Floats:
        """The rate if no skipped item and no unknown stratum were positive."""
        return np.asarray(np.sum(self.shares * self._worst, axis=-1))

    @property
    def step(self) -> Floats:
        """How far one label could move the rate."""
        return np.asarray(self._steps.max(axis=-1))

    def low(self, risk: float, continuity: float = FOR_VERDICTS) -> Floats:
        """A bound that lies above the rate of new items with a chance of about `risk` at most."""
        rates, trials = self._worst, self.trials / self._design_effect[..., None]
        shares = np.broadcast_to(self.shares, rates.shape)
        # As a stratum, the judge's share is that of the highest rate in a mix with the lowest.
        lowest = np.where(shares > 0, rates, 1).min(axis=-1)
        span = np.where(shares > 0, rates, 0).max(axis=-1) - lowest
        mix = ((self.least - lowest) / (span + _TINY)).clip(0, 1)
        items = self.items * np.maximum(
            mix * (1 - mix) * span**2 / (self._spread(rates) + 1e-30), 1
        )
        pairs = (shares, span), (rates * trials, mix * items), (trials, items)
        weights, hits, tries = (np.concatenate([a, b[..., None]], axis=-1) for a, b in pairs)
        bound = Contrast.of(weights, hits, tries, continuity).low(risk) - span * mix
        return np.asarray(bound.clip(0, self.least))

    def high(self, risk: float, continuity: float = FOR_VERDICTS) -> Floats:
        return 1 - self.flipped().low(risk, continuity)

    def bounds(self, confidence: float) -> tuple[Floats, Floats]:
        """Two-sided bounds."""
        tail = (1 - confidence) / 2
        return self.low(tail, FOR_INTERVALS), self.high(tail, FOR_INTERVALS)

    def estimate(self, confidence: float) -> Estimate:
        """A single rate that has labels."""
        low, high = self.bounds(confidence)
        return Estimate.of(self.value.item(), low.item(), high.item())

    @property
    def _worst(self) -> Floats:
        return np.asarray(self.rates * (1 - self.skipped) * (self.trials > 0))

    @property
    def _steps(self) -> Floats:
        return np.asarray(self.shares * (self.trials > 0) / (self.trials + _TINY))

    def _spread(self, rates: Floats) -> Floats:
        """The variance between the strata."""
        mean = np.sum(self.shares * rates, axis=-1, keepdims=True)
        return np.asarray(np.sum(self.shares * (rates - mean) ** 2, axis=-1))

    @property
    def _design_effect(self) -> Floats:
        """The variance seen, over that of plain yes-or-no labels in proportion to the strata.

        Both first imagine one more unit, the heaviest, at the end of the scale that is furthest.
        """
        plain = np.sum(self.shares * self._steps * self.rates * (1 - self.rates), axis=-1)
        labels = np.maximum(self.trials.sum(axis=-1), 2)
        unseen = self.heaviest * (self.step * np.maximum(self.least, 1 - self.least)) ** 2 + _TINY
        seen = self.variance * (labels - 1) / labels
        effect = (seen + self.heaviest * unseen) / (plain + unseen)
        return np.asarray(np.maximum(effect, self.least_effect * np.minimum(effect, 1)) + _TINY)


def _means(codes: Ints, values: Floats, weights: Floats, size: int) -> Floats:
    sums, totals = (np.bincount(codes, each, size) for each in (values * weights, weights))
    return np.asarray(sums / (totals + _TINY))


def relative_weights(lots: Ints, weights: Floats) -> Floats:
    """Each labelled item's weight, over the mean in its lot."""
    return np.asarray(weights / _means(lots, weights, np.ones(len(lots)), 1)[lots])


def label_pulls(shares: Floats, strata: Ints, values: Floats, weights: Floats) -> Floats:
    """How far each labelled item pulls the estimate, allowing for its stratum's fitted mean."""
    size, weights, values = len(shares), weights * ~np.isnan(values), np.nan_to_num(values)
    labels, totals = np.bincount(strata, minlength=size), np.bincount(strata, weights, size)
    scale = shares / np.where(totals > 0, totals, 1) * np.sqrt(labels / np.maximum(labels - 1, 1))
    departures = values - _means(strata, values, weights, size)[strata]
    return np.asarray(scale[strata] * weights * departures)


def risk_of_a_look(risk: float, labels: int, horizon: int) -> float:
    """The level at which to test after so many `labels`, so that all the looks keep the `risk`.

    It is that of `RateTest`'s boundary for a fair coin, whose walk is all but normal, as a score
    statistic's is. Most of the risk is spent close to the `horizon`.

    >>> [round(risk_of_a_look(0.05, labels, 400), 4) for labels in (100, 400, 1000)]
    [0.0007, 0.0179, 0.0012]
    """
    allowed = RateTest(0.5, risk, horizon).allowances(labels)[labels]
    return _NO_RISK if allowed < 0 else float(ndtr((2 * allowed - labels) / np.sqrt(labels)))


def correlations(covariances: Floats, steps: Floats) -> Floats:
    """Between systems' rates, after imagining a few questions on which they part."""
    imagined = _DISCORDANT * np.outer(steps, steps)
    spreads = np.sqrt(np.diag(covariances + imagined) + _TINY)
    shrunk = covariances - covariances.clip(0, imagined)
    return np.asarray(shrunk / np.outer(spreads, spreads))


def lowest_differences(
    rates: Rate, correlation: Floats, risk: float, continuity: float = FOR_VERDICTS
) -> Floats:
    """Lower bounds on each row's rate minus each column's, from the two rates' own bounds.

    This is Newcombe's (1998) square-and-add, which Zou and Donner (2008) call MOVER.
    """
    least, most = rates.least, 1 - rates.flipped().least
    down = (least - rates.low(risk, continuity))[..., :, None]
    up = (rates.high(risk, continuity) - most)[..., None, :]
    reach = np.sqrt((down**2 + up**2 - 2 * correlation * down * up).clip(0))
    return np.asarray(least[..., :, None] - most[..., None, :] - reach)


def leniency(
    systems: Ints,
    values: Floats,
    said: Floats,
    weights: Floats,
    units: Ints,
    pairs: tuple[Ints, Ints],
) -> Contrast:
    """How much higher a judge rates each pair's first system than its second, at one label.

    The labels' classes are weighted as by Mantel and Haenszel (1959). `said` lies from 0 to 1.
    Each group counts as one item within a class, and pairing is ignored: both widen the bounds.
    """
    first, second = pairs
    number = 1 + max(first.max(), second.max())
    grades, grade = np.unique(np.round(values * _GRADES), return_inverse=True)
    cells, size = systems * len(grades) + grade, number * len(grades)
    means = _means(cells, said, weights, size)
    keys, unit = np.unique(units * size + cells, return_inverse=True)
    squares = np.bincount(keys % size, np.bincount(unit, weights) ** 2, size)
    trials = np.bincount(cells, weights, size) ** 2 / (squares + _TINY)
    # Scores vary less than answers of yes and no that have the same mean.
    dispersion = (np.sum((said - means[cells]) ** 2) + 1) / (means[cells] @ (1 - means[cells]) + 1)
    trials, means = (each.reshape(number, -1) for each in (trials / dispersion, means))
    ours, theirs = trials[first], trials[second]
    parts = ours * theirs / (ours + theirs + _TINY)
    parts /= parts.sum(axis=-1, keepdims=True) + _TINY
    hits = np.hstack([means[first] * ours, means[second] * theirs])
    return Contrast.of(np.hstack([parts, -parts]), hits, np.hstack([ours, theirs]))
