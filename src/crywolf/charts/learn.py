"""The pictures of new classes, of doubtful labels and of hidden positives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from crywolf.charts.intervals import ABOVE, interval_rows, names_above, paired_marks, stacked
from crywolf.charts.theme import (
    INK,
    MODEL,
    MUTED,
    PEOPLE,
    SAFE,
    WIDTH,
    Chart,
    Rows,
    colour,
    colour_in,
    data,
    layered,
    themed,
)
from crywolf.results import Estimate
from crywolf.results.words import short_labels

_COLOURS = {"Unchanged": MUTED, "Merged": MODEL, "Divided": PEOPLE, "Newly labelled": SAFE}
_GAP = 20
_BANDS = 200
_STRAY = 0.05
_MOST_RIBBONS = 200
_MOST_DOTS = 12
_MOST_CLASSES = 24


def redefinition(
    flows: Rows, before: Mapping[str, Estimate], after: Mapping[str, Estimate]
) -> Chart:
    """`flows` are rows of old_label (None for no label), label, items and share."""
    return stacked(_flow_chart(flows), _found_chart(before, after))


def _flow_chart(flows: Rows) -> Chart:
    shown = _telling(flows)
    ribbons, nodes = _laid_out(shown)
    height = max(node["bottom"] for node in nodes)
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, 1], nice=False))
    y = alt.Y("top:Q", axis=None, scale=alt.Scale(domain=[height, 0], nice=False))
    bands = alt.Chart(data(ribbons)).mark_area(interpolate="basis", opacity=0.4)
    base = alt.Chart(data(nodes)).encode(x=x, y=y)
    base = base.transform_calculate(short=f"width < {WIDTH} ? datum.narrow : datum.wide")
    layers = [
        bands.encode(
            x=x,
            y=y,
            y2="bottom:Q",
            detail="ribbon:N",
            color=colour_in(ribbons, "kind", _COLOURS),
            description="about:N",
        ),
        base.mark_rule(color=INK, strokeWidth=5).encode(y2="bottom:Q", description="text:N"),
    ]
    for side, align in enumerate(("left", "right")):
        names = base.transform_filter(alt.datum.x == side).encode(text="short:N")
        style: dict[str, Any] = {"align": align, "aria": False}
        layers.append(names.mark_text(baseline="bottom", dy=-2, color=INK, fontSize=12, **style))
    chart = layered(layers, height)
    cut = ", for those that changed most" if len(shown) < len(flows) else ""
    return themed(chart, f"From old classes (left) to new ones (right){cut}")


def _telling(flows: Rows) -> Rows:
    """All flows, or of very many, those into the classes that took in the most from others."""
    moved: Counter[str] = Counter()
    for flow in flows:
        moved[flow["label"]] += flow["items"] * (flow["label"] != flow["old_label"])
    kept = moved if len(moved) <= _MOST_CLASSES else dict(moved.most_common(_MOST_CLASSES // 2))
    return [flow for flow in flows if flow["label"] in kept]


def _laid_out(flows: Rows) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The outline of each ribbon and the ends of each class's bar, in pixels."""
    scale = _BANDS / sum(flow["items"] for flow in flows)
    # New classes follow their main sources, and old ones their main targets: few ribbons cross.
    main = [flow for flow in flows if flow["share"] >= _STRAY and flow["old_label"] is not None]
    new = list(dict.fromkeys(flow["label"] for flow in (*main, *flows)))
    by_new = sorted(main, key=lambda flow: new.index(flow["label"]))
    old = list(dict.fromkeys(flow["old_label"] for flow in (*by_new, *flows)))
    ordered = sorted(flows, key=lambda f: (old.index(f["old_label"]), new.index(f["label"])))
    every = [name or "No label" for name in (*old, *new)]
    labels = {key: short_labels(every, room) for key, room in (("wide", 30), ("narrow", 11))}
    nodes: list[dict[str, Any]] = []
    tops: list[dict[int, float]] = [{}, {}]
    for side, (key, names) in enumerate((("old_label", old), ("label", new))):
        gap, bottom = _GAP * max(len(old), len(new)) / len(names), 0.0
        for name in names:
            top = bottom = bottom + gap
            for place, flow in enumerate(ordered):
                if flow[key] == name:
                    tops[side][place], bottom = bottom, bottom + flow["items"] * scale
            whole, items = name or "No label", f": {(bottom - top) / scale:,.0f}"
            texts = {"text": whole + items} | {
                key: each[whole] + items for key, each in labels.items()
            }
            nodes.append({"x": side, "top": top, "bottom": max(bottom, top + 1), **texts})
    sources, targets = (Counter(flow[key] for flow in main) for key in ("label", "old_label"))
    ribbons = []
    for place in sorted(tops[0], key=lambda place: -ordered[place]["items"])[:_MOST_RIBBONS]:
        flow = ordered[place]
        divided = flow not in main or targets[flow["old_label"]] > 1
        kind = "Divided" if divided else "Merged" if sources[flow["label"]] > 1 else "Unchanged"
        kind = "Newly labelled" if flow["old_label"] is None else kind
        about = f"{flow['items']:,} from {flow['old_label'] or 'no label'} to {flow['label']}"
        for x in (0, 0.4, 0.6, 1):
            top = tops[round(x)][place]
            ends = {"x": x, "top": top, "bottom": top + max(flow["items"] * scale, 0.5)}
            ribbons.append({"ribbon": place, "kind": kind, "about": about, **ends})
    return ribbons, nodes


