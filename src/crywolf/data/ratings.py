"""People's ratings, checked and ready for statistics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.cells import (
    class_codes,
    id_codes,
    id_texts,
    rater_codes,
    required_ids,
    without_blanks,
)
from crywolf.data.classes import (
    NOT_VALUES,
    PLACEHOLDERS,
    class_key,
    grades_of,
    merge_spellings,
    several,
    spelling,
)
from crywolf.data.frames import series
from crywolf.data.matching import _slip, no_overlap, positions_in
from crywolf.data.roles import Columns, naming
from crywolf.data.rows import own_groups, renumbered, require_rows
from crywolf.data.scores import LabelledScores, Scores
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, is_frame, read_table
from crywolf.data.wide import stacked
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import counted
from crywolf.tools.registry import recognised


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """`item`, `rater`, `label` and `original` have one entry per rating, in the input's order.

    The first three are codes into `items`, `raters` and `classes`, which hold the user's own
    spellings as text; every item and rater has a rating. A rater may rate an item several times.
    `original` marks the past decisions of a blind study, or is None where there are none.
    `grades` gives each class its number where the classes are numbers or the user gave their
    order, and `classes` then follows that order. `groups` (codes from zero) and `gold` (a class
    code, or -1 where there is none) have one entry per item. `by_position` says that the input
    had no ids, so that `items` are its rows' positions.
    """

    item: Ints
    rater: Ints
    label: Ints
    items: pl.Series
    raters: pl.Series
    classes: tuple[str, ...]
    account: Account
    original: Bools | None = None
    grades: Floats | None = None
    groups: Ints | None = None
    gold: Ints | None = None
    by_position: bool = False


def match(scores: Scores, ratings: Ratings) -> tuple[Scores, Ratings]:
    """Keep the items that have both a score and a rating, with scores in the order of `items`."""
    ids = _ids(scores, ratings)
    found = positions_in(ids, ratings.items)
    scored = found >= 0
    if not scored.any():
        raise no_overlap(scores.account.source, ids, ratings.account.source, ratings.items)
    order = found[scored]
    why_unrated, why_unscored = "with no rating", "of items with no score"
    if len(order) < min(len(ids), len(found)):
        if ratings.by_position:
            raise CrywolfError(
                f"No item ids came with {ratings.account.source}, and its rows' positions (from 0) "
                f"are not the ids in {scores.account.source}: {listing(ids.head(3).to_list())}.",
                f"Give the ratings an item column, or name it with {naming('item')}.",
            )
        unrated = ids.filter(np.bincount(order, minlength=len(ids)) == 0)
        if slip := _slip(unrated, ratings.items.filter(~scored)):
            why_unscored += f" (some ids differ from a scored one only by {slip})"
    ratings = ratings if scored.all() else _only(ratings, scored, why_unscored)
    if isinstance(scores, LabelledScores):
        scores = replace(scores, is_positive=scores.is_positive[order])
    return replace(
        scores,
        values=scores.values[order],
        items=ratings.items,
        weights=None if scores.weights is None else scores.weights[order],
        groups=None if scores.groups is None else renumbered(scores.groups[order])[0],
        account=scores.account.without(len(ids) - len(order), why_unrated),
    ), ratings


def _ids(scores: Scores, ratings: Ratings) -> pl.Series:
    if scores.items is not None:
        return scores.items
    positions = pl.Series("item", np.arange(len(scores.values))).cast(pl.String)
    # Ids that count from 1 would otherwise pair every item with its neighbour's score.
    strays = ratings.items.filter(~ratings.items.is_in(positions.implode()))
    if len(strays):
        raise CrywolfError(
            f"No item ids came with {scores.account.source}, so the ids are the positions 0 to "
            f"{len(positions) - 1:,}, but {ratings.account.source} has the items "
            f"{listing(strays.head(3).to_list())}.",
            f"Give the scores an item column, or name it with {naming('item')}.",
        )
    return positions


def _only(ratings: Ratings, items: Bools, why: str) -> Ratings:
    rows = items[ratings.item]
    rater, raters = renumbered(ratings.rater[rows])
    original = None if ratings.original is None else ratings.original[rows]
    return replace(
        ratings,
        item=renumbered(ratings.item[rows])[0],
        rater=rater,
        label=ratings.label[rows],
        items=ratings.items.filter(items),
        raters=ratings.raters.gather(raters),
        original=original if original is not None and original.any() else None,
        groups=None if ratings.groups is None else renumbered(ratings.groups[items])[0],
        gold=None if ratings.gold is None else ratings.gold[items],
        account=ratings.account.without(len(rows) - int(rows.sum()), why),
    )


def gold_sheet(gold: Any) -> Sheet:
    """A table or mapping of item and true label, with its `label` role on the truth."""
    sheet = read_table(by_item(gold, "label"), name="the gold labels")
    truth = sheet.find("gold")
    return sheet if truth is None else replace(sheet, columns={"label": truth.name})


def with_gold(ratings: Ratings, sheet: Sheet, role: str, *, ordered: bool) -> Ratings:
    """`ratings` with the true labels in the column of `sheet` that plays `role`."""
    label, classes, _ = class_codes(sheet, sheet.require(role), named=ratings.classes)
    sheet, label = sheet.without(label < 0, "blank"), label[label >= 0]
    if not len(label):
        if role == "label" and sheet.account.sha256:  # A file that was given for nothing else.
            require_rows(sheet.account)
        return ratings
    ids = sheet.ids()
    item, items = required_ids(sheet, sheet.require("item") if ids is None else ids, "item")
    truth = np.full(len(items) + 1, -1)
    truth[item] = label
    if (torn := truth[item] != label).any():
        row = int(torn.argmax())
        raise CrywolfError(
            f"{sheet.where(row)} gives the item {listing([items[int(item[row])]])} one gold label, "
            "and another row gives it another.",
            "Keep one gold label for each item.",
        )
    truth = truth[positions_in(items, ratings.items)]
    matched = int((truth >= 0).sum())
    if not matched:
        raise no_overlap(sheet.account.source, items, ratings.account.source, ratings.items)
    used = [classes[code] for code in np.unique(truth[truth >= 0])]
    ratings = _with_classes(ratings, used, sheet.account.source, ordered)
    codes: Mapping[str, int] = {class_key(name): code for code, name in enumerate(ratings.classes)}
    gold = np.array([*(codes.get(class_key(name), -1) for name in classes), -1])[truth]
    remark = "on items with a gold label"
    if unrated := len(items) - matched:
        remark += f", not counting {counted(unrated, 'gold item')} that nobody rated"
    account = ratings.account.remarking(int((gold >= 0)[ratings.item].sum()), remark)
    return replace(ratings, gold=gold, account=account)


def _with_classes(ratings: Ratings, used: list[str], source: str, ordered: bool) -> Ratings:
    """`ratings` with room for true classes that no rater chose."""
    known = {class_key(name) for name in ratings.classes}
    new = [name for name in used if class_key(name) not in known]
    if not new:
        return ratings
    if ordered or (len(new) == len(used) and len(known) > 1):
        raise CrywolfError(
            f"The gold labels {listing(new)} in {source} are not among the raters' classes: "
            f"{listing(ratings.classes)}.",
            f"Spell them as the raters do, or list every class with {option('order')}.",
        )
    names = [*ratings.classes, *new]
    codes, classes = merge_spellings(names, np.ones(len(names), dtype=int), named=names)
    return replace(ratings, label=codes[ratings.label], classes=classes, grades=grades_of(classes))


def with_names(source: Any, raters: Sequence[str] | None) -> tuple[object, Sequence[str] | None]:
    """`source` as a table, and the names of its raters' columns where it is a matrix."""
    if is_frame(source) or isinstance(source, Mapping) or not hasattr(source, "__iter__"):
        return source, raters
    rows: Any = source
    if isinstance(source, np.ndarray) and source.ndim == 2:
        cells: list[Any] = list((source if np.ma.isMaskedArray(source) else np.asarray(source)).T)
    else:
        rows = np.atleast_1d(source).tolist() if isinstance(source, np.ndarray) else list(source)
        if not rows or isinstance(rows[0], Mapping):
            return rows, raters
        cells = _columns(rows)
    if not raters and len(cells) == 3 and len(rows) and _are_triples(rows, cells):
        return dict(zip(("item", "rater", "label"), cells, strict=True)), None
    names = [str(name) for name in raters or range(len(cells))]
    if len(set(names)) != len(cells):
        raise CrywolfError(
            f"The ratings have {len(cells):,} columns and {len(set(names)):,} raters' names.",
            "Pass a row for each item and a column for each rater.",
        )
    return dict(zip(names, cells, strict=True)), names


