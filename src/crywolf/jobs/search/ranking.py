"""Retraining on the labels so far, and scoring every item."""

from typing import Any

import numpy as np

from crywolf.errors import CrywolfError
from crywolf.jobs.search.pool import SearchPool
from crywolf.results.arrays import Bools, Floats, Ints

_BACKGROUND, _ENOUGH = 200, 10
"""The most unread items that stand in for negatives; and the labels of each class that any model
should be able to fit. Judgements."""


def check_model(model: Any) -> None:
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if model is not None and (isinstance(model, type) or not (scores and hasattr(model, "fit"))):
        raise CrywolfError(
            f"The model {model!r} cannot rank items.",
            "Give a scikit-learn classifier with predict_proba or decision_function, such as "
            "LogisticRegression().",
        )


def scores(
    pool: SearchPool, model: Any, rows: Ints, labels: Bools, *, seed: int, balanced: bool = False
) -> Floats | None:
    """A score for each item, or None while there is nothing to learn from.

    With `balanced`, a score above zero means that the item is more likely positive than not.
    """
    from crywolf.jobs.search.views import Lesson

    if model is not None and (own := _own_scores(pool, model, rows, labels, seed)) is not None:
        return own
    rng = np.random.default_rng([seed, len(rows)])
    unread = np.ones(len(pool), dtype=bool)
    unread[rows] = False
    # Nearly every unread item is negative, and a fresh few show the model what is ordinary.
    rest = np.flatnonzero(unread)
    ordinary = rng.choice(rest, min(_BACKGROUND, -(-len(rest) // 8)), replace=False)
    sides = [rng.permutation(rows[side]) for side in (labels, ~labels)]
    if not len(rest):
        return None
    found = []
    for view in pool.views:
        yes, no = (side[: view.most_rows] for side in sides)
        taught = np.concatenate([yes, no, ordinary])
        each = view.scores(Lesson(taught, np.arange(len(taught)) < len(yes), balanced))
        found += [] if each is None else [each]
    if not found:
        return None
    if balanced:
        mean: Floats = np.mean(found, axis=0)
        return mean
    # An item need stand out in one view only: no view is the best on every pool.
    best: Floats = np.max([(s - s[rest].mean()) / (s[rest].std() or 1) for s in found], axis=0)
    return best


def _own_scores(
    pool: SearchPool, model: Any, rows: Ints, labels: Bools, seed: int
) -> Floats | None:
    from sklearn.base import clone

    if not (fewest := min(labels.sum(), (~labels).sum())):
        return None
    fresh = clone(model)
    unseeded = (
        k for k, v in fresh.get_params().items() if k.endswith("random_state") and v is None
    )
    fresh.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    reads_texts = pool.texts and hasattr(getattr(fresh, "steps", [[None]])[0][-1], "build_analyzer")
    inputs = np.array(pool.texts, dtype=object) if reads_texts else pool.matrix
    try:
        fresh.fit(inputs[rows], labels.astype(int))
        if hasattr(fresh, "decision_function"):
            return np.asarray(fresh.decision_function(inputs), dtype=float)
        return np.asarray(fresh.predict_proba(inputs)[:, 1] - 0.5, dtype=float)
    except (ValueError, TypeError) as error:
        if fewest < _ENOUGH and isinstance(error, ValueError):  # Too few for folds or neighbours.
            return None
        raise CrywolfError(
            f"Your model failed on {len(rows):,} labels: {error}",
            "Texts reach it as a sparse matrix, or as they are if it starts with a vectorizer.",
        ) from error
