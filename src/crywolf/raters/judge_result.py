"""What `assess_judges` returns, and how it reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from crywolf.errors import listing
from crywolf.raters.judge_inputs import Panel
from crywolf.raters.kappas import References
from crywolf.raters.shares import as_percent, named, shares
from crywolf.results import HIDDEN, Estimate, Result, Table, Verdict, frozen
from crywolf.results.result import plain
from crywolf.results.words import counted, per_hundred, percent, score_text, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

_ANSWERS = {Verdict.MET: "yes", Verdict.NOT_MET: "no", Verdict.UNDECIDED: "undecided"}
_LOW_BAR = 0.4


@dataclass(frozen=True)
class Judge:
    """`verdict` says whether it can replace a rater, and `items_needed` what might settle that.

    `lead` is its `kappa` minus a rater's, and `behind_best` the first judge's minus its own; it is
    `beaten` if that is shown to be above zero. `thresholds` has the lowest score of each class but
    the lowest, for a judge that gives scores.
    """

    name: str
    verdict: Verdict
    kappa: Estimate
    lead: Estimate
    behind_best: Estimate
    beaten: bool
    items_needed: int | None
    unanswered: int
    thresholds: dict[str, float] | None


@frozen
class Judges(Result):
    """`judges` has the best first. `human` is a rater's kappa, and `bar` the least that will do."""

    title: ClassVar[str] = "Can a judge replace a rater?"

    judges: tuple[Judge, ...]
    human: Estimate
    bar: float
    items: int
    gold_items: int
    classes: tuple[str, ...]
    graded: bool
    tolerance: float
    confidence: float
    panel: Panel = field(metadata=HIDDEN)
    references: References = field(metadata=HIDDEN)
    others: pl.DataFrame = field(metadata=HIDDEN)

    @cached_property
    def per_class(self) -> pl.DataFrame:
        """Where the reference has a `label`, how often a `rater` and the first `judge` give it."""
        rater, judge = (
            shares(pl.DataFrame(self.references.matches(labels)), ["label"], self.confidence)
            for labels in (None, self.panel.labels[self.judges[0].name])
        )
        return pl.DataFrame(
            [
                pl.Series("label", self.classes).gather(rater["label"]),
                pl.Series("share", self.references.class_shares).gather(rater["label"]),
                *rater.select(named("rater")),
                *judge.select(named("judge")),
            ]
        )

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A table for `check`: each judge's `prediction` beside each item's `label`.

        The label is the gold one or the raters' majority, with ties drawn by lot, since leaving
        out those hard items would flatter the judge. The answers' other columns come along.
        """
        panel, names = self.panel, pl.Series([*self.classes, None], dtype=pl.String)
        shared = {"item": panel.ratings.items, "label": names.gather(self.references.likeliest())}
        extras = {"group": panel.ratings.groups, "weight": panel.weights}
        shared |= {k: pl.Series(v) for k, v in extras.items() if v is not None and np.ptp(v)}
        any_row = np.max(list(panel.rows.values()), axis=0)
        return pl.concat(
            pl.DataFrame(shared)
            .with_columns(judge=pl.lit(name), prediction=names.gather(panel.labels[name]))
            .select("item", "judge", "prediction", pl.exclude("item", "judge", "prediction"))
            .hstack([column.gather(np.where(rows < 0, any_row, rows)) for column in self.others])
            for name, rows in panel.rows.items()
        )

    def to_dict(self) -> dict[str, Any]:
        """All but `answers`."""
        return {**super().to_dict(), "per_class": plain(self.per_class)}

    def sentences(self) -> list[str]:
        return [*self._on_replacing(), *self._on_the_best(), *self._on_the_bar(), *self._cautions()]

    def tables(self) -> list[Table]:
        several = len(self.judges) > 1
        rows = [("A rater", "", str(self.human), "")]
        for place, each in enumerate(self.judges):
            behind = f"behind by {each.behind_best}" if each.beaten else "too close to call"
            rank = behind if place else "first"
            rows.append((each.name, _ANSWERS[each.verdict], str(each.kappa), rank))
        columns = ("", "Replaces a rater", "Agreement beyond chance", "Against the first")
        by_class = [
            (row["label"], percent(row["share"]), *(as_percent(row, x) for x in ("rater", "judge")))
            for row in self.per_class.to_dicts()
        ]
        return [
            Table("The judges", columns[: 3 + several], [row[: 3 + several] for row in rows]),
            Table(
                f"How often each gives the same label as {self._reference}",
                ("Label", "Share", "A rater", self.judges[0].name),
                by_class,
            ),
        ]

    def method(self) -> list[str]:
        kappa = "kappa, weighted by the squared distance" if self.graded else "kappa"
        gold = f"the gold label ({counted(self.gold_items, 'item')}), or else "
        unit = "items" if self.panel.ratings.groups is None else "groups"
        return [
            f"Each rating is compared with {gold * bool(self.gold_items)}each of the item's other "
            "raters, and each judge with those same references. Agreement beyond chance is Cohen's "
            f"{kappa}: 1 is perfect, and a judge that guesses or always says the same gets 0.",
            f"To replace a rater, a judge must keep {stated_percent(1 - self.tolerance)} of a "
            f"rater's kappa, and fall short of 1 by at most {stated_percent(self.tolerance)} more "
            "than a rater does.",
            f"The tests are paired and large-sample, and take {unit} to be independent. At "
            f"{stated_percent(self.confidence)} confidence, one risk covers every yes, one every "
            "no, and one every difference between judges. The items must be a random sample on "
            "which no prompt was tuned.",
        ]

    def chart(self) -> Chart:
        """Each judge's agreement beyond chance, beside a rater's."""
        from crywolf.charts.raters import judges_chart

        judges = {each.name: (each.kappa, each.verdict) for each in self.judges}
        return judges_chart(self.human, judges, self.bar)

    @property
    def _reference(self) -> str:
        if self.gold_items == self.items:
            return "the gold labels"
        return "the gold labels or other raters" if self.gold_items else "the other raters"

    def _named(self, verdict: Verdict) -> list[str]:
        return [each.name for each in self.judges if each.verdict is verdict]

    def _on_replacing(self) -> list[str]:
        able, open_ = self._named(Verdict.MET), self._named(Verdict.UNDECIDED)
        sure = f"with {stated_percent(self.confidence)} confidence"
        items = counted(self.items, "item")
        if able:
            can = "can each" if able[1:] else "can"
            said = [f"Yes: {listing(able)} {can} replace a rater, {sure}."]
            return said + [f"{items} cannot settle it for {listing(open_)}."] * bool(open_)
        if not open_:
            who = f"none of the {len(self.judges)} judges can"
            who = who if self.judges[1:] else f"{listing([self.judges[0].name])} cannot"
            return [f"No: {who} replace a rater, {sure}."]
        first = next(each for each in self.judges if each.name == open_[0])
        side = "above" if (first.kappa.value or 0) > self.bar else "below"
        then = "but so near it that more items are unlikely to settle it"
        if first.items_needed:
            then = f"and about {first.items_needed:,} items in all would probably show that"
        return [
            f"Undecided: {items} cannot show whether {listing(open_)} can replace a rater.",
            f"So far {listing([first.name])} is {side} the bar, {then}.",
        ]

    def _on_the_best(self) -> list[str]:
        best, *rest = self.judges
        if not rest:
            return []
        name, close = listing([best.name]), [each.name for each in rest if not each.beaten]
        if not close:
            others = "every other judge" if rest[1:] else listing([rest[0].name])
            return [f"{name} is better than {others}, and the difference is real."]
        said = f"{name} comes first, but its lead over {listing(close)} could be luck."
        beaten = [each.name for each in rest if each.beaten]
        return [said + f" It is really better than {listing(beaten)}." * bool(beaten)]

    def _on_the_bar(self) -> list[str]:
        best, human = self.judges[0], self.human.value or 0
        grades = ", and a near miss in grades is a small error" * self.graded
        said = [
            f"On a scale where 0 is chance and 1 is perfect{grades}, a rater agrees with "
            f"{self._reference} at {human:.3f}, and {listing([best.name])} at "
            f"{best.kappa.value:.3f}. The bar is {self.bar:.3f}: a rater's level, less a tolerance "
            f"of {stated_percent(self.tolerance)}."
        ]
        if human < _LOW_BAR and not all(each.verdict is Verdict.NOT_MET for each in self.judges):
            said.append("That is a low bar: one rater's labels are themselves unreliable here.")
        return said

    def _cautions(self) -> list[str]:
        best, name = self.judges[0], listing([self.judges[0].name])
        short = self.per_class.filter(pl.col("judge_high") < pl.col("rater_low"))
        said = [
            f'Where the reference is "{row["label"]}", {name} agrees {per_hundred(row["judge"])} '
            f"times in 100, and a rater {per_hundred(row['rater'])}."
            for row in short.sort(pl.col("judge") / pl.col("rater")).head(1).to_dicts()
        ]
        if best.unanswered:
            said.append(f"{counted(best.unanswered, 'missing answer')} counted against {name}.")
        if best.thresholds:
            cuts = [f'"{label}" from {score_text(at)}' for label, at in best.thresholds.items()]
            said.append(
                f"{name} gives scores, cut so that it uses each label as often as raters do: "
                f"{', '.join(cuts[:9])}{' and so on' * (len(cuts) > 9)}."
            )
        return said