def _columns(rows: list[Any]) -> list[Any]:
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if len(widths) > 1 or not min(widths):
        raise CrywolfError(
            "The rows of the ratings are not all lists of one length.",
            "Pass (item, rater, label) tuples, or a row for each item with None for not rated.",
        )
    return [series("", [row[place] for row in rows]) for place in range(min(widths))]


def _are_triples(rows: Any, cells: Sequence[Any]) -> bool:
    """Whether three columns are item, rater and label, and not three raters.

    Raters share their labels, and ids are not labels. Numbers can be both, and then tuples are
    taken as triples and other rows as raters, unless the values speak against it.
    """
    columns = [series("", column) for column in cells]
    first, second, third = (_keys(column) for column in columns)
    shared = third & (first | second) | (set() if isinstance(rows[0], tuple) else first & second)
    if grades_of(list(shared)) is None:
        return False
    if grades_of(list(first | second | third)) is None and (first | second) - third:
        return True
    many_ids = max(len(first), len(second)) > 2 * len(third) + 2
    pairs = columns[0].rename("a").to_frame().with_columns(b=columns[1]).n_unique()
    if isinstance(rows[0], tuple):
        if many_ids or pairs > len(rows) / 2:
            return True
    elif not many_ids or pairs <= len(rows) / 2:
        return False
    raise CrywolfError(
        "The three columns of the ratings could be item, rater and label, or three raters.",
        "Pass a table with named columns, or name three raters with raters=['a', 'b', 'c'].",
    )


