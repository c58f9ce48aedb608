"""Where a project stands, and what to do next."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from sqlalchemy import Connection, select

from crywolf.errors import CrywolfError, listing
from crywolf.jobs.design import StudyDesign
from crywolf.project import pools, samples
from crywolf.project.audits import ExtractionWork, SpanComparisonWork
from crywolf.project.flags import Flag, every_flag
from crywolf.project.runner import Record, Runner, named, records
from crywolf.project.settings import Settings
from crywolf.project.study import HistoryStudyWork, StudyWork
from crywolf.project.work import OUT_OF_DATE
from crywolf.results import HIDDEN, Result, Table, Verdict, frozen
from crywolf.results.words import Cell, counted, printable, whole
from crywolf.store import bulk, frames, jobs, people, rules
from crywolf.store.schema import Reason, items, raters, ratings

if TYPE_CHECKING:
    import crywolf as cw
    from crywolf.metrics.policy import Policy

Action = Literal[
    "add items",
    "add scores",
    "add rule scores",
    "add sample",
    "split",
    "audit",
    "span audit",
    "span comparison",
    "study",
    "threshold",
    "rules",
    "accept",
    "answer",
    "collect",
    "resume",
    "allow",
    "restart",
    "prices",
    "report",
]
_REPORT = "write the report with: crywolf report"
_SPAN_AUDIT = "have a sample of the spans corrected with: crywolf audit{flags}"
_COMMANDS: dict[Action, str] = {
    "add items": "add the items with: crywolf add items FILE. Or: crywolf add decisions FILE",
    "add scores": "add a model's scores with: crywolf add scores FILE. Or {or}: crywolf {instead}",
    "add rule scores": "add each rule's scores with: crywolf add scores FILE",
    "add sample": "add the labels of a random sample with: crywolf add ratings FILE "
    "--random-sample",
    "split": f"set whole threads aside with: crywolf split. Then {_SPAN_AUDIT}",
    "audit": "find a threshold with: crywolf audit{flags} --precision 0.9",
    "span audit": _SPAN_AUDIT,
    "span comparison": "see which model is better with: crywolf audit{flags}",
    "study": "plan a blind study of the raters and the model with: crywolf study{flags}",
    "threshold": "find a threshold with: crywolf threshold{flags} --precision 0.9",
    "rules": "find each rule's threshold with: crywolf rules --precision 0.9",
    "accept": "see what can be accepted unread with: crywolf accept{flags}",
    "answer": "have the raters answer: crywolf serve. Or: crywolf export --batch {file}",
    "collect": "bring the filled-in batches back with: crywolf add ratings FILE-OR-FOLDER",
    "resume": "carry on with: crywolf resume {job}",
    "allow": "allow more labels with: crywolf resume {job} --add-budget {labels}",
    "restart": "{job} is out of date, so start it again. Its labels are reused.",
    "prices": f"{_REPORT}. For a saving in it, first give your prices: crywolf settings --volume N "
    "--per month --review-cost MONEY",
    "report": _REPORT,
}
_INSTEAD = {"study": "measure the raters alone", "search": "look for a rare class without one"}


@dataclass(frozen=True)
class Step:
    """The one thing most worth doing. The terminal words it as a command, the page as a control.

    >>> Step("allow", {"job": "audit-1", "labels": 40}).as_command()
    'allow more labels with: crywolf resume audit-1 --add-budget 40'
    """

    action: Action
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def as_command(self) -> str:
        given = {name: shlex.quote(str(value)) for name, value in self.arguments.items()}
        flags = (
            f" --{name} {given[name]}" for name in ("model", "against", "rule") if name in given
        )
        worded = {"flags": "".join(flags), "or": _INSTEAD.get(given.get("instead", ""))}
        return _COMMANDS[self.action].format_map(given | worded)


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """`state` is "running", "finished" or "stopped".

    Raters have given `answered` answers, and `waiting` more are queued, of which `away` are in
    exported batches. `awaited` counts each rater's own waiting tasks. `planned` is the most that it
    may ask for, or `exactly` what it will.

    `answer` and `advice` are the `to_dict` of its result so far and of its advice on
    stopping; each has a `summary` in sentences. `saving` is what its promised threshold saves, and
    `panel` its first figure against a panel of raters, where items are rated again. `course` says
    why a running job goes on, `outlook` what more labels would do, and `step` what to do about it.
    """

    name: str
    kind: str
    rule: str | None
    model: str | None
    state: str
    answered: int
    waiting: int
    away: int
    awaited: dict[str, int]
    planned: int
    exactly: bool = field(metadata=HIDDEN)
    answer: dict[str, Any] | None = None
    saving: str | None = None
    panel: str | None = None
    advice: dict[str, Any] | None = None
    course: str | None = None
    outlook: str | None = None
    has_policy: bool = False
    step: Step | None = None

    @property
    def changes(self) -> list[str]:
        """Its notes on how the project has changed since it began."""
        return [
            note for note in (self.answer or {}).get("notes", ()) if note.startswith(OUT_OF_DATE)
        ]

    @property
    def is_finished(self) -> bool:
        return self.state == "finished"

    @property
    def is_away(self) -> bool:
        """Whether all that it waits for is in exported batches."""
        return bool(self.away) and self.away == self.waiting

    @classmethod
    def of(cls, connection: Connection, job: Record) -> Self:
        """Its progress alone, which takes no statistics."""
        answered, waiting, away = jobs.tally(connection, job.id)
        finished = job.drained and not waiting
        return cls(
            name=job.name,
            kind=job.kind,
            rule=job.plan.rule,
            model=job.plan.model,
            state="finished" if finished else "stopped" if job.closed else "running",
            answered=answered,
            waiting=0 if job.closed else waiting,
            away=0 if job.closed else away,
            awaited=jobs.awaited(connection, job.id),
            planned=max(job.plan.budget * job.plan.overlap, answered + waiting),
            exactly=job.type.by_rater,
        )

    def sentences(self) -> list[str]:
        of = f"{self.answered:,} of {'at most ' * (not self.exactly)}{self.planned:,} answers"
        about = "" if self.rule is None else f", on {listing([self.rule])},"
        lead = [f"{self.name}{about} is {self.state}, with {of}."]
        if self.awaited:
            each = (f"{name} ({number:,})" for name, number in self.awaited.items())
            lead.append(f"Yet to answer: {', '.join(each)}.")
        if self.away:
            lead.append(f"Out in batches: {counted(self.away, 'task')}.")
        if self.answer is None or not (self.is_finished or self.answered):
            return lead
        when = f"{OUT_OF_DATE}: " if self.changes else "So far: " * (self.state == "running")
        first = f"{when}{self.answer['summary'][0]}"
        return [*lead, first, *filter(None, [self.panel, self.saving, self.course, self.outlook])]


@dataclass(frozen=True, kw_only=True)
class Member:
    """A rater's work on tasks. `seconds` is their mean time; `linked` says that a link works."""

    name: str
    linked: bool
    answers: int
    skips: int
    flags: int
    seconds: float | None


