"""How many positives a pool holds that were not caught, in the words that every result uses."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crywolf.results.estimate import Estimate, moved
from crywolf.results.result import Table
from crywolf.results.words import ClassNames, percent

ASSUMPTION = (
    "The modelled figures assume that positives keep getting rarer as the score falls, with no "
    "blind spot among the low scores."
)
WARNING = (
    "The labels speak against that assumption: positives turned up further down than it expects. "
    "Go by the cautious interval."
)


def as_count(missed: Estimate) -> str:
    """For a table: `120 (40 to 901)`. The interval is rounded outward."""
    if missed.value is None:
        return str(missed)
    return missed.cell(f"{missed.value:,.0f} ({_ends(missed)})")


def _ends(count: Estimate) -> str:
    low, high = (round(end or 0, 6) for end in (count.low, count.high))
    return f"{math.floor(low):,} to {math.ceil(high):,}"


def missed_in_words(missed: Estimate, what: str) -> list[str]:
    """The sentence on a count of misses, or none where it is unknown. `what` says what they are.

    >>> missed_in_words(Estimate.of(120.2, 40, 900.5), under_the_threshold(ClassNames()))
    ['About 120 missed (40 to 901): positive items in this pool that score under the threshold.']
    """
    if missed.value is None:
        return []
    if missed.low == missed.high:
        return [f"Exactly {missed.value:,.0f} missed: {what}."]
    return [f"About {as_count(missed).replace(' ', ' missed ', 1)}: {what}."]


def under_the_threshold(names: ClassNames) -> str:
    """What a threshold misses, for `missed_in_words`."""
    return f"{names.adjective} items in this pool that score under the threshold"


@dataclass(frozen=True)
class Modelled:
    """Estimates that rest on an `assumption`, and so never give a verdict.

    `recall` and `prevalence` are about new items, and `missed` counts the pool's own positives
    under the threshold. There is a `warning` when the labels speak against the assumption.

    >>> recall, prevalence = Estimate.of(0.8, 0.7, 0.9), Estimate.of(0.01, 0.008, 0.012)
    >>> Modelled(recall, prevalence, missed=Estimate.of(100, 45, 170)).sentences()[0]
    'Modelled, the range is 45 to 170 missed, and recall is from 70.0% to 90.0%.'
    """

    recall: Estimate
    prevalence: Estimate
    missed: Estimate
    assumption: str = ASSUMPTION
    warning: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Self:
        """No figures. `reason` is a clause that can follow "because"."""
        nothing = Estimate.undefined(reason)
        return cls(nothing, nothing, nothing)

    def within(self, missed: Estimate, recall: Estimate, prevalence: Estimate) -> Self:
        """Never allowing for more misses than these cautious estimates, which assume less."""
        return replace(
            self,
            missed=_clipped(self.missed, high=missed.high),
            recall=_clipped(self.recall, low=recall.low),
            prevalence=_clipped(self.prevalence, high=prevalence.high),
        )

    def with_blanks(self) -> Self:
        """For a sample in which some items that were drawn have no label."""
        more = ", and that drawn items with no label are like the rest."
        return replace(self, assumption=ASSUMPTION.removesuffix(".") + more)

    def sentences(self) -> list[str]:
        """To follow `missed_in_words`. There are none where the labels leave nothing to model."""
        recall, missed = self.recall, self.missed
        if recall.low is None or recall.high is None or missed.low == missed.high:
            return []
        figures = (
            f"Modelled, the range is {_ends(missed)} missed, and recall is from "
            f"{percent(recall.low)} to {percent(recall.high)}."
        )
        return [figures, self.assumption, *filter(None, [self.warning])]

    def rows(self) -> list[tuple[str, str]]:
        """For a table of measures and their estimates."""
        if self.recall.value is None:
            return []
        return [
            ("Recall, modelled", self.recall.as_percent()),
            ("Prevalence, modelled", self.prevalence.as_percent()),
            ("Missed, modelled", as_count(self.missed)),
        ]

    def beside(self, missed: Estimate, recall: Estimate, prevalence: Estimate) -> Table:
        """A table of these and the cautious estimates. It has no rows if these are undefined."""
        rows = [
            ("Missed", as_count(missed), as_count(self.missed)),
            ("Recall", recall.as_percent(), self.recall.as_percent()),
            ("Prevalence", prevalence.as_percent(), self.prevalence.as_percent()),
        ]
        known = self.recall.value is not None
        return Table("What is missed", ("Measure", "Cautious", "Modelled"), rows * known)

    def method(self) -> list[str]:
        """How the figures came about, if there are any."""
        how = (
            "The modelled figures come from a curve of the rate of positives down the ranking, "
            "fitted to the labels and to how such curves fall in public data. No verdict rests on "
            "them."
        )
        return [] if self.recall.value is None else [how]


def _clipped(estimate: Estimate, low: float | None = None, high: float | None = None) -> Estimate:
    return moved(estimate, lambda value: np.clip(value, low, high))
