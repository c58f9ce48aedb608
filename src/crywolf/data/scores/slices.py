"""Labelled scores cut into slices and periods, with the periods in the order of time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import takewhile
from os import PathLike
from pathlib import PurePath
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import (
    id_codes,
    id_texts,
    no_overlap,
    one_row_each,
    positions_in,
    required_ids,
)
from crywolf.data.classes import natural_key
from crywolf.data.engines import may_stay
from crywolf.data.engines.engine import PART
from crywolf.data.formats.folders import joined
from crywolf.data.limits import MOST_PERIODS, MOST_SLICES, limit
from crywolf.data.roles import column_named, plain_name, says
from crywolf.data.scores import LabelledScores, LabelReading, Need, check_options, declares_a_pool
from crywolf.data.scores.reading import read_labelled
from crywolf.data.scores.tables import in_engine, of_pool, sheet_of
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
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
    return {tuple(sorted(range(len(names)), key=lambda i: natural_key(names[i].casefold())))}


def _with_fields(
    sheets: Sequence[Sheet], items: Any, names: Sequence[str], reading: LabelReading
) -> list[Sheet]:
    """Each sheet with those of the columns `names` that `items` has, matched by the items' ids."""
    known = read_table(items, name="the table of items", encoding=reading.get("encoding"))
    if (ids := (reading.get("columns") or {}).get("item")) in known.frame.columns:
        known = replace(known, columns={"item": ids})
    fields = _fields(known, names)
    return [_beside(sheet, fields, known) for sheet in sheets]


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
    fields = pl.DataFrame([ids, *found]).drop_nulls(ids.name)
    return one_row_each(known.without(ids.is_null(), "with no item"), fields)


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
_BETWEEN = "\x1f"
_ALREADY_READ = LabelReading(columns=None, sample_weight=None, groups=None)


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
    of_strata: tuple[Ints, Ints]

    def parts(self) -> tuple[Ints, Ints]:
        """A code for the slice and period of each item, and of each stratum of a known pool."""
        periods, (slices, times) = len(self.periods), self.of_strata
        return self.slice * periods + self.period % periods, slices * periods + times % periods


def read_sliced(
    tables: Any,
    reading: LabelReading,
    *,
    by: str | Sequence[str] | None = None,
    over: str | None = None,
    items: Any = None,
) -> Sliced:
    """Read one table, or one for each period unless `over` names their column.

    `items` is a table of the same items, which has some of the columns `by` and `over`.
    """
    check_options(reading, labelled=True)
    sources = period_tables(tables)
    names = [by] if isinstance(by, str) else list(by or ())
    may_stream = len(sources) == 1 and items is None and may_stay(sources[0])
    scores = _of_a_pool(sources[0], names, over, reading) if may_stream else None
    scores = scores or _in_memory(sources, names, over, items, reading)
    assert scores.parts is not None
    slice_codes, slices = id_codes(_one_spelling(scores.parts[_SLICE]))
    period_codes, periods = id_codes(scores.parts[_PERIOD])
    source = scores.account.source
    limit(len(slices), MOST_SLICES, "slices", source, "Slice by a column with fewer values.")
    limit(len(periods), MOST_PERIODS, "periods", source, "Use days or weeks, not moments.")
    first_rows = np.unique(period_codes, return_index=True)[1]
    order = np.argsort(first_rows) if over is None else in_time_order(periods, over)
    in_order = periods.gather(order).to_list()
    items, times = len(scores.values), np.argsort(order)[period_codes]
    return Sliced(
        scores,
        slice_codes[:items],
        slices.to_list(),
        times[:items],
        in_order,
        scores.all_alarms,
        (slice_codes[items:], times[items:]),
    )


def _in_memory(
    sources: list[Any], by: list[str], over: str | None, items: Any, reading: LabelReading
) -> LabelledScores:
    need = Need(labelled=True, alarms=True, parts=(_SLICE, _PERIOD))
    sheets = [sheet_of(each, reading, need) for each in sources]
    if items is not None:
        sheets = _with_fields(sheets, items, [*by, *([over] if over else [])], reading)
    sheet = _joined(
        [
            _with_parts(sheet, by, over, place, source)
            for place, (sheet, source) in enumerate(zip(sheets, sources, strict=True), 1)
        ]
    )
    return read_labelled(sheet, None, need, **(reading | _ALREADY_READ))


def _of_a_pool(
    source: Any, by: list[str], over: str | None, reading: LabelReading
) -> LabelledScores | None:
    """The labelled rows of a declared pool that its engine can cut into parts, or else None."""
    need = Need(labelled=True)
    opened = in_engine(source, reading, need, whole=True) if declares_a_pool(reading) else None
    if opened is None:
        return None
    table, head = opened.table, opened.table.head.frame
    columns = [
        head[column_named(head.columns, each, table.source)] for each in filter(None, [*by, over])
    ]
    cells = [table.keys(each).cast(nw.String) for each in columns]
    names = [each.fill_null("(blank)") for each in cells[: len(by)]] or [nw.lit("all")]
    period = cells[-1] if over else nw.lit(table.source)
    part = nw.concat_str(period, nw.concat_str(names, separator=" / "), separator=_BETWEEN)
    try:
        scores = of_pool(opened.checked(part.alias(PART)), need)
    except CrywolfError as error:  # In memory, an item may be in several slices.
        if not error.problem.endswith(f"with another {PART}."):
            raise
        return None
    assert scores.strata is not None
    parts = scores.strata.rest.keys[PART]
    if parts.has_nulls():
        raise CrywolfError(f"{table.source} has a row with no period.", "Fill it in, or drop it.")
    parts = pl.concat([parts.gather(scores.strata.stratum), parts]).str.splitn(_BETWEEN, 2)
    played = {"slice": ", ".join(each.name for each in columns[: len(by)])} if by else {}
    roles = {**scores.account.roles} | played | ({"period": columns[-1].name} if over else {})
    named = parts.struct.rename_fields([_PERIOD, _SLICE]).struct.unnest()
    return replace(scores, parts=named, account=replace(scores.account, roles=roles))


