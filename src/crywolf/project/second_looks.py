"""Noisy labels in a project: a second look at doubtful ones, and a check for hidden positives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self, TypedDict

import numpy as np
import polars as pl

import crywolf as cw
from crywolf.data.classes import class_key
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import Design
from crywolf.metrics.goal import whole_number
from crywolf.project import pools
from crywolf.project.features import rated_features
from crywolf.project.runner import Runner
from crywolf.project.settings import Settings
from crywolf.project.work import Plan, Task, Work
from crywolf.results import ClassNames, Result
from crywolf.store import bulk, frames, people
from crywolf.store.schema import Reason

if TYPE_CHECKING:
    from crywolf.learn.hidden import Evidence, HiddenPositives
    from crywolf.learn.suspects import Suspects

_UNFINISHED = "Provisional: the check is not finished, and its interval holds only when it is."


@dataclass(frozen=True, kw_only=True)
class SecondLookDesign(Design):
    """The `number` worst labels, of those that are `labelled` so or of all."""

    kind: ClassVar[str] = "second look"
    most_labels: ClassVar[int | None] = None

    budget: int | None = None
    number: int | None = None
    labelled: str | None = None


class SecondLookWork(Work[SecondLookDesign]):
    """Its pool has each `item`, its `label`, the `suggested` one and its earlier `raters`."""

    design_type = SecondLookDesign

    def start(self) -> list[Task]:
        if self.pool.is_empty():
            raise CrywolfError("Every label has had its second look.", "Nothing was queued.")
        with self.database.reading() as connection:
            team = [row.name for row in people.everyone(connection) if row.linked]
            rated = bulk.read_ratings(connection, [], *bulk.LABELLED)
        by_item = rated.group_by("item").agg(raters=pl.col("rater").unique())
        pool = self.pool.join(by_item, "item", "left", maintain_order="left")
        self.pool = pool.with_columns(pl.col("raters").fill_null([]))
        order = np.random.default_rng(self.plan.design.seed).permutation(pool.height)
        tasks, notes = _dealt(self.pool[order], team, self.plan.overlap)
        self.plan = self.plan.noting(*notes)
        return tasks

    def results(self) -> Iterator[Result]:
        from crywolf.learn.suspects import SecondLook

        seen = [(i, b.label) for i, b in self.ballots.items() if any(b.votes.values())]
        answers = pl.DataFrame(seen, {"item": pl.String, "answer": pl.String}, orient="row")
        items = self.pool.join(answers, "item", maintain_order="left")
        own = sum(
            all(rater in raters for rater, vote in self.ballots[item].votes.items() if vote)
            for item, raters in items.select("item", "raters").iter_rows()
        )
        if seen:
            yield SecondLook(queued=self.pool.height, own=own, items=items.drop("raters"))


def begin_second_look(
    runner: Runner,
    found: "Suspects",
    number: int,
    labelled: str | None,
    overlap: int,
    name: str | None,
) -> str:
    number = whole_number("number to queue", number, least=1)
    _require_own(found)
    if found.wrong is None:
        raise CrywolfError(found.sentences()[0], "Nothing was queued.")
    pool = found.items.select("item", "label", "suggested")
    if labelled is not None:
        same = [each for each in found.classes if class_key(each) == class_key(labelled)]
        if not same:
            raise CrywolfError(
                f"No item is labelled {listing([labelled])}.",
                f"Choose among {listing(found.classes)}.",
            )
        pool = pool.filter(label=(labelled := same[0]))
    for job in runner.latest(SecondLookWork):
        with runner.opened_as(job.name, SecondLookWork) as earlier:
            had = [item for item, each in earlier.ballots.items() if each.votes or not job.closed]
        pool = pool.filter(~pl.col("item").is_in(had))
    design = SecondLookDesign(number=number, labelled=labelled, seed=found.seed or 0)
    work = SecondLookWork(runner.database, Plan.of(design, overlap), pool.head(number))
    return runner.begin(work, name)


def _dealt(pool: pl.DataFrame, team: list[str], overlap: int) -> tuple[list[Task], list[str]]:
    """Tasks that keep each item from its earlier `raters` as far as `team` allows, and any note."""
    if not team and pool["raters"].explode(empty_as_null=False).n_unique() > 1:
        raise CrywolfError(
            "No rater is invited, so the items cannot be kept from those who labelled them.",
            "First invite those who will take the second look: crywolf invite NAME",
        )
    tasks, own = [], 0
    load = Counter[str]()
    for item, earlier in pool.select("item", "raters").iter_rows():
        others = [rater for rater in team if rater not in earlier]
        own += len(others) < overlap and (not team or others != team)
        if others in (team, []) or overlap >= len(team):
            tasks.append(Task(item, Reason.SECOND_LOOK, overlap))
            continue
        chosen = sorted(team, key=lambda rater: (rater in earlier, load[rater]))[:overlap]
        load.update(chosen)
        tasks += [Task(item, Reason.SECOND_LOOK, rater=rater) for rater in chosen]
    note = (
        f"For lack of other invited raters, {own:,} of these may go back to a rater who labelled "
        "them. The card does not show that label."
    )
    return tasks, [note] * bool(own)


@dataclass(frozen=True, kw_only=True)
class HiddenCheckDesign(Design):
    """`budget` is the size of the check, and `threshold` that of the precision to correct."""

    kind: ClassVar[str] = "hidden check"
    most_labels: ClassVar[int | None] = None

    threshold: float | None = None


class HiddenCheckWork(Work[HiddenCheckDesign]):
    """Its pool is the `Evidence` as it stood."""

    design_type = HiddenCheckDesign

    @cached_property
    def evidence(self) -> "Evidence":
        from crywolf.learn.hidden import Evidence

        acted = self.pool.get_column("acted", default=None)
        return Evidence(
            items=self.pool["item"],
            found=self.pool["found"].to_numpy(),
            likeness=self.pool["likeness"].to_numpy(),
            acted=None if acted is None else acted.to_numpy(),
            names=ClassNames(" or ".join(self.plan.positive)),
            seed=self.plan.design.seed,
        )

    def start(self) -> list[Task]:
        return self.more(self.plan.budget)

    def repeats(self, earlier: Self) -> bool:
        return self.pool.drop("likeness").equals(earlier.pool.drop("likeness"))

    def more(self, number: int) -> list[Task]:
        from crywolf.learn.hidden import drawn

        rows = drawn(self.evidence.order, self.evidence.acted, self.plan.budget)
        items = self.evidence.items.gather(rows)
        return [Task(item, Reason.HIDDEN_CHECK) for item in items if item not in self.ballots]

    def concluded(self, evidence: "Evidence", confidence: float) -> "HiddenPositives | None":
        """The answer on `evidence` about the same items, or None while nobody has answered."""
        from crywolf.learn.hidden import BLANK

        labels = [ballot.label for ballot in self.ballots.values()]
        if not any(labels):
            return None
        said = [BLANK if each is None else each in self.plan.positive for each in labels]
        answers = pl.Series(list(self.ballots)), np.array(said, dtype=int)
        return evidence.concluded(answers, assume_random=False, confidence=confidence)

    def results(self) -> Iterator[Result]:
        if (found := self.concluded(self.evidence, self.plan.design.confidence)) is not None:
            top = found.items.head(1_000)  # The status is read often, and shows none of them.
            yield replace(found, items=top, threshold=self.plan.design.threshold)

    def cautions(self) -> list[str]:
        return [*([] if self.finished else [_UNFINISHED]), *super().cautions()]


class HiddenOptions(TypedDict, total=False):
    assume_random: bool
    confidence: float
    seed: int


def hidden_positives(
    runner: Runner,
    threshold: float | None,
    model: str | None,
    use: Sequence[str] | None,
    options: HiddenOptions,
) -> "HiddenPositives":
    if model is not None and threshold is None:
        raise CrywolfError("A model's precision needs a threshold.", f"Add {option('threshold')}.")
    measuring, database = threshold is not None, runner.database
    table = rated_features(database, use, test_side=measuring, ignoring=[Reason.HIDDEN_CHECK.value])
    scores, everything = None, len(table)
    with database.reading() as connection:
        positive = Settings.read(connection).require_sides()
        if measuring:  # On the items that the model was not trained on.
            name = pools.model_named(connection, model).name
            scores = pools.scores_of(connection, name).select("item", "score")
            rows, _ = pools.on_test_side(connection, table.items.to_frame().with_row_index())
            pools.require_scored(rows.join(scores, "item", "anti")["item"], name, "the project")
            table = table.take(rows["index"].to_numpy(), "off the test side")
            scores = scores.with_columns(pl.col("score").cast(float).fill_null(np.finfo(float).min))
    positive = tuple(each for each in positive if each in table.classes) or positive
    found = cw.hidden_positives(
        table, positive=positive, scores=scores, threshold=threshold, **options
    )
    found = _with_check(runner, found)
    return found if len(table) == everything else replace(found, features=None)


def begin_check(runner: Runner, found: "HiddenPositives", number: int, name: str | None) -> str:
    _require_own(found)
    design = HiddenCheckDesign(
        budget=whole_number("number to queue", number, least=1),
        seed=found.seed,
        confidence=found.confidence,
        threshold=found.threshold,
    )
    with runner.database.reading() as connection:
        plan = Plan.of(design).for_classes(Settings.read(connection))
    work = HiddenCheckWork(runner.database, plan, _pool_of(found.evidence))
    if (earlier := _check_of(runner, found.evidence)) and not runner.repeated(work, name):
        raise CrywolfError(
            f"{earlier} already checks these labels.",
            f"Enlarge it with: crywolf resume {earlier} --add-budget N",
        )
    return runner.begin(work, name)


def _with_check(runner: Runner, found: "HiddenPositives") -> "HiddenPositives":
    if (name := _check_of(runner, found.evidence)) is None:
        unused = (
            f"{job.name} was drawn for other labels, items or options, and is not used here. For "
            "its answer, run: crywolf status"
            for job in runner.latest(HiddenCheckWork)[:1]
        )
        return replace(found, notes=(*found.notes, *unused))
    with runner.opened_as(name, HiddenCheckWork) as check:
        if (settled := check.concluded(found.evidence, found.confidence)) is None:
            return found
        notes = (*check.cautions(), *settled.notes, *found.notes)
    return replace(
        settled,
        notes=notes,
        threshold=found.threshold,
        features=found.features,
        inputs=found.inputs,
    )


def _pool_of(evidence: "Evidence") -> pl.DataFrame:
    parts = {"found": evidence.found, "likeness": evidence.likeness, "acted": evidence.acted}
    given = {name: part for name, part in parts.items() if part is not None}
    return pl.DataFrame({"item": evidence.items, **given})


def _check_of(runner: Runner, evidence: "Evidence") -> str | None:
    """The job that drew its sample from the same items, labels, seed and decisions."""
    ours = _pool_of(evidence).drop("likeness")
    for job in runner.latest(HiddenCheckWork):
        if job.plan.design.seed == evidence.seed:
            with runner.database.reading() as connection:
                pool = frames.read(connection, frames.POOL, job.name)
            if pool is not None and ours.equals(pool.drop("likeness")):
                return job.name
    return None


def _require_own(found: Result) -> None:
    if [account.source for account in found.inputs] != ["the project"]:
        raise CrywolfError(
            "This result did not come from the project.",
            "Pass what project.suspects() or project.hidden_positives() returned.",
        )
