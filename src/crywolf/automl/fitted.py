"""From the fitted models of a search to a ranking, on items that the search never saw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crywolf.automl.held_out import Overlap, require_natural_classes, sampling_weights, unseen
from crywolf.automl.objective import positive_scores
from crywolf.data import is_positive, positive_classes
from crywolf.data.arrays import require_one_index
from crywolf.data.features import beside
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
        options: Those of `rank`, such as `precision`, `recall` and `groups`. With
            `random_sample=True` you vouch that the items were neither resampled nor reweighted.

    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> y = rng.random(2000) < 0.3
    >>> X = rng.normal(3 * y)[:, None]
    >>> models = {"linear": LogisticRegression().fit(X[:1000], y[:1000])}
    >>> rerank(models, X[1000:], y[1000:], seen=X[:1000], precision=0.8).policy().model
    'linear'
    """
    if not isinstance(models, Mapping):
        raise CrywolfError(
            f"The models are a {type(models).__name__}, which does not name them.",
            "Pass {'forest': forest, 'linear': linear}. For FLAML, crywolf.automl.flaml.models "
            "gives that.",
        )
    require_one_index({"X": X, "y": y})
    overlap = unseen(X, seen)
    each = {name: scores(model, X, positive=positive) for name, model in models.items()}
    return held_out_ranking(y, each, overlap, positive=positive, **options)


def held_out_ranking(
    y: Any, each: Mapping[str, Floats], overlap: Overlap, *, positive: Any, **options: Any
) -> Ranking:
    """`rank`, refused where a goal that is met may rest on how the items were prepared."""
    if overlap.leaked:
        return rank(y, each, positive=positive, **options).unpromised()
    if options.get("random_sample"):
        return rank(y, each, positive=positive, **options)
    labelled = beside(None, len(overlap.copies), {"label": y}, positive)
    truth = np.append(positive_classes(labelled.classes, positive)[0], False)[labelled.labels]
    weights, notes = sampling_weights(truth, options.pop("sample_weight", None))
    ranking = rank(y, each, positive=positive, sample_weight=weights, **options)
    for name, threshold in ranking.models["model", "threshold"].drop_nulls().rows():
        overlap.require_harmless(truth, each[name] >= threshold, ranking.goal, weights)
        require_natural_classes(truth, ranking.goal, weights)
    return replace(ranking, notes=(*ranking.notes, *notes, *overlap.notes()))


def scores(model: Any, X: Any, *, positive: Any = None) -> Floats:
    """The scores that a fitted classifier's policy is for: higher means more likely positive.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[0], [1]], ["ok", "abuse"])
    >>> scores(model, [[0], [1]], positive="abuse").tolist()
    [0.0, 1.0]
    """
    respond = getattr(model, "predict_proba", None) or model.decision_function
    found = positive_scores(respond(X), is_positive(model.classes_, positive)[0])
    if np.isnan(found).any():
        raise CrywolfError("The model gave an item no score.", "Check its features for blanks.")
    return found
