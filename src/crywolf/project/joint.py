"""Jobs on all of a project's rules at once, and the audit of each class that a model picks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, cast

import polars as pl
from sqlalchemy import Connection

from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import ClassAuditDesign, Design, RulesAuditDesign, RulesStudyDesign
from crywolf.project import picks, pools, study
from crywolf.project.audits import AuditOptions, AuditWork, ModelWork, with_earlier_tries
from crywolf.project.pools import R
from crywolf.project.runner import SAMPLE, Runner
from crywolf.project.settings import Settings
from crywolf.project.study import HistoryStudyWork
from crywolf.project.work import FIRST_TASKS, Ballot, D, JobWork, Plan, Task, Work, contents
from crywolf.results import Result
from crywolf.store import frames, rules

if TYPE_CHECKING:
    from crywolf.jobs.joint.job import JointJob
    from crywolf.metrics.accept import Accepted
    from crywolf.metrics.rules import Rules
    from crywolf.raters.rerating import HistorySize

_ANOTHER = "(another class)"
"""Stands for any class that the project gained after the audit began."""


class _Ahead(JobWork[D]):
    def more(self, number: int) -> list[Task]:
        """A batch is filled, although the job would rather wait for answers."""
        tasks = super().more(number)
        while number > 2 * FIRST_TASKS and (lacking := number - len(tasks)) > 0:
            if not (further := super().more(lacking)):
                break
            tasks += further
        return tasks


class RulesWork(ModelWork[D]):
    """Its pool has a row for each `rule` and item. Each rule's view is a work of `part_type`."""

    part_type: ClassVar[type[ModelWork[Any]]]

    @cached_property
    def views(self) -> dict[str, ModelWork[Any]]:
        return {
            rule: self.part_type(
                self.database.through(rule),
                self.plan.on(rule),
                self.pool.filter(rule=rule).drop("rule"),
                self.name,
            )
            for rule in self.plan.rules
        }

    def through(self, rule: str | None) -> Work[Any]:
        if rule is None or not self.plan.splits_by_rule:
            return self
        view = self.views[rule]
        view.job, view.stopped = cast("JointJob[Any, Any]", self.job).part(rule), self.stopped
        view.ballots = {item: ballot.through(rule) for item, ballot in self.ballots.items()}
        return view

    def outputs(self, connection: Connection) -> pl.DataFrame:
        return self.pool

    def known(self) -> object:
        found = {rule: view.known() for rule, view in self.views.items()}
        labels = [
            own.select("item", rule=pl.lit(rule), label=pl.col("label") == rule)
            for rule, own in found.items()
            if isinstance(own, pl.DataFrame)
        ]
        return pl.concat(labels) if labels else None

    def read(self, vote: str | None) -> object:
        return vote and {rule: rules.verdicts_in(vote).get(rule) for rule in self.plan.rules}

    def changes(self) -> list[str]:
        return [f"for {listing([r])}, {c}" for r, v in self.views.items() for c in v.changes()]

    def cautioned(self, result: R) -> R:
        return Work.cautioned(self, result)

    def _said(self, ballot: Ballot) -> list[str | None]:
        """A ruling holds only for the rules on which the raters differ."""
        if ballot.ruling is None:
            return super()._said(ballot)
        labels = {rule: ballot.through(rule).label for rule in self.plan.rules}
        return [rules.label_of({r: label == r for r, label in labels.items() if label})]

    def _credited(self, result: R, rule: str) -> R:
        """With the columns that the rule's scores were imported from."""
        found = pools.credited(result, self.plan.on(rule).models, self.name)
        return replace(found, notes=result.notes)


class RulesAuditWork(_Ahead[RulesAuditDesign], RulesWork[RulesAuditDesign]):
    """A threshold for each rule, or for each slice of each."""

    design_type, job_path = RulesAuditDesign, "joint.audit:RulesAudit"
    part_type, part_kind = AuditWork, "audit"

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        return [read_table(self.pool, name="the rules' pool")], {"missing": "review"}

    def results(self) -> Iterator[Result]:
        found: Rules = self.job.decision()
        decisions = {
            rule: {name: self._credited(each, rule) for name, each in own.items()}
            if isinstance(own, Mapping)
            else self._credited(own, rule)
            for rule, own in ((rule, found.decisions[rule]) for rule in self.plan.rules)
        }
        found = replace(found, decisions=decisions, columns={})
        accounts = {part.rule: part.decision.inputs[0] for part in found.parts}
        yield replace(found, inputs=tuple(accounts.values()))

    def answers(self, options: Mapping[str, Any], model: str | None) -> bool:
        """Whether it is up to date, and sought what `rules` is asked with these options."""
        asked = {name: value for name, value in options.items() if value}
        design, names = self.plan.design, {each.name.lower() for each in self.plan.models}
        if asked.get("confidence") == 0.95 and not {"precision", "recall"} & {*asked}:
            del asked["confidence"]
        if {"precision", "recall"} & {*asked}:
            asked = {"each": None, **asked, **_spelt(self.settings, asked)}
        is_same = all(getattr(design, name, None) == value for name, value in asked.items())
        return is_same and (model is None or names == {model.lower()}) and not self.changes()


