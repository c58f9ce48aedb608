"""A judged pool in strata, and the rates of any of its systems.

Only the labelled rows and counts leave the pool's engine; with groups, so do some groups' totals.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.arrays import own_groups
from crywolf.data.cells import id_codes, positions_in
from crywolf.data.engines.engine import GROUP, SCORE, SPREAD, UNLABELLED, WEIGHT, Frame
from crywolf.data.judged.reading import Judged
from crywolf.data.judged.systems import LOT, SYSTEM, VALUE
from crywolf.data.limits import MOST_ROWS, limit
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.contrast import Contrast
from crywolf.stats.prevalence import (
    FOLDS,
    Rate,
    blends,
    correlations,
    cuts,
    label_pulls,
    leniency,
    relative_weights,
)

SAID, ANSWERED, LEVEL = "said", "answered", "level"
_LOWEST = float(np.finfo(np.float32).min) ** 3
"""Above the minus infinity of a missing answer, and under any score."""
_ALL_BUT = 1 - 1e-9
_ROWS_FOR_GROUPS, _FEWEST_GROUPS = 200_000, 1_000
"""The variance between groups is taken from a random part of them, with about so many rows."""


@dataclass(frozen=True)
class Measured:
    """A rate. Where items have groups: how far each `pulls` it, and the rate as if `ungrouped`."""

    rate: Rate
    pulls: Floats | None = None
    ungrouped: Rate | None = None


def correlation(systems: Sequence[Measured]) -> Floats:
    """Between the systems' estimates, through the questions or groups that they share."""
    if systems[0].pulls is None:
        return np.eye(len(systems))
    pulls = np.array([each.pulls for each in systems])
    return correlations(pulls @ pulls.T, np.array([each.rate.step for each in systems]))


