"""Audits and comparisons, of scores or of spans. Each keeps its own copy of its pool."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypedDict

import numpy as np
import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.engines import is_spark_url, without_secrets
from crywolf.data.roles import Columns, plain_name
from crywolf.data.scores import LabelReading, Need
from crywolf.data.scores.reading import read_scores
from crywolf.data.scores.tables import in_engine
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import (
    AuditDesign,
    ComparisonDesign,
    ExtractionDesign,
    SpanComparisonDesign,
)
from crywolf.jobs.ledger import PENDING
from crywolf.project import pools, samples
from crywolf.project.cards import spans_from
from crywolf.project.items import item_rows, items_sheet
from crywolf.project.pools import Model, R, expanded
from crywolf.project.runner import Runner
from crywolf.project.settings import Settings
from crywolf.project.work import (
    D,
    JobWork,
    Outside,
    Plan,
    Reuse,
    Task,
    Work,
    contents,
    pair_options,
)
from crywolf.results import Result
from crywolf.results.words import counted
from crywolf.store import bulk, frames
from crywolf.store.schema import SETTLING, Reason, ratings

if TYPE_CHECKING:
    from crywolf.jobs.audit.engine import Census, LazyPool

Heuristics = Mapping[str, str | re.Pattern[str]]

_LIKELY = "likely "
"""What the pool's column for each heuristic starts with."""
_SAYS_SOMETHING = pl.any_horizontal(pl.exclude("item").is_not_null())
_SPAN = ("start", "end", "link", "score", "model")
_BLIND = [*(r.value for r in (Reason.AUDIT, Reason.STUDY, Reason.SAMPLE)), *SETTLING]
_PAST = [r.value for r in (Reason.HISTORY, Reason.SEARCH, Reason.SECOND_LOOK, Reason.HIDDEN_CHECK)]


class AuditOptions(TypedDict, total=False):
    """The fields of the designs of audits and comparisons. None leaves the design's default."""

    precision: float | Mapping[str, float] | None
    recall: float | Mapping[str, float] | None
    threshold: float | None
    confidence: float
    budget: int
    seed: int
    only_precision: bool
    none_below: float | None
    stage: str | None
    by: str | None
    measure_all: bool
    most_missed: float | None
    each: str | None
    together: bool
    accuracy: float | None


class ModelWork(JobWork[D]):
    """A job on what one model or two gave the items on the test side."""

    _changed: tuple[tuple[str, ...], list[str]] = (), []

    @abstractmethod
    def outputs(self, connection: Connection) -> pl.DataFrame:
        """What its models now say of each `item`."""

    def population(self, connection: Connection) -> pl.DataFrame:
        return pools.with_groups(connection, self.outputs(connection))

    def gather(self, connection: Connection, likely: Heuristics) -> None:
        """Take the pool from the project as it now is."""
        self.pool, notes = pools.on_test_side(connection, self.population(connection))
        self.pool = _with_picks(connection, self.pool, likely) if likely else self.pool
        self.plan = replace(self.plan.noting(*notes), digests=pools.digests(connection))

    def start(self) -> list[Task]:
        tasks = super().start()
        with self.database.reading() as connection:
            self.plan = self.plan.noting(*pools.without_content(connection, contents(tasks)))
        return tasks

    def known(self) -> object:
        """Answers given blind. A past decision may have been made with the score in view."""
        if not self.plan.reuse:
            return None
        with self.database.reading() as connection:
            taken = ratings.c.reason.in_(_BLIND + _PAST * (self.plan.reuse == "all"))
            rows = bulk.read_ratings(connection, ["label", "spans", "reason"], bulk.LIVE, taken)
            if (rows["reason"] == Reason.SAMPLE.value).any():
                self.require_human(connection)
        is_blind = pl.col("reason").is_in(_BLIND)
        if (rows := rows.filter(is_blind | ~is_blind.any().over("item"))).filter(~is_blind).height:
            self.plan = self.plan.noting(
                "Past decisions count as labels. If the score swayed those who made them, the "
                "figures flatter the model."
            )
        rows = rows.unique(["item", "rater", "spans"], keep="last", maintain_order=True)
        ruling = pl.col("reason") == Reason.ADJUDICATION.value
        return self._reusable(rows.filter(ruling | ~ruling.any().over("item")))

    def require_human(self, connection: Connection) -> None:
        """Ask about an imported sample whose labels could be its models' own decisions."""
        samples.require_human(connection, self.plan.models)

    def changes(self) -> list[str]:
        with self.database.reading() as connection:
            if (digests := pools.digests(connection)) not in (self.plan.digests, self._changed[0]):
                self._changed = digests, self._changes_to_pool(connection)
        return [*super().changes(), *(self._changed[1] if digests == self._changed[0] else [])]

    def cautioned(self, result: R) -> R:
        return super().cautioned(pools.credited(result, self.plan.models, self.name))

    def _changes_to_pool(self, connection: Connection) -> list[str]:
        now, trained = self.outputs(connection), pools.on_training_side(connection, self.pool)
        then = self.pool.select(now.columns).filter(_SAYS_SOMETHING)
        now = now.join(self.pool, "item", "semi").filter(_SAYS_SOMETHING)
        changed = trained.clear() if then.equals(now) else pools.differing(then, now)
        counts = {
            "got other scores or went to the training side": pl.concat(
                [changed, trained]
            ).n_unique(),
            "turned out to share a group or a thread": pools.newly_tied(connection, self.pool),
        }
        return [
            f"since this audit began, {counted(number, 'item')} of its pool {what}. It is about "
            "the pool as it was."
            for what, number in counts.items()
            if number
        ]

    def _reusable(self, answers: pl.DataFrame) -> object:
        labels = answers.drop_nulls("label").select("item", "label")
        return labels if labels.height else None

    def _picks(self, rows: pl.DataFrame) -> dict[str, Any] | None:
        picks = rows.select(f"^{_LIKELY}.*$")
        return {column.name.removeprefix(_LIKELY): column.to_numpy() for column in picks} or None

    def _sheet(self, rows: pl.DataFrame, model: Model) -> Sheet:
        return read_table(rows.drop(f"^{_LIKELY}.*$"), name=f"the pool of {listing([model.name])}")


