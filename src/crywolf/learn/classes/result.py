"""The proposed classes, and what changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.sheet import from_columns
from crywolf.errors import listing
from crywolf.learn.classes.mixture import Sample, one_hot, separations
from crywolf.learn.models import FOLDS
from crywolf.results import HIDDEN, Estimate, Result, Table, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import Cell, counted, percent, stated_percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


_NO_LABEL = "(no label)"
_MOST_TOLD = 3
_MOST_PAIRS = 10


@dataclass(frozen=True)
class Recognition:
    """How often a model finds an unseen item's class, in all and by class.

    `guessing` is how often the commonest class is the right answer.
    """

    accuracy: Estimate
    by_class: Mapping[str, Estimate]
    guessing: float


@frozen
class NewClasses(Result):
    """`labels` has each item's new class, in the input's order.

    `merged` gives the old classes that make up a new one, and `split` the new classes that an old
    one became. `stated` is the expert's matrix, with NaN for blanks. The frames are:

    - `items`: item, label, old_label, membership
    - `mapping`: old_label, label, items, share (of the old class)
    - `constraints`: first, second, wish, together, outcome (held, partly or broken)
    - `confusion`, of old classes: first, second, separation, first_as_second, second_as_first
    """

    title: ClassVar[str] = "New classes"

    classes: tuple[str, ...]
    old_classes: tuple[str, ...]
    labels: NDArray[Any]
    items: pl.DataFrame = field(metadata=HIDDEN)
    mapping: pl.DataFrame
    merged: Mapping[str, tuple[str, ...]]
    split: Mapping[str, tuple[str, ...]]
    constraints: pl.DataFrame
    confusion: pl.DataFrame
    before: Recognition
    after: Recognition
    stated: Floats = field(metadata=HIDDEN)
    sampled: int
    confidence: float
    seed: int

    def matrix(self) -> pl.DataFrame:
        """The expert's matrix, to edit and pass back as the constraints."""
        columns = zip(self.old_classes, self.stated.T, strict=True)
        return from_columns([("class", self.old_classes), *columns])

    def sentences(self) -> list[str]:
        return [self._lead(), *self._changes(), *self._wishes(), *self._recognition()]

    def _lead(self) -> str:
        old, new = (counted(len(c), "class", "classes") for c in (self.old_classes, self.classes))
        if self.classes == self.old_classes:
            return f"The proposal keeps the {old}."
        if old == new:
            return f"The proposal redraws the {old}, and their number stays the same."
        return f"The proposal turns {old} into {new}."

    def _changes(self) -> list[str]:
        changes = [f"{listing([old])} splits into {_all(new)}." for old, new in self.split.items()]
        changes += [
            f"{_all(members)} {self._merging(members)}." for members in self.merged.values()
        ]
        told = changes[:_MOST_TOLD]
        if changes[_MOST_TOLD:]:
            told.append(f"The table shows {counted(len(changes) - _MOST_TOLD, 'more change')}.")
        if moved := self._moved():
            told.append(f"The features put {counted(moved, 'item')} in another class.")
        if unlabelled := self.items["old_label"].null_count():
            told.append(
                f"The proposal also gives a class to {counted(unlabelled, 'unlabelled item')}."
            )
        return told

    def _merging(self, members: tuple[str, ...]) -> str:
        if any(member in self.split for member in members):
            return "share a new class"
        among = pl.col("first").is_in(members) & pl.col("second").is_in(members)
        asked = self.constraints.filter(
            among, pl.col("first") != pl.col("second"), pl.col("wish") > 0
        )
        return "merge" if len(asked) else "are so alike that they merge unasked"

    def _moved(self) -> int:
        """The items of unsplit classes that left the rest of their class."""
        whole = self.mapping.drop_nulls().filter(~pl.col("old_label").is_in(list(self.split)))
        return int(whole.filter(~pl.col("old_label").is_first_distinct())["items"].sum())

    def _unchanged(self) -> bool:
        return self.classes == self.old_classes and not self._moved()

    def _wishes(self) -> list[str]:
        total, failed = len(self.constraints), self.constraints.filter(pl.col("outcome") != "held")
        if not total:
            return ["No constraints were given, so this rests on the features alone."]
        if failed.is_empty():
            return ["The constraint held." if total == 1 else f"All {total:,} constraints held."]
        first, second, wish, _, outcome = failed.row(0)
        fate = "did not hold" if outcome == "broken" else "held only in part"
        return [
            f"Of {counted(total, 'constraint')}, {total - len(failed):,} held. The wish to "
            f"{_wish(first, second, wish)} {_all(dict.fromkeys((first, second)))} {fate}."
        ]

    def _recognition(self) -> list[str]:
        before, after = self.before.accuracy.value, self.after.accuracy.value
        if before is None or after is None:
            return ["Too few items have a label to measure how well the classes can be told apart."]
        if self._unchanged():
            return [f"A model finds the class of {percent(before)} of items that it has not seen."]
        return [
            f"On items that it has not seen, a model finds the old class of {percent(before)} and "
            f"the new class of {percent(after)}.",
            "Classes drawn from the features are separable partly by construction, and fewer "
            "classes are easier to guess, so a rise does not show that the new ones mean more.",
        ]

    def tables(self) -> list[Table]:
        flows = [
            (_NO_LABEL if old is None else old, new, whole(items), percent(share))
            for old, new, items, share in self.mapping.rows()
        ]
        wishes = [
            (
                a,
                "itself" if a == b else b,
                Cell(f"{w:+g} {_wish(a, b, w)}", w),
                percent(min(t, 1)),
                outcome,
            )
            for a, b, w, t, outcome in self.constraints.rows()
        ]
        sides = (
            {"Old": self.after} if self._unchanged() else {"New": self.after, "Old": self.before}
        )
        overall = [
            (side, whole(len(each.by_class)), each.accuracy.as_percent(), percent(each.guessing))
            for side, each in sides.items()
        ]
        by_class = [
            (name, side.lower(), estimate.as_percent())
            for side, each in sides.items()
            for name, estimate in each.by_class.items()
            if each is self.after or name not in self.classes
        ]
        alike = [
            (a, b, Cell(f"{apart:.2f}", apart), percent(a_as_b), percent(b_as_a))
            for a, b, apart, a_as_b, b_as_a in self.confusion.drop_nulls().head(_MOST_PAIRS).rows()
        ]
        found = f"Found ({stated_percent(self.confidence)} interval)"
        tables = [
            Table("Where the items go", ("Old class", "New class", "Items", "Share"), flows),
            Table("Constraints", ("Class", "With", "Wish", "Together", "Outcome"), wishes),
            Table(
                "Told apart on unseen items", ("Classes", "Number", found, "By guessing"), overall
            ),
            Table("Told apart, class by class", ("Class", "Old or new", found), by_class),
            Table(
                "The old classes most alike",
                ("First", "Second", "Separation", "First taken for second", "The reverse"),
                alike,
            ),
        ]
        return [table for table in tables if table.rows]

    def method(self) -> list[str]:
        return [
            "Each class is modelled as one or more heavy-tailed bell curves, fitted to "
            f"{self.sampled:,} of the {counted(len(self.labels), 'item')}. A class with a negative "
            "diagonal is cut at its widest gaps. Classes merge where the wish outweighs their "
            "separation, and never across a -1. Constrained EM then places the items that "
            "may move.",
            "Separation is 0 where a model ranks two classes' items no better than chance, and 1 "
            "where it always ranks them rightly. It and the shares found are measured by five-fold "
            "cross-validation, with groups kept whole. A stronger model may find more.",
            "The new classes were drawn on all of the items, so only the model that tells them "
            "apart is out of sample. Read some items of each new class before you adopt it.",
        ]

    def chart(self) -> "Chart":
        """The flows from old classes to new, and how well each can be told apart."""
        from crywolf.charts.learn import redefinition

        return redefinition(self.mapping.to_dicts(), self.before.by_class, self.after.by_class)


