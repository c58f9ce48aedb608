"""A policy's promises, each as a threshold and a goal on a view of new labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.classes import EVIDENT, class_key
from crywolf.data.engines import may_stay
from crywolf.data.engines.engine import SCORE, Frame
from crywolf.data.roles import plain_name
from crywolf.data.scores import LabelReading, Need, check_options
from crywolf.data.scores.layout import LABEL, layout_of
from crywolf.data.scores.picks import beside_labels
from crywolf.data.scores.rows import narrowed
from crywolf.data.scores.slices import in_time_order, period_tables
from crywolf.data.scores.tables import in_engine, sheet_of
from crywolf.data.scores.views import label_cells, slices_of, unread
from crywolf.data.sheet import Sheet
from crywolf.data.table import MemoryTable
from crywolf.data.table import Table as Rows
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.decision import Decision, overall
from crywolf.metrics.goal import Goal
from crywolf.metrics.policy import Policy
from crywolf.metrics.routing import tables_for
from crywolf.metrics.rules import Unread, is_past_reading
from crywolf.metrics.slices import Watch, watch
from crywolf.results import HIDDEN, Account, Estimate, Result, Table, Verdict, frozen
from crywolf.results.estimate import percent_cell
from crywolf.results.parts import SHOWN, all_of, flattened, labels_cell, naming_part, part_name
from crywolf.results.result import plain
from crywolf.results.words import Gloss, counted, score_text, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

CheckOne = Callable[[Any, float, Goal, LabelReading, int], Decision]
"""Checks a table at a threshold, as one of so many that share the risk of a wrong `not_met`."""
_KEPT, _REJECTED = "not rejected", "rejected"
_MEASURES = ("precision", "recall")
_UNDER = pl.any_horizontal(pl.col(name) < pl.col(f"{name}_floor") for name in _MEASURES)


@dataclass(frozen=True)
class Promise:
    """A goal at a threshold. A band has one for each floor, and `side` names the lower ones."""

    rule: str
    slice: str | None
    policy: Policy
    goal: Goal
    threshold: float
    side: str | None = None

    @property
    def name(self) -> str:
        own = part_name(self.rule, self.slice)
        if self.policy.reject_below is None:
            return own or "all items"
        return f"{own} ({self.side or 'acted on'})" if own else self.side or "acted on"

    def tested(self, view: Rows, options: LabelReading) -> tuple[Rows, LabelReading, float]:
        """The table, its options and the threshold at which to test the goal.

        Scores meet the threshold as the policy has them do. An item with no score is never
        rejected. What is rejected is tested upside down, where a hit is a negative.
        """
        if not (self.side or self.policy.float32):
            return view, options, self.threshold
        layout = layout_of(view, {}, options, Need(labelled=True))
        kind = np.float32 if self.policy.float32 else layout.spans[""].kind
        sign, at, score = (
            -1 if self.policy.lower_is_positive else 1,
            kind(self.threshold),
            nw.col(SCORE),
        )
        name = layout.account.roles.get("score", "")
        names = {name if name in view.head.frame else "score of the model": SCORE}
        columns: dict[str, nw.Expr] = {}
        if self.side == _KEPT:
            score = score.fill_null(sign * float(at))
        elif self.side == _REJECTED:
            score, at = score * -1, np.nextafter(-at, kind(np.inf))
            sides = label_cells(view, layout.cells[LABEL][1], options.get("positive"))
            broken = view.engine.coded(nw.col(LABEL), sides)
            columns[LABEL] = 1 - (
                broken.fill_null(0) if options.get("blank") == "negative" else broken
            )
            names[layout.cells[LABEL][1].name], options = LABEL, options | {"positive": None}
        columns[SCORE] = score.cast(nw.Float32 if kind is np.float32 else nw.Float64)

        def changed(rows: Frame) -> Frame:
            return rows.with_columns(**columns)

        view = view.deriving({role: layout.cells[role] for role in columns}, changed, names)
        roles = {"score": next(iter(names)), "prediction": None, "confidence": None}
        return view.viewed(roles), options, float(at)


def _promises(policy: Policy, floors: Mapping[str, float], confidence: float) -> Iterator[Promise]:
    """`floors`, if there are any, stand in for each part's own."""
    for rule, name, part in policy.leaves():
        own: Mapping[str, Any] = floors or {key: part.goal.get(key) for key in _MEASURES}
        is_band = "reject_precision" in part.goal and not floors
        sides: list[tuple[str | None, float | None, Mapping[str, Any]]] = [(None, part.act_at, own)]
        if is_band:
            sides = [
                (None, part.act_at, {"precision": own["precision"]}),
                (_KEPT, part.reject_below, {"recall": own["recall"]}),
                (_REJECTED, part.reject_below, {"precision": part.goal["reject_precision"]}),
            ]
        for side, at, goal in sides:
            if at is not None and any(goal.values()):
                yield Promise(rule, name, part, Goal(**goal, confidence=confidence), at, side)


