"""How classes are modelled, on which sample, and how well they can be told apart in it.

The model is a mixture of Student t distributions, whose covariances shrink toward that of a typical
class. scikit-learn's mixtures have neither heavy tails nor items that are held in place, and split
merged classes worse: see benchmarks/classes.py.
"""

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

from crywolf.learn.features import FARTHEST
from crywolf.learn.models import FOLDS, assign_folds
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import proportion
from crywolf.stats.ranks import auc

DEGREES_OF_FREEDOM = 10
"""Of Student's t. With normal tails, a few outliers would claim a component of their own."""


@dataclass(frozen=True)
class Prior:
    """A component's covariance is `shrinkage` parts `typical`, more if it is small, plus `blur`."""

    typical: Floats
    blur: Floats
    shrinkage: float

    @classmethod
    def for_clusters(cls, points: Floats, labels: Ints, binary: Bools) -> "Prior":
        """Flags are blurred, since each would otherwise divide any class perfectly."""
        typical = _pooled(points, labels) + np.diag(0.03 + 0.5 * binary)
        return cls(typical, np.diag(0.01 + 0.5 * binary), 0.5)

    @classmethod
    def for_telling_apart(cls, points: Floats, labels: Ints, binary: Bools) -> "Prior":
        """Little smoothing, so that fine differences between classes count."""
        return cls(_pooled(points, labels), np.diag(0.001 + 0.1 * binary), 0.2)

    def covariance(self, scatter: Floats, size: float) -> Floats:
        own = (1 - self.shrinkage) * size / (size + 2 * len(scatter))
        return own * scatter + (1 - own) * self.typical + self.blur


def _pooled(points: Floats, labels: Ints) -> Floats:
    """The covariance within classes, or a sphere where too few items have one."""
    width = points.shape[1]
    scatter, freedom = np.zeros((width, width)), 0
    for code in np.unique(labels[labels >= 0]):
        centred = points[labels == code] - points[labels == code].mean(axis=0)
        scatter += centred.T @ centred
        freedom += len(centred) - 1
    size = np.trace(scatter) / (freedom * width) if freedom else 0.5
    return np.asarray((scatter + width / 4 * size * np.eye(width)) / (freedom + width / 4))


@dataclass(frozen=True)
class Mixture:
    """For each component: its mean, its whitening matrix, and the log of its density there."""

    means: Floats
    whiteners: Floats
    log_constants: Floats

    @classmethod
    def fit(
        cls,
        points: Floats,
        shares: Floats,
        prior: Prior,
        weights: Floats | None = None,
        distances: Floats | None = None,
    ) -> "Mixture":
        """The M step. `shares` has a column for each component; an empty one gets no items.

        `weights` say how many items a point stands for. `distances` are from the last step, and
        make far points count for less.
        """
        width = points.shape[1]
        means, whiteners = [], []
        for component, share in enumerate(shares.T):
            rows = np.flatnonzero(share > 1e-4)
            own, pull = points[rows], share[rows].astype(float)
            size = pull.sum()
            if weights is not None:
                pull *= weights[rows]
            if distances is not None:
                pull /= DEGREES_OF_FREEDOM + distances[rows, component]
            pull /= pull.sum()
            means.append(pull @ own)
            own -= means[-1]
            root = np.linalg.cholesky(prior.covariance((own.T * pull) @ own, size))
            whiteners.append(np.linalg.inv(root).T)
        sizes = shares.sum(axis=0) if weights is None else weights @ shares
        volumes = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
        log_constants = volumes + np.log(np.maximum(sizes / sizes.sum(), 1e-300))
        return cls(np.reshape(means, (-1, width)), np.array(whiteners), log_constants)

    def distances(self, points: Floats) -> Floats:
        """Each point's squared Mahalanobis distance from each component."""
        found = np.empty((len(self.means), len(points)))
        for row, mean, whitener in zip(found, self.means, self.whiteners, strict=True):
            offsets = (points - mean) @ whitener
            np.einsum("ij,ij->i", offsets, offsets, out=row)
        return found.T

    def log_densities(self, distances: Floats) -> Floats:
        """Times each component's size, and up to a constant."""
        power = (DEGREES_OF_FREEDOM + self.means.shape[1]) / 2
        return np.asarray(self.log_constants - power * np.log1p(distances / DEGREES_OF_FREEDOM))


def one_hot(codes: Ints, count: int) -> Floats:
    """A row for each code, with a 1 in its column. The code -1 gives all zeros."""
    return np.asarray(codes[:, None] == np.arange(count), dtype=float)


MOST_DIRECTIONS = 64
SAMPLE = 40_000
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
        scaled = ((matrix[:, self.columns] - self.centre) / self.spread).clip(-FARTHEST, FARTHEST)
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
    """Twice the area under the ROC curve, less 1: Somers' D."""
    return max(2 * auc(low, high) - 1, 0.0)
