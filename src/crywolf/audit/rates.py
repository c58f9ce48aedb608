"""A smooth guess at the rate of positives in each stratum.

It steers, forecasts and sharpens point estimates. No verdict and no interval rests on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from crywolf.audit.strata import Bands
from crywolf.results.arrays import Floats, Ints

DRAWS = 128

# The variance of the log odds: of each stratum alone, per e-fold of rank, and per unit of score.
_NOISE, _BY_RANK, _BY_SCORE = 0.1, 1.0, 0.2
_SLOPE = 0.2


@dataclass(frozen=True)
class Rates:
    """`likeliest` has a rate for each slice and band, and `draws` many plausible sets of them."""

    likeliest: Floats
    draws: Floats


class RateModel:
    """A Gaussian process on the log odds, over the rank and the score of each slice's bands."""

    def __init__(self, bands: Bands, sizes: Ints) -> None:
        self._shape = sizes.shape
        slices = len(sizes)
        counts = sizes.sum(axis=0)
        depth = np.log((np.cumsum(counts) - counts / 2 + 1) / (counts.sum() + 1))
        mean, kernel = _prior(bands.middles.astype(float), depth)
        picked = np.arange(slices) > 0
        self._mean = (mean + 2.0 * picked[:, None]).ravel()
        own = 4.0 + 0.3 * np.outer(mean - mean[0], mean - mean[0]) + 0.3 * _walk(-depth)
        self._kernel = np.kron(np.ones((slices, slices)), kernel) + np.kron(np.diag(picked), own)
        self._kernel += _NOISE * np.eye(len(self._mean))
        normal = np.random.default_rng(0).standard_normal((2, len(self._mean), DRAWS // 2))
        normal = np.concatenate([normal, -normal], axis=2)
        self._prior_draws = np.linalg.cholesky(self._kernel) @ normal[0]
        self._noise = normal[1]

    def fit(self, positives: Ints, labels: Ints) -> Rates:
        """The Laplace approximation, given counts for each slice and band."""
        seen = np.flatnonzero(labels)
        hits, trials = positives.ravel()[seen], labels.ravel()[seen]
        to_seen = self._kernel[:, seen]
        pull, information = _mode(self._mean[seen], to_seen[seen], hits, trials)
        mode = self._mean + to_seen @ pull
        root = np.sqrt(information)[:, None]
        system = np.eye(len(seen)) + root * to_seen[seen] * root.T
        surprise = root * self._prior_draws[seen] + self._noise[seen]
        wobble = self._prior_draws - to_seen @ (root * np.linalg.solve(system, surprise))
        draws = expit(mode[:, None] + wobble).T.reshape(DRAWS, *self._shape)
        return Rates(expit(mode).reshape(self._shape), draws)


def _prior(scores: Floats, depth: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance over bands. Scores like probabilities are the first guess."""
    finite = scores[np.isfinite(scores)]
    scores = np.maximum(scores, finite.min() if len(finite) else 0)
    by_rank = -1.3 * (depth - np.log(0.015))
    if scores.min() >= 0 and scores.max() <= 1:
        by_score = logit(np.clip(scores, 1e-8, 1 - 1e-3))
        mean = by_score
    else:
        scores = scores / max(np.abs(scores).max(), 1e-300)
        by_score = 20 * (scores - scores.mean()) / max(np.ptp(scores), 1e-12)
        mean = 0.5 * (np.minimum(by_rank, 3) + by_score)
    kernel = 4 + _SLOPE * np.outer(by_score, by_score) + 0.1 * np.outer(by_rank, by_rank)
    return mean, kernel + _BY_RANK * _walk(-depth) + _BY_SCORE * _walk(by_score)


def _walk(places: Floats) -> Floats:
    """The covariance of a random walk that sets out both ways from the middle of `places`."""
    away = np.abs(places - np.median(places))
    return np.asarray((away[:, None] + away - np.abs(places[:, None] - places)) / 2)


def _mode(mean: Floats, kernel: Floats, hits: Ints, trials: Ints) -> tuple[Floats, Floats]:
    """Newton's method. The mode is `mean + kernel @ pull`; `information` is the curvature there."""

    def newton(odds: Floats) -> tuple[Floats, Floats]:
        rate = expit(odds)
        information = trials * rate * (1 - rate)
        aim = information * (odds - mean) + hits - trials * rate
        return np.linalg.solve(np.eye(len(mean)) + information[:, None] * kernel, aim), information

    def log_density(pull: Floats) -> float:
        odds = mean + kernel @ pull
        return float(hits @ odds - trials @ np.logaddexp(0, odds) - pull @ (odds - mean) / 2)

    pull, information = newton(logit((hits + 0.5) / (trials + 1)))
    height = log_density(pull)
    for _ in range(50):
        proposed, information = newton(mean + kernel @ pull)
        step = proposed - pull
        while (reached := log_density(pull + step)) < height - 1e-6:
            step = step / 2
        pull, gain, height = pull + step, reached - height, reached
        if gain < 0.005:
            break
    return pull, information
