"""Precision, recall, F1 and prevalence from a stratified sample, with intervals.

The cautious intervals use no smooth model. They are a Bayesian bootstrap (Rubin, 1981) within
strata, and each end allows for one more label that goes against it where one label weighs most. So
a large stratum in which no positive was seen stays as uncertain as its few labels leave it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crywolf.jobs.measures import FORMULAS, Confusion
from crywolf.results import Estimate
from crywolf.results.arrays import Floats
from crywolf.results.missed import Modelled
from crywolf.stats.stratified import ratio
from crywolf.stats.tail import fit_tail

_DRAWS = 2000
"""Enough for a confidence of up to 99.9%."""
_FEWEST_LABELS = 5
"""Neighbouring strata are collapsed until each has so many draws. A judgement."""
_UNSEEN = 3
"""Below the last positive, the value believes in at most what so many labels stood for there. A
judgement."""
_FEWEST_ALARMS = 30
"""A threshold that acts on fewer of the pool's items than this is not counted as useful. A
judgement."""


Totals = list[tuple[Floats, Floats]]
"""Draws of the positives and the negatives on one side: leaning toward few positives, and many."""


@dataclass(frozen=True, kw_only=True)
class SideCounts:
    """One side of a threshold, by slice and descending band.

    `unknown` items were drawn but have no label. `guesses` is a smooth model's rate of positives.
    `falling` assumes that the rate does not rise as the score falls. `design_effect` items of one
    group are worth one independent item. Rows after the `sampled` ones are labelled in full.
    """

    sizes: Floats
    positives: Floats
    negatives: Floats
    unknown: Floats
    guesses: Floats
    falling: bool
    design_effect: float = 1
    group_size: float = 1
    """The size of a drawn item's group on this side. Groups arrive whole, so sizes vary more."""
    sampled: int | None = None

    @property
    def labels(self) -> float:
        """The labels in the first `sampled` rows, or where those have no items, in the rest."""
        rows = slice(self.sampled if self.sizes[: self.sampled].any() else None)
        return float(self.positives[rows].sum() + self.negatives[rows].sum())

    def likeliest(self) -> Floats:
        """Each stratum's positives: those seen and a guess at the undrawn. Skips have the mean."""
        undrawn = self.sizes - self.positives - self.negatives - self.unknown
        if self.falling:
            guessed = _doubted(undrawn * self.guesses, self.positives, self.sizes, undrawn)
        else:  # Labels are plentiful here, and a smooth model would blur a cliff at the threshold.
            guessed = (
                undrawn
                * (self.positives + self.guesses / 2)
                / (self.positives + self.negatives + 0.5)
            )
        rate = (self.positives + guessed).sum() / max((self.sizes - self.unknown).sum(), 1)
        return np.asarray(self.positives + guessed + rate * self.unknown)

    def extremes(self, rate: float) -> tuple[float, float]:
        """The answered items' `rate` over all, were every unknown one negative; and positive."""
        sizes, positives, negatives, unknown, _ = _merged(self)
        share = float(
            sizes @ (unknown / np.maximum(positives + negatives + unknown, 1)) / sizes.sum()
        )
        least = rate * (1 - share)
        return least, least + share

    def within(self, bands: slice) -> Self:
        """These bands alone."""
        if len(range(self.sizes.shape[1])[bands]) == self.sizes.shape[1]:
            return self
        names = ("sizes", "positives", "negatives", "unknown", "guesses")
        return replace(self, **{name: getattr(self, name)[:, bands] for name in names})

    @cached_property
    def totals(self) -> Totals:
        # The seed is fixed so that an interval is always the same, and differs between the sides.
        return _totals(self, np.random.default_rng(int(self.falling)))

    def scaled(self, factor: float) -> Self:
        """As if each stratum had so many times the labels, as far as it has the items."""
        drawn = self.positives + self.negatives + self.unknown
        factors = np.minimum(factor, self.sizes / np.maximum(drawn, 1))
        grown = {n: getattr(self, n) * factors for n in ("positives", "negatives", "unknown")}
        # The further labels fall in the same groups.
        return replace(self, **grown, design_effect=1 + (self.design_effect - 1) * factor)


