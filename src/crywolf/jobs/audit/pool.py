"""An audit's pool in memory, its strata (by score, heuristic and lane), and its sample of them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import bdtrc

from crywolf.data.roles import Columns, candidates
from crywolf.data.scores import Reading, Scores
from crywolf.errors import CrywolfError
from crywolf.jobs.audit.estimates import SideCounts
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.ledger import PENDING, POSITIVE
from crywolf.jobs.pool import Pool, Sampler
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import shortest
from crywolf.stats.stratified import design_effect

MAIN, PILOT = 0, 1
"""The lanes. Pilot items plan the test, so only the main lane's may take part in it."""
PILOT_EVERY = 8
"""One item in so many belongs to the pilot lane, where there is one. A judgement."""

_FINE_STEP, _COARSE_STEP = 1.13, 1.8
"""Each band ends so many times further down the ranking, or further from the threshold.
Judgements."""
_BY_CHANCE = 0.005
"""Known items that are drawn so often as has less than this chance are an earlier sample. A
judgement."""
_LEAST_LEAD = 5
"""Pending items at the end are left out once the answered ones lead them by more than this. A
judgement."""


class Ranked:
    """A pool's scores in rising order."""

    def __init__(self, scores: Floats) -> None:
        self._rising, self.kind = np.sort(scores), scores.dtype.type

    def __len__(self) -> int:
        return len(self._rising)

    def at(self, places: Ints) -> Floats:
        """The scores at these places, from zero."""
        return self._rising[places]

    def under(self, scores: Floats) -> Ints:
        """How many lie under each of these."""
        return np.searchsorted(self._rising, scores)


@dataclass(frozen=True)
class Bands:
    """Band `b` holds the scores from `edges[b]` up to, but without, `edges[b - 1]`.

    `edges` descend to minus infinity. `middles` has a typical score for each band.
    """

    edges: Floats
    middles: Floats

    @classmethod
    def fine(cls, scores: Ranked, *, cuts: list[float]) -> Self:
        """Narrow bands all the way down, for when the threshold is not known yet."""
        ranks = _FINE_STEP ** np.arange(np.log(len(scores) + 1) / np.log(_FINE_STEP))
        return cls._at(scores, ranks, cuts)

    @classmethod
    def around(cls, scores: Ranked, threshold: float, *, cuts: list[float]) -> Self:
        """Bands that are narrow at the threshold and widen with distance from it."""
        alarms = len(scores) - int(scores.under(np.array([threshold], dtype=scores.kind))[0])
        above = alarms * np.array([0.08, 0.3, 0.55, 0.75, 0.9])
        steps = _COARSE_STEP ** np.arange(np.log(len(scores) + 1) / np.log(_COARSE_STEP))
        below = alarms + max(alarms / 8, 6) * steps
        ranks = np.concatenate([above[np.diff(above, prepend=0) >= 4], below])
        return cls._at(scores, ranks[ranks < 0.8 * len(scores)], [threshold, *cuts])

    @classmethod
    def plain(cls, scores: Ranked, threshold: float) -> Self:
        """Two bands: the items that the model acts on, and the rest."""
        return cls._at(scores, np.zeros(0), [threshold])

    @classmethod
    def _at(cls, scores: Ranked, ranks: Floats, cuts: list[float]) -> Self:
        size = len(scores)
        places = np.unique(ranks[ranks <= size].astype(np.intp))
        # An engine that is asked for the likely middles now need not pass over the pool again.
        likely = (2 * size - np.append(places, size) - np.append(0, places)) // 2
        asked = np.append(size - places, np.minimum(likely, size - 1))
        picks = scores.at(asked if size else places)[: len(places)]
        fences = np.nextafter(picks, np.inf)
        tied = scores.under(fences) - scores.under(picks)
        # A large block of tied scores gets a band of its own, which no threshold can split.
        fences = fences[(tied > 1 + places / 8) & np.isfinite(picks)]
        given = np.array([*cuts, -np.inf], dtype=scores.kind)
        edges = np.unique(np.concatenate([picks, fences, given]))[::-1]
        bottoms = scores.under(edges)
        halfway = (bottoms + np.concatenate([[size], bottoms[:-1]])) // 2
        middles = scores.at(np.minimum(halfway, size - 1)) if size else np.zeros_like(edges)
        return cls(edges, middles)

    def __len__(self) -> int:
        return len(self.edges)

    def of(self, scores: Floats) -> Ints:
        """The band of each score."""
        # Nearly all scores lie in the few lowest bands, so peeling those off beats a search.
        bands = np.full(len(scores), len(self) - 1, dtype=np.uint16)
        split = max(len(self) - 16, 0)
        for edge in self.edges[split:-1]:
            bands -= scores >= edge
        high = np.flatnonzero(bands == split)
        bands[high] = len(self) - np.searchsorted(self.edges[::-1], scores[high], side="right")
        return bands

    def ending_at(self, edge: float) -> int:
        """The band that holds this score; for one of the edges, the band that it closes."""
        return int(np.count_nonzero(self.edges > float(edge)))

    def single_valued(self) -> Bools:
        """Whether each band can hold only one score."""
        return np.append(False, np.nextafter(self.edges[1:], np.inf) == self.edges[:-1])


