"""Checked scores that stay in their engine: what `tables.read_scores` and its kin do in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.classes import limit_classes
from crywolf.data.engines.checks import LABEL, WEIGHT, Span, checked, respelt, without_blanks
from crywolf.data.engines.engine import POSITION, Engine, Frame
from crywolf.data.engines.repeats import ITEM, has_repeats, merged
from crywolf.data.engines.table import LazyTable, open_table
from crywolf.data.limits import MOST_MODELS
from crywolf.data.models import chosen_models, noting_others, score_columns
from crywolf.data.roles import Columns, column_named
from crywolf.data.rows import require_rows
from crywolf.data.score_tables import label_role, one_model
from crywolf.data.sheet import Sheet
from crywolf.data.training import TRAINED, is_training, require_unseen, side_columns
from crywolf.errors import CrywolfError
from crywolf.results import Account, ClassNames
from crywolf.tools.registry import recognised

SCORE, GROUP = "score", "group"
_MODEL = "model"


@dataclass(frozen=True, kw_only=True)
class LazyScores:
    """`frame` has only usable rows, with a column for each of the models in `spans`.

    Scores are Float64, with minus infinity for an item sent to review. `ITEM`, `POSITIVE` (0 or 1),
    `WEIGHT` and `GROUP` are there where the table has them.
    """

    frame: Frame
    engine: Engine
    account: Account
    spans: Mapping[str, Span]
    names: ClassNames | None
    positions: bool = False
    """Whether `ITEM` holds every position from zero, since the table has no ids."""

    @property
    def span(self) -> Span:
        """That of the only model."""
        (span,) = self.spans.values()
        return span

    def of(self, model: str) -> "LazyScores":
        """One model's scores, in the column `SCORE`."""
        frame = self.frame.with_columns(nw.col(self.spans[model].column).alias(SCORE))
        return replace(self, frame=frame, spans={model: replace(self.spans[model], column=SCORE)})

    def has(self, column: str) -> bool:
        return column in self.frame.columns

    def changed(self) -> CrywolfError:
        """The error for two queries that do not see the same rows."""
        return CrywolfError(
            f"The rows of {self.account.source} changed between two queries.",
            "Use a table that stays put, such as a saved copy, with no random step in its query.",
        )


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What to read. With `several`, every model is, or those named in `models`.

    `named` items need ids, for which positions serve where the engine keeps rows in order.
    `unseen` leaves out the rows that are marked as training data.
    """

    labelled: bool = False
    named: bool = False
    unseen: bool = True
    several: bool = False
    models: Sequence[str] | None = None
    model: str | None = None
    positive: object = None
    columns: Columns | None = None
    missing: str = "error"


def open_scores(
    source: Any, reading: Reading, *, whole: bool = False, always: bool = False
) -> LazyTable | None:
    """The table, unless it is one for memory: a small file, a tool's export or a judge's words.

    `whole` keeps the columns that play no role, and `always` streams small files too.
    """
    roles = ["score", "label"] if reading.labelled else ["score"]
    table = open_table(
        source,
        columns=reading.columns,
        roles=() if whole or reading.several else roles,
        name="the table" if reading.labelled else "the scores",
        numeric=partial(_number_columns, reading),
        always=always,
    )
    if table is None:
        return None
    table = table.with_samples() if reading.several else table
    names = _number_columns(reading, table.head)
    return table if names and all(table.has_numbers(table.head.frame[n]) for n in names) else None


def lazy_scores(table: LazyTable, reading: Reading, **extras: nw.Expr) -> LazyScores:
    """Check the table's rows, by the rules for one in memory. `extras` are further columns."""
    table, account = table.filled()
    require_rows(account)
    if reading.unseen:
        table, account = _unseen_rows(table, account)
    samples = {name: table.head.frame[name] for name in _score_names(reading, table.head)}
    spans = {
        name: Span(f"{SCORE} {at}", np.float32 if sample.dtype == pl.Float32 else np.float64)
        for at, (name, sample) in enumerate(samples.items())
    }
    scores = {spans[name].column: table.numbers(sample) for name, sample in samples.items()}
    items = _items(table, reading, account.used)
    frame = table.frame.select(**items, **_roles(table, reading), **scores, **extras)
    if positions := POSITION in items:
        frame = frame.rename({POSITION: ITEM})
    widened = reading.several and _MODEL in frame.columns
    if widened:
        frame, spans = _widened(frame, table, spans, reading.models)
    elif reading.several and reading.models is None:
        account = noting_others(table.head, samples, account)
    elif _MODEL in frame.columns:
        frame, account = _of_one_model(frame, table, reading.model, account)
    has_ids = table.head.find("item") is not None
    if widened or (has_ids and has_repeats(frame, table.engine, account.used)):
        frame, account = _one_row_each(frame, table, account, reading.positive, widened)
    frame, account, spans, names = checked(
        frame, table, account, spans, reading.positive, reading.missing
    )
    positions = positions and _none_skipped(frame, table.engine, account)
    found = LazyScores(
        frame=frame,
        engine=table.engine,
        account=account,
        spans=spans,
        names=names,
        positions=positions,
    )
    return found if reading.several else found.of(*spans)


