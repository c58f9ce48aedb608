"""The base of every result: one text form, one notebook form, one `to_dict`."""

import hashlib
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum, StrEnum
from functools import cached_property
from html import escape
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from crywolf.results.account import Account
from crywolf.results.words import Step, counted, printable


class Verdict(StrEnum):
    """Each member equals its name as text, so `verdict == "met"` works."""

    MET = "met"
    NOT_MET = "not_met"
    UNDECIDED = "undecided"


_STEPS = {
    Verdict.MET: "Go ahead, and check again on fresh labels when the model or the items change.",
    Verdict.NOT_MET: "Where the goal is not met, do not count on it: fix the cause, or lower it.",
    Verdict.UNDECIDED: "Where the goal is undecided, do not count on it until labels settle it.",
}
_LEFT = 'style="text-align:left"'  # Notebooks align cells to the right.


@dataclass(frozen=True)
class Table:
    """A terminal or a notebook has the first `shown` rows; a report shows them all."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    shown: int = 12

    def as_text(self) -> str:
        grid = [[printable(c) for c in row] for row in (self.columns, *self.rows[: self.shown])]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
        return "\n".join([printable(self.title), *lines, *(f"  {m}" for m in self._more())])

    def as_html(self) -> str:
        head = "".join(f"<th {_LEFT}>{escape(column)}</th>" for column in self.columns)
        body = "".join(
            "<tr>" + "".join(f"<td {_LEFT}>{escape(cell)}</td>" for cell in row) + "</tr>"
            for row in self.rows[: self.shown]
        )
        return (
            f'<table style="margin:1em 0"><caption {_LEFT}><b>{escape(self.title)}</b></caption>'
            f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            + "".join(f"<p>{more}</p>" for more in self._more())
        )

    def _more(self) -> list[str]:
        hidden = len(self.rows) - self.shown
        return [f"and {hidden:,} more"] if hidden > 0 else []


def plain(value: Any) -> Any:
    """Lists, dicts, text, finite numbers and None only. A frame becomes a list of its rows."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray | np.generic):
        gaps = value.dtype.kind == "f" and not np.isfinite(value).all()
        return plain(value.tolist()) if gaps else value.tolist()
    if is_dataclass(value):
        shown = (field.name for field in fields(value) if not field.metadata.get("hidden"))
        return {name: plain(getattr(value, name)) for name in shown}
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if hasattr(value, "to_dicts"):
        return _rows(value)
    return [plain(part) for part in value]


def _rows(frame: Any) -> Any:
    """A polars frame's rows. Its own are already plain, if its columns are."""
    simple = all(
        column.is_finite().all()
        if column.dtype.is_float()
        else column.dtype.is_integer() or str(column.dtype) in ("String", "Boolean")
        for column in frame
    )
    return frame.to_dicts() if simple else plain(frame.to_dicts())


HIDDEN = {"hidden": True}
"""Metadata for a field that `to_dict` leaves out, such as the counts behind a chart."""

_Class = TypeVar("_Class")


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[_Class]) -> type[_Class]:
    """Make a `Result` subclass a frozen dataclass that keeps the base's printing and equality."""
    return dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)


@frozen
class Result(ABC):
    """A subclass gives its answer in sentences, then tables, and says how it was computed.

    One with a picture adds `chart()`, one with a threshold to slide adds `outcomes()`, and one
    that is made of other results adds `sections()`, which has them by name.
    `notes` are cautions about this data; `inputs` accounts for every row read. A job's result
    has its `progress` in a sentence.
    """

    title: ClassVar[str]

    notes: tuple[str, ...] = ()
    inputs: tuple[Account, ...] = ()
    progress: str = field(default="", metadata=HIDDEN)

    def __post_init__(self) -> None:
        for part in (getattr(self, each.name) for each in fields(self)):
            if isinstance(part, np.ndarray):
                part.flags.writeable = False

    @abstractmethod
    def sentences(self) -> list[str]:
        """The answer in plain words, the most important sentence first."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """The figures behind the sentences."""

    @abstractmethod
    def method(self) -> list[str]:
        """A few sentences on how the answer was computed and what it assumes."""

    def rests_on(self) -> str:
        """How much evidence there is, in words that follow "rests on"; empty where none is read."""
        read = [counted(each.used, each.unit) for each in self.inputs[:2]]
        if not isinstance(labels := getattr(self, "labels", None), int):
            return " and ".join(read)
        among = f" among {read[0]}" if read and self.inputs[0].used > labels else ""
        return counted(labels, "label") + among

    def what_to_do(self) -> list[str]:
        """Those of the sentences that are a `Step`, or else what follows from any verdict."""
        own: list[str] = [each for each in self.sentences() if isinstance(each, Step)]
        verdict = getattr(self, "verdict", None) if getattr(self, "goal", True) else None
        return own or [step for each, step in _STEPS.items() if each == verdict]

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--json` prints."""
        return {"summary": self.sentences(), **plain(self)}

    def as_text(self) -> str:
        """The sentences and tables, without the notes."""
        answer = "\n".join(_wrapped(sentence) for sentence in self.sentences())
        return "\n\n".join([answer, *(table.as_text() for table in self.tables())])

    def __str__(self) -> str:
        return "\n\n".join([self.as_text(), *(_wrapped(f"Note: {note}") for note in self._notes())])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        first, *rest = map(escape, self.sentences())
        notes = (f"<em>Note: {escape(note)}</em>" for note in self._notes())
        answer, cautions = (
            "".join(f'<p style="max-width:46em">{line}</p>' for line in lines)
            for lines in ([f"<strong>{first}</strong>", *rest], notes)
        )
        tables = "".join(table.as_html() for table in self.tables())
        # The classes stop Jupyter from reading what lies between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{answer}{tables}{cautions}</div>'

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.to_dict() == other.to_dict()

    def _notes(self) -> list[str]:
        told = (
            each
            for each in self.inputs
            if each.left_out or each.remarks or each.roles or each.negated
        )
        return [*self.notes, *map(str, told)]


def _wrapped(sentence: str) -> str:
    return textwrap.fill(printable(sentence), 100, break_long_words=False, break_on_hyphens=False)


def fingerprint(result: Result) -> str | None:
    """A SHA-256 of the numbers that a result keeps of its data, for inputs that were no file."""
    arrays = list(_arrays(result, set()))
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest() if arrays else None


def _arrays(part: object, seen: set[int]) -> Iterator[np.ndarray]:
    """The arrays in `part`, less any that are cached, which depend on what has been asked."""
    if id(part) in seen:
        return
    seen.add(id(part))
    if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
        yield part
    elif isinstance(part, dict):
        for value in part.values():
            yield from _arrays(value, seen)
    elif type(part).__module__.startswith("crywolf."):
        for name, value in sorted(getattr(part, "__dict__", {}).items()):
            if not isinstance(getattr(type(part), name, None), cached_property):
                yield from _arrays(value, seen)
