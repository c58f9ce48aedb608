"""Ids and labels that arrive a few at a time, as an audit's answers do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crywolf.data.arrays import flat, is_pandas
from crywolf.data.classes import (
    EVIDENT,
    NO_LABEL,
    class_key,
    several,
    spelling,
)
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import ClassNames


@dataclass(frozen=True)
class Sides:
    """The positive and the negative classes. Empty `negative` waits to see the other class."""

    positive: tuple[str, ...]
    negative: tuple[str, ...]

    @classmethod
    def named(cls, positive: object, negative: object) -> Self:
        """From the user's options, either of which may be None, one class or several."""
        yes, no = (tuple(map(spelling, several(side))) for side in (positive, negative))
        yes_keys, no_keys = set(map(class_key, yes)), set(map(class_key, no))
        if not yes and no_keys - {"0"}:
            raise CrywolfError("The positive class is not named.", f"Give {option('positive')}.")
        if yes_keys & no_keys:
            raise CrywolfError(
                f"{listing(sorted(yes_keys & no_keys))} is both positive and negative.",
                "Name each class on one side only.",
            )
        if not no and yes_keys < EVIDENT:
            no = ("1",) if yes_keys == {"0"} else ("0",)
        return cls(yes or ("1",), no)

    @property
    def names(self) -> ClassNames:
        only = self.negative[0] if len(self.negative) == 1 else None
        return ClassNames(" or ".join(self.positive), only)

    def read(self, labels: Sequence[object]) -> tuple[list[bool | None], Self]:
        """Whether each label is positive, with None for a blank; and the sides as now known."""
        keys = {label: class_key(label) for label in _distinct(labels)}
        sides: dict[str, bool | None] = dict.fromkeys(NO_LABEL)
        sides |= {class_key(name): False for name in self.negative}
        sides |= {class_key(name): True for name in self.positive}
        strays = {key: spelling(label) for label, key in keys.items() if key not in sides}
        if not strays:
            return [sides[keys[label]] for label in labels], self
        if not self.negative and len(strays) == 1 and not strays.keys() & EVIDENT:
            return type(self)(self.positive, tuple(strays.values())).read(labels)
        expected = listing([*self.positive, *self.negative])
        raise CrywolfError(
            f"The labels include {listing(list(strays.values()))}, where the classes are only "
            f"{expected}. Nothing was recorded.",
            f"Correct them, or leave them blank to skip those items. The classes are named "
            f"with {option('positive')} and {option('negative')}.",
        )


def _distinct(labels: Sequence[object]) -> list[object]:
    try:
        return list(dict.fromkeys(labels))
    except TypeError:
        raise CrywolfError(
            "Some labels are lists or mappings.", "To give several ratings, repeat the item's id."
        ) from None


def item_ids(ids: object) -> list[str]:
    """Ids as text, as a table's would be read. The float 7.0 is the id 7."""
    values = _listed(ids, "ids")
    if all(type(value) is int for value in values):
        return list(map(str, values))
    from crywolf.data.cells import id_texts
    from crywolf.data.sheet import series

    return id_texts(series("ids", values)).fill_null("").to_list()


def paired(ids: object, labels: object) -> tuple[list[str], list[object]]:
    """Ids and their labels, from two lists, or from `ids` alone as a mapping or a table."""
    if labels is None and not _is_single(ids):
        return _from_table(ids)
    require_one_order(ids, labels)
    items, answers = item_ids(ids), _listed(labels, "labels")
    if len(items) != len(answers):
        raise CrywolfError(
            f"There are {len(items):,} ids and {len(answers):,} labels. Nothing was recorded.",
            "Give one label for each id, with None for an item that was skipped.",
        )
    return items, answers


def require_one_order(ids: Any, labels: Any) -> None:
    """Refuse labels whose pandas index says that they are not in the order of these ids."""
    if not is_pandas(labels, "Series", "DataFrame") or "item" in getattr(labels, "columns", ()):
        return
    items, index = item_ids(ids), item_ids(labels.index)
    orders = [items, item_ids(ids.index)] if is_pandas(ids, "Series") else [items]
    if index not in orders and sorted(index) in map(sorted, orders):
        raise CrywolfError(
            "The labels' index has these items in another order. Nothing was recorded.",
            "If the index holds the ids, call tell(labels). If not, pass labels.to_numpy().",
        )


def _from_table(source: Any) -> tuple[list[str], list[object]]:
    if is_pandas(source, "Series"):
        return paired(source.index, source.to_numpy())
    if isinstance(source, Mapping) and all(map(_is_single, source.values())):
        return paired(list(source), list(source.values()))
    if isinstance(source, np.ndarray) or (
        isinstance(source, list | tuple) and any(map(_is_single, source))
    ):
        raise CrywolfError("There are ids and no labels.", "Call tell(ids, labels).")
    return labels_in(source)


def labels_in(source: object) -> tuple[list[str], list[object]]:
    """The ids and labels in a table's rows, or in a mapping or pandas series from id to label."""
    from crywolf.data.cells import item_column
    from crywolf.data.sources import by_item, read_table

    sheet = read_table(by_item(source, "label"), name="the labels")
    if not sheet.frame.height:
        return [], []
    return item_column(sheet).to_list(), sheet.require("label").to_list()


def _is_single(value: object) -> bool:
    return value is None or np.isscalar(value)


def _listed(values: Any, name: str) -> list[Any]:
    if _is_single(values):
        return [values.item() if isinstance(values, np.generic) else values]
    if isinstance(values, list | tuple):
        return [value.item() if isinstance(value, np.generic) else value for value in values]
    return list(flat(values, name).tolist())
