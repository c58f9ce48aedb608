"""Precision, recall and share at one threshold."""

from typing import ClassVar

from crywolf.metrics.counts import Counts
from crywolf.metrics.decision import in_plain_words, measures_table
from crywolf.results import ClassNames, Estimate, Result, Table, frozen
from crywolf.results.words import score_text, stated_percent


@frozen
class Point(Result):
    """What the rule `score >= threshold` does."""

    title: ClassVar[str] = "What one threshold does"

    threshold: float
    precision: Estimate
    recall: Estimate
    share: Estimate
    confidence: float
    names: ClassNames

    def sentences(self) -> list[str]:
        return [
            f"The model acts on scores of {score_text(self.threshold)} or more.",
            *in_plain_words(self.precision, self.recall, self.share, self.names),
        ]

    def tables(self) -> list[Table]:
        return [measures_table("At the threshold", self.precision, self.recall, self.share)]

    def method(self) -> list[str]:
        return [
            f"The {stated_percent(self.confidence)} intervals are for a threshold that was chosen "
            "without looking at these labels."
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
    )


def no_positives(names: ClassNames) -> str:
    """Why recall can be undefined."""
    return f"there are no {names.adjective} items to catch"
