"""A model's scores from a table, with or without labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.arrays import flat, is_pandas, remark_negatives, require_one_index, score_array
from crywolf.data.cells import (
    class_codes,
    id_codes,
    id_texts,
    numbers,
    refuse_rounded_ids,
    required_ids,
    without_blanks,
)
from crywolf.data.classes import positive_classes
from crywolf.data.codes import all_differ
from crywolf.data.frames import has_own_index, series
from crywolf.data.judges import answer_column, column_scores
from crywolf.data.roles import Columns, column_named, naming
from crywolf.data.rows import own_groups, require_rows, usable_rows
from crywolf.data.scores import LabelledScores, Scores
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, is_frame, read_table
from crywolf.data.training import unseen_rows
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.tools.registry import recognised

_OTHER_MODELS = "from other models"


def read_scores(
    source: Any,
    *,
    columns: Columns | None = None,
    model: str | None = None,
    positive: object = None,
    missing: str = "error",
    classes: Sequence[str] | None = None,
    unseen: bool = True,
) -> Scores:
    """Read scores from a table, a mapping or pandas series of id to score, or a plain array.

    `model` picks one model's rows from a table of several. Where a judge gives labels and no
    scores, `positive` says which of them count, and `classes`, the classes that people used, shows
    whether the judge is on their scale. `unseen` leaves out rows marked as training data.
    """
    if isinstance(source, Scores):
        return source
    table = _as_table(source)
    if table is None:
        array = flat(source, "scores")
        if array.dtype.kind in "biuf" or not len(array):
            return score_array(array, missing)
        table = {"score": array}
    columns = columns or {}
    sheet = read_table(table, columns=columns, roles=["score"], name="the scores")
    sheet = one_model(predictions(unseen_rows(sheet) if unseen else sheet, positive), model)
    column = sheet.find("score")
    answers = answer_column(sheet) if column is None else column
    values, remark = column_scores(sheet, answers, column is None, positive, classes)
    ids = sheet.ids()
    if ids is None and _OTHER_MODELS in sheet.account.left_out:
        ids = sheet.require("item")
    scores, keep = _checked(sheet, ids, values, None, missing)
    if ids is None and not (isinstance(keep, slice) and sheet.rows[-1] - sheet.first < len(values)):
        # Some rows are gone, and the rest must keep the positions that they had.
        positions = sheet.positions().to_numpy()[keep]
        scores = replace(scores, items=pl.Series("item", positions).cast(pl.String))
    return _remarked(scores, remark)


def labelled_table(
    source: object,
    positive: object,
    extras: Mapping[str, object],
    columns: Columns,
    model: str | None,
    missing: str,
) -> LabelledScores:
    """`read_labelled` for a table. `extras` has the weights and groups given beside it."""
    sheet = unseen_rows(with_extras(source, extras, columns, roles=["score", "label"]))
    sheet = one_model(predictions(sheet, positive, labelled=True), model)
    return labelled_sheet(sheet, positive, missing)[0]


def predictions(sheet: Sheet, positive: object, *, labelled: bool = False) -> Sheet:
    """The predictions in a tool's export as a table of scores; other sheets as they are."""
    tool = recognised(sheet)
    if tool is None or not tool.predicts:
        return sheet
    from crywolf.tools.sheets import scores_sheet

    return scores_sheet(sheet, tool, positive, labelled=labelled)


def with_extras(
    source: object, extras: Mapping[str, object], columns: Columns, *, roles: Sequence[str] = ()
) -> Sheet:
    """A table with the weights and groups given beside it, as column names or as arrays."""
    columns = {**columns, **{role: v for role, v in extras.items() if isinstance(v, str)}}
    sheet = read_table(source, columns=columns, roles=roles)
    for role, extra in extras.items():
        if extra is not None and not isinstance(extra, str):
            require_one_index({"table": source, role: extra})
            sheet = _with_column(sheet, role, extra)
    return sheet


def labelled_sheet(sheet: Sheet, positive: object, missing: str) -> tuple[LabelledScores, Sheet]:
    """The labelled scores of a sheet, and the sheet with only the rows that they come from."""
    labels, classes, blanks = class_codes(
        sheet, sheet.require(label_role(sheet)), named=positive, blank="with no label"
    )
    sheet, labels = without_blanks(sheet, labels, blanks)
    chosen, names = positive_classes(classes, positive)
    judged = sheet.find("score") is None and sheet.find("prediction") is not None
    column = sheet.require("prediction" if judged else "score")
    values, remark = column_scores(sheet, column, judged, positive, classes)
    scores, keep = _checked(sheet, sheet.find("item"), values, labels, missing)
    positives = chosen[labels[keep]]
    negatives = [name for name, is_chosen in zip(classes, chosen, strict=True) if not is_chosen]
    account = remark_negatives(_remarked(scores, remark).account, positives, negatives)
    fields: dict[str, Any] = vars(scores) | {"account": account}
    labelled = LabelledScores(**fields, is_positive=positives, names=names)
    return labelled, sheet if isinstance(keep, slice) else sheet.without(~keep, "unused")