@dataclass(frozen=True)
class _Views:
    """One table's rows for each rule and slice of a policy."""

    parts: Mapping[tuple[str, str | None], tuple[Rows, LabelReading]]
    account: Account
    notes: tuple[str, ...] = ()

    def of(self, promise: Promise) -> tuple[Rows, LabelReading] | None:
        return self.parts.get((promise.rule, promise.slice and class_key(promise.slice)))


def _views(policy: Policy, source: Any, reading: LabelReading) -> _Views:
    if not (policy.parts or policy.classes):
        return _one_view(policy, source, reading)
    found = tables_for(policy, source, reading, labelled=True)
    parts: dict[tuple[str, str | None], tuple[Rows, LabelReading]] = {}
    new = dict[str, None]()
    for (rule, own), (_, view, options) in zip(policy.rules.items(), found.views(), strict=True):
        view = _with_design(view, own)
        if plain_name(own.positive) != plain_name(rule) and not policy.classes:
            options = _with_positive(options, own)
        known = {*map(class_key, own.parts)}
        parts[rule, None] = view, options
        for name, rows in slices_of(view, own.each) if own.each else ():
            parts[rule, class_key(name)] = rows, options
            new |= {} if class_key(name) in known else {name: None}
    notes = (
        [f"The policy has no threshold for {listing([*new])}, so people decide those."]
        if new
        else []
    )
    return _Views(parts, found.account, (*found.notes, *notes))


def _one_view(policy: Policy, source: Any, reading: LabelReading) -> _Views:
    need, reading = replace(policy.need(), labelled=True), _with_positive(reading, policy)
    if may_stay(source) and (opened := in_engine(source, reading, need, whole=True)):
        table: Rows = opened.table
    else:
        whole = sheet_of(source, reading, replace(need, several=True))
        table = narrowed(MemoryTable(whole), reading, need)[0]
    table = _with_design(table, policy, LABEL)
    account = layout_of(table, {}, reading, need).account
    if not reading.get("model"):
        policy.require_own_column(account, reading.get("columns") or {})
    own = {role: name for role, name in account.roles.items() if role in policy.columns}
    table = table.viewed({role: name for role, name in own.items() if name in table.head.frame})
    return _Views({("", None): (table, unread(reading, table.head))}, account)


def _with_design(table: Rows, policy: Policy, *more: str) -> Rows:
    """With the policy's columns for weights, groups and strata, where the table has them too."""
    head, roles = table.head, ("weight", "group", "stratum", *more)
    known = {role: name for role, name in policy.roles.items() if role in roles}
    usable = {r: name for r, name in known.items() if r not in head.columns and name in head.frame}
    return table.viewed({r: n for r, n in usable.items() if plain_name(n) != LABEL})


def _with_positive(options: LabelReading, policy: Policy) -> LabelReading:
    if options.get("positive") is not None or class_key(policy.positive) in EVIDENT:
        return options
    return options | {"positive": policy.positive.split(" or ")}


