"""Raters and their secret links."""

import hashlib
import secrets
import time
import unicodedata
from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, exists, insert, select, update

from crywolf.store.schema import AnyRow, among, insert_into, links, raters

_HOLDER = (
    select(raters.c.name)
    .select_from(links.outerjoin(raters, raters.c.id == links.c.rater))
    .where(links.c.hash == bindparam("hash"), links.c.revoked.is_(None))
)


def name_key(name: str) -> str:
    """`Bob` and `bob` are one person. Single letters are codes, as they are in a file."""
    name = unicodedata.normalize("NFKC", name)
    return name.lower() if len(name) > 1 else name


def find(connection: Connection, name: str) -> int | None:
    return connection.scalars(select(raters.c.id).where(raters.c.key == name_key(name))).first()


def enrol(connection: Connection, names: Iterable[str]) -> dict[str, int]:
    """Each name's id, adding those who are new."""
    keys = {name: name_key(name) for name in names}
    if keys:
        rows = [{"name": name, "key": key} for name, key in keys.items()]
        connection.execute(insert_into(connection, raters).on_conflict_do_nothing(), rows)
    query = select(raters.c.key, raters.c.id).where(among(connection, raters.c.key, keys.values()))
    ids = {row.key: row.id for row in connection.execute(query)}
    return {name: ids[key] for name, key in keys.items()}


def everyone(connection: Connection) -> list[AnyRow]:
    """Each rater's `id` and `name`, and whether they have a link that works."""
    linked = exists().where(links.c.rater == raters.c.id, links.c.revoked.is_(None))
    query = select(raters.c.id, raters.c.name, linked.label("linked")).order_by(raters.c.key)
    return list(connection.execute(query))


def new_token(connection: Connection, rater: int | None) -> str:
    """A secret for a rater, or for the lead. Only its hash is kept."""
    token = secrets.token_urlsafe(24)
    connection.execute(insert(links).values(hash=_hash(token), rater=rater, created=time.time()))
    return token


def revoke(connection: Connection, rater: int | None) -> int:
    """End every link of a rater, or of the lead, and count them."""
    theirs = update(links).where(links.c.rater == rater, links.c.revoked.is_(None))
    return connection.execute(theirs.values(revoked=time.time())).rowcount


def holder(connection: Connection, token: str) -> AnyRow | None:
    """The `name` behind a token that works, which is None for the lead."""
    return connection.execute(_HOLDER, {"hash": _hash(token)}).first()


def _hash(token: str) -> str:
    # A token has 192 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
