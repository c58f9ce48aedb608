"""How many positives a pool can hold, judged only by the picks that were made at random.

If the pool holds K positives, a random pick is positive with the chance (K - found) / unread,
whatever the model chose before it. Fair bets against K make a martingale, so by Ville's inequality
they ever multiply their stake by 1 / risk in no more than that share of searches, however often
they are looked at. Then K is ruled out. `docs/reference/methods.md` has the whole proof.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from crywolf.jobs.design import SearchDesign
from crywolf.results.arrays import Bools, Floats, Ints

RULE = 2
"""The version of the rule. A search ends by the one that it began under: two would add up risks."""
_NEAR, _WIDE = (1.0, 0.75, 0.5, 0.25), (0.2, 0.5, 0.8)
"""Each rival total lies below K by a share of the fewest misses that break the target, or of K."""
_WEIGHTS = {1: (0.85, 0.03, 0.03, 0.03, 0.02, 0.02, 0.02), 2: (0, 0, 0, 0, 0.01, 0.01, 0.01)}
"""The rivals' shares of the risk, by the version of the rule. They bound the total early on,
and the paced bets get the rest. Judgements: any shares keep the promise."""
_STEPS = 32
"""The most totals that are followed between those found and the breaking one, to bound the work."""


def needed(total: int, recall: float) -> int:
    """The fewest of `total` positives that meet the target. In fractions: 0.95 * 20 is 19.

    >>> needed(20, 0.95), needed(21, 0.95)
    (19, 20)
    """
    return math.ceil(Fraction(str(recall)) * total)


def breaking_total(found: int, recall: float) -> int:
    """The smallest total at which `found` misses the target."""
    return math.floor(found / Fraction(str(recall))) + 1


@dataclass(frozen=True)
class Evidence:
    """For each random pick: the items `unread` and the positives found `before` it, and its `hit`.

    The total is certainly from `found` to `most`.
    """

    unread: Ints
    before: Ints
    hit: Bools
    found: int
    most: int
    recall: float
    confidence: float
    rule: int

    @classmethod
    def of(
        cls, size: int, random: Bools, hits: Bools, pending: Bools, design: SearchDesign, rule: int
    ) -> Self:
        """From every pick in its order. Those after an unanswered one wait for it, since positives
        may take longer to judge."""
        usable = int(pending.argmax()) if pending.any() else len(pending)
        picks = np.flatnonzero(random[:usable])
        found, answered = int(hits.sum()), int((~pending).sum())
        before: Ints = (np.cumsum(hits) - hits)[picks]
        most = found + size - answered
        goal = design.recall, design.confidence
        return cls(size - picks, before, hits[picks], found, most, *goal, rule)

    @property
    def suffices(self) -> bool:
        """Whether every total at which the target is missed is ruled out."""
        return self.rules_out(breaking_total(self.found, self.recall))

    def rules_out(self, total: int) -> bool:
        return total > self.most or not self._debt(total) or self._weight_against(total) >= 1

    def still_to_pick(self) -> int:
        """About how many more random picks would end the search, if none were positive."""
        total = breaking_total(self.found, self.recall)
        if self.rules_out(total):
            return 0
        # Reading a share s of the rest in vain counts against m misses by 1 / (1 - s) ** m.
        misses = total - self.found
        weight = max(math.exp(-self._debt(total)), self._weight_against(total))
        share: float = 1 - weight ** (1 / misses)
        return math.ceil(share * (self.most - self.found - (misses - 1) / 2))

    def anew(self, recall: float) -> Self:
        """That of a new search from the same labels, in which no pick counts as random yet."""
        none = self.unread[:0]
        return replace(self, unread=none, before=none, hit=self.hit[:0], recall=recall, rule=RULE)

    def _debt(self, total: int) -> float:
        """The log of the factor by which the bets against `total` must still grow."""
        totals, debts = self._bets
        return float(debts[totals <= total][-1])

    @cached_property
    def _bets(self) -> tuple[Ints, Floats]:
        """The totals that are followed, and their debts. No larger total owes more than a smaller.

        Up to the first total that breaks the target, each stakes everything on a negative pick.
        Larger ones stake just enough to pay off the same share of their debts as that one. So they
        are ruled out with it, and after a find the next one has lost no more than it had to.
        """
        if not (risk := (1 - self.confidence) * (1 - math.fsum(_WEIGHTS[self.rule]))):
            return np.zeros(1, int), np.full(1, np.inf)
        counts, starts = np.unique(np.append(self.before, self.found), return_index=True)
        breaking = [breaking_total(count, self.recall) for count in counts.tolist()]
        totals = np.union1d(breaking, np.linspace(self.found + 1, breaking[-1], _STEPS, dtype=int))
        debts = np.full(len(totals), -math.log(risk))
        possible = np.searchsorted(totals, self.found + 1)
        stretches = map(slice, starts, [*starts[1:], None])  # Each has one find at most, its last.
        for count, at, picks in zip(counts, totals.searchsorted(breaking), stretches, strict=True):
            unread, hit = self.unread[picks], self.hit[picks]
            bold, paced = slice(min(possible, at), at + 1), slice(at + 1, None)
            gains = -np.log(np.maximum(1 - (totals[bold, None] - count) / unread, 1e-300))
            owed = debts[at]
            debts[bold] -= np.minimum(gains[:, ~hit].sum(axis=1), debts[bold])
            debts[paced] *= owed and debts[at] / owed
            if hit.any() and debts[at]:
                prizes = np.expm1(debts[paced] * min(gains[-1, -1] / debts[at], 1))
                odds = np.maximum(unread[-1] / (totals[paced] - count) - 1, 0)
                debts[paced] -= np.log1p(-prizes * odds)
            if hit.any():
                debts[bold] = np.where(debts[bold], np.inf, 0)
        return totals, debts

    def _weight_against(self, total: int) -> float:
        """The rivals' likelihood ratio against `total`, as a share of the one that rules it out.

        The log likelihood is concave in the total, and neither a rival nor its distance shrinks as
        the total grows. So ruling out one total rules out all above it.
        """
        gap = total - needed(total, self.recall) + 1
        gaps = [math.ceil(gap * share) for share in _NEAR] + [int(total * s) for s in _WIDE]
        own, *rivals = self._log_likelihoods(total - np.array([0, *gaps]))
        odds = np.exp(np.minimum(np.array(rivals) - own, 50)) @ _WEIGHTS[self.rule]
        return float(odds * (1 - self.confidence))

    def upper_bound(self) -> int:
        """The largest total that is not ruled out."""
        larger = range(self.found + 1, self.most + 1)
        return self.found + bisect_left(larger, True, key=self.rules_out)

    def likely_left(self, guess: float, most: int) -> int:
        """The median number left, up to `most`, after the random picks have corrected a `guess`."""
        left = np.unique(np.geomspace(1, most + 1, 100).round().astype(int)) - 1
        doubt = -0.5 * (np.log((left + 0.5) / (guess + 0.5)) / 1.5) ** 2
        belief = doubt + np.array([self._log_likelihoods(self.found + n[None])[0] for n in left])
        widths = np.diff(np.log([0.5, *(left + 1.5)]))
        mass = np.cumsum(np.exp(belief - belief.max()) * widths)
        return int(left[np.searchsorted(mass, mass[-1] / 2)])

    def _log_likelihoods(self, totals: Ints) -> Floats:
        left = np.maximum(totals[:, None] - self.before, 0)
        with np.errstate(divide="ignore"):  # A total that a later find has passed is impossible.
            sums: Floats = np.log(np.where(self.hit, left, self.unread - left)).sum(axis=1)
        return sums
