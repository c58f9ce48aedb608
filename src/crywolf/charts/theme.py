"""One look for every chart."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import altair as alt

WIDTH, HEIGHT = 560, 380
MODEL = "#2563b0"
PEOPLE = "#c2570c"
SAFE = "#15803d"
CAUTION = "#9333b8"
MUTED = "#6b7280"
INK = "#1f2937"
PAPER = "#ffffff"
_GRID = "#e5e7eb"
_QUARTERS = [0, 0.25, 0.5, 0.75, 1]

ON_DARK = {
    MODEL: "#74adf5",
    PEOPLE: "#f79a55",
    SAFE: "#4ecb7d",
    CAUTION: "#d391f0",
    MUTED: "#a3adba",
    INK: "#e6e9ee",
    PAPER: "#1b212a",
    _GRID: "#323b48",
}
"""What each colour becomes in a report on a dark screen."""

Chart = alt.Chart | alt.LayerChart | alt.VConcatChart | alt.HConcatChart | alt.FacetChart
Rows = Sequence[Mapping[str, Any]]
_Chart = TypeVar("_Chart", bound=Chart)
_Axis = TypeVar("_Axis", alt.X, alt.Y)


def data(rows: Rows) -> dict[str, Any]:
    """A plain dict, since `alt.Data` walks and checks every value at each copy of a chart."""
    return {"values": list(rows)}


def colour(field: str, colours: Mapping[str, str]) -> alt.Color:
    """Colour by a field's value. One colour alone needs no legend."""
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    shown = alt.Color(f"{field}:N", title=None, scale=scale)
    return shown if len(colours) > 1 else shown.legend(None)


def colour_in(rows: Rows, field: str, colours: Mapping[str, str]) -> alt.Color:
    """As `colour`, with only the values that `rows` have in its legend."""
    drawn = {row[field] for row in rows}
    return colour(field, {value: hue for value, hue in colours.items() if value in drawn})


def layered(layers: Sequence[Any], height: float = HEIGHT) -> alt.LayerChart:
    return alt.LayerChart(layer=list(layers), width=WIDTH, height=height)


def percent_axis(channel: type[_Axis], field: str, title: str | None, bottom: float = 0) -> _Axis:
    """An axis from `bottom` to 100%."""
    scale = alt.Scale(domain=[bottom, 1], zero=False, nice=False)
    axis = alt.Axis(format="%", tickCount=5, values=alt.Undefined if bottom else _QUARTERS)
    return channel(f"{field}:Q", title=title, scale=scale, axis=axis)


def themed(chart: _Chart, title: str, caption: str = "") -> _Chart:
    """Finish a chart. Its menu has no "open in editor", which would send the data to a website."""
    actions = {"export": True, "source": False, "compiled": False, "editor": False}
    text = {"labelColor": INK, "titleColor": INK, "labelFontSize": 12, "titleFontSize": 12}
    lines = {"gridColor": _GRID, "domainColor": MUTED, "tickColor": MUTED}
    room = {"titlePadding": 8, "titleLimit": WIDTH, "labelSeparation": 8}
    chart.title, chart.description = title, caption
    chart.usermeta = {"embedOptions": {"actions": actions}}
    chart.config = {
        "font": "Arial, Helvetica, Liberation Sans, sans-serif",  # All of one width.
        "background": PAPER,
        "view": {"continuousWidth": WIDTH, "continuousHeight": HEIGHT, "stroke": None},
        "title": {
            "anchor": "start",
            "fontSize": 14,
            "color": INK,
            "offset": 10,
            "limit": WIDTH + 40,
        },
        "axis": {**text, **lines, **room, "titleFontWeight": "normal"},
        "legend": {**text, "orient": "bottom", "labelLimit": 170, "symbolStrokeWidth": 2.5},
    }
    return chart
