"""A pool: the only part of an audit that touches every item."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crywolf.data.hashing import as_fractions, keyed_hash, mix
from crywolf.data.scores import Scores
from crywolf.errors import CrywolfError
from crywolf.jobs.audit.question import Question
from crywolf.jobs.audit.strata import PILOT_EVERY, Bands, Ranked, Sorted, Strata
from crywolf.jobs.sampler import Shelf
from crywolf.results.arrays import Bools, Floats, Ints

_PRIME = 2**29 - 3


class Pool:
    """Each item's score and random number, and which items each heuristic `picks`, in memory."""

    def __init__(self, scores: Scores, picks: Mapping[str, Bools], seed: int) -> None:
        if scores.weights is not None and np.ptp(scores.weights):
            raise has_weights(scores.account.source)
        # A copy, since the user may go on to change their array while the audit is open.
        self.scores: Floats = scores.values + 0
        self.account, self.groups, self.picks = scores.account, scores.groups, picks
        self._items, self._positional = scores.items, scores.items is None
        ids = len(self.scores) if scores.items is None else scores.items
        self._hashes = keyed_hash(ids, seed=seed)
        self.numbers = as_fractions(self._hashes)

    def __len__(self) -> int:
        return len(self.scores)

    def strata_for(self, question: Question) -> Strata:
        """With a pilot, the bands come from its lane alone, as the test's plan must."""
        cuts = [] if question.none_below is None else [question.none_below]
        scores = self._ranked(pilot=question.needs_pilot)
        if question.threshold is None:
            bands = Bands.fine(scores, cuts=cuts)
        elif question.only_precision:
            bands = Bands.plain(scores, question.threshold)
        else:
            bands = Bands.around(scores, question.threshold, cuts=cuts)
        return Strata(bands, 1 + len(self.picks), 2 if question.needs_pilot else 1)

    def expect(self, strata: Strata) -> None:
        """Hear of the strata before the fingerprint is asked for. An engine counts both at once."""

    def shelved(self, strata: Strata) -> Shelf:
        """Put each item in its stratum. One that several heuristics pick is in the first one's."""
        self._shelf = Shelf(self.numbers, self._codes(strata), len(strata))
        return self._shelf

    def sizes(self, threshold: float, heuristic: str | None = None) -> Ints:
        """How many items of each stratum reach a threshold: of all, or of a heuristic's picks."""
        chosen = self.scores >= threshold
        if heuristic is not None:
            chosen &= self.picks[heuristic]
        return np.bincount(self._shelf.codes[chosen], minlength=len(self._shelf.sizes))

    def items(self, positions: Ints) -> list[str]:
        """The text ids at these positions."""
        if self._items is None:
            return list(map(str, positions.tolist()))
        return self._items.gather(positions).to_list()

    def as_given(self, items: Sequence[str]) -> NDArray[Any]:
        """Ids as the user knows them: positions where the scores came without ids."""
        if self._positional:
            return np.array(list(map(int, items)), dtype=np.intp)
        return np.array(items, dtype=object)

    def scores_of(self, items: Sequence[str]) -> Floats:
        """The scores of those of these items that are in the pool, in no particular order."""
        if self._items is not None:
            return np.asarray(self.scores[self._items.is_in(items).to_numpy()])
        whole = (int(item) for item in items if item.isdecimal() and item == str(int(item)))
        return np.asarray(self.scores[[position for position in whole if position < len(self)]])

    def shuffled(self, positions: Ints) -> Ints:
        """An order that tells a rater nothing about the scores."""
        return positions[np.argsort(mix(self._hashes[positions]))]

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
        return Sorted(self.scores[self._in_pilot()] if pilot else self.scores)

    def _codes(self, strata: Strata) -> Ints:
        numbers = np.arange(1, len(self.picks) + 1, dtype=np.uint8)
        slices = np.select(list(self.picks.values()), list(numbers), 0) if self.picks else None
        return strata.codes(self.scores, slices, self._in_pilot() if strata.lanes == 2 else None)

    def _in_pilot(self) -> Bools:
        """By the hash's lowest bits, which its random number does not use."""
        return np.equal(self._hashes.astype(np.uint8) % PILOT_EVERY, 0)


def scale_for(largest: float) -> float:
    """The power of two that makes whole numbers of scores up to this size, keeping 52 bits."""
    return 2.0 ** min(52 - math.frexp(largest)[1], 1000)


def mark(top: Any, steps: Any, picked: Any) -> Any:
    """An item's part of a fingerprint, for arrays or expressions. No engine overflows on it."""
    return (top % _PRIME + picked + 1) * ((steps + 2**53) % _PRIME + 1) % _PRIME


def has_weights(source: str) -> CrywolfError:
    return CrywolfError(
        f"{source} has weights, and an audit draws from the whole pool.",
        "Give every item's score, unthinned. If the column is no sampling weight, pass "
        "columns={'weight': None}.",
    )
