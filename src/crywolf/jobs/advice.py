"""Whether more labels are worth buying."""

import math
from collections.abc import Callable
from dataclasses import field
from numbers import Real
from typing import ClassVar

from crywolf.errors import CrywolfError
from crywolf.results import HIDDEN, Result, Table, frozen
from crywolf.results.words import counted, per_hundred

_FEWEST = 10
"""No forecast is of fewer labels, while the pool has so many. A judgement."""


@frozen
class Forecast:
    """What a kind of job knows of its `Advice`, and the `basis` on which it says so."""

    aim: str
    labels_needed: int | None
    chance: float | None = None
    basis: str = field(metadata=HIDDEN)
    would: str = field(default="would probably", metadata=HIDDEN)
    meanwhile: str = field(default="will narrow the intervals", metadata=HIDDEN)


def labels_to_reach(chance: Callable[[float], float], most: int) -> int | None:
    """The labels at which a rising `chance` is probable; None if the pool's `most` are too few."""
    from crywolf.stats.forecast import labels_needed  # It loads scipy, which no study's draw needs.

    needed = labels_needed(chance, most=most, least=_FEWEST) if most else None
    return needed and min(needed, most)


def within_pool(needed: float, most: int) -> int | None:
    """A number of labels, rounded; None if the pool's `most` are too few."""
    from crywolf.stats.forecast import rounded_up

    return min(max(rounded_up(needed), _FEWEST), most) or None if needed <= most else None


@frozen
class Advice(Forecast, Result):
    """`go_on` is whether `ask` would return anything, and `labels_left` the most that it would.

    `chance` is that of those labels changing the decision. `labels_needed` more would probably
    achieve the `aim`, for `cost` in the unit of the price given; None if no number would.
    """

    title: ClassVar[str] = "When to stop labelling"

    go_on: bool
    labels_left: int
    pending: int
    cost: float | None
    cost_of_rest: float | None

    def sentences(self) -> list[str]:
        pending = [f"Still unanswered: {counted(self.pending, 'item')}."] * bool(self.pending)
        return [self.course(), *filter(None, [self.outlook()]), *pending]

    def course(self) -> str:
        """Whether to go on, to wait or to stop."""
        left = counted(self.labels_left, "label")
        unasked = f"{left} {'not yet asked for' if self.pending else 'left'}"
        unasked += _costing(self.cost_of_rest)
        if self.go_on and self.chance is not None:
            return (
                f"Go on: the {unasked} have about "
                f"{per_hundred(min(max(self.chance, 0.01), 0.99))} chances in 100 to {self.aim}."
            )
        if self.go_on:
            return f"Go on: the {unasked} {self.meanwhile}."
        if self.pending:
            return "Wait: there is nothing more to ask for until the last answers are in."
        if self.labels_left:
            return f"Stop: the {left} left in the budget would not change the decision."
        return "Stop: the budget is spent, or the pool has nothing more to label."

    def outlook(self) -> str | None:
        """What more labels would do, where that can be said."""
        if self.labels_needed:
            more = counted(self.labels_needed, "more label")
            return f"About {more}{_costing(self.cost)} {self.would} {self.aim}."
        if self.go_on or self.labels_left or self.pending:
            return None
        return f"No number of labels from this pool is likely to {self.aim}."

    def tables(self) -> list[Table]:
        return []

    def method(self) -> list[str]:
        return [self.basis]


def cost_of(labels: int | None, price: float | None) -> float | None:
    """What so many labels cost, where both are known."""
    if price is not None and not (isinstance(price, Real) and 0 <= price < math.inf):
        raise CrywolfError(
            f"The price cannot be {price!r}.", "Give the cost of one label, such as 0.25."
        )
    return None if price is None or labels is None else float(price * labels)


def _costing(cost: float | None) -> str:
    return "" if cost is None else f", at a cost of {cost:,.2f},"
