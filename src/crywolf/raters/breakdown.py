"""Agreement, parity or judges for each rule and each slice, in one table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import polars as pl

from crywolf.errors import CrywolfError, listing, option
from crywolf.results import HIDDEN, Estimate, Result, Table, Verdict, frozen
from crywolf.results.parts import (
    SHOWN,
    flattened,
    part_name,
    shared_out,
)
from crywolf.results.result import plain
from crywolf.results.words import counted, decimal, percent, score_text, stated_percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart
    from crywolf.metrics.policy import Policy

ALL = "(all)"
_SHARES = ("agreement", "share", "rater_precision")
_ANSWERS = {Verdict.MET: "yes", Verdict.NOT_MET: "no", Verdict.UNDECIDED: "undecided"}


@dataclass(frozen=True)
class Part:
    """A rule, a slice, or a slice of a rule. It has a `result`, or else a `reason`."""

    rule: str | None
    slice: str | None
    result: Any = None
    reason: str | None = None

    @property
    def name(self) -> str:
        return part_name(self.rule, self.slice)


class Summary(NamedTuple):
    """How one kind of result is put in a row, and what the rows say together.

    `columns` has each figure's heading. `sides` names the figures to draw, under a `caption`.
    """

    row: Callable[[Any], dict[str, Any]]
    columns: Mapping[str, str]
    sentences: Callable[[Mapping[str, dict[str, Any]], str], list[str]]
    sides: Mapping[str, str]
    caption: str


def _agreement_row(found: Any) -> dict[str, Any]:
    agreed = found.agreement
    return {
        "items": agreed.counts["shared_items"],
        "agreement": agreed.percent,
        "alpha": agreed.alpha,
    }


def _on_agreement(rows: Mapping[str, dict[str, Any]], noun: str) -> list[str]:
    alphas = {name: row["alpha"] for name, row in rows.items() if row["alpha"].value is not None}
    if not alphas:
        return [f"Agreement beyond chance cannot be measured for any {noun}."]
    order = sorted(alphas, key=lambda name: alphas[name].value)
    (worst, low), (best, high) = ((listing([n]), alphas[n]) for n in (order[0], order[-1]))
    scale = "where 0 is chance and 1 is perfect"
    if len(order) == 1:
        return [f"On {worst}, raters agree at {low.value:.2f}, {scale}."]
    luck = " Their intervals overlap, so that order could be luck." * (low.high >= high.low)
    return [
        f"Raters agree least on {worst}, at {low.value:.2f}, and most on {best}, at "
        f"{high.value:.2f}, {scale}.{luck}"
    ]


def _parity_row(found: Any) -> dict[str, Any]:
    safe = found.safe
    return {
        "items": found.items,
        "threshold": safe.threshold,
        "reject_below": getattr(safe, "reject_below", None),
        "share": safe.share,
        "rater_precision": found.human.precision,
    }


def _on_parity(rows: Mapping[str, dict[str, Any]], noun: str) -> list[str]:
    safe = {n: row["share"].value for n, row in rows.items() if row["share"].value}
    said = [
        f"The model can safely take work in {len(safe) or 'none'} of {counted(len(rows), noun)}."
    ]
    if safe:
        most = max(safe, key=safe.__getitem__)
        said.append(f"It takes most in {listing([most])}: {percent(safe[most])} of the items.")
        if others := [name for name in rows if name not in safe]:
            said.append(f"Nothing is shown to be safe in {listing(others)}.")
    return said


def _judges_row(found: Any) -> dict[str, Any]:
    able = [each for each in found.judges if each.verdict is Verdict.MET]
    best = (able or found.judges)[0]
    figures = {"kappa": best.kappa, "rater_kappa": found.human}
    return {"items": found.items, "judge": best.name, "verdict": best.verdict, **figures}


def _on_judges(rows: Mapping[str, dict[str, Any]], noun: str) -> list[str]:
    named = {v: [name for name, row in rows.items() if row["verdict"] is v] for v in Verdict}
    if all(row["rater_kappa"].value is None for row in rows.values()):
        return [f"With one person's labels there is no verdict, only the figures for each {noun}."]
    able = len(named[Verdict.MET]) or "none"
    return [
        f"A judge can replace a rater in {able} of {counted(len(rows), noun)}.",
        *(f"{_ANSWERS[v].capitalize()}: {listing(names)}." for v, names in named.items() if names),
    ]


SUMMARIES = {
    "raters": Summary(
        _agreement_row,
        {"agreement": "Two raters agree", "alpha": "Beyond chance (alpha)"},
        _on_agreement,
        {"Raters": "alpha"},
        "Agreement beyond chance",
    ),
    "parity": Summary(
        _parity_row,
        {"threshold": "Safe threshold", "reject_below": "Dismisses under"}
        | {"share": "Model takes over", "rater_precision": "A rater's precision"},
        _on_parity,
        {"The model": "share"},
        "The share that the model can safely take over",
    ),
    "judges": Summary(
        _judges_row,
        {"judge": "Best judge", "verdict": "Replaces a rater"}
        | {"kappa": "Its kappa", "rater_kappa": "A rater's"},
        _on_judges,
        {"The best judge": "kappa", "Raters": "rater_kappa"},
        "Agreement beyond chance",
    ),
}


@frozen
class Breakdown(Result):
    """The same `analysis` of each rule or slice. `figures` has a row for each.

    `results` has each one's whole result by name, such as "hate", "fr" or "hate / fr". The slice
    "(all)" is the analysis without slices. `by` has the columns that made the slices.
    """

    title: ClassVar[str] = "By rule and slice"

    analysis: str
    by: tuple[str, ...] = ()
    confidence: float = 0.95
    together: bool = False
    parts: tuple[Part, ...] = field(metadata=HIDDEN)

    @classmethod
    def of_rules(
        cls,
        analysis: str,
        rules: Sequence[str],
        answer: Callable[[str, float], Any],
        confidence: float,
        *,
        together: bool,
    ) -> Self:
        """From each rule's `answer` at a confidence, which may itself be by slice."""
        parts, errors, found = list[Part](), [], []
        for rule in rules:
            try:
                found.append(own := answer(rule, shared_out(confidence, len(rules), together)))
            except CrywolfError as error:
                errors.append(error)
                parts.append(Part(rule, None, reason=str(error)))
                if error.answers or len(errors) == len(rules):
                    raise error if error.answers else errors[0] from None
                continue
            slices = own.parts if isinstance(own, Breakdown) else [Part(rule, None, own)]
            parts += [replace(part, rule=rule) for part in slices]
        if not together:
            confidence = min(getattr(each, "confidence", confidence) for each in found)
        return cls(
            analysis=analysis,
            by=getattr(found[0], "by", ()),
            confidence=confidence,
            together=together,
            parts=tuple(parts),
            notes=tuple(dict.fromkeys(note for each in found for note in each.notes)),
            inputs=tuple(account for each in found for account in each.inputs),
        )

    @property
    def results(self) -> dict[str, Any]:
        return {part.name: part.result for part in self.parts if part.result is not None}

    def sections(self) -> dict[str, Result]:
        return self.results

    @cached_property
    def figures(self) -> pl.DataFrame:
        rows = []
        for part in self.parts:
            row: dict[str, Any] = {"rule": part.rule, "slice": part.slice}
            for name, value in self._rows.get(part.name, {}).items():
                is_estimate = isinstance(value, Estimate)
                row |= flattened({name: value}) if is_estimate else {name: plain(value)}
            rows.append(row | {"reason": part.reason})
        return pl.DataFrame(rows, infer_schema_length=None).select(pl.exclude("reason"), "reason")

    def stacked(self, frame_of: Callable[[Any], pl.DataFrame]) -> pl.DataFrame:
        """A frame from each result, one under another, with its `rule` and `slice` in front."""
        frames = []
        for part in self._leading:
            keys = {name: pl.lit(key) for name in ("rule", "slice") if (key := getattr(part, name))}
            frames.append(
                frame_of(part.result).with_columns(**keys).select(*keys, pl.exclude(*keys))
            )
        return pl.concat(frames, how="diagonal_relaxed")

    def policy(self) -> Policy:
        """Parity's safe thresholds, as one policy. People decide wherever there is none."""
        from crywolf.metrics.policy import Policy, no_policy
        from crywolf.metrics.rules import in_parts

        if self.analysis != "parity" or len(self.by) > 1:
            raise CrywolfError(
                "There is a policy only for parity, by rule or by one column.", "Leave it out."
            )
        if not any(self._rows[part.name]["share"].value for part in self._leading):
            raise no_policy(*self.sentences())
        rules: dict[str, Policy] = {}
        for rule in dict.fromkeys(part.rule for part in self._leading):
            own = [part for part in self._leading if part.rule == rule]
            found = {part.slice or "": self._policy_of(part) for part in own}
            sliced = in_parts(found, self.by[0]) if self.by else {}
            whole = found.get("") or Policy.part(
                own[0].result.inputs, goal={}, evidence={}, **sliced
            )
            rules[rule or whole.roles.get("score", "score")] = whole
        for part in (part for part in self.parts if part.rule and part.rule not in rules):
            raise no_policy(f"There is no answer for {listing([part.rule])}.", str(part.reason))
        goal = {"confidence": self.confidence, "together": self.together}
        return Policy.of(self, goal=goal, evidence={"columns": {}}, **in_parts(rules, None))

    def to_dict(self) -> dict[str, Any]:
        results = {name: each.to_dict() for name, each in self.results.items()}
        return {**super().to_dict(), "figures": plain(self.figures), "results": results}

    def sentences(self) -> list[str]:
        noun = "slice" if self.by else "rule"
        rows = {part.name: self._rows[part.name] for part in self._leading}
        said = self._summary.sentences(rows, noun)
        if lacking := [part for part in self.parts if part.reason and part.slice != ALL]:
            names = listing([part.name for part in lacking])
            first = f"For {listing([lacking[0].name])}: " * (len(lacking) > 1)
            said.append(f"There is no answer for {names}. {first}{lacking[0].reason}")
        sure = stated_percent(self.confidence)
        if self.together:
            said.append(
                f"The intervals and verdicts of all {noun}s hold at once, with {sure} confidence."
            )
        elif len(rows) > 1:
            said.append(
                f"Each {noun} has {sure} confidence by itself, so among many a few may be wrong. "
                f"For {sure} on all at once, use {option('together', True)}."
            )
        return said

    def what_to_do(self) -> list[str]:
        return [f"Decide each {'slice' if self.by else 'rule'} by its own row of the table."]

    def tables(self) -> list[Table]:
        keys = [k for k in ("rule", "slice") if any(getattr(part, k) for part in self.parts)]
        columns = {"items": "Items", **self._summary.columns}
        if not any(row.get("reject_below") is not None for row in self._rows.values()):
            columns.pop("reject_below", None)
        rows = [
            [getattr(part, key) or "" for key in keys]
            + [_cell(n, self._rows[part.name][n]) if part.result else "" for n in columns]
            for part in self.parts
        ]
        heads = ["Rule" if key == "rule" else " / ".join(self.by).capitalize() for key in keys]
        return [
            Table(f"By {' and '.join(heads).lower()}", [*heads, *columns.values()], rows, SHOWN)
        ]

    def method(self) -> list[str]:
        shared = " They share the risk equally (Bonferroni)." * self.together
        own = next(iter(self.results.values())).method()
        return [f"Each rule and slice is analysed as if it were alone.{shared}", *own]

    def chart(self) -> Chart:
        from crywolf.charts.breakdown import breakdown_chart

        summary, none = self._summary, Estimate.of(0, 0, 0)
        is_share = self.analysis == "parity"
        sides = {
            side: {
                n: none if is_share and r[key].value is None else r[key]
                for n, r in self._rows.items()
            }
            for side, key in summary.sides.items()
        }
        return breakdown_chart(sides, summary.caption, is_share=is_share)

    def _policy_of(self, part: Part) -> Policy:
        from crywolf.metrics.policy import Policy

        if self._rows[part.name]["share"].value:
            found: Policy = part.result.policy()
            return found
        people = {"act_at": None, "otherwise": "review", "positive": part.result.names.positive}
        return Policy.part(part.result.inputs, goal={}, evidence={}, **people)

    @property
    def _summary(self) -> Summary:
        return SUMMARIES[self.analysis]

    @cached_property
    def _rows(self) -> dict[str, dict[str, Any]]:
        return {name: self._summary.row(result) for name, result in self.results.items()}

    @property
    def _leading(self) -> list[Part]:
        """The parts with a result, each item and rule in only one of them."""
        return [part for part in self.parts if part.result is not None and part.slice != ALL]


def _cell(name: str, value: Any) -> str:
    if isinstance(value, Estimate):
        return value.written(percent if name in _SHARES else decimal, "")
    if name in ("threshold", "reject_below"):
        return score_text(value)
    return (
        whole(value) if name == "items" else _ANSWERS.get(value, "") if name == "verdict" else value
    )
