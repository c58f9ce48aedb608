"""Commands for several rules, and for a model that picks one of many classes."""

from typing import Annotated, Any

from cyclopts import Parameter

from crywolf.cli import options, session
from crywolf.cli.analyses import analysed
from crywolf.cli.options import AS_LABELLED, UNPRICED, CostOptions, LabelOptions
from crywolf.cli.outputs import PRINTED, Outputs, answer
from crywolf.cli.work import switch, valued
from crywolf.jobs.typed import floors

Together = Annotated[bool, switch("Make all of the promises hold at once, with the confidence.")]


def _floor(about: str) -> Parameter:
    return valued(f"{about}, as 90% for every rule or hate=95% for one.", "[RULE=]SHARE")


def rules(
    scores: Annotated[
        str | None, Parameter(help="Each rule's scores and labels, as a table. Else the project.")
    ] = None,
    /,
    *,
    precision: Annotated[options.Pairs, _floor("Floor on precision")] = None,
    recall: Annotated[options.Pairs, _floor("Floor on recall")] = None,
    each: Annotated[
        str | None, valued("Give each value of this column thresholds of its own.", "COLUMN")
    ] = None,
    together: Together = False,
    band: Annotated[bool, switch("A review band for each rule, as in `crywolf band`.")] = False,
    reject_precision: Annotated[
        options.Pairs, _floor("With --band, floor on the rejected items that are negative")
    ] = None,
    confidence: options.Confidence = 0.95,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    prices: CostOptions = UNPRICED,
    out: Annotated[str | None, options.output("Save a row for each rule.")] = None,
    policy: options.Policy = None,
    outputs: Outputs = PRINTED,
) -> None:
    """A threshold and a verdict for each of several rules, and one policy for them all.

    The table has columns such as score_hate and label_hate; or score_hate beside
    one label that lists the rules broken; or rows of item, rule, score and label.
    For other names, give a pattern: --column 'score=risk_{rule}'. A rule with no
    floor is left out. In the policy, people decide where there is no threshold.
    Prices add the hours and money that the rules save together.
    """
    asked: dict[str, Any] = {
        "precision": floors(precision, "--precision"),
        "recall": floors(recall, "--recall"),
        "reject_precision": floors(reject_precision, "--reject-precision"),
        "each": each,
        "together": together,
        "band": band,
        "confidence": confidence,
        "costs": prices.costs(),
    }
    given = {name: value for name, value in asked.items() if value not in (None, False)}
    answer(
        lambda: analysed("rules", [scores], reading, place, **given),
        outputs,
        inputs=place.inputs(scores),
        tables=[(out, lambda found: found.rules)],
        policy=policy,
    )


def accept(
    predictions: Annotated[
        str | None, Parameter(help="A table of labels and the model's output. Else the project.")
    ] = None,
    /,
    *,
    accuracy: Annotated[
        float, options.fraction("Floor on the accuracy of what is accepted.")
    ] = 0.95,
    per_class: Annotated[bool, switch("Promise the floor in each class that is picked.")] = False,
    together: Together = False,
    confidence: options.Confidence = 0.95,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    out: Annotated[str | None, options.output("Save a row for each class.")] = None,
    policy: options.Policy = None,
    outputs: Outputs = PRINTED,
) -> None:
    """For a model that picks one of many classes: how much can be accepted unread?

    Beside the labels, the table has a column of probabilities for each class,
    such as prob_refund; or the columns prediction and confidence. It also gives
    each class's accuracy and its worst confusions.
    """
    asked: dict[str, Any] = {"accuracy": accuracy, "per_class": per_class, "together": together}
    answer(
        lambda: analysed("accept", [predictions], reading, place, confidence=confidence, **asked),
        outputs,
        inputs=place.inputs(predictions),
        tables=[(out, lambda found: found.classes)],
        policy=policy,
    )