def label_role(sheet: Sheet) -> str:
    """Gold labels serve where there are no others."""
    return "gold" if sheet.find("label") is None and sheet.find("gold") is not None else "label"


def _as_table(source: Any) -> object:
    """`source` as something that `read_table` takes, or None for a plain array."""
    if is_pandas(source, "Series") and not has_own_index(source):
        return None
    source = by_item(source, "score")
    records = isinstance(source, list | tuple) and source and isinstance(source[0], Mapping)
    return source if records or isinstance(source, Mapping) or is_frame(source) else None


def _remarked(scores: Scores, remark: str | None) -> Scores:
    if remark is None:
        return scores
    return replace(scores, account=scores.account.remarking(scores.account.used, remark))


def _with_column(sheet: Sheet, role: str, values: object) -> Sheet:
    column = series(f"given {role}", values)
    if len(column) != sheet.frame.height:
        raise CrywolfError(
            f"{sheet.account.source} has {sheet.frame.height:,} rows and {len(column):,} {role}s.",
            f"Give one for each row, or put them in a column {role!r}.",
        )
    columns = {**sheet.columns, role: column.name}
    return replace(sheet, frame=sheet.frame.with_columns(column), columns=columns)


def one_model(sheet: Sheet, model: str | None) -> Sheet:
    """The rows or the column of one model, from a sheet that may hold several."""
    require_rows(sheet.account)
    if model is not None and sheet.find("model") is None and sheet.find("score") is None:
        wide = column_named(sheet.frame.columns, model, sheet.account.source)
        return replace(sheet, columns={**sheet.columns, "score": wide})
    column = sheet.find("model") if model is None else sheet.require("model")
    if column is None:
        return sheet
    codes, ids = id_codes(column)
    names = ids.to_list()
    if model is None and len(names) < 2:
        return sheet
    asked = str(model).strip()
    found = [n for n in names if n == asked] or [n for n in names if n.lower() == asked.lower()]
    if model is None or len(found) != 1:
        lack = "several models" if model is None else f"no model {listing([model])}, only"
        raise CrywolfError(
            f"{sheet.account.source} has {lack}: {listing(names, most=20)}.",
            f"Choose one with {option('model')}. If the column means something else, rename it.",
        )
    return sheet.without(codes != names.index(found[0]), _OTHER_MODELS)


def _checked(
    sheet: Sheet, ids: pl.Series | None, values: Floats, labels: Ints | None, missing: str
) -> tuple[Scores, Bools | slice]:
    """Scores without repeats and unusable rows, and the rows of the sheet that they come from."""
    weights = groups = items = None
    if (column := sheet.find("weight")) is not None:
        weights = numbers(sheet, column).astype(np.float64, copy=False)
    if (column := sheet.find("group")) is not None:
        groups = id_codes(column)[0]
    repeated = np.zeros(len(values), dtype=bool)
    if ids is not None:
        items = (ids if ids.dtype.is_integer() else id_texts(ids)).rename("item")
        refuse_rounded_ids(sheet, ids, items)
        if items.has_nulls() or not all_differ(items):
            facts = {"score": values, "label": labels, "weight": weights, "group": groups}
            repeated = _repeats(sheet, ids, facts)
    values, keep, account = _usable(sheet, values, weights, repeated, missing)
    return Scores(
        values=values[keep],
        account=account,
        items=items if items is None or isinstance(keep, slice) else items.filter(keep),
        weights=None if weights is None else weights[keep],
        groups=None if groups is None else own_groups(groups[keep]),
    ), keep


def _usable(
    sheet: Sheet, values: Floats, weights: Floats | None, repeated: Bools, missing: str
) -> tuple[Floats, Bools | slice, Account]:
    if not repeated.any():
        return usable_rows(values, weights, missing, sheet.account, sheet.where)
    keep, sheet, values = ~repeated, sheet.without(repeated, "repeated"), values.copy()
    weights = None if weights is None else weights[keep]
    values[keep], kept, account = usable_rows(
        values[keep], weights, missing, sheet.account, sheet.where
    )
    if not isinstance(kept, slice):
        keep[~repeated] = kept
    return values, keep, account


def _repeats(sheet: Sheet, ids: pl.Series, facts: Mapping[str, Floats | Ints | None]) -> Bools:
    """The rows that say again what an earlier row says of the same item."""
    codes, items = required_ids(sheet, ids, "item")
    firsts = np.unique(codes, return_index=True)[1][codes]
    for role, fact in facts.items():
        if fact is None:
            continue
        differs = (fact != fact[firsts]) & ~(np.isnan(fact) & np.isnan(fact[firsts]))
        if differs.any():
            row = int(differs.argmax())
            raise CrywolfError(
                f"{sheet.where(row)} repeats the item {listing([items[int(codes[row])]])} of "
                f"{sheet.place(sheet.rows[int(firsts[row])])} with another {role}.",
                f"Keep one row for each item. If {listing([ids.name])} does not hold the items' "
                f"ids, name the column that does with {naming('item')}.",
            )
    repeated: Bools = firsts != np.arange(len(codes))
    return repeated
