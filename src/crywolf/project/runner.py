"""The one runner of every job: it stores jobs, keeps the queue filled and takes answers in."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from itertools import count
from pkgutil import resolve_name
from types import UnionType
from typing import Any, Self, TypeVar

import polars as pl
from sqlalchemy import Connection

from crywolf.errors import CrywolfError, listing
from crywolf.project.cards import name_of
from crywolf.project.items import merge_items
from crywolf.project.settings import Settings
from crywolf.project.sharing import share
from crywolf.project.work import JobWork, Plan, Task, Work, contents, read_ballots
from crywolf.results import Result
from crywolf.store import bulk, frames, jobs, people, queue, rules
from crywolf.store.database import Database, StoreError, Turn
from crywolf.store.schema import AnyRow, Reason
from crywolf.store.schema import tasks as stored_tasks

KINDS = {
    "audit": "audits:AuditWork",
    "pool audit": "audits:OutsideAuditWork",
    "rules audit": "joint:RulesAuditWork",
    "class audit": "joint:ClassAuditWork",
    "comparison": "audits:ComparisonWork",
    "span audit": "audits:ExtractionWork",
    "span comparison": "audits:SpanComparisonWork",
    "prevalence audit": "prevalence:PrevalenceWork",
    "breach audit": "prevalence:BreachWork",
    "search": "search:SearchWork",
    "study": "study:StudyWork",
    "history study": "study:HistoryStudyWork",
    "rules study": "joint:RulesStudyWork",
    "second look": "second_looks:SecondLookWork",
    "hidden check": "second_looks:HiddenCheckWork",
}
"""The `Work` of each stored kind, by its module in this package."""
SAMPLE = "sample"
"""Stands where a job's name could, for the labels that were imported as a random sample."""
_LEAST_STOCK, _STOCK_PER_RATER = 10, 3

W = TypeVar("W", bound=Work[Any])


def work_type(kind: str) -> type[Work[Any]]:
    found: type[Work[Any]] = resolve_name(f"{__package__}.{KINDS[kind]}")
    return found


@dataclass(frozen=True, kw_only=True)
class Record:
    """A job as it is stored. It is `drained` while it has nothing more to ask."""

    id: int
    name: str
    kind: str
    plan: Plan[Any]
    revision: int
    seen: int
    drained: bool
    closed: bool

    @classmethod
    def of(cls, row: AnyRow) -> Self:
        return cls(
            id=row.id,
            name=row.name,
            kind=row.kind,
            plan=Plan.load(work_type(row.kind).design_type, row.options),
            revision=row.revision,
            seen=row.seen,
            drained=bool(row.drained),
            closed=bool(row.closed),
        )

    @property
    def type(self) -> type[Work[Any]]:
        return work_type(self.kind)

    def through(self, rule: str | None) -> Self:
        """To read, and never to store: a job on several rules looks like an ordinary one."""
        if rule is None or not self.plan.splits_by_rule:
            return self
        return replace(self, kind=self.type.part_kind, plan=self.plan.on(rule))


def records(connection: Connection) -> list[Record]:
    """Every job, or through a rule those about it, in the order they began."""
    every, rule = map(Record.of, jobs.every_job(connection)), rules.rule_of(connection)
    return [job for job in every if rule in (None, job.plan.rule, *job.plan.rules)]


def named(connection: Connection, name: str | None) -> Record:
    """The job of this name, or with None the latest."""
    every = records(connection)
    if found := [job for job in every if name is None or job.name.lower() == str(name).lower()]:
        return found[-1]
    rule = rules.rule_of(connection)
    raise CrywolfError(
        f"The project has no audit or study{'' if name is None else ' ' + listing([name])}"
        f"{'' if rule is None else ' on the rule ' + listing([rule])}.",
        f"It has {listing([job.name for job in every], most=20)}."
        if every
        else "Start one with: crywolf audit, or: crywolf study",
    )


@dataclass
class _Loaded:
    work: Work[Any]
    revision: int
    seen: int = -1


