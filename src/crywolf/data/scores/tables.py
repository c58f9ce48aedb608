"""A table of scores from the user's source to its checked rows, in its engine or in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.arrays import flat, is_pandas, own_groups, require_one_index
from crywolf.data.classes import several
from crywolf.data.engines.engine import (
    GROUP,
    ITEM,
    POSITION,
    POSITIVE,
    UNLABELLED,
    WEIGHT,
    LazyScores,
    Span,
)
from crywolf.data.extract import extracted
from crywolf.data.groups import group_columns
from crywolf.data.roles import Columns
from crywolf.data.scores import (
    LabelledScores,
    LabelReading,
    Need,
    Scores,
    declares_a_pool,
    given_beside,
)
from crywolf.data.scores.layout import layout_of, weight_column
from crywolf.data.scores.outputs import outputs
from crywolf.data.scores.rows import checked, narrowed, untouched
from crywolf.data.scores.strata import is_declared, sampled
from crywolf.data.sheet import Sheet, from_columns, has_own_index, series
from crywolf.data.sources import by_item, is_table, read_table
from crywolf.data.table import LazyTable, MemoryTable, Table, open_table
from crywolf.errors import CrywolfError
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Floats, Ints
from crywolf.tools.registry import recognised


@dataclass(frozen=True)
class InEngine:
    """A table that its engine can check, without training rows and other models' rows."""

    table: LazyTable
    played: Mapping[str, str]
    reading: LabelReading
    need: Need

    def checked(self, *extras: nw.Expr) -> LazyScores:
        """Its usable rows. `extras` are further columns to keep."""
        layout = layout_of(self.table, self.played, self.reading, self.need)
        frame = self.table.select(*extras, **layout.cells)
        return checked(self.table, layout, frame, self.reading, self.need)


def in_engine(
    source: Any, reading: LabelReading, need: Need, *, whole: bool = False, always: bool = False
) -> InEngine | None:
    """None for a table that is one for memory: see `_number_columns`, and small files.

    `whole` keeps the columns that play no role, and `always` streams small files too.
    """
    named = given_beside(reading)
    if reading.get("extract") or not all(isinstance(each, str) for each in named.values()):
        return None
    table = open_table(
        source,
        columns={**(reading.get("columns") or {}), **named},
        roles=() if whole else need.roles,
        name=need.name,
        numeric=partial(_number_columns, reading, need),
        always=always,
        encoding=reading.get("encoding"),
    )
    if table is None:
        return None
    table = table.with_samples()
    names = _number_columns(reading, need, table.head)
    if not names or not all(table.has_numbers(table.head.frame[name]) for name in names):
        return None
    return InEngine(*narrowed(table, reading, need), reading, need)


def _number_columns(reading: LabelReading, need: Need, head: Sheet) -> list[str] | None:
    """The columns of scores and weights, or None where the work needs every row in memory.

    That is so for a tool's export, a judge's words, and threads, whose roots are found there.
    """
    ties, labels = group_columns(head), [*head.named("label"), *head.named("gold")]
    if (
        recognised(head)
        or any(head.frame[name].dtype.is_nested() for name in labels)
        or "parent" in ties
        or len(ties) > 1
    ):
        return None
    found, weights = outputs(head, reading, need), weight_column(head)
    if not all(each.is_plain for each in found.values()):
        return None
    if need.each_item and (ties or weights is not None) and not declares_a_pool(reading):
        return None
    names = [each.columns[0].name for each in found.values()]
    return names if weights is None else [*names, weights.name]


def as_table(source: Any) -> object:
    """Scores of any shape as something that `read_table` takes."""
    has_ids = not is_pandas(source, "Series") or has_own_index(source)
    if has_ids and is_table(table := by_item(source, "score")):
        return table
    return {"score": flat(source, "scores")}


def sheet_of(source: Any, reading: LabelReading, need: Need) -> Sheet:
    """The table in memory, with any arrays beside it; for a tool's export, its predictions."""
    columns = reading.get("columns") or {}
    sheet = with_extras(source, given_beside(reading), columns, need, reading.get("encoding"))
    sheet = extracted(sheet, reading.get("extract"), need.models or several(reading.get("model")))
    return predictions(sheet, reading.get("positive"), labelled=need.labelled)


def with_extras(
    source: object,
    extras: Mapping[str, object],
    columns: Columns,
    need: Need | None = None,
    encoding: str | None = None,
) -> Sheet:
    """A table with the roles that were given beside it, as column names or as arrays."""
    columns = {**columns, **{role: v for role, v in extras.items() if isinstance(v, str)}}
    roles, name = (need.roles, need.name) if need else ((), "the table")
    source = source.whole() if isinstance(source, Table) else source
    sheet = read_table(source, columns=columns, roles=roles, name=name, encoding=encoding)
    for role, extra in extras.items():
        if extra is not None and not isinstance(extra, str):
            require_one_index({"table": source, role: extra})
            sheet = _with_column(sheet, role, extra)
    return sheet


def design_of(sheet: Sheet, *, unseen: bool = True) -> Scores:
    """The ids, weights and groups of a sheet that has no one score. `values` are its rows."""
    places = pl.Series("place of the row", np.arange(sheet.frame.height, dtype=float))
    own = {"score": places.name, "model": None}
    placed = replace(
        sheet, frame=sheet.frame.with_columns(places), columns={**sheet.columns, **own}
    )
    scores = in_memory(placed, {}, Need(named=True, unseen=unseen))
    played = {role: name for role, name in scores.account.roles.items() if role != "score"}
    return replace(scores, account=replace(scores.account, roles=played))


