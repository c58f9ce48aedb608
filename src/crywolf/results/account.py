"""Where an input came from, and what became of each of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from crywolf.errors import listing
from crywolf.results.words import counted


@dataclass(frozen=True)
class Account:
    """`rows` is always `used` plus everything in `left_out`.

    `left_out` and `remarks` count rows by a phrase such as "blank" or "with no score". Rows under
    `remarks` were used. `sha256` is of a file's bytes; data in memory has none. `unit` is "row",
    or "cell" for a sheet with a column per rater. `roles` has the column that played each role.
    `negated` scores had lower values for positives. `sampling` says how the labelled rows were
    chosen, in words that can follow "the labelled rows are". `pool` counts the items that they
    were drawn from, where the table has them all. `random_rows` is what that option would be, if a
    column seems to mark the random rows of a pool and the user has not said so. `kinds` has
    the kind of each column of a typed table, so that ids can go back as they came, and
    `indexed` says that its pandas index was not the rows' positions.
    """

    source: str
    rows: int
    used: int
    left_out: Mapping[str, int] = field(default_factory=dict)
    remarks: Mapping[str, int] = field(default_factory=dict)
    sha256: str | None = None
    unit: str = "row"
    roles: Mapping[str, str] = field(default_factory=dict)
    negated: bool = False
    sampling: str | None = None
    pool: int | None = field(default=None, metadata={"hidden": True})
    random_rows: str | None = field(default=None, metadata={"hidden": True})
    kinds: Mapping[str, str] = field(default_factory=dict, metadata={"hidden": True}, compare=False)
    indexed: bool = field(default=False, metadata={"hidden": True}, compare=False)

    def without(self, number: int, why: str) -> Self:
        """This account with `number` more rows left out."""
        if not number:
            return self
        left_out = {**self.left_out, why: self.left_out.get(why, 0) + int(number)}
        return replace(self, used=self.used - int(number), left_out=left_out)

    def of_part(self, kind: str, name: str, others: str) -> Self:
        """That of one rule or model, where the rows of the `others` are used too, elsewhere."""
        left_out, source = dict(self.left_out), f"{self.source}, {kind} {listing([name])}"
        rows = self.rows - left_out.pop(others, 0)
        return replace(self, source=source, rows=rows, left_out=left_out)

    def remarking(self, number: int, what: str) -> Self:
        """This account with a remark on `number` of the rows used."""
        return replace(self, remarks={**self.remarks, what: int(number)}) if number else self

    def with_negatives(self, number: int, classes: Sequence[str]) -> Self:
        """Where several classes are negative, say so: one of them may have meant "unsure"."""
        return self.remarking(
            number * (len(classes) > 1), f"negative, being any of {listing(classes)}"
        )

    def __str__(self) -> str:
        text = f"{self.source}: used {self.used:,} of {counted(self.rows, self.unit)}"
        if self.remarks:
            text += " (" + ", ".join(f"{n:,} {what}" for what, n in self.remarks.items()) + ")"
        if self.left_out:
            text += "; left out " + ", ".join(f"{n:,} {why}" for why, n in self.left_out.items())
        sentences = [text]
        if self.roles:
            played = (f"{role} {listing([name])}" for role, name in self.roles.items())
            sentences.append("Columns: " + ", ".join(played))
        if self.negated:
            sentences.append(
                "Scores are negated: a threshold of -0.3 acts on scores of 0.3 or less"
            )
        if self.sampling:
            sentences.append(f"The labelled rows are {self.sampling}")
        return ". ".join(sentences) + "."
