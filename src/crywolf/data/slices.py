"""Weeks, days or releases put in the order of time."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.cells import id_codes, id_texts, required_ids
from crywolf.data.formats.parts import joined
from crywolf.data.limits import MOST_PERIODS, MOST_SLICES, limit
from crywolf.data.matching import no_overlap, positions_in
from crywolf.data.roles import Columns, column_named, plain_name
from crywolf.data.score_tables import labelled_sheet, one_model
from crywolf.data.scores import LabelledScores
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.data.training import unseen_rows
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints

_DATE_FORMS = (
    *("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%m/%Y"),
    *("%d/%B/%y", "%d/%B/%Y", "%B/%d/%Y", "%B/%Y"),
)
# The day of the week, and midnight, as spreadsheets add them to a date.
_ASIDES = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|[T ](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)$"
_MONTH_AND_YEAR = r"^(\pL+)-(\d\d)$"  # Excel writes January 2026 as Jan-26.
_LIKELY_SPAN = timedelta(days=730)

Order = tuple[int, ...]


def in_time_order(names: pl.Series, column: str) -> Ints:
    """The positions of distinct `names`, earliest first. An unclear order is an error."""
    if len(names) < 2:
        return np.arange(len(names))
    dates = _readings(names)
    orders = {tuple(each.arg_sort()) for each in dates} or _other_orders(names)
    if len(orders) == 1 and not any(each.is_duplicated().any() for each in dates):
        return np.array(orders.pop())
    why = "not evident"
    if len(orders) == 1:
        why = "not evident: one date is spelt in two ways"
    elif dates:
        why = "ambiguous: the day or the month could come first"
    raise CrywolfError(
        f"The order in time of {listing(names.to_list(), most=4)} in {listing([column])} is {why}.",
        "Write the periods as whole numbers, or year first, as in 2027-03-01, 2027-W09 or v1.10.",
    )


def _readings(names: pl.Series) -> list[pl.Series]:
    """Each way to read all of the names as dates, unless it spreads a few months over decades."""
    parts = names.str.replace_all(_ASIDES, "").str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
    parts = parts.str.replace(_MONTH_AND_YEAR, "${1}/20${2}").str.replace_all(r"[-./, ]+", "/")
    readings = (parts.str.to_date(form, strict=False) for form in _DATE_FORMS)
    # A year such as 0024 is a two-digit part misread as the year.
    dates = [d for d in readings if not d.has_nulls() and d.dt.year().is_between(1901, 2199).all()]
    spans = [each.sort()[-1] - each.sort()[0] for each in dates]
    longest = max(_LIKELY_SPAN, min(spans, default=_LIKELY_SPAN))
    return [each for each, span in zip(dates, spans, strict=True) if span <= longest]


def _other_orders(names: pl.Series) -> set[Order]:
    """As numbers, and by counting: 1.10 is before 1.9 as a decimal, and after it as a release."""
    if names.str.contains(r"^\d\d?[-/]\d\d?$").all():
        return set()  # A day and a month, in either order, and no year.
    numbers = names.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return _counted_order(names.to_list())
    is_release = names.str.contains(r"^\d+\.\d+$").all()
    return {tuple(numbers.arg_sort())} | (_counted_order(names.to_list()) if is_release else set())


def _counted_order(names: list[str]) -> set[Order]:
    """The order of names such as "week 9", "v1.10" or "2027-W09": alike but for their numbers."""
    if len({re.sub(r"\d+", "0", name.casefold()) for name in names}) > 1:
        return set()
    runs = [re.findall(r"\d{1,18}", name) for name in names]
    if any(len(run) == 4 and len(each[0]) < 4 for each in runs for run in each[1:]):
        return set()  # The year does not come first.
    return {tuple(sorted(range(len(names)), key=lambda i: [int(run) for run in runs[i]]))}


def with_fields(
    tables: Sequence[Any], items: Any, names: Sequence[str], columns: Mapping[str, str]
) -> list[Sheet]:
    """Each table with those of the columns `names` that `items` has, matched by the items' ids."""
    known = read_table(items, name="the table of items")
    if columns.get("item") in known.frame.columns:
        known = replace(known, columns={"item": columns["item"]})
    fields = _fields(known, names)
    return [_beside(read_table(table, columns=columns), fields, known) for table in tables]


def _fields(known: Sheet, names: Sequence[str]) -> pl.DataFrame:
    """A row for each item: its id, and then the wanted columns."""
    source, wanted = known.account.source, {*map(plain_name, names)}
    found = [column for column in known.frame if plain_name(column.name) in wanted]
    if not found:
        raise CrywolfError(
            f"{source} has none of the columns to slice by or watch over.",
            f"It has {listing(known.frame.columns, most=20)}.",
        )
    ids = id_texts(known.require("item")).alias("id of the item")
    fields = pl.DataFrame([ids, *found]).drop_nulls(ids.name).unique(maintain_order=True)
    if len(twice := fields[:, 0].filter(fields[:, 0].is_duplicated())):
        raise CrywolfError(
            f"{source} has rows that disagree on the item {listing([twice[0]])}.",
            "Keep one row for each item.",
        )
    return fields


