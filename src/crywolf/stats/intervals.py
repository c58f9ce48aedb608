"""Evidence about a share of hits, when items have weights or come in groups.

A unit is an independent part of the sample: a group, or an item where there are no groups. The
bounds are Clopper-Pearson's at the effective sample size, as in Korn and Graubard (1998), with the
variance of a ratio by Taylor linearisation. Unlike theirs, the lower bound first imagines one more
unit, all misses, and the upper bound one of all hits. For plain items that gives the exact bounds.
For others the imagined unit stands for heavy errors that the sample may not have met, so the bounds
stay apart when no error was seen. `stats.unseen` says how large it is.
"""

from dataclasses import dataclass, fields, replace
from types import EllipsisType
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints

Rows = Ints | slice | int | tuple[EllipsisType, slice]


@dataclass(frozen=True)
class Ratio:
    """Sums over units, for one share or an array of them. A unit's total is hits plus misses.

    `unseen_hit` and `unseen_miss` are the sizes of the imagined units.

    Where some items have no label, the sums count them against the share and `best` counts them in
    its favour. These are Manski's worst-case bounds: each test and bound takes the side that cannot
    flatter it.

    >>> Ratio.of_trials(90, 100).estimate(0.95, if_none="").as_percent()
    '90.0% (82.4% to 95.1%)'
    >>> in_tens = Ratio.of_units(hits=[10] * 9 + [0], totals=[10] * 10)
    >>> in_tens.estimate(0.95, if_none="").as_percent()
    '90.0% (55.5% to 99.75%)'
    """

    hits: Floats
    misses: Floats
    hits_squared: Floats
    misses_squared: Floats
    hits_by_misses: Floats
    unseen_hit: Floats
    unseen_miss: Floats
    plain: bool = False
    best: "Ratio | None" = None

    @classmethod
    def of_trials(cls, hits: ArrayLike, trials: ArrayLike) -> Self:
        """Independent items of equal weight."""
        hits = np.asarray(hits, dtype=float)
        misses = np.asarray(trials, dtype=float) - hits
        zero, one = np.zeros(()), np.ones(())
        return cls(hits, misses, hits, misses, zero, one, one, plain=True)

    @classmethod
    def of_units(
        cls, hits: ArrayLike, totals: ArrayLike, repeats: Floats | float = 1, unseen: float = 0
    ) -> Self:
        """Each unit's hits and total, along the last axis, and how many units are just like it.

        The imagined units are as large as the largest here, or as `unseen` if that is more.
        """
        hits, totals = np.asarray(hits, dtype=float), np.asarray(totals, dtype=float)
        misses, heaviest = totals - hits, totals.max(axis=-1, initial=unseen)
        all_hits, all_misses = hits * repeats, misses * repeats
        a, b = all_hits.sum(axis=-1), all_misses.sum(axis=-1)
        pairs = (all_hits, hits), (all_misses, misses), (all_hits, misses)
        aa, bb, ab = (np.einsum("...i,...i->...", *pair) for pair in pairs)
        return cls(a, b, aa, bb, ab, heaviest, heaviest)

    def __getitem__(self, rows: Rows) -> "Ratio":
        """Some of an array of shares."""
        *sums, plain, best = (getattr(self, each.name) for each in fields(self))
        a, b, aa, bb, ab, up, down = (part[rows] for part in np.broadcast_arrays(*sums))
        return Ratio(a, b, aa, bb, ab, up, down, plain, best and best[rows])

    def with_misses_of(self, other: "Ratio") -> "Ratio":
        """These hits and the other's misses. No more of them share a unit than is sure."""
        return replace(
            self,
            misses=other.misses,
            misses_squared=other.misses_squared,
            hits_by_misses=np.minimum(self.hits_by_misses, other.hits_by_misses),
            unseen_miss=np.maximum(self.unseen_miss, other.unseen_miss),
            best=None,
        )

    def labelled(self) -> "Ratio":
        """The share among the items that have a label."""
        if self.best is None:
            return self
        return replace(self.with_misses_of(self.best), hits_by_misses=np.zeros(()))

    @property
    def value(self) -> Floats:
        """That share as a number, which is NaN where there is nothing to count."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.hits / (self.hits + (self.best or self).misses))

    def grown(self, times: float) -> "Ratio":
        """The evidence that a sample so many times as large, and just like this one, would give."""
        sums = (self.hits, self.misses, self.hits_squared, self.misses_squared, self.hits_by_misses)
        a, b, aa, bb, ab = (times * part for part in sums)
        best = self.best and self.best.grown(times)
        return Ratio(a, b, aa, bb, ab, self.unseen_hit, self.unseen_miss, self.plain, best)

    def flipped(self) -> "Ratio":
        """The share of misses."""
        if self.best is not None:
            return replace(self.best.flipped(), best=replace(self, best=None).flipped())
        return Ratio(
            self.misses,
            self.hits,
            self.misses_squared,
            self.hits_squared,
            self.hits_by_misses,
            self.unseen_miss,
            self.unseen_hit,
            self.plain,
        )

    def as_trials(self) -> tuple[Floats, Floats]:
        """The hits and misses at the effective sample size, which give the lower bound."""
        if self.plain:
            return np.broadcast_to(self.hits, self.misses.shape), self.misses
        total = self.hits + self.misses + self.unseen_miss
        with np.errstate(invalid="ignore", divide="ignore"):
            share = self.hits / total
            spread = (
                (1 - share) ** 2 * self.hits_squared
                + share**2 * (self.misses_squared + self.unseen_miss**2)
                - 2 * share * (1 - share) * self.hits_by_misses
            )
            size = np.where(spread > 0, share * (1 - share) * total**2 / spread, 1.0)
        hits = np.where(self.hits > 0, size * share, 0.0)
        return hits, np.maximum(size - hits - 1, 0)

    def p_value(self, floor: float) -> Floats:
        """The chance of evidence this good if the share were no higher than `floor`."""
        hits, misses = self.as_trials()
        return np.where(hits > 0, betainc(hits, misses + 1, floor), 1.0)

    def shows(self, floor: float, risk: float | Floats) -> Bools:
        """Whether `p_value(floor) <= risk`, for a risk under a half, and much faster."""
        hits, misses = self.as_trials()
        risks = np.broadcast_to(risk, hits.shape)
        lead = hits * (1 - floor) - misses * floor
        shown = lead > 0
        # Bernstein's inequality settles all but the close cases without the exact tail.
        lead, variance = lead[shown], (hits[shown] + misses[shown]) * floor * (1 - floor)
        close = shown.copy()
        close[shown] = lead**2 < -2 * np.log(risks.min(initial=1)) * (variance + lead / 3)
        shown[close] = betainc(hits[close], misses[close] + 1, floor) <= risks[close]
        return shown

    def low(self, risk: float | Floats) -> Floats:
        """A bound that lies above the true share with a chance of at most `risk`."""
        hits, misses = self.as_trials()
        return np.where(hits > 0, betaincinv(hits, misses + 1, risk), 0.0)

    def bounds(self, confidence: float) -> tuple[Floats, Floats]:
        """Two-sided bounds."""
        tail = (1 - confidence) / 2
        return self.low(tail), 1 - self.flipped().low(tail)

    def estimate(self, confidence: float, *, if_none: str) -> Estimate:
        """A single share; `if_none` is the reason given when there is nothing to count."""
        if np.isnan(value := self.value.item()):
            blank = self.best is not None and self.misses + self.best.hits > 0
            return Estimate.undefined(
                "the items that would tell have no label" if blank else if_none
            )
        low, high = self.bounds(confidence)
        return Estimate.of(value, low.item(), high.item())


def beta_quantile(mean: float, variance: float, level: float) -> float:
    """A quantile of a share's estimate, from the Beta distribution at its effective sample size.

    With no variance to go by, it is the end of the range on that side.

    >>> round(beta_quantile(0.5, 0.25 / 100, 0.025), 2)
    0.4
    """
    if not 1e-12 < mean < 1 - 1e-12 or variance < 1e-24:
        return float(level > 0.5)
    size = mean * (1 - mean) / variance
    return float(betaincinv(size * mean, size * (1 - mean), level))


def bounded_mean(
    sums: Floats,
    totals: Floats,
    span: tuple[float, float],
    confidence: float,
    repeats: Floats | float = 1,
    unseen: float = 0,
) -> Estimate:
    """The mean of a value that lies within `span`, from its sum and the weight in each unit.

    >>> bounded_mean(np.tile([2.0, 4.0], 50), np.ones(100), span=(0, 10), confidence=0.95).value
    3.0
    """
    least, most = span
    if most == least:
        return Estimate.of(least, least, least)
    # Moved and scaled to lie between 0 and 1, the value is a share like any other.
    share = Ratio.of_units(
        ((sums - least * totals) / (most - least)).clip(0, totals), totals, repeats, unseen
    )
    low, high = (least + (most - least) * float(end) for end in share.bounds(confidence))
    return Estimate.of(float(np.sum(sums * repeats) / np.sum(totals * repeats)), low, high)


def exact_bounds(hits: ArrayLike, trials: ArrayLike, confidence: float) -> tuple[Floats, Floats]:
    """Two-sided Clopper-Pearson bounds, element by element. Counts need not be whole.

    >>> np.round(exact_bounds(0, 100, 0.95), 3).tolist()
    [0.0, 0.036]
    """
    return Ratio.of_trials(hits, trials).bounds(confidence)


def proportion(hits: float, trials: float, confidence: float, *, if_none: str) -> Estimate:
    """The share of hits among independent trials; `if_none` is the reason when there are none.

    >>> proportion(0, 0, 0.95, if_none="there are no alarms").reason
    'there are no alarms'
    """
    return Ratio.of_trials(hits, trials).estimate(confidence, if_none=if_none)
