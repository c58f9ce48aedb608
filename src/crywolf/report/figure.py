"""A result's chart as it stands in a report: wide, narrow, and as files to save."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from markupsafe import Markup

from crywolf.report import pictures
from crywolf.report.limits import MOST_SVG_BYTES


@dataclass(frozen=True)
class Figure:
    """`png` and `svg` are in base 64. A chart of too many marks is shown as its PNG alone.

    `precision_from` is where a precision-recall curve's axis starts, and None for other charts.
    """

    png: str
    svg: str | None = None
    wide: Markup | None = None
    narrow: Markup | None = None
    precision_from: float | None = None
    caption: str | None = None


def figure(chart: Any, name: str) -> Figure:
    """Draw `chart`. `name` keeps its ids apart from those of the page's other charts."""
    spec = pictures.spec_of(chart)
    tree = pictures.drawn(spec, f"{name}-wide")
    svg = pictures.as_text(tree)
    png = b64encode(pictures.as_png(svg)).decode()
    caption = spec.get("description")
    if len(svg.encode()) > MOST_SVG_BYTES:
        return Figure(png, caption=caption)
    return Figure(
        png=png,
        svg=b64encode(svg.encode()).decode(),
        wide=_inline(tree),
        narrow=_inline(pictures.drawn_for_phone(spec, f"{name}-narrow")),
        precision_from=spec.get("usermeta", {}).get("precision_from"),
        caption=caption,
    )


def _inline(svg: ElementTree.Element) -> Markup:
    """The picture as part of a page, where hovering over a mark shows what it is."""
    for element in list(svg.iter()):
        element.attrib.pop("style", None)  # The page's policy allows no inline styles.
        if element.tag == "path" and "aria-label" in element.attrib:
            ElementTree.SubElement(element, "title").text = element.attrib.pop("aria-label")
    return Markup(pictures.as_text(svg))  # ElementTree has escaped every text and attribute.
