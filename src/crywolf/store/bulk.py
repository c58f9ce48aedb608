"""Many rows at once, between frames and the database."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import partial
from io import BytesIO
from itertools import chain
from typing import Any

import polars as pl
from sqlalchemy import (
    ColumnElement,
    Connection,
    MetaData,
    Select,
    TableClause,
    exists,
    func,
    insert,
    select,
)

from crywolf.store import rules
from crywolf.store.migrations import VERSION_TABLE
from crywolf.store.schema import SETTLING, Outcome, Reason, among, is_sqlite, items, raters, ratings

Query = Select[*tuple[Any, ...]]
Lots = Generator[pl.DataFrame, None, None]
"""Rows, a few at a time. Close it before its connection."""
ROWS_AT_ONCE, _ROWS_IN_A_STATEMENT = 10_000, 500
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("id", "job", "task", "position", "supersedes", "who"), pl.Int64),
    **dict.fromkeys(("seconds", "weight", "recorded"), pl.Float64),
    "flagged": pl.Boolean,
}
_LATER = ratings.alias("later")
LIVE = (ratings.c.outcome == Outcome.ANSWER.value) & ~exists().where(
    _LATER.c.supersedes == ratings.c.id
)
"""The ratings that count: answers that nothing has superseded."""
LABELLED = (LIVE, ratings.c.label.is_not(None))
"""The live ratings that give a class."""


def frame_of(connection: Connection, query: Query) -> pl.DataFrame:
    return pl.concat(_lots(connection, query, _TYPES))


def _lots(connection: Connection, query: Query, types: Mapping[str, Any]) -> Lots:
    with connection.execute(query) as result:
        schema = {name: types.get(name, pl.String) for name in result.keys()}  # noqa: SIM118
        framed = partial(pl.DataFrame, schema=schema, orient="row", strict=False)
        # Of a stream, SQLAlchemy has taken the first row from the driver already.
        is_stream = query.get_execution_options().get("stream_results")
        yield framed([tuple(row) for row in result.fetchmany(1)] if is_stream else [])
        # The driver's own tuples: wrapping each in a row would double the time.
        while result.cursor and (rows := result.cursor.fetchmany(ROWS_AT_ONCE)):
            yield framed(rows)


def _streamed(query: Query) -> Query:
    """Or else PostgreSQL would send all of its rows at once."""
    return query.execution_options(stream_results=True)


def item_lots(connection: Connection, columns: Sequence[str]) -> Lots:
    """`item` and these columns of every item, in the order of arrival, a few at a time."""
    query = select(*items.c["item", *columns]).order_by(items.c.position)
    return _lots(connection, _streamed(query), _TYPES)


def read_items(
    connection: Connection, columns: Sequence[str], ids: pl.Series | None = None
) -> pl.DataFrame:
    """`item` and these columns, of every item or of those among the distinct `ids`."""
    query = select(*(items.c[name] for name in ("item", *columns)))
    if ids is None:
        return frame_of(connection, query)
    starts = range(0, max(len(ids), 1), ROWS_AT_ONCE)
    lots = (ids.slice(start, ROWS_AT_ONCE).to_list() for start in starts)
    return pl.concat(
        frame_of(connection, query.where(among(connection, items.c.item, lot))) for lot in lots
    )


def read_groups(connection: Connection) -> pl.DataFrame:
    """`item` and `group`, of the items that have one."""
    query = select(*items.c["item", "group"]).where(items.c.group.is_not(None))
    return frame_of(connection, query)


def read_ratings(
    connection: Connection, columns: Sequence[str], *where: ColumnElement[bool]
) -> pl.DataFrame:
    """`item`, `rater` by name and these columns, in the order stored.

    Through a rule, they are the ratings that bear on it, each with its class as its label.
    """
    rows = pl.concat(_rating_lots(connection, _of_ratings(connection, columns).where(*where)))
    if "reason" not in columns:
        return rows
    is_by_rule = rules.rule_of(connection) is not None and "label" in columns
    return _with_last_word(_ruled_where_disputed(rows) if is_by_rule else rows)


def rating_lots(
    connection: Connection, columns: Sequence[str], *where: ColumnElement[bool], by_item: bool
) -> Lots:
    """As `read_ratings` gives them, a few at a time. The columns include `id` and `reason`.

    Only on a settled item does one rating's reason depend on the others, so those are read first.
    """
    settled = ratings.c.item.in_(select(_LATER.c.item).where(_LATER.c.reason.in_(SETTLING)))
    reasons = read_ratings(connection, ["id", "label", "reason"], *where, settled)["id", "reason"]
    # Most columns are blank throughout, and a blank costs as much to fetch as any other cell.
    counts = connection.execute(select(*(func.count(ratings.c[c]) for c in columns))).one()
    blank = {
        c: pl.lit(None, _TYPES.get(c, pl.String))
        for c, n in zip(columns, counts, strict=True)
        if not n
    }
    filled = [c for c in columns if c not in blank]
    order = [ratings.c.item] if by_item else []
    for lot in _rating_lots(
        connection, _streamed(_of_ratings(connection, filled).where(*where).order_by(*order))
    ):
        yield lot.with_columns(**blank).select("item", "rater", *columns).update(reasons, "id")


def _of_ratings(connection: Connection, columns: Sequence[str]) -> Query:
    query = select(ratings.c.item, ratings.c.rater.label("who"), *(ratings.c[c] for c in columns))
    return query.where(*_in_view(connection))


def _rating_lots(connection: Connection, query: Query) -> Lots:
    names = frame_of(connection, select(raters.c.id.label("who"), raters.c.name.label("rater")))
    for rows in _lots(connection, query.order_by(ratings.c.id), _TYPES):
        if (rule := rules.rule_of(connection)) is not None and "label" in rows:
            classes = {label: rules.class_in(label, rule) for label in rows["label"].unique()}
            rows = rows.with_columns(
                pl.col("label").replace_strict(classes, return_dtype=pl.String)
            )
        yield rows.join(names, "who", maintain_order="left").select(
            "item", "rater", *rows.columns[2:]
        )


def raters_of(connection: Connection, *where: ColumnElement[bool]) -> list[str]:
    """The names of those who gave any of these ratings."""
    theirs = select(ratings.c.rater).where(*where, *_in_view(connection))
    return sorted(connection.scalars(select(raters.c.name).where(raters.c.id.in_(theirs))))


def _ruled_where_disputed(rows: pl.DataFrame) -> pl.DataFrame:
    """On a rule that the raters agreed on, an adjudicator's answer is only one more blind one."""
    ruling = pl.col("reason") == Reason.ADJUDICATION.value
    if not rows.select(ruling.any()).item():
        return rows
    asked = pl.col("reason").is_in([Reason.AUDIT.value, Reason.STUDY.value, Reason.SEARCH.value])
    agreed = pl.when(asked).then("label").drop_nulls().n_unique().over("item") == 1
    plain = pl.when(ruling & agreed).then(pl.lit(Reason.AUDIT.value))
    return rows.with_columns(reason=pl.coalesce(plain, "reason"))


