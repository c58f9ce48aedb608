"""Where an input came from, and what became of each of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from crywolf.results.words import counted


@dataclass(frozen=True)
class Account:
    """`rows` is always `used` plus everything in `left_out`.

    `left_out` and `remarks` count rows by a phrase such as "blank" or "with no score". Rows under
    `remarks` were used. `sha256` is of a file's bytes; data in memory has none. `unit` is "row",
    or "cell" for a sheet with a column per rater.
    """

    source: str
    rows: int
    used: int
    left_out: Mapping[str, int] = field(default_factory=dict)
    remarks: Mapping[str, int] = field(default_factory=dict)
    sha256: str | None = None
    unit: str = "row"

    def without(self, number: int, why: str) -> Self:
        """This account with `number` more rows left out."""
        if not number:
            return self
        left_out = {**self.left_out, why: self.left_out.get(why, 0) + int(number)}
        return replace(self, used=self.used - int(number), left_out=left_out)

    def remarking(self, number: int, what: str) -> Self:
        """This account with a remark on `number` of the rows used."""
        return replace(self, remarks={**self.remarks, what: int(number)}) if number else self

    def __str__(self) -> str:
        text = f"{self.source}: used {self.used:,} of {counted(self.rows, self.unit)}"
        if self.remarks:
            text += " (" + ", ".join(f"{n:,} {what}" for what, n in self.remarks.items()) + ")"
        if self.left_out:
            text += "; left out " + ", ".join(f"{n:,} {why}" for why, n in self.left_out.items())
        return text + "."
