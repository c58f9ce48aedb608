"""Ratings into the store, as history or as the answers to a job's tasks."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection

from crywolf.errors import CrywolfError, listing, option
from crywolf.project.entries import name_of
from crywolf.project.item_import import Merged
from crywolf.project.sources import Job
from crywolf.store import bulk, jobs, people, queue
from crywolf.store.schema import Outcome, Reason, ratings

_OCCASION = ["item", "who", "round", "time"]
_SAID = ["label", "spans"]
_KEPT = ["item", *_SAID, "round", "time", "note", "seconds", "weight", "origin", "reason"]


def merge_history(
    connection: Connection,
    rows: pl.DataFrame,
    source: str,
    *,
    replace: bool,
    tell: Callable[[int], None],
) -> Merged:
    """Add the ratings that the project lacks. Each of `rows` has its `reason`.

    A rating is known again by its `origin` in its tool, or else by item, rater, round and time.
    """
    rows = _with_rater_ids(connection, rows)
    columns = ["id", "job", *_SAID, "round", "time", "origin", "reason"]
    old = bulk.read_ratings(connection, columns, bulk.LIVE).join(rows, "item", "semi")
    old = _with_rater_ids(connection, old)
    from_tool = rows["origin"].is_not_null().any()
    pairs = _paired_by_origin(connection, rows, old) if from_tool else _paired(rows, old)
    known = pl.col("id").is_not_null()
    differs = known & pl.any_horizontal(pl.col(c).ne_missing(pl.col(f"{c}_old")) for c in _SAID)
    if from_tool:  # An edit in the tool counts, and an older export does not take it back.
        differs &= (pl.col("time") >= pl.col("time_old")).fill_null(True)
    elif (clash := pairs.filter(differs, pl.col("job").is_not_null() | (not replace))).height:
        raise _clash(source, clash.row(0, named=True))
    promoted = pl.col("reason").eq(Reason.SAMPLE.value) & pl.col("reason_old").eq(
        Reason.HISTORY.value
    )
    chosen = pairs.filter(~known | differs | promoted.fill_null(False))
    reason = pl.when(pl.col("reason") == Reason.HISTORY.value).then("reason_old")
    chosen = chosen.with_columns(reason=pl.coalesce(reason, "reason"))
    _append(connection, chosen.select(*_KEPT, rater="who", supersedes="id"), Outcome.ANSWER, tell)
    new = chosen["id"].null_count()
    return Merged(new, chosen.height - new, rows.height - chosen.height)


def withdraw(connection: Connection, origins: Sequence[str]) -> int:
    """Take back the ratings that their tool has rejected since they were imported."""
    if not origins:
        return 0
    columns = ["id", "task", "origin", "reason"]
    live = bulk.read_ratings(connection, columns, bulk.LIVE, ratings.c.origin.is_not(None))
    gone = _with_rater_ids(connection, live.filter(pl.col("origin").is_in(list(origins))))
    for task, who, origin in gone.drop_nulls("task").select("task", "who", "origin").iter_rows():
        _answer(connection, who, task, {"outcome": Outcome.UNDO.value, "origin": origin})
    rows = gone.filter(pl.col("task").is_null())
    rows = rows.select("item", "origin", "reason", rater="who", supersedes="id")
    _append(connection, rows, Outcome.UNDO, lambda done: None)
    return gone.height


def merge_answers(connection: Connection, rows: pl.DataFrame, job: Job, source: str) -> Merged:
    """Answer a job's tasks as if on the page. Importing an answer again never undoes an edit."""
    tasks = {(task.item, task.rater): task for task in jobs.tasks_of(connection, job.id)}
    written = bulk.read_ratings(
        connection, ["task", *_SAID, "time", "origin"], ratings.c.job == job.id
    )
    log = _with_rater_ids(connection, written).iter_rows(named=True)
    latest = {(row["task"], row["who"], row["origin"]): row for row in log}
    rated = {key[:2] for key in latest}
    new = changed = 0
    rows = _with_rater_ids(connection, rows).with_columns(pl.col("origin").fill_null("table"))
    if (twice := rows.filter(pl.struct("item", "who", "origin").is_duplicated())).height:
        raise CrywolfError(
            f"{source} has several answers by {listing([twice['rater'][0]])} on the item "
            f"{listing([twice['item'][0]])}. Nothing was added.",
            "Keep one answer for each item and rater.",
        )
    for row in rows.sort("time", maintain_order=True).iter_rows(named=True):
        task, who = _task_for(tasks, row, job, source), row["who"]
        if _says_nothing_new(row, latest.get((task, who, row["origin"]))):
            continue
        outcome = Outcome.SKIP if row["skipped"] else Outcome.ANSWER
        details = (*_SAID, "note", "seconds", "origin", *(["time"] if row["time"] else []))
        _answer(connection, who, task, {"outcome": outcome.value, **{k: row[k] for k in details}})
        again, counts = (task, who) in rated, not row["skipped"]
        new, changed = new + (counts and not again), changed + (counts and again)
        rated.add((task, who))
    return Merged(new, changed, int((~rows["skipped"]).sum()) - new - changed)


