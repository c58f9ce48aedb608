"""Ratings from a table with a row for each rating, or a column for each rater."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Bools, Ints
from crywolf.tables.cells import class_codes, id_codes, id_texts, required_ids
from crywolf.tables.classes import class_key, grades_of, several, spelling
from crywolf.tables.gold import gold_sheet, with_gold
from crywolf.tables.ratings import Ratings
from crywolf.tables.roles import Columns, column_named, naming
from crywolf.tables.sheet import Sheet
from crywolf.tables.sources import is_frame, read_table
from crywolf.tables.usable import own_groups, require_rows
from crywolf.tables.wide import rater_columns


def read_ratings(
    source: Any,
    *,
    columns: Columns | None = None,
    raters: Sequence[str] | None = None,
    order: Sequence[object] | None = None,
    gold: object = None,
) -> Ratings:
    """Read ratings from a table, a list of (item, rater, label), or an items-by-raters array.

    A table has a row for each rating, or else a column for each rater; `raters` names those
    columns where they are not evident. `order` lists ordered grades from lowest to highest. `gold`
    is a table or mapping of item and true label, and takes the place of a gold column.
    """
    if isinstance(source, Ratings):
        return source
    columns = columns or {}
    source, raters = _as_table(source, raters)
    roles = () if raters else ("item", "rater", "label")
    sheet = read_table(source, columns=columns, roles=roles, name="the ratings")
    require_rows(sheet.account)
    sheet = _with_stand_ins(sheet) if not raters else sheet
    if raters or sheet.find("rater") is None:
        sheet = _stacked(sheet, raters)
    ratings, sheet = _long(sheet, order)
    if gold is not None:
        return with_gold(ratings, gold_sheet(gold), "label", ordered=order is not None)
    if sheet.find("gold") is not None:
        return with_gold(ratings, sheet, "gold", ordered=order is not None)
    return ratings


def _as_table(source: Any, raters: Sequence[str] | None) -> tuple[object, Sequence[str] | None]:
    """Tuples and matrices as dicts of columns, and the raters' columns in a matrix."""
    if is_frame(source) or isinstance(source, Mapping) or not hasattr(source, "__iter__"):
        return source, raters
    rows = source if isinstance(source, np.ndarray) and source.ndim else list(source)
    if not len(rows) or isinstance(rows[0], Mapping):
        return list(rows), raters
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if len(widths) > 1 or not min(widths):
        raise CrywolfError(
            "The rows of the ratings are not all lists of one length.",
            "Pass (item, rater, label) tuples, or a row for each item with None for not rated.",
        )
    cells = list(rows.T) if isinstance(rows, np.ndarray) else list(zip(*rows, strict=True))
    if not raters and len(cells) == 3 and _are_triples(rows, cells):
        return dict(zip(("item", "rater", "label"), cells, strict=True)), None
    names = [str(name) for name in raters or range(len(cells))]
    if len(set(names)) != len(cells):
        raise CrywolfError(
            f"The ratings have {len(cells):,} columns and {len(set(names)):,} raters' names.",
            "Pass a row for each item and a column for each rater.",
        )
    return dict(zip(names, cells, strict=True)), names


def _are_triples(rows: Any, cells: Sequence[Any]) -> bool:
    """Whether three columns are item, rater and label, and not three raters."""
    first, second, third = ({class_key(cell) for cell in set(column)} for column in cells)
    if not third & (first | second) - {"", "nan"} and not first & second:
        return True
    in_tuples = isinstance(rows[0], tuple)
    few_labels = len(first | second) <= len(third) + 1
    pairs_differ = len(set(zip(cells[0], cells[1], strict=True))) > len(rows) / 2
    if in_tuples and (pairs_differ or not few_labels):
        return True
    if not in_tuples and (few_labels or not pairs_differ or len(first) <= 2 * len(third)):
        return False
    raise CrywolfError(
        "The three columns of the ratings could be item, rater and label, or three raters.",
        "Pass a table with named columns, or name three raters with raters=['a', 'b', 'c'].",
    )


def _with_stand_ins(sheet: Sheet) -> Sheet:
    """Let judges be the raters, and scores the labels, of a long table that has no others."""
    for role, stand_in, beside in (("rater", "model", "label"), ("label", "score", "rater")):
        if role in sheet.columns or sheet.find(role) is not None or sheet.find(beside) is None:
            continue
        if (column := sheet.find(stand_in)) is not None and (role, column.name) != (
            "rater",
            "model",
        ):
            sheet = replace(sheet, columns={**sheet.columns, role: column.name})
    return sheet


