"""Several models' scores for the same labelled items, as `rank` needs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

import narwhals as nw
import numpy as np
from scipy.special import stdtrit

from crywolf.data.engines.engine import SPREAD
from crywolf.data.engines.scores import GROUP, ITEM, POSITIVE, SCORE, UNLABELLED, WEIGHT, LazyScores
from crywolf.data.options import LabelReading, Need
from crywolf.data.reading import open_labelled
from crywolf.data.scores import LabelledScores
from crywolf.errors import CrywolfError, option
from crywolf.metrics.binned import binned_counts
from crywolf.metrics.bounded import Target
from crywolf.metrics.counts import Counts, count
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Floats

PILES = 200
_RESAMPLES = 2000


@dataclass(frozen=True)
class Resampled:
    """One model's bounded F1 in each resample. `worth` is the effective number of piles."""

    values: Floats
    worth: float

    def is_behind(self, leader: "Resampled", risk: float) -> bool:
        """Resamples of a few groups vary too little, so the gap must pass a t-test as well."""
        gaps = leader.values - self.values
        if self.worth < 2 or np.mean(gaps <= 1e-12) >= risk:
            return False
        spread = gaps.std() * (self.worth / (self.worth - 1)) ** 0.5
        return bool(gaps.mean() > -stdtrit(self.worth - 1, risk) * spread)


def resampled_best(cells: Floats, target: Target) -> Resampled:
    """In each seeded resample, the best bounded F1 among some descending thresholds.

    `cells` has the weight in each pile, of negatives and of positives, that each threshold adds to
    the one before; and last, that below them all.
    """
    piles = len(cells := cells[cells.any(axis=(1, 2))])
    sums = _times(piles) @ cells.cumsum(axis=2).reshape(piles, -1)
    wrong, right = np.split(sums, 2, axis=1)
    precision = right / np.maximum(right + wrong, 1e-300)
    recall = right / np.maximum(right[:, -1:], 1e-300)
    classes = cells.sum(axis=2).T
    worth = min(each.sum() ** 2 / (each @ each) for each in classes if each.any())
    return Resampled(target.at(precision, recall)[:, :-1].max(axis=1), float(worth))


@lru_cache(maxsize=1)
def _times(piles: int) -> Floats:
    """How often each resample holds each pile."""
    drawn = np.random.default_rng(0).integers(piles, size=(_RESAMPLES, piles))
    places = drawn + piles * np.arange(_RESAMPLES)[:, None]
    return np.bincount(places.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


class Rivals(Protocol):
    models: list[str]
    names: ClassNames
    account: Account

    def counts(self, model: str) -> Counts: ...

    def cells(self, model: str, thresholds: Floats) -> Floats:
        """What `resampling.resampled_best` takes. Every model has the same piles."""


def read_rivals(
    y_true: Any, y_scores: Any, models: Sequence[str] | None, reading: LabelReading
) -> Rivals:
    """Every model's scores, or those of the named `models`."""
    if reading.get("model") is not None:
        raise CrywolfError("A ranking is of several models.", f"Name them with {option('models')}.")
    need = Need(labelled=True, several=True, models=models)
    scores = open_labelled(y_true, y_scores, need, **reading)
    return _InMemory(scores) if isinstance(scores, LabelledScores) else _InEngine(scores)


class _InMemory:
    def __init__(self, items: LabelledScores) -> None:
        scores = items.by_model
        self.models, self.names, self.account = list(scores), items.names, items.account
        self._items, self._scores = items, scores
        units = np.arange(len(items.values)) if items.groups is None else items.groups
        pile = np.random.default_rng(0).permutation(int(units.max()) + 1)[units] % PILES
        self._cell = 2 * pile + items.is_positive
        self._weights = items.weights
        if items.unlabelled is not None:
            self._weights = ~items.unlabelled * (1.0 if items.weights is None else items.weights)
        self._totals = np.bincount(self._cell, self._weights, minlength=2 * PILES)

    def counts(self, model: str) -> Counts:
        return count(replace(self._items, values=self._scores[model]))

    def cells(self, model: str, thresholds: Floats) -> Floats:
        scores, weights, steps = self._scores[model], self._weights, len(thresholds)
        above = np.flatnonzero(scores >= thresholds[-1])
        step = steps - np.searchsorted(thresholds[::-1], scores[above], side="right")
        cells = np.bincount(
            self._cell[above] * steps + step,
            None if weights is None else weights[above],
            minlength=2 * PILES * steps,
        ).reshape(2 * PILES, steps)
        below = np.maximum(self._totals - cells.sum(axis=1), 0)
        return np.column_stack([cells, below]).astype(float).reshape(PILES, 2, -1)


class _InEngine:
    def __init__(self, scores: LazyScores) -> None:
        self.models, self.names, self.account = list(scores.spans), scores.names, scores.account
        engine, frame = scores.engine, scores.frame
        if not scores.has(ITEM):
            frame = engine.with_positions(frame, ITEM)
        if scores.has(UNLABELLED):
            frame = frame.filter(nw.col(UNLABELLED) == 0)
        unit = nw.col(ITEM)
        if scores.has(GROUP):
            unit = nw.coalesce(nw.col(GROUP).cast(nw.String), unit.cast(nw.String))
        self._scores = scores
        self._piled = engine.with_spread(frame.with_columns(unit=unit), "unit", PILES)

    def counts(self, model: str) -> Counts:
        return binned_counts(self._scores.of(model))

    def cells(self, model: str, thresholds: Floats) -> Floats:
        scores, steps = replace(self._scores, frame=self._piled).of(model), len(thresholds) + 1
        edges, engine = np.append(-np.inf, thresholds[::-1].astype(float)), scores.engine
        frame = engine.with_steps(scores.frame, SCORE, edges, {"place": np.arange(steps)[::-1]})
        cell = (nw.col(SPREAD) * 2 + nw.col(POSITIVE)) * steps + nw.col("place")
        weight = nw.col(WEIGHT).sum() if scores.has(WEIGHT) else nw.len()
        found = engine.collect(frame.with_columns(cell=cell).group_by("cell").agg(total=weight))
        cells = np.zeros(2 * PILES * steps)
        cells[found["cell"].to_numpy()] = found["total"].to_numpy()
        return cells.reshape(PILES, 2, steps)
