"""Floors on precision and recall, and the confidence with which they must hold."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar, TypeVar

from crywolf.errors import CrywolfError, option
from crywolf.results.words import stated_percent

_Measure = TypeVar("_Measure")


@dataclass(frozen=True)
class Goal:
    """At least one floor is set.

    >>> print(Goal(precision=0.9, recall=0.5))
    at least 90% precision and at least 50% recall
    """

    precision: float | None = None
    recall: float | None = None
    confidence: float = 0.95
    pure_top: ClassVar[bool] = False
    """Whether the highest scores are expected to be the most often right; see `stats.fallback`."""

    def __post_init__(self) -> None:
        if self.precision is None and self.recall is None:
            raise CrywolfError(
                "There is no goal.", f"Give {option('precision')}, {option('recall')} or both."
            )
        for name, floor in self.floors().items():
            if floor == 1:
                raise CrywolfError(
                    f"No number of labels can promise {name} of exactly 100%.",
                    f"Give a floor just below it, such as {option(name, 0.99)}.",
                )
            check_fraction(name, floor)
        check_confidence(self.confidence)

    def floors(self) -> dict[str, float]:
        """The floors that are set, by name."""
        both = {"precision": self.precision, "recall": self.recall}
        return {name: floor for name, floor in both.items() if floor is not None}

    def floored(self, precision: _Measure, recall: _Measure) -> list[tuple[_Measure, float]]:
        """Each of these two measures that has a floor, with that floor."""
        both = (precision, self.precision), (recall, self.recall)
        return [(measure, floor) for measure, floor in both if floor is not None]

    def __str__(self) -> str:
        floors = self.floors().items()
        return " and ".join(f"at least {stated_percent(floor)} {name}" for name, floor in floors)


class AccuracyGoal(Goal):
    """A floor on how often a model's pick among classes is right, where it is confident.

    >>> print(AccuracyGoal(0.9))
    at least 90% accuracy
    """

    pure_top = True

    def __str__(self) -> str:
        return super().__str__().replace("precision", "accuracy")


def check_fraction(name: str, value: object, *, above: float = 0) -> None:
    """Refuse an option that is not a number between `above` and 1."""
    if not isinstance(value, Real) or not above < float(value) < 1:
        raise CrywolfError(
            f"The {name.replace('_', ' ')} must be above {above} and below 1, not {value!r}.",
            f"Write 95% as {option(name, 0.95)}.",
        )


def check_confidence(confidence: object) -> None:
    """Refuse a confidence of a half or less, which is nearly always a significance level."""
    check_fraction("confidence", confidence, above=0.5)


def whole_number(name: str, value: object, *, least: int, most: int | None = None) -> int:
    """Refuse an option that is not a whole number in this range."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise CrywolfError(f"The {name} cannot be {value!r}.", f"Give a whole number {span}.")