def _with_last_word(rows: pl.DataFrame) -> pl.DataFrame:
    """An item's latest ruling on a flag reads as its one adjudication."""
    reason = pl.col("reason").cast(pl.String)
    ruling = reason == Reason.RULING.value
    if not rows.select(ruling.any()).item():
        return rows
    is_last = ruling & (ruling.cum_sum() == ruling.sum()).over("item")
    is_outranked = (ruling | (reason == Reason.ADJUDICATION.value)) & ruling.any().over("item")
    last = pl.when(is_last).then(pl.lit(Reason.ADJUDICATION.value))
    return rows.with_columns(
        reason=last.when(is_outranked).then(pl.lit(Reason.AUDIT.value)).otherwise(reason)
    )


def _in_view(connection: Connection, table: TableClause = ratings) -> list[ColumnElement[bool]]:
    rule = rules.rule_of(connection)
    return [rules.speaks_of(rule)] if rule is not None and table is ratings else []


def count(connection: Connection, table: TableClause, *where: ColumnElement[bool]) -> int:
    return connection.scalars(select(func.count()).select_from(table).where(*where)).one()


def has_any(connection: Connection, table: TableClause, *where: ColumnElement[bool]) -> bool:
    where = (*where, *_in_view(connection, table))
    return bool(connection.scalar(select(exists().select_from(table).where(*where))))


