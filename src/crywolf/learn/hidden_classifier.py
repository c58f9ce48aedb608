"""A classifier that has learnt from the hidden positives as well as from the found ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

from crywolf.learn import learners
from crywolf.learn.features import Encoder
from crywolf.results.arrays import Bools, Floats
from crywolf.tables.features import Features, is_table, read_features


@dataclass(frozen=True)
class Classifier:
    """Takes new items in the form that it learnt from. It can be pickled."""

    encoder: Encoder
    kinds: dict[str, str]
    model: Any

    @classmethod
    def trained(cls, features: Features, chance: Floats, seed: int) -> Self:
        """Each item counts as positive by its `chance`, and as negative for the rest."""
        matrix, encoder = learners.encoded(features)
        if sparse.issparse(matrix):
            weights = np.r_[chance, 1 - chance]
            rows = np.flatnonzero(weights > 0.01)
            with learners.quietly():
                model = learners.sparse_logistic(30, seed).fit(
                    matrix[rows % len(chance)], rows < len(chance), sample_weight=weights[rows]
                )
        else:
            sides = np.unique(chance > 0.5, return_inverse=True)[1]
            rows, kept = learners.even_sample(sides, 5 * learners.MOST_ROWS, seed)
            model = ExtraTreesRegressor(**learners.forest_options(matrix.shape[1], seed))
            model.fit(matrix[rows], chance[rows], sample_weight=1 / kept[sides[rows]])
        return cls(encoder, dict(features.kinds), model)

    def predict_proba(self, features: Any) -> Floats:
        """A row for each item: its probability of being negative, and of being positive."""
        new = read_features(features, use=self.kinds if is_table(features) else None)
        if not (new.kinds and self.kinds) and len(new.names) == len(self.encoder.names):
            new = replace(new, names=self.encoder.names)  # Without names, columns go by order.
        matrix = self.encoder.transform(new)
        if isinstance(self.model, ExtraTreesRegressor):
            chance = self.model.predict(matrix)
        else:
            chance = self.model.predict_proba(matrix)[:, 1]
        return np.column_stack([1 - chance, chance])

    def predict(self, features: Any) -> Bools:
        """Whether each item is more likely positive than not."""
        return self.predict_proba(features)[:, 1] >= 0.5
