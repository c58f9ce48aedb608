"""How often positives were found, judged by the items that look most like them.

If a random share of the positives was found, then among items that are surely positive the share
marked as found is that detection rate (Elkan and Noto, 2008). It is read off a logistic curve with
a free ceiling. benchmarks/noisy_hidden.py and benchmarks/noisy_coverage.py judge the constants.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

from crywolf.learn.blend import some_rows
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats
from crywolf.stats.intervals import exact_bounds

CLEAR = 0.6
"""The least mean probability of the found positives at which the top items count as positive."""
NO_SIGNAL = "the features do not tell the found positives from the other items"
_FITTED_ROWS = 200_000
_OVERSHOOT = 1.12
"""The most that the curve's ceiling may exceed the share found among the top items, as a ratio."""
_ALIKE = 1.5
"""Each item's score rests on the others' labels, so they count as this many times fewer."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The `detection` rate, and each item's `chance` of being positive given whether it was found.

    Both assume that positives were found at random. `clear` says that the model separates
    positives well enough for the rate to have an upper bound.
    """

    detection: Estimate
    chance: Floats
    clear: bool


def fit_detection(scores: Floats, found: Bools, confidence: float) -> Fit:
    """`scores` are out-of-fold probabilities of having been found."""
    if not _has_signal(scores, found):
        chance = np.where(found, 1.0, scores)
        return Fit(detection=Estimate.undefined(NO_SIGNAL), chance=chance, clear=False)
    odds = logit(scores.astype(float).clip(1e-12, 1 - 1e-12))
    odds = (odds - odds.mean()) / odds.std()
    top, most = (odds >= np.quantile(odds[found], 1 - share) for share in (1 / 3, 0.7))
    free, free_chance = _levelling_curve(odds, found, 1.0)
    # A curve that has not levelled off by the last items says little about where it would.
    cap = min(1.0, _OVERSHOOT * found[top].mean())
    rate, chance = (free, free_chance) if free <= cap else _levelling_curve(odds, found, cap)
    clear = bool(free_chance[found].mean() >= CLEAR)
    hits, sizes = np.array([(found[each].sum(), each.sum()) for each in (top, most)]).T / _ALIKE
    lows, highs = exact_bounds(hits, sizes, confidence)
    high = min(1.0, highs[1] / free_chance[most].mean()) if clear else 1.0
    missed = chance * (1 - rate)
    chance = np.where(found, 1.0, missed / np.maximum(missed + 1 - chance, 1e-300))
    # This is `rate` unless it was capped, and keeps the estimate the sum of the items' chances.
    value = found.sum() / chance.sum()
    detection = Estimate.of(value, max(lows.max(), found.mean()), high)
    return Fit(detection=detection, chance=chance, clear=clear)


def shifted(chances: Floats, total: float) -> Floats:
    """The chances in the same order, moved on the log-odds scale until they add up to `total`."""
    odds = logit(chances.clip(1e-9, 1 - 1e-9))
    total = float(np.clip(total, 1e-6, len(chances) - 1e-6))
    moved: Floats = expit(odds + brentq(lambda by: expit(odds + by).sum() - total, -70, 70))
    return moved


def _has_signal(scores: Floats, found: Bools) -> bool:
    """A rank-sum test, at three standard errors."""
    others = np.sort(scores[~found])
    below = sum(np.searchsorted(others, scores[found], side) for side in ("left", "right")) / 2
    error = np.sqrt(_ALIKE * (len(scores) + 1) / (12 * len(others) * found.sum()))
    return bool(np.mean(below) / len(others) - 0.5 > 3 * error)


def _levelling_curve(odds: Floats, found: Bools, cap: float) -> tuple[float, Floats]:
    """Fit P(found) = rate * sigmoid(slope * odds + offset). Gives the rate and the sigmoid."""
    others = np.flatnonzero(~found)
    some = others[some_rows(len(others), _FITTED_ROWS, 0)]
    hit = np.arange(found.sum() + len(some)) < found.sum()
    seen, weights = np.r_[odds[found], odds[some]], np.where(hit, 1, len(others) / len(some))

    def loss(point: Floats) -> tuple[float, Floats]:
        slope, offset, rate = point[0], point[1], expit(point[2])
        risen = expit(slope * seen + offset).clip(1e-100)
        chance = rate * risen
        value = 0.01 * slope**2 - weights @ np.log(np.where(hit, chance, 1 - chance))
        # How the log of each chance moves with the point.
        moves = np.array([(1 - risen) * seen, 1 - risen, np.full(len(seen), 1 - rate)])
        slopes = moves @ (weights * (chance - hit) / (1 - chance)) + [0.02 * slope, 0, 0]
        return float(value), slopes

    highest = float(logit(min(cap, 0.999)))
    start = np.array([2, -2 * np.quantile(odds[found], 0.2), -1])
    bounds = [(0.01, None), (None, None), (min(logit(found.mean()), highest), highest)]
    slope, offset, rate = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(expit(rate)), expit(slope * odds + offset)