@frozen
class Team(Result):
    """Everyone who has rated or been invited, and their flags: the open ones, then the latest."""

    title: ClassVar[str] = "The team"

    members: tuple[Member, ...]
    flags: tuple[Flag, ...]

    @classmethod
    def read(cls, connection: Connection) -> Self:
        work, idle = (
            jobs.by_rater(connection),
            {"answers": 0, "skips": 0, "flags": 0, "seconds": None},
        )
        return cls(
            members=tuple(
                Member(name=row.name, linked=bool(row.linked), **work.get(row.id, idle))
                for row in people.everyone(connection)
            ),
            flags=tuple(every_flag(connection)),
        )

    def sentences(self) -> list[str]:
        linked = sum(member.linked for member in self.members)
        return [f"The project has {counted(len(self.members), 'rater')}, {linked:,} with a link."]

    def tables(self) -> list[Table]:
        people = [
            (
                member.name,
                "yes" if member.linked else "no",
                *(whole(number) for number in (member.answers, member.skips, member.flags)),
                "" if member.seconds is None else Cell(f"{member.seconds:.1f}", member.seconds),
            )
            for member in sorted(self.members, key=lambda m: (-m.answers, not m.linked))
        ]
        notes = [
            (f.item, f.job, f.rater, f.answer, f.note or "", f.handled or "") for f in self.flags
        ]
        tables = [
            Table("Raters", ("Rater", "Link", "Answers", "Skips", "Flags", "Seconds each"), people),
            Table("Flags and notes", ("Item", "Job", "Rater", "Answer", "Note", "Handled"), notes),
        ]
        return [table for table in tables if table.rows]

    def method(self) -> list[str]:
        return ["Answers are those to the project's own tasks. Imported history is not counted."]


