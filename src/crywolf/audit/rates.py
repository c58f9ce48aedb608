"""A smooth guess at the rate of positives in each stratum.

It steers, forecasts and sharpens point estimates. No verdict and no interval rests on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from crywolf.audit.strata import Bands
from crywolf.results.arrays import Floats, Ints

DRAWS = 128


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
        self._kernel += 0.1 * np.eye(len(self._mean))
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
    """The mean and covariance over bands. Scores that look like probabilities are half believed."""
    finite = scores[np.isfinite(scores)]
    scores = np.maximum(scores, finite.min() if len(finite) else 0)
    by_rank = -1.3 * (depth - np.log(0.015))
    if scores.min() >= 0 and scores.max() <= 1:
        by_score = logit(np.clip(scores, 1e-6, 1 - 1e-3))
        mean = 0.8 * by_score + 0.2 * by_rank
    else:
        scores = scores / max(np.abs(scores).max(), 1e-300)
        by_score = 10 * (scores - scores.mean()) / max(np.ptp(scores), 1e-12)
        mean = np.minimum(by_rank, 3)
    kernel = 4 + 0.1 * np.outer(by_score, by_score) + 0.1 * np.outer(by_rank, by_rank)
    return mean, kernel + 0.5 * _walk(-depth) + 0.2 * _walk(by_score)


def _walk(places: Floats) -> Floats:
    """The covariance of a random walk that sets out both ways from the middle of `places`."""
    away = np.abs(places - np.median(places))
    return np.asarray((away[:, None] + away - np.abs(places[:, None] - places)) / 2)


def _mode(mean: Floats, kernel: Floats, hits: Ints, trials: Ints) -> tuple[Floats, Floats]:
    """Newton's method. The mode is `mean + kernel @ pull`; `information` is the curvature there."""
    odds = logit((hits + 0.5) / (trials + 1))
    pull: Floats = np.zeros(len(mean))
    information = pull
    for _ in range(30 if len(mean) else 0):
        rate = expit(odds)
        information = trials * rate * (1 - rate)
        aim = information * (odds - mean) + hits - trials * rate
        pull = np.linalg.solve(np.eye(len(mean)) + information[:, None] * kernel, aim)
        step = mean + kernel @ pull - odds
        longest = np.abs(step).max()
        odds = odds + step * (3 / max(longest, 3))
        if longest < 0.03:
            break
    return pull, information
