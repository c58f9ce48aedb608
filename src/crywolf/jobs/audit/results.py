"""What an audit says of one threshold, and its verdict on its goal."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from crywolf.metrics.decision import Decision, in_plain_words
from crywolf.metrics.goal import Goal
from crywolf.metrics.savings import Savings
from crywolf.results import HIDDEN, ClassNames, Estimate, Result, Table, Verdict, frozen
from crywolf.results.missed import Modelled, missed_in_words, under_the_threshold
from crywolf.results.outcomes import Profile
from crywolf.results.words import Gloss, Step, counted, percent, score_text, stated_percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


@dataclass(frozen=True)
class Slice:
    """The items that one heuristic picks, and the model's recall on the positives among them."""

    name: str
    items: int
    labels: int
    prevalence: Estimate
    recall: Estimate


@dataclass(frozen=True)
class Reach:
    """Recall among the items scoring at least `score`, where the labels lie thick.

    Below it are `items_below` items, of which `labels_below` were labelled.
    """

    score: float
    recall: Estimate
    items_below: int
    labels_below: int


@frozen
class Measurement(Result):
    """Estimates for the rule `score >= threshold` on new items.

    Values are for the items that raters answer; intervals allow skipped ones to be either class.
    `precision_range` is the precision were every skip wrong, and were every one right.
    `relative_recall` is the part caught of all positives known from any source.
    `missed` counts this pool's positives under the threshold. `modelled` has estimates `recall`,
    `prevalence` and `missed` that rest on its `assumption`, and perhaps a `warning` against that.
    """

    title: ClassVar[str] = "What the audit measured"

    threshold: float | None
    precision: Estimate
    recall: Estimate
    f1: Estimate
    prevalence: Estimate
    share: Estimate
    missed: Estimate
    modelled: Modelled
    precision_range: tuple[float, float] | None = None
    relative_recall: Estimate | None = None
    reach: Reach | None = None
    slices: tuple[Slice, ...] = ()
    savings: Savings | None = None
    labels: int
    reused: int
    skipped: int
    pending: int
    confidence: float
    assumptions: tuple[str, ...]
    names: ClassNames
    profile: Profile = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        if self.threshold is None:
            return [f"There is no threshold to measure yet, after {counted(self.labels, 'label')}."]
        return [
            f"At the threshold {score_text(self.threshold)}, from "
            f"{counted(self.labels, 'label')}: precision is {self.precision.as_percent()}, and "
            f"recall is {self.recall.as_percent()}.",
            *in_plain_words(self.precision, self.recall, self.share, self.names),
            *self.further(),
        ]

    def further(self) -> list[str]:
        """What the threshold misses and saves, and why the intervals are wide if not plain."""
        sentences = missed_in_words(self.missed, under_the_threshold(self.names))
        if modelled := self.modelled.sentences():
            sentences = [*map(Gloss, [*sentences, modelled[0]]), *modelled[1:]]
        sentences += self.savings.sentences() if self.savings else []
        if self.precision_range:
            least, most = map(percent, self.precision_range)
            sentences.append(
                f"Precision is given for the items that were answered. Over all items it is from "
                f"{least} to {most}, depending on those without a label."
            )
        if reach := self.reach:
            sentences.append(
                f"Recall is unsure because {counted(reach.labels_below, 'label')} cannot rule out "
                f"{self.names.adjective} items among the {reach.items_below:,} that score under "
                f"{score_text(reach.score)}. Leaving those aside, it is "
                f"{reach.recall.as_percent()}."
            )
        return sentences

    def tables(self) -> list[Table]:
        measures = {
            "Precision": self.precision,
            "Recall": self.recall,
            "F1": self.f1,
            "Prevalence": self.prevalence,
            "Share": self.share,
            "Relative recall (rough)": self.relative_recall,
        }
        rows = [(name, each.as_percent()) for name, each in measures.items() if each]
        heading = f"Estimate ({stated_percent(self.confidence)} interval)"
        return [Table("At the threshold", ("Measure", heading), rows), *self.further_tables()]

    def further_tables(self) -> list[Table]:
        """A table of what is missed, and one of the heuristics, if there are any."""
        rows = [
            (
                s.name,
                whole(s.items),
                whole(s.labels),
                s.prevalence.as_percent(),
                s.recall.as_percent(),
            )
            for s in self.slices
        ]
        columns = ("Heuristic", "Items", "Labels", "Prevalence", "Recall")
        tables = [
            self.modelled.beside(self.missed, self.recall, self.prevalence),
            Table("Likely positives", columns, rows),
        ]
        return [table for table in tables if table.rows]

    def method(self) -> list[str]:
        sentences = [
            "The pool was cut into strata by score, and each was sampled at random. An interval "
            "comes from each stratum's own labels, and allows for positives that none of them met.",
            *self.assumptions,
            *self.modelled.method(),
            *(self.savings.method() if self.savings else []),
        ]
        if self.relative_recall:
            sentences.append(
                "Relative recall counts only the positives that someone has found. Models tend to "
                "miss the same ones, so it is usually above the real recall."
            )
        return sentences

    def chart(self) -> Chart:
        """The rate of positives down the ranking, with the labels behind it."""
        from crywolf.charts.jobs import profile_chart

        missed = {"Cautious": self.missed, "Modelled": self.modelled.missed}
        return profile_chart(self.profile, self.names, missed)


@frozen
class AuditDecision(Decision):
    """Where the user gave a `fixed_threshold`, the estimates describe it whatever the verdict.

    `missed` and `modelled` are as in `Measurement`. The verdict rests on neither.
    """

    fixed_threshold: float | None
    missed: Estimate
    modelled: Modelled
    assumptions: tuple[str, ...]
    savings: Savings | None
    measurement: Measurement = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        if self.fixed_threshold is None:
            return [*super().sentences(), *self.measurement.further()]
        if self.goal is None:
            return ["This audit has no goal to decide.", *self.measurement.sentences()]
        rule = f"the threshold {score_text(self.fixed_threshold)}"
        return [
            *verdict_in_words(self.verdict, self.goal, rule, self.labels, self.labels_needed),
            *in_plain_words(self.precision, self.recall, self.share, self.names),
            *self.on_intervals(),
            *self.measurement.further(),
        ]

    def tables(self) -> list[Table]:
        return [*super().tables(), *self.measurement.further_tables()]

    def method(self) -> list[str]:
        return [
            "A goal is met when a random sample of the pool passes an exact sequential test, which "
            "allows for looking at any time, for stopping at will and for choosing the threshold "
            "from the labels. An item with no label counts against the goal.",
            *self.measurement.method(),
        ]

    def chart(self) -> Chart:
        """The rate of positives down the ranking, with the labels behind it."""
        return self.measurement.chart()


def verdict_in_words(
    verdict: Verdict, goal: Goal, rule: str, labels: int, needed: int | None
) -> list[str]:
    """Whether a `rule` that was fixed beforehand meets a goal."""
    sure = f"with {stated_percent(goal.confidence)} confidence"
    answer = {
        Verdict.MET: f"Goal met: {rule} gives {goal} on new items, {sure}.",
        Verdict.NOT_MET: f"Goal not met: {sure}, {rule} does not give {goal}.",
        Verdict.UNDECIDED: f"Undecided: {counted(labels, 'label')} cannot show {sure} "
        f"whether {rule} gives {goal}.",
    }
    more = Step(f"About {counted(needed or 0, 'more label')} would probably settle it.")
    return [answer[verdict], *[more] * bool(needed)]
