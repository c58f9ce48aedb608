"""The command for CI, whose exit code is its verdict."""

from typing import Annotated, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session
from crywolf.cli.outputs import Outputs, answer
from crywolf.cli.scores import AS_LABELLED, LabelOptions, analysed
from crywolf.cli.work import valued

_EXIT_CODES = {"met": 0, "not_met": 1, "undecided": 3}


def check(
    *scores: Annotated[
        str,
        Parameter(help="A table of scores and labels, or one for each period. Else the project."),
    ],
    threshold: Annotated[
        float | None, valued("The threshold to check. A yes-or-no model needs none.", "SCORE")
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
    out: Annotated[str | None, options.output("With --by or --over, save each slice.")] = None,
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

    With no file and no options, it gives the verdict of the latest audit.
    """
    asked: dict[str, Any] = {"threshold": threshold, "precision": precision, "recall": recall}
    asked |= {} if confidence is None else {"confidence": confidence}
    if items is not None:
        if not scores:
            raise cw.CrywolfError("--items needs a file to check.", "A project has its own items.")
        asked["items"] = items
    if over or len(scores) > 1:
        name, asked = "watch", {**asked, "by": options.names(by), "over": over}
    elif by and precision is None and recall is None:
        raise cw.CrywolfError(
            "There is no goal to check the slices against.",
            "Give --precision, --recall or both. To only measure them, use: crywolf curve --by",
        )
    elif by:
        name, asked = "slices", {**asked, "by": options.names(by)}
    elif out or items:
        raise cw.CrywolfError("--out and --items are for slices or periods.", "Add --by or --over.")
    else:
        name = "check"
    tables = list(scores) if len(scores) > 1 else next(iter(scores), None)
    found = answer(
        lambda: analysed(name, [tables], reading, place, **asked),
        Outputs(json=json, report=report),
        inputs=[*scores, items] if scores else place.inputs(None),
        tables=[(out, lambda found: found.periods if name == "watch" else found.slices)],
    )
    return _EXIT_CODES[found.verdict]
