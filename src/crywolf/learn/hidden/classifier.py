"""A classifier that has learnt from the hidden positives as well as from the found ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from crywolf.data.features import Features, is_table, read_features
from crywolf.learn.features import Encoder, encode
from crywolf.learn.models import LEAF, MOST_ROWS, even_sample, sparse_regression
from crywolf.results.arrays import Bools, Floats

_TRIED_COLUMNS, _C = 20, 30
"""The forest's columns per cut, and the inverse penalty: see benchmarks/noisy_hidden.py."""


def _regression(matrix: Any, chance: Floats) -> Any:
    """Each row is taught as a positive and as a negative, weighted by the chance of each."""
    weights = np.r_[chance, 1 - chance]
    some = np.flatnonzero(weights > 0.01)
    rows, labels = matrix[some % len(chance)], some < len(chance)
    return sparse_regression(rows, labels, _C, weights[some], passes=100)


def _forest(matrix: Floats, chance: Floats, seed: int) -> Any:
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
        model = _forest(matrix, chance, seed % 2**32) if dense else _regression(matrix, chance)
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
