"""What a review band must achieve."""

from dataclasses import dataclass

from crywolf.errors import CrywolfError, option
from crywolf.metrics.costs import check_amount, check_volume
from crywolf.metrics.goal import check_confidence, check_fraction
from crywolf.results.words import counted, stated_percent


@dataclass(frozen=True)
class BandGoal:
    """A floor on each side, a capacity, or both."""

    precision: float | None
    recall: float | None
    reject_precision: float | None
    capacity: float | None
    volume: float | None
    false_alarm_cost: float
    miss_cost: float
    confidence: float

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        for name, floor in self.floors().items():
            check_fraction(name, floor)
        check_amount("false_alarm_cost", self.false_alarm_cost)
        check_amount("miss_cost", self.miss_cost)
        if self.capacity is not None:
            check_amount("capacity", self.capacity)
            check_volume(self.volume)
        elif self.precision is None or len(self.floors()) < 2:
            raise CrywolfError(
                "A band needs a floor on each side, or a capacity.",
                f"Give {option('precision')} with {option('recall')} or "
                f"{option('reject_precision')}; or give {option('capacity')}.",
            )

    def floors(self) -> dict[str, float]:
        """The floors that are set, by name."""
        names = ("precision", "recall", "reject_precision")
        return {name: floor for name in names if (floor := getattr(self, name)) is not None}

    def promise(self, name: str) -> str:
        """One floor in words."""
        floor = stated_percent(self.floors()[name])
        return {
            "precision": f"at least {floor} of what it acts on is right",
            "recall": f"at least {floor} of the positives are not rejected",
            "reject_precision": f"at least {floor} of what it rejects is right",
        }[name]

    def __str__(self) -> str:
        parts = [self.promise(name) for name in self.floors()]
        if self.capacity is not None and self.volume is not None:
            parts.append(f"{counted(self.capacity, 'review')} for {counted(self.volume, 'item')}")
        return "; ".join(parts)
