"""Bounded F1 for LightGBM. Set `metric="None"` too, or early stopping also watches log loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crywolf.automl.objective import Objective, positive_columns, require
from crywolf.data.arrays import flat
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints

require("lightgbm")

Reading = tuple[str, float, bool]


class _ForTrain(Objective):
    def __call__(self, output: Any, data: Any) -> Reading:
        return "bounded_f1", self.value(data.get_label(), output, data.get_weight()), True


@dataclass(frozen=True, eq=False)
class _ForClassifier(Objective):
    """LightGBM numbers the `classes` of `y` and of `eval_set`, but passes `eval_y` on as it is."""

    classes: tuple[Any, ...]

    def codes(self, labels: Any) -> Ints:
        """Labels as LightGBM numbers them. Its `eval_y` takes only numbers."""
        found, places = np.unique(flat(labels, "labels"), return_inverse=True)
        if strays := [name for name in found.tolist() if name not in self.classes]:
            raise CrywolfError(
                f"The labels {listing(strays)} are not among the classes {listing(self.classes)}.",
                "Make the metric from the labels that the model trains on.",
            )
        return np.array([self.classes.index(name) for name in found.tolist()])[places]

    def __call__(self, labels: Any, output: Any, weight: Any) -> Reading:
        found, numbers = set(np.unique(labels).tolist()), range(len(self.classes))
        if found <= set(self.classes):
            if found <= set(numbers) and any(self.classes[int(n)] != n for n in found):
                raise CrywolfError(
                    f"The labels {listing(sorted(found))} to evaluate on could be classes, or "
                    "LightGBM's numbers for them.",
                    "Evaluate on items of every class.",
                )
            labels = self.codes(labels)
        return "bounded_f1", self.value(labels, output, weight), True


def feval(*, precision: float, recall: float, weights: Sequence[float] = (1, 1)) -> _ForTrain:
    """The `feval` of `lightgbm.train` and `lightgbm.cv`, for labels 0 and 1."""
    return _ForTrain(positive_columns([0, 1], 1), precision, recall, weights)


def eval_metric(
    labels: Any,
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    positive: Any = None,
) -> _ForClassifier:
    """The `eval_metric` of `LGBMClassifier.fit`. `labels` are those that it trains on.

    Where they are words, give `eval_y=metric.codes(y_val)`.
    """
    columns, classes = positive_columns(labels, positive), np.unique(flat(labels, "labels"))
    return _ForClassifier(columns, precision, recall, weights, tuple(classes.tolist()))
