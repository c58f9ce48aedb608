"""From a labelled sample and a goal to a threshold that holds on new items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from crywolf.data.options import LabelReading
from crywolf.errors import CrywolfError
from crywolf.metrics.certify import (
    USEFUL_RECALL,
    GoalTests,
    Promise,
    best_row,
    goal_tests,
    promises,
)
from crywolf.metrics.costs import Costs
from crywolf.metrics.counts import Counts, curve_bounds
from crywolf.metrics.decision import Decision, Point, measures_table, point_at
from crywolf.metrics.forecast import labels_needed
from crywolf.metrics.goal import Goal
from crywolf.metrics.sample import UNSEEN, Blanks, diagnosis, provisos, read_counts
from crywolf.metrics.savings import priced
from crywolf.metrics.traced import Traced
from crywolf.results import Account, ClassNames, Estimate, Table, Verdict, frozen
from crywolf.results.result import plain
from crywolf.results.words import score_text, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart
    from crywolf.metrics.slices import Slices


@frozen
class SampleDecision(Decision, Traced):
    """Unless the goal is met, the estimates describe `closest`: the threshold nearest to it."""

    goal: Goal
    closest: float | None
    prevalence: Estimate
    slices: Slices | None = None

    @cached_property
    def promises(self) -> list[Promise]:
        """Weaker goals that these labels do meet; empty when the goal itself is met."""
        return [] if self.verdict is Verdict.MET else promises(self.goal, self.counts)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "promises": plain(self.promises)}

    def chart(self) -> Chart:
        from crywolf.charts.curve import curve_chart

        band = curve_bounds(self.counts, self._rows(), self.goal.confidence)
        return curve_chart(band, self.names, marks=self._marks(), floors=self.goal.floors())

    def sentences(self) -> list[str]:
        answer = super().sentences()
        if self.verdict is Verdict.MET:
            answer.insert(1 + self.inputs[0].negated if self.inputs else 1, UNSEEN)
        answer += provisos(self.counts, self.verdict)
        if self.verdict is Verdict.NOT_MET and self.goal.recall is None:
            answer.append(
                f"That covers every threshold that catches {stated_percent(USEFUL_RECALL)} or "
                f"more of the {self.names.adjective} items."
            )
        if self.recall.value is None:
            answer.append(f"Recall is undefined, because {self.recall.reason}.")
        answer += [f"What these labels can promise: {each}." for each in self.promises]
        answer += self.slices.sentences() if self.slices else []
        return [*answer, *self._cost_sentences(), *diagnosis(self.counts, self.names)]

    def tables(self) -> list[Table]:
        title = "At the threshold"
        if self.closest is not None:
            title += f" that comes closest, {score_text(self.closest)}"
        own = measures_table(title, self.precision, self.recall, self.share)
        return [own, *self._cost_tables(), *(self.slices.tables() if self.slices else [])]

    def method(self) -> list[str]:
        steps = ["The promise is about new items from the same source as these labelled ones."]
        if self.goal.precision is not None:
            steps.append(
                "Each threshold's precision gets an exact binomial test, made stricter by as much "
                "as it takes to allow for having tried every threshold."
            )
        if self.goal.recall is not None:
            steps.append("Recall is bounded exactly, from the order of the positives' scores.")
        steps += self.counts.method()
        if self.counts.design:
            steps.append(
                "Weighted or grouped items count as the number of independent ones that they are "
                "worth, with room for one heavy error that the sample did not meet."
            )
        return [*steps, *self._cost_method(), *(self.slices.method() if self.slices else [])]

    def _own_marks(self) -> dict[str, float | None]:
        return {"threshold": self.threshold, "closest": self.closest}


_CLOSER_LOOKS = 2
"""The tests hold at every threshold at once, so looking again among finer bins costs no risk."""


def threshold(
    y_true: Any,
    y_score: Any = None,
    *,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float = 0.95,
    costs: Costs | None = None,
    by: str | Sequence[str] | None = None,
    **reading: Unpack[LabelReading],
) -> SampleDecision:
    """The best threshold whose `precision`, `recall` or both hold on new items with `confidence`.

    The labels must be of a random sample that the model was not trained on. `costs` adds hours
    and money, and `by` a table's `slices` at the threshold. See `LabelReading` for the rest.
    """
    goal = Goal(precision, recall, confidence)
    counts, names, account = read_counts(y_true, y_score, reading, priced=costs is not None)
    decision = decide(goal, counts, names, inputs=(account,), costs=costs)
    _ask_about_blanks(decision, Blanks.of(counts, account, reading))
    if not by:
        return decision
    from crywolf.metrics.slices import slices  # Only tables need polars.

    if y_score is not None:
        raise CrywolfError(
            "Slices are the values of a column, so they need one table.",
            "Pass a table that holds the labels, the scores and any weights and groups.",
        )
    sliced = slices(
        y_true,
        by=by,
        threshold=decision.closest if decision.threshold is None else decision.threshold,
        precision=precision,
        recall=recall,
        confidence=confidence,
        **reading,
    )
    return replace(decision, slices=sliced)


def _ask_about_blanks(decision: SampleDecision, blanks: Blanks) -> None:
    """Ask about blank labels if they decide the verdict, or the threshold."""
    goal, counts = decision.goal, decision.counts
    blanks.could_decide(decision.verdict, lambda: _verdict(goal, counts.viewed("rash"))[1])
    if blanks.number and decision.threshold is not None:
        _, verdict, row = _verdict(goal, counts.viewed("random"))
        if verdict is Verdict.MET:
            blanks.require_alike(counts, decision.threshold, counts.thresholds[row])


def decide(
    goal: Goal,
    counts: Counts,
    names: ClassNames,
    *,
    inputs: tuple[Account, ...] = (),
    costs: Costs | None = None,
) -> SampleDecision:
    """The verdict on a counts table."""
    tests, verdict, row = _verdict(goal, counts)
    for _ in range(_CLOSER_LOOKS):
        if (finer := counts.closer(row)) is None:
            break
        counts, (tests, verdict, row) = finer, _verdict(goal, finer)
    point = _chosen_point(tests, counts, row, names)
    wants_labels = verdict is Verdict.UNDECIDED and not (
        counts.blanks and _verdict(goal, counts.viewed("rash"))[1] is not verdict
    )
    promised = {"promised": row if verdict is Verdict.MET else None}
    return SampleDecision(
        verdict=verdict,
        goal=goal,
        threshold=point.threshold if verdict is Verdict.MET else None,
        closest=None if verdict is Verdict.MET else point.threshold,
        precision=point.precision,
        recall=point.recall,
        share=point.share,
        prevalence=counts.prevalence().estimate(goal.confidence, if_none="there are no items"),
        labels=counts.labels,
        labels_needed=labels_needed(goal, counts, row) if wants_labels else None,
        names=names,
        counts=counts,
        savings=priced(counts, costs, promised, goal.confidence),
        inputs=inputs,
    )


def _verdict(goal: Goal, counts: Counts) -> tuple[GoalTests, Verdict, int]:
    """The tests, their verdict, and the row that meets the goal or else comes closest."""
    tests = goal_tests(goal, counts)
    certified = tests.certified(counts.precision(), counts.recall())
    if certified.any():
        return tests, Verdict.MET, best_row(goal, counts, certified)
    verdict = Verdict.NOT_MET if tests.refuted(*counts.at_best()) else Verdict.UNDECIDED
    return tests, verdict, _closest_row(goal, counts)


def _closest_row(goal: Goal, counts: Counts) -> int:
    """The useful row whose lower bounds fall least short of the floors."""
    rows = counts.spread_rows(450)
    if goal.recall is None:
        found = counts.true_alarms
        rows = rows[found[rows] >= USEFUL_RECALL * found[-1]]
    ratios = {"precision": counts.precision(rows), "recall": counts.recall(rows)}
    risk = 1 - goal.confidence
    margins = [ratios[name].low(risk) - floor for name, floor in goal.floors().items()]
    return int(rows[np.argmax(np.min(margins, axis=0))])


def _chosen_point(tests: GoalTests, counts: Counts, row: int, names: ClassNames) -> Point:
    """Estimates at a row picked from many, with intervals widened to allow for the picking."""
    tail = tests.risk if tests.level is None or tests.grades == 1 else tests.level.base
    confidence = max(tests.goal.confidence, 1 - 2 * tail)
    return point_at(counts, counts.thresholds[row], names, confidence)
