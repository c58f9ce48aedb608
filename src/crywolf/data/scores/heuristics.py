"""Heuristics that pick likely positives: a pattern, a column, or a yes or no for each item."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import regex

from crywolf.data.arrays import flat
from crywolf.data.cells import id_texts, positions_in
from crywolf.data.classes import NOT_VALUES, class_key
from crywolf.data.roles import Columns, column_named
from crywolf.data.scores import Scores
from crywolf.data.sheet import Sheet, series
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Bools, Ints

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
    text column, or a yes or no for each of the scores.
    """
    if not isinstance(likely, Mapping) or len(likely) > MOST_HEURISTICS:
        raise CrywolfError(
            f"likely must map up to {MOST_HEURISTICS} names to their heuristics.",
            'Write likely={"shop link": re.compile("amazon")}, or give a column\'s name.',
        )
    picks, sheet = {}, None
    for name, rule in likely.items():
        if isinstance(rule, str | re.Pattern):
            sheet = sheet or read_table(table, columns=columns, name="the items")
            picks[str(name)] = _picked_rows(sheet, rule, name)[_rows(sheet, scores)]
            continue
        picks[str(name)] = yes_or_no(series("likely", flat(rule, f"likely[{name!r}]")), name)
        if len(rule) != len(scores.values):
            raise CrywolfError(
                f"The heuristic {listing([name])} has {len(rule):,} values for "
                f"{len(scores.values):,} items.",
                "Give a yes or no for each item with a score, or name a column.",
            )
    return picks


def _picked_rows(sheet: Sheet, rule: str | re.Pattern[str], name: str) -> Bools:
    if isinstance(rule, str):
        column = column_named(sheet.frame.columns, rule, sheet.account.source)
        return yes_or_no(sheet.frame[column], name)
    texts = sheet.require("text").cast(pl.String).fill_null("")
    return np.fromiter(map(Pattern(name, rule).is_in, texts), bool, len(texts))


def yes_or_no(column: pl.Series, name: str) -> Bools:
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    texts = id_texts(column).fill_null("")
    keys = {text: class_key(text) for text in texts.unique(maintain_order=True).head(100)}
    if strays := [text for text, key in keys.items() if key not in {"0", "1", *NOT_VALUES}]:
        raise CrywolfError(
            f"The heuristic {listing([name])} has the values {listing(strays, most=3)}.",
            "Give 1, true or yes for the items that it picks; 0, false, no or blank for the rest.",
        )
    return texts.is_in([text for text, key in keys.items() if key == "1"]).to_numpy()


def _rows(sheet: Sheet, scores: Scores) -> Ints:
    """The sheet's row for each item that has a score."""
    ids, items = sheet.ids(), scores.ids()
    ids = pl.int_range(sheet.frame.height, eager=True) if ids is None else ids
    if (ids := id_texts(ids)).equals(items):
        return np.arange(len(ids))
    rows = positions_in(ids, items, distinct=False)
    if absent := items.filter(rows < 0).to_list():
        raise CrywolfError(
            f"{sheet.account.source} lacks {listing(absent, most=3)}.",
            "Give a row for every item that has a score.",
        )
    return rows
