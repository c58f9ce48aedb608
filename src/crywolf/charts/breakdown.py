"""One figure for each rule or slice."""

from collections.abc import Mapping

import altair as alt

from crywolf.charts.intervals import CAPTION, interval_marks, interval_rows, names_axis
from crywolf.charts.theme import MODEL, PEOPLE, Chart, colour, layered, percent_axis, themed
from crywolf.results import Estimate
from crywolf.results.words import decimal, percent

_MOST_ROWS = 40


def breakdown_chart(
    sides: Mapping[str, Mapping[str, Estimate]], title: str, *, is_share: bool
) -> Chart:
    """`sides` has each part's figure, for one or two of "The model" and "Raters"."""
    names = list(dict.fromkeys(name for each in sides.values() for name in each))
    shown = names[:_MOST_ROWS]
    rows = [
        row
        for name in shown
        for side, each in sides.items()
        for row in interval_rows({name: each[name]}, side=side)
    ]
    scale = alt.Scale(domain=[min([0, *(row["low"] for row in rows)]), 1])
    x = alt.X("value:Q", title="0 is chance, 1 is perfect", scale=scale, axis=alt.Axis(tickCount=5))
    paint = {side: PEOPLE if side == "Raters" else MODEL for side in sides}
    marks = interval_marks(
        rows,
        percent_axis(alt.X, "value", None) if is_share else x,
        percent if is_share else decimal,
        y=names_axis().scale(paddingInner=0.55, paddingOuter=0.4),
        yOffset=alt.YOffset("side:N", scale=alt.Scale(domain=list(sides))),
        color=colour("side", paint) if len(sides) > 1 else alt.value(*paint.values()),
    )
    cut = f" (the first {len(shown)} of {len(names):,})" * (shown != names)
    return themed(
        layered(marks, max(80, (14 + 14 * len(sides)) * len(shown))), title + cut, CAPTION
    )
