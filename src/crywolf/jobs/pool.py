"""Scored items to draw from, and stratified sampling of them by permanent random numbers.

An item's id and the seed give its number, and the undrawn items with the lowest come next. So a
draw can be carried on, or repeated in another engine, and jobs with one seed share items.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crywolf.data.hashing import as_fractions, keyed_hash, mix
from crywolf.data.scores import Scores
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Bools, Floats, Ints

_FIRST_LABELS = 4
"""A stratum gets so many labels before any gets more, so that none is left unmeasured. A
judgement."""
_RING_STEP = 4
"""Each ring reaches so many times further from the alarms. A judgement."""


@dataclass
class Sampler:
    """A queue of items for each stratum. It knows nothing of scores or labels.

    `numbers` has each item's random number in [0, 1), and `codes` its stratum. `expected` is about
    how many items will be drawn in all. Only those under their stratum's cutoff are in the `queue`.

    For a pool in an engine, `fetch` brings the items under some cutoffs into memory, about `most`
    at a time, and returns the `numbers` and `codes` of all that are there.
    """

    numbers: Floats
    codes: Ints
    sizes: Ints
    expected: int
    fetch: Callable[[Floats], tuple[Floats, Ints]] | None = None
    most: float = np.inf

    def __post_init__(self) -> None:
        self.drawn: Ints = np.zeros(len(self.sizes), dtype=np.intp)
        self.line_up(np.zeros(len(self.sizes)))

    def line_up(self, cutoffs: Floats) -> None:
        """Queue the items under these cutoffs, by stratum and then by number."""
        near = np.flatnonzero(cutoffs.any() and self.numbers < cutoffs[self.codes])
        near = near[np.argsort(self.numbers[near])]
        self._cutoffs, self.queue = cutoffs, near[np.argsort(self.codes[near], kind="stable")]
        self._queued = np.bincount(self.codes[near], minlength=len(self.sizes))
        self._starts = np.cumsum(self._queued) - self._queued

    @property
    def left(self) -> Ints:
        """How many items of each stratum are still undrawn."""
        return self.sizes - self.drawn

    def take(self, counts: Ints) -> Ints:
        """Draw so many more items from each stratum, and return their positions."""
        positions, _ = self._next(counts)
        self.drawn = self.drawn + counts
        return positions

    def lowest(self, among: Bools, number: int) -> Ints:
        """Counts for `take` that continue one plain random sample of several strata together."""
        wanted = np.where(among, np.minimum(self.left, number), 0)
        while True:
            ready = np.minimum(wanted, np.maximum(self._queued - self.drawn, 1))
            positions, strata = self._next(ready)
            first = np.argsort(numbers := self.numbers[positions])[:number]
            last = numbers[first].max(initial=0) if len(first) == number else 1
            # An item that is not at hand could come before the last of these.
            if not (doubtful := (ready < wanted) & (self._cutoffs <= last)).any():
                return np.bincount(strata[first], minlength=len(self.sizes))
            self._next(wanted * doubtful)

    def depths(self) -> Floats:
        """In each stratum, every item with a number below this is drawn; 1 where all are."""
        positions, strata = self._next(np.minimum(self.left, 1))
        depths = np.ones(len(self.sizes))
        depths[strata] = self.numbers[positions]
        return depths

    def _next(self, counts: Ints) -> tuple[Ints, Ints]:
        """The positions of the next items of each stratum, and the stratum of each."""
        while (self.drawn + counts > self._queued).any():
            self._lengthen(self.drawn + counts)
        strata = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(len(strata)) - (np.cumsum(counts) - counts)[strata]
        return self.queue[(self._starts + self.drawn)[strata] + within], strata

    def _lengthen(self, needed: Ints) -> None:
        """Each call is a pass over the pool, so it also serves the queues that are running low."""
        fair = min(self.expected, self.most / 5 / max(int(np.count_nonzero(self.sizes)), 1))
        had = self._cutoffs * self.sizes
        reach = np.maximum(np.maximum(2 * needed, 2 * had), fair)
        low = (2 * needed + 2 > self._queued) & (self._queued < self.sizes)
        cutoffs = low * (reach + 3 * np.sqrt(reach) + 6) / np.maximum(self.sizes, 1)
        if self.fetch:
            self.numbers, self.codes = self.fetch(np.where(cutoffs > self._cutoffs, cutoffs, 0))
        self.line_up(np.maximum(self._cutoffs, cutoffs))


def apportion(weights: Floats, drawn: Ints | Floats, left: Ints, number: int) -> Ints:
    """Share out `number` more draws, so that each stratum's total nears its share of `weights`.

    This is Webster's method, so one draw at a time gives the same totals as many at once. Strata
    of weight zero get none.

    >>> apportion(np.array([3.0, 1, 0]), drawn=np.array([0, 2, 0]), left=np.full(3, 50), number=10)
    array([9, 1, 0])
    """
    room = np.where(weights > 0, np.minimum(left, number), 0)
    strata = np.repeat(np.arange(len(room)), room)
    within = np.arange(len(strata)) - (np.cumsum(room) - room)[strata]
    claims = weights[strata] / (drawn[strata] + within + 0.5)
    return np.bincount(strata[np.argsort(-claims, kind="stable")[:number]], minlength=len(room))


def shared_out(weights: Floats, drawn: Ints, left: Ints, number: int) -> Ints:
    """As `apportion`, after a few labels for every stratum that has any weight."""
    lacking = np.clip(_FIRST_LABELS - drawn, 0, left)
    first = apportion(np.sign(weights), drawn, lacking, number)
    return first + apportion(weights, drawn + first, left - first, number - int(first.sum()))


def rings(scores: Floats, alarms: int, most: int) -> Ints:
    """Each item's ring, below `most`: stretches of the ranking that widen away from the alarms.

    Tied scores stay together. Saved states depend on these rings, so they must not change.
    """
    ranks = alarms + max(alarms // 2, 25) * _RING_STEP ** np.arange(most - 1)
    places = len(scores) - 1 - ranks[ranks < len(scores) / 2]
    ring = np.full(len(scores), most - 1, dtype=np.uint8)
    for number, edge in reversed(list(enumerate(np.sort(scores)[places]))):
        ring[scores > edge] = number
    return ring


def firsts(groups: Ints) -> Bools:
    """The first item of each group. These alone are as good as independent of each other."""
    first = np.zeros(len(groups), dtype=bool)
    first[np.unique(groups, return_index=True)[1]] = True
    return first


def share_of_firsts(groups: Ints | None, items: Floats) -> Floats | float:
    """For forecasts: the part of so many items, drawn as these were, that are their groups' first.

    The groups still unseen are judged from those seen once and twice, by Chao's estimate (1984).
    """
    if groups is None or firsts(groups).all():
        return 1.0
    times, drawn = np.unique(groups, return_counts=True)[1], len(groups)
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    unseen = once * once / (2 * twice + 2)
    later = -unseen * np.expm1(-np.maximum(items - drawn, 0) * once / max(drawn * unseen, 1e-9))
    return np.asarray((len(times) + later) / np.maximum(items, drawn))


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
    if not (encoding and is_file):
        return source
    from crywolf.data.sources import read_table  # It loads polars.

    return read_table(source, encoding=encoding)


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
