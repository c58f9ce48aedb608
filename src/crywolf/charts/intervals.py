"""Charts with a row for each name: mostly estimates, as dots on their intervals.

They show differences, stages, slices, periods, raters, judges and a table's columns.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl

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
    colour_in,
    data,
    layered,
    percent_axis,
    themed,
)
from crywolf.results import Estimate, Verdict
from crywolf.results.words import amount, decimal, percent, short_labels

CAPTION = "Each dot is an estimate, and its whisker is the uncertainty."
TESTED = "Each dot is an estimate, and its whisker is the range that was tested."
_ROW = 36
BESIDE, ABOVE = 24, 40
"""The characters that a name has on a phone, beside its row and above it."""


def differences_chart(
    shares: Mapping[str, Estimate], alarms: Mapping[str, Estimate], models: tuple[str, str]
) -> Chart:
    """Differences between two models on either side of zero: shares above, alarms below."""
    signed = alt.Axis(labelExpr="(datum.value > 0 ? '+' : '') + datum.label", tickCount=5)
    panels = []
    for estimates, scale, unit in (
        (shares, 100, "Percentage points"),
        (alarms, 1, "Per 1,000 items"),
    ):
        rows, x = interval_rows(estimates, scale), alt.X("value:Q", title=unit, axis=signed)
        dots = interval_marks(rows, x, amount, y=names_axis(), color=alt.value(MODEL))
        if rows:
            panels.append(layered([*dots, *_dashed(0)], _ROW * len(rows)))
    first, second = map(short_labels(models, 30).get, models)
    caption = f"{CAPTION} Right of the dashed line, {second} has more than {first}."
    return themed(alt.VConcatChart(vconcat=panels), f"{second} minus {first}", caption)


def stages_chart(precision: Mapping[str, Estimate], recall: Mapping[str, Estimate]) -> Chart:
    """Precision and recall at each stage of an extraction."""
    rows = [*interval_rows(precision, side="Precision"), *interval_rows(recall, side="Recall")]
    layers = paired_marks(rows, {"Precision": MODEL, "Recall": PEOPLE}, names_axis())
    chart = layered(layers, 48 * len(precision))
    return themed(chart, "Precision and recall at each stage", CAPTION)


def panel_chart(
    single: Mapping[str, Estimate], panel: Mapping[str, Estimate], overturned: Estimate
) -> Chart:
    """A job's measures by one rater's labels and by a panel's."""
    panel = {**panel, "first ratings overturned": overturned}
    rows = [*interval_rows(single, side="One rater"), *interval_rows(panel, side="Panel")]
    layers = paired_marks(rows, {"One rater": MUTED, "Panel": PEOPLE}, names_axis())
    return themed(layered(layers, 48 * len(panel)), "One rater and the panel", CAPTION)


def interval_rows(
    estimates: Mapping[str, Estimate], scale: float = 1, **more: str
) -> list[dict[str, Any]]:
    scaled = {name: each.times(scale) for name, each in estimates.items()}
    return [
        {"name": name, "value": each.value, "low": each.low, "high": each.high, **more}
        for name, each in scaled.items()
        if each.value is not None
    ]


def interval_marks(
    rows: Rows,
    axis: alt.X | alt.Y,
    written: Callable[[float], str] = percent,
    *,
    room: int = BESIDE,
    **more: Any,
) -> list[Any]:
    """Dots and whiskers along `axis`, for rows with a `name`, `value`, `low` and `high`."""

    def about(row: Mapping[str, Any]) -> str:
        ends = [written(row[end]) for end in ("low", "high") if row.get(end) is not None]
        return f"{row['name']}: {written(row['value'])}" + f" ({' to '.join(ends)})" * bool(ends)

    along = "x" if isinstance(axis, alt.X) else "y"
    told = [{**row, "about": about(row)} for row in rows if row["value"] is not None]
    base = alt.Chart(data(labelled(told, room))).encode(**more)
    ends: dict[str, Any] = {along: "low:Q", f"{along}2": "high:Q"}
    return [
        base.mark_circle(size=80, opacity=1).encode(axis, description="about:N", tooltip="about:N"),
        base.mark_rule(strokeWidth=2, aria=False).encode(**ends),
    ]


def labelled(rows: Rows, room: int = BESIDE) -> Rows:
    """The rows, each `name` as a label that fits its `room` and is like no other."""
    labels = short_labels((row["name"] for row in rows), room)
    return [{**row, "name": labels[row["name"]]} for row in rows]


