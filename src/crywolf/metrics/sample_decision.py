"""The decision that `threshold` returns: a verdict together with the sample behind it."""

from __future__ import annotations

from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from crywolf.metrics import tracing
from crywolf.metrics.certify import USEFUL_RECALL
from crywolf.metrics.counts import Counts
from crywolf.metrics.decision import Decision, measures_table
from crywolf.metrics.diagnosis import diagnosis
from crywolf.metrics.goal import Goal
from crywolf.metrics.promises import Promise, promises
from crywolf.results import HIDDEN, Estimate, Outcomes, Table, Verdict, frozen
from crywolf.results.plain import plain
from crywolf.results.words import score_text, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


@frozen
class SampleDecision(Decision):
    """Unless the goal is met, the estimates describe `closest`: the threshold nearest to it."""

    goal: Goal
    closest: float | None
    prevalence: Estimate
    counts: Counts = field(metadata=HIDDEN)

    @cached_property
    def promises(self) -> list[Promise]:
        """Weaker goals that these labels do meet; empty when the goal itself is met."""
        return [] if self.verdict is Verdict.MET else promises(self.goal, self.counts)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "promises": plain(self.promises)}

    def chart(self) -> Chart:
        from crywolf.charts.curve import curve_chart

        rows = tracing.traced_rows(self.counts, self._marks().values())
        band = tracing.band(self.counts, rows, self.goal.confidence)
        return curve_chart(band, self.names, marks=self._marks(), floors=self.goal.floors())

    def outcomes(self) -> Outcomes:
        rows = tracing.traced_rows(self.counts, self._marks().values())
        return tracing.outcomes(self.counts, rows, self.names, self._marks())

    def sentences(self) -> list[str]:
        answer = super().sentences()
        if self.verdict is Verdict.NOT_MET and self.goal.recall is None:
            answer.append(
                f"That covers every threshold that catches {stated_percent(USEFUL_RECALL)} or "
                f"more of the {self.names.adjective} items."
            )
        if self.recall.value is None:
            answer.append(f"Recall is undefined, because {self.recall.reason}.")
        answer += [
            f"What these labels can promise: {each.goal}, at a threshold of "
            f"{score_text(each.threshold)}."
            for each in self.promises
        ]
        return [*answer, *diagnosis(self.counts, self.names)]

    def tables(self) -> list[Table]:
        if self.closest is None:
            return super().tables()
        title = f"At the threshold that comes closest, {score_text(self.closest)}"
        return [measures_table(title, self.precision, self.recall, self.share)]

    def method(self) -> list[str]:
        steps = ["The promise is about new items from the same source as these labelled ones."]
        if self.goal.precision is not None:
            steps.append(
                "Each threshold's precision gets an exact binomial test, made stricter by as much "
                "as it takes to allow for having tried every threshold."
            )
        if self.goal.recall is not None:
            steps.append("Recall is bounded exactly, from the order of the positives' scores.")
        if self.counts.design:
            steps.append(
                "Weighted or grouped items count as the number of independent ones that they are "
                "worth, with room for one heavy error that the sample did not meet."
            )
        return steps

    def _marks(self) -> dict[str, float]:
        marks = {"threshold": self.threshold, "closest": self.closest}
        return {name: value for name, value in marks.items() if value is not None}
