"""A model's scores from a table, with or without labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.tables.arrays import flat, is_pandas, remark_negatives, require_one_index, score_array
from crywolf.tables.cells import class_codes, id_codes, id_texts, required_ids
from crywolf.tables.classes import EVIDENT, MOST_CLASSES, class_key, positive_classes
from crywolf.tables.frames import has_own_index, series
from crywolf.tables.judges import judge_scores
from crywolf.tables.numbers import numbers
from crywolf.tables.roles import Columns, naming
from crywolf.tables.scores import LabelledScores, Scores
from crywolf.tables.sheet import Sheet
from crywolf.tables.sources import by_item, is_frame, read_table
from crywolf.tables.usable import own_groups, require_rows, usable_rows


def read_scores(
    source: Any,
    *,
    columns: Columns | None = None,
    model: str | None = None,
    positive: object = None,
    missing: str = "error",
    classes: Sequence[str] | None = None,
) -> Scores:
    """Read scores from a table, a mapping or pandas series of id to score, or a plain array.

    `model` picks one model's rows from a table of several. Where a judge gives labels and no
    scores, `positive` says which of them count, and `classes`, the classes that people used, shows
    whether the judge is on their scale.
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
    sheet = _one_model(sheet, model)
    column = sheet.find("score")
    answers = _answers(sheet) if column is None else column
    values, remark = _values(sheet, answers, column is None, positive, classes)
    scores, _ = _checked(sheet, sheet.ids(), values, None, missing)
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
    columns = {**columns, **{role: v for role, v in extras.items() if isinstance(v, str)}}
    sheet = read_table(source, columns=columns, roles=["score", "label"])
    for role, extra in extras.items():
        if extra is not None and not isinstance(extra, str):
            require_one_index({"table": source, role: extra})
            sheet = _with_column(sheet, role, extra)
    sheet = _one_model(sheet, model)
    role = "gold" if sheet.find("label") is None and sheet.find("gold") is not None else "label"
    labels, classes, blanks = class_codes(sheet, sheet.require(role), named=positive)
    account = sheet.account
    for why, number in blanks.items():
        account = account.without(number, "with no label" if why == "blank" else why)
    require_rows(account)
    sheet, labels = replace(sheet.without(labels < 0, ""), account=account), labels[labels >= 0]
    chosen, names = positive_classes(classes, positive)
    judged = sheet.find("score") is None and sheet.find("prediction") is not None
    column = sheet.require("prediction" if judged else "score")
    values, remark = _values(sheet, column, judged, positive, classes)
    scores, keep = _checked(sheet, sheet.find("item"), values, labels, missing)
    positives = chosen[labels[keep]]
    negatives = [name for name, is_chosen in zip(classes, chosen, strict=True) if not is_chosen]
    account = remark_negatives(_remarked(scores, remark).account, positives, negatives)
    return LabelledScores(
        **vars(replace(scores, account=account)), is_positive=positives, names=names
    )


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


def _one_model(sheet: Sheet, model: str | None) -> Sheet:
    require_rows(sheet.account)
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
            f"Choose one with {option('model')}.",
        )
    return sheet.without(codes != names.index(found[0]), "from other models")


def _answers(sheet: Sheet) -> pl.Series:
    """The column of a judge's answers, in a table that has no column named as scores."""
    column = sheet.find("prediction")
    if column is not None:
        return column
    column = sheet.find("label")
    if column is None:
        return sheet.require("score")
    for other in sheet.frame if "label" not in sheet.columns else ():
        if other.name != column.name and sheet.is_spare(other.name) and _has_fractions(other):
            raise CrywolfError(
                f"{sheet.account.source} has no score column. The model's output could be "
                f"{listing([other.name])} or {listing([column.name])}.",
                f"Name scores with {naming('score')}, or a judge's answers with {naming('label')}.",
            )
    return column


def _has_fractions(column: pl.Series) -> bool:
    if not column.dtype.is_float() and column.dtype != pl.String:
        return False
    return bool(id_texts(column.head(1_000)).str.contains(r"^-?\d*[.,]\d+(e-?\d+)?\s?%?$").any())


def _values(
    sheet: Sheet, column: pl.Series, judged: bool, positive: object, classes: Sequence[str] | None
) -> tuple[Floats, str | None]:
    """The scores in a column, and a remark on how they were read. `judged` columns hold labels."""
    if not judged and not _holds_names(column):
        return numbers(sheet, column), None
    if column.n_unique() > MOST_CLASSES or _has_fractions(column.filter(_below_one(column))):
        return numbers(sheet, column), None
    codes, answers, _ = class_codes(sheet, column, named=positive)
    if not judged and {class_key(answer) for answer in answers} <= EVIDENT:
        positive = None  # In a score column, yes means that the model flags the item.
    scores, remark = judge_scores(answers, positive, classes)
    return np.append(scores, np.nan)[codes], remark


def _below_one(column: pl.Series) -> pl.Series:
    """The cells that look like probabilities, which no scale of grades has."""
    return id_texts(column).str.contains(r"^0?[.,]|%").fill_null(False)


def _holds_names(column: pl.Series) -> bool:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return False
    return not any(id_texts(part).str.contains("[0-9]").any() for part in (column[:100], column))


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
        items = id_texts(ids).rename("item")
        if items.has_nulls() or (ids if ids.dtype.is_integer() else items).n_unique() < len(items):
            facts = {"score": values, "label": labels, "weight": weights, "group": groups}
            repeated = _repeats(sheet, ids, facts)
    values, keep, account = _usable(sheet, values, weights, repeated, missing)
    if not isinstance(keep, slice):
        if items is None and labels is None:
            items = pl.Series("item", np.arange(len(keep))).cast(pl.String)
        items = None if items is None else items.filter(keep)
    return Scores(
        values=values[keep],
        account=account,
        items=items,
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
