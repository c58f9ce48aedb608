"""Each judge's answer on each item, from a table with a row for each answer or a column each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crywolf.data import Columns, Sheet, class_key, read_table
from crywolf.data.cells import id_codes, id_texts, required_ids
from crywolf.data.classes import grades_of
from crywolf.data.roles import column_named, naming, plain_name
from crywolf.data.rows import require_rows
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Ints

MOST_JUDGES = 100
_ANSWERS = ("score", "prediction", "label")
_SET_UPS = {"prompt", "promptname", "promptid", "promptversion", "version", "variant"}


@dataclass(frozen=True)
class Answers:
    """`rows` gives, for each judge, the row of `sheet` that answers each of `items`, or -1.

    `columns` gives the column that holds each judge's answers.
    """

    sheet: Sheet
    items: pl.Series
    rows: dict[str, Ints]
    columns: dict[str, pl.Series]
    others: pl.DataFrame
    """The columns that say something else about each row, such as its rule."""
    notes: tuple[str, ...]


def read_answers(
    source: Any, classes: Sequence[str], models: Sequence[str] | None, columns: Columns | None
) -> Answers:
    """`classes` are the raters'. They show which of a table's unnamed columns are judges."""
    sheet = read_table(source, columns=columns, name="the answers")
    require_rows(sheet.account)
    ids = sheet.ids()
    item, items = required_ids(sheet, sheet.require("item") if ids is None else ids, "item")
    rows: dict[str, Ints]
    if set_up := _set_up_columns(sheet, item):
        judge, names = _judge_of_each_row(sheet, set_up)
        if (column := _answer_column(sheet)) is None:
            column = sheet.require("label")
        chosen = _chosen(names, models, sheet)
        rows = {n: np.flatnonzero(judge == names.index(n)) for n in chosen}
        found = dict.fromkeys(chosen, column)
    else:
        chosen = _chosen(_judge_columns(sheet, classes, models), None, sheet)
        found = {name: sheet.frame[name] for name in chosen}
        rows = dict.fromkeys(chosen, np.arange(len(item)))
    taken = {*set_up, *(column.name for column in found.values())}
    others = [name for name in sheet.frame.columns if sheet.is_spare(name) and name not in taken]
    rows = {n: _row_of_each(sheet, item, items, rows[n], column) for n, column in found.items()}
    guessed = others and not (set_up or models) and _answer_column(sheet) is None
    note = f"Not read as judges: {listing(others)}. To choose the columns, use {option('models')}."
    return Answers(
        sheet, items, rows, found, sheet.frame.select(others), (note,) if guessed else ()
    )


def _set_up_columns(sheet: Sheet, item: Ints) -> list[str]:
    """The columns that say whose answer a row is: the model's, the prompt's or both."""
    model = sheet.find("model")
    found, keys = ([], [item]) if model is None else ([model.name], [item, model.alias("model")])
    prompts = [n for n in sheet.frame.columns if plain_name(n) in _SET_UPS and n not in found]
    if not prompts:
        return found
    # A prompt that never differs between an item's rows is the item's own text.
    distinct = pl.DataFrame(keys).n_unique()
    return found + [
        name
        for name in prompts
        if pl.DataFrame([*keys, sheet.frame[name].alias("prompt")]).n_unique() > distinct
    ]


def _judge_of_each_row(sheet: Sheet, set_up: Sequence[str]) -> tuple[Ints, list[str]]:
    parts = [id_texts(sheet.frame[name]) for name in set_up]
    joined = pl.select(pl.concat_str(parts, separator=" / ")).to_series()
    judge, names = required_ids(sheet, joined, "judge")
    return judge, names.to_list()


def _answer_column(sheet: Sheet) -> pl.Series | None:
    """The column that the user named, or else scores before predictions before labels."""
    roles = sorted(_ANSWERS, key=lambda role: role not in sheet.columns)
    return next((column for role in roles if (column := sheet.find(role)) is not None), None)


def _judge_columns(sheet: Sheet, classes: Sequence[str], models: Sequence[str] | None) -> list[str]:
    source, names = sheet.account.source, sheet.frame.columns
    if models:
        return [column_named(names, name, source) for name in models]
    keys, answer = {*map(class_key, classes)}, _answer_column(sheet)
    spare = {
        column.name: [class_key(cell) for cell in column.drop_nulls().head(200)]
        for column in sheet.frame
        if sheet.is_spare(column.name)
    }
    labels = [n for n, cells in spare.items() if sum(c in keys for c in cells) > len(cells) / 2]
    scores = [n for n, cells in spare.items() if cells and grades_of(cells) is not None]
    if answer is not None and (not labels or set(_ANSWERS) & set(sheet.columns)):
        return [answer.name]
    if answer is None and (labels or scores):
        return labels or scores
    could_be = names if answer is None else [answer.name, *labels]
    raise CrywolfError(
        f"In {source}, it is not evident which of {listing(could_be)} hold a judge's answers. "
        f"The raters' labels are {listing(classes)}.",
        f"Name the judges' columns with {option('models')}.",
    )


def _chosen(names: list[str], models: Sequence[str] | None, sheet: Sheet) -> list[str]:
    if unknown := [name for name in models or () if name not in names]:
        raise CrywolfError(
            f"{sheet.account.source} has no judge {listing(unknown)}.", f"It has {listing(names)}."
        )
    chosen = list(dict.fromkeys(models or names))
    if len(chosen) > MOST_JUDGES:
        raise CrywolfError(
            f"{sheet.account.source} has {len(chosen):,} judges; the limit is {MOST_JUDGES}.",
            f"Choose some with {option('models')}, or name their column with {naming('model')}.",
        )
    return chosen


def _row_of_each(sheet: Sheet, item: Ints, items: pl.Series, rows: Ints, column: pl.Series) -> Ints:
    """Which of one judge's `rows` answers each item. Rows that repeat an item must agree."""
    found = np.full(len(items), -1)
    found[item[rows[::-1]]] = rows[::-1]
    again = rows[found[item[rows]] != rows]
    if len(again):
        said = id_codes(column.gather(np.append(again, found[item[again]])))[0].reshape(2, -1)
        if len(torn := again[said[0] != said[1]]):
            raise CrywolfError(
                f"{sheet.where(torn[0])} gives the item {listing([items[int(item[torn[0]])]])} "
                "another answer than an earlier row does.",
                "Keep one answer from each judge on each item. If a column says which prompt or "
                f"run a row is from, name it with {naming('model')}.",
            )
    return found
