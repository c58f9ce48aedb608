"""A blind study: raters rate each other's past items, all of which are queued when it begins."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import numpy as np
import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.classes import several
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import MOST_LABELS, Design
from crywolf.metrics.goal import whole_number
from crywolf.project import pools, samples
from crywolf.project.items import Progress
from crywolf.project.pools import Model
from crywolf.project.runner import Runner
from crywolf.project.samples import ParityOptions
from crywolf.project.settings import Settings
from crywolf.project.work import Plan, Task, Work
from crywolf.results import Result
from crywolf.results.words import counted, percent
from crywolf.store import bulk, frames, people
from crywolf.store.database import Database
from crywolf.store.schema import Reason

if TYPE_CHECKING:
    from crywolf.raters.parity import Parity
    from crywolf.raters.study import StudySize

_GOLD_SHARE, _MOST_RATERS = 0.1, 50
_VOTES = dict.fromkeys(("item", "rater", "label"), pl.String)
_RUNNING = "Provisional: the study is not finished. The threshold comes when it is."
_STOPPED = "The study was stopped early. Its promises hold unless its answers were the reason."


@dataclass(frozen=True, kw_only=True)
class BlindStudyDesign(Design):
    """`per_rater` of each one's own items, and so many `gold` questions.

    `workload` counts the past decisions of each rater who takes part.
    """

    kind: ClassVar[str] = "study"
    most_labels: ClassVar[int | None] = None

    budget: int | None = None
    per_rater: int
    gold: int
    workload: Mapping[str, int]


class StudyWork(Work[BlindStudyDesign]):
    """Its pool has each `item` with the past `rater` and `label`. A gold question has no rater."""

    design_type, by_rater, batch_file = BlindStudyDesign, True, "sheets/study.xlsx"
    orders: Mapping[str, Sequence[str]]

    def start(self) -> list[Task]:
        questions = set(self._gold["item"])
        return [
            Task(item, Reason.GOLD if item in questions else Reason.STUDY, rater=rater)
            for rater, order in self.orders.items()
            for item in order
        ]

    @classmethod
    def check_adjudicator(cls, plan: Plan[BlindStudyDesign]) -> None:
        if people.name_key(plan.adjudicator or "") in map(people.name_key, plan.design.workload):
            raise CrywolfError(
                f"{listing([plan.adjudicator])} is in the study, and would judge their own "
                "decisions.",
                f"Name someone outside it with {option('adjudicator')}.",
            )

    @classmethod
    def follow_up(
        cls,
        connection: Connection,
        plan: Plan[BlindStudyDesign],
        begun: Collection[type[Work[Any]]],
    ) -> str | None:
        if Settings.read(connection).costs is not None:
            return None
        return (
            "write the report with: crywolf report. For a saving in it, first give your prices: "
            "crywolf settings --volume N --per month --review-cost MONEY"
        )

    @property
    def over(self) -> bool:
        """Its promises are for a size fixed in advance, so it makes none until then."""
        return self.stopped or self.finished

    @property
    def originals(self) -> pl.DataFrame:
        return self.pool.drop_nulls("rater").select(*_VOTES)

    @property
    def blind(self) -> pl.DataFrame:
        """Every rater's answers, gold questions included. A skip has a null label."""
        rows = [(item, *vote) for item, each in self.ballots.items() for vote in each.votes.items()]
        return pl.DataFrame(rows, schema=_VOTES, orient="row")

    @property
    def rulings(self) -> dict[str, str]:
        return {item: each.ruling for item, each in self.ballots.items() if each.ruling}

    @property
    def _gold(self) -> pl.DataFrame:
        return self.pool.filter(pl.col("rater").is_null()).select("item", "label")

    def ratings(self) -> pl.DataFrame:
        """The past and the blind ratings of the drawn items, with their groups as now known."""
        blind = self.blind.drop_nulls().join(self.originals, "item", "semi", maintain_order="left")
        rounds = {"original": self.originals, "blind": blind}
        every = pl.concat(rows.with_columns(round=pl.lit(name)) for name, rows in rounds.items())
        with self.database.reading() as connection:
            return pools.with_groups(connection, every)

    def sample(self, model: Model) -> samples.Sample | None:
        """The items that have had an answer, each weighted by the workload of its first rater.

        An adjudicator outranks the blind majority. The past decision only breaks a tie, since it
        may have been made with the score in view: an item that everyone skipped has no label.
        """
        positive, blind = self.settings.require_sides(), self.blind
        if (drawn := self.originals.join(blind, "item", "semi")).is_empty():
            return None
        rulings = pl.DataFrame([(i, "", c) for i, c in self.rulings.items()], _VOTES, orient="row")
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
        own = ParityOptions(workload=self.plan.design.workload, gold=self.rulings or None)
        own["human_labels"] = True
        with self.database.reading() as connection:
            found = pools.model_named(connection, model or self.plan.model)
            return samples.parity(connection, found, rated, self.name, own, options)

    def answer(self) -> Result | None:
        return None if self.blind.is_empty() else self._parity_if_any() or self._on_raters()

    def results(self) -> list[Result]:
        if self.blind.is_empty():
            return []
        found = [*filter(None, [self._parity_if_any()]), self._on_raters()]
        with suppress(CrywolfError):  # There are too few answers as yet.
            found.append(cw.assess_raters(read_table(self.ratings(), name=self.name)))
        return found

    def changes(self) -> list[str]:
        """Its ratings serve any classes and any scores, and are read anew with those there are."""
        return []

    def cautions(self) -> list[str]:
        early = [] if self.finished else [_STOPPED if self.stopped else _RUNNING]
        return [*early, *super().cautions()]

    def _parity_if_any(self) -> Result | None:
        with suppress(CrywolfError):  # It is not over, or has no model or too few answers.
            return self.parity()
        return None

    def _on_raters(self) -> Result:
        from crywolf.raters.study import study_result

        disputed = [each for each in self.ballots.values() if each.disputed]
        settled = sum(each.ruling is not None for each in disputed)
        return study_result(
            self.originals, self.blind, self._gold, disputed=len(disputed), settled=settled
        )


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
    from crywolf.raters.study import design_study

    with database.reading() as connection:
        truths = frames.read(connection, frames.GOLD)
        truths = history.decisions.select("item", "label").clear() if truths is None else truths
        drawn = design_study(
            history.decisions, history.raters, per_rater, gold=truths, questions=gold, seed=seed
        )
        pool = pl.concat([drawn.originals, drawn.gold], how="diagonal")
        notes = [*history.notes, *pools.without_content(connection, pool)]
        if history.model is not None:  # Without a model, a study needs no positive class.
            Settings.read(connection).require_sides()
    design = BlindStudyDesign(
        per_rater=per_rater, gold=drawn.gold.height, workload=drawn.workload, seed=seed
    )
    plan = Plan.of(design, 1, adjudicator).noting(*notes)
    work = StudyWork(database, replace(plan, models=(*filter(None, [history.model]),)), pool)
    work.orders = drawn.orders
    return work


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
