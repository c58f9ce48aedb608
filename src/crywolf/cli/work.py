"""Commands that plan a project's labelling."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from dataclasses import replace as changed
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal
from crywolf.cli.outputs import itemised, show
from crywolf.errors import listing
from crywolf.jobs.design import (
    FLOORS,
    AuditDesign,
    BlindStudyDesign,
    ClassAuditDesign,
    ComparisonDesign,
    Design,
    ExtractionDesign,
    Flag,
    PairDesign,
    RulesAuditDesign,
    RulesStudyDesign,
    StudyDesign,
)
from crywolf.jobs.typed import floors

if TYPE_CHECKING:
    from crywolf.project.project import Project
    from crywolf.project.status import Status
    from crywolf.raters.rerating import HistorySize
    from crywolf.raters.study import StudySize

COMPARING = Group("Comparing two models", sort_key=0)
ADVISING = Group("Advice on the size", sort_key=0)
_TYPES: dict[str, Any] = {"SHARE": float, "SCORE": float, "N": int, "FIELD": str}
_TYPES |= {"TEXT": list[str], "WORDS": options.Names, FLOORS: options.Pairs}


def valued(about: str, metavar: str, *groups: Group) -> Parameter:
    return _grouped(groups, help=about, metavar=metavar)


def switch(about: str, *groups: Group) -> Parameter:
    return _grouped(groups, help=about, show_default=False)


def _grouped(groups: tuple[Group, ...], **settings: Any) -> Parameter:
    """An option that is put in no group at all is in no panel of the help."""
    return Parameter(**settings, group=groups) if groups else Parameter(**settings)


@Parameter(name="*")
class DesignFlags:
    """A command's option group, made of the flags that the designs it is `of` declare.

    Only those that all designs share have a default here. Any other is None or False unless it is
    given, since the kind of job may have no use for it.
    """

    def __init_subclass__(cls, *, of: Sequence[type[Design]]) -> None:
        hints, shared = {}, fields(Design)
        for design in of:
            groups = [COMPARING] * issubclass(design, PairDesign)
            for each in sorted(fields(design), key=shared.__contains__):
                if (flag := each.metadata.get(Flag)) and each.name not in hints:
                    hints[each.name] = _hint(flag, groups)
                    unset = None if flag.takes else False
                    setattr(cls, each.name, each.default if each in shared else unset)
        cls.__annotations__ = hints
        dataclass(kw_only=True, eq=False, repr=False)(cls)


def _hint(flag: Flag, groups: Sequence[Group]) -> object:
    """What the parser needs to know of a flag."""
    if flag.takes is None:
        return Annotated[bool, switch(flag.about, *groups)]
    kind = Literal[tuple(flag.choices)] if flag.choices else _TYPES[flag.takes]
    share = options.fraction(flag.about) if flag.takes == "SHARE" else None
    named = flag.name and Parameter(name=flag.name)
    return Annotated[kind | None, valued(flag.about, flag.takes, *groups), share, named]


class AuditFlags(
    DesignFlags,
    of=[RulesAuditDesign, AuditDesign, ClassAuditDesign, ExtractionDesign, ComparisonDesign],
):
    """What an audit or a comparison is to find out."""


class StudyFlags(DesignFlags, of=[BlindStudyDesign, StudyDesign, RulesStudyDesign]):
    """What a study draws."""


_AN_AUDIT, _A_STUDY = AuditFlags(), StudyFlags()
Name = Annotated[str | None, valued("What to call it.", "NAME")]
Model = Annotated[str | None, valued("The model, in a project of several.", "NAME")]
Adjudicator = Annotated[str | None, valued("Who settles the raters' disagreements.", "RATER")]
RateAgain = Annotated[
    float | None, options.fraction("Have a random share rated again, and report against the panel.")
]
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
        options.refuse("is for a project, not a file", replace=replace)
        return cw.split(items, columns=options.columns(column), **options.chosen(**rule))

    itemised(work, out, json=json, inputs=place.inputs(items))
    if items is None:
        with session.opened(project) as opened:
            session.tell_next(opened.next_step())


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
    design: AuditFlags = _AN_AUDIT,
    per_class: Annotated[bool, switch("A threshold for each class that the model picks.")] = False,
    model: Model = None,
    likely: Likely = None,
    likely_model: Annotated[
        options.Choice,
        valued("A second model, or a field of scores, that steers the search for misses.", "NAME"),
    ] = None,
    likely_field: Annotated[
        options.Choice, valued("A yes-or-no field that marks likely positives.", "FIELD")
    ] = None,
    overlap: Annotated[int, valued("How many raters answer each item.", "N")] = 1,
    rate_again: RateAgain = None,
    adjudicator: Adjudicator = None,
    fresh: Annotated[bool, switch("Ask again where the project has a blind label.")] = False,
    reuse_all: Annotated[
        bool, switch("Use past decisions as labels too. The score must not have swayed them.")
    ] = False,
    against: Annotated[str | None, valued("The model to compare with.", "NAME", COMPARING)] = None,
    against_threshold: Annotated[
        float | None, valued("Its threshold, if not the same.", "SCORE", COMPARING)
    ] = None,
    name: Name = None,
    column: options.Column = None,
    rule: session.Rule = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Queue the few items that find, check or measure a threshold, or compare two models.

    For a model that marks spans, raters correct its spans, and the floors are
    on those spans. A drawn item that already has a blind answer is not asked again.

    In a project of rules with no --rule, one audit finds a threshold for every
    rule, and --budget counts the items read.
    """
    flags = vars(design)
    flags = flags | {each: floors(flags[each], f"--{each}") for each in ("precision", "recall")}
    by_name = {each: each for each in (*(likely_field or ()), *(likely_model or ()))}
    with session.opened(project, rule) as opened:
        earlier = [job.name for job in opened.jobs()]
        name = opened.audit(
            pool,
            columns=options.columns(column),
            model=model,
            likely={**patterns(likely), **by_name},
            against=against,
            against_threshold=against_threshold,
            overlap=overlap,
            rate_again=rate_again or 0,
            adjudicator=adjudicator,
            reuse="all" if reuse_all and not fresh else not fresh,
            name=name,
            per_class=per_class,
            **flags,
        )
        status = begun(opened, name, earlier)
    show(status, as_json=json)


