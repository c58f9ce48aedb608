"""Spans from tables and from people's answers, checked against the texts that they point into."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.answers import item_ids
from crywolf.data.cells import id_texts, item_column, numbers, one_row_each, refuse_rounded_ids
from crywolf.data.classes import NOT_VALUES
from crywolf.data.groups import without_decimals
from crywolf.data.offsets import Claim, Span, locate
from crywolf.data.roles import Columns, column_named, plain_name
from crywolf.data.series import takes_series
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, is_frame, read_table
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account

NO_LINK = sorted({*NOT_VALUES, "none", "nil"})
"""What stands for no link, in lower case, whether a table has it or a rater types it."""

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
        raise sheet.lacks(role)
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
    blank = texts.str.to_lowercase().is_in(NO_LINK).fill_null(False)
    return without_decimals(texts.set(blank, None)).rename("link")


def read_texts(source: object) -> pl.DataFrame:
    """Distinct items and their texts, from a table or a mapping from id to text."""
    sheet = read_table(by_item(source, "text"), name="the items")
    texts = sheet.require("text").cast(pl.String).fill_null("")
    return one_row_each(sheet, pl.DataFrame({"item": item_column(sheet), "text": texts}))


@dataclass(frozen=True, kw_only=True)
class Spans:
    """`frame` has the columns item, start, end, link and score; the last two may be null.

    A row whose start and end are null says that its item has no span. `repairs` counts the spans
    whose offsets were moved, by what was wrong with them.
    """

    frame: pl.DataFrame
    account: Account
    repairs: dict[str, int]

    def by_item(self) -> dict[str, tuple[Span, ...]]:
        """The distinct spans of each item, in reading order."""
        found: dict[str, list[Span]] = {}
        for item, start, end, link, _ in self.frame.iter_rows():
            found.setdefault(item, []).extend([] if start is None else [Span(start, end, link)])
        return {item: in_order(spans) for item, spans in found.items()}


def in_order(spans: Sequence[Span]) -> tuple[Span, ...]:
    """Distinct spans in reading order, so that equal answers compare equal."""
    return tuple(sorted(set(spans), key=lambda span: (span.start, span.end, span.link or "")))


@takes_series
def read_spans(
    source: object,
    texts: object = None,
    *,
    columns: Columns | None = None,
    utf16: bool = False,
) -> Spans:
    """Read a table with a row for each span: item, start, end, and perhaps link, score and text.

    Given the items' `texts` (a table, or a mapping from id to text), each span must lie in its
    text. One that also quotes its own text is repaired if its offsets count UTF-16 units or CRLF
    as one character. `utf16` says that all offsets count UTF-16 units, as JavaScript's do.

    Names such as `start_offset`, `kb_id` and `mention` are known too. A link that is blank, `NIL`
    or `none` is no link.

    >>> cw.read_spans([{"item": "a", "start": 7, "end": 11}], {"a": "I read Dune."}).by_item()
    {'a': (Span(start=7, end=11, link=None),)}
    """
    sheet = span_sheet(source, columns, "the spans")
    return checked_spans(sheet, None if texts is None else read_texts(texts), utf16=utf16)


def checked_spans(sheet: Sheet, texts: pl.DataFrame | None, *, utf16: bool = False) -> Spans:
    """`read_spans`, for a sheet and texts that are already read."""
    frame, repairs = _cells(sheet), Counter[str]()
    if texts is not None:
        frame = _placed(sheet, frame, texts, utf16, repairs)
    elif utf16:
        raise CrywolfError("UTF-16 offsets cannot be converted without the texts.", "Give them.")
    first = frame.select("item", "start", "end", "link").to_struct().is_first_distinct()
    account = sheet.account.without(int((~first).sum()), "repeated")
    if not first.all():  # A span predicted twice is acted on if either score is high enough.
        frame = frame.with_columns(pl.col("score").max().over("item", "start", "end", "link"))
    for fault, number in repairs.items():
        account = account.remarking(number, f"with {fault} repaired")
    return Spans(frame=frame.filter(first), account=account, repairs=dict(repairs))


def _cells(sheet: Sheet) -> pl.DataFrame:
    if not sheet.frame.height:
        if sheet.frame.width:
            offsets(sheet, "start")  # Some other file must not pass for a model with no spans.
        types = (pl.String, pl.Int64, pl.Int64, pl.String, pl.Float64)
        names = ("item", "start", "end", "link", "score")
        return pl.DataFrame(schema=dict(zip(names, types, strict=True)))
    starts, ends, column = offsets(sheet, "start"), offsets(sheet, "end"), sheet.find("score")
    if (wrong := (starts >= ends).fill_null(starts.is_null() != ends.is_null())).any():
        row = wrong.arg_true()[0]
        raise CrywolfError(
            f"{sheet.where(row)} has a span from {starts[row]} to {ends[row]}.",
            "The end is the place just after the last character. For no span, leave both blank.",
        )
    scores = np.full(len(starts), np.nan) if column is None else numbers(sheet, column)
    if np.isinf(scores).any():
        raise CrywolfError(
            f"{sheet.where(int(np.isinf(scores).argmax()))} has an infinite score.",
            "Replace it with a finite number beyond every other score.",
        )
    score = pl.Series("score", scores, nan_to_null=True)
    return pl.DataFrame([item_column(sheet), starts, ends, links(sheet), score])


def _placed(
    sheet: Sheet, frame: pl.DataFrame, texts: pl.DataFrame, utf16: bool, repairs: Counter[str]
) -> pl.DataFrame:
    """The spans with their offsets in code points. Only items in doubt are looked at one by one."""
    quotes = span_column(sheet, "quote") if frame.height else None
    rows = frame.join(texts, on="item", how="left", maintain_order="left").with_row_index("row")
    if rows["text"].has_nulls():
        row = rows["text"].is_null().arg_true()[0]
        raise CrywolfError(
            f"{sheet.where(row)} is about the item {listing([frame['item'][row]])}, which is not "
            "among the items.",
            "Give every item's text, under the same ids.",
        )
    start, end, text, quote = map(pl.col, ("start", "end", "text", "quote"))
    rows = rows.with_columns(quote=pl.lit(quotes).cast(pl.String)).filter(start.is_not_null())
    # A column `text` may repeat the item's whole text, which says nothing of a shorter span.
    whole_length = text.str.len_chars() - text.str.count_matches("\r\n", literal=True)
    telling = (quote != text) | ((start == 0) & (end >= whole_length))
    rows = rows.with_columns(quote=pl.when(telling & (quote != "")).then(quote))
    doubt = (end > text.str.len_chars()) | (text.str.slice(start, end - start) != quote)
    rows = rows if utf16 else rows.filter(doubt.fill_null(False).any().over("item"))
    starts, ends = frame["start"].to_list(), frame["end"].to_list()
    items = rows.group_by("item", maintain_order=True).agg(text.first(), "row", "quote")
    for _, whole, own_rows, own_quotes in items.iter_rows():
        claims = [Claim(starts[r], ends[r], q) for r, q in zip(own_rows, own_quotes, strict=True)]
        places = locate(whole, claims, utf16=utf16)
        for row, claim, place in zip(own_rows, claims, places, strict=True):
            if place is None:
                raise _misplaced(sheet.where(row), whole, claim)
            starts[row], ends[row] = place[:2]
            repairs.update([place.repair] if place.repair else [])
    return frame.with_columns(
        start=pl.Series(starts, dtype=pl.Int64), end=pl.Series(ends, dtype=pl.Int64)
    )


def _misplaced(where: str, text: str, claim: Claim) -> CrywolfError:
    span = f"{where} has a span from {claim.start:,} to {claim.end:,}"
    if claim.quote is None:
        problem = f"{span}, which does not fit its text of {len(text):,} characters."
    else:
        found = listing([text[claim.start : claim.end]])
        problem = f"{span} for {listing([claim.quote])}, but the text there is {found}."
    return CrywolfError(
        problem,
        "Check that the text is the one that was marked. Offsets count characters from 0, and the "
        "end is the place just after the last one.",
    )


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
