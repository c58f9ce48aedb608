"""How much of a model's picks among many classes can be accepted unread."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from crywolf.data.roles import naming
from crywolf.data.scores import LabelReading, Need, check_options
from crywolf.data.scores.picks import CONFIDENCE, LABELLED, PREDICTED, Picks, open_picks
from crywolf.data.scores.rows import narrowed
from crywolf.data.scores.rules import RuleTable
from crywolf.data.scores.sampling import PLAINLY, least_likely_cut
from crywolf.data.series import takes_series
from crywolf.data.sheet import Sheet
from crywolf.data.table import MemoryTable
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.decision import Decision, what_next
from crywolf.metrics.goal import Goal, check_fraction
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.rules import Part, Rules, decided, in_parts
from crywolf.metrics.sample import UNSEEN, provisos
from crywolf.metrics.slices import slices
from crywolf.metrics.threshold import SampleDecision
from crywolf.results import HIDDEN, ClassNames, Estimate, Result, Table, Verdict, frozen
from crywolf.results.estimate import percent_cell
from crywolf.results.parts import all_of, flattened
from crywolf.results.words import Cell, Gloss, counted, percent, score_text, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

_WORST = 3
_CLASSES: dict[str, Any] = {
    **dict.fromkeys(("class", "verdict"), pl.String),
    **dict.fromkeys(("labels", "accepted"), pl.Int64),
    **dict.fromkeys(("threshold", "accuracy", "accuracy_low", "accuracy_high"), pl.Float64),
}


@frozen
class Accepted(Result):
    """The model's pick is accepted when its confidence is `threshold` or more.

    `accuracy` is that of the picks accepted, and `share` is theirs of all items. Unless the goal
    is met, they describe the threshold that comes closest. With `per_class` there is no one
    threshold: `decisions` has each class's, and people decide a class that has none.

    `classes` has a row for each class, the worst first. Of the labelled items that the model puts
    in it, it counts all and those `accepted`. `confusions` counts the errors among them by `label`.
    """

    title: ClassVar[str] = "What can be accepted unread"
    _derived = "verdict", "threshold", "labels", "labels_needed"

    floor: float
    confidence: float
    per_class: bool
    accuracy: Estimate
    share: Estimate
    classes: pl.DataFrame
    confusions: pl.DataFrame
    found: Rules = field(metadata=HIDDEN)
    columns: Mapping[str, str | None] = field(metadata=HIDDEN)

    @property
    def decisions(self) -> dict[str, Decision]:
        """Each class's, with `per_class`. Their precision is the accuracy."""
        return {
            p.slice: p.decision
            for p in self.found.parts
            if p.slice and isinstance(p.decision, Decision)
        }

    @cached_property
    def verdict(self) -> Verdict:
        """With `per_class`, not met if any class's is, and met if every class's is."""
        unseen = self.per_class and len(self.classes) > len(self.found.parts)
        verdict = self.found.verdict
        return Verdict.UNDECIDED if unseen and verdict is Verdict.MET else verdict

    @property
    def threshold(self) -> float | None:
        return None if self.per_class else self._only.threshold

    @property
    def labels(self) -> int:
        return sum(part.decision.labels for part in self.found.parts)

    @property
    def labels_needed(self) -> int | None:
        """How many more would probably settle one floor over all classes."""
        return None if self.per_class else self._only.labels_needed

    @property
    def _only(self) -> SampleDecision:
        (only,) = self.found.decisions.values()
        assert isinstance(only, SampleDecision)
        return only

    def policy(self) -> Policy:
        """The thresholds, to save and apply. People decide what is not accepted."""
        if not any(part.decides for part in self.found.parts):
            raise no_policy(*self.sentences())
        (own,) = self.found.rule_policies().values()
        parts = {name: replace(part, otherwise="review") for name, part in own.parts.items()}
        evidence = {name: getattr(self, name) for name in ("labels", "accuracy", "share")}
        return Policy.of(
            self,
            goal=Goal(self.floor, None, self.confidence),
            evidence={**evidence, "columns": self.found.columns},
            classes=self.columns,
            **in_parts(parts, own.each) | {"act_at": self.threshold},
        )

    def sentences(self) -> list[str]:
        answer = self._each_class() if self.per_class else self._all_classes()
        if self.confusions.is_empty():
            return answer
        picked, label, items, _ = self.confusions.row(0)
        worst = f"{listing([label])} for {listing([picked])}, in {counted(items, 'labelled item')}"
        return [*answer, f"The model's commonest error is to take {worst}."]

    def _all_classes(self) -> list[str]:
        only, floor = self._only, f"at least {stated_percent(self.floor)} accuracy"
        sure, rest = (
            f"with {stated_percent(self.confidence)} confidence",
            provisos(only.counts, only.verdict),
        )
        if only.threshold is None:
            answer = [f"Goal not met: {sure}, no useful threshold gives {floor}."]
            if only.verdict is Verdict.UNDECIDED:
                labels = counted(only.labels, "label")
                unshown = f"{labels} cannot show whether a threshold gives {floor} {sure}"
                advice = what_next(only.labels_needed, failing=only.failing)
                answer = [f"Undecided: {unshown}.", advice]
            weaker = [f"What these labels can promise: {each}." for each in only.promises]
            return [*answer, *rest, *weaker]
        answer = [
            f"Goal met: accept the model's class where its confidence is "
            f"{score_text(only.threshold)} or more. That gives {floor} on new items, {sure}.",
            UNSEEN,
            self._on_share(),
        ]
        short = self.classes.filter(pl.col("accuracy_high") < self.floor)["class"].to_list()
        below = (
            f"{listing(short)} {'seem' if len(short) > 1 else 'seems'} to fall short of it"
            if short
            else "a class may fall short of it"
        )
        return [
            *answer,
            *rest,
            f"The floor is over all classes: {below}. For a floor on each, use "
            f"{option('per_class', True)}.",
        ]

    def _each_class(self) -> list[str]:
        met, number = self.found.named("met"), counted(len(self.classes), "class", "classes")
        which = f"{len(met) or 'none'} of {number}"
        if self.verdict is Verdict.MET:
            which = all_of(len(met), "class", "classes")
        answer = [
            f"Goal met for {which}: at least {stated_percent(self.floor)} accuracy in "
            "what is accepted as each."
        ]
        answer += self.found.on_the_rest()
        if not met:
            return answer
        return [*answer, self._on_share(), self.found.on_confidence(), UNSEEN]

    def _on_share(self) -> str:
        share = percent(self.share.value or 0)
        return Gloss(f"It accepts {share} of all items, and people read the rest.")

    def tables(self) -> list[Table]:
        worst: dict[str, list[str]] = {}
        for picked, label, items, _ in self.confusions.rows():
            worst.setdefault(picked, []).append(f"{label} ({items:,})")
        rows = [
            (
                row["class"],
                *[
                    (row["verdict"] or "").replace("_", " "),
                    score_text(row["threshold"]),
                ]
                * self.per_class,
                Cell(
                    f"{row['accepted']:,} of {row['labels']:,}", row["accepted"], of=row["labels"]
                ),
                percent_cell(row, "accuracy", if_none=""),
                ", ".join(worst.get(row["class"], [])[:_WORST]),
            )
            for row in self.classes.iter_rows(named=True)
        ]
        heads = [
            "Class picked",
            *["Verdict", "Threshold"] * self.per_class,
            "Accepted",
            "Accuracy",
            "Its errors were",
        ]
        figures = [("Accuracy", self.accuracy.as_percent()), ("Share", self.share.as_percent())]
        title = "What is accepted"
        if not self.per_class and self._only.closest is not None:
            title = f"At the threshold that comes closest, {score_text(self._only.closest)}"
        return [
            Table(title, ("Measure", "Estimate (interval)"), figures),
            Table("The classes, worst first", heads, rows),
        ]

    def method(self) -> list[str]:
        own = next(
            (part.decision.method() for part in self.found.parts if part.decision.labels), []
        )
        return [
            "An item's score is the model's confidence in the class that it picks, and the item is "
            "positive where that class is right. Precision is then the accuracy of what is "
            "accepted.",
            *own,
            "Each class is tested on the items that the model puts in it."
            if self.per_class
            else "Each class's interval is for that class alone, and is no promise.",
        ]

    def sections(self) -> dict[str, Result]:
        return {
            part.slice or "Every threshold": replace(part.decision, names=ClassNames("right"))
            for part in self.found.parts
        }

    def chart(self) -> Chart:
        from crywolf.charts.intervals import parts_chart

        ends = {f"value{end}": f"accuracy{end}" for end in ("", "_low", "_high")}
        rows = self.classes.select("verdict", name="class", floor=self.floor, **ends).to_dicts()
        return parts_chart(rows, "accuracy", "of what is accepted as each class")


