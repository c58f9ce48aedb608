"""What an audit is to find out."""

import math
from dataclasses import dataclass
from numbers import Real

from crywolf.errors import CrywolfError, option
from crywolf.metrics.goal import Goal, check_confidence

MOST_LABELS = 100_000


@dataclass(frozen=True, kw_only=True)
class Question:
    """A threshold to measure, a goal to find a threshold for, or a threshold to hold to a goal."""

    precision: float | None = None
    recall: float | None = None
    threshold: float | None = None
    confidence: float = 0.95
    only_precision: bool = False
    none_below: float | None = None

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        for name in ("threshold", "none_below"):
            if getattr(self, name) is not None:
                finite_score(name, getattr(self, name))
        if self.goal is None and self.threshold is None:
            raise CrywolfError(
                "The audit has nothing to find out.",
                f"Give {option('precision')} or {option('recall')} to find a threshold, or "
                f"{option('threshold')} to measure one.",
            )
        if self.only_precision and (self.threshold is None or self.recall is not None):
            raise CrywolfError(
                "An audit of precision alone samples only the items at or above a threshold.",
                f"Give {option('threshold')}, and no floor on recall.",
            )
        for name in ("precision", "recall", "threshold", "confidence", "none_below"):
            if getattr(self, name) is not None:  # NumPy's numbers would not go into JSON.
                object.__setattr__(self, name, float(getattr(self, name)))
        object.__setattr__(self, "only_precision", bool(self.only_precision))
        if None not in (self.threshold, self.none_below) and self.lowest >= (self.threshold or 0):
            raise CrywolfError(
                "If no item below the threshold is positive, recall is 100% by assumption.",
                f"Set {option('none_below')} well below the threshold, or leave it out.",
            )

    @property
    def goal(self) -> Goal | None:
        if self.precision is None and self.recall is None:
            return None
        return Goal(self.precision, self.recall, self.confidence)

    @property
    def searching(self) -> bool:
        """Whether the threshold is still to be found."""
        return self.threshold is None

    @property
    def needs_pilot(self) -> bool:
        """Whether the test cannot be planned before some labels are in."""
        return self.searching or self.recall is not None

    @property
    def risk(self) -> float:
        """The chance of a wrong `met` that each floor's test may take.

        A fixed threshold is wrongly met only if the test of a floor that it misses goes wrong, so
        each test has the whole risk. A search can be led astray by either, so they share it.
        """
        shared = self.searching and self.precision is not None and self.recall is not None
        return round((1 - self.confidence) / (2 if shared else 1), 12)

    @property
    def lowest(self) -> float:
        """The lowest score that a positive is taken to have."""
        return -math.inf if self.none_below is None else self.none_below


def finite_score(name: str, value: object) -> float:
    """Refuse an option that is not a score."""
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise CrywolfError(
        f"{name} must be a finite number, not {value!r}.",
        f"Give a score, such as {option(name, 0.5)}.",
    )