class JudgedPool:
    """`said` has each judge's answer on the labels' own scale, from 0 to 1."""

    def __init__(self, judged: Judged, said: Sequence[nw.Expr]) -> None:
        self.judged, scores = judged, judged.scores
        self._engine, self._columns = scores.engine, [s.column for s in scores.spans.values()]
        given = [nw.col(each) > -np.inf for each in self._columns]
        own = {f"{SAID} {at}": nw.when(given[at]).then(each) for at, each in enumerate(said)}
        lot = nw.col(LOT) if judged.random else nw.col(UNLABELLED)
        weight = nw.col(WEIGHT) if scores.has(WEIGHT) else nw.lit(1.0)
        frame = scores.frame.with_columns(**own, **{LOT: lot.cast(nw.Int64), WEIGHT: weight})
        voices = list(own) if judged.overall is None else [f"{SAID} {judged.overall}"]
        mean = nw.mean_horizontal(voices) if len(voices) > 1 else nw.col(*voices)
        self._frame = frame.with_columns(mean.alias(SAID)).with_columns(
            (~nw.col(SAID).is_null()).cast(nw.Int64).alias(ANSWERED), nw.col(SAID).fill_null(0.0)
        )
        kept = [SYSTEM, LOT, WEIGHT, VALUE, SAID, ANSWERED, *self._columns]
        labelled = self._frame.filter(nw.col(UNLABELLED) == 0).head(MOST_ROWS + 1)
        rows = self._engine.collect(labelled.select(kept + [GROUP] * scores.has(GROUP)))
        hint = "Label a random sample of them."
        limit(len(rows), MOST_ROWS, "or more labels", scores.account.source, hint)
        # The folds must not depend on the order of the rows.
        self.labelled = rows.sort(rows.columns) if len(self._columns) > 1 else rows
        self._values, self._weights = (self.labelled[n].to_numpy() for n in (VALUE, WEIGHT))
        self._stratify()

    def _stratify(self) -> None:
        """Each system's lots are cut by their own labelled rows. Unanswered items are one lot."""
        blended, own = self._blended()
        rows, parts = self.labelled, self._parts(self.labelled)
        may_cut = rows[ANSWERED].to_numpy() * self.judged.random > 0
        found = {part: cuts(own[parts == part]) for part in np.unique(parts[may_cut]).tolist()}
        self._edges = np.unique(np.concatenate([[-np.inf, _LOWEST], *found.values()]))
        self._blend = blended[0]
        counted = [self._counted(each, first=each is self._blend) for each in blended]
        self.cells = counted[0]
        sizes = np.bincount(self._parts(self.cells), self.cells["len"].to_numpy())
        labels = np.bincount(parts, minlength=len(sizes))
        self._cuts = {part: each for part, each in found.items() if labels[part] < sizes[part]}
        every = pl.concat(counted, how="diagonal")
        self._keys, strata = np.unique(self._keys_of(every), return_inverse=True)
        self._sizes = np.bincount(strata, every[WEIGHT].to_numpy()) / len(counted)
        levels = np.searchsorted(self._edges, own, side="right") - 1
        self._strata = self._strata_of(rows.with_columns(**{LEVEL: levels}))

    def _blended(self) -> tuple[list[nw.Expr], Floats]:
        """The judges as one score for each fold; and each labelled row's score in its own fold."""
        answers = self.labelled.select(self._columns).to_numpy().astype(float)
        if len(self._columns) == 1 or not (len(answers) and self.judged.random):
            lone = nw.col(self._columns[0]) if len(self._columns) == 1 else nw.col(SAID)
            return [lone], answers[:, 0]
        given = answers > -np.inf
        means = np.where(given, answers, 0).sum(axis=0) / np.maximum(given.sum(axis=0), 1)
        centred = np.where(given, answers - means, 0)
        units = self._units
        folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS
        weights = blends(centred, self._values, folds)
        parts = [
            nw.when(nw.col(name) > -np.inf).then(nw.col(name) - float(mean)).otherwise(0.0)
            for name, mean in zip(self._columns, means, strict=True)
        ]
        blended = [
            nw.sum_horizontal(part * weight for part, weight in zip(parts, each, strict=True))
            for each in weights.tolist()
        ]
        return blended, np.sum(centred * weights[folds], axis=1)

    def _levelled(self, frame: Frame, score: nw.Expr) -> Frame:
        if len(self._edges) == 2:
            return frame.with_columns(**{LEVEL: nw.lit(1)})
        scored = frame.with_columns(score.alias(SCORE))
        return self._engine.with_steps(
            scored, SCORE, self._edges, {LEVEL: np.arange(len(self._edges))}
        )

    def _counted(self, score: nw.Expr, *, first: bool) -> pl.DataFrame:
        """The pool's weight in each cell; and the `first` time, the sums for the raw rates."""
        weight, said = nw.col(WEIGHT), nw.col(SAID)
        sums = {WEIGHT: weight}
        if first:
            sums |= {SAID: weight * said, "w2": weight * weight}
            sums |= {"w2 said": weight * weight * said, "w2 said2": weight * weight * said * said}
        for at in range(len(self._columns) * first if len(self._columns) > 1 else 0):
            own = nw.col(f"{SAID} {at}")
            sums |= {f"{SAID} {at}": weight * own, f"{WEIGHT} {at}": weight * (own * 0 + 1)}
        frame = self._levelled(self._frame, score).with_columns(heaviest=weight, **sums)
        totals = nw.len(), nw.col("heaviest").max(), nw.col(list(sums)).sum()
        keys = SYSTEM, LOT, ANSWERED, LEVEL
        return self._engine.collect(frame.group_by(*keys).agg(*totals)).fill_null(0).sort(keys)

    def _parts(self, rows: pl.DataFrame) -> Ints:
        """A code for each row's lot, whether it was answered, and its system."""
        apart = 1 - rows[ANSWERED].to_numpy() if self.judged.random else 0
        lots = 2 * rows[LOT].to_numpy() + apart
        return np.asarray(lots * len(self.judged.systems) + rows[SYSTEM].to_numpy())

    def _keys_of(self, rows: pl.DataFrame) -> Ints:
        parts, lowest = self._parts(rows), self._edges[rows[LEVEL].to_numpy()]
        keys = parts * len(self._edges)
        for part, own in self._cuts.items():
            keys[parts == part] += np.searchsorted(own, lowest[parts == part], side="right")
        return keys

    def _strata_of(self, rows: pl.DataFrame) -> Ints:
        return np.searchsorted(self._keys, self._keys_of(rows))

    @cached_property
    def _units(self) -> Ints:
        """Each labelled row's group, as a code."""
        if GROUP not in self.labelled or self.labelled.is_empty():
            return np.arange(len(self.labelled))
        return own_groups(id_codes(self.labelled[GROUP])[0])

    @cached_property
    def _groups(self) -> dict[str, Any] | None:
        """Totals by group and cell, for the labelled groups and a random part of the others."""
        if GROUP not in self.labelled:
            return None
        ours = self.labelled[GROUP].drop_nulls().unique()
        among = -(-self.judged.scores.account.used // _ROWS_FOR_GROUPS)
        found = self._group_totals(among, ours)
        if among > 1 and found[GROUP].n_unique() - len(ours) < _FEWEST_GROUPS:
            among, found = 1, self._group_totals(1, ours)
        # The labelled rows' codes come first, and the other groups' after them.
        rows = positions_in(self.labelled[GROUP].cast(found[GROUP].dtype), found[GROUP])
        later = id_codes(found[GROUP])[0] + len(self.labelled)
        units = np.where(rows < 0, later, np.append(self._units, 0)[rows])
        repeats = np.where(
            np.arange(len(self.labelled) + len(found)) < len(self.labelled), 1, among
        )
        totals = {name: found[name].to_numpy() for name in (SYSTEM, ANSWERED, WEIGHT, SAID)}
        return {**totals, "unit": units, "repeats": repeats, "stratum": self._strata_of(found)}

    def _group_totals(self, among: int, labelled: pl.Series) -> pl.DataFrame:
        frame = self._frame.filter(~nw.col(GROUP).is_null())
        if among > 1:
            wanted = nw.col(SPREAD) == 0
            wanted |= nw.col(GROUP).is_in(labelled.to_list()) if len(labelled) else wanted
            frame = self._engine.with_spread(frame, GROUP, among).filter(wanted)
        frame = self._levelled(frame, self._blend).with_columns(nw.col(SAID) * nw.col(WEIGHT))
        keys = GROUP, SYSTEM, LOT, ANSWERED, LEVEL
        return self._engine.collect(frame.group_by(*keys).agg(nw.col(WEIGHT, SAID).sum())).sort(
            keys
        )

    def totals(self, system: int | None) -> dict[str, float]:
        """The sums of one system's cells, or of all; those of its answered items by `SAID`."""
        cells = self.cells if system is None else self.cells.filter(pl.col(SYSTEM) == system)
        answered = pl.col("len", WEIGHT, "w2").dot(ANSWERED).name.prefix(f"{ANSWERED} ")
        sums = cells.select(pl.exclude("heaviest").sum(), answered, pl.col("heaviest").max())
        return sums.fill_null(0).row(0, named=True)

    def corrected(self, system: int | None, *, alone: bool = False) -> Measured:
        """By people's standard, for one system or for all. `alone` makes no use of the judges."""
        systems, parts = len(self.judged.systems), self._keys // len(self._edges)
        own: Bools = (parts % systems == system) | (system is None)
        lots = parts // systems // 2 * systems + parts % systems if alone else parts
        codes = np.unique(np.where(own, lots if alone else self._keys, -1), return_inverse=True)[1]
        sizes, rows = np.bincount(codes, self._sizes * own) * 1.0, own[self._strata]
        lot_of = np.zeros(len(sizes), np.intp)
        lot_of[codes] = np.unique(lots, return_inverse=True)[1]
        sample = codes[self._strata[rows]], self._values[rows], self._weights[rows]
        sums = self.totals(system)
        items = sums[WEIGHT] ** 2 / sums["w2"]
        rate = Rate.of(sizes, lot_of, *sample, items, sums["len"] / items)
        if self.judged.overlap == "possible":  # The value counts the queue, and the bounds do not.
            queued = np.bincount(codes, parts // systems // 2 % 2) > 0
            rate = replace(rate, skipped=np.maximum(rate.skipped, queued * _ALL_BUT))
        if (groups := self._groups) is None:
            return Measured(rate)
        units, size = self._units[rows], len(groups["repeats"])
        departures = np.where(rate.trials > 0, rate.rates - np.nan_to_num(rate.value), 0)
        weights = groups[WEIGHT] * own[groups["stratum"]] / sums[WEIGHT]
        of_pool = np.bincount(groups["unit"], weights * departures[codes[groups["stratum"]]], size)
        of_labels = np.bincount(units, label_pulls(rate.shares, *sample), size)
        ungrouped = max(1 - weights @ groups["repeats"][groups["unit"]], 0)
        between = of_pool**2 @ groups["repeats"] + ungrouped * rate.shares @ departures**2 / items
        within = float(of_labels @ (of_labels + 2 * of_pool))
        relative = relative_weights(lot_of[sample[0]], sample[2])
        heaviest = np.bincount(units, relative).max(initial=1)
        pulls = (of_pool + of_labels) * np.sqrt(groups["repeats"])
        return Measured(rate.in_groups(within, between, heaviest), pulls, rate)

    def raw(self, system: int | None) -> Measured:
        """The judges' own rate. What they did not answer could go either way."""
        sums = self.totals(system)
        items, weight = sums[f"{ANSWERED} len"], sums[f"{ANSWERED} {WEIGHT}"]
        mean, share = sums[SAID] / (weight or 1), weight / sums[WEIGHT]
        squares = sums["w2 said2"] - 2 * mean * sums["w2 said"] + mean**2 * sums[f"{ANSWERED} w2"]
        typical = sums[WEIGHT] / sums["len"]
        figures = max(squares, 0) / sums[WEIGHT] ** 2, sums["heaviest"] / typical, 1, sums["len"]
        strata = [share, max(1 - share, 0)], [min(mean, 1), 0], [items, 0], [0, 0]
        rate = Rate(*np.array(strata, float), *np.array(figures))
        if (groups := self._groups) is None:
            return Measured(rate)
        own = ((groups[SYSTEM] == system) | (system is None)) * groups[ANSWERED]
        departures = own * (groups[SAID] - mean * groups[WEIGHT]) / sums[WEIGHT]
        pulls = np.bincount(groups["unit"], departures, len(groups["repeats"]))
        pulls = pulls * np.sqrt(groups["repeats"])
        heaviest = np.bincount(groups["unit"], own * groups[WEIGHT]).max(initial=0) / typical
        return Measured(rate.in_groups(pulls @ pulls, 0, heaviest), pulls)

    def leniency(self, ours: Ints, theirs: Ints) -> Contrast:
        """Of the judges to the first system of each pair, against the second."""
        rows, parts = self.labelled, self._parts(self.labelled)
        sizes = np.bincount(self._keys // len(self._edges), self._sizes)
        weights = self._weights * sizes[parts] / np.bincount(parts, self._weights)[parts]
        kept = (rows[ANSWERED].to_numpy() > 0) & ~np.isnan(self._values)
        systems, values, said = (rows[name].to_numpy()[kept] for name in (SYSTEM, VALUE, SAID))
        return leniency(systems, values, said, weights[kept], self._units[kept], (ours, theirs))

    def each_judge(self) -> pl.DataFrame:
        """Each one's `raw` rate from 0 to 1, and its answers' `correlation` with the labels."""
        sums, found = self.totals(None), []
        for at, column in enumerate(self._columns[: len(self.judged.judges)]):
            total = sums.get(f"{WEIGHT} {at}", sums[f"{ANSWERED} {WEIGHT}"])
            rows = self.labelled.filter(pl.col(column) > -np.inf).drop_nulls(VALUE)
            agreement = rows.select(pl.corr(column, VALUE).fill_nan(None)).item()
            raw = sums.get(f"{SAID} {at}", sums[SAID]) / total if total else None
            found.append((self.judged.judges[at], raw, agreement))
        return pl.DataFrame(found, {"judge": str, "raw": float, "correlation": float}, orient="row")
