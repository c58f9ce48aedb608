"""One look for every chart."""

from typing import TypeVar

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
_Chart = TypeVar("_Chart", bound=Chart)


def themed(chart: _Chart, title: str) -> _Chart:
    """Finish a chart. Its menu has no "open in editor", which would send the data to a website."""
    actions = {"export": True, "source": False, "compiled": False, "editor": False}
    text = {"labelColor": INK, "titleColor": INK, "labelFontSize": 12, "titleFontSize": 12}
    lines = {"gridColor": _GRID, "domainColor": MUTED, "tickColor": MUTED}
    chart.title = title
    chart.usermeta = {"embedOptions": {"actions": actions}}
    chart.config = {
        "font": "Arial, Helvetica, Liberation Sans, sans-serif",  # All of one width.
        "background": PAPER,
        "view": {"continuousWidth": WIDTH, "continuousHeight": HEIGHT, "stroke": None},
        "title": {"anchor": "start", "fontSize": 14, "color": INK, "offset": 10},
        "axis": {**text, **lines, "titleFontWeight": "normal", "titlePadding": 8},
        "legend": {**text, "orient": "bottom", "labelLimit": 260},
    }
    return chart
