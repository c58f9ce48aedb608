"""Estimates as dots on their intervals."""

from collections.abc import Mapping
from typing import Any

import altair as alt

from crywolf.charts.theme import MODEL, MUTED, PEOPLE, WIDTH, Chart, themed
from crywolf.results import Estimate

_ROW = 36


def differences_chart(
    shares: Mapping[str, Estimate], alarms: Mapping[str, Estimate], models: tuple[str, str]
) -> Chart:
    """Differences between two models on either side of zero: shares above, alarms below."""
    panels = []
    for estimates, scale, unit in ((shares, 100, "Points"), (alarms, 1, "Per 1,000 items")):
        rows = interval_rows(estimates, scale)
        zero = alt.Chart({"values": [{"value": 0}]}).mark_rule(color=MUTED).encode(x="value:Q")
        x = alt.X("value:Q", title=unit, axis=alt.Axis(format="+~f", tickCount=7))
        layers = [zero, *interval_marks(rows, x, ",.3~f", color=alt.value(MODEL))]
        panels.append(alt.LayerChart(layer=layers, width=WIDTH, height=_ROW * max(len(rows), 1)))
    title = f"{models[1]} minus {models[0]}, with intervals"
    return themed(alt.VConcatChart(vconcat=panels), title)


def stages_chart(precision: Mapping[str, Estimate], recall: Mapping[str, Estimate]) -> Chart:
    """Precision and recall at each stage of an extraction."""
    sides = {"Precision": precision, "Recall": recall}
    rows = [row | {"side": side} for side, each in sides.items() for row in interval_rows(each, 1)]
    x = alt.X("value:Q", title=None, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%"))
    color = alt.Color(
        "side:N", title=None, scale=alt.Scale(domain=list(sides), range=[MODEL, PEOPLE])
    )
    layers = interval_marks(rows, x, ".1%", color=color, yOffset=alt.YOffset("side:N"))
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=1.5 * _ROW * len(precision))
    return themed(chart, "Precision and recall at each stage, with intervals")


def interval_rows(estimates: Mapping[str, Estimate], scale: float) -> list[dict[str, Any]]:
    return [
        {"name": name, "value": scale * e.value, "low": scale * e.low, "high": scale * e.high}
        for name, e in estimates.items()
        if e.value is not None and e.low is not None and e.high is not None
    ]


def interval_marks(rows: list[dict[str, Any]], x: alt.X, digits: str, **more: Any) -> list[Any]:
    tooltip = [alt.Tooltip(f"{part}:Q", format=digits) for part in ("value", "low", "high")]
    y = alt.Y("name:N", title=None, sort=None)
    base = alt.Chart({"values": rows}).encode(y=y, tooltip=tooltip, **more)
    return [
        base.mark_point(filled=True, size=80, opacity=1).encode(x=x),
        base.mark_rule(strokeWidth=2.5).encode(x="low:Q", x2="high:Q"),
    ]
