"""Each item's class probabilities from models that never saw it or its group."""

import numpy as np

from crywolf.data.features import Features
from crywolf.errors import CrywolfError
from crywolf.learn import number_learners, term_learners
from crywolf.learn.blend import Blend, some_rows
from crywolf.learn.features import encode
from crywolf.results.arrays import Floats, Ints

FOLDS = 5
_BLENDED_ROWS = 100_000


def out_of_fold(features: Features, labels: Ints, seed: int) -> Floats:
    """A row for each class and a column for each item, from a blend of several learners."""
    folds = assign_folds(labels, features.groups, seed)
    matrix = encode(features, letters=True)[0]
    if isinstance(matrix, np.ndarray):
        odds = number_learners.held_out(matrix, labels, folds, seed)
    else:
        odds = term_learners.held_out(matrix, labels, folds)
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
