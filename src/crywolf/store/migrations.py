"""The steps that bring a database to the current version, from its first tables on.

To change what is stored, add a step, and keep a project of the new version among the tests'
fixtures. A released step is never edited.
"""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from crywolf.store.schema import is_sqlite

Run = Callable[[str], object]
# Byte order, as in SQLite, whatever the server's locale. It also makes the indexes faster.
ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
OPEN = sa.text("answers < wanted AND NOT withdrawn")


def _given(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _pointer(name: str, to: str, *, optional: bool = False) -> sa.Column[Any]:
    kind = ID if to == "items.item" else sa.Integer()
    return sa.Column(name, kind, sa.ForeignKey(to), nullable=optional)


def _flag(name: str) -> sa.Column[bool]:
    return _given(name, sa.Boolean, server_default=sa.false())


def _count(name: str) -> sa.Column[int]:
    return _given(name, sa.Integer, server_default="0")


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text) for name in names]


def _index(
    schema: sa.MetaData, name: str, table: str, columns: list[str], where: Any = None, **more: Any
) -> None:
    on = schema.tables[table].c[*columns]
    sa.Index(name, *on, sqlite_where=where, postgresql_where=where, **more)


def _version_1(connection: sa.Connection) -> None:
    """The tables, with their keys, indexes and triggers."""
    schema, sqlite = sa.MetaData(), is_sqlite(connection)
    _contents(schema)
    _people(schema)
    _work(schema)
    _ratings(schema, sqlite)
    schema.create_all(connection, checkfirst=False)
    _forbid_changing_ratings(connection.exec_driver_sql, sqlite)
    if not sqlite:
        _check_ratings_at_once(connection.exec_driver_sql)


def _contents(schema: sa.MetaData) -> None:
    sa.Table("settings", schema, _given("value", sa.Text))
    sa.Table(
        "items",
        schema,
        _given("item", ID, primary_key=True),
        _given("position", sa.BigInteger),
        *_texts("text", "image", "group", "fields"),
    )
    _index(schema, "grouped_items", "items", ["item", "group"], sa.text('"group" IS NOT NULL'))
    sa.Table(
        "frames",
        schema,
        _given("kind", sa.Text, primary_key=True),
        _given("name", ID, primary_key=True),
        _given("part", sa.Integer, primary_key=True),
        _given("digest", sa.Text),
        _given("data", sa.LargeBinary),
    )
    sa.Table(
        "imports",
        schema,
        _id(),
        _given("kind", sa.Text),
        _given("account", sa.Text),
        _given("created", sa.Double),
    )


def _people(schema: sa.MetaData) -> None:
    sa.Table("raters", schema, _id(), _given("name", sa.Text), _given("key", ID, unique=True))
    sa.Table(
        "links",
        schema,
        _given("hash", ID, primary_key=True),
        _pointer("rater", "raters.id", optional=True),
        _given("created", sa.Double),
        sa.Column("revoked", sa.Double),
    )


def _work(schema: sa.MetaData) -> None:
    sa.Table(
        "jobs",
        schema,
        _id(),
        _given("name", ID, unique=True),
        *(_given(name, sa.Text) for name in ("kind", "options", "state")),
        _count("revision"),
        _count("seen"),
        _flag("drained"),
        _flag("closed"),
        _given("created", sa.Double),
    )
    sa.Table(
        "tasks",
        schema,
        _id(),
        _pointer("job", "jobs.id"),
        _pointer("item", "items.item"),
        _pointer("rater", "raters.id", optional=True),
        _given("reason", sa.Text),
        sa.Column("spans", sa.Text),
        _given("wanted", sa.Integer),
        _count("answers"),
        _flag("withdrawn"),
        _given("away_until", sa.Double, server_default="0"),
    )
    _index(schema, "open_tasks", "tasks", ["rater", "id"], OPEN)
    _index(schema, "tasks_of_job", "tasks", ["job", "item"])


