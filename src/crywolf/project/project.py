"""`Project`: everything that the commands and the labelling page do."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.offsets import Span
from crywolf.data.roles import Columns
from crywolf.data.scores import Blank, LabelReading, Missing, Reading
from crywolf.data.series import takes_series
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import (
    RulesStudyDesign,
    SearchDesign,
    StudyDesign,
)
from crywolf.project import (
    adding,
    analyses,
    audits,
    cards,
    exporting,
    items,
    joint,
    pools,
    prevalence,
    ratings,
    references,
    rules,
    samples,
    scores,
    search,
    second_looks,
    status,
    study,
)
from crywolf.project import decisions as sheets
from crywolf.project.analyses import (
    BandOptions,
    Evidence,
    GoalOptions,
    JudgeOptions,
    PriceOptions,
    RankOptions,
    RaterOptions,
    SliceOptions,
    ThresholdOptions,
    WatchOptions,
)
from crywolf.project.audits import AuditOptions
from crywolf.project.cards import MOST_CARDS, Answered, Card, Progress, Visitor, name_of
from crywolf.project.features import project_features, rated_features
from crywolf.project.flags import Flagged
from crywolf.project.items import Imported
from crywolf.project.picks import AcceptOptions
from crywolf.project.prevalence import AskingOptions, PrevalenceOptions
from crywolf.project.rules import RuleOptions
from crywolf.project.runner import Record, Runner, named
from crywolf.project.samples import ParityOptions
from crywolf.project.search import SearchOptions
from crywolf.project.second_looks import HiddenOptions
from crywolf.project.settings import Changes, Settings
from crywolf.project.sharing import share
from crywolf.project.status import Status, Team
from crywolf.project.stock import Stock
from crywolf.project.study import StudyOptions
from crywolf.project.work import Plan
from crywolf.results import Result
from crywolf.store import bulk, frames, jobs, people, queue
from crywolf.store.database import Database, Location, Turn, location_or_default
from crywolf.store.rules import classes_of
from crywolf.store.schema import Outcome, tasks

if TYPE_CHECKING:
    from crywolf.data.features import Features
    from crywolf.jobs.advice import Advice
    from crywolf.jobs.mask import Masked
    from crywolf.jobs.split import Split
    from crywolf.learn.classes.result import NewClasses
    from crywolf.learn.hidden import HiddenPositives
    from crywolf.learn.suspects import Suspects
    from crywolf.metrics.accept import Accepted
    from crywolf.metrics.band import Band
    from crywolf.metrics.curve import Curve
    from crywolf.metrics.decision import Decision
    from crywolf.metrics.policy import Policy
    from crywolf.metrics.prevalence.results import Prevalence
    from crywolf.metrics.promises import PolicyCheck
    from crywolf.metrics.rank import Ranking
    from crywolf.metrics.rules import Rules
    from crywolf.metrics.slices import Slices, Watch
    from crywolf.raters.assessment import Assessment
    from crywolf.raters.breakdown import Breakdown
    from crywolf.raters.judges import Judges
    from crywolf.raters.rerating import HistorySize
    from crywolf.raters.study import StudySize
    from crywolf.raters.takeover import Handover
    from crywolf.tables.exports import Written


class ClassOptions(TypedDict, total=False):
    n_classes: int | None
    confidence: float
    seed: int


class Project:
    """Items, scores, ratings, audits and studies, in a SQLite file or a PostgreSQL database.

    Get one from `Project.create` or `Project.open`; `Project.start` makes one from a sheet of past
    decisions. Threads may share it, and any number of processes may have the same project open.
    Bad input raises `CrywolfError`. Its subclass `StoreError` means that the database failed, and
    that the same call is worth repeating.

    - Fill it: `add_decisions`, `add_items`, `add_scores`, `add_ratings`, `add_gold`, `add_split`,
      `configure`. A `source` is a path or a table, and `columns` names its columns by role. Rows
      that contradict the project are an error, unless `replace` says that they correct it.
    - Plan the labelling: `split`, `audit`, `prevalence_audit`, `study_size`, `study`, `search`,
      `adjudicate`, `stop`, `resume`, `stock`, `deciders`.
      Asking for a job that the project has carries on with that one. A `job` is a name
      such as "audit-1"; by default the latest.
    - Let people in: `invite`, `invite_lead`, `revoke`, `revoke_lead`, `identify`, `secret`.
    - Label: `claim`, `card`, `answer`, `undo`, `release`, `recent`, `progress`, `settings`, with
      `refill` in the background. Or use another tool: `export_batch`, `take_back`.
    - Read the answer: `status`, `next_step`, `team`, `flagged`, `results`, `advice`, `policy`,
      `report`, `report_html`, `threshold`, `rules`, `accept`, `check`, `curve`,
      `parity`, `assess_raters`, `rank`, `band`, `slices`, `watch`,
      `export`, `copy`, `masked`, `redefine_classes`. `using` names the audit or study to rest on,
      or is "sample" for the labels that were imported as a random sample.
    - Repair labels: `suspects`, `second_look`, `hidden_positives`, `check_hidden`, `features`.

    In a project of several rules, `rule` says which one a call is about; see `through`. An
    import without it reads a column `rule`, a column for each rule, or lists of the rules broken.

    `on_progress(what, done, total)` is called during long work; a total of None is unknown.

    >>> with cw.Project.create("example.db", classes=["spam", "ok"], positive="spam") as project:
    ...     _ = project.add_scores({"a": 0.9, "b": 0.7, "c": 0.1})
    ...     project.audit(threshold=0.5)
    'audit-1'
    """

    def __init__(self, database: Database) -> None:
        self._database, self._runner = database, Runner(database)
        self._rater_ids: dict[str, int] = {}
        self.on_progress: items.Progress = lambda what, done, total: None

    @classmethod
    def open(cls, location: Location | None = None) -> Self:
        """Open a project's file or PostgreSQL URL: by default $CRYWOLF_PROJECT, or crywolf.db."""
        return cls(Database.open(location_or_default(location)))

    @classmethod
    def create(cls, location: Location | None = None, **settings: Unpack[Changes]) -> Self:
        """Start a project, with any of the `Settings`, such as `classes` and `positive`."""
        checked = Settings().changed(**settings)
        return cls(Database.create(location_or_default(location), checked.write))

    @classmethod
    def start(
        cls,
        decisions: object,
        location: Location | None = None,
        *,
        columns: Columns | None = None,
        lower_is_positive: bool = False,
        encoding: str | None = None,
        **settings: Unpack[Changes],
    ) -> Imported:
        """`create` and `add_decisions`, both or neither. Then `open` the project."""
        reading = Reading(columns=columns, lower_is_positive=lower_is_positive, encoding=encoding)
        chosen = Settings().changed(**settings)
        return sheets.start(location_or_default(location), decisions, reading, chosen)

    @property
    def location(self) -> str:
        """The file or URL, without any password."""
        return self._database.name

    @property
    def settings(self) -> Settings:
        """The classes, the guidelines and the other settings, as they are now."""
        with self._database.glancing() as connection:
            return Settings.whole(connection)

    def through(self, rule: str | None) -> Self:
        """The project as one of its rules sees it: a yes-or-no question with its own scores.

        Every method of the view is about that rule, as if given `rule=`. Its classes are the rule
        and its opposite. Raters still answer all the rules on each card. None changes nothing.

        >>> with cw.Project.create("rules.db", rules=["spam", "hate"]) as project:
        ...     _ = project.through("hate").add_scores({"a": 0.9, "b": 0.7, "c": 0.1})
        ...     project.status(rule="hate").classes
        ('hate', 'not hate')
        """
        if rule is None:
            return self
        view = copy(self)
        view._runner = self._runner.through(self.settings.rule_named(rule))
        view._database = view._runner.database
        return view

    def close(self) -> None:
        """Let go of the database."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Project at {self.location}>"

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()

    def configure(self, **changes: Unpack[Changes]) -> Settings:
        """Change some `Settings`. A class or rule in use can be neither removed nor respelt."""
        with self._database.writing(Turn.LEAD) as connection:
            return Settings.configure(connection, changes)

    # Imports. Each is stored whole or not at all, and repeating one changes nothing.

    @takes_series
    def add_decisions(
        self,
        source: object,
        *,
        model: str | None = None,
        columns: Columns | None = None,
        lower_is_positive: bool = False,
        encoding: str | None = None,
        replace: bool = False,
        rule: str | None = None,
    ) -> Imported:
        """Add the items, ratings and scores of one sheet with a row for each past decision.

        It needs an `item`, a `rater` and a `label`, and may have a `text` and a `score`. Where its
        column names do not say which is which, the error suggests them. An item with no score
        stays with the raters, and one with no label is not yet decided.
        """
        database = self.through(rule)._database
        self.on_progress("Reading decisions", 0, None)
        reading = Reading(
            columns=columns, model=model, lower_is_positive=lower_is_positive, encoding=encoding
        )
        return sheets.add_decisions(database, source, reading, replace, self.on_progress)

    @takes_series
    def add_items(
        self,
        source: object,
        *,
        columns: Columns | None = None,
        encoding: str | None = None,
        replace: bool = False,
    ) -> Imported:
        """Add items: an id, and any of `text`, `image` and `group`. Other columns become fields.

        Raters see no field unless the setting `show` names it. Of another tool's export, only the
        ids, texts and groups are kept. An export of references needs no ids: each paper is added
        once, with any earlier screening decisions, under its PMID or an id such as "scopus-1".
        Adding an item again fills in its blanks. A NUL in a text is stored as U+FFFD.
        """
        reading = Reading(columns=columns, encoding=encoding)
        return adding.add_items(self._database, source, reading, replace, self.on_progress)

    @takes_series
    def add_scores(
        self,
        source: object,
        *,
        model: str | None = None,
        columns: Columns | None = None,
        missing: Missing = "error",
        lower_is_positive: bool = False,
        encoding: str | None = None,
        extract: bool | str | None = None,
        utf16: bool = False,
        replace: bool = False,
        rule: str | None = None,
    ) -> Imported:
        """Add a model's scores, or its spans if the table has `start` and `end` columns.

        `model` names it, or picks one from a table of several. A running audit keeps the scores
        that it began with. `utf16` says that the spans' offsets count UTF-16 units.
        """
        self.on_progress("Reading scores", 0, None)
        reading = Reading(model=model, columns=columns, missing=missing, encoding=encoding)
        reading |= Reading(lower_is_positive=lower_is_positive, extract=extract)
        return scores.add_scores(self.through(rule)._database, source, reading, utf16, replace)

    @takes_series
    def add_ratings(
        self,
        source: object,
        *,
        random_sample: bool = False,
        random_rows: str | None = None,
        queue: bool = False,
        blank: Blank | None = None,
        human_labels: bool = False,
        job: str | None = None,
        rater: str | None = None,
        raters: Sequence[str] | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        replace: bool = False,
        rule: str | None = None,
    ) -> Imported:
        """Add ratings from a table, a sheet with a column per rater, or another tool's export.

        `source` may be a folder or a glob of such files.

        They are history, which no threshold rests on, unless you vouch that they are of a
        `random_sample` of the items, or they answer the tasks of a `job`. Answers to a batch find
        their job themselves. `rater` gave those that name nobody; `raters` names a sheet's columns.
        The labels of a `queue` count beside a random sample, each for its own item. `random_rows`
        marks the random ones in a file of both; it, `blank` and `human_labels` are as in
        `cw.threshold`.
        """
        self.on_progress("Reading ratings", 0, None)
        reading = LabelReading(columns=columns, encoding=encoding, blank=blank)
        reading |= LabelReading(random_sample=random_sample, human_labels=human_labels)
        reading |= LabelReading(random_rows=random_rows)
        whose = ratings.Whose(rater, raters, job, queue)
        return ratings.add_ratings(
            self.through(rule)._database, source, reading, whose, replace, self.on_progress
        )

    @takes_series
    def add_gold(
        self,
        source: object,
        *,
        columns: Columns | None = None,
        encoding: str | None = None,
        replace: bool = False,
        rule: str | None = None,
    ) -> Imported:
        """Add items' true labels, from which a study draws its gold questions."""
        reading = Reading(columns=columns, encoding=encoding)
        return ratings.add_gold(self.through(rule)._database, source, reading, replace)

    @takes_series
    def add_split(
        self,
        source: object,
        *,
        columns: Columns | None = None,
        encoding: str | None = None,
        replace: bool = False,
    ) -> Imported:
        """Add a split that you made yourself: each item's `side`, train or test.

        It may not cut a group or a thread, whichever import brought those.
        """
        reading = Reading(columns=columns, encoding=encoding)
        return scores.add_split(self._database, source, reading, replace)

    # Planning the labelling.

    @takes_series
    def split(
        self,
        *,
        test: float | None = None,
        group: str | None = None,
        parent: str | None = None,
        seed: int | None = None,
        replace: bool = False,
    ) -> Split:
        """Set aside a test side, as `cw.split` does. Audits and studies then use only that side.

        Splitting again places new items by the same rule, and moves none. `replace` starts afresh.
        A thread that is cut, because the split went by another field, is left out.
        """
        self.on_progress("Splitting", 0, None)
        rule = analyses.given(
            cw.split, {"test": test, "group": group, "parent": parent, "seed": seed}
        )
        with self._database.writing(Turn.LEAD) as connection:
            return pools.split(connection, rule, replace)

    def audit(
        self,
        pool: str | os.PathLike[str] | None = None,
        *,
        model: str | None = None,
        likely: str | Mapping[str, str | re.Pattern[str]] | None = None,
        against: str | None = None,
        against_threshold: float | None = None,
        overlap: int = 1,
        rate_again: float = 0,
        adjudicator: str | None = None,
        reuse: bool | Literal["all"] = True,
        columns: Columns | None = None,
        name: str | None = None,
        rule: str | None = None,
        per_class: bool = False,
        **options: Unpack[AuditOptions],
    ) -> str:
        """Start an audit of a model on the test side, queue its first tasks, and return its name.

        A model that marks spans gets span tasks. In a project of rules with no `rule`, one audit
        finds every rule's threshold.

        Args:
            precision, recall, threshold, confidence, budget, seed: As in `Audit`.
            each, together: As in `RulesAudit`, whose floors may be given by rule.
            per_class, accuracy: Audit each class that the model picks, as `ClassAudit` does.
            only_precision, none_below, likely: As in `Audit` too. `likely` may name another model.
            pool, columns: Parquet or CSV files, or a Spark table, to audit in place of the
                project's scores; and their columns by role. Only the drawn items are stored.
            stage: When a span counts as right for a verdict, as in `Extraction`.
            against, against_threshold: A second model to compare with, and its threshold.
            by, measure_all, most_missed: As in `Comparison`.
            overlap: How many raters answer each item.
            rate_again: A random share of the items for a panel to rate, as in `Audit.rate_again`.
                The earliest standing answer is the single rater's, and an adjudicator is the third.
            adjudicator: The rater who settles the items on which they differ.
            reuse: Whether the project's blind labels are `known`, and so free. With "all", so are
                past decisions, as from queues and appeals, if the score did not sway them.
        """
        self.on_progress("Planning the audit", 0, None)
        runner = self._on(rule, asking=False)
        subject = audits.Subject(pool, likely or None, against, columns or None, against_threshold)
        team = overlap, adjudicator, reuse, rate_again
        if design := joint.design_for(runner, {**options, **vars(subject)}, per_class):
            return joint.begin_audit(runner, Plan.of(design, *team), model, name)
        runner = self._on(rule)
        return audits.begin(runner, model, subject, joint.for_one(runner, options), team, name)

    @takes_series
    def prevalence_audit(
        self,
        table: object = None,
        *,
        budget: int = 400,
        seed: int = 0,
        overlap: int = 1,
        rate_again: float = 0,
        adjudicator: str | None = None,
        reuse: bool = True,
        name: str | None = None,
        rule: str | None = None,
        **options: Unpack[AskingOptions],
    ) -> str:
        """Start a `PrevalenceAudit` of the items, queue its first tasks, and return its name.

        Its judges are all the project's models, or none. In a project of several rules it counts
        the items that break any, unless a `rule` is named. Unless the setting `show` is set, cards
        show the fields that are named like a question and its answer.

        Args:
            table: Items with their judges' answers, to add to the project first.
            options: Those of `PrevalenceAudit`, with `Reading` for the table.
            overlap, rate_again, adjudicator, reuse: As in `audit`.
        """
        project = self.through(self._only_rule(rule))
        design = prevalence.design_of(project, table, {**options, "budget": budget, "seed": seed})
        plan = Plan.of(design, overlap, adjudicator, reuse, rate_again)
        return prevalence.begin(project._runner, plan, name)

    def study_size(
        self,
        *,
        raters: Sequence[str] | None = None,
        model: str | None = None,
        consistency: float = 0.9,
        margin: float = 0.05,
        seconds: float = 20,
        rule: str | None = None,
        **options: Unpack[StudyOptions],
    ) -> StudySize | HistorySize:
        """Advise on a study's `budget`, and on the classic design's `per_rater`.

        The first is under `history`, and alone where the team is unfit for the second.
        """
        if (runner := self._on(rule, asking=False)).settings.rules:
            plan = Plan.of(RulesStudyDesign.of(options), reuse=False)
            return joint.study_work(runner, plan, raters, model).size()
        history = study.History.read(runner.database, raters, model)
        return study.advise(
            runner, history, options, consistency, margin, seconds, self.on_progress
        )

    def study(
        self,
        per_rater: int | None = None,
        *,
        raters: Sequence[str] | None = None,
        model: str | None = None,
        gold: int | None = None,
        adjudicator: str | None = None,
        overlap: int = 1,
        seed: int | None = None,
        name: str | None = None,
        rule: str | None = None,
        **options: Unpack[StudyOptions],
    ) -> str:
        """Start a study of the scored history, and return its name.

        It takes `budget`, `tolerance`, `dismiss`, `expert` and `confidence` as `Study` does. Each
        item goes to `overlap` raters, and never to the one who decided it. In a project of rules
        with no `rule`, one study serves them all, and takes `together` as `RulesStudy` does.

        With `per_rater` it is the classic design: so many of each rater's own items go to them all.
        `gold` is the most gold questions to mix in, as many of each class; by default a tenth of
        the items. The `adjudicator`, from outside the study, settles the disagreements. Each
        study has a `seed` of its own by default, or a second would repeat the first one's luck.
        By default everyone with past decisions takes part, on the items that `model` scored.
        """
        runner = self._on(rule, asking=per_rater is not None)
        asked = {**options, "gold": gold, "adjudicator": adjudicator, "seed": seed}
        if runner.settings.rules:
            plan = Plan.of(RulesStudyDesign.of(asked), overlap)
            return runner.begin(joint.study_work(runner, plan, raters, model), name)
        history = study.History.read(runner.database, raters, model)
        if per_rater is None:
            return study.begin(runner, history, Plan.of(StudyDesign.of(asked), overlap), name)
        study.require_classic({**options, "overlap": overlap != 1})
        return study.begin_classic(runner, history, per_rater, gold, adjudicator, seed, name)

    def search(
        self,
        *,
        use: Sequence[str] | None = None,
        overlap: int = 1,
        adjudicator: str | None = None,
        reuse: bool = True,
        name: str | None = None,
        rule: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> str:
        """Start a search off the test side, queue its first tasks, and return its name.

        It takes `recall`, `confidence`, `strategy`, `keywords`, `examples`, `embeddings`, `budget`,
        `seed` and `use` as `Search` does, and the other options as `audit` does. With `reuse`, it
        starts from the labels that the project has, and takes them to be right. A lone rater sees
        a skipped item once more at the end, if it keeps the verdict open.
        """
        runner = self._on(rule)
        design = SearchDesign.of(options)
        plan = Plan.of(design, overlap, adjudicator, reuse=reuse).for_classes(runner.settings)
        self.on_progress("Planning the search", 0, None)
        return search.begin(runner, plan, use, name, self.on_progress)

    def jobs(self) -> list[Record]:
        """The audits, studies and other work, in the order they began."""
        return self._runner.latest()[::-1]

    def refill(self) -> int:
        """Top up the queue from each open job, and count the new tasks.

        A server calls this in the background, about once a second and whenever `claim` comes up
        short. It is cheap when there is nothing to do, holds no lock on the database while it
        computes, and is safe to run in several processes at once.
        """
        return self._runner.refill()

    def adjudicate(self, adjudicator: str, job: str | None = None) -> int:
        """Send a job's disagreements, now and to come, to one rater. Counts those sent now."""
        return self._runner.adjudicate(job, adjudicator)

    def stop(self, job: str | None = None) -> None:
        """Take a job's unanswered tasks out of the queue. Its answers and result stay."""
        with self._database.writing(Turn.LEAD) as connection:
            jobs.set_closed(connection, named(connection, job).id, True)

    def resume(self, job: str | None = None, *, add_budget: int = 0, rate_again: float = 0) -> None:
        """Put a job back in the queue, perhaps with more labels or a share to rate again."""
        self._runner.resume(job, add_budget, rate_again)

    # The raters' side. Nothing here runs any statistics.

    def invite(self, rater: str) -> str:
        """A new secret token for a rater, who is added if new. It cannot be shown again.

        Their earlier tokens work until `revoke`.
        """
        name = name_of(rater, "a rater's name")
        with self._database.writing() as connection:
            return people.new_token(connection, people.enrol(connection, [name])[name])

    def invite_lead(self) -> str:
        """A new secret token for the lead's pages."""
        with self._database.writing() as connection:
            return people.new_token(connection, None)

    def revoke(self, rater: str) -> int:
        """End a rater's tokens and leases, and count the tokens. Their ratings stay."""
        with self._database.writing(Turn.CLAIM) as connection:
            who = self._rater_id(connection, rater)
            queue.release(connection, who)
            return people.revoke(connection, who)

    def revoke_lead(self) -> int:
        """End the lead's tokens, and count them."""
        with self._database.writing() as connection:
            return people.revoke(connection, None)

    def identify(self, token: str) -> Visitor | None:
        """Whose token this is, or None if it is unknown or revoked."""
        with self._database.glancing() as connection:
            row = people.holder(connection, token)
        return None if row is None else Visitor(row.name)

    def secret(self) -> bytes:
        """The project's own random key, with which a server hides task numbers from raters."""
        with self._database.reading() as connection:
            saved = frames.read(connection, frames.SECRET)
        if saved is not None:
            return bytes(saved["key"][0])
        with self._database.writing(Turn.CLAIM) as connection:  # In a race, the first one stands.
            new = pl.DataFrame({"key": [secrets.token_bytes(32)]})
            frames.append(connection, frames.SECRET, "", new)
        return self.secret()

    def claim(self, rater: str, number: int = 1, *, held: Sequence[int] = ()) -> list[Card]:
        """Lease the rater's next unanswered tasks, leaving out those that the page has `held`.

        Claiming again gives the same cards and renews their leases, so a reload loses nothing.
        Fewer cards may only mean that the queue awaits a `refill`: see `progress`.
        Leases do not wait for the disk, so after a power cut a card may be dealt again.
        """
        cards.require_count(number)
        others = [cards.task_id(task) for task in held[: 10 * MOST_CARDS]]
        # Raters queue up for this, so it is short. A lost lease only means a card dealt again.
        with self._database.writing(Turn.CLAIM, durable=False) as connection:
            who, settings = self._rater_id(connection, rater), Settings.read(connection)
            ids = queue.claim(connection, who, number, others, settings.lease)
        with self._database.glancing() as connection:
            rows = queue.cards(connection, ids)
        return [Card.of(row, settings) for row in rows]

    def card(self, rater: str, task: int) -> Card:
        """The card of a task that was once handed to this rater; an error for any other."""
        with self._database.reading() as connection:
            who = self._rater_id(connection, rater)
            if not queue.was_handed(connection, who, cards.task_id(task)):
                raise cards.not_theirs(task)
            return Card.of(queue.cards(connection, [task])[0], Settings.read(connection))

    def answer(
        self,
        rater: str,
        task: int,
        label: object = None,
        *,
        key: str | None = None,
        rules: Sequence[str] | None = None,
        asked: Sequence[str] | None = None,
        spans: Sequence[Span | Mapping[str, Any]] | None = None,
        skip: bool = False,
        flag: bool = False,
        note: str | None = None,
        seconds: float | None = None,
    ) -> bool:
        """Store a `label`, the `rules` broken, corrected `spans` or a `skip`, on disk at once.

        An empty list of `rules` is "none of these". `asked` has the rules that the card showed, by
        default all: any other stays unknown.

        Answering a task again is an edit: the new row supersedes the old, flag and note included.
        An answer is kept even if its lease has ended. `key` is an id that the client makes for
        each answer: one that was sent before changes nothing, and gives False.
        """
        said = cards.Said.of(
            label, spans, rules, asked=asked, skip=skip, flag=flag, note=note, seconds=seconds
        )
        with self._database.writing() as connection:
            stored = cards.record(connection, self._rater_id(connection, rater), task, key, said)
            if stored and rules is not None:
                share(connection, tasks.c.item == queue.cards(connection, [task])[0].item)
            return stored

    def undo(self, rater: str, task: int, *, key: str | None = None) -> bool:
        """Take back the rater's answer, keeping its history, and lease them the task again.

        False if `key` was sent before.
        """
        with self._database.writing() as connection:
            who = self._rater_id(connection, rater)
            return cards.record(connection, who, task, key, cards.Said(Outcome.UNDO))

    def release(self, rater: str) -> None:
        """Hand a rater's unanswered tasks back at once, as when they leave the page."""
        with self._database.writing(Turn.CLAIM) as connection:
            queue.release(connection, self._rater_id(connection, rater))

    def recent(self, rater: str, number: int = 10) -> list[Answered]:
        """The rater's own live answers, the latest first."""
        cards.require_count(number)
        with self._database.reading() as connection:
            rows = queue.recent(connection, self._rater_id(connection, rater), number)
            settings = Settings.whole(connection)
        return [Answered.of(row, settings) for row in rows]

    def progress(self, rater: str) -> Progress:
        """How far the rater has come. It counts rows, so ask now and then, not with each answer."""
        with self._database.glancing() as connection:
            return Progress(*queue.progress(connection, self._rater_id(connection, rater)))

    # The lead's view. None of it may reach a rater, and a server calls it off the answer path.

    def status(self, *, rule: str | None = None) -> Status:
        """The counts, each job's progress and answer so far, and what to do next."""
        return status.of_project(self.through(rule)._runner)

    def next_step(self) -> str:
        """What to do next, as in `status`, which takes longer."""
        return status.next_step(self._runner)

    def team(self) -> Team:
        """Each rater's link and work, and what they flagged."""
        with self._database.reading() as connection:
            return Team.read(connection)

    def flagged(self, flag: int) -> Flagged:
        """A flag of the `team`, by id: to read, `rule` on, `send_to` a rater or `dismiss`."""
        return Flagged.read(self._database.through(None), flag)

    def stock(self) -> Stock:
        """What there is for a new job to work on, and the `cost` of so many labels."""
        with self._database.reading() as connection:
            return Stock.read(connection)

    def deciders(self, *, rule: str | None = None) -> list[str]:
        """The raters whose past decisions a study would draw from."""
        with self.through(rule)._database.reading() as connection:
            return bulk.raters_of(connection, *samples.IN_HISTORY)

    def policy(self, job: str | None = None) -> Policy:
        """The thresholds that a job has promised, to save and apply."""
        return status.policy_of(next(iter(self.results(job)), None))

    def results(self, job: str | None = None) -> list[Result]:
        """A job's answer so far, then its other results. Empty while there is nothing to say."""
        return self._runner.results(job)

    def advice(self, job: str | None = None, *, price: float | None = None) -> Advice | None:
        """Whether more labels are worth their `price`. None for a study, which runs to its end."""
        with self._runner.opened(job) as work:
            return work.advice(price)

    def report_results(self, job: str | None = None) -> list[Result]:
        """What the report shows: one job, or else every job from the latest back."""
        return status.for_report(self, self._runner, job)

    def report_html(self, job: str | None = None, *, command: Sequence[str] | None = None) -> str:
        """The report as one page that needs nothing from outside."""
        title = self.settings.title or None
        return cw.report_html(self.report_results(job), title=title, command=command)

    def report(
        self,
        path: str | os.PathLike[str] = "report.html",
        job: str | None = None,
        *,
        command: Sequence[str] | None = None,
    ) -> list[Result]:
        """Save the report, under the project's title, and return the results that it shows."""
        found = self.report_results(job)
        cw.write_report(found, path, title=self.settings.title or None, command=command)
        return found

    # The analyses. Other options are those of the function of the same name.

    def threshold(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        confidence: float | None = None,
        model: str | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[ThresholdOptions],
    ) -> Decision:
        """The best threshold for a goal, as a `Decision`. With no goal, the latest audit's.

        It rests on the latest audit that asked the same, then an imported random sample, then the
        latest finished study. Other `options` of `cw.threshold` need a sample or a study.
        """
        goal = GoalOptions(precision=precision, recall=recall, confidence=confidence)
        return Evidence(self._on(rule, using), model, using).threshold(goal, options)

    def rules(
        self, *, model: str | None = None, using: str | None = None, **options: Unpack[RuleOptions]
    ) -> Rules:
        """A threshold for each of the project's rules, and one policy, as `cw.rules` gives them.

        Each rule's answer rests on what `threshold` would for it; with no floors, on its latest
        audit. `each` is a field of the items. It and `band` need a sample or a study.
        """
        return rules.rules(self._runner, model, using, options)

    def accept(
        self,
        *,
        model: str | None = None,
        using: str | None = None,
        **options: Unpack[AcceptOptions],
    ) -> Accepted:
        """How many of a model's picks among many classes can be accepted unread: `cw.accept`.

        It rests on the latest audit of each class that sought the same, or else on the imported
        random sample. An item on which its raters tie counts as wrong.
        """
        return joint.accepted(self._runner, model, using, options)

    def check(
        self,
        *,
        threshold: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
        confidence: float | None = None,
        model: str | None = None,
        using: str | None = None,
        rule: str | None = None,
        policy: Policy | str | os.PathLike[str] | None = None,
        over: str | None = None,
    ) -> Decision | Watch | PolicyCheck:
        """Whether the model meets a goal at a threshold, as a `Decision`.

        With no options, the verdict of the latest audit that has a goal. For a model that marks
        spans it is an `ExtractionResult`, which has the figures of every stage too. A `policy` is
        checked on the random sample, as `cw.check` does, perhaps `over` a field of the items.
        """
        goal = GoalOptions(precision=precision, recall=recall, confidence=confidence)
        if policy is not None:
            given = {**goal, "threshold": threshold, "over": over}
            return rules.check_policy(self.through(rule)._runner, policy, model, using, given)
        if over is not None:
            raise CrywolfError(f"{option('over')} needs a policy here.", "Or use watch.")
        return Evidence(self._on(rule, using), model, using).check(threshold, goal)

    def curve(
        self,
        *,
        at: float | None = None,
        confidence: float = 0.95,
        model: str | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[PriceOptions],
    ) -> Curve:
        """Precision and recall at every threshold, from a random sample, a study or an audit.

        From an audit, a note gives its own estimates: at its threshold, or `at` another.
        """
        return Evidence(self._on(rule, using), model, using).curve(at, confidence, options)

    def parity(
        self,
        *,
        model: str | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[ParityOptions],
    ) -> Handover | Breakdown:
        """The model beside the raters, with the options of `cw.parity`.

        It rests on the latest study, or else on an imported random sample or blind study. Like
        the next two, it gives a `Breakdown` for all of a project's rules, or `by` items' fields.
        """
        return rules.by_parts(
            self._on(rule, using, asking=False),
            "parity",
            lambda runner, given: Evidence(runner, model, using).parity(given),
            options,
        )

    def assess_judges(
        self,
        *,
        models: Sequence[str] | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[JudgeOptions],
    ) -> Judges | Breakdown:
        """Each of the `models` as a judge, beside the labels of a random sample or a study."""
        return rules.by_parts(
            self._on(rule, using, asking=False),
            "judges",
            lambda runner, given: Evidence(runner, None, using).judges(models, given),
            options,
        )

    def prevalence(
        self,
        *,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[PrevalenceOptions],
    ) -> Prevalence:
        """The latest `prevalence_audit` that asks this; or `cw.prevalence` on the random sample."""
        return prevalence.found(self.through(self._only_rule(rule))._runner, options, using)

    def assess_raters(
        self, *, using: str | None = None, rule: str | None = None, **options: Unpack[RaterOptions]
    ) -> Assessment | Breakdown:
        """Agreement and consensus over every live rating, or those of one job.

        The options are those of `cw.assess_raters`.
        """
        return rules.by_parts(
            self._on(rule, asking=False),
            "raters",
            lambda runner, given: Evidence(runner, None, using).assess_raters(given),
            options,
        )

    def band(
        self,
        *,
        model: str | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[BandOptions],
    ) -> Band:
        """A review band for one model. Like the next three, it needs a sample or a study."""
        return Evidence(self._on(rule, using), model, using).on_sample(cw.band, options)

    def rank(
        self,
        *,
        models: Sequence[str] | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[RankOptions],
    ) -> Ranking:
        """The project's models, or those named, by bounded F1."""
        return Evidence(self._on(rule, using), None, using).rank(models, options)

    @takes_series
    def slices(
        self,
        *,
        by: str | Sequence[str],
        model: str | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[SliceOptions],
    ) -> Slices:
        """A threshold on each value of the items' field `by`."""
        return Evidence(self._on(rule, using), model, using).on_sample(
            cw.slices, {"by": by, **options}
        )

    @takes_series
    def watch(
        self,
        *,
        over: str,
        model: str | None = None,
        using: str | None = None,
        rule: str | None = None,
        **options: Unpack[WatchOptions],
    ) -> Watch:
        """Whether a measure has fallen, over the periods in the items' field `over`."""
        return Evidence(self._on(rule, using), model, using).on_sample(
            cw.watch, {"over": over, **options}
        )

    # Learning from the consensus of the ratings. `use` names the fields to learn from.

    def features(
        self, *, use: Sequence[str] | None = None, test_side: bool = False, rule: str | None = None
    ) -> Features:
        """The items' texts, or else their fields, labelled by the consensus of their ratings.

        `use` names the fields to learn from, and "text". The test side of a split is left out
        unless `test_side` is set. A gold label, and then an adjudicator's, outranks the consensus.
        """
        return project_features(self._on(rule).database, use=use, test_side=test_side)

    def redefine_classes(
        self,
        constraints: object = None,
        *,
        use: Sequence[str] | None = None,
        **options: Unpack[ClassOptions],
    ) -> NewClasses:
        """`cw.redefine_classes` on the items and their consensus labels, off the test side.

        It only proposes: the project's classes and ratings stay as they are.
        """
        return cw.redefine_classes(self.features(use=use), constraints=constraints, **options)

    def suspects(
        self, *, use: Sequence[str] | None = None, seed: int = 0, rule: str | None = None
    ) -> Suspects:
        """The labels most likely to be wrong. See `cw.suspects`.

        The test side of a split is left out: mending only what a model doubts would flatter it.
        """
        return cw.suspects(rated_features(self._on(rule).database, use), seed=seed)

    def second_look(
        self,
        found: Suspects,
        number: int,
        *,
        labelled: str | None = None,
        overlap: int = 1,
        name: str | None = None,
    ) -> str:
        """Queue the `number` worst labels that no second look has had, and return the job's name.

        Each goes to `overlap` raters, blind and in random order: to invited raters who have not
        rated it, where there are any. Their answers join the consensus, and count as a random
        sample nowhere. With `labelled`, only items that have that label are sent.
        """
        runner = self._with_classes(found.classes)
        return second_looks.begin_second_look(runner, found, number, labelled, overlap, name)

    def hidden_positives(
        self,
        *,
        threshold: float | None = None,
        model: str | None = None,
        use: Sequence[str] | None = None,
        rule: str | None = None,
        **options: Unpack[HiddenOptions],
    ) -> HiddenPositives:
        """The positives that the raters missed, with the `options` of `cw.hidden_positives`.

        It rests on the latest `check_hidden` of the same labels. In a split project it is about
        the training side; or, to correct the precision of `model` at a `threshold`, the test side.
        """
        return second_looks.hidden_positives(self._on(rule), threshold, model, use, options)

    def check_hidden(self, found: HiddenPositives, number: int, *, name: str | None = None) -> str:
        """Queue the items of `found.to_check(number)`, and return the job's name.

        The answers count toward this check alone. `resume` with `add_budget` enlarges it.
        """
        runner = self._with_classes([found.evidence.names.positive])
        return second_looks.begin_check(runner, found, number, name)

    # Out of the project.

    def export(self, folder: str | os.PathLike[str], *, format: str = "csv") -> list[Path]:
        """Write all that the project holds, but its secret links, to a new or empty folder.

        `add` reads items, scores, spans, ratings, gold and split back. The rest is the record:
        every row of ratings with edits and undos, each job's pool, and how it was drawn.

        Among the ratings, `asked_for` keeps why each was made, so that an audit's labels do not
        become a random sample in another project. `item_marks` and `drawn_within` keep each item's
        queue, draw or stratum, on a row with no label if it has no rating.
        """
        return exporting.export(self._database.through(None), folder, format, self.on_progress)

    def references(
        self, path: str | os.PathLike[str] | None = None, *, only_included: bool = False
    ) -> pl.DataFrame:
        """Every reference and whether it is `included`: yes, no, or blank where nobody has said.

        With a `path`, they are also saved: as a spreadsheet with every field, or as RIS with the
        citation, the tags that came from RIS, and the note "crywolf: included" or "crywolf:
        excluded". Either can be added to another project.
        """
        return references.references(self._database, path, only_included)

    def copy(self, location: Location) -> str:
        """Copy the project whole, to a new file or an empty PostgreSQL schema, and name the copy.

        Its jobs go on there, and its links work there. It is of one moment, though raters work on.
        """

        def fill(target: Connection) -> None:
            with self._database.reading() as source:
                bulk.copy_tables(
                    source, target, lambda t: self.on_progress(f"Copying {t}", 0, None)
                )

        made = Database.create(location, fill)
        made.close()
        return made.name

    def export_batch(
        self,
        path: str | os.PathLike[str],
        *,
        job: str | None = None,
        size: int | None = None,
        rater: str | None = None,
        tool: str | None = None,
    ) -> Written:
        """Write a job's next tasks for Label Studio (.json), Prodigy (.jsonl) or a spreadsheet.

        Or name the `tool`: "argilla" or "toloka" (.json), "doccano" (.jsonl) or "mturk" (.csv).

        `add_ratings` brings the answers back. The labelling page leaves these tasks alone for a
        week, or until `take_back`. `size` is 50 by default, or all of a study. In a study each
        rater gets a file of their own, with their name after the file's, unless one `rater` is
        named. No file is overwritten, since it may hold answers.
        """
        with self._database.reading() as connection:
            who = None if rater is None else (rater, self._rater_id(connection, rater))
        return exporting.export_batch(self._runner, path, job, size, who, tool)

    def take_back(self, job: str | None = None) -> int:
        """Take a job's unanswered tasks back from other tools, and count them."""
        with self._database.writing(Turn.CLAIM) as connection:
            return jobs.take_back(connection, named(connection, job).id)

    def masked(self, likely: Mapping[str, re.Pattern[str]]) -> Masked:
        """The items' texts without these patterns, for a model to score. See `cw.mask`."""
        with self._database.reading() as connection:
            texts = bulk.read_items(connection, ["text", "position"]).sort("position")
        return cw.mask(read_table(texts.drop("position"), name="the project"), likely)

    def _on(self, rule: str | None, using: str | None = None, *, asking: bool = True) -> Runner:
        """The runner for the `rule`, that of the job in use, or the only one; or else for all."""
        runner = self.through(rule)._runner
        if asked := runner.settings.rules:
            used = [] if using is None else runner.latest(using=using)
            rule = asked[0] if len(asked) == 1 else next((job.plan.rule for job in used), None)
            runner = runner.through(rule)
        if asking:
            runner.settings.require_one_question()
        return runner

    def _only_rule(self, rule: str | None) -> str | None:
        """The rule that is named, or the project's only one."""
        asked = self.settings.rules
        return asked[0] if rule is None and len(asked) == 1 else rule

    def _with_classes(self, classes: Sequence[str]) -> Runner:
        """The runner for the rule that a result is about."""
        about = (rule for rule in self.settings.rules if {*classes} <= {*classes_of(rule)})
        return self._on(next(about, None))

    def _rater_id(self, connection: Connection, rater: str) -> int:
        name = name_of(rater, "a rater's name")
        if name not in self._rater_ids:
            found = people.find(connection, name)
            if found is None:
                raise CrywolfError(
                    f"The project has no rater {listing([name])}.",
                    "See who there is with: crywolf team. Add someone with: crywolf invite NAME",
                )
            self._rater_ids[name] = found
        return self._rater_ids[name]
