"""Hours and money saved at a threshold, the cheapest one, and whether to improve the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from crywolf.errors import option
from crywolf.metrics.costs import WORKFLOWS, Costs
from crywolf.metrics.counts import Counts
from crywolf.metrics.design import Work
from crywolf.results import HIDDEN, Estimate, Outcomes, Result, Table, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import Gloss, amount, counted, score_text


@dataclass(frozen=True)
class Bill:
    """The cost of each entry of `work`: when a person reviews it `today`, and when the model has
    `acted` on it or `left` it. All estimates are for the whole volume.

    Where labels are blank, these take them as negative, and `other` takes them as positive.
    The model closes the `dismissed` entries as negative, so nobody reviews them.
    """

    work: Work
    costs: Costs
    today: Floats
    acted: Floats
    left: Floats
    other: "Bill | None" = None
    dismissed: Bools | None = None

    def money_saved(self, row: int | None, confidence: float) -> Estimate:
        if not self.costs.prices_money:
            return Estimate.undefined("the cost of a review was not given")
        return self._total(Bill._saved, row, confidence)

    def cost(self, row: int | None, confidence: float) -> Estimate:
        return self._total(lambda bill: (bill.acted, bill._below), row, confidence)

    def cost_today(self, confidence: float) -> Estimate:
        return self._total(lambda bill: (bill.today, bill.today), None, confidence)

    def perfection_adds(self, row: int | None, confidence: float) -> Estimate:
        """What a model would save beyond `row` if it put every item on its cheaper side."""
        return self._total(Bill._wasted, row, confidence)

    def hours_saved(self, row: int | None, confidence: float) -> Estimate:
        if self.costs.review_minutes is None:
            return Estimate.undefined("the minutes that a review takes were not given")
        return replace(self, other=None)._total(Bill._hours, row, confidence)

    def money_saved_by_row(self) -> Floats:
        """As if nothing were dismissed, like the hours."""
        return self._labelled.means(*replace(self, dismissed=None)._saved()) * self.costs.volume

    def hours_saved_by_row(self) -> Floats | None:
        if self.costs.review_minutes is None:
            return None
        return self.work.means(*replace(self, dismissed=None)._hours()) * self.costs.volume

    def by_dismissing(self, rows: Ints) -> tuple[Floats, Floats]:
        """The money and the hours that dismissing every entry under each of these rows adds."""
        work, costs = self.work, self.costs
        parts = self.left - costs.miss_cost * work.positive, self._hours()[0]
        money, hours = (work.means(0 * part, part)[rows] * costs.volume for part in parts)
        return money, hours

    def cheapest_row(self) -> int | None:
        """None where it is cheapest for the model to act on nothing. Blanks cost their most."""
        other = self.other or self
        acted, left = np.maximum(self.acted, other.acted), np.maximum(self._below, other._below)
        spent, with_none = self.work.means(acted, left), self.work.means(left, left)[0]
        return int(spent.argmin()) if spent.min() < with_none * (1 - 1e-12) else None

    @property
    def _labelled(self) -> Work:
        if self.other is None:
            return self.work
        known = self.work.positive == self.other.work.positive
        return replace(self.work, repeats=self.work.repeats * known)

    @property
    def _below(self) -> Floats:
        if self.dismissed is None:
            return self.left
        return np.where(self.dismissed, self.costs.miss_cost * self.work.positive, self.left)

    def _saved(self) -> tuple[Floats, Floats]:
        return self.today - self.acted, self.today - self._below

    def _wasted(self) -> tuple[Floats, Floats]:
        least = np.minimum(self.acted, self._below)
        return self.acted - least, self._below - least

    def _hours(self) -> tuple[Floats, Floats]:
        """The hours saved on each entry where the model acts, and where it does not."""
        hours = self.work.weight * (self.costs.review_minutes or 0) / 60
        unseen = self.costs.reviewed != "rest" if self.dismissed is None else self.dismissed
        return hours * (self.costs.reviewed != "alarms"), hours * unseen

    def saving(self, row: int | None, threshold: float | None, confidence: float) -> "Saving":
        measures = self.cost, self.money_saved, self.hours_saved
        return Saving(threshold, *(measure(row, confidence) for measure in measures))

    def _total(
        self, amounts: Callable[["Bill"], tuple[Floats, Floats]], row: int | None, confidence: float
    ) -> Estimate:
        """`amounts` gives each entry's value where the model acts, and where it does not."""
        work, cases = self.work, [amounts(bill) for bill in (self, self.other) if bill]
        each = np.concatenate([part / work.weight for case in cases for part in case])
        span, values = (float(each.min()), float(each.max())), [work.at(row, *c) for c in cases]
        if self.other is None:
            return work.mean(values[0], span, confidence).times(self.costs.volume)
        low = work.mean(np.minimum(*values), span, confidence).low
        high = work.mean(np.maximum(*values), span, confidence).high
        known = self._labelled.repeats
        value = np.sum(values[0] * known) / np.sum(work.weight * known)
        return Estimate.of(value, low or 0, high or 0).times(self.costs.volume)


