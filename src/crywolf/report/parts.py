"""What the page shows of each result, within the room that it has."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from html import escape
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from crywolf.report.pictures import Figure, figure
from crywolf.results import Account, Outcomes, Result, Table
from crywolf.results.result import fingerprint, plain
from crywolf.results.words import clipped, score_text, stated_percent

_MOST_INPUTS = 20
_MARKUP_BYTES = 3000


MOST_RESULTS = 100
WORDS_BYTES, PICTURES_BYTES, _TABLES_BYTES = 500_000, 1_200_000, 1_000_000
"""The room for each kind of thing. With the style and scripts, they stay under 3 MB."""
_LIST_BYTES, _LONGEST_TEXT = 50_000, 4000
_MOST_CELLS, _MOST_COLUMNS, _LONGEST_CELL = 20_000, 40, 200
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class ShownTable:
    """A table's first rows, and how many rows and columns are left out."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    more_rows: int
    more_columns: int


@dataclass(kw_only=True)
class Part:
    """One result on the page. `crowded_out` means that there was no room for its chart."""

    id: str
    title: str
    sentences: list[str]
    notes: list[str]
    method: list[str]
    inputs: Sequence[Account]
    more_inputs: int
    facts: dict[str, str]
    fingerprint: str | None
    tables: list[ShownTable] = field(default_factory=list)
    figure: Figure | None = None
    slider: dict[str, Any] | None = None
    crowded_out: bool = False


def parts_of(results: Sequence[Result], seed: int | None) -> list[Part]:
    """A part for each of the first results: for all of them, unless there are very many."""
    parts, tables, room = list[Part](), [], float(WORDS_BYTES)
    for place, result in enumerate(results[:MOST_RESULTS], 1):
        part, own = _words(result, f"part{place}", seed), result.tables()
        heads = [text for table in own for text in (table.title, *cells_of(table.columns))]
        said = [part.title, *part.sentences, *part.notes, *part.method, *part.facts.values()]
        said += [text for each in part.inputs for role in roles(each) for text in role]
        room -= size_of([*said, *heads, *map(str, part.inputs)]) + _MARKUP_BYTES
        if room < 0 and parts:
            break
        parts.append(part)
        tables.append(own)
    shown = iter(fitted([table for own in tables for table in own]))
    for part, own in zip(parts, tables, strict=True):
        part.tables = [next(shown) for _ in own]
    _add_pictures(parts, results)
    return parts


def _words(result: Result, name: str, seed: int | None) -> Part:
    in_memory = any(account.sha256 is None for account in result.inputs)
    return Part(
        id=name,
        title=result.title,
        sentences=first_of(result.sentences()),
        notes=first_of(result.notes),
        method=first_of(result.method()),
        inputs=result.inputs[:_MOST_INPUTS],
        more_inputs=len(result.inputs[_MOST_INPUTS:]),
        facts=({} if seed is None else {"Seed": str(seed)}) | options(result),
        fingerprint=fingerprint(result) if in_memory else None,
    )


def _add_pictures(parts: Sequence[Part], results: Sequence[Any]) -> None:
    """Charts and sliders in order, until one does not fit."""
    room = PICTURES_BYTES
    for part, result in zip(parts, results, strict=False):
        drawn, slider = None, None
        if room >= 0:
            drawn = figure(result, part.id) if hasattr(result, "chart") else None
            slider = slider_data(result.outcomes()) if hasattr(result, "outcomes") else None
            svg = drawn.wide + drawn.narrow if drawn else ""
            room -= len(svg.encode()) + len(json.dumps(slider)) + _MARKUP_BYTES * bool(slider)
        if room >= 0:
            part.figure, part.slider = drawn, slider
        else:
            part.crowded_out = hasattr(result, "chart")


def first_of(texts: Sequence[str]) -> list[str]:
    """As many sentences as suit one place on the page, and then how many more there are."""
    room = float(_LIST_BYTES)
    for place, text in enumerate(texts):
        room -= size_of([text])
        if room < 0:
            return [*texts[:place], f"And {len(texts) - place:,} more, left out of this file."]
    return list(texts)


