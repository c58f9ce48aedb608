"""Commands that plan a project's labelling."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace as changed
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal
from crywolf.cli.outputs import itemised, show
from crywolf.errors import listing

if TYPE_CHECKING:
    from crywolf.project.project import Project
    from crywolf.project.status import Status
    from crywolf.raters.study import StudySize

COMPARING = Group("Comparing two models", sort_key=0)
ADVISING = Group("Advice on the size", sort_key=0)


def valued(about: str, metavar: str, group: Group | None = None) -> Parameter:
    return Parameter(help=about, metavar=metavar, group=group)


def switch(about: str, group: Group | None = None) -> Parameter:
    return Parameter(help=about, show_default=False, group=group)


Name = Annotated[str | None, valued("What to call it.", "NAME")]
Seed = Annotated[int, valued("Another seed draws other items.", "N")]
Model = Annotated[str | None, valued("The model, in a project of several.", "NAME")]
Adjudicator = Annotated[str | None, valued("Who settles the raters' disagreements.", "RATER")]
Likely = Annotated[
    list[str] | None, valued("A pattern that marks likely positives. Repeat.", "NAME=REGEX")
]


def split(
    items: Annotated[
        str | None, Parameter(help="A table, folder, glob or Spark URL. Else the project.")
    ] = None,
    /,
    *,
    test: Annotated[
        float | None, options.fraction("The test side's share. By default 20%.")
    ] = None,
    group: Annotated[str | None, valued("The field whose groups stay together.", "FIELD")] = None,
    parent: Annotated[str | None, valued("The field with the id replied to.", "FIELD")] = None,
    seed: Annotated[int | None, valued("Another seed gives another split.", "N")] = None,
    replace: Annotated[bool, switch("Forget the project's earlier split.")] = False,
    column: options.Column = None,
    out: options.Items = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Set aside a test side that no model trains on. Run again, it places only new items."""
    rule: dict[str, Any] = {"test": test, "group": group, "parent": parent, "seed": seed}
    place = session.Place(project=project)

    def work() -> object:
        if items is None:
            session.require_no_reading(column=column)
            with session.opened(project) as opened:
                return opened.split(**rule, replace=replace)
        place.require_unused()
        if replace:
            raise cw.CrywolfError("--replace is for a project, not a file.", "Leave it out.")
        given = {name: value for name, value in rule.items() if value is not None}
        return cw.split(items, columns=options.columns(column), **given)

    itemised(work, out, json=json, inputs=place.inputs(items))


