"""What the runner needs of any kind of job: its stored `Plan`, and the `Work` that carries it out.

To add a kind, subclass `JobWork` (or `Work`, if it has tasks and no `Job`), list it in
`runner.KINDS`, and give `Project` a method that hands it to `Runner.begin`. Leases, adjudication,
batches, status and the report then work unchanged. Its ratings count as a random sample nowhere.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar

import polars as pl
from sqlalchemy import Connection

from crywolf.data.classes import majority
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import Design, JointDesign, checked_share
from crywolf.metrics.goal import whole_number
from crywolf.project.cards import name_of, spans_text
from crywolf.project.pools import Model, R
from crywolf.project.settings import Settings
from crywolf.results import Result
from crywolf.results.result import plain
from crywolf.store import jobs, people, rules
from crywolf.store.database import Database
from crywolf.store.schema import SETTLING, Reason

if TYPE_CHECKING:
    from crywolf.jobs.advice import Advice
    from crywolf.jobs.job import Job
    from crywolf.jobs.panel import Panel

Reuse = bool | Literal["all"]
"""Whether a job takes the blind labels that the project holds; or "all", past decisions too."""
D = TypeVar("D", bound=Design)

OUT_OF_DATE = "Out of date"
FIRST_TASKS, _MOST_OVERLAP = 20, 25


@dataclass(frozen=True)
class Outside:
    """Where a pool that the project does not hold is found, from any folder, and how it is read."""

    at: str
    columns: Mapping[str, str | None]
    model: str | None
    likely: Mapping[str, str]
    split_names: Sequence[str] | None = None
    """The only columns that may mark training rows, for a pool that was counted by that rule."""


@dataclass(frozen=True, kw_only=True)
class Plan(Generic[D]):
    """What a project stores of a job, beside its pool and its state. Equal plans ask the same.

    `budget` includes what was added, and is 0 for a job of fixed size. The classes are those that
    the project had when the job began, and `digests` tell what it held then. In a project of rules,
    a job sees the project through its `rule`; one with none is about them all. A job on
    several `rules` has one of its `models` for each.
    """

    design: D
    models: tuple[Model, ...] = ()
    outside: Outside | None = None
    rule: str | None = None
    rules: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    overlap: int = 1
    reuse: Reuse = True
    negative: tuple[str, ...] = field(default=(), compare=False)
    budget: int = field(default=0, compare=False)
    rate_again: float = field(default=0.0, compare=False)
    adjudicator: str | None = field(default=None, compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)
    digests: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of(
        cls,
        design: D,
        overlap: int = 1,
        adjudicator: str | None = None,
        reuse: Reuse = True,
        rate_again: float = 0,
    ) -> Self:
        """A new plan with the design's budget, once its team is checked."""
        return cls(
            design=design,
            budget=design.budget or 0,
            overlap=whole_number("overlap", overlap, least=1, most=_MOST_OVERLAP),
            adjudicator=adjudicator and name_of(adjudicator, "a rater's name"),
            reuse="all" if reuse == "all" else bool(reuse),
        ).rating_again(rate_again)

    @classmethod
    def load(cls, design: type[D], stored: str) -> Self:
        saved = json.loads(stored)
        saved = saved if "design" in saved else _from_version_1(design, saved)
        parts: dict[str, Any] = {
            **{
                name: tuple(part) if isinstance(part, list) else part
                for name, part in saved.items()
            },
            "design": design(**saved["design"]),
            "models": tuple(Model(**each) for each in saved["models"]),
            "outside": saved["outside"] and Outside(**saved["outside"]),
        }
        return cls(**parts)

    def dump(self) -> str:
        return json.dumps(plain(self))

    @property
    def model(self) -> str | None:
        """The name of the first model, if the job has any."""
        return self.models[0].name if self.models else None

    @property
    def splits_by_rule(self) -> bool:
        """Whether each of its `rules` has an ordinary job of its own within it."""
        return bool(self.rules) and self.on(self.rules[0]).design != self.design

    def on(self, rule: str) -> "Plan[Any]":
        """As one of its `rules` sees it."""
        design: Any = self.design
        (yes, no), at = rules.classes_of(rule), self.rules.index(rule)
        own: dict[str, Any] = {"design": design.on(rule, len(self.rules)) or design, "rule": rule}
        own |= {"models": self.models[at : at + 1], "positive": (yes,), "negative": (no,)}
        return replace(self, rules=(), **own)

    def for_classes(self, settings: Settings) -> Self:
        positive = settings.require_sides()
        return replace(self, positive=positive, negative=settings.negative)

    def rating_again(self, share: float) -> Self:
        """With a random `share` of its items, or none, rated again by a panel."""
        if share and isinstance(self.design, JointDesign):
            raise self.design.no_panel()
        if share and self.overlap > 1:
            raise CrywolfError(
                f"With an overlap of {self.overlap}, every item has a panel already.",
                f"Leave out {option('rate_again')}.",
            )
        return replace(self, rate_again=share and checked_share(share))

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


