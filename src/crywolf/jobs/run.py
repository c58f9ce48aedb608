"""What one kind of job adds to the loop: which items to draw, and what their labels show."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from crywolf.jobs.advice import Forecast
from crywolf.jobs.design import Design
from crywolf.jobs.ledger import PENDING, Answer, Form, Ledger
from crywolf.jobs.pool import Pool
from crywolf.jobs.sampler import Sampler
from crywolf.results import Result
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import counted

R = TypeVar("R", bound=Result)
State = Mapping[str, Any]

_REUSE_STEP = 5
"""The fewest draws between two looks at whether reused labels have settled the answer. A
judgement."""


class Items(Protocol):
    """All that the loop needs of a pool."""

    def __len__(self) -> int: ...

    def as_given(self, items: Sequence[str]) -> NDArray[Any]:
        """Ids as the user knows them: positions where the items came without ids."""


class Run(ABC, Generic[Answer, R]):
    """A design at work on a pool. It enters draws in the ledger, and only reads the answers.

    A subclass narrows the types of `design`, `pool` and `form`, and prepares itself in `start`.
    """

    def __init__(
        self, design: Design, pool: Items, form: Form[Answer], ledger: Ledger[Answer]
    ) -> None:
        self.design, self.pool, self.form, self.ledger = design, pool, form, ledger

    @abstractmethod
    def start(self, state: State | None) -> None:
        """Plan a new job, or take up the plan that `state()` gave."""

    @abstractmethod
    def fingerprint(self) -> str:
        """The same for the same pool, in any row order."""

    @abstractmethod
    def redraw(self) -> bool:
        """Find a saved job's draws in a pool with its fingerprint. False if they are not there."""

    @property
    @abstractmethod
    def available(self) -> int:
        """How many more items could be drawn, whatever the budget."""

    @abstractmethod
    def goes_on(self) -> bool:
        """Whether the labels that are `left`, one at least, are worth asking for."""

    @abstractmethod
    def draw(self, number: int) -> list[str]:
        """Enter up to `number` items, or none if it is time to stop. Their order tells nothing."""

    @abstractmethod
    def decision(self) -> R:
        """The verdict so far."""

    @abstractmethod
    def forecast(self) -> Forecast:
        """What more labels could do."""

    @property
    def spent(self) -> int:
        """The draws that count against the budget."""
        return len(self.ledger.draws)

    @property
    def left(self) -> int:
        """How many more items the budget and the pool allow."""
        return min(self.ledger.budget - self.spent, self.available)

    def state(self) -> State:
        """What must be saved beside the design and the ledger, as JSON data."""
        return {}

    def admit(self, items: Sequence[str], answered: Sequence[bool]) -> None:
        """Hear of answers before they are recorded. Most kinds take only those on their draws."""
        self.ledger.require_drawn(items)

    def refresh(self) -> None:
        """Take in a change to the answers or the budget."""


class StratifiedRun(Run[Answer, R]):
    """Each stratum is drawn in the order of its items' random numbers, which the seed fixes.

    `positions` has the place of each draw in the pool.
    """

    pool: Pool
    positions: Ints = np.zeros(0, dtype=np.intp)
    _sampler: Sampler

    def redraw(self) -> bool:
        draws, strata = self.ledger.draws, len(self._sampler.sizes)
        counts = np.bincount(np.array([draw.stratum for draw in draws], int), minlength=strata)
        positions = self._sampler.take(np.minimum(counts, self._sampler.sizes))
        found = dict(zip(self.pool.items(positions), positions.tolist(), strict=True))
        self.positions = np.array([found.get(draw.item, -1) for draw in draws], dtype=np.intp)
        # An audit's fingerprint cannot tell scores from their doubles or halves, but its strata do.
        return -1 not in self.positions

    def _enter(self, reasons: Mapping[int, str]) -> list[str]:
        """Enter the items at these positions, each with the reason why it was drawn."""
        positions = self.pool.shuffled(np.array(list(reasons), dtype=np.intp))
        items, strata = self.pool.items(positions), self._sampler.codes[positions].tolist()
        self.ledger.enter(items, strata, [reasons[position] for position in positions.tolist()])
        self.positions = np.concatenate([self.positions, positions])
        return items


@dataclass(frozen=True, kw_only=True)
class Settled:
    """The draws that count so far, by rising random number. `rows` are those of the ledger."""

    rows: Ints
    strata: Ints
    numbers: Floats
    states: Ints
    groups: Ints | None


class AllocatedRun(StratifiedRun[Answer, R]):
    """The strata's shares of the labels are fixed at the start, and so is each one's reason."""

    _reasons: Sequence[str]

    @abstractmethod
    def _next_counts(self, number: int) -> Ints:
        """How many of the next `number` draws each stratum gets."""

    def draw(self, number: int) -> list[str]:
        if not self.goes_on():
            return []
        if self.ledger.known:
            number = min(number, max(_REUSE_STEP, len(self.positions) // 20))
        positions = self._sampler.take(self._next_counts(number))
        return self._enter({at: self._reasons[self._sampler.codes[at]] for at in positions})

    def _settled(self) -> Settled:
        """The pending draws at the end of each stratum are left out, as if not yet drawn.

        One that a later answer has overtaken stays: quick answers may be the easy ones.
        """
        states, groups = self.ledger.states, self.pool.groups
        numbers = self.pool.numbers[self.positions]
        strata = self._sampler.codes[self.positions].astype(np.intp)
        last = np.full(len(self._sampler.sizes), -1.0)
        np.maximum.at(last, strata[states != PENDING], numbers[states != PENDING])
        rows = np.flatnonzero(numbers <= last[strata])
        rows = rows[np.argsort(numbers[rows])]
        return Settled(
            rows=rows,
            strata=strata[rows],
            numbers=numbers[rows],
            states=states[rows],
            groups=None if groups is None else groups[self.positions[rows]],
        )


def on_unknown(items: int) -> list[str]:
    """A note on the settled items that have no label, if there are any."""
    note = (
        f"Skipped, tied or late: {counted(items, 'item')}. The values leave them out, and the "
        "intervals allow for their going either way."
    )
    return [note] if items else []
