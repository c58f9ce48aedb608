"""From what a user gives to its counts table, in memory or by the table's own engine."""

import math
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from crywolf.data import Scores
from crywolf.data.options import LabelReading, Need
from crywolf.data.reading import open_labelled
from crywolf.data.scores import LabelledScores
from crywolf.errors import CrywolfError, option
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


UNSEEN = "That holds only if no model was trained or tuned on these items."
"""Scores alone cannot show this, so every promise says it."""


def diagnosis(counts: Counts, names: ClassNames) -> list[str]:
    """Sentences on scores that carry no information or run the wrong way; usually none."""
    if len(counts.thresholds) == 1:
        return ["Every item has the same score, so the scores carry no information."]
    if backward := wrong_way_round(counts, names):
        return backward
    chance, error = _chance_of_outranking(counts), _its_error(counts)
    if chance is not None and chance < 0.5 + 2 * error and error < 0.05:
        return ["The scores rank items no better than chance: they carry little or no information."]
    return []


def wrong_way_round(counts: Counts, names: ClassNames) -> list[str]:
    """A sentence if positives plainly score lower than the other items; usually none."""
    if not runs_backward(counts):
        return []
    return [
        f"The {names.adjective} items tend to score lower than the others, so the score or the "
        f"positive class may be the wrong way round. {backward_hint(names)}"
    ]


def runs_backward(counts: Counts) -> bool:
    chance = _chance_of_outranking(counts) if len(counts.thresholds) > 1 else None
    if chance is None:
        return False
    return chance < min(0.45, 0.5 - 2 * _its_error(counts)) or (chance == 0 and counts.items > 3)


def backward_hint(names: ClassNames) -> str:
    return (
        f"If low scores mean {names.adjective}, as with a distance, a p-value or the other class's "
        "probability, multiply them by -1, both here and wherever the threshold is applied. If "
        f"you are after the other class, name it with {option('positive')}."
    )


def _its_error(counts: Counts) -> float:
    """The standard error of the chance of outranking, for scores that carry no information."""
    positives, negatives = counts.positive_items, counts.items - counts.positive_items
    return math.sqrt((counts.items + 1) / (12 * max(positives * negatives, 1)))


def _chance_of_outranking(counts: Counts) -> float | None:
    """The area under the ROC curve, among items with a score; None without both classes."""
    positives = counts.true_alarms[-1]
    negatives = counts.alarms[-1] - positives
    if positives <= 0 or negatives <= 0:
        return None
    rows, caught = counts.catches()
    through = counts.alarms[rows] - counts.true_alarms[rows]
    before = np.where(rows > 0, counts.alarms[rows - 1] - counts.true_alarms[rows - 1], 0)
    return float(1 - np.sum(caught * (through + before)) / (2 * positives * negatives))


def given_threshold(scores: Scores, threshold: object) -> float:
    """The user's threshold. Without one, a model that only says yes or no acts on its yeses."""
    if threshold is None and np.isin(scores.values, (0, 1, -np.inf)).all():
        return 1.0
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise CrywolfError(
            f"{scores.account.source} has scores, so it needs a threshold"
            + ("." if threshold is None else f", not {threshold!r}."),
            f"Give one such as {option('threshold', 0.5)}. For `crywolf curve`, that is --at 0.5.",
        )
    return float(threshold)
