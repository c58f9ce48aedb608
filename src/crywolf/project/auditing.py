"""Splitting a project's items, and starting audits on them."""

import re
from collections.abc import Collection, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl
from sqlalchemy import Connection

from crywolf.data import Columns, read_scores, read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools
from crywolf.project.audit_sources import LIKELY, Asking
from crywolf.project.entries import name_of
from crywolf.project.item_rows import expanded
from crywolf.project.settings import Settings
from crywolf.project.sources import contents, source_class
from crywolf.project.work import Work
from crywolf.store import bulk, frames, jobs
from crywolf.store.database import Turn
from crywolf.store.schema import Reason, ratings

if TYPE_CHECKING:
    from crywolf.jobs.split import Split

_RULE = "rule"
_MOST_OVERLAP, _FIRST_TASKS = 25, 20
_BLIND = [r.value for r in (Reason.AUDIT, Reason.STUDY, Reason.SAMPLE, Reason.ADJUDICATION)]


class Auditing(Work):
    def split(
        self,
        *,
        test: float | None = None,
        group: str | None = None,
        parent: str | None = None,
        seed: int | None = None,
        replace: bool = False,
    ) -> "Split":
        """Set aside a test side, as `cw.split` does. Audits and studies then use only that side.

        Splitting again places new items by the same rule, and moves none. `replace` starts afresh.
        """
        from crywolf.jobs.split import split

        given = {"test": test, "group": group, "parent": parent, "seed": seed}
        given = {name: value for name, value in given.items() if value is not None}
        self.on_progress("Splitting", 0, None)
        with self._database.writing(Turn.LEAD) as connection:
            earlier = None if replace else frames.read(connection, frames.SPLIT)
            saved = None if replace else frames.read(connection, frames.SPLIT, _RULE)
            rule = given if saved is None else saved.row(0, named=True)
            _require_same_rule(connection, given, rule, replace)
            found = split(pools.grouping_fields(connection), earlier=earlier, **rule)
            rule = {**rule, "test": found.test_share, "seed": found.seed}
            frames.replace(connection, frames.SPLIT, "", found.items)
            frames.replace(connection, frames.SPLIT, _RULE, pl.DataFrame([rule]))
        return found

    def audit(
        self,
        pool: str | PathLike[str] | None = None,
        *,
        model: str | None = None,
        precision: float | None = None,
        recall: float | None = None,
        threshold: float | None = None,
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        only_precision: bool = False,
        none_below: float | None = None,
        likely: Mapping[str, str | re.Pattern[str]] | None = None,
        stage: str | None = None,
        against: str | None = None,
        against_threshold: float | None = None,
        by: str | None = None,
        measure_all: bool = False,
        most_missed: float | None = None,
        overlap: int = 1,
        adjudicator: str | None = None,
        reuse: bool = True,
        columns: Columns | None = None,
        name: str | None = None,
    ) -> str:
        """Start an audit of a model on the test side, queue its first tasks, and return its name.

        The options up to `likely` are those of `Audit`. A model that marks spans gets span tasks.

        Args:
            pool, columns: Parquet or CSV files, or a Spark table, to audit in place of the
                project's scores; and their columns by role. Only the drawn items are stored.
            stage: When a span counts as right for a verdict, as in `Extraction`.
            against, against_threshold: A second model to compare with, and its threshold.
            by, measure_all, most_missed: As in `Comparison`.
            overlap: How many raters answer each item.
            adjudicator: The rater who settles the items on which they differ.
            reuse: Whether a drawn item that the project has a blind label for goes unasked.
        """
        from crywolf.metrics.goal import whole_number

        special: dict[str, Any] = {
            **{"precision": precision, "recall": recall, "likely": list(map(str, likely or ()))},
            **{"only_precision": only_precision, "none_below": none_below, "against": against},
            **{"against_threshold": against_threshold, "by": by, "measure_all": measure_all},
            **{"most_missed": most_missed, "columns": columns or None, "stage": stage},
        }
        options: dict[str, Any] = special | {
            **{"threshold": threshold, "confidence": confidence, "budget": budget, "seed": seed},
            "overlap": whole_number("overlap", overlap, least=1, most=_MOST_OVERLAP),
            "adjudicator": adjudicator and name_of(adjudicator, "a rater's name"),
        }
        self.on_progress("Planning the audit", 0, None)
        with self._database.reading() as connection:
            if pool is None:
                options["model"] = pools.model_named(connection, model)
                options["against"] = pools.model_named(connection, against) if against else None
            else:
                from crywolf.project.pool_source import pool_options

                options |= pool_options(pool, columns, model, likely or {})
            kind, settings = _kind(connection, options), Settings.read(connection)
            source = source_class(kind)(self._database, name or "", options, pl.DataFrame())
            assert isinstance(source, Asking)
            _require_fitting(special, kind, source.takes)
            if not kind.startswith("span"):
                options["positive"] = positive = list(settings.require_sides())
                options["negative"] = [each for each in settings.classes if each not in positive]
            source.pool, options["notes"] = source.population(connection), []
            if pool is None:
                rows, options["notes"] = pools.on_test_side(connection, source.pool)
                source.pool = _with_picks(connection, rows, likely) if likely else rows
            known, options["digests"] = _known(connection), pools.digests(connection)
        source.begin(known if reuse else known.clear())
        first = source.more(_FIRST_TASKS)
        with self._database.reading() as connection:
            options["notes"] += pools.without_content(connection, contents(first), settings)
        return self._begin(kind, source, first)


