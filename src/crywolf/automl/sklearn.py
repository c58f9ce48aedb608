"""A scorer for scikit-learn's searches, and a classifier whose threshold is certified."""

from collections.abc import Sequence
from typing import Any, Literal

from crywolf.automl.libraries import require
from crywolf.automl.objective import positive_columns, positive_scores
from crywolf.errors import CrywolfError
from crywolf.metrics.bounded import Target
from crywolf.metrics.bounded_f1 import bounded_f1

require("sklearn", "scikit-learn")

from sklearn.metrics import make_scorer  # noqa: E402

from crywolf.automl.certified import CertifiedClassifier, UncertifiedWarning  # noqa: E402

__all__ = ["CertifiedClassifier", "UncertifiedWarning", "scorer"]


def scorer(
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    positive: Any = None,
    kind: Literal["scores", "decisions"] = "scores",
) -> Any:
    """A `scoring` that judges a model at its best threshold, or judges its own `predict`."""
    Target.checked(precision, recall, weights)
    goal = {"precision": precision, "recall": recall, "weights": weights, "positive": positive}
    if kind == "decisions":
        return make_scorer(bounded_f1, kind=kind, **goal)
    if kind != "scores":
        raise CrywolfError(f"{kind!r} is not a kind.", "Choose 'scores' or 'decisions'.")
    methods = ("predict_proba", "decision_function")
    return make_scorer(best_bounded_f1, response_method=methods, **goal)


def best_bounded_f1(
    y_true: Any, y_score: Any, *, positive: Any, sample_weight: Any = None, **goal: Any
) -> float:
    """Bounded F1 of a classifier's output, whose columns are the classes in sorted order."""
    scores = positive_scores(y_score, positive_columns(y_true, positive))
    return bounded_f1(
        y_true, scores, positive=positive, sample_weight=sample_weight, kind="scores", **goal
    )
