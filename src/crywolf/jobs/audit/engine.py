"""A pool that stays in its engine. In memory are its counts, and the items next in line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.arrays import own_groups
from crywolf.data.cells import id_codes
from crywolf.data.engines.bins import Bins
from crywolf.data.engines.engine import GROUP, ITEM, LOW, NUMBER, SCORE, TOP, WEIGHT, Frame, Span
from crywolf.data.roles import column_named
from crywolf.data.scores import Need, Reading, Scores, check_options
from crywolf.data.scores.heuristics import MOST_HEURISTICS, as_scores, yes_or_no
from crywolf.data.scores.tables import InEngine, in_engine
from crywolf.data.table import LazyTable
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.audit.pool import (
    LARGEST,
    PILOT_EVERY,
    AuditPool,
    Ranked,
    Strata,
    mark,
    require_room,
    scale_for,
    tier_floors,
)
from crywolf.jobs.ledger import Draw
from crywolf.jobs.pool import Sampler, has_weights
from crywolf.results import Account
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import shortest

Tallies = dict[str, list[int]]
PICKED, CODE = "picked", "code"
"""An item's heuristics, a bit for each; and its stratum."""
_IN_PILOT = nw.col(LOW) % PILOT_EVERY == 0
_UNTIL_EXACT = 200
"""More rounds of splitting bins than any floats need to stand alone."""


