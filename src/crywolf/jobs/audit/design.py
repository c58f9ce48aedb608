"""What an audit is to find out."""

import math
from dataclasses import dataclass
from typing import ClassVar

from crywolf.errors import CrywolfError, option
from crywolf.jobs.design import ModelDesign, optional_score


@dataclass(frozen=True, kw_only=True)
class AuditDesign(ModelDesign):
    """A threshold to measure, a goal to find a threshold for, or a threshold to hold to a goal.

    >>> AuditDesign(precision=0.9, recall=0.5).risk
    0.025
    """

    kind: ClassVar[str] = "audit"

    none_below: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(none_below=optional_score("none_below", self.none_below))
        if self.goal is None and self.threshold is None:
            raise CrywolfError(
                "The audit has nothing to find out.",
                f"Give {option('precision')} or {option('recall')} to find a threshold, or "
                f"{option('threshold')} to measure one.",
            )
        if self.only_precision and self.threshold is None:
            raise CrywolfError(
                "An audit of precision alone samples only the items at or above a threshold.",
                f"Give {option('threshold')}.",
            )
        if self.threshold is not None and self.lowest >= self.threshold:
            raise CrywolfError(
                "If no item below the threshold is positive, recall is 100% by assumption.",
                f"Set {option('none_below')} well below the threshold, or leave it out.",
            )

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