def fitted(tables: Sequence[Table]) -> list[ShownTable]:
    """The tables within the page's room. Short ones go first, and leave theirs to the long."""
    shown: dict[int, ShownTable] = {}
    room = float(_TABLES_BYTES)
    for place in sorted(range(len(tables)), key=lambda place: len(tables[place].rows)):
        table, rows = tables[place], []
        allowed = left = room / (len(tables) - len(shown))
        for row in table.rows:
            cells = cells_of(row)
            size = size_of(cells)
            if size > left:
                break
            rows.append(cells)
            left -= size
        room -= allowed - left
        columns = cells_of(table.columns)
        more = len(table.rows) - len(rows), len(table.columns) - len(columns)
        shown[place] = ShownTable(table.title, columns, rows, *more)
    return [shown[place] for place in range(len(tables))]


def cells_of(row: Sequence[str]) -> list[str]:
    return [clipped(cell, _LONGEST_CELL) for cell in row[:_MOST_COLUMNS]]


def size_of(texts: Iterable[str]) -> float:
    """Their bytes with their tags. Even an empty one takes a browser time to lay out."""
    sizes = (len(escape(tidied(text)).encode()) + 30 for text in texts)
    return sum(max(size, _TABLES_BYTES / _MOST_CELLS) for size in sizes)


def tidied(text: str) -> str:
    """Text as the page holds it, before it is escaped."""
    return _UNPRINTABLE.sub("\ufffd", clipped(text, _LONGEST_TEXT))


def slider_data(outcomes: Outcomes) -> dict[str, Any] | None:
    """Every field of `outcomes`, with thresholds as exact text and marks as places among them."""
    if not len(outcomes.thresholds):
        return None
    data = {field.name: plain(getattr(outcomes, field.name)) for field in fields(outcomes)}
    del data["names"]
    data["positive"] = clipped(outcomes.names.adjective, 40)
    data["thresholds"] = [score_text(each) for each in outcomes.thresholds]
    data["marks"] = [
        {"name": name, "place": int(np.count_nonzero(outcomes.thresholds >= value)) - 1}
        for name, value in outcomes.marks.items()
        if value <= outcomes.thresholds[0]
    ]
    return data


# The fields of a result that the user chose: what to call each, and how to write it.
_OPTIONS: dict[str, tuple[str, Any]] = {
    "names": ("Positive class", lambda names: names.positive),
    "goal": ("Goal", lambda goal: f"{goal}, with {stated_percent(goal.confidence)} confidence"),
    "tolerance": ("Tolerance", stated_percent),
    "confidence": ("Confidence", stated_percent),
    "level": ("Level of alpha", str),
    "fitted_by": ("Consensus method", str),
    "budget": ("Budget", str),
    "seed": ("Seed", str),
}


def fate(account: Account) -> str:
    """What became of an input's rows. The page gives its columns and labels their own lines."""
    return str(replace(account, roles={}, sampling=None))


def roles(account: Account) -> list[tuple[str, str]]:
    """Each role and its column, as far as the page has room."""
    shown = list(account.roles.items())[:_MOST_COLUMNS]
    more = len(account.roles) - len(shown)
    return [
        (clipped(role, _LONGEST_CELL), clipped(name, _LONGEST_CELL)) for role, name in shown
    ] + [("others", f"{more:,} more")] * bool(more)


def shareable(path: str) -> str:
    """A path as it may appear in a file for others: an absolute one is cut to the file's name."""
    if path.startswith(("/", "~")):
        return PurePosixPath(path).name
    return PureWindowsPath(path).name if PureWindowsPath(path).is_absolute() else path


def options(result: Result) -> dict[str, str]:
    """The choices behind a result and the results that it is made of."""
    found: dict[str, str] = {}
    for each in fields(result):
        value = getattr(result, each.name)
        if isinstance(value, Result):
            found |= options(value)
        elif each.name in _OPTIONS and value is not None:
            name, written = _OPTIONS[each.name]
            found[name] = written(value)
    return found
