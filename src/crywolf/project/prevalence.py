"""A rate by people's standard in a project: its judged pool, its job, and its imported sample."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, TypedDict, cast

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.engines.engine import ITEM, POSITION
from crywolf.data.hashing import keyed_hash
from crywolf.data.judged.reading import read_judged
from crywolf.data.judged.systems import system_columns
from crywolf.data.roles import column_named, has_role, plain_name, words_of
from crywolf.data.scores import LabelReading, Reading, check_options
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import PrevalenceDesign
from crywolf.metrics.prevalence.results import Prevalence
from crywolf.project import audits, pools, samples
from crywolf.project.pools import WEIGHT, Model, R
from crywolf.project.runner import SAMPLE, Runner
from crywolf.project.settings import Settings
from crywolf.project.work import Plan, Work, contents
from crywolf.results import ClassNames
from crywolf.store import bulk, frames, rules
from crywolf.store.database import Database, Turn

_BREACH = "in breach", "within the rules"
"""The two classes of a job on all of a project's rules."""
_HIGHEST, _POOL = "highest score of any rule", "the project's items"
_ITEMS_SEARCHED = 200
_FOR_RATERS = re.compile(
    r"((user|model|llm|ai|bot|assistant|generated|actual|candidate) )?"
    r"(question|prompt|input|query|instruction|answer|response|output|completion|reply)( text)?"
)
"""The names of the fields that a card lays out as a question and its answer."""


class PrevalenceOptions(TypedDict, total=False):
    """The options of `cw.prevalence` that a project takes. None leaves the default."""

    by: str | Sequence[str] | None
    paired: str | None
    at_least: float | None
    at_most: float | None
    baseline: str | None
    most_drop: float | None
    most_rise: float | None
    width: float | None
    models: Sequence[str] | None
    threshold: float | None
    confidence: float | None


class AskingOptions(PrevalenceOptions, Reading, total=False):
    """With how to read a table that is added first."""


class PrevalenceWork(audits.ModelWork[PrevalenceDesign]):
    """Every item, with the fields that name its system and question, and what any model says."""

    design_type = PrevalenceDesign
    job_path = "prevalence:PrevalenceAudit"

    def outputs(self, connection: Connection) -> pl.DataFrame:
        design = self.plan.design
        named = [*(design.by or ()), *filter(None, [design.paired])]
        rows = bulk.read_items(connection, ["fields"] * bool(named)).sort("item")
        rows = pools.expanded(rows) if named else rows
        fields = (column_named([*rows.columns, "group"], name, _POOL) for name in named)
        rows = rows.select(name for name in dict.fromkeys(["item", *fields]) if name != "group")
        for name, scores in zip(design.models or (), self._scores(connection), strict=False):
            own = scores.rename({"score": name}).drop([WEIGHT] * (WEIGHT in rows), strict=False)
            rows = rows.join(own, "item", "left", maintain_order="left")
        if WEIGHT in rows or (weights := frames.read(connection, frames.WEIGHTS)) is None:
            return rows
        return rows.join(weights.rename({"weight": WEIGHT}), "item", "left", maintain_order="left")

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        return [self.sheet(self.pool)], {}

    def sheet(self, rows: pl.DataFrame) -> Sheet:
        columns = {"item": "item", **({} if self.plan.design.models else {"score": None})}
        return read_table(rows, columns=columns, name=_POOL)

    def cautioned(self, result: R) -> R:
        return Work.cautioned(self, result)

    def sample(self, model: Model) -> samples.Sample | None:
        """Its labels, each standing for its share of its system. None if any were reused."""
        draws, labels = self.job.draws, self.job.labels()
        drawn = [draw for draw in draws if draw.item in labels]
        if not drawn or any(draw.reused for draw in draws) or self.settings.rules:
            return None
        sizes = self.job.decision().slices["items"]
        rows = [
            (d.item, sizes[d.stratum], d.stratum, labels[d.item] in self.plan.positive)
            for d in drawn
        ]
        items = pl.DataFrame(rows, ["item", WEIGHT, "system", "lean"], orient="row").select(
            "item", pl.col(WEIGHT) / pl.len().over("system"), pl.col("lean").cast(pl.Int64) * 2 - 1
        )
        note = (
            f"This rests on the labels of {self.name}, which stops by what they show of the rate."
        )
        with self.database.reading() as connection:
            return samples.scored(connection, items, model, self.name, [note, *self.cautions()])

    def _scores(self, connection: Connection) -> list[pl.DataFrame]:
        return [pools.scores_of(connection, model.name) for model in self.plan.models]


