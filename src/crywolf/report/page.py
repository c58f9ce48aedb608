"""HTML pages that need nothing from outside: a report on any results, and the classes' matrix."""

import json
import os
import re
import shlex
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date
from hashlib import sha256
from html import escape
from importlib.metadata import version
from importlib.resources import files
from itertools import takewhile
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crywolf.data.formats.format import defused
from crywolf.data.saving import replacing
from crywolf.errors import CrywolfError
from crywolf.report.pictures import Figure, figure
from crywolf.results import Account, Outcomes, Result, Table
from crywolf.results.result import fingerprint, plain
from crywolf.results.words import (
    Gloss,
    clipped,
    printable,
    score_text,
    short_labels,
    stated_percent,
    without_options,
)

if TYPE_CHECKING:
    from crywolf.learn.classes.result import NewClasses


_MOST_INPUTS = 20
_MARKUP_BYTES = 3000
_FIRST_TABLES, _FEW_ROWS = 2, 6
_FEW_SECTIONS, _COUNTS = 12, ("real_alarms", "false_alarms", "misses")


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
    """One result on the page. `crowded_out` means that there was no room for its chart.

    `sections` are the results that it is made of, which open one by one. The `first` so many
    tables stand with the answer, for the sentences that would only have repeated them.
    """

    id: str
    title: str
    sentences: list[str]
    basis: str
    steps: list[str]
    notes: list[str]
    method: list[str]
    inputs: Sequence[Account]
    more_inputs: int
    facts: dict[str, str]
    fingerprint: str | None
    tables: list[ShownTable] = field(default_factory=list)
    first: int = 0
    figure: Figure | None = None
    slider: dict[str, Any] | None = None
    crowded_out: bool = False
    sections: list["Part"] = field(default_factory=list)
    more_sections: int = 0

    def link(self, row: Sequence[str]) -> str | None:
        """The id of the section that a table's row names in its first cell or two."""
        names = row[0], " / ".join(row[:2])
        return next((each.id for each in self.sections if each.title in names), None)


def parts_of(results: Sequence[Result], seed: int | None) -> list[Part]:
    """A part for each of the first results: for all of them, unless there are very many."""
    parts, tables, room = list[Part](), [], float(WORDS_BYTES)
    for place, result in enumerate(results[:MOST_RESULTS], 1):
        part, own = _words(result, f"part{place}", seed), result.tables()
        heads = [text for table in own for text in (table.title, *cells_of(table.columns))]
        said = [part.title, part.basis, *part.sentences, *part.steps, *part.notes, *part.method]
        said += part.facts.values()
        said += [text for each in part.inputs for role in roles(each) for text in role]
        room -= size_of([*said, *heads, *map(str, part.inputs)]) + _MARKUP_BYTES
        if room < 0 and parts:
            break
        parts.append(part)
        tables.append(own)
    shown = iter(fitted([table for own in tables for table in own]))
    for part, own in zip(parts, tables, strict=True):
        part.tables = [next(shown) for _ in own]
    own_pictures = list(zip(parts, results, strict=False))
    sections: list[tuple[Part, Any]] = []
    for part, result in own_pictures:
        named = result.sections() if hasattr(result, "sections") else {}
        for place, (name, each) in enumerate(named.items(), 1):
            if room < 0 or place > MOST_RESULTS:
                break
            section = replace(_words(each, f"{part.id}-{place}", None, brief=True), title=name)
            room -= size_of([name, *section.sentences, *section.notes]) + _MARKUP_BYTES
            part.sections.append(section)
            sections.append((section, each))
        part.more_sections = len(named) - len(part.sections)
        short = takewhile(lambda table: len(table.rows) <= _FEW_ROWS, part.tables[: part.first])
        part.first = max(len([*short]), min(len(part.tables), len(named), 1))
    left = _add_pictures(own_pictures, PICTURES_BYTES, light=False)
    if sections:  # They have the room that the words and tables left, too.
        cells = (
            cell for part in parts for table in part.tables for row in table.rows for cell in row
        )
        left += max(room, 0) + _TABLES_BYTES - size_of(cells)
        _add_pictures(sections, left, light=len(sections) > _FEW_SECTIONS)
    return parts


