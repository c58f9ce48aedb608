"""The items to label next, as they are handed to another tool."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.roles import column_for, plain_name
from crywolf.errors import CrywolfError, listing
from crywolf.tools.tasks import Mark, Record

_OWN = ("item", "text", "image", "spans")
_TELLING_ROLES = ("score", "prediction", "gold", "weight")
_TELLING_NAMES = {"label", "labels", "ytrue", "rating", "verdict", "decision", "rater", "stratum"}


@dataclass(frozen=True, kw_only=True)
class Batch:
    """`name` is that of the audit or study, and comes back with every answer.

    `items` has a row for each item, in the order to ask: `item`, and any of `text`, `image` (an
    address) and `spans` (lists of `start`, `end` and `label` to correct, which make it a span
    task). Every other column is a field to show, unless its name says that it would give the
    answer away. `rater` fills in a spreadsheet's rater column.
    """

    name: str
    items: pl.DataFrame
    classes: Sequence[str]
    question: str | None = None
    rater: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(map(str, self.classes)))
        if not self.name.strip():
            raise CrywolfError("The batch has no name.", "Name its audit or study.")
        if "item" not in self.items.columns or self.items.is_empty():
            raise CrywolfError("The batch has no items.", "Give it an item column with some ids.")
        ids = id_texts(self.items["item"])
        if ids.has_nulls() or ids.is_duplicated().any():
            raise CrywolfError("The batch has a blank or repeated id.", "List each item once.")
        if len(set(self.classes)) < max(len(self.classes), 1 if self.marks_spans else 2):
            raise CrywolfError(
                f"The batch's classes, {listing(self.classes) or 'none'}, leave nothing to choose.",
                "List each class once.",
            )

    @property
    def marks_spans(self) -> bool:
        return "spans" in self.items.columns

    @cached_property
    def fields(self) -> list[str]:
        """The columns that a rater sees beside the text."""
        return [name for name in self.items.columns if name not in _OWN and not _tells(name)]

    @property
    def withheld(self) -> list[str]:
        """The columns that no rater sees."""
        return [name for name in self.items.columns if name not in (*_OWN, *self.fields)]

    def shown(self) -> pl.DataFrame:
        """The ids as text, and what a rater may see."""
        content = [name for name in _OWN[1:] if name in self.items.columns]
        ids = id_texts(self.items["item"])
        columns = [self.items[name] for name in (*content, *self.fields)]
        return pl.DataFrame([ids, *(columns or [ids.rename("text")])])

    def marks(self, row: Record) -> list[Mark]:
        """The spans to correct in a row of `shown`. One with no label gets the first class."""
        text, marks = row.get("text") or "", []
        for span in row.get("spans") or []:
            start, end, label = span["start"], span["end"], span.get("label") or self.classes[0]
            if not 0 <= start < end <= len(text) or label not in self.classes:
                raise CrywolfError(
                    f"The span {listing([label])} from {start} to {end} in the item "
                    f"{listing([row['item']])} does not fit its text or the batch's classes.",
                    "Give the text that the spans point into, and list their labels as classes.",
                )
            marks.append(Mark(start, end, label, text[start:end]))
        return marks


def _tells(name: str) -> bool:
    """Whether a column's name says that it holds a model's or a person's opinion."""
    plain = plain_name(name)
    by_role = any(column_for(role, [name], {}, "") for role in _TELLING_ROLES)
    return by_role or plain in _TELLING_NAMES or plain.endswith(("score", "prediction"))
