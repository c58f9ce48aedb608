"""Precision, recall and F1 at each stage of an extraction, with items as the unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crywolf.audit.extraction_pool import FLAGGED
from crywolf.audit.span_matching import Tally
from crywolf.audit.totals import Resampled, Stratum, ratio
from crywolf.results import Estimate
from crywolf.results.arrays import Floats, Ints

_AT = {name: at for at, name in enumerate(Tally._fields)}


@dataclass(frozen=True)
class Stage:
    """The share of the model's finds that pass a stage, and of the correct ones that it finds."""

    precision: Estimate
    recall: Estimate
    f1: Estimate


class StageMeasures:
    """`tallies` has each stratum's drawn items, with None for those that have no answer.

    `typical` is the number of spans in the item of a predicted span, on average, by stratum.
    """

    def __init__(
        self,
        sizes: Ints,
        typical: Floats,
        tallies: Sequence[Sequence[Tally | None]],
        confidence: float,
        crowding: float = 1,
    ) -> None:
        seen = [
            np.array([t for t in each if t is not None], dtype=float).reshape(-1, len(_AT))
            for each in tallies
        ]
        self._unsampled = (sizes > 0) & np.array([not len(rows) for rows in seen])
        self._flagged = sizes[:FLAGGED].any()
        correct = np.concatenate(seen)[:, _AT["correct"]]
        self._positives = correct.any()
        usual = max(float(ratio(correct @ correct, correct.sum())), 1)
        strata = [
            Stratum(size, rows, len(each) - len(rows), _extremes(spans, max(usual, spans)))
            for size, spans, rows, each in zip(sizes, typical, seen, tallies, strict=True)
            if size
        ]
        # New items may be of a kind that the pool lacks: flagged, or not.
        nothing = np.zeros((0, len(_AT)))
        strata += [Stratum(0, nothing, 0, _extremes(spans, usual)) for spans in (0, 1)]
        self._resampled = Resampled(strata, confidence, crowding)

    def stage(self, hits: str, lacking: str | None = None) -> Stage:
        """`hits` is a field of `Tally`. `lacking` is why the stage cannot be measured, if so."""
        guesses, truths = ("flagged", "positive") if hits == "found" else ("predicted", "correct")
        unflagged = None if self._flagged else "the model predicts no span"
        unseen = self._unseen(None) or (None if self._positives else "no span has been marked")
        return Stage(
            self._share([hits], [guesses], lacking or unflagged or self._unseen(FLAGGED)),
            self._share([hits], [truths], lacking or unseen),
            self._share([hits, hits], [guesses, truths], lacking or unseen),
        )

    def link_accuracy(self, lacking: str | None) -> Estimate:
        """Of the predicted spans that overlap a correct one, the share with its link too."""
        unmatched = None if self._resampled.totals[_AT["span_overlap"]] else "no span is right"
        reason = lacking or self._unseen(FLAGGED) or unmatched
        return self._share(["link_overlap"], ["span_overlap"], reason)

    def _unseen(self, strata: int | None) -> str | None:
        if self._unsampled[:FLAGGED].any():
            return "too few items with predicted spans have an answer"
        if self._unsampled[:strata].any():
            return "too few items without predicted spans have an answer"
        return None

    def _share(self, tops: list[str], bottoms: list[str], reason: str | None) -> Estimate:
        if reason:
            return Estimate.undefined(reason)
        top, bottom = [_AT[name] for name in tops], [_AT[name] for name in bottoms]
        return self._resampled.estimate(
            lambda totals: np.clip(ratio(totals[top].sum(0), totals[bottom].sum(0)), 0, 1)
        )


def _extremes(predicted: float, correct: float) -> Floats:
    """Items with no correct span, with all missed, with only the links wrong, and all right."""
    flagged, k = predicted > 0, predicted
    return np.array(
        [
            Tally(flagged, 0, 0, k, 0, 0, 0, 0, 0),
            Tally(flagged, 1, flagged, k, correct, 0, 0, 0, 0),
            Tally(flagged, flagged, flagged, k, k, k, k, 0, 0),
            Tally(flagged, flagged, flagged, k, k, k, k, k, k),
        ],
        dtype=float,
    )
