"""A table opened with all of its columns, and the cells by which views of it are cut and read."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import has_single_values, id_texts
from crywolf.data.classes import (
    class_key,
    limit_classes,
    merge_spellings,
    positive_classes,
)
from crywolf.data.engines import may_stay
from crywolf.data.engines.engine import Frame
from crywolf.data.extract import extracted
from crywolf.data.limits import MOST_CLASSES, MOST_SLICES, limit
from crywolf.data.roles import (
    column_named,
)
from crywolf.data.rule_columns import (
    plain_columns,
)
from crywolf.data.scores import LabelReading, given_beside
from crywolf.data.scores.layout import weight_column
from crywolf.data.scores.outputs import Output
from crywolf.data.scores.tables import with_extras
from crywolf.data.sheet import Sheet
from crywolf.data.table import Cells, MemoryTable, Table, open_table
from crywolf.errors import listing

BLANK = "(blank)"


def open_whole(
    source: Any, reading: LabelReading, numeric: Callable[[Sheet], Iterable[str]]
) -> tuple[Table, LabelReading]:
    """A table with all of its columns, and the options that are left to read its views with.

    It stays in its engine if that can read the columns that `numeric` picks.
    """
    beside, encoding = plain_columns(given_beside(reading)), reading.get("encoding")
    columns = plain_columns(reading.get("columns"))

    def numbers(head: Sheet) -> list[str]:
        weights = weight_column(head)
        return [*dict.fromkeys(numeric(head)), *([] if weights is None else [weights.name])]

    extract = reading.get("extract")
    if may_stay(source) and not extract and all(isinstance(c, str) for c in beside.values()):
        lazy = open_table(
            source,
            columns=columns | beside,
            roles=(),
            name="the table",
            numeric=numbers,
            encoding=encoding,
        )
        if lazy is not None:
            lazy = lazy.with_samples()
            head, labels = lazy.head.frame, [*lazy.head.named("label"), *lazy.head.named("gold")]
            plain = all(has_single_values(head[name]) for name in labels)
            if plain and all(lazy.has_numbers(head[name]) for name in numbers(lazy.head)):
                return lazy, unread(reading, lazy.head)
    sheet = extracted(with_extras(source, beside, columns, None, encoding), extract)
    return MemoryTable(sheet), unread(reading, sheet)


def unread(reading: LabelReading, sheet: Sheet) -> LabelReading:
    """The options for a view of a sheet, which already has the columns that were given."""
    left = LabelReading(columns=None, sample_weight=None, groups=None)
    if stratum := sheet.columns.get("stratum"):
        left["columns"] = {"stratum": stratum}
    if not isinstance(reading.get("random_rows"), str | None):
        left["random_rows"] = sheet.columns["random_rows"]
    return reading | left


def values_of(
    table: Table, column: pl.Series, most: int, what: str, key: Callable[[str], str] = class_key
) -> dict[str, pl.Series]:
    """A column's `distinct` cells under the commonest spelling of each, the commonest first."""
    found = table.distinct(column, most=most).sort("len", "c0", descending=[True, False])["c0"]
    hint = f"Check that {listing([column.name])} is the right column."
    limit(len(found), most, f"or more {what}", table.account.source, hint)
    names: dict[str, str] = {}
    places: dict[str, list[int]] = {}
    for at, text in enumerate(id_texts(found).fill_null(BLANK)):
        places.setdefault(names.setdefault(key(text), text), []).append(at)
    return {name: found.gather(rows) for name, rows in places.items()}


def slices_of(table: Table, each: str) -> Iterator[tuple[str, Table]]:
    """The rows that have each value of a column."""
    column = table.head.frame[column_named(table.head.frame.columns, each, table.account.source)]
    values = values_of(table, column, MOST_SLICES, "slices")
    if column.name in table.head.named("group") and "group" not in table.head.columns:
        table = table.viewed({"group": None})  # Each slice would be a sample of one.
    return zip(values, table.split(column, [*values.values()], "of other slices"), strict=True)


def label_cells(table: Table, column: pl.Series, positive: object) -> tuple[pl.Series, pl.Series]:
    """The `distinct` labels that are negative, and those that are positive. The rest are blank."""
    cells, sizes = table.distinct(column, most=MOST_CLASSES)
    limit_classes(len(cells), f"Column {listing([column.name])} of {table.account.source}")
    codes, classes = merge_spellings(
        cells.to_list(), sizes.to_numpy(), named=positive, typed=table.head.typed, judged=True
    )
    broken = np.append(positive_classes(classes, positive)[0], False)[codes]
    return cells.filter(~broken & (codes >= 0)), cells.filter(broken)


def score_cells(sheet: Sheet, name: str, positive: object) -> Cells:
    """How to read a column of scores, or of a judge's answers."""
    output = Output("score", [sheet.frame[name]])
    return "numbers", sheet.frame[name] if output.is_plain else output.scores(
        sheet, positive, None
    )[0]


def varies(table: Table, value: Cells, *keys: Cells) -> bool:
    """Whether rows that have the same `keys` have different values."""
    named = {f"key{at}": each for at, each in enumerate(keys)}
    ends = {"low": nw.col("value").min(), "high": nw.col("value").max()}
    ends["filled"], low = nw.col("value").count(), nw.col("low")

    def differing(rows: Frame) -> Frame:
        return (
            rows.group_by(*named)
            .agg(nw.len(), **ends)
            .filter((low != nw.col("high")) | nw.col("filled").is_between(0, nw.col("len"), "none"))
        )

    found = table.engine.by_key(
        table.select(value=value, **named), "key0", table.account.used, differing
    )
    return not table.engine.collect(found.head(1)).is_empty()
