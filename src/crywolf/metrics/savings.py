"""Hours and money saved at a threshold, the cheapest one, and whether to improve the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from crywolf.metrics.bill import Bill, bill
from crywolf.metrics.costs import WORKFLOWS, Costs
from crywolf.metrics.counts import Counts
from crywolf.metrics.work import Work
from crywolf.results import HIDDEN, Estimate, Outcomes, Result, Table, frozen
from crywolf.results.arrays import Ints
from crywolf.results.words import amount, counted, score_text


@dataclass(frozen=True)
class Saving:
    """One threshold against reviewing every item. `threshold` is None for acting on nothing."""

    threshold: float | None
    cost: Estimate
    money: Estimate
    hours: Estimate


@frozen
class Savings(Result):
    """Figures for `costs.volume` items.

    `at` holds the thresholds that the main result names. `cheapest` is chosen on this sample and
    promises no precision or recall. `perfection_adds` is the most that any better model could
    save beyond it.
    """

    title: ClassVar[str] = "Hours and money"

    costs: Costs
    today: Estimate
    at: Mapping[str, Saving]
    cheapest: Saving
    perfection_adds: Estimate
    bill: Bill = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        volume = counted(self.costs.volume, "item")
        answer = [
            f"On {volume}, the {name} threshold {_saves(saving)}."
            for name, saving in list(self.at.items())[:1]
        ]
        if (best := self.cheapest).threshold is None:
            answer.append(f"It is cheapest for the model to act on nothing, which {_saves(best)}.")
        else:
            answer.append(
                f"The cheapest threshold is {score_text(best.threshold)}: on {volume} it "
                f"{_saves(best)}, with no promise on precision or recall."
            )
        assert self.costs.reviewed is not None
        return [
            *answer,
            f"A perfect model would add {self.perfection_adds.as_amount()} to that, so "
            "improving the model is worth it only if it costs less.",
            f"These figures are against reviewing every item, if {WORKFLOWS[self.costs.reviewed]}.",
        ]

    def tables(self) -> list[Table]:
        rows: list[tuple[str, ...]] = [("Review all", "none", self.today.as_amount(), "0", "0")]
        rows += [
            (
                name.capitalize(),
                "none" if each.threshold is None else score_text(each.threshold),
                *(part.as_amount() for part in (each.cost, each.money, each.hours)),
            )
            for name, each in {**self.at, "cheapest": self.cheapest}.items()
        ]
        heads = ("", "Threshold", "Cost", "Money saved", "Hours saved")
        width = 4 if self.costs.review_minutes is None else 5
        title = f"On {counted(self.costs.volume, 'item')}"
        return [Table(title, heads[:width], [row[:width] for row in rows])]

    def method(self) -> list[str]:
        costs = self.costs
        measured = self.bill.work.people is not None
        people = "The raters' own errors count." if measured else "People are taken to be right."
        return [
            f"A review costs {amount(costs.review_cost)}, a false alarm "
            f"{amount(costs.false_alarm_cost)} and a miss {amount(costs.miss_cost)}. "
            f"{people} "
            "The intervals allow for the sample, and take the prices as exact."
        ]

    def marks(self) -> dict[str, float]:
        """The cheapest threshold, for a chart or a slider."""
        return {} if self.cheapest.threshold is None else {"cheapest": self.cheapest.threshold}

    def priced(self, outcomes: Outcomes, rows: Ints) -> Outcomes:
        """`outcomes`, which are at `rows`, with the hours and money."""
        hours = self.bill.hours_saved_by_row()
        return replace(
            outcomes,
            money_saved=self.bill.money_saved_by_row()[rows],
            hours_saved=None if hours is None else hours[rows],
            volume=self.costs.volume,
        )


def savings(
    counts: Counts, work: Work, costs: Costs, rows: Mapping[str, int | None], confidence: float
) -> Savings:
    """The savings at each of the named `rows` of `counts` that is not None, and at the cheapest."""
    priced = bill(work, costs)
    # The cheapest row is picked for its luck too, which intervals at half the risk allow for.
    picked = 1 - (1 - confidence) / 2

    def saving(row: int | None, confidence: float) -> Saving:
        return Saving(
            threshold=None if row is None else float(counts.thresholds[row]),
            cost=priced.cost(row, confidence),
            money=priced.money_saved(row, confidence),
            hours=priced.hours_saved(row, confidence),
        )

    cheapest = priced.cheapest_row()
    return Savings(
        costs=priced.costs,
        today=priced.cost_today(confidence),
        at={name: saving(row, confidence) for name, row in rows.items() if row is not None},
        cheapest=saving(cheapest, picked),
        perfection_adds=priced.perfection_adds(cheapest, picked),
        bill=priced,
    )


def _saves(saving: Saving) -> str:
    if (saving.money.value or 0) >= 0:
        words = f"saves {saving.money.as_amount()}"
    else:
        low, high = saving.money.low or 0, saving.money.high or 0
        words = f"loses {Estimate.of(-(saving.money.value or 0), -high, -low).as_amount()}"
    if saving.hours.value is None:
        return words
    return f"{words} in money and frees {saving.hours.as_amount()} hours"
