"""The options that put prices on reviews and errors."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CostOptions:
    """Prices, for hours and money saved."""

    volume: options.Volume = None
    review_cost: Annotated[float | None, options.cost("The cost of one review.", "MONEY")] = None
    false_alarm_cost: Annotated[float | None, options.FALSE_ALARM_COST] = None
    miss_cost: Annotated[float | None, options.MISS_COST] = None
    review_minutes: Annotated[float | None, options.cost("The time of one review.", "N")] = None
    reviewed: Annotated[
        Literal["rest", "alarms", "none"] | None, options.cost("What people still review.", "WHAT")
    ] = None

    def costs(self) -> "cw.Costs | None":
        """The same prices as the library takes them, or None where none was given."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return cw.Costs(volume=given.pop("volume", None), **given) if given else None


UNPRICED = CostOptions()
