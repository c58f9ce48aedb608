"""From probabilities and labels to suspicion. Probabilities have a row for each class."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from crywolf.learn.blend import Blend, some_rows
from crywolf.results.arrays import Floats, Ints

_FITTED_ROWS, _FEWEST_TO_FIT, _CELLS_AT_ONCE = 10_000, 200, 1 << 17
_FLOOR = 1e-6
_DOUBLING = 0.1
"""A one-way confusion of this share of a class doubles the odds of that mistake."""


@dataclass(frozen=True, kw_only=True)
class Judged:
    """The `odds` against each label, and the class `suggested` for it.

    `joint` counts items by likely class and by label. `agreement` is the share whose label is
    the suggested one. The model is `informed` if it predicts labels better than chance.
    """

    odds: Floats
    suggested: Ints
    joint: Floats
    agreement: float
    informed: bool


def better_order(values: Floats, labels: Ints, seed: int) -> Ints | None:
    """The class of each column of `values`, if another order fits beyond doubt."""
    rows = some_rows(len(labels), _FITTED_ROWS, seed)
    centred, labels = values[rows] - values[rows].mean(axis=0), labels[rows]
    size = values.shape[1]
    sums = np.array([np.bincount(labels, column, size) for column in centred.T]).T
    counts = np.bincount(labels, minlength=size)
    columns = linear_sum_assignment(sums + 1e-9 * np.eye(size), maximize=True)[1]
    every = np.arange(len(labels))
    gains = centred[every, columns[labels]] - centred[every, labels]
    moved = np.count_nonzero((columns != np.arange(size)) & (counts > 0))
    # The best of many orders gains something by luck. A handful of items can still be plain.
    luck = (2.5 + np.sqrt(moved * np.log(size))) * np.sqrt(gains @ gains)
    return columns.argsort() if gains.sum() > min(luck, 0.4 * len(labels)) else None


def memorised(values: Floats, labels: Ints) -> bool:
    first = slice(_FITTED_ROWS)
    if len(labels) < _FEWEST_TO_FIT or (values[first].argmax(axis=1) != labels[first]).any():
        return False
    return bool((values.argmax(axis=1) == labels).all())


def recalibrated(values: Floats, labels: Ints, seed: int) -> Floats:
    """A row for each class. A model that leans to one class would cast doubt on all the others."""
    size, classes = values.shape
    blend = Blend(np.ones(1, np.float32), np.zeros(classes, np.float32))
    if size >= _FEWEST_TO_FIT:
        rows = some_rows(size, _FITTED_ROWS, seed)
        blend = Blend.fitted(_log_odds(values[rows]), labels[rows])
    probabilities = np.empty((classes, size), dtype=np.float32)
    for lot in _lots(size, classes):
        probabilities[:, lot] = blend.probabilities(_log_odds(values[lot]))
    return probabilities


def judge(probabilities: Floats, labels: Ints) -> Judged:
    """The odds that each label is wrong, and how the classes are confused overall."""
    classes, size = probabilities.shape
    own = probabilities[labels, np.arange(size)]
    counts = np.bincount(labels, minlength=classes)
    usual = np.bincount(labels, own, classes) / np.maximum(counts, 1)
    bars = np.where(counts > 0, usual - _FLOOR, 0.5).astype(np.float32)[:, None]
    weights = _one_way_weights(probabilities, labels)
    odds, suggested = np.empty(size, np.float32), np.empty(size, np.intp)
    sure = np.empty(size, np.intp)
    for lot in _lots(size, classes):
        part, given = probabilities[:, lot], labels[lot]
        rivals = part * weights.take(given, axis=1)
        odds[lot] = rivals.sum(axis=0) / np.maximum(own[lot], 1e-30)
        best, rival = _largest(rivals)
        suggested[lot] = np.where(best > own[lot], rival, given)
        best, code = _largest(part * (part >= bars))
        doubted = np.where(best > own[lot], code, given)
        sure[lot] = np.where(best > 0, doubted, classes)
    tally = _tally(sure, labels, classes + 1)[:classes, :classes].astype(float)
    tally[np.diag_indices(classes)] += tally.sum(axis=0) == 0
    gains = np.log(np.maximum(own, 1e-30) * (size / np.maximum(counts, 1))[labels])
    return Judged(
        odds=odds,
        suggested=suggested,
        joint=tally * counts / tally.sum(axis=0),
        agreement=float(np.mean(suggested == labels)),
        informed=size < _FEWEST_TO_FIT or bool(gains.sum() > 2 * np.sqrt(gains @ gains)),
    )


def worst_first(odds: Floats) -> Ints:
    """Positions by falling odds, and ties by position: one sort of whole numbers does both."""
    keys = (~odds.view(np.uint32)).astype(np.uint64) << np.uint64(32)
    keys |= np.arange(len(odds), dtype=np.uint64)
    keys.sort()
    return keys.astype(np.uint32)


def _one_way_weights(probabilities: Floats, labels: Ints) -> Floats:
    """How much each class counts against each label.

    Hard items are confused both ways. Where clear items of one class keep getting another's label,
    and not the reverse, the model has learnt that mistake and so understates it.
    """
    classes = len(probabilities)
    rows = some_rows(len(labels), 10 * _FITTED_ROWS, 0)
    (best, guess), labels = _largest(probabilities[:, rows]), labels[rows]
    middles = np.zeros(classes)
    for code in np.unique(guess):
        middles[code] = np.median(best[guess == code])
    clear = best >= middles[guess]
    tally = _tally(guess[clear], labels[clear], classes)
    totals = tally.sum(axis=1, keepdims=True) + 1
    shares, variances = tally / totals, (tally + 1) / totals**2
    excess = np.maximum(0, shares - shares.T - 2 * np.sqrt(variances + variances.T))
    weights: Floats = ((1 + excess / _DOUBLING) * (1 - np.eye(classes))).astype(np.float32)
    return weights


def _largest(rows: Floats) -> tuple[Floats, Ints]:
    """Each column's largest value and its row. Several times faster than `argmax` down columns."""
    best = rows.max(axis=0)
    return best, ((rows == best) * np.arange(len(rows), dtype=np.int16)[:, None]).max(axis=0)


def _tally(rows: Ints, columns: Ints, size: int) -> Ints:
    cells = rows.astype(np.intp) * size + columns
    return np.bincount(cells, minlength=size * size).reshape(size, size)


def _log_odds(values: Floats) -> Floats:
    return np.log(values.T.astype(np.float32, order="C") + np.float32(_FLOOR))[None]


def _lots(size: int, classes: int) -> list[slice]:
    """Slices small enough to stay in the processor's cache."""
    step = max(1, _CELLS_AT_ONCE // classes)
    return [slice(start, start + step) for start in range(0, size, step)]
