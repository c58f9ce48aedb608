"""Commands on one file of scores and labels."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options
from crywolf.cli.outputs import PRINTED, Outputs, answer

Labelled = Annotated[str, Parameter(help="A table with a score and a label for each item.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """How to read a file of scores."""

    positive: options.Positive = None
    column: options.Column = None
    model: options.Model = None
    missing: options.Missing = "error"

    def keywords(self) -> dict[str, Any]:
        """The same options as the library takes them."""
        return {
            "positive": self.positive,
            "columns": options.columns(self.column),
            "model": self.model,
            "missing": self.missing,
        }


AS_FOUND = ScoreOptions()


def curve(
    scores: Labelled,
    /,
    *,
    at: Annotated[
        float | None, Parameter(help="Say what this one threshold does.", metavar="SCORE")
    ] = None,
    confidence: options.Confidence = 0.95,
    reading: ScoreOptions = AS_FOUND,
    out: Annotated[str | None, options.output("Save every threshold with its intervals.")] = None,
    outputs: Outputs = PRINTED,
) -> None:
    """Precision and recall at every threshold."""
    if at is not None and not math.isfinite(at):
        raise cw.CrywolfError(f"--at needs a score, not {at}.", "Give one such as --at 0.5.")
    answer(
        lambda: cw.curve(scores, confidence=confidence, **reading.keywords()),
        outputs,
        inputs=[scores],
        tables=[(out, lambda found: found.band(every_threshold=True))],
        shown=lambda found: [found] if at is None else [found.at(at), found],
    )


def threshold(
    scores: Labelled,
    /,
    *,
    precision: options.Precision = None,
    recall: options.Recall = None,
    confidence: options.Confidence = 0.95,
    reading: ScoreOptions = AS_FOUND,
    outputs: Outputs = PRINTED,
) -> None:
    """The best threshold whose precision or recall holds on new items."""
    answer(
        lambda: cw.threshold(
            scores, precision=precision, recall=recall, confidence=confidence, **reading.keywords()
        ),
        outputs,
        inputs=[scores],
    )
