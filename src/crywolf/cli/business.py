"""Commands that choose a model or a policy by the business goal, and apply it."""

from typing import Annotated

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session
from crywolf.cli.itemised import itemised
from crywolf.cli.outputs import PRINTED, Outputs, answer
from crywolf.cli.scores import AS_LABELLED, LabelledOrProject, LabelOptions, ScoreOptions, analysed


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
        tuple[float, float], Parameter(help="How much precision and recall count.", metavar="P R")
    ] = (1, 1),
    confidence: options.Confidence = 0.95,
    models: Annotated[list[str] | None, options.reading("The models to rank.", "A,B,C")] = None,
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
            models=options.names(models),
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
    out: options.Items = None,
    json: options.Json = False,
) -> None:
    """Route new scores by a policy."""
    reading = ScoreOptions(
        positive=positive, column=column, model=model, missing=missing, encoding=encoding
    )
    itemised(
        lambda: cw.Policy.load(policy).apply(scores, **reading.keywords()),
        out,
        json=json,
        inputs=[policy, scores],
    )
