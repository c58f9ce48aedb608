"""A column's cells as ids, classes or numbers, and one table's ids found in another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from crywolf.data.arrays import renumbered
from crywolf.data.classes import NO_NUMBER, UNSURE, limit_classes, merge_spellings, spelling
from crywolf.data.limits import limit_raters, require_rows
from crywolf.data.roles import HEAD, naming
from crywolf.data.sheet import Sheet, all_differ
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats, Ints

SPACES = " \t\r\n\u00a0\u202f\u200b\ufeff"
_FEW, _LONG = 4, 1 << 16
_POINT = r"^[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]*)?(e[+-]?[0-9]+)?$"
_COMMA = r"^[+-]?([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]*)?(e[+-]?[0-9]+)?$"
_SLIPS = {
    "leading zeros, which spreadsheets drop": pl.first().str.strip_chars_start("0"),
    "letter case": pl.first().str.to_lowercase(),
    "a trailing '.0', from ids saved as decimals": pl.first().str.replace(r"[.,]0+$", ""),
}


def id_texts(column: pl.Series) -> pl.Series:
    """Ids as text without stray spaces, and null for blanks. A float such as 7.0 is the id 7."""
    _require_single_values(column)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with(whole == column, column.cast(pl.String))
    if column.dtype.is_integer():
        return column.cast(pl.String)
    texts = column.cast(pl.String)
    if texts.str.contains_any(list(SPACES)).any():  # Stripping would copy them all.
        texts = texts.str.strip_chars(SPACES)
    return texts.replace("", None) if (texts == "").any() else texts


def id_codes(column: pl.Series) -> tuple[Ints, pl.Series]:
    """A code for each row (-1 for a blank), and the ids in an order that no row order changes.

    Whole numbers are in numeric order whether they came as numbers or as text, so that the same
    data gives the same codes in every format.
    """
    _require_single_values(column)
    codes, values = encoded(column)
    if values.dtype.is_integer():
        return codes, values.cast(pl.String)
    texts = id_texts(values)
    if texts.has_nulls() or not texts.equals(values):  # Some may now be blank, or the same.
        merged, texts = encoded(texts)
        codes = np.append(merged, -1)[codes]
    numbers = texts.cast(pl.Int64, strict=False)
    whole = not numbers.has_nulls() and numbers.cast(pl.String).equals(texts)
    order = numbers.to_numpy().argsort() if whole else text_order(texts)
    ranks = np.full(len(order) + 1, -1)
    ranks[order] = np.arange(len(order))
    return ranks[codes], texts.gather(order)


def required_ids(sheet: Sheet, column: pl.Series, role: str) -> tuple[Ints, pl.Series]:
    """As `id_codes`, where a blank is an error."""
    codes, ids = id_codes(column)
    if codes.min(initial=0) < 0:
        raise CrywolfError(
            f"{sheet.where(int(codes.argmin()))} has no {role} in column {listing([column.name])}.",
            "Fill it in, or delete the row.",
        )
    refuse_rounded_ids(sheet, column, ids)
    return codes, ids.rename(role)


def refuse_rounded_ids(sheet: Sheet, column: pl.Series, ids: pl.Series) -> None:
    """Long ids that were once held as floats have lost digits, so different ones look the same."""
    if column.dtype.is_integer():
        return
    if column.dtype.is_float():
        rounded = column.abs() >= 2.0 ** (24 if column.dtype == pl.Float32 else 53)
    elif ids.str.contains("+", literal=True).any():
        rounded = id_texts(column).str.contains(r"^-?[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}$")
    else:
        return
    if rounded.any():
        row = rounded.arg_true()[0]
        raise CrywolfError(
            f"{sheet.where(row)} has the id {listing([column[row]])}, which has lost digits.",
            f"Export the data again with {listing([column.name])} as text.",
        )


def rater_codes(sheet: Sheet) -> tuple[Ints, pl.Series]:
    """As `required_ids`, where `Bob` and `bob` are one person. Single letters are codes."""
    codes, names = required_ids(sheet, sheet.require("rater"), "rater")
    limit_raters(len(names), sheet.account.source)
    keys = names.str.normalize("NFC").str.to_lowercase()
    people, distinct = id_codes(keys.zip_with(names.str.len_chars() > 1, names))
    if len(distinct) == len(names):
        return codes, names
    return people[codes], names.gather(np.unique(people, return_index=True)[1])


def class_codes(
    sheet: Sheet, column: pl.Series, *, named: object = None
) -> tuple[Ints, tuple[str, ...], dict[str, int]]:
    """A class code for each cell (-1 for no label), the classes, and the blanks by spelling."""
    _require_single_values(column)
    codes, values = encoded(column)
    limit_classes(len(values), f"Column {listing([column.name])} of {sheet.account.source}")
    labels = list(values.to_numpy()) if values.dtype.is_float() else values.to_list()
    counts = np.bincount(codes + 1 if column.has_nulls() else codes)
    if column.has_nulls():
        labels, counts = [*labels, None], np.roll(counts, -1)
    merged, classes = merge_spellings(labels, counts, named=named, typed=sheet.typed)
    blanks = blank_counts(labels, counts, merged, "blank")
    return codes if np.array_equal(merged, range(len(merged))) else merged[codes], classes, blanks


def label_cells(column: pl.Series) -> pl.Series:
    """Labels as numbers, true and false, or text. A list of classes becomes `[a, b]`."""
    if column.dtype == pl.Object and all(
        isinstance(c, list | tuple | set | np.ndarray | None) for c in column
    ):
        listed = [None if cell is None else ", ".join(sorted(map(str, cell))) for cell in column]
        return "[" + pl.Series(column.name, listed, dtype=pl.String) + "]"
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        return "[" + column.cast(pl.List(pl.String)).list.sort().list.join(", ") + "]"
    _require_single_values(column)
    if column.dtype == pl.Float64:
        return column.fill_nan(None)
    if column.dtype == pl.Float32:  # Its 0.1 would widen to 0.10000000149.
        return id_texts(column)
    plain = column.dtype.is_integer() or column.dtype == pl.Boolean
    return column if plain else column.cast(pl.String)


def blank_counts(labels: Sequence[object], counts: Ints, codes: Ints, blank: str) -> dict[str, int]:
    """The rows that have no label, by how they say so, from the count and class of each label."""
    blanks: dict[str, int] = {}
    for position in np.flatnonzero(codes < 0).tolist():
        text = spelling(labels[position])
        why = blank if text in ("", "nan") else f"marked {text!r}"
        why = "with a skipped or contradictory answer" if text == UNSURE else why
        blanks[why] = blanks.get(why, 0) + int(counts[position])
    return blanks


def without_blanks(sheet: Sheet, codes: Ints, blanks: Mapping[str, int]) -> tuple[Sheet, Ints]:
    """The sheet and its class codes without the rows that have no label, counted by spelling."""
    if not blanks:
        return sheet, codes
    account = sheet.account
    for why, number in blanks.items():
        account = account.without(number, why)
    require_rows(account)
    return replace(sheet.without(codes < 0, ""), account=account), codes[codes >= 0]


def has_single_values(column: pl.Series) -> bool:
    """Whether each cell can be read as one text or number."""
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration))


def _require_single_values(column: pl.Series) -> None:
    if not has_single_values(column):
        raise CrywolfError(
            f"Column {listing([column.name])} holds values of the kind {column.dtype}.",
            "Give each row a single text or number there, or name another column.",
        )


def numbers(sheet: Sheet, column: pl.Series) -> Floats:
    """Float32 as it is, all else as float64, with NaN for blanks."""
    if column.dtype == pl.Float32:
        return column.to_numpy()
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy()
    if column.dtype == pl.String:
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count() and not _has_thousands_points(sheet, column):
            return plain.to_numpy()
    return _typed_by_hand(sheet, column)


def _typed_by_hand(sheet: Sheet, column: pl.Series) -> Floats:
    texts = id_texts(column).str.to_lowercase().str.replace("\u2212", "-")
    texts = texts.replace(NO_NUMBER, None)
    percent = texts.str.ends_with("%").fill_null(False)
    texts = texts.str.replace_all(r"^'|\s*%$", "")
    texts = texts.str.replace_all(r"([0-9])[\s'\u2019]([0-9]{3})", "${1}${2}")
    if _has_decimal_commas(sheet, column, texts):
        readable = texts.str.contains(_COMMA)
        texts = texts.str.replace_all(".", "", literal=True).str.replace(",", ".")
    else:
        readable = texts.str.contains(_POINT) | ~texts.str.contains(",")
        texts = texts.str.replace_all(",", "")
    values = texts.cast(pl.Float64, strict=False)
    unread = texts.is_not_null() & (values.is_null() | ~readable)
    if unread.any():
        hint = "Correct it, or leave the cell blank."
        if column.cast(pl.String).str.contains(r"(?i)(score|rating|grade)\W{1,6}\d").any():
            hint = f"To take a judge's scores from its texts, use {option('extract', True)}."
        raise _refusal(sheet, column, unread, "which is not a number", hint)
    if percent.any():
        if (bare := ~percent & (values.abs() > 1)).any():
            hint = "Write all of the column as percentages, or none of it."
            raise _refusal(sheet, column, bare, "among percentages", hint)
        # Dividing would miss the nearest float, and so split a tie between 7% and 0.07.
        hundredths = (texts + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
        values = hundredths.zip_with(percent, values)
    return values.to_numpy()


def _has_thousands_points(sheet: Sheet, column: pl.Series) -> bool:
    """Whether 1.234 is over a thousand, as it is beside a column of numbers such as 0,5."""
    fits = (part.str.contains(_COMMA).all() for part in (column.head(HEAD), column))
    return all(fits) and column.str.contains(".", literal=True).any() and _marks(sheet) == {","}


def _has_decimal_commas(sheet: Sheet, column: pl.Series, texts: pl.Series) -> bool:
    """Decided by the cells that can be read in only one way; failing those, by other columns."""
    point, comma = texts.str.contains(_POINT), texts.str.contains(_COMMA)
    for_point, for_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if for_point or for_comma:
        return for_comma > for_point
    marks, doubtful = _marks(sheet), point & texts.str.contains(",")
    if len(marks) != 1 and doubtful.any():
        raise _refusal(
            sheet,
            column,
            doubtful,
            "where the comma could mark decimals or thousands",
            "Save the numbers with a decimal point and no thousands separator.",
        )
    return marks == {","}


def _marks(sheet: Sheet) -> set[str]:
    """The decimal marks in the sheet's columns of fractions, which no list such as 1,2 is."""
    marks = set()
    for column in sheet.frame.head(HEAD):
        if column.dtype == pl.String:
            cells = id_texts(column)
            for mark, form in ((".", _POINT), (",", _COMMA)):
                if cells.str.starts_with(f"0{mark}").any() and cells.str.contains(form).all():
                    marks.add(mark)
    return marks


