"""Imports. Each is stored whole or not at all, and repeating one changes nothing."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple
from dataclasses import replace as changed

import polars as pl
from sqlalchemy import Connection, insert

from crywolf.errors import CrywolfError, listing, option
from crywolf.project import frame_import, rating_rows
from crywolf.project.frame_import import merge_frame
from crywolf.project.imported import Imported
from crywolf.project.item_import import Merged, mention_items, merge_items
from crywolf.project.item_rows import item_rows, items_sheet, mentioned_items
from crywolf.project.rating_import import merge_answers, merge_history, withdraw
from crywolf.project.rating_rows import Incoming, in_project_classes
from crywolf.project.settings import Settings
from crywolf.project.work import Work
from crywolf.results import Account
from crywolf.results.plain import plain
from crywolf.results.words import counted
from crywolf.store import frames, jobs
from crywolf.store.database import Turn
from crywolf.store.schema import Reason, imports
from crywolf.tables import Columns, Sheet, exports, read_table
from crywolf.tables.classes import several
from crywolf.tables.gold import gold_sheet
from crywolf.tables.sources import by_item
from crywolf.tables.span_columns import span_sheet
from crywolf.tables.usable import require_rows


class Adding(Work):
    """`source` is a path or a table, and `columns` names its columns by role.

    Rows that contradict the project are an error, unless `replace` says that they correct it.
    """

    def add_items(
        self, source: object, *, columns: Columns | None = None, replace: bool = False
    ) -> Imported:
        """Add items: an id, and any of `text`, `image` and `group`. Other columns become fields.

        Raters see no field unless the setting `show` names it.
        """
        self.on_progress("Reading items", 0, None)
        rows, sheet = item_rows(items_sheet(source, columns))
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
            return _logged(connection, "items", merged, [account], notes)

    def add_scores(
        self,
        source: object,
        *,
        model: str | None = None,
        columns: Columns | None = None,
        missing: str = "error",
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
        kind, parts, accounts = frames.SPANS if spans else frames.SCORES, [], []
        with self._database.writing(Turn.LEAD) as connection:
            notes = [] if spans else _mentioned(connection, mentioned_items(sheet), name)
            settings, each = (
                Settings.read(connection),
                frame_import.by_model(connection, sheet, model),
            )
            for done, (named, own) in enumerate(each.items()):
                self.on_progress("Storing scores", done, len(each))
                rows, account = (
                    frame_import.span_rows(connection, own, utf16)
                    if spans
                    else frame_import.score_rows(own, settings, missing)
                )
                parts.append(merge_frame(connection, kind, named, rows, name, replace))
                accounts.append(account)
            if not spans and all(sheet.find(role) is not None for role in ("score", "label")):
                notes.append(
                    f"Its labels were not added. If its items are a random sample, run: crywolf "
                    f"add ratings {name} --random-sample"
                )
            if any(part.changed for part in parts) and jobs.every_job(connection):
                notes.append("Audits that have begun keep the scores that they began with.")
            return _logged(
                connection, f"{kind} of {listing(list(each))}", _sum(parts), accounts, notes
            )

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

        They are history, which no threshold rests on, unless you vouch that they are of a
        `random_sample` of the items, or they answer the tasks of a `job`. Answers to a batch find
        their job themselves. `rater` gave those that name nobody; `raters` names a sheet's columns.
        """
        self.on_progress("Reading ratings", 0, None)
        sheet = read_table(by_item(source, "label"), columns=columns, name="the ratings")
        export = None if raters else exports.read_export(sheet, rater=rater)
        name, wide = sheet.account.source, [str(each) for each in several(raters)]
        with self._database.writing(Turn.LEAD) as connection:
            incoming = (
                rating_rows.from_table(sheet, rater, wide)
                if export is None
                else rating_rows.from_export(connection, export)
            )
            notes = _mentioned(connection, incoming.items, name) if incoming.items.height else []
            rows = in_project_classes(connection, incoming.rows, name)
            rows = rating_rows.with_checked_spans(connection, rows, name)
            rows = rows.with_columns(pl.col("batch").fill_null(pl.lit(job, pl.String)))
            merged = self._merge_ratings(
                connection, _with_reasons(rows, random_sample, name), name, replace
            )
            merged = _with_extras(connection, incoming, merged, replace, notes)
            what = "ratings" if export is None else f"ratings from {export.tool}"
            return _logged(connection, what, merged, [incoming.account], notes)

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
        tell = self._teller("Storing ratings", history.height)
        parts = [merge_history(connection, history, source, replace=replace, tell=tell)]
        for (batch,), own in rows.drop_nulls("batch").group_by("batch", maintain_order=True):
            parts.append(merge_answers(connection, own, self._job(connection, batch), source))
        return _sum(parts)

    def _teller(self, what: str, total: int) -> Callable[[int], None]:
        return lambda done: self.on_progress(what, done, total)


def _with_reasons(rows: pl.DataFrame, random_sample: bool, source: str) -> pl.DataFrame:
    """A reason that came with the rows stands, so steered labels stay steered in any project."""
    plain = pl.col("reason").fill_null(Reason.HISTORY.value)
    chosen = pl.col("batch").is_not_null() | ~plain.is_in(
        [Reason.HISTORY.value, Reason.SAMPLE.value]
    )
    if random_sample and rows.select(chosen.any()).item():
        raise CrywolfError(
            f"{source} has answers to an audit or a study, whose items are no plain random sample.",
            f"Leave out {option('random_sample')}.",
        )
    return rows.with_columns(reason=pl.lit(Reason.SAMPLE.value) if random_sample else plain)


def _with_extras(
    connection: Connection, incoming: Incoming, merged: Merged, replace: bool, notes: list[str]
) -> Merged:
    """Store the gold labels and rejections that came with some ratings, and note them."""
    source = incoming.account.source
    if incoming.gold is not None:
        gold = in_project_classes(connection, incoming.gold, source)
        if new := merge_frame(connection, frames.GOLD, "", gold, source, replace).new:
            notes.append(f"Also added {counted(new, 'gold label')}.")
    if gone := withdraw(connection, incoming.withdrawn):
        notes.append(f"Took back {counted(gone, 'rating')} that the tool has since rejected.")
    return changed(merged, changed=merged.changed + gone)


def _frame_added(
    connection: Connection,
    kind: str,
    sheet: Sheet,
    rows: pl.DataFrame,
    account: Account,
    replace: bool,
) -> Imported:
    items = mentioned_items(sheet) if kind == frames.GOLD else rows.select("item")
    notes = _mentioned(connection, items, account.source)
    merged = merge_frame(connection, kind, "", rows, account.source, replace)
    return _logged(
        connection, "gold labels" if kind == frames.GOLD else "sides", merged, [account], notes
    )


def _mentioned(connection: Connection, items: pl.DataFrame, source: str) -> list[str]:
    new = mention_items(connection, items, source)
    bare = (
        "" if "text" in items.columns else ", with no text. For that, run: crywolf add items FILE"
    )
    return [f"Also added {counted(new, 'new item')}{bare or '.'}"] if new else []


def _sum(parts: Sequence[Merged]) -> Merged:
    return Merged(*map(sum, zip(*map(astuple, parts), strict=True)))


def _logged(
    connection: Connection, what: str, merged: Merged, accounts: list[Account], notes: list[str]
) -> Imported:
    if merged.new or merged.changed:
        row = {"kind": what, "account": json.dumps(plain(accounts)), "created": time.time()}
        connection.execute(insert(imports).values(row))
    return Imported(what=what, **vars(merged), inputs=tuple(accounts), notes=tuple(notes))
