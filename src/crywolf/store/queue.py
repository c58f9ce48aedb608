"""The queue: what a rater is handed next, and their answers. Every statement uses an index.

An answer is a new rating, which its lease points to and its task counts. It may be lent to the
tasks that other jobs have on the same item.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    exists,
    func,
    select,
    text,
    true,
    union_all,
    update,
)

from crywolf.store import bulk
from crywolf.store.database import StoreError
from crywolf.store.schema import (
    AnyRow,
    Outcome,
    among,
    insert_into,
    is_sqlite,
    items,
    jobs,
    leases,
    ratings,
    settings,
    tasks,
)

OPEN = text("tasks.answers < tasks.wanted AND NOT tasks.withdrawn")
"""Word for word the condition of the index of open tasks."""
OWN_RATING = (ratings.c.id == leases.c.rating) & (ratings.c.task == leases.c.task)
"""Joins a lease to its rating, unless that was lent."""

_ME: Any = bindparam("me")
_NOW: Any = bindparam("now")
_MINE = (leases.c.task == bindparam("this")) & (leases.c.rater == _ME)
_BARRED = -1
"""The end of a lease that only keeps a task from its rater."""
_ANSWERED = exists().where(
    leases.c.task == tasks.c.id,
    leases.c.rater == _ME,
    leases.c.answered | text(f"leases.until = {_BARRED}"),
)
_HELD_BY_OTHERS = (
    select(func.count())
    .where(leases.c.task == tasks.c.id, leases.c.rater != _ME)
    .where(~leases.c.answered, leases.c.until > _NOW)
    .scalar_subquery()
)
_FREE = (
    OPEN,
    tasks.c.away_until <= _NOW,
    ~_ANSWERED,
    tasks.c.answers + _HELD_BY_OTHERS < tasks.c.wanted,
)
_CARD = (tasks.c.id.label("task"), tasks.c.spans, *items.c["item", "text", "image", "fields"])
_CARDS = (
    select(*_CARD)
    .join_from(tasks, items, items.c.item == tasks.c.item)
    .where(tasks.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(tasks.c.rater.is_(None), tasks.c.id)
)
_CLAIMS: dict[str, Any] = {}


def _free(whose: ColumnElement[bool], rank: int) -> Select[*tuple[Any, ...]]:
    first = (
        select(tasks.c.id, text(f"{rank} AS rank"))
        .where(*_FREE, whose, tasks.c.id.not_in(bindparam("held", expanding=True)))
        .order_by(tasks.c.rater, tasks.c.id)
        .limit(bindparam("number"))
    )
    return select(text("*")).select_from(first.subquery())


def _claim_statement(connection: Connection) -> Any:
    """A rater's own tasks come before those that anyone may take."""
    free = union_all(_free(tasks.c.rater == _ME, 0), _free(tasks.c.rater.is_(None), 1)).subquery()
    rows: Any = select(text("id"), _ME, bindparam("end")).select_from(free).where(true())
    rows = rows.order_by(text("rank, id")).limit(bindparam("number"))
    new = insert_into(connection, leases).from_select(["task", "rater", "until"], rows)
    renewed = new.on_conflict_do_update(
        index_elements=["task", "rater"], set_={"until": new.excluded.until}
    )
    return renewed.returning(leases.c.task)


def claim(
    connection: Connection, rater: int, number: int, held: Sequence[int], seconds: float
) -> list[int]:
    """Lease a rater's next tasks in one statement. The caller has the turn for claims."""
    if connection.dialect.name not in _CLAIMS:
        _CLAIMS[connection.dialect.name] = _claim_statement(connection)
    now = time.time()
    values = {"me": rater, "now": now, "end": now + seconds, "number": number, "held": [0, *held]}
    return list(connection.scalars(_CLAIMS[connection.dialect.name], values))


def free_tasks(connection: Connection, job: int, rater: int | None, number: int) -> list[int]:
    """The first tasks of a job that this rater, or anyone, could be handed now."""
    whose = tasks.c.rater.is_(None) | (tasks.c.rater == _ME)
    query = select(tasks.c.id).where(*_FREE, whose, tasks.c.job == job).order_by(tasks.c.id)
    return list(connection.scalars(query.limit(number), {"me": rater or 0, "now": time.time()}))


def bar(connection: Connection, job: int, raters: Mapping[str, int]) -> None:
    """Keep a job's task on each of these items from a rater."""
    theirs = tasks.c.job == job, among(connection, tasks.c.item, raters)
    found = connection.execute(select(tasks.c.id, tasks.c.item).where(*theirs))
    rows = [{"task": task, "rater": raters[item], "until": _BARRED} for task, item in found]
    connection.execute(insert_into(connection, leases).on_conflict_do_nothing(), rows)


