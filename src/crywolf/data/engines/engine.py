"""What each engine does in its own words, and checked scores as a query in one."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.limits import MOST_CLASSES
from crywolf.errors import CrywolfError
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import printable

_LIBRARIES = {"polars", "duckdb", "pyspark", "py4j", "grpc", "narwhals"}


@contextmanager
def query_errors() -> Iterator[None]:
    """They are known by their modules, since any of those may not be installed."""
    try:
        yield
    except BaseException as error:  # A panic in polars is no Exception.
        library = type(error).__module__.lstrip("_").partition(".")[0]
        if library not in _LIBRARIES and not isinstance(error, OSError):
            raise
        said = printable(str(error).strip().partition("\n")[0][:400])
        raise CrywolfError(
            f"The query failed: {said}",
            "Check that the table can be reached, that its parts have the same columns, and that "
            "every score is a number.",
        ) from error


def scratch_folder() -> Path:
    """A new folder under the system's temporary one, which only this user may read."""
    return Path(tempfile.mkdtemp(dir=_root().name))


@cache
def _root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="crywolf-", ignore_cleanup_errors=True)


Frame = nw.LazyFrame[Any]
Query = Callable[[Frame], Frame]

TOP, LOW = "top", "low"
"""The columns for an id's keyed hash: its top 53 bits, and the other 11."""
NUMBER = nw.col(TOP).cast(nw.Float64) * 2.0**-53
"""An item's permanent random number."""
SPREAD, POSITION = "spread", "position"
_SAMPLED = 1_000_000


@dataclass(frozen=True)
class Survey:
    """A column's distinct `values`, how many rows have each, and how many of those each flag marks.

    `ranges` are those of other columns. With more values than can be classes, some are left out.
    """

    values: pl.Series
    sizes: Ints
    flagged: Mapping[str, Ints]
    ranges: Mapping[str, tuple[float, float]]

    def total(self, flag: str) -> int:
        return int(np.sum(self.flagged.get(flag, 0)))


def ends(lows: pl.Series, highs: pl.Series) -> tuple[float, float]:
    """The least and the greatest of these numbers, or zeros where there are none."""
    low, high = lows.min(), highs.max()
    return (low, high) if isinstance(low, float) and isinstance(high, float) else (0.0, 0.0)


def among(column: nw.Expr, cells: pl.Series) -> nw.Expr:
    """Whether each cell is one of these, which may include null. It is never null itself."""
    if not (values := cells.drop_nulls().to_list()):
        return column.is_null() & cells.has_nulls()
    found = column == values[0] if len(values) == 1 else column.is_in(values)
    return found.fill_null(cells.has_nulls())


