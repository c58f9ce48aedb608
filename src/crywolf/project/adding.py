"""Imports. Each is stored whole or not at all, and repeating one changes nothing."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace as changed
from typing import Any

import polars as pl
from sqlalchemy import Connection

from crywolf.data import Columns, Sheet, read_table
from crywolf.data.classes import several
from crywolf.data.formats.folders import data_files
from crywolf.data.options import Missing
from crywolf.data.ratings import gold_sheet
from crywolf.data.rows import require_rows
from crywolf.data.sources import by_item
from crywolf.data.spans import span_sheet
from crywolf.project import frame_import, rating_rows
from crywolf.project.base import Location, location_or_default
from crywolf.project.decisions import read_decisions, store_decisions
from crywolf.project.export_items import as_items, as_scores
from crywolf.project.frame_import import merge_frame
from crywolf.project.imported import Imported, logged
from crywolf.project.item_import import Merged, mention_items, merge_items
from crywolf.project.item_rows import item_rows, items_sheet, mentioned_items
from crywolf.project.rating_import import merge_answers, merge_history, with_extras
from crywolf.project.rating_rows import checked_rows, in_project_classes, with_reasons
from crywolf.project.settings import Settings
from crywolf.project.work import Work
from crywolf.results import Account
from crywolf.store import frames, jobs
from crywolf.store.database import Database, Turn
from crywolf.tables import exports


class Adding(Work):
    """`source` is a path or a table, and `columns` names its columns by role.

    Rows that contradict the project are an error, unless `replace` says that they correct it.
    """

    @classmethod
    def start(
        cls,
        decisions: object,
        location: Location | None = None,
        *,
        columns: Columns | None = None,
        **settings: Any,
    ) -> Imported:
        """`create` and `add_decisions`, both or neither. Then `open` the project."""
        chosen, done = Settings().changed(**settings), []
        found = read_decisions(decisions, columns, chosen)

        def fill(connection: Connection) -> None:
            chosen.write(connection)
            done.append(store_decisions(connection, found, None, False, lambda done: None))

        Database.create(location_or_default(location), fill).close()
        return done[0]

    def add_decisions(
        self,
        source: object,
        *,
        model: str | None = None,
        columns: Columns | None = None,
        replace: bool = False,
    ) -> Imported:
        """Add the items, ratings and scores of one sheet with a row for each past decision.

        It needs an `item`, a `rater` and a `label`, and may have a `text` and a `score`. Where its
        column names do not say which is which, the error suggests them. An item with no score
        stays with the raters, and one with no label is not yet decided.
        """
        self.on_progress("Reading decisions", 0, None)
        found = read_decisions(source, columns, self.settings)
        tell = self._teller("Storing decisions", found.ratings.rows.height)
        with self._database.writing(Turn.LEAD) as connection:
            return store_decisions(connection, found, model, replace, tell)

    def add_items(
        self, source: object, *, columns: Columns | None = None, replace: bool = False
    ) -> Imported:
        """Add items: an id, and any of `text`, `image` and `group`. Other columns become fields.

        Raters see no field unless the setting `show` names it. Of another tool's export, only the
        ids, texts and groups are kept.
        """
        self.on_progress("Reading items", 0, None)
        sheet = items_sheet(source, columns)
        with self._database.reading() as connection:
            rows, sheet = item_rows(as_items(connection, sheet))
        account, tell = sheet.account, self._teller("Storing items", rows.height)
        notes = []
        if not {"text", "image"} & set(rows.columns):
            notes.append(
                "No column is a text or an image. Name one with --column text=NAME, or choose "
                "fields for raters to see with: crywolf settings --show A,B"
            )
        del sheet
        with self._database.writing(Turn.LEAD) as connection:
            merged = merge_items(connection, rows, account.source, replace=replace, tell=tell)
            return logged(connection, "items", merged, [account], notes)

    def add_scores(
        self,
        source: object,
        *,
        model: str | None = None,
        columns: Columns | None = None,
        missing: Missing = "error",
        utf16: bool = False,
        replace: bool = False,
    ) -> Imported:
        """Add a model's scores, or its spans if the table has `start` and `end` columns.

        `model` names it, or picks one from a table of several. A running audit keeps the scores
        that it began with. `utf16` says that the spans' offsets count UTF-16 units.
        """
        self.on_progress("Reading scores", 0, None)
        sheet = span_sheet(by_item(source, "score"), columns, "the scores")
        require_rows(sheet.account)
        name, spans = sheet.account.source, frame_import.has_spans(sheet)
        with self._database.writing(Turn.LEAD) as connection:
            sheet = as_scores(connection, sheet, Settings.read(connection).positive or None)
            notes = [] if spans else mention_items(connection, mentioned_items(sheet), name)
            what, merged, accounts = frame_import.merge_models(
                connection, sheet, model, spans=spans, missing=missing, utf16=utf16, replace=replace
            )
            if not spans and all(sheet.find(role) is not None for role in ("score", "label")):
                notes.append(
                    f"Its labels were not added. If its items are a random sample, run: crywolf "
                    f"add ratings {name} --random-sample"
                )
            if merged.changed and jobs.every_job(connection):
                notes.append("Audits that have begun keep the scores that they began with.")
            return logged(connection, what, merged, accounts, notes)

    def add_ratings(
        self,
        source: object,
        *,
        random_sample: bool = False,
        job: str | None = None,
        rater: str | None = None,
        raters: Sequence[str] | None = None,
        columns: Columns | None = None,
        replace: bool = False,
    ) -> Imported:
        """Add ratings from a table, a sheet with a column per rater, or another tool's export.

        `source` may be a folder or a glob of such files.

        They are history, which no threshold rests on, unless you vouch that they are of a
        `random_sample` of the items, or they answer the tasks of a `job`. Answers to a batch find
        their job themselves. `rater` gave those that name nobody; `raters` names a sheet's columns.
        """
        self.on_progress("Reading ratings", 0, None)
        files = data_files(source) if isinstance(source, str | os.PathLike) else None
        sources: Sequence[object] = files or [source]
        sheets = [
            read_table(by_item(each, "label"), columns=columns, name="the ratings")
            for each in sources
        ]
        found = [None if raters else exports.read_export(each, rater=rater) for each in sheets]
        name = str(source) if files else sheets[0].account.source
        wide = [str(each) for each in several(raters)]
        notes: list[str] = []
        with self._database.writing(Turn.LEAD) as connection:
            incoming = [
                rating_rows.from_table(sheet, rater, wide)
                if export is None
                else rating_rows.from_export(connection, export)
                for sheet, export in zip(sheets, found, strict=True)
            ]
            rows = pl.concat(checked_rows(connection, each, notes) for each in incoming)
            rows = rows.with_columns(pl.col("batch").fill_null(pl.lit(job, pl.String)))
            merged = self._merge_ratings(
                connection, with_reasons(rows, random_sample, name), name, replace
            )
            for each in incoming:
                merged = with_extras(connection, each, merged, replace, notes)
            tools = sorted({export.tool for export in found if export is not None})
            what = f"ratings from {' and '.join(tools)}" if tools else "ratings"
            return logged(connection, what, merged, [each.account for each in incoming], notes)

    def add_gold(
        self, source: object, *, columns: Columns | None = None, replace: bool = False
    ) -> Imported:
        """Add items' true labels, from which a study draws its gold questions."""
        sheet = gold_sheet(read_table(by_item(source, "label"), columns=columns, name="the gold"))
        sheet = changed(sheet, columns={**sheet.columns, **(columns or {})})
        rows, account = frame_import.gold_rows(sheet, "label")
        with self._database.writing(Turn.LEAD) as connection:
            rows = in_project_classes(connection, rows, account.source)
            return _frame_added(connection, frames.GOLD, sheet, rows, account, replace)

    def add_split(
        self, source: object, *, columns: Columns | None = None, replace: bool = False
    ) -> Imported:
        """Add a split that you made yourself: each item's `side`, train or test."""
        sheet = read_table(by_item(source, "side"), columns=columns, name="the split")
        require_rows(sheet.account)
        rows, account = frame_import.split_rows(sheet)
        with self._database.writing(Turn.LEAD) as connection:
            return _frame_added(connection, frames.SPLIT, sheet, rows, account, replace)

    def _merge_ratings(
        self, connection: Connection, rows: pl.DataFrame, source: str, replace: bool
    ) -> Merged:
        history = rows.filter(pl.col("batch").is_null(), ~pl.col("skipped"))
        tell, typed = self._teller("Storing ratings", history.height), pl.col("origin").is_null()
        parts = [
            merge_history(connection, history.filter(kind), source, replace=replace, tell=tell)
            for kind in (typed, ~typed)
        ]
        for (batch,), own in rows.drop_nulls("batch").group_by("batch", maintain_order=True):
            parts.append(merge_answers(connection, own, self._job(connection, batch), source))
        return sum(parts, Merged())

    def _teller(self, what: str, total: int) -> Callable[[int], None]:
        return lambda done: self.on_progress(what, done, total)


def _frame_added(
    connection: Connection,
    kind: str,
    sheet: Sheet,
    rows: pl.DataFrame,
    account: Account,
    replace: bool,
) -> Imported:
    items = mentioned_items(sheet) if kind == frames.GOLD else rows.select("item")
    notes = mention_items(connection, items, account.source)
    merged = merge_frame(connection, kind, "", rows, account.source, replace)
    return logged(
        connection, "gold labels" if kind == frames.GOLD else "sides", merged, [account], notes
    )
