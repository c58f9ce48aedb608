"""A chart drawn as SVG or PNG, so that a report or a notebook needs no charting script."""

import re
from base64 import b64encode
from html import escape
from typing import Any
from xml.etree import ElementTree

from crywolf import renderer
from crywolf.results.words import clipped

Spec = dict[str, Any]

_FINE_DIGITS = re.compile(r"(?<=\.\d)\d+(?![\de])")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_UNSEEN = ("aria-", "role", "class", "pointer-events")


def spec_of(subject: Any) -> Spec:
    """The Vega-Lite form of a chart, or of a result's, with users' text made fit to draw."""
    from altair.utils.schemapi import debug_mode

    with debug_mode(False):  # Checking each part against the schema takes longer than drawing it.
        chart = subject.chart() if hasattr(subject, "chart") else subject
        spec: Spec = _drawable(chart.to_dict(validate=False))
    return spec


def drawn(spec: Spec, name: str = "chart") -> ElementTree.Element:
    """The chart as an SVG tree.

    Its ids start with `name`. Vega's own depend on what it drew before, so they are replaced.
    """
    svg = ElementTree.fromstring(renderer.to_svg(spec))
    for element in svg.iter():
        element.tag = element.tag.rpartition("}")[2]
        if outline := element.get("d"):
            element.set("d", _FINE_DIGITS.sub("", outline))  # A tenth of a pixel is enough.
    links = {}
    for number, element in enumerate(svg.iterfind(".//*[@id]")):
        links[f"url(#{element.get('id')})"] = f"url(#{name}-{number})"
        element.set("id", f"{name}-{number}")
    for element in svg.iter():
        element.attrib = {key: links.get(value, value) for key, value in element.items()}
    svg.set("xmlns", "http://www.w3.org/2000/svg")
    return svg


def as_text(svg: ElementTree.Element) -> str:
    return ElementTree.tostring(svg, encoding="unicode")


def as_png(svg: str) -> bytes:
    """At twice the size, to stay sharp on a slide."""
    import vl_convert

    return vl_convert.svg_to_png(svg, scale=2)


def _drawable(part: Any) -> Any:
    if isinstance(part, dict):
        return {key: _drawable(value) for key, value in part.items()}
    if isinstance(part, list):
        return [_drawable(value) for value in part if not _is_unseen(value)]
    return _NOT_IN_XML.sub("\ufffd", clipped(part, 300)) if isinstance(part, str) else part


def _is_unseen(part: Any) -> bool:
    """A layer that is there only to be hovered in a notebook."""
    mark = part.get("mark") if isinstance(part, dict) else None
    return isinstance(mark, dict) and mark.get("opacity") == 0


def as_image(subject: Any) -> str:
    """The chart as an `img` that holds its own data. Notebooks that strip `svg` keep that."""
    svg = drawn(spec := spec_of(subject))
    for element in svg.iter():  # No reader of the screen looks inside an image.
        element.attrib = {k: v for k, v in element.items() if not k.startswith(_UNSEEN)}
    said = escape(spec.get("description") or str(spec.get("title", "A chart")))
    return (
        f'<img alt="{said}" width="{svg.get("width")}" style="max-width:100%;height:auto" '
        f'src="data:image/svg+xml;base64,{b64encode(as_text(svg).encode()).decode()}">'
    )