class Engine(ABC):
    name: ClassVar[str]
    most_rows: ClassVar[int] = 1_000_000
    """The most rows that a query is meant to bring back."""
    most_parts: ClassVar[int] = 1_000_000
    """The most that one which only splits some bins is meant to. More rounds make up for it."""
    ordered: ClassVar[bool] = False
    """Whether rows keep their places, so that positions can be ids."""

    def names(self, native: Any) -> list[str]:
        """The columns in order. After a join a name may recur, which narwhals would hide."""
        return list(native.columns)

    @abstractmethod
    def renamed(self, native: Any, names: Sequence[str]) -> Frame:
        """The frame under these column names, whatever its own hold."""

    @abstractmethod
    def with_hash(self, frame: Frame, column: str, *, seed: int, purpose: str) -> Frame:
        """Add `TOP` and `LOW`, exactly as `data.hashing` gives them."""

    def for_hashing(self, scores: "LazyScores") -> "LazyScores":
        """The same rows, in the engine that is best for many queries `with_hash`."""
        return scores

    @abstractmethod
    def with_spread(self, frame: Frame, column: str, among: int) -> Frame:
        """Add `SPREAD`, from 0 to `among - 1`, by the engine's own much quicker hash."""

    @abstractmethod
    def with_positions(self, frame: Frame, name: str) -> Frame:
        """Add a column that tells the rows apart."""

    def with_steps(
        self, frame: Frame, column: str, edges: Floats | Ints, values: Mapping[str, Floats | Ints]
    ) -> Frame:
        """Add each of `values` for the last of the rising `edges` reached, or else the first."""
        steps = {
            name: _halved(nw.col(column), edges.tolist(), each.tolist(), _kind(each))
            for name, each in values.items()
        }
        return frame.with_columns(**steps)

    def stripped(self, text: nw.Expr, spaces: str) -> nw.Expr:
        return text.str.strip_chars(spaces)

    def looked_up(self, column: nw.Expr, cells: pl.Series, values: pl.Series) -> nw.Expr:
        """For a cell that is one of `cells`, the value at its place; for others, null."""
        found = [
            nw.when(among(column, cells.filter(values == value))).then(nw.lit(value))
            for value in values.unique(maintain_order=True)
        ]
        kind = nw.String if values.dtype == pl.String else nw.Int64
        return nw.coalesce(found or [nw.when(among(column, cells)).then(nw.lit(0))]).cast(kind)

    def coded(self, column: nw.Expr, parts: Sequence[pl.Series]) -> nw.Expr:
        """The place of the one of `parts` that holds each cell, or null."""
        places = np.repeat(np.arange(len(parts)), [len(cells) for cells in parts])
        return self.looked_up(column, pl.concat(parts or [pl.Series()]), pl.Series(places))

    def by_key(self, frame: Frame, column: str, rows: int, query: Query) -> Frame:
        """Run a `query` that needs all of `column`'s equal values at once, among so many `rows`.

        It may run on parts of the frame, whose results are put end to end.
        """
        return query(frame)

    @abstractmethod
    def local(self, native: Any) -> pl.DataFrame | pl.LazyFrame:
        """Every row, for writing to a file on this machine."""

    def collect(self, frame: Frame) -> pl.DataFrame:
        with query_errors():
            return frame.collect(backend="polars").to_polars()

    def survey(
        self,
        frame: Frame,
        by: str | None,
        flags: Mapping[str, nw.Expr],
        ranged: Mapping[str, nw.Expr | None],
    ) -> Survey:
        """In one pass. Each of `ranged` is a column, or what to take the range of in its place."""
        changed = {name: each for name, each in ranged.items() if each is not None}
        changed |= {name: flag.cast(nw.Int64) for name, flag in flags.items()}
        frame = frame.with_columns(**changed) if changed else frame
        sums = {
            "len": nw.len(),
            **{name: nw.col(name).sum() for name in flags},
            **{f"low {name}": nw.col(name).min() for name in ranged},
            **{f"high {name}": nw.col(name).max() for name in ranged},
        }
        grouped = frame.select(**sums) if by is None else frame.group_by(by).agg(**sums)
        found = self.collect(grouped.head(MOST_CLASSES + 2))
        counts = {
            name: found[name].cast(pl.Int64).fill_null(0).to_numpy() for name in ("len", *flags)
        }
        ranges = {name: ends(found[f"low {name}"], found[f"high {name}"]) for name in ranged}
        return Survey(found[by or "len"], counts.pop("len"), counts, ranges)

    def has_repeats(self, frame: Frame, column: str, rows: int, *, exact: bool = False) -> bool:
        """Whether an id recurs; unless `exact`, among a million or so ids picked by their hash.

        Repeats that could move a figure are thousands of ids, such as a day loaded twice, or else
        thousands of rows with one id, such as "unknown". For those, some are picked by position.
        """
        ids = frame.select(column)
        if rows > _SAMPLED and not exact:
            among = -(-rows // _SAMPLED)
            ids = self.with_spread(self.with_positions(ids, POSITION), column, among)
            ids = ids.filter((nw.col(SPREAD) == 0) | (nw.col(POSITION) % (4 * among + 1) == 0))
        counted = ids.group_by(column).agg(nw.len())
        twice = counted.filter(nw.col("len") > 1, ~nw.col(column).is_null())
        return not self.collect(twice.head(1)).is_empty()

    def count(self, frame: Frame) -> int:
        return int(self.collect(frame.select(nw.len())).item())


def engine_for(native: Any) -> Engine:
    """The engine of a polars LazyFrame, a DuckDB relation or a Spark DataFrame."""
    library = type(native).__module__.lstrip("_").partition(".")[0]
    engine: Engine = import_module(f"crywolf.data.engines.{library.removeprefix('py')}").ENGINE
    return engine


def _kind(values: Floats | Ints) -> type[nw.Float64] | type[nw.Int64]:
    return nw.Float64 if np.issubdtype(values.dtype, np.floating) else nw.Int64


def _halved(column: nw.Expr, edges: list[float], values: list[float], kind: Any) -> nw.Expr:
    """A binary search, spelt out."""
    if len(set(values)) == 1:
        return nw.lit(values[0], kind)
    half = len(edges) // 2
    upper = _halved(column, edges[half:], values[half:], kind)
    lower = _halved(column, edges[:half], values[:half], kind)
    return nw.when(column >= edges[half]).then(upper).otherwise(lower)


ITEM, SCORE, WEIGHT, GROUP = "item", "score", "weight", "group"
POSITIVE, UNLABELLED = "positive", "unlabelled"
PART = "part"
"""The column of the samples that were each drawn on their own, such as slices."""


@dataclass(frozen=True)
class Span:
    """A model's column, the kind of number that the user's had, and bounds on its scores."""

    column: str
    kind: type[np.floating[Any]]
    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True, kw_only=True)
class LazyScores:
    """`frame` has only usable rows, with a column for each of the models in `spans`.

    Scores are Float64, with minus infinity for an item sent to review. `ITEM`, `POSITIVE` (0 or 1),
    `WEIGHT` and `GROUP` are there where the table has them. So is `UNLABELLED`, which is 1 for the
    items whose label is unknown; their `POSITIVE` is 0. `positions` says that `ITEM` holds every
    position from zero, since the table has no ids.
    """

    frame: Frame
    engine: Engine
    account: Account
    spans: Mapping[str, Span]
    names: ClassNames
    positions: bool = False

    @property
    def models(self) -> list[str]:
        return list(self.spans)

    @property
    def span(self) -> Span:
        """That of the only model."""
        (span,) = self.spans.values()
        return span

    def of(self, model: str) -> "LazyScores":
        """One model's scores, in the column `SCORE`."""
        frame = self.frame.with_columns(nw.col(self.spans[model].column).alias(SCORE))
        return replace(self, frame=frame, spans={model: replace(self.spans[model], column=SCORE)})

    def has(self, column: str) -> bool:
        return column in self.frame.columns

    def changed(self) -> CrywolfError:
        """The error for two queries that do not see the same rows."""
        return CrywolfError(
            f"The rows of {self.account.source} changed between two queries.",
            "Use a table that stays put, such as a saved copy, with no random step in its query.",
        )
