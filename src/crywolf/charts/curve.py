"""Precision-recall curves: one with its band and marks, or those of many models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np

from crywolf.charts.theme import (
    CAUTION,
    INK,
    MODEL,
    MUTED,
    PAPER,
    PEOPLE,
    SAFE,
    Chart,
    colour,
    data,
    percent_axis,
    themed,
)
from crywolf.results import ClassNames
from crywolf.results.arrays import Floats
from crywolf.results.words import clipped, percent, score_text, short_labels

FEW_GRADES = 12
# A promised threshold differs from the others in shape too, for print and for colour-blind eyes.
_SHAPE = (
    "test(/^(Safe threshold|Threshold)$/, {0}) ? 'diamond' : "
    "{0} == 'Lower threshold' ? 'triangle-down' : "
    "test(/ threshold$/, {0}) ? 'triangle-up' : 'circle'"
)
_MARK_COLOURS = {
    "threshold": SAFE,
    "safe": SAFE,
    "matched": CAUTION,
    "closest": CAUTION,
    "upper": SAFE,
    "lower": CAUTION,
}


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
        empty: alt.Chart = alt.Chart(data([{}])).mark_text(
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
    x, y = axes(names, bottom)
    series = {
        "Model": MODEL,
        **({"Each rater": PEOPLE, "Average rater": INK} if average else {}),
        **{_mark_name(name): _MARK_COLOURS.get(name, MUTED) for name in marks or {}},
    }
    shapes = alt.ExprRef(_SHAPE.format("datum.value"))
    legend = colour("series", series)
    if len(series) > 1:
        legend = legend.legend(columns=5, symbolOpacity=1, symbolType=shapes, symbolStrokeWidth=0)
    base = alt.Chart().encode(x=x, y=y, color=legend, description="description:N")
    layers = [
        *goal_layers(floors or {}, bottom),
        *_model_layers(base, rows),
        *_people_layers(base, people, average),
        *_mark_layers(base, rows, marks or {}),
    ]
    title = "The model beside the raters" if average else "Precision against recall"
    chart = themed(
        alt.layer(*layers), title, _caption(len(rows), len(people) - 1 if average else 0)
    )
    chart.usermeta["precision_from"] = bottom  # By this a report places its slider's marker.
    return chart


def axes(names: ClassNames, bottom: float) -> tuple[alt.X, alt.Y]:
    """Recall across, and precision up from `bottom`."""
    x = percent_axis(alt.X, "recall", f"Recall: {clipped(names.adjective, 50)} items caught")
    return x, percent_axis(alt.Y, "precision", "Precision: alarms that are real", bottom)


def _caption(thresholds: int, raters: int) -> str:
    model = (
        "Each blue dot is the model at one threshold, and its whisker is the uncertainty."
        if thresholds <= FEW_GRADES
        else "The line is the model at every threshold, and the band is its uncertainty."
    )
    people = f" Each of the {raters:,} orange dots is one rater." if raters > 1 else ""
    return f"{model} Up and to the right is better.{people}"


def _point(series: str, name: str, precision: float, recall: float) -> dict[str, Any]:
    """A row to draw, with the words that a screen reader or a hovering pointer gets."""
    words = f"{name}: precision {percent(precision)}, recall {percent(recall)}"
    return {"series": series, "precision": precision, "recall": recall, "description": words}


def _at_threshold(series: str, row: Mapping[str, float]) -> dict[str, Any]:
    threshold = score_text(row["threshold"])
    point = _point(series, f"{series} at {threshold}", row["precision"], row["recall"])
    return {**row, **point, "threshold": threshold}


def _tooltips(*first: str) -> list[alt.Tooltip]:
    shares = [alt.Tooltip(f"{name}:Q", format=".1%") for name in ("precision", "recall")]
    return [*(alt.Tooltip(f"{name}:N") for name in first), *shares]


def _mark_name(name: str) -> str:
    return "Threshold" if name == "threshold" else f"{name.capitalize()} threshold"


def goal_layers(floors: Mapping[str, float], bottom: float) -> list[alt.Chart]:
    if not floors:
        return []
    region = {"recall": floors.get("recall", 0), "precision": floors.get("precision", bottom)}
    goal = alt.Chart(data([{**region, "top": 1}])).encode(x="recall:Q", y="precision:Q")
    # Above the far corner, since the chosen threshold sits at the near one.
    label = goal.mark_text(
        text="Goal", align="right", dy=-8, color=SAFE, fontWeight="bold", aria=False
    ).encode(x="top:Q", y="top:Q")
    return [
        goal.mark_rect(color=SAFE, opacity=0.1, aria=False).encode(x2="top:Q", y2="top:Q"),
        label,
    ]


def _model_layers(base: alt.Chart, rows: Sequence[Mapping[str, float]]) -> list[alt.Chart]:
    shown = [{**_at_threshold("Model", row), "place": place} for place, row in enumerate(rows)]
    points = data(shown)
    model = base.properties(data=points)
    dots = model.mark_circle(size=70).encode(tooltip=_tooltips("threshold"))
    if len(rows) <= FEW_GRADES:  # A few grades: there is nothing between them, so no line.
        whiskers = model.mark_rule(clip=True).encode(y="precision_low:Q", y2="precision_high:Q")
        return [whiskers, dots]
    area = alt.Chart(points).mark_area(color=MODEL, opacity=0.18, clip=True, aria=False)
    return [
        area.encode(x="recall:Q", y="precision_low:Q", y2="precision_high:Q"),
        model.mark_line(strokeWidth=2, clip=True, aria=False).encode(order="place:Q"),
        dots.mark_circle(size=70, opacity=0),  # Only to be hovered, in a notebook.
    ]


def _people_layers(
    base: alt.Chart, people: Sequence[Person], average: Person | None
) -> list[alt.Chart]:
    layers = []
    for series, size, opacity, who in (
        (
            "Each rater",
            70 if len(people) < 20 else 25,
            0.8,
            [p for p in people if p is not average],
        ),
        ("Average rater", 300, 1, [average] if average else []),
    ):
        rows = [{"rater": p.name, **_point(series, p.name, p.precision, p.recall)} for p in who]
        if rows:
            dots = base.properties(data=data(rows)).mark_circle(size=size, opacity=opacity)
            layers.append(dots.encode(tooltip=_tooltips("rater")))
    return layers


def _mark_layers(
    base: alt.Chart, rows: Sequence[Mapping[str, float]], marks: Mapping[str, float]
) -> list[alt.Chart]:
    by_threshold = {row["threshold"]: row for row in rows}
    marked = [_at_threshold(_mark_name(name), by_threshold[value]) for name, value in marks.items()]
    dots = base.properties(data=data(marked)).mark_point(
        shape=alt.ExprRef(_SHAPE.format("datum.series")),
        size=210,
        filled=True,
        opacity=1,
        stroke=PAPER,
        strokeWidth=1,
    )
    return [dots.encode(tooltip=_tooltips("threshold"))] if marked else []


_COLOURS = (MODEL, PEOPLE, CAUTION, INK)
_MOST_CURVES = 30


def ranking_chart(
    curves: Mapping[str, tuple[Floats, Floats]], names: ClassNames, floors: Mapping[str, float]
) -> Chart:
    """`curves` has each model's precisions and recalls, the best model first."""
    shown = list(curves.items())[:_MOST_CURVES]
    short = short_labels([*curves][: len(_COLOURS)], 15)
    series = [f"{place}. {label}" for place, label in enumerate(short.values(), 1)]
    series += ["Others"] * (len(shown) - len(series))
    best: list[dict[str, object]] = []
    others: list[dict[str, object]] = []
    graded: list[dict[str, object]] = []
    for place, (kind, (_, curve)) in enumerate(zip(series, shown, strict=True)):
        rows = [
            {"series": kind, "model": place, "step": step, "precision": p, "recall": r}
            for step, (p, r) in enumerate(np.round(curve, 4).T.tolist())
        ]
        (others if kind == "Others" else best).extend(rows)
        graded += rows if len(rows) <= FEW_GRADES else []
    colours = dict(zip(dict.fromkeys(series), (*_COLOURS, MUTED), strict=False))
    legend = colour("series", colours).legend(columns=3, symbolOpacity=1)
    x, y = axes(names, 0)
    lines = alt.Chart().encode(x=x, y=y, color=legend, detail="model:N", order="step:Q")
    layers = [
        *goal_layers(floors, 0),
        lines.properties(data=data(others)).mark_line(
            interpolate="step-before", strokeWidth=1, opacity=0.45, aria=False
        ),
        lines.properties(data=data(best)).mark_line(
            interpolate="step-before", strokeWidth=2, aria=False
        ),
        lines.properties(data=data(graded)).mark_circle(size=60, opacity=1, aria=False),
    ]
    which = (
        f"The best {len(shown)} of {len(curves):,} models"
        if len(shown) < len(curves)
        else "Each model"
    )
    caption = (
        "Each line is one model at every threshold. One that enters the shaded region meets the "
        "goal on this sample."
    )
    return themed(alt.layer(*layers), f"{which} against the goal", caption)
