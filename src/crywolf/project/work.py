"""Jobs: keeping the queue filled from their sources, and reading off their answers."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import polars as pl
from sqlalchemy import Connection

from crywolf.errors import CrywolfError, listing, option
from crywolf.project.ballots import read_ballots
from crywolf.project.base import Base
from crywolf.project.entries import name_of
from crywolf.project.item_import import merge_items
from crywolf.project.sources import Job, Source, Task, contents, source_class
from crywolf.results import Result
from crywolf.store import bulk, frames, jobs, people
from crywolf.store.database import Database, StoreError, Turn
from crywolf.store.schema import Reason

SAMPLE = "sample"
"""Stands where a job's name could, for the labels that were imported as a random sample."""
_LEAST_STOCK, _STOCK_PER_RATER = 10, 3


@dataclass
class _Loaded:
    source: Source
    revision: int
    seen: int = -1


class Work(Base):
    """Where a method takes a `job`, it is a name such as "audit-1"; by default the latest."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._loaded: dict[int, _Loaded] = {}
        self._thinking = threading.RLock()

    def jobs(self) -> list[Job]:
        """The audits, studies and other work, in the order they began."""
        with self._database.reading() as connection:
            return [Job.of(row) for row in jobs.every_job(connection)]

    def refill(self) -> int:
        """Top up the queue from each open job, and count the new tasks.

        A server calls this in the background, about once a second and whenever `claim` comes up
        short. It is cheap when there is nothing to do, holds no lock on the database while it
        computes, and is safe to run in several processes at once.
        """
        with self._thinking:
            return sum(self._advance(job.id) for job in self.jobs() if self._needs_work(job))

    def results(self, job: str | None = None) -> list[Result]:
        """A job's answer so far, then its other results. Empty while there is nothing to say."""
        with self._source(job) as source:
            found = source.results()
            return [*map(source.cautioned, found[:1]), *found[1:]]

    def advice(self, job: str | None = None, *, price: float | None = None) -> Result | None:
        """Whether more labels are worth their `price`. None for a study, which runs to its end."""
        with self._source(job) as source:
            return source.advice(price)

    def adjudicate(self, adjudicator: str, job: str | None = None) -> int:
        """Send a job's disagreements, now and to come, to one rater. Counts those sent now."""
        name = name_of(adjudicator, "a rater's name")
        with self._thinking:
            with self._database.writing(Turn.LEAD) as connection:
                found = self._job(connection, job)
                require_outsider(name, found.options.get("raters", ()))
                people.enrol(connection, [name])
                options = json.dumps({**found.options, "adjudicator": name})
                jobs.change(connection, found.id, options=options)
            return self._advance(found.id, 0)

    def stop(self, job: str | None = None) -> None:
        """Take a job's unanswered tasks out of the queue. Its answers and result stay."""
        with self._database.writing(Turn.LEAD) as connection:
            jobs.set_closed(connection, self._job(connection, job).id, True)

    def resume(self, job: str | None = None, *, add_budget: int = 0) -> None:
        """Put a stopped job back in the queue, and perhaps allow an audit more labels."""
        from crywolf.jobs.design import MOST_LABELS
        from crywolf.metrics.goal import whole_number

        with self._database.writing(Turn.LEAD) as connection:
            found = self._job(connection, job)
            budget = found.options.get("budget", 0)
            if add_budget and not budget:
                raise CrywolfError(f"{found.name} has no budget.", "Start another study for more.")
            if add_budget:
                more = whole_number("added budget", add_budget, least=0, most=MOST_LABELS - budget)
                options = json.dumps({**found.options, "budget": budget + more})
                jobs.change(connection, found.id, options=options, drained=False)
            jobs.set_closed(connection, found.id, False)
        self.refill()

    def _job(self, connection: Connection, name: str | None) -> Job:
        every = [Job.of(row) for row in jobs.every_job(connection)]
        named = [job for job in every if name is None or job.name.lower() == str(name).lower()]
        if named:
            return named[-1]
        raise CrywolfError(
            f"The project has no audit or study{'' if name is None else ' ' + listing([name])}.",
            f"It has {listing([job.name for job in every], most=20)}."
            if every
            else "Start one with: crywolf audit, or: crywolf study",
        )

    def _begin(
        self, kind: str, source: Source, tasks: Sequence[Task], *, drained: bool = False
    ) -> str:
        """Store a new job with its pool and its first tasks, all or none. It may have no name."""
        with self._thinking, self._database.writing(Turn.LEAD) as connection:
            name = _free_name(connection, kind, source.name or None)
            job = jobs.add_job(connection, name, kind, source.options)
            frames.append(connection, frames.POOL, name, source.pool)
            jobs.change(connection, job, state=json.dumps(source.state()), drained=drained)
            if adjudicator := source.options.get("adjudicator"):
                people.enrol(connection, [adjudicator])
            _enqueue(connection, job, tasks)
        return name

    @contextmanager
    def _source(self, job: str | None) -> Iterator[Source]:
        """A job's source with every answer taken in. No other thread has it meanwhile."""
        with self._thinking:
            with self._database.reading() as connection:
                found = self._job(connection, job)
            with suppress(StoreError):  # On a full disk the answer can still be read.
                self._advance(found.id)
            yield self._current(found.id)[1].source

    def _needs_work(self, job: Job) -> bool:
        if job.closed:
            return False
        with self._database.reading() as connection:
            if not job.drained and _shortfall(connection, job):
                return True
            reacts = job.options.get("adjudicator") or (
                job.drained and source_class(job.kind).steered
            )
            return bool(reacts) and jobs.rows_written(connection, job.id) != job.seen

    def _current(self, job_id: int) -> tuple[Job, _Loaded]:
        """The job as it is stored, and its source with the same revision and the latest answers."""
        loaded = self._loaded.pop(job_id, None)
        with self._database.reading() as connection:
            job = next(Job.of(row) for row in jobs.every_job(connection) if row.id == job_id)
            if loaded is not None and loaded.revision != job.revision:
                loaded = None
            if loaded is None:
                state, pool = (
                    jobs.state_of(connection, job_id),
                    frames.read(connection, frames.POOL, job.name),
                )
            written = jobs.rows_written(connection, job_id)
            behind = loaded is None or loaded.seen != written
            ballots = read_ballots(connection, job_id) if behind else None
        if loaded is None:
            pool = contents([]) if pool is None else pool  # One that stays where it is.
            source = source_class(job.kind)(self._database, job.name, job.options, pool)
            source.resume(state)
            source.stopped = job.closed
            loaded = _Loaded(source, job.revision)
        if ballots is not None:
            loaded.source.absorb(ballots)
        loaded.seen, self._loaded[job_id] = written, loaded
        return job, loaded

    def _advance(self, job_id: int, number: int | None = None) -> int:
        """Take in new answers and add `number` tasks, or enough to restock. Counts those added."""
        while True:
            job, loaded = self._current(job_id)
            with self._database.reading() as connection:
                wanted = _shortfall(connection, job) if number is None else number
            if job.closed or (job.drained and job.seen == loaded.seen):
                wanted = 0
            referrals = [] if job.closed else _referrals(loaded.source, job.options)
            if not wanted and not referrals and job.seen == loaded.seen:
                return 0
            del self._loaded[job_id]  # Until it is stored, it is ahead of the database.
            tasks = loaded.source.more(wanted) if wanted else []
            changes = {"state": json.dumps(loaded.source.state()), "seen": loaded.seen}
            drained = not tasks if wanted else job.drained and not loaded.source.steered
            with self._database.writing() as connection:
                if not jobs.advance(connection, job_id, job.revision, drained=drained, **changes):
                    continue
                _enqueue(connection, job_id, [*tasks, *referrals])
            seen = -1 if tasks or referrals else loaded.seen  # New tasks mean new ballots.
            self._loaded[job_id] = _Loaded(loaded.source, job.revision + 1, seen)
            return len(tasks) + len(referrals)