def _refusal(sheet: Sheet, column: pl.Series, bad: pl.Series, why: str, hint: str) -> CrywolfError:
    first = int(np.argmax(bad.fill_null(False).to_numpy()))
    cell = f"{listing([column[first]])} in column {listing([column.name])}"
    return CrywolfError(f"{sheet.where(first)} has {cell}, {why}.", hint)


def item_column(sheet: Sheet) -> pl.Series:
    """Each row's item as a text id. A blank is an error."""
    ids = sheet.require_ids()
    texts = id_texts(ids).rename("item")
    if texts.has_nulls():
        required_ids(sheet, ids, "item")
    refuse_rounded_ids(sheet, ids, texts)
    return texts


def one_row_each(sheet: Sheet, facts: pl.DataFrame) -> pl.DataFrame:
    """`facts`, which has a row for each of the sheet's, without repeats. They must agree.

    Its first column has the items.
    """
    if all_differ(facts[:, 0]):
        return facts
    first = facts[:, 0].is_first_distinct()
    if (clash := facts.to_struct().is_first_distinct() & ~first).any():
        row = clash.arg_true()[0]
        raise CrywolfError(
            f"{sheet.where(row)} repeats the item {listing([facts[row, 0]])} with another "
            f"{' or '.join(facts.columns[1:])}.",
            "Keep one row for each item.",
        )
    return facts.filter(first)


