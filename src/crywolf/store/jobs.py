"""Jobs, the tasks that they put in the queue, and the answers that came back."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    case,
    exists,
    func,
    insert,
    select,
    update,
)

from crywolf.store.queue import OPEN, OWN_RATING
from crywolf.store.schema import AnyRow, Outcome, Reason, jobs, leases, raters, ratings, tasks

_SUMMARY = [column for column in jobs.c if column.name != "state"]


def every_job(connection: Connection) -> Sequence[AnyRow]:
    """The jobs in the order they began, without their states."""
    return connection.execute(select(*_SUMMARY).order_by(jobs.c.id)).all()


def state_of(connection: Connection, job: int) -> Any:
    return json.loads(connection.scalars(select(jobs.c.state).where(jobs.c.id == job)).one())


def add_job(connection: Connection, name: str, kind: str, plan: str) -> int:
    row = {"name": name, "kind": kind, "options": plan, "created": time.time()}
    new = insert(jobs).values(**row, state="null").returning(jobs.c.id)
    return int(connection.scalars(new).one())


def advance(connection: Connection, job: int, revision: int, **changes: Any) -> bool:
    """Change a job, unless another process has changed it since `revision`."""
    unchanged = update(jobs).where(jobs.c.id == job, jobs.c.revision == revision)
    return bool(connection.execute(unchanged.values(revision=revision + 1, **changes)).rowcount)


def change(connection: Connection, job: int, **changes: Any) -> None:
    """Change a job, so that work on it that is under way in any process starts again."""
    this = update(jobs).where(jobs.c.id == job)
    connection.execute(this.values(revision=jobs.c.revision + 1, **changes))


def set_closed(connection: Connection, job: int, closed: bool) -> None:
    """Take a job's tasks out of the queue, or put them back."""
    change(connection, job, closed=closed)
    connection.execute(update(tasks).where(tasks.c.job == job).values(withdrawn=closed))


def tasks_of(connection: Connection, job: int) -> Sequence[AnyRow]:
    return connection.execute(select(tasks).where(tasks.c.job == job).order_by(tasks.c.id)).all()


def answers(connection: Connection, job: int) -> Sequence[AnyRow]:
    """Every live answer and skip of a job, with each task's earliest first."""
    query = (
        select(*tasks.c["item", "reason"], raters.c.name, *ratings.c["label", "spans", "note"])
        .join_from(tasks, leases, leases.c.task == tasks.c.id)
        .join(ratings, ratings.c.id == leases.c.rating)
        .join(raters, raters.c.id == leases.c.rater)
        .where(tasks.c.job == job, leases.c.answered)
    )
    return connection.execute(query.order_by(tasks.c.id, leases.c.rating)).all()


def set_wanted(connection: Connection, wanted: Mapping[int, int]) -> None:
    """Change how many raters these tasks want. One that was in a batch comes back to the page."""
    if rows := [{"task": task, "number": number} for task, number in wanted.items()]:
        this = update(tasks).where(tasks.c.id == bindparam("task"))
        connection.execute(this.values(wanted=bindparam("number"), away_until=0), rows)


def answered(job: int) -> ColumnElement[bool]:
    """The ratings that now answer a job's tasks, with those that other jobs lent it."""
    held = select(leases.c.rating).join_from(tasks, leases, leases.c.task == tasks.c.id)
    return ratings.c.id.in_(held.where(tasks.c.job == job))


def rated(job: int) -> Select[*tuple[Any, ...]]:
    """Each `task` of a job with `who` has a rating on it, be it an undo."""
    theirs = select(leases.c.task, leases.c.rater.label("who")).where(leases.c.rating.is_not(None))
    return theirs.where(tasks.c.job == job, leases.c.task == tasks.c.id)


def rows_written(connection: Connection, job: int, *, borrows: bool = False) -> int:
    """A number that grows with every answer, edit and undo: of any job, if this one `borrows`."""
    count = select(func.count())
    if not borrows:
        return connection.scalars(count.where(ratings.c.job == job)).one()
    drawn = exists().where(tasks.c.job == job, tasks.c.item == ratings.c.item)
    parts = (
        count.where(ratings.c.job.in_(select(jobs.c.id)), ratings.c.job.is_not(None), drawn),
        count.select_from(rated(job).subquery()),
    )
    return sum(connection.scalars(part).one() for part in parts)


def untouched(connection: Connection, job: int) -> int:
    """How many of a job's shared tasks nobody has been handed yet."""
    handed = exists().where(leases.c.task == tasks.c.id, leases.c.until >= 0)
    waiting = select(func.count()).where(OPEN, tasks.c.rater.is_(None), tasks.c.job == job)
    return connection.scalars(waiting.where(~handed, tasks.c.away_until <= time.time())).one()


def active_raters(connection: Connection) -> int:
    """How many raters have claimed or answered within the length of a lease."""
    people = select(func.count(leases.c.rater.distinct())).where(leases.c.until > time.time())
    return connection.scalars(people).one()