def audit(
    pool: Annotated[
        str | None,
        Parameter(
            help="Parquet or CSV files, or a Spark URL, of any size: only the drawn items are "
            "stored. Else the project's scores."
        ),
    ] = None,
    /,
    *,
    precision: options.Precision = None,
    recall: options.Recall = None,
    threshold: Annotated[float | None, valued("Measure or check this threshold.", "SCORE")] = None,
    confidence: options.Confidence = 0.95,
    budget: Annotated[int, valued("The most items to draw.", "N")] = 400,
    model: Model = None,
    only_precision: Annotated[bool, switch("Draw only items that the model acts on.")] = False,
    none_below: Annotated[float | None, valued("Assume no positive scores less.", "SCORE")] = None,
    likely: Likely = None,
    likely_field: Annotated[
        list[str] | None, valued("A yes-or-no field that marks likely positives.", "FIELD")
    ] = None,
    stage: Annotated[
        Literal["span_exact", "span_overlap", "link_exact", "link_overlap"] | None,
        valued("When a span counts as right for a verdict. By default span_exact.", "STAGE"),
    ] = None,
    overlap: Annotated[int, valued("How many raters answer each item.", "N")] = 1,
    adjudicator: Adjudicator = None,
    fresh: Annotated[bool, switch("Ask again where the project has a blind label.")] = False,
    against: Annotated[str | None, valued("The model to compare with.", "NAME", COMPARING)] = None,
    against_threshold: Annotated[
        float | None, valued("Its threshold, if not the same.", "SCORE", COMPARING)
    ] = None,
    by: Annotated[
        Literal["accuracy", "precision", "recall", "f1"] | None,
        valued("What better means. By default accuracy.", "MEASURE", COMPARING),
    ] = None,
    measure_all: Annotated[bool, switch("Estimate every measure of both.", COMPARING)] = False,
    most_missed: Annotated[
        float | None,
        options.fraction("Assume at most this share of positives where neither acts."),
        Parameter(group=COMPARING),
    ] = None,
    seed: Seed = 0,
    name: Name = None,
    column: options.Column = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Queue the few items that find, check or measure a threshold, or compare two models.

    For a model that marks spans, raters correct its spans, and the floors are
    on those spans. A drawn item that already has a blind answer is not asked again.
    """
    with session.opened(project) as opened:
        earlier = [job.name for job in opened.jobs()]
        name = opened.audit(
            pool,
            columns=options.columns(column),
            model=model,
            precision=precision,
            recall=recall,
            threshold=threshold,
            confidence=confidence,
            budget=budget,
            seed=seed,
            only_precision=only_precision,
            none_below=none_below,
            likely={**patterns(likely), **{field: field for field in likely_field or ()}},
            stage=stage,
            against=against,
            against_threshold=against_threshold,
            by=by,
            measure_all=measure_all,
            most_missed=most_missed,
            overlap=overlap,
            adjudicator=adjudicator,
            reuse=not fresh,
            name=name,
        )
        status = _begun(opened, name, earlier)
    show(status, as_json=json)


def study(
    *,
    per_rater: Annotated[
        int | None, valued("Start, with this many past items of each rater's.", "N")
    ] = None,
    raters: Annotated[list[str] | None, valued("Who takes part. By default all.", "A,B,C")] = None,
    model: Model = None,
    gold: Annotated[int | None, valued("The most gold questions. By default a tenth.", "N")] = None,
    adjudicator: Adjudicator = None,
    seed: Annotated[
        int | None, valued("By default a new one for each study, which draws other items.", "N")
    ] = None,
    name: Name = None,
    margin: Annotated[
        float, options.fraction("How closely to measure precision."), Parameter(group=ADVISING)
    ] = 0.05,
    consistency: Annotated[
        float,
        options.fraction("A guess at how often raters repeat their own answer."),
        Parameter(group=ADVISING),
    ] = 0.9,
    seconds: Annotated[float, valued("The time that one rating takes.", "N", ADVISING)] = 20,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Have the raters rate each other's past items blind. Without --per-rater, advise on it."""
    team = options.names(raters)
    with session.opened(project) as opened:
        if per_rater is None:
            size = opened.study_size(
                raters=team, model=model, margin=margin, consistency=consistency, seconds=seconds
            )
        else:
            earlier = [job.name for job in opened.jobs()]
            name = opened.study(
                per_rater,
                raters=team,
                model=model,
                gold=gold,
                adjudicator=adjudicator,
                seed=seed,
                name=name,
            )
            status = _begun(opened, name, earlier)
    show(size if per_rater is None else status, as_json=json)
    if per_rater is None:
        session.tell_next(_to_start(size))


def adjudicate(
    rater: Annotated[str, Parameter(help="The adjudicator.")],
    /,
    *,
    job: session.Job = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Send the items on which raters disagree, now and later, to one more person."""
    with session.opened(project) as opened:
        opened.adjudicate(rater, job)
        show(opened.status(), as_json=json)


def stop(
    job: session.Job = None, /, *, project: session.Location = None, json: options.Json = False
) -> None:
    """Take an audit's or study's open tasks out of the queue."""
    with session.opened(project) as opened:
        opened.stop(job)
        show(opened.status(), as_json=json)


def resume(
    job: session.Job = None,
    /,
    *,
    add_budget: Annotated[int, valued("Allow an audit or a search this many more items.", "N")] = 0,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Carry on with a stopped audit or study, or give an audit more labels."""
    with session.opened(project) as opened:
        opened.resume(job, add_budget=add_budget)
        show(opened.status(), as_json=json)


def _begun(project: "Project", name: str, earlier: Sequence[str]) -> "Status":
    """The status, with the notes on how a job was drawn."""
    status, job = project.status(), next(job for job in project.jobs() if job.name == name)
    again = [f"The project has this job already, so {name} carries on."] * (name in earlier)
    return changed(status, notes=(*again, *job.plan.notes, *status.notes))


def _to_start(size: "StudySize") -> str:
    """With a model the study is for a threshold, which takes more items than measuring raters."""
    command = shlex.join(["crywolf", *terminal.typed.get(), "--per-rater"])
    if size.auc is None or size.for_takeover is None:
        return f"to measure the raters, start with: {command} {size.per_rater}"
    return f"for a threshold, start with: {command} {max(size.per_rater, size.for_takeover)}"


def patterns(values: Sequence[str] | None) -> dict[str, re.Pattern[str]]:
    """The heuristics of `--likely`, by name."""
    found = {}
    for name, text in options.pairs(values, "--likely", "shop=amazon").items():
        try:
            found[name] = re.compile(text)
        except (re.error, RecursionError, OverflowError) as error:
            raise cw.CrywolfError(
                f"{listing([text])} is not a regular expression: {error}.",
                "Put a backslash before any bracket that is meant as it stands.",
            ) from None
    return found
