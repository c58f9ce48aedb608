"""Which model is better: a test by betting, valid at every moment at once.

On a disagreement let s be +1 if only B acts and -1 if only A does, and y the label. B is better
exactly when s (y - c) has a positive mean, where the break-even rate c is 1/2 for accuracy, 0 for
recall, the two models' pooled precision for precision, and half their pooled F1 for F1.

Disagreements are labelled in random order. Each of a fixed set of gamblers stakes a fixed part of
their wealth on that mean. If it is not positive, their average wealth is a supermartingale, and by
Ville's inequality it ever grows 1/risk times with a chance of at most risk. See Waudby-Smith and
Ramdas, "Estimating means of bounded random variables by betting" (2024).
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from crywolf.jobs.ledger import SKIPPED
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.intervals import exact_bounds

ONLY_A, ONLY_B, BOTH, NEITHER = range(4)
UNKNOWN = SKIPPED
"""The label of an item that was skipped, tied or overtaken by later answers."""
BREAK_EVEN = {"accuracy": (0.5, 0.5), "precision": (0, 1), "recall": (0, 0), "f1": (0, 0.5)}
"""What is known of c before any label."""


class RiskParts(NamedTuple):
    """Parts of the risk: for the lead, and for the bounds on each rate that it rests on."""

    lead: float
    break_even: float = 0
    missed: float = 0
    neither_acts: float = 0
    only_b_acts: float = 0.05


RISK_PARTS = {
    "accuracy": RiskParts(0.95),
    "recall": RiskParts(0.95),
    "precision": RiskParts(0.8, break_even=0.15),
    "f1": RiskParts(0.8, break_even=0.1, missed=0.04, neither_acts=0.01),
}
"""Judgements, as are the stakes and guesses. Any choice keeps the test valid."""

_STAKES = np.array([0.9, 0.65, 0.45, 0.3, 0.2, 0.13, 0.08, 0.04, 0.015])
_SHARES = np.array([3, 3, 3, 3, 3, 2, 1.5, 1, 0.5]) / 20
"""Each stake, and the share of the gamblers who bet it. Large ones find a large gap soonest."""
_GUESSES = {None: 0.45, 0.12: 0.2, 0.5: 0.2, 0.88: 0.15}
"""Some gamblers bet on s (y - m) + (m - c) E[s], which has the same mean. It varies less where the
rate of positives is near their guess m, because the whole pool tells E[s] without any label."""
_SIGNS, _LABELS = np.array([[-1], [1]]), np.array([0, 1])
_ACTING = np.array([[1], [1], [2]])
_HALVINGS = 12
"""Steps of bisection for a bound. Stopping early only widens it."""


@dataclass(frozen=True)
class BettingTest:
    """`sizes` counts the pool's items in the four cells.

    Counts of labels end in the axes (cell, label), where the third label is `UNKNOWN`, which
    always counts against the claim being tested. Any axes before those are tested side by side.
    """

    by: str
    sizes: Ints
    confidence: float
    most_missed: float | None

    @property
    def needs_agreed(self) -> bool:
        """Whether the break-even rate has to be learnt from labels."""
        low, high = BREAK_EVEN[self.by]
        return low < high

    def lead(self, disagreed: Floats, low: Floats, high: Floats) -> Floats:
        """The evidence for A and for B, on a last axis, for c within its bounds; 1 is enough."""
        risk = (1 - self.confidence) * RISK_PARTS[self.by].lead / 2
        wealth = [
            sum(
                share * self._wealth(disagreed, side, guess, low, high)
                for guess, share in _GUESSES.items()
            )
            for side in (-1, 1)
        ]
        return np.asarray(np.stack(wealth, axis=-1) * risk)

    def break_even(self, alarms: Floats, others: Floats) -> tuple[Floats, Floats]:
        """Bounds on c, from plain samples of the items that some model acts on, and of the rest."""
        if not self.needs_agreed:
            return np.array(BREAK_EVEN[self.by][0]), np.array(BREAK_EVEN[self.by][1])
        risk = (1 - self.confidence) * RISK_PARTS[self.by].break_even / 2
        # At the true c, the mean of (hits - c * totals) over the alarms is zero.
        hits, few, many = _ACTING * _LABELS, _ACTING * 1.0, _ACTING * 1.0
        if self.by == "f1":
            few, many = (_ACTING + 2 * (_LABELS + _spread(r)) for r in self._missed(others))
        top = BREAK_EVEN[self.by][1]
        low = _bound(alarms, lambda c: (hits - c * many) / (c * many[..., 2:, :1]), 0, top, risk)
        high = _bound(alarms, lambda c: (c * few - hits) / (2 - 2 * c), top, 0, risk)
        return np.minimum(low, high), np.maximum(low, high)

    def _missed(self, others: Floats) -> tuple[Floats, Floats]:
        """Bounds on the positives that both models miss, for each item that either acts on."""
        risk = (1 - self.confidence) * RISK_PARTS[self.by].missed / 2
        low = _bound(others, lambda rate: (_LABELS - rate) / rate, 0, 1, risk)
        high = _bound(others, lambda rate: (rate - _LABELS) / (1 - rate), 1, 0, risk)
        if self.most_missed is not None:
            high = np.where(low > self.most_missed, high, np.minimum(high, self.most_missed))
        least, most = self._share(
            self.sizes[NEITHER], self.sizes.sum(), RISK_PARTS[self.by].neither_acts
        )
        return low * least / (1 - least), high * most / max(1 - most, 1e-12)

    def _wealth(
        self, counts: Floats, side: int, guess: float | None, low: Floats, high: Floats
    ) -> Floats:
        """Each gambler's least wealth over the bounds on c and E[s], which lies at a corner."""
        ends = np.array(BREAK_EVEN[self.by])
        rates = [_spread(low), _spread(high)] if self.needs_agreed else [_spread(low)]
        if guess is None:
            worst_loss = max(ends.max(), 1 - ends.min())
            gains = [_SIGNS * (_LABELS - rate) for rate in rates]
        else:
            worst_loss = max(guess, 1 - guess) + np.abs(guess - ends).max()
            of_b = self._share(
                self.sizes[ONLY_B], self.sizes[:BOTH].sum(), RISK_PARTS[self.by].only_b_acts
            )
            gains = [
                _SIGNS * (_LABELS - guess) + (guess - rate) * (2 * share - 1)
                for rate, share in product(rates, of_b)
            ]
        logs = [_log_wealth(counts, side * gain / worst_loss) for gain in gains]
        return _average(np.min(logs, axis=0))

    def _share(self, hits: int, trials: int, part_of_risk: float) -> tuple[float, float]:
        low, high = exact_bounds(hits, trials, 1 - (1 - self.confidence) * part_of_risk)
        return float(low), float(high)


def _spread(values: Floats) -> Floats:
    return np.asarray(values)[..., None, None]


def _log_wealth(counts: Floats, gains: Floats) -> Floats:
    """For each stake. `gains` are by cell and label, and never under -1."""
    gains = np.concatenate([gains, gains.min(axis=-1, keepdims=True)], axis=-1)
    logs: Floats = np.einsum("...cl,...cls->...s", counts, np.log1p(gains[..., None] * _STAKES))
    return logs


def _average(logs: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(logs, 100)) @ _SHARES)


def _bound(
    counts: Floats, gains: Callable[[Floats], Floats], start: float, end: float, risk: float
) -> Floats:
    """The furthest value from `start` that betting rules out. `gains` fall toward `end`."""
    out = np.full(counts.shape[:-2], float(start))
    for step in (end - start) / 2.0 ** np.arange(1, _HALVINGS + 1):
        wealth = _average(_log_wealth(counts, gains(_spread(out + step))))
        out = out + step * (wealth * risk >= 1)
    return out
