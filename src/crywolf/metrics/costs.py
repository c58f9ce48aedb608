"""What reviews and errors cost."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, Self

from crywolf.errors import CrywolfError, listing, option

Reviewed = Literal["rest", "alarms", "none"]

WORKFLOWS: dict[Reviewed, str] = {
    "rest": "the model acts alone on its alarms, and people review the rest",
    "alarms": "people review the model's alarms, and nobody looks at the rest",
    "none": "the model decides every item, and nobody reviews any",
}


@dataclass(frozen=True, kw_only=True)
class Costs:
    """Prices in any one currency, for `volume` items: those of a day, a month or a year.

    `reviewed` says what people still look at: the `"rest"` below the threshold, the `"alarms"`, or
    `"none"`. A miss can cost something only where nobody looks below the threshold, so a
    `miss_cost` implies `"alarms"`, except beside raters, who miss some themselves.
    """

    volume: float
    review_cost: float = 0
    false_alarm_cost: float = 0
    miss_cost: float = 0
    review_minutes: float | None = None
    reviewed: Reviewed | None = None

    def __post_init__(self) -> None:
        check_volume(self.volume)
        for name in ("review_cost", "false_alarm_cost", "miss_cost", "review_minutes"):
            if (value := getattr(self, name)) is not None:
                check_amount(name, value)
        if self.reviewed is not None and self.reviewed not in WORKFLOWS:
            raise CrywolfError(
                f"People cannot review {listing([self.reviewed])}.",
                f"Give {option('reviewed')} as one of {listing(list(WORKFLOWS))}.",
            )
        if not (self.false_alarm_cost or self.miss_cost):
            raise CrywolfError(
                "Errors cost nothing, so the cheapest rule would ignore the model.",
                f"Give {option('false_alarm_cost')}, {option('miss_cost')} or both.",
            )

    def settled(self, *, beside_raters: bool) -> Self:
        """These costs with `reviewed` filled in."""
        implied: Reviewed = "alarms" if self.miss_cost and not beside_raters else "rest"
        return replace(self, reviewed=self.reviewed or implied)


def check_amount(name: str, value: object) -> None:
    """Refuse a price, a time or a number of items that is not a number of zero or more."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise CrywolfError(
            f"The {name.replace('_', ' ')} cannot be {value!r}.",
            f"Give {option(name)} as a number of zero or more.",
        )


def check_volume(volume: object) -> None:
    """Refuse a volume that is missing or not above zero."""
    if not isinstance(volume, Real) or not 0 < float(volume) < math.inf:
        raise CrywolfError(
            "The volume is missing." if volume is None else f"The volume cannot be {volume!r}.",
            f"Give the number of items in a day or a month, such as {option('volume', 50000)}.",
        )