class AuditWork(ModelWork[AuditDesign]):
    """One model's scores: find, check or measure a threshold."""

    design_type = AuditDesign
    job_path = "audit.audit:Audit"
    job: "cw.Audit"

    def outputs(self, connection: Connection) -> pl.DataFrame:
        return pools.scores_of(connection, self.plan.models[0].name)

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        scores = self._sheet(self.pool, self.plan.models[0])
        return [scores], {"likely": self._picks(self.pool), "missing": "review"}

    def weighted_labels(self, at: float | None) -> samples.Sample | None:
        """Each label stands for its share of its stratum (post-stratification), or None as yet.

        A skip has an unknown label, and so has a stratum that has had no answer. A note
        gives the audit's own estimates `at` a threshold.
        """
        drawn = self.job.sample
        if not drawn.labelled.any():
            return None
        answered, bands = drawn.states != PENDING, drawn.strata.bands
        sizes = drawn.sizes.sum(axis=0).ravel()  # Both lanes are random parts of the same cells.
        cells = drawn.codes[answered] % len(sizes)
        counts = np.bincount(cells, minlength=len(sizes))
        empty = np.flatnonzero((counts == 0) & (sizes > 0))
        lean = np.where(drawn.labelled, 2.0 * drawn.positive - 1, np.nan)
        groups = {} if drawn.groups is None else {"group": drawn.groups[answered].astype(str)}
        parts = (
            {
                **{"score": drawn.scores[answered].astype(float), "lean": lean[answered]},
                **{pools.WEIGHT: sizes[cells] / counts[cells], **groups},
            },
            {"score": bands.middles[empty % len(bands)].astype(float), pools.WEIGHT: sizes[empty]},
        )
        rows = pl.concat(map(pl.DataFrame, parts), how="diagonal_relaxed").with_columns(
            pl.col("lean").fill_nan(None),
            pl.col("score").replace(-np.inf, None),
            item=pl.int_range(pl.len()).cast(pl.String),
        )
        note = (
            f"{self.name} drew its labels for one question, so this curve is rough. By its own "
            f"estimates: {self.job.estimate(at).sentences()[0]}"
        )
        sides = self.plan.positive, self.plan.negative
        return samples.Sample.of(
            rows, *sides, self.plan.models[0], self.name, [note, *self.cautions()]
        )


