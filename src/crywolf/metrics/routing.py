"""New scores routed by a policy, in whichever engine holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.classes import class_key
from crywolf.data.engines.engine import ITEM, SCORE, Engine, Frame, LazyScores, Span
from crywolf.data.engines.itemised import Itemised
from crywolf.data.engines.polars import Memory
from crywolf.data.limits import MOST_SLICES
from crywolf.data.roles import column_named
from crywolf.data.rule_columns import rule_columns
from crywolf.data.scores import LabelReading, Need, Scores
from crywolf.data.scores.layout import layout_of
from crywolf.data.scores.picks import PREDICTED, open_picks
from crywolf.data.scores.rows import checked, narrowed
from crywolf.data.scores.rules import RuleTable, open_rules
from crywolf.data.scores.views import values_of
from crywolf.data.sources import by_item
from crywolf.data.table import Cells, Table
from crywolf.errors import CrywolfError, listing
from crywolf.results import HIDDEN, ClassNames, frozen
from crywolf.results import Table as Shown
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import counted, percent, whole

ROUTES = ("act", "review", "reject", "leave")
ACT, REVIEW, REJECT, LEAVE = range(4)
ROUTE = "route"
Kind = type[np.floating[Any]]


class Thresholds(Protocol):
    """What routing needs of a `Policy`."""

    @property
    def reject_below(self) -> float | None: ...
    @property
    def otherwise(self) -> str: ...
    @property
    def float32(self) -> bool: ...
    @property
    def each(self) -> str | None: ...
    @property
    def classes(self) -> Mapping[str, str | None]: ...
    @property
    def roles(self) -> Mapping[str, str]: ...
    @property
    def parts(self) -> Mapping[str, Self]: ...
    @property
    def rules(self) -> Mapping[str, "Thresholds"]: ...
    def steps(self, given: Kind) -> tuple[Kind, Floats, Ints]: ...


@frozen
class Routed(Itemised):
    """`items` has each `item`'s `score` and `route`; `routes` counts them.

    Under several rules it has, in place of the score, those that `fired` and those that left the
    item `to_review`, and `fired` here counts each rule's items. For a model that picks a class it
    also has the class `predicted`, and again as `accepted` where it was.
    """

    title: ClassVar[str] = "Scores routed by a policy"

    routes: Mapping[str, int]
    fired: Mapping[str, int] = field(default_factory=dict)
    policy: Any = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        parts = ", ".join(f"{number:,} to {route}" for route, number in self.routes.items())
        return [f"Routed {counted(sum(self.routes.values()), 'item')}: {parts}.", str(self.policy)]

    def tables(self) -> list[Shown]:
        size = sum(self.routes.values())
        both = ("Routes", "Route", self.routes), ("Rules that fired", "Rule", self.fired)
        return [
            Shown(
                title,
                (key, "Items", "Share"),
                [(k, whole(n), percent(n / size)) for k, n in numbers.items()],
            )
            for title, key, numbers in both
            if numbers
        ]

    def method(self) -> list[str]:
        return ["The policy's promise holds for scores from the same model and source as its data."]


@dataclass(frozen=True)
class Router:
    """A policy's rules. `values` has each column that picks a part: its alias, and its cells."""

    rules: Mapping[str, Thresholds]
    engine: Engine
    cells: Mapping[str, Cells] = field(default_factory=dict)
    values: Mapping[str, tuple[str, Mapping[str, pl.Series]]] = field(default_factory=dict)

    @classmethod
    def of(cls, policy: Thresholds, table: Table) -> Self:
        frame, cells, values = table.head.frame, dict[str, Cells](), {}
        for at, each in enumerate({r.each: None for r in policy.rules.values() if r.each}):
            column = frame[column_named(frame.columns, each, table.account.source)]
            cells[f"slice{at}"] = "classes", column
            values[each] = f"slice{at}", values_of(table, column, MOST_SLICES, "slices")
        return cls(policy.rules, table.engine, cells, values)

    def routed(self, frame: Frame, spans: list[Span]) -> Frame:
        """With `ROUTE` as a place in `ROUTES`, and each rule's own in `route0` and so on.

        One rule is enough to act on an item, or else to review it. It takes all to reject it.
        """
        routes = {}
        for at, (rule, span) in enumerate(zip(self.rules.values(), spans, strict=True)):
            frame, routes[f"{ROUTE}{at}"] = self._route(frame, rule, span, at)
        route = own = nw.col(*routes)
        if len(routes) > 1:
            least, most = nw.min_horizontal(own), nw.max_horizontal(own)
            route = nw.when(least < REJECT).then(least).otherwise(most)
        return frame.with_columns(**routes).with_columns(route.alias(ROUTE))

    def _route(self, frame: Frame, rule: Thresholds, span: Span, at: int) -> tuple[Frame, nw.Expr]:
        parts = {class_key(name): part for name, part in rule.parts.items()}
        kind = np.float32 if any(p.float32 for p in (rule, *parts.values())) else span.kind
        if rule.each is None:
            _, edges, routes = rule.steps(kind)
            kept, act, otherwise = (
                nw.lit(float(edges[2])),
                nw.lit(float(edges[3])),
                nw.lit(int(routes[2])),
            )
        else:
            column, values = self.values[rule.each]
            steps = [parts.get(class_key(name), rule).steps(kind) for name in values]
            found = np.array([(edges[2], edges[3], routes[2]) for _, edges, routes in steps])
            own = dict(zip((f"kept{at}", f"act{at}", f"otherwise{at}"), found.T, strict=True))
            frame = frame.with_columns(place=self.engine.coded(nw.col(column), [*values.values()]))
            frame = self.engine.with_steps(frame, "place", np.arange(len(steps)), own)
            kept, act, otherwise = map(nw.col, own)
        compared = score = nw.col(span.column)
        if kind is not span.kind:
            most = float(np.finfo(kind).max)
            compared = score.clip(-most, most).cast(nw.Float32).cast(nw.Float64)
        rest = otherwise.cast(nw.Int8)
        if any(each.reject_below is not None for each in (rule, *parts.values())):
            rest = nw.when(compared >= kept).then(rest).otherwise(_code(REJECT))
        scored = nw.when(compared >= act).then(_code(ACT)).otherwise(rest)
        return frame, nw.when(score > -np.inf).then(scored).otherwise(_code(REVIEW))

    def unseen(self) -> list[str]:
        """A note on the slices or classes that some rule has no part for."""
        notes = []
        for each, (_, values) in self.values.items():
            own = [{*map(class_key, r.parts)} for r in self.rules.values() if r.each == each]
            if new := [name for name in values if any(class_key(name) not in keys for keys in own)]:
                notes.append(
                    f"The policy has no threshold for the {each} {listing(new)}: people decide."
                )
        return notes


