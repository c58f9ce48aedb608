"""What became of the old classes and of the expert's wishes, as frames."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from crywolf.learn.classes.mixture import one_hot
from crywolf.learn.classes.result import Recognition
from crywolf.learn.classes.telling import FOLDS, Sample, separations
from crywolf.results.arrays import Bools, Floats, Ints

_NEARLY_ALL = 0.95
_PAIR = {"first": pl.String, "second": pl.String}


def mapping_of(flows: Ints, old: Sequence[str], new: Sequence[str]) -> pl.DataFrame:
    """`flows` counts the items from each old class, and then those with no label, by new class."""
    labels = [*old, None]
    rows = [
        (labels[code], new[to], int(counts[to]), counts[to] / counts.sum())
        for code, counts in enumerate(flows)
        for to in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    ]
    schema = {"old_label": pl.String, "label": pl.String, "items": pl.Int64, "share": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def several_in(
    links: Bools, rows: Sequence[str], columns: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The rows that are linked to more than one column, and those columns."""
    return {
        name: tuple(columns[code] for code in np.flatnonzero(linked).tolist())
        for name, linked in zip(rows, links, strict=True)
        if linked.sum() > 1
    }


def outcomes_of(stated: Floats, flows: Ints, old: Sequence[str]) -> pl.DataFrame:
    """Each wish, those least honoured first.

    `together` is how far two classes' items went to the same new classes, or for one class, the
    share in its largest part.
    """
    shares = flows[:-1] / flows[:-1].sum(axis=1, keepdims=True)
    rows = []
    for a, b in np.argwhere(np.triu(np.abs(stated) > 0)):
        wish = float(stated[a, b])
        together = float(shares[a].max() if a == b else np.minimum(shares[a], shares[b]).sum())
        rows.append((old[a], old[b], wish, together, _outcome(wish, together, a == b)))
    rows.sort(key=lambda row: ("broken", "partly", "held").index(row[-1]))
    figures = {"wish": pl.Float64, "together": pl.Float64, "outcome": pl.String}
    return pl.DataFrame(rows, schema=_PAIR | figures, orient="row")


def _outcome(wish: float, together: float, alone: bool) -> str:
    if alone and wish < 0:
        return "held" if together < 1 else "broken"
    honoured = together if wish > 0 else 1 - together
    if honoured >= _NEARLY_ALL:
        return "held"
    return "partly" if honoured > 1 - _NEARLY_ALL else "broken"


def confusion_of(sample: Sample, densities: Floats, old: Sequence[str]) -> pl.DataFrame:
    """Each pair of old classes, the most alike first. The figures are null for a tiny class."""
    apart = separations(densities, sample.labels)
    taken_for = one_hot(sample.labels, len(old)).T @ one_hot(densities.argmax(axis=1), len(old))
    rates = taken_for / taken_for.sum(axis=1, keepdims=True)
    measurable = [sample.size(sample.labels == code) >= FOLDS for code in range(len(old))]
    rows = [
        (old[a], old[b], apart[a, b], rates[a, b], rates[b, a])
        if measurable[a] and measurable[b]
        else (old[a], old[b], None, None, None)
        for a, b in combinations(range(len(old)), 2)
    ]
    figures = dict.fromkeys(("separation", "first_as_second", "second_as_first"), pl.Float64)
    pairs = pl.DataFrame(rows, schema=_PAIR | figures, orient="row")
    return pairs.sort("separation", nulls_last=True, maintain_order=True)


def recognition_of(
    sample: Sample, densities: Floats, codes: Ints, names: Sequence[str], confidence: float
) -> Recognition:
    """How often a labelled item's class is the likeliest one: in all, and for each class."""
    right, known = densities.argmax(axis=1) == codes, sample.labels >= 0
    each = {
        name: sample.accuracy(right, known & (codes == code), confidence)
        for code, name in enumerate(names)
    }
    sizes = np.bincount(codes[known], sample.weights[known])
    guessing = float(sizes.max() / sizes.sum())
    return Recognition(sample.accuracy(right, known, confidence), each, guessing)
