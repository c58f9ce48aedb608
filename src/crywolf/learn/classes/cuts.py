"""The best way to cut a set of items in two, and how clear the gap is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from crywolf.learn.classes.mixture import Mixture, Prior, one_hot
from crywolf.results.arrays import Bools, Floats

NO_GAP = 2.65
"""The gap between the halves of one bell curve, in their standard deviations."""
_SEARCHED = 1_500
SMALLEST_SHARE = 0.05
_FEWEST = 10


@dataclass(frozen=True)
class Cut:
    """`second` marks one part. `gap` is 0 where there are too few items to measure it."""

    second: Bools
    gap: float


class Cutter:
    """Cuts sets of points, favouring the directions in which the known `centres` differ."""

    def __init__(self, prior: Prior, centres: Floats) -> None:
        self._prior = prior
        variances, axes = np.linalg.eigh(prior.typical)
        rounded = axes / np.sqrt(variances)
        self._views = [rounded, np.eye(len(axes))]
        offsets = (centres - centres.mean(axis=0)) @ rounded
        if offsets.any():
            spreads, axes = np.linalg.eigh(offsets.T @ offsets)
            self._views.append(rounded @ axes * np.sqrt(spreads / spreads.max() + 0.2))

    def cut(self, points: Floats) -> Cut | None:
        """The likeliest of several fits to shuffled `points`; None if they are all the same."""
        some = points[:_SEARCHED]
        if not np.ptp(some, axis=0).any():
            return None
        fits = [self._fit(some, _two_means(some @ view)) for view in self._views]
        mixture = max(fits, key=lambda fit: fit[0])[1]
        second = mixture.log_densities(mixture.distances(points)).argmax(axis=1) == 1
        if _is_lopsided(second):  # One bell curve fits as well: the parts have run together.
            second = _two_means(points @ self._views[-1])
        return Cut(second, self._gap(points, second))

    def _fit(self, points: Floats, start: Bools) -> tuple[tuple[bool, float], Mixture]:
        shares, distances = one_hot(start.astype(int), 2), None
        for _ in range(12):
            mixture = Mixture.fit(points, shares, self._prior, distances=distances)
            distances = mixture.distances(points)
            densities = mixture.log_densities(distances)
            shares = softmax(densities, axis=1)
        even = not _is_lopsided(shares[:, 1] > 0.5)
        return (even, logsumexp(densities, axis=1).sum()), mixture

    def _gap(self, points: Floats, second: Bools) -> float:
        """Along a line drawn from half of the points, and measured on the others."""
        gaps = []
        for drawn in (np.arange(len(points)) % 2 == half for half in (0, 1)):
            parts = points[drawn & ~second], points[drawn & second]
            if min(map(len, parts)) < _FEWEST / 2:
                return 0.0
            scatter = np.mean([np.atleast_2d(np.cov(part.T)) for part in parts], axis=0)
            covariance = self._prior.covariance(scatter, drawn.sum())
            low, high = (part.mean(axis=0) for part in parts)
            line = np.linalg.solve(covariance, high - low)
            along = (points[~drawn] - (low + high) / 2) @ line
            sides = along[along <= 0], along[along > 0]
            if min(map(len, sides)) < 2:
                return 0.0
            blur = line @ self._prior.blur @ line
            spread = np.mean([np.sqrt(side.var(ddof=1) + blur) for side in sides])
            gaps.append((sides[1].mean() - sides[0].mean()) / spread)
        return float(np.mean(gaps))


def _is_lopsided(second: Bools) -> bool:
    return not SMALLEST_SHARE <= second.mean() <= 1 - SMALLEST_SHARE


def _two_means(points: Floats) -> Bools:
    """The best of 2-means from each of the three main axes, with far points drawn in."""
    centred = points - points.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    centred /= np.maximum(lengths / (2 * lengths.mean()), 1)
    centred -= centred.mean(axis=0)
    best, chosen = -1.0, np.arange(len(points)) % 2 == 1
    for line in np.linalg.eigh(centred.T @ centred)[1].T[-3:]:
        second = centred @ line > 0
        for _ in range(15):
            if second.all() or not second.any():
                break
            low, high = ~second @ centred / (~second).sum(), second @ centred / second.sum()
            if (explained := second.var() * np.square(high - low).sum()) > best:
                best, chosen = explained, second
            second = centred @ (high - low) > (high + low) @ (high - low) / 2
    return np.asarray(chosen)
