"""A job of several parts. Each is an ordinary job, and hears every answer on the items it drew."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.hashing import keyed_hash, mix
from crywolf.data.scores.picks import Picks
from crywolf.data.scores.rules import RuleTable
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.design import JointDesign
from crywolf.jobs.job import Job, R, Run, State
from crywolf.jobs.joint.answers import Said, settled
from crywolf.jobs.ledger import SKIPPED, Answer, Draw, Ledger
from crywolf.jobs.pool import Pool
from crywolf.results import Account

P = TypeVar("P", bound=Pool)


@dataclass(frozen=True)
class Part(Generic[P]):
    """A rule, a slice of one or a class. `says` takes its yes or no from a whole answer.

    `ids` are those of its `pool`, in the same order.
    """

    rule: str
    slice: str | None
    pool: P
    ids: pl.Series
    says: Callable[[Any], bool | None]

    @property
    def name(self) -> str:
        return " / ".join(filter(None, (self.rule, self.slice)))


@dataclass(frozen=True)
class Pools(Generic[P]):
    """The `parts` of a `table`. Those of a model of many classes come from its `picks`."""

    parts: Sequence[Part[P]]
    table: RuleTable
    notes: tuple[str, ...] = ()
    picks: Picks | None = None

    @cached_property
    def ids(self) -> pl.Series:
        """Every item that is in any part."""
        return pl.concat([part.ids for part in self.parts]).unique().sort()

    @property
    def account(self) -> Account:
        account, ids = self.table.account, self.table.table.head.ids()
        return (
            replace(account, roles={"item": ids.name, **account.roles})
            if ids is not None
            else account
        )

    def __len__(self) -> int:
        return len(self.ids)

    def as_given(self, items: Sequence[str]) -> NDArray[Any]:
        if self.table.table.head.ids() is None:
            return np.array(list(map(int, items)), dtype=np.intp)
        return np.array(items, dtype=object)


class JointRun(Run[Answer, R]):
    """Its own ledger has the items that are read. `runs` has each part's run, with its ledger."""

    design: JointDesign
    pool: Pools[Any]
    runs: Sequence[Run[bool, Any]]

    @abstractmethod
    def _run_for(self, part: Part[Any], ledger: Ledger[bool]) -> Run[bool, Any]:
        """A part's run, not yet started."""

    def start(self, state: State | None) -> None:
        """An item that is known for only some of the rules must still be read for the others."""
        known, self._changed = self.ledger.known, set[str]()
        partly: dict[str, Any] = {
            i: a for i, a in known.items() if isinstance(a, tuple) and None in a
        }
        for item in partly:
            del known[item]
        if state is not None:
            partly = {item: self.form.revived(said) for item, said in state["partly"].items()}
        self.partly, self.runs = partly, []
        for part in self.pool.parts:
            saved = state and state["parts"].get(part.name)
            says = {item: part.says(said) for item, said in (known | partly).items()}
            ledger = Ledger(
                saved["budget"] if saved else max(self.ledger.budget // len(self.pool.parts), 1),
                {item: said for item, said in says.items() if said is not None},
            )
            ledger.add(map(Draw._make, saved["draws"] if saved else ()))
            self._pass_on(part, ledger, ledger.rows)
            self.runs.append(run := self._run_for(part, ledger))
            run.start(saved["state"] if saved else None)

    def state(self) -> State:
        parts = {
            part.name: {
                "state": run.state(),
                "budget": run.ledger.budget,
                "draws": run.ledger.draws,
            }
            for part, run in self.each()
        }
        return {"parts": parts, "partly": self.partly}

    def each(self) -> Iterable[tuple[Part[Any], Any]]:
        return zip(self.pool.parts, self.runs, strict=True)

    def fingerprint(self) -> str:
        every = sorted((part.name, run.fingerprint()) for part, run in self.each())
        return hashlib.sha256(repr(every).encode()).hexdigest()[:16]

    def redraw(self) -> bool:
        return all(run.redraw() for run in self.runs)

    @property
    def spent(self) -> int:
        return len(self.ledger.draws) - self.ledger.reused

    @property
    def available(self) -> int:
        return len(self.pool) - len(self.ledger.draws)

    def admit(self, items: Sequence[str], answered: Sequence[bool]) -> None:
        super().admit(items, answered)
        self._changed.update(items)

    def refresh(self) -> None:
        for part, run in self.each():
            if self._pass_on(part, run.ledger, self._changed):
                run.refresh()
        self._changed.clear()

    def _pass_on(self, part: Part[Any], ledger: Ledger[bool], items: Iterable[str]) -> bool:
        """Give a part the answers on those of these items that it drew. False if there are none."""
        own = [item for item in items if item in ledger.rows]
        for item in own:
            for rater in [*ledger.answers.get(item, ())]:
                ledger.retract([item], rater)
            for rater, answers in self.ledger.answers.get(item, {}).items():
                says = [None if each is None else part.says(each) for each in answers]
                if item not in ledger.known or {*says} != {None}:
                    ledger.tell([item] * len(says), says, rater)
        return bool(own)

    def _enter(self, drawn: Mapping[str, tuple[int, str]]) -> list[str]:
        """Enter items, each with its part's place and a reason, in an order that tells nothing."""
        ids = pl.Series(list(drawn), dtype=pl.String)
        items = ids.gather(np.argsort(mix(keyed_hash(ids, seed=self.design.seed)))).to_list()
        self.ledger.enter(items, [drawn[i][0] for i in items], [drawn[i][1] for i in items])
        return items


class JointJob(Job[Answer, R]):
    """Raters' answers are settled for each part by itself."""

    _run: JointRun[Answer, R]
    _part_type: ClassVar[type[Job[bool, Any]]]

    def part(self, name: str) -> Any:
        """The job of one rule or class, or of `"rule / slice"`, to look at and not to tell."""
        runs = {part.name: run for part, run in self._run.each()}
        if name not in runs:
            raise CrywolfError(
                f"The {self.design.kind} has no part {listing([name])}.",
                f"It has {listing(list(runs), most=20)}.",
            )
        return self._part_type._around(runs[name])

    def rate_again(self, share: float) -> None:
        """Refused: a panel corrects the figures of one question."""
        raise self._run.design.no_panel()

    @property
    def skipped(self) -> NDArray[Any]:
        """The ids that were skipped or tied, on any rule that drew them."""
        return self._run.pool.as_given(list(self._skipped()))

    @property
    def to_ask_again(self) -> NDArray[Any]:
        """The ids that one rater skipped, wholly or on a rule that drew them. Ask another."""
        answers = self._ledger.answers
        once = [item for item in self._skipped() if sum(map(len, answers[item].values())) == 1]
        return self._run.pool.as_given(once)

    def _skipped(self) -> dict[str, None]:
        return {item: None for run in self._run.runs for item in run.ledger.items(SKIPPED)}


def settled_on(run: JointRun[Said, Any], item: str) -> Said | None:
    """What most of an item's raters said of each rule, or else what was known."""
    if item not in run.ledger.answers:
        return run.ledger.known.get(item) or run.partly.get(item)
    return settled(map(settled, run.ledger.answers[item].values()))


class RulesJob(JointJob[Said, R]):
    """A job whose raters say which rules an item breaks."""

    def _labels(self) -> dict[str, Said]:
        run = self._run
        found = {
            i: settled_on(run, i) for i in (*run.partly, *run.ledger.known, *run.ledger.answers)
        }
        return {item: said for item, said in found.items() if said}
