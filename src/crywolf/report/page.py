"""HTML pages that need nothing from outside: a report on any results, and the classes' matrix."""

import os
import shlex
from base64 import b64encode
from collections.abc import Callable, Sequence
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crywolf.data import replacing
from crywolf.data.formats.format import defused
from crywolf.errors import CrywolfError
from crywolf.report.parts import fate, parts_of, roles, shareable, tidied
from crywolf.results import Result
from crywolf.results.result import plain
from crywolf.results.words import clipped, printable

if TYPE_CHECKING:
    from crywolf.learn.classes.result import NewClasses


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
    sizes = dict(result.mapping.group_by("old_label").agg(pl.col("items").sum()).rows())
    return {
        "names": [clipped(printable(name), 60) for name in names],
        "savedNames": defused(pl.Series(names)).to_list(),
        "sizes": [sizes[name] for name in names],
        "takenFor": plain(taken_for.round(4)),
        "separation": plain(separation.round(2)),
        "wishes": plain(result.stated),
    }
