"""People's ratings, checked and ready for statistics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.arrays import own_groups, renumbered
from crywolf.data.cells import (
    class_codes,
    id_codes,
    id_slip,
    id_texts,
    label_cells,
    no_overlap,
    numbers,
    positions_in,
    rater_codes,
    required_ids,
    without_blanks,
)
from crywolf.data.classes import (
    NO_LABEL,
    class_key,
    grades_of,
    listed_classes,
    merge_spellings,
    several,
    spelling,
)
from crywolf.data.groups import group_columns, group_names, joined_groups
from crywolf.data.limits import require_rows
from crywolf.data.roles import (
    FEW_VALUES,
    Columns,
    naming,
    playing,
    question,
    says,
    words_of,
)
from crywolf.data.scores import LabelledScores, LabelReading, Scores
from crywolf.data.scores.layout import ask_about_origins, ask_about_weights, weight_column
from crywolf.data.scores.rows import without_training
from crywolf.data.sheet import Sheet, series
from crywolf.data.sources import by_item, is_frame, read_table
from crywolf.data.table import MemoryTable
from crywolf.data.wide import lone_rater, stacked
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import counted
from crywolf.tools.registry import recognised

_ROLES = ("item", "rater", "label", "round", "time", "gold")
_OCCASIONS = {"time", "timestamp", "date", "day", "at", "seconds", "ms", "duration", "confidence"}
"""Words for columns that differ between true repeats."""


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """`item`, `rater`, `label` and `original` have one entry per rating, in the input's order.

    The first three are codes into `items`, `raters` and `classes`, which hold the user's own
    spellings as text; every item and rater has a rating. A rater may rate an item several times.
    `original` marks the past decisions of a blind study, or is None where there are none.
    `grades` gives each class its number where the classes are numbers or the user gave their
    order, and `classes` then follows that order. `groups` (codes from zero), `weights` and `gold`
    (a class code, or -1 where there is none) have one entry per item. `by_position` says that the
    input had no ids, so that `items` are its rows' positions.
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
    weights: Floats | None = None
    gold: Ints | None = None
    by_position: bool = False


def match(scores: Scores, ratings: Ratings) -> tuple[Scores, Ratings]:
    """Keep the items that have both a score and a rating, with scores in the order of `items`.

    The scores that it returns have the weights and groups of both tables.
    """
    ids = score_ids(scores, ratings)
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
        if slip := id_slip(unrated, ratings.items.filter(~scored)):
            why_unscored += f" (some ids differ from a scored one only by {slip})"
    ratings = ratings if scored.all() else only(ratings, scored[ratings.item], why_unscored)
    if isinstance(scores, LabelledScores):
        scores = replace(scores, is_positive=scores.is_positive[order])
    return replace(
        scores,
        values=scores.values[order],
        items=ratings.items,
        weights=_weights_of_both(scores, order, ratings),
        groups=_groups_of_both(scores, order, ratings),
        account=scores.account.without(len(ids) - len(order), why_unrated),
    ), ratings


def _weights_of_both(scores: Scores, order: Ints, ratings: Ratings) -> Floats | None:
    if scores.weights is None:
        return ratings.weights
    if ratings.weights is not None and not np.allclose(scores.weights[order], ratings.weights):
        raise CrywolfError(
            f"{scores.account.source} and {ratings.account.source} give an item different weights.",
            "Keep the weights in one of the two.",
        )
    return scores.weights[order]


def _groups_of_both(scores: Scores, order: Ints, ratings: Ratings) -> Ints | None:
    if scores.groups is None:
        return ratings.groups
    groups = renumbered(scores.groups[order])[0]
    if ratings.groups is None or np.array_equal(groups, ratings.groups):
        return groups
    return id_codes(joined_groups([pl.Series(groups), pl.Series(ratings.groups)]))[0]


def score_ids(scores: Scores, ratings: Ratings) -> pl.Series:
    """The scored items' ids, or their positions where the ratings bear that out."""
    if scores.items is not None:
        return scores.items
    positions = scores.ids()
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


def only(ratings: Ratings, rows: Bools, why: str) -> Ratings:
    """These rows of the ratings, with the items and raters that they have."""
    item, items = renumbered(ratings.item[rows])
    rater, raters = renumbered(ratings.rater[rows])
    original = None if ratings.original is None else ratings.original[rows]
    return replace(
        ratings,
        item=item,
        rater=rater,
        label=ratings.label[rows],
        items=ratings.items.gather(items),
        raters=ratings.raters.gather(raters),
        original=original if original is not None and original.any() else None,
        groups=None if ratings.groups is None else renumbered(ratings.groups[items])[0],
        weights=None if ratings.weights is None else ratings.weights[items],
        gold=None if ratings.gold is None else ratings.gold[items],
        account=ratings.account.without(len(rows) - int(rows.sum()), why),
    )