def _code(route: int) -> nw.Expr:
    return nw.lit(route, nw.Int8)


def tables_for(
    policy: Thresholds, source: Any, reading: LabelReading, *, labelled: bool
) -> RuleTable:
    """A table with the columns of a policy that has parts or classes, for its rules in order."""
    if policy.classes:
        return open_picks(
            source, None, reading, labelled=labelled, usual=policy.classes, shared=policy.roles
        ).rule
    usual = {name or rule.roles.get("score", ""): rule.roles for name, rule in policy.rules.items()}
    found = open_rules(source, reading, labelled=labelled, usual=usual, shared=policy.roles)
    if len(names := {found.named(rule): None for rule in usual}) < len(usual):
        raise CrywolfError(
            f"{found.table.account.source} has one rule for two of {listing([*usual])}.",
            "Spell each rule as the policy does.",
        )
    used = {name for own in found.columns.values() for name in own.values()}
    spare = [
        c.name for c in found.table.head.spare() if c.dtype.is_numeric() and c.name not in used
    ]
    scored = (rule for name in spare for rule in rule_columns([name], "score"))
    others = dict.fromkeys([*found.columns, *scored])
    if new := [rule for rule in others if rule not in names]:
        note = f"The policy has no rule {listing(new)}, so those scores have no say."
        found = replace(found, notes=(*found.notes, note))
    return found.only(names)