def _ratings(schema: sa.MetaData, sqlite: bool) -> None:
    sa.Table(
        "ratings",
        schema,
        _id(),
        sa.Column("key", ID),
        *(
            (_pointer("item", "items.item"), _pointer("rater", "raters.id"))
            if sqlite
            else (_given("item", ID), _given("rater", sa.Integer))  # See _check_ratings_at_once.
        ),
        _pointer("job", "jobs.id", optional=True),
        _pointer("task", "tasks.id", optional=True),
        _given("outcome", sa.Text, sa.CheckConstraint("outcome IN ('answer', 'skip', 'undo')")),
        *_texts("label", "spans", "note", "round", "time", "origin"),
        _flag("flagged"),
        sa.Column("seconds", sa.Double),
        _given("reason", sa.Text),
        sa.Column("weight", sa.Double),
        _given("recorded", sa.Double),
        _pointer("supersedes", "ratings.id", optional=True),
    )
    for name, columns in (("key", ["rater", "key"]), ("supersedes", ["supersedes"])):
        given = sa.text(f'"{name}" IS NOT NULL')
        _index(schema, f"ratings_by_{name}", "ratings", columns, given, unique=True)
    _index(schema, "ratings_of_job", "ratings", ["job"], sa.text("job IS NOT NULL"))
    sa.Table(
        "leases",
        schema,
        _pointer("task", "tasks.id"),
        _pointer("rater", "raters.id"),
        _given("until", sa.Double),
        _pointer("rating", "ratings.id", optional=True),
        _flag("answered"),
        sa.PrimaryKeyConstraint("task", "rater"),
    )
    _index(schema, "leases_of_rater", "leases", ["rater", "answered", "rating"])


def _forbid_changing_ratings(run: Run, sqlite: bool) -> None:
    refusal = "'ratings are append-only'"
    if sqlite:
        for change in ("update", "delete"):
            run(
                f"CREATE TRIGGER ratings_no_{change} BEFORE {change} ON ratings "
                f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
        return
    run(
        "CREATE FUNCTION crywolf_refuse() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {refusal} USING ERRCODE = '23000'; END $$"
    )
    run(
        "CREATE TRIGGER ratings_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ratings "
        "EXECUTE FUNCTION crywolf_refuse()"
    )


def _check_ratings_at_once(run: Run) -> None:
    """That a rating's item and rater exist, and stay.

    PostgreSQL checks a foreign key row by row, which would be most of a large import's time.
    The function's plan is kept, so it is one that suits one row and a million alike.
    """
    stray = " OR ".join(
        f"(SELECT true FROM {table} WHERE {match}) IS NULL"
        for table, match in (("items", "item = added.item"), ("raters", "id = added.rater"))
    )
    run(
        "CREATE FUNCTION crywolf_check() RETURNS trigger LANGUAGE plpgsql SET jit = off "
        f"AS $$ BEGIN IF EXISTS (SELECT FROM added WHERE {stray}) "
        "THEN RAISE foreign_key_violation; END IF; RETURN NULL; END $$"
    )
    run(
        "CREATE TRIGGER ratings_checked AFTER INSERT ON ratings REFERENCING NEW TABLE AS added "
        "EXECUTE FUNCTION crywolf_check()"
    )
    for table, key in (("items", "item"), ("raters", "id")):
        run(
            f"CREATE TRIGGER {table}_stay BEFORE UPDATE OF {key} OR DELETE OR TRUNCATE ON {table} "
            "EXECUTE FUNCTION crywolf_refuse()"
        )


def _version_2(connection: sa.Connection) -> None:
    """The tables stay. Jobs have plans and items have marks, which version 1 would misread."""


_STEPS = (_version_1, _version_2)
OLDEST_READABLE = 1
"""A project of this version or later can be read as it is, where it cannot be upgraded."""
VERSION, VERSION_TABLE = len(_STEPS), "crywolf_version"


def upgrade(connection: sa.Connection, version: int) -> None:
    """Take the steps after `version`, which is 0 for an empty database, in this transaction."""
    for step in _STEPS[version:]:
        step(connection)
    connection.exec_driver_sql(f"DROP TABLE IF EXISTS {VERSION_TABLE}")
    connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} AS SELECT {VERSION} AS version")