def class_codes_of(labels: Sequence[object], classes: Sequence[str]) -> Ints:
    """Each label's place among `classes`, or -1. A list of classes may be in any order.

    >>> class_codes_of(["Spam", "spam,ad", "ok"], ["ad,spam", "spam"]).tolist()
    [1, 0, -1]
    """
    exact = {class_key(name): code for code, name in enumerate(classes)}
    listed = {listed_classes(name): code for code, name in enumerate(classes)}
    codes = [exact.get(class_key(label), listed.get(listed_classes(label), -1)) for label in labels]
    return np.array(codes, dtype=np.intp)


def gold_sheet(gold: Any, encoding: str | None = None) -> Sheet:
    """A table or mapping of item and true label, with its `label` role on the truth."""
    sheet = read_table(by_item(gold, "label"), name="the gold labels", encoding=encoding)
    truth = sheet.find("gold")
    return sheet if truth is None else replace(sheet, columns={"label": truth.name})


def with_gold(ratings: Ratings, sheet: Sheet, role: str, *, ordered: bool) -> Ratings:
    """`ratings` with the true labels in the column of `sheet` that plays `role`."""
    column = label_cells(sheet.require(role))
    label, spelt, _ = class_codes(sheet, column, named=ratings.classes)
    known = zip(spelt, class_codes_of(spelt, ratings.classes), strict=True)
    classes = [name if code < 0 else ratings.classes[code] for name, code in known]
    sheet, label = sheet.without(label < 0, "blank"), label[label >= 0]
    if not len(label):
        if role == "label" and sheet.account.sha256:  # A file that was given for nothing else.
            require_rows(sheet.account)
        return ratings
    item, items = required_ids(sheet, sheet.require_ids(), "item")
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
    gold = np.append(class_codes_of(classes, ratings.classes), -1)[truth]
    remark = "on items with a gold label"
    if unrated := len(items) - matched:
        remark += f", not counting {counted(unrated, 'gold item')} that nobody rated"
    account = ratings.account.remarking(int((gold >= 0)[ratings.item].sum()), remark)
    if role != "gold":
        apart = f"{column.name} of {sheet.account.source}"
        account = replace(account, roles={**account.roles, "gold": apart})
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
    return {class_key(value) for value in values} - NO_LABEL


def read_ratings(
    source: Any,
    *,
    columns: Columns | None = None,
    raters: Sequence[str] | None = None,
    order: Sequence[object] | None = None,
    gold: object = None,
    encoding: str | None = None,
    beside_a_model: LabelReading | None = None,
    one_will_do: bool = False,
) -> Ratings:
    """Read ratings from a table, a list of (item, rater, label), or an items-by-raters array.

    A table has a row for each rating, or else a column for each rater; `raters` names those
    columns where they are not evident. `order` lists ordered grades from lowest to highest. `gold`
    is a table or mapping of item and true label, and takes the place of a gold column. A labelling
    tool's export is read as `exports.read_export` reads it. `beside_a_model` has the user's word
    on how they were made; with it, training rows are left out and sampling weights are read. Where
    `one_will_do`, a table with no rater column may hold just one person's labels.

    >>> read_ratings([("x", "ana", "spam"), ("x", "ben", "ok")]).classes
    ('ok', 'spam')
    """
    if isinstance(source, Ratings):
        return _read_again(source, order, gold, encoding)
    columns = columns or {}
    raters = [str(name) for name in several(raters)]
    source, raters = with_names(source, raters)
    roles = () if raters else ("item", "rater", "label")
    sheet = read_table(source, columns=columns, roles=roles, name="the ratings", encoding=encoding)
    if not raters and (form := recognised(sheet)):
        from crywolf.tools.export import ratings_sheet

        sheet = ratings_sheet(sheet, form)
    require_rows(sheet.account)
    sheet = _with_stand_ins(sheet) if not raters else sheet
    if beside_a_model is not None:
        sheet = _held_out(sheet, beside_a_model)
    weights, by_position = weight_column(sheet), False
    if raters or sheet.find("rater") is None:
        sheet, by_position = stacked(sheet, raters or (lone_rater(sheet) if one_will_do else None))
    else:
        played = {role: sheet.find(role) for role in _ROLES} | group_columns(sheet)
        sheet = replace(sheet, account=sheet.accounted(**played))
    ratings, sheet = _long(sheet, order)
    ratings = replace(ratings, by_position=by_position)
    if weights is not None:
        ratings = _weighted(ratings, sheet, weights.name, used=beside_a_model is not None)
    if gold is not None:
        return with_gold(ratings, gold_sheet(gold, encoding), "label", ordered=order is not None)
    if sheet.find("gold") is not None:
        return with_gold(ratings, sheet, "gold", ordered=order is not None)
    return ratings


def _held_out(sheet: Sheet, reading: LabelReading) -> Sheet:
    """Without training rows, and with no doubt about the weights or where the rows came from."""
    table, played = without_training(MemoryTable(sheet))
    ask_about_weights(table)
    ask_about_origins(table, pl.repeat(True, table.head.frame.height, eager=True), reading)
    return replace(table.head, account=table.head.accounted(split=played.get("split")))


