"""Checked ratings into the store, each once: as history, as a sample, or as a job's answers."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection

from crywolf.errors import CrywolfError, listing, option
from crywolf.project import samples
from crywolf.project.cards import name_of
from crywolf.project.items import (
    Merged,
    Progress,
)
from crywolf.project.runner import Record, named
from crywolf.project.sharing import share
from crywolf.store import bulk, jobs, people, queue, rules
from crywolf.store.schema import AnyRow, Outcome, Reason, ratings

_OCCASION = ["item", "who", "round", "time"]
_SAID = ["label", "spans"]
_ANSWER = ["outcome", *_SAID, "note", "seconds", "origin"]
_KEPT = ["item", *_SAID, "round", "time", "note", "seconds", "weight", "origin", "reason"]


def merge_ratings(
    connection: Connection, rows: pl.DataFrame, source: str, replace: bool, tell: Progress
) -> Merged:
    """Store each row by its `batch` and `reason`. Of the skips, only history's are dropped.

    A row with a `rule` is about that rule alone. An answer to a task has all of its rules in one.
    """
    unasked, parts = rows.filter(pl.col("batch").is_null()), []
    for rule in unasked["rule"].unique(maintain_order=True):
        own = unasked.filter(pl.col("rule").eq_missing(rule))
        with rules.through(connection, rule):
            parts.append(_merge_unasked(connection, own, source, replace, tell))
    with rules.through(connection, None):
        for (batch,), own in rows.drop_nulls("batch").group_by("batch", maintain_order=True):
            parts.append(_merge_answers(connection, own, named(connection, batch), source))
        if rows["batch"].is_not_null().any():
            share(connection)
    return sum(parts, Merged())


def _merge_unasked(
    connection: Connection, unasked: pl.DataFrame, source: str, replace: bool, tell: Progress
) -> Merged:
    rated, typed = unasked.filter(~pl.col("skipped")), pl.col("origin").is_null()
    parts = [
        _merge_history(
            connection,
            rated.filter(kind),
            source,
            replace=replace,
            tell=lambda done: tell("Storing ratings", done, rated.height),
        )
        for kind in (typed, ~typed)
    ]
    if (skips := unasked.filter("skipped", reason=Reason.SAMPLE.value)).height:
        held = bulk.read_ratings(connection, [], *samples.SKIPPED_IN_SAMPLE)
        skips = _with_rater_ids(connection, skips.join(held, "item", "anti"))
        _append(connection, skips.select(*_KEPT, rater="who"), Outcome.SKIP, lambda done: None)
    return sum(parts, Merged())


def _merge_history(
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
    if rows.is_empty():
        return Merged()
    rows = _with_rater_ids(connection, rows)
    columns = ["id", "job", *_SAID, "round", "time", "origin", "reason", "weight"]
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
    sampled = pl.col("reason") == Reason.SAMPLE.value
    reweighted = (
        sampled & pl.col("job").is_null() & pl.col("weight").ne_missing(pl.col("weight_old"))
    )
    was_sampled = pl.col("reason_old") == Reason.SAMPLE.value
    if not replace and pairs.filter(reweighted, was_sampled).drop_nulls("weight_old").height:
        raise CrywolfError(
            f"{source} gives the sample other weights than the project has. Nothing was added.",
            f"To correct the project's, use {option('replace', True)}.",
        )
    promoted = (sampled & (pl.col("reason_old") == Reason.HISTORY.value)) | (
        reweighted & was_sampled
    )
    chosen = pairs.filter(~known | differs | promoted.fill_null(False))
    reason = pl.when(pl.col("reason") == Reason.HISTORY.value).then("reason_old")
    # A correction that comes as history leaves a rating in the sample, with its weight.
    weight = pl.when(~sampled).then("weight_old")
    chosen = chosen.with_columns(
        reason=pl.coalesce(reason, "reason"), weight=pl.coalesce("weight", weight)
    )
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


def _merge_answers(connection: Connection, rows: pl.DataFrame, job: Record, source: str) -> Merged:
    """Answer a job's tasks as if on the page. Importing an answer again never undoes an edit."""
    rows = _with_rater_ids(connection, rows).with_columns(pl.col("origin").fill_null("table"))
    if (twice := rows.filter(pl.struct("item", "who", "origin", "rule").is_duplicated())).height:
        raise CrywolfError(
            f"{source} has several answers by {listing([twice['rater'][0]])} on the item "
            f"{listing([twice['item'][0]])}. Nothing was added.",
            "Keep one answer for each item and rater.",
        )
    by_rule = rows["rule"].is_not_null().any()
    rows = _with_rules_together(rows) if by_rule else rows
    tasks = {(task.item, task.rater): task for task in jobs.tasks_of(connection, job.id)}
    found = [_task_for(tasks, row, job, source) for row in rows.iter_rows(named=True)]
    outcome = pl.when("skipped").then(pl.lit(Outcome.SKIP.value))
    rows = rows.with_columns(
        task=pl.Series([task.id for task in found], dtype=pl.Int64),
        reason=pl.Series([task.reason for task in found], dtype=pl.String),
        outcome=outcome.otherwise(pl.lit(Outcome.ANSWER.value)),
    ).sort("time", maintain_order=True)
    columns = ["task", *_SAID, "time", "origin"]
    log = _with_rater_ids(
        connection, bulk.read_ratings(connection, columns, ratings.c.job == job.id)
    )
    rated = bulk.frame_of(connection, jobs.rated(job.id)).with_columns(rated=True)
    rows = rows.join(rated, ["task", "who"], "left", maintain_order="left")
    is_first = pl.col("rated").is_null() & pl.struct("task", "who").is_first_distinct()
    first, counts = rows.filter(is_first), int((~rows["skipped"]).sum())
    stored = first.select(*_ANSWER, "item", "task", "time", "reason", rater="who")
    queue.append_first(connection, stored.with_columns(job=job.id, round=pl.lit(job.name)))
    new, changed = int((~first["skipped"]).sum()), _edit(connection, rows.filter(~is_first), log)
    return Merged(new, changed, counts - new - changed)


