"""A job's options: checked once, frozen, and plain enough for JSON and for a command line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import Goal, check_confidence, whole_number

MOST_LABELS = 100_000
MEASURES = ("accuracy", "precision", "recall", "f1")
"""What one model may be better by than another."""


@dataclass(frozen=True, kw_only=True)
class Design:
    """The fields are the keyword arguments of the job's class, so `asdict` can store them.

    `budget` is the one that the job begins with. A design's module loads no statistics.

    >>> Design(budget=200.0).raised(200, by=50)
    250
    """

    kind: ClassVar[str]
    most_labels: ClassVar[int | None] = MOST_LABELS
    """The largest budget. A kind that has no such limit may also do without a budget."""

    confidence: float = 0.95
    budget: int | None = 400
    seed: int = 0

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        self._set(confidence=float(self.confidence), seed=whole_number("seed", self.seed, least=0))
        if self.budget is not None or self.most_labels:
            self._set(budget=whole_number("budget", self.budget, least=1, most=self.most_labels))

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """The design in a function's `locals()`, whose signature spells out the options."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def raised(self, budget: int, *, by: int) -> int:
        """A budget with so many more labels, if this kind of job allows them."""
        room = self.most_labels and self.most_labels - budget
        return budget + whole_number("number of labels", by, least=0, most=room)

    def _set(self, **checked: object) -> None:
        """Put options in their plain form. NumPy's numbers would not go into JSON."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class ModelDesign(Design):
    """One model, perhaps at a fixed `threshold`, and perhaps with floors to hold it to."""

    precision: float | None = None
    recall: float | None = None
    threshold: float | None = None
    only_precision: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        floors = self.goal.floors() if self.goal else {}
        self._set(
            **{name: float(floor) for name, floor in floors.items()},
            threshold=optional_score("threshold", self.threshold),
            only_precision=bool(self.only_precision),
        )
        if self.only_precision and self.recall is not None:
            raise CrywolfError(
                "An audit of precision alone never looks for what the model missed.",
                f"Leave out {option('only_precision')}, or the floor on recall.",
            )

    @property
    def goal(self) -> Goal | None:
        if self.precision is None and self.recall is None:
            return None
        return Goal(self.precision, self.recall, self.confidence)


@dataclass(frozen=True, kw_only=True)
class PairDesign(Design):
    """Two models on the same items. `threshold` may be given as one for both."""

    threshold: float | Sequence[float | None] | None = None
    by: str = "accuracy"
    names: tuple[str, str] = ("A", "B")
    measure_all: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        names = tuple(map(str, self.names)) if isinstance(self.names, list | tuple) else ()
        if not len(names) == len(set(names)) == 2:
            raise CrywolfError(
                f"The names cannot be {self.names!r}.", 'Give two, as in ("old", "new").'
            )
        if (by := str(self.by).lower()) not in MEASURES:
            raise CrywolfError(
                f"Models cannot be compared by {listing([self.by])}.",
                f"Choose one of {listing(MEASURES)}.",
            )
        self._set(threshold=self.thresholds, by=by, names=names, measure_all=bool(self.measure_all))

    @property
    def thresholds(self) -> tuple[float | None, float | None]:
        given = self.threshold
        pair = list(given) if isinstance(given, list | tuple | np.ndarray) else [given] * 2
        if len(pair) != 2:
            raise CrywolfError(
                f"There are {len(pair)} thresholds.", "Give one, or one for each model."
            )
        return optional_score("threshold", pair[0]), optional_score("threshold", pair[1])

    @property
    def interval_confidence(self) -> float:
        """Stopping at the first verdict favours lucky samples, so intervals take half the risk."""
        return 1 - (1 - self.confidence) * (1 if self.measure_all else 0.5)


def optional_score(name: str, value: object) -> float | None:
    """Refuse an option that is neither a score nor None."""
    if value is None:
        return None
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise CrywolfError(
        f"{name} must be a finite number, not {value!r}.",
        f"Give a score, such as {option(name, 0.5)}.",
    )