def count_live(connection: Connection) -> tuple[int, int]:
    """How many ratings are live, and how many of those are in the random sample.

    Few are superseded, so it is much quicker to take those away than to ask of every rating.
    """
    counts = select(func.count(), func.count().filter(ratings.c.reason == Reason.SAMPLE.value))
    given = counts.where(ratings.c.outcome == Outcome.ANSWER.value, *_in_view(connection))
    earlier = select(_LATER.c.supersedes).where(_LATER.c.supersedes.is_not(None))
    every, gone = (
        connection.execute(each).one() for each in (given, given.where(ratings.c.id.in_(earlier)))
    )
    return every[0] - gone[0], every[1] - gone[1]


def insert_rows(
    connection: Connection,
    table: str,
    rows: pl.DataFrame,
    tell: Callable[[int], None] = lambda done: None,
) -> None:
    """Insert by the driver's fastest road, and `tell` how many rows are in."""
    target = f"{table} ({', '.join(_quoted(rows.columns))})"
    driver: Any = connection.connection.driver_connection
    for start in range(0, rows.height, ROWS_AT_ONCE):
        some = rows.slice(start, ROWS_AT_ONCE)
        if is_sqlite(connection):
            _insert_in_lots(driver, table, some)
        else:
            text = BytesIO()
            some.write_csv(text, include_header=False)
            with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN CSV") as copy:
                copy.write(text.getvalue())
        tell(start + some.height)


def _insert_in_lots(driver: Any, table: str, rows: pl.DataFrame) -> None:
    """SQLite's cost is by the statement and by the value, so what all rows share is sent once."""
    shared = {c.name: c[0] for c in rows[:, 1:] if c.eq_missing(c.head(1)).all()}
    rows = rows.drop(*shared)
    target = f"{table} ({', '.join(_quoted([*rows.columns, *shared]))})"
    marks = f"({', '.join('?' * rows.width)})"
    values = list(chain.from_iterable(zip(*(column.to_list() for column in rows), strict=True)))
    step = _ROWS_IN_A_STATEMENT * rows.width
    for start in range(0, len(values), step):
        lot = values[start : start + step]
        every = ", ".join([marks] * (len(lot) // rows.width))
        source = f"SELECT *{', ?' * len(shared)} FROM (VALUES {every})"
        driver.execute(f"INSERT INTO {target} {source}", [*shared.values(), *lot])


def update_items(connection: Connection, rows: pl.DataFrame) -> None:
    """Set the other columns of `rows` on the items that it names."""
    if rows.is_empty():
        return
    run, columns = connection.exec_driver_sql, list(_quoted(rows.columns))
    run(f"CREATE TEMPORARY TABLE changes AS SELECT {', '.join(columns)} FROM items LIMIT 0")
    insert_rows(connection, "changes", rows)
    values = ", ".join(f"{name} = changes.{name}" for name in columns[1:])
    run(f"UPDATE items SET {values} FROM changes WHERE items.item = changes.item")
    run("DROP TABLE changes")


def copy_tables(source: Connection, target: Connection, tell: Callable[[str], None]) -> None:
    """Every row, with its id, into the empty tables of a new project on either database."""
    tables = MetaData()
    tables.reflect(target, only=lambda name, _: name != VERSION_TABLE)
    for table in tables.sorted_tables:
        tell(table.name)
        types = {column.name: column.type.python_type for column in table.c}
        query = select(table).order_by(*table.primary_key)
        if bytes in types.values():  # Few and large rows, which CSV cannot carry.
            for row in source.execute(query).mappings():
                target.execute(insert(table), dict(row))
            continue
        for lot in _lots(source, _streamed(query), types):
            insert_rows(target, table.name, lot)
        if "id" in types and not is_sqlite(target):
            sequence = func.pg_get_serial_sequence(table.name, "id")
            target.execute(select(func.setval(sequence, func.max(table.c.id))))


def _quoted(names: Sequence[str]) -> Iterator[str]:
    return (f'"{name}"' for name in names)