@frozen
class Status(Result):
    """`ratings` counts live ones, imported or not; `sample` those imported as a random sample.

    `flags` counts the open ones. `next_step` is the `step` as a command.
    """

    title: ClassVar[str] = "Where the project stands"

    items: int
    raters: int
    ratings: int
    sample: int
    flags: int
    models: tuple[str, ...]
    classes: tuple[str, ...]
    rules: tuple[str, ...]
    test_items: int | None
    jobs: tuple[JobStatus, ...]
    step: Step
    next_step: str

    def sentences(self) -> list[str]:
        size = f"The project has {counted(self.items, 'item')}"
        size += "" if self.test_items is None else f" ({self.test_items:,} on the test side)"
        size += f", {counted(self.ratings, 'rating')} and {counted(self.raters, 'rater')}."
        return [
            size,
            *([f"Rules: {listing(self.rules, most=20)}."] if self.rules else []),
            *([f"Models: {listing(self.models, most=20)}."] if len(self.models) > 1 else []),
            *(sentence for job in self.jobs for sentence in job.sentences()),
            *([f"Flags and notes: {self.flags:,}. See: crywolf team"] if self.flags else []),
            f"Next: {self.next_step}",
        ]

    def as_text(self) -> str:
        """The next step is on one line, so that its command can be copied."""
        so_far = super().as_text().rpartition("\nNext: ")[0]
        return f"{so_far}\nNext: {printable(self.next_step)}"

    def tables(self) -> list[Table]:
        return []

    def method(self) -> list[str]:
        return ["A rating that was edited or undone is kept in the project, and not counted here."]


def of_project(runner: Runner) -> Status:
    each = tuple(_with_answer(runner, job.name) for job in runner.latest()[::-1])
    with runner.database.reading() as connection:
        live, sample = bulk.count_live(connection)
        sides = frames.read(connection, frames.SPLIT, columns=["side"])
        return Status(
            items=bulk.count(connection, items),
            raters=bulk.count(connection, raters),
            ratings=live,
            sample=sample,
            flags=sum(flag.handled is None for flag in every_flag(connection)),
            models=tuple(sorted({m for own in _models(connection).values() for m in own})),
            classes=Settings.read(connection).classes,
            rules=Settings.read(connection).rules,
            test_items=None if sides is None else int((sides["side"] == pools.TEST).sum()),
            jobs=each,
            step=(step := _step(connection, each)),
            next_step=step.as_command(),
            notes=tuple(f"{job.name}: {note}" for job in each for note in job.changes),
        )


def _models(connection: Connection) -> dict[str | None, list[str]]:
    """The models of each rule, or of the project's one question."""
    found = {}
    for rule in Settings.read(connection).rules or [rules.rule_of(connection)]:
        with rules.through(connection, rule):
            found[rule] = pools.models(connection)
    return found


def _progress(runner: Runner) -> list[JobStatus]:
    with runner.database.reading() as connection:
        return [JobStatus.of(connection, job) for job in records(connection)]


def next_step(runner: Runner) -> str:
    """It works out an answer only where that could call for more labels."""
    if (each := _progress(runner)) and not any(job.waiting for job in each):
        runner.refill()  # Answers may have led to more tasks.
        if not (each := _progress(runner))[-1].exactly:
            each[-1] = _with_answer(runner, each[-1].name)
    with runner.database.reading() as connection:
        return _step(connection, each).as_command()


def _with_answer(runner: Runner, name: str) -> JobStatus:
    with runner.opened(name) as work:
        answer, advice = next(work.results(), None), work.advice()
        savings = getattr(answer, "savings", None)
        sure = savings and savings.at.keys() & {"safe", "promised"}
        with runner.database.reading() as connection:
            progress = JobStatus.of(connection, named(connection, name))
        goes_on = progress.state == "running" and advice and advice.go_on
        job = replace(
            progress,
            answer=None if answer is None else work.cautioned(answer).to_dict(),
            saving=savings.sentences()[0] if savings and sure else None,
            panel=panel.sentences()[0] if (panel := work.panel()) else None,
            advice=None if advice is None else advice.to_dict(),
            course=advice.course() if advice and goes_on else None,
            outlook=advice.outlook() if advice and (goes_on or progress.is_finished) else None,
            has_policy=_has_policy(answer),
        )
    with runner.database.reading() as connection:
        return replace(job, step=_step_of(connection, job))


def for_report(project: "cw.Project", runner: Runner, job: str | None) -> list[Result]:
    """Each job's results with its progress. With no job, whatever the imported labels allow."""
    progress = {each.name.lower(): each.sentences()[0] for each in _progress(runner)}
    names, asked = [*progress][::-1] if job is None else [job], runner.settings.rules
    found = [
        replace(result, progress=progress[name.lower()])
        for name in names
        for result in runner.results(name)
    ]
    if not names:
        curves = (project.through(rule).curve for rule in asked or [None])
        tries: list[Any] = [project.parity, *curves, project.assess_raters]
        for analysis in tries:
            with suppress(CrywolfError):
                found.append(analysis())
    elif job is None and len(asked) > 1:
        with suppress(CrywolfError):  # No audit has sought a threshold.
            found.insert(0, project.rules())
    return found or [of_project(runner)]


