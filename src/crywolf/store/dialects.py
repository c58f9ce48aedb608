"""The few statements that SQLite and PostgreSQL spell differently."""

import json
from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    TableClause,
    Text,
    cast,
    func,
    literal,
    select,
)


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
