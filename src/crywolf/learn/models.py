"""Each item's class probabilities from models that never saw it or its group."""

from typing import Any

import numpy as np

from crywolf.data.features import Features
from crywolf.errors import CrywolfError
from crywolf.learn import machines
from crywolf.learn.blend import Blend, some_rows
from crywolf.learn.features import encode
from crywolf.learn.forest import Forest
from crywolf.results.arrays import Bools, Floats, Ints

FOLDS = 5
_BLENDED_ROWS = 100_000


def out_of_fold(features: Features, labels: Ints, seed: int) -> Floats:
    """A row for each class and a column for each item, from a blend of several learners."""
    folds = assign_folds(labels, features.groups, seed)
    matrix = encode(features, letters=True)[0]
    if isinstance(matrix, np.ndarray):
        odds = _held_out_numbers(matrix, labels, folds, seed)
    else:
        odds = _held_out_terms(matrix, labels, folds)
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


_PLAIN_COST, _TELLING_COST = 3, 2


def _held_out_terms(matrix: Any, labels: Ints, folds: Ints) -> Floats:
    """Log-odds by learner, class and item, each from the other folds."""
    taught, count = folds != np.arange(folds.max() + 1)[:, None], int(labels.max()) + 1
    present = matrix.sign().T if matrix.data.min(initial=0) >= 0 else None
    holders = None if present is None else present @ taught.T.astype(np.float32)
    odds = np.zeros((1 if present is None else 2, count, len(labels)), dtype=np.float32)
    for code in range(count) if count > 2 else [1]:  # Of two classes, the second says it all.
        side = labels == code
        learners = [(machines.linear(matrix), _PLAIN_COST)]
        if present is not None:
            ratios = _telling(present, holders, taught & side)
            learners.append((machines.linear(matrix, ratios), _TELLING_COST))
        for own, (likeness, cost) in zip(odds, learners, strict=True):
            scores = machines.fit(likeness, side, cost * taught, machines.logistic)[1]
            own[code] = scores[folds, np.arange(len(labels))]
    return odds


def _telling(present: Any, holders: Any, members: Bools) -> Floats:
    """Each term's naive Bayes log-ratio in each fold, so that rare and telling ones count."""
    inside = present @ members.T.astype(np.float32)
    share = (inside.sum(axis=0) + 1) / (holders.sum(axis=0) + 2)
    rest = np.maximum(1 - share, 1e-6)
    ratios: Floats = np.log((inside / share + 4) / ((holders - inside) / rest + 4))
    return ratios


MOST_ROWS = 20_000
"""The most rows that a learner is trained on."""
_LANDMARKS, _ROWS_AT_ONCE = 300, 50_000
_LINEAR_COST, _KERNEL_COST = 1, 3


def _held_out_numbers(matrix: Floats, labels: Ints, folds: Ints, seed: int) -> Floats:
    """Log-odds by learner, class and item, each from the other folds.

    A class that a learner never saw is as unlikely as any that it did.
    """
    learners = _linear, _kernel, _forest
    odds = np.zeros((len(learners), labels.max() + 1, len(labels)), dtype=np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        seen, codes = np.unique(labels[~held], return_inverse=True)
        if len(seen) == 1:
            continue
        some, kept = even_sample(codes, MOST_ROWS, seed)
        rows, new = (
            matrix[at].astype(np.float32, "C") for at in (np.flatnonzero(~held)[some], held)
        )
        for own, learner in zip(odds, learners, strict=True):
            part = learner(rows, codes[some], new, seed) - np.log(kept)[:, None]
            own[:, held] = part.min(axis=0)
            own[np.ix_(seen, held)] = part
    return odds


def even_sample(labels: Ints, most: int, seed: int) -> tuple[Ints, Floats]:
    """About `most` rows, taking least from the largest classes, and each class's share kept."""
    counts = np.bincount(labels)
    ordered = np.sort(counts)
    caps = (most - (ordered.cumsum() - ordered)) / np.arange(len(counts), 0, -1)
    kept = np.minimum(1, caps.max() / counts) if len(labels) > most else np.ones(len(counts))
    draws = np.random.default_rng([seed, most]).random(len(labels))
    return np.flatnonzero(draws < kept[labels]), kept


def _regression(rows: Floats, labels: Ints, cost: float) -> tuple[Floats, Floats]:
    """The slopes and offsets of each class against the rest. Of two, the second says it all."""
    sides = labels == np.arange(labels.max() + 1)[:, None]
    fitted = sides if len(sides) > 2 else sides[1:]
    costs = np.full(fitted.shape, cost)
    weights = machines.fit(machines.linear(rows), fitted, costs, machines.logistic)[0]
    weights = weights if len(sides) > 2 else np.vstack([np.zeros_like(weights), weights])
    return weights @ rows, weights.sum(axis=1, keepdims=True)


def _linear(rows: Floats, labels: Ints, new: Floats, seed: int) -> Floats:
    slopes, offsets = _regression(rows, labels, _LINEAR_COST)
    return slopes @ new.T + offsets


def _kernel(rows: Floats, labels: Ints, new: Floats, seed: int) -> Floats:
    """Logistic regression on the nearness to landmarks, which are drawn from every class."""
    marks, gamma = rows[even_sample(labels, _LANDMARKS, seed)[0]], 0.5 / rows.shape[1]
    sizes, axes = np.linalg.eigh(machines.nearness(marks, marks, gamma))
    real = sizes > 1e-6 * sizes[-1]
    whitening = axes[:, real] / np.sqrt(sizes[real])
    near = machines.nearness(rows, marks, gamma) @ whitening
    slopes, offsets = _regression(near, labels, _KERNEL_COST)
    lots, weights = np.array_split(new, 1 + len(new) // _ROWS_AT_ONCE), slopes @ whitening.T
    return np.hstack([weights @ machines.nearness(marks, lot, gamma) + offsets for lot in lots])


def _forest(rows: Floats, labels: Ints, new: Floats, seed: int) -> Floats:
    shares = Forest.grown(rows, labels, np.random.default_rng(seed)).probabilities(new)
    odds: Floats = np.log(shares + 0.05 * np.bincount(labels) / len(labels))
    return odds.T
