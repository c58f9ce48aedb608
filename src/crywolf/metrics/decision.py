"""The answer to "where do we set the threshold?"."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import field, replace
from typing import ClassVar

from crywolf.metrics.counts import Counts, traced_rows
from crywolf.metrics.goal import Goal
from crywolf.metrics.missed import WithMisses
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.sample import in_own_scores, on_blanks
from crywolf.metrics.savings import Savings
from crywolf.results import HIDDEN, ClassNames, Estimate, Outcomes, Result, Table, Verdict, frozen
from crywolf.results.arrays import Ints
from crywolf.results.words import (
    Gloss,
    Step,
    counted,
    per_hundred,
    percent,
    score_text,
    stated_percent,
)

ONE_SIDED = (
    "The verdict rests on a one-sided test, so a two-sided interval can start under the floor."
)


@frozen
class Decision(Result):
    """A verdict on a goal.

    `threshold` is None unless the verdict is met, and `precision`, `recall` and `share` describe
    it. `labels` is how many labels the verdict rests on. `labels_needed` is how many more would
    probably settle an undecided one, or None where adding them is not advised.
    """

    title: ClassVar[str] = "Where to set the threshold"

    verdict: Verdict
    goal: Goal | None
    threshold: float | None
    precision: Estimate
    recall: Estimate
    share: Estimate
    labels: int
    labels_needed: int | None = None
    names: ClassNames = ClassNames()

    def policy(self) -> Policy:
        """The promised threshold as a rule to save and apply."""
        if self.threshold is None:
            raise no_policy(*self.sentences())
        return Policy.of(
            self,
            act_at=self.threshold,
            positive=self.names.positive,
            goal=self.goal,
            evidence={n: getattr(self, n) for n in ("labels", "precision", "recall", "share")},
        )

    def sentences(self) -> list[str]:
        goal = self.goal
        sure = f"with {stated_percent(goal.confidence)} confidence" if goal else ""
        if self.verdict is Verdict.MET and self.threshold is not None:
            return [
                f"Goal met: set the threshold at {score_text(self.threshold)}. Acting on scores "
                f"at or above it gives {goal} on new items, {sure}.",
                *in_own_scores(self.inputs, self.threshold),
                *in_plain_words(self.precision, self.recall, self.share, self.names),
                *self.on_intervals(),
            ]
        if self.verdict is Verdict.NOT_MET:
            return [f"Goal not met: {sure}, no useful threshold gives {goal}."]
        answer = [
            f"Undecided: {counted(self.labels, 'label')} cannot show whether a threshold "
            f"gives {goal} {sure}."
        ]
        return [*answer, *self._advice()]

    def _advice(self) -> list[str]:
        if not self.labels_needed:
            return []
        more = counted(self.labels_needed, "more label")
        return [Step(f"About {more}, drawn the same way, would probably settle it.")]

    def on_intervals(self) -> list[str]:
        """Why a goal is met beside an interval that starts under its floor, if one does."""
        floors = self.goal.floors() if self.goal and self.verdict is Verdict.MET else {}
        under = any((getattr(self, name).low or 0) < floor for name, floor in floors.items())
        return [ONE_SIDED] * under

    def tables(self) -> list[Table]:
        measures = (self.precision, self.recall, self.share)
        if all(each.value is None for each in measures):
            return []
        return [measures_table("At the threshold", *measures)]


def overall(verdicts: Iterable[str]) -> Verdict:
    """The verdict on several goals at once: not met if any is, and met if all are."""
    found = set(verdicts)
    return next((v for v in (Verdict.NOT_MET, Verdict.UNDECIDED) if v in found), Verdict.MET)


def what_next(labels_needed: int | None, *, failing: bool) -> str:
    """Advice on an undecided goal, for a sample of fixed size."""
    if labels_needed:
        more = counted(labels_needed, "more label")
        return Step(
            f"About {more}, drawn the same way, would probably settle it. Add them all before you "
            "look again, since each look spends risk."
        )
    if failing:
        return "It will probably fail: the labels so far point to less than the goal."
    return Step(
        "Adding labels to this sample until it passes would break the promise. An audit may ask "
        "for labels until there is a verdict: see `crywolf audit`."
    )


def measures_table(title: str, precision: Estimate, recall: Estimate, share: Estimate) -> Table:
    """What a threshold does, in figures."""
    measures = {"Precision": precision, "Recall": recall, "Share": share}
    rows = [(name, each.as_percent()) for name, each in measures.items()]
    return Table(title, ("Measure", "Estimate (interval)"), rows)


def in_plain_words(
    precision: Estimate, recall: Estimate, share: Estimate, names: ClassNames
) -> list[str]:
    """What a threshold does, for a reader who has never heard of precision or recall."""
    sentences = []
    if precision.value is not None:
        sentences.append(
            f"Of every 100 alarms, about {per_hundred(precision.value)} are really "
            f"{names.adjective}."
        )
    if recall.value is not None:
        sentences.append(
            f"Of every 100 {names.adjective} items, the model catches about "
            f"{per_hundred(recall.value)}."
        )
    if share.value is not None:
        sentences.append(f"It acts on {percent(share.value)} of all items.")
    return [*map(Gloss, sentences)]


@frozen
class Point(WithMisses):
    """What the rule `score >= threshold` does."""

    title: ClassVar[str] = "What one threshold does"

    threshold: float
    precision: Estimate
    recall: Estimate
    share: Estimate
    confidence: float
    names: ClassNames
    blanks: int = field(default=0, metadata=HIDDEN)

    def sentences(self) -> list[str]:
        return [
            f"The model acts on scores of {score_text(self.threshold)} or more.",
            *in_own_scores(self.inputs, self.threshold),
            *in_plain_words(self.precision, self.recall, self.share, self.names),
            *self.on_misses(self.names),
            *on_blanks(self.blanks),
        ]

    def tables(self) -> list[Table]:
        return [measures_table("At the threshold", self.precision, self.recall, self.share)]

    def method(self) -> list[str]:
        return [
            f"The {stated_percent(self.confidence)} intervals are for a threshold that was chosen "
            "without looking at these labels.",
            *self.modelled.method(),
        ]


def point_at(counts: Counts, threshold: float, names: ClassNames, confidence: float) -> Point:
    """Estimates for the rule `score >= threshold`."""
    precision, recall, share = counts.ratios_at(threshold)
    return Point(
        threshold=float(threshold),
        precision=precision.estimate(confidence, if_none="no score reaches the threshold"),
        recall=recall.estimate(confidence, if_none=no_positives(names)),
        share=share.estimate(confidence, if_none="there are no items"),
        confidence=confidence,
        names=names,
        blanks=counts.blanks,
    )


def point_of(counts: Counts, row: int, names: ClassNames, confidence: float) -> Point:
    """Estimates at a row of the table, under its short threshold."""
    point = point_at(counts, counts.thresholds[row], names, confidence)
    return replace(point, threshold=counts.threshold(row))


def no_positives(names: ClassNames) -> str:
    """Why recall can be undefined."""
    return f"there are no {names.adjective} items to catch"


@frozen
class Traced(Result):
    """`savings` is None unless costs were given."""

    names: ClassNames
    counts: Counts = field(metadata=HIDDEN)
    savings: Savings | None = None

    def outcomes(self) -> Outcomes:
        """What happens to 1,000 items at each threshold that traces the curve."""
        rows, counts = self._rows(), self.counts.labelled
        per_thousand = 1000 / counts.total
        real, missed = (each * per_thousand for each in counts.positives_at(rows))
        plain = Outcomes(
            names=self.names,
            thresholds=self.counts.stated(rows, self._marks().values()),
            real_alarms=real,
            false_alarms=counts.alarms[rows] * per_thousand - real,
            misses=missed,
            marks=self._marks(),
        )
        return self.savings.priced(plain, rows) if self.savings else plain

    @abstractmethod
    def _own_marks(self) -> dict[str, float | None]:
        """The thresholds that this result names, the main one first."""

    def _marks(self) -> dict[str, float]:
        own = {name: value for name, value in self._own_marks().items() if value is not None}
        return own | (self.savings.marks() if self.savings else {})

    def _rows(self) -> Ints:
        return traced_rows(self.counts, self._marks().values())

    def _cost_sentences(self) -> list[str]:
        return self.savings.sentences() if self.savings else []

    def _cost_tables(self) -> list[Table]:
        return self.savings.tables() if self.savings else []

    def _cost_method(self) -> list[str]:
        return self.savings.method() if self.savings else []