def _found_chart(before: Mapping[str, Estimate], after: Mapping[str, Estimate]) -> Chart:
    sides = {"Old": before, "New": after}
    rows = [
        row
        for side, each in sides.items()
        for row in sorted(interval_rows(each, side=side), key=lambda row: row["value"])[:_MOST_DOTS]
    ]
    layers = paired_marks(rows, {"Old": MUTED, "New": MODEL}, names_above(17), ABOVE)
    height = 46 * max(len({row["name"] for row in rows}), 1)
    cut = f" (the {_MOST_DOTS} hardest)" if max(len(before), len(after)) > _MOST_DOTS else ""
    chart = layered(layers, height)
    return themed(chart, f"How often a model finds each class in unseen items{cut}")


_BARS, _ROW = 15, 38


def noise_chart(confusions: Rows) -> Chart:
    """Each of `confusions` has a `likely` class, a `label` and a count of `items`, most first."""
    shown, ends = confusions[:_BARS], ("likely", "label")
    short = short_labels((row[end] for row in shown for end in ends), ABOVE // 2 - 1)
    names = [" \u2192 ".join(short[row[end]] for end in ends) for row in shown]
    rows = [{"name": name, **row} for name, row in zip(names, confusions, strict=False)]
    bars = alt.Chart(data(rows), width=WIDTH, height=_ROW * max(len(rows), 2))
    chart: Chart = bars.mark_bar(color=PEOPLE, size=12, yOffset=6).encode(
        x=alt.X("items:Q", title="Items, roughly").axis(tickMinStep=1, tickCount=6),
        y=names_above(10),
        tooltip=["likely:N", "label:N", "items:Q"],
    )
    caption = "Each bar counts items that look like one class and have another's label."
    return themed(chart, "What items look like \u2192 how they were labelled", caption)


def hidden_chart(
    ranks: Sequence[int], found: Sequence[int], total: Sequence[float], *, checked: bool
) -> Chart:
    """The positives `found` and the estimated `total` among the first of each number of `ranks`."""
    basis = "after the check" if checked else "if found at random"
    lines = {"Found": found} | ({f"All, {basis}": total} if total else {})
    rows = [
        {"series": name, "rank": rank, "positives": round(count, 1)}
        for name, counts in lines.items()
        for rank, count in zip(ranks, counts, strict=False)
    ]
    base = alt.Chart(data(rows)).mark_line(strokeWidth=2.5, aria=False)
    chart: Chart = base.encode(
        x=alt.X("rank:Q", title="Items, from the most like the found positives")
        .axis(tickCount=5)
        .scale(nice=False),
        y=alt.Y("positives:Q", title="Positives so far").axis(tickCount=6),
        color=colour("series", dict(zip(lines, (PEOPLE, MODEL), strict=False))),
    )
    bend = "A sharp bend means that the model tells positives from the rest well."
    if not total:
        return themed(chart, "Positives found", bend)
    caption = (
        f"The gap between the lines is the hidden positives. {bend} Positives unlike any found "
        "one do not show."
    )
    return themed(chart, "Positives found, and those that look hidden", caption)