class RulesStudyWork(RulesWork[Any], HistoryStudyWork):
    """Its pool has one past decision on each item and rule."""

    design_type, job_path = RulesStudyDesign, "joint.study:RulesStudy"
    part_type, part_kind = HistoryStudyWork, "history study"

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        rows = self.pool.drop("rater").with_columns(label=pl.col("label") == pl.col("rule"))
        return [read_table(rows, name="the history")], {"missing": "review"}

    def absorb(self, ballots: Mapping[str, Ballot]) -> None:
        """Where an item's rules had different raters, none of them is heard on their own."""

        def blind(item: str, rater: str, vote: str | None) -> str | None:
            own = self._rules_decided.get((item, rater), ())
            verdicts = rules.verdicts_in(vote) if vote else {}
            return vote and rules.label_of({r: v for r, v in verdicts.items() if r not in own})

        super().absorb(
            {
                item: replace(b, votes={r: blind(item, r, vote) for r, vote in b.votes.items()})
                for item, b in ballots.items()
            }
        )

    def results(self) -> Iterator[Result]:
        found: Any = self.job.result(costs=self.settings.costs)
        parts = (replace(p, result=self._credited(p.result, p.rule)) for p in found.parts)
        yield replace(
            found, parts=tuple(sorted(parts, key=lambda p: self.plan.rules.index(p.rule)))
        )

    def size(self) -> "HistorySize":
        self.build()
        found = self.job.size()
        return replace(found, inputs=(), notes=(*found.notes, *self.plan.notes))

    @cached_property
    def _rules_decided(self) -> dict[tuple[str, str], list[str]]:
        shared = self.pool.filter(pl.col("rater").n_unique().over("item") > 1)
        own = shared.group_by("item", "rater").agg("rule")
        return {(item, rater): decided for item, rater, decided in own.iter_rows()}


class ClassAuditWork(_Ahead[ClassAuditDesign], ModelWork[ClassAuditDesign]):
    """A threshold for each class that a model picks. Raters give the true class."""

    design_type, job_path = ClassAuditDesign, "joint.classes:ClassAudit"

    def outputs(self, connection: Connection) -> pl.DataFrame:
        return picks.Picked.read(connection, self.plan.models[0].name).rows

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        sheet = self._sheet(self.pool, self.plan.models[0])
        return [sheet], {"missing": "review", "classes": (*self._classes, _ANOTHER)}

    def require_human(self, connection: Connection) -> None:
        picks.require_human(connection, self.pool)

    def read(self, vote: str | None) -> object:
        return vote if vote is None or vote in self._classes else _ANOTHER

    def results(self) -> Iterator[Result]:
        found: Accepted = self.job.decision()
        with self.database.reading() as connection:
            picked = picks.Picked.read(connection, self.plan.models[0].name)
        yield picked.credited(found)

    @cached_property
    def _classes(self) -> tuple[str, ...]:
        return self.settings.classes