class OutsideAuditWork(AuditWork):
    """An audit of a pool that stays in its files or in Spark. The project gets the drawn items.

    Its state has the pool's counts, so it reaches for the pool only to draw or count anew.
    """

    def gather(self, connection: Connection, likely: Heuristics) -> None:
        """The pool stays where it is."""

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        return [self._lazy], {}

    def build(self) -> None:
        super().build()
        self.job.estimate()  # Brings each stratum's first items to hand.
        with self.database.reading() as connection:
            trained = pools.on_training_side(connection, self._lazy.at_hand())
        if trained.height:
            raise CrywolfError(
                "The pool holds items of the project's training side: "
                f"{listing(trained['item'].to_list())}.",
                "Give a pool without the items that the model was trained on.",
            )

    def repeats(self, earlier: Self) -> bool:
        """The same place may hold another pool by now. A fingerprint is blind to their scale."""
        self.build()
        ours, theirs = self.job.to_dict(), earlier.job.to_dict()
        return bool(
            ours["pool"] == theirs["pool"]
            and ours["state"]["middles"] == theirs["state"]["middles"]
        )

    def resume(self, state: Any) -> None:
        from crywolf.jobs.audit.engine import LazyPool

        self._lazy = LazyPool(lambda: self._census, state["pool"])
        super().resume(state["audit"])

    def state(self) -> Any:
        self.job.estimate()  # Whatever counts the answer needs are then among the facts.
        return {"audit": super().state(), "pool": self._lazy.facts(self.job.draws)}

    def more(self, number: int) -> list[Task]:
        if not (tasks := super().more(number)):
            return []
        rows = self._census.rows_of([task.item for task in tasks])
        held = item_rows(items_sheet(rows, self._outside.columns))[0]
        by_item = held.rows_by_key("item", named=True, unique=True)
        return [replace(task, content=by_item.get(task.item, {})) for task in tasks]

    def _changes_to_pool(self, connection: Connection) -> list[str]:
        """Of the pool, the project knows only the drawn items."""
        drawn = pl.DataFrame({"item": list(self.ballots)}, {"item": pl.String})
        trained = pools.on_training_side(connection, drawn).height
        note = f"{counted(trained, 'item')} that it drew went to the training side."
        return [note] if trained else []

    @property
    def _outside(self) -> Outside:
        assert self.plan.outside is not None
        return self.plan.outside

    @cached_property
    def _lazy(self) -> "LazyPool":
        from crywolf.jobs.audit.engine import LazyPool

        return LazyPool.of(self._census, self.plan.design.seed)

    @cached_property
    def _census(self) -> "Census":
        from crywolf.jobs.audit.engine import Census

        pool = self._outside
        columns = {role: name for role, name in pool.columns.items() if role != "image"}
        reading = LabelReading(columns=columns, model=pool.model, missing="review")
        opened = partial(in_engine, pool.at, need=Need(named=True), whole=True, always=True)
        table = opened(reading)
        split = plain_name(table.played.get("split", "split")) if table else "split"
        if pool.split_names and split not in pool.split_names:
            table = opened(reading | LabelReading(columns={"split": None, **columns}))
        if table is None:
            raise CrywolfError(
                f"There is no Parquet or CSV table at {without_secrets(pool.at)} with a column of "
                "scores, and at most one of groups.",
                "Check that it is there, and name its scores with --column score=NAME. For other "
                "formats, or for replies with a parent, run: crywolf add scores FILE",
            )
        table.table.head.require("item")
        return Census(table, pool.likely, self.plan.design.seed)


class ComparisonWork(ModelWork[ComparisonDesign]):
    """Two models' scores for the same items: which is better."""

    design_type = ComparisonDesign
    job_path = "comparison.comparison:Comparison"

    def outputs(self, connection: Connection) -> pl.DataFrame:
        first, second = (pools.scores_of(connection, each.name) for each in self.plan.models)
        return first.join(second.select("item", other="score"), "item", maintain_order="left")

    def population(self, connection: Connection) -> pl.DataFrame:
        names, both = self.plan.design.names, super().population(connection)
        if lone := sum(pools.scores_of(connection, name).height - both.height for name in names):
            raise CrywolfError(
                f"Only one of {listing(names)} has a score for {counted(lone, 'item')}.",
                "Add scores for the same items from both.",
            )
        return both

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        tables = self.pool.drop("other"), self.pool.select("item", score="other")
        return list(map(self._sheet, tables, self.plan.models)), {"missing": "review"}