@dataclass(frozen=True)
class Strata:
    """A stratum for each lane, slice and band, whose code is its place in a flattened `shape`.

    Slice 0 has the items that no heuristic picked. The last slices are second models' `tiers`.
    """

    bands: Bands
    slices: int
    lanes: int
    tiers: int = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.lanes, self.slices, len(self.bands)

    def __len__(self) -> int:
        return self.lanes * self.slices * len(self.bands)


@dataclass(frozen=True, kw_only=True)
class Sample:
    """`sizes` and `depths` have the shape of the strata; the rest follow the order of the draws.

    Every item whose random number is below its stratum's depth has been drawn. `known` has all the
    pool's items with labels from elsewhere, and `reused` marks the drawn ones among them.
    """

    strata: Strata
    sizes: Ints
    depths: Floats
    positions: Ints
    codes: Ints
    scores: Floats
    numbers: Floats
    states: Ints
    groups: Ints | None = None
    known: "Sample | None" = None
    reused: Bools | None = None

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

    def counts(
        self, sizes: Ints, choose: Callable[["Sample"], Bools], guesses: Floats, *, falling: bool
    ) -> SideCounts:
        """The counts for a part of the pool, given its `sizes` and a way to choose its items.

        Known items stand for themselves, in further rows, and the `random` ones for the rest.
        """
        drawn, effect = self._tally(choose(self) & self._settled & self.random)
        rows, known = np.array([sizes.sum(axis=0), *drawn, guesses]), self.known
        if known is not None and self.apart.any():
            whole, its_effect = known._tally(choose(known) & known._among(self.apart))
            rows[0] -= whole.sum(axis=0)
            rows = np.hstack([rows, [whole.sum(axis=0), *whole, guesses]])
            effect = max(effect, its_effect)
        groups = np.zeros(0, np.intp) if self.groups is None else self.groups[choose(self)]
        named = zip(("sizes", "positives", "negatives", "unknown", "guesses"), rows, strict=True)
        return SideCounts(
            **dict(named),
            falling=falling,
            design_effect=effect,
            group_size=_mean_group_size(groups),
            sampled=self.strata.slices,
        )

    @cached_property
    def apart(self) -> Bools:
        """By slice and band, whether there are known items and they are a stratum of their own.

        They are not where far more were drawn than chance explains. Such items are an earlier
        job's draws by the same random numbers, and are worth more as a part of this sample.
        """
        if self.known is None:
            return np.zeros(self.sizes.shape[1:], dtype=bool)
        counts = self.sizes, self.known.count(), self.count(), self.count(self.reused)
        sizes, known, drawn, reused = np.sum(counts, axis=1)
        by_chance = bdtrc(reused - 1, drawn, known / np.maximum(sizes, 1))
        return np.asarray((known > 0) & (by_chance > _BY_CHANCE))

    @cached_property
    def random(self) -> Bools:
        """The drawn items that stand for others too."""
        return ~(self._among(self.apart) & (False if self.reused is None else self.reused))

    def _among(self, cells: Bools) -> Bools:
        return np.asarray(cells.ravel()[self.codes % cells.size])

    def _tally(self, chosen: Bools) -> tuple[Floats, float]:
        """The positives, negatives and unknowns by slice and band, and the design effect."""
        kinds = self.positive, self.labelled & ~self.positive, ~self.labelled
        seen = chosen & self.labelled
        groups = None if self.groups is None else self.groups[seen]
        effect = design_effect(self.positive[seen, None] * 1.0, self.codes[seen], groups)
        return np.array([self.count(chosen & kind).sum(axis=0) for kind in kinds], float), effect

    @cached_property
    def _settled(self) -> Bools:
        """The drawn items that estimates use: the first so many, most of which are answered.

        Quick answers may be the easy ones, so the slow items among them count as unknown. Only
        the items at the end, which nobody has got to yet, are left out.
        """
        lead = np.cumsum(np.where(self.states == PENDING, -1, 1))
        kept = int(lead.argmax()) + 1 if lead.max(initial=0) > _LEAST_LEAD else len(lead)
        return np.arange(len(lead)) < kept


