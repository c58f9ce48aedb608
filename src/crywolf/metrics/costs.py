"""What reviews and errors cost."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, Self, get_args

from crywolf.errors import CrywolfError, listing, option

Reviewed = Literal["rest", "alarms", "none"]
Period = Literal["day", "week", "month", "year"]

WORKFLOWS: dict[Reviewed, str] = {
    "rest": "the model acts alone on its alarms, and people review the rest",
    "alarms": "people review the model's alarms, and nobody looks at the rest",
    "none": "the model decides every item, and nobody reviews any",
}


@dataclass(frozen=True, kw_only=True)
class Costs:
    """Prices in any one currency, for `volume` items: those that come `per` day, month or the like.

    A threshold's saving needs only `review_cost` or `review_minutes`. With a `false_alarm_cost` or
    a `miss_cost`, the saving is net of errors, and one threshold is the cheapest.

    `reviewed` says what people still look at: the `"rest"` below the threshold, the `"alarms"`, or
    `"none"`. A miss can cost something only where nobody looks below the threshold, so a
    `miss_cost` implies `"alarms"`, except beside raters, who miss some themselves.

    >>> costs = cw.Costs(volume=1000, review_cost=1, miss_cost=20)
    >>> cw.curve([1] * 10 + [0] * 90, range(100, 0, -1), costs=costs).savings.cheapest.money.value
    900.0
    """

    volume: float
    per: Period | None = None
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
        if self.per is not None and self.per not in get_args(Period):
            raise CrywolfError(
                f"The volume cannot be per {listing([self.per])}.",
                f"Give {option('per')} as one of {listing(get_args(Period))}.",
            )
        if not (self.prices_money or self.review_minutes):
            raise CrywolfError(
                "Nothing has a price, so there is nothing to save.",
                f"Give {option('review_cost')}, {option('review_minutes')} or both.",
            )
        if self.reviewed in ("alarms", "none") and not self.prices_errors:
            raise CrywolfError(
                "Errors cost nothing, so items that nobody looks at would seem pure gain.",
                f"Give {option('miss_cost')}, {option('false_alarm_cost')} or both.",
            )

    @property
    def prices_errors(self) -> bool:
        """Whether a false alarm or a miss costs anything."""
        return bool(self.false_alarm_cost or self.miss_cost)

    @property
    def prices_money(self) -> bool:
        """Whether there is any price besides time."""
        return bool(self.review_cost) or self.prices_errors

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