def positions_in(ids: pl.Series, wanted: pl.Series) -> Ints:
    """The first position in `ids` of each of `wanted`, or -1.

    >>> positions_in(pl.Series(["a", "b"]), pl.Series(["b", "c"])).tolist()
    [1, -1]
    """
    codes, values = encoded(pl.concat([ids, wanted]))
    first = np.full(len(values) + 1, len(ids))
    np.minimum.at(first, codes[: len(ids)], np.arange(len(ids)))
    first[-1] = len(ids)  # A blank matches nothing.
    return np.where(first < len(ids), first, -1)[codes[len(ids) :]]


def no_overlap(source: str, ids: pl.Series, other: str, other_ids: pl.Series) -> CrywolfError:
    """The error for two tables that have no item in common."""
    slip = id_slip(ids, other_ids)
    return CrywolfError(
        f"No item is in both {source} (ids such as {listing(ids.head(3).to_list())}) and {other} "
        f"({listing(other_ids.head(3).to_list())}).",
        f"The ids differ only by {slip}. Ids are text: save them the same way in both."
        if slip
        else f"Check that both are about the same items, or name the ids with {naming('item')}.",
    )


def id_slip(ids: pl.Series, others: pl.Series) -> str | None:
    """The usual accident that would make some of these ids the others, if there is one."""
    for slip, undo in _SLIPS.items():
        ours, theirs = (side.to_frame().select(undo).to_series() for side in (ids, others))
        if ours.is_in(theirs.implode()).any():
            return slip
    return None


