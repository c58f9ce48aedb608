"""Which columns of a table are features, and what each holds: numbers, categories or text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats
from crywolf.tables.cells import id_texts
from crywolf.tables.classes import NOT_VALUES, PLACEHOLDERS, several
from crywolf.tables.numbers import numbers
from crywolf.tables.roles import column_named, plain_name
from crywolf.tables.sheet import Sheet

Use = str | Sequence[str] | Mapping[str, str] | None
"""The feature columns by name, or the `kinds` of an earlier table, to read a new one like it."""
MOST_CATEGORIES = 50
# Such as `patient_id`, `old label` or `score_b`: they would give the answer away.
_TELLTALE = re.compile(r"(^|[\W_])(id|labels?)$|^(label|score|prob|proba|pred)[\W_]", re.IGNORECASE)
_NUMERAL = r"^[-+\u2212']?[0-9.,'\s]*[0-9][.,]?(e[-+]?[0-9]+)?\s*%?$"


def feature_columns(sheet: Sheet, use: Use) -> dict[str, Any]:
    """The `texts`, `numbers`, `names`, `kinds` and `notes` of `Features`.

    By default the text column if there is one, or else every column without a role. A column of a
    few different words becomes a 0/1 column for each word. One that is mostly numbers must be all
    numbers or blanks.
    """
    own = sheet.find("text")
    chosen = _named(sheet, use) if use else [own] if own is not None else _spare(sheet)
    texts, values, used = [], {}, {}
    for column in chosen:
        kind = "text" if own is not None and column.name == own.name else _kind(column)
        kind = use[column.name] if isinstance(use, Mapping) and column.name in use else kind
        if kind == "numbers":
            values[column.name] = _finite(sheet, column)
        elif kind == "categories":
            values |= _indicators(column)
        elif kind == "text" or (use and kind == "codes"):
            texts.append(id_texts(column).fill_null(""))
        elif use:
            raise CrywolfError(
                f"Column {listing([column.name])} of {sheet.account.source} is empty, or holds "
                "neither numbers nor text.",
                f"Leave it out of {option('use')}.",
            )
        else:
            continue
        used[column.name] = kind
    if not used:
        raise CrywolfError(
            f"{sheet.account.source} has nothing to learn from among "
            f"{listing(sheet.frame.columns, most=20)}.",
            f"Add a column 'text' or columns of numbers, or name them with {option('use')}.",
        )
    return {
        "texts": pl.select(text=pl.concat_str(texts, separator="\n"))["text"] if texts else None,
        "numbers": np.column_stack(list(values.values())) if values else None,
        "names": tuple(values),
        "kinds": used,
        "notes": () if use else _notes(sheet, list(used)),
    }


def _named(sheet: Sheet, use: Use) -> list[pl.Series]:
    source = sheet.account.source
    names = dict.fromkeys(column_named(sheet.frame.columns, name, source) for name in several(use))
    if (label := sheet.find("label")) is not None and label.name in names:
        raise CrywolfError(
            f"Column {listing([label.name])} of {source} holds the labels.",
            f"Leave it out of {option('use')}.",
        )
    return [sheet.frame[name] for name in names]


def _spare(sheet: Sheet) -> list[pl.Series]:
    label = sheet.find("label")
    plain = set(map(plain_name, sheet.frame.columns))
    coordinate = "x" in plain and label is not None and plain_name(label.name) != "y"
    return [
        column
        for column in sheet.frame
        if (sheet.is_spare(column.name) and not _TELLTALE.search(column.name))
        or (coordinate and plain_name(column.name) == "y")
    ]


def _kind(column: pl.Series) -> str:
    """ "codes" are many different single words, such as ids and dates."""
    if column.null_count() == len(column):
        return "nothing"
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return "numbers"
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return "nothing"
    cells = _words(column.gather_every(1 + len(column) // 5_000))
    cells = cells.filter(~cells.is_in([*NOT_VALUES, *PLACEHOLDERS])).drop_nulls()
    if 2 * cells.str.contains(_NUMERAL).sum() >= len(cells):
        return "numbers"
    if _words(column).drop_nulls().n_unique() <= min(MOST_CATEGORIES, max(2, len(column) // 2)):
        return "categories"
    return "text" if 2 * cells.str.contains(r"\pL\s+\pL|\p{Han}").sum() >= len(cells) else "codes"


def _words(column: pl.Series) -> pl.Series:
    return id_texts(column).str.to_lowercase()


def _finite(sheet: Sheet, column: pl.Series) -> Floats:
    values = numbers(sheet, column)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise CrywolfError(
            f"{sheet.where(row)} has {values[row]} in column {listing([column.name])}.",
            "Replace it with a finite number, or leave the cell blank.",
        )
    return values


def _indicators(column: pl.Series) -> dict[str, Floats]:
    words = _words(column)
    return {
        f"{column.name} = {word}": words.eq_missing(word).to_numpy().astype(np.float32)
        for word in words.drop_nulls().unique().sort()
    }


def _notes(sheet: Sheet, used: list[str]) -> tuple[str, ...]:
    roles = (sheet.ids(), sheet.find("label"), sheet.find("group"))
    known = {*used, *(column.name for column in roles if column is not None)}
    if not (others := [name for name in sheet.frame.columns if name not in known]):
        return ()
    return (f"Learnt from {listing(used)}, not from {listing(others)}. See {option('use')}.",)
