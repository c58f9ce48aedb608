"""The analyses, on a project. Each uses only labels whose drawing it can account for."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.classes import several
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import ModelDesign
from crywolf.metrics.costs import Costs
from crywolf.project import pools, queues, samples
from crywolf.project.audits import AuditWork, ExtractionWork, ModelWork
from crywolf.project.pools import WEIGHT, Mark, Model, R
from crywolf.project.prevalence import PrevalenceWork
from crywolf.project.runner import SAMPLE, Record, Runner
from crywolf.project.samples import ParityOptions, PartOptions, Sample
from crywolf.project.study import HistoryStudyWork, StudyWork, studies
from crywolf.project.work import Work
from crywolf.results import Verdict
from crywolf.results.words import score_text
from crywolf.store import bulk, frames, jobs
from crywolf.store.schema import SETTLING, Reason, ratings

if TYPE_CHECKING:
    from crywolf.metrics.curve import Curve
    from crywolf.metrics.decision import Decision
    from crywolf.metrics.rank import Ranking
    from crywolf.raters.assessment import Assessment
    from crywolf.raters.judges import Judges
    from crywolf.raters.takeover import Handover

_FLOORS = ("precision", "recall")


class GoalOptions(TypedDict, total=False):
    precision: float | None
    recall: float | None
    confidence: float | None


class PriceOptions(TypedDict, total=False):
    costs: Costs | None


class ThresholdOptions(PriceOptions, total=False):
    by: str | Sequence[str] | None


class BandOptions(GoalOptions, total=False):
    reject_precision: float | None
    capacity: float | None
    volume: float | None
    false_alarm_cost: float
    miss_cost: float


class RankOptions(GoalOptions, total=False):
    weights: Sequence[float]


class SliceOptions(GoalOptions, total=False):
    threshold: float | None
    items: object


class WatchOptions(SliceOptions, total=False):
    by: str | Sequence[str] | None


class RaterOptions(PartOptions, total=False):
    method: Literal["auto", "majority", "dawid_skene"]
    gold: object
    level: Literal["nominal", "ordinal", "interval", "ratio"] | None
    order: Sequence[object] | None
    confidence: float


class JudgeOptions(PartOptions, total=False):
    tolerance: float
    confidence: float
    missing: Literal["error", "drop", "wrong"]
    human_labels: bool


def given(function: Callable[..., object], options: Mapping[str, object]) -> dict[str, Any]:
    """The options that are not None. One that `function` lacks is refused before any work."""
    parameters = inspect.signature(function).parameters.values()
    known = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    for name in (name for name in options if name not in known):
        close = get_close_matches(name, [*known, "model", "using"], n=1)
        raise CrywolfError(
            f"In a project, {function.__name__} has no option {listing([name])}.",
            f"Did you mean {listing(close)}?" if close else "Leave it out.",
        )
    return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True)
class Evidence:
    """The labels that may answer a question about a `model`: all, or those that `using` names."""

    runner: Runner
    model: str | None
    using: str | None
    _imported: dict[tuple[Model, bool], Sample | None] = field(default_factory=dict, init=False)

    def threshold(self, goal: GoalOptions, more: ThresholdOptions) -> "Decision":
        others = given(cw.threshold, more)
        for job in () if others else self._audits(AuditWork):
            if job.plan.design.threshold is None and _same_goal(goal, job.plan.design):
                return cast("Decision", self.runner.results(job.name)[0])
        if not any(map(goal.get, _FLOORS)) and studies(self.runner, None):
            raise CrywolfError(
                "There is no goal.",
                f"For the threshold that keeps the raters' standard, run: crywolf parity. Or give "
                f"{option('precision')}, {option('recall')} or both.",
            )
        return self.on_sample(cw.threshold, {"costs": self.runner.settings.costs, **goal, **others})

    def check(self, threshold: float | None, goal: GoalOptions) -> "Decision":
        for job in self._audits(AuditWork, ExtractionWork):
            if job.plan.design.goal is not None:
                decision = cast("Decision", self.runner.results(job.name)[0])
                if _settles(decision, job.plan.design, threshold, goal):
                    return decision
        return self.on_sample(cw.check, {"threshold": threshold, **goal})

    def curve(self, at: float | None, confidence: float, more: PriceOptions) -> "Curve":
        """A pool of the latest job's own comes before the project's scores."""
        costs = self.runner.settings.costs
        options = {"confidence": confidence, "costs": costs, **given(cw.curve, more)}
        is_outside = any(job.plan.outside for job in self.runner.latest(Work, self.using)[:1])
        sample = None if is_outside else self._sample(self._model(), promise=False, pooled=True)
        for job in self._audits(AuditWork) if sample is None else ():
            with self.runner.opened_as(job.name, AuditWork) as audit:
                if (sample := audit.weighted_labels(at)) is not None:
                    break
        sample = sample or self._required_sample(self._model(), options, promise=False)
        return sample.credited(cw.curve(sample.sheet, **options, **sample.reading))

    def on_sample(self, analysis: Callable[..., R], options: Mapping[str, object]) -> R:
        """Any analysis of one table. The options `by` and `over` name fields of the items."""
        chosen = given(analysis, options)
        fields = [*several(chosen.get("by")), *several(chosen.get("over"))]
        sample = self.sample(chosen, fields, pooled=True)
        return sample.credited(analysis(sample.sheet, **chosen, **sample.reading))

    def sample(
        self, goal: Mapping[str, Any], fields: Sequence[object], *, pooled: bool = False
    ) -> Sample:
        """A random sample with these `fields` of its items, or an error on how to get one."""
        sample = self._required_sample(self._model(), goal, pooled=pooled)
        frame = sample.sheet.frame
        if fields:
            with self.runner.database.reading() as connection:
                more = pools.fields_of(connection, sample.items, fields, frame.columns)
            frame = frame.hstack(more)
        return replace(sample, sheet=replace(sample.sheet, frame=frame))

    @property
    def has_sought_threshold(self) -> bool:
        """Whether an audit that is not out of date has looked for a threshold."""
        return any(
            job.plan.design.threshold is None and job.plan.design.goal
            for job in self._audits(AuditWork)
        )

    def rank(self, names: Sequence[str] | None, options: RankOptions) -> "Ranking":
        chosen = given(cw.rank, options)
        models = self._models(names)
        if len({model.negated for model in models}) > 1:
            raise CrywolfError(
                "Low scores mean positive for only some of these models.",
                f"Rank each kind by itself, with {option('models')}.",
            )
        first, *others = (self._required_sample(model, chosen, pooled=True) for model in models)
        if not all(each.items.equals(first.items) for each in others):
            raise CrywolfError(
                "These models have scored different items, so they have no one pool.",
                f"Add the scores that are missing, or choose with {option('models')}.",
            )
        each_model = (
            own.sheet.frame.with_row_index("item").with_columns(model=pl.lit(own.model.name))
            for own in (first, *others)
        )
        found = cw.rank(read_table(pl.concat(each_model)), **chosen, **first.reading)
        # A policy takes its column from the account, or else goes by the model's name.
        shared = all(model.roles == first.model.roles for model in models)
        roles = {**first.model.roles, "model": "model"} if shared and first.model.roles else {}
        account = replace(
            found.inputs[0], source=first.name, roles=roles, negated=models[0].negated
        )
        return replace(found, notes=(*found.notes, *first.notes), inputs=(account,))

    def parity(self, options: ParityOptions) -> "Handover":
        given(cw.parity, options)
        for job in studies(self.runner, self.using):
            with self.runner.opened(job.name) as study:
                assert isinstance(study, StudyWork | HistoryStudyWork)
                return study.cautioned(study.parity(self.model, **options))
        with self.runner.database.reading() as connection:
            model = pools.model_named(connection, self.model)
            rated = (
                samples.imported_overlap(connection, model)
                if self.using in (None, SAMPLE)
                else None
            )
            if rated is None:
                raise CrywolfError(
                    "Parity needs several ratings of each item in a random sample.",
                    "Collect them with: crywolf study. If you have them, add them with: crywolf "
                    "add ratings FILE --random-sample",
                )
            own = ParityOptions(
                human_labels=pools.all_marked(connection, Mark.HUMAN, rated["item"])
            )
            return samples.parity(connection, model, rated, "the imported ratings", own, options)

    def judges(self, names: Sequence[str] | None, options: JudgeOptions) -> "Judges":
        """Each model is a judge. One whose scores are all 0 or 1 has answered with the classes."""
        chosen, settings = given(cw.assess_judges, options), self.runner.settings
        sides = " or ".join(settings.negative), " or ".join(settings.require_sides())
        models = self._models(names)
        sample = self._sample(models[0], promise=True) or self._of_a_rate(models[0])
        sample = sample or self._required_sample(models[0], {})
        drawn = self.runner.latest(Work, sample.name) if sample.name != samples.IMPORTED else []
        where = [jobs.answered(job.id) for job in drawn] or samples.IN_SAMPLE
        weighted = sample.sheet.frame.select(sample.items, pl.col(f"^{WEIGHT}$"))
        answers = weighted.group_by("item").sum()  # A tied item has two halves.
        with self.runner.database.reading() as connection:
            blind = *bulk.LABELLED, ratings.c.reason.not_in(SETTLING)
            rated = bulk.read_ratings(connection, ["label"], *blind, *where)
            answers = pools.with_groups(connection, answers.sort("item"))
            rows = [_as_judge(connection, answers, model, sides) for model in models]
        is_positive = pl.col("label").is_in(settings.require_sides())
        rated = rated.join(answers, "item", "semi").with_columns(
            label=is_positive.replace_strict([False, True], sides)
        )
        found: Judges = cw.assess_judges(
            read_table(pl.concat(rows), name="the project's judges"),
            read_table(rated, name=sample.name),
            positive=sides[1],
            models=[model.name for model in models],
            **chosen,
        )
        return replace(found, notes=(*found.notes, *sample.notes))

    def assess_raters(self, options: RaterOptions) -> "Assessment":
        chosen, using = given(cw.assess_raters, options), self.using
        where: list[Any] = [*bulk.LABELLED]
        if using == SAMPLE:
            where.append(ratings.c.reason == Reason.SAMPLE.value)
        elif using is not None:
            where.append(jobs.answered(self.runner.through(None).latest(Work, using)[0].id))
        with self.runner.database.reading() as connection:
            rows = pools.with_groups(connection, bulk.read_ratings(connection, ["label"], *where))
            gold = frames.read(connection, frames.GOLD)
        if gold is not None and gold.join(rows, "item").height:
            chosen.setdefault("gold", gold)
        found: Assessment = cw.assess_raters(
            read_table(rows, name=using or "the project"), **chosen
        )
        note = "These figures describe the items that were rated, which may not be typical of all."
        return found if using == SAMPLE else replace(found, notes=(*found.notes, note))

    def _model(self) -> Model:
        named = [] if self.using is None else self.runner.latest(Work, self.using)
        with self.runner.database.reading() as connection:
            return pools.model_named(
                connection, self.model or (named[0].plan.model if named else None)
            )

    def _models(self, names: Sequence[str] | None) -> list[Model]:
        with self.runner.database.reading() as connection:
            every: Sequence[str | None] = names or pools.models(connection)
            return [pools.model_named(connection, name) for name in every or [None]]

    def _audits(self, *types: type[ModelWork[Any]]) -> Iterator[Record]:
        """The audits of this model, or of its outside pool, that are not out of date."""
        for job in self.runner.latest(ModelWork, self.using):
            if not issubclass(job.type, types):
                continue
            wanted = (self.model or job.plan.model) if job.plan.outside else self._model().name
            if job.plan.model == wanted:
                with self.runner.opened(job.name) as audit:
                    is_current = not audit.changes()
                if is_current:
                    yield job

    def _sample(self, model: Model, *, promise: bool, pooled: bool = False) -> Sample | None:
        """A promise needs a sample of fixed size, so a study must be finished or stopped.

        A `pooled` one may be the whole pool, with a queue's labels too.
        """
        if self.using in (None, SAMPLE) and (model, pooled) not in self._imported:
            with self.runner.database.reading() as connection:
                sample = queues.pooled(connection, model) if pooled else None
                self._imported[model, pooled] = sample or samples.imported(connection, model)
        if sample := self._imported.get((model, pooled)):
            return sample
        for job in self.runner.latest(StudyWork, self.using):
            with self.runner.opened_as(job.name, StudyWork) as study:
                if (study.over or not promise) and (sample := study.sample(model)):
                    return sample
        return None

    def _of_a_rate(self, model: Model) -> Sample | None:
        """A prevalence audit's labels are random, but their number was not fixed beforehand."""
        for job in self.runner.latest(PrevalenceWork, self.using):
            with self.runner.opened_as(job.name, PrevalenceWork) as audit:
                if sample := audit.sample(model):
                    return sample
        return None

    def _required_sample(
        self,
        model: Model,
        options: Mapping[str, Any],
        *,
        promise: bool = True,
        pooled: bool = False,
    ) -> Sample:
        if sample := self._sample(model, promise=promise, pooled=pooled):
            return sample
        asked = (name for name in options if name in ("threshold", *_FLOORS))
        flags = "".join(f" --{name} {score_text(options[name])}" for name in asked)
        others = ""
        if names := [job.name for job in self.runner.latest(Work, self.using)]:
            others = (
                f" The labels of {listing(names)} were drawn for another question, other classes "
                "or other scores, or are not all in."
            )
        raise CrywolfError(
            f"The project has no random sample to answer this for {listing([model.name])}. Past "
            f"decisions and gold labels are not one.{others}",
            f"Run: crywolf audit{flags or ' --precision 0.9'}. It reuses the labels that it can. "
            f"Or add labels that you drew at random with {option('random_sample', True)}, and "
            f"beside them a queue's with {option('queue', True)}.",
        )


