"""New scores routed by a policy."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.engine import ITEM, SCORE, LazyScores
from crywolf.data.engines.itemised import Itemised
from crywolf.data.scores import Scores
from crywolf.results import HIDDEN, Table, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import counted, percent

ROUTES = ("act", "review", "reject", "leave")
Kind = type[np.floating[Any]]
Steps = Callable[[Kind], tuple[Kind, Floats, Ints]]
"""A policy's `steps`."""


@frozen
class Routed(Itemised):
    """`items` has each `item`'s `score` and `route`; `routes` counts them."""

    title: ClassVar[str] = "Scores routed by a policy"

    routes: Mapping[str, int]
    policy: Any = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        parts = ", ".join(f"{number:,} to {route}" for route, number in self.routes.items())
        return [f"Routed {counted(sum(self.routes.values()), 'item')}: {parts}.", str(self.policy)]

    def tables(self) -> list[Table]:
        size = sum(self.routes.values())
        rows = [(route, f"{n:,}", percent(n / size)) for route, n in self.routes.items()]
        return [Table("Routes", ("Route", "Items", "Share"), rows)]

    def method(self) -> list[str]:
        return ["The policy's promise holds for scores from the same model and source as its data."]


def route(scores: Scores | LazyScores, steps: Steps) -> tuple[Any, dict[str, int]]:
    """Each item with its score and route, and how many take each of `ROUTES`."""
    items, counts = (
        _in_memory(scores, steps) if isinstance(scores, Scores) else _in_engine(scores, steps)
    )
    return items, dict(zip(ROUTES, counts.tolist(), strict=True))


def route_codes(scores: Floats, steps: Steps) -> Ints:
    """Each score's place in `ROUTES`."""
    kind, edges, routes = steps(scores.dtype.type)
    most = np.finfo(kind).max
    compared = np.where(scores > -np.inf, scores.clip(-most, most), -np.inf).astype(kind)
    return routes[np.searchsorted(edges[1:], compared, side="right")]


def _in_memory(scores: Scores, steps: Steps) -> tuple[pl.DataFrame, Ints]:
    codes = route_codes(scores.values, steps)
    items = pl.DataFrame(
        {
            "item": np.arange(len(codes)) if scores.items is None else scores.items,
            "score": pl.Series(scores.values).replace(-np.inf, None),
            "route": pl.Series(ROUTES).gather(codes),
        }
    )
    return items, np.bincount(codes, minlength=len(ROUTES))


def _in_engine(scores: LazyScores, steps: Steps) -> tuple[Any, Ints]:
    kind, edges, routes = steps(scores.span.kind)
    score, most = nw.col(SCORE), float(np.finfo(kind).max)
    narrow = nw.Float32 if kind is np.float32 else nw.Float64
    scored = nw.when(score > -np.inf).then(score)
    compared = nw.when(score > -np.inf).then(score.clip(-most, most).cast(narrow).cast(nw.Float64))
    frame = scores.frame.with_columns(compared=compared.otherwise(-np.inf))
    frame = scores.engine.with_steps(frame, "compared", edges, {"code": routes})
    found = scores.engine.collect(frame.group_by("code").agg(nw.len()))
    items = frame.select(
        nw.col(ITEM) if scores.positions else nw.col(ITEM).cast(nw.String),
        score=scored.cast(nw.Float32) if scores.span.kind is np.float32 else scored,
        route=nw.coalesce(
            nw.when(nw.col("code") == at).then(nw.lit(r)) for at, r in enumerate(ROUTES)
        ),
    )
    counts = np.bincount(found["code"], found["len"], minlength=len(ROUTES)).astype(np.intp)
    return items.to_native(), counts
