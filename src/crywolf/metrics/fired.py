"""What a policy of several rules does to each item of a sample, and what that saves."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.engine import Frame, Span
from crywolf.data.scores import LabelReading
from crywolf.data.scores.rules import RuleTable
from crywolf.data.scores.views import label_cells, score_cells
from crywolf.data.table import Cells, Table
from crywolf.errors import CrywolfError
from crywolf.metrics.costs import Costs
from crywolf.metrics.counts import Counts
from crywolf.metrics.policy import Policy
from crywolf.metrics.routing import ACT, LEAVE, REJECT, REVIEW, ROUTE, Router
from crywolf.metrics.sample import read_counts
from crywolf.metrics.savings import policy_savings
from crywolf.results import Estimate
from crywolf.stats.intervals import Ratio

_FIRED, _SETTLED = "whether any rule fired", "whether the rules settle it"
_LEAST, _MOST = "the truth on any rule", "the truth on any rule, at most"
_ROUTE = "what the rules do with it"
_DEAREST, _CHEAPEST = "the truth at its dearest", "the truth at its cheapest"
_RANKS = {ACT: 3, REVIEW: 2, LEAVE: 1, REJECT: 0}
"""The routes as scores."""


def measured(table: RuleTable, policy: Policy, tail: float, costs: Costs | None) -> dict[str, Any]:
    """`precision`, `share`, `work_saved` and `savings`. Each end of an interval risks `tail`."""
    items, added = _with_routes(table, policy)
    options = table.options | LabelReading(positive=None, lower_is_positive=False)
    rejects = any(part.reject_below is not None for *_, part in policy.leaves())

    def counts(score: str, label: str, **how: Any) -> Counts:
        view = items.viewed({"score": score, "label": label}, {*added} - {score, label})
        return read_counts(view, None, options, **how)[0]

    try:
        least, _, share = counts(_FIRED, _LEAST, at=1).ratios_at(1)
        both = items.distinct(*items.head.frame.select(_LEAST, _MOST), most=10)
        is_partial = (both["c0"] != both["c1"]).any()
        most = counts(_FIRED, _MOST, at=1).ratios_at(1)[0] if is_partial else least
        settled = counts(_SETTLED, _LEAST, at=1).ratios_at(1)[2] if rejects else share
        labels = (_DEAREST, _CHEAPEST)[: 1 + is_partial] if costs else ()
        priced = [counts(_ROUTE, label, priced=True) for label in labels]
    except CrywolfError as error:
        why = Estimate.undefined(
            f"the table cannot be read as one sample. {error.problem}".removesuffix(".")
        )
        return dict.fromkeys(("precision", "share", "work_saved"), why)
    found: dict[str, Any] = {
        "precision": _widened(least, most, tail),
        "share": _widened(share, share, tail),
        "work_saved": _widened(settled, settled, tail),
    }
    if costs is not None:
        # A band decides both ends alone, so a price on misses does not send its alarms to people.
        costs = costs.settled(beside_raters=rejects)
        unseen = _RANKS[REJECT if costs.reviewed == "rest" else LEAVE]
        found["savings"] = policy_savings(priced, costs, _RANKS[ACT], unseen, 1 - 2 * tail)
    return found


def _widened(least: Ratio, most: Ratio, tail: float) -> Estimate:
    if np.isnan(value := least.value.item()):
        return Estimate.undefined("no rule fires on a labelled item")
    return Estimate.of(value, least.low(tail).item(), 1 - most.flipped().low(tail).item())


def _with_routes(table: RuleTable, policy: Policy) -> tuple[Table, Sequence[str]]:
    """The table with what the policy does to each item and whether it breaks any rule; and those
    columns' names.
    """
    rows, router = table.table, Router.of(policy, table.table)
    cells: dict[str, Cells] = dict(router.cells)
    spans, labels = [], {}
    for at, (rule, view, options) in enumerate(table.views()):
        score, label = (table.columns[rule][role] for role in ("score", "label"))
        cells[f"score{at}"] = score_cells(rows.head, score, options.get("positive"))
        cells[f"label{at}"] = "classes", rows.head.frame[label]
        sides = label_cells(view, view.head.frame[label], options.get("positive"))
        labels[f"label{at}"] = rows.engine.coded(nw.col(f"label{at}"), sides).cast(nw.Int8)
        spans.append(
            Span(
                f"score{at}",
                np.float32 if rows.head.frame[score].dtype == pl.Float32 else np.float64,
            )
        )
    every = [*map(nw.col, labels), nw.col("label0")]  # Spark wants two, even with one rule.
    least, route = nw.max_horizontal(every), nw.col(ROUTE)
    unknown = int(table.options.get("blank") != "negative")
    most = nw.when(~least.is_null()).then(
        nw.max_horizontal(each.fill_null(unknown) for each in every)
    )
    fired = route == ACT
    columns: dict[str, Any] = {
        _FIRED: fired,
        _SETTLED: route.is_in([ACT, REJECT]),
        _LEAST: least,
        _MOST: most,
        _ROUTE: sum((route == each).cast(nw.Int8) * rank for each, rank in _RANKS.items()),
        _DEAREST: nw.when(fired).then(least).otherwise(most),
        _CHEAPEST: nw.when(fired).then(most).otherwise(least),
    }
    names = {name: f"added{at}" for at, name in enumerate(columns)}

    def routed(frame: Frame) -> Frame:
        if policy.lower_is_positive:
            frame = frame.with_columns(nw.col([span.column for span in spans]) * -1)
        frame = router.routed(frame.with_columns(**labels), spans)
        return frame.with_columns(**{names[n]: each.cast(nw.Int8) for n, each in columns.items()})

    own = {name for columns in table.columns.values() for name in columns.values()}
    return rows.deriving(cells, routed, names).viewed({}, own), [*names]