@frozen
class PolicyCheck(Result):
    """`checks` has the result of each of a policy's promises, and `promises` has them as a frame.

    `verdict` is not met if any promise's is, and met if every promise's is. Over periods, the
    figures are the latest's, and `since` is the period in which a fall most likely began. A
    measure that has a floor lies between the one-sided bounds that were tested.
    """

    title: ClassVar[str] = "Does the policy keep its promises?"

    verdict: Verdict
    confidence: float
    promises: pl.DataFrame
    checks: Mapping[str, Decision | Watch] = field(metadata=HIDDEN)
    latest: str | None
    accuracy: bool = field(metadata=HIDDEN)

    def named(self, verdict: str) -> list[str]:
        """The promises with this verdict."""
        return self.promises.filter(verdict=verdict)["name"].to_list()

    def rests_on(self) -> str:
        """Every period's table, however many."""
        return counted(sum(each.used for each in self.inputs), self.inputs[0].unit)

    def _called(self, measure: str) -> str:
        return "accuracy" if self.accuracy and measure == "precision" else measure

    def sentences(self) -> list[str]:
        number, kept = counted(len(self.promises), "promise"), len(self.named("met"))
        sure = f"with {stated_percent(self.confidence)} confidence"
        when = f' in the latest period, "{self.latest}"' if self.latest else ""
        if self.verdict is Verdict.MET:
            every = "its promise" if kept == 1 else all_of(kept, "promise")
            return [f"Goal met: the policy keeps {every}{when}, {sure}."]
        if failed := self.named("not_met"):
            answer = [f"Goal not met: {listing(failed)} fell short, {sure}."]
        elif len(self.promises) == 1:
            return [f"Undecided: these labels cannot show whether the promise holds{when}, {sure}."]
        else:
            shown = f"{kept or 'none'} of {number} kept{when}"
            answer = [f"Undecided: these labels show no broken promise, and {shown}."]
        answer += map(self._fall, self.promises.filter(verdict="not_met").head(SHOWN).to_dicts())
        if doubtful := self.promises.filter(_UNDER, verdict="undecided")["name"].to_list():
            answer.append(f"Under the floor, but perhaps only by chance: {listing(doubtful)}.")
        for verdict, words in (
            ("undecided", "Undecided on these labels"),
            ("met", "Shown to hold"),
        ):
            if names := self.named(verdict):
                answer.append(Gloss(f"{words}: {listing(names)}."))
        if self.latest:
            risk = stated_percent(1 - self.confidence)
            answer.append(
                f"However often you look, the chance of wrongly reporting a fall is at most {risk}."
            )
        return answer

    def _fall(self, row: Mapping[str, Any]) -> str:
        cells = {name: _against_floor(row, name) for name in _MEASURES}
        figures = [
            f"{self._called(name)} {value} against a floor of {floor}"
            for name, (value, floor) in cells.items()
            if floor
        ]
        since = f', most likely short since "{row["since"]}"' if row["since"] else ""
        said = f"For {listing([row['name']])}: {' and '.join(figures)}{since}."
        return said if since else Gloss(said)

    def tables(self) -> list[Table]:
        measures = [name for name in _MEASURES if self.promises[f"{name}_floor"].count()]
        rows = [
            (
                row["name"],
                row["verdict"].replace("_", " "),
                score_text(row["threshold"]),
                *(cell for name in measures for cell in _against_floor(row, name)),
                labels_cell(row["labels"], row["labels_needed"]),
            )
            for row in self.promises.iter_rows(named=True)
        ]
        heads = [head for name in measures for head in (self._called(name).capitalize(), "Floor")]
        columns = ["Promise", "Verdict", "Threshold", *heads, "Labels"]
        return [Table("The promises, worst first", columns, rows, SHOWN)]

    def method(self) -> list[str]:
        return [
            "Each promise is tested at the policy's own threshold and floor. To show that all "
            "hold, each must pass, so they need not share that risk. They share the risk of "
            "calling any good one broken. What a band rejects is tested as precision, where a hit "
            "is a negative.",
            *next((each.method() for each in self.checks.values() if each.inputs), []),
        ]

    def sections(self) -> dict[str, Result]:
        return {name: self.checks[name] for name in self.promises["name"]}

    def chart(self) -> Chart:
        from crywolf.charts.intervals import TESTED, parts_chart

        def floored(end: str) -> pl.Expr:
            has_precision = pl.col("precision_floor").is_not_null()
            return pl.when(has_precision).then(f"precision{end}").otherwise(f"recall{end}")

        values = {f"value{end}": floored(end) for end in ("", "_low", "_high")}
        rows = self.promises.select("name", "verdict", floor=floored("_floor"), **values)
        is_mixed = self.promises["precision_floor"].has_nulls()
        return parts_chart(
            rows.to_dicts(),
            "precision or recall" if is_mixed else self._called("precision"),
            "against each floor",
            TESTED,
        )


def _against_floor(row: Mapping[str, Any], name: str) -> tuple[str, str]:
    if (floor := row[f"{name}_floor"]) is None:
        return "", ""
    return percent_cell(row, name, if_none="undefined"), stated_percent(floor)


