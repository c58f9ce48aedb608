"""The record of a job: which items were drawn and why, what was said of each, and in what form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from crywolf.data.answers import Sides, labels_in, paired
from crywolf.data.classes import class_key, majority
from crywolf.data.roles import Columns
from crywolf.data.scores import Reading
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints

Answer = TypeVar("Answer")

NEGATIVE, POSITIVE, SKIPPED, PENDING = range(4)
"""The states of a drawn item. A tie is a skip, and a text with any span is positive."""


class Draw(NamedTuple):
    """`reason` is why the item was drawn. A `reused` item had a label, so it was not asked."""

    item: str
    stratum: int
    batch: int
    reason: str
    reused: bool = False


class Ledger(Generic[Answer]):
    """Draws in their order, and each rater's live answers, of which None is a skip.

    `known` has labels from elsewhere. The job's own raters overrule them.

    >>> ledger = Ledger(budget=10, known={"a": True})
    >>> ledger.enter(["a", "b"], strata=[0, 0], reasons=["random", "random"])
    >>> ledger.items(PENDING)
    ['b']
    >>> ledger.tell(["a", "b"], [False, None], rater="ann")
    >>> ledger.labels(), ledger.items(SKIPPED)
    ({'a': False}, ['b'])
    """

    def __init__(self, budget: int, known: dict[str, Answer]) -> None:
        self.budget, self.known = budget, known
        self.draws: list[Draw] = []
        self.answers: dict[str, dict[str, list[Answer | None]]] = {}
        self.rows: dict[str, int] = {}
        self.reused = 0
        self._states, self._batch = bytearray(), 0
        self._changed: set[str] = set()

    @property
    def states(self) -> Ints:
        """The state of each draw. An item is counted again once, however many raters spoke."""
        while self._changed:
            item = self._changed.pop()
            self._states[self.rows[item]] = self._state(item)
        return np.array(self._states, dtype=np.intp)

    def items(self, state: int) -> list[str]:
        return [self.draws[row].item for row in np.flatnonzero(self.states == state).tolist()]

    def label(self, item: str) -> Answer | None:
        """The majority of the raters, each with one vote; None if skipped, tied or unanswered."""
        if item not in self.answers:
            return self.known.get(item)
        return majority([majority(ratings) for ratings in self.answers[item].values()])

    def labels(self) -> dict[str, Answer]:
        """Every settled label, of drawn items or not."""
        labels = {item: self.label(item) for item in (*self.known, *self.answers)}
        return {item: label for item, label in labels.items() if label is not None}

    def begin_batch(self) -> None:
        self._batch = self.draws[-1].batch + 1 if self.draws else 0

    def enter(self, items: Sequence[str], strata: Sequence[int], reasons: Sequence[str]) -> None:
        """Add these draws to the present batch."""
        self.add(
            Draw(item, stratum, self._batch, reason, item in self.known)
            for item, stratum, reason in zip(items, strata, reasons, strict=True)
        )

    def add(self, draws: Iterable[Draw]) -> None:
        """Add draws as they are, with any answers that are already held."""
        first = len(self.draws)
        self.draws += draws
        items = [draw.item for draw in self.draws[first:]]
        self.rows.update(zip(items, count(first)))
        self.reused += sum(draw.reused for draw in self.draws[first:])
        self._states.extend(bytes(len(items)))
        self._changed.update(items)

    def tell(self, items: Sequence[str], answers: Sequence[Answer | None], rater: str) -> None:
        """Replace the rater's answers on these items. An item given twice has two ratings."""
        self.require_drawn(items)
        for item, ratings in by_item(items, answers).items():
            self.answers.setdefault(item, {})[rater] = ratings
            self._changed.add(item)

    def retract(self, items: Sequence[str], rater: str) -> None:
        """Take back the rater's answers on these items, where there are any."""
        self.require_drawn(items)
        for item in items:
            self.answers.get(item, {}).pop(rater, None)
            if not self.answers.get(item):
                self.answers.pop(item, None)
            self._changed.add(item)

    def require_drawn(self, items: Sequence[str]) -> None:
        if strays := [item for item in items if item not in self.rows]:
            raise CrywolfError(
                f"crywolf did not ask for {listing(strays)}, so nothing was recorded.",
                "Tell it only about ids that ask() returned. Labels from elsewhere are no random "
                "sample: pass them as known= when you create the audit.",
            )

    def _state(self, item: str) -> int:
        if (label := self.label(item)) is not None:
            return POSITIVE if label else NEGATIVE
        return SKIPPED if item in self.answers else PENDING


def by_item(
    items: Sequence[str], answers: Sequence[Answer | None]
) -> dict[str, list[Answer | None]]:
    """Each item's ratings."""
    ratings: dict[str, list[Answer | None]] = {}
    for item, answer in zip(items, answers, strict=True):
        ratings.setdefault(item, []).append(answer)
    return ratings


class Form(Protocol[Answer]):
    """What a rater answers: `Classes`, or the `Corrections` of spans.

    Reading answers gives a new form with what they taught, so a refused call leaves no trace.
    """

    asks_for: ClassVar[str]

    def read(self, ids: object, given: object) -> tuple[list[str], list[Answer | None], Self]:
        """The items and answers in the arguments of `tell`."""

    def read_known(self, source: object) -> tuple[list[str], list[Answer | None], Self]:
        """The same, from a table or a mapping."""

    def carried(self, earlier: Self, labels: dict[str, Answer]) -> dict[str, Answer]:
        """Those of an earlier job's labels that mean the same here."""

    def shown(self, answer: Answer) -> Any:
        """An answer as users write it."""

    def revived(self, saved: Any) -> Answer:
        """An answer from its JSON."""

    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Classes:
    """The `Form` for one yes-or-no question about a whole item."""

    asks_for: ClassVar[str] = "classes"

    sides: Sides

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        return cls(Sides(tuple(saved["positive"]), tuple(saved["negative"])))

    def reading(self, given: Reading, columns: Columns) -> Reading:
        """The options that read a saved job's scores again, with further `columns`."""
        positive = None if self.sides.positive == ("1",) else self.sides.positive
        return {
            **given,
            "positive": positive,
            "columns": {**columns, **(given.get("columns") or {})},
        }

    def read(self, ids: object, given: object) -> tuple[list[str], list[bool | None], Self]:
        items, labels = paired(ids, given)
        answers, sides = self.sides.read(labels)
        return items, answers, type(self)(sides)

    def read_known(self, source: object) -> tuple[list[str], list[bool | None], Self]:
        items, labels = labels_in(source)
        answers, sides = self.sides.read(labels)
        return items, answers, type(self)(sides)

    def carried(self, earlier: Self, labels: dict[str, bool]) -> dict[str, bool]:
        then, now = earlier.sides.positive, self.sides.positive
        if set(map(class_key, then)) != set(map(class_key, now)):
            raise CrywolfError(
                f"The earlier job looked for {listing(then)}, and this one looks for "
                f"{listing(now)}.",
                "Give both the same positive=.",
            )
        return labels

    def shown(self, answer: bool) -> str:
        return (self.sides.positive if answer else self.sides.negative or ("0",))[0]

    def revived(self, saved: Any) -> bool:
        return bool(saved)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.sides)
