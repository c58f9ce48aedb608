"""Whether more labels are worth buying."""

import math
from collections.abc import Callable
from numbers import Real
from typing import ClassVar

from crywolf.errors import CrywolfError
from crywolf.jobs.audit.estimates import Counts, Measures
from crywolf.jobs.audit.findings import Findings
from crywolf.results import Result, Table, Verdict, frozen
from crywolf.results.words import counted, per_hundred

_PROBABLE = 0.7
_MOST_GROWTH = 1_000


@frozen
class Advice(Result):
    """`go_on` is whether `ask` would return anything, and `labels_left` the most that it would.

    `chance` is that of those labels changing the decision. `labels_needed` more would probably
    achieve the `aim`, for `cost` in the unit of the price given; None if no number would.
    """

    title: ClassVar[str] = "When to stop labelling"

    go_on: bool
    labels_left: int
    pending: int
    chance: float | None
    aim: str
    labels_needed: int | None
    cost: float | None
    cost_of_rest: float | None

    def sentences(self) -> list[str]:
        left = counted(self.labels_left, "label")
        if self.go_on and self.chance is not None:
            first = (
                f"Go on: the {left} left{_costing(self.cost_of_rest)} have about "
                f"{per_hundred(min(max(self.chance, 0.01), 0.99))} chances in 100 to {self.aim}."
            )
        elif self.go_on:
            first = (
                f"Go on: the {left} left{_costing(self.cost_of_rest)} will narrow the intervals."
            )
        elif self.labels_left:
            first = f"Stop: the {left} left in the budget would not change the decision."
        else:
            first = "Stop: the budget is spent, or the pool has nothing more to label."
        sentences = [first]
        if self.labels_needed:
            more = counted(self.labels_needed, "more label")
            sentences.append(f"About {more}{_costing(self.cost)} would probably {self.aim}.")
        elif not self.go_on and not self.labels_left:
            sentences.append(f"No number of labels from this pool is likely to {self.aim}.")
        if self.pending:
            sentences.append(f"Still unanswered: {counted(self.pending, 'item')}.")
        return sentences

    def tables(self) -> list[Table]:
        return []

    def method(self) -> list[str]:
        return [
            "A smooth model of the rate of positives, fitted to the labels so far, plays out the "
            "next labels many times. Its chances are a forecast and no promise."
        ]


def cost_of(labels: int | None, price: float | None) -> float | None:
    """What so many labels cost, where both are known."""
    if price is not None and not (isinstance(price, Real) and 0 <= price < math.inf):
        raise CrywolfError(
            f"The price cannot be {price!r}.", "Give the cost of one label, such as 0.25."
        )
    return None if price is None or labels is None else float(price * labels)


def _costing(cost: float | None) -> str:
    return "" if cost is None else f", at a cost of {cost:,.2f},"


def aim_of(findings: Findings) -> str:
    """What more labels could do, as words that follow "to"."""
    question = findings.question
    if question.goal is None:
        return f"halve the interval of {'precision' if question.only_precision else 'F1'}"
    if findings.verdict is not Verdict.MET:
        return "settle the verdict" if findings.verdict is Verdict.UNDECIDED else "meet the goal"
    if not question.searching:
        return "change the verdict"
    return "raise the threshold" if question.precision is None else "lower the threshold"


def labels_to_decide(findings: Findings, available: int) -> int | None:
    """About how many more labels would probably change the decision."""
    return _fewest(lambda labels: findings.chance(labels) >= _PROBABLE, findings, available)


def labels_to_narrow(
    findings: Findings, above: Counts, below: Counts, available: int
) -> int | None:
    """About how many more labels would halve the interval of F1, or of precision alone."""
    labels = above.labels + below.labels

    def width(more: int) -> float:
        factor = 1 + more / max(labels, 1)
        measures = Measures(above.scaled(factor), below.scaled(factor), 0.95)
        estimate = measures.precision() if findings.question.only_precision else measures.f1()
        return (estimate.high or 0) - (estimate.low or 0)

    now = width(0)
    return _fewest(lambda more: width(more) <= now / 2, findings, available) if now else None


def _fewest(enough: Callable[[int], bool], findings: Findings, available: int) -> int | None:
    """The least number that is enough, to within a fifth or so, in two figures."""
    most = min(available, _MOST_GROWTH * (len(findings.sample.codes) + 100))
    low, high = 0, min(20, most)
    while high and not enough(high):
        if high == most:
            return None
        low, high = high, min(4 * high, most)
    for _ in range(3 if low else 0):
        middle = round((low * high) ** 0.5)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return min(int(float(f"{high:.2g}")), most) or None
