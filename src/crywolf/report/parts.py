"""What the page shows of each result, within the room that it has."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crywolf.report import limits, provenance
from crywolf.report.figure import Figure, figure
from crywolf.report.slider import slider_data
from crywolf.results import Account, Result
from crywolf.results.result import fingerprint

_MOST_INPUTS = 20
_MARKUP_BYTES = 3000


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
    tables: list[limits.ShownTable] = field(default_factory=list)
    figure: Figure | None = None
    slider: dict[str, Any] | None = None
    crowded_out: bool = False


def parts_of(results: Sequence[Result], seed: int | None) -> list[Part]:
    """A part for each of the first results: for all of them, unless there are very many."""
    parts, tables, room = list[Part](), [], float(limits.WORDS_BYTES)
    for place, result in enumerate(results[: limits.MOST_RESULTS], 1):
        part, own = _words(result, f"part{place}", seed), result.tables()
        heads = [text for table in own for text in (table.title, *limits.cells_of(table.columns))]
        said = [part.title, *part.sentences, *part.notes, *part.method, *part.facts.values()]
        room -= limits.size_of([*said, *heads, *map(str, part.inputs)]) + _MARKUP_BYTES
        if room < 0 and parts:
            break
        parts.append(part)
        tables.append(own)
    fitted = iter(limits.fitted([table for own in tables for table in own]))
    for part, own in zip(parts, tables, strict=True):
        part.tables = [next(fitted) for _ in own]
    _add_pictures(parts, results)
    return parts


def _words(result: Result, name: str, seed: int | None) -> Part:
    in_memory = any(account.sha256 is None for account in result.inputs)
    return Part(
        id=name,
        title=result.title,
        sentences=limits.first_of(result.sentences()),
        notes=limits.first_of(result.notes),
        method=limits.first_of(result.method()),
        inputs=result.inputs[:_MOST_INPUTS],
        more_inputs=len(result.inputs[_MOST_INPUTS:]),
        facts=({} if seed is None else {"Seed": str(seed)}) | provenance.options(result),
        fingerprint=fingerprint(result) if in_memory else None,
    )


def _add_pictures(parts: Sequence[Part], results: Sequence[Any]) -> None:
    """Charts and sliders in order, until one does not fit."""
    room = limits.PICTURES_BYTES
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
