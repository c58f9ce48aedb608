"""How many positives a pool can hold, judged only by the picks that were made at random.

If the pool holds K positives, a random pick is positive with the chance (K - found) / unread,
whatever the model chose before it. So the likelihood of a smaller total over that of the true K is
a martingale, and by Ville's inequality it ever reaches 1 / (1 - confidence) in no more than that
share of searches, however often it is looked at. The log likelihood is concave in the total, and
neither a rival nor its distance from K shrinks as K grows: ruling out K rules out all above it.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np

from crywolf.results.arrays import Bools, Floats, Ints

# Each rival total lies below K by a share of the fewest misses that break the target, or by a share
# of K. The first, "nothing is left", ends most searches. The wide ones tighten the bound early on.
# Their weights are judgements: any that sum to 1 keep the promise.
_NEAR = {1.0: 0.85, 0.75: 0.03, 0.5: 0.03, 0.25: 0.03}
_WIDE = {0.2: 0.02, 0.5: 0.02, 0.8: 0.02}
_WEIGHTS = np.array([*_NEAR.values(), *_WIDE.values()])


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

    @classmethod
    def of(
        cls, size: int, random: Bools, hits: Bools, pending: Bools, recall: float, confidence: float
    ) -> Self:
        """From every pick in its order. Those after an unanswered one wait for it, since positives
        may take longer to judge."""
        usable = int(pending.argmax()) if pending.any() else len(pending)
        picks = np.flatnonzero(random[:usable])
        found, answered = int(hits.sum()), int((~pending).sum())
        before: Ints = (np.cumsum(hits) - hits)[picks]
        most = found + size - answered
        return cls(size - picks, before, hits[picks], found, most, recall, confidence)

    @property
    def suffices(self) -> bool:
        """Whether every total at which the target is missed is ruled out."""
        return self.rules_out(breaking_total(self.found, self.recall))

    def rules_out(self, total: int) -> bool:
        return total > self.most or self._weight_against(total) >= 1

    def still_to_pick(self) -> int:
        """About how many more random picks would end the search, if none were positive."""
        total = breaking_total(self.found, self.recall)
        if self.rules_out(total):
            return 0
        # Reading a share s of the rest in vain counts against m misses by 1 / (1 - s) ** m.
        share: float = 1 - self._weight_against(total) ** (1 / (total - self.found))
        return math.ceil(share * (self.most - self.found))

    def anew(self, recall: float) -> Self:
        """That of a new search from the same labels, in which no pick counts as random yet."""
        none = self.unread[:0]
        return replace(self, unread=none, before=none, hit=self.hit[:0], recall=recall)

    def _weight_against(self, total: int) -> float:
        """The likelihood ratio against `total`, as a share of the one that rules it out."""
        gap = total - needed(total, self.recall) + 1
        gaps = [math.ceil(gap * share) for share in _NEAR] + [int(total * s) for s in _WIDE]
        own, *rivals = self._log_likelihoods(total - np.array([0, *gaps]))
        odds = np.exp(np.minimum(np.array(rivals) - own, 50)) @ _WEIGHTS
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
