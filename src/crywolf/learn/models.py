"""Each item's class probabilities from models that never saw it or its group.

Numbers get a linear model, a kernel model and a forest. Texts get two logistic regressions. Their
out-of-fold log-odds are then blended, which is stacking. benchmarks/noisy_suspects.py and
benchmarks/noisy_hidden.py judge the constants, and benchmarks/speed/learning.py the tolerances.

A `Classifier` learns from such probabilities, for new items. Importing this module imports
scikit-learn.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import maxabs_scale
from sklearn.tree import ExtraTreeClassifier
from threadpoolctl import threadpool_limits

from crywolf.data.features import Features, read_features
from crywolf.data.sources import is_table
from crywolf.errors import CrywolfError
from crywolf.learn.blend import Blend, some_rows
from crywolf.learn.features import FARTHEST, Encoder, encode
from crywolf.results.arrays import Bools, Floats, Ints

FOLDS = 5
MOST_ROWS = 20_000
"""The most rows of numbers that a model is trained on."""
LEAF = 3
"""A leaf has several items, so that no single wrong label decides one."""
_TREES = 50
_LANDMARKS = 300
"""The rows that stand for all others in the kernel."""
_LINEAR_C, _KERNEL_C, _TERMS_C, _NAIVE_BAYES_C = 1, 3, 3, 2
"""Each logistic regression's inverse penalty."""
_TOLERANCE, _MOST_STEPS = 0.05, 200
"""A sparse regression stops within this share of its best weights. Closer gains nothing."""
_BLENDED_ROWS, _ROWS_AT_ONCE = 100_000, 50_000


def out_of_fold(features: Features, labels: Ints, seed: int) -> Floats:
    """A row for each class and a column for each item."""
    if features.groups is not None and not features.groups.any():
        raise CrywolfError(
            "All of the items are in one group, so none can be judged by a model of the others.",
            "Check the group column, or leave it out.",
        )
    folds = assign_folds(labels, features.groups, seed)
    matrix = encode(features, letters=True)[0]
    with unchecked():
        if isinstance(matrix, np.ndarray):
            # NumPy and SciPy each bring BLAS threads, and on small fits they wait for each other.
            with threadpool_limits(1, "blas"):
                odds = _from_numbers(matrix, labels, folds, seed % 2**32)
        else:
            odds = _from_terms(matrix, labels, folds)
    rows = some_rows(len(labels), _BLENDED_ROWS, seed)
    return Blend.fitted(odds[:, :, rows], labels[rows]).probabilities(odds)


@contextmanager
def unchecked() -> Iterator[None]:
    """For input that crywolf has checked. It has its own words for rare classes."""
    with config_context(assume_finite=True, skip_parameter_validation=True):  # noqa: SIM117
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The (number of unique|least populated) class")
            yield


def assign_folds(labels: Ints, groups: Ints | None, seed: int) -> Ints:
    """A fold for each item. Groups stay whole, and are stratified by their rarest class.

    `StratifiedGroupKFold` would take longer than the models, since it tries each group in turn.
    """
    groups = np.arange(len(labels)) if groups is None else groups
    rarity = np.bincount(labels).argsort().argsort()[labels]
    strata = np.full(groups.max() + 1, rarity.max())
    np.minimum.at(strata, groups, rarity)
    if np.bincount(strata).max() < FOLDS:
        strata[:] = 0
    folds = np.zeros(len(strata), dtype=np.intp)
    if len(strata) > 1:
        splitter = StratifiedKFold(min(FOLDS, len(strata)), shuffle=True, random_state=seed % 2**32)
        with unchecked():
            for fold, (_, held) in enumerate(splitter.split(strata, strata)):
                folds[held] = fold
    return folds[groups]


def even_sample(labels: Ints, most: int, seed: int) -> tuple[Ints, Floats]:
    """About `most` rows, taking least from the largest classes, and each class's share kept."""
    counts = np.bincount(labels)
    ordered = np.sort(counts)
    caps = (most - (ordered.cumsum() - ordered)) / np.arange(len(counts), 0, -1)
    kept = np.minimum(1, caps.max() / counts) if len(labels) > most else np.ones(len(counts))
    draws = np.random.default_rng([seed, most]).random(len(labels))
    return np.flatnonzero(draws < kept[labels]), kept


