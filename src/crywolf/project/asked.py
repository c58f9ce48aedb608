"""Which of a project's rules an import is about, and its table as an ordinary one on each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from crywolf.data.by_rule import RuleSheet
from crywolf.data.roles import Columns
from crywolf.data.rule_columns import plain_columns
from crywolf.data.scores import Reading
from crywolf.data.sheet import Sheet
from crywolf.data.verdicts import NO, YES
from crywolf.errors import CrywolfError, listing
from crywolf.project.settings import Settings
from crywolf.store.database import Database

YES_OR_NO = Settings(classes=(YES, NO), positive=(YES,), inferred=False)
"""How one rule's sheet is read."""


@dataclass(frozen=True)
class Asked:
    """`rules` is empty in a project of classes. Unless one was named, a file may have no others."""

    rules: tuple[str, ...]
    strict: bool

    @classmethod
    def of(cls, database: Database) -> Self:
        if database.rule is not None:
            return cls((database.rule,), strict=False)
        with database.glancing() as connection:
            return cls(Settings.read(connection).rules, strict=True)

    def columns(self, reading: Reading) -> Columns:
        """The user's columns, as the reader of the whole table takes them."""
        return plain_columns(reading.get("columns")) if self.rules else reading.get("columns") or {}

    def split(
        self, table: RuleSheet, notes: list[str], blank: str | None = None
    ) -> Mapping[Any, Sheet]:
        """Each rule's sheet, or the one sheet of a project of classes. It adds to `notes`."""
        if not self.rules:
            return {None: table.sheet}
        parts, said = table.split(self.rules, blank=blank, strict=self.strict)
        if not parts:
            raise CrywolfError(
                f"{table.sheet.account.source} has nothing on {listing(self.rules, most=20)}.",
                f"Its rules are {listing(table.rules(), most=20) or 'not evident'}.",
            )
        notes += said
        return parts
