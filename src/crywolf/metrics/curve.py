"""The exact precision-recall curve."""

from __future__ import annotations

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np

from crywolf.data.scores import LabelReading
from crywolf.data.series import takes_series
from crywolf.metrics.costs import Costs
from crywolf.metrics.counts import curve_bounds, traced_curve, traced_rows
from crywolf.metrics.decision import Point, Traced, in_plain_words, no_positives, point_at, point_of
from crywolf.metrics.goal import check_confidence
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.sample import (
    Blanks,
    check_sign,
    diagnosis,
    in_own_scores,
    on_blanks,
    read_counts,
)
from crywolf.metrics.savings import savings
from crywolf.results import HIDDEN, Estimate, Outcomes, Table, frozen
from crywolf.results.arrays import Floats
from crywolf.results.words import Step, counted, decimal, percent, score_text, stated_percent

if TYPE_CHECKING:
    import polars as pl

    from crywolf.charts.theme import Chart


_NO_PROMISE = (
    "A point read off this curve is no promise on new items. For one, set a floor on precision or "
    "recall: see `crywolf threshold`."
)


@frozen
class CurvePoint(Point):
    """One threshold, with the `curve` that it lies on."""

    curve: Curve = field(metadata=HIDDEN)

    def chart(self) -> Chart:
        return self._marked.chart()

    def outcomes(self) -> Outcomes:
        return self._marked.outcomes()

    @property
    def _marked(self) -> Curve:
        reached = self.curve.counts.row_at(self.threshold) is not None
        return replace(self.curve, given=self.threshold if reached else None)


