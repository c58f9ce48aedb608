"""How a pool's labelled items were drawn, and its other items, which stay in their engine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.engine import SCORE, Engine, Frame
from crywolf.data.engines.polars import Memory
from crywolf.errors import CrywolfError
from crywolf.results.arrays import Bools, Floats, Ints

STRATUM, DRAW = "stratum", "draw"
UNDRAWN, RANDOM, OWN, QUEUED = range(4)
"""A row's `DRAW`. An `OWN` row stands for itself. So does a `QUEUED` one, but items like it may
also be among the random rows; only `Strata.kind` tells those two apart."""
Overlap = Literal["none", "possible", "shown"]
_REPEATS = "repeats"


@dataclass(frozen=True)
class Rest:
    """The rows that were never drawn. `keys` has the cells of each stratum, in order."""

    frame: Frame
    engine: Engine
    keys: pl.DataFrame
    column: str

    def tally(self, edges: Floats) -> tuple[Floats, Floats, Floats]:
        """The rows of each stratum, and the lowest and highest score, in each stretch.

        The stretches end at each of the falling `edges`, and then at the lowest score. The last
        holds the items with no score.
        """
        rising = np.concatenate([[-np.inf, np.finfo(float).min], edges[::-1].astype(float)])
        frame = self.frame.with_columns(nw.col(self.column).cast(nw.Float64).alias(SCORE))
        places = {"place": np.arange(len(rising))[::-1].copy()}
        frame = self.engine.with_steps(frame, SCORE, rising, places)
        rows = nw.col(_REPEATS).sum() if _REPEATS in frame.columns else nw.len()
        sums = {"rows": rows, "low": nw.col(SCORE).min(), "high": nw.col(SCORE).max()}
        found = self.engine.collect(frame.group_by("place", *self.keys.columns).agg(**sums))
        place, counts = found["place"].to_numpy(), np.zeros((len(rising), self.keys.height))
        np.add.at(counts, (place, codes_of(found, self.keys)), found["rows"].to_numpy())
        lows, highs = np.full(len(rising), np.inf), np.full(len(rising), -np.inf)
        np.minimum.at(lows, place, found["low"].to_numpy())
        np.maximum.at(highs, place, found["high"].to_numpy())
        return counts, lows, highs

    @classmethod
    def of(cls, scores: Floats, counts: Floats) -> Self:
        """In memory, from so many rows of each stratum at each of these scores."""
        place, stratum = np.nonzero(counts)
        rows = {SCORE: scores[place], STRATUM: stratum, _REPEATS: counts[place, stratum]}
        keys = pl.DataFrame({STRATUM: np.arange(counts.shape[1])})
        return cls(nw.from_native(pl.LazyFrame(rows)), Memory(), keys, SCORE)


def _changed() -> CrywolfError:
    return CrywolfError(
        "The rows of the pool changed between two queries.",
        "Use a table that stays put, such as a saved copy, with no random step in its query.",
    )


def codes_of(rows: pl.DataFrame, keys: pl.DataFrame) -> Ints:
    """The place among the `keys` of each row's stratum."""
    coded = rows.select(keys.columns).join(
        keys.with_row_index("code"), keys.columns, "left", nulls_equal=True, maintain_order="left"
    )
    if coded["code"].has_nulls():
        raise _changed()
    return coded["code"].to_numpy().astype(np.intp)


@dataclass(frozen=True, kw_only=True)
class Strata:
    """How the labelled items were drawn from a pool, of which `rest` is the remainder.

    `stratum` and `kind` are each labelled item's. `undrawn` is each stratum's part of the rest,
    `first` the position of one of its rows, and `part` a code for its slice and period. `overlap`
    says whether the random rows hold items that the queue would have taken. `columns` has each
    model's column in the rest, and `group_size` is the mean size of an item's group.
    """

    rest: Rest
    columns: Mapping[str, str]
    stratum: Ints
    kind: Ints
    undrawn: Floats
    first: Ints
    part: Ints
    group_size: float
    overlap: Overlap = "none"
    notes: tuple[str, ...] = ()

    def of(self, model: str) -> Self:
        return replace(self, rest=replace(self.rest, column=self.columns[model]))

    def tally(self, edges: Floats) -> tuple[Floats, Floats, Floats]:
        """See `Rest.tally`."""
        found = self.rest.tally(edges)
        if found[0].sum() != self.undrawn.sum():
            raise _changed()
        return found

    def labelled(self, values: Floats, edges: Floats, wanted: Bools) -> Floats:
        """The `wanted` labelled items in each stretch of `tally`, and each stratum."""
        place = stretch_of(values[wanted], edges)
        shape = len(edges) + 2, len(self.undrawn)
        found = np.bincount(place * shape[1] + self.stratum[wanted], minlength=np.prod(shape))
        return found.reshape(shape).astype(float)

    def sizes(self, kind: int) -> Floats:
        """Each stratum's labelled items of this kind."""
        return np.bincount(self.stratum, self.kind == kind, len(self.undrawn)).astype(float)

    @property
    def unsampled(self) -> Bools:
        """The strata that have unlabelled items, and no random ones to stand for them."""
        return np.asarray((self.undrawn > 0) & (self.sizes(RANDOM) == 0))

    def weights(self) -> Floats:
        """How many items each labelled one stands for. One that is of no use gets next to none."""
        random = self.sizes(RANDOM)
        each = (self.undrawn + self.sizes(UNDRAWN) + random) / np.maximum(random, 1)
        return np.select([self.kind == RANDOM, self.kind == UNDRAWN], [each[self.stratum], 1e-6], 1)

    def with_scores(self, scores: Floats, edges: Floats) -> Self:
        """With the rest in memory, and one of these `scores` for each stretch of its `tally`."""
        return replace(self, rest=Rest.of(scores.astype(float), self.tally(edges)[0]))


def stretch_of(values: Floats, edges: Floats) -> Ints:
    """Each score's stretch, as in `Rest.tally`."""
    place = len(edges) - np.searchsorted(edges[::-1], values, side="right")
    return np.asarray(place + (values == -np.inf))
