"""How many positives a known pool holds under a threshold: cautiously, and by a model."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from crywolf.results import ClassNames, Estimate, Result, frozen
from crywolf.results.arrays import Floats
from crywolf.results.missed import Modelled, missed_in_words, under_the_threshold
from crywolf.stats.intervals import Ratio
from crywolf.stats.tail import fit_tail, rank_edges

_NO_POOL = "the table is not known to hold the whole pool"
_MOST_CURVES = 40
"""The strata that the model takes. It bounds the work."""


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
    down, of which the first `above` are alarms.
    """

    share: Ratio
    items: Floats
    labels: Floats
    positives: Floats
    above: int
    design_effect: float

    def missed(self, confidence: float) -> Estimate:
        """At least the misses that were seen, and at most all that there may be."""
        seen = self.positives[:, self.above :].sum()
        most = seen + (self.items - self.labels)[:, self.above :].sum()
        found = np.array([self.share.value, *self.share.bounds(confidence)]) * self.items.sum()
        ends = np.round(found[0]), np.floor(found[1]), np.ceil(found[2])
        return Estimate.of(*np.clip(ends, seen, np.round(most)))

    def modelled(self, confidence: float) -> Modelled:
        """By `stats.tail`, from the stretches joined into its bands."""
        held = self.items.any(axis=1)
        if held.sum() > _MOST_CURVES:
            return Modelled.undefined(f"there are more than {_MOST_CURVES} strata")
        if not self.labels[held].any(axis=1).all():
            return Modelled.undefined("a stratum has no label")
        ranks = np.append(0, self.items.sum(axis=0).cumsum())
        wanted = rank_edges(round(ranks[self.above]), round(ranks[-1]))
        starts = np.unique([0, self.above, *np.searchsorted(ranks, wanted - 0.5)])
        starts = starts[starts < len(ranks) - 1]
        bands = (
            np.add.reduceat(each[held], starts, axis=1)
            for each in (self.items, self.labels, self.positives)
        )
        above = int(np.count_nonzero(starts < self.above))
        return fit_tail(
            *bands, above=above, confidence=confidence, design_effect=self.design_effect
        )
