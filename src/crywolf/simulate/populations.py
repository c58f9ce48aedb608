"""Populations of scored items whose precision and recall are known exactly."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from crywolf.results.arrays import Bools, Floats, Ints


class Population:
    """Equally likely items, each with a score and a chance of being positive.

    A labelled pool is a population too: its labels are chances of 0 and 1.
    """

    def __init__(self, scores: ArrayLike, chances: ArrayLike) -> None:
        order = np.argsort(-np.asarray(scores, dtype=float), kind="stable")
        self.scores: Floats = np.asarray(scores, dtype=float)[order]
        self.chances: Floats = np.asarray(chances, dtype=float)[order]
        self.prevalence = float(self.chances.mean())
        self._found = np.concatenate([[0.0], np.cumsum(self.chances)])
        self._negated = -self.scores

    def sample(self, size: int, rng: np.random.Generator) -> tuple[Bools, Floats]:
        """Labels and scores of independent items."""
        picks = rng.integers(len(self.scores), size=size)
        return rng.random(size) < self.chances[picks], self.scores[picks]

    def sample_groups(self, sizes: Ints, rng: np.random.Generator) -> tuple[Bools, Floats, Ints]:
        """Labels, scores and groups. A group is near-duplicates: close scores, shared luck."""
        groups = np.repeat(np.arange(len(sizes)), sizes)
        centres = rng.integers(len(self.scores), size=len(sizes))
        picks = (centres[groups] + rng.integers(20, size=len(groups))) % len(self.scores)
        return rng.random(len(sizes))[groups] < self.chances[picks], self.scores[picks], groups

    def share(self, threshold: float) -> float:
        return int(self._alarms(threshold)) / len(self.scores)

    def precision(self, threshold: float) -> float:
        alarms = int(self._alarms(threshold))
        return float(self._found[alarms] / alarms)

    def recall(self, threshold: float) -> float:
        return float(self._found[self._alarms(threshold)] / self._found[-1])

    def best_recall(self, precision: float) -> float:
        """The recall of the best threshold that truly has this precision; 0 where none has."""
        alarms = self._alarms(self.scores)
        found = self._found[alarms]
        return float(found[found >= precision * alarms].max(initial=0) / self._found[-1])

    def _alarms(self, thresholds: ArrayLike) -> Ints:
        return np.asarray(np.searchsorted(self._negated, -np.asarray(thresholds), side="right"))


# The chance of a positive, by an item's place in the ranking: 0 at the top, 1 at the bottom.
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "smooth": lambda place: expit(-2.5 * ndtri(place) - 3.5),
    "rare": lambda place: expit(-4.5 * ndtri(place) - 13),
    "cliff": lambda place: np.where(place < 0.02, 0.97, 0.0002),
    "bad_top": lambda place: np.where(place < 0.002, 0.2, expit((0.04 - place) * 150)),
    "poor_top": lambda place: np.where(place < 0.0015, 0.55, 0.97 * np.exp(-((50 * place) ** 3))),
    "slow_fall": lambda place: 0.92 * np.exp(-((place / 0.06) ** 1.5)),
    "long_tail": lambda place: 0.95 * expit((0.006 - place) * 900) + 0.012 * np.exp(-4 * place),
    "two_humps": lambda place: np.select(
        [place < 0.01, place < 0.015, place < 0.05], [0.95, 0.3, 0.9], 0.002
    ),
    "plateau": lambda place: np.where(place < 0.2, 0.799, 0.01),
    "useless": lambda place: np.full_like(place, 0.1),
}


@cache
def population(shape: str, *, size: int = 200_000, levels: int | None = None) -> Population:
    """A population of one of the `SHAPES`, with its scores rounded to `levels` steps if given.

    >>> round(population("plateau").precision(0.5), 3)
    0.799
    """
    place = (np.arange(size) + 0.5) / size
    scores = expit(-2 * ndtri(place) - 3)
    if levels is not None:
        scores = np.round(scores * (levels - 1)) / (levels - 1)
    return Population(scores, SHAPES[shape](place))