def paired_marks(rows: Rows, sides: Mapping[str, str], y: alt.Y, room: int = BESIDE) -> list[Any]:
    """Two shares for each name, close together, in the colour of their `side`."""
    return interval_marks(
        rows,
        percent_axis(alt.X, "value", None),
        room=room,
        y=y.scale(paddingInner=0.55, paddingOuter=0.4),
        yOffset=alt.YOffset("side:N", scale=alt.Scale(domain=list(sides))),
        color=colour("side", sides),
    )


def names_axis() -> alt.Y:
    """Names beside their rows. Its least width lines up the titles of stacked charts."""
    axis = alt.Axis(labelLimit=0, minExtent=80, ticks=False, labelPadding=6)
    return alt.Y("name:N", title=None, sort=None, axis=axis)


def names_above(offset: int) -> alt.Y:
    """Names `offset` pixels above the middle of their rows, where they have the whole width."""
    above: dict[str, Any] = {"labelAlign": "left", "labelPadding": -4, "labelOffset": -offset}
    axis = alt.Axis(ticks=False, labelLimit=0, **above)
    return alt.Y("name:N", title=None, sort=None, axis=axis)


_MOST_SLICES, _MOST_LINES, _MOST_PERIODS = 40, 4, 60
_VERDICTS = {"not met": PEOPLE, "undecided": MUTED, "met": SAFE}


def slices_chart(frame: pl.DataFrame, measure: str, floor: float | None) -> Chart:
    """`frame` is `Slices.slices`. Its first rows, the worst, are drawn."""
    rows = _rows(frame.head(_MOST_SLICES), "slice", measure)
    x = percent_axis(alt.X, "value", measure.capitalize())
    dots = interval_marks(rows, x, y=names_axis(), color=_colour(floor))
    chart = alt.LayerChart(layer=[*_dashed(floor), *dots], height=max(80, 22 * len(rows)))
    cut = f" (the worst {_MOST_SLICES} of {len(frame):,})" if len(frame) > _MOST_SLICES else ""
    return _finished(chart, f"{measure.capitalize()} in each slice{cut}", floor)


def floors_chart(tested: Mapping[str, Estimate], floors: Mapping[str, float], at: str) -> Chart:
    """The measures of one threshold, each beside its floor."""
    rows = [
        {**row, "name": row["name"].capitalize(), "floor": floors[row["name"]]}
        for row in interval_rows(tested)
    ]
    lowest = min([1, *(min(row["low"], row["floor"]) for row in rows)])
    x = percent_axis(alt.X, "value", None, max(0, int(10 * lowest - 0.2) / 10))
    dots = interval_marks(rows, x, y=names_axis(), color=alt.value(MODEL))
    chart = layered([*dots, _floors(rows)], 50 * max(len(rows), 1))
    return themed(chart, f"The threshold {at} against the goal", f"{TESTED} A tick is its floor.")


def _floors(rows: Rows) -> alt.Chart:
    ticks = alt.Chart(data(labelled(rows))).mark_tick(color=INK, thickness=2, size=16, aria=False)
    floors: alt.Chart = ticks.encode(x="floor:Q", y=names_axis())
    return floors


def parts_chart(rows: Rows, measure: str, where: str, caption: str = CAPTION) -> Chart:
    """Each of `rows` is an estimate as `value`, with a `name`, a `verdict` and its own `floor`."""
    known = [
        {**row, "low": row["value_low"], "high": row["value_high"]}
        | {"verdict": (row["verdict"] or "").replace("_", " ")}
        for row in rows
        if row["value"] is not None
    ]
    shown, x = known[:_MOST_SLICES], percent_axis(alt.X, "value", measure.capitalize())
    paint = colour("verdict", _VERDICTS) if any(r["verdict"] for r in shown) else alt.value(MODEL)
    dots = interval_marks(shown, x, y=names_axis(), color=paint)
    cut = f" (the first {len(shown)} of {len(known):,})" * (len(shown) < len(known))
    chart = alt.LayerChart(layer=[*dots, _floors(shown)], height=max(80, 22 * len(shown)))
    return themed(chart, f"{measure.capitalize()} {where}{cut}", f"{caption} A tick is its floor.")