class BreachWork(PrevalenceWork):
    """The share of items that break any of the rules, which its plan has in place of models."""

    def read(self, vote: str | None) -> object:
        """A card that breaks no rule and leaves one open says nothing."""
        verdicts = {} if vote is None else rules.verdicts_in(vote)
        said = {verdicts.get(rule.name) for rule in self.plan.models}
        return _BREACH[0] if True in said else None if None in said else _BREACH[1]

    def changes(self) -> list[str]:
        then, now = [rule.name for rule in self.plan.models], self.settings.rules
        others = [f"it is about {listing(then)}, and the project has {listing(now)}."]
        return [*others * ({*then} != {*now}), *super().changes()[1:]]

    def require_human(self, connection: Connection) -> None:
        for rule in self.plan.models:
            with rules.through(connection, rule.name):
                samples.require_human(connection, _models(connection, None))

    def _reusable(self, answers: pl.DataFrame) -> object:
        sides = {label: self.read(label) for label in answers["label"].unique()}
        side = pl.col("label").replace_strict(sides, return_dtype=pl.String)
        return super()._reusable(answers.with_columns(side))

    def _scores(self, connection: Connection) -> list[pl.DataFrame]:
        every = []
        for rule in self.plan.models:
            with rules.through(connection, rule.name):
                every += [pools.scores_of(connection, m.name) for m in _models(connection, None)]
        if not every:
            return []
        return [pl.concat(every, how="diagonal_relaxed").group_by("item").max()]


def _models(connection: Connection, names: Sequence[str] | None) -> tuple[Model, ...]:
    """By default, all that score whole items."""
    names = names or frames.names(connection, frames.SCORES)
    return tuple(pools.model_named(connection, name) for name in names)


def planned(database: Database, plan: Plan[PrevalenceDesign]) -> PrevalenceWork:
    """The work on the project as it is: on its one question, or else on all of its rules."""
    with database.reading() as connection:
        settings, design = Settings.read(connection), plan.design
        if settings.rules:
            if design.models:
                settings.require_one_question()
            models = tuple(map(Model, settings.rules))
            plan = replace(plan, models=models, positive=_BREACH[:1], negative=_BREACH[1:])
            work: PrevalenceWork = BreachWork(database, plan, contents([]))
            names = [_HIGHEST] * len(work._scores(connection))
        else:
            plan = replace(plan, models=_models(connection, design.models)).for_classes(settings)
            work = PrevalenceWork(database, plan, contents([]))
            taken = {*map(plain_name, [*(design.by or ()), design.paired or "", WEIGHT])}
            names = [m.name for m in plan.models]
            names = [f"the {n}" if has_role(n) or plain_name(n) in taken else n for n in names]
        work.plan = replace(work.plan, design=replace(design, models=names))
        work.gather(connection, {})
    return work


def begin(runner: Runner, plan: Plan[PrevalenceDesign], name: str | None) -> str:
    work = planned(runner.database, plan)
    work.build()  # Bad options are refused before any setting changes.
    _show_questions(runner.database, work)
    return runner.begin(audits.with_earlier_tries(runner, work), name)


def _show_questions(database: Database, work: PrevalenceWork) -> None:
    """Cards show an item's question and answer, and never its system or a judge's answer."""
    design, models = work.plan.design, work.plan.models
    judges = (name for model in models for name in (model.name, *model.roles.values()))
    hidden = {*map(plain_name, [*(design.by or ()), *judges])}
    with database.writing(Turn.LEAD) as connection:
        shown = Settings.whole(connection).show
        if told := [n for n in shown if plain_name(n) in hidden or "judge" in words_of(n)]:
            raise CrywolfError(
                f"The cards show {listing(told)}, which would tell raters the system or the "
                "judge's answer.",
                "Choose other fields with: crywolf settings --show A,B",
            )
        some = bulk.read_items(connection, ["fields"], work.pool["item"].head(_ITEMS_SEARCHED))
        fields = [name for name in pools.expanded(some).columns if plain_name(name) not in hidden]
        wanted = [name for name in fields if _FOR_RATERS.fullmatch(" ".join(words_of(name)))]
        if wanted and not shown:
            Settings.configure(connection, {"show": wanted})
            work.plan = work.plan.noting(f"The cards show the fields {listing(wanted)}.")


def design_of(project: "cw.Project", table: object, options: Mapping[str, Any]) -> PrevalenceDesign:
    """The design in a user's options. Those on reading are for a `table`, which is stored."""
    reading = {
        k: v for k, v in options.items() if k in Reading.__annotations__ and table is not None
    }
    design = PrevalenceDesign.of(
        {k: v for k, v in options.items() if k not in reading and k != "missing"}
    )
    return design if table is None else _added(project, table, design, cast(Reading, reading))


