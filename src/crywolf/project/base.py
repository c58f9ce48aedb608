"""What every part of `Project` shares: the database, the settings and the raters' ids."""

import os
from collections.abc import Callable
from typing import Any, Self

from sqlalchemy import Connection

from crywolf.errors import CrywolfError, listing
from crywolf.project.entries import name_of
from crywolf.project.settings import Settings
from crywolf.store import people
from crywolf.store.database import Database

Location = str | os.PathLike[str]
DEFAULT_FILE, VARIABLE = "crywolf.db", "CRYWOLF_PROJECT"


def location_or_default(location: Location | None) -> Location:
    return location or os.environ.get(VARIABLE) or DEFAULT_FILE


class Base:
    """`on_progress(what, done, total)` is called during long work; a total of None is unknown."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._rater_ids: dict[str, int] = {}
        self.on_progress: Callable[[str, int, int | None], None] = lambda what, done, total: None

    @classmethod
    def open(cls, location: Location | None = None) -> Self:
        """Open a project's file or PostgreSQL URL: by default $CRYWOLF_PROJECT, or crywolf.db."""
        return cls(Database.open(location_or_default(location)))

    @classmethod
    def create(cls, location: Location | None = None, **settings: Any) -> Self:
        """Start a project, with any of the `Settings`, such as `classes` and `positive`."""
        checked = Settings().changed(**settings)
        return cls(Database.create(location_or_default(location), checked.write))

    @property
    def location(self) -> str:
        """The file or URL, without any password."""
        return self._database.name

    @property
    def settings(self) -> Settings:
        """The classes, the guidelines and the other settings, as they are now."""
        with self._database.glancing() as connection:
            return Settings.read(connection)

    def close(self) -> None:
        """Let go of the database."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Project at {self.location}>"

    def _rater_id(self, connection: Connection, rater: str) -> int:
        name = name_of(rater, "a rater's name")
        if name not in self._rater_ids:
            found = people.find(connection, name)
            if found is None:
                raise CrywolfError(
                    f"The project has no rater {listing([name])}.",
                    "See who there is with: crywolf team. Add someone with: crywolf invite NAME",
                )
            self._rater_ids[name] = found
        return self._rater_ids[name]