def _from_terms(matrix: Any, labels: Ints, folds: Ints) -> Floats:
    """Log-odds by model, class and item, for each class against the rest.

    The second model scales each term by its naive Bayes log-count ratio, so that rare and telling
    ones count (Wang and Manning, 2012). It needs counts, or other values that are never negative.
    """
    if np.abs(matrix.data).max(initial=0) > FARTHEST:  # A user's matrix, in units of its own.
        matrix = (FARTHEST * maxabs_scale(matrix)).astype(np.float32)
    classes, models = int(labels.max()) + 1, 1 + int(matrix.data.min(initial=0) >= 0)
    taught = (folds[:, None] != np.arange(folds.max() + 1)).astype(np.float32)
    costs = np.hstack([c * taught for c in (_TERMS_C, _NAIVE_BAYES_C)[:models]])
    present = matrix.sign().T
    holders = present @ taught
    odds = np.zeros((models, classes, len(labels)), dtype=np.float32)
    for code in range(classes) if classes > 2 else [1]:  # Of two, the second says it all.
        side, scales = (labels == code)[:, None], [np.ones_like(holders)]
        if models == 2:
            scales.append(_log_count_ratios(present @ (taught * side), holders))
        scores = logistic_scores(matrix, np.hstack(scales), side, costs)
        odds[:, code] = scores.reshape(len(labels), models, -1)[np.arange(len(labels)), :, folds].T
    return odds


def _log_count_ratios(inside: Floats, holders: Floats) -> Floats:
    """By term and fold, from how many rows of the class hold it, and how many of any class."""
    share = (inside.sum(axis=0) + 1) / (holders.sum(axis=0) + 2)
    ratios: Floats = np.log((inside / share + 4) / ((holders - inside) / (1 - share + 1e-6) + 4))
    return ratios


def logistic_scores(matrix: Any, scales: Floats, labels: Bools, costs: Floats) -> Floats:
    """Each row's log-odds under several L2-penalised logistic regressions, a column for each.

    A model has its own `scales` for the matrix's columns, and `costs` for an error on each row. A
    row that costs nothing is out of sample. One product with the matrix serves every model, which
    makes this faster than scikit-learn: see "fitting folds" in benchmarks/speed/learning.py.

    The method is Polak-Ribiere conjugate gradients. A vector is held as a pair: a weight for each
    row, and the scores that those weights give. The columns are centred, which halves the steps.
    """
    squares, costs, size = np.square(scales), costs.astype(np.float32), len(labels)
    prior = np.log(((costs * labels).sum(axis=0) + 1) / ((costs * ~labels).sum(axis=0) + 1))
    # The square of a constant column: it frees the intercept, without slowing the rest.
    intercept = (0.002 + 100 / size) * max(1, matrix.data @ matrix.data / size)
    model, way, last = np.zeros((3, 2, *costs.shape), dtype=np.float32)
    for _ in range(_MOST_STEPS):
        weights = costs * (labels - _sigmoid(prior + model[1])) - model[0]
        scores = matrix @ (matrix.T @ (weights - weights.mean(axis=0)) * squares)
        scores += weights.sum(axis=0) * intercept - scores.mean(axis=0)
        fall = np.array([weights, scores])
        # The penalty makes the gradient's length a bound on the distance from the best model.
        if (_dots(*fall) <= _TOLERANCE**2 * _dots(*model) + 1e-6).all():
            break
        turn = _dots(weights - last[0], scores) / np.where(_dots(*last) > 0, _dots(*last), np.inf)
        way, last = fall + turn.clip(0) * way, fall
        for _ in range(2):  # Newton's steps along the way, damped so that none overshoots.
            chances = _sigmoid(prior + model[1])
            slope = _dots(costs * (labels - chances) - model[0], way[1])
            curvature = _dots(costs * chances * (1 - chances) * way[1] + way[0], way[1])
            step = slope / np.maximum(curvature, 1e-20)
            model += way * (step / np.sqrt(1 + step**2 * _dots(way[1], way[1]) / size))
    odds: Floats = prior + model[1]
    return odds


def _sigmoid(odds: Floats) -> Floats:
    """Several times faster than scipy's `expit`."""
    chances: Floats = 0.5 + 0.5 * np.tanh(0.5 * odds)
    return chances