def pair_options(names: Sequence[str], first: object, second: object) -> dict[str, object]:
    """What a design of two models calls their names and thresholds."""
    return {"names": tuple(names), "threshold": (first, first if second is None else second)}


def _from_version_1(design: type[Design], old: dict[str, Any]) -> dict[str, Any]:
    """Its options were one flat object, with keys for whatever any kind could take."""
    names = [old[key] for key in ("model", "against") if old.get(key)]
    pair = old.get("against") and pair_options(names, old["threshold"], old["against_threshold"])
    if pool := old.get("pool"):  # No column had these roles unless it was named.
        pool["columns"] = dict.fromkeys(("parent", "thread", "weight")) | pool["columns"]
        pool["split_names"] = ["split", "side", "set", "subset", "partition"]
    options = old | old.get("plan", {}) | (pair or {})
    kept = ("positive", "negative", "overlap", "budget", "adjudicator", "notes", "digests")
    return {
        **{key: old[key] for key in kept if old.get(key)},
        "design": vars(design.among({k: v for k, v in options.items() if v is not None})),
        "models": [{"name": name} for name in names],
        "outside": pool,
    }


@dataclass(frozen=True)
class Task:
    """An item for `wanted` different raters, or for one `rater`, with any `spans` as JSON.

    `content` has the columns of an item that the project may not hold yet. The `barred` rater
    is never handed it.
    """

    item: str
    reason: Reason
    wanted: int = 1
    rater: str | None = None
    spans: str | None = None
    content: Mapping[str, str | None] | None = None
    barred: str | None = None


def contents(tasks: Sequence[Task]) -> pl.DataFrame:
    """The `item` of each task, and any content that comes with it."""
    rows = [{"item": task.item, **(task.content or {})} for task in tasks]
    return pl.DataFrame(rows or {"item": []}, infer_schema_length=None).cast(pl.String)


@dataclass
class Ballot:
    """`votes` has each rater's live answer: a class, spans as JSON, or None for a skip.

    `spans` are those that the task started from. An item that was `referred` to an adjudicator is
    `ruled` once they have answered or skipped it. `task` is its one task, if any rater may take it.
    A ruling `is_final` if the lead asked for it.
    """

    reason: str
    spans: str | None
    wanted: int = 0
    votes: dict[str, str | None] = field(default_factory=dict)
    referred: bool = False
    ruled: bool = False
    ruling: str | None = None
    task: int | None = None
    is_final: bool = False

    @property
    def complete(self) -> bool:
        return len(self.votes) >= self.wanted

    @property
    def disputed(self) -> bool:
        differ = len(set(self.votes.values()) - {None}) > 1
        return differ and self.complete and self.reason != Reason.GOLD

    @property
    def label(self) -> str | None:
        """The adjudicator's ruling, or else what most of the raters said."""
        return self.ruling or majority(list(self.votes.values()))

    def through(self, rule: str) -> Self:
        """The votes on one rule, by its classes. A ruling holds only where the raters differ."""
        if self.spans is not None:
            return self
        votes = {rater: rules.class_in(vote, rule) for rater, vote in self.votes.items()}
        ballot = replace(self, votes=votes, ruling=None)
        ballot.ruling = (
            rules.class_in(self.ruling, rule) if ballot.disputed or self.is_final else None
        )
        return ballot


def read_ballots(connection: Connection, job: int, rule: str | None) -> dict[str, Ballot]:
    ballots: dict[str, Ballot] = {}
    for task in jobs.tasks_of(connection, job):
        ballot = ballots.setdefault(task.item, Ballot(task.reason, task.spans))
        if task.reason == Reason.ADJUDICATION:
            ballot.referred = True
        elif task.reason != Reason.RULING:
            ballot.task = None if ballot.wanted or task.rater else task.id
            ballot.wanted += task.wanted
    for answer in jobs.answers(connection, job):
        ballot, said = ballots[answer.item], answer.label or answer.spans
        if answer.reason not in SETTLING:
            ballot.votes[answer.name] = said
        elif answer.reason == Reason.RULING and said is not None:
            ballot.ruling = said
            ballot.referred = ballot.ruled = ballot.is_final = True
        elif answer.reason == Reason.ADJUDICATION and not ballot.is_final:
            ballot.ruled, ballot.ruling = True, said
    return ballots if rule is None else {item: b.through(rule) for item, b in ballots.items()}


