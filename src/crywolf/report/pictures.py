"""Charts as files, and as the figures of a report on a wide screen and on a phone."""

import os
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from markupsafe import Markup

from crywolf.data.saving import replacing
from crywolf.errors import CrywolfError
from crywolf.results import Result
from crywolf.results.drawing import Spec, as_png, as_text, drawn, spec_of

_PHONE_WIDTH, _PHONE_SLACK = 336, 20


def save_chart(result: Any, path: str | os.PathLike[str]) -> None:
    """Save a result's chart, or any Altair chart, as the PNG or SVG that `path` names.

    >>> cw.save_chart(cw.curve([1, 0, 1], [0.9, 0.6, 0.3]), "curve.svg")
    """
    kind = picture_format(path)
    if not hasattr(result, "chart") and not hasattr(result, "save"):
        raise CrywolfError(
            f"A {type(result).__name__} has no chart.", "Pass a result that has `chart()`."
        )
    with replacing(path) as draft:
        svg = as_text(drawn(spec_of(result)))
        draft.write_bytes(as_png(svg) if kind == "png" else svg.encode())


def picture_format(path: str | os.PathLike[str]) -> str:
    """`png` or `svg`, from a file's name."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise CrywolfError(
            f"The name {path} does not say which kind of picture to save.",
            "End it with .png or .svg.",
        )
    return kind


def drawn_for_phone(spec: Spec, name: str) -> ElementTree.Element:
    """The chart laid out afresh on a narrow plot, since shrinking it would shrink its text."""
    plot = 270
    svg = drawn(_narrowed(spec, plot), name)
    excess = round(float(svg.attrib["width"])) - _PHONE_WIDTH
    return drawn(_narrowed(spec, max(plot - excess, 150)), name) if excess > _PHONE_SLACK else svg


def _narrowed(spec: Spec, plot: int) -> Spec:
    narrow: Spec = _fitted(spec, plot)
    narrow["padding"] = {"left": 12, "right": 12, "top": 5, "bottom": 5}  # For a wider font.
    config = narrow.setdefault("config", {})
    config.setdefault("view", {}).update(continuousWidth=plot, continuousHeight=280)
    config.setdefault("legend", {}).update(columns=2, labelLimit=130)
    config.setdefault("title", {}).update(limit=_PHONE_WIDTH - 60)
    return narrow


def _fitted(part: Any, plot: int, key: str = "") -> Any:
    """A copy of part of a spec, with narrow plots, and titles on several lines."""
    if key in ("data", "datasets", "tooltip"):
        return part
    if isinstance(part, dict):
        return {name: _fitted(value, plot, name) for name, value in part.items()}
    if isinstance(part, list):
        return [_fitted(value, plot) for value in part]
    if key == "title" and isinstance(part, str):
        return textwrap.wrap(part, 34, max_lines=3, placeholder="…") or part
    most = {"width": plot, "columns": 2}
    return min(part, most[key]) if key in most and isinstance(part, int | float) else part


@dataclass(frozen=True)
class Figure:
    """`precision_from` is where a precision-recall curve's axis starts. Other charts have None."""

    wide: Markup
    narrow: Markup
    precision_from: float | None
    caption: str


def figure(result: Result, name: str, *, phone: bool = True) -> Figure:
    """Draw the result's chart. `name` keeps its ids apart from those of the page's other charts."""
    spec = spec_of(result)
    return Figure(
        wide=_inline(drawn(spec, f"{name}-wide")),
        narrow=_inline(drawn_for_phone(spec, f"{name}-narrow")) if phone else Markup(),
        precision_from=spec.get("usermeta", {}).get("precision_from"),
        caption=spec.get("description", ""),
    )


def _inline(svg: ElementTree.Element) -> Markup:
    """The picture as part of a page, where hovering over a mark shows what it is."""
    for element in list(svg.iter()):
        element.attrib.pop("style", None)  # The page's policy allows no inline styles.
        if element.tag == "path" and "aria-label" in element.attrib:
            ElementTree.SubElement(element, "title").text = element.attrib.pop("aria-label")
    return Markup(as_text(svg))  # ElementTree has escaped every text and attribute.