def _unseen_rows(table: LazyTable, account: Account) -> tuple[LazyTable, Account]:
    """As `training.unseen_rows`."""
    if not (columns := side_columns(table.head)):
        return table, account
    training = is_training([table.column(sample) for sample in columns])
    number = table.engine.count(table.frame.filter(training))
    require_unseen(account, number, columns)
    rest = replace(table, frame=table.frame.filter(~training)) if number else table
    return rest, account.without(number, TRAINED)


def _score_names(reading: Reading, head: Sheet) -> list[str]:
    if not reading.several or head.find("model") is not None:
        column = head.find("score")
        return [] if column is None else [column.name]
    if reading.models is None:
        return chosen_models(score_columns(head), None, head.account.source)
    return [column_named(head.frame.columns, each, head.account.source) for each in reading.models]


def _number_columns(reading: Reading, head: Sheet) -> list[str] | None:
    """The columns of scores and weights; None unless the scores are numbers."""
    names = [] if recognised(head) else _score_names(reading, head)
    for column in (head.frame[name] for name in names):
        plain = column.dtype.is_numeric() or column.dtype == pl.Boolean
        if not plain and not id_texts(column).str.contains("[0-9]").any():
            return None
    weights = head.find("weight")
    return [*names, *([] if weights is None else [weights.name])] if names else None


def _items(table: LazyTable, reading: Reading, rows: int) -> dict[str, nw.Expr]:
    """`ITEM`, as `Sheet.ids` finds it; or failing that `POSITION`, where items need names."""
    head, engine = table.head, table.engine
    if (ids := head.find("item")) is not None:
        return {ITEM: table.ids(ids, hashed=reading.named)}
    if reading.named and (index := head.ids()) is not None:
        found = {ITEM: table.ids(index)}
        if not has_repeats(table.frame.select(**found), engine, rows):
            return found
    if reading.named and engine.ordered:
        return {POSITION: nw.col(POSITION)}
    if reading.named or (reading.several and head.find("model") is not None):
        head.require("item")
    return {}


def _none_skipped(frame: Frame, engine: Engine, account: Account) -> bool:
    """Whether the positions in `ITEM` are all there. If not, memory too gives them as text."""
    if not account.left_out or not set(account.left_out) <= {"empty", "above the header", TRAINED}:
        return not account.left_out
    return bool(engine.collect(frame.select(nw.col(ITEM).max())).item() < account.used)


def _roles(table: LazyTable, reading: Reading) -> dict[str, nw.Expr]:
    head = table.head
    model = head.find("model") if reading.model is None else head.require("model")
    found = {GROUP: head.find("group"), _MODEL: model}
    roles = {role: table.keys(sample) for role, sample in found.items() if sample is not None}
    if (weights := head.find("weight")) is not None:
        roles[WEIGHT] = table.numbers(weights)
    if reading.labelled:
        labels = head.require(label_role(head))
        roles[LABEL] = table.classes(labels)
        if labels.n_unique() > len(labels) / 2:  # Do not let the engine group by scores or ids.
            some = table.frame.select(roles[LABEL].alias(LABEL)).head(20_000)
            distinct = table.engine.collect(some.select(nw.col(LABEL).n_unique())).item()
            limit_classes(distinct, f"The start of column {labels.name!r} of {table.source}")
    return roles


def _one_row_each(
    frame: Frame, table: LazyTable, account: Account, positive: object, widened: bool
) -> tuple[Frame, Account]:
    """A row with no label is no repeat. In a long table, another model's row may have the label."""
    if LABEL in frame.columns:
        frame, blanks = respelt(frame, table, positive)
        if blanks and not widened:
            frame, account = frame.filter(~nw.col(LABEL).is_null()), without_blanks(account, blanks)
    return merged(frame, table.engine, account, widened=widened)


def _models(frame: Frame, table: LazyTable) -> pl.DataFrame:
    """Each model's name, and its number of rows."""
    found = table.engine.collect(frame.group_by(_MODEL).agg(nw.len()).head(MOST_MODELS + 1))
    return found.sort(_MODEL)


def _of_one_model(
    frame: Frame, table: LazyTable, model: str | None, account: Account
) -> tuple[Frame, Account]:
    models = _models(frame, table)
    sheet = Sheet(frame=models, account=account, rows=range(models.height))
    kept = one_model(sheet, model).frame
    if kept.height < models.height:
        frame = frame.filter(nw.col(_MODEL) == kept[_MODEL].item())
    others = account.used - int(kept["len"].sum())
    return frame.drop(_MODEL), account.without(others, "from other models")


def _widened(
    frame: Frame, table: LazyTable, spans: Mapping[str, Span], wanted: Sequence[str] | None
) -> tuple[Frame, dict[str, Span]]:
    """A long table with a column for each model, which is null in the other models' rows."""
    (span,), models = spans.values(), _models(frame, table)[_MODEL]
    if models.has_nulls():
        raise CrywolfError(f"{table.source} has a row with no model.", "Fill it in, or drop it.")
    ids = dict(zip(id_texts(models), models, strict=True))
    names = chosen_models(list(ids), wanted, table.source)
    wide = {name: replace(span, column=f"{SCORE} of {at}") for at, name in enumerate(names)}
    columns = {
        each.column: nw.when(nw.col(_MODEL) == ids[name]).then(nw.col(span.column))
        for name, each in wide.items()
    }
    return frame.with_columns(**columns).drop(_MODEL, span.column), wide