def _weighted(ratings: Ratings, sheet: Sheet, name: str, *, used: bool) -> Ratings:
    """With the weights of the column `name`, or with a remark that they are not `used`."""
    account, column = ratings.account, weight_column(sheet)
    if not used or column is None:
        remark = f"counted alike, whatever their {listing([name])}"
        return replace(ratings, account=account.remarking(account.used, remark))
    given, weights = numbers(sheet, column), np.zeros(len(ratings.items))
    np.fmax.at(weights, ratings.item, given)
    own = weights[ratings.item]
    if (wrong := (given < own) | (own <= 0) | np.isinf(own)).any():
        raise CrywolfError(
            f"{sheet.where(int(wrong.argmax()))} has an item without one weight above zero in "
            f"{listing([name])}.",
            "A weight is how many items this one stands for. If the column means something else, "
            f"say so with {naming('weight', None)}.",
        )
    account = replace(account, roles={**account.roles, "weight": name})
    return replace(ratings, weights=weights, account=account)


def _with_stand_ins(sheet: Sheet) -> Sheet:
    """Let judges be the raters, and scores the labels, of a long table that has no others."""
    for role, stand_in, beside in (("rater", "model", "label"), ("label", "score", "rater")):
        if role in sheet.columns or sheet.find(role) is not None or sheet.find(beside) is None:
            continue
        column = sheet.find(stand_in)
        if column is not None and (role, column.name) != ("rater", "model"):
            sheet = replace(sheet, columns={**sheet.columns, role: column.name})
    return sheet


def _long(sheet: Sheet, order: Sequence[object] | None) -> tuple[Ratings, Sheet]:
    """The ratings in a sheet with a row for each, and the rows that had a label."""
    label, classes, blanks = class_codes(sheet, label_cells(sheet.require("label")), named=order)
    sheet, label = without_blanks(sheet, label, blanks)
    if order is None:
        label, classes = _as_sets(label, classes)
    item, items = required_ids(sheet, sheet.require("item"), "item")
    rater, raters = rater_codes(sheet)
    groups = _item_groups(sheet, item, items)
    if repeats := _count_repeats(item, rater, len(raters)):
        copies = _copies(sheet, item, rater, label)
        sheet = sheet.without(copies, "repeated")
        item, rater, label = item[~copies], rater[~copies], label[~copies]
        repeats -= int(copies.sum())
    ask_about_questions(sheet, item, rater if repeats else None)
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


def _as_sets(label: Ints, classes: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    """`spam,ad` and `ad,spam` as one class, unless all list the same members, as rankings do."""
    sets = [listed_classes(name) for name in classes]
    distinct = list(dict.fromkeys(sets))
    if len(distinct) in (1, len(classes)):
        return label, classes
    codes = np.array([distinct.index(each) for each in sets])
    return codes[label], tuple(classes[sets.index(each)] for each in distinct)


def ask_about_questions(sheet: Sheet, item: Ints, rater: Ints | None) -> None:
    """Answers to different questions about an item would pass for repeats, or for disagreement.

    `item` and `rater` have a code for each row. `rater` is None where nobody rated an item twice.
    """
    played = {column.name for role in _ROLES if (column := sheet.find(role)) is not None}
    others = [c for c in sheet.frame if c.name not in played and not c.dtype.is_nested()]
    keys = pl.DataFrame({"item": item, "rater": rater, "round": sheet.find("round")})
    again = keys.is_duplicated() if others and rater is not None else None
    for column in (c for c in others if c.dtype != pl.Object):
        if says(column.name, "question") and column.n_unique() <= max(FEW_VALUES, len(item) / 10):
            both = keys.select("item", cell=column).drop_nulls()
            is_question = both.n_unique() > both["item"].n_unique()
        elif again is not None and _OCCASIONS.isdisjoint(words_of(column.name)):
            is_question = _tells_apart(keys.filter(again), column.filter(again))
        else:
            continue
        if is_question:
            raise question(
                f"In {sheet.account.source}, an item's ratings differ in {listing([column.name])}, "
                "so they could answer different questions.",
                {"they are repeats": playing("round", column.name)},
                "If they do, keep the rows of one question, or give each question on an item an id "
                "of its own. `raters`, `parity` and `judges` keep them apart with "
                f"{option('by', column.name)}.",
            )


def _tells_apart(keys: pl.DataFrame, column: pl.Series) -> bool:
    """Whether a few recurring values explain nearly all of the rows that repeat a key."""
    distinct = keys.n_unique()
    repeats, explained = len(keys) - distinct, keys.with_columns(cell=column).n_unique() - distinct
    return 0 < 2 * column.n_unique() <= repeats and explained >= 0.9 * repeats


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
    if (column := group_names(sheet)) is None:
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


def _read_again(
    source: Ratings, order: Sequence[object] | None, gold: object, encoding: str | None
) -> Ratings:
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
    return with_gold(source, gold_sheet(gold, encoding), "label", ordered=order is not None)
