"""Ask and tell over fixed strata: what a comparison and an extraction audit have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from os import PathLike
from typing import Any, ClassVar, Generic

import numpy as np
from numpy.typing import NDArray

from crywolf.data.answers import item_ids
from crywolf.data.saving import write_json
from crywolf.errors import CrywolfError
from crywolf.jobs.audit.question import MOST_LABELS
from crywolf.jobs.ledger import Answer, Draw, Ledger
from crywolf.jobs.pool import Pool
from crywolf.jobs.sampler import Sampler, Shelf, apportion
from crywolf.jobs.saving import sealed
from crywolf.metrics.goal import whole_number
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import counted

_FIRST_LABELS = 4
_RING_STEP = 4
_REUSE_STEP = 5


class Rounds(ABC, Generic[Answer]):
    """A subclass says how to share out the next draws, and reads the answers."""

    _kind: ClassVar[str]

    def __init__(
        self, pool: Pool, codes: Ints, strata: int, budget: int, known: dict[str, Answer]
    ) -> None:
        self._pool, self._codes, self._budget, self._known = pool, codes, budget, known
        self._sampler = Sampler(Shelf(pool.numbers, codes, strata), expected=budget)
        self._ledger: Ledger[Answer] = Ledger()
        self._positions: Ints = np.zeros(0, dtype=np.intp)

    def ask(self, number: int = 50) -> NDArray[Any]:
        """Up to `number` ids to label next. Each id is given once; `pending` lists the unanswered.

        Empty once the budget is spent or more labels cannot change the answer.
        """
        wanted = whole_number("number of items", number, least=1)
        asked: list[str] = []
        while len(asked) < wanted and self._goes_on():
            # Reused labels may settle the answer part of the way through a batch.
            step = max(_REUSE_STEP, len(self._positions) // 20) if self._known else wanted
            asked += self._draw(min(wanted - len(asked), self._left, step))
        return self._pool.as_given(asked)

    def retract(self, ids: object, *, rater: str = "") -> None:
        """Take back a rater's answers. An item that has no others is pending again."""
        self._ledger.retract(item_ids(ids), str(rater))

    def add_budget(self, labels: int) -> None:
        """Allow so many more labels. Every promise still holds."""
        most = MOST_LABELS - self._budget
        self._budget += whole_number("number of labels", labels, least=0, most=most)

    @property
    def budget(self) -> int:
        return self._budget

    @property
    def pending(self) -> NDArray[Any]:
        """The ids that were asked for and have neither an answer nor a skip."""
        return self._pool.as_given(self._ledger.pending())

    @property
    def draws(self) -> tuple[Draw, ...]:
        """Every item drawn, in order, with its stratum, its batch and why it was drawn."""
        return tuple(self._ledger.draws)

    def to_dict(self) -> dict[str, Any]:
        """The state as plain JSON data for `load`. It holds only a fingerprint of the pool."""
        state = {
            "pool": self._fingerprint(),
            **self._settings(),
            "budget": self._budget,
            "draws": list(map(astuple, self._ledger.draws)),
            "answers": self._ledger.answers,
            "known": self._known,
        }
        return sealed(self._kind, state)

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_dict` to a file, whole or not at all."""
        write_json(self.to_dict(), path)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {counted(len(self._pool), 'item')}: "
            f"{len(self._positions):,} of {self._budget:,} drawn, {len(self.pending):,} pending>"
        )

    @abstractmethod
    def _next_counts(self, number: int) -> Ints:
        """How many of the next `number` draws each stratum gets."""

    @abstractmethod
    def _reason(self, stratum: int) -> str:
        """Why items are drawn from this stratum."""

    @abstractmethod
    def _available(self) -> int:
        """How many more items could be drawn, whatever the budget."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """What `load` needs to cut the same strata."""

    @abstractmethod
    def _fingerprint(self) -> str:
        """The same for the same items and predictions, in any row order."""

    @abstractmethod
    def _revived(self, saved: Any) -> Answer:
        """An answer from its JSON form."""

    @property
    def _left(self) -> int:
        return min(self._budget - len(self._positions), self._available())

    def _goes_on(self) -> bool:
        return self._left > 0

    def _draw(self, number: int) -> list[str]:
        """Draw a batch, and return those of its items that have no label yet."""
        draws = self._ledger.draws
        positions = self._pool.shuffled(self._sampler.take(self._next_counts(number)))
        batch, items = draws[-1].batch + 1 if draws else 0, self._pool.items(positions)
        self._ledger.add(
            Draw(item, stratum, batch, self._reason(stratum), item in self._known)
            for item, stratum in zip(items, self._codes[positions].tolist(), strict=True)
        )
        self._positions = np.concatenate([self._positions, positions])
        return [item for item in items if item not in self._known]

    def _label(self, item: str) -> Answer | None:
        """Our own raters overrule a label from elsewhere."""
        return self._ledger.label(item) if item in self._ledger.answers else self._known.get(item)

    def _labels(self) -> dict[str, Answer]:
        labels = {item: self._label(item) for item in (*self._known, *self._ledger.answers)}
        return {item: label for item, label in labels.items() if label is not None}

    def _in_order(self) -> list[tuple[Draw, float, Answer | None]]:
        """The draws by their random numbers, with those and their labels.

        The pending ones at the end of each stratum are left out, as if not yet drawn. One that a
        later answer has overtaken stays, with no label: quick answers may be the easy ones.
        """
        numbers, waiting = self._pool.numbers[self._positions], set(self._ledger.pending())
        rows, begun = [], set()
        for row in np.argsort(-numbers).tolist():
            draw = self._ledger.draws[row]
            if draw.item not in waiting or draw.stratum in begun:
                begun.add(draw.stratum)
                rows.append((draw, float(numbers[row]), self._label(draw.item)))
        return rows[::-1]

    def _groups_of(self, draws: Sequence[Draw]) -> Ints | None:
        if self._pool.groups is None:
            return None
        drawn = (draw.item for draw in self._ledger.draws)
        group = dict(zip(drawn, self._pool.groups[self._positions].tolist(), strict=True))
        return np.array([group[draw.item] for draw in draws], dtype=np.intp)

    def _cautions(self, unknown: int) -> list[str]:
        notes = []
        if unknown:
            notes.append(
                f"Skipped, tied or late: {counted(unknown, 'item')}. The values leave them out, "
                "and the intervals allow for their going either way."
            )
        return notes

    def _resume(self, state: Mapping[str, Any]) -> None:
        if self._fingerprint() != state["pool"]:
            raise CrywolfError(
                f"These are not the items and predictions that the {self._kind} was made with.",
                "Pass the same ones. For new predictions, start afresh and reuse the labels with "
                "known=.",
            )
        self._budget = state["budget"]
        self._known = {item: self._revived(label) for item, label in state["known"].items()}
        draws = [Draw(*draw) for draw in state["draws"]]
        counts = np.bincount(np.array([d.stratum for d in draws], int), minlength=self._strata)
        positions = self._sampler.take(counts)
        found = dict(zip(self._pool.items(positions), positions.tolist(), strict=True))
        self._positions = np.array([found.pop(draw.item) for draw in draws], dtype=np.intp)
        self._ledger.add(draws)
        for item, raters in state["answers"].items():
            for rater, ratings in raters.items():
                answers = [None if each is None else self._revived(each) for each in ratings]
                self._ledger.tell([item] * len(answers), answers, rater)

    @property
    def _strata(self) -> int:
        return len(self._sampler.sizes)


def shared_out(weights: Floats, drawn: Ints, left: Ints, number: int) -> Ints:
    """As `apportion`, after a few labels for every stratum that has any weight."""
    lacking = np.clip(_FIRST_LABELS - drawn, 0, left)
    first = apportion(np.sign(weights), drawn, lacking, number)
    return first + apportion(weights, drawn + first, left - first, number - int(first.sum()))


def rings(scores: Floats, alarms: int, most: int) -> Ints:
    """Each item's ring, below `most`: stretches of the ranking that widen away from the alarms.

    Tied scores stay together. Saved states depend on these rings, so they must not change.
    """
    ranks = alarms + max(alarms // 2, 25) * _RING_STEP ** np.arange(most - 1)
    places = len(scores) - 1 - ranks[ranks < len(scores) / 2]
    ring = np.full(len(scores), most - 1, dtype=np.uint8)
    for number, edge in reversed(list(enumerate(np.sort(scores)[places]))):
        ring[scores > edge] = number
    return ring


def earlier_ones(known: object, kinds: tuple[type, ...]) -> Sequence[Any]:
    """`known` as a list of objects of these kinds; empty if it is something else."""
    several = known if isinstance(known, list | tuple) else [known]
    return several if all(isinstance(each, kinds) for each in several) else []
