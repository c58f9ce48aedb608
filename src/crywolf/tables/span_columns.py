"""The columns that only spans have, and the texts that spans point into."""

from dataclasses import replace

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing
from crywolf.tables.cells import id_texts, refuse_rounded_ids, required_ids
from crywolf.tables.classes import NOT_VALUES
from crywolf.tables.numbers import numbers
from crywolf.tables.roles import Columns, column_named, naming, plain_name
from crywolf.tables.sheet import Sheet
from crywolf.tables.sources import by_item, read_table

_NAMES = {
    "start": "start startoffset startchar charstart startindex spanstart begin",
    "end": "end endoffset endchar charend endindex spanend stop",
    "link": "link linkid kbid entityid qid record",
    "quote": "quote mention spantext surface text",
}
_LONGEST_TEXT = 2**31


def span_sheet(source: object, columns: Columns | None, name: str) -> Sheet:
    """`read_table`, where `columns` may also name the start, end, link and quote."""
    columns = columns or {}
    usual = {role: column for role, column in columns.items() if role not in _NAMES}
    sheet = read_table(source, columns=usual, name=name)
    return replace(sheet, columns={**sheet.columns, **columns})


def span_column(sheet: Sheet, role: str) -> pl.Series | None:
    """The column that the user named for the role, or the one with the best name for it."""
    names = sheet.frame.columns
    if role in sheet.columns:
        named = sheet.columns[role]
        return sheet.frame[column_named(names, named, sheet.account.source)] if named else None
    for usual in _NAMES[role].split():
        if any(plain_name(name) == usual for name in names):
            return sheet.frame[column_named(names, usual, sheet.account.source)]
    return None


def offsets(sheet: Sheet, role: str) -> pl.Series:
    """The starts or the ends, as whole numbers, with null for blanks."""
    if (column := span_column(sheet, role)) is None:
        raise CrywolfError(
            f"{sheet.account.source} has no {role} column among "
            f"{listing(sheet.frame.columns, most=20)}.",
            f"Head a column {role!r}, or name it with {naming(role)}.",
        )
    values = numbers(sheet, column)
    whole = (values >= 0) & (values < _LONGEST_TEXT) & (values == np.floor(values))
    if len(wrong := np.flatnonzero(~whole & ~np.isnan(values))):
        raise CrywolfError(
            f"{sheet.where(wrong[0])} has the {role} {listing([column[int(wrong[0])]])}.",
            "Count characters from 0, in whole numbers.",
        )
    return pl.Series(role, values, nan_to_null=True).cast(pl.Int64)


def links(sheet: Sheet) -> pl.Series:
    """Each span's linked record as a text id, or null."""
    if (column := span_column(sheet, "link")) is None:
        return pl.repeat(None, sheet.frame.height, dtype=pl.String, eager=True).rename("link")
    texts = id_texts(column)
    refuse_rounded_ids(sheet, column, texts)
    blank = texts.str.to_lowercase().is_in([*NOT_VALUES, "none", "nil"]).fill_null(False)
    return without_decimals(texts.set(blank, None)).rename("link")


def without_decimals(ids: pl.Series) -> pl.Series:
    """`7.0` as `7`: pandas saves whole numbers so in any column that has a blank."""
    return ids.str.replace(r"^(-?[0-9]+)\.0$", "${1}") if ids.str.ends_with(".0").any() else ids


def item_column(sheet: Sheet) -> pl.Series:
    """Each row's item as a text id. A blank is an error."""
    ids = sheet.ids()
    ids = sheet.require("item") if ids is None else ids
    texts = id_texts(ids).rename("item")
    if texts.has_nulls():
        required_ids(sheet, ids, "item")
    refuse_rounded_ids(sheet, ids, texts)
    return texts


def read_texts(source: object, columns: Columns | None = None) -> pl.DataFrame:
    """Distinct items and their texts, from a table or a mapping from id to text."""
    sheet = read_table(by_item(source, "text"), columns=columns, name="the items")
    texts = sheet.require("text").cast(pl.String).fill_null("")
    return one_row_each(sheet, pl.DataFrame({"item": item_column(sheet), "text": texts}))


def one_row_each(sheet: Sheet, facts: pl.DataFrame) -> pl.DataFrame:
    """`facts`, which has a row for each of the sheet's, without repeats. They must agree."""
    first = facts["item"].is_first_distinct()
    if first.all():
        return facts
    if (clash := facts.to_struct().is_first_distinct() & ~first).any():
        row = clash.arg_true()[0]
        raise CrywolfError(
            f"{sheet.where(row)} repeats the item {listing([facts['item'][row]])} with another "
            f"{' or '.join(facts.columns[1:])}.",
            "Keep one row for each item.",
        )
    return facts.filter(first)
