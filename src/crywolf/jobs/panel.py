"""A random share of a job's items rated again, and the job's figures against that panel.

One rater's slips make a model look worse than it is. The panel's label is what two raters say, of
up to three. This is two-phase sampling: the changes that the panel makes to the first ratings are
weighted up to the pool, and added to the job's own estimates.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic

import numpy as np

from crywolf.data.classes import majority
from crywolf.data.hashing import as_fractions, keyed_hash
from crywolf.jobs.ledger import POSITIVE, SKIPPED, Answer, Ledger, by_item
from crywolf.results import Estimate, Result, Table, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import counted, percent, stated_percent
from crywolf.stats.intervals import proportion
from crywolf.stats.stratified import BayesianBootstrap, Measure, Stratum, design_effect

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

_PANEL = 3
"""The most raters who answer one item."""


@dataclass(frozen=True, kw_only=True)
class Figures:
    """What a job of yes-or-no labels reports, for a panel to correct.

    Each draw has one of so many `cells` (such as whether the model acts), and a stratum with one of
    these `sizes`. Each measure has the job's own estimate and a formula on the totals of each
    cell's negatives and positives, in turn. None is under `least`.
    """

    cells: int
    cell: Ints
    stratum: Ints
    sizes: Ints
    groups: Ints | None
    measures: Mapping[str, tuple[Estimate, Measure]]
    least: float = 0


@dataclass(frozen=True)
class Beside:
    """One measure, by the first rater's labels and by the panel's."""

    single: Estimate
    panel: Estimate


@frozen
class Panel(Result):
    """A job's `measures` against one rater and against the panel.

    The panel has settled `items` of the random `share` that is rated again, and not yet, or for
    want of a majority, `unsettled` more. `overturned` is the part of them on which it differs from
    the first rater.
    """

    title: ClassVar[str] = "Against a panel of raters"

    share: float
    items: int
    unsettled: int
    overturned: Estimate
    measures: Mapping[str, Beside]
    confidence: float

    def sentences(self) -> list[str]:
        if self.overturned.value is None:
            return [f"No item has been rated again yet, of the {self.unsettled:,} chosen so far."]
        sentences = [
            f"Against a panel of raters, {name} is {each.panel.as_percent()}; against one rater "
            f"it is {percent(each.single.value or 0)}."
            for name, each in list(self.measures.items())[:1]
        ]
        sentences.append(
            f"Of {counted(self.items, 'item')} rated again, the panel overturned the first rater "
            f"on {self.overturned.as_percent()}."
        )
        if self.unsettled:
            sentences.append(
                f"Still without two raters who agree: {counted(self.unsettled, 'item')}. The "
                "intervals allow for their going either way."
            )
        return sentences

    def rests_on(self) -> str:
        return f"{counted(self.items, 'item')} rated again"

    def tables(self) -> list[Table]:
        rows = [
            (name[0].upper() + name[1:], each.single.as_percent(), each.panel.as_percent())
            for name, each in self.measures.items()
        ]
        title = f"Estimates, with {stated_percent(self.confidence)} intervals"
        return [Table(title, ("Measure", "One rater", "Panel"), rows)] if rows else []

    def method(self) -> list[str]:
        return [
            f"A random {stated_percent(self.share)} of the answered items went to a second rater, "
            "whatever the first had said, and to a third where those two differed. The panel's "
            "changes are weighted up to the pool. Labels held before the job are taken as they "
            "are. The job's verdict rests on the first ratings alone."
        ]

    def chart(self) -> "Chart":
        """Each measure against one rater and against the panel."""
        from crywolf.charts.intervals import panel_chart

        found = self.measures.items()
        single = {name: each.single for name, each in found}
        return panel_chart(single, {name: each.panel for name, each in found}, self.overturned)


@dataclass
class Rerating(Generic[Answer]):
    """The `answers` that came after an item's first. They never change the job's own labels."""

    ledger: Ledger[Answer]
    seed: int
    share: float = 0.0
    answers: dict[str, dict[str, list[Answer | None]]] = field(default_factory=dict)

    def tell(
        self, items: Sequence[str], answers: Sequence[Answer | None], rater: str
    ) -> tuple[list[str], list[Answer | None]]:
        """Keep the further ratings among these, and give back the others."""
        further = {item for item in items if self._is_further(item, rater)} if self.share else set()
        for item, ratings in by_item(items, answers).items() if further else ():
            if item in further:
                self.answers.setdefault(item, {})[rater] = ratings
        first = [at for at, item in enumerate(items) if item not in further]
        return [items[at] for at in first], [answers[at] for at in first]

    def retract(self, items: Sequence[str], rater: str) -> None:
        for item in items:
            self.answers.get(item, {}).pop(rater, None)
            if not self.answers.get(item):
                self.answers.pop(item, None)

    def wanted(self) -> list[str]:
        """The chosen items on which one more rater could make a majority."""
        votes = {item: self._votes(item) for item in self._chosen()}
        return [item for item, own in votes.items() if _agreed(own) is None and len(own) < _PANEL]

    def result(self, figures: Figures | None, confidence: float) -> Panel:
        ledger = self.ledger
        agreed = {item: _agreed(self._votes(item)) for item in self._chosen()}
        settled = [item for item, label in agreed.items() if label is not None]
        changed = [item for item in settled if agreed[item] != ledger.label(item)]
        measures = {}
        if figures is not None and settled:
            sets = ledger.answers, agreed, set(settled), set(changed)
            rows = (np.array([draw.item in each for draw in ledger.draws]) for each in sets)
            measures = _corrected(figures, ledger.states, *rows, confidence=confidence)
        return Panel(
            share=self.share,
            items=len(settled),
            unsettled=len(agreed) - len(settled),
            overturned=proportion(
                len(changed), len(settled), confidence, if_none="no item has been rated again"
            ),
            measures=measures,
            confidence=confidence,
        )

    def to_dict(self) -> dict[str, Any]:
        return {"share": self.share, "answers": self.answers} if self.share else {}

    def _is_further(self, item: str, rater: str) -> bool:
        firsts = self.ledger.answers.get(item)
        is_other = firsts and rater.strip().lower() not in (name.strip().lower() for name in firsts)
        is_later = is_other and self.ledger.label(item) is not None
        return bool(is_later) or rater in self.answers.get(item, ())

    def _chosen(self) -> list[str]:
        """An item's id and the seed choose it, so no answer can."""
        if not self.share:
            return []
        drawn = (draw.item for draw in self.ledger.draws if draw.item in self.ledger.answers)
        items = [item for item in drawn if self.ledger.label(item) is not None]
        numbers = as_fractions(keyed_hash(items, seed=self.seed, purpose="rate again"))
        return [items[at] for at in np.flatnonzero(numbers < self.share)]

    def _votes(self, item: str) -> list[Answer | None]:
        further = self.answers.get(item, {}).values()
        return [self.ledger.label(item), *(vote for own in further for vote in own)]