def encoded(column: pl.Series) -> tuple[Ints, pl.Series]:
    """A code for each row (-1 for null) and the value of each code. Numbers are in order."""
    if column.has_nulls():
        codes = np.full(len(column), -1, dtype=np.intp)
        codes[column.is_not_null().to_numpy()], values = encoded(column.drop_nulls())
        return codes, values
    if column.is_empty():
        return np.zeros(0, dtype=np.intp), pl.Series(dtype=pl.String)
    if column.dtype in (pl.Categorical, pl.Enum):
        places, used = encoded(column.to_physical())
        return places, column.gather(_a_row_of_each(places, len(used))).cast(pl.String)
    if len(column) >= _LONG and (few := _few(column)):
        return _codes_of_few(*few)
    if column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128, pl.UInt64):
        numbers = column.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 8 * len(numbers):  # Ids this close together need no hashing or sorting.
            ranks, offsets = renumbered(np.subtract(numbers, low, dtype=np.intp))
            return ranks, pl.Series(offsets + low)
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        return _hashed(column.cast(pl.String).rechunk())
    places, values = _hashed(column.rechunk())
    order = values.arg_sort().to_numpy()
    return _a_row_of_each(order, len(order))[places], values.gather(order)


def text_order(texts: pl.Series) -> Ints:
    """The positions that sort texts, none of them null.

    Sorting numbers is ten times faster, so the first eight bytes that differ go first, as one.
    """
    ends = zip(str(texts.min()), str(texts.max()), strict=False)
    shared = next((at for at, (low, high) in enumerate(ends) if low != high), 0)
    start = (texts.str.slice(shared, 8) + "\0" * 8).cast(pl.Binary).bin.slice(0, 8)
    keys = start.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy()
    order = keys.argsort()
    same = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        order[tied] = order[tied][texts.gather(order[tied]).arg_sort().to_numpy()]
    return order


def _few(column: pl.Series) -> tuple[pl.Series, list[pl.Series]] | None:
    """A column's few values and the rows with each, for which one comparison beats any hashing."""
    usual = column.gather_every(1 + len(column) // HEAD).unique()
    if not 0 < len(usual) <= _FEW:
        return None
    rows = [column.eq_missing(usual[at : at + 1]) for at in range(len(usual))]
    if (covered := reduce(or_, rows)).all():
        return usual, rows
    rare = column.filter(~covered).unique()
    if len(rare) > _FEW:
        return None
    rows += [column.eq_missing(rare[at : at + 1]) for at in range(len(rare))]
    return pl.concat([usual, rare]), rows


def _codes_of_few(values: pl.Series, rows: Sequence[pl.Series]) -> tuple[Ints, pl.Series]:
    codes, order = np.zeros(len(rows[0]), dtype=np.int8), values.arg_sort()
    for code in range(1, len(values)):
        codes += rows[order[code]].to_numpy() * np.int8(code)
    is_plain = values.dtype.is_numeric() or values.dtype == pl.Boolean
    return codes.astype(np.intp), (values if is_plain else values.cast(pl.String)).gather(order)


def _a_row_of_each(codes: Ints, size: int) -> Ints:
    rows = np.zeros(size, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def _hashed(column: pl.Series, seed: int = 0) -> tuple[Ints, pl.Series]:
    """Exact codes from a table of hashes, several times faster than a cast to categories.

    One row wins each slot. The few rows whose value is not their slot's winner's go round again.
    """
    bits = len(column).bit_length() + 1
    slots = (column.hash(seed).to_numpy() >> (64 - bits)).view(np.int64)
    table = np.full(1 << bits, -1, dtype=np.int32)
    table[slots] = np.arange(len(column), dtype=np.int32)
    taken = np.flatnonzero(table >= 0)
    values = column.gather(table[taken])
    table[taken] = np.arange(len(taken))
    places = table[slots]
    del slots, table
    clashes = (values.gather(places) != column).arg_true().to_numpy()
    codes = places.astype(np.intp)
    if len(clashes):
        more, others = _hashed(column.gather(clashes), seed + 1)
        codes[clashes] = more + len(values)
        values = pl.concat([values, others], rechunk=True)
    return codes, values


def tally(column: pl.Series) -> tuple[pl.Series, Ints]:
    """Its distinct values and their counts."""
    if few := _few(column):
        return few[0], np.array([rows.sum() for rows in few[1]])
    found = column.rename("value").value_counts()
    return found["value"], found["count"].to_numpy().astype(np.intp)
