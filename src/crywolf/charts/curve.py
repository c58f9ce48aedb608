"""The precision-recall curve with its band, and whatever is marked on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np

from crywolf.charts.theme import CAUTION, INK, MODEL, MUTED, PEOPLE, SAFE, Chart, themed
from crywolf.results import ClassNames
from crywolf.results.arrays import Floats
from crywolf.results.words import score_text

_MARK_COLOURS = {"threshold": SAFE, "safe": SAFE, "matched": CAUTION, "closest": CAUTION}


@dataclass(frozen=True)
class Person:
    """A rater, or the average rater, as a point beside the curve."""

    name: str
    precision: float
    recall: float


def curve_chart(
    band: Mapping[str, Floats],
    names: ClassNames,
    *,
    marks: Mapping[str, float] | None = None,
    floors: Mapping[str, float] | None = None,
    average: Person | None = None,
    people: Sequence[Person] = (),
) -> Chart:
    """`band` has the columns of `Curve.band`, and a row for the threshold of each of `marks`."""
    if "recall" not in band:
        empty: alt.Chart = alt.Chart(_data([{}])).mark_text(
            text="No curve to draw", color=MUTED, size=14
        )
        return themed(empty, f"There are no {names.adjective} items")
    rows = [
        dict(zip(band, map(float, row), strict=True)) for row in zip(*band.values(), strict=True)
    ]
    people = [*people, *([average] if average else [])]
    lowest = min(
        [*band["precision"], *(each.precision for each in people), *(floors or {}).values()]
    )
    bottom = max(0.0, float(np.floor(lowest * 10 - 0.2)) / 10)
    x = alt.X("recall:Q", title=f"Recall: {names.adjective} items caught").scale(domain=[0, 1])
    y = alt.Y("precision:Q", title="Precision: alarms that are real").scale(domain=[bottom, 1])
    x, y = x.axis(format="%", tickCount=5), y.axis(format="%", tickCount=5)
    series = {
        "Model": MODEL,
        **({"Each rater": PEOPLE, "Average rater": INK} if average else {}),
        **{_mark_name(name): _MARK_COLOURS[name] for name in marks or {}},
    }
    colour = alt.Color("series:N", title=None).scale(
        domain=list(series), range=list(series.values())
    )
    base = alt.Chart().encode(x=x, y=y, color=colour.legend(columns=3, symbolOpacity=1))
    layers = [
        *_goal_layers(floors or {}, bottom),
        *_model_layers(base, rows),
        *_people_layers(base, people, average),
        *_mark_layers(base, rows, marks or {}),
    ]
    title = "The model beside the raters" if average else "Precision against recall"
    return themed(alt.layer(*layers), title)


def _data(rows: Sequence[Mapping[str, Any]]) -> alt.Data:
    return alt.Data(values=list(rows))  # type: ignore[no-untyped-call]


def _tooltips(*first: str) -> list[alt.Tooltip]:
    shares = [alt.Tooltip(f"{name}:Q", format=".1%") for name in ("precision", "recall")]
    return [*(alt.Tooltip(f"{name}:N") for name in first), *shares]


def _mark_name(name: str) -> str:
    return "Threshold" if name == "threshold" else f"{name.capitalize()} threshold"


def _goal_layers(floors: Mapping[str, float], bottom: float) -> list[alt.Chart]:
    if not floors:
        return []
    region = {"recall": floors.get("recall", 0), "precision": floors.get("precision", bottom)}
    goal = alt.Chart(_data([{**region, "top": 1}])).encode(x="recall:Q", y="precision:Q")
    label = goal.mark_text(text="Goal", align="left", dx=5, dy=-9, color=SAFE, fontWeight="bold")
    return [goal.mark_rect(color=SAFE, opacity=0.1).encode(x2="top:Q", y2="top:Q"), label]


def _model_layers(base: alt.Chart, rows: Sequence[Mapping[str, float]]) -> list[alt.Chart]:
    shown = [
        {**row, "threshold": score_text(row["threshold"]), "series": "Model", "place": place}
        for place, row in enumerate(rows)
    ]
    model = base.properties(data=_data(shown))
    dots = model.mark_circle(size=70).encode(tooltip=_tooltips("threshold"))
    if len(rows) <= 12:  # A few grades: there is nothing between them, so no line.
        whiskers = model.mark_rule(clip=True).encode(y="precision_low:Q", y2="precision_high:Q")
        return [whiskers, dots]
    area = alt.Chart(_data(shown)).mark_area(color=MODEL, opacity=0.16, clip=True)
    return [
        area.encode(x="recall:Q", y="precision_low:Q", y2="precision_high:Q"),
        model.mark_line(strokeWidth=2, clip=True).encode(order="place:Q"),
        dots.encode(opacity=alt.value(0)),
    ]


def _people_layers(
    base: alt.Chart, people: Sequence[Person], average: Person | None
) -> list[alt.Chart]:
    layers = []
    for series, size, opacity, who in (
        (
            "Each rater",
            70 if len(people) < 20 else 25,
            0.6,
            [p for p in people if p is not average],
        ),
        ("Average rater", 150, 1, [average] if average else []),
    ):
        rows = [
            {"rater": p.name, "precision": p.precision, "recall": p.recall, "series": series}
            for p in who
        ]
        if rows:
            dots = base.properties(data=_data(rows)).mark_circle(size=size, opacity=opacity)
            layers.append(dots.encode(tooltip=_tooltips("rater")))
    return layers


def _mark_layers(
    base: alt.Chart, rows: Sequence[Mapping[str, float]], marks: Mapping[str, float]
) -> list[alt.Chart]:
    by_threshold = {row["threshold"]: row for row in rows}
    marked = [
        {**by_threshold[value], "threshold": score_text(value), "series": _mark_name(name)}
        for name, value in marks.items()
    ]
    dots = base.properties(data=_data(marked)).mark_point(
        shape="diamond", size=190, filled=True, opacity=1, stroke="white", strokeWidth=1
    )
    return [dots.encode(tooltip=_tooltips("threshold"))] if marked else []
