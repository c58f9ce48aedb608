"""A rater's spans for some items, in any of the shapes that people give them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing
from crywolf.tables.answers import item_ids
from crywolf.tables.roles import plain_name
from crywolf.tables.sources import is_frame
from crywolf.tables.span_columns import span_sheet
from crywolf.tables.spans import Span, Spans, checked_spans

Marks = tuple[Span, ...]

_ITEM_KEYS = {"item", "itemid"}


def read_marks(
    ids: Any, spans: Any, texts: pl.DataFrame
) -> tuple[list[str], list[Marks | None], dict[str, int]]:
    """Ids, each one's spans (None for a skip), and the repairs made.

    `spans` has a list for each id, or is a table in which an id with no row has no span. Without
    `spans`, `ids` is such a table, or a mapping from id to list.
    """
    if spans is None and _is_table(ids):
        read = _checked(ids, texts)
        found = read.by_item()
        return list(found), list(found.values()), read.repairs
    if spans is None and isinstance(ids, Mapping):
        ids, spans = list(ids), list(ids.values())
    if np.isscalar(ids) and not _is_table(spans):
        ids, spans = [ids], [spans]
    items = item_ids(ids)
    if not _is_table(spans):
        return items, *_from_lists(items, spans, texts)
    read = _checked(spans, texts)
    found = read.by_item()
    if strays := sorted(found.keys() - set(items)):
        raise CrywolfError(
            f"There are spans for {listing(strays)}, not among the ids. Nothing was recorded.",
            "Give the id of every item that was read, with or without spans.",
        )
    return items, [found.get(item, ()) for item in items], read.repairs


def _checked(source: object, texts: pl.DataFrame) -> Spans:
    return checked_spans(span_sheet(source, None, "the spans"), texts)


def _is_table(source: Any) -> bool:
    """Records and dicts of columns are told from other lists and mappings by their item key."""
    if isinstance(source, list | tuple):
        source = source[0] if source else None
    if isinstance(source, Mapping):
        return any(plain_name(str(key)) in _ITEM_KEYS for key in source)
    return is_frame(source)


def _from_lists(
    items: list[str], lists: Any, texts: pl.DataFrame
) -> tuple[list[Marks | None], dict[str, int]]:
    if not isinstance(lists, list | tuple) or len(lists) != len(items):
        raise CrywolfError(
            f"The {len(items):,} ids do not each have a list of spans. Nothing was recorded.",
            "Give each id a list such as [(0, 4)]: [] if it has no span, None if it was skipped.",
        )
    known = dict(texts.filter(pl.col("item").is_in(items)).rows())
    if strays := [item for item in items if item not in known]:
        raise CrywolfError(
            f"There is no item {listing(strays)}. Nothing was recorded.", "Check the ids."
        )
    # Keys are positions, since an id that comes twice has two ratings.
    keys = list(map(str, range(len(items))))
    rows = [
        row | {"item": key}
        for key, item, marks in zip(keys, items, lists, strict=True)
        for row in _records(item, marks)
    ]
    sheet = span_sheet(rows, None, "the spans")
    sheet = replace(sheet, place=lambda row: f"item {listing([items[int(rows[row]['item'])]])}")
    own_texts = {"item": keys, "text": [known[item] for item in items]}
    read = checked_spans(sheet, pl.DataFrame(own_texts, schema=texts.schema))
    found = read.by_item()
    marks = [None if m is None else found.get(k, ()) for k, m in zip(keys, lists, strict=True)]
    return marks, read.repairs


def _records(item: str, marks: Any) -> list[dict[str, Any]]:
    if marks is None:
        return []
    if isinstance(marks, list | tuple) and all(map(_is_span, marks)):
        return [
            dict(mark if isinstance(mark, Mapping) else zip(Span._fields, mark, strict=False))
            for mark in marks
        ]
    raise CrywolfError(
        f"The item {listing([item])} has {listing([marks])}, which is no list of spans. Nothing "
        "was recorded.",
        "Give a list of (start, end), of (start, end, link), or of dicts with those keys.",
    )


def _is_span(mark: object) -> bool:
    return isinstance(mark, Mapping) or (isinstance(mark, list | tuple) and len(mark) in (2, 3))