def _stacked(sheet: Sheet, raters: Sequence[str] | None) -> Sheet:
    """A sheet with a column for each rater, as one with a row for each of their cells."""
    frame, source = sheet.frame, sheet.account.source
    names = [column_named(frame.columns, name, source) for name in several(raters)]
    names = list(dict.fromkeys(names)) or rater_columns(sheet)
    if twice := [name.strip() for name in names if name.endswith(" ") and name.strip()]:
        raise CrywolfError(
            f"{source} has more than one column {listing(twice)}.", "Give each rater one column."
        )
    rest = replace(sheet, frame=frame.select(c for c in frame if c.name not in names))
    ids = rest.ids() if rest.frame.width else None
    facts = {"item": pl.Series(np.arange(frame.height)) if ids is None else ids}
    for role in ("gold", "group", "round", "time"):
        if (column := rest.find(role)) is not None:
            facts[role] = column
    cells = [frame[name] for name in names]
    if len({column.dtype for column in cells}) > 1:
        cells = [id_texts(column) for column in cells]
    row, place = np.divmod(np.arange(frame.height * len(names)), len(names))
    long = pl.DataFrame(facts)[row].with_columns(
        rater=pl.Series(names, dtype=pl.Enum(names)).gather(place),
        label=pl.concat([c.rename("label") for c in cells]).gather(place * frame.height + row),
    )
    each = len(names)
    account = replace(
        sheet.account,
        rows=sheet.account.rows * each,
        used=long.height,
        left_out={why: number * each for why, number in sheet.account.left_out.items()},
        unit="cell",
    )
    rows = pl.Series(sheet.rows).gather(row)
    return replace(sheet, frame=long, rows=rows, account=account, columns={}, index=None)


def _long(sheet: Sheet, order: Sequence[object] | None) -> tuple[Ratings, Sheet]:
    """The ratings in a sheet with a row for each, and the rows that had a label."""
    label, classes, blanks = class_codes(sheet, sheet.require("label"), named=order)
    if blanks:
        account = sheet.account
        for why, number in blanks.items():
            account = account.without(number, why)
        require_rows(account)
        sheet, label = replace(sheet.without(label < 0, ""), account=account), label[label >= 0]
    item, items = required_ids(sheet, sheet.require("item"), "item")
    rater, raters = required_ids(sheet, sheet.require("rater"), "rater")
    groups = _item_groups(sheet, item, items)
    if repeats := _count_repeats(item, rater, len(raters)):
        copies = _copies(sheet, item, rater, label)
        sheet = sheet.without(copies, "repeated")
        item, rater, label = item[~copies], rater[~copies], label[~copies]
        repeats -= int(copies.sum())
    grades = grades_of(classes)
    if order is not None:
        ranks, classes = _ordered(classes, order, sheet.account.source)
        label, grades = ranks[label], grades_of(classes)
        if grades is None or (np.diff(grades) < 0).any():
            grades = np.arange(1.0, len(classes) + 1)
    return Ratings(
        item=item,
        rater=rater,
        label=label,
        items=items,
        raters=raters,
        classes=classes,
        account=sheet.account.remarking(repeats, "by a rater who had already rated the item"),
        original=_original(sheet),
        grades=grades,
        groups=groups,
    ), sheet


def _count_repeats(item: Ints, rater: Ints, raters: int) -> int:
    small = (int(item.max()) + 1) * raters < 2**31  # Half the memory, and a faster sort.
    pairs: Ints = item.astype(np.int32 if small else np.int64)
    pairs *= raters
    pairs += rater
    pairs.sort()
    return int(np.count_nonzero(pairs[1:] == pairs[:-1]))


def _copies(sheet: Sheet, item: Ints, rater: Ints, label: Ints) -> Bools:
    """Rows that give the same rating in the same round or at the same time as an earlier row."""
    found = (sheet.find("round"), sheet.find("time"))
    occasions = [id_codes(column)[0] for column in found if column is not None]
    if not occasions:
        return np.zeros(len(item), dtype=bool)
    rows = pl.DataFrame([item, rater, label, *occasions], orient="col").to_struct()
    copies: Bools = ~rows.is_first_distinct().to_numpy() & (np.max(occasions, axis=0) >= 0)
    return copies


def _original(sheet: Sheet) -> Bools | None:
    if (column := sheet.find("round")) is None:
        return None
    codes, rounds = id_codes(column)
    marked = np.append((rounds.str.to_lowercase() == "original").to_numpy(), False)
    return marked[codes] if marked.any() else None


def _item_groups(sheet: Sheet, item: Ints, items: pl.Series) -> Ints | None:
    if (column := sheet.find("group")) is None:
        return None
    codes = id_codes(column)[0]
    groups = np.full(len(items), -1)
    np.maximum.at(groups, item, codes)
    torn = (codes >= 0) & (codes != groups[item])
    if torn.any():
        row = int(torn.argmax())
        raise CrywolfError(
            f"{sheet.where(row)} puts the item {listing([items[int(item[row])]])} in one group, "
            "and another row puts it in another.",
            "A group is a set of related items. If the column means something else, rename it, or "
            f"give an empty name with {naming('group')}.",
        )
    return own_groups(groups)


def _ordered(
    classes: Sequence[str], order: Sequence[object], source: str
) -> tuple[Ints, tuple[str, ...]]:
    """The place of each class in `order`, and every grade, used or not, in that order."""
    given = several(order)
    places = {class_key(grade): place for place, grade in enumerate(given)}
    hint = f"List every grade once, from lowest to highest, with {option('order')}."
    if len(places) < len(given):
        raise CrywolfError(f"The order {listing(given)} names a grade twice.", hint)
    if strays := [name for name in classes if class_key(name) not in places]:
        raise CrywolfError(
            f"{source} has labels that are not in the order: {listing(strays)}.", hint
        )
    return np.array([places[class_key(name)] for name in classes]), tuple(map(spelling, given))
