"""Commands on scores and labels, from one file or from a project."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session
from crywolf.cli.costs import UNPRICED, CostOptions
from crywolf.cli.outputs import PRINTED, Outputs, answer

Labelled = Annotated[str, Parameter(help="A table with a score and a label for each item.")]
LabelledOrProject = Annotated[
    str | None,
    Parameter(help="Scores and labels: a table, folder, glob or Spark URL. Else the project."),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """How to read a file of scores."""

    positive: options.Positive = None
    column: options.Column = None
    model: options.Model = None
    missing: options.Missing = "error"
    lower_is_positive: options.LowerIsPositive = False
    encoding: options.Encoding = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as the library takes them."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        given["columns"] = options.columns(given.pop("column"))
        return {name: value for name, value in given.items() if value}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class LabelOptions(ScoreOptions):
    """How to read a file of scores and labels."""

    random_sample: options.RandomSample = False
    blank: options.Blank = None
    human_labels: options.HumanLabels = False


AS_FOUND, AS_LABELLED = ScoreOptions(), LabelOptions()


def analysed(
    name: str,
    files: Sequence[str | list[str] | None],
    reading: ScoreOptions,
    place: session.Place,
    **given: Any,
) -> Any:
    """What the library's function of this name says of the files, or with none, the project's."""
    if any(files):
        place.require_unused()
        return getattr(cw, name)(*files, **given, **reading.keywords())
    for_files = {"model": None, "missing": reading.missing != "error"}
    session.require_no_reading(**(vars(reading) | for_files))
    with session.opened(place.project) as project:
        named = {} if reading.model is None else {"model": reading.model}
        return getattr(project, name)(using=place.using, **named, **given)


def curve(
    scores: LabelledOrProject = None,
    /,
    *,
    at: Annotated[
        float | None, Parameter(help="Say what this one threshold does.", metavar="SCORE")
    ] = None,
    by: options.By = None,
    confidence: options.Confidence = 0.95,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    out: Annotated[str | None, options.output("Save every threshold, or each slice.")] = None,
    outputs: Outputs = PRINTED,
) -> None:
    """Precision and recall at every threshold.

    With --at, it prints what that one threshold does, and a report shows it
    above the curve. With --by as well, it measures that threshold on each slice.
    A list of labelled alarms, or a yes-or-no model, needs no --at for that.
    """
    if at is not None and not math.isfinite(at):
        raise cw.CrywolfError(f"--at needs a score, not {at}.", "Give one such as --at 0.5.")
    if by:
        sliced = {"by": options.names(by), "threshold": at, "confidence": confidence}
        answer(
            lambda: analysed("slices", [scores], reading, place, **sliced),
            outputs,
            inputs=place.inputs(scores),
            tables=[(out, lambda found: found.slices)],
        )
        return
    asked = {} if scores or at is None else {"at": at}

    def work() -> Any:
        found = analysed("curve", [scores], reading, place, confidence=confidence, **asked)
        if out is not None and not hasattr(found, "band"):
            raise cw.CrywolfError(
                "An audit's labels give no table of every threshold.", "Ask of one with --at."
            )
        return found

    answer(
        work,
        outputs,
        inputs=place.inputs(scores),
        tables=[(out, lambda found: found.band(every_threshold=True))],
        shown=lambda found: (
            [found.at(at), found] if at is not None and hasattr(found, "at") else [found]
        ),
    )


def threshold(
    scores: LabelledOrProject = None,
    /,
    *,
    precision: options.Precision = None,
    recall: options.Recall = None,
    confidence: options.Confidence = 0.95,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    by: options.By = None,
    prices: CostOptions = UNPRICED,
    policy: options.Policy = None,
    outputs: Outputs = PRINTED,
) -> None:
    """The best threshold whose precision or recall holds on new items, or else the cheapest.

    Give one floor or both. The labels must be of a random sample that the model
    was not trained or tuned on. Prices add the hours and money saved; with prices
    and no floor, it gives the cheapest threshold. It exits 0 whatever the verdict,
    except that --policy needs a goal that is met. For CI, use `crywolf check`.
    """
    keywords: dict[str, Any] = {"confidence": confidence, "costs": prices.costs()}
    if by and not scores:
        raise cw.CrywolfError("Here --by needs a file.", "In a project, use: crywolf check --by")
    name = "curve"
    if by or precision is not None or recall is not None or not keywords["costs"]:
        name = "threshold"
        keywords |= {"precision": precision, "recall": recall, "by": options.names(by)}
    answer(
        lambda: analysed(name, [scores], reading, place, **keywords),
        outputs,
        inputs=place.inputs(scores),
        policy=policy,
    )
