"""The command for a rate by people's standard: from files, or from a project's labelling."""

from typing import Annotated, Any

from cyclopts import Group, Parameter

import crywolf as cw
from crywolf.cli import options
from crywolf.cli.options import AS_LABELLED, LabelOptions
from crywolf.cli.outputs import PRINTED, Outputs, answer
from crywolf.cli.work import valued

GATE = Group("A gate for CI", sort_key=0)
_EXIT_CODES = {None: 0, "met": 0, "not_met": 1, "undecided": 3}


def _bound(about: str) -> Any:
    return options.fraction(about), Parameter(group=GATE)


def prevalence(
    table: Annotated[str, Parameter(help="Every item with its judges' answers, and any labels.")],
    labels: Annotated[
        str | None, Parameter(help="People's labels, if they are in a table of their own.")
    ] = None,
    /,
    *,
    by: Annotated[
        list[str] | None, valued("The column of the systems to compare.", "COLUMN")
    ] = None,
    paired: Annotated[
        str | None, valued("The column of the question that they share.", "COLUMN")
    ] = None,
    at_least: Annotated[float | None, *_bound("A floor on each system's rate.")] = None,
    at_most: Annotated[float | None, *_bound("A ceiling on each system's rate.")] = None,
    baseline: Annotated[
        str | None, valued("The system to compare the others with.", "NAME", GATE)
    ] = None,
    most_drop: Annotated[float | None, *_bound("How far under the baseline a rate may be.")] = None,
    most_rise: Annotated[float | None, *_bound("How far over the baseline a rate may be.")] = None,
    scale: Annotated[
        tuple[float, float] | None, valued("Give the mean grade, on this scale.", "LOW HIGH")
    ] = None,
    width: Annotated[float | None, options.fraction("Forecast the labels for this width.")] = None,
    confidence: options.Confidence = 0.95,
    models: Annotated[list[str] | None, options.reading("The judges' columns.", "A,B,C")] = None,
    threshold: Annotated[
        float | None, options.reading("The score from which a judge says positive.", "SCORE")
    ] = None,
    reading: LabelOptions = AS_LABELLED,
    out: Annotated[str | None, options.output("Save each system's figures.")] = None,
    outputs: Outputs = PRINTED,
) -> int:
    """The pass rate by people's standard, from a judge on every item and labels on a few.

    With --by, it corrects each system with its own labels and compares them.
    With a goal it exits 0 if that is met, 1 if not, and 3 if undecided.
    """
    found = answer(
        lambda: cw.prevalence(
            table,
            labels=labels,
            by=options.names(by),
            paired=paired,
            at_least=at_least,
            at_most=at_most,
            baseline=baseline,
            most_drop=most_drop,
            most_rise=most_rise,
            models=options.names(models),
            threshold=threshold,
            scale=scale,
            width=width,
            confidence=confidence,
            **reading.keywords(),
        ),
        outputs,
        inputs=[table, labels],
        tables=[(out, lambda found: found.slices)],
    )
    return _EXIT_CODES[found.verdict]
