"""What an import did."""

import json
import time
from typing import ClassVar

from sqlalchemy import Connection, insert

from crywolf.project.item_import import Merged
from crywolf.results import Account, Result, Table, frozen
from crywolf.results.result import plain
from crywolf.store.schema import imports


@frozen
class Imported(Result):
    """Of the rows used, `new` ones were added, `changed` ones altered the project's, and the
    `same` ones were there already. `inputs` accounts for the rest."""

    title: ClassVar[str] = "Import"

    what: str
    new: int
    changed: int
    same: int

    def sentences(self) -> list[str]:
        if not (self.new or self.changed or self.same):
            return [f"Nothing to add: there are no {self.what} here yet."]
        if not self.new and not self.changed:
            return [f"Nothing to add: the project already has these {self.what}."]
        parts = {"new": self.new, "changed": self.changed, "already there": self.same}
        counts = ", ".join(f"{number:,} {state}" for state, number in parts.items() if number)
        return [f"Added {self.what}: {counts}."]

    def tables(self) -> list[Table]:
        return []

    def method(self) -> list[str]:
        return ["An import is stored whole or not at all, and repeating it changes nothing."]


def logged(
    connection: Connection, what: str, merged: Merged, accounts: list[Account], notes: list[str]
) -> Imported:
    """What an import did, which the project keeps a record of if it changed anything."""
    if merged.new or merged.changed:
        row = {"kind": what, "account": json.dumps(plain(accounts)), "created": time.time()}
        connection.execute(insert(imports).values(row))
    return Imported(what=what, **vars(merged), inputs=tuple(accounts), notes=tuple(notes))
