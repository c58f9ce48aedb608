"""One or more models' log-odds, made into probabilities that fit the labels.

With one model this is temperature scaling with a bias for each class; with several, stacking. A
model has the same weight for every class, which scikit-learn's logistic regression cannot say.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from crywolf.results.arrays import Floats, Ints


@dataclass(frozen=True)
class Blend:
    """A weight for each model and an offset for each class.

    Log-odds are indexed by model, class and item: sums over a few classes are fastest that way.
    """

    weights: Floats
    offsets: Floats

    @classmethod
    def fitted(cls, odds: Floats, labels: Ints) -> Self:
        """By maximum likelihood, pulled a little toward the plain mean of the models."""
        models, classes, _ = odds.shape
        odds = np.ascontiguousarray(odds, dtype=float)
        odds = odds - odds.mean(axis=1, keepdims=True)
        observed = np.r_[
            odds[:, labels, np.arange(len(labels))].sum(axis=1), np.bincount(labels, None, classes)
        ]
        start = np.r_[np.full(models, 1 / models), np.zeros(classes)]

        def loss(point: Floats) -> tuple[float, Floats]:
            fitted = np.tensordot(point[:models], odds, 1) + point[models:, None]
            totals, moved = _softmax_in_place(fitted), point - start
            expected = np.r_[odds.reshape(models, -1) @ fitted.ravel(), fitted.sum(axis=1)]
            value = totals.sum() - point @ observed + moved @ moved
            return float(value), expected - observed + 2 * moved

        bounds = [(0.01, None)] * models + [(None, None)] * classes
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
        return cls(best[:models].astype(np.float32), best[models:].astype(np.float32))

    def probabilities(self, odds: Floats) -> Floats:
        """A row for each class and a column for each item."""
        mixed: Floats = np.einsum("m,mci->ci", self.weights, odds, order="C")
        mixed += self.offsets[:, None]
        _softmax_in_place(mixed)
        return mixed


def _softmax_in_place(odds: Floats) -> Floats:
    """Turn each column into probabilities, and give the log of what it was divided by."""
    top = odds.max(axis=0)
    odds -= top
    totals = np.exp(odds, out=odds).sum(axis=0)
    odds /= totals
    logs: Floats = top + np.log(totals)
    return logs


def some_rows(size: int, most: int, seed: int) -> Ints:
    """At most `most` positions, drawn at random and in order."""
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(seed).choice(size, most, replace=False))
