"""From what a user gives to its counts table, in memory or by the table's own engine."""

from typing import TYPE_CHECKING, Any

from crywolf.data.options import LabelReading, Need
from crywolf.data.reading import open_labelled
from crywolf.data.scores import LabelledScores
from crywolf.metrics.counts import Counts, count
from crywolf.results import Account, ClassNames

if TYPE_CHECKING:
    from crywolf.data.engines.scores import LazyScores


def read_counts(
    y_true: Any, y_score: Any, reading: LabelReading, *, priced: bool = False
) -> tuple[Counts, ClassNames, Account]:
    """`priced` counts can have costs put on them."""
    scores = open_labelled(y_true, y_score, Need(labelled=True, each_item=priced), **reading)
    return counts_of(scores), scores.names, scores.account


def counts_of(scores: "LabelledScores | LazyScores") -> Counts:
    """The counts table of one model's scores, wherever they live."""
    if isinstance(scores, LabelledScores):
        return count(scores)
    from crywolf.metrics.binned import binned_counts

    return binned_counts(scores)