class Measures:
    """The measures of a rule, from the items that it acts on and those that it passes over."""

    def __init__(self, above: SideCounts, below: SideCounts, confidence: float) -> None:
        self._above, self._below, self._tail = above, below, (1 - confidence) / 2
        self._alarms, self._others = above.sizes.sum(), below.sizes.sum()
        real, lost = above.likeliest().sum(), below.likeliest().sum()
        self._likeliest = Confusion(real, self._alarms - real, lost, self._alarms + self._others)

    def of(self, name: str) -> Estimate:
        """Precision, recall, F1 or prevalence."""
        if reason := self._unknown(name):
            return Estimate.undefined(reason)
        return self._estimate(FORMULAS[name], alarms_alone=name == "precision")

    def missed(self) -> Estimate:
        """The pool's own positives under the threshold, of which the labelled ones are certain."""
        below = self._below
        if self._others and not below.labels:
            return Estimate.undefined("no item below the threshold has a label")
        (few, _), (many, _) = below.totals
        ends = np.quantile(few, self._tail), np.quantile(many, 1 - self._tail)
        least, most = below.positives.sum(), self._others - below.negatives.sum()
        return Estimate.of(*np.clip([self._likeliest.missed, *ends], least, most))

    def modelled(self) -> Modelled:
        """What follows if the rate of positives keeps falling under the threshold."""
        sides = self._above, self._below
        found = fit_tail(
            np.hstack([side.sizes for side in sides]),
            np.hstack([side.positives + side.negatives for side in sides]),
            np.hstack([side.positives for side in sides]),
            above=self._above.sizes.shape[1],
            confidence=1 - 2 * self._tail,
            design_effect=max(side.design_effect for side in sides),
            group_size=max(side.group_size for side in sides),
        ).within(self.missed(), self.of("recall"), self.of("prevalence"))
        return found.with_blanks() if any(side.unknown.any() for side in sides) else found

    def mean(self, values: Floats) -> Estimate:
        """The mean over items, from the values of a real and a false alarm, a miss and the rest."""
        real, false, missed, rest = values.tolist()
        for counts, matters in ((self._above, real != false), (self._below, missed != rest)):
            if matters and counts.sizes.any() and not counts.labels:
                return Estimate.undefined("it needs labels on both sides of the threshold")

        def formula(c: Confusion) -> Floats:
            fine = c.items - c.real - c.false - c.missed
            return ratio(real * c.real + false * c.false + missed * c.missed + rest * fine, c.items)

        return self._estimate(formula)

    def _unknown(self, name: str) -> str | None:
        """Why a measure cannot be estimated, if so."""
        above, below = self._above, self._below
        if name == "precision" and not self._alarms:
            return "no item scores at or above the threshold"
        if name != "precision" and self._others and not below.labels:
            return "no item below the threshold has a label"
        if not above.labels and (self._alarms or not self._others):
            return "no item at or above the threshold has a label yet"
        if name in ("recall", "f1") and not (above.positives.any() or below.positives.any()):
            return "no positive has been found"
        return None

    def _estimate(
        self, formula: Callable[[Confusion], Floats], *, alarms_alone: bool = False
    ) -> Estimate:
        """Each end takes the leaning of each side that goes furthest against it."""
        draws = [
            formula(Confusion(real, false, missed, real + false + missed + fine))
            for real, false in self._above.totals
            for missed, fine in ([(0, 0)] if alarms_alone else self._below.totals)
        ]
        lows, highs = np.sort([np.min(draws, axis=0), np.max(draws, axis=0)])
        place = int(self._tail * _DRAWS)
        return Estimate.of(float(formula(self._likeliest)), lows[place], highs[-1 - place])


def rules_out(
    counts: SideCounts, precision: float, recall: float | None, confidence: float
) -> bool:
    """Whether, wherever the whole pool's `counts` are cut, a floor is above its upper bound."""
    drawn = counts.positives + counts.negatives + counts.unknown
    useful = np.cumsum(counts.sizes.sum(axis=0)) >= _FEWEST_ALARMS
    cuts = np.flatnonzero(useful & drawn.any(axis=0))
    imprecise_above = True
    for band in np.union1d(cuts, [drawn.shape[1] - 1]):
        below = replace(counts.within(slice(band + 1, None)), falling=True)
        measures = Measures(counts.within(slice(band + 1)), below, confidence)
        imprecise = (measures.of("precision").high or 1) < precision
        # Thresholds between two cuts may have the upper one's precision and the lower one's recall.
        might_be_precise = not (imprecise and imprecise_above)
        if might_be_precise and (recall is None or (measures.of("recall").high or 1) >= recall):
            return False
        imprecise_above = imprecise
    return True


