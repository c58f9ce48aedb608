"""One or more models' log-odds, made into probabilities that fit the labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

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
        given = np.arange(classes)[:, None] == labels
        start = np.r_[np.full(models, 1 / models), np.zeros(classes)]

        def loss(point: Floats) -> tuple[float, Floats]:
            mixed = np.tensordot(point[:models], odds, 1) + point[models:, None]
            logs = log_softmax(mixed, axis=0)
            errors, moved = np.exp(logs) - given, point - start
            slope = np.r_[np.tensordot(odds, errors, 2), errors.sum(axis=1)]
            return float(moved @ moved - logs[given].sum()), slope + 2 * moved

        limits = [(0.01, np.inf)] * models + [(-np.inf, np.inf)] * classes
        best = minimize(loss, start, jac=True, bounds=limits, tol=1e-6).x
        return cls(best[:models].astype(np.float32), best[models:].astype(np.float32))

    def probabilities(self, odds: Floats) -> Floats:
        """A row for each class and a column for each item."""
        mixed = np.einsum("m,mci->ci", self.weights, odds, order="C") + self.offsets[:, None]
        mixed -= mixed.max(axis=0)
        found: Floats = np.exp(mixed, out=mixed)
        found /= found.sum(axis=0)
        return found


def some_rows(size: int, most: int, seed: int) -> Ints:
    """At most `most` positions, drawn at random and in order."""
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(seed).choice(size, most, replace=False))