class Work(ABC, Generic[D]):
    """A job in memory. The runner calls it from one thread at a time, outside any transaction.

    So it may take seconds, as retraining does, and no rater waits. If another process gets in
    first, the object is thrown away and built again from that process's `state`.
    """

    design_type: ClassVar[type[Design]]
    steered: ClassVar[bool] = False
    """Whether answers can give it more to ask. If not, it asks for all that it may at once."""
    by_rater: ClassVar[bool] = False
    """Whether each rater has a fixed list of their own, and so a batch of their own."""
    batch_file: ClassVar[str] = "FILE.xlsx"
    """The kind of file that can carry its tasks."""
    part_kind: ClassVar[str]
    """For a job on several rules, the kind that it has for each."""

    def __init__(
        self, database: Database, plan: Plan[D], pool: pl.DataFrame, name: str = ""
    ) -> None:
        """`pool` has an `item` column and whatever else the job must keep as it was at first."""
        self.database, self.pool, self.name = database, pool, name
        self.plan = replace(plan, rule=database.rule)
        self.ballots: Mapping[str, Ballot] = {}
        self.stopped = False

    @abstractmethod
    def start(self) -> list[Task]:
        """Begin, and give the first tasks. It may still add to its `plan` and its `pool`."""

    def repeats(self, earlier: Self) -> bool:
        """Whether, before it starts, it is the same as an earlier job that has an equal plan."""
        return not earlier.over

    def through(self, rule: str | None) -> "Work[Any]":
        """To read, as one rule sees it."""
        return self

    def resume(self, state: Any) -> None:
        """Carry on from what `state` last gave."""

    def state(self) -> Any:
        """All that must outlive the process beside the answers, as JSON data."""

    def absorb(self, ballots: Mapping[str, Ballot]) -> None:
        """Take in every answer as it now stands. Some may have been edited or undone."""
        self.ballots = ballots

    def more(self, number: int) -> list[Task]:
        """About `number` new tasks, in an order that tells a rater nothing. Empty if drained."""
        return []

    def resized(self) -> dict[int, int]:
        """The tasks that the answers so far show to want another number of raters."""
        return {}

    @abstractmethod
    def results(self) -> Iterator[Result]:
        """The answer so far, then whatever else belongs in the report, each when it is wanted."""

    def advice(self, price: float | None = None) -> "Advice | None":
        """Whether to stop, for work that may stop early."""
        return None

    def panel(self) -> "Panel | None":
        """The figures against a panel of raters, where items are rated again."""
        return None

    def team(self) -> Sequence[str]:
        """The raters among whom a batch must be dealt, since some may not see some tasks."""
        return ()

    @classmethod
    def check_adjudicator(cls, plan: Plan[D]) -> None:
        """Refuse one who could not be impartial."""

    def changes(self) -> list[str]:
        """Each way in which the project has changed, so that the answer is not for it as it is."""
        then, now = self.plan.positive, self.settings.sides
        if not then or {*then} == {*now}:
            return []
        return [f"it looks for {listing(then)}, and the project for {listing(now) or 'no class'}."]

    def cautions(self) -> list[str]:
        """What a reader of the answer must know."""
        return [*self.plan.notes, *(f"{OUT_OF_DATE}: {change}" for change in self.changes())]

    def cautioned(self, result: R) -> R:
        return replace(result, notes=(*self.cautions(), *result.notes))

    @property
    def settings(self) -> Settings:
        with self.database.glancing() as connection:
            return Settings.read(connection)

    @property
    def finished(self) -> bool:
        """Whether every task so far has its answers."""
        return all(b.complete and not self._awaits_ruling(b) for b in self.ballots.values())

    @property
    def over(self) -> bool:
        """Work of a size fixed in advance makes no promise until then."""
        return self.stopped or self.finished

    def _awaits_ruling(self, ballot: Ballot) -> bool:
        return bool(self.plan.adjudicator) and ballot.disputed and not ballot.ruled