def _kind(connection: Connection, options: Mapping[str, Any]) -> str:
    if "pool" in options:
        return "pool audit"
    spans = frames.names(connection, frames.SPANS)
    models = [name for name in (options["model"], options["against"]) if name is not None]
    if len({name in spans for name in models}) > 1 or len(set(models)) < len(models):
        raise CrywolfError(
            f"The models {listing(models)} cannot be compared.",
            "Name two different models that both mark spans, or both score whole items.",
        )
    return "span " * (models[0] in spans) + ("audit", "comparison")[len(models) > 1]


def _require_fitting(given: Mapping[str, Any], kind: str, takes: Collection[str]) -> None:
    for name, value in given.items():
        if name not in takes and value is not None and value is not False and value != []:
            raise CrywolfError(
                f"This {kind} has no use for {option(name)}.",
                f"Leave it out. To compare two models, give {option('against')}."
                if kind == "audit"
                else "Leave it out.",
            )


def _require_same_rule(
    connection: Connection, given: Mapping[str, Any], rule: Mapping[str, Any], replace: bool
) -> None:
    if any(rule.get(name) != value for name, value in given.items()):
        was = ", ".join(f"{name} {value}" for name, value in rule.items())
        raise CrywolfError(
            f"The project is already split, with {was}.",
            f"Give no options to place new items. If no model has been trained on that split, "
            f"start afresh with {option('replace')}.",
        )
    if replace and (running := [job.name for job in jobs.every_job(connection) if not job.closed]):
        raise CrywolfError(
            f"A new split would put items of {listing(running)} on the training side.",
            "Stop that work first, with: crywolf stop NAME",
        )


def _with_picks(
    connection: Connection, pool: pl.DataFrame, likely: Mapping[str, str | re.Pattern[str]]
) -> pl.DataFrame:
    from crywolf.data.heuristics import read_heuristics

    ids = pool.select("item").unique(maintain_order=True)
    rows = expanded(bulk.read_items(connection, ["text", "fields"], ids["item"]))
    items = read_table(rows, name="the project")
    picks = read_heuristics(likely, read_scores(ids.with_columns(score=0.0)), items, None)
    picked = ids.with_columns(pl.Series(LIKELY + name, each) for name, each in picks.items())
    return pool.join(picked, "item", maintain_order="left")


def _known(connection: Connection) -> pl.DataFrame:
    """Answers given blind. A past decision may have been made with the score in view."""
    rows = bulk.read_ratings(
        connection, ["label", "spans", "reason"], bulk.LIVE, ratings.c.reason.in_(_BLIND)
    )
    rows = rows.unique(["item", "rater", "spans"], keep="last", maintain_order=True)
    ruling = pl.col("reason") == Reason.ADJUDICATION.value
    return rows.filter(ruling | ~ruling.any().over("item"))