def bill(work: Work, costs: Costs) -> Bill:
    """Put prices on `work`."""
    costs = costs.settled(beside_raters=work.people is not None)
    right, wrong = work.people or (work.positive, 0 * work.weight)
    review, negative = costs.review_cost * work.weight, work.weight - work.positive
    slips = costs.miss_cost * (work.positive - right)
    today = review + costs.false_alarm_cost * wrong + slips
    acted = costs.false_alarm_cost * negative
    if costs.reviewed == "alarms":
        # Raters clear most false alarms; without them, the cost is that of raising one.
        acted = acted + review if work.people is None else today
    left = today if costs.reviewed == "rest" else costs.miss_cost * work.positive
    return Bill(work, costs, today, acted, left)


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
    save beyond it. Both are undefined where errors have no price.

    The keys of `at` are "promised", or parity's "safe" and "matched", or for several rules
    "policy". `today` is the cost of reviewing everything.
    """

    title: ClassVar[str] = "Hours and money"

    costs: Costs
    today: Estimate
    at: Mapping[str, Saving]
    cheapest: Saving
    perfection_adds: Estimate
    bill: Bill = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        answer = [
            self._tabled(f"On {self._volume}, the {name} threshold {_saves(saving)}.")
            for name, saving in list(self.at.items())[:1]
        ]
        assert self.costs.reviewed is not None
        workflow = WORKFLOWS[self.costs.reviewed]
        if self.bill.dismissed is not None:
            workflow = "the model decides both ends alone, and people review the middle"
        basis = f"against reviewing every item, if {workflow}"
        if self.costs.prices_errors:
            return [*answer, *self._on_cheapest(), f"The savings are {basis}."]
        if answer:
            return [*answer, f"The saving is {basis}. It puts no price on errors."]
        return [
            "A saving needs a threshold, and the cheapest one needs a price on errors: give "
            f"{option('false_alarm_cost')}."
        ]

    def tables(self) -> list[Table]:
        each = {**self.at, **({"cheapest": self.cheapest} if self.costs.prices_errors else {})}
        if not each:
            return []
        columns = {
            "": ["Review all", *map(str.capitalize, each)],
            "Threshold": [
                score_text(None),
                *(score_text(saving.threshold) for saving in each.values()),
            ],
        }
        if self.costs.prices_money:
            columns["Money saved"] = [
                amount(0),
                *(saving.money.as_amount() for saving in each.values()),
            ]
        if self.costs.review_minutes is not None:
            columns["Hours saved"] = [
                amount(0),
                *(saving.hours.as_amount() for saving in each.values()),
            ]
        if self.costs.prices_money:
            costs = (self.today, *(saving.cost for saving in each.values()))
            columns["Cost"] = [_amount(cost) for cost in costs]
        rows = list(zip(*columns.values(), strict=True))
        return [Table(f"On {self._volume}", tuple(columns), rows)]

    def method(self) -> list[str]:
        costs = self.costs
        prices = f"A review costs {amount(costs.review_cost)}, and errors have no price."
        if costs.prices_errors:
            measured = self.bill.work.people is not None
            prices = (
                f"A review costs {amount(costs.review_cost)}, a false alarm "
                f"{amount(costs.false_alarm_cost)} and a miss {amount(costs.miss_cost)}. "
            ) + ("The raters' own errors count." if measured else "People are taken to be right.")
        return [f"{prices} The intervals allow for the sample, and take the prices as exact."]

    def marks(self) -> dict[str, float]:
        """The cheapest threshold, for a chart or a slider."""
        return {} if self.cheapest.threshold is None else {"cheapest": self.cheapest.threshold}

    def priced(self, outcomes: Outcomes, rows: Ints) -> Outcomes:
        """`outcomes`, which are at `rows`, with the hours and money."""
        hours = self.bill.hours_saved_by_row()
        return replace(
            outcomes,
            money_saved=self.bill.money_saved_by_row()[rows] if self.costs.prices_money else None,
            hours_saved=None if hours is None else hours[rows],
            volume=self.costs.volume,
        )

    @property
    def _volume(self) -> str:
        per = f" a {self.costs.per}" if self.costs.per else ""
        return counted(self.costs.volume, "item") + per

    def _tabled(self, sentence: str) -> str:
        return Gloss(sentence) if self.tables() else sentence

    def _on_cheapest(self) -> list[str]:
        best = self.cheapest
        return [
            f"It is cheapest for the model to act on nothing, which {_saves(best)}."
            if best.threshold is None
            else Gloss(
                f"The cheapest threshold is {score_text(best.threshold)}: on {self._volume} it "
                f"{_saves(best)}, with no promise on precision or recall."
            ),
            f"A perfect model would save {self.perfection_adds.as_amount()} more than the cheapest "
            "threshold, so improving the model is worth it only if it costs less.",
        ]


@frozen
class PolicySavings(Savings):
    """`at` has the "policy", whose thresholds are settled, so that none is the cheapest."""

    def sentences(self) -> list[str]:
        acts = (
            "acts alone on its alarms"
            if self.costs.reviewed != "alarms"
            else "has its alarms reviewed"
        )
        rest = "people review all that it does not reject"
        if self.costs.reviewed != "rest":
            rest = "of the rest, people review only what it sends them"
        return [
            f"On {self._volume}, the policy {_saves(self.at['policy'])}, each item counted once.",
            f"That is against reviewing every item, if the model {acts}, and {rest}."
            + " It puts no price on errors." * (not self.costs.prices_errors),
        ]

    def tables(self) -> list[Table]:
        return []


def policy_savings(
    cases: Sequence[Counts], costs: Costs, acts: float, unseen: float, confidence: float
) -> PolicySavings:
    """Scores are whole numbers. Those of `acts` or more are alarms, and nobody looks at those of
    `unseen` or less.

    Where some labels are in doubt, `cases` has them at their dearest and then at their cheapest.
    """

    def billed(counts: Counts, work: Work) -> Bill:
        row, priced = counts.row_at(unseen + 1), bill(work, costs)
        under = work.at(row, 0 * work.weight, 1 + 0 * work.weight) > 0
        return replace(priced, left=priced.today, dismissed=under)

    bills, savings = [], []
    for counts in cases:
        first, *others = (billed(counts, work) for work in counts.works())
        bills.append(replace(first, other=others[0]) if others else first)
        savings.append(bills[-1].saving(counts.row_at(acts), None, confidence))
    dear, cheap = savings[0], savings[-1]
    saving = replace(
        dear,
        cost=replace(dear.cost, low=cheap.cost.low),
        money=replace(dear.money, high=cheap.money.high),
    )
    fixed = Estimate.undefined("the policy's thresholds are settled")
    return PolicySavings(
        costs=bills[0].costs,
        today=bills[0].cost_today(confidence),
        at={"policy": saving},
        cheapest=Saving(None, fixed, fixed, fixed),
        perfection_adds=fixed,
        bill=bills[0],
    )


def savings(
    counts: Counts,
    costs: Costs | None,
    rows: Mapping[str, int | None],
    confidence: float,
    work: Work | None = None,
    dismissed: Bools | None = None,
) -> Savings | None:
    """The savings at each of the named `rows` of `counts` that is not None, and at the cheapest.

    There are none without `costs`. `work` gives the items, where `counts` does not know them all.
    Those of its entries that are `dismissed` are so at every row.
    """
    if costs is None:
        return None
    first, *others = (bill(each, costs) for each in ([work] if work else counts.works()))
    priced = replace(first, other=others[0]) if others else replace(first, dismissed=dismissed)
    # The cheapest row is picked for its luck too, which intervals at half the risk allow for.
    picked = 1 - (1 - confidence) / 2

    def saving(row: int | None, confidence: float) -> Saving:
        return priced.saving(row, None if row is None else counts.threshold(row), confidence)

    unpriced = Estimate.undefined("errors have no price")
    cheapest, adds = Saving(None, unpriced, unpriced, unpriced), unpriced
    if costs.prices_errors:
        best = priced.cheapest_row()
        cheapest, adds = saving(best, picked), priced.perfection_adds(best, picked)
    return Savings(
        costs=priced.costs,
        today=priced.cost_today(confidence),
        at={
            name: saving(row, confidence)
            for name, row in rows.items()
            if row is not None or dismissed is not None
        },
        cheapest=cheapest,
        perfection_adds=adds,
        bill=priced,
    )


def _amount(money: Estimate) -> str:
    """What reviews alone cost today is no estimate."""
    exact = money.value is not None and amount(money.low or 0) == amount(money.high or 0)
    return money.cell(amount(money.value or 0)) if exact else money.as_amount()


def _saves(saving: Saving) -> str:
    money, hours = saving.money, f"frees {saving.hours.as_amount()} hours"
    if money.value is None:
        return hours
    words = f"saves {money.as_amount()}"
    if money.value < 0:
        loss = Estimate.of(-money.value, -(money.high or 0), -(money.low or 0))
        words = f"loses {loss.as_amount()}"
    return words if saving.hours.value is None else f"{words} in money and {hours}"
