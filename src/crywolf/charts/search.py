"""The pictures of a search, and of a replay of several."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np

from crywolf.charts.theme import CAUTION, HEIGHT, MODEL, MUTED, PEOPLE, SAFE, WIDTH, Chart, themed
from crywolf.results import ClassNames
from crywolf.results.arrays import Ints

_MOST_STEPS = 400
_LOOKS = {
    "mix": (MODEL, [1, 0]),
    "top": (PEOPLE, [7, 3]),
    "uncertainty": (CAUTION, [2, 2]),
    "random": (MUTED, [10, 3, 2, 3]),
}
_WHOLE = alt.Axis(format=",d", tickMinStep=1, tickCount=6)


def progress_chart(
    finds: Ints, random: Ints, read: int, most: float | None, names: ClassNames
) -> Chart:
    """Finds against items read. `finds` and `random` are places; `most` bounds the total."""
    steps = np.unique([0, *finds[:: 1 + len(finds) // _MOST_STEPS], read])
    series = {"All picks": finds, "Random picks alone": np.intersect1d(finds, random)}
    rows = [
        {"read": int(step), "found": int(np.searchsorted(places, step, "right")), "by": name}
        for name, places in series.items()
        for step in steps
    ]
    y = alt.Y("found:Q", title=f"{names.adjective.capitalize()} items found", axis=_WHOLE)
    lines = alt.Chart({"values": rows}).mark_line(interpolate="step-after", strokeWidth=2.5)
    layers = [
        lines.encode(
            x=alt.X("read:Q", title="Items read", axis=_WHOLE),
            y=y,
            color=alt.Color("by:N", title=None, scale=alt.Scale(range=[MODEL, MUTED])),
        )
    ]
    if most is not None and most <= 3 * len(finds):  # A bound far above would flatten the curve.
        layers += _level({"found": most}, y, f"at most {most:,.0f} in the pool")
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT)
    return themed(chart, "What the search has found")


def strategies_chart(curves: Sequence[Mapping[str, Any]], target: float) -> Chart:
    """Each `strategy`'s `recall`, and below it the `accuracy`, against the items `read`."""
    names = list(dict.fromkeys(row["strategy"] for row in curves))
    colours, dashes = zip(*(_LOOKS[name] for name in names), strict=True)
    lines = (
        alt.Chart({"values": list(curves)}, width=WIDTH, height=HEIGHT * 0.6)
        .mark_line(strokeWidth=2.2)
        .encode(
            x=alt.X("read:Q", title="Items read", axis=_WHOLE, scale=alt.Scale(nice=False)),
            color=alt.Color("strategy:N", title=None, scale=alt.Scale(domain=names, range=colours)),
            strokeDash=alt.StrokeDash(
                "strategy:N", title=None, scale=alt.Scale(domain=names, range=dashes)
            ),
        )
    )
    share = alt.Axis(format="~%")
    recall = alt.Y("recall:Q", title="Recall", axis=share, scale=alt.Scale(domain=[0, 1]))
    accuracy = alt.Y("accuracy:Q", title="Accuracy", axis=share, scale=alt.Scale(zero=False))
    above = alt.LayerChart(
        layer=[lines.encode(y=recall), *_level({"recall": target}, recall, "target")]
    )
    chart = alt.VConcatChart(vconcat=[above, lines.encode(y=accuracy)])
    return themed(chart, "Recall and accuracy against effort, by strategy")


def _level(row: Mapping[str, float], y: alt.Y, words: str) -> list[Any]:
    mark = alt.Chart({"values": [row]}).encode(y=y)
    return [
        mark.mark_rule(color=SAFE, strokeDash=[5, 4], strokeWidth=1.5),
        mark.mark_text(text=words, color=SAFE, align="left", x=4, dy=-7),
    ]
