"""A measure with its interval for each slice or each period, beside its floor."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from crywolf.charts.curve import data
from crywolf.charts.theme import INK, MODEL, MUTED, PEOPLE, SAFE, Chart, themed

_MOST_SLICES, _MOST_LINES, _MOST_PERIODS = 40, 4, 120
_VERDICTS = {"not met": PEOPLE, "undecided": MUTED, "met": SAFE}


def slices_chart(frame: pl.DataFrame, measure: str, floor: float | None) -> Chart:
    """`frame` is `Slices.slices`. Its first rows, the worst, are drawn."""
    rows = _rows(frame.head(_MOST_SLICES), measure)
    y = alt.Y("slice:N", title=None, sort=None).axis(labelLimit=140)
    x = (
        alt.X("value:Q", title=measure.capitalize())
        .scale(domain=[0, 1])
        .axis(format="%", tickCount=5)
    )
    base = alt.Chart(data(rows)).encode(y=y, color=_colour(floor))
    layers = [
        base.mark_rule(strokeWidth=2, aria=False).encode(x="low:Q", x2="high:Q"),
        base.mark_circle(size=80, opacity=1).encode(x=x),
        *_floor_rule(floor, "x"),
    ]
    chart = alt.layer(*layers).properties(height=max(80, 22 * len(rows)))
    return _finished(chart, f"{measure.capitalize()} in each slice", floor)


def periods_chart(
    frame: pl.DataFrame, worst_first: Sequence[str], measure: str, floor: float | None
) -> Chart:
    """`frame` is `Watch.periods`. The worst few slices are drawn, one above the other."""
    periods = frame["period"].unique(maintain_order=True).tail(_MOST_PERIODS).to_list()
    x = alt.X("period:O", title=None).scale(domain=periods).axis(labelOverlap=True, labelLimit=110)
    y = (
        alt.Y("value:Q", title=measure.capitalize())
        .scale(domain=[0, 1])
        .axis(format="%", tickCount=5)
    )
    shown, panels = worst_first[:_MOST_LINES], []
    for name in shown:
        rows = _rows(frame.filter(pl.col("slice") == name).tail(_MOST_PERIODS), measure)
        base = alt.Chart(data(rows)).encode(x=x, color=_colour(floor))
        panel = alt.layer(
            base.mark_rule(strokeWidth=2, aria=False).encode(y="low:Q", y2="high:Q"),
            base.mark_circle(size=60, opacity=1).encode(y=y),
            *_floor_rule(floor, "y"),
        ).properties(width=520, height=300 if len(shown) == 1 else 120)
        panels.append(panel.properties(title=name) if len(worst_first) > 1 else panel)
    chart = panels[0] if len(panels) == 1 else alt.vconcat(*panels)
    return _finished(chart, f"{measure.capitalize()} in each period", floor)


def _rows(frame: pl.DataFrame, measure: str) -> list[dict[str, object]]:
    ends = {"value": measure, "low": f"{measure}_low", "high": f"{measure}_high"}
    keys = [name for name in ("slice", "period") if name in frame.columns]
    verdict = pl.col("verdict").str.replace("_", " ")
    return frame.select(*keys, verdict, **ends).drop_nulls().to_dicts()


def _colour(floor: float | None) -> alt.Color:
    colours = list(_VERDICTS.values()) if floor else [MODEL] * len(_VERDICTS)
    colour = alt.Color("verdict:N", title=None).scale(domain=list(_VERDICTS), range=colours)
    return colour if floor else colour.legend(None)


def _floor_rule(floor: float | None, channel: str) -> list[alt.Chart]:
    if floor is None:
        return []
    rule = alt.Chart(data([{"value": floor}])).mark_rule(color=INK, strokeDash=[4, 3], aria=False)
    return [rule.encode(x="value:Q") if channel == "x" else rule.encode(y="value:Q")]


def _finished(chart: Chart, title: str, floor: float | None) -> Chart:
    dashed = " The dashed line is the floor." if floor else ""
    chart.description = f"Each dot is an estimate, and its whisker is the uncertainty.{dashed}"
    return themed(chart, title)