def _dots(first: Floats, second: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->j", first, second)
    return dots


def _from_numbers(matrix: Floats, labels: Ints, folds: Ints, seed: int) -> Floats:
    """Log-odds by model, class and item. A class that a model never saw is as unlikely as any."""
    models = _linear, _kernel, _forest
    odds = np.zeros((len(models), labels.max() + 1, len(labels)), dtype=np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        seen, codes = np.unique(labels[~held], return_inverse=True)
        if len(seen) == 1:
            continue
        some, kept = even_sample(codes, MOST_ROWS, seed)
        rows, new = (
            matrix[at].astype(np.float32, "C") for at in (np.flatnonzero(~held)[some], held)
        )
        for own, model in zip(odds, models, strict=True):
            part = (model(rows, codes[some], new, seed) - np.log(kept)).T
            own[:, held] = part.min(axis=0)
            own[np.ix_(seen, held)] = part
    return odds


def _regression(rows: Floats, labels: Ints, c: float) -> Any:
    return LogisticRegression(C=c, tol=1 / len(rows), max_iter=1000).fit(rows, labels)


def _by_class(odds: Floats) -> Floats:
    return odds if odds.ndim == 2 else np.column_stack([np.zeros_like(odds), odds])


def _linear(rows: Floats, labels: Ints, new: Floats, seed: int) -> Floats:
    return _by_class(_regression(rows, labels, _LINEAR_C).decision_function(new))


def _kernel(rows: Floats, labels: Ints, new: Floats, seed: int) -> Floats:
    """Logistic regression with a Gaussian kernel, on landmarks drawn from every class."""
    marks = rows[even_sample(labels, _LANDMARKS, seed)[0]]
    kernel = Nystroem(gamma=0.5 / rows.shape[1], n_components=len(marks), random_state=0).fit(marks)
    model = _regression(kernel.transform(rows), labels, _KERNEL_C)
    lots = np.array_split(new, 1 + len(new) // _ROWS_AT_ONCE)
    return np.vstack([_by_class(model.decision_function(kernel.transform(lot))) for lot in lots])


def _forest(rows: Floats, labels: Ints, new: Floats, seed: int) -> Floats:
    """Extremely randomised trees. `ExtraTreesClassifier` adds half as much time on small tables."""
    width = rows.shape[1]
    tried = max(1, width // 3) if width < 60 else "sqrt"
    random = np.random.RandomState(seed)
    tree = ExtraTreeClassifier(min_samples_leaf=LEAF, max_features=tried, random_state=random)
    shares = sum(
        tree.fit(rows, labels, check_input=False).predict_proba(new, check_input=False)
        for _ in range(_TREES)
    )
    odds: Floats = np.log(shares / _TREES + 0.05 * np.bincount(labels) / len(labels))
    return odds


_TRIED_COLUMNS, _SOFT_C = 20, 30
"""The forest's columns per cut, and the inverse penalty: see benchmarks/noisy_hidden.py."""


def _soft_regression(matrix: Any, chance: Floats) -> Any:
    """Each row is taught as a positive and as a negative, weighted by the chance of each."""
    weights = np.r_[chance, 1 - chance]
    some = np.flatnonzero(weights > 0.01)
    rows, labels = matrix[some % len(chance)], some < len(chance)
    short = rows.data @ rows.data < 10 * rows.shape[0]  # The faster dual solver stalls on others.
    solver = {"dual": True, "tol": 1} if short else {"tol": 1e-3, "max_iter": 1000}
    model = LogisticRegression(C=_SOFT_C, solver="liblinear", random_state=0, **solver)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(rows, labels, sample_weight=weights[some])


def _soft_forest(matrix: Floats, chance: Floats, seed: int) -> Any:
    sides = np.unique(chance > 0.5, return_inverse=True)[1]
    rows, kept = even_sample(sides, 5 * MOST_ROWS, seed)
    tried = min(matrix.shape[1], _TRIED_COLUMNS)
    model = ExtraTreesRegressor(50, min_samples_leaf=LEAF, max_features=tried, random_state=seed)
    return model.fit(matrix[rows], chance[rows], sample_weight=1 / kept[sides[rows]])


@dataclass(frozen=True)
class Classifier:
    """Takes new items in the form that it learnt from. It can be pickled."""

    encoder: Encoder
    kinds: dict[str, str]
    model: Any
    threshold: float

    @classmethod
    def trained(cls, features: Features, chance: Floats, seed: int) -> Self:
        """Each item counts as positive by its `chance`, and as negative for the rest."""
        matrix, encoder = encode(features, letters=True)
        dense = isinstance(matrix, np.ndarray)
        model = (
            _soft_forest(matrix, chance, seed % 2**32)
            if dense
            else _soft_regression(matrix, chance)
        )
        return cls(encoder, dict(features.kinds), model, _best_threshold(chance))

    def predict_proba(self, features: Any) -> Floats:
        """A row for each item: its probability of being negative, and of being positive."""
        new = read_features(features, use=self.kinds if is_table(features) else None)
        if not (new.kinds and self.kinds) and len(new.names) == len(self.encoder.names):
            new = replace(new, names=self.encoder.names)  # Without names, columns go by order.
        rows = self.encoder.transform(new)
        forest = isinstance(self.model, ExtraTreesRegressor)
        chance = self.model.predict(rows) if forest else self.model.predict_proba(rows)[:, 1]
        return np.column_stack([1 - chance, chance])

    def predict(self, features: Any) -> Bools:
        """Whether each item reaches `threshold`, which is set for the best expected F1."""
        return self.predict_proba(features)[:, 1] >= self.threshold


def _best_threshold(chance: Floats) -> float:
    """Acting on an item raises F1 when its probability is above half of the best F1."""
    hits = np.sort(chance)[::-1].cumsum()
    return float(np.max(hits / (np.arange(1, len(hits) + 1) + hits[-1])))
