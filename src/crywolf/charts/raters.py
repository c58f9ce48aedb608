"""Raters, judges and classes as dots with intervals."""

from collections.abc import Mapping
from typing import Any

import altair as alt

from crywolf.charts.intervals import CAPTION, interval_marks, interval_rows, names_axis
from crywolf.charts.theme import (
    CAUTION,
    INK,
    MODEL,
    MUTED,
    PEOPLE,
    SAFE,
    WIDTH,
    Chart,
    Rows,
    colour,
    data,
    percent_axis,
    themed,
)
from crywolf.results import Estimate, Verdict

_MOST_ROWS = 30


def rater_accuracy(rows: Rows, reference: str) -> Chart:
    """`rows` are best first. Of a crowd, those who were checked most are drawn."""
    busiest = sorted(range(len(rows)), key=lambda row: -rows[row]["judged"])[:_MOST_ROWS]
    dots = [
        _dot(row, "rater", "accuracy", "Too few checked items" if row["too_few"] else "Ranked")
        for row in (rows[place] for place in sorted(busiest))
    ]
    colours = {"Ranked": PEOPLE, "Too few checked items": MUTED}
    title = "How often each rater matches the reference" + _cut(rows, "busiest")
    return themed(_dots(dots, colours, f"Share of items that match {reference}"), title, CAPTION)


def class_agreement(rows: Rows) -> Chart:
    """A second rater who guessed would agree as often as the class is common."""
    commonest = sorted(rows, key=lambda row: -row["share"])[:_MOST_ROWS]
    dots = [_dot(row, "label", "agreement", "Observed") for row in commonest]
    dots += [
        {"name": row["label"], "value": row["share"], "kind": "By chance"} for row in commonest
    ]
    colours = {"Observed": MODEL, "By chance": MUTED}
    title = "How often a second rater gives the same label" + _cut(rows, "commonest")
    return themed(_dots(dots, colours, "Share of second raters who agree"), title, CAPTION)


def stacked(*charts: Chart) -> Chart:
    """Finished charts, one above the other."""
    for chart in charts:
        chart.config = chart.usermeta = alt.Undefined
    column: Chart = alt.vconcat(*charts, spacing=32).resolve_scale(color="independent")
    return themed(column, "", CAPTION)


def _cut(rows: Rows, which: str) -> str:
    if not rows:
        return ": cannot be measured"
    return f" ({_MOST_ROWS} {which} of {len(rows):,})" if len(rows) > _MOST_ROWS else ""


def _dot(row: Mapping[str, Any], name: str, value: str, kind: str) -> dict[str, Any]:
    bounds = {end: row[f"{value}_{end}"] for end in ("low", "high")}
    return {"name": row[name], "value": row[value], "kind": kind, **bounds}


def _dots(dots: Rows, colours: Mapping[str, str], axis: str) -> Chart:
    kinds = {kind: hue for kind, hue in colours.items() if any(dot["kind"] == kind for dot in dots)}
    x = percent_axis(alt.X, "value", axis)
    layers = interval_marks(dots, x, y=names_axis(), color=colour("kind", kinds))
    height = 22 * max(len({dot["name"] for dot in dots}), 2)
    return alt.LayerChart(layer=layers, width=WIDTH, height=height)


_MOST_JUDGES = 30
_KINDS = {
    Verdict.MET: ("Can replace one", SAFE),
    Verdict.UNDECIDED: ("Undecided", MUTED),
    Verdict.NOT_MET: ("Cannot", CAUTION),
}


def judges_chart(
    human: Estimate, judges: Mapping[str, tuple[Estimate, Verdict]], bar: float
) -> Chart:
    """`judges` has each one's kappa and verdict, the best first."""
    rows = interval_rows({"A rater": human}, kind="A rater")
    for name, (kappa, verdict) in list(judges.items())[:_MOST_JUDGES]:
        rows += interval_rows({name: kappa}, kind=_KINDS[verdict][0])
    kinds = {row["kind"] for row in rows}
    colours = {kind: hue for kind, hue in [("A rater", PEOPLE), *_KINDS.values()] if kind in kinds}
    scale = alt.Scale(domain=[min(0, *(row["low"] for row in rows)), 1])
    x = alt.X("value:Q", title="0 is chance, 1 is perfect", scale=scale, axis=alt.Axis(tickCount=5))
    line = alt.Chart(data([{"value": bar}])).mark_rule(color=INK, strokeDash=[4, 3], aria=False)
    dots = interval_marks(rows, x, ".3f", y=names_axis(), color=colour("kind", colours))
    layers = [*dots, line.encode(x="value:Q")]
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=30 * len(rows))
    caption = f"{CAPTION} The dashed line is the bar. A verdict compares the two item by item."
    return themed(chart, "Agreement beyond chance", caption)