def _with_rules_together(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each answer, with a label that has all the rules that it speaks of."""
    answer = ["item", "who", "origin"]
    said = pl.struct("rule", broken=pl.col("label") == pl.col("rule"))
    rows = rows.group_by(answer, maintain_order=True).agg(
        pl.exclude("label", "skipped").first(),
        pl.col("skipped").all(),
        label=said.filter(pl.col("label").is_not_null()),
    )
    labels = [
        rules.label_of({each["rule"]: each["broken"] for each in verdicts}) if verdicts else None
        for verdicts in rows["label"].to_list()
    ]
    return rows.with_columns(label=pl.Series(labels, dtype=pl.String))


def _edit(connection: Connection, rows: pl.DataFrame, log: pl.DataFrame) -> int:
    """Store the later answers that say something new, and count those that are no skips.

    A rule that an answer leaves unknown keeps what the rater said of it before.
    """
    latest = {(row["task"], row["who"], row["origin"]): row for row in log.iter_rows(named=True)}
    changed = 0
    for row in rows.iter_rows(named=True):
        if not _says_nothing_new(row, latest.get((row["task"], row["who"], row["origin"]))):
            if row["rule"] and row["label"]:
                before = queue.label_on(connection, row["who"], row["task"]) or "{}"
                both = {**rules.verdicts_in(before), **rules.verdicts_in(row["label"])}
                row["label"] = rules.label_of(both)
            details = (*_ANSWER, *(["time"] if row["time"] else []))
            _answer(connection, row["who"], row["task"], {name: row[name] for name in details})
            changed += not row["skipped"]
    return changed


def _task_for(tasks: dict[Any, AnyRow], row: dict[str, Any], job: Record, source: str) -> AnyRow:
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
    return task


def _says_nothing_new(row: dict[str, Any], earlier: dict[str, Any] | None) -> bool:
    if earlier is None:
        return False
    older = row["time"] is not None and row["time"] < earlier["time"]
    if row["rule"] and row["label"] and earlier["label"]:
        said, before = (rules.verdicts_in(each["label"]).items() for each in (row, earlier))
        return older or said <= before
    return older or all(row[part] == earlier[part] for part in _SAID)


def _answer(connection: Connection, who: int, task: int, rating: dict[str, Any]) -> None:
    queue.append(connection, who, task, queue.grant(connection, who, task), rating, 0)


def _with_rater_ids(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    names = {name: name_of(name, "a rater's name") for name in rows["rater"].unique().sort()}
    ids = people.enrol(connection, names.values())
    known = {given: ids[name] for given, name in names.items()}
    return rows.with_columns(who=pl.col("rater").replace_strict(known, return_dtype=pl.Int64))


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
        left, right = (
            side.select(*keys, n, nth=_turns(side, keys))
            for side, n in ((left, "row"), (right, "id"))
        )
        return left.join(right, [*keys, "nth"], nulls_equal=True).select("row", "id")

    rows = rows.with_row_index("row")
    found = pl.DataFrame(schema={"row": pl.UInt32, "id": pl.Int64})
    for keys in ([*_OCCASION, *_SAID], _OCCASION) if old.height else ():
        left, right = rows.join(found, "row", "anti"), old.join(found, "id", "anti")
        found = pl.concat([found, matched(left, right, keys)])
    found = rows[["row"]].join(found, "row", "left", maintain_order="left")[["id"]]
    old = old.drop("item", "rater", "who", "round", "time", "origin")
    beside = found.join(old, "id", "left", maintain_order="left")
    return rows.hstack(beside.rename(lambda name: f"{name}_old" if name in rows else name))


def _turns(rows: pl.DataFrame, keys: list[str]) -> pl.Expr:
    """Which of the rows with the same keys each is. Mostly there is one, which is quick to see."""
    alone = rows["item"].n_unique() == rows.height
    return pl.lit(0, pl.Int64) if alone else pl.int_range(pl.len()).over(keys)


def _append(
    connection: Connection, rows: pl.DataFrame, outcome: Outcome, tell: Callable[[int], None]
) -> None:
    if (rule := rules.rule_of(connection)) is not None and "label" in rows:
        yes, no, skip = (rules.label_of({rule: broken}) for broken in (True, False, None))
        label = pl.col("label").replace(rules.classes_of(rule), [yes, no])
        rows = rows.with_columns(label.fill_null(skip) if outcome is Outcome.SKIP else label)
    rows = rows.select(column for column in rows if column.null_count() < len(column))
    if rows.height:
        # In the order of the items' index, the database finds each item several times faster.
        rows = rows.sort("item", maintain_order=True)
        rows = rows.with_columns(outcome=pl.lit(outcome.value), recorded=time.time())
        bulk.insert_rows(connection, "ratings", rows, tell)


def _clash(source: str, row: dict[str, Any]) -> CrywolfError:
    return CrywolfError(
        f"{source} says that {listing([row['rater']])} rated the item {listing([row['item']])} as "
        f"{listing([row['label']])}, where the project has {listing([row['label_old']])}. Nothing "
        "was added.",
        "An answer to an audit or a study is edited on the labelling page."
        if row["job"]
        else f"If it is a correction, use {option('replace', True)}. If it is a second rating, "
        "give it a round or a time.",
    )
