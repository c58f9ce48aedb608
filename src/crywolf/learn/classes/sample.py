"""The sample that classes are modelled on, and how well they can be told apart in it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.feature_selection import f_classif
from sklearn.utils.extmath import randomized_svd

from crywolf.learn.classes.mixture import Mixture, Prior, one_hot
from crywolf.learn.models import FOLDS, assign_folds
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import proportion

MOST_DIRECTIONS = 64
SAMPLE = 40_000
_FARTHEST = 10
_MOST_CELLS = 20_000_000


def sample_of(labels: Ints, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Shuffled rows, up to the same number from each class, and how many items each stands for."""
    sizes = np.bincount(labels + 1)
    most = SAMPLE // np.count_nonzero(sizes)
    drawn = [
        random.choice(np.flatnonzero(labels == code - 1), min(size, most), replace=False)
        for code, size in enumerate(sizes)
    ]
    rows = random.permutation(np.concatenate(drawn))
    return rows, np.maximum(sizes / most, 1)[labels[rows] + 1]


@dataclass(frozen=True)
class Space:
    """Some `columns` of the features, centred and scaled, then any principal `axes` of them all.

    `binary` marks the directions that take only two values.
    """

    columns: Ints
    centre: Floats
    spread: Floats
    binary: Bools
    axes: Floats | None = None

    @classmethod
    def of(cls, matrix: Any, labels: Ints) -> "Space":
        """The space for a shuffled sample. Constant columns are left out."""
        axes: Floats | None = None
        if sparse.issparse(matrix):
            none = np.empty(0)
            axes = _principal_axes(matrix, MOST_DIRECTIONS)
            return cls(none.astype(int), none, none, np.zeros(axes.shape[1], bool), axes)
        columns = np.flatnonzero(np.ptp(matrix, axis=0) > 0)
        if len(columns) > MOST_DIRECTIONS:
            columns = columns[_telling(matrix[:, columns], labels)[: MOST_DIRECTIONS // 2]]
            axes = _principal_axes(matrix[: _MOST_CELLS // matrix.shape[1]], MOST_DIRECTIONS // 2)
        kept = matrix[:, columns]
        low, high = kept.min(axis=0), kept.max(axis=0)
        binary = ((kept == low) | (kept == high)).all(axis=0)
        # Scaled by its deviation, a rare flag would outweigh every other feature.
        spread = np.where(binary, (high - low) / 2, _robust_spread(kept))
        binary = np.append(binary, np.zeros(0 if axes is None else axes.shape[1], bool))
        return cls(columns, np.median(kept, axis=0), spread, binary, axes)

    def points(self, matrix: Any) -> Floats:
        """Rows of the features as points in this space."""
        if self.axes is not None and not len(self.columns):
            return np.asarray(matrix @ self.axes)
        scaled = ((matrix[:, self.columns] - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)
        return np.asarray(scaled if self.axes is None else np.hstack([scaled, matrix @ self.axes]))


def _robust_spread(columns: Floats) -> Floats:
    """A deviation that a few wild cells cannot inflate."""
    low = np.quantile(columns, 0.005, axis=0, method="higher")
    high = np.quantile(columns, 0.995, axis=0, method="lower")
    trimmed = columns.clip(low, high).std(axis=0)
    return np.asarray(np.where(high > low, trimmed, columns.std(axis=0)))


def _telling(matrix: Floats, labels: Ints) -> Ints:
    """The columns that differ between classes by an F test, strongest first.

    Without Bonferroni's correction, noise picked here would pass for signal later.
    """
    known = labels >= 0
    if not 1 < len(np.unique(labels[known])) < known.sum():
        return np.empty(0, int)
    with warnings.catch_warnings(action="ignore"):  # Of columns that vary within no class.
        ratios, p_values = f_classif(matrix[known], labels[known])
    return np.argsort(-ratios)[: np.count_nonzero(p_values < 0.01 / len(ratios))]


def _principal_axes(matrix: Any, most: int) -> Floats:
    """The main axes of variation, scaled so that the average one has variance 1."""
    centred: Any = matrix if sparse.issparse(matrix) else matrix - matrix.mean(axis=0)
    _, strengths, rows = randomized_svd(centred, most, n_iter=3, random_state=0)
    axes = rows[strengths > 1e-3 * strengths.max()].T
    variances = (centred @ axes).var(axis=0)
    varying = variances > 1e-10
    return np.asarray(axes[:, varying] / np.sqrt(variances.mean() or 1), dtype=float)


_NEIGHBOURS = 10
_MOST_COMPARED = 1_000


@dataclass(frozen=True)
class Sample:
    """Shuffled points. `labels` are the old classes or -1; `units` are the independent groups."""

    points: Floats
    labels: Ints
    weights: Floats
    units: Ints
    binary: Bools

    @cached_property
    def folds(self) -> Ints:
        return assign_folds(self.labels + 1, self.units, seed=0)

    def held_out(self, parts: Ints) -> Floats:
        """Each point's log density in each of the `parts`, as fitted to the other folds."""
        shares = one_hot(parts, int(parts.max()) + 1)
        found = np.zeros(shares.shape)
        for fold in range(FOLDS):
            judged = self.folds == fold
            seen = ~judged & (parts >= 0)
            if seen.any():
                prior = Prior.for_telling_apart(self.points[seen], parts[seen], self.binary)
                mixture = Mixture.fit(self.points[seen], shares[seen], prior, self.weights[seen])
                found[judged] = mixture.log_densities(mixture.distances(self.points[judged]))
        return found

    def size(self, among: Bools) -> int:
        """The number of independent units `among` some of the sample."""
        return len(np.unique(self.units[among]))

    def accuracy(self, right: Bools, among: Bools, confidence: float) -> Estimate:
        """The share of items that are `right`, `among` some of the sample."""
        totals = np.bincount(self.units[among], self.weights[among])
        reason = "too few items have a label"
        if self.size(among) < FOLDS:
            return Estimate.undefined(reason)
        # Halved, because the folds' models share items, so that their errors go together.
        worth = totals.sum() ** 2 / np.square(totals).sum() / 2
        share = np.average(right[among], weights=self.weights[among])
        return proportion(share * worth, worth, confidence, if_none=reason)

    def doubt(self, first: Bools, second: Bools) -> float:
        """The standard error of the separation of two sets that do not differ."""
        return float(np.sqrt(sum(1 / self.size(s) for s in (first, second)) / 3))

    def local_separation(self, first: Bools, second: Bools) -> float:
        """Separation by nearest neighbours, which sees shapes that a bell curve cannot."""
        rows = np.concatenate([np.flatnonzero(s)[:_MOST_COMPARED] for s in (first, second)])
        points, units, side = self.points[rows], self.units[rows], second[rows]
        distances = np.square(points).sum(axis=1) - 2 * points @ points.T
        distances[units[:, None] == units] = np.inf
        count = min(_NEIGHBOURS, len(rows) - 1)
        votes = side[np.argpartition(distances, count - 1, axis=1)[:, :count]].mean(axis=1)
        return _separation(votes[~side], votes[side])


def by_class(densities: Floats, class_of: Ints, count: int) -> Floats:
    """Log densities of parts, summed into those of their classes."""
    return np.column_stack([logsumexp(densities[:, class_of == c], axis=1) for c in range(count)])


def separations(densities: Floats, codes: Ints) -> Floats:
    """For each pair: 0 if their items are ranked no better than by chance, 1 if always rightly."""
    count = densities.shape[1]
    own = [densities[codes == code] for code in range(count)]
    found = np.zeros((count, count))
    for a, b in combinations(range(count), 2):
        found[a, b] = found[b, a] = _separation(*(own[c][:, b] - own[c][:, a] for c in (a, b)))
    return found


def _separation(low: Floats, high: Floats) -> float:
    """Twice the area under the ROC curve, less 1."""
    ordered = np.sort(low)
    below = np.searchsorted(ordered, high, "left") + np.searchsorted(ordered, high, "right")
    return max(float(below.mean()) / len(low) - 1, 0.0)