def require_outsider(adjudicator: str, raters: Sequence[str]) -> None:
    if people.name_key(adjudicator) in map(people.name_key, raters):
        raise CrywolfError(
            f"{listing([adjudicator])} is in the study, and would judge their own decisions.",
            f"Name someone outside it with {option('adjudicator')}.",
        )


def _shortfall(connection: Connection, job: Job) -> int:
    """A short queue lets a source steer by the latest answers; too short, and raters wait."""
    low = max(_LEAST_STOCK, _STOCK_PER_RATER * jobs.active_raters(connection))
    stock = jobs.untouched(connection, job.id)
    return max(2 * low - stock, 1) if stock < low or job.drained else 0


def _referrals(source: Source, options: Mapping[str, Any]) -> list[Task]:
    adjudicator = options.get("adjudicator")
    return [
        Task(item, Reason.ADJUDICATION, rater=adjudicator, spans=ballot.spans)
        for item, ballot in source.ballots.items()
        if adjudicator and ballot.disputed and not ballot.referred
    ]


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


def _free_name(connection: Connection, kind: str, name: str | None) -> str:
    taken = {SAMPLE, *(row.name.lower() for row in jobs.every_job(connection))}
    if name is None:
        stem = kind.removeprefix("pool ").replace(" ", "-")
        return next(new for number in count(1) if (new := f"{stem}-{number}") not in taken)
    name = name_of(name, "a job's name")
    if name.lower() in taken | {"original"}:
        raise CrywolfError(f"The name {listing([name])} is taken.", "Choose another.")
    return name
