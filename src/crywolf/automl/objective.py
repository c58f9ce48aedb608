"""What the adapters share: checks of the library and the goal, and finding the positive class.

Most libraries number the classes in sorted order before a metric sees them. Their adapters ask for
the training labels, so that the positive class is never guessed from that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from crywolf.data.arrays import flat, is_positive
from crywolf.errors import CrywolfError
from crywolf.metrics.bounded import Target
from crywolf.metrics.bounded_f1 import bounded_f1
from crywolf.results.arrays import Bools, Floats


def positive_columns(labels: Any, positive: object) -> Bools:
    """Which classes are positive, in sorted order: that of the columns of `predict_proba`."""
    truth = is_positive(labels, positive)[0]
    return truth[np.unique(flat(labels, "labels"), return_index=True)[1]]


def positive_scores(output: Any, columns: Bools) -> Floats:
    """Scores that rise with the positive class, from a column for each class or for the second."""
    scores = np.asarray(output, dtype=float)
    classes = 2 if scores.ndim == 1 else scores.shape[1]
    if classes != len(columns):
        raise CrywolfError(
            f"The model scores {classes} classes, but the labels have {len(columns)}.",
            "Use labels that hold every class. In cross-validation, stratify the folds.",
        )
    if scores.ndim == 1:
        return scores if columns[1] else -scores
    total: Floats = scores[:, columns].sum(axis=1)
    return total


@dataclass(frozen=True, eq=False)
class Objective:
    """Bounded F1 of a model's output at its best threshold, where classes are numbered from 0."""

    columns: Bools
    precision: float
    recall: float
    weights: Sequence[float]

    def __post_init__(self) -> None:
        # Inside a search an error is often swallowed, so a bad goal is refused before it starts.
        Target.checked(self.precision, self.recall, self.weights)

    def value(self, codes: Any, output: Any, sample_weight: Any = None) -> float:
        if not np.isin(codes, np.arange(len(self.columns))).all():
            raise CrywolfError(
                f"The labels are not the whole numbers from 0 to {len(self.columns) - 1}.",
                "Train on 1 for the positive class and 0 for the rest.",
            )
        return bounded_f1(
            self.columns[np.asarray(codes, dtype=np.intp)],
            positive_scores(output, self.columns),
            precision=self.precision,
            recall=self.recall,
            weights=self.weights,
            sample_weight=sample_weight,
            kind="scores",
        )


class MissingLibraryError(CrywolfError, ImportError):
    """An adapter was imported without its library."""


def require(module: str, package: str | None = None) -> None:
    """Refuse to go on without `module`, which pip knows as `package`."""
    if find_spec(module) is None:
        raise MissingLibraryError(
            f"This adapter needs {module}, which is not installed.",
            f"Install it with: pip install {package or module}",
        )