@takes_series
def accept(
    y_true: Any,
    probabilities: Any = None,
    *,
    accuracy: float = 0.95,
    per_class: bool = False,
    together: bool = False,
    classes: Sequence[object] | None = None,
    confidence: float = 0.95,
    **reading: Unpack[LabelReading],
) -> Accepted:
    """The confidence from which a model's pick among many classes has `accuracy` on new items.

    `probabilities` is a frame with a column for each class, or an array whose columns are
    `classes`, by default in order. Or give one table: labels beside columns such as `prob_spam`,
    or beside a prediction and its confidence. See `LabelReading` for the rest.

    `per_class` promises the floor in each class that the model picks, with a threshold for each.
    Each of these promises has the `confidence`; with `together`, all of them at once do.

    >>> labels = ["cat"] * 40 + ["dog"] * 40 + ["cat", "dog"] * 10
    >>> chances = [[0.9, 0.1]] * 40 + [[0.2, 0.8]] * 40 + [[0.6, 0.4]] * 20
    >>> found = cw.accept(labels, chances, accuracy=0.9)
    >>> found.verdict.value, found.threshold, found.share.value
    ('met', 0.8, 0.8)
    """
    check_fraction("accuracy", accuracy)
    if together and not per_class:
        raise CrywolfError("One floor is one promise.", f"Add {option('per_class', True)}.")
    picks = open_picks(
        y_true, probabilities, check_options(reading, labelled=True), classes=classes
    )
    rule = replace(picks.rule, table=MemoryTable(picks.rule.table.whole()))
    each = PREDICTED if per_class else None
    found = decided(rule, {"": {"accuracy": accuracy}}, each, confidence, together=together)
    is_plain = not {"weight", "group", "stratum", "random_rows"} & {*found.inputs[0].roles}
    if reading.get("random_sample") and is_plain and not per_class:
        _require_every_class(rule.table.head)
    if per_class:  # An item with no pick is in no class.
        own = {name: each for name, each in found.decisions[""].items() if name in picks.classes}
        found = replace(found, decisions={"": own})
    only, rows = found.parts[0].decision, _labelled_rows(rule)
    if per_class or not isinstance(only, SampleDecision):
        cuts = {part.slice or "": part.thresholds[0] for part in found.parts}
        return each_class(found, picks, _accepted_from(cuts, rows), accuracy)
    at = only.closest if only.threshold is None else only.threshold
    ((_, view, options),) = rule.views()
    options |= {"blank": options.get("blank") or ("unknown" if only.counts.blanks else None)}
    by_class = slices(view, by=PREDICTED, threshold=at, confidence=confidence, **options).slices
    figures = by_class.rename(
        lambda name: name.replace("precision", "accuracy").replace("slice", "class")
    )
    figures = figures.select("class", "^accuracy.*$", verdict=None, threshold=only.threshold)
    rows = _accepted_from(dict.fromkeys(picks.classes, at), rows)
    found = replace(found, precision=only.precision, share=only.share)
    return _result(found, picks, rows, figures, accuracy)


