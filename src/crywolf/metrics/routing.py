"""New scores routed by a policy."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from crywolf.metrics.policy import Policy
from crywolf.results import HIDDEN, Result, Table, frozen
from crywolf.results.words import counted, percent
from crywolf.tables import read_scores
from crywolf.tables.policies import ROUTES


@frozen
class Routed(Result):
    """`items` has each item's `score` and `route`; `routes` counts them."""

    title: ClassVar[str] = "Scores routed by a policy"

    routes: Mapping[str, int]
    items: pl.DataFrame
    policy: Policy = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        parts = ", ".join(f"{number:,} to {route}" for route, number in self.routes.items())
        return [f"Routed {counted(len(self.items), 'item')}: {parts}.", str(self.policy)]

    def tables(self) -> list[Table]:
        rows = [(r, f"{n:,}", percent(n / len(self.items))) for r, n in self.routes.items()]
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
    scores = read_scores(source, columns=roles, model=model, positive=positive, missing=missing)
    codes = policy.routes(scores.values)
    numbers = dict(zip(ROUTES, np.bincount(codes, minlength=len(ROUTES)).tolist(), strict=True))
    items = pl.DataFrame(
        {
            "item": np.arange(len(codes)) if scores.items is None else scores.items,
            "score": pl.Series(scores.values).replace(-np.inf, None),
            "route": pl.Series(ROUTES).gather(codes),
        }
    )
    return Routed(
        routes={name: n for name, n in numbers.items() if n or name in ("act", policy.otherwise)},
        items=items,
        policy=policy,
        notes=_drift(policy, numbers["act"], len(codes)),
        inputs=(scores.account,),
    )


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
