"""The counts table thinned to a few hundred rows, for charts and the report's slider."""

from collections.abc import Iterable, Mapping

import numpy as np

from crywolf.metrics.counts import Counts
from crywolf.results import ClassNames, Outcomes
from crywolf.results.arrays import Floats, Ints

_MOST_ROWS = 450


def traced_rows(counts: Counts, thresholds: Iterable[float | None] = ()) -> Ints:
    """Rows that trace the curve and include those of `thresholds`."""
    marked = [counts.row_at(each) for each in thresholds if each is not None]
    kept = np.array([row for row in marked if row is not None], dtype=np.int64)
    return np.union1d(counts.spread_rows(_MOST_ROWS), kept)


def band(counts: Counts, rows: Ints, confidence: float) -> dict[str, Floats]:
    """Precision and recall at `rows`, each with its bounds. Recall is absent with no positives."""
    columns = {"threshold": counts.thresholds[rows].astype(float)}
    ratios = {"precision": counts.precision(rows)}
    if counts.positives:
        ratios["recall"] = counts.recall(rows)
    for name, ratio in ratios.items():
        value = ratio.hits / (ratio.hits + ratio.misses)
        low, high = ratio.bounds(confidence)
        columns[name] = value
        columns[f"{name}_low"], columns[f"{name}_high"] = np.fmin(low, value), np.fmax(high, value)
    return columns


def outcomes(counts: Counts, rows: Ints, names: ClassNames, marks: Mapping[str, float]) -> Outcomes:
    """What happens to 1,000 items at each of `rows`."""
    per_thousand = 1000 / counts.total
    real = counts.true_alarms[rows] * per_thousand
    return Outcomes(
        names=names,
        thresholds=counts.thresholds[rows].astype(float),
        real_alarms=real,
        false_alarms=counts.alarms[rows] * per_thousand - real,
        misses=counts.positives * per_thousand - real,
        marks=marks,
    )