def _keys(column: pl.Series) -> set[str]:
    """The values in a column as classes; of very many, enough to show that they are ids."""
    values = id_texts(column).unique().sort().head(5_000)
    return {class_key(value) for value in values} - NOT_VALUES - PLACEHOLDERS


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
    is a table or mapping of item and true label, and takes the place of a gold column. A labelling
    tool's export is read as `exports.read_export` reads it.
    """
    if isinstance(source, Ratings):
        return _read_again(source, order, gold)
    columns = columns or {}
    raters = [str(name) for name in several(raters)]
    source, raters = with_names(source, raters)
    roles = () if raters else ("item", "rater", "label")
    sheet = read_table(source, columns=columns, roles=roles, name="the ratings")
    if not raters and (form := recognised(sheet)):
        from crywolf.tools.export import ratings_sheet

        sheet = ratings_sheet(sheet, form)
    require_rows(sheet.account)
    sheet = _with_stand_ins(sheet) if not raters else sheet
    by_position = False
    if raters or sheet.find("rater") is None:
        sheet, by_position = stacked(sheet, raters)
    ratings, sheet = _long(sheet, order)
    ratings = replace(ratings, by_position=by_position)
    if gold is not None:
        return with_gold(ratings, gold_sheet(gold), "label", ordered=order is not None)
    if sheet.find("gold") is not None:
        return with_gold(ratings, sheet, "gold", ordered=order is not None)
    return ratings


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


def _long(sheet: Sheet, order: Sequence[object] | None) -> tuple[Ratings, Sheet]:
    """The ratings in a sheet with a row for each, and the rows that had a label."""
    label, classes, blanks = class_codes(sheet, sheet.require("label"), named=order)
    sheet, label = without_blanks(sheet, label, blanks)
    item, items = required_ids(sheet, sheet.require("item"), "item")
    rater, raters = rater_codes(sheet)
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


def _read_again(source: Ratings, order: Sequence[object] | None, gold: object) -> Ratings:
    """Checked ratings take new gold labels, but their order is already fixed."""
    if order is not None and (
        source.grades is None or [*map(class_key, order)] != [*map(class_key, source.classes)]
    ):
        raise CrywolfError(
            f"These ratings were not read with the order {listing(list(order))}.",
            "Give the order to read_ratings, or pass the table itself.",
        )
    if gold is None:
        return source
    return with_gold(source, gold_sheet(gold), "label", ordered=order is not None)