def _added(
    project: "cw.Project", source: object, design: PrevalenceDesign, reading: Reading
) -> PrevalenceDesign:
    """Store a table's items and its judges' answers, and give the design that names those judges.

    Where systems share ids, each item gets one of its own that does not give the system away.
    """
    reading = Reading(positive=project.settings.require_sides()) | reading
    judged = read_judged(
        source,
        check_options(reading, labelled=False),
        by=design.by or (),
        paired=design.paired,
        models=design.models,
        for_job=True,
    )
    scores, sheet = judged.scores, judged.table.head
    rows = scores.engine.collect(scores.frame).sort(POSITION)
    roles = {role: sheet.columns.get(role) for role in ("score", "model", "id", "text")}
    unwanted = {*judged.own_columns, *judged.judges, roles["score"], roles["model"]}
    fields = sheet.frame[rows[POSITION]].drop(filter(None, unwanted), strict=False)
    ids = rows[ITEM].cast(pl.String)
    tells = roles["id"] or (sheet.origin and len(judged.systems) > 1)
    if tells or "item" not in judged.inputs[0].roles:
        keys = (
            ids
            if tells
            else fields.select(pl.struct(pl.all()).struct.json_encode()).to_series() + ids
        )
        ids = pl.Series([f"{each:016x}" for each in keyed_hash(keys, seed=0, purpose="id")])
    else:
        fields = fields.drop({judged.inputs[0].roles["item"]} - {design.paired}, strict=False)
    named = {
        role: name
        for role, name in (reading.get("columns") or {}).items()
        if role in ("text", "group")
    }
    items = fields.rename({"item": "item of the table"}, strict=False).with_columns(item=ids)
    project.add_items(items, columns={"item": "item", **named})
    for name, span in scores.spans.items() if judged.judges else ():
        given = pl.DataFrame({"item": ids, "score": rows[span.column].replace(-float("inf"), None)})
        project.add_scores(given, model=name, missing="review")
    paired = design.paired or judged.inputs[0].roles.get("pair")
    paired = "item of the table" if paired == "item" else paired
    by = design.by or system_columns(sheet) or None
    return replace(design, models=judged.judges, paired=paired, by=by)


def found(runner: Runner, options: PrevalenceOptions, using: str | None) -> Prevalence:
    """The latest job's result, if it asks this; or else from the imported random sample."""
    design = PrevalenceDesign.of(options)
    asked = {name: getattr(design, name) for name, given in options.items() if given is not None}
    for job in runner.latest(PrevalenceWork, using):
        own = vars(job.plan.design) | {"models": tuple(each.name for each in job.plan.models)}
        if job.plan.rule == runner.database.rule and asked.items() <= own.items():
            result = runner.results(job.name)[0]
            assert isinstance(result, Prevalence)
            return result
    if using not in (None, SAMPLE):
        raise CrywolfError(
            f"{listing([using])} is no prevalence audit with these options.",
            f"Leave the options out, or start one with {option('ask', True)}.",
        )
    return _from_sample(planned(runner.database, Plan.of(design)))


def _from_sample(work: PrevalenceWork) -> Prevalence:
    with work.database.reading() as connection:
        rated, skipped = samples.imported_ratings(connection)
        if rated.height:
            work.require_human(connection)
        vouched = pools.all_marked(connection, pools.Mark.HUMAN, rated["item"])
    said = {label: work.read(label) for label in [*rated["label"].unique(), None]}
    codes = {
        label: "skip" if side is None else str(int(side in work.plan.positive))
        for label, side in said.items()
    }
    rows = pl.concat([rated, skipped.join(rated, "item", "anti")]).join(work.pool, "item", "semi")
    labels = rows.select("item", pl.col("label").replace_strict(codes, return_dtype=pl.String))
    pool = work.pool
    if rows["weight"].count():  # A sample with weights of its own stands for the pool by itself.
        weights = rows.group_by("item").agg(pl.col("weight").max().alias(WEIGHT))
        pool = pool.drop(WEIGHT, strict=False).join(weights, "item")
    options = {k: v for k, v in vars(work.plan.design).items() if k not in ("budget", "seed")}
    declared = LabelReading(random_sample=True, blank="unknown", human_labels=vouched)
    with samples.settled_on_import() if labels.height else nullcontext():
        result = cw.prevalence(
            work.sheet(pool), labels=labels if labels.height else None, **options, **declared
        )
    basis = "This rests on the labels of the random sample."
    if not labels.height:
        basis = "To have some items labelled, run the same command with --ask."
    names = ClassNames(" or ".join(work.plan.positive))
    return replace(result, names=names, notes=(*result.notes, *work.plan.notes, basis))