def _wish(first: str, second: str, wish: float) -> str:
    if first == second:
        return "keep whole" if wish > 0 else "split"
    return "merge" if wish > 0 else "keep apart"


def _all(names: Any) -> str:
    *others, last = names
    if not others or len(others) > _MOST_TOLD:
        return listing([*others, last], most=_MOST_TOLD)
    return f"{listing(others)} and {listing([last])}"


_NEARLY_ALL = 0.95
_PAIR = {"first": pl.String, "second": pl.String}


def mapping_of(flows: Ints, old: Sequence[str], new: Sequence[str]) -> pl.DataFrame:
    """`flows` counts the items from each old class, and then those with no label, by new class."""
    labels = [*old, None]
    rows = [
        (labels[code], new[to], int(counts[to]), counts[to] / counts.sum())
        for code, counts in enumerate(flows)
        for to in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    ]
    schema = {"old_label": pl.String, "label": pl.String, "items": pl.Int64, "share": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def several_in(
    links: Bools, rows: Sequence[str], columns: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The rows that are linked to more than one column, and those columns."""
    return {
        name: tuple(columns[code] for code in np.flatnonzero(linked).tolist())
        for name, linked in zip(rows, links, strict=True)
        if linked.sum() > 1
    }


def outcomes_of(stated: Floats, flows: Ints, old: Sequence[str]) -> pl.DataFrame:
    """Each wish, those least honoured first.

    `together` is how far two classes' items went to the same new classes, or for one class, the
    share in its largest part.
    """
    shares = flows[:-1] / flows[:-1].sum(axis=1, keepdims=True)
    rows = []
    for a, b in np.argwhere(np.triu(np.abs(stated) > 0)):
        wish = float(stated[a, b])
        together = float(shares[a].max() if a == b else np.minimum(shares[a], shares[b]).sum())
        rows.append((old[a], old[b], wish, together, _outcome(wish, together, a == b)))
    rows.sort(key=lambda row: ("broken", "partly", "held").index(row[-1]))
    figures = {"wish": pl.Float64, "together": pl.Float64, "outcome": pl.String}
    return pl.DataFrame(rows, schema=_PAIR | figures, orient="row")


def _outcome(wish: float, together: float, alone: bool) -> str:
    if alone and wish < 0:
        return "held" if together < 1 else "broken"
    honoured = together if wish > 0 else 1 - together
    if honoured >= _NEARLY_ALL:
        return "held"
    return "partly" if honoured > 1 - _NEARLY_ALL else "broken"


def confusion_of(sample: Sample, densities: Floats, old: Sequence[str]) -> pl.DataFrame:
    """Each pair of old classes, the most alike first. The figures are null for a tiny class."""
    apart = separations(densities, sample.labels)
    taken_for = one_hot(sample.labels, len(old)).T @ one_hot(densities.argmax(axis=1), len(old))
    rates = taken_for / taken_for.sum(axis=1, keepdims=True)
    measurable = [sample.size(sample.labels == code) >= FOLDS for code in range(len(old))]
    rows = [
        (old[a], old[b], apart[a, b], rates[a, b], rates[b, a])
        if measurable[a] and measurable[b]
        else (old[a], old[b], None, None, None)
        for a, b in combinations(range(len(old)), 2)
    ]
    figures = dict.fromkeys(("separation", "first_as_second", "second_as_first"), pl.Float64)
    pairs = pl.DataFrame(rows, schema=_PAIR | figures, orient="row")
    return pairs.sort("separation", nulls_last=True, maintain_order=True)


def recognition_of(
    sample: Sample, densities: Floats, codes: Ints, names: Sequence[str], confidence: float
) -> Recognition:
    """How often a labelled item's class is the likeliest one: in all, and for each class."""
    right, known = densities.argmax(axis=1) == codes, sample.labels >= 0
    each = {
        name: sample.accuracy(right, known & (codes == code), confidence)
        for code, name in enumerate(names)
    }
    sizes = np.bincount(codes[known], sample.weights[known])
    guessing = float(sizes.max() / sizes.sum())
    return Recognition(sample.accuracy(right, known, confidence), each, guessing)
