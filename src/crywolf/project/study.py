"""A blind study: raters rate each other's past items, all of which are queued when it begins."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import polars as pl

import crywolf as cw
from crywolf.data.classes import several
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import MOST_LABELS, BlindStudyDesign
from crywolf.metrics.goal import whole_number
from crywolf.project import pools, samples
from crywolf.project.items import Progress
from crywolf.project.pools import Model
from crywolf.project.runner import Runner
from crywolf.project.samples import ParityOptions
from crywolf.project.settings import Settings
from crywolf.project.work import JobWork, Plan, Task
from crywolf.results import Result
from crywolf.results.words import counted, percent
from crywolf.store import bulk, frames, people
from crywolf.store.database import Database
from crywolf.store.schema import Reason

if TYPE_CHECKING:
    from crywolf.jobs.blind_study import BlindStudy
    from crywolf.raters.parity import Parity
    from crywolf.raters.study import StudySize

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


@dataclass(frozen=True)
class History:
    """The `decisions` that a study may draw. A later round, such as an appeal, is none."""

    decisions: pl.DataFrame
    raters: list[str]
    model: Model | None
    notes: list[str]

    @classmethod
    def read(cls, database: Database, raters: Sequence[str] | None, model: str | None) -> Self:
        with database.reading() as connection:
            rows = bulk.read_ratings(connection, ["label", "round"], *samples.IN_HISTORY)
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
        return cls(theirs, team, found, notes)

    def size(
        self,
        positive: Sequence[str],
        consistency: float,
        margin: float,
        seconds: float,
        tell: Progress,
    ) -> "StudySize":
        from crywolf.raters.study import auc_of, study_size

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


def begin(
    runner: Runner,
    history: History,
    per_rater: int,
    *,
    gold: int | None,
    adjudicator: str | None,
    seed: int | None,
    name: str | None,
) -> str:
    """With no `seed`, a study that is under way keeps its own, and a new one takes the next."""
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
    if not 2 <= len(keys) <= _MOST_RATERS:
        raise CrywolfError(
            f"A study needs 2 to {_MOST_RATERS} raters with past decisions, and has {len(keys):,}.",
            f"Choose them with {option('raters')}, from {listing(everyone, most=20) or 'nobody'}.",
        )
    return sorted(known[key] for key in keys)
