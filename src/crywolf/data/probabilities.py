"""Labels, with a model's probability of each class. Columns meet classes by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.cells import no_overlap, numbers, positions_in
from crywolf.data.classes import class_key, positive_classes, several, spelling
from crywolf.data.features import AS_GIVEN, Features, beside, identified, number_array
from crywolf.data.roles import Columns, class_of_column
from crywolf.data.sheet import Sheet
from crywolf.data.sources import is_table, read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.results.arrays import Floats

SOURCE = "the probabilities"
SLACK = 0.02
"""How far from 1 a row of rounded probabilities may add up."""


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """`values` has a row for each of `labelled`, and a column for each of its classes.

    Every item has a label. `by_name` is false where the columns were taken in order.
    """

    labelled: Features
    values: Floats
    by_name: bool
    inputs: tuple[Account, ...]


def read_predictions(
    labels: Any,
    probabilities: Any,
    *,
    classes: Sequence[object] | None,
    positive: object,
    columns: Columns,
    encoding: str | None = None,
) -> Predictions:
    """`labels` is a table or a value per item. With no `probabilities`, its table has them."""
    own = None
    if not is_table(labels):
        size = len(labels) if hasattr(labels, "__len__") else 0
        paired = None if isinstance(probabilities, str) else probabilities
        labelled = beside(paired, size, {"label": labels}, classes, "the labels")
    else:
        own = read_table(labels, columns=columns, name="the labels", encoding=encoding)
        labelled = identified(own, classes)
    labelled.require_labels()
    if probabilities is not None and not is_table(probabilities):
        array = number_array(probabilities, SOURCE)
        values, names, by_name = in_order(array, labelled.classes, classes, positive)
        _require_probabilities(values, "Row {} (counting from 0) of the probabilities".format)
        return _paired(labelled, values, names, by_name, None)
    sheet = own if probabilities is None else _table(probabilities, columns, encoding)
    assert sheet is not None
    used, (values, names, by_name) = _named(sheet, labelled.classes, classes, positive)
    _require_probabilities(values, sheet.where)
    role = {"probabilities": ", ".join(column.name for column in used)}
    if sheet is own:
        return _paired(labelled.accounted(None, **role), values, names, by_name, None)
    other = replace(sheet, account=sheet.accounted(**role))
    return _paired(labelled, values, names, by_name, other)


def has_probabilities(sheet: Sheet) -> bool:
    """Whether a table of labels also has columns named after classes, or a score for one of two."""
    classes = identified(sheet).classes
    found = _class_columns(sheet, classes)
    names = [column.name.strip() for column in found.values()]
    if len(names) < 2:
        prefixed = any(class_of_column(name) != name for name in names)
        return len(classes) == 2 and (prefixed or sheet.find("score") is not None)
    # A frame of features has columns such as 0, 1, 2 or `reading_score` too.
    if all(map(str.isdigit, names)):
        doubtful = [column for column in sheet.frame if column.name.strip().isdigit()]
    elif any(name.casefold().endswith("score") for name in names):
        doubtful = list(found.values())
    else:
        return True
    totals = np.nansum([numbers(sheet, column) for column in doubtful], axis=0)
    return bool(np.median(np.abs(totals - 1)) < SLACK)


def _table(source: Any, columns: Columns, encoding: str | None) -> Sheet:
    shared = {role: name for role, name in columns.items() if role in ("item", "score")}
    return read_table(source, columns=shared, name=SOURCE, encoding=encoding)


def _class_columns(sheet: Sheet, classes: Sequence[str]) -> dict[str, pl.Series]:
    found = {}
    for name in classes:
        key = class_key(name)
        rivals = [c for c in sheet.frame.columns if key in map(class_key, (c, class_of_column(c)))]
        if rivals:
            found[name] = sheet.frame[only_column(sheet, name, rivals)]
    return found


def _named(
    sheet: Sheet, known: tuple[str, ...], classes: Sequence[object] | None, positive: object
) -> tuple[list[pl.Series], tuple[Floats, tuple[str, ...], bool]]:
    """The columns used; their values, the class of each, and whether that was by name."""
    found = _class_columns(sheet, known)
    spare = [c for c in sheet.frame if sheet.is_spare(c.name) or class_of_column(c.name) != c.name]
    numbered = [c.name for c in spare] == list(map(str, range(len(spare))))
    if numbered and spare and (classes is not None or len(found) < len(known)):
        array = np.column_stack([numbers(sheet, column) for column in spare])
        return spare, in_order(array, known, classes, positive)
    if len(found) == len(known):
        found |= _unused_classes(sheet, spare, found)
        array = np.column_stack([numbers(sheet, column) for column in found.values()])
        return list(found.values()), (array, tuple(found), True)
    if len(known) == 2 and (found or sheet.find("score") is not None):
        side, column = next(iter(found.items())) if found else (positive, sheet.require("score"))
        return [column], (_two_sided(numbers(sheet, column), known, side), known, True)
    lacking = [name for name in known if name not in found]
    raise CrywolfError(
        f"{sheet.account.source} has no column for the classes {listing(lacking)} among "
        f"{listing(sheet.frame.columns, most=20)}.",
        "Head each column of probabilities with its class, as in 'spam' or 'p_spam', or "
        "correct the labels.",
    )


def _unused_classes(
    sheet: Sheet, spare: list[pl.Series], found: dict[str, pl.Series]
) -> dict[str, pl.Series]:
    """The columns of classes that no item is labelled with, if the others fall short of 1."""
    total = np.sum([numbers(sheet, column) for column in found.values()], axis=0)
    if not (total < 1 - SLACK).any():
        return {}
    taken = {column.name for column in found.values()}
    shares = (c for c in spare if c.name not in taken)
    return {
        spelling(class_of_column(c.name)): c
        for c in shares
        if c.cast(pl.Float64, strict=False).is_between(0, 1).fill_null(False).all()
    }


def only_column(sheet: Sheet, name: str, columns: Sequence[str]) -> str:
    if len(columns) > 1:
        raise CrywolfError(
            f"{sheet.account.source} has several columns for the class {listing([name])}: "
            f"{listing(columns)}.",
            "Keep one.",
        )
    return columns[0]


def in_order(
    array: Floats, known: tuple[str, ...], classes: Sequence[object] | None, positive: object
) -> tuple[Floats, tuple[str, ...], bool]:
    """Columns that have no names: their values, the class of each, and whether that was told."""
    width = array.shape[1]
    if width == 1 and len(known) == 2:
        return _two_sided(array[:, 0], known, positive), known, True
    if classes is not None:
        names = tuple(map(spelling, several(classes)))
        keys = set(map(class_key, names))
        if not len(keys) == len(names) == width or not keys >= set(map(class_key, known)):
            raise CrywolfError(
                f"The classes {listing(names)} do not fit {width:,} columns of probabilities and "
                f"the labels {listing(known)}.",
                f"Give {option('classes')} the class of each column, in order.",
            )
        return array, names, True
    codes = tuple(map(str, range(width)))
    if set(map(class_key, known)) <= set(codes):
        return array, codes, False
    if width != len(known):
        raise CrywolfError(
            f"The probabilities have {width:,} columns, and the labels are {listing(known)}.",
            f"Name the class of each column with {option('classes')}, such as model.classes_.",
        )
    numeric = all(name.lstrip("-").replace(".", "").isdigit() for name in known)
    return array, known if numeric else tuple(sorted(known)), False  # As scikit-learn has them.


def _two_sided(scores: Floats, known: tuple[str, ...], positive: object) -> Floats:
    """A score that is no probability is taken as log-odds of unknown scale."""
    if ((scores < 0) | (scores > 1)).any():
        odds = 3 * (scores - np.nanmean(scores)) / (np.nanstd(scores) or 1)
        scores = 0.5 + 0.5 * np.tanh(odds / 2)  # The logistic function, without importing scipy.
    return np.where(positive_classes(known, positive)[0], scores[:, None], 1 - scores[:, None])


def _require_probabilities(values: Floats, where: Any) -> None:
    totals = values @ np.ones(values.shape[1], dtype=values.dtype)
    good = np.abs(totals - 1) <= max(SLACK, 0.005 * min(values.shape[1], 20))
    if good.all() and values.min() >= 0:
        return
    row = int((good & (values >= 0).all(axis=1)).argmin())
    fault = "a blank among its probabilities"
    if not np.isnan(totals[row]):
        fault = f"the probabilities {listing(values[row].round(4))}, which add up to "
        fault += f"{totals[row]:.4g}"
    raise CrywolfError(
        f"{where(row)} has {fault}.",
        "Give every class a probability from 0 to 1, so that each row adds up to 1.",
    )


def _paired(
    labelled: Features, values: Floats, names: tuple[str, ...], by_name: bool, other: Sheet | None
) -> Predictions:
    """The items that have a label and probabilities, with the classes in the columns' order."""
    theirs = None if other is None else identified(replace(other, columns=_no_label(other)))
    inputs = [] if theirs is None else [theirs.account]
    if theirs is not None and not theirs.by_position and not labelled.by_position:
        rows = positions_in(theirs.items, labelled.items)
        if (rows < 0).all():
            raise no_overlap(labelled.account.source, labelled.items, SOURCE, theirs.items)
        labelled = labelled.take(np.flatnonzero(rows >= 0), "with no probabilities")
        values = values[rows[rows >= 0]]
        inputs = [theirs.account.without(len(theirs) - len(values), "with no label")]
    elif len(values) != len(labelled):
        raise CrywolfError(
            f"There are {len(labelled):,} labels and {len(values):,} rows of probabilities.",
            "Give a row for each label, in the same order, or give both an item column.",
        )
    elif theirs is not None and not theirs.by_position:
        labelled = replace(labelled, items=theirs.items, by_position=False)
    if labelled.labels.min() < 0:
        rows = np.flatnonzero(labelled.labels >= 0)
        labelled, values = labelled.take(rows, "with no label"), values[rows]
    spelt = {class_key(name): name for name in labelled.classes}
    names = tuple(spelt.get(class_key(name), name) for name in names)
    places = np.array([names.index(name) for name in labelled.classes])
    if names != labelled.classes:
        labelled = replace(labelled, labels=places[labelled.labels], classes=names)
    require_two_items(labelled)
    labelled = labelled.accounted(AS_GIVEN)
    return Predictions(
        labelled=labelled, values=values, by_name=by_name, inputs=(labelled.account, *inputs)
    )


def _no_label(sheet: Sheet) -> Columns:
    return {**sheet.columns, "label": None, "group": None}


def require_two_items(labelled: Features) -> None:
    if len(labelled.classes) < 2 or len(labelled) < 2:
        raise CrywolfError(
            f"{labelled.account.source} has {len(labelled):,} usable labels, of the classes "
            f"{listing(labelled.classes)}.",
            "A label can only be doubted in favour of another: give items of two classes or more.",
        )
