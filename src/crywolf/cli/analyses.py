"""Commands on scores and labels, from one file or from a project."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session
from crywolf.cli.options import AS_LABELLED, UNPRICED, CostOptions, LabelOptions, ScoreOptions
from crywolf.cli.outputs import EXIT_CODES, PRINTED, Outputs, answer, itemised
from crywolf.cli.work import valued

LabelledOrProject = Annotated[
    str | None,
    Parameter(help="Scores and labels: a table, folder, glob or Spark URL. Else the project."),
]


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
    with session.opened(place.project, place.rule) as project:
        named = {} if reading.model is None else {"model": reading.model}
        return getattr(project, name)(using=place.using, **named, **given)


def describe(
    file: Annotated[str, Parameter(help="A table, folder, glob or Spark URL.")],
    /,
    *,
    reading: LabelOptions = AS_LABELLED,
    out: Annotated[str | None, options.output("Save the table as it was read.")] = None,
    outputs: Outputs = PRINTED,
) -> None:
    """How crywolf reads a file, and the commands that it can answer.

    Lists each column's role and anything in doubt. The commands are ready to
    paste; where the file can be read in several ways, there is one for each.
    """
    tables = [(out, lambda found: found.table)]
    answer(lambda: cw.describe(file, **reading.keywords()), outputs, inputs=[file], tables=tables)


def curve(
    scores: LabelledOrProject = None,
    /,
    *,
    at: Annotated[float | None, valued("Say what this one threshold does.", "SCORE")] = None,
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
        sliced = {"by": by, "threshold": at, "confidence": confidence}
        answer(
            lambda: analysed("slices", [scores], reading, place, **sliced),
            outputs,
            inputs=place.inputs(scores),
            tables=[(out, lambda found: found.slices)],
        )
        return
    asked = {} if scores or at is None else {"at": at}
    answer(
        lambda: analysed("curve", [scores], reading, place, confidence=confidence, **asked),
        outputs,
        inputs=place.inputs(scores),
        tables=[(out, lambda found: found.band(every_threshold=True))],
        shown=lambda found: [found if at is None else found.at(at)],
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
    name = "curve"
    if by or precision is not None or recall is not None or not keywords["costs"]:
        name = "threshold"
        keywords |= {"precision": precision, "recall": recall, "by": by}
    answer(
        lambda: analysed(name, [scores], reading, place, **keywords),
        outputs,
        inputs=place.inputs(scores),
        policy=policy,
    )


def check(
    *scores: Annotated[
        str,
        Parameter(help="A table of scores and labels, or one for each period. Else the project."),
    ],
    threshold: Annotated[
        float | None, valued("The threshold to check. A yes-or-no model needs none.", "SCORE")
    ] = None,
    policy: Annotated[
        str | None, valued("A policy to check, with its own thresholds and floors.", "FILE")
    ] = None,
    precision: options.Precision = None,
    recall: options.Recall = None,
    confidence: Annotated[float | None, options.fraction("By default 95%.")] = None,
    by: options.By = None,
    over: Annotated[
        str | None, valued("Watch for a fall over the periods in this column.", "COLUMN")
    ] = None,
    items: Annotated[
        str | None, valued("A table of the items that has the --by or --over column.", "FILE")
    ] = None,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    out: Annotated[str | None, options.output("Save each slice, period or promise.")] = None,
    json: options.Json = False,
    report: options.Report = None,
) -> int:
    """For CI: does this threshold meet the goal? Exits 0 if so, 1 if not, 3 if undecided.

    With --by, each slice (such as a rule) gets a verdict, and all share one
    risk of a wrong one. It exits 1 if any slice fails, naming each, and 0 only
    if all are shown to meet the goal. With --over, or a file for each period,
    it watches for a fall and is safe to run after every period. A table with no
    scores is a list of labelled alarms. To measure slices with no goal, use
    `crywolf curve --by`.

    With --policy, it tests every promise of a saved policy on new labels, also
    --over periods, and names each rule or class that fell short.

    With no file and no options, it gives the verdict of the latest audit.
    """
    asked: dict[str, Any] = {"threshold": threshold, "precision": precision, "recall": recall}
    asked |= {} if confidence is None else {"confidence": confidence}
    if items is not None:
        if not scores:
            raise cw.CrywolfError("--items needs a file to check.", "A project has its own items.")
        asked["items"] = items
    if policy is not None:
        if by or items:
            raise cw.CrywolfError(
                "--policy checks new labels in the policy's own slices.",
                "Leave out --by and --items.",
            )
        name, asked = "check", {**asked, "policy": policy, "over": over}
    elif over or len(scores) > 1:
        name, asked = "watch", {**asked, "by": by, "over": over}
    elif by and precision is None and recall is None:
        raise cw.CrywolfError(
            "There is no goal to check the slices against.",
            "Give --precision, --recall or both. To only measure them, use: crywolf curve --by",
        )
    elif by:
        name, asked = "slices", {**asked, "by": by}
    elif out or items:
        raise cw.CrywolfError("--out and --items are for slices or periods.", "Add --by or --over.")
    else:
        name = "check"
    tables = list(scores) if len(scores) > 1 else next(iter(scores), None)
    found = answer(
        lambda: analysed(name, [tables], reading, place, **asked),
        Outputs(json=json, report=report),
        inputs=[*scores, items, policy] if scores else [*place.inputs(None), policy],
        tables=[(out, _rows_checked)],
    )
    return EXIT_CODES[found.verdict]


def _rows_checked(found: Any) -> Any:
    frames = (getattr(found, name, None) for name in ("promises", "periods", "slices"))
    if (frame := next((each for each in frames if each is not None), None)) is None:
        raise cw.CrywolfError("This policy has one promise, so there are no rows.", "Drop --out.")
    return frame


def rank(
    scores: Annotated[
        str | None,
        Parameter(help="A table of labels, with a column for each model. Else the project."),
    ] = None,
    /,
    *,
    precision: options.Precision = None,
    recall: options.Recall = None,
    weights: Annotated[
        tuple[float, float], valued("How much precision and recall count.", "P R")
    ] = (1, 1),
    confidence: options.Confidence = 0.95,
    models: Annotated[options.Names, options.reading("The models to rank.", "A,B,C")] = None,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    out: Annotated[str | None, options.output("Save the leaderboard.")] = None,
    policy: options.Policy = None,
    outputs: Outputs = PRINTED,
) -> None:
    """Many models, best first by how well each meets a goal.

    The table has a label column and a column of scores for each model, or the
    columns item, model, score and label. Use items that no model was trained or
    tuned on. Models are ordered by bounded F1, and each gets a verdict that
    survives picking the best. --policy saves the best one that meets the goal.
    """
    answer(
        lambda: analysed(
            "rank",
            [scores],
            reading,
            place,
            precision=precision,
            recall=recall,
            weights=weights,
            confidence=confidence,
            models=models,
        ),
        outputs,
        inputs=place.inputs(scores),
        tables=[(out, lambda found: found.models)],
        policy=policy,
    )


def band(
    scores: LabelledOrProject = None,
    /,
    *,
    precision: options.Precision = None,
    recall: Annotated[
        float | None, options.fraction("Floor on the positives that are not rejected.")
    ] = None,
    reject_precision: Annotated[
        float | None, options.fraction("Floor on the rejected items that are really negative.")
    ] = None,
    capacity: Annotated[float | None, options.cost("Reviews that people can do.", "N")] = None,
    volume: options.Volume = None,
    false_alarm_cost: Annotated[float, options.FALSE_ALARM_COST] = 1,
    miss_cost: Annotated[float, options.MISS_COST] = 1,
    confidence: options.Confidence = 0.95,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    policy: options.Policy = None,
    outputs: Outputs = PRINTED,
) -> None:
    """Two thresholds: act above one, reject below the other, and review in between.

    Give --precision for what the model acts on, with --recall or
    --reject-precision for what it rejects, to get the narrowest band that keeps
    both. Or give --capacity and --volume, to get the band that people have time
    for whose errors cost least. Floors come before the capacity.
    """
    answer(
        lambda: analysed(
            "band",
            [scores],
            reading,
            place,
            precision=precision,
            recall=recall,
            reject_precision=reject_precision,
            capacity=capacity,
            volume=volume,
            false_alarm_cost=false_alarm_cost,
            miss_cost=miss_cost,
            confidence=confidence,
        ),
        outputs,
        inputs=place.inputs(scores),
        policy=policy,
    )


def apply(
    policy: Annotated[str, Parameter(help="A policy written with --policy.")],
    scores: Annotated[
        str, Parameter(help="New items' scores: a table, folder, glob or Spark URL.")
    ],
    /,
    *,
    positive: options.Positive = None,
    column: options.Column = None,
    model: options.Model = None,
    missing: options.Missing = "review",
    encoding: options.Encoding = None,
    extract: options.Extract = None,
    out: options.Items = None,
    json: options.Json = False,
) -> None:
    """Route new scores by a policy, saying which rules fired or which class was accepted."""
    reading = ScoreOptions(
        positive=positive,
        column=column,
        model=model,
        missing=missing,
        encoding=encoding,
        extract=extract,
    )
    itemised(
        lambda: cw.Policy.load(policy).apply(scores, **reading.keywords()),
        out,
        json=json,
        inputs=[policy, scores],
    )
