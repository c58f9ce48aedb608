"""Doubtful labels, and positives that nobody found."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from crywolf.charts.curve import data
from crywolf.charts.theme import MODEL, PEOPLE, WIDTH, Chart, themed

_BARS, _ROW = 15, 26


def noise_chart(confusions: Sequence[Mapping[str, Any]]) -> Chart:
    """Each of `confusions` has a `likely` class, a `label` and a count of `items`, most first."""
    rows = [
        {"pair": f"{row['likely']} \u2192 {row['label']}", "items": row["items"]}
        for row in confusions[:_BARS]
    ]
    bars = alt.Chart(data(rows), width=WIDTH, height=_ROW * max(len(rows), 2))
    chart: Chart = bars.mark_bar(color=PEOPLE).encode(
        x=alt.X("items:Q", title="Items, roughly").axis(tickMinStep=1, tickCount=6),
        y=alt.Y("pair:N", title=None, sort=None).axis(labelLimit=280),
        tooltip=["pair:N", "items:Q"],
    )
    chart.description = "Each bar counts items that look like one class and have another's label."
    return themed(chart, "What items look like \u2192 how they were labelled")


def hidden_chart(
    ranks: Sequence[int], found: Sequence[int], total: Sequence[float], *, checked: bool
) -> Chart:
    """The positives `found` and the estimated `total` among the first of each number of `ranks`."""
    basis = "after the check" if checked else "if found at random"
    lines = {"Found": found, f"All, {basis}": total}
    rows = [
        {"series": name, "rank": rank, "positives": round(count, 1)}
        for name, counts in lines.items()
        for rank, count in zip(ranks, counts, strict=False)
    ]
    scale = alt.Scale(domain=list(lines), range=[PEOPLE, MODEL])
    base = alt.Chart(data(rows)).mark_line(strokeWidth=2.5, aria=False)
    chart: Chart = base.encode(
        x=alt.X("rank:Q", title="Items, from the most like the found positives").axis(tickCount=6),
        y=alt.Y("positives:Q", title="Positives so far"),
        color=alt.Color("series:N", title=None).scale(scale),
    )
    chart.description = (
        "The gap between the lines is the hidden positives. A sharp bend means that the model "
        "tells positives from the rest well. Positives unlike any found one do not show."
    )
    return themed(chart, "Positives found, and those that look hidden")
