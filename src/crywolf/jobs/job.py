"""`Job`: the one loop of asking and telling, with its budget, reuse of labels and saved form.

A kind of job is a `Design` (its options), a `Run` (its statistics), and a thin subclass of `Job`
that reads its inputs into a pool.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from os import PathLike
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from crywolf.data.answers import item_ids
from crywolf.data.classes import majority
from crywolf.data.roles import Columns
from crywolf.data.saving import replacing
from crywolf.data.scores import Reading
from crywolf.errors import CrywolfError
from crywolf.jobs.advice import Advice, Forecast, cost_of
from crywolf.jobs.design import Design, checked_share
from crywolf.jobs.ledger import PENDING, SKIPPED, Answer, Classes, Draw, Form, Ledger, by_item
from crywolf.jobs.panel import Figures, Panel, Rerating
from crywolf.jobs.pool import Pool, Sampler
from crywolf.jobs.saving import VERSION, Saved, SavedJob, opened
from crywolf.metrics.costs import Costs
from crywolf.metrics.goal import whole_number
from crywolf.results import Result
from crywolf.results.arrays import Floats, Ints
from crywolf.results.result import in_a_cell
from crywolf.results.words import counted

R = TypeVar("R", bound=Result)
Found = TypeVar("Found", bound=Result)
State = Mapping[str, Any]

_MOST_REUSED = 20
"""A job ends once it has reused so many times its budget, and 10,000 labels at least. A
judgement."""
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

    def figures(self) -> Figures | None:
        """The estimates that a panel of raters can correct, if it has any."""
        return None


class StratifiedRun(Run[Answer, R]):
    """Each stratum is drawn in the order of its items' random numbers, which the seed fixes.

    `positions` has the place of each draw in the pool.
    """

    pool: Pool
    positions: Ints = np.zeros(0, dtype=np.intp)
    _sampler: Sampler

    @property
    def spent(self) -> int:
        """A draw whose label was known costs nothing."""
        return len(self.ledger.draws) - self.ledger.reused

    @property
    def left(self) -> int:
        is_sated = self.ledger.reused >= max(_MOST_REUSED * self.ledger.budget, 10_000)
        return 0 if is_sated else super().left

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


class Job(ABC, Generic[Answer, R]):
    """Anything that asks for labels.

    >>> job = cw.Audit(np.linspace(0, 1, 1_000), threshold=0.5, budget=100)
    >>> while len(ids := job.ask(50)):
    ...     job.tell(ids, ids >= 500)
    >>> job
    <Audit of 1,000 items: 100 of 100 drawn, 0 pending>
    """

    design_type: ClassVar[type[Design]]
    _run_type: ClassVar[type[Run[Any, Any]]]
    _run: Run[Answer, R]
    _began_in = VERSION

    def __init__(self, design: Design, pool: Items, form: Form[Answer], known: object) -> None:
        labels, form = _read_known(known, form)
        self._ledger = Ledger(design.budget or len(pool), labels)
        self._rerating = Rerating(self._ledger, design.seed)
        self._run = self._run_type(design, pool, form, self._ledger)
        self._run.start(None)

    @classmethod
    def from_design(cls, design: Design, *inputs: object, **options: object) -> Self:
        """A job with a design's options. `options` are the others, such as `known`."""
        build: Callable[..., Self] = cls
        return build(*inputs, **vars(design), **options)

    @classmethod
    @abstractmethod
    def load(cls, saved: SavedJob, *inputs: Any, **options: Any) -> Self:
        """Resume a saved job exactly, given the same inputs in any row order."""

    def ask(self, number: int = 50) -> NDArray[Any]:
        """Up to `number` ids to label next. Each id is given once; `pending` lists the unanswered.

        Empty once the budget is spent or more labels cannot change the answer.
        """
        number = whole_number("number of items", number, least=1)
        asked: list[str] = []
        while (wanted := min(number - len(asked), self._run.left)) > 0:
            self._ledger.begin_batch()
            if not (items := self._run.draw(wanted)):
                break
            asked += [item for item in items if item not in self._ledger.known]
        return self._run.pool.as_given(asked)

    def tell(self, ids: object, labels: object = None, *, rater: str = "") -> None:
        """Record labels, in any order and at any time. None or a blank skips an item.

        `ids` may instead be a table or a mapping that holds the labels too. Telling an item again
        corrects that rater's answer. Several ratings are settled by majority; a tie is a skip.
        """
        items, answers, form = self._run.form.read(ids, labels)
        self._run.admit(items, [answer is not None for answer in answers])
        drawn = [at for at, item in enumerate(items) if item in self._ledger.rows]
        told = [items[at] for at in drawn], [answers[at] for at in drawn]
        self._ledger.tell(*self._rerating.tell(*told, str(rater)), str(rater))
        self._run.form = form
        self._run.refresh()

    def retract(self, ids: object, *, rater: str = "") -> None:
        """Take back a rater's answers. An item that has no others is pending again."""
        items = item_ids(ids)
        self._run.admit(items, [False] * len(items))
        self._ledger.retract([item for item in items if item in self._ledger.rows], str(rater))
        self._rerating.retract(items, str(rater))
        self._run.refresh()

    def add_budget(self, labels: int) -> None:
        """Allow so many more labels. Every promise still holds."""
        raised = self.design.raised(self._ledger.budget, by=labels)
        if self.budget is None:
            raise CrywolfError(
                f"The {self.design.kind} has no budget.", "It runs until it may stop."
            )
        self._ledger.budget = raised
        self._run.refresh()

    def rate_again(self, share: float) -> None:
        """Have a random `share` of the items rated again, at any time and outside the budget.

        `to_ask_again` lists them. From here on, only an item's first answer is its label, and
        other raters' answers go to the `panel`.
        """
        self._rerating.share = checked_share(share)

    def panel(self) -> Panel:
        """The estimates against a panel of raters, beside those against the first rater."""
        if not self._rerating.share:
            raise CrywolfError("No item is rated again.", "First call rate_again(0.25).")
        return self._rerating.result(self._run.figures(), self.design.confidence)

    @property
    def design(self) -> Design:
        """The options that it began with."""
        return self._run.design

    @property
    def budget(self) -> int | None:
        """The budget with all that was added to it; None for a search that has none."""
        return self.design.budget and self._ledger.budget

    @property
    def pending(self) -> NDArray[Any]:
        """The ids that were asked for and have neither an answer nor a skip."""
        return self._ids(PENDING)

    @property
    def skipped(self) -> NDArray[Any]:
        """The ids that were skipped or tied. Each counts against the goal until it is told."""
        return self._ids(SKIPPED)

    @property
    def awaits_answers(self) -> bool:
        """Whether the pending answers may end the job, so that a queue had better not ask yet."""
        return False

    @property
    def to_ask_again(self) -> NDArray[Any]:
        """The ids that need one more rater: skipped just once, or still to be rated again.

        Give each to someone who has not seen it, and `tell` with that `rater`'s name.
        """
        ledger = self._ledger
        once = (i for i in ledger.items(SKIPPED) if [*ledger.answers[i].values()] == [[None]])
        return self._run.pool.as_given([*once, *self._rerating.wanted()])

    @property
    def draws(self) -> tuple[Draw, ...]:
        """Every item drawn, in order, with its stratum, its batch and why it was drawn."""
        return tuple(self._ledger.draws)

    def drafts(self, ids: object) -> Sequence[Answer | None]:
        """For each of these drawn items, the answer that a rater starts from, or None."""
        self._ledger.require_drawn(items := item_ids(ids))
        return [None] * len(items)

    def labels(self) -> dict[str, Any]:
        """Every settled label by id."""
        return {item: self._run.form.shown(each) for item, each in self._labels().items()}

    def decision(self) -> R:
        """The verdict so far, with the estimates. Look as often as you like."""
        return self._with_progress(self._run.decision())

    def result(self, *, costs: Costs | None = None) -> Result:
        """The result to lead with, whatever the kind of job. An audit prices it by `costs`."""
        return self.decision()

    def advice(self, *, price: float | None = None) -> Advice:
        """Whether more labels can change the decision, how many, and their cost at this `price`."""
        forecast, left = self._run.forecast(), self._run.left
        return Advice(
            go_on=left > 0 and self._run.goes_on(),
            labels_left=left,
            pending=len(self.pending),
            cost=cost_of(forecast.labels_needed, price),
            cost_of_rest=cost_of(left, price),
            **vars(forecast),
        )

    def to_dict(self) -> dict[str, Any]:
        """The job as plain JSON data for `load`. It holds only a fingerprint of the pool."""
        return dict(json.loads(self._as_json()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_dict` to a file, whole or not at all."""
        with replacing(path) as draft:
            draft.write_text(self._as_json() + "\n", encoding="utf-8")

    def to_pandas(self, ids: object = None) -> Any:
        """A row for each item drawn, or each of `ids`: its `item`, `batch`, `state` and `label`.

        `item` is of the kind that was passed in, so the frame joins back on yours.
        """
        from crywolf.data.sheet import from_mapping
        from crywolf.results.frames import in_pandas

        ledger, labels = self._ledger, self.labels()
        ledger.require_drawn(items := list(ledger.rows) if ids is None else item_ids(ids))
        states = dict.fromkeys(ledger.items(PENDING), "pending")
        states |= dict.fromkeys(ledger.items(SKIPPED), "skipped")
        drawn = {
            "item": self._run.pool.as_given(items),
            "batch": [ledger.draws[ledger.rows[item]].batch for item in items],
            "state": [states.get(item, "labelled") for item in items],
            "label": [labels.get(item) for item in items],
        }
        return in_pandas(from_mapping(drawn), self.result().inputs)

    def _repr_html_(self) -> str:
        """How far it has come, and its result once it has a label."""
        so_far = self.result()._repr_html_() if self._labels() else ""
        return in_a_cell(f"<p>{escape(repr(self)[1:-1])}.</p>") + so_far

    def __repr__(self) -> str:
        budget = "" if self.budget is None else f" of {self.budget:,}"
        return (
            f"<{type(self).__name__} of {counted(len(self._run.pool), 'item')}: "
            f"{self._run.spent:,}{budget} drawn, {len(self.pending):,} pending>"
        )

    def _with_progress(self, result: Found) -> Found:
        run, pending = self._run, len(self._ledger.items(PENDING))
        state = "is not finished" if pending or (run.left > 0 and run.goes_on()) else "is finished"
        awaited = f", and awaits {counted(pending, 'answer')}" * bool(pending)
        return replace(result, progress=f"The {self.design.kind} {state}{awaited}.")

    def _as_json(self) -> str:
        run, ledger = self._run, self._ledger
        return Saved(
            design=self.design,
            pool=run.fingerprint(),
            form=run.form.to_dict(),
            state=run.state(),
            budget=self.budget,
            draws=ledger.draws,
            answers=ledger.answers,
            known=ledger.known,
            began_in=self._began_in,
            again=self._rerating.to_dict(),
        ).as_json()

    @classmethod
    def _resumed(
        cls, saved: Saved[Any], read: Callable[[Columns], tuple[Items, Form[Answer]]]
    ) -> Self:
        """The end of every `load`. `read` reads the inputs, given further columns by role."""
        first_error = None
        for columns in saved.readings():
            try:
                return cls._rebuilt(saved, *read(columns))
            except CrywolfError as error:
                first_error = first_error or error
        assert first_error is not None
        raise first_error

    @classmethod
    def _on_classes(
        cls, saved: SavedJob, reading: Reading, read: Callable[[Any, Reading], Items]
    ) -> Self:
        """All of `load`, where answers are classes. `read` gives a design's pool."""
        found = opened(cls.design_type, saved)
        form: Any = Classes.from_dict(found.form)
        return cls._resumed(found, lambda c: (read(found.design, form.reading(reading, c)), form))

    @classmethod
    def _around(cls, run: Run[Answer, R]) -> Self:
        """The job of a run that exists already."""
        job = cls.__new__(cls)
        job._ledger, job._run, job._rerating = (
            run.ledger,
            run,
            Rerating(run.ledger, run.design.seed),
        )
        return job

    @classmethod
    def _rebuilt(cls, saved: Saved[Any], pool: Items, form: Form[Answer]) -> Self:
        ledger = saved.ledger(form, len(pool))
        job = cls._around(cls._run_type(saved.design, pool, form, ledger))
        job._began_in, job._rerating = saved.began_in, saved.rerating(form, ledger)
        job._run.start(saved.state)
        if job._run.fingerprint() != saved.pool or not job._run.redraw():
            raise CrywolfError(
                f"These are not the items and predictions that the {saved.design.kind} was made "
                "with.",
                "Pass the same ones. For others, start afresh and reuse these labels with known=.",
            )
        return job

    def _labels(self) -> dict[str, Answer]:
        return self._ledger.labels()

    def _ids(self, state: int) -> NDArray[Any]:
        return self._run.pool.as_given(self._ledger.items(state))


def jobs_in(known: object) -> list[Job[Any, Any]] | None:
    """`known` as a list of jobs; None if it is something else."""
    several: list[Any] = list(known) if isinstance(known, list | tuple) else [known]
    return several if all(isinstance(each, Job) for each in several) else None


def _read_known(known: object, form: Form[Answer]) -> tuple[dict[str, Answer], Form[Answer]]:
    """Labels from earlier jobs, where the last one counts; or from a table, by majority."""
    if (earlier := [] if known is None else jobs_in(known)) is None:
        items, answers, form = form.read_known(known)
        settled = {item: majority(each) for item, each in by_item(items, answers).items()}
        return {item: label for item, label in settled.items() if label is not None}, form
    labels: dict[str, Answer] = {}
    for job in earlier:
        if (theirs := job._run.form).asks_for != form.asks_for:
            raise CrywolfError(
                f"The earlier {job.design.kind} has {theirs.asks_for} as its answers, and this "
                f"job asks for {form.asks_for}.",
                f"Work out the {form.asks_for} from its labels(), and pass those as known=.",
            )
        labels |= form.carried(theirs, job._labels())
    return labels, form
