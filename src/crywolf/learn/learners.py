"""The learners that judge labels. They err in different ways, so their blend beats each."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

from crywolf.learn.features import encode
from crywolf.results.arrays import Floats, Ints
from crywolf.tables.features import Features

Matrix = Any
Learner = Callable[[Matrix, Ints, Matrix, int], Floats]
"""From rows, their classes, new rows and a seed: log-odds with a row for each class."""

MOST_ROWS = 20_000
"""The most rows that a learner of numbers is trained on."""
_MOST_LETTERS = 5_000_000
_LANDMARKS, _ROWS_AT_ONCE = 300, 50_000


def encoded(features: Features) -> tuple[Matrix, Any]:
    """`encode`, with runs of letters where the texts are few enough for them to be quick."""
    texts = features.texts
    short = texts is not None and int(texts.str.len_bytes().to_numpy().sum()) <= _MOST_LETTERS
    return encode(features, letters=short)


def learners_for(matrix: Matrix) -> list[Learner]:
    if not isinstance(matrix, np.ndarray):
        counts = matrix.data.min(initial=0) >= 0
        return [_terms, _telling_terms] if counts else [_terms]
    return [_thinned(each) for each in (_linear, _kernel, _forest)]


@contextmanager
def quietly() -> Iterator[None]:
    """A fit that stops early or has many classes is judged by what it predicts."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def sparse_logistic(strength: float, seed: int) -> Any:
    """Logistic regression for two classes, with the solver that is fastest on many terms."""
    return LogisticRegression(C=strength, solver="liblinear", dual=True, tol=0.1, random_state=seed)


def even_sample(labels: Ints, most: int, seed: int) -> tuple[Ints, Floats]:
    """About `most` rows, taking least from the largest classes, and each class's share kept."""
    counts = np.bincount(labels)
    ordered = np.sort(counts)
    caps = (most - (ordered.cumsum() - ordered)) / np.arange(len(counts), 0, -1)
    kept = np.minimum(1, caps.max() / counts) if len(labels) > most else np.ones(len(counts))
    draws = np.random.default_rng([seed, most]).random(len(labels))
    return np.flatnonzero(draws < kept[labels]), kept


def _thinned(learner: Learner) -> Learner:
    def on_a_sample(rows: Matrix, labels: Ints, new: Matrix, seed: int) -> Floats:
        some, kept = even_sample(labels, MOST_ROWS, seed)
        odds: Floats = learner(rows[some], labels[some], new, seed) - np.log(kept)[:, None]
        return odds

    return on_a_sample


def _by_class(odds: Floats) -> Floats:
    """Two classes come with the second's log-odds alone."""
    odds = np.atleast_2d(odds)
    return odds if len(odds) > 1 else np.vstack([np.zeros_like(odds), odds])


def _sides(labels: Ints) -> list[Any]:
    return [labels == code for code in (range(labels.max() + 1) if labels.max() > 1 else [1])]


def _terms(rows: Matrix, labels: Ints, new: Matrix, seed: int) -> Floats:
    fits = (sparse_logistic(3, seed).fit(rows, side) for side in _sides(labels))
    return _by_class(np.array([fit.decision_function(new) for fit in fits]))


def _telling_terms(rows: Matrix, labels: Ints, new: Matrix, seed: int) -> Floats:
    """Each term scaled by its naive Bayes log-ratio, so that rare and telling ones count."""
    present, odds = rows.sign().T, []
    everywhere = present @ np.ones(len(labels))
    for side in _sides(labels):
        inside = present @ side.astype(float)
        share = (inside.sum() + 1) / (everywhere.sum() + 2)
        ratios = np.log((inside / share + 4) / ((everywhere - inside) / (1 - share) + 4))
        scaled = rows.copy()
        scaled.data *= ratios[scaled.indices]
        fit = sparse_logistic(2, seed).fit(scaled, side)
        odds.append(new @ (fit.coef_[0] * ratios) + fit.intercept_[0])
    return _by_class(np.array(odds))


def _linear(rows: Matrix, labels: Ints, new: Matrix, seed: int) -> Floats:
    fit = LogisticRegression(max_iter=60, tol=1e-3).fit(rows, labels)
    return _by_class(fit.decision_function(new).T)


def _kernel(rows: Matrix, labels: Ints, new: Matrix, seed: int) -> Floats:
    """Logistic regression on the nearness to landmarks, which are drawn from every class."""
    marks = rows[even_sample(labels, _LANDMARKS, seed)[0]].astype(np.float32)
    nearness = Nystroem(n_components=len(marks), gamma=0.5 / rows.shape[1], random_state=seed)
    near = nearness.fit(marks).transform
    fit = LogisticRegression(C=3, max_iter=60, tol=1e-3).fit(near(rows.astype(np.float32)), labels)
    lots = np.array_split(new.astype(np.float32), 1 + len(new) // _ROWS_AT_ONCE)
    return _by_class(np.concatenate([fit.decision_function(near(lot)) for lot in lots]).T)


def _forest(rows: Matrix, labels: Ints, new: Matrix, seed: int) -> Floats:
    """Leaves of several items, so that no single wrong label decides one."""
    tried = 0.33 if rows.shape[1] < 60 else "sqrt"
    fit = ExtraTreesClassifier(50, min_samples_leaf=3, max_features=tried, random_state=seed)
    fit.fit(rows, labels)
    odds: Floats = np.log(fit.predict_proba(new) + 0.05 * np.bincount(labels) / len(labels))
    return odds.T
