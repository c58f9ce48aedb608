"""From the fitted models of a search to a ranking, on items that the search never saw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crywolf.automl.objective import positive_scores
from crywolf.automl.overlap import require_unseen
from crywolf.data import is_positive
from crywolf.data.arrays import require_one_index
from crywolf.errors import CrywolfError
from crywolf.metrics.rank import Ranking, rank
from crywolf.results.arrays import Floats


def rerank(
    models: Mapping[str, Any], X: Any, y: Any, *, seen: Any, positive: Any = None, **options: Any
) -> Ranking:
    """`rank` for fitted classifiers, which refuses items that their search saw.

    Args:
        models: Each by name, with `classes_` and `predict_proba` or `decision_function`.
        X: The features of the held-out items, whose labels are `y`.
        seen: The features of every item that trained, tuned or picked the models: one table, or
            a list such as `[X_train, X_val]`.
        options: Those of `rank`, such as `precision`, `recall` and `groups`.
    """
    if not isinstance(models, Mapping):
        raise CrywolfError(
            f"The models are a {type(models).__name__}, which does not name them.",
            "Pass {'forest': forest, 'linear': linear}. For FLAML, crywolf.automl.flaml.models "
            "gives that.",
        )
    require_one_index({"X": X, "y": y})
    notes = require_unseen(X, seen if isinstance(seen, list | tuple) else [seen])
    each = {name: scores(model, X, positive=positive) for name, model in models.items()}
    return replace(rank(y, each, positive=positive, **options), notes=notes)


def scores(model: Any, X: Any, *, positive: Any = None) -> Floats:
    """The scores that a fitted classifier's policy is for: higher means more likely positive."""
    respond = getattr(model, "predict_proba", None) or model.decision_function
    found = positive_scores(respond(X), is_positive(model.classes_, positive)[0])
    if np.isnan(found).any():
        raise CrywolfError("The model gave an item no score.", "Check its features for blanks.")
    return found