def _mean_group_size(groups: Ints) -> float:
    """Over items, not over groups."""
    return float(np.sum(np.unique(groups, return_counts=True)[1] ** 2) / max(len(groups), 1))


_TIERS = {" (its top 1%)": 0.01, " (its top 4%)": 0.04, " (its top 16%)": 0.16}
"""A second model's scores are cut into tiers, which are sampled as a heuristic's picks are. These
are what ends each one's name, and about the part of the pool that it holds. Judgements."""
_MOST_SLICES = 8
LARGEST = 1e300
"""A second model's infinite scores count as so large."""


def named(likely: object) -> Any:
    """`likely` as a mapping by name, where it is only a column's name or one model's scores."""
    if isinstance(likely, str):
        return {likely: likely}
    if isinstance(likely, Mapping):
        by_id = any(isinstance(value, Real) for value in likely.values())
        return {"second model": likely} if by_id else likely
    return {"second model": likely} if hasattr(likely, "__len__") else likely


def roles_beside(likely: object, reading: Reading) -> Columns | None:
    """The columns' roles. A `judge` column that `likely` names holds no models' names."""
    rules = likely.values() if isinstance(likely, Mapping) else ()
    columns, given = reading.get("columns"), [rule for rule in rules if isinstance(rule, str)]
    if reading.get("model") is None and candidates("model", given, {}):
        return {"model": None, **(columns or {})}
    return columns


def tier_floors(name: str, scores: Ranked) -> dict[str, float]:
    """Each tier's name, and the score that its items exceed. Ties are never split."""
    size = len(scores)
    if not size:
        return {name + ending: LARGEST for ending in _TIERS}
    wanted = np.ceil(size * np.array(list(_TIERS.values()))).astype(np.intp)
    cuts = scores.at(size - wanted)
    under, over = scores.under(cuts), size - scores.under(np.nextafter(cuts, np.inf))
    # The ties at a cut join the tier if that brings it nearer to its size.
    joined = (under > 0) & ((size - under) * over <= wanted**2)
    floors = np.where(joined, scores.at(np.maximum(under - 1, 0)), cuts)
    return {name + ending: floor for ending, floor in zip(_TIERS, floors.tolist(), strict=True)}


def given_name(name: str) -> str:
    """The name in `likely` that a heuristic or a tier comes from."""
    return next((name.removesuffix(end) for end in _TIERS if name.endswith(end)), name)


def count_tiers(names: Iterable[str]) -> int:
    """How many of these slices are tiers."""
    return sum(given_name(name) != name for name in names)


def require_room(heuristics: int, models: int) -> None:
    if heuristics + len(_TIERS) * models > _MOST_SLICES:
        raise CrywolfError(
            f"likely has room for {_MOST_SLICES} heuristics, and a model counts as {len(_TIERS)}.",
            "Leave some out, or average the models' scores.",
        )


_PRIME = 2**29 - 3


class AuditPool(Pool):
    """A pool that can be cut into bands of scores, and counted on each side of a threshold."""

    def __init__(self, scores: Scores, likely: Mapping[str, Any], seed: int) -> None:
        """Tiers are cut in the pilot's lane, since a plan may see nothing of the other."""
        picks = {name: each for name, each in likely.items() if each.dtype == bool}
        super().__init__(scores, picks, seed)
        models = {name: each for name, each in likely.items() if name not in picks}
        require_room(len(picks), len(models))
        for name, each in models.items():
            second = np.where(np.isnan(each), -np.inf, np.clip(each, -LARGEST, LARGEST))
            floors = tier_floors(name, Ranked(second[self._in_pilot()]))
            picks |= {tier: second > floor for tier, floor in floors.items()}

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
        lanes = 2 if design.needs_pilot else 1
        return Strata(bands, 1 + len(self.picks), lanes, count_tiers(self.picks))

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

    def shortened(self, threshold: float) -> float:
        """The shortest number that selects the same items, which the tests cannot tell from it."""
        reached = self.scores >= threshold
        under = self.scores.max(where=~reached, initial=-np.inf)
        return shortest(self.scores.min(where=reached, initial=np.inf), under)

    def positions_of(self, items: Sequence[str], strata: Strata) -> Ints:
        """The rising positions of those of these items that are in the pool."""
        return self._at_hand(items)

    def scores_of(self, items: Sequence[str]) -> Floats:
        """The scores of those of these items that are in the pool, in no particular order."""
        return np.asarray(self.scores[self._at_hand(items)])

    def _at_hand(self, items: Sequence[str]) -> Ints:
        if self._items is not None and items:
            return np.flatnonzero(self._items.is_in(items).to_numpy())
        whole = (int(item) for item in items if item.isdecimal() and item == str(int(item)))
        return np.sort(np.array([at for at in whole if at < len(self)], dtype=np.intp))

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
