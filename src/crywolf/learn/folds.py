"""Each item's class probabilities from models that never saw it or its group."""

import numpy as np

from crywolf.errors import CrywolfError
from crywolf.learn.blend import Blend, some_rows
from crywolf.learn.learners import Learner, Matrix, learners_for, quietly
from crywolf.results.arrays import Floats, Ints

FOLDS = 5
_BLENDED_ROWS = 100_000


def out_of_fold(matrix: Matrix, labels: Ints, groups: Ints | None, seed: int) -> Floats:
    """A row for each class and a column for each item, from a blend of several learners."""
    folds = assign_folds(labels, groups, seed)
    odds = np.array([_held_out(each, matrix, labels, folds, seed) for each in learners_for(matrix)])
    rows = some_rows(len(labels), _BLENDED_ROWS, seed)
    return Blend.fitted(odds[:, :, rows], labels[rows]).probabilities(odds)


def assign_folds(labels: Ints, groups: Ints | None, seed: int) -> Ints:
    """A fold for each item. Groups stay whole, and each class is spread over the folds."""
    groups = np.arange(len(labels)) if groups is None else groups
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise CrywolfError(
            "All of the items are in one group, so none can be judged by a model of the others.",
            "Check the group column, or leave it out.",
        )
    rarity = np.bincount(labels).argsort().argsort()[labels]
    rarest = np.full(len(sizes), rarity.max())
    np.minimum.at(rarest, groups, rarity)
    order = np.lexsort((np.random.default_rng([seed, FOLDS]).random(len(sizes)), -sizes, rarest))
    return (order.argsort() % FOLDS)[groups]


def _held_out(learner: Learner, matrix: Matrix, labels: Ints, folds: Ints, seed: int) -> Floats:
    """One learner's log-odds. A class that it never saw is as unlikely as any that it did."""
    odds = np.zeros((labels.max() + 1, len(labels)), dtype=np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        seen, codes = np.unique(labels[~held], return_inverse=True)
        if len(seen) > 1:
            with quietly():
                part = learner(matrix[~held], codes, matrix[held], seed)
            odds[:, held] = part.min(axis=0)
            odds[np.ix_(seen, held)] = part
    return odds