def dealt(connection: Connection, job: int, team: Sequence[int], number: int) -> list[list[int]]:
    """A job's free tasks for each of a team, as evenly as can be, and at most `number` each."""
    free = [set(free_tasks(connection, job, rater, 2**31 - 1)) for rater in team]
    open_ones = select(tasks.c.id, tasks.c.wanted - tasks.c.answers).where(OPEN, tasks.c.job == job)
    hands: list[list[int]] = [[] for _ in team]
    for task, room in connection.execute(open_ones.order_by(tasks.c.id)):
        able = (h for h, own in zip(hands, free, strict=True) if task in own and len(h) < number)
        for hand in sorted(able, key=len)[:room]:
            hand.append(task)
    return hands


def cards(connection: Connection, ids: Sequence[int]) -> Sequence[AnyRow]:
    """The contents of these tasks, in the order to show them."""
    return connection.execute(_CARDS, {"ids": ids}).all() if ids else []


def was_handed(connection: Connection, rater: int, task: int) -> bool:
    return bool(connection.scalar(select(exists().where(_MINE)), {"me": rater, "this": task}))


def release(connection: Connection, rater: int) -> None:
    """End a rater's leases now."""
    unanswered = update(leases).where(leases.c.rater == rater, text("answered = false"))
    connection.execute(unanswered.where(leases.c.until != _BARRED).values(until=0))


def recent(connection: Connection, rater: int, number: int) -> Sequence[AnyRow]:
    """A rater's live answers with their cards, the latest first."""
    said = (*ratings.c["outcome", "label", "flagged", "note"], ratings.c.spans.label("marked"))
    query = (
        select(*_CARD, *said)
        .join_from(leases, ratings, OWN_RATING)
        .join(tasks, tasks.c.id == leases.c.task)
        .join(items, items.c.item == tasks.c.item)
        .where(leases.c.rater == rater, leases.c.answered == true())
    )
    return connection.execute(query.order_by(leases.c.rating.desc()).limit(number)).all()


def progress(connection: Connection, rater: int) -> tuple[int, int, bool]:
    """How many tasks a rater has answered, how many wait, and whether more may come."""
    count = select(func.count())
    parts = (
        count.where(leases.c.rater == _ME, leases.c.answered == true()),
        count.where(OPEN, tasks.c.rater == _ME, tasks.c.away_until <= _NOW),
        count.where(OPEN, tasks.c.rater.is_(None), tasks.c.away_until <= _NOW, ~_ANSWERED),
        count.where(~jobs.c.closed, ~jobs.c.drained),
    )
    query = select(*(part.scalar_subquery() for part in parts))
    done, own, shared, live = connection.execute(query, {"me": rater, "now": time.time()}).one()
    return done, own + shared, bool(live)


_LEASE = (
    select(*leases.c["rating", "answered"], *tasks.c["job", "item", "reason", "spans"], jobs.c.name)
    .add_columns(select(settings.c.value).scalar_subquery().label("settings"))
    .join_from(leases, tasks, tasks.c.id == leases.c.task)
    .join(jobs, jobs.c.id == tasks.c.job)
    .where(leases.c.task == bindparam("task"), leases.c.rater == bindparam("rater"))
    .with_for_update(of=leases)
)
_COLUMNS = [column.name for column in ratings.c if column.name != "id"]
_INSERT = (
    f"INSERT INTO ratings ({', '.join(_COLUMNS)}) VALUES (:{', :'.join(_COLUMNS)}) "
    'ON CONFLICT (rater, "key") WHERE "key" IS NOT NULL DO NOTHING RETURNING id'
)
_POINT = (
    "UPDATE leases SET rating = {}, answered = :answered, until = :until "
    "WHERE task = :task AND rater = :rater"
)
_COUNT = "UPDATE tasks SET answers = answers + :change WHERE id = :task"
_IN_TURN = text(_INSERT), text(_POINT.format(":id")), text(_COUNT)
_AT_ONCE = text(
    f"WITH new AS ({_INSERT}), counted AS ({_COUNT} AND EXISTS (SELECT FROM new)) "
    f"{_POINT.format('(SELECT id FROM new)')} AND EXISTS (SELECT FROM new)"
)
"""The same in one trip to a server. SQLite has no such statement, and no trips."""


