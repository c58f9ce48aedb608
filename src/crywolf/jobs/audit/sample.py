"""The drawn items and the pool's counts: all that the statistics ever see of a pool."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crywolf.jobs.audit.estimates import Counts
from crywolf.jobs.audit.strata import Strata
from crywolf.jobs.groups import design_effect
from crywolf.results.arrays import Bools, Floats, Ints

NEGATIVE, POSITIVE, SKIPPED, PENDING = range(4)
"""The states of a drawn item. One whose raters are tied counts as skipped."""

_LEAST_LEAD = 5


@dataclass(frozen=True, kw_only=True)
class Sample:
    """`sizes` and `depths` have the shape of the strata; the rest follow the order of the draws.

    Every item whose random number is below its stratum's depth has been drawn.
    """

    strata: Strata
    sizes: Ints
    depths: Floats
    codes: Ints
    scores: Floats
    numbers: Floats
    states: Ints
    groups: Ints | None = None

    def count(self, chosen: Bools | None = None) -> Ints:
        """How many of the drawn items, or of those chosen, lie in each stratum."""
        codes = self.codes if chosen is None else self.codes[chosen]
        return np.bincount(codes, minlength=len(self.strata)).reshape(self.strata.shape)

    @property
    def lanes(self) -> Ints:
        return self.codes // (self.strata.slices * len(self.strata.bands))

    @property
    def bands(self) -> Ints:
        return self.codes % len(self.strata.bands)

    @property
    def positive(self) -> Bools:
        return np.equal(self.states, POSITIVE)

    @property
    def labelled(self) -> Bools:
        return self.states <= POSITIVE

    def counts(self, sizes: Ints, chosen: Bools, guesses: Floats, *, falling: bool) -> Counts:
        """The counts for a part of the pool, given its `sizes` and its drawn items."""
        chosen = chosen & self._settled
        positives, labels, drawn = (
            self.count(chosen & which).sum(axis=0) * 1.0
            for which in (self.positive, self.labelled, True)
        )
        seen = chosen & self.labelled
        groups = None if self.groups is None else self.groups[seen]
        return Counts(
            design_effect=design_effect(self.positive[seen, None] * 1.0, self.codes[seen], groups),
            sizes=sizes.sum(axis=0) * 1.0,
            positives=positives,
            negatives=labels - positives,
            unknown=drawn - labels,
            guesses=guesses,
            falling=falling,
        )

    @cached_property
    def _settled(self) -> Bools:
        """The drawn items that estimates use: the first so many, most of which are answered.

        Quick answers may be the easy ones, so the slow items among them count as unknown. Only
        the items at the end, which nobody has got to yet, are left out.
        """
        lead = np.cumsum(np.where(self.states == PENDING, -1, 1))
        kept = int(lead.argmax()) + 1 if lead.max(initial=0) > _LEAST_LEAD else len(lead)
        return np.arange(len(lead)) < kept