def _with_column(sheet: Sheet, role: str, values: object) -> Sheet:
    column = series(f"given {role}", values)
    if len(column) != sheet.frame.height:
        raise CrywolfError(
            f"{sheet.account.source} has {sheet.frame.height:,} rows and {len(column):,} {role}s.",
            f"Give one for each row, or put them in a column {role!r}.",
        )
    columns = {**sheet.columns, role: column.name}
    return replace(sheet, frame=sheet.frame.with_columns(column), columns=columns)


def predictions(sheet: Sheet, positive: object, *, labelled: bool = False) -> Sheet:
    """The predictions in a tool's export as a table of scores; other sheets as they are."""
    tool = recognised(sheet)
    if tool is None or not tool.predicts:
        return sheet
    from crywolf.tools.export import scores_sheet

    return scores_sheet(sheet, tool, positive, labelled=labelled)


def in_memory(source: Any, reading: LabelReading, need: Need) -> Scores:
    """The checked rows as arrays."""
    table, played = narrowed(MemoryTable(sheet_of(source, reading, need)), reading, need)
    layout, sheet = layout_of(table, played, reading, need), table.head
    rows, spans = table.read(layout.cells), layout.spans
    if (clean := untouched(table, layout, rows, reading, need)) is not None:
        rows, account, names = clean
    else:
        lazy = checked(table, layout, nw.from_native(rows.lazy()), reading, need)
        if is_declared(lazy):
            return of_pool(lazy, need, sheet)
        rows, spans = table.engine.collect(lazy.frame).sort(POSITION), lazy.spans
        account, names = lazy.account, lazy.names
    places = rows[POSITION].to_numpy()
    items = None if "item" not in account.roles or need.parts else rows[ITEM]
    if items is None and need.named and sheet.rows[int(places[-1])] - sheet.first >= len(places):
        items = sheet.positions().gather(places)  # The rest keep the positions that they had.
    scores = replace(_as_arrays(rows, spans, account, names, need), items=items)
    if isinstance(scores, LabelledScores) and need.parts:
        return replace(scores, parts=sheet.frame.select(need.parts)[places])
    return scores


def of_pool(lazy: LazyScores, need: Need, sheet: Sheet | None = None) -> LabelledScores:
    """The labelled rows of a whole pool, with its `strata`. `sheet` has any parts' columns."""
    rows, strata = sampled(lazy)
    if not rows[UNLABELLED].sum():
        rows = rows.drop(UNLABELLED)
    if GROUP in rows:  # An engine gives the cells themselves.
        rows = rows.with_columns(pl.col(GROUP).rank("dense").cast(pl.Int64))
    scores = _as_arrays(rows, lazy.spans, lazy.account, lazy.names, need)
    assert isinstance(scores, LabelledScores)
    parts = None
    if sheet is not None and need.parts:
        parts = sheet.frame.select(need.parts)[np.append(rows[POSITION], strata.first)]
    items = None if need.parts else rows.get_column(ITEM, default=None)
    return replace(scores, items=items, weights=strata.weights(), strata=strata, parts=parts)


def _as_arrays(
    rows: pl.DataFrame, spans: Mapping[str, Span], account: Account, names: ClassNames, need: Need
) -> Scores:
    values = {
        name: rows[span.column].to_numpy().astype(span.kind, copy=False)
        for name, span in spans.items()
    }
    groups = rows.get_column(GROUP, default=None)
    scores = Scores(
        values=next(iter(values.values())),
        account=account,
        weights=rows[WEIGHT].to_numpy().astype(float, copy=False) if WEIGHT in rows else None,
        groups=None if groups is None else own_groups(groups.fill_null(-1).to_numpy()),
    )
    if not need.labelled:
        return scores
    return LabelledScores(
        **vars(scores),
        by_model=values if need.several else {},
        is_positive=rows[POSITIVE].cast(pl.Boolean).to_numpy(),
        unlabelled=rows[UNLABELLED].cast(pl.Boolean).to_numpy() if UNLABELLED in rows else None,
        names=names,
    )


def from_arrays(
    labels: Any,
    scores: Mapping[str, Floats],
    weights: Floats | None,
    groups: Ints | None,
    reading: LabelReading,
    need: Need,
) -> LabelledScores:
    """Arrays that have rows to leave out. What each one is, is not in doubt."""
    given = {"label": labels, "weight": weights, "group": groups}
    arrays = {role: values for role, values in given.items() if values is not None}
    frame = from_columns([*((f"given {role}", v) for role, v in arrays.items()), *scores.items()])
    roles = dict.fromkeys(("item", "model", "split", "group", "weight", "stratum"), None)
    roles |= {role: f"given {role}" for role in arrays} | {"score": frame.columns[-1]}
    sheet = Sheet.in_memory(frame, "the arrays")
    own = LabelReading(columns=roles, sample_weight=None, groups=None, human_labels=True)
    found = in_memory(sheet, reading | own, replace(need, models=frame.columns[len(arrays) :]))
    assert isinstance(found, LabelledScores)
    by_model = dict(zip(scores, found.by_model.values(), strict=False))
    strata = found.strata and replace(
        found.strata, columns=dict(zip(scores, found.strata.columns.values(), strict=True))
    )
    account = replace(found.account, roles={}, sampling=None)
    return replace(found, by_model=by_model, account=account, strata=strata)
