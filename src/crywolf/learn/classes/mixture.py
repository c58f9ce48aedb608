"""A mixture of Student t distributions, whose covariances shrink toward that of a typical class.

scikit-learn's mixtures have neither heavy tails nor items that are held in place, and split merged
classes worse: see benchmarks/classes.py.
"""

from dataclasses import dataclass

import numpy as np

from crywolf.results.arrays import Bools, Floats, Ints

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
