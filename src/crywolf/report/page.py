"""Any result, or several, as one HTML page that needs nothing from outside."""

import hashlib
import os
import re
import shlex
from base64 import b64encode
from collections.abc import Callable, Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crywolf.errors import CrywolfError
from crywolf.report import provenance
from crywolf.report.figure import figure
from crywolf.report.limits import clipped, fitted
from crywolf.report.slider import slider_data
from crywolf.results import Result
from crywolf.results.fingerprint import fingerprint
from crywolf.tables import replacing

_SCRIPTS = ("slider.js", "tables.js")
_NO_SEED = "None needed: the same inputs and options always give the same answer."
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(
    results: Result | Sequence[Result],
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    notice: str | None = None,
    command: Sequence[str] | None = None,
    seed: int | None = None,
) -> None:
    """Save `report_html` to `path`, whole or not at all."""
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

    `notice` stands above the answer. `command` is the words of a command that reproduces the
    results, and `seed` is one that was used to make their data.
    """
    listed = _listed(results)
    parts = [_part(result, f"part{place}", seed) for place, result in enumerate(listed, 1)]
    tables = iter(fitted([table for part in parts for table in part["tables"]]))
    for part in parts:
        part["tables"] = [next(tables) for _ in part["tables"]]
    style = asset("report.css") + (_chart_colours() if any(p["figure"] for p in parts) else "")
    script = "\n".join(map(asset, _SCRIPTS))
    templates = Environment(
        loader=PackageLoader("crywolf.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_tidier(listed),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        title=title or listed[0].title,
        notice=notice,
        parts=parts,
        command=shlex.join(command) if command else None,
        version=version("crywolf"),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {allowed(style)}; script-src {allowed(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
    )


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


def _part(result: Any, name: str, seed: int | None) -> dict[str, Any]:
    """All that the page shows of one result."""
    outcomes: Any = result.outcomes() if hasattr(result, "outcomes") else None
    slides = outcomes is not None and len(outcomes.thresholds) > 0
    facts = provenance.options(result)
    facts.setdefault("Seed", _NO_SEED if seed is None else str(seed))
    in_memory = any(account.sha256 is None for account in result.inputs)
    return {
        "id": name,
        "title": result.title,
        "sentences": result.sentences(),
        "notes": result.notes,
        "figure": figure(result.chart(), name) if hasattr(result, "chart") else None,
        "slider": slider_data(outcomes) if slides else None,
        "positive": outcomes.names.adjective if slides else None,
        "tables": result.tables(),
        "method": result.method(),
        "inputs": result.inputs,
        "fingerprint": fingerprint(result) if in_memory else None,
        "facts": facts,
    }


def _tidier(results: Sequence[Result]) -> Callable[[object], object]:
    """What every text goes through on its way to the page, before it is escaped."""
    sources = {account.source for result in results for account in result.inputs}
    short = {path: provenance.shareable(path) for path in sorted(sources, key=len, reverse=True)}

    def tidy(text: object) -> object:
        if not isinstance(text, str) or isinstance(text, Markup):
            return text
        for path, name in short.items():
            text = text.replace(path, name)
        return _UNPRINTABLE.sub("\ufffd", clipped(text, 4000))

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


def allowed(source: str) -> str:
    """A policy's name for this very style or script, so that no other can run."""
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
