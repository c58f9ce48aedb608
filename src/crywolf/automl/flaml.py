"""Bounded F1 for FLAML. It is negated, because FLAML minimises a loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from crywolf.automl.objective import Objective, positive_columns, require
from crywolf.errors import CrywolfError

require("flaml", '"flaml[automl]"')


class _Metric(Objective):
    def __call__(
        self,
        X_val: Any,
        y_val: Any,
        estimator: Any,
        labels: Any,
        X_train: Any,
        y_train: Any,
        weight_val: Any = None,
        *others: Any,
    ) -> tuple[float, dict[str, float]]:
        start = perf_counter()
        output = estimator.predict_proba(X_val)
        seconds_each = (perf_counter() - start) / len(y_val)
        # FLAML numbers the classes itself, except beside sparse features.
        codes = np.searchsorted(estimator.classes_, y_val)
        value = self.value(codes, output, weight_val)
        return -value, {"bounded_f1": value, "pred_time": seconds_each}


def metric(
    labels: Any,
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    positive: Any = None,
) -> _Metric:
    """The `metric` of `AutoML.fit`. `labels` are those that it trains on."""
    return _Metric(positive_columns(labels, positive), precision, recall, weights)


@dataclass(frozen=True)
class _RunnerUp:
    """FLAML's own estimators take features only as it has prepared them, and numbered classes."""

    automl: Any
    estimator: Any

    @property
    def classes_(self) -> Any:
        return self.automl.classes_

    def predict_proba(self, X: Any) -> Any:
        return self.estimator.predict_proba(self.automl.preprocess(X))


def models(automl: Any) -> dict[str, Any]:
    """The best model of each kind in a finished run, by name, for `fitted.rerank`.

    The run's winner is `automl` itself. FLAML keeps the others only with `model_history=True`.
    """
    if automl.model is None:
        raise CrywolfError("This run has no models.", "Fit it first, or give it more time.")
    found = {name: automl.best_model_for_estimator(name) for name in automl.estimator_list}
    kept = {name: each for name, each in found.items() if getattr(each, "model", None) is not None}
    return {name: _RunnerUp(automl, each) for name, each in kept.items()} | {
        automl.best_estimator: automl
    }
