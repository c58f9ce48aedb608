"""An audit's pool in memory: the only part of it that touches every item."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from crywolf.jobs.audit.design import AuditDesign
from crywolf.jobs.audit.strata import PILOT_EVERY, Bands, Ranked, Strata
from crywolf.jobs.pool import Pool
from crywolf.jobs.sampler import Sampler
from crywolf.results.arrays import Bools, Floats, Ints

_PRIME = 2**29 - 3


class AuditPool(Pool):
    """A pool that can be cut into bands of scores, and counted on each side of a threshold."""

    def strata_for(self, design: AuditDesign) -> Strata:
        """With a pilot, the bands come from its lane alone, as the test's plan must."""
        cuts = [] if design.none_below is None else [design.none_below]
        scores = self._ranked(pilot=design.needs_pilot)
        if design.threshold is None:
            bands = Bands.fine(scores, cuts=cuts)
        elif design.only_precision:
            bands = Bands.plain(scores, design.threshold)
        else:
            bands = Bands.around(scores, design.threshold, cuts=cuts)
        return Strata(bands, 1 + len(self.picks), 2 if design.needs_pilot else 1)

    def stratified(self, strata: Strata, expected: int) -> Sampler:
        """Put each item in its stratum. One that several heuristics pick is in the first one's."""
        codes, bands = strata.bands.of(self.scores), np.uint16(len(strata.bands))
        if self.picks:
            slices = np.arange(1, strata.slices, dtype=np.uint16)
            codes += np.select(list(self.picks.values()), list(slices * bands), 0)
        if strata.lanes == 2:
            codes += self._in_pilot() * np.uint16(strata.slices * bands)
        self._sampler = self.sampler(codes, len(strata), expected)
        return self._sampler

    def sizes(self, threshold: float, heuristic: str | None = None) -> Ints:
        """How many items of each stratum reach a threshold: of all, or of a heuristic's picks."""
        chosen = self.scores >= threshold
        if heuristic is not None:
            chosen &= self.picks[heuristic]
        return np.bincount(self._sampler.codes[chosen], minlength=len(self._sampler.sizes))

    def scores_of(self, items: Sequence[str]) -> Floats:
        """The scores of those of these items that are in the pool, in no particular order."""
        if self._items is not None:
            return np.asarray(self.scores[self._items.is_in(items).to_numpy()])
        whole = (int(item) for item in items if item.isdecimal() and item == str(int(item)))
        return np.asarray(self.scores[[position for position in whole if position < len(self)]])

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same ids, scores and heuristics, in any row order and any engine."""
        scored = np.isfinite(self.scores)
        scores = np.where(scored, self.scores, 0).astype(np.float64, copy=False)
        steps = np.floor(scores * scale_for(float(np.abs(scores).max()))).astype(np.int64)
        picked = sum(each * 2**at for at, each in enumerate(self.picks.values()))
        tops = (self._hashes >> np.uint64(11)).view(np.int64)
        return f"{int(mark(tops, steps + scored, picked).sum()):x}"

    def _ranked(self, *, pilot: bool) -> Ranked:
        return Ranked(self.scores[self._in_pilot()] if pilot else self.scores)

    def _in_pilot(self) -> Bools:
        """By the hash's lowest bits, which its random number does not use."""
        return np.equal(self._hashes.astype(np.uint8) % PILOT_EVERY, 0)


def scale_for(largest: float) -> float:
    """The power of two that makes whole numbers of scores up to this size, keeping 52 bits."""
    return 2.0 ** min(52 - math.frexp(largest)[1], 1000)


def mark(top: Any, steps: Any, picked: Any) -> Any:
    """An item's part of a fingerprint, for arrays or expressions. No engine overflows on it."""
    return (top % _PRIME + picked + 1) * ((steps + 2**53) % _PRIME + 1) % _PRIME
