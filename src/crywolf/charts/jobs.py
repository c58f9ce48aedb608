"""The pictures of an audit, of a search and of a replay of several searches."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import altair as alt
import numpy as np

from crywolf.charts.theme import (
    CAUTION,
    HEIGHT,
    MODEL,
    MUTED,
    PEOPLE,
    SAFE,
    WIDTH,
    Chart,
    Rows,
    colour,
    data,
    layered,
    percent_axis,
    themed,
)
from crywolf.results import ClassNames, Estimate
from crywolf.results.arrays import Ints
from crywolf.results.missed import as_count
from crywolf.results.outcomes import Profile
from crywolf.results.words import clipped


def profile_chart(profile: Profile, names: ClassNames, missed: Mapping[str, Estimate]) -> Chart:
    """The share of positives in each stretch of the ranking, and under it the counts `missed`."""
    ends = profile.ranks.tolist()
    rows = [
        {
            "first": before + 1,
            "last": last,
            "end": last + 1,
            "score": f"{profile.scores[row]:.6g}",
            "labels": int(profile.labels[row]),
            "positives": int(profile.positives[row]),
            "rate": float(profile.rates[row]),
            "low": float(profile.lows[row]),
            "high": float(profile.highs[row]),
        }
        for row, (before, last) in enumerate(zip([0, *ends], ends, strict=False))
        if profile.labels[row]
    ]
    x = _ranks(profile)
    y = percent_axis(alt.Y, "rate", f"Estimated share {clipped(names.adjective, 30)}")
    tooltip = [
        alt.Tooltip("first:Q", title="From rank", format=","),
        alt.Tooltip("last:Q", title="To rank", format=","),
        alt.Tooltip("score:N", title="Scores from"),
        alt.Tooltip("labels:Q", title="Labels"),
        alt.Tooltip("positives:Q", title="Positives"),
    ]
    base = alt.Chart(data(rows)).encode(x=x, x2="end:Q", tooltip=tooltip)
    layers = [
        base.mark_rect(color=MODEL, opacity=0.18).encode(y="low:Q", y2="high:Q"),
        base.mark_rule(color=MODEL, strokeWidth=2.5).encode(y=y),
    ]
    caption = (
        "Each step is a stretch of the ranking, at the rate that the estimates give it, and its "
        "band is the uncertainty. The axis is squeezed towards the low scores, where labels are "
        "few. "
    )
    if profile.alarms is None:
        caption += "There is no threshold to mark."
    else:
        caption += "The model acts on everything left of the threshold."
        mark = alt.Chart(data([{"first": profile.alarms + 1}])).encode(x=x)
        layers += [
            mark.mark_rule(color=SAFE, strokeDash=[5, 4], strokeWidth=2),
            mark.mark_text(text="Threshold", color=SAFE, fontWeight="bold", y=-8),
        ]
    chart: Chart = layered(layers)
    if known := {name: count for name, count in missed.items() if count.high}:
        chart = alt.VConcatChart(vconcat=[chart, _counts_missed(known, names)])
        caption += " The bars below are the ranges for how many it misses."
    return themed(chart, "What the labels found down the ranking", caption)


def _counts_missed(missed: Mapping[str, Estimate], names: ClassNames) -> alt.LayerChart:
    rows = [{"kind": kind, "words": as_count(e), **asdict(e)} for kind, e in missed.items()]
    title = f"Missed: {clipped(names.adjective, 30)} items under the threshold"
    base = alt.Chart(data(rows), width=WIDTH, height=40 * len(rows)).encode(
        x=alt.X("low:Q", title=title, axis=_WHOLE, scale=alt.Scale(zero=True)),
        y=alt.Y("kind:N", title=None),
    )
    return alt.LayerChart(
        layer=[
            base.mark_rule(color=MODEL, strokeWidth=6, opacity=0.35).encode(x2="high:Q"),
            base.mark_point(color=MODEL, filled=True, size=70, opacity=1).encode(x="value:Q"),
            base.mark_text(align="left", dy=-12).encode(text="words:N"),
        ]
    )


def _ranks(profile: Profile) -> alt.X:
    """Even over the ranks that hold the first quarter of the labels, and then logarithmic."""
    labels = np.cumsum(profile.labels)
    even = float(profile.ranks[np.searchsorted(labels, labels[-1] / 4)]) if len(labels) else 1
    last = float(profile.ranks.max(initial=1)) + 1
    ticks = [step * 10**power for power in range(10) for step in (1, 2, 5)]
    values = [0, *(tick for tick in ticks if even / 4 <= tick <= last)]
    return alt.X(
        "first:Q",
        title="Rank by score, from the highest",
        scale=alt.Scale(type="symlog", constant=even, domain=[0, last], nice=False),
        axis=alt.Axis(labelExpr="format(datum.value, '~s')", values=values, labelOverlap="greedy"),
    )


_MOST_STEPS = 400
_LOOKS = {
    "mix": (MODEL, [1, 0]),
    "top": (PEOPLE, [7, 3]),
    "uncertainty": (CAUTION, [2, 2]),
    "random": (MUTED, [10, 3, 2, 3]),
}
_WHOLE = alt.Axis(format=",d", tickMinStep=1, tickCount=5)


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
    lines = alt.Chart(data(rows)).mark_line(interpolate="step-after", strokeWidth=2.5, aria=False)
    layers = [
        lines.encode(
            x=alt.X("read:Q", title="Items read", axis=_WHOLE),
            y=y,
            color=colour("by", dict(zip(series, (MODEL, MUTED), strict=True))),
        )
    ]
    if most is not None and most <= 3 * len(finds):  # A bound far above would flatten the curve.
        layers += _level({"found": most}, y, f"at most {most:,.0f} in the pool", -7)
    chart = layered(layers)
    caption = "The upper line flattens as the positives run out."
    return themed(chart, "What the search has found", caption)


def strategies_chart(curves: Rows, target: float) -> Chart:
    """Each `strategy`'s `recall`, and below it the `accuracy`, against the items `read`."""
    names = list(dict.fromkeys(row["strategy"] for row in curves))
    colours, dashes = zip(*(_LOOKS[name] for name in names), strict=True)
    lines = (
        alt.Chart(data(curves), width=WIDTH, height=HEIGHT * 0.6)
        .mark_line(strokeWidth=2.2, aria=False)
        .encode(
            x=alt.X("read:Q", title="Items read", axis=_WHOLE, scale=alt.Scale(nice=False)),
            color=colour("strategy", dict(zip(names, colours, strict=True))),
            strokeDash=alt.StrokeDash(
                "strategy:N", title=None, scale=alt.Scale(domain=names, range=dashes)
            ),
        )
    )
    share = alt.Axis(format="~%", tickCount=5)
    recall = percent_axis(alt.Y, "recall", "Recall")
    accuracy = alt.Y("accuracy:Q", title="Accuracy", axis=share, scale=alt.Scale(zero=False))
    above = alt.LayerChart(
        layer=[lines.encode(y=recall), *_level({"recall": target}, recall, "target", 10)]
    )
    chart = alt.VConcatChart(vconcat=[above, lines.encode(y=accuracy)])
    caption = "The sooner a line rises, the less reading its strategy needs."
    return themed(chart, "Recall and accuracy against effort, by strategy", caption)


def _level(row: Mapping[str, float], y: alt.Y, words: str, drop: int) -> list[Any]:
    mark = alt.Chart(data([row])).encode(y=y)
    return [
        mark.mark_rule(color=SAFE, strokeDash=[5, 4], strokeWidth=1.5),
        mark.mark_text(text=words, color=SAFE, align="left", x=4, dy=drop),
    ]
