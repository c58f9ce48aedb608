"""Studies: raters rate each other's past items blind, on the whole history or classically."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import numpy as np
import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.classes import several
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import MOST_LABELS, BlindStudyDesign, StudyDesign
from crywolf.metrics.goal import whole_number
from crywolf.project import pools, samples
from crywolf.project.audits import ModelWork
from crywolf.project.items import Progress
from crywolf.project.pools import Model
from crywolf.project.runner import Record, Runner
from crywolf.project.samples import ParityOptions
from crywolf.project.settings import Settings
from crywolf.project.work import Ballot, JobWork, Plan, Task, Work
from crywolf.results import Result
from crywolf.results.words import counted, percent
from crywolf.store import bulk, frames, people
from crywolf.store.database import Database
from crywolf.store.schema import Reason

if TYPE_CHECKING:
    from crywolf.jobs.blind_study import BlindStudy
    from crywolf.raters.parity import Parity
    from crywolf.raters.rerating import HistorySize
    from crywolf.raters.study import StudySize
    from crywolf.raters.takeover import Handover

_GOLD_SHARE, _MOST_RATERS = 0.1, 50
_RUNNING = "Provisional: the study is not finished. The threshold comes when it is."
_STOPPED = "The study was stopped early. Its promises hold unless its answers were the reason."


class StudyWork(JobWork[BlindStudyDesign]):
    """Its pool has the rows of a `BlindStudy`."""

    design_type, job_path = BlindStudyDesign, "blind_study:BlindStudy"
    steered, by_rater, batch_file = False, True, "sheets/study.xlsx"
    job: "BlindStudy"

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        return [self.pool], {}

    def more(self, number: int) -> list[Task]:
        """All of it at once, for every rater."""
        if not len(self.job.ask(self.pool.height)):
            return []
        return [
            Task(item, Reason.GOLD if reason == "gold" else Reason.STUDY, rater=rater)
            for rater, order in self.job.orders().items()
            for item, reason in order
        ]

    def repeats(self, earlier: Self) -> bool:
        return not earlier.over

    def resume(self, state: Any) -> None:
        if state is not None:
            super().resume(state)
        else:  # Version 1 kept only the pool, all of which it had queued.
            self.build()
            self.job.ask(self.pool.height)

    def said(self) -> dict[str, dict[str, list[str | None]]]:
        """Each rater's own answer as soon as it is in, and a ruling under no name."""
        ballots = self.ballots.items()
        return {
            rater: {item: [b.votes[rater]] if rater in b.votes else [] for item, b in ballots}
            for rater in self.plan.design.workload
        } | {"": {item: [b.ruling] if b.ruling else [] for item, b in ballots if b.referred}}

    def read(self, vote: str | None) -> object:
        return vote

    def advice(self, price: float | None = None) -> None:
        """It runs to its end."""

    @classmethod
    def check_adjudicator(cls, plan: Plan[BlindStudyDesign]) -> None:
        if people.name_key(plan.adjudicator or "") in map(people.name_key, plan.design.workload):
            raise CrywolfError(
                f"{listing([plan.adjudicator])} is in the study, and would judge their own "
                "decisions.",
                f"Name someone outside it with {option('adjudicator')}.",
            )

    def ratings(self) -> pl.DataFrame:
        """The past and the blind ratings of the drawn items, with their groups as now known."""
        past, blind = self.job.originals, self.job.blind.drop_nulls()
        rounds = {
            "original": past,
            "blind": blind.join(past, "item", "semi", maintain_order="left"),
        }
        every = pl.concat(rows.with_columns(round=pl.lit(name)) for name, rows in rounds.items())
        with self.database.reading() as connection:
            return pools.with_groups(connection, every)

    def sample(self, model: Model) -> samples.Sample | None:
        """The items that have had an answer, each weighted by the workload of its first rater.

        An adjudicator outranks the blind majority. The past decision only breaks a tie, since it
        may have been made with the score in view: an item that everyone skipped has no label.
        """
        positive, blind = self.settings.require_sides(), self.job.blind
        if (drawn := self.job.originals.join(blind, "item", "semi")).is_empty():
            return None
        ruled = [(item, "", label) for item, label in self.job.rulings.items()]
        rulings = pl.DataFrame(ruled, blind.schema, orient="row")
        with self.database.reading() as connection:
            items, _ = pools.on_test_side(connection, drawn)  # The split may be newer.
            for name, votes in {"past": drawn, "blind": blind, "ruled": rulings}.items():
                leans = samples.leanings(votes.drop_nulls(), positive).rename({"lean": name})
                items = items.join(leans, "item", "left")
            lean = pl.coalesce("ruled", 2 * pl.col("blind") + pl.col("past"))
            load = pl.col("rater").replace_strict(
                self.plan.design.workload, return_dtype=pl.Float64
            )
            weight = (load / pl.len().over("rater")).alias(pools.WEIGHT)
            note = f"{self.name} drew from the raters' past decisions, so this is about such items."
            items = items.select("item", weight, lean=lean)
            return samples.scored(connection, items, model, self.name, [note, *self.cautions()])

    def parity(self, model: str | None = None, **options: Unpack[ParityOptions]) -> "Parity":
        """The model beside the raters, each weighted by their real workload."""
        if not self.over:
            raise CrywolfError(
                f"{self.name} is not finished, and a threshold from part of it would not be safe.",
                "See who has yet to answer with: crywolf status. To end it early: crywolf stop",
            )
        rated = self.ratings()
        own = ParityOptions(workload=self.plan.design.workload, gold=self.job.rulings or None)
        own["human_labels"] = True
        with self.database.reading() as connection:
            found = pools.model_named(connection, model or self.plan.model)
            return samples.parity(connection, found, rated, self.name, own, options)

    def results(self) -> Iterator[Result]:
        if self.job.blind.is_empty():
            return
        with suppress(CrywolfError):  # It is not over, or has no model or too few answers.
            yield self.parity()
        yield self.job.decision()
        with suppress(CrywolfError):  # There are too few answers as yet.
            yield cw.assess_raters(read_table(self.ratings(), name=self.name))

    def cautions(self) -> list[str]:
        early = [] if self.finished else [_STOPPED if self.stopped else _RUNNING]
        return [*early, *super().cautions()]


