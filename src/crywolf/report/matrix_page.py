"""One offline page on which an expert sees which classes are confused, and fills in the matrix."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from crywolf.data import replacing
from crywolf.data.formats.formulas import defused
from crywolf.errors import CrywolfError
from crywolf.report.page import asset, check_report_name, policy
from crywolf.results.result import plain
from crywolf.results.words import clipped, printable

if TYPE_CHECKING:
    from crywolf.learn.classes.result import NewClasses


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
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        asset("matrix.html")
    )
    page = template.render(
        data=_data(result),
        notes=map(printable, result.notes),
        style=Markup(style),
        script=Markup(script),
        policy=policy(style, script),
    )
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
