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
from sklearn.tree import ExtraTreeClassifier

from crywolf.data.features import Features, is_table, read_features
from crywolf.errors import CrywolfError
from crywolf.learn.blend import Blend, some_rows
from crywolf.learn.features import Encoder, encode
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
_PASSES = 5
"""Of the dual solver. In benchmarks/noisy_suspects.py more gain nothing, and two lose."""
_FAINT = 0.2
"""Terms with a smaller log-count ratio fill most of a matrix, and hardly move the model."""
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


def sparse_regression(
    rows: Any, labels: Bools, c: float, weights: Floats | None = None, *, passes: int = _PASSES
) -> Any:
    """A fitted logistic regression. The dual solver is the fastest, but stalls on long rows."""
    short = rows.data @ rows.data < 10 * rows.shape[0]
    solver = (
        {"dual": True, "tol": 1, "max_iter": passes} if short else {"tol": 1e-3, "max_iter": 1000}
    )
    model = LogisticRegression(C=c, solver="liblinear", random_state=0, **solver)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(rows, labels, sample_weight=weights)


def _from_terms(matrix: Any, labels: Ints, folds: Ints) -> Floats:
    """Log-odds by model, class and item, for each class against the rest.

    The second model scales each term by its naive Bayes log-count ratio, so that rare and telling
    ones count (Wang and Manning, 2012). It needs counts, or other values that are never negative.
    """
    classes, counts = int(labels.max()) + 1, matrix.data.min(initial=0) >= 0
    odds = np.zeros((1 + counts, classes, len(labels)), dtype=np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        rows, new, taught = matrix[~held], matrix[held], labels[~held]
        holders = np.bincount(rows.indices, minlength=rows.shape[1])
        for code in range(classes) if classes > 2 else [1]:  # Of two, the second says it all.
            side = taught == code
            if side.all() or not side.any():
                odds[:, code, held] = np.log((side.sum() + 1) / ((~side).sum() + 1))
                continue
            odds[0, code, held] = sparse_regression(rows, side, _TERMS_C).decision_function(new)
            if counts:
                ratios = _log_count_ratios(rows[side], holders)
                telling = np.flatnonzero(np.abs(ratios) >= min(_FAINT, np.abs(ratios).max()))
                scaled, ratios = rows[:, telling], ratios[telling]
                scaled.data *= ratios.take(scaled.indices)
                model = sparse_regression(scaled, side, _NAIVE_BAYES_C)
                slopes = np.bincount(telling, ratios * model.coef_[0], len(holders))
                odds[1, code, held] = new @ slopes + model.intercept_
    return odds


def _log_count_ratios(members: Any, holders: Ints) -> Floats:
    """For each term, from a class's rows and the number of rows of any class that hold it."""
    inside = np.bincount(members.indices, minlength=len(holders))
    share = (inside.sum() + 1) / (holders.sum() + 2)
    ratios: Floats = np.log((inside / share + 4) / ((holders - inside) / (1 - share) + 4))
    return ratios.astype(np.float32)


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
    return sparse_regression(rows, labels, _SOFT_C, weights[some], passes=100)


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