@frozen
class Curve(Traced):
    """Precision and recall at every distinct score, from the highest down.

    With no positives, `recall` and `average_precision` are None and `reason` says why. With blank
    labels the values are those of the labelled rows, and `precision` is NaN above all of them.
    `average_precision` is the mean precision at the positives' scores, with no interpolation.
    """

    title: ClassVar[str] = "Precision and recall at every threshold"
    _main_table = "band"

    thresholds: Floats
    precision: Floats
    recall: Floats | None
    average_precision: float | None
    reason: str | None
    prevalence: Estimate
    items: int
    confidence: float
    given: float | None = field(default=None, metadata=HIDDEN)

    def at(self, threshold: float) -> Point:
        """Estimates for the rule `score >= threshold`, for any threshold."""
        check_sign(self.counts, self.inputs[0], threshold)
        misses = self.counts.misses(threshold, self.inputs[0].pool, self.confidence)
        notes = tuple(self.counts.caveats(None))
        point = point_at(self.counts, threshold, self.names, self.confidence)
        point = replace(point, **misses, inputs=self.inputs, notes=notes)
        return CurvePoint(**vars(point), curve=self)

    def band(self, *, every_threshold: bool = False) -> pl.DataFrame:
        """Intervals for precision and recall, at a few hundred thresholds that trace the curve.

        Each holds for its own threshold, not for one picked because it looks best.
        """
        import polars as pl

        every = np.arange(len(self.thresholds))
        rows = every if every_threshold else traced_rows(self.counts)
        return pl.DataFrame(curve_bounds(self.counts, rows, self.confidence))

    def policy(self) -> Policy:
        """The cheapest threshold as a rule to save and apply. It promises no floor."""
        if self.savings is None or self.savings.cheapest.threshold is None:
            raise no_policy(*self._cost_sentences() or ["Give prices, or use `threshold`."])
        costs, cheapest = self.savings.costs, self.savings.cheapest
        return Policy.of(
            self,
            act_at=cheapest.threshold,
            otherwise="review" if costs.reviewed == "rest" else "leave",
            positive=self.names.positive,
            goal=costs,
            evidence={"labels": self.items, "cost": cheapest.cost, "saved": cheapest.money},
        )

    def chart(self) -> Chart:
        from crywolf.charts.curve import curve_chart

        band = traced_curve(self.counts, self._marks().values(), self.confidence)
        return curve_chart(band, self.names, marks=self._marks())

    def sentences(self) -> list[str]:
        blanks = on_blanks(self.counts.blanks)
        if self.average_precision is None or self.prevalence.value is None:
            return [
                f"Recall is undefined, because {self.reason}. Every alarm here is false.",
                *blanks,
            ]
        balanced = self.at(self._balanced())
        is_priced = self.savings is not None and self.savings.costs.prices_errors
        return [
            *diagnosis(self.counts, self.names),
            *self._cost_sentences() * is_priced,
            f"On these {counted(self.items, 'item')}, precision and recall are best balanced at "
            f"a threshold of {score_text(balanced.threshold)}.",
            *in_own_scores(self.inputs, balanced.threshold),
            *in_plain_words(balanced.precision, balanced.recall, balanced.share, self.names),
            *balanced.on_misses(self.names),
            f"Average precision is {decimal(self.average_precision)}. Guessing would give "
            f"{decimal(self.prevalence.value)}, since {self.prevalence.as_percent()} of items "
            f"are {self.names.adjective}.",
            *self._cost_sentences() * (not is_priced),
            *blanks,
            *balanced.notes,
            Step(_NO_PROMISE),
        ]

    def tables(self) -> list[Table]:
        found = self.counts.true_alarms
        rows = np.unique(np.searchsorted(found, found[-1] * np.array([0.25, 0.5, 0.75, 0.9, 1])))
        cells = [
            (
                score_text(point.threshold),
                point.precision.as_percent(),
                point.recall.as_percent(),
                percent(point.share.value or 0),
            )
            for point in (point_of(self.counts, row, self.names, self.confidence) for row in rows)
        ]
        heads = ("Threshold", "Precision", "Recall", "Share")
        return [*self._cost_tables(), Table("Along the curve", heads, cells)]

    def method(self) -> list[str]:
        return [
            *(self.counts.method() or ["The curve has one point for each distinct score."]),
            "Ties are not split. Average precision is the mean precision at the positives' scores.",
            f"The band joins {stated_percent(self.confidence)} intervals, each for its own "
            "threshold. They are exact binomial intervals, widened for any weights and groups.",
            *self._cost_method(),
        ]

    def _own_marks(self) -> dict[str, float | None]:
        cheapest = self.savings.marks() if self.savings else {}
        return {"given": self.given, **cheapest, "best balance": self._balanced()}

    def _balanced(self) -> float:
        """The threshold with the best F1 in this sample."""
        counts = self.counts.labelled
        f1 = counts.true_alarms / np.maximum(counts.alarms + counts.positives, 1e-300)
        return self.counts.threshold(int(np.argmax(f1)))


@takes_series
def curve(
    y_true: Any,
    y_score: Any = None,
    *,
    confidence: float = 0.95,
    costs: Costs | None = None,
    **reading: Unpack[LabelReading],
) -> Curve:
    """Precision and recall at every threshold, from labels and scores or one table of both.

    `costs` adds the cheapest threshold. See `LabelReading` for the rest.

    >>> found = cw.curve([1, 0, 1, 0], [0.9, 0.6, 0.3, 0.1])
    >>> found.recall.tolist(), found.at(0.5).precision.value
    ([0.5, 0.5, 1.0, 1.0], 0.5)
    """
    check_confidence(confidence)
    counts, names, account = read_counts(y_true, y_score, reading, priced=costs is not None)
    Blanks.of(counts, account, reading).require_few()
    found_any = counts.positives > 0
    precision, recall = counts.curve()
    return Curve(
        thresholds=counts.thresholds,
        precision=precision,
        recall=recall if found_any else None,
        average_precision=counts.average_precision() if found_any else None,
        reason=None if found_any else no_positives(names),
        prevalence=counts.prevalence().estimate(confidence, if_none="there are no items"),
        items=counts.labels,
        confidence=confidence,
        names=names,
        counts=counts,
        savings=savings(counts, costs, {}, confidence),
        inputs=(account,),
    )
