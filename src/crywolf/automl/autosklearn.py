"""Bounded F1 for auto-sklearn, which runs only on Python 3.9, where crywolf cannot be installed.

`standalone` appends all that follows the imports to the module that defines the metric. So this
file keeps to Python 3.9, and imports only what that module has.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crywolf.errors import CrywolfError
from crywolf.metrics.bounded import Target


def bounded_f1(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    sample_weight: ArrayLike | None = None,
    kind: str = "auto",
) -> float:
    """Bounded F1 for labels 0 and 1, of decisions 0 and 1 or of scores at their best threshold."""
    target = Target.checked(precision, recall, weights)
    labels, values = np.asarray(y_true), np.asarray(y_pred, dtype=float)
    weight = np.ones(labels.shape) if sample_weight is None else np.asarray(sample_weight, float)
    if labels.ndim != 1 or not labels.shape == values.shape == weight.shape:
        raise CrywolfError("The shapes differ.", "Pass one value for each item in each array.")
    if not (np.isfinite(values) & np.isfinite(weight) & (weight >= 0)).all():
        raise CrywolfError(
            "A prediction or a weight is blank or infinite, or a weight is negative.",
            "Correct it, or leave its item out.",
        )
    kept = weight > 0
    if not set(labels.tolist()) <= {0, 1} or not labels[kept].any():
        raise CrywolfError(
            "The labels must be 0 and 1, and some must be 1.",
            "For named classes, pass y_true == 'spam'.",
        )
    decided = bool(((values == 0) | (values == 1)).all())
    if kind not in (("auto", "scores", "decisions") if decided else ("auto", "scores")):
        raise CrywolfError(
            f"These predictions cannot be of the kind {kind!r}.",
            "Choose 'scores', or 'decisions' for 0 and 1.",
        )
    truth, weighed = labels[kept] == 1, None if sample_weight is None else weight[kept]
    if decided and kind != "scores":
        return target.of_decisions(truth, values[kept] == 1, weighed)
    return target.of_scores(truth, values[kept], weighed)


def autosklearn_scorer(
    labels: ArrayLike,
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    positive: Any = None,
) -> Any:
    """The `metric` of `AutoSklearnClassifier`. `labels` are those that it trains on."""
    perfect = Target.checked(precision, recall, weights).at(np.ones(1), np.ones(1))[0]
    classes = np.unique(labels).tolist()
    if positive is None and classes == [0, 1]:
        positive = 1
    if positive not in classes:
        raise CrywolfError(
            f"It is not evident which of the classes {classes[:8]} is positive.",
            "Name one of them with positive=.",
        )
    try:
        from autosklearn.metrics import make_scorer
    except ImportError as error:
        raise CrywolfError(
            "auto-sklearn is not installed, and needs Python 3.9.",
            "Write this metric out with `python -m crywolf.automl bounded_f1.py`, and import that "
            "file on Python 3.9 after: pip install auto-sklearn 'numpy<1.24' 'pandas<2' "
            "'scipy<1.11' 'setuptools<70' 'dask<2023' 'distributed<2023'",
        ) from error
    return make_scorer(
        "bounded_f1",
        _of_probabilities,
        optimum=float(perfect),  # Its loss is the optimum less the score, and must not go below 0.
        needs_proba=True,
        column=classes.index(positive),
        precision=precision,
        recall=recall,
        weights=weights,
    )


def _of_probabilities(codes: Any, probabilities: Any, *, column: int, **options: Any) -> float:
    """auto-sklearn numbers the classes in sorted order, and gives a column for each."""
    return bounded_f1(np.ravel(codes) == column, probabilities[:, column], kind="scores", **options)
