"""The analyses, on a project. Each uses only labels whose drawing it can account for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import crywolf as cw
from crywolf.data import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools, samples
from crywolf.project.audit_sources import Asking
from crywolf.project.settings import Settings
from crywolf.project.sources import Job
from crywolf.project.study_source import StudySource
from crywolf.project.work import SAMPLE, Work
from crywolf.results import Verdict
from crywolf.results.words import score_text
from crywolf.store import bulk, frames
from crywolf.store.schema import Reason, ratings

_GOAL = ("precision", "recall")


class Analysing(Work):
    """`using` names the audit or study to rest on, or is "sample" for the labels that were
    imported as a random sample. By default it is the latest audit that asked the same question,
    then that sample, then the latest finished study. History and gold questions never count."""

    def threshold(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        confidence: float | None = None,
        model: str | None = None,
        using: str | None = None,
        **options: Any,
    ) -> Any:
        """The best threshold for a goal, as a `Decision`. With no goal, the latest audit's.

        Other `options` of `cw.threshold` need a sample or a study, and so do savings.
        """
        options = {name: value for name, value in options.items() if value is not None}
        goal = {"precision": precision, "recall": recall, "confidence": confidence}
        for job in self._audits(model, using):
            if job.options["threshold"] is None and _same_goal(goal, job) and not options:
                return self.results(job.name)[0]
        if precision is None and recall is None and any(j.kind == "study" for j in self.jobs()):
            raise CrywolfError(
                "There is no goal.",
                f"For the threshold that keeps the raters' standard, run: crywolf parity. Or give "
                f"{option('precision')}, {option('recall')} or both.",
            )
        return self._on_sample(
            cw.threshold, model, using, self._priced(goal | options), promise=True
        )

    def check(
        self,
        *,
        threshold: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
        confidence: float | None = None,
        model: str | None = None,
        using: str | None = None,
    ) -> Any:
        """Whether the model meets a goal at a threshold, as a `Decision`.

        With no options, the verdict of the latest audit that has a goal.
        """
        goal = {"precision": precision, "recall": recall, "confidence": confidence}
        for job in self._audits(model, using, ("audit", "span audit")):
            if not any(job.options[floor] for floor in _GOAL):
                continue
            decision: Any = self.results(job.name)[0]
            if _settles(decision, job, threshold, goal):
                return decision
        return self._on_sample(
            cw.check, model, using, {"threshold": threshold, **goal}, promise=True
        )

    def curve(
        self,
        *,
        at: float | None = None,
        confidence: float = 0.95,
        model: str | None = None,
        using: str | None = None,
        **options: Any,
    ) -> Any:
        """Precision and recall at every threshold, which takes a random sample or a study.

        With only an audit, its own estimates: at its threshold, or `at` another.
        """
        given = {"confidence": confidence, **options}
        pooled = any(job.kind == "pool audit" for job in self._named(using)[:1])
        if not any(options.values()) and (
            pooled or not self._sample(self._model(model, using), using, False)
        ):
            for job in self._audits(model, using):
                with self._source(job.name) as source:
                    found = cast(Asking, source).audit.estimate(at, costs=self.settings.costs)
                note = f"These are the estimates of {job.name}, whose labels give no whole curve."
                return replace(found, notes=(note, *found.notes))
        return self._on_sample(cw.curve, model, using, self._priced(given), promise=False)

    def parity(self, *, model: str | None = None, using: str | None = None, **options: Any) -> Any:
        """The model beside the raters, with the options of `cw.parity`.

        It rests on the latest study, or else on an imported random sample or blind study.
        """
        studies = [job for job in self._named(using) if job.kind == "study"]
        if studies:
            with self._source(studies[0].name) as study:
                assert isinstance(study, StudySource)
                return study.cautioned(study.parity(model, **options))
        with self._database.reading() as connection:
            model = pools.model_named(connection, model)
            rated = samples.imported_overlap(connection) if using in (None, SAMPLE) else None
            if rated is None:
                raise CrywolfError(
                    "Parity needs several ratings of each item in a random sample.",
                    "Collect them with: crywolf study. If you have them, add them with: crywolf "
                    "add ratings FILE --random-sample",
                )
            scores = pools.scores_of(connection, model).join(rated, "item", "semi").sort("item")
            settings = Settings.read(connection)
        usual: dict[str, Any] = {
            "positive": settings.positive or None,
            "costs": settings.costs,
            "missing": "review",
        }
        return cw.parity(
            read_table(scores, name=f"the scores of {model}"),
            read_table(rated, name="the imported ratings"),
            **(usual | {name: value for name, value in options.items() if value is not None}),
        )

    def assess_raters(self, *, using: str | None = None, **options: Any) -> Any:
        """Agreement and consensus over every live rating, or those of one job.

        The options are those of `cw.assess_raters`.
        """
        where: list[Any] = [bulk.LIVE, ratings.c.label.is_not(None)]
        if using == SAMPLE:
            where.append(ratings.c.reason == Reason.SAMPLE.value)
        elif using is not None:
            where.append(ratings.c.job == self._named(using)[0].id)
        with self._database.reading() as connection:
            rows = pools.with_groups(connection, bulk.read_ratings(connection, ["label"], *where))
            gold = frames.read(connection, frames.GOLD)
        if options.get("gold") is None and gold is not None and gold.join(rows, "item").height:
            options["gold"] = gold
        found = cw.assess_raters(read_table(rows, name=using or "the project"), **options)
        note = "These figures describe the items that were rated, which may not be typical of all."
        return found if using == SAMPLE else replace(found, notes=(*found.notes, note))

    def _priced(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"costs": options.get("costs") or self.settings.costs}

    def _named(self, using: str | None) -> Sequence[Job]:
        """The jobs that `using` allows, the latest first."""
        if using is None:
            return self.jobs()[::-1]
        with self._database.reading() as connection:
            return [] if using == SAMPLE else [self._job(connection, using)]

    def _model(self, model: str | None, using: str | None) -> str:
        named = None if using is None else next(iter(self._named(using)), None)
        with self._database.reading() as connection:
            return pools.model_named(
                connection, model or (named.options["model"] if named else None)
            )

    def _audits(
        self, model: str | None, using: str | None, kinds: Sequence[str] = ("audit",)
    ) -> Iterator[Job]:
        """The audits of this model's present scores, or of its pool."""
        for job in self._named(using):
            if job.kind == "pool audit" and model in (None, job.options["model"]):
                yield job
            elif job.kind in kinds and job.options["model"] == self._model(model, using):
                with self._source(job.name) as source:
                    stale = cast(Asking, source).changes()
                if not stale:
                    yield job

    def _on_sample(
        self,
        analysis: Callable[..., Any],
        model: str | None,
        using: str | None,
        options: dict[str, Any],
        *,
        promise: bool,
    ) -> Any:
        sample = self._required_sample(self._model(model, using), using, options, promise=promise)
        options["confidence"] = options["confidence"] or 0.95
        found = analysis(
            sample.sheet, positive=sample.positive, missing="review", human_labels=True, **options
        )
        return replace(found, notes=(*found.notes, *sample.notes))

    def _required_sample(
        self, model: str, using: str | None, options: dict[str, Any], *, promise: bool = True
    ) -> samples.Sample:
        sample = self._sample(model, using, promise)
        if sample is None:
            raise _no_evidence(model, self._named(using), options)
        return sample

    def _sample(self, model: str, using: str | None, promise: bool) -> samples.Sample | None:
        """A promise needs a sample of fixed size, so a study must be finished or stopped."""
        with self._database.reading() as connection:
            if using in (None, SAMPLE) and bulk.count(connection, ratings, *samples.IN_SAMPLE):
                return samples.imported_sample(connection, model)
        for job in self._named(using):
            if job.kind != "study":
                continue
            with self._source(job.name) as study, self._database.reading() as connection:
                assert isinstance(study, StudySource)
                if (study.over or not promise) and study.sampled().height:
                    return samples.study_sample(connection, study, model)
        return None


