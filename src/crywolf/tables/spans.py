"""Spans from a table, checked against the texts that they point into."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.tables.numbers import numbers
from crywolf.tables.roles import Columns
from crywolf.tables.sheet import Sheet
from crywolf.tables.span_columns import (
    item_column,
    links,
    offsets,
    read_texts,
    span_column,
    span_sheet,
)
from crywolf.tables.span_offsets import Claim, Span, locate

__all__ = ["Span", "Spans", "checked_spans", "read_spans"]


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
