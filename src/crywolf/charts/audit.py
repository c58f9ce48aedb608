"""The picture of an audit."""

import altair as alt
import numpy as np

from crywolf.charts.theme import HEIGHT, MODEL, SAFE, WIDTH, Chart, data, percent_axis, themed
from crywolf.results import ClassNames
from crywolf.results.outcomes import Profile
from crywolf.results.words import clipped


def profile_chart(profile: Profile, names: ClassNames) -> Chart:
    """The share of positives in each stretch of the ranking, its interval, and the threshold."""
    ends = profile.ranks.tolist()
    rows = [
        {
            "first": before + 1,
            "last": last,
            "end": last + 1,
            "score": f"{profile.scores[row]:.6g}",
            "labels": int(profile.labels[row]),
            "positives": int(profile.positives[row]),
            "rate": float(profile.positives[row] / profile.labels[row]),
            "low": float(profile.lows[row]),
            "high": float(profile.highs[row]),
        }
        for row, (before, last) in enumerate(zip([0, *ends], ends, strict=False))
        if profile.labels[row]
    ]
    x = _ranks(profile)
    y = percent_axis(alt.Y, "rate", f"Share labelled {clipped(names.adjective, 30)}")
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
        "Each step is a stretch of the ranking, and its band is the uncertainty. The axis is "
        "squeezed towards the low scores, where labels are few. "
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
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT)
    return themed(chart, "What the labels found down the ranking", caption)


def _ranks(profile: Profile) -> alt.X:
    """Even over the ranks that hold the first half of the labels, and logarithmic after them."""
    labels = np.cumsum(profile.labels)
    even = float(profile.ranks[np.searchsorted(labels, labels[-1] / 2)]) if len(labels) else 1
    last = float(profile.ranks.max(initial=1)) + 1
    ticks = [step * 10**power for power in range(10) for step in (1, 2, 5)]
    values = [0, *(tick for tick in ticks if even / 4 <= tick <= last)]
    return alt.X(
        "first:Q",
        title="Rank by score, from the highest",
        scale=alt.Scale(type="symlog", constant=even, domain=[0, last], nice=False),
        axis=alt.Axis(labelExpr="format(datum.value, '~s')", values=values, labelOverlap="greedy"),
    )