def _doubted(guessed: Floats, positives: Floats, sizes: Floats, undrawn: Floats) -> Floats:
    """The guessed positives, cut down below the last one found, where the model only extrapolates.

    No more are believed there than a few labels stood for where that one was found.
    """
    bands = np.arange(guessed.shape[1])
    last = np.where(positives > 0, bands, -1).max(axis=1, initial=-1, keepdims=True)
    per_label = sizes / np.maximum(sizes - undrawn, 1)
    most = _UNSEEN * (per_label * (bands == last)).sum(axis=1, keepdims=True)
    beyond = (guessed * (bands > last)).sum(axis=1, keepdims=True)
    return np.where(bands > last, guessed * most / (most + beyond + 1e-300), guessed)


def _totals(counts: SideCounts, rng: np.random.Generator) -> Totals:
    sizes, positives, negatives, unknown, slices = _merged(counts)
    if not len(sizes):
        # The pool has no such item, yet a few new items might be.
        none, some = np.zeros(_DRAWS), rng.exponential(size=_DRAWS) * (rng.random(_DRAWS) < 0.5)
        return [(none, some), (some, none)]
    worth = counts.design_effect
    sizes, positives, negatives, unknown = (
        x / worth for x in (sizes, positives, negatives, unknown)
    )
    drawn = positives + negatives + unknown
    # With these shapes a rate varies by p(1 - p) / (n - 1), the unbiased estimate of its variance.
    scale = np.maximum(drawn - 2, 1) / np.maximum(drawn, 1)
    lumps = max(counts.group_size / worth, 1)
    shapes = np.array([positives * scale, negatives * scale, unknown * scale, sizes / lumps])
    gammas = np.zeros((*shapes.shape, _DRAWS))
    for place in zip(*np.nonzero(shapes), strict=True):
        rng.standard_gamma(shapes[place], out=gammas[place])
    yes, no, maybe, mass = gammas
    maybe[drawn == 0] = 1
    mass *= lumps
    # The label that goes against us counts half the time, as in a mid-p interval. For positives
    # that may be hiding it counts in full, since so often none has been seen.
    surprise = rng.exponential(size=_DRAWS)
    against = surprise * (rng.random(_DRAWS) < 0.5)
    each = mass / (yes + no + maybe)
    few, many = (each * yes).sum(axis=0), (each * (yes + maybe)).sum(axis=0)
    weights = sizes / (drawn + 1)
    heaviest = weights[positives > 0].max(initial=0)
    if counts.falling:
        weights = _pooled_tails(sizes, drawn, positives, slices)
    total = mass.sum(axis=0)
    fewer = against * heaviest * few / np.maximum(total + against * heaviest, 1e-300)
    more = (surprise if counts.falling else against) * weights.max() * (1 - many / total)
    few, many, total = worth * (few - fewer), worth * np.minimum(many + more, total), worth * total
    return [(few, total - few), (many, total - many)]


def _merged(counts: SideCounts) -> Floats:
    """Rows of sizes, positives, negatives, unknowns and slices, with thin strata joined up."""
    parts = np.stack([counts.sizes, counts.positives, counts.negatives, counts.unknown], axis=2)
    merged = []
    for number, bands in enumerate(parts):
        groups: list[Floats] = []
        for band in bands[bands[:, 0] > 0]:
            if groups and groups[-1][1:].sum() < _FEWEST_LABELS:
                groups[-1] = groups[-1] + band
            else:
                groups.append(band)
        if len(groups) > 1 and groups[-1][1:].sum() < _FEWEST_LABELS:
            groups[-2:] = [groups[-2] + groups[-1]]
        merged += [[*group, number] for group in groups]
    return np.array(merged).reshape(-1, 5).T


def _pooled_tails(sizes: Floats, drawn: Floats, positives: Floats, slices: Floats) -> Floats:
    """The items that one label stands for, where the strata below the last positive share theirs.

    If the rate does not rise as the score falls, negatives higher up also speak for those below.
    """
    weights = sizes / (drawn + 1)
    for number in np.unique(slices):
        own = np.flatnonzero(slices == number)
        tail = own[own > own[positives[own] > 0].max(initial=-1)]
        shared = sizes[tail].sum() / (drawn[tail].sum() + 1)
        weights[tail] = np.minimum(weights[tail], shared)
    return weights
