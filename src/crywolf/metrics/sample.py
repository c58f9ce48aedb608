"""A labelled sample as it is read: its counts, its blank labels, and doubts about its scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from crywolf.data.roles import on_pools
from crywolf.data.scores import LabelledScores, LabelReading, Need
from crywolf.data.scores.reading import open_labelled
from crywolf.errors import CrywolfError, option
from crywolf.metrics.counts import Counts, count
from crywolf.results import Account, ClassNames, Verdict
from crywolf.results.words import counted, score_text

if TYPE_CHECKING:
    from crywolf.data.engines.engine import LazyScores


def read_counts(
    y_true: Any, y_score: Any, reading: LabelReading, *, priced: bool = False, at: object = None
) -> tuple[Counts, ClassNames, Account]:
    """One model's counts table, wherever its scores live.

    `priced` counts can take costs. Where only the threshold `at` matters, an engine counts less.
    """
    try:
        scores = open_labelled(y_true, y_score, Need(labelled=True, each_item=priced), **reading)
    except CrywolfError as error:
        if y_score is not None:
            raise
        from crywolf.data.scores.picks import naming_the_command  # Only tables need polars.

        raise naming_the_command(error, y_true, reading) from None
    fixed = float(at) if isinstance(at, Real) and math.isfinite(at) else None
    return counts_of(scores, fixed), scores.names, scores.account


def counts_of(scores: "LabelledScores | LazyScores", at: float | None = None) -> Counts:
    if isinstance(scores, LabelledScores):
        if scores.strata is None:
            return count(scores)
        from crywolf.metrics.pooled import pooled_counts  # Only tables need polars.

        return pooled_counts(scores, at)
    from crywolf.metrics.binned import binned_counts  # Only tables need polars.

    return binned_counts(scores, at)


UNSEEN = "That holds only if no model was trained or tuned on these items."
"""Scores alone cannot show this, so every promise says it."""


_FEW_BLANKS = 5
"""So few blanks, or a threshold moved by so few items, is never worth a question."""
_VERY_DIFFERENT = 1.5
"""Two thresholds are so if one raises this many times the other's alarms. A matter of taste: both
keep the promise that they make."""


@dataclass(frozen=True)
class Blanks:
    """When to ask what a sample's blank labels mean. `accepted` is the user's "unknown".

    `advice` says how to declare a pool's design. With none, it is declared already.
    """

    number: int
    positives: int
    source: str
    accepted: bool
    advice: str

    @classmethod
    def of(cls, counts: Counts, account: Account, reading: LabelReading) -> Self:
        accepted = reading.get("blank") == "unknown" or bool(reading.get("random_sample"))
        advice = "" if account.pool else on_pools(account.random_rows)
        return cls(counts.blanks, counts.positive_items, account.source, accepted, advice)

    def could_decide(self, verdict: Verdict, rash: Callable[[], Verdict]) -> bool:
        """Whether some labels for the blanks would settle this `verdict`. Asks, if it may.

        `rash` gives the verdict with the blanks in favour of whatever is to be shown.
        """
        if not self.number or verdict is not Verdict.UNDECIDED or rash() is verdict:
            return False
        self.ask("the verdict depends on them")
        return True

    def require_few(self) -> None:
        """Ask where the range that the blanks allow would swamp an estimate."""
        if self.number > max(_FEW_BLANKS, self.positives):
            self.ask("they are too many for an estimate")

    def require_alike(self, counts: Counts, cautious: float | None, random: float | None) -> None:
        """Ask if the threshold is far from the one for blanks that fell at random."""
        rows = [None if each is None else counts.row_at(each) for each in (cautious, random)]
        fewer, more = sorted(0 if row is None else counts.alarms[row] for row in rows)
        if more > _VERY_DIFFERENT * fewer + _FEW_BLANKS * counts.total / counts.items:
            self.ask("the threshold depends on them")

    def ask(self, why: str) -> None:
        if not (self.accepted or self.advice):
            raise CrywolfError(
                f"There is no label in {counted(self.number, 'row')} of {self.source} that a queue "
                f"or a random sample took, and {why}.",
                f"Label them. If they were left at random, add {option('random_sample', True)}; if "
                f"they are negative, {option('blank', 'negative')}; or to count them against the "
                f"model, {option('blank', 'unknown')}.",
            )
        if not self.accepted:
            raise CrywolfError(
                f"There is no label in {counted(self.number, 'row')} of {self.source}, and {why}. "
                "How were the labelled rows chosen?",
                f"If at random, say so with {option('random_sample', True)}. If only positives "
                f"were marked, use {option('blank', 'negative')}. {self.advice} With no random "
                "label, draw a random sample, or count every blank against the model "
                f"with {option('blank', 'unknown')}.",
            )


def on_blanks(blanks: int, verdict: Verdict | None = None) -> list[str]:
    """A sentence on what was made of any blank labels, for this verdict or a plain estimate."""
    if not blanks:
        return []
    them = counted(blanks, "blank label")
    figures = "Figures are for the labelled rows, and intervals allow for any label on the rest."
    said = {
        Verdict.MET: f"The goal is met with {them} counted against it.",
        Verdict.NOT_MET: f"It falls short even with {them} counted in its favour.",
        Verdict.UNDECIDED: f"The {them} could go either way, so filling in may settle it.",
        None: f"The sample has {them}.",
    }
    return [f"{said[verdict]} {figures}"]


def provisos(counts: Counts, verdict: Verdict) -> list[str]:
    """What a verdict on these counts rests on, beyond the sample being random."""
    return [*on_blanks(counts.blanks, verdict), *counts.caveats(verdict)]


def diagnosis(counts: Counts, names: ClassNames) -> list[str]:
    """Sentences on scores that carry no information or run the wrong way; usually none."""
    if len(counts.thresholds) == 1:
        return ["Every item has the same score, so the scores carry no information."]
    if backward := wrong_way_round(counts, names):
        return backward
    auc, error = _auc(counts), _null_standard_error(counts)
    if auc is not None and auc < 0.5 + 2 * error and error < 0.05:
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
    auc = _auc(counts) if len(counts.thresholds) > 1 else None
    if auc is None:
        return False
    return auc < min(0.45, 0.5 - 2 * _null_standard_error(counts)) or (
        auc == 0 and counts.labels > 3
    )


def backward_hint(names: ClassNames) -> str:
    return (
        f"If low scores mean {names.adjective}, as with a distance, a p-value or the other class's "
        f"probability, say so with {option('lower_is_positive', True)}, or leave that out if you "
        f"gave it wrongly. If you are after the other class, name it with {option('positive')}."
    )


def _null_standard_error(counts: Counts) -> float:
    """That of the AUC for scores that carry no information, as in the Mann-Whitney test."""
    positives, negatives = counts.positive_items, counts.labels - counts.positive_items
    return math.sqrt((counts.labels + 1) / (12 * max(positives * negatives, 1)))


def _auc(counts: Counts) -> float | None:
    """The area under the ROC curve, among items with a score; None without both classes."""
    counts = counts.labelled
    positives = counts.true_alarms[-1]
    negatives = counts.alarms[-1] - positives
    if positives <= 0 or negatives <= 0:
        return None
    rows, caught = counts.catches()
    through = counts.alarms[rows] - counts.true_alarms[rows]
    before = np.where(rows > 0, counts.alarms[rows - 1] - counts.true_alarms[rows - 1], 0)
    return float(1 - np.sum(caught * (through + before)) / (2 * positives * negatives))


def given_threshold(counts: Counts, account: Account, threshold: object) -> float:
    """The user's threshold. Without one, a model that only says yes or no acts on its yeses."""
    scores, yes = counts.thresholds, 0.0 if account.negated else 1.0
    if threshold is None and np.isin(scores, (yes, yes - 1)).all():
        return yes
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise CrywolfError(
            f"{account.source} has scores, so it needs a threshold"
            + ("." if threshold is None else f", not {threshold!r}."),
            f"Give one such as {option('threshold', 0.5)}. For `crywolf curve`, that is --at 0.5.",
        )
    check_sign(counts, account, float(threshold))
    return float(threshold)


def check_sign(counts: Counts, account: Account, threshold: float) -> None:
    """Refuse a threshold that fits the user's own scores, where it must be for the negated ones."""
    if not account.negated or not len(counts.thresholds):
        return
    low, high = float(counts.thresholds[-1]), float(counts.thresholds[0])
    outside = [max(low - each, each - high, 0) for each in (threshold, -threshold)]
    if outside[0] > outside[1]:
        raise CrywolfError(
            f"With {option('lower_is_positive', True)} a threshold is for the negated scores, and "
            f"{score_text(threshold)} lies outside those of {account.source}.",
            f"To act on scores of {score_text(threshold)} or less, give {score_text(-threshold)}.",
        )


def in_own_scores(inputs: Sequence[Account], threshold: float | None) -> list[str]:
    """What a threshold on negated scores means for the scores that the user has."""
    if threshold is None or not any(each.negated for each in inputs):
        return []
    return [
        f"The scores were negated, so the threshold {score_text(threshold)} acts where your own "
        f"score is {score_text(0 - threshold)} or less."
    ]