class StudyOptions(TypedDict, total=False):
    budget: int | None
    tolerance: float | None
    dismiss: bool
    expert: bool
    together: bool
    confidence: float | None


class HistoryStudyWork(ModelWork[StudyDesign]):
    """Its pool has one past decision on each item: its `label`, `rater` and `score`."""

    design_type, job_path = StudyDesign, "study:Study"
    reason, batch_file = Reason.STUDY, "sheets/study.xlsx"
    job: "cw.Study"
    _turns = 0
    _own: Collection[str] = ()

    @classmethod
    def of(cls, database: Database, history: "History", plan: Plan[StudyDesign]) -> Self:
        from crywolf.jobs.blind_study import one_decision_each

        if history.doubt:
            raise history.doubt
        with database.reading() as connection:
            model = history.model or pools.model_named(connection, None)
            rows = one_decision_each(history.decisions, np.random.default_rng(0)).sort("item")
            rows = rows.join(pools.scores_of(connection, model.name), "item", maintain_order="left")
            plan = plan.for_classes(Settings.read(connection)).noting(*history.notes)
            plan = replace(plan, models=(model,), digests=pools.digests(connection))
            return cls(database, plan, pools.with_groups(connection, rows))

    def outputs(self, connection: Connection) -> pl.DataFrame:
        return pools.scores_of(connection, self.plan.models[0].name)

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        said = pl.col("label")
        label = pl.when(said.is_in(self.plan.positive)).then(said)
        rows = self.pool.with_columns(label=label.otherwise(pl.lit(self.plan.negative[0])))
        return [read_table(rows.drop("rater"), name="the history")], {"missing": "review"}

    def more(self, number: int) -> list[Task]:
        """The whole budget, since a short queue might hold only the one rater's own items.

        It is asked for in small batches, so that the first answers make an early look.
        """
        tasks = []
        while batch := super().more(max(10, self.plan.budget // 40)):
            tasks += [replace(task, barred=self._decider[task.item]) for task in batch]
        return tasks

    def team(self) -> Sequence[str]:
        """Those who made the history, unless they are too few or too many, or an expert rates."""
        team = self.pool["rater"].unique().sort().to_list()
        fits = self.plan.overlap < len(team) <= _MOST_RATERS
        return team if fits and not self.plan.design.expert else ()

    def absorb(self, ballots: Mapping[str, Ballot]) -> None:
        """A sheet may still bring a rater's answer on their own decision. It does not count."""
        others = {
            item: replace(b, votes={r: v for r, v in b.votes.items() if r != self._decider[item]})
            for item, b in ballots.items()
        }
        self._own = {item for item, b in ballots.items() if self._decider[item] in b.votes}
        super().absorb(others)

    def resized(self) -> dict[int, int]:
        extra = {self.ballots[item].task for item in self._own}
        found = {task: n for task, n in super().resized().items() if task not in extra}
        for ballot in (self.ballots[item] for item in self._own):
            if ballot.task and ballot.wanted <= self.plan.overlap:
                found[ballot.task] = self.plan.overlap + 1
        return found

    def said(self) -> dict[str, dict[str, list[str | None]]]:
        """Each vote apart, so that a tie counts half, once the item has had all its raters."""
        votes = {item: self._said(ballot) for item, ballot in self.ballots.items()}
        self._turns = max([self._turns, self.plan.overlap + 1, *map(len, votes.values())])
        return {
            str(turn): {item: each[turn : turn + 1] for item, each in votes.items()}
            for turn in range(self._turns)
        }

    def parity(self, model: str | None = None, **options: Unpack[ParityOptions]) -> "Handover":
        """The study's own answer. Its draws were made for one question, so it takes no other."""
        costs, own = (
            options.pop("costs", None),
            {**vars(self.plan.design), "model": self.plan.model},
        )
        for name, value in {**options, "model": model}.items():
            if value not in (None, {}, own.get(name)):
                if name not in own:
                    raise StudyDesign.no_use_for(name)
                flag = f"--{name}" if value is True else f"--{name} {shlex.quote(str(value))}"
                raise CrywolfError(
                    f"{self.name} was drawn without {option(name, value)}.",
                    "Start a study with it, which reuses these ratings: crywolf study --budget "
                    f"{self.plan.budget} {flag}",
                )
        return self.job.decision(costs=costs or self.settings.costs)

    @classmethod
    def check_adjudicator(cls, plan: Plan[StudyDesign]) -> None:
        if plan.adjudicator:
            raise StudyDesign.no_use_for("adjudicator")

    @cached_property
    def _decider(self) -> dict[str, str]:
        return dict(self.pool.select("item", "rater").iter_rows())

    def _team_size(self) -> int:
        return super()._team_size() - 1  # One of them may have made the decision.

    def _reusable(self, answers: pl.DataFrame) -> object:
        """An expert's study takes nobody else's word, and no study a rater's on their own item."""
        others = answers.join(self.pool, ["item", "rater"], "anti")
        return None if self.plan.design.expert else super()._reusable(others)


def studies(runner: Runner, using: str | None) -> list[Record]:
    """Those of either design, the latest first."""
    return [job for job in runner.latest(Work, using) if job.type in (StudyWork, HistoryStudyWork)]


@dataclass(frozen=True)
class History:
    """The `decisions` that a study may draw. A later round, such as an appeal, is none."""

    decisions: pl.DataFrame
    raters: list[str]
    model: Model | None
    notes: list[str]
    doubt: CrywolfError | None = None
    """Why they are not the whole work of people, which a study of the history needs."""

    @classmethod
    def read(cls, database: Database, raters: Sequence[str] | None, model: str | None) -> Self:
        with database.reading() as connection:
            rows = bulk.read_ratings(connection, ["label", "round", "weight"], *samples.IN_HISTORY)
            if rows.is_empty():
                raise CrywolfError(
                    "A study is drawn from the raters' past decisions, and the project has none.",
                    "Add them, with who made each: crywolf add ratings FILE",
                )
            first = pl.col("round").str.to_lowercase().is_in(["original", "1"]).fill_null(True)
            rows, notes = pools.on_test_side(connection, rows.filter(first | ~first.any()))
            found, every = None, rows.height
            if model is not None or frames.names(connection, frames.SCORES):
                found = pools.model_named(connection, model)
                rows = rows.join(pools.scores_of(connection, found.name), "item")
        if unscored := every - rows.height:
            notes.append(f"Left out: {counted(unscored, 'past decision')} on items with no score.")
        team = _team(rows["rater"].unique().sort().to_list(), raters)
        theirs = rows.filter(pl.col("rater").is_in(team))
        if theirs.height < rows.height:
            notes.append(
                f"The raters who take part made {percent(theirs.height / rows.height)} of the past "
                "decisions. The study, and any saving, is about work like theirs."
            )
        doubt = _doubt(theirs["weight"], [] if raters else team)
        return cls(theirs.drop("weight"), team, found, notes, doubt)

    def require_team(self) -> None:
        """The classic design gives every item to every rater."""
        if not 2 <= len(self.raters) <= _MOST_RATERS:
            raise CrywolfError(
                f"A study needs 2 to {_MOST_RATERS} raters with past decisions, and has "
                f"{len(self.raters):,}.",
                f"Choose them with {option('raters')}, from "
                f"{listing(self.raters, most=20) or 'nobody'}.",
            )

    def size(
        self,
        positive: Sequence[str],
        consistency: float,
        margin: float,
        seconds: float,
        tell: Progress,
    ) -> "StudySize":
        from crywolf.raters.study import auc_of, study_size

        self.require_team()
        calls, auc = self.decisions["label"].is_in(positive), None
        if self.model is not None:
            auc = auc_of(self.decisions["score"].fill_null(-np.inf).to_numpy(), calls.to_numpy())
        size = study_size(
            len(self.raters),
            prevalence=(int(calls.sum()) + 1) / (len(calls) + 2),
            auc=auc,
            consistency=consistency,
            margin=margin,
            seconds=seconds,
            on_progress=lambda done, total: tell("Simulating studies", done, total),
        )
        return replace(size, notes=(*size.notes, *self.notes, *_too_few(self, size)))


def advise(
    runner: Runner,
    history: History,
    options: StudyOptions,
    consistency: float,
    margin: float,
    seconds: float,
    tell: Progress,
) -> "StudySize | HistorySize":
    """On both designs, as far as the project allows each."""
    positive = runner.settings.require_sides()
    found, plan = None, Plan.of(StudyDesign.of(options), reuse=False)
    has_both = history.decisions["label"].is_in(positive).n_unique() == 2
    if history.model is not None and has_both and not history.doubt:
        work = HistoryStudyWork.of(runner.database, history, plan)
        work.build()
        found = replace(work.job.size(), inputs=())
        if not 2 <= len(history.raters) <= _MOST_RATERS:
            return replace(found, notes=tuple(history.notes))
    return replace(history.size(positive, consistency, margin, seconds, tell), history=found)


def begin(runner: Runner, history: History, plan: Plan[StudyDesign], name: str | None) -> str:
    plan = with_team(plan, len(history.raters))
    return runner.begin(HistoryStudyWork.of(runner.database, history, plan), name)


def with_team(plan: Plan[StudyDesign], raters: int) -> Plan[StudyDesign]:
    """With a note, if so many raters are too few for it."""
    note = (
        "Nobody rates their own decision, so this needs raters from outside the history. "
        "Add them with: crywolf invite NAME"
    )
    return plan.noting(note) if plan.overlap >= raters else plan


def require_classic(options: Mapping[str, object]) -> None:
    """Refuse the options that only a study of the history takes."""
    for name in (
        name for name, value in options.items() if value is not None and value is not False
    ):
        after = " Or give it to crywolf parity afterwards." * (
            name in ParityOptions.__annotations__
        )
        raise CrywolfError(
            f"A study with {option('per_rater')} has no use for {option(name)}.",
            f"Leave out one of the two.{after}",
        )


def begin_classic(
    runner: Runner,
    history: History,
    per_rater: int,
    gold: int | None,
    adjudicator: str | None,
    seed: int | None,
    name: str | None,
) -> str:
    """With no `seed`, a study that is under way keeps its own, and a new one takes the next."""
    history.require_team()
    most = 10 * MOST_LABELS // len(history.raters) ** 2
    per_rater = whole_number("number for each rater", per_rater, least=1, most=most)
    usual = round(_GOLD_SHARE * per_rater * len(history.raters))
    questions = whole_number("gold", usual if gold is None else gold, least=0)
    if seed is not None:
        seeds = [whole_number("seed", seed, least=0)]
    else:
        seeds = [job.plan.design.seed for job in runner.latest(StudyWork)]
        seeds = [*seeds[:1], 1 + max(seeds, default=-1)]
    for each in seeds:
        work = _drawn(runner.database, history, per_rater, questions, each, adjudicator)
        if gold and not work.plan.design.gold:
            raise CrywolfError("There are no gold labels.", "Run: crywolf add gold FILE")
        if runner.repeated(work, name):
            break
    return runner.begin(work, name)


def _drawn(
    database: Database,
    history: History,
    per_rater: int,
    gold: int,
    seed: int,
    adjudicator: str | None,
) -> StudyWork:
    from crywolf.jobs.blind_study import draw_study

    with database.reading() as connection:
        truths = frames.read(connection, frames.GOLD)
        truths = history.decisions.select("item", "label").clear() if truths is None else truths
        design, pool = draw_study(
            history.decisions, history.raters, per_rater, gold=truths, questions=gold, seed=seed
        )
        notes = [*history.notes, *pools.without_content(connection, pool)]
        if history.model is not None:  # Without a model, a study needs no positive class.
            Settings.read(connection).require_sides()
    plan = Plan.of(design, 1, adjudicator).noting(*notes)
    return StudyWork(database, replace(plan, models=(*filter(None, [history.model]),)), pool)


def _doubt(weights: pl.Series, unchosen: Sequence[str]) -> CrywolfError | None:
    from crywolf.raters.premises import is_no_person

    if weights.drop_nulls().n_unique() > 1:
        return CrywolfError(
            "The past decisions have weights, and a study draws from the whole history.",
            "Add every decision of a period, without weights.",
        )
    if machines := [*filter(is_no_person, unchosen)]:
        return CrywolfError(
            f"Some past decisions are by {listing(machines)}, so they could be a model's own.",
            f"Name the people whose decisions count with {option('raters')}.",
        )
    return None


def _too_few(history: History, size: "StudySize") -> list[str]:
    wanted = max(size.per_rater, (size.for_takeover or 0) if history.model else 0)
    made = history.decisions.group_by("rater").agg(pl.col("item").n_unique()).sort("item", "rater")
    if (short := made.filter(pl.col("item") < wanted)).is_empty():
        return []
    return [
        f"Too few past decisions to draw {wanted:,}: {listing(short['rater'].to_list())}, of whom "
        f"the first has {short['item'][0]:,}. Add more, or leave them out with {option('raters')}."
    ]


def _team(everyone: list[str], chosen: Sequence[str] | None) -> list[str]:
    known = {people.name_key(name): name for name in everyone}
    keys = {people.name_key(str(name).strip()): name for name in several(chosen) or everyone}
    if absent := [name for key, name in keys.items() if key not in known]:
        raise CrywolfError(
            f"There are no past decisions to draw from {listing(absent)}.",
            f"The raters who have some are {listing(everyone, most=20)}.",
        )
    if not keys:
        raise CrywolfError(
            "No past decision is on a scored item of the test side.",
            "Add the scores of the decided items: crywolf add scores FILE",
        )
    return sorted(known[key] for key in keys)
