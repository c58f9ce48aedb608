"""What a tool's module tells the rest of crywolf, and the names that our batches carry."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crywolf.data.sheet import Sheet
from crywolf.tools.batch import Batch
from crywolf.tools.tasks import Record, Task

ITEM, BATCH, QUESTION = "crywolf_item", "crywolf_batch", "crywolf_label"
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
    `write` saves a batch whose file name ends in one of `suffixes`, and gives the files that it
    saved and what to do with them.
    """

    name: str
    recognises: Callable[[Keys], bool]
    tasks: Callable[[Sequence[Record], Sheet, str | None], Iterator[Task]]
    suffixes: tuple[str, ...] = ()
    write: Callable[[Batch, Path], tuple[list[Path], str]] | None = None
    predicts: bool = False
    """Whether an export can hold a model's predictions."""
    file_per_rater: bool = False
    """Whether each file of a folder or an archive is one person's. Its rows then have `MEMBER`."""
    typed_by_hand: bool = False
    """Whether raters type their answers, so that NA may stand for a blank."""
    is_ordinary: Callable[[Sheet], bool] = lambda sheet: bool(sheet.columns.get("rater"))
    """Whether a table with this tool's keys is of the user's own making all the same."""
