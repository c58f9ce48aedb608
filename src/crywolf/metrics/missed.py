"""How many positives a known pool holds under a threshold: cautiously, and by a model."""

from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np

from crywolf.results import ClassNames, Estimate, Result, frozen
from crywolf.results.arrays import Bools, Floats
from crywolf.results.missed import Modelled, missed_in_words, under_the_threshold
from crywolf.stats.intervals import Ratio
from crywolf.stats.tail import fit_tail, rank_edges

_NO_POOL = "the table is not known to hold the whole pool"
_FIGURES = ("recall", "prevalence", "missed")


class Misses(TypedDict, total=False):
    missed: Estimate
    modelled: Modelled


@frozen
class WithMisses(Result):
    """`missed` counts the pool's positives under the threshold, where the table holds the pool.

    `modelled` has narrower estimates that rest on an assumption, and so never give a verdict.
    """

    missed: Estimate = Estimate.undefined(_NO_POOL)
    modelled: Modelled = Modelled.undefined(_NO_POOL)

    def on_misses(self, names: ClassNames, what: str | None = None) -> list[str]:
        """The sentences on both, where there are figures. `what` says which items are missed."""
        said = missed_in_words(self.missed, what or under_the_threshold(names))
        return [*said, *self.modelled.sentences()]


@dataclass(frozen=True)
class Split:
    """A pool on the two sides of a threshold. `share` is the part of its items that are missed.

    The arrays have a row for each stratum, and a column for each stretch of scores from the top
    down, of which the first `above` are alarms. `queued` are a queue's items, by the stratum whose
    random rows may overlap them. The last `own` rows are labels that stand for themselves.
    """

    share: Ratio
    items: Floats
    labels: Floats
    positives: Floats
    above: int
    design_effect: float
    own: int = 0
    queued: Floats | None = None

    def missed(self, confidence: float) -> Estimate:
        """At least the misses that were seen, and at most all that there may be."""
        seen = self.positives[:, self.above :].sum()
        most = seen + (self.items - self.labels)[:, self.above :].sum()
        found = np.array([self.share.value, *self.share.bounds(confidence)]) * self.items.sum()
        ends = np.round(found[0]), np.floor(found[1]), np.ceil(found[2])
        return Estimate.of(*np.clip(ends, seen, np.round(most)))

    def modelled(self, confidence: float) -> Modelled:
        """By `stats.tail`. Where the random rows may overlap a queue, it allows for both cases."""
        sampled = self.items.any(axis=1) & (np.arange(len(self.items))[::-1] >= self.own)
        if not self.labels[sampled].any(axis=1).all():
            return Modelled.undefined("a stratum has no label")
        found = self._fitted(sampled, self.items * sampled[:, None], confidence)
        if self.queued is None or found.missed.value is None:
            return found
        other = self._fitted(sampled, self.items * sampled[:, None] + self.queued, confidence)
        if other.missed.value is None:
            return other
        both = ((name, getattr(found, name), getattr(other, name)) for name in _FIGURES)
        ends: dict[str, Any] = {
            name: Estimate.of(a.value, min(a.low, b.low), max(a.high, b.high))
            for name, a, b in both
        }
        return replace(found, **ends)

    def _fitted(self, sampled: Bools, stood_for: Floats, confidence: float) -> Modelled:
        """One row for the items that the `sampled` strata stand for, and one for all others.

        A stratum may have been defined by the model's errors, so only their sum is taken to follow
        the curve. Its labels count at Kish's effective sample size.
        """
        ranks = np.append(0, self.items.sum(axis=0).cumsum())
        wanted = rank_edges(round(ranks[self.above]), round(ranks[-1]))
        starts = np.unique([0, self.above, *np.searchsorted(ranks, wanted - 0.5)])
        starts = starts[starts < len(ranks) - 1]
        items, own, labels, positives = (
            np.add.reduceat(each, starts, axis=1)
            for each in (stood_for, self.items, self.labels, self.positives)
        )
        weights = sampled * items.sum(axis=1) / np.maximum(labels.sum(axis=1), 1)
        size, seen = items.sum(axis=0), weights @ labels
        tried = np.minimum(seen, size) * size / np.maximum(weights @ items, 1e-300)
        found = tried * (weights @ positives) / np.maximum(seen, 1e-300)
        if sampled.sum() == 1:
            tried, found = labels[sampled][0], positives[sampled][0]
        rest = own.sum(axis=0) - size
        hits = ~sampled @ positives * rest / np.maximum(~sampled @ labels, 1)
        fitted = fit_tail(
            [size, rest],
            [tried, rest],
            [found, hits],
            above=int(np.count_nonzero(starts < self.above)),
            confidence=confidence,
            design_effect=self.design_effect,
        )
        if (missed := fitted.missed).value is None:
            return fitted
        ends = np.array([missed.value, missed.low, missed.high]).round()
        seen = self.positives[:, self.above :].sum()
        return replace(fitted, missed=Estimate.of(*ends.clip(seen)))
