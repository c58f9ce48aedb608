"""The base of every result: one text form, one notebook form, one `to_dict`."""

import hashlib
import inspect
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum, StrEnum
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from crywolf.errors import CrywolfError, listing
from crywolf.results.account import Account
from crywolf.results.estimate import Estimate
from crywolf.results.words import Step, clipped, counted, printable

if TYPE_CHECKING:
    import polars as pl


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
_LONGEST_SENTENCE, _OPEN_TABLES = 2000, 2
_ON_DARK = (
    '<style>:is([data-jp-theme-light="false"],.vscode-dark,html[theme="dark"],'
    ".vscode-high-contrast:not(.vscode-high-contrast-light)) .crywolf img"
    "{filter:invert(.93) hue-rotate(180deg)}</style>"
)
"""For the dark themes of Jupyter, VS Code and Colab. Elsewhere a chart keeps its white paper."""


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

    def to_polars(self) -> "pl.DataFrame":
        """Every row, in numbers: an estimate is three columns, and 93.1% is 0.931."""
        from crywolf.results.frames import of_cells

        return of_cells(self.columns, self.rows)

    def to_pandas(self) -> Any:
        """As `to_polars`."""
        from crywolf.results.frames import in_pandas

        return in_pandas(self.to_polars())

    def as_html(self) -> str:
        head = "".join(f"<th {_LEFT}>{_html(column)}</th>" for column in self.columns)
        body = "".join(
            "<tr>" + "".join(f"<td {_LEFT}>{_html(cell)}</td>" for cell in row) + "</tr>"
            for row in self.rows[: self.shown]
        )
        return (
            f'<p style="margin:.3em 0"><b>{_html(self.title)}</b></p>'
            '<div style="overflow-x:auto;margin-bottom:1em">'
            f'<table style="margin:0;table-layout:auto"><thead><tr>{head}</tr></thead>'
            f"<tbody>{body}</tbody></table></div>"
            + "".join(f"<p>{more}</p>" for more in self._more())
        )

    def _repr_html_(self) -> str:
        return in_a_cell(self.as_html())

    def _more(self) -> list[str]:
        hidden = len(self.rows) - self.shown
        return [f"and {hidden:,} more"] if hidden > 0 else []


def _html(text: str, most: int = 300) -> str:
    return escape(printable(clipped(text, most)))


def in_a_cell(html: str) -> str:
    """The classes stop Jupyter from reading what lies between two dollar signs as a formula."""
    return f'<div class="crywolf tex2jax_ignore mathjax_ignore">{html}</div>'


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
    has its `progress` in a sentence. `_main_table` is for one whose main table is not its `items`,
    its first field that is a frame, or else the first that it prints. `_derived` names the
    properties that `to_dict` has beside the fields.
    """

    title: ClassVar[str]
    _main_table: ClassVar[str | int | None] = None
    _derived: ClassVar[tuple[str, ...]] = ()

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
        derived = {name: plain(getattr(self, name)) for name in self._derived}
        return {"summary": self.sentences(), **plain(self), **derived}

    def to_polars(self, table: "str | int | pl.DataFrame | None" = None) -> "pl.DataFrame":
        """One of its tables as a frame of numbers; by default the main one.

        `table` names a frame or a part, such as "items", or is the title or place of a printed
        table, or is "estimates" for a row for each estimate.
        """
        import polars as pl

        if isinstance(table, pl.DataFrame):
            return table
        frames = self._frames()
        stored = (name for name in ("items", *(f.name for f in fields(self))) if name in frames)
        table = next((t for t in (table, self._main_table, *stored) if t is not None), None)
        if table in frames:
            found = getattr(self, str(table))
            return pl.DataFrame(found() if callable(found) else found)
        parts = {name: part for name, part in vars(self).items() if isinstance(part, Result)}
        if table in parts:
            return parts[str(table)].to_polars()
        printed = self.tables()
        estimates = [(name, str(each)) for name, each in _estimates(self)]
        by_name = {each.title: each for each in printed}
        by_name["estimates"] = Table("", ("Measure", "Estimate"), estimates)
        for place, (name, each) in enumerate(by_name.items()):
            if table in (None, place, name):
                return each.to_polars()
        raise CrywolfError(
            f"This result has no table {listing([table])}.",
            f"It has {listing([*frames, *parts, *by_name], most=30)}.",
        )

    def to_pandas(self, table: "str | int | pl.DataFrame | None" = None) -> Any:
        """As `to_polars`, with ids and labels of the kind that was passed in. It needs no pyarrow.

        `table` may also be a frame that one of its methods gave.
        """
        from crywolf.results.frames import in_pandas

        return in_pandas(self.to_polars(table), self.inputs)

    def _frames(self) -> list[str]:
        """Its attributes that are frames, known by their types so that none need be built."""
        types = {each.name: each.type for each in fields(self)}
        for name, member in inspect.getmembers_static(type(self)):
            function = getattr(member, "fget", None) or getattr(member, "func", member)
            if inspect.isfunction(function) and not hasattr(Result, name):
                signature = inspect.signature(function)
                needed = [
                    each for each in signature.parameters.values() if each.default is each.empty
                ]
                types[name] = signature.return_annotation if len(needed) == 1 else None
        return [n for n, kind in types.items() if n[0] != "_" and "DataFrame" in str(kind)]

    def as_text(self) -> str:
        """The sentences and tables, without the notes."""
        answer = "\n".join(_wrapped(sentence) for sentence in self.sentences())
        return "\n\n".join([answer, *(table.as_text() for table in self.tables())])

    def __str__(self) -> str:
        return "\n\n".join([self.as_text(), *(_wrapped(f"Note: {note}") for note in self._notes())])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """The answer, its chart, its tables and its notes, with no script and nothing to fetch."""
        from crywolf.results.drawing import as_image

        first, *rest = (_html(each, _LONGEST_SENTENCE) for each in self.sentences())
        notes = (f"<em>Note: {_html(note, _LONGEST_SENTENCE)}</em>" for note in self._notes())
        answer, cautions = (
            "".join(f'<p style="max-width:46em;margin:.3em 0">{line}</p>' for line in lines)
            for lines in ([f"<strong>{first}</strong>", *rest], notes)
        )
        chart = f"<p>{as_image(self)}</p>{_ON_DARK}" if hasattr(self, "chart") else ""
        tables = [table.as_html() for table in self.tables()]
        if more := tables[_OPEN_TABLES:]:
            summary = f"<summary>{counted(len(more), 'more table')}</summary>"
            tables[_OPEN_TABLES:] = [f"<details>{summary}{''.join(more)}</details>"]
        return in_a_cell(answer + chart + "".join(tables) + cautions)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.to_dict() == other.to_dict()

    def _notes(self) -> list[str]:
        told = (
            each
            for each in self.inputs
            if each.left_out or each.remarks or each.roles or each.negated
        )
        return [*self.notes, *map(str, told)]


def _estimates(part: Any, path: str = "") -> Iterator[tuple[str, Estimate]]:
    """The estimates that `to_dict` has, outside lists, each under a name such as `safe.share`."""
    if isinstance(part, Estimate):
        yield path[1:], part
    elif is_dataclass(part):
        for each in (each for each in fields(part) if not each.metadata.get("hidden")):
            yield from _estimates(getattr(part, each.name), f"{path}.{each.name}")
    elif isinstance(part, Mapping):
        for name, value in part.items():
            yield from _estimates(value, f"{path}.{name}")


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
