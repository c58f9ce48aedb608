"""New scores routed by a policy."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data import Scores, read_scores, read_table
from crywolf.data.engines import may_stay
from crywolf.data.engines.itemised import Itemised
from crywolf.data.engines.repeats import ITEM
from crywolf.data.engines.scores import SCORE, LazyScores, Reading, lazy_scores, open_scores
from crywolf.data.engines.table import open_table
from crywolf.data.roles import plain_name
from crywolf.data.sources import by_item, is_frame
from crywolf.metrics.policy import ROUTES, Policy
from crywolf.results import HIDDEN, Table, frozen
from crywolf.results.arrays import Ints
from crywolf.results.words import counted, percent

_NAME = "the scores"


def scores_of(
    model: str, source: Any, columns: Mapping[str, str]
) -> tuple[Any, Mapping[str, str], str | None]:
    """The source, `columns` and `model` with which to read that model's column or rows.

    Where the table has neither, the model is None: its scores are the only ones.
    """
    if not is_frame(source) and not (isinstance(source, Mapping) and by_item(source, "") is source):
        return source, columns, None
    if may_stay(source) and (table := open_table(source, columns=columns, roles=(), name=_NAME)):
        head = table.head
    else:
        source = head = read_table(source, columns=columns, name=_NAME)
    if head.find("model") is not None:
        return source, columns, model
    if plain_name(model) in map(plain_name, head.frame.columns):
        return source, {"score": model, **columns}, None
    return source, columns, None


@frozen
class Routed(Itemised):
    """`items` has each `item`'s `score` and `route`; `routes` counts them."""

    title: ClassVar[str] = "Scores routed by a policy"

    routes: Mapping[str, int]
    policy: Policy = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        parts = ", ".join(f"{number:,} to {route}" for route, number in self.routes.items())
        return [f"Routed {counted(sum(self.routes.values()), 'item')}: {parts}.", str(self.policy)]

    def tables(self) -> list[Table]:
        size = sum(self.routes.values())
        rows = [(route, f"{n:,}", percent(n / size)) for route, n in self.routes.items()]
        return [Table("Routes", ("Route", "Items", "Share"), rows)]

    def method(self) -> list[str]:
        return ["The policy's promise holds for scores from the same model and source as its data."]


def route(
    policy: Policy,
    source: Any,
    positive: object,
    columns: Mapping[str, str] | None,
    model: str | None,
    missing: str,
) -> Routed:
    """`Policy.apply`."""
    # Weights and groups describe a sample; here a weight of zero must not lose an item.
    roles = {"weight": None, "group": None, **(columns or {})}
    reading = Reading(named=True, unseen=False, columns=roles, model=model, missing=missing)
    scores: Scores | LazyScores
    if may_stay(source) and (table := open_scores(source, reading)) is not None:
        scores = lazy_scores(table, reading)
        items, counts = _in_engine(policy, scores)
    else:
        scores = read_scores(
            source, columns=roles, model=model, positive=positive, missing=missing, unseen=False
        )
        items, counts = _in_memory(policy, scores)
    numbers = dict(zip(ROUTES, counts.tolist(), strict=True))
    return Routed(
        routes={name: n for name, n in numbers.items() if n or name in ("act", policy.otherwise)},
        items=items,
        policy=policy,
        notes=_drift(policy, numbers["act"], scores.account.used),
        inputs=(scores.account,),
    )


def _in_memory(policy: Policy, scores: Scores) -> tuple[pl.DataFrame, Ints]:
    codes = policy.routes(scores.values)
    items = pl.DataFrame(
        {
            "item": np.arange(len(codes)) if scores.items is None else scores.items,
            "score": pl.Series(scores.values).replace(-np.inf, None),
            "route": pl.Series(ROUTES).gather(codes),
        }
    )
    return items, np.bincount(codes, minlength=len(ROUTES))


def _in_engine(policy: Policy, scores: LazyScores) -> tuple[Any, Ints]:
    kind, edges, routes = policy.steps(scores.span.kind)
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


def _drift(policy: Policy, acted: int, items: int) -> tuple[str, ...]:
    """A note where the share acted on is far from the policy's own: the scores may have changed."""
    share = policy.evidence.get("share")
    low, high = (share.get(end) if isinstance(share, Mapping) else None for end in ("low", "high"))
    if not (isinstance(low, float) and isinstance(high, float) and 0 <= low <= high <= 1):
        return ()
    least, most = low * items / 1.5, high * items * 1.5
    if least - 3 * least**0.5 <= acted <= most + 3 * most**0.5 + 3:
        return ()
    return (
        f"The policy acts on {percent(acted / items)} of these items, and acted on "
        f"{percent(low)} to {percent(high)} of those behind it. If the model or the items have "
        "changed, its promise may no longer hold.",
    )