def _require_every_class(sheet: Sheet) -> None:
    """As many labels from each class are no random sample of them all."""
    picked = sheet.frame.drop_nulls(PREDICTED).group_by(PREDICTED, maintain_order=True)
    names, *counts = picked.agg(pl.len(), pl.col(LABELLED).count())
    items, labelled = (np.array([own, [own.sum()] * len(own)], float) for own in counts)
    chance, _, at = least_likely_cut(items, labelled, 1)
    if chance < PLAINLY:
        ours, every = (percent(each[0, at] / each[1, at]) for each in (labelled, items))
        raise CrywolfError(
            f"The labelled rows of {sheet.account.source} are no random part of it: the model "
            f"picks {listing([names[at]])} for {ours} of them, against {every} of all rows.",
            f"If they were drawn within each class, use {option('per_class', True)}, or name a "
            f"copy of the column of picks with {naming('stratum')}.",
        )


def each_class(found: Rules, picks: Picks, rows: pl.DataFrame, floor: float) -> Accepted:
    """From a decision on each class, and each labelled item's `class`, `label` and `accepted`."""
    figures = pl.DataFrame([_figures(part) for part in found.parts], infer_schema_length=None)
    return _result(found, picks, rows, figures, floor)


def _accepted_from(cuts: Mapping[str, float | None], rows: pl.DataFrame) -> pl.DataFrame:
    cut = pl.col(PREDICTED).replace_strict(cuts, default=None, return_dtype=pl.Float64)
    return rows.select(label=LABELLED, accepted=pl.col(CONFIDENCE) >= cut, **{"class": PREDICTED})


