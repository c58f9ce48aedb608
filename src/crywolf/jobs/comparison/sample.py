"""A comparison's labels so far: the verdict that they give, a forecast of it, and the measures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crywolf.jobs.comparison.betting import BOTH, NEITHER, ONLY_A, ONLY_B, UNKNOWN, BettingTest
from crywolf.jobs.ledger import POSITIVE
from crywolf.jobs.measures import NONE, Confusion, PairedMeasures
from crywolf.jobs.run import Settled
from crywolf.jobs.sampler import firsts, share_of_firsts, shared_out
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.stratified import BayesianBootstrap, Stratum, design_effect, ratio

RINGS = 5
STRATA = NEITHER + RINGS
"""The three cells in which a model acts, then the rest in rings around the thresholds."""

_FUTURES = 200
"""How many times a forecast plays out the next labels. A judgement."""
_STILL_LEADS = 0.02
"""A verdict is withdrawn once the evidence has sunk to this part of what it needed. A judgement."""
_FOR_MEASURING = 0.3
"""With `measure_all`, the labels where both act for each disagreement; twice that for the rest. A
judgement."""


@dataclass(frozen=True, kw_only=True)
class Allocation:
    """How labels are shared out. A lot is all the disagreements, or one of the other strata."""

    test: BettingTest
    sizes: Ints
    measure_all: bool

    @cached_property
    def weights(self) -> Floats:
        """Agreed items move the verdict only as far as one model raises more alarms."""
        sizes, test = self.sizes, self.test
        disagreed = max(sizes[:BOTH].sum(), 1)
        uneven = (abs(sizes[ONLY_A] - sizes[ONLY_B]) / disagreed) ** (2 / 3)
        both = max(min(uneven, sizes[BOTH] / disagreed), 0.1) if test.needs_agreed else 0
        neither = 0.0
        if test.by == "f1":
            neither = max(0.6 * uneven if test.most_missed is None else 0, 0.1)
        if self.measure_all:
            both, neither = max(both, _FOR_MEASURING), max(neither, 2 * _FOR_MEASURING)
        spread = np.sqrt(sizes[NEITHER:])
        return np.array([1, both, *(neither * spread / max(spread.sum(), 1))])

    def lots(self, counts: Ints) -> Ints:
        """Counts by stratum as counts by lot."""
        return np.append(counts[:BOTH].sum(), counts[BOTH:])

    def available(self, drawn: Ints) -> int:
        return int(self.lots(self.sizes - drawn)[self.weights > 0].sum())

    def shares(self, drawn: Ints, number: int) -> Ints:
        """How many of the next `number` draws each lot gets."""
        return shared_out(self.weights, self.lots(drawn), self.lots(self.sizes - drawn), number)


@dataclass(frozen=True, kw_only=True)
class PairedSample(Settled):
    """Every item of a stratum with a number under its depth is here."""

    allocation: Allocation
    depths: Floats

    @cached_property
    def labels(self) -> Ints:
        return np.minimum(self.states, UNKNOWN)

    def design_effect(self) -> float:
        """How many of the labelled items are worth one independent item."""
        seen = self.labels != UNKNOWN
        groups = None if self.groups is None else self.groups[seen]
        # On a disagreement, what counts is which model was right.
        right = self.labels[seen] ^ (self.strata[seen] == ONLY_A)
        return design_effect(right[:, None] * 1.0, np.maximum(self.strata[seen], ONLY_B), groups)

    @cached_property
    def counts(self) -> Ints:
        """By stratum and label."""
        return self._counts_below(np.inf)

    @cached_property
    def better(self) -> int | None:
        """0 for A and 1 for B, if the test has shown it at any point along the disagreements."""
        test = self.allocation.test
        alarms = self._counts_below(self.depths[:NEITHER].min())[:NEITHER]
        others = self._counts_below(self.depths[NEITHER:].min())[NEITHER:].sum(0, keepdims=True)
        rows = (self.strata < BOTH) & (self.numbers < self.depths[:BOTH].min())
        steps = np.eye(6)[3 * self.strata[rows] + self.labels[rows]].reshape(-1, 2, 3)
        bounds = test.break_even(alarms * 1.0, others * 1.0)
        shown = test.lead(steps.cumsum(axis=0), *bounds).max(axis=0, initial=0) >= 1
        if self.groups is not None:  # The first items of the groups must show it by themselves.
            apart = steps[firsts(self.groups[rows])].cumsum(axis=0)
            shown &= test.lead(apart, *bounds).max(axis=0, initial=0) >= 1
        # Withdrawing a verdict that later labels have undone can only remove errors.
        shown &= test.lead(steps.sum(axis=0) * [1, 1, 0], *bounds) >= _STILL_LEADS
        return int(shown[1]) if shown.sum() == 1 else None

    def chance(self, more: float) -> float:
        """The chance of a verdict after so many more labels, if rates are as they seem so far."""
        allocation, rng = self.allocation, np.random.default_rng(0)
        sizes, drawn = allocation.sizes, self.counts.sum(axis=1)
        lots, left = allocation.shares(drawn, round(more)), sizes - drawn
        of_b = round(lots[0] * left[ONLY_B] / max(left[:BOTH].sum(), 1))
        added = np.array([lots[0] - of_b, of_b, *lots[1:]])
        negatives, positives, unknown = self.counts.T
        # Where neither model acts, positives are presumably rare.
        prior = np.where(np.arange(STRATA) < NEITHER, 0.5, 0.05)
        rates = rng.beta(positives + prior, negatives + 1 - prior, (_FUTURES, STRATA))
        skips = np.round(added * unknown.sum() / (drawn.sum() + 10)).astype(int)
        found = rng.binomial(added - skips, rates)
        future = self.counts + np.stack([added - skips - found, found, skips + 0 * found], axis=-1)
        depths = np.where(sizes > 0, (drawn + added) / np.maximum(sizes, 1), 1.0)
        alarms = _thinned(future[:, :NEITHER], depths[:NEITHER])
        others = _thinned(future[:, NEITHER:], depths[NEITHER:]).sum(axis=1, keepdims=True)
        groups = None if self.groups is None else self.groups[self.strata < BOTH]
        apart = share_of_firsts(groups, (drawn + added)[:BOTH].sum())
        leads = allocation.test.lead(
            future[:, :BOTH] * apart, *allocation.test.break_even(alarms, others)
        )
        return float(np.mean(leads.max(axis=-1) >= 1))

    def _counts_below(self, depth: float) -> Ints:
        kinds = (3 * self.strata + self.labels)[self.numbers < depth]
        return np.bincount(kinds, minlength=3 * STRATA).reshape(STRATA, 3)


def _thinned(counts: Ints, depths: Floats) -> Floats:
    """What is left of the strata's counts when all are cut back to one plain sample."""
    thinned: Floats = counts * (depths.min() / np.maximum(depths, 1e-12))[:, None]
    return thinned