def _task_for(tasks: dict[Any, Any], row: dict[str, Any], job: Job, source: str) -> int:
    task = tasks.get((row["item"], row["who"])) or tasks.get((row["item"], None))
    if task is None:
        raise CrywolfError(
            f"{source} has an answer by {listing([row['rater']])} on the item "
            f"{listing([row['item']])}, which {job.name} did not ask of them. Nothing was added.",
            "Only drawn items can count, under the raters' names in the project. Remove the row, "
            f"or say whose answers they are with {option('rater')}.",
        )
    if not row["skipped"] and row["label" if task.spans is None else "spans"] is None:
        raise CrywolfError(
            f"{job.name} asks for {'a class' if task.spans is None else 'spans'}, which {source} "
            f"does not give for the item {listing([row['item']])}.",
            "Check that these are its answers.",
        )
    return int(task.id)


def _says_nothing_new(row: dict[str, Any], earlier: dict[str, Any] | None) -> bool:
    if earlier is None:
        return False
    older = row["time"] is not None and row["time"] < earlier["time"]
    return older or all(row[part] == earlier[part] for part in _SAID)


def _answer(connection: Connection, who: int, task: int, rating: dict[str, Any]) -> None:
    queue.grant(connection, who, task)
    held = queue.lease(connection, who, task)
    assert held is not None
    queue.append(connection, who, task, held, rating, 0)


def _with_rater_ids(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    names = {name: name_of(name, "a rater's name") for name in rows["rater"].unique().sort()}
    ids = people.enrol(connection, names.values())
    who = pl.col("rater").replace_strict(
        {k: ids[v] for k, v in names.items()}, return_dtype=pl.Int64
    )
    return rows.with_columns(who=who.cast(pl.Int64))


def _paired_by_origin(
    connection: Connection, rows: pl.DataFrame, old: pl.DataFrame
) -> pl.DataFrame:
    """Each row beside the stored one. Work that was once rejected stays out."""
    undone = bulk.read_ratings(connection, ["origin"], ratings.c.outcome == Outcome.UNDO.value)
    rows = rows.join(undone, "origin", "anti", maintain_order="left")
    old = old.unique("origin", keep="last")
    return rows.join(old, "origin", "left", suffix="_old", maintain_order="left")


def _paired(rows: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Each row beside a stored one of its occasion: one that says the same, if there is one."""

    def matched(left: pl.DataFrame, right: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        nth = pl.int_range(pl.len()).over(keys).alias("nth")
        left, right = (
            side.with_columns(nth).select(*keys, "nth", n)
            for side, n in ((left, "row"), (right, "id"))
        )
        return left.join(right, [*keys, "nth"], nulls_equal=True).select("row", "id")

    rows = rows.with_row_index("row")
    found = pl.DataFrame(schema={"row": pl.UInt32, "id": pl.Int64})
    for keys in ([*_OCCASION, *_SAID], _OCCASION) if old.height else ():
        left, right = rows.join(found, "row", "anti"), old.join(found, "id", "anti")
        found = pl.concat([found, matched(left, right, keys)])
    rows = rows.join(found, "row", "left", maintain_order="left")
    return rows.join(old, "id", "left", suffix="_old", maintain_order="left")


def _append(
    connection: Connection, rows: pl.DataFrame, outcome: Outcome, tell: Callable[[int], None]
) -> None:
    rows = rows.select(column for column in rows if column.null_count() < len(column))
    if rows.height:
        rows = rows.with_columns(outcome=pl.lit(outcome.value), recorded=time.time())
        bulk.insert_rows(connection, "ratings", rows, tell)


def _clash(source: str, row: dict[str, Any]) -> CrywolfError:
    return CrywolfError(
        f"{source} says that {listing([row['rater']])} rated the item {listing([row['item']])} as "
        f"{listing([row['label']])}, where the project has {listing([row['label_old']])}. Nothing "
        "was added.",
        "An answer to an audit or a study is edited on the labelling page."
        if row["job"]
        else f"If it is a correction, use {option('replace')}. If it is a second rating, give it "
        "a round or a time.",
    )