def _spelt(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    """Both floors by rule, with each rule spelt as in the project."""
    given = {name: options.get(name) for name in ("precision", "recall")}
    floors = {n: f if f is None or isinstance(f, Mapping) else {"*": f} for n, f in given.items()}
    return {
        name: own and {r if r == "*" else settings.rule_named(r): f for r, f in own.items()}
        for name, own in floors.items()
    }


def _scored(runner: Runner, wanted: Sequence[str]) -> list[str]:
    """The rules that have scores, or else the first, whose own error says what to add."""
    with runner.database.reading() as connection:
        found = []
        for rule in wanted:
            with rules.through(connection, rule):
                found += [rule] * bool(frames.names(connection, frames.SCORES))
    return found or [*wanted[:1]]


def _joined(
    plan: Plan[D], views: Mapping[str, Work[Any]], every: Sequence[str], why: str
) -> tuple[Plan[D], pl.DataFrame]:
    """The plan and the pool of a job on all these rules."""
    models = tuple(view.plan.models[0] for view in views.values())
    if len({model.negated for model in models}) > 1:
        raise CrywolfError(
            "Low scores mean positive for only some of these rules, which no one policy can say.",
            f"Take the rules of one kind at a time, or one with {option('rule')}.",
        )
    idle = [rule for rule in every if rule not in views]
    notes = [f"Left out, since they have no {why}: {listing(idle)}."] * bool(idle)
    notes += dict.fromkeys(note for view in views.values() for note in view.plan.notes)
    rows = (view.pool.with_columns(rule=pl.lit(rule)) for rule, view in views.items())
    plan = replace(plan.noting(*notes), models=models, rules=tuple(views))
    return plan, pl.concat(rows, how="diagonal_relaxed")


def design_for(runner: Runner, options: Mapping[str, object], per_class: bool) -> Design | None:
    """That of one audit of each class, of the rules or of a rule's slices, if one is asked for."""
    if per_class or options.get("accuracy"):
        return ClassAuditDesign.of(options)
    given = {name for name, value in options.items() if value is not None and value is not False}
    is_for_all = runner.settings.rules and given <= {f.name for f in fields(RulesAuditDesign)}
    if "each" in given:
        is_for_all = bool(runner.through(None).settings.rules)
    return RulesAuditDesign.of(options) if is_for_all else None


def for_one(runner: Runner, options: AuditOptions) -> AuditOptions:
    """With floors that were given by rule as those of the runner's one question."""
    own: Any = {**options}
    for name, floors in _spelt(runner.through(None).settings, options).items():
        if floors and (others := floors.keys() - {"*", runner.database.rule}):
            raise CrywolfError(
                f"An audit of one rule has no use for a floor on {listing(sorted(others))}.",
                f"Leave out that floor, or {option('rule')}.",
            )
        own[name] = floors and floors.get(runner.database.rule, floors.get("*"))
    return cast("AuditOptions", own)


def begin_audit(runner: Runner, plan: Plan[Any], model: str | None, name: str | None) -> str:
    """An audit of each class, or of the rules."""
    work: ModelWork[Any]
    if isinstance(plan.design, ClassAuditDesign):
        with runner.database.reading() as connection:
            plan = replace(plan, models=(pools.model_named(connection, model),))
            work = ClassAuditWork(runner.database, plan, contents([]))
            work.gather(connection, {})
    else:
        work = _audit_work(runner, plan, model)
    whole = runner.through(work.plan.rule)
    return whole.begin(with_earlier_tries(whole, work), name)


def _audit_work(runner: Runner, plan: Plan[RulesAuditDesign], model: str | None) -> RulesAuditWork:
    """For every rule that the runner sees, if it has a floor and scores."""
    floors: Any = {name: getattr(plan.design, name) for name in ("precision", "recall")}
    if only := runner.database.rule:
        floors = {name: each and {only: each} for name, each in for_one(runner, floors).items()}
    runner = runner.through(None)
    settings, views = runner.settings, {}
    design = replace(plan.design, **_spelt(settings, floors))
    named = {*cast("Any", design.precision or ()), *cast("Any", design.recall or ())}
    scored = _scored(runner, settings.rules) if "*" in named else []
    for rule in (rule for rule in settings.rules if rule in named or rule in scored):
        database = runner.database.through(rule)
        with database.reading() as connection:
            own: Any = replace(plan, models=(pools.model_named(connection, model),))
            views[rule] = view = AuditWork(database, own, contents([]))
            view.gather(connection, {})
    plan, pool = _joined(replace(plan, design=design), views, settings.rules, "floor or no scores")
    if design.each is not None:
        pool = with_field(runner, pool, design.each)
    return RulesAuditWork(runner.database, plan, pool)


def with_field(runner: Runner, pool: pl.DataFrame, name: str) -> pl.DataFrame:
    """With a field of the items, under this spelling of its name."""
    with runner.database.reading() as connection:
        return pool.hstack(pools.fields_of(connection, pool["item"], [name], pool.columns))


def study_work(
    runner: Runner, plan: Plan[Any], raters: Sequence[str] | None, model: str | None
) -> RulesStudyWork:
    """A study of every rule that has scores and past decisions."""
    views, errors, every = {}, [], runner.settings.rules
    for rule in _scored(runner, every):
        database = runner.database.through(rule)
        try:
            history = study.History.read(database, raters, model)
        except CrywolfError as error:
            errors.append(error)
        else:
            views[rule] = HistoryStudyWork.of(database, history, plan)
    if not views:
        raise errors[0]
    plan, pool = _joined(plan, views, every, "scored past decisions of these raters")
    return RulesStudyWork(runner.database, study.with_team(plan, pool["rater"].n_unique()), pool)


def accepted(
    runner: Runner, model: str | None, using: str | None, options: picks.AcceptOptions
) -> "Accepted":
    """From the latest audit of each class that sought the same, or else the random sample."""
    asked = {name: value for name, value in options.items() if name != "per_class" and value}
    for job in runner.latest(ClassAuditWork, using):
        is_same = all(getattr(job.plan.design, name) == value for name, value in asked.items())
        is_wanted = options.get("per_class") or using or not {"accuracy"} & {*asked}
        if (
            is_same
            and is_wanted
            and str(model or job.plan.model).lower() == str(job.plan.model).lower()
        ):
            with runner.opened(job.name) as work:
                if not work.changes():
                    return cast("Accepted", runner.results(job.name)[0])
    if using not in (None, SAMPLE):
        raise CrywolfError(
            f"The labels of {listing([using])} were drawn for another question or other scores.",
            f"Leave out {option('using')}, or the options that it did not have.",
        )
    with runner.database.reading() as connection:
        return picks.accept(connection, model, options)