def _words(result: Result, name: str, seed: int | None, *, brief: bool = False) -> Part:
    in_memory = not brief and any(account.sha256 is None for account in result.inputs)
    answer, *rest = result.sentences() or [""]
    steps = [] if brief else [each for each in result.what_to_do() if each != answer]
    # A section has no tables, so there a gloss repeats nothing.
    glosses = [] if brief else [each for each in rest if isinstance(each, Gloss)]
    evidence = result.rests_on()
    return Part(
        id=name,
        title=result.title,
        sentences=_told([answer, *(each for each in rest if each not in (*steps, *glosses))]),
        basis=" ".join(filter(None, [evidence and f"It rests on {evidence}.", result.progress])),
        steps=_told(steps),
        first=_FIRST_TABLES * bool(glosses),
        notes=_told(result.notes),
        method=_told(result.method()),
        inputs=result.inputs[:_MOST_INPUTS],
        more_inputs=len(result.inputs[_MOST_INPUTS:]),
        facts=({} if seed is None else {"Seed": str(seed)}) | options(result),
        fingerprint=fingerprint(result) if in_memory else None,
    )


def _add_pictures(parts: Sequence[tuple[Part, Any]], room: float, *, light: bool) -> float:
    """Charts and sliders in order, until one does not fit; and the room that is left.

    `light` ones have no second drawing for phones, and fewer digits in their counts.
    """
    for part, result in parts:
        drawn, slider = None, None
        if room >= 0:
            drawn = figure(result, part.id, phone=not light) if hasattr(result, "chart") else None
            slider = slider_data(result.outcomes()) if hasattr(result, "outcomes") else None
            if slider and light:
                slider |= {name: [float(f"{n:.4g}") for n in slider[name]] for name in _COUNTS}
            svg = drawn.wide + drawn.narrow if drawn else ""
            room -= len(svg.encode()) + len(json.dumps(slider)) + _MARKUP_BYTES * bool(slider)
        if room >= 0:
            part.figure, part.slider = drawn, slider
        else:
            part.crowded_out = hasattr(result, "chart")
    return max(room, 0)


def _told(texts: Sequence[str]) -> list[str]:
    return first_of([*filter(None, map(without_options, texts))])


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
        names = short_labels((row[0] for row in table.rows[:_MOST_CELLS]), _LONGEST_CELL)
        for name, *row in table.rows[:_MOST_CELLS]:
            cells = cells_of([names[name], *row])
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
    return [clipped(without_options(cell), _LONGEST_CELL) for cell in row[:_MOST_COLUMNS]]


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


_MEANINGS = {
    "Precision": "of the alarms, the part that is real",
    "Recall": "of the real cases, the part that is caught",
    "Share": "of all items, the part that the model acts on",
    "Prevalence": "of all items, the part that is a real case",
    "F1": "precision and recall in one figure",
    "Missed": "real cases in this pool that are not caught",
    "Work saved": "of all items, the part that nobody need read",
}
"""What a table of measures says under each name."""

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
        elif each.name in _OPTIONS and value is not None and str(value):
            name, written = _OPTIONS[each.name]
            found[name] = written(value)
    return found


_SCRIPTS = ("slider.js", "tables.js", "saving.js")


def write_report(
    results: Result | Sequence[Result],
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    notice: str | None = None,
    command: Sequence[str] | None = None,
    seed: int | None = None,
) -> None:
    """Save the report on one result or several as an HTML file, whole or not at all.

    The options are those of `report_html`.

    >>> cw.write_report(cw.curve([1, 0, 1], [0.9, 0.6, 0.3]), "report.html")
    """
    check_report_name(path)
    with replacing(path) as draft:
        page = report_html(results, title=title, notice=notice, command=command, seed=seed)
        draft.write_bytes(page.encode())


def report_html(
    results: Result | Sequence[Result],
    *,
    title: str | None = None,
    notice: str | None = None,
    command: Sequence[str] | None = None,
    seed: int | None = None,
) -> str:
    """The report on one result or several, as the text of an HTML page.

    `title` replaces that of the first result. `notice` stands above the answer.
    `command` is the words of a command that reproduces the results, and `seed` is one that
    was used to make their data.

    >>> page = cw.report_html(cw.curve([1, 0, 1], [0.9, 0.6, 0.3]), title="Weekly")
    >>> "<h1>Weekly</h1>" in page
    True
    """
    listed = _listed(results)
    parts = parts_of(listed, seed)
    style = asset("report.css") + (_chart_colours() if any(part.figure for part in parts) else "")
    return _page(
        "report.html",
        style,
        "\n".join(map(asset, _SCRIPTS)),
        _tidier(listed),
        fate=fate,
        meanings=_MEANINGS,
        today=f"{(today := date.today()).day} {today:%B %Y}",
        roles=roles,
        title=title or listed[0].title,
        notice=notice,
        parts=parts,
        left_out=len(listed) - len(parts),
        command=shlex.join(command) if command else None,
        version=version("crywolf"),
    )


