"""The one place where each column of a table of scores gets its role."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crywolf.data import score_roles as roles
from crywolf.data.cells import class_codes, id_texts
from crywolf.data.classes import limit_classes
from crywolf.data.engines.scores import GROUP, ITEM, PART, SCORE, WEIGHT, Span
from crywolf.data.groups import group_columns, group_names
from crywolf.data.options import LabelReading, Need
from crywolf.data.roles import HEAD, is_note
from crywolf.data.table import Cells, Table
from crywolf.errors import listing
from crywolf.results import Account

LABEL, MODEL = "label", "model"
OTHER_MODELS = "from other models"


@dataclass(frozen=True)
class Layout:
    """The columns to read, under their roles' names, and each model's. `account` names them."""

    cells: Mapping[str, Cells]
    spans: Mapping[str, Span]
    account: Account


def layout_of(table: Table, played: Mapping[str, str], reading: LabelReading, need: Need) -> Layout:
    """Settle every role, or ask. `played` has the columns by which rows were left out."""
    sheet, positive = table.head, reading.get("positive")
    label = roles.label_column(sheet) if need.labelled else None
    outputs = {
        name: roles.settled_output(table, output, positive, need)
        for name, output in roles.outputs(sheet, reading, need).items()
    }
    cells, names = _ids(table, need)
    spans, classes, account = {}, need.classes, table.account
    for at, (name, output) in enumerate(outputs.items()):
        values, remark = output.columns[0] if output.is_plain else None, None
        if values is None:
            if label is not None and classes is None:
                classes = class_codes(sheet, label, named=positive)[1]
            values, remark = output.scores(sheet, positive, classes)
        account = account if remark is None else account.remarking(account.used, remark)
        kind = np.float32 if values.dtype == pl.Float32 else np.float64
        spans[name] = Span(f"{SCORE} {at}" if need.several else SCORE, kind)
        cells[spans[name].column] = "numbers", values
        names |= output.roles()
    if need.several and "model" in played:
        cells[MODEL] = "classes", sheet.require("model")
    elif need.several:
        names["score"] = ", ".join(outputs)
        account = account if need.models else _noting_others(table, outputs, account)
    if label is not None:
        taken = [column.name for output in outputs.values() for column in output.columns]
        roles.ask_about_labels(table, label, taken)
        roles.ask_about_origins(table, label, reading)
        roles.ask_about_items(table, next(iter(outputs.values())))
        _limit_labels(table, label)
        cells[LABEL], names["label"] = ("classes", label), label.name
    roles.ask_about_weights(table)
    if (weights := roles.weight_column(sheet)) is not None:
        cells[WEIGHT], names["weight"] = ("numbers", weights), weights.name
    if (groups := group_names(sheet)) is not None:
        cells[GROUP] = "keys", groups
        names |= {role: column.name for role, column in group_columns(sheet).items()}
    if need.parts:
        cells[PART] = "ids", sheet.frame.select(need.parts).hash_rows()
    negated = bool(reading.get("lower_is_positive"))
    return Layout(
        cells, spans, replace(account, roles={**names, **played, **account.roles}, negated=negated)
    )


def _ids(table: Table, need: Need) -> tuple[dict[str, Cells], dict[str, str]]:
    """The item column. Where items need names, an index serves if it tells the rows apart."""
    sheet, engine = table.head, table.engine
    ids = sheet.find("item")
    if ids is None and need.named and (index := sheet.ids(any_name=need.each_once)) is not None:
        frame = table.select(item=("ids", index))
        repeats = engine.has_repeats(frame, ITEM, table.account.used, exact=need.each_once)
        ids = None if repeats else index
    by_position = engine.ordered and OTHER_MODELS not in table.account.left_out
    is_long = need.several and sheet.find("model") is not None
    if ids is None and not (is_long or (need.named and not by_position)):
        return {}, {}
    ids = sheet.require("item") if ids is None else ids
    name = {"item": ids.name.strip() or "(the index)"}
    if need.parts:  # One item may be in several slices, as when two rules fire on it.
        ids = (id_texts(ids) + " in " + sheet.frame[need.parts[0]]).rename(ids.name)
    return {ITEM: ("hashed ids" if need.named else "ids", ids)}, name


def _noting_others(table: Table, models: Mapping[str, object], account: Account) -> Account:
    spare = (column.name for column in table.head.spare())
    if not (others := [name for name in spare if name not in models and not is_note(name)]):
        return account
    return account.remarking(
        account.used, f"without {listing(others)}, taken for no model's scores"
    )


def _limit_labels(table: Table, label: pl.Series) -> None:
    """Do not let an engine group by scores or ids."""
    if label.dtype != pl.Object and label.head(HEAD).n_unique() > HEAD / 2:
        some = table.select(label=("classes", label)).select(LABEL).head(20_000)
        what = f"The start of column {listing([label.name])} of {table.account.source}"
        limit_classes(table.engine.collect(some)[LABEL].n_unique(), what)