def _agreed(votes: Sequence[Answer | None]) -> Answer | None:
    label = majority(votes)
    return label if votes.count(label) > 1 else None


def _corrected(
    figures: Figures,
    states: Ints,
    asked: Bools,
    chosen: Bools,
    settled: Bools,
    changed: Bools,
    *,
    confidence: float,
) -> dict[str, Beside]:
    """Draws with one cell and first label are a stratum of the second phase.

    The two phases' intervals are joined by squaring and adding (Newcombe, 1998).
    """
    labelled, kinds = states < SKIPPED, 2 * figures.cells
    labels = np.bincount(figures.stratum[labelled], minlength=len(figures.sizes))
    weights = (figures.sizes / np.maximum(labels, 1))[figures.stratum] * labelled
    kind = 2 * figures.cell + (states == POSITIVE)
    totals: Floats = np.bincount(kind, weights, kinds).astype(float)
    strata = []
    for number, unit in enumerate(np.eye(kinds)):
        if (own := asked & labelled & (kind == number)).any():
            usual, seen = weights[own].mean(), weights[own & settled]
            moved = changed[own & settled] * seen * usual / (seen.mean() if len(seen) else 1)
            unknown, extremes = int((own & chosen & ~settled).sum()), np.outer([0, usual], unit)
            heavy = weights[own].max() * unit
            strata.append(Stratum(int(own.sum()), np.outer(moved, unit), unknown, extremes, heavy))
    groups = None if figures.groups is None else figures.groups[settled]
    effect = design_effect(changed[settled, None] * 1.0, kind[settled], groups)
    changes = BayesianBootstrap(strata, confidence, effect)
    # Where nothing was rated again, the best guess is no change.
    changes.totals *= np.bincount(kind[settled], minlength=kinds) > 0

    def against_panel(single: Estimate, formula: Measure) -> Estimate:
        def shift(moved: Floats) -> Floats:
            before = totals.reshape(-1, *[1] * (moved.ndim - 1))
            moved = moved.clip(0, before)
            after = before - moved + moved[np.arange(kinds) ^ 1]
            return np.asarray(np.subtract(formula(after), formula(before)))

        parts = single, changes.estimate(shift)
        values, lows, highs = np.array([(each.value, each.low, each.high) for each in parts]).T
        value = values.sum()
        ends = value - math.hypot(*(values - lows)), value + math.hypot(*(highs - values))
        return Estimate.of(*np.clip([value, *ends], figures.least, 1))

    return {
        name: Beside(single, against_panel(single, formula))
        for name, (single, formula) in figures.measures.items()
        if single.value is not None
    }
