"""Bounded F1: a version of F1 that is at least 1 exactly when a goal is met.

With precision P, recall R, floors p and r, and weights divided by the larger of the two:

    a = 1 + w_p (P - p)      b = 1 + w_r (R - r)      bounded F1 = 2ab / (a + b)

Where either floor is missed, a and b are capped at 1, so no surplus can pay for a shortfall.

This file needs only NumPy and runs on Python 3.9, so a copy of it works without crywolf.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

try:
    from crywolf.errors import CrywolfError
except ImportError:  # A stand-alone copy.

    class CrywolfError(ValueError):  # type: ignore[no-redef]
        def __str__(self) -> str:
            return " ".join(self.args)


_JUST_UNDER_ONE = math.nextafter(1, 0)
# Far more than a running sum of weights can lose to rounding.
_ROUNDING = 1e-7


def bounded(
    precisions: ArrayLike,
    recalls: ArrayLike,
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
) -> NDArray[np.float64]:
    """Bounded F1 at each pair of measured precision and recall, such as those of a whole curve.

    `precision` and `recall` are the floors, where 0 is no floor. `weights` say how much precision
    and recall count, in that order.

    >>> bounded([0.9, 0.2], [0.7, 0.9], precision=0.2, recall=0.9).round(3).tolist()
    [0.889, 1.0]
    """
    target = Target.checked(precision, recall, weights)
    measured = np.asarray(precisions, dtype=float), np.asarray(recalls, dtype=float)
    if not all(((each >= 0) & (each <= 1)).all() for each in measured):
        raise CrywolfError(
            "A measured precision or recall is not between 0 and 1.",
            "Pass fractions, and leave out the thresholds at which either is undefined.",
        )
    return target.at(*measured)


class Target(NamedTuple):
    """The floors and weights of one bounded F1. Its methods trust the arrays that they are given.

    `truth` marks the positive items, of which there is at least one, and `weight` is above zero.
    """

    precision: float
    recall: float
    precision_weight: float
    recall_weight: float

    @classmethod
    def checked(cls, precision: float, recall: float, weights: Sequence[float]) -> Target:
        return cls(_floor("precision", precision), _floor("recall", recall), *_weights(weights))

    def at(self, precisions: NDArray[Any], recalls: NDArray[Any]) -> NDArray[np.float64]:
        """The formula, arranged so that rounding cannot make it fall as either measure rises."""
        met = (precisions >= self.precision) & (recalls >= self.recall)
        cap = np.where(met, 2.0, 1.0)
        a = np.minimum(1 + self.precision_weight * (precisions - self.precision), cap)
        b = np.minimum(1 + self.recall_weight * (recalls - self.recall), cap)
        with np.errstate(divide="ignore"):
            mean = 2 / (1 / a + 1 / b)
        # A miss that is too small to change a or b, or that has no weight, is still a miss.
        values: NDArray[np.float64] = np.where(met, mean, np.minimum(mean, _JUST_UNDER_ONE))
        return values

    def of_decisions(
        self, truth: NDArray[Any], acts: NDArray[Any], weight: NDArray[Any] | None = None
    ) -> float:
        """Bounded F1 of acting on the items marked in `acts`. With no alarm, precision is 0."""
        if not acts.any():
            return float(self.at(np.zeros(1), np.zeros(1))[0])
        kinds = truth & acts, acts & ~truth, truth & ~acts
        if weight is None:
            ratios = _ratios(*(np.array([np.count_nonzero(kind)]) for kind in kinds))
        else:
            ratios = self._weighed(weight, lambda w: [np.array([w @ k], w.dtype) for k in kinds])
        return float(self.at(*ratios)[0])

    def of_scores(
        self, truth: NDArray[Any], scores: NDArray[Any], weight: NDArray[Any] | None = None
    ) -> float:
        """Bounded F1 of the best rule `score >= threshold`. Ties are never split."""
        # Lowering a threshold past negatives alone gains nothing, so only positives' scores count.
        up = np.flatnonzero(truth)
        positives = np.sort(scores[up])
        missed = np.flatnonzero(np.append(True, positives[1:] != positives[:-1]))
        if weight is None:
            hits = len(positives) - missed
            alarms = len(scores) - np.searchsorted(np.sort(scores), positives[missed])
            ratios = _ratios(hits, alarms - hits, missed)
        else:
            down = np.flatnonzero(~truth & (scores >= positives[0]))
            up, down = (side[rising_order(scores[side])] for side in (up, down))
            passed = np.searchsorted(scores[down], positives[missed])

            def tally(w: NDArray[Any]) -> list[NDArray[Any]]:
                return [_onward(w[up])[missed], _onward(w[down])[passed], _before(w[up])[missed]]

            ratios = self._weighed(weight, tally)
        return float(self.at(*ratios).max())

    def _weighed(
        self, weight: NDArray[Any], tally: Callable[[NDArray[Any]], list[NDArray[Any]]]
    ) -> list[NDArray[np.float64]]:
        """Precision and recall from `tally`, in exact arithmetic if rounding might cross a floor.

        Nine weights of 0.1 out of ten are 90%, whatever their floating-point sums say.
        """
        ratios = _ratios(*tally(weight))
        for measured, floor in ((ratios[0], self.precision), (ratios[1], self.recall)):
            if 0 < floor < 1 and (np.abs(measured - floor) < _ROUNDING * floor).any():
                return _ratios(*tally(_whole_numbers(weight)))
        return ratios


def rising_order(scores: NDArray[Any]) -> NDArray[np.int64]:
    """A stable `np.argsort`, several times faster: it sorts values with positions packed in."""
    bits = scores.astype(np.float64).view(np.int64)
    bits ^= (bits >> 63) & np.iinfo(np.int64).max  # These integers are in the scores' order.
    room = (1 << len(scores).bit_length()) - 1
    bits &= ~room
    bits |= np.arange(len(scores))
    bits.sort()
    # Neighbours that differ only in the digits given up may be out of order.
    close = (bits[1:] ^ bits[:-1]).view(np.uint64) <= room
    unsure = np.flatnonzero(np.append(close, False) | np.append(False, close))
    bits &= room
    bits[unsure] = bits[unsure][np.argsort(scores[bits[unsure]], kind="stable")]
    return bits


def _ratios(
    true_alarms: NDArray[Any], false_alarms: NDArray[Any], misses: NDArray[Any]
) -> list[NDArray[np.float64]]:
    """Precision and recall, each of which is 1 only where there is no error at all."""
    return [
        np.where(
            errors > 0,
            np.minimum((true_alarms / (true_alarms + errors)).astype(float), _JUST_UNDER_ONE),
            1.0,
        )
        for errors in (false_alarms, misses)
    ]


def _before(weight: NDArray[Any]) -> NDArray[Any]:
    """The sum of the weights before each place, including the place past the end."""
    return np.cumsum(np.append(np.zeros(1, weight.dtype), weight))


def _onward(weight: NDArray[Any]) -> NDArray[Any]:
    return _before(weight[::-1])[::-1]


def _whole_numbers(weight: NDArray[Any]) -> NDArray[Any]:
    """Python integers in exactly the proportions of `weight`."""
    mantissa, exponent = np.frexp(weight)
    digits = np.ldexp(mantissa, 53).astype(np.int64).astype(object)
    whole: NDArray[Any] = digits << (exponent - exponent.min()).astype(object)
    return whole


def _floor(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise CrywolfError(
            f"The floor on {name} must be a number from 0 to 1, not {value!r}.",
            f"Write 90% as {name}=0.9, and no floor as {name}=0.",
        )
    # A float32 is read as it prints: widened, its 0.2 would be just over 0.2.
    return float(str(value)) if isinstance(value, np.floating) else float(value)


def _weights(weights: Sequence[float]) -> tuple[float, float]:
    try:
        pair = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        pair = np.empty(0)
    if pair.shape != (2,) or not (pair.min() >= 0 and 0 < pair.max() < math.inf):
        raise CrywolfError(
            "The weights must be two numbers, not negative and not both zero.",
            "To count recall twice as much as precision, write weights=(1, 2). "
            "Weights of items go in sample_weight=.",
        )
    for_precision, for_recall = (pair / pair.max()).tolist()
    return for_precision, for_recall
