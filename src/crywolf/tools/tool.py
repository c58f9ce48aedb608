"""What a tool's module deals in: the tasks that it reads, a batch to write, and its `Tool`."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.roles import column_for, plain_name
from crywolf.data.saving import replacing
from crywolf.data.sheet import Sheet
from crywolf.data.verdicts import NONE
from crywolf.errors import CrywolfError, listing

Record = dict[str, Any]
FROM_PREDICTION = "begun from a model's prediction"
UNSEEN = "with no label, perhaps unseen"


class Mark(NamedTuple):
    """A span as the tool gave it. `text` is what the tool says lies between the offsets."""

    start: int
    end: int
    label: str
    text: str | None = None


# The classes chosen, or the spans marked.
Value = tuple[str, ...] | list[Mark]


@dataclass(slots=True)
class Answer:
    """One person's values for a task, by question.

    `id` is the tool's own. `skipped` and `left_out` are phrases for the account. `gold` says that
    the values are the truth, and no one's rating. `whole` says that the person saw every question,
    so that a span question with no value has no spans.
    """

    values: dict[str, Value]
    rater: str | None = None
    id: str | None = None
    time: datetime | None = None
    seconds: float | None = None
    note: str | None = None
    skipped: str | None = None
    left_out: str | None = None
    remark: str | None = None
    gold: bool = False
    whole: bool = False


class Prediction(NamedTuple):
    """`chances` has a number for each class, where the tool gives more than one `score`.

    `is_confidence` says that the tool defines `score` as the confidence in the predicted class.
    """

    model: str | None
    values: dict[str, Value]
    score: float | None
    chances: dict[str, float] | None = None
    is_confidence: bool = False


@dataclass(slots=True)
class Task:
    """`inputs` are the user's data. `id` is the tool's own, and never an item's unless named.

    `offered` has the classes that there were to choose from, where the tool says.
    """

    inputs: Record
    answers: list[Answer]
    id: str | None = None
    predictions: list[Prediction] = field(default_factory=list)
    gold: dict[str, Value] = field(default_factory=dict)
    offered: tuple[str, ...] = ()


_OWN = ("item", "text", "image", "spans")
_TELLING_ROLES = ("score", "prediction", "gold", "weight")
_TELLING_NAMES = {"label", "labels", "ytrue", "rating", "verdict", "decision", "rater", "stratum"}


@dataclass(frozen=True, kw_only=True)
class Batch:
    """`name` is that of the audit or study, and comes back with every answer.

    `items` has a row for each item, in the order to ask: `item`, and any of `text`, `image` (an
    address) and `spans` (lists of `start`, `end` and `label` to correct, which make it a span
    task). Every other column is a field to show, unless its name says that it would give the
    answer away. `rater` fills in a spreadsheet's rater column. With `rules` in place of `classes`,
    raters choose all that are broken, or "none of these".
    """

    name: str
    items: pl.DataFrame
    classes: Sequence[str] = ()
    rules: Sequence[str] = ()
    question: str | None = None
    rater: str | None = None

    def __post_init__(self) -> None:
        if self.rules and ({*self.classes} - {*self.rules, NONE} or self.marks_spans):
            raise CrywolfError("The batch has rules, and classes or spans.", "Give one of them.")
        classes = (*self.rules, NONE) if self.rules else self.classes
        object.__setattr__(self, "classes", tuple(map(str, classes)))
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

    @property
    def prompt(self) -> str:
        """The question, for a tool that must have one."""
        return self.question or ("Which rules does this break?" if self.rules else "Which is it?")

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

    def carried(self, row: Record) -> dict[str, str]:
        """What a task must bring back with its answer."""
        asked = {RULES: ",".join(self.rules)} if self.rules else {}
        return {ITEM: row["item"], BATCH: self.name, **asked}

    def details(self, row: Record) -> str:
        """A row's fields as lines, for a tool that shows only texts."""
        return "\n".join(f"{name}: {row[name]}" for name in self.fields if row[name] is not None)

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


ITEM, BATCH, QUESTION = "crywolf_item", "crywolf_batch", "crywolf_label"
RULES = "crywolf_rules"
MEMBER = "crywolf_member"
"""The column that says which file of an archive or a folder a record came from."""


class Keys(NamedTuple):
    """A table's column names, in lower case.

    `tops` has their parts before a dot, and `lists` the names, as given, whose values are lists.
    """

    names: set[str]
    tops: set[str]
    lists: Collection[str]


class Tool(NamedTuple):
    """One form of one labelling tool's export.

    `tasks` gives a task for each row, from the rows, their sheet and the rater that the user named.
    `write` saves a batch, under a name that ends in one of `suffixes`, and gives the files that it
    saved and what to do with them.
    """

    name: str
    recognises: Callable[[Keys], bool]
    tasks: Callable[[Sequence[Record], Sheet, str | None], Iterator[Task]]
    suffixes: tuple[str, ...] = ()
    write: Callable[[Batch, Path], tuple[list[Path], str]] | None = None
    predicts: bool = False
    """Whether an export can hold a model's predictions."""
    marks_spans: bool = False
    """Whether a batch for it can have spans to correct."""
    has_forms: bool = False
    """Whether an answer is a form, in which a box that was not ticked may leave no value."""
    file_per_rater: bool = False
    """Whether each file of a folder or an archive is one person's. Its rows then have `MEMBER`."""
    typed_by_hand: bool = False
    """Whether raters type their answers, so that NA may stand for a blank."""
    is_ordinary: Callable[[Sheet], bool] = lambda sheet: bool(sheet.columns.get("rater"))
    """Whether a table with this tool's keys is of the user's own making all the same."""


def save_json(contents: Mapping[Path, object]) -> list[Path]:
    """Save all of these files or none. A `.jsonl` file gets a line for each entry of a list."""
    with ExitStack() as stack:
        for path, content in contents.items():
            if isinstance(content, list) and path.suffix.lower() == ".jsonl":
                text = "".join(f"{json.dumps(each)}\n" for each in content)
            else:
                text = json.dumps(content, indent=1)
            stack.enter_context(replacing(path)).write_text(text, encoding="utf-8", newline="\n")
    return list(contents)
