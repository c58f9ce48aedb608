"""What a comparison of two models is to find out."""

from dataclasses import dataclass
from typing import ClassVar

from crywolf.jobs.design import PairDesign
from crywolf.metrics.goal import check_fraction


@dataclass(frozen=True, kw_only=True)
class ComparisonDesign(PairDesign):
    """The options of `Comparison`.

    >>> ComparisonDesign(threshold=0.5).thresholds
    (0.5, 0.5)
    """

    kind: ClassVar[str] = "comparison"

    most_missed: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.most_missed is not None:
            check_fraction("most_missed", self.most_missed)
            self._set(most_missed=float(self.most_missed))
