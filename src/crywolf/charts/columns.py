"""How full each column of a table is, and which play a role."""

import altair as alt
import polars as pl

from crywolf.charts.intervals import names_axis
from crywolf.charts.theme import MODEL, MUTED, WIDTH, Chart, colour, data, percent_axis, themed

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
        alt.Chart(data(bars.to_dicts()), width=WIDTH, height=26 * len(bars))
        .mark_bar()
        .encode(
            x=percent_axis(alt.X, "filled", "Rows filled"),
            y=names_axis(),
            color=colour("use", _USES),
        )
    )
    return themed(chart, "The columns and their roles", "Each bar is the part that is not blank.")
