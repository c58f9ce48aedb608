"""The command for a rate by people's standard: from files, or from a project's labelling."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

import crywolf as cw
from crywolf.cli import options, session
from crywolf.cli.options import AS_LABELLED, LabelOptions
from crywolf.cli.outputs import EXIT_CODES, PRINTED, Outputs, answer, show
from crywolf.cli.work import Adjudicator, Name, RateAgain, begun, switch, valued

GATE = Group("A gate for CI", sort_key=0)
ASKING = Group("Asking a project's raters", sort_key=0)


def _bound(about: str) -> Any:
    return options.fraction(about), Parameter(group=GATE)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Question:
    """What is to be found out, of a table or in a project."""

    by: Annotated[options.Names, valued("The column of the systems to compare.", "COLUMN")] = None
    paired: Annotated[
        str | None, valued("The column of the question that they share.", "COLUMN")
    ] = None
    at_least: Annotated[float | None, *_bound("A floor on each system's rate.")] = None
    at_most: Annotated[float | None, *_bound("A ceiling on each system's rate.")] = None
    baseline: Annotated[
        str | None, valued("The system to compare the others with.", "NAME", GATE)
    ] = None
    most_drop: Annotated[float | None, *_bound("How far under the baseline a rate may be.")] = None
    most_rise: Annotated[float | None, *_bound("How far over the baseline a rate may be.")] = None
    width: Annotated[float | None, options.fraction("The width of interval to aim for.")] = None
    confidence: Annotated[float | None, options.fraction("By default 95%.")] = None
    models: Annotated[options.Names, options.reading("The judges to use.", "A,B,C")] = None
    threshold: Annotated[
        float | None, options.reading("The score from which a judge says positive.", "SCORE")
    ] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Team:
    """How a project's raters are asked."""

    budget: Annotated[
        int | None, valued("The most items to draw. By default 400.", "N", ASKING)
    ] = None
    seed: Annotated[int | None, valued("Another seed draws other items.", "N", ASKING)] = None
    overlap: Annotated[int | None, valued("How many raters answer each item.", "N", ASKING)] = None
    rate_again: Annotated[RateAgain, Parameter(group=ASKING)] = None
    adjudicator: Annotated[Adjudicator, Parameter(group=ASKING)] = None
    name: Annotated[Name, Parameter(group=ASKING)] = None


_A_QUESTION, _A_TEAM = Question(), Team()


def prevalence(
    table: Annotated[
        str | None, Parameter(help="Every item with its judges' answers. Else the project.")
    ] = None,
    labels: Annotated[
        str | None, Parameter(help="People's labels, if they are in a table of their own.")
    ] = None,
    /,
    *,
    question: Question = _A_QUESTION,
    scale: Annotated[
        tuple[float, float] | None, valued("Give the mean grade, on this scale.", "LOW HIGH")
    ] = None,
    ask: Annotated[bool, switch("Queue the few items that settle this.", ASKING)] = False,
    team: Team = _A_TEAM,
    reading: LabelOptions = AS_LABELLED,
    place: session.Place = session.HERE,
    out: Annotated[str | None, options.output("Save each system's figures.")] = None,
    outputs: Outputs = PRINTED,
) -> int:
    """The pass rate by people's standard, from a judge on every item and labels on a few.

    With --by, it corrects each system with its own labels and compares them.
    With a goal it exits 0 if that is met, 1 if not, and 3 if undecided.

    With --ask, the project's raters label until the answer is clear; a table
    that is named is first added to the project. With no table and no options,
    it gives the answer of the latest such audit.
    """
    asked, staffed = options.chosen(**vars(question)), options.chosen(**vars(team))
    if ask:
        for_files = {"scale": scale, "out": out, "report": outputs.report, "chart": outputs.chart}
        options.refuse("has no use with --ask", **for_files, using=place.using)
        if labels is not None:
            raise cw.CrywolfError("--ask takes no labels.", "Add them with: crywolf add ratings")
        with session.opened(place.project, place.rule) as project:
            earlier = [job.name for job in project.jobs()]
            name = project.prevalence_audit(table, **asked, **staffed, **reading.keywords())
            status = begun(project, name, earlier)
        show(status, as_json=outputs.json)
        return 0
    options.refuse("needs --ask", **staffed)

    def work() -> Any:
        if table is not None:
            place.require_unused()
            return cw.prevalence(table, labels=labels, scale=scale, **asked, **reading.keywords())
        session.require_no_reading(scale=scale, **reading.keywords() | {"missing": None})
        with session.opened(place.project, place.rule) as project:
            return project.prevalence(using=place.using, **asked)

    inputs, tables = [*place.inputs(table), labels], [(out, lambda found: found.slices)]
    return EXIT_CODES[answer(work, outputs, inputs=inputs, tables=tables).verdict]
