"""Bounded F1 for LightGBM. Set `metric="None"` too, or early stopping also watches log loss."""

from collections.abc import Sequence
from typing import Any

from crywolf.automl.objective import Objective, positive_columns, require

require("lightgbm")

Reading = tuple[str, float, bool]


class _ForTrain(Objective):
    def __call__(self, output: Any, data: Any) -> Reading:
        return "bounded_f1", self.value(data.get_label(), output, data.get_weight()), True


class _ForClassifier(Objective):
    def __call__(self, codes: Any, output: Any, weight: Any) -> Reading:
        return "bounded_f1", self.value(codes, output, weight), True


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
    """The `eval_metric` of `LGBMClassifier.fit`. `labels` are those that it trains on."""
    return _ForClassifier(positive_columns(labels, positive), precision, recall, weights)
