"""The picture of an audit."""

import altair as alt

from crywolf.charts.theme import HEIGHT, MODEL, SAFE, WIDTH, Chart, themed
from crywolf.results import ClassNames
from crywolf.results.profile import Profile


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
    scale = alt.Scale(type="log", domain=[1, max(ends, default=1) + 1], nice=False)
    axis = alt.Axis(format="~s", values=[10**power for power in range(10)])
    x = alt.X("first:Q", title="Rank by score (1 is the highest)", scale=scale, axis=axis)
    y = alt.Y(
        "rate:Q",
        title=f"Labelled {names.adjective}",
        scale=alt.Scale(domain=[0, 1]),
        axis=alt.Axis(format="%"),
    )
    tooltip = [
        alt.Tooltip("first:Q", title="From rank", format=","),
        alt.Tooltip("last:Q", title="To rank", format=","),
        alt.Tooltip("score:N", title="Scores from"),
        alt.Tooltip("labels:Q", title="Labels"),
        alt.Tooltip("positives:Q", title="Positives"),
    ]
    base = alt.Chart({"values": rows}).encode(x=x, x2="end:Q", tooltip=tooltip)
    layers = [
        base.mark_rect(color=MODEL, opacity=0.18).encode(y="low:Q", y2="high:Q"),
        base.mark_rule(color=MODEL, strokeWidth=2.5).encode(y=y),
    ]
    if profile.alarms is not None:
        mark = alt.Chart({"values": [{"first": profile.alarms + 1}]}).encode(x=x)
        layers += [
            mark.mark_rule(color=SAFE, strokeDash=[5, 4], strokeWidth=1.5),
            mark.mark_text(text="threshold", color=SAFE, align="left", dx=5, y=10),
        ]
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT)
    return themed(chart, "What the labels found down the ranking, with intervals")
