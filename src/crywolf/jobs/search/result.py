"""Where a search stands: what it found, how many may be left, and whether it may stop."""

from dataclasses import field
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from crywolf.data.features import Features, with_texts
from crywolf.jobs.search.stopping import breaking_total
from crywolf.results import HIDDEN, ClassNames, Estimate, Result, Table, Verdict, frozen
from crywolf.results.arrays import Ints
from crywolf.results.words import counted, percent, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

_FEW_MISSES = 5
"""Up to so many misses that would break the target, the result explains why proof is dear. A
judgement."""
STOPPING_RULE = (
    "Only random picks count toward stopping. Each is drawn evenly from the items still unread, "
    "and a likelihood ratio that may be checked after every answer rules out totals at which the "
    "target would be missed. It assumes that the answers are right, and nothing about the model."
)


@frozen
class SearchResult(Result):
    """`left` estimates the positives that are unread or pending; its `high` is a one-sided bound.

    `to_read` is about how many more random picks would let it stop, if none were positive.
    `recall.low` also counts every skipped item as a missed positive. `items` are the positives,
    each with its `place` in the reading and how it was `picked`. `read` includes `known` labels.
    """

    title: ClassVar[str] = "The search"

    verdict: Verdict
    may_stop: bool
    target: float
    confidence: float
    strategy: str
    seed: int
    size: int
    read: int
    known: int
    random: int
    found: int
    skipped: int
    pending: int
    budget_spent: bool
    to_read: int
    left: Estimate
    recall: Estimate
    items: pl.DataFrame
    names: ClassNames
    random_places: Ints = field(metadata=HIDDEN)
    features: Features = field(metadata=HIDDEN)

    def with_texts(self) -> pl.DataFrame:
        """`items` with their texts, if they have any."""
        return with_texts(self.items, self.features)

    def sentences(self) -> list[str]:
        if not self.read:
            return [f"None of the {counted(self.size, 'item')} has been read yet."]
        kind = f"{self.names.adjective} item"
        work = (
            f"It has found {counted(self.found, kind)} after reading {self.read:,} of "
            f"{self.size:,} ({percent(self.read / self.size)})."
        )
        trust = ["It takes every answer to be right."] * self.may_stop
        return [self._answer(), work, *trust, *self._what_is_left(), *self._cost(), *self._to_do()]

    def _answer(self) -> str:
        goal = f"at least {stated_percent(self.target)} of the {self.names.adjective} items"
        sure = f"with {stated_percent(self.confidence)} confidence"
        if self.verdict is Verdict.MET:
            return f"The search may stop: {sure}, it has found {goal}."
        if self.may_stop and self.skipped:
            return f"The search needs answers on {counted(self.skipped, 'skipped item')} to finish."
        if self.may_stop:
            return f"The search may stop: {sure}, the pool has no {self.names.adjective} item."
        return f"The search has not yet shown that it has found {goal}."

    def _what_is_left(self) -> list[str]:
        if self.left.value is None or self.left.high is None:
            return []
        if not self.left.high:
            return ["None is left among the unread items."] * (self.read < self.size)
        return [
            f"The random picks allow up to {self.left.high:,.0f} more among the unread items. The "
            f"recent rate of finds suggests about {self.left.value:,.0f}, which is only a guess."
        ]

    def _cost(self) -> list[str]:
        if self.may_stop or not self.found:
            return []
        said = [f"If no more turn up, it may stop after about {self.to_read:,} more random picks."]
        misses = breaking_total(self.found, self.target) - self.found
        if misses <= _FEW_MISSES and 4 * self.to_read > self.size:
            said.append(
                f"That is many because, with so few found, {counted(misses, 'miss', 'misses')} "
                "would break the target. To stop sooner, give up the promise."
            )
        return said

    def _to_do(self) -> list[str]:
        steps = []
        if self.skipped and self.verdict is not Verdict.MET:
            steps.append(
                f"{counted(self.skipped, 'item')} had a skip or a tie, and each counts as a missed "
                "positive until it is answered."
            )
        if self.pending and not self.may_stop:
            steps.append(f"It waits for {counted(self.pending, 'answer')}.")
        if self.budget_spent and not self.may_stop:
            steps.append("Its budget is spent. To go on, add to it.")
        return steps

    def tables(self) -> list[Table]:
        if not self.read:
            return []
        shown = "none" if self.recall.low is None else f"at least {percent(self.recall.low)}"
        rows = [
            (f"Recall shown, with {stated_percent(self.confidence)} confidence", shown),
            ("Picked by the model", f"{self.read - self.random - self.known:,}"),
            ("Picked at random", f"{self.random:,}"),
            ("Labelled elsewhere", f"{self.known:,}"),
        ]
        finds = [(str(item), f"{place:,}", why) for item, place, why in self.items.iter_rows()]
        latest = Table("Finds, the latest first", ("Item", "Place", "Picked"), finds[::-1])
        return [Table("So far", ("Measure", "Value"), rows), *([latest] if finds else [])]

    def method(self) -> list[str]:
        return [
            f"A model is retrained on the answers so far, and picks by the strategy "
            f'"{self.strategy}". So these labels are no random sample.',
            STOPPING_RULE,
            "The promise is about this pool, not new items. The best guess of how many are left "
            "starts from the recent rate of finds, and carries no promise.",
        ]

    def chart(self) -> "Chart":
        """The positives found against the items read, and how many there may be in all."""
        from crywolf.charts.jobs import progress_chart

        most = None if self.left.high is None else self.found + self.left.high
        places = self.items["place"].to_numpy()
        return progress_chart(places, self.random_places, self.read, most, self.names)