class Runner:
    """Safe to share between threads, and beside runners of the same project in other processes.

    It computes outside any transaction, and stores the outcome only if the job's revision is still
    the one that it read (optimistic concurrency).
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.thinking = threading.RLock()
        self._beginning = threading.Lock()
        self._loaded: dict[int, _Loaded] = {}

    def through(self, rule: str | None) -> Self:
        """The same runner, for the jobs on one rule, or with None for them all."""
        view = copy(self)
        view.database = self.database.through(rule)
        return view

    @property
    def settings(self) -> Settings:
        with self.database.glancing() as connection:
            return Settings.read(connection)

    def latest(self, of: type | UnionType = Work, using: str | None = None) -> list[Record]:
        """The jobs of a type, the latest first; with `using`, only the one that it names."""
        with self.database.reading() as connection:
            if using is None:
                found = records(connection)[::-1]
            else:
                found = [] if using == SAMPLE else [named(connection, using)]
        found = [each.through(self.database.rule) for each in found]
        return [each for each in found if issubclass(each.type, of)]

    def begin(self, work: Work[Any], name: str | None) -> str:
        """Store a new job with its pool and its first tasks, all or none, and return its name.

        If the project has the same job already, that one carries on instead.
        """
        work.check_adjudicator(work.plan)
        with self._beginning:  # It may take minutes, and the other jobs must be refilled meanwhile.
            if (earlier := self.repeated(work, name)) is not None:
                self.resume(earlier, rate_again=work.plan.rate_again)
                if work.plan.adjudicator:
                    self.adjudicate(earlier, work.plan.adjudicator)
                return earlier
            kind = next(kind for kind in KINDS if work_type(kind) is type(work))
            tasks = work.start()
            state = json.dumps(work.state())
            with self.database.writing(Turn.LEAD) as connection:
                name = _free_name(connection, kind, name or None)
                job = jobs.add_job(connection, name, kind, work.plan.dump())
                frames.append(connection, frames.POOL, name, work.pool)
                jobs.change(connection, job, state=state, drained=not work.steered)
                people.enrol(connection, filter(None, [work.plan.adjudicator]))
                _enqueue(connection, job, tasks)
        return name

    @contextmanager
    def opened(self, job: str | None) -> Iterator[Work[Any]]:
        """A job's work with every answer taken in. No other thread has it meanwhile."""
        with self.thinking:
            with self.database.reading() as connection:
                found = named(connection, job)
            with suppress(StoreError):  # Read-only or on a full disk, the answer can still be read.
                self.advance(found.id)
            yield self._current(found.id)[1].work.through(self.database.rule)

    @contextmanager
    def opened_as(self, job: str, of: type[W]) -> Iterator[W]:
        with self.opened(job) as work:
            assert isinstance(work, of)
            yield work

    def results(self, job: str | None) -> list[Result]:
        with self.opened(job) as work:
            found = list(work.results())
            return [*map(work.cautioned, found[:1]), *filter(None, [work.panel()]), *found[1:]]

    def refill(self) -> int:
        with self.thinking:
            return sum(self.advance(job.id) for job in self.latest()[::-1] if self._is_due(job))

    def adjudicate(self, job: str | None, adjudicator: str) -> int:
        name = name_of(adjudicator, "a rater's name")
        with self.thinking:
            with self.database.writing(Turn.LEAD) as connection:
                found = named(connection, job)
                found.type.check_adjudicator(plan := replace(found.plan, adjudicator=name))
                people.enrol(connection, [name])
                jobs.change(connection, found.id, options=plan.dump())
            return self.advance(found.id, 0)

    def resume(self, job: str | None, add_budget: int = 0, rate_again: float = 0) -> None:
        with self.database.writing(Turn.LEAD) as connection:
            found = named(connection, job)
            if rate_again:
                if found.type.by_rater or not issubclass(found.type, JobWork):
                    raise found.plan.design.no_use_for("rate_again")
                found = replace(found, plan=found.plan.rating_again(rate_again))
                jobs.change(connection, found.id, options=found.plan.dump(), drained=False)
            if add_budget and not found.plan.budget:
                raise CrywolfError(f"{found.name} has no budget.", "Start another for more.")
            if add_budget:
                budget = found.plan.design.raised(found.plan.budget, by=add_budget)
                plan = replace(found.plan, budget=budget)
                jobs.change(connection, found.id, options=plan.dump(), drained=False)
            jobs.set_closed(connection, found.id, False)
            share(connection, stored_tasks.c.job == found.id)
        self.refill()

    def advance(self, job_id: int, number: int | None = None) -> int:
        """Take in new answers and add `number` tasks, or enough to restock. Counts those added."""
        while True:
            job, loaded = self._current(job_id)
            with self.database.reading() as connection:
                wanted = _shortfall(connection, job) if number is None else number
            if job.closed or (job.drained and job.seen == loaded.seen):
                wanted = 0
            referrals = [] if job.closed else _referrals(loaded.work)
            resized = {} if job.closed else loaded.work.resized()
            if not (wanted or referrals or resized) and job.seen == loaded.seen:
                return 0
            del self._loaded[job_id]  # Until it is stored, it is ahead of the database.
            tasks = loaded.work.more(wanted) if wanted else []
            changes = {"state": json.dumps(loaded.work.state()), "seen": loaded.seen}
            drained = not tasks if wanted else job.drained and not loaded.work.steered
            with self.database.writing() as connection:
                if not jobs.advance(connection, job_id, job.revision, drained=drained, **changes):
                    continue
                jobs.set_wanted(connection, resized)
                _enqueue(connection, job_id, [*tasks, *referrals])
            seen = -1 if tasks or referrals or resized else loaded.seen  # These change the ballots.
            self._loaded[job_id] = _Loaded(loaded.work, job.revision + 1, seen)
            return len(tasks) + len(referrals)

    def repeated(self, work: Work[Any], name: str | None) -> str | None:
        """The earlier job that this one repeats. A name of its own asks for a job of its own."""
        for job in self.latest(type(work)):
            if job.plan == work.plan and (not name or job.name.lower() == str(name).lower()):
                with self.thinking:
                    if work.repeats(self._current(job.id)[1].work):
                        return job.name
        return None

    def _is_due(self, job: Record) -> bool:
        if job.closed:
            return False
        with self.database.reading() as connection:
            if not job.drained and _shortfall(connection, job):
                return True
            reacts = job.plan.adjudicator or (job.drained and job.type.steered)
            return bool(reacts) and _written(connection, job) != job.seen

    def _current(self, job_id: int) -> tuple[Record, _Loaded]:
        """The job as it is stored, and its work with the same revision and the latest answers."""
        loaded = self._loaded.pop(job_id, None)
        with self.database.reading() as connection:
            job = next(Record.of(row) for row in jobs.every_job(connection) if row.id == job_id)
            if loaded is not None and loaded.revision != job.revision:
                loaded = None
            if loaded is None:
                state = jobs.state_of(connection, job_id)
                pool = frames.read(connection, frames.POOL, job.name)
            written = _written(connection, job)
            behind = loaded is None or loaded.seen != written
            ballots = read_ballots(connection, job_id, job.plan.rule) if behind else None
        if loaded is None:
            pool = contents([]) if pool is None else pool  # One that stays where it is.
            database = self.database.through(job.plan.rule)
            loaded = _Loaded(job.type(database, job.plan, pool, job.name), job.revision)
            loaded.work.resume(state)
            loaded.work.stopped = job.closed
        if ballots is not None:
            loaded.work.absorb(ballots)
        loaded.seen, self._loaded[job_id] = written, loaded
        return job, loaded


