"""Bounded F1 for XGBoost, for labels 0 and 1. It is negated, because XGBoost minimises it."""

from collections.abc import Sequence
from typing import Any

from crywolf.automl.objective import Objective, positive_columns, require

require("xgboost")

_NAME = "neg_bounded_f1"


class _ForClassifier(Objective):
    __name__ = _NAME

    def __call__(self, codes: Any, output: Any, sample_weight: Any = None) -> float:
        return _loss(self.value(codes, output, sample_weight))


class _ForTrain(Objective):
    def __call__(self, output: Any, data: Any) -> tuple[str, float]:
        weight = data.get_weight()
        return _NAME, _loss(self.value(data.get_label(), output, weight if weight.size else None))


def custom_metric(
    *, precision: float, recall: float, weights: Sequence[float] = (1, 1)
) -> _ForTrain:
    """The `custom_metric` of `xgboost.train` and `xgboost.cv`."""
    return _ForTrain(positive_columns([0, 1], 1), precision, recall, weights)


def eval_metric(
    *, precision: float, recall: float, weights: Sequence[float] = (1, 1)
) -> _ForClassifier:
    """The `eval_metric` of `XGBClassifier`."""
    return _ForClassifier(positive_columns([0, 1], 1), precision, recall, weights)


def _loss(value: float) -> float:
    # XGBoost keeps six decimals, which would round a near miss up to 1.
    return -value if value >= 1 else -min(value, 0.999999)
