"""Scored items to draw from, each with the random number that its id and the seed give it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crywolf import data
from crywolf.data.hashing import as_fractions, keyed_hash, mix
from crywolf.data.scores import Scores
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.sampler import Sampler
from crywolf.results.arrays import Bools, Floats, Ints


class Pool:
    """Each item's score and random number, and which items each heuristic `picks`, in memory."""

    def __init__(self, scores: Scores, picks: Mapping[str, Bools], seed: int) -> None:
        require_whole(scores)
        # A copy, since the user may go on to change their array while the audit is open.
        self.scores: Floats = scores.values + 0
        self.account, self.groups, self.picks = scores.account, scores.groups, picks
        self._items, self._positional = scores.items, scores.items is None
        ids = len(self.scores) if scores.items is None else scores.items
        self._hashes = keyed_hash(ids, seed=seed)
        self.numbers = as_fractions(self._hashes)

    def __len__(self) -> int:
        return len(self.scores)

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

    def sampler(self, codes: Ints, strata: int, expected: int) -> Sampler:
        """A sampler of so many `strata`, given each item's."""
        return Sampler(self.numbers, codes, np.bincount(codes, minlength=strata), expected)

    def shuffled(self, positions: Ints) -> Ints:
        """An order that tells a rater nothing about the scores."""
        return positions[np.argsort(mix(self._hashes[positions]))]


def decoded(source: object, encoding: str | None) -> object:
    """A file as a table in memory, if it must be read in this `encoding`; or else `source`."""
    is_file = isinstance(source, str | PathLike)
    return data.read_table(source, encoding=encoding) if encoding and is_file else source


def require_whole(scores: Scores) -> None:
    """Unequal weights mean that the pool was thinned."""
    if scores.weights is not None and np.ptp(scores.weights):
        raise has_weights(scores.account.source)


def has_weights(source: str) -> CrywolfError:
    return CrywolfError(
        f"{source} has weights, and an audit draws from the whole pool.",
        "Give every item's score, unthinned. If the column is no sampling weight, pass "
        "columns={'weight': None}.",
    )


def same_heuristics(
    likely: Mapping[str, object] | None, names: list[str]
) -> dict[str, object] | None:
    """The heuristics in the order that a saved job has them."""
    given = {str(name): rule for name, rule in (likely or {}).items()}
    if given.keys() != set(names):
        raise CrywolfError(
            f"It was made with the heuristics [{listing(names)}].",
            "Pass the same ones as likely=.",
        )
    return {name: given[name] for name in names} or None
