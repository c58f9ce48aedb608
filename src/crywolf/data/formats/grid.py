"""The table in a grid of cells: its header below any title, and its rows above any totals."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import zip_longest
from operator import and_

import numpy as np
import polars as pl

from crywolf.data.cells import SPACES, id_texts, numbers
from crywolf.data.classes import NOT_VALUES, PLACEHOLDERS, class_key
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet, unique_names
from crywolf.errors import CrywolfError
from crywolf.results import Account
from crywolf.results.arrays import Floats

Row = Sequence[str | None]

HEADER_WITHIN = 100
_BLANKS = NOT_VALUES | PLACEHOLDERS
_RULE = re.compile(r":?-{3}[-+]*:?")
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)")
_NUMERAL = re.compile(r"[-+]?[.,]?\d[\d.,:/%e+-]*")
_WORD = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean)\b\W*", re.I)
_FIGURE = re.compile(r"[\d\s.,%e+-]*|=.*", re.I)


def filled(row: Row) -> list[str]:
    """The cells of a row that have something in them."""
    return [cell.strip() for cell in row if cell and cell.strip()]


def header_position(rows: Sequence[Row], wanted: Wanted) -> int:
    """Which of the first rows names the columns.

    A title fills fewer columns than the table does. Among rows that are wide enough, the header
    is the first with the usual names in it.
    """
    widths = [_width(row, below) for row, below in zip_longest(rows, rows[1:], fillvalue=())]
    uses = Counter(cell for row in set(map(tuple, rows)) for cell in set(row))
    best, position = (-1, 0), next((at for at, width in enumerate(widths) if width), 0)
    for at, row in enumerate(rows):
        below = sorted(width for width in widths[at + 1 :] if width)
        usual = below[len(below) // 2] if below else max(widths)
        # Labels such as "answer" or "text" are usual names too, but they recur.
        known = min(2, wanted.recognised(filled([cell for cell in row if uses[cell] == 1])))
        if known and widths[at] >= max(3, usual):
            return at
        if known == 2 or (widths[at] > usual / 2 and widths[at] >= min(2, max(widths[at:]))):
            rank = (known, widths[at] if known == 1 else 0)
            if rank > best:
                best, position = rank, at
    if best[0] == 2 or best[1] > 2:
        return position
    later = range(position + 1, min(position + 10, len(rows)))
    return next((at for at in later if _is_under_title(rows, at, rows[position])), position)


def _width(row: Row, below: Row) -> int:
    """How many columns a row fills. A saved index, or a matrix, leaves the first name blank."""
    names = filled(row)
    is_corner = len(names) == 1 and len(filled(below)) == 2 == len(row) and not row[0]
    return len(names) + is_corner


def _is_under_title(rows: Sequence[Row], at: int, above: Row) -> bool:
    """Whether a row of unusual names is the header, below one such as `Model, v2`.

    Its cells are words that do not recur in their columns, where numbers or labels follow.
    """
    names, title = filled(rows[at]), filled(above)
    is_title = len(title) < min(3, len(names)) or any(map(_NUMERAL.fullmatch, title))
    if not is_title or len(names) < len(title) or any(map(_NUMERAL.fullmatch, names)):
        return False
    table = [row for row in rows[at:] if len(filled(row)) > 1]
    columns = [filled(column) for column in zip_longest(*table) if filled(column[:1])]
    if any(name in cells or class_key(name) in _BLANKS for name, *cells in columns):
        return False
    numeric = any(cells and all(map(_NUMERAL.fullmatch, cells)) for _, *cells in columns)
    return numeric or sum(len(set(cells)) < len(cells) for _, *cells in columns) > 1


def framed(
    top: Sequence[Row], body: pl.DataFrame, source: str, place: Callable[[int], str], wanted: Wanted
) -> Sheet:
    """The sheet whose header is the last row of `top`, and whose cells are `body`."""
    header = [*top[-1], *[None] * body.width][: body.width]
    kept = [
        (name, column)
        for name, column in zip(header, body, strict=True)
        if filled([name]) or column.null_count() < len(column)
    ]
    names = unique_names(name for name, _ in kept)
    frame = pl.DataFrame({name: column for name, (_, column) in zip(names, kept, strict=True)})
    titles = sum(bool(filled(row)) for row in top[:-1])
    account = Account(source, frame.height + titles, frame.height + titles)
    sheet = Sheet(
        frame=frame,
        account=account.without(titles, "above the header"),
        rows=range(len(top) + 1, len(top) + 1 + frame.height),
        first=len(top) + 1,
        place=place,
        typed=False,
    )
    if not frame.width:
        return sheet
    sheet = _without_rule(_without_spaces(sheet.without_empty_rows()))
    return _without_footer(_without_headers(sheet), wanted)


def _without_spaces(sheet: Sheet) -> Sheet:
    """A row of nothing but spaces looks empty, and is."""
    first = sheet.frame.to_series()
    # Such a row's first cell sorts outside the visible ASCII, which is quick to rule out.
    if sheet.frame.width == 1 or not (
        first.has_nulls() or first.lt("!").any() or first.gt("~").any()
    ):
        return sheet
    blank = (column.fill_null("").str.strip_chars(SPACES) == "" for column in sheet.frame)
    return (
        sheet.without(reduce(and_, blank, start), "empty")
        if (start := next(blank)).any()
        else sheet
    )


def _without_rule(sheet: Sheet) -> Sheet:
    """Markdown and database shells underline the header."""
    cells = filled(sheet.frame.row(0)) if sheet.frame.height else []
    if not cells or not all(map(_RULE.fullmatch, cells)):
        return sheet
    return sheet.without(np.arange(sheet.frame.height) == 0, "underlining the header")


def _without_headers(sheet: Sheet) -> Sheet:
    """Files joined end to end repeat their header."""
    last = sheet.frame[:, -1]
    if not last.str.contains(last.name.strip(), literal=True).any():
        return sheet
    same = [c.fill_null("").str.strip_chars(SPACES) == c.name.strip() for c in sheet.frame]
    return sheet.without(reduce(and_, same), "repeating the header")


def _without_footer(sheet: Sheet, wanted: Wanted) -> Sheet:
    """Totals at the foot, and lone notes that an empty row sets apart from the table."""
    height = sheet.frame.height
    classes = set(map(class_key, wanted.classes))
    totals, end = [], height
    for at in range(height - 1, max(0, height - 11), -1):
        cells = filled(sheet.frame.row(at))
        if cells and class_key(cells[0]) in classes:
            break
        if _totals_word(cells):
            totals.append(at)
        elif len(cells) > 1 or sheet.frame.width == 1:
            break
        elif _is_note("".join(cells), set_apart=sheet.rows[at] > sheet.rows[at - 1] + 1):
            end = at
    end = next((at for at in reversed(totals) if at < end and _is_total(sheet, at)), end)
    if end == height:
        return sheet
    sheet = sheet.without(np.arange(height) >= end, "of totals or notes at the foot")
    noted = [c.name for c in sheet.frame if not c.name.strip() and c.null_count() == len(c)]
    return replace(sheet, frame=sheet.frame.drop(noted))


def _is_note(cell: str, *, set_apart: bool) -> bool:
    return (set_apart and " " in cell) or cell.startswith("# ") or bool(_ROW_COUNT.fullmatch(cell))


def _totals_word(cells: list[str]) -> str | None:
    """The word, if these filled cells are a word such as "Total" and then only figures."""
    is_shaped = cells and _WORD.fullmatch(cells[0]) and all(map(_FIGURE.fullmatch, cells[1:]))
    return cells[0] if is_shaped else None


def _is_total(sheet: Sheet, at: int) -> bool:
    """Whether the row `at`, which has a `_totals_word`, sums up the rows above it.

    It does if its figures add up, or if it is unlike those rows. Otherwise it is one of them.
    """
    above = replace(sheet, frame=sheet.frame[:at])
    pairs = [(column, (sheet.frame[column.name][at] or "").strip()) for column in above.frame]
    (names, word), *figures = [(column, cell) for column, cell in pairs if cell]
    if (names == word).any():
        return False  # A label, as "average" can be.
    set_apart = sheet.rows[at] - sheet.rows[at - 1] > 1 and sheet.rows[at - 1] - sheet.rows[0] < at
    has_gap = any(not cell and not column.has_nulls() for column, cell in pairs)
    if set_apart or has_gap or not figures or _numbers(above, names) is not None:
        return True
    sums = []
    for column, cell in figures:
        both = _numbers(sheet, column.clone().append(pl.Series([cell])))
        if both is None:
            return True
        values, figure = both[:-1][~np.isnan(both[:-1])], both[-1]
        if _is_unlike(figure, values):
            return True
        sums.append(_adds_up(cell, figure, values))
    return all(sums)


def _numbers(sheet: Sheet, column: pl.Series) -> Floats | None:
    try:
        return numbers(sheet, column) if id_texts(column).count() else None
    except CrywolfError:
        return None


def _is_unlike(figure: float, values: Floats) -> bool:
    if len(values) < 2:
        return False
    is_lone_fraction = figure != np.floor(figure) and (values == np.floor(values)).all()
    return bool(is_lone_fraction or abs(figure) > max(1, 2 * np.abs(values).max()))


def _adds_up(cell: str, figure: float, values: Floats) -> bool:
    """Whether a figure is the sum, the count or the mean of the values, as far as it is shown."""
    if len(values) < 2 or not np.abs(values).max() < 1e100:
        return False
    decimals = len(re.sub(r"^[^.,]*|\D", "", cell)) + 2 * cell.endswith("%")
    slack = 0.51 * 10.0**-decimals if decimals else 0
    gaps = np.abs(np.array([values.sum(), len(values), values.mean()]) - figure)
    return bool(gaps.min() <= slack + 1e-9 * abs(figure))
