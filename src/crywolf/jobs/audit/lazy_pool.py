"""A pool that stays in its engine. In memory are its counts, and the items next in line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from crywolf.data.cells import id_codes
from crywolf.data.engines.scores import GROUP, ITEM, SCORE
from crywolf.data.heuristics import MOST_HEURISTICS
from crywolf.data.options import Need, Reading, check_options
from crywolf.data.rows import own_groups
from crywolf.data.score_tables import in_engine
from crywolf.data.scores import Scores
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.audit.census import CODE, PICKED, Census
from crywolf.jobs.audit.pool import AuditPool
from crywolf.jobs.audit.strata import Ranked, Strata
from crywolf.jobs.ledger import Draw
from crywolf.jobs.sampler import Shelf
from crywolf.results import Account
from crywolf.results.arrays import Floats, Ints

_HELD = pl.Schema(
    {ITEM: pl.String, SCORE: pl.Float64, CODE: pl.Int64, PICKED: pl.Int64, GROUP: pl.String}
)


def pool_in_engine(
    source: Any, seed: int, likely: Any, **options: Unpack[Reading]
) -> "LazyPool | None":
    """None where the pool is one for memory, as with heuristics that are not columns."""
    rules = {} if likely is None else likely
    if not isinstance(rules, Mapping) or len(rules) > MOST_HEURISTICS:
        return None
    if not all(isinstance(rule, str) for rule in rules.values()):
        return None
    reading, columns = (
        check_options(options, labelled=False),
        {str(n): rule for n, rule in rules.items()},
    )
    table = in_engine(source, reading, Need(named=True), whole=bool(rules))
    if table is None:
        return None
    return LazyPool.of(Census(table, columns, seed), list(columns), seed)


class LazyPool(AuditPool):
    """The arrays of a `Pool` hold only the items at hand, and grow as more are fetched.

    `facts` is what is known of the whole pool, as plain data. The engine is reached, through
    `census`, only for what the facts lack.
    """

    def __init__(self, census: Callable[[], Census], facts: dict[str, Any]) -> None:
        self._open, self._facts = census, facts
        self._kind = np.float32 if facts["float32"] else np.float64
        self._hold(pl.DataFrame(facts["held"], schema=_HELD))

    @classmethod
    def of(cls, census: Census, heuristics: Sequence[str], seed: int) -> Self:
        scores = census.scores
        facts = {
            **{"account": asdict(scores.account), "seed": seed, "heuristics": list(heuristics)},
            **{"float32": scores.span.kind is np.float32, "positional": scores.positions},
            **{"grouped": scores.has(GROUP), "most": scores.engine.most_rows},
            **{"held": None, "cutoffs": None, "counts": None, "parts": {}, "known": None},
        }
        return cls(lambda: census, facts)

    def facts(self, draws: Sequence[Draw]) -> dict[str, Any]:
        """Enough to carry on without the engine: these draws, and each stratum's next item."""
        drawn = np.bincount([draw.stratum for draw in draws], minlength=len(self._shelf.sizes))
        queue = self._shelf.at_hand()
        codes = self._shelf.codes[queue]
        kept = queue[np.arange(len(queue)) - np.searchsorted(codes, codes) <= drawn[codes]]
        cutoffs = np.zeros(len(drawn))
        np.maximum.at(cutoffs, self._shelf.codes[kept], np.nextafter(self.numbers[kept], 1))
        held = self._held[kept].with_columns(pl.col(SCORE).replace(-np.inf, None))
        return self._facts | {"held": held.to_dict(as_series=False), "cutoffs": cutoffs.tolist()}

    def at_hand(self) -> pl.DataFrame:
        """The items that have been fetched so far."""
        return self._held.select(ITEM)

    def __len__(self) -> int:
        return self.account.used

    def shelved(self, strata: Strata) -> Shelf:
        self._strata = strata
        self._shelf = _Fetching(self.numbers, self._codes(strata), len(strata), self._fetch)
        self._shelf.sizes, self._shelf.most = self._sizes(self._counts, None), self._facts["most"]
        if self._facts["cutoffs"] is not None:
            self._shelf.cutoffs = np.array(self._facts["cutoffs"])
        return self._shelf

    def sizes(self, threshold: float, heuristic: str | None = None) -> Ints:
        edges = self._strata.bands.edges
        with np.errstate(over="ignore"):
            rounded = self._kind(threshold)
        whole = np.broadcast_to(edges >= rounded, self._strata.shape).ravel()
        sizes = self._sizes(self._counts, heuristic) * whole
        if rounded in edges or rounded == np.inf:
            return sizes
        if (key := repr(float(rounded))) not in self._facts["parts"]:
            within = float(rounded), float(edges[edges > rounded].min(initial=np.inf))
            self._facts["parts"][key] = _plain(self._census.counts(self._strata, within))
        return sizes + self._sizes(self._facts["parts"][key], heuristic)

    def scores_of(self, items: Sequence[str]) -> Floats:
        """Those at hand are known; the engine is asked once about the others."""
        known = self._facts["known"] = self._facts["known"] or {"items": [], "scores": []}
        others = sorted(set(items) - set(self._held[ITEM]))
        if others != known["items"]:
            found = self._census.scores_of(others) if others else np.zeros(0)
            known.update(items=others, scores=[s if s > -np.inf else None for s in found.tolist()])
        far = np.nan_to_num(np.array(known["scores"], dtype=self._kind), nan=-np.inf)
        return np.concatenate([super().scores_of(items), far])

    @property
    def fingerprint(self) -> str:
        return f"{sum(self._counts['mark']):x}"

    def _fetch(self, cutoffs: Floats) -> tuple[Floats, Ints]:
        """Bring the items under these cutoffs to hand, and give the numbers and codes of all there.

        Those already there keep their positions.
        """
        found = self._census.lowest(self._strata, cutoffs).cast(_HELD)
        if (twice := found.filter(pl.col(ITEM).is_duplicated())[ITEM]).len():
            raise CrywolfError(
                f"{self.account.source} repeats the item {listing([twice[0]])}.",
                "Keep one row for each item.",
            )
        expected = self._held.filter(self.numbers < cutoffs[self._codes(self._strata)])
        lost = expected.join(found, [ITEM, SCORE, CODE], "anti").height
        self._hold(pl.concat([self._held, found.join(self._held, ITEM, "anti").sort(ITEM)]))
        held, sizes = np.bincount(self._held[CODE], minlength=len(cutoffs)), self._shelf.sizes
        if lost or (held > sizes).any() or (held < sizes)[cutoffs >= 1].any():
            raise self._census.scores.changed()
        return self.numbers, self._codes(self._strata)

    @cached_property
    def _census(self) -> Census:
        """A pool that is opened again must still be the one that was counted."""
        census = self._open()
        counted = self._facts["counts"]
        if counted is not None and _plain(census.counts(self._strata)) != counted:
            raise CrywolfError(
                f"{self.account.source} no longer has the items and scores that the audit began "
                "with, so no more can be drawn.",
                "Put the pool back as it was. Or start a new audit, which reuses these labels.",
            )
        return census

    @property
    def _counts(self) -> dict[str, list[int]]:
        if self._facts["counts"] is None:
            self._facts["counts"] = _plain(self._census.counts(self._strata))
        return dict(self._facts["counts"])

    def _codes(self, strata: Strata) -> Ints:
        return self._held[CODE].to_numpy()

    def _ranked(self, *, pilot: bool) -> Ranked:
        return self._census.ranked(pilot=pilot)

    def _sizes(self, counts: Mapping[str, list[int]], heuristic: str | None) -> Ints:
        items, codes, picked = (np.array(counts[n], dtype=np.intp) for n in ("items", CODE, PICKED))
        if heuristic is not None:
            items = items * (picked >> list(self.picks).index(heuristic) & 1)
        return np.bincount(codes, items, minlength=len(self._strata)).astype(np.intp)

    def _hold(self, held: pl.DataFrame) -> None:
        facts, self._held = self._facts, held.with_columns(pl.col(SCORE).fill_null(-np.inf))
        scores = Scores(
            values=self._held[SCORE].to_numpy().astype(self._kind),
            account=Account(**facts["account"]),
            items=held[ITEM],
            groups=own_groups(id_codes(held[GROUP])[0]) if facts["grouped"] else None,
        )
        picked = held[PICKED].to_numpy()
        picks = {name: (picked >> at & 1) > 0 for at, name in enumerate(facts["heuristics"])}
        super().__init__(scores, picks, facts["seed"])
        self._positional = facts["positional"]


class _Fetching(Shelf):
    """A shelf that has only the items under its cutoffs."""

    def __init__(
        self,
        numbers: Floats,
        codes: Ints,
        strata: int,
        fetch: Callable[[Floats], tuple[Floats, Ints]],
    ) -> None:
        super().__init__(numbers, codes, strata)
        self._fetch = fetch

    def stock(self, cutoffs: Floats) -> None:
        self.numbers, self.codes = self._fetch(np.where(cutoffs > self.cutoffs, cutoffs, 0))
        super().stock(cutoffs)


def _plain(counts: pl.DataFrame) -> dict[str, list[int]]:
    return counts.to_dict(as_series=False)