def _beside(sheet: Sheet, fields: pl.DataFrame, known: Sheet) -> Sheet:
    ids = id_texts(sheet.require("item"))
    rows = positions_in(fields[:, 0], ids)
    if len(rows) and (rows < 0).all():
        raise no_overlap(sheet.account.source, ids, known.account.source, fields[:, 0])
    if (rows < 0).any():
        row = int(rows.argmin())
        raise CrywolfError(
            f"{sheet.where(row)} has the item {listing([ids[row]])}, which "
            f"{known.account.source} lacks.",
            "Give every labelled item a row there.",
        )
    return replace(sheet, frame=sheet.frame.with_columns(fields[rows, 1:].get_columns()))


_SLICE, _PERIOD = "slice of the row", "period of the row"


@dataclass(frozen=True)
class Sliced:
    """`slice` and `period` are codes into `slices` and `periods`; periods are in time order.

    Where the table has no scores, every row is an alarm: `all_alarms` is true and each score is 1.
    """

    scores: LabelledScores
    slice: Ints
    slices: list[str]
    period: Ints
    periods: list[str]
    all_alarms: bool


def read_sliced(
    tables: Any,
    *,
    by: str | Sequence[str] | None = None,
    over: str | None = None,
    positive: object = None,
    columns: Columns | None = None,
    model: str | None = None,
    missing: str = "error",
) -> Sliced:
    """Read one table, or a list of them, each a later period unless `over` names their column."""
    is_list = isinstance(tables, list | tuple) and not any(map(_is_row, tables))
    sources = list(tables) if is_list else [tables]
    names = [by] if isinstance(by, str) else list(by or ())
    read = (one_model(unseen_rows(read_table(each, columns=columns)), model) for each in sources)
    sheets = [
        _canonical(sheet, names, over, place, source)
        for place, (sheet, source) in enumerate(zip(read, sources, strict=True), 1)
    ]
    sheet = _joined(sheets)
    all_alarms = not {"score", "prediction"} & set(sheet.frame.columns)
    if all_alarms:
        sheet = replace(sheet, frame=sheet.frame.with_columns(score=1.0))
    scores, used = labelled_sheet(sheet, positive, missing)
    slice_codes, slices = id_codes(_one_spelling(used.frame[_SLICE]))
    period_codes, periods = id_codes(used.frame[_PERIOD])
    source = sheet.account.source
    limit(len(slices), MOST_SLICES, "slices", source, "Slice by a column with fewer values.")
    limit(len(periods), MOST_PERIODS, "periods", source, "Use days or weeks, not moments.")
    first_rows = np.unique(period_codes, return_index=True)[1]
    order = np.argsort(first_rows) if over is None else in_time_order(periods, over)
    in_order = periods.gather(order).to_list()
    return Sliced(
        scores, slice_codes, slices.to_list(), np.argsort(order)[period_codes], in_order, all_alarms
    )


def _one_spelling(names: pl.Series) -> pl.Series:
    """`Style`, `style` and `style.` are one slice, under the most usual of their spellings."""
    usual = names.value_counts(name="rows").sort("rows", names.name, descending=[True, False])
    key = pl.first().str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    return names.replace_strict(usual[names.name], usual.select(pl.first().first().over(key))[:, 0])


def _is_row(entry: object) -> bool:
    return isinstance(entry, dict) and any(map(np.isscalar, entry.values()))


def _canonical(
    sheet: Sheet, by: Sequence[str], over: str | None, place: int, source: object
) -> Sheet:
    """The sheet with only the columns that play a role, under the roles' own names."""
    frame, name = sheet.frame, sheet.account.source
    cutting = [column_named(frame.columns, each, name) for each in [*by, *([over] if over else [])]]
    roles = ("item", "score", "prediction", "label", "gold", "weight", "group")
    found = {role: column for role in roles if (column := sheet.find(role)) is not None}
    if "label" not in found and "gold" not in found:
        sheet.require("label")
    parts = [id_texts(frame[each]).fill_null("(blank)") for each in cutting[: len(by)]]
    slices = pl.select(pl.concat_str(parts, separator=" / ")).to_series() if parts else "all"
    if over:
        codes, periods = required_ids(sheet, frame[cutting[-1]], "period")
    table = name if isinstance(source, str | PathLike) else f"table {place}"
    added = {_SLICE: pl.lit(slices), _PERIOD: pl.lit(periods.gather(codes) if over else table)}
    canonical = pl.DataFrame(found).with_columns(**added)
    if by and "item" in found:
        # One item may be in several slices, as when two rules fire on it.
        item = pl.format("{} in {}", id_texts(found["item"]), _SLICE)
        canonical = canonical.with_columns(item=item)
    return replace(sheet, frame=canonical, columns={}, index=None)


def _joined(sheets: list[Sheet]) -> Sheet:
    if not sheets:
        raise CrywolfError("There are no tables.", "Give at least one.")
    first, *rest = sheets
    if not rest:
        return first
    for other in rest:
        if unshared := set(first.frame.columns) ^ set(other.frame.columns):
            raise CrywolfError(
                f"Only one of {first.account.source} and {other.account.source} has a column for "
                f"{listing(sorted(unshared))}.",
                "Give every period's table the same columns.",
            )
    return joined(sheets, f"{len(sheets)} tables")
