"""Tables that are only ever read whole. As Parquet, a million scores load in a blink."""

import hashlib
from io import BytesIO

import polars as pl
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from crywolf.store.rules import rule_of
from crywolf.store.schema import frames

SCORES, SPANS, GOLD, SPLIT, POOL = "scores", "spans", "gold", "split", "pool"
SECRET, ORIGIN, MARKS, WEIGHTS, FIELDS = "secret", "origin", "marks", "weights", "fields"
PICKS, PICKED_FROM, FLAGS, DRAWS = "picks", "picked from", "flags", "draws"
_PART_BYTES = 64_000_000
_OF_A_RULE = (SCORES, SPANS, ORIGIN, GOLD, DRAWS)
"""The kinds of which each rule has its own."""


def _stored(connection: Connection, kind: str) -> str:
    rule = rule_of(connection)
    return f"{kind} of {rule}" if rule is not None and kind in _OF_A_RULE else kind


def _named(connection: Connection, kind: str, name: str) -> ColumnElement[bool]:
    return (frames.c.kind == _stored(connection, kind)) & (frames.c.name == name)


def names(connection: Connection, kind: str) -> list[str]:
    query = select(frames.c.name).where(frames.c.kind == _stored(connection, kind)).distinct()
    return sorted(connection.scalars(query))


def read(
    connection: Connection, kind: str, name: str = "", *, columns: list[str] | None = None
) -> pl.DataFrame | None:
    query = select(frames.c.data).where(_named(connection, kind, name)).order_by(frames.c.part)
    parts = [pl.read_parquet(BytesIO(data), columns=columns) for data in connection.scalars(query)]
    return pl.concat(parts, how="diagonal_relaxed") if parts else None


def digests(connection: Connection, *kinds: str) -> list[str]:
    """What tells, without reading them, whether any frame of these kinds has changed."""
    stored = [_stored(connection, kind) for kind in kinds]
    query = select(*frames.c["kind", "name", "digest"]).where(frames.c.kind.in_(stored))
    return sorted(" ".join(row) for row in connection.execute(query))


def append(connection: Connection, kind: str, name: str, rows: pl.DataFrame) -> None:
    first = connection.scalars(select(func.count()).where(_named(connection, kind, name))).one()
    size = max(1, int(rows.height * _PART_BYTES / max(rows.estimated_size(), 1)))
    for part, some in enumerate(rows.iter_slices(size), first):
        data = BytesIO()
        some.write_parquet(data)
        row = {
            "kind": _stored(connection, kind),
            "name": name,
            "part": part,
            "data": data.getvalue(),
        }
        digest = hashlib.sha256(data.getbuffer()).hexdigest()
        connection.execute(insert(frames), {**row, "digest": digest})


def replace(connection: Connection, kind: str, name: str, rows: pl.DataFrame) -> None:
    connection.execute(delete(frames).where(_named(connection, kind, name)))
    append(connection, kind, name, rows)
