"""Ratings with no column names: (item, rater, label) rows, or a matrix of items by raters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError
from crywolf.tables.cells import id_texts
from crywolf.tables.classes import NOT_VALUES, PLACEHOLDERS, class_key, grades_of
from crywolf.tables.frames import series
from crywolf.tables.sources import is_frame


def with_names(source: Any, raters: Sequence[str] | None) -> tuple[object, Sequence[str] | None]:
    """`source` as a table, and the names of its raters' columns where it is a matrix."""
    if is_frame(source) or isinstance(source, Mapping) or not hasattr(source, "__iter__"):
        return source, raters
    rows: Any = source
    if isinstance(source, np.ndarray) and source.ndim == 2:
        cells: list[Any] = list((source if np.ma.isMaskedArray(source) else np.asarray(source)).T)
    else:
        rows = np.atleast_1d(source).tolist() if isinstance(source, np.ndarray) else list(source)
        if not rows or isinstance(rows[0], Mapping):
            return rows, raters
        cells = _columns(rows)
    if not raters and len(cells) == 3 and len(rows) and _are_triples(rows, cells):
        return dict(zip(("item", "rater", "label"), cells, strict=True)), None
    names = [str(name) for name in raters or range(len(cells))]
    if len(set(names)) != len(cells):
        raise CrywolfError(
            f"The ratings have {len(cells):,} columns and {len(set(names)):,} raters' names.",
            "Pass a row for each item and a column for each rater.",
        )
    return dict(zip(names, cells, strict=True)), names


def _columns(rows: list[Any]) -> list[Any]:
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if len(widths) > 1 or not min(widths):
        raise CrywolfError(
            "The rows of the ratings are not all lists of one length.",
            "Pass (item, rater, label) tuples, or a row for each item with None for not rated.",
        )
    return [series("", [row[place] for row in rows]) for place in range(min(widths))]


def _are_triples(rows: Any, cells: Sequence[Any]) -> bool:
    """Whether three columns are item, rater and label, and not three raters.

    Raters share their labels, and ids are not labels. Numbers can be both, and then tuples are
    taken as triples and other rows as raters, unless the values speak against it.
    """
    columns = [series("", column) for column in cells]
    first, second, third = (_keys(column) for column in columns)
    shared = third & (first | second) | (set() if isinstance(rows[0], tuple) else first & second)
    if grades_of(list(shared)) is None:
        return False
    if grades_of(list(first | second | third)) is None and (first | second) - third:
        return True
    many_ids = max(len(first), len(second)) > 2 * len(third) + 2
    pairs = columns[0].rename("a").to_frame().with_columns(b=columns[1]).n_unique()
    if isinstance(rows[0], tuple):
        if many_ids or pairs > len(rows) / 2:
            return True
    elif not many_ids or pairs <= len(rows) / 2:
        return False
    raise CrywolfError(
        "The three columns of the ratings could be item, rater and label, or three raters.",
        "Pass a table with named columns, or name three raters with raters=['a', 'b', 'c'].",
    )


def _keys(column: pl.Series) -> set[str]:
    """The values in a column as classes; of very many, enough to show that they are ids."""
    values = id_texts(column).unique().sort().head(5_000)
    return {class_key(value) for value in values} - NOT_VALUES - PLACEHOLDERS
