"""Each measure as a formula on the counts of a confusion matrix, for one model or for a pair."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np

from crywolf.results import Estimate
from crywolf.results.arrays import Floats
from crywolf.stats.stratified import BayesianBootstrap, Measure, ratio


class Confusion(NamedTuple):
    """One model's real and false alarms and its misses, among so many items: numbers or draws."""

    real: Any
    false: Any
    missed: Any
    items: Any = None


FORMULAS: dict[str, Callable[[Confusion], Floats]] = {
    "accuracy": lambda c: 1 - ratio(c.false + c.missed, c.items),
    "errors": lambda c: 1000 * ratio(c.false + c.missed, c.items),
    "real_alarms": lambda c: 1000 * ratio(c.real, c.items),
    "false_alarms": lambda c: 1000 * ratio(c.false, c.items),
    "missed": lambda c: np.maximum(c.missed, 0),
    "prevalence": lambda c: ratio(c.real + c.missed, c.items),
    "precision": lambda c: ratio(c.real, c.real + c.false),
    "recall": lambda c: ratio(c.real, c.real + c.missed),
    "f1": lambda c: ratio(2 * c.real, 2 * c.real + c.false + c.missed),
}

DIFFER, SAME, NONE = range(3)
"""The lots of a pair's items: the models differ, both act in the same way, or neither acts."""
NEEDS = {
    "accuracy": (DIFFER, NONE),
    "errors": (DIFFER, NONE),
    "missed": (DIFFER, NONE),
    "real_alarms": (DIFFER, SAME),
    "false_alarms": (DIFFER, SAME),
    "precision": (SAME, SAME),
    "recall": (NONE, NONE),
    "f1": (NONE, NONE),
}
"""The last lot whose labels a measure needs: for the difference, and for a model on its own."""

Signs = tuple[int, int]
"""What A's figure and B's are multiplied by before they are added."""


@dataclass(frozen=True)
class Paired:
    """One measure of model A, of model B, and B's minus A's on the same items."""

    a: Estimate
    b: Estimate
    difference: Estimate


class PairedMeasures(ABC):
    """Both models' measures and their paired differences, from one resampling of the items.

    A subclass knows the lots that are `_lacking` labels, and whether it has `_found` a positive.
    `_reasons` are its words for no labels where the models differ, none where they agree, a model
    with no alarms, and no positives.
    """

    _reasons: ClassVar[tuple[str, str, str, str]]
    _resampled: BayesianBootstrap
    _lacking: list[int]
    _found: bool

    def of(self, names: Iterable[str]) -> dict[str, Paired]:
        """Some of the `FORMULAS`."""
        return {
            name: Paired(*(self._estimate(name, signs) for signs in ((1, 0), (0, 1), (-1, 1))))
            for name in names
        }

    @abstractmethod
    def _confusion(self, totals: Floats, model: int) -> Confusion: ...

    def _unknown(self, name: str, signs: Signs) -> str | None:
        """Why a measure cannot be estimated, if so."""
        own = [self._confusion(self._resampled.totals, model) for model in (0, 1) if signs[model]]
        faults = (
            DIFFER in self._lacking,
            any(lot <= NEEDS[name][len(own) == 1] for lot in self._lacking),
            name == "precision" and not all(each.real + each.false for each in own),
            name in ("recall", "f1") and not self._found,
        )
        return next(compress(self._reasons, faults), None)

    def _estimate(self, name: str, signs: Signs) -> Estimate:
        if reason := self._unknown(name, signs):
            return Estimate.undefined(reason)
        return self._resampled.estimate(self.formula(name, signs))

    def formula(self, name: str, signs: Signs) -> Measure:
        formula, models = FORMULAS[name], np.flatnonzero(signs).tolist()
        return lambda t: np.sum([signs[m] * formula(self._confusion(t, m)) for m in models], axis=0)