def study(
    *,
    design: StudyFlags = _A_STUDY,
    raters: Annotated[options.Names, valued("Who takes part. By default all.", "A,B,C")] = None,
    model: Model = None,
    overlap: Annotated[int, valued("With --budget, how many raters answer each item.", "N")] = 1,
    adjudicator: Adjudicator = None,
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
    rule: session.Rule = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Find how much work the model can take over, by rating a few past decisions again, blind.

    With --budget it uses the whole scored history, and you may stop early or add more. With
    --per-rater it runs the classic design, in which all rate the same items, for each rater's
    scorecard and self-consistency. With neither, it advises on the size. In a project of rules
    with no --rule, one study serves them all.
    """
    flags = vars(design)
    advising = flags["per_rater"] is None and flags["budget"] is None
    with session.opened(project, rule) as opened:
        if advising:
            aims = {each: flags[each] for each in ("tolerance", "dismiss", "expert", "confidence")}
            size = opened.study_size(
                raters=raters,
                model=model,
                margin=margin,
                consistency=consistency,
                seconds=seconds,
                **aims,
            )
        else:
            earlier = [job.name for job in opened.jobs()]
            name = opened.study(
                raters=raters,
                model=model,
                overlap=overlap,
                adjudicator=adjudicator,
                name=name,
                **flags,
            )
            status = begun(opened, name, earlier)
    show(size if advising else status, as_json=json)
    if advising:
        session.tell_next(_to_start(size))


def adjudicate(
    rater: Annotated[str, Parameter(help="The adjudicator.")],
    /,
    *,
    job: session.Job = None,
    rule: session.Rule = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Send the items on which raters disagree, now and later, to one more person."""
    with session.opened(project, rule) as opened:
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
    rate_again: RateAgain = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Carry on with a stopped audit or study, or give an audit more labels."""
    with session.opened(project) as opened:
        opened.resume(job, add_budget=add_budget, rate_again=rate_again or 0)
        show(opened.status(), as_json=json)


def begun(project: "Project", name: str, earlier: Sequence[str]) -> "Status":
    """The status, with the notes on how a job was drawn."""
    status, job = project.status(), next(job for job in project.jobs() if job.name == name)
    again = [f"The project has this job already, so {name} carries on."] * (name in earlier)
    return changed(status, notes=(*again, *job.plan.notes, *status.notes))


def _to_start(size: "StudySize | HistorySize") -> str:
    """With a model the study is for a threshold, which takes more items than measuring raters."""
    from crywolf.raters.rerating import HistorySize

    typed = shlex.join(["crywolf", *terminal.typed.get()])
    if isinstance(size, HistorySize):
        start = f"start with: {typed} --budget {size.budget}"
        return start if size.budget else "add more past decisions with: crywolf add decisions FILE"
    if size.history and size.history.budget:
        return _to_start(size.history)
    command = f"{typed} --per-rater"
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