def _result(
    found: Rules, picks: Picks, rows: pl.DataFrame, figures: pl.DataFrame, floor: float
) -> Accepted:
    (account,), per_class = found.inputs, found.each is not None
    roles = {
        role: name for role, name in account.roles.items() if name not in (PREDICTED, LABELLED)
    }
    design = {role: roles[role] for role in roles.keys() - {"score", "label"}}
    ids = {role: name for role, name in roles.items() if role == "item"}
    return Accepted(
        floor=floor,
        confidence=found.confidence,
        per_class=per_class,
        accuracy=found.precision,
        share=found.share,
        classes=_classes(list(picks.classes), rows, figures, per_class=per_class),
        confusions=_confusions(rows),
        found=replace(found, columns={**design, **picks.roles}),
        columns=picks.classes,
        notes=(*picks.rule.notes, *found.notes),
        inputs=(replace(account, roles=roles if "label" in picks.roles else ids),),
    )


def _labelled_rows(rule: RuleTable) -> pl.DataFrame:
    """One for each item that has a label and this model's pick."""
    sheet = narrowed(rule.table, rule.options, Need(labelled=True))[0].head
    rows, ids = sheet.frame.drop_nulls([PREDICTED, LABELLED]), sheet.find("item")
    return rows if ids is None else rows.unique(ids.name)


def _figures(part: Part) -> dict[str, Any]:
    row = {
        "class": part.slice,
        "verdict": part.decision.verdict.value,
        "threshold": part.thresholds[0],
    }
    return row | flattened({"accuracy": part.estimates()["precision"]})


def _classes(
    names: list[str], rows: pl.DataFrame, figures: pl.DataFrame, *, per_class: bool
) -> pl.DataFrame:
    sizes = rows.group_by("class").agg(pl.col("accepted").sum(), labels=pl.len())
    frame = pl.DataFrame({"class": names})
    for more in (sizes, figures):
        frame = frame.join(more, on="class", how="left", maintain_order="left")
    frame = (
        frame.select(*_CLASSES)
        .cast(pl.Schema(_CLASSES))
        .with_columns(pl.col("labels", "accepted").fill_null(0))
    )
    if per_class:
        frame = frame.with_columns(pl.col("verdict").fill_null("undecided"))
    worst_first = pl.col("verdict") == "met", pl.col("verdict") != "not_met", "accuracy"
    return frame.sort(*worst_first, nulls_last=True, maintain_order=True)


def _confusions(rows: pl.DataFrame) -> pl.DataFrame:
    wrong = rows.filter(pl.col("class") != pl.col("label")).group_by("class", "label")
    found = wrong.agg(items=pl.len(), accepted=pl.col("accepted").sum())
    return found.sort("items", "class", "label", descending=[True, False, False])