class Census:
    """The queries that an audit asks of the engine.

    `likely` has the column of each heuristic or second model, and `names` are those of the slices.
    """

    def __init__(self, opened: InEngine, likely: Mapping[str, str], seed: int) -> None:
        table = self._table = opened.table
        picks = {name: _picks(table, name, column) for name, column in likely.items()}
        models = {f"second{at}": name for at, name in enumerate(picks) if picks[name] is None}
        flags = {name: each for name, each in picks.items() if each is not None}
        require_room(len(flags), len(models))
        picked = sum(each.cast(nw.Int64) * 2**at for at, each in enumerate(flags.values()))
        extras = [picked.alias(PICKED)] if isinstance(picked, nw.Expr) else []
        extras += [_second(table, likely[name]).alias(column) for column, name in models.items()]
        scores = self.scores = table.engine.for_hashing(opened.checked(*extras))
        self._engine, self._seed, self.names = scores.engine, seed, list(flags)
        self._frame = scores.frame if flags else scores.frame.with_columns(picked=nw.lit(0))
        for column, name in models.items():
            for tier, floor in tier_floors(name, self._ranked_by(column)).items():
                bit = (nw.col(column) > floor).cast(nw.Int64) * 2 ** len(self.names)
                self._frame = self._frame.with_columns(nw.col(PICKED) + bit)
                self.names.append(tier)
        if scores.has(WEIGHT):
            spread = scores.frame.select(nw.col(WEIGHT).max() - nw.col(WEIGHT).min())
            if self._engine.collect(spread).item():
                raise has_weights(table.source)

    def ranked(self, *, pilot: bool) -> Ranked:
        return RankedInEngine(Bins.of(self.scores, self._pilot) if pilot else Bins.of(self.scores))

    def counts(self, strata: Strata, within: tuple[float, float] | None = None) -> Tallies:
        """The items by `CODE` and `PICKED`, and their fingerprint; of all, or some scores."""
        frame, span = self._frame, self.scores.span
        if within is not None:
            frame = frame.filter(nw.col(SCORE).is_between(*within, closed="left"))
        scored = nw.col(SCORE) > -np.inf
        scaled = nw.when(scored).then(nw.col(SCORE)).otherwise(0.0)
        steps = (scaled * scale_for(max(-span.low, span.high))).floor().cast(nw.Int64)
        marked = self._coded(frame, strata).select(
            cell=nw.col(CODE) * 256 + nw.col(PICKED),
            mark=mark(nw.col(TOP), steps + scored.cast(nw.Int64), nw.col(PICKED)),
        )
        sums = marked.group_by("cell").agg(nw.col("mark").sum(), items=nw.len())
        found, cell = self._engine.collect(sums).cast(pl.Int64).sort("cell"), pl.col("cell")
        cells = found.select("mark", "items", **{CODE: cell // 256, PICKED: cell % 256})
        return cells.to_dict(as_series=False)

    def around(self, threshold: float) -> list[float | None]:
        """The lowest score that reaches a threshold, and the highest that does not."""
        score = nw.col(SCORE)
        reached, under = score >= threshold, (score < threshold) & (score > -np.inf)
        sides = self._frame.select(
            over=nw.when(reached).then(score), under=nw.when(under).then(score)
        )
        return list(self._engine.collect(sides.select(nw.min("over"), nw.max("under"))).row(0))

    def lowest(self, strata: Strata, cutoffs: Floats) -> pl.DataFrame:
        """The items whose random numbers lie under their stratum's cutoff."""
        edges = strata.bands.edges.astype(float)
        wanted = np.flatnonzero(cutoffs.reshape(strata.shape).any(axis=(0, 1)))
        frame = self._frame.filter(nw.col(SCORE) >= edges[wanted[-1]].item())
        frame = self._engine.with_steps(
            self._coded(frame, strata), CODE, np.arange(len(cutoffs)), {"cutoff": cutoffs}
        )
        return self._rows(frame.filter(nw.col("cutoff") > NUMBER))

    def named(self, strata: Strata, items: Sequence[str]) -> pl.DataFrame:
        """Those of these items that are in the pool, as `lowest` gives them."""
        return self._rows(self._coded(self._frame.filter(_among(self._frame, items)), strata))

    def _rows(self, frame: Frame) -> pl.DataFrame:
        group = nw.col(GROUP) if self.scores.has(GROUP) else nw.lit(None)
        ids, groups = nw.col(ITEM).cast(nw.String), group.cast(nw.String).alias(GROUP)
        return self._engine.collect(frame.select(ids, SCORE, CODE, PICKED, groups))

    def scores_of(self, items: Sequence[str]) -> Floats:
        rows = self._frame.filter(_among(self._frame, items)).select(SCORE)
        return self._engine.collect(rows)[SCORE].to_numpy().astype(self.scores.span.kind)

    def rows_of(self, items: Sequence[str]) -> pl.DataFrame:
        """A row of the table for each of these items, with every column but those of bytes."""
        table = self._table
        names = [column.name for column in table.head.frame if column.dtype != pl.Binary]
        frame = table.frame.with_columns(item=table.keys(table.head.require("item")))
        rows = frame.filter(_among(frame, items)).select(ITEM, *(table.places[n] for n in names))
        found = table.engine.collect(rows).unique(ITEM, keep="first").drop(ITEM)
        return found.rename(dict(zip(found.columns, names, strict=True)))

    def _ranked_by(self, column: str) -> Ranked:
        """A second model's scores in the pilot's lane."""
        frame = self.scores.frame.with_columns(nw.col(column).alias(SCORE))
        scored = frame.filter(nw.col(SCORE) > -np.inf)
        ends = self._engine.collect(scored.select(low=nw.min(SCORE), high=nw.max(SCORE)))
        span = Span(SCORE, np.float64, *ends.fill_null(0).row(0))
        second = replace(self.scores, frame=frame, spans={column: span})
        return RankedInEngine(Bins.of(second, self._pilot))

    def _pilot(self, frame: Frame) -> Frame:
        return self._hashed(frame).filter(_IN_PILOT)

    def _hashed(self, frame: Frame) -> Frame:
        return self._engine.with_hash(frame, ITEM, seed=self._seed, purpose="draw")

    def _coded(self, frame: Frame, strata: Strata) -> Frame:
        """As `AuditPool.stratified`."""
        edges, bands = strata.bands.edges[::-1].astype(float), len(strata.bands)
        by_band = {CODE: np.arange(bands)[::-1]}
        frame = self._engine.with_steps(self._hashed(frame), SCORE, edges, by_band)
        code = nw.col(CODE)
        for at in range(len(self.names)):
            is_first = nw.col(PICKED) % 2 ** (at + 1) == 2**at
            code += is_first.cast(nw.Int64) * ((at + 1) * bands)
        if strata.lanes == 2:
            code += _IN_PILOT.cast(nw.Int64) * (strata.slices * bands)
        return frame.with_columns(code)


class RankedInEngine(Ranked):
    """Bins are split until the answer is exact."""

    def __init__(self, bins: Bins) -> None:
        self._bins, self.kind = bins, bins.scores.span.kind

    def __len__(self) -> int:
        return int(self._bins.items.sum())

    def at(self, places: Ints) -> Floats:
        def holding(bins: Bins) -> Ints:
            return np.searchsorted(np.cumsum(bins.items), places, side="right")

        self._bins = self._bins.split(
            lambda bins: np.isin(np.arange(len(bins.lows)), holding(bins)), rounds=_UNTIL_EXACT
        )
        return self._bins.lows[holding(self._bins)].astype(self.kind)

    def under(self, scores: Floats) -> Ints:
        wide = scores.astype(float)
        self._bins = self._bins.split(lambda bins: bins.holding(wide), rounds=_UNTIL_EXACT)
        return np.append(0, np.cumsum(self._bins.items))[np.searchsorted(self._bins.lows, wide)]


def _among(frame: Frame, items: Sequence[str]) -> nw.Expr:
    """Whole numbers are compared as such, which lets an engine skip most of its files."""
    if not frame.collect_schema()[ITEM].is_integer():
        return nw.col(ITEM).is_in(items)
    numbers = pl.Series(items).cast(pl.Int64, strict=False)
    return nw.col(ITEM).is_in(numbers.filter(numbers.cast(pl.String) == pl.Series(items)).to_list())


def _picks(table: LazyTable, name: str, column: str) -> nw.Expr | None:
    """Whether a yes-or-no column says yes; None for a column of scores."""
    sample = _sample(table, column)
    if as_scores(sample) is not None:
        return None
    yes_or_no(sample, name)  # Do not let the engine group by a column of ids or texts.
    cells = table.classes(sample)
    distinct = table.frame.select(cell=cells).group_by("cell").agg(nw.len()).head(100)
    values = table.engine.collect(distinct)["cell"]
    if as_scores(values) is not None:
        return None
    yes = values.filter(yes_or_no(values, name)).to_list()
    return cells.is_in(yes).fill_null(False) if yes else cells.is_null() & False


def _second(table: LazyTable, column: str) -> nw.Expr:
    """A second model's scores, with the lowest for an item that it did not score."""
    scores = table.numbers(_sample(table, column))
    return nw.when(~scores.is_null()).then(scores.clip(-LARGEST, LARGEST)).otherwise(-np.inf)


def _sample(table: LazyTable, column: str) -> pl.Series:
    return table.head.frame[column_named(table.head.frame.columns, column, table.source)]


_HELD = pl.Schema(
    {ITEM: pl.String, SCORE: pl.Float64, CODE: pl.Int64, PICKED: pl.Int64, GROUP: pl.String}
)


def pool_in_engine(source: Any, seed: int, likely: Any, reading: Reading) -> "LazyPool | None":
    """None where the pool is one for memory, as with heuristics that are not columns."""
    rules = {} if likely is None else likely
    if not isinstance(rules, Mapping) or len(rules) > MOST_HEURISTICS:
        return None
    if not all(isinstance(rule, str) for rule in rules.values()):
        return None
    columns = {str(name): rule for name, rule in rules.items()}
    table = in_engine(
        source, check_options(reading, labelled=False), Need(named=True), whole=bool(rules)
    )
    if table is None:
        return None
    return LazyPool.of(Census(table, columns, seed), seed)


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
    def of(cls, census: Census, seed: int) -> Self:
        scores = census.scores
        facts = {
            **{"account": asdict(scores.account), "seed": seed, "heuristics": census.names},
            **{"float32": scores.span.kind is np.float32, "positional": scores.positions},
            **{"grouped": scores.has(GROUP), "most": scores.engine.most_rows},
            **{"held": None, "cutoffs": None, "counts": None, "parts": {}, "known": None},
        }
        return cls(lambda: census, facts)

    def facts(self, draws: Sequence[Draw]) -> dict[str, Any]:
        """Enough to carry on without the engine: these draws, and each stratum's next item."""
        drawn = np.bincount([draw.stratum for draw in draws], minlength=len(self._sampler.sizes))
        queue = self._sampler.queue
        codes = self._codes[queue]
        kept = queue[np.arange(len(queue)) - np.searchsorted(codes, codes) <= drawn[codes]]
        cutoffs = np.zeros(len(drawn))
        np.maximum.at(cutoffs, self._codes[kept], np.nextafter(self.numbers[kept], 1))
        kept = np.union1d(np.arange(self._facts.get("named", 0)), kept)
        held = self._held[kept].with_columns(pl.col(SCORE).replace(-np.inf, None))
        return self._facts | {"held": held.to_dict(as_series=False), "cutoffs": cutoffs.tolist()}

    def at_hand(self) -> pl.DataFrame:
        """The items that have been fetched so far."""
        return self._held.select(ITEM)

    def __len__(self) -> int:
        return self.account.used

    def positions_of(self, items: Sequence[str], strata: Strata) -> Ints:
        """They are brought to hand as the pool is first opened, and stay among its facts."""
        if items and self._facts["cutoffs"] is None:
            found = self._census.named(strata, items).cast(_HELD).unique(ITEM).sort(ITEM)
            self._hold(found)
            self._facts["named"] = found.height
        return np.arange(self._facts.get("named", 0))

    def stratified(self, strata: Strata, expected: int) -> Sampler:
        self._strata, facts = strata, self._facts
        sizes = self._sizes(self._counts, None)
        self._sampler = Sampler(
            self.numbers, self._codes, sizes, expected, self._fetch, facts["most"]
        )
        if facts["cutoffs"] is not None:
            self._sampler.line_up(np.array(facts["cutoffs"]))
        return self._sampler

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
            self._facts["parts"][key] = self._census.counts(self._strata, within)
        return sizes + self._sizes(self._facts["parts"][key], heuristic)

    def shortened(self, threshold: float) -> float:
        """Without its engine, a saved audit keeps a new threshold's every digit."""
        known = self._facts.setdefault("shortened", {})
        if (key := repr(threshold)) not in known:
            try:
                over, under = self._census.around(threshold)
            except CrywolfError:
                return threshold
            known[key] = shortest(self._kind(over), -np.inf if under is None else under)
        return float(known[key])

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
        expected = self._held.filter(self.numbers < cutoffs[self._codes])
        lost = expected.join(found, [ITEM, SCORE, CODE], "anti").height
        self._hold(pl.concat([self._held, found.join(self._held, ITEM, "anti").sort(ITEM)]))
        held, sizes = np.bincount(self._codes, minlength=len(cutoffs)), self._sampler.sizes
        if lost or (held > sizes).any() or (held < sizes)[cutoffs >= 1].any():
            raise self._census.scores.changed()
        return self.numbers, self._codes

    @cached_property
    def _census(self) -> Census:
        """A pool that is opened again must still be the one that was counted."""
        census = self._open()
        counted = self._facts["counts"]
        if counted is not None and census.counts(self._strata) != counted:
            raise CrywolfError(
                f"{self.account.source} no longer has the items and scores that the audit began "
                "with, so no more can be drawn.",
                "Put the pool back as it was. Or start a new audit, which reuses these labels.",
            )
        return census

    @property
    def _counts(self) -> Tallies:
        if self._facts["counts"] is None:
            self._facts["counts"] = self._census.counts(self._strata)
        return dict(self._facts["counts"])

    def _ranked(self, *, pilot: bool) -> Ranked:
        return self._census.ranked(pilot=pilot)

    def _sizes(self, counts: Tallies, heuristic: str | None) -> Ints:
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
        self._codes, picked = held[CODE].to_numpy(), held[PICKED].to_numpy()
        picks = {name: (picked >> at & 1) > 0 for at, name in enumerate(facts["heuristics"])}
        super().__init__(scores, picks, facts["seed"])
        self._positional = facts["positional"]