class JobWork(Work[D]):
    """Any `Job`. A kind says only how its inputs come from the stored pool."""

    steered = True
    reason: ClassVar[Reason] = Reason.AUDIT
    job_path: ClassVar[str]
    """Its `Job` in `crywolf.jobs`, by name, so that no statistics load until they are needed."""
    job: "Job[Any, Any]"

    @property
    def job_type(self) -> "type[Job[Any, Any]]":
        found: type[Job[Any, Any]] = resolve_name(f"crywolf.jobs.{self.job_path}")
        return found

    @abstractmethod
    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        """The arguments that both `from_design` and `load` take, by position and by name."""

    def known(self) -> object:
        """The labels that the job need not ask for, or None."""
        return None

    def start(self) -> list[Task]:
        self.build()
        return self.more(FIRST_TASKS)

    def build(self) -> None:
        plan, (inputs, named) = self.plan, self.inputs()
        sides = {"positive": plan.positive, "negative": plan.negative} if plan.positive else {}
        design = replace(plan.design, budget=plan.budget or None)
        self.job = self.job_type.from_design(design, *inputs, **named, **sides, known=self.known())
        if plan.rate_again:
            self.job.rate_again(plan.rate_again)

    def repeats(self, earlier: Self) -> bool:
        return self.pool.equals(earlier.pool)

    def resume(self, state: Any) -> None:
        inputs, named = self.inputs()
        self.job = self.job_type.load(state, *inputs, **named)
        if more := self.plan.budget - (self.job.budget or 0):
            self.job.add_budget(more)
        if self.plan.rate_again:
            self.job.rate_again(self.plan.rate_again)

    def state(self) -> Any:
        return self.job.to_dict()

    def absorb(self, ballots: Mapping[str, Ballot]) -> None:
        super().absorb(ballots)
        for rater, said in self.said().items():
            self.job.retract([item for item, votes in said.items() if not votes], rater=rater)
            items = [item for item, votes in said.items() for _ in votes]
            answers = [self.read(vote) for votes in said.values() for vote in votes]
            self.job.tell(items, answers, rater=rater)

    def said(self) -> dict[str, dict[str, list[str | None]]]:
        """What the job is told, by rater and item. Most hear only the team, once it has spoken.

        Where items are rated again, it hears the earliest answer, and the later ones apart.
        """
        if not self.plan.rate_again:
            return {"": {item: self._said(ballot) for item, ballot in self.ballots.items()}}
        first, later = {}, {}
        for item, ballot in self.ballots.items():
            votes = [*ballot.votes.values(), *filter(None, [ballot.ruling])]
            cut = next((at for at, vote in enumerate(votes, 1) if vote is not None), len(votes))
            first[item], later[item] = votes[:cut], votes[cut:]
            if ballot.is_final and ballot.ruling:
                first[item] = [ballot.ruling]
        return {"": first, "panel": later}

    def more(self, number: int) -> list[Task]:
        job, overlap = self.job, self.plan.overlap
        while not job.awaits_answers and len(asked := job.ask(number)):
            if new := [item for item in asked.tolist() if item not in self.ballots]:
                drafts = zip(new, map(spans_text, job.drafts(new)), strict=True)
                return [Task(item, self.reason, overlap, spans=spans) for item, spans in drafts]
            self.absorb(self.ballots)  # These went out before the job had to begin again.
        return []

    def resized(self) -> dict[int, int]:
        """A skipped item, or one to rate again, wants one more rater if the team has one."""
        again, plan, found = set(self.job.to_ask_again.tolist()), self.plan, {}
        team = max(self._team_size() if again else 0, 2 if plan.rate_again else 0)
        for item, ballot in self.ballots.items():
            has_more = item in again and len(ballot.votes) < team
            is_referred = ballot.referred or self._awaits_ruling(ballot)
            wanted = max(len(ballot.votes) + (has_more and not is_referred), plan.overlap)
            if ballot.task and wanted != max(ballot.wanted, len(ballot.votes)):
                found[ballot.task] = wanted
        return found

    def results(self) -> Iterator[Result]:
        yield self.job.result(costs=self.settings.costs)

    def panel(self) -> "Panel | None":
        return self.job.panel() if self.plan.rate_again else None

    def advice(self, price: float | None = None) -> "Advice | None":
        if price is None and (costs := self.settings.costs):
            price = costs.review_cost or None
        return self.job.advice(price=price and price * self.plan.overlap)

    def read(self, vote: str | None) -> object:
        """A stored answer as the job takes it. A class that was added later is negative."""
        return vote if vote in (None, *self.plan.positive) else self.plan.negative[0]

    def _team_size(self) -> int:
        """Those who have a link, or have answered for this job in another way."""
        with self.database.reading() as connection:
            linked = {each.name for each in people.everyone(connection) if each.linked}
        return len(linked.union(*(ballot.votes for ballot in self.ballots.values())))

    def _said(self, ballot: Ballot) -> list[str | None]:
        """Nothing until the raters and any adjudicator have had their say."""
        if ballot.ruling is not None:
            return [ballot.ruling]
        # By the overlap, not `complete`: a second look by the same rater adds no vote.
        done = len(ballot.votes) >= self.plan.overlap and not self._awaits_ruling(ballot)
        return list(ballot.votes.values()) if done else []
