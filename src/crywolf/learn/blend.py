"""One or more models' log-odds, made into probabilities that fit the labels.

With one model this is temperature scaling with a bias for each class; with several, stacking. A
model has the same weight for every class, which scikit-learn's logistic regression cannot say.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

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
        each, weighted = np.empty((models + classes, len(labels))), np.empty_like(odds)

        def loss(point: Floats) -> tuple[float, Floats, Floats]:
            fitted = np.einsum("m,mci->ci", point[:models], odds, out=each[models:])
            fitted += point[models:, None]
            totals, moved = _softmax_in_place(fitted), point - start
            # The Hessian is the covariance, within each item, of what `observed` adds up.
            np.multiply(odds, fitted, out=weighted).sum(axis=1, out=each[:models])
            mixed, expected = weighted.sum(axis=2), each.sum(axis=1)
            own = weighted.reshape(models, -1) @ odds.reshape(models, -1).T
            hessian = np.block([[own, mixed], [mixed.T, np.diag(expected[models:])]])
            hessian += 2 * np.eye(len(point)) - each @ each.T
            value = totals.sum() - point @ observed + moved @ moved
            return float(value), expected - observed + 2 * moved, hessian

        best = _newton(loss, start, np.r_[np.full(models, 0.01), np.full(classes, -np.inf)])
        return cls(best[:models].astype(np.float32), best[models:].astype(np.float32))

    def probabilities(self, odds: Floats) -> Floats:
        """A row for each class and a column for each item."""
        mixed: Floats = np.einsum("m,mci->ci", self.weights, odds, order="C")
        mixed += self.offsets[:, None]
        _softmax_in_place(mixed)
        return mixed


def _newton(
    loss: Callable[[Floats], tuple[float, Floats, Floats]], point: Floats, least: Floats
) -> Floats:
    """Projected Newton with backtracking, for a loss that gives its value, gradient and Hessian.

    Importing scipy.optimize would take longer than all of "suspects, given probabilities" in
    benchmarks/speed/learning.py.
    """
    value, gradient, hessian = loss(point)
    for _ in range(100):
        free, step = (gradient <= 0) | (point > least), np.zeros(len(point))
        step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if -step @ gradient < 1e-4:
            break
        for share in 0.5 ** np.arange(30):
            if (there := loss(nearer := np.maximum(point + share * step, least)))[0] < value:
                break
        else:
            break
        point, (value, gradient, hessian) = nearer, there
    return point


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
