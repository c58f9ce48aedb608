"""How the pipeline's error rate moves as the model takes over more of the work."""

from collections.abc import Sequence
from typing import NamedTuple

import altair as alt
import numpy as np

from crywolf.charts.theme import CAUTION, INK, MODEL, MUTED, Chart, colour, data, layered, themed
from crywolf.results.arrays import Floats
from crywolf.results.words import percent, short_labels


class End(NamedTuple):
    """The `rises` of one kind of error at rising `shares`, and the share that is `safe`."""

    name: str
    shares: Floats
    rises: Floats
    safe: float


def takeover_chart(ends: Sequence[End], tolerance: float, wrong: str) -> Chart:
    """A line for each end, up to a little past the tolerance."""
    if not ends:
        empty: alt.Chart = alt.Chart(data([{}])).mark_text(
            text="No curve to draw", color=MUTED, size=14
        )
        return themed(empty, "Too few items have been rated again")
    top, lines, marks = max(3 * tolerance, 0.1), [], []
    short = short_labels((end.name for end in ends), 50)
    for name, shares, rises, safe in ends:
        last = np.flatnonzero(np.append(True, rises <= top))[-1]
        for share, rise in zip([0, *shares[:last]], [0, *rises[:last]], strict=True):
            lines.append({"end": short[name], "share": float(share), "rise": float(rise)})
        if safe > 0:
            rise, words = float(np.interp(safe, shares, rises)), f"Safe: {percent(safe)}"
            marks.append({"end": short[name], "share": safe, "rise": rise, "words": words})
    hues = {short[end.name]: hue for end, hue in zip(ends, (MODEL, CAUTION), strict=False)}
    x = alt.X("share:Q", title="Share of the work taken over").axis(format="%", tickCount=6)
    y = alt.Y("rise:Q", title=f"Rate of {wrong} calls, times today's").axis(
        labelExpr="format(1 + datum.value, '.3~f')", tickCount=6
    )
    legend = colour("end", hues).legend(columns=1, labelLimit=400)
    limit = alt.Chart(data([{"rise": tolerance}])).encode(y=y)
    safe_ones = alt.Chart(data(marks)).encode(x=x, y=y, description="words:N")
    furthest_first = [short[end.name] for end in sorted(ends, key=lambda end: -end.safe)]
    layers = [
        limit.mark_rule(color=INK, strokeDash=[5, 4]),
        limit.mark_text(text="Tolerance", align="left", x=6, dy=-8, color=INK),
        alt.Chart(data(lines)).mark_line(strokeWidth=2.5, aria=False).encode(x, y, color=legend),
        safe_ones.mark_point(shape="diamond", size=150, filled=True, opacity=1).encode(legend),
        *(
            safe_ones.transform_filter(alt.FieldEqualPredicate(field="end", equal=end))
            .mark_text(align="left" if step > 0 else "right", dx=step, dy=2 * step, color=INK)
            .encode(text="words:N")
            for end, step in zip(furthest_first, (7, -7), strict=False)
        ),
    ]
    caption = (
        "Each line is an estimate of how an error rate changes from today's as the model takes "
        "over. The diamond is as far as the ratings show it to stay under the tolerance."
    ) + " Each line is for that end working alone, so the table for both differs." * (len(ends) > 1)
    return themed(layered(layers), "Errors as the model takes over", caption)
