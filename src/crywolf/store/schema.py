"""The tables as queries see them, and the statements that the two databases spell differently.

Keys, indexes and triggers are in `migrations`. Times are seconds since 1970,
and JSON is held as text.
"""

import json
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Row,
    TableClause,
    Text,
    cast,
    column,
    func,
    literal,
    select,
    table,
)

AnyRow = Row[*tuple[Any, ...]]


class Outcome(StrEnum):
    """What a row of `ratings` says."""

    ANSWER = "answer"
    SKIP = "skip"
    UNDO = "undo"


class Reason(StrEnum):
    """Why an item was rated. It decides which statistics a rating may enter."""

    HISTORY = "history"
    SAMPLE = "random sample"
    AUDIT = "audit"
    STUDY = "study"
    GOLD = "gold question"
    ADJUDICATION = "adjudication"
    RULING = "ruling"
    """The lead had a flagged item settled. It outranks every other answer, on every rule."""
    SEARCH = "search"
    SECOND_LOOK = "second look"
    HIDDEN_CHECK = "hidden check"


SETTLING = Reason.ADJUDICATION.value, Reason.RULING.value
"""The reasons of answers that settle an item, and so are no vote beside the others."""


def _table(name: str, columns: str) -> TableClause:
    return table(name, *map(column, columns.split()))


settings = _table("settings", "value")
"""One row, of JSON."""

items = _table("items", "item position text image group fields")
"""`position` is the order of arrival. `fields` is a JSON object of the other columns."""

frames = _table("frames", "kind name part digest data")
"""Tables that are only ever read whole, such as a model's scores, as Parquet in parts."""

raters = _table("raters", "id name key")
"""`key` is the same for every spelling of a name."""

links = _table("links", "hash rater created revoked")
"""The SHA-256 of each secret token. The lead's have no rater."""

imports = _table("imports", "id kind account created")
"""Each import that changed something, with what became of its rows."""

jobs = _table("jobs", "id name kind options state revision seen drained closed created")
"""`options` has a job's plan. `revision` counts the changes to its `state`, which takes
in `seen` ratings. It is `drained` while it has nothing more to ask."""

tasks = _table("tasks", "id job item rater reason spans wanted answers withdrawn away_until")
"""An item that `wanted` different raters should answer, or only `rater`. Tasks go out in the order
of their ids. One that was exported to another tool is kept from the page until `away_until`."""

leases = _table("leases", "task rater until rating answered")
"""That a rater was handed a task, or with a negative `until` never may be. `rating` is their latest
row on it, which may be an undo."""

ratings = _table(
    "ratings",
    "id key item rater job task outcome label spans flagged note seconds "
    "reason round time weight origin recorded supersedes",
)
"""Append-only: a correction is a new row that `supersedes` the old one. `key` is the id that the
labelling page made for the answer, and `origin` the one that it has in another tool. `time` is when
it was given, as its source wrote it."""


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert_into(connection: Connection, table: TableClause) -> Any:
    """An insert that can say what to do on a conflict."""
    if is_sqlite(connection):
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def among(
    connection: Connection, column: ColumnElement[Any], texts: Iterable[str]
) -> ColumnElement[bool]:
    """`column IN texts` with one parameter, however many they are."""
    given = literal(json.dumps(list(texts), ensure_ascii=False), Text)
    if is_sqlite(connection):
        return column.in_(select(func.json_each(given).table_valued("value")))
    values = select(func.json_array_elements_text(cast(given, JSON)))
    return column == func.any(func.array(values.scalar_subquery()))