class CellMeasures(PairedMeasures):
    """Totals are the negatives and then the positives of each of the four cells."""

    _reasons = (
        "no disagreement has a label yet",
        "it needs labels where the models agree",
        "a model acts on no item",
        "no positive has been found",
    )

    def __init__(self, sample: PairedSample, confidence: float) -> None:
        allocation, labels = sample.allocation, sample.counts[:, :UNKNOWN].sum(axis=1)
        lacking = (allocation.lots(labels) == 0) & (allocation.lots(allocation.sizes) > 0)
        self._lacking = np.minimum(np.flatnonzero(lacking), NONE).tolist()
        self._found = bool(sample.counts[:, POSITIVE].any())
        self._most = allocation.test.most_missed
        strata = []
        for stratum, counts in enumerate(sample.counts):
            kinds = np.eye(8).reshape(4, 2, 8)[min(stratum, NEITHER)]
            seen = np.repeat(kinds, counts[:UNKNOWN], axis=0)
            strata.append(Stratum(allocation.sizes[stratum], seen, counts[UNKNOWN], kinds))
        self._resampled = BayesianBootstrap(strata, confidence, sample.design_effect())

    @property
    def missed_share(self) -> float:
        """The share of positives where neither model acts; 0 until that has been sampled."""
        negatives, positives = self._resampled.totals[-2:]
        return 0.0 if self._lacking else float(ratio(positives, negatives + positives))

    def _confusion(self, totals: Floats, model: int) -> Confusion:
        negatives, positives = totals[0::2], totals[1::2]
        by_both, most = positives[NEITHER], self._most
        if most is not None and self.missed_share <= most:
            by_both = np.minimum(by_both, most * (negatives[NEITHER] + by_both))
        return Confusion(
            real=positives[model] + positives[BOTH],
            false=negatives[model] + negatives[BOTH],
            missed=positives[1 - model] + by_both,
            items=totals.sum(axis=0),
        )
