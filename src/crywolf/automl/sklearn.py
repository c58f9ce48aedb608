"""A scorer for scikit-learn's searches, and a classifier whose threshold is certified."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
    RandomizedSearchCV,
    StratifiedShuffleSplit,
    check_cv,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from crywolf.automl.fitted import Overlap, require_natural_classes, sampling_weights, scores, unseen
from crywolf.automl.objective import positive_columns, positive_scores
from crywolf.data.arrays import flat, floats, require_one_index
from crywolf.data.scores.reading import read_labelled
from crywolf.errors import CrywolfError, listing
from crywolf.metrics.bounded import Target
from crywolf.metrics.bounded_f1 import bounded_f1
from crywolf.metrics.goal import Goal
from crywolf.metrics.threshold import threshold
from crywolf.results.arrays import Floats, Ints


def scorer(
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    positive: Any = None,
    kind: Literal["scores", "decisions"] = "scores",
) -> Any:
    """A `scoring` that judges a model at its best threshold, or judges its own `predict`.

    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> scorer(precision=0.9, recall=0.9)(LogisticRegression().fit(X, y), X, y) >= 1
    True
    """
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


class UncertifiedWarning(UserWarning):
    """Predictions were made at a threshold that carries no promise."""


class CertifiedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit `estimator` on some of the items, and certify a threshold for it on the rest.

    The model is not refitted afterwards, since the promise is about the model that was tested.

    It passes scikit-learn's estimator checks with `positive=max, uncertified="warn"`. The defaults
    refuse some, which would mean guessing the positive class or predicting with no promise.

    Args:
        estimator: A classifier of two classes. One in a `FrozenEstimator` is not fitted, and all
            the items certify it.
        precision: The floor on precision. Give it, `recall` or both, as for `threshold`.
        positive: The positive class, or a function that picks it from the classes, such as `max`.
        cv: The share of items, or of groups, to hold out; or a splitter, whose last split is used.
        uncertified: What predicting does unless the goal is met: "raise" an error, or "warn" and
            use the threshold that came closest.
        random_sample: Vouch that the items were neither resampled nor reweighted, where repeated
            rows, classes of equal size or heavier positives make it look so.

    Attributes:
        estimator_: The fitted model, whose `predict_proba` gives probabilities.
        decision_: The `Decision` on the held-out items.
        threshold_: The certified threshold on `score_samples`, or None.

    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> y = rng.random(2000) < 0.3
    >>> model = CertifiedClassifier(LogisticRegression(), precision=0.8)
    >>> model.fit(rng.normal(3 * y)[:, None], y).predict([[0], [3]]).tolist()
    [False, True]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        precision: float | None = None,
        recall: float | None = None,
        confidence: float = 0.95,
        positive: Any = None,
        cv: Any = 0.25,
        uncertified: Literal["raise", "warn"] = "raise",
        random_sample: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.precision = precision
        self.recall = recall
        self.confidence = confidence
        self.positive = positive
        self.cv = cv
        self.uncertified = uncertified
        self.random_sample = random_sample
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, seen: Any = None
    ) -> Self:
        """Train, then certify. `groups` stay on one side, and count as one in the certificate.

        They are not passed to the inner model. `sample_weight` weights the certificate, and the
        training if the model takes weights.

        With a `FrozenEstimator`, `seen` holds the features of the items that it learnt from, as for
        `rerank`. An empty list vouches that these are other items. Do not refit it afterwards.
        """
        self.__dict__.pop("decision_", None)  # A fit that fails must not leave an old certificate.
        require_one_index({"y": y, "sample_weight": sample_weight, "groups": groups})
        goal = Goal(self.precision, self.recall, self.confidence)
        if self.uncertified not in ("raise", "warn"):
            raise CrywolfError(
                f"uncertified cannot be {self.uncertified!r}.", "Choose 'raise' or 'warn'."
            )
        X, y = indexable(X, _two_classes(y))
        self.classes_ = np.unique(y)
        positive = self.positive(self.classes_) if callable(self.positive) else self.positive
        self._positive, self._columns = positive, positive_columns(y, positive)
        weight, groups = _checked(y, positive, sample_weight, groups)
        truth = self._columns[np.searchsorted(self.classes_, y)]
        self._require_seen(seen)
        copies = np.zeros(len(y), bool) if seen is None else unseen(X, seen).copies
        held: Ints
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_, held = self.estimator, np.arange(len(y))
        else:
            train, held = hold_out(self.cv, X, y, groups, self.random_state)
            self.estimator_ = _fitted(self.estimator, *_rows(train, X, y, weight))
            copies = copies[held] | Overlap.of(_safe_indexing(X, held), _rows(train, X)).copies
        if not np.array_equal(self.estimator_.classes_, self.classes_):
            raise CrywolfError(
                f"The model learnt the classes {listing(self.estimator_.classes_)}, but the labels "
                f"are {listing(self.classes_.tolist())}.",
                "Train it on items of both classes, named as they are here.",
            )
        certifying, notes = (weight, ()) if self.random_sample else sampling_weights(truth, weight)
        X, y, weight, groups = _rows(held, X, y, certifying, groups)
        found = scores(self.estimator_, X, positive=positive)
        decision = threshold(
            y,
            found,
            precision=goal.precision,
            recall=goal.recall,
            confidence=goal.confidence,
            positive=positive,
            sample_weight=weight,
            groups=groups,
        )
        if decision.threshold is not None and not self.random_sample:
            Overlap(copies).require_harmless(truth[held], found >= decision.threshold, goal, weight)
            require_natural_classes(truth, goal, weight)
        self.decision_ = replace(decision, notes=(*decision.notes, *notes))
        return self

    def _require_seen(self, seen: Any) -> None:
        """Any frozen part of the estimator may have learnt from these very items."""
        parts = self.estimator, *self.estimator.get_params().values()
        if seen is None and any(isinstance(part, FrozenEstimator) for part in parts):
            raise CrywolfError(
                "The model is frozen, and items that it learnt from would certify it falsely.",
                "Pass their features as fit(X, y, seen=X_train), or seen=[] if you are sure that "
                "these are other items.",
            )

    def score_samples(self, X: Any) -> Floats:
        """The scores that `threshold_` applies to: higher means more likely positive."""
        check_is_fitted(self)
        return scores(self.estimator_, X, positive=self._positive)

    def decision_function(self, X: Any) -> Floats:
        """The distance from the threshold, above zero exactly where `classes_[1]` is predicted."""
        found, cut = self.score_samples(X), self._cut()
        margins: Floats = found - np.nextafter(cut, -np.inf) if self._columns[1] else cut - found
        return margins

    def predict(self, X: Any) -> NDArray[Any]:
        """The positive class where `score >= threshold_`, and the other class elsewhere."""
        second = self.decision_function(X) > 0
        predicted: NDArray[Any] = self.classes_[second.astype(np.intp)]
        return predicted

    @property
    def threshold_(self) -> float | None:
        return self.decision_.threshold

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "decision_")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # The threshold serves the goal, not accuracy.
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _cut(self) -> float:
        if self.threshold_ is not None:
            return self.threshold_
        problem = " ".join(["No threshold is certified.", *self.decision_.sentences()])
        if self.uncertified == "raise" or self.decision_.closest is None:
            raise CrywolfError(
                problem,
                "Add labels, improve the model or lower the goal. To predict with no promise, "
                "pass uncertified='warn'.",
            )
        warnings.warn(problem, UncertifiedWarning, stacklevel=3)
        return self.decision_.closest


def _two_classes(y: Any) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(y, warn=True)
    check_classification_targets(labels)
    number = len(np.unique(labels))
    if number != 2:
        raise CrywolfError(
            f"Only binary classification is supported. The labels have {number} class(es).",
            "Fit on two classes, such as y == 'spam'.",
        )
    return labels


def _checked(y: Any, positive: Any, sample_weight: Any, groups: Any) -> tuple[Any, Any]:
    """The weights as numbers and the groups as codes, refused before any training if bad."""
    blank = np.zeros(len(y))
    if sample_weight is not None:
        read_labelled(y, blank, positive=positive, sample_weight=sample_weight)
        sample_weight = floats(flat(sample_weight, "sample_weight"), "sample_weight")
    return sample_weight, read_labelled(y, blank, positive=positive, groups=groups).groups


def _rows(rows: NDArray[Any], *tables: Any) -> list[Any]:
    return [None if table is None else _safe_indexing(table, rows) for table in tables]


def _fitted(estimator: Any, X: Any, y: Any, weight: Any) -> Any:
    model = clone(estimator)
    if weight is None:
        return model.fit(X, y)
    if keyword := _weight_keyword(model):
        return model.fit(X, y, **{keyword: weight})
    warnings.warn(
        f"{type(model).__name__} takes no sample_weight, so only the certificate is weighted.",
        stacklevel=3,
    )
    return model.fit(X, y)


def _weight_keyword(model: Any) -> str | None:
    """The name under which `model.fit` takes weights, if it does."""
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if get_config()["enable_metadata_routing"]:
        return next(iter(model.get_metadata_routing().consumes("fit", ["sample_weight"])), None)
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    if isinstance(model, GridSearchCV | RandomizedSearchCV):
        return _weight_keyword(model.estimator)
    return None


def hold_out(cv: Any, X: Any, y: Any, groups: Ints | None, random_state: Any) -> tuple[Ints, Ints]:
    """The last split of `cv`, which is the share to hold out or any splitter. No group is cut."""
    if isinstance(cv, Real):
        if not 0 < float(cv) < 1:
            raise CrywolfError(
                f"The share to hold out must be above 0 and below 1, not {cv!r}.",
                "To certify on a quarter of the items, write cv=0.25.",
            )
        splitter = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        cv = splitter(1, test_size=cv, random_state=random_state)
    try:
        *_, (train, held) = check_cv(cv, y, classifier=True).split(X, y, groups)
    except ValueError as error:
        raise CrywolfError(
            f"The items cannot be split. {error}",
            "Check cv, and that neither class has too few items or groups.",
        ) from error
    rows = np.arange(len(y))
    units = rows if groups is None else groups
    if np.isin(units[held], units[train]).any():
        raise CrywolfError(
            "cv puts the same items or groups on both sides, so the certificate would be false.",
            "Give a share such as cv=0.25, or a splitter that keeps each group on one side.",
        )
    return rows[train], np.unique(rows[held])
