"""The command that searches a project for a rare class, or replays a labelled file."""

from dataclasses import replace
from typing import Annotated, Any

from cyclopts import Group, Parameter

import crywolf as cw
from crywolf.cli import options, session
from crywolf.cli.options import chosen, refuse
from crywolf.cli.outputs import PRINTED, Outputs, answer
from crywolf.cli.work import Adjudicator, DesignFlags, Name, switch, valued
from crywolf.jobs.design import SearchDesign, Strategy

SIMULATING = Group("Replaying a labelled file", sort_key=0)


class SearchFlags(DesignFlags, of=[SearchDesign]):
    """What a search looks for, and how."""


_A_SEARCH = SearchFlags()


def search(
    file: Annotated[str | None, Parameter(help="With --simulate: a table with labels.")] = None,
    /,
    *,
    design: SearchFlags = _A_SEARCH,
    embedding_model: Annotated[
        str | None, valued("Embed with this ONNX model, from the hub or a folder.", "NAME")
    ] = None,
    strategy: Annotated[
        list[Strategy] | None,
        valued("How to pick: by default mix. A replay takes several.", "NAME"),
        options.COMMAS,
    ] = None,
    overlap: Annotated[int | None, valued("How many raters answer each item.", "N")] = None,
    adjudicator: Adjudicator = None,
    fresh: Annotated[bool, switch("Ignore the labels that the project has.")] = False,
    name: Name = None,
    simulate: Annotated[bool, switch("Compare the strategies on the file.", SIMULATING)] = False,
    runs: Annotated[int | None, valued("Runs of each. By default 3.", "N", SIMULATING)] = None,
    use: Annotated[
        options.Names, options.reading("The columns or fields to learn from.", "A,B,C")
    ] = None,
    positive: options.Positive = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    out: Annotated[str | None, options.output("Save the finds, or a replay's curves.")] = None,
    rule: session.Rule = None,
    project: session.Location = None,
    outputs: Outputs = PRINTED,
) -> None:
    """Find nearly all of a rare class, and know when to stop. Run it again to see the finds.

    It starts a search of the project's items, which `crywolf serve` hands to the raters. It learns
    from the items' texts, or else their fields, and starts from any labels that the project has.
    With FILE and --simulate it needs no project, and compares the strategies on known labels.
    """
    shared = chosen(**vars(design), use=use) | chosen(embeddings=embedding_model)
    team = chosen(overlap=overlap, adjudicator=adjudicator)
    if bool(file) != simulate:
        raise cw.CrywolfError(
            "A file is for --simulate, and --simulate needs a file with labels.",
            "Replay one with: crywolf search FILE --simulate. To search unlabelled items, put "
            "them in a project with: crywolf init, then: crywolf add items FILE",
        )
    if file:
        refuse(
            "is for a project, not a replay",
            **team,
            fresh=fresh,
            name=name,
            project=project,
            rule=rule,
        )
        shared |= chosen(strategies=strategy, runs=runs, positive=positive, encoding=encoding)
        answer(
            lambda: cw.simulate_search(file, columns=options.columns(column), **shared),
            outputs,
            inputs=[file],
            tables=[(out, lambda found: found.curves)],
        )
        return
    session.require_no_reading(positive=positive, column=column)
    refuse("is for --simulate", runs=runs, encoding=encoding)
    if strategy and len(strategy) > 1:
        raise cw.CrywolfError("A search has one strategy.", "Compare several with --simulate.")
    shared |= team | chosen(strategy=strategy and strategy[0]) | ({"reuse": False} if fresh else {})
    answer(
        lambda: _in_project(project, rule, name, shared),
        outputs,
        inputs=[session.file_of(project)],
        tables=[(out, lambda found: found.with_texts())],
    )


def _in_project(
    location: str | None, rule: str | None, name: str | None, given: dict[str, Any]
) -> Any:
    """With nothing new to ask for, the search that is there already."""
    with session.opened(location, rule) as opened:
        searches = [job for job in opened.jobs() if isinstance(job.plan.design, SearchDesign)]
        same = [job for job in searches if name is None or job.name.lower() == name.lower()]
        if same and not given:
            return opened.results(same[-1].name)[0]
        asked = SearchDesign.among(given), given.get("overlap", 1), "reuse" not in given
        running = [job for job in searches if not (job.closed or job.drained)]
        for job in running:
            if job in same and (job.plan.design, job.plan.overlap, job.plan.reuse) == asked:
                return opened.results(job.name)[0]
        if running:
            raise cw.CrywolfError(
                f"{running[-1].name} is still running, and raters would see many items twice.",
                f"To see it, give no options. To start another, first run: crywolf stop "
                f"{running[-1].name}",
            )
        name = opened.search(name=name, **given)
        found = opened.results(name)[0]
    start = f"{name} has begun. Have the raters answer with: crywolf serve"
    return replace(found, notes=(*found.notes, start))
