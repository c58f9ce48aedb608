"""A value with an interval, or no value with a reason."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from crywolf.errors import CrywolfError
from crywolf.results.words import Cell, amount, decimal, percent


@dataclass(frozen=True)
class Estimate:
    """`value`, `low` and `high` are all numbers, or all None with a `reason`.

    `float()` and a format give the value. If it is undefined, `float()` raises `CrywolfError`.

    >>> precision = cw.Estimate(0.931, 0.9, 0.95)
    >>> float(precision), f"{precision:.1%}", f"{precision}"
    (0.931, '93.1%', '0.931 (0.900 to 0.950)')
    """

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
        if self.value is not None and self.low == self.high:
            return self.cell(amount(self.value))
        return self.written(amount)

    def as_percent(self) -> str:
        """For a table of shares: `91.2% (88.0% to 93.7%)`."""
        return self.written(percent)

    def written(self, form: Callable[[float], str], if_none: str | None = None) -> Cell:
        """The value and its interval, each in this `form`."""
        if self.value is None or self.low is None or self.high is None:
            return self.cell(f"undefined: {self.reason}" if if_none is None else if_none)
        return self.cell(f"{form(self.value)} ({form(self.low)} to {form(self.high)})")

    def cell(self, text: str) -> Cell:
        """`text` as a table's cell, which keeps these numbers for `to_pandas`."""
        return Cell(text, self.value, low=self.low, high=self.high)

    def __str__(self) -> str:
        return self.written(decimal)

    def __float__(self) -> float:
        """Never NaN, which would slip through a gate such as `if precision < 0.9: fail()`."""
        if self.value is None:
            raise CrywolfError(
                f"This estimate is undefined, because {self.reason}.",
                "Test whether its `value` is None before you use it as a number.",
            )
        return float(self.value)

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        return "undefined" if self.value is None else format(self.value, spec)


def moved(estimate: Estimate, change: Callable[[float], float]) -> Estimate:
    """Its value and interval after a `change` that only rises, or only falls."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    return Estimate.of(change(estimate.value), *sorted(map(change, (estimate.low, estimate.high))))


def in_row(row: Mapping[str, Any], name: str) -> Estimate:
    """From a frame's columns `name`, `name_low` and `name_high`."""
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])


def percent_cell(row: Mapping[str, Any], name: str, *, if_none: str) -> Cell:
    """The same, as one cell of a table."""
    return in_row(row, name).written(percent, if_none)