def tally(connection: Connection, job: int) -> tuple[int, int, int]:
    """The answers that a job has, those that it still wants, and how many of those are away."""
    lacking = case((tasks.c.answers < tasks.c.wanted, tasks.c.wanted - tasks.c.answers), else_=0)
    away = case((tasks.c.away_until > time.time(), lacking), else_=0)
    sums = (func.coalesce(func.sum(part), 0) for part in (tasks.c.answers, lacking, away))
    have, want, out = connection.execute(select(*sums).where(tasks.c.job == job)).one()
    return have, want, out


def awaited(connection: Connection, job: int) -> dict[str, int]:
    """How many of their own tasks each rater has yet to answer."""
    query = select(raters.c.name, func.count()).join_from(
        tasks, raters, raters.c.id == tasks.c.rater
    )
    query = query.where(OPEN, tasks.c.job == job).group_by(raters.c.name)
    return dict(sorted((row[0], row[1]) for row in connection.execute(query)))


def by_rater(connection: Connection) -> dict[int, dict[str, Any]]:
    """Each rater's `answers`, `skips`, `flags` and `seconds` on tasks."""
    query = select(
        leases.c.rater,
        func.count().filter(ratings.c.outcome == Outcome.ANSWER.value).label("answers"),
        func.count().filter(ratings.c.outcome == Outcome.SKIP.value).label("skips"),
        func.count().filter(ratings.c.flagged).label("flags"),
        func.avg(ratings.c.seconds).label("seconds"),
    ).join_from(leases, ratings, OWN_RATING)
    rows = [row._asdict() for row in connection.execute(query.group_by(leases.c.rater))]
    return {row.pop("rater"): row for row in rows}


def pace(connection: Connection) -> tuple[int, float | None]:
    """How many answers to tasks were timed, and their mean time in seconds."""
    timed = select(func.count(ratings.c.seconds), func.avg(ratings.c.seconds))
    number, mean = connection.execute(timed.join_from(leases, ratings, OWN_RATING)).one()
    return number, mean


def flagged(connection: Connection, only: int | None = None) -> Sequence[AnyRow]:
    """The live answers that were flagged or carry a note, the latest first; or `only` that one."""
    query = (
        select(*ratings.c["id", "task", "item", "outcome", "label", "flagged", "note", "time"])
        .add_columns(ratings.c.spans.label("marked"), ratings.c.round.label("job"))
        .add_columns(raters.c.name.label("rater"))
        .join_from(leases, ratings, OWN_RATING)
        .join(raters, raters.c.id == leases.c.rater)
        .where(ratings.c.flagged | ratings.c.note.is_not(None))
    )
    query = query if only is None else query.where(ratings.c.id == only)
    return connection.execute(query.order_by(ratings.c.id.desc())).all()


def counting(connection: Connection, rating: int) -> Sequence[AnyRow]:
    """The `job`, `item` and `spans` of each task that a rating answers, and if it is `closed`."""
    query = select(*tasks.c["job", "item", "spans"], jobs.c.closed).where(jobs.c.id == tasks.c.job)
    query = query.where(leases.c.task == tasks.c.id, leases.c.rating == rating)
    return connection.execute(query.distinct()).all()


def kept_from(connection: Connection, rating: int) -> set[int]:
    """The raters who have answered a rating's item, have it as their own task, or are barred."""
    on_item = tasks.c.item == select(ratings.c.item).where(ratings.c.id == rating).scalar_subquery()
    held = select(leases.c.rater).where(on_item, leases.c.task == tasks.c.id)
    named = select(tasks.c.rater).where(on_item, tasks.c.rater.is_not(None))
    return set(
        connection.scalars(named.union(held.where(leases.c.answered | (leases.c.until < 0))))
    )


def refer(connection: Connection, task: AnyRow, rater: int) -> int:
    """A new task for a rater to rule on the item of one that `counting` gave.

    It takes the place of any such task that is still unanswered.
    """
    about = {"job": task.job, "item": task.item, "reason": Reason.RULING.value}
    earlier = (tasks.c[name] == value for name, value in about.items())
    connection.execute(update(tasks).where(*earlier, tasks.c.answers == 0).values(wanted=0))
    change(connection, task.job)
    new = insert(tasks).values(**about, rater=rater, spans=task.spans, wanted=1)
    return int(connection.scalars(new.values(withdrawn=task.closed).returning(tasks.c.id)).one())


def send_away(connection: Connection, ids: Sequence[int], until: float) -> None:
    """Keep these tasks from the labelling page while another tool has them."""
    for start in range(0, len(ids), 10_000):
        these = tasks.c.id.in_(ids[start : start + 10_000])
        connection.execute(update(tasks).where(these).values(away_until=until))


def take_back(connection: Connection, job: int) -> int:
    """Give the page a job's unanswered tasks that are with other tools, and count them."""
    away = (tasks.c.job == job, tasks.c.away_until > time.time(), tasks.c.answers < tasks.c.wanted)
    return connection.execute(update(tasks).where(*away).values(away_until=0)).rowcount