def _same_goal(goal: GoalOptions, design: ModelDesign) -> bool:
    """With no floors, any goal is the same, unless another confidence is asked for."""
    floors, confidence = (goal.get("precision"), goal.get("recall")), goal.get("confidence") or 0.95
    if floors == (None, None):
        return confidence in (design.confidence, 0.95)
    return floors == (design.precision, design.recall) and confidence == design.confidence


def _settles(
    decision: "Decision", design: ModelDesign, threshold: float | None, goal: GoalOptions
) -> bool:
    """Whether an audit's verdict answers this question: the same one, or one that it implies."""
    same = _same_goal(goal, design)
    if threshold is None:
        return same
    if threshold != (decision.threshold if design.threshold is None else design.threshold):
        return False
    floors = ((goal.get("precision"), design.precision), (goal.get("recall"), design.recall))
    weaker = all((asked or 0) <= (shown or 0) for asked, shown in floors)
    sure = (goal.get("confidence") or 0.95) <= design.confidence
    return same or (decision.verdict is Verdict.MET and weaker and sure)


def _as_judge(
    connection: Connection, items: pl.DataFrame, model: Model, sides: tuple[str, str]
) -> pl.DataFrame:
    """A model's answers on these items, as text: one of the `sides`, or a score."""
    scores, answer = (
        pools.scores_of(connection, model.name).select("item", "score"),
        pl.col("score"),
    )
    if scores["score"].is_in([0.0, 1.0]).all():
        answer = answer.replace_strict([0.0, 1.0], sides, default=None)
    answers = scores.select("item", score=answer.cast(pl.String))
    return items.join(answers, "item", "left").with_columns(model=pl.lit(model.name))
