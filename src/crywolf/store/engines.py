"""Where a project lives, and how to connect to it."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import URL, Engine, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from crywolf.errors import CrywolfError

WAIT_SECONDS = 60
"""How long a write waits for another, such as a large import, to finish."""
_POOL = {
    "pool_size": 16,
    "max_overflow": 0,
    "pool_use_lifo": True,  # The connection used last has the warmest caches.
    "pool_timeout": WAIT_SECONDS,
    "hide_parameters": True,
}
_URL_HINT = (
    "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for an @ in the password, "
    "or give the path of a file."
)


def located(location: str | os.PathLike[str]) -> Path | URL:
    """A file's path or a PostgreSQL URL. No error repeats a URL, which may hold a password."""
    text = os.fspath(location)
    if "://" not in text:
        return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's version can raise)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or text.count("@") > 1 or not url.drivername.startswith("postgres"):
        raise CrywolfError("The project's URL is not a PostgreSQL URL.", _URL_HINT)
    return url.set(drivername="postgresql+psycopg")


def shown(place: Path | URL) -> str:
    """The place for a message, with no password and none of the options that could hold one."""
    if isinstance(place, Path):
        return str(place)
    bare = URL.create("postgresql", place.username, None, place.host, place.port, place.database)
    return bare.render_as_string()


def engine_for(place: Path | URL) -> Engine:
    """A pool of connections. It never makes a file."""
    if isinstance(place, Path):
        uri = f"{place.absolute().as_uri()}?mode=rw"
        return create_engine(
            "sqlite://", creator=lambda: _sqlite(uri), poolclass=QueuePool, **_POOL
        )
    waits = {} if "connect_timeout" in place.query else {"connect_timeout": 10}
    try:
        return create_engine(place, connect_args={"client_encoding": "utf8", **waits}, **_POOL)
    except ImportError:
        raise CrywolfError(
            "A project in PostgreSQL needs its driver, psycopg.",
            "Run: pip install 'crywolf[postgres]'",
        ) from None


def _sqlite(uri: str) -> sqlite3.Connection:
    """`Database` begins each transaction itself, so that schema changes are inside it too."""
    connection = sqlite3.connect(
        uri, uri=True, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        for pragma in (
            "foreign_keys = ON",
            "synchronous = FULL",
            "fullfsync = ON",
            "cache_size = -32000",
            "journal_size_limit = 16000000",
        ):
            connection.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
