"""A column's cells as ids or as classes: a code for each row, and the text of each code."""

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints
from crywolf.tables.classes import limit_classes, merge_spellings, spelling
from crywolf.tables.sheet import Sheet
from crywolf.tables.usable import renumbered

SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"


def id_texts(column: pl.Series) -> pl.Series:
    """Ids as text without stray spaces, and null for blanks. A float such as 7.0 is the id 7."""
    _require_single_values(column)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with(whole == column, column.cast(pl.String))
    if column.dtype.is_integer():
        return column.cast(pl.String)
    texts = column.cast(pl.String).str.strip_chars(SPACES)
    return texts.replace("", None) if (texts == "").any() else texts


def id_codes(column: pl.Series) -> tuple[Ints, pl.Series]:
    """A code for each row (-1 for a blank), and the ids in an order that no row order changes.

    Whole numbers are in numeric order whether they came as numbers or as text, so that the same
    data gives the same codes in every format.
    """
    codes, values = _distinct(column)
    if values.dtype.is_integer():
        return codes, values.cast(pl.String)
    texts = id_texts(values)
    numbers = texts.cast(pl.Int64, strict=False)
    keys = numbers if numbers.cast(pl.String).equals(texts) else texts
    ranks = keys.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    firsts = np.zeros(ranks.max(initial=-1) + 2, dtype=np.intp)
    firsts[ranks] = np.arange(len(ranks))
    return np.append(ranks, -1)[codes], texts.gather(firsts[:-1])


def required_ids(sheet: Sheet, column: pl.Series, role: str) -> tuple[Ints, pl.Series]:
    """As `id_codes`, where a blank is an error."""
    codes, ids = id_codes(column)
    if codes.min(initial=0) < 0:
        raise CrywolfError(
            f"{sheet.where(int(codes.argmin()))} has no {role} in column {listing([column.name])}.",
            "Fill it in, or delete the row.",
        )
    return codes, ids.rename(role)


def class_codes(
    sheet: Sheet, column: pl.Series, *, named: object = None
) -> tuple[Ints, tuple[str, ...], dict[str, int]]:
    """A class code for each cell (-1 for no label), the classes, and the blanks by spelling."""
    codes, values = _distinct(column)
    limit_classes(len(values), f"Column {listing([column.name])} of {sheet.account.source}")
    labels = list(values.to_numpy()) if values.dtype.is_float() else values.to_list()
    counts = np.bincount(codes + 1 if column.has_nulls() else codes)
    if column.has_nulls():
        labels, counts = [*labels, None], np.roll(counts, -1)
    merged, classes = merge_spellings(labels, counts, named=named, typed=sheet.typed)
    blanks: dict[str, int] = {}
    for position in np.flatnonzero(merged < 0):
        text = spelling(labels[position])
        why = "blank" if text in ("", "nan") else f"marked {text!r}"
        blanks[why] = blanks.get(why, 0) + int(counts[position])
    return codes if np.array_equal(merged, range(len(merged))) else merged[codes], classes, blanks


def _distinct(column: pl.Series) -> tuple[Ints, pl.Series]:
    """A code for each row (-1 for null) and the value of each code. Numbers are in order."""
    _require_single_values(column)
    if column.has_nulls():
        codes = np.full(len(column), -1, dtype=np.intp)
        codes[column.is_not_null().to_numpy()], values = _distinct(column.drop_nulls())
        return codes, values
    if column.is_empty():
        return np.zeros(0, dtype=np.intp), pl.Series(dtype=pl.String)
    if column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128, pl.UInt64):
        numbers = column.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 8 * len(numbers):  # Ids this close together need no hashing or sorting.
            ranks, offsets = renumbered(np.subtract(numbers, low, dtype=np.intp))
            return ranks, pl.Series(offsets + low)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = column.unique().sort()
        return values.search_sorted(column).to_numpy().astype(np.intp), values
    texts = column.cast(pl.String)
    values = texts.unique()
    return texts.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.intp), values


def _require_single_values(column: pl.Series) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise CrywolfError(
            f"Column {listing([column.name])} holds values of the kind {column.dtype}.",
            "Give each row a single text or number there, or name another column.",
        )
