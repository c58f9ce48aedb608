"""A project's database: where it lives, opening it, and transactions alike on both engines."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from enum import IntEnum
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from crywolf.errors import CrywolfError
from crywolf.store import rules
from crywolf.store.migrations import OLDEST_READABLE, VERSION, VERSION_TABLE, upgrade

Location = str | os.PathLike[str]
DEFAULT_FILE, VARIABLE = "crywolf.db", "CRYWOLF_PROJECT"
WAIT_SECONDS = 60
"""How long a write waits for another, such as a large import, to finish."""
_OLDEST_SQLITE = (3, 35)
"""The first with `RETURNING`."""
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


def location_or_default(location: Location | None) -> Location:
    return location or os.environ.get(VARIABLE) or DEFAULT_FILE


def located(location: Location) -> Path | URL:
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
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise CrywolfError(
                f"A project in a file needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, "
                f"and this Python has {sqlite3.sqlite_version}.",
                "Use a Python with a newer SQLite, such as conda-forge's, or use PostgreSQL.",
            )
        file = place.absolute()
        return create_engine(
            "sqlite://", creator=lambda: _sqlite(file), poolclass=QueuePool, **_POOL
        )
    waits = {} if "connect_timeout" in place.query else {"connect_timeout": 10}
    try:
        return create_engine(place, connect_args={"client_encoding": "utf8", **waits}, **_POOL)
    except ImportError:
        raise CrywolfError(
            "A project in PostgreSQL needs its driver, psycopg.",
            "Run: pip install 'crywolf[postgres]'",
        ) from None


def _mode(file: Path) -> str:
    """Even a reader makes files beside the database, unless it is told that nothing changes.

    That is so if there is no log: whoever has the project open keeps one.
    """
    real = file.resolve()
    if os.access(real, os.W_OK) and os.access(real.parent, os.W_OK):
        return "mode=rw"
    return "mode=ro" if Path(f"{real}-wal").exists() else "mode=ro&immutable=1"


def _sqlite(file: Path) -> sqlite3.Connection:
    """`Database` begins each transaction itself, so that schema changes are inside it too."""
    uri = f"{file.as_uri()}?{_mode(file)}"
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


class StoreError(CrywolfError):
    """The database could not be read or written. The same call may succeed later."""


class Turn(IntEnum):
    """Writes that take the same turn run one at a time, in every process."""

    LEAD = 1
    CLAIM = 2


class Database:
    """Safe to share between threads. `name` is fit to print, and `rule` is as in `through`."""

    def __init__(self, location: Location) -> None:
        place = located(location)
        self.name = shown(place)
        self.path = place if isinstance(place, Path) else None
        self._engine = engine_for(place)
        self.close = weakref.finalize(self, self._engine.dispose)
        # SQLite's own wait for its one writer sleeps and retries. A lock hands over at once.
        self._writer: AbstractContextManager[object] = (
            threading.Lock() if self.path else nullcontext()
        )
        self.rule: str | None = None
        self._whole: Self | None = None
        self._views = weakref.WeakValueDictionary[str, Self]()

    def through(self, rule: str | None) -> Self:
        """The same database, with every connection looking through one rule, or through none."""
        whole = self._whole or self
        if rule is None:
            return whole
        if (view := whole._views.get(rule)) is None:
            view = whole._views[rule] = copy(whole)
            view.rule, view._whole = rule, whole
            view._engine = whole._engine.execution_options(**{rules.OPTION: rule})
        return view

    @classmethod
    def open(cls, location: Location) -> Self:
        """An existing project, upgraded if it is of an older version."""
        database = cls(location)
        with database._closed_on_error():
            if database.path and not os.path.isfile(database.path):  # noqa: PTH113 (never raises)
                raise database._no_project()
            with database.reading() as connection:
                version = database._version(connection)
            if version < VERSION:
                excused = [StoreError] if version >= OLDEST_READABLE else []
                with suppress(*excused), database.writing(Turn.LEAD) as connection:
                    upgrade(connection, database._version(connection))  # Another may be first.
        return database

    @classmethod
    def create(cls, location: Location, fill: Callable[[Connection], None]) -> Self:
        """A new project in a new file or an empty schema. `fill` writes its first rows."""
        database = cls(location)
        with database._closed_on_error():
            if database.path:
                database._start_file(database.path)
            with database.writing(Turn.LEAD) as connection:
                database._require_empty(connection)
                upgrade(connection, 0)
                fill(connection)
        return database

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the project, and never makes a writer wait."""
        with self._explained(), self._engine.connect() as connection:
            if self.path:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()  # A rollback would drop the driver's prepared statements.

    @contextmanager
    def glancing(self) -> Iterator[Connection]:
        """For a single query, which needs no transaction and so saves two trips to a server."""
        with self._explained(), self._engine.connect() as connection:
            yield (
                connection
                if self.path
                else connection.execution_options(isolation_level="AUTOCOMMIT")
            )

    @contextmanager
    def writing(self, turn: Turn | None = None, *, durable: bool = True) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, or else has left no trace.

        One that is not `durable` does not wait for the disk. A power cut before the next durable
        one can lose it, whole; a killed process cannot.
        """
        with self._explained(), self._writer, self._engine.begin() as connection:
            run = connection.exec_driver_sql
            if self.path:
                run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                run("BEGIN IMMEDIATE")
            elif turn is not None:
                lock = f"pg_advisory_xact_lock(hashtext(current_schema()), {turn.value})"
                hasty = "" if durable else ", set_config('synchronous_commit', 'off', true)"
                run(f"SELECT {lock}{hasty}")
            yield connection

    def _start_file(self, path: Path) -> None:
        try:
            if not path.exists():
                path.touch()
        except OSError as error:
            raise CrywolfError(
                f"Cannot create {path}: {error.strerror}.",
                "Check that its folder exists, and that you may write there.",
            ) from None
        with self._explained(), self._engine.connect() as connection:
            self._require_empty(connection)
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def _require_empty(self, connection: Connection) -> None:
        tables = inspect(connection).get_table_names()
        if VERSION_TABLE in tables:
            raise CrywolfError(
                f"{self.name} already holds a project.", "Carry on with it: crywolf status"
            )
        if tables:
            raise CrywolfError(
                f"{self.name} holds other data, and was left as it is.",
                "A project needs a new file, or an empty PostgreSQL database or schema.",
            )

    def _version(self, connection: Connection) -> int:
        if not connection.dialect.has_table(connection, VERSION_TABLE):
            raise self._foreign() if inspect(connection).get_table_names() else self._no_project()
        found = str(connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").scalar())
        if not found.isdecimal():
            raise self._foreign()
        if int(found) > VERSION:
            raise CrywolfError(
                f"{self.name} was written by a newer crywolf (version {found} of the project "
                f"format; this one reads up to {VERSION}), and was left as it is.",
                "Run: pip install --upgrade crywolf",
            )
        return int(found)

    def _no_project(self) -> CrywolfError:
        return CrywolfError(
            f"There is no project at {self.name}.",
            "Start one with: crywolf init. Or point to one with --project.",
        )

    def _foreign(self) -> CrywolfError:
        return CrywolfError(
            f"{self.name} is not a crywolf project, and was left as it is.",
            "Name a project's file, or a new one for: crywolf init",
        )

    @contextmanager
    def _closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the database's troubles into messages. A broken constraint is a bug, and stays."""
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, PoolTimeout, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", error)
            if getattr(cause, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise self._foreign() from None
            reason = str(cause).strip().partition("\n")[0].rstrip(".")
            raise StoreError(
                f"Cannot use the project at {self.name}: {reason}.",
                "What it held is kept. Check that the disk has room, that you may write there and "
                "that any database server is up, then try again.",
            ) from None