class SpanWork(ModelWork[D]):
    """Raters correct spans. Every item with a text is in the pool, with a row for each span."""

    batch_file = "FILE.jsonl"

    def outputs(self, connection: Connection) -> pl.DataFrame:
        each = []
        for model in self.plan.models:
            spans = frames.read(connection, frames.SPANS, model.name)
            assert spans is not None
            each.append(spans.with_columns(model=pl.lit(model.name)).select("item", *_SPAN))
        return pl.concat(each)

    def population(self, connection: Connection) -> pl.DataFrame:
        texts = bulk.read_items(connection, ["text"]).drop_nulls().sort("item")
        return pools.with_groups(connection, texts).join(
            self.outputs(connection), "item", "left", maintain_order="left"
        )

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        spans = []
        for model in self.plan.models:
            rows = self.pool.filter(model=model.name).select("item", *_SPAN[:-1])
            spans.append(self._sheet(rows.filter(_SAYS_SOMETHING), model))
        items = self.pool.drop(_SPAN).unique("item", maintain_order=True)
        texts = read_table(items.drop(f"^{_LIKELY}.*$"), name="the project's items")
        return [*spans, texts], {"likely": picks} if (picks := self._picks(items)) else {}

    def read(self, vote: str | None) -> object:
        return None if vote is None else list(spans_from(vote) or ())

    def _reusable(self, answers: pl.DataFrame) -> object:
        """The earlier answers on which nobody differs."""
        marked = answers.drop_nulls("spans").join(self.pool, "item", "semi")
        agreed = marked.unique(["item", "spans"]).filter(pl.col("item").is_unique())
        return {item: self.read(spans) for item, spans in agreed["item", "spans"].rows()} or None


class ExtractionWork(SpanWork[ExtractionDesign]):
    """One model's spans and links: measure them, or hold them to a goal."""

    design_type = ExtractionDesign
    job_path = "spans.extraction:Extraction"

    def results(self) -> Iterator[Result]:
        found, model = self.job.decision(), self.plan.model
        yield found if model == pools.DEFAULT_MODEL else replace(found, model=model)


class SpanComparisonWork(SpanWork[SpanComparisonDesign]):
    """Two models' spans in the same texts: which is better."""

    design_type = SpanComparisonDesign
    job_path = "spans.comparison:SpanComparison"


def _work_for(connection: Connection, models: Sequence[Model]) -> type[ModelWork[Any]]:
    """One model is audited and two are compared, on their scores or on their spans."""
    names, markers = [model.name for model in models], frames.names(connection, frames.SPANS)
    if len({name in markers for name in names}) > 1 or len({*names}) < len(names):
        raise CrywolfError(
            f"The models {listing(names)} cannot be compared.",
            "Name two different models that both mark spans, or both score whole items.",
        )
    if names[0] in markers:
        return ExtractionWork if len(names) == 1 else SpanComparisonWork
    return AuditWork if len(names) == 1 else ComparisonWork


def _outside(
    source: object, columns: Columns | None, model: str | None, likely: Heuristics
) -> Outside:
    """What a job must keep to find its pool again."""
    if not isinstance(source, str | os.PathLike):
        raise CrywolfError(
            "A project must be able to open its pool again, so it needs a path or a Spark URL.",
            "Save the frame as Parquet or as a Spark table. Without a project, cw.Audit takes it.",
        )
    if is_spark_url(source) and re.search(r";\s*token=", source, re.I):
        raise CrywolfError(
            "The pool's address is kept in the project, so it may hold no token.",
            "Leave it out, and set SPARK_CONNECT_AUTHENTICATE_TOKEN wherever crywolf runs.",
        )
    flags = {name: rule for name, rule in likely.items() if isinstance(rule, str)}
    if patterns := [name for name in likely if name not in flags]:
        raise CrywolfError(
            f"The heuristic {listing(patterns)} is a pattern, which no two engines read alike.",
            "Add a yes-or-no column to the pool, and name that.",
        )
    whole = source if is_spark_url(source) else os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111
    from crywolf.jobs.audit.pool import roles_beside

    roles = roles_beside(flags, {"columns": columns, "model": model})
    return Outside(whole, dict(roles or {}), model, flags)