def check_policy(
    tables: Any,
    y_score: Any,
    policy: Any,
    check_one: CheckOne,
    reading: LabelReading,
    *,
    floors: Mapping[str, float],
    confidence: float | None,
    over: str | None,
) -> Decision | Watch | PolicyCheck:
    """A policy with one threshold gives that threshold's own result."""
    policy = policy if isinstance(policy, Policy) else Policy.load(policy)
    confidence = policy.goal.get("confidence", 0.95) if confidence is None else confidence
    if not (promises := list(_promises(policy, floors, confidence))):
        raise CrywolfError(
            "This policy promises no floor that labels could test.",
            f"Give one with {option('precision')} or {option('recall')}. To test it against raters "
            "again, use `crywolf parity`.",
        )
    reading = policy.reading(check_options(reading, labelled=True))
    if y_score is not None:
        tables = _as_table(policy, tables, y_score)
    if not (sources := period_tables(tables)):
        raise CrywolfError("There are no tables.", "Give at least one.")
    views = [_views(policy, source, reading) for source in sources]
    in_time = over is not None or len(sources) > 1

    periods = [
        each.account.source if isinstance(source, str | PathLike) else f"table {place}"
        for place, (source, each) in enumerate(zip(sources, views, strict=True), 1)
    ]
    checked = partial(
        _checked, [*zip(periods, views, strict=True)], check_one, over=over, among=len(promises)
    )
    notes = [note for each in views for note in each.notes]
    if any(each.account.sha256 in policy.data_sha256 for each in views):
        notes.append(
            "These labels chose the thresholds, so they say nothing new. Check fresh ones."
        )
    if len(promises) == 1 and not (policy.parts or policy.classes or promises[0].side):
        only = checked(promises[0])
        return replace(only, notes=(*only.notes, *notes))
    checks = {}
    for promise in promises:
        with naming_part(promise.name):
            checks[promise.name] = checked(promise)
    for name, each in list(checks.items())[:SHOWN]:
        said = (*each.notes, *getattr(each, "doubts", ()), *getattr(each, "provisos", ()))
        notes += [f"For {listing([name])}: {sentence}" for sentence in said]
    latest = _latest([*checks.values()], over, periods[-1]) if in_time else None
    frame = pl.DataFrame(
        [_row(each, checks[each.name], latest) for each in promises], infer_schema_length=None
    )
    frame = (
        frame.cast({pl.Null: pl.Float64})
        .cast({"labels_needed": pl.Int64})
        .cast(dict.fromkeys(("rule", "slice", "since"), pl.String))
    )
    return PolicyCheck(
        verdict=overall(frame["verdict"]),
        confidence=confidence,
        promises=frame.sort(
            pl.col("verdict") != "not_met",
            pl.col("verdict") == "met",
            ~_UNDER.fill_null(False),
            maintain_order=True,
        ),
        checks=checks,
        latest=latest,
        accuracy=bool(policy.classes),
        notes=tuple(dict.fromkeys(notes)),
        inputs=tuple(each.account for each in views),
    )


def _checked(
    views: Sequence[tuple[str, _Views]],
    check_one: CheckOne,
    promise: Promise,
    *,
    over: str | None,
    among: int,
) -> Decision | Watch:
    found = [(name, *promise.tested(*own)) for name, each in views if (own := each.of(promise))]
    if not found:
        return Unread(goal=promise.goal, notes=("There are no labelled items for it.",))
    (_, view, options, at), goal = found[0], promise.goal
    try:
        if over is None and len(views) == 1:
            return check_one(view, at, goal, options, among)
        return watch(
            [_called(rows.whole(), name) for name, rows, _, _ in found],
            over=over,
            threshold=at,
            precision=goal.precision,
            recall=goal.recall,
            confidence=1 - (1 - goal.confidence) / among,
            **options,
        )
    except CrywolfError as error:
        whole = views[0][1].parts.get((promise.rule, None))
        if promise.slice is None or whole is None or not is_past_reading(view, whole[0], options):
            raise
        return Unread(goal=goal, notes=(str(error),))


def _called(sheet: Sheet, name: str) -> Sheet:
    return replace(sheet, account=replace(sheet.account, source=name))


def _as_table(policy: Policy, labels: Any, scores: Any) -> object:
    """Labels beside the policy's scores, or beside its probabilities of each class."""
    if policy.classes:
        return beside_labels(
            labels, scores, [*policy.classes] * ("prediction" not in policy.roles), {}
        )[0]
    if policy.parts:
        raise CrywolfError(
            "This policy has several thresholds.", "Give one table with its columns."
        )
    return {LABEL: labels, policy.columns.get(SCORE, SCORE): scores}


def _latest(checks: Sequence[Decision | Watch], over: str | None, last_source: str) -> str | None:
    """The last period of all, in which some rule or slice may have no items."""
    ends = pl.Series(
        [each.slices["period"][0] for each in checks if isinstance(each, Watch)], dtype=pl.String
    ).unique()
    if over is None:
        return last_source
    return ends[int(in_time_order(ends, over)[-1])] if len(ends) else None


def _row(promise: Promise, found: Decision | Watch, latest: str | None) -> dict[str, Any]:
    row: dict[str, Any] = {
        "name": promise.name,
        "rule": promise.rule or None,
        "slice": promise.slice,
        "verdict": plain(found.verdict),
        "threshold": promise.threshold,
    }
    row |= {f"{name}_floor": getattr(promise.goal, name) for name in ("precision", "recall")}
    if isinstance(found, Decision):
        estimates = flattened(
            {"precision": found.precision, "recall": found.recall} | getattr(found, "tested", {})
        )
        return (
            row
            | estimates
            | {"labels": found.labels, "labels_needed": found.labels_needed, "since": None}
        )
    last = found.as_tested(found.slices).row(0, named=True)
    blank = flattened(dict.fromkeys(("precision", "recall"), Estimate.undefined("")))
    row |= {**blank, "labels": 0, "labels_needed": None, "since": last["since"]}
    if last["period"] == latest:
        return row | {name: last[name] for name in (*blank, "labels")}
    return row | {"verdict": "not_met" if found.verdict is Verdict.NOT_MET else "undecided"}