def route_parts(policy: Thresholds, source: Any, reading: LabelReading) -> Routed:
    """Read a table's scores for a policy that has parts or classes, and route them."""
    is_one_item = isinstance(source, Mapping) and by_item(source, SCORE) is not source
    rules = tables_for(policy, [source] if is_one_item else source, reading, labelled=False)
    table, played = rules.table, dict[str, str]()
    if reading.get("model"):
        table, played = narrowed(table, reading, Need(unseen=False))
    rules, account = replace(rules, table=table).by_item(), rules.account
    names = [own["score"] for own in rules.columns.values()]
    need = Need(named=True, each_once=True, several=True, models=names)
    table, options = rules.table.viewed({"model": None}), rules.options | {"model": None}
    router, layout = Router.of(policy, table), layout_of(table, {}, options, need)
    cells = {**layout.cells, **router.cells}
    if policy.classes:
        cells["predicted"] = "classes", table.head.frame[PREDICTED]
    scores = checked(table, replace(layout, cells=cells), table.select(**cells), options, need)
    roles = {**scores.account.roles, **account.roles, **played}
    scores = replace(scores, account=replace(scores.account, roles=roles))
    return replace(route(policy, scores, router), notes=(*rules.notes, *router.unseen()))


def route(policy: Thresholds, scores: Scores | LazyScores, router: Router | None = None) -> Routed:
    """Each item with its route. Items in memory stay there, and so do those in an engine."""
    scores = _as_query(scores) if isinstance(scores, Scores) else scores
    engine, rules = scores.engine, [name for name in policy.rules if name]
    frame = (router or Router(policy.rules, engine)).routed(scores.frame, [*scores.spans.values()])
    if isinstance(engine, Memory):
        rows = engine.collect(frame)
        frame = nw.from_native((rows.sort("position") if "position" in rows else rows).lazy())
    fired = {
        f"fired{at}": (nw.col(f"{ROUTE}{at}") == ACT).cast(nw.Int64) for at in range(len(rules))
    }
    sums = [nw.col(name).sum() for name in fired]
    found = engine.collect(frame.select(ROUTE, **fired).group_by(ROUTE).agg(nw.len(), *sums))
    numbers = dict(zip(found[ROUTE], found["len"], strict=True))
    item = nw.col(ITEM) if scores.positions else nw.col(ITEM).cast(nw.String)
    items = frame.select(item, **_columns(policy, scores))
    return Routed(
        routes={
            name: numbers.get(code, 0)
            for code, name in enumerate(ROUTES)
            if code in numbers or name in ("act", policy.otherwise)
        },
        fired={rule: int(found[name].sum()) for rule, name in zip(rules, fired, strict=True)},
        items=engine.collect(items) if isinstance(engine, Memory) else items.to_native(),
        policy=policy,
        inputs=(scores.account,),
    )


def _columns(policy: Thresholds, scores: LazyScores) -> dict[str, nw.Expr]:
    """What `Routed.items` says of each item."""
    code = nw.col(ROUTE)
    route = nw.coalesce(nw.when(code == at).then(nw.lit(name)) for at, name in enumerate(ROUTES))
    if "" not in policy.rules:
        return {ROUTE: route, "fired": _naming(policy, ACT), "to_review": _naming(policy, REVIEW)}
    score = nw.when(nw.col(scores.span.column) > -np.inf).then(scores.span.column)
    columns = {
        SCORE: score.cast(nw.Float32) if scores.span.kind is np.float32 else score,
        ROUTE: route,
    }
    if policy.classes:
        columns |= {
            "predicted": nw.col("predicted"),
            "accepted": nw.when(code == ACT).then("predicted"),
        }
    return columns


def _naming(policy: Thresholds, route: int) -> nw.Expr:
    """The rules that give an item its route, if it is this one, with commas between them."""
    names = (
        nw.when(nw.col(f"{ROUTE}{at}") == route).then(nw.lit(name))
        for at, name in enumerate(policy.rules)
    )
    return nw.when(nw.col(ROUTE) == route).then(
        nw.concat_str(names, separator=",", ignore_nulls=True)
    )


def _as_query(scores: Scores) -> LazyScores:
    items = np.arange(len(scores.values)) if scores.items is None else scores.items
    return LazyScores(
        frame=nw.from_native(pl.DataFrame({ITEM: items, SCORE: scores.values}).lazy()),
        engine=Memory(),
        account=scores.account,
        spans={"": Span(SCORE, scores.values.dtype.type)},
        names=ClassNames(),
        positions=scores.items is None,
    )
