"""Systems' rates by people's standard beside the judge's own, and the differences between them."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from crywolf.charts.intervals import BESIDE, CAPTION, interval_marks, names_axis
from crywolf.charts.theme import INK, MODEL, PEOPLE, Chart, colour_in, data, layered, themed
from crywolf.results.words import amount, percent, short_labels

_SIDES = {"People": PEOPLE, "The judge alone": MODEL}
_MOST_ROWS = 20


def prevalence_chart(
    slices: pl.DataFrame,
    differences: pl.DataFrame,
    title: str,
    scale: tuple[float, float] | None,
    bounds: Sequence[float | None],
    margins: Sequence[float | None],
) -> Chart:
    """The frames are those of `Prevalence`. Dashed lines mark the `bounds` and the `margins`."""
    rates = _rows(slices.with_columns(name="slice"), "prevalence", "raw")
    short = short_labels(slices["slice"], BESIDE // 2 - 1)
    whole = pl.concat_str("slice", "against", separator=" - ")
    brief = pl.concat_str(pl.col("slice", "against").replace(short), separator=" - ")
    names = pl.when(whole.str.len_chars() > BESIDE).then(brief).otherwise(whole)
    gaps = _rows(differences.with_columns(name=names), "difference", "raw_difference")
    colour, digits = colour_in([*rates, *gaps], "side", _SIDES), amount if scale else percent
    panels: list[Chart] = []
    for rows, about, lines, sign in (
        (rates, title, bounds, ""),
        (gaps, "Difference", [0, *margins], "+"),
    ):
        axis = alt.Axis(format=f"{sign}.2~f" if scale else f"{sign}~%", tickCount=6)
        x = alt.X("value:Q", title=about, scale=alt.Scale(zero=False, padding=12), axis=axis)
        y = names_axis().scale(paddingInner=0.55, paddingOuter=0.4)
        offset = alt.YOffset("side:N", scale=alt.Scale(domain=list(_SIDES)))
        dots = interval_marks(rows, x, digits, y=y, yOffset=offset, color=colour)
        rules = alt.Chart(data([{"value": line} for line in lines if line is not None]))
        marks = [*dots, rules.mark_rule(color=INK, strokeDash=[4, 3], aria=False).encode(x)]
        if rows or not panels:
            panels.append(layered(marks, 44 * max(len({row["name"] for row in rows}), 2)))
    cut = f" (the first {_MOST_ROWS} rows)" * (max(len(slices), len(differences)) > _MOST_ROWS)
    has_goal = any(line is not None for line in (*bounds, *margins))
    caption = CAPTION + " Dashed lines mark the goal." * has_goal
    chart = alt.VConcatChart(vconcat=panels) if len(panels) > 1 else panels[0]
    return themed(chart, f"People's standard beside the judge's{cut}", caption)


def _rows(frame: pl.DataFrame, *measures: str) -> list[dict[str, Any]]:
    return [
        row
        for side, each in zip(_SIDES, measures, strict=True)
        for row in frame.head(_MOST_ROWS)
        .select("name", side=pl.lit(side), value=each, low=f"{each}_low", high=f"{each}_high")
        .drop_nulls()
        .to_dicts()
    ]