def _written(connection: Connection, job: Record) -> int:
    return jobs.rows_written(connection, job.id, borrows=bool(Settings.whole(connection).rules))


def _referrals(work: Work[Any]) -> list[Task]:
    return [
        Task(item, Reason.ADJUDICATION, rater=work.plan.adjudicator, spans=ballot.spans)
        for item, ballot in work.ballots.items()
        if work.plan.adjudicator and ballot.disputed and not ballot.referred
    ]


def _shortfall(connection: Connection, job: Record) -> int:
    """A short queue lets a job steer by the latest answers; too short, and raters wait."""
    low = max(_LEAST_STOCK, _STOCK_PER_RATER * jobs.active_raters(connection))
    stock = jobs.untouched(connection, job.id)
    return max(2 * low - stock, 1) if stock < low or job.drained else 0


def _enqueue(connection: Connection, job: int, tasks: Sequence[Task]) -> None:
    if brought := [task for task in tasks if task.content is not None]:
        items = contents(brought)
        held = bulk.read_items(connection, [], items["item"])
        merge_items(connection, items.join(held, "item", "anti"), "The pool")
    ids = people.enrol(connection, {task.rater for task in tasks if task.rater})
    rows = [(t.item, str(t.reason), t.wanted, ids.get(t.rater or ""), t.spans) for t in tasks]
    schema = {"item": str, "reason": str, "wanted": int, "rater": int, "spans": str}
    table = pl.DataFrame(rows, schema, orient="row")
    bulk.insert_rows(connection, "tasks", table.with_columns(job=job))
    if barred := {task.item: task.barred for task in tasks if task.barred}:
        ids = people.enrol(connection, set(barred.values()))
        queue.bar(connection, job, {item: ids[rater] for item, rater in barred.items()})
    share(connection, stored_tasks.c.job == job)


def _free_name(connection: Connection, kind: str, name: str | None) -> str:
    taken = {SAMPLE, *(row.name.lower() for row in jobs.every_job(connection))}
    if name is None:
        stem = kind.removeprefix("pool ").removeprefix("history ").replace(" ", "-")
        return next(new for number in count(1) if (new := f"{stem}-{number}") not in taken)
    name = name_of(name, "a job's name")
    if name.lower() in taken | {"original"}:
        raise CrywolfError(f"The name {listing([name])} is taken.", "Choose another.")
    return name