def policy_of(answer: Result | None) -> "Policy":
    """A job's promised thresholds, or an error that says why it has none."""
    from crywolf.metrics.policy import no_policy

    if answer is None or not hasattr(answer, "policy"):
        raise no_policy("This job promises no threshold.")
    found: Policy = answer.policy()
    return found


def _has_policy(answer: Result | None) -> bool:
    try:
        policy_of(answer)
    except CrywolfError:
        return False
    return True


def _step(connection: Connection, each: Sequence[JobStatus]) -> Step:
    """That of the latest job that raters can work on, or that is running, or else of the latest."""
    if not each:
        return _first_step(connection)
    running = [job for job in each if job.state == "running"]
    job = ([job for job in running if not job.is_away] or running or each)[-1]
    return job.step or _step_of(connection, job)


def _step_of(connection: Connection, job: JobStatus) -> Step:
    record, this = named(connection, job.name), {"job": job.name}
    if job.state == "running":
        file = {"file": record.type.batch_file}
        return Step("collect", this) if job.is_away else Step("answer", this | file)
    if job.changes:
        later = (each for each in records(connection) if each.id > record.id)
        is_redone = any((e.kind, e.plan.rule) == (job.kind, job.rule) for e in later)
        return Step("report" if is_redone else "restart", this)
    is_settled = (job.answer or {}).get("verdict") in (Verdict.MET, Verdict.NOT_MET)
    if job.state == "stopped" and not (is_settled or job.exactly):
        return Step("resume", this)
    if job.is_finished and (more := _labels_wanted(job, record)) > 0:
        return Step("allow", {**this, "labels": more})
    return _last_step(connection, record)


def _labels_wanted(job: JobStatus, record: Record) -> int:
    """How many beyond its budget would probably answer a question that is still open."""
    if job.answer is None or job.advice is None:
        return 0
    needed = job.answer.get("labels_needed")
    is_study = issubclass(record.type.design_type, StudyDesign)
    if job.answer.get("verdict") == Verdict.UNDECIDED or (is_study and not job.has_policy):
        needed = needed or job.advice["labels_needed"]
        if not needed and job.answer.get("budget_spent"):  # A search with no forecast as yet.
            needed = record.plan.budget
    return int((needed or 0) - job.advice["labels_left"])


def _last_step(connection: Connection, job: Record) -> Step:
    """After a job that has its answer."""
    if job.type in (StudyWork, HistoryStudyWork) and Settings.read(connection).costs is None:
        return Step("prices", {"job": job.name})
    others = [name for name in frames.names(connection, frames.SPANS) if name != job.plan.model]
    compared = any(each.type is SpanComparisonWork for each in records(connection))
    if job.type is ExtractionWork and others and not compared:
        return Step("span comparison", {"model": job.plan.model, "against": others[0]})
    return Step("report", {"job": job.name})


def _first_step_on_rules(connection: Connection) -> Step:
    scored = [rule for rule, own in _models(connection).items() if own]
    if not scored and bulk.has_any(connection, items):
        return Step("add rule scores")
    if scored and bulk.has_any(connection, ratings, *samples.IN_SAMPLE):
        return Step("rules")
    with rules.through(connection, (scored or Settings.read(connection).rules)[0]):
        step = _first_step(connection)
    if len(scored) > 1 and step.action in ("audit", "study"):  # One serves them all.
        return Step(step.action, {k: v for k, v in step.arguments.items() if k != "rule"})
    return step


def _first_step(connection: Connection) -> Step:
    if Settings.read(connection).rules:
        return _first_step_on_rules(connection)
    models = pools.models(connection)
    is_past = ratings.c.reason == Reason.HISTORY.value
    history = bulk.has_any(connection, ratings, is_past)
    if not bulk.has_any(connection, items):
        return Step("add items")
    if not models:
        first = select(ratings.c.rater).where(is_past).limit(1).correlate(None).scalar_subquery()
        is_team = bulk.has_any(connection, ratings, is_past, ratings.c.rater != first)
        return Step("add scores", {"instead": "study" if is_team else "search"})
    about = {"model": models[0]} if len(models) > 1 else {}
    about |= {"rule": rule} if (rule := rules.rule_of(connection)) else {}
    if models[0] in frames.names(connection, frames.SPANS):
        return Step("span audit" if frames.names(connection, frames.SPLIT) else "split", about)
    is_sampled = bulk.has_any(connection, ratings, *samples.IN_SAMPLE)
    if models[0] not in frames.names(connection, frames.SCORES):
        return Step("accept", about) if is_sampled else Step("add sample")
    return Step("threshold" if is_sampled else "study" if history else "audit", about)