def periods_chart(
    frame: pl.DataFrame, worst_first: Sequence[str], measure: str, floor: float | None
) -> Chart:
    """`frame` is `Watch.periods`. The worst few slices are drawn, one above the other."""
    periods = frame["period"].unique(maintain_order=True)
    latest = periods.tail(_MOST_PERIODS).to_list()
    labels = alt.Axis(labelAngle=0, labelOverlap="greedy", labelLimit=0, labelFlush=True)
    short = short_labels(latest, 18)
    x = alt.X("period:O", title=None, axis=labels).scale(domain=[*short.values()])
    y = percent_axis(alt.Y, "value", measure.capitalize())
    shown, panels = worst_first[:_MOST_LINES], []
    for name in shown:
        own = frame.filter(pl.col("slice") == name, pl.col("period").is_in(latest))
        rows = [{**row, "period": short[row["name"]]} for row in _rows(own, "period", measure)]
        dots = interval_marks(rows, y, x=x, color=_colour(floor))
        size = {"width": 520, "height": 300 if len(shown) == 1 else 120}
        panel = alt.LayerChart(layer=[*_dashed(floor, alt.Y), *dots]).properties(**size)
        heading = alt.Title(short_labels(shown, 36)[name], fontSize=12, frame="group")
        panels.append(panel.properties(title=heading) if len(worst_first) > 1 else panel)
    which = "each period" if len(latest) == len(periods) else f"the last {len(latest)} periods"
    cut = f" (the worst {len(shown)} of {len(worst_first):,} slices)" * (shown != worst_first)
    chart = panels[0] if len(worst_first) == 1 else alt.vconcat(*panels)
    return _finished(chart, f"{measure.capitalize()} in {which}{cut}", floor)


def _rows(frame: pl.DataFrame, name: str, measure: str) -> Rows:
    ends = {"value": measure, "low": f"{measure}_low", "high": f"{measure}_high"}
    verdict = pl.col("verdict").str.replace("_", " ")
    return frame.select(verdict, name=name, **ends).drop_nulls("value").to_dicts()


def _colour(floor: float | None) -> object:
    return colour("verdict", _VERDICTS) if floor else alt.value(MODEL)


def _dashed(value: float | None, channel: type[alt.X | alt.Y] = alt.X) -> list[alt.Chart]:
    """A line at `value`, if there is one."""
    rule = alt.Chart(data([{"value": value}])).mark_rule(color=INK, strokeDash=[4, 3], aria=False)
    return [] if value is None else [rule.encode(channel("value:Q"))]


def _finished(chart: Chart, title: str, floor: float | None) -> Chart:
    return themed(chart, title, f"{TESTED} The dashed line is the floor." if floor else CAPTION)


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
    x = percent_axis(alt.X, "value", axis)
    layers = interval_marks(dots, x, y=names_axis(), color=colour_in(dots, "kind", colours))
    height = 22 * max(len({dot["name"] for dot in dots}), 2)
    return layered(layers, height)


_MOST_JUDGES = 30
_KINDS = {
    Verdict.MET: ("Can replace one", SAFE),
    Verdict.UNDECIDED: ("Undecided", MUTED),
    Verdict.NOT_MET: ("Cannot", CAUTION),
    None: ("A judge", MODEL),
}


def judges_chart(
    human: Estimate, judges: Mapping[str, tuple[Estimate, Verdict | None]], bar: float | None
) -> Chart:
    """`judges` has each one's kappa and verdict, the best first."""
    rows = interval_rows({"A rater": human}, kind="A rater")
    for name, (kappa, verdict) in list(judges.items())[:_MOST_JUDGES]:
        rows += interval_rows({name: kappa}, kind=_KINDS[verdict][0])
    scale = alt.Scale(domain=[min(0, *(row["low"] for row in rows)), 1])
    x = alt.X("value:Q", title="0 is chance, 1 is perfect", scale=scale, axis=alt.Axis(tickCount=5))
    colours = colour_in(rows, "kind", dict([("A rater", PEOPLE), *_KINDS.values()]))
    dots = interval_marks(rows, x, decimal, y=names_axis(), color=colours)
    chart = layered([*dots, *_dashed(bar)], 30 * len(rows))
    on_bar = " The dashed line is the bar. A verdict compares the two item by item."
    return themed(chart, "Agreement beyond chance", CAPTION + on_bar * (bar is not None))


_MOST_COLUMNS = 40
_USES = {"Plays a role": MODEL, "Not used": MUTED}


def columns_chart(columns: pl.DataFrame, rows: int) -> Chart:
    """`columns` is `Description.columns`."""
    role, (used, unused) = pl.col("role"), map(pl.lit, _USES)
    bars = (
        columns.sort(role.is_null(), maintain_order=True)
        .head(_MOST_COLUMNS)
        .select(
            name=pl.concat_str("column", "(" + role + ")", separator=" ", ignore_nulls=True),
            filled=pl.col("filled") / max(rows, 1),
            use=pl.when(role.is_null()).then(unused).otherwise(used),
        )
    )
    chart: Chart = (
        alt.Chart(data(labelled(bars.to_dicts())), width=WIDTH, height=26 * len(bars))
        .mark_bar()
        .encode(
            x=percent_axis(alt.X, "filled", "Rows filled"),
            y=names_axis(),
            color=colour("use", _USES),
        )
    )
    return themed(chart, "The columns and their roles", "Each bar is the part that is not blank.")
