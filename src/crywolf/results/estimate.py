"""A value with an interval, or no value with a reason."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from crywolf.results.words import amount, decimal, percent


@dataclass(frozen=True)
class Estimate:
    """`value`, `low` and `high` are all numbers, or all None with a `reason`."""

    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    @classmethod
    def of(cls, value: float, low: float, high: float) -> Self:
        """An estimate in plain floats, whose interval is stretched to hold its value."""
        if not all(map(math.isfinite, (value, low, high))):
            raise ArithmeticError(f"An estimate must be finite, not {value} [{low}, {high}].")
        return cls(float(value), float(min(low, value)), float(max(high, value)))

    @classmethod
    def undefined(cls, reason: str) -> Self:
        """No value. `reason` is a clause that can follow "because"."""
        return cls(None, None, None, reason)

    def times(self, factor: float) -> "Estimate":
        """This estimate in other units. `factor` is not negative."""
        if self.value is None or self.low is None or self.high is None:
            return self
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def as_amount(self) -> str:
        """For a table of money or hours: `1,250 (980 to 1,510)`."""
        if self.value is None or self.low is None or self.high is None:
            return str(self)
        if self.low == self.high:
            return amount(self.value)
        return f"{amount(self.value)} ({amount(self.low)} to {amount(self.high)})"

    def as_percent(self) -> str:
        """For a table of shares: `91.2% (88.0% to 93.7%)`."""
        if self.value is None or self.low is None or self.high is None:
            return str(self)
        return f"{percent(self.value)} ({percent(self.low)} to {percent(self.high)})"

    def __str__(self) -> str:
        if self.value is None or self.low is None or self.high is None:
            return f"undefined: {self.reason}"
        return f"{decimal(self.value)} ({decimal(self.low)} to {decimal(self.high)})"


def percent_cell(row: Mapping[str, Any], name: str, *, if_none: str) -> str:
    """A frame's columns `name`, `name_low` and `name_high` as one cell of a table."""
    if row[name] is None:
        return if_none
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"]).as_percent()