def lease(connection: Connection, rater: int, task: int) -> AnyRow | None:
    """A lease, ended or not, with its task and the settings. It is locked until the commit."""
    return connection.execute(_LEASE, {"rater": rater, "task": task}).first()


def grant(connection: Connection, rater: int, task: int) -> AnyRow:
    """The lease of a task that reached a rater by way of another tool."""
    new = insert_into(connection, leases).values(task=task, rater=rater, until=0)
    connection.execute(new.on_conflict_do_nothing())
    return connection.execute(_LEASE, {"rater": rater, "task": task}).one()


def label_on(connection: Connection, rater: int, task: int) -> str | None:
    """The label of the rater's live answer to a task."""
    said = select(ratings.c.label).where(_MINE, ratings.c.id == leases.c.rating)
    label: str | None = connection.scalar(said, {"me": rater, "this": task})
    return label


def task_of_key(connection: Connection, rater: int, key: str) -> int:
    """The task of the rater's stored answer with this key."""
    sent = select(ratings.c.task).where(ratings.c.rater == rater, ratings.c.key == key)
    return int(connection.scalars(sent).one())


def append(
    connection: Connection,
    rater: int,
    task: int,
    held: AnyRow,
    rating: Mapping[str, Any],
    seconds: float,
) -> bool:
    """Add a rating that supersedes the rater's last on a task, and renew the lease that is `held`.

    False, with nothing changed, if the rater has sent its `key` before.
    """
    now, answered = time.time(), rating["outcome"] != Outcome.UNDO
    values = {
        **dict.fromkeys(_COLUMNS),
        **{"time": _clock(now), "flagged": False, **rating},
        **{"item": held.item, "job": held.job, "round": held.name, "reason": held.reason},
        **{"rater": rater, "task": task, "recorded": now, "supersedes": held.rating},
        **{"answered": answered, "until": now + seconds, "change": answered - bool(held.answered)},
    }
    if not is_sqlite(connection):
        stored = bool(connection.execute(_AT_ONCE, values).rowcount)
    else:
        insert, point, count = _IN_TURN
        if stored := (new := connection.scalar(insert, values)) is not None:
            connection.execute(point, {**values, "id": new})
            connection.execute(count, values)
    if stored and held.rating is not None:
        for other in connection.scalars(_FOLLOW, {**values, "was": bool(held.answered)}).all():
            connection.execute(text(_COUNT), {**values, "task": other})
    return stored


_FOLLOW = text(
    "UPDATE leases SET rating = (SELECT id FROM ratings WHERE supersedes = :supersedes), "
    "answered = :answered WHERE rater = :rater AND answered = :was AND rating = :supersedes "
    "RETURNING task"
)
"""An edit reaches the other tasks that have the same rating."""


def lend(connection: Connection, rater: int, task: int, rating: int) -> bool:
    """Answer a task with a rating that the rater gave on another. False if they have their own."""
    said = {"rating": rating, "answered": True}
    new = insert_into(connection, leases).values(task=task, rater=rater, until=0, **said)
    lent = new.on_conflict_do_update(
        index_elements=["task", "rater"], set_=said, where=text("leases.rating IS NULL")
    )
    if done := connection.scalar(lent.returning(leases.c.task)) is not None:
        connection.execute(text(_COUNT), {"task": task, "change": 1})
    return done


def append_first(connection: Connection, rows: pl.DataFrame) -> None:
    """Add many rows of `ratings`, each a rater's first on its task. The caller is the lead."""
    if rows.is_empty():
        return
    now, last = time.time(), connection.scalar(select(func.max(ratings.c.id))) or 0
    rows = rows.with_columns(pl.col("time").fill_null(_clock(now)), recorded=now)
    bulk.insert_rows(connection, "ratings", rows)
    added, values = "FROM ratings WHERE id > :last AND recorded = :now", {"last": last, "now": now}
    point = (
        "INSERT INTO leases (task, rater, until, rating, answered) "
        f"SELECT task, rater, 0, id, true {added} ON CONFLICT (task, rater) "
        "DO UPDATE SET rating = excluded.rating, answered = true WHERE leases.rating IS NULL"
    )
    if connection.execute(text(point), values).rowcount != rows.height:
        raise StoreError(
            "A rater answered one of these tasks on the page meanwhile. Nothing was added.",
            "Try again.",
        )
    count = (
        "UPDATE tasks SET answers = answers + new.number "
        f"FROM (SELECT task, count(*) AS number {added} GROUP BY task) AS new WHERE id = new.task"
    )
    connection.execute(text(count), values)


def _clock(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