def period_tables(tables: Any) -> list[Any]:
    """One table, or each of a list of them, the earliest first."""
    is_list = isinstance(tables, list | tuple) and not any(map(_is_row, tables))
    return _in_named_order(list(tables)) if is_list else [tables]


def _in_named_order(sources: list[Any]) -> list[Any]:
    """Files whose names count or hold dates go by those, since a shell puts week9 after week10."""
    if len(sources) < 2 or not all(isinstance(each, str | PathLike) for each in sources):
        return sources
    paths = [list(PurePath(each).parts) for each in sources]
    folders = _shared_start(paths)
    words = [re.findall(r"\d+|[^\W\d_]+", "/".join(each[folders:])) for each in paths]
    start = _shared_start(words)
    end = _shared_start([each[start:][::-1] for each in words])
    while start and words[0][start - 1].isdigit():  # A date keeps the year that all share.
        start -= 1
    while end and words[0][-end].isdigit():
        end -= 1
    names = pl.Series(["/".join(each[start : len(each) - end]) for each in words])
    if names.is_duplicated().any():
        return sources
    if not names.str.contains(r"\d").any():
        months = (names + "/1/2000").str.to_date("%B/%d/%Y", strict=False)
        is_alphabetical = [*map(str, sources)] == sorted(map(str, sources))
        if months.has_nulls() or not is_alphabetical or months.is_sorted():
            return sources
        raise CrywolfError(
            f"The files for {listing(names.to_list(), most=4)} are in the order of the alphabet.",
            "List them from the earliest, or name them by year and month, as in 2027-03.csv.",
        )
    if not (_readings(names) or _other_orders(names)):
        return sources
    return [sources[at] for at in in_time_order(names, "the files' names")]


def _shared_start(lists: list[list[str]]) -> int:
    """How many entries all of the lists begin with."""
    return len(list(takewhile(lambda entries: len(set(entries)) == 1, zip(*lists, strict=False))))


def _one_spelling(names: pl.Series) -> pl.Series:
    """`Style`, `style` and `style.` are one slice, under the most usual of their spellings."""
    usual = names.value_counts(name="rows").sort("rows", names.name, descending=[True, False])
    key = pl.first().str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    return names.replace_strict(usual[names.name], usual.select(pl.first().first().over(key))[:, 0])


def _is_row(entry: object) -> bool:
    return isinstance(entry, dict) and any(map(np.isscalar, entry.values()))


def _with_parts(
    sheet: Sheet, by: Sequence[str], over: str | None, place: int, source: object
) -> Sheet:
    """The sheet with each row's slice and period, in place of the columns that they come from."""
    frame, name = sheet.frame, sheet.account.source
    cutting = [column_named(frame.columns, each, name) for each in [*by, *([over] if over else [])]]
    parts = [id_texts(frame[each]).fill_null("(blank)") for each in cutting[: len(by)]]
    slices = pl.select(pl.concat_str(parts, separator=" / ")).to_series() if parts else "all"
    if over:
        codes, periods = required_ids(sheet, frame[cutting[-1]], "period")
    table = name if isinstance(source, str | PathLike | Sheet) else f"table {place}"
    added = {_SLICE: pl.lit(slices), _PERIOD: pl.lit(periods.gather(codes) if over else table)}
    # A column of yes and no, or of people's verdicts, would otherwise raise a question.
    idle = {each for each in cutting if sheet.is_spare(each) and not says(each, "split")}
    played = {
        role: ", ".join(names)
        for role, names in (("slice", cutting[: len(by)]), ("period", cutting[len(by) :]))
        if names
    }
    account = replace(sheet.account, roles=played)
    columns = {**sheet.columns, "slice": _SLICE, "period": _PERIOD}
    frame = frame.with_columns(**added).drop(idle)
    return replace(sheet, frame=frame, columns=columns, account=account)


def _joined(sheets: list[Sheet]) -> Sheet:
    """Each role goes by its name in the first table."""
    if not sheets:
        raise CrywolfError("There are no tables.", "Give at least one.")
    first, *rest = sheets
    for at, other in enumerate(rest):
        for role in ("item", "score", "prediction", "label", "gold", "weight", "group", "stratum"):
            ours, theirs = (each.find(role) for each in (first, other))
            if ours is None and theirs is None:
                continue
            if (
                ours is None
                or theirs is None
                or (ours.name != theirs.name and ours.name in other.frame)
            ):
                raise CrywolfError(
                    f"Only one of {first.account.source} and {other.account.source} has a column "
                    f"for {listing([role])}, or they have different ones.",
                    "Give every period's table the same columns.",
                )
            other = rest[at] = replace(other, frame=other.frame.rename({theirs.name: ours.name}))
    if not rest:
        return first
    whole = joined([first, *rest], f"{len(sheets)} tables")
    account = replace(whole.account, roles=first.account.roles)
    return replace(whole, columns=first.columns, account=account)