def _same_goal(goal: dict[str, Any], job: Job) -> bool:
    floors = [goal[name] for name in _GOAL]
    asked = [job.options[name] for name in _GOAL]
    sure = (goal["confidence"] or 0.95) == job.options["confidence"]
    return (floors == asked and sure) or (
        floors == [None, None] and (sure or goal["confidence"] in (None, 0.95))
    )


def _settles(decision: Any, job: Job, threshold: float | None, goal: dict[str, Any]) -> bool:
    """Whether an audit's verdict answers this question: the same one, or one that it implies."""
    fixed, same = job.options["threshold"], _same_goal(goal, job)
    if threshold is None:
        return same
    if threshold != (decision.threshold if fixed is None else fixed):
        return False
    weaker = all((goal[name] or 0) <= (job.options[name] or 0) for name in _GOAL)
    sure = (goal["confidence"] or 0.95) <= job.options["confidence"]
    return same or (decision.verdict is Verdict.MET and weaker and sure)


def _no_evidence(model: str, jobs: Sequence[Job], options: dict[str, Any]) -> CrywolfError:
    flags = "".join(
        f" --{name} {score_text(value)}"
        for name, value in options.items()
        if value is not None and name in ("threshold", *_GOAL)
    )
    others = (
        f" The labels of {listing([job.name for job in jobs])} were drawn for another question or "
        "other scores, or are not all in."
        if jobs
        else ""
    )
    return CrywolfError(
        f"The project has no random sample to answer this for {listing([model])}. Past decisions "
        f"and gold labels are not one.{others}",
        f"Run: crywolf audit{flags or ' --precision 0.9'}. It reuses the labels that it can. Or "
        f"add labels that you drew at random with {option('random_sample')}.",
    )
