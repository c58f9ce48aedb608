"""What points to likely positives: a pattern, a yes or no for each item, or a second model."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
import regex

from crywolf.data.arrays import flat
from crywolf.data.cells import id_texts, no_overlap, numbers, positions_in
from crywolf.data.classes import NOT_VALUES, class_key
from crywolf.data.roles import Columns, column_named
from crywolf.data.scores import Scores
from crywolf.data.sheet import Sheet, series
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Bools, Floats, Ints

SECONDS_PER_TEXT = 3.0


class Pattern:
    """A heuristic's pattern. `name` is for messages."""

    def __init__(self, name: object, pattern: re.Pattern[str]) -> None:
        self.name = str(name)
        if not isinstance(pattern.pattern, str):
            raise CrywolfError(
                f"The pattern {listing([name])} is for bytes.", "Compile it from text."
            )
        # The two modules give their flags the same names, and different numbers.
        flags = sum(regex.RegexFlag[str(flag.name)] for flag in re.RegexFlag(pattern.flags))
        self._compiled = regex.compile(pattern.pattern, flags)
        if self.is_in(""):
            raise CrywolfError(
                f"The pattern {listing([name])} matches even an empty text.",
                "Give a pattern that needs at least one character.",
            )

    def is_in(self, text: str) -> bool:
        try:
            return self._compiled.search(text, timeout=SECONDS_PER_TEXT) is not None
        except TimeoutError:
            raise self._too_slow() from None

    def spans(self, text: str) -> list[tuple[int, int]]:
        try:
            return [each.span() for each in self._compiled.finditer(text, timeout=SECONDS_PER_TEXT)]
        except TimeoutError:
            raise self._too_slow() from None

    def _too_slow(self) -> CrywolfError:
        return CrywolfError(
            f"Searching for {listing([self.name])} took too long, and was stopped.",
            "Simplify the pattern. A repeat inside a repeat, such as (a+)+, can take for ever.",
        )


MOST_HEURISTICS = 8


def read_heuristics(
    likely: Mapping[str, Any], scores: Scores, table: object, columns: Columns | None
) -> dict[str, Bools]:
    """For each heuristic, whether it picks each of the items that have `scores`.

    A heuristic is the name of a yes-or-no column of `table`, a compiled pattern to look for in its
    text column, or a yes or no for each of the scores, in their order or by id.
    """
    return {name: yes_or_no(cells, name) for name, cells in _cells(likely, scores, table, columns)}


def read_likely(
    likely: Mapping[str, Any], scores: Scores, table: object, columns: Columns | None
) -> dict[str, Bools | Floats]:
    """As `read_heuristics`, but numbers beyond 0 and 1 are a second model's, with NaN for none."""
    found: dict[str, Bools | Floats] = {}
    for name, cells in _cells(likely, scores, table, columns):
        graded = as_scores(cells)
        found[name] = yes_or_no(cells, name) if graded is None else graded
    return found


def _cells(
    likely: Mapping[str, Any], scores: Scores, table: object, columns: Columns | None
) -> Iterator[tuple[str, pl.Series]]:
    """Each heuristic's name, and what it says of each of the items that have `scores`."""
    if not isinstance(likely, Mapping) or len(likely) > MOST_HEURISTICS:
        raise CrywolfError(
            f"likely must map up to {MOST_HEURISTICS} names to their heuristics.",
            'Write likely={"shop link": re.compile("amazon")}, or give a column\'s name.',
        )
    sheet = None
    for name, rule in likely.items():
        if isinstance(rule, str | re.Pattern):
            sheet = sheet or read_table(table, columns=columns, name="the items")
            cells = _column(sheet, rule, name).gather(_rows(sheet, scores))
        elif isinstance(rule, Mapping):
            cells = _by_id(rule, name, scores)
        else:
            cells = series("likely", flat(rule, f"likely[{name!r}]"))
        if len(cells) != len(scores.values):
            raise CrywolfError(
                f"The heuristic {listing([name])} has {len(cells):,} values for "
                f"{len(scores.values):,} items.",
                "Give a value for each item with a score, or name a column.",
            )
        yield str(name), cells


def _column(sheet: Sheet, rule: str | re.Pattern[str], name: str) -> pl.Series:
    if isinstance(rule, str):
        cells = sheet.frame[column_named(sheet.frame.columns, rule, sheet.account.source)]
        by_hand = cells.dtype == pl.String and cells.str.contains(r"\d,\d|\d\s*%").any()
        return pl.Series(numbers(sheet, cells)) if by_hand else cells
    texts = sheet.require("text").cast(pl.String).fill_null("")
    return pl.Series(np.fromiter(map(Pattern(name, rule).is_in, texts), bool, len(texts)))


def _by_id(rule: Mapping[Any, Any], name: str, scores: Scores) -> pl.Series:
    """Blank for the items that it leaves out, since a judge may have read only some."""
    ids, items = id_texts(series("item", list(rule))), scores.ids()
    rows = pl.Series(positions_in(ids, items)).replace(-1, None)
    if rows.is_null().all():
        raise no_overlap(f"likely[{name!r}]", ids, scores.account.source, items)
    return series("likely", list(rule.values())).gather(rows)


def as_scores(column: pl.Series) -> Floats | None:
    """None unless the cells are numbers or blank, and some number is neither 0 nor 1."""
    if column.dtype == pl.String:
        texts = column.str.strip_chars()
        column = texts.cast(pl.Float64, strict=False)
        strays = texts.filter(column.is_null()).drop_nulls().unique().head(100)
        if any(class_key(text) not in NOT_VALUES for text in strays):
            return None
    if not column.dtype.is_numeric():
        return None
    values = column.cast(pl.Float64).to_numpy()
    return None if (np.isnan(values) | (values == 0) | (values == 1)).all() else values


def yes_or_no(column: pl.Series, name: str) -> Bools:
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    texts = id_texts(column).fill_null("")
    keys = {text: class_key(text) for text in texts.unique(maintain_order=True).head(100)}
    if strays := [text for text, key in keys.items() if key not in {"0", "1", *NOT_VALUES}]:
        raise CrywolfError(
            f"The heuristic {listing([name])} has the values {listing(strays, most=3)}.",
            "Give 1, true or yes for the items that it picks; 0, false, no or blank for the rest. "
            "An audit of whole items also takes a second model's scores, as plain numbers.",
        )
    return texts.is_in([text for text, key in keys.items() if key == "1"]).to_numpy()


def _rows(sheet: Sheet, scores: Scores) -> Ints:
    """The sheet's row for each item that has a score."""
    ids, items = sheet.ids(), scores.ids()
    ids = pl.int_range(sheet.frame.height, eager=True) if ids is None else ids
    if (ids := id_texts(ids)).equals(items):
        return np.arange(len(ids))
    rows = positions_in(ids, items)
    if absent := items.filter(rows < 0).to_list():
        raise CrywolfError(
            f"{sheet.account.source} lacks {listing(absent, most=3)}.",
            "Give a row for every item that has a score.",
        )
    return rows