def _page(
    name: str, style: str, script: str, tidy: Callable[[Any], Any] | None, **values: Any
) -> str:
    """A template, under a Content-Security-Policy that lets only this style and script run."""
    styles, scripts = (
        b64encode(sha256(each.encode()).digest()).decode() for each in (style, script)
    )
    policy = (
        f"default-src 'none'; style-src 'sha256-{styles}'; script-src 'sha256-{scripts}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    templates = Environment(
        loader=PackageLoader("crywolf.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=tidy,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(values, style=Markup(style), script=Markup(script), policy=policy)
    return templates.get_template(name).render()


def check_report_name(path: str | os.PathLike[str]) -> None:
    """Refuse a name that no browser would open, which may well be that of a file of data."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise CrywolfError(
            f"A report is a web page, and {path} is not.", "End its name with .html."
        )


def _listed(results: object) -> list[Result]:
    listed: list[Any] = list(results) if isinstance(results, list | tuple) else [results]
    if not listed or not all(isinstance(each, Result) for each in listed):
        raise CrywolfError(
            "A report needs a result, or a list of results.",
            "Pass what a function such as cw.threshold or cw.parity returned.",
        )
    return listed


def _tidier(results: Sequence[Result]) -> Callable[[object], object]:
    """What every text goes through on its way to the page, before it is escaped."""
    sources = {account.source for result in results for account in result.inputs}
    names = {path: shareable(path) for path in sorted(sources, key=len, reverse=True)}
    short = {path: name for path, name in names.items() if name != path}

    def tidy(text: object) -> object:
        if not isinstance(text, str) or isinstance(text, Markup):
            return text
        if "/" in text or "\\" in text:
            for path, name in short.items():
                text = text.replace(path, name)
        return tidied(text)

    return tidy


def asset(name: str) -> str:
    return files("crywolf.report").joinpath("assets", name).read_text("utf-8")


def _chart_colours() -> str:
    """Rules that repaint the charts' colours on a dark screen."""
    from crywolf.charts.theme import ON_DARK

    rules = "".join(
        f'svg [{paint}="{light}"]{{{paint}:{dark}}}'
        for light, dark in ON_DARK.items()
        for paint in ("fill", "stroke")
    )
    return f"@media screen and (prefers-color-scheme: dark){{{rules}}}"


def write_matrix_page(result: "NewClasses", path: str | os.PathLike[str]) -> None:
    """Save the page for a result of `redefine_classes`. It starts from that result's matrix.

    >>> classes = cw.redefine_classes(np.arange(40), ["low"] * 20 + ["high"] * 20)
    >>> cw.write_matrix_page(classes, "matrix.html")
    """
    check_report_name(path)
    if not hasattr(result, "stated"):
        raise CrywolfError(
            f"A {type(result).__name__} has no matrix.", "Pass what cw.redefine_classes returned."
        )
    style, script = asset("report.css") + asset("matrix.css"), asset("matrix.js")
    notes = map(printable, result.notes)
    page = _page("matrix.html", style, script, None, data=_data(result), notes=notes)
    with replacing(path) as draft:
        draft.write_bytes(page.encode())


def _data(result: "NewClasses") -> dict[str, Any]:
    """`takenFor[a][b]` is the share of a's items that a model takes for b. Unknowns are None."""
    names = result.old_classes
    codes = {name: code for code, name in enumerate(names)}
    taken_for, separation = np.full((2, len(names), len(names)), np.nan)
    for first, second, apart, one_way, other_way in result.confusion.drop_nulls().rows():
        a, b = codes[first], codes[second]
        taken_for[a, b], taken_for[b, a] = one_way, other_way
        separation[a, b] = separation[b, a] = apart
    shown = [printable(name) for name in names]
    sizes = dict(result.mapping.group_by("old_label").agg(pl.col("items").sum()).rows())
    return {
        "names": [*short_labels(shown, 120).values()],
        "labels": [*short_labels(shown, 28).values()],
        "savedNames": defused(pl.Series(names)).to_list(),
        "sizes": [sizes[name] for name in names],
        "takenFor": plain(taken_for.round(4)),
        "separation": plain(separation.round(2)),
        "wishes": plain(result.stated),
    }