@dataclass(frozen=True)
class Subject:
    """The options of `Project.audit` that say what it is about, beside its model."""

    pool: str | os.PathLike[str] | None
    likely: str | Heuristics | None
    against: str | None
    columns: Columns | None
    against_threshold: float | None


def begin(
    runner: Runner,
    model: str | None,
    subject: Subject,
    options: AuditOptions,
    team: tuple[int, str | None, Reuse, float],
    name: str | None,
) -> str:
    """An audit or a comparison on one question. `team` has the arguments of `Plan.of`."""
    pool, likely, against = subject.pool, subject.likely or {}, subject.against
    likely = {likely: likely} if isinstance(likely, str) else likely
    if pool is None:
        with runner.database.reading() as connection:
            names = [model, against] if against else [model]
            models = tuple(pools.model_named(connection, each) for each in names)
            kind, outside = _work_for(connection, models), None
    elif against:
        raise CrywolfError(
            f"An audit of a pool has no use for {option('against')}.",
            "To compare two models, add the scores of both to the project.",
        )
    else:
        models, kind = (Model(model or "the pool's model"),), OutsideAuditWork
        outside = _outside(pool, subject.columns, model, likely)
    pair = against and pair_options(
        [each.name for each in models], options.get("threshold"), subject.against_threshold
    )
    design = kind.design_type.of({**options, **(pair or {})})
    for stray, is_given in (
        ("likely", likely and against),
        ("columns", subject.columns and pool is None),
        ("against_threshold", subject.against_threshold is not None and not against),
    ):
        if is_given:
            raise design.no_use_for(stray)
    plan = replace(Plan.of(design, *team), models=models, outside=outside)
    with runner.database.reading() as connection:
        if not issubclass(kind, SpanWork):
            plan = plan.for_classes(Settings.read(connection))
        work = kind(runner.database, plan, contents([]))
        work.gather(connection, likely)
    return runner.begin(with_earlier_tries(runner, work), name)


def with_earlier_tries(runner: Runner, work: Work[Any]) -> Work[Any]:
    """With a note on the jobs that sought the same verdict."""
    earlier = runner.latest(type(work))
    if tries := [job.name for job in earlier if _asks_the_same(job.plan, work.plan)]:
        work.plan = work.plan.noting(
            f"The same was asked before, by {listing(tries[::-1])}. Each try has its own risk of "
            "a wrong verdict, so do not repeat one until it is met: give it more budget."
        )
    return work


def _asks_the_same(earlier: Plan[Any], plan: Plan[Any]) -> bool:
    """Whether they seek one verdict, whatever their seeds and budgets."""
    luck = {"seed": plan.design.seed, "budget": plan.design.budget}
    measures_only = not getattr(plan.design, "goal", True)
    same = (earlier.models, earlier.outside) == (plan.models, plan.outside)
    return same and not measures_only and replace(earlier.design, **luck) == plan.design


def _with_picks(connection: Connection, pool: pl.DataFrame, likely: Heuristics) -> pl.DataFrame:
    """A text names one of the project's models, or else a field of its items."""
    from crywolf.data.scores.heuristics import read_likely

    ids = pool.select("item").unique(maintain_order=True)
    models = {name.lower(): name for name in frames.names(connection, frames.SCORES)}
    rows = expanded(bulk.read_items(connection, ["text", "fields"], ids["item"]))
    rules: dict[str, object] = dict(likely)
    for name, rule in likely.items():
        if isinstance(rule, str) and (model := models.get(rule.strip().lower())):
            scores = pools.scores_of(connection, model)
            rules[name] = ids.join(scores, "item", "left", maintain_order="left")["score"]
        elif isinstance(rule, str) and plain_name(rule) not in map(plain_name, rows.columns):
            raise CrywolfError(
                f"The project has no model or field called {listing([rule])}.",
                f"Name one of: {listing([*models.values(), *rows.columns[1:]], most=20)}.",
            )
    items = read_table(rows, name="the project")
    picks = read_likely(rules, read_scores(ids.with_columns(score=0.0)), items, None)
    picked = ids.with_columns(pl.Series(_LIKELY + name, each) for name, each in picks.items())
    return pool.join(picked, "item", maintain_order="left")
