"""Labels and scores that come as lists, arrays or series. Nothing here imports polars."""

import sys
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crywolf.data.classes import (
    NOT_VALUES,
    class_key,
    limit_classes,
    merge_spellings,
    positive_classes,
)
from crywolf.errors import CrywolfError, listing
from crywolf.results import ClassNames
from crywolf.results.arrays import Bools, Floats, Ints


def is_pandas(value: object, *kinds: str) -> bool:
    """Whether `value` is of one of these pandas classes, without importing pandas to find out."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, k) for k in kinds))


def flat(values: Any, name: str) -> NDArray[Any]:
    """`values` as a one-dimensional array, copied only where it must be."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError):
        array = np.empty(())
    masked = "numpy.ma" in sys.modules and isinstance(values, np.ma.MaskedArray)  # Slow to import.
    if masked and values.mask.any():
        array = np.where(values.mask, np.array(None), array)
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="backslashreplace")
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim == 1:
        return array
    hint = "Pass a list, array or series with one value for each item."
    if array.ndim == 0 or isinstance(values, Mapping | Set):
        raise CrywolfError(f"{name} is a {type(values).__name__}, not a list of values.", hint)
    if array.shape[1:] == (2,):
        hint = f"If it has a column for each class, pass the positive one: {name}[:, 1]."
    raise CrywolfError(f"{name} has the shape {array.shape}, not one value for each item.", hint)


def floats(array: NDArray[Any], name: str) -> Floats:
    """Float32 as it is, all else as float64, with NaN for blanks."""
    if array.dtype in (np.float32, np.float64):
        return array
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    numbers = np.full(len(array), np.nan)
    for position, value in enumerate(array.tolist()):
        try:
            numbers[position] = float(value)
        except (ValueError, TypeError, OverflowError):
            if class_key(value) not in NOT_VALUES:
                raise CrywolfError(
                    f"{name}[{position}] is {listing([value])}, which is not a number.",
                    "Pass the labels first and the scores second, with a number for each item.",
                ) from None
    return numbers


def distinct(array: NDArray[Any]) -> tuple[Ints, list[Any]]:
    """A code for each entry, and the value of each code."""
    if array.dtype.kind in "biuf":
        values = np.unique(array)
        return np.searchsorted(values, array), values.tolist()
    if few := _few_distinct(array):
        return few
    entries = array.tolist()
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(entries))}
    except TypeError:
        raise CrywolfError(
            "Some labels or groups are lists or mappings.", "Give each item a single value."
        ) from None
    return np.fromiter(map(codes.__getitem__, entries), np.intp, len(entries)), list(codes)


def _few_distinct(array: NDArray[Any]) -> tuple[Ints, list[Any]] | None:
    """For a few classes, one comparison for each is many times faster than hashing every entry."""
    codes, left = np.zeros(len(array), dtype=np.int8), np.ones(len(array), dtype=bool)
    values: list[Any] = []
    with suppress(TypeError, ValueError):  # Such as pandas.NA, which cannot be compared.
        while left.any() and len(values) < 4:
            first = int(left.argmax())
            values.append(array.item(first))
            hash(values[-1])  # A list is no class.
            left &= array != array[first : first + 1]
            codes += left
    return None if left.any() else (codes, values)


def is_positive(labels: object, positive: object = None) -> tuple[Bools, ClassNames]:
    """Whether each label is positive, and what to call the two sides. A blank is an error."""
    return sides(flat(labels, "labels"), positive, "labels")[:2]


def sides(
    array: NDArray[Any], positive: object, name: str, *, judged: bool = False
) -> tuple[Bools, ClassNames, list[str]]:
    """As `is_positive`, with the negative classes too. For `judged`, see `merge_spellings`."""
    if array.dtype.kind in "biuf":
        ones = array if array.dtype == bool else array == 1
        number = np.count_nonzero(ones)
        if 0 < number < len(array) and number == np.count_nonzero(array):
            pair = ("false", "true") if array.dtype == bool else ("0", "1")
            chosen, names = positive_classes(pair, positive)
            if chosen[0] != chosen[1]:
                return ones if chosen[1] else ~ones, names, []
    codes, labels = distinct(array)
    limit_classes(len(labels), name)
    merged, classes = merge_spellings(labels, np.bincount(codes), named=positive, judged=judged)
    if (merged < 0).any():
        raise CrywolfError(
            f"{name}[{(merged < 0)[codes].argmax()}] has no label.",
            "If the labelled items are a random part of all, pass random_sample=True; if only "
            "some are, mark those with random_rows=. If not, "
            "say what a blank means with blank='negative' or blank='unknown'.",
        )
    chosen, names = positive_classes(classes, positive)
    return chosen[merged][codes], names, [c for c, p in zip(classes, chosen, strict=True) if not p]


def in_step(given: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """Flat arrays whose positions stand for the same items."""
    arrays = {name: flat(value, name) for name, value in given.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(array):,}" for name, array in arrays.items())
        raise CrywolfError(f"The lengths differ: {sizes}.", "Give each one value for every item.")
    require_one_index(given)
    return arrays


def require_one_index(given: dict[str, Any]) -> None:
    """Refuse pandas objects that pandas would pair differently than their positions do."""
    indexed = [name for name, value in given.items() if is_pandas(value, "Series", "DataFrame")]
    for name in indexed[1:]:
        if not given[name].index.equals(given[indexed[0]].index):
            raise CrywolfError(
                f"{indexed[0]} and {name} have different pandas indexes, so their rows may not "
                "be the same items.",
                f"Pair them by index with {name}.reindex({indexed[0]}.index), or by position "
                f"with {name}.to_numpy().",
            )


def group_codes(array: NDArray[Any]) -> Ints:
    """Codes from zero. An item with a blank is a group of its own."""
    if array.dtype.kind in "iu" and array.min() >= 0 and array.max() < 4 * len(array):
        return own_groups(array.astype(np.intp, copy=False))
    codes, values = distinct(array)
    texts = ["" if value is None else str(value).strip() for value in values]
    named = sorted(set(texts) - {"", "nan", "<NA>"}) if array.dtype.kind not in "biu" else texts
    ranks = {text: rank for rank, text in enumerate(named)}
    return own_groups(np.array([ranks.get(text, -1) for text in texts])[codes])


def renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """Codes from zero with no gaps, and the old code of each new one."""
    present = np.zeros(codes.max(initial=-1) + 1, dtype=bool)
    present[codes] = True
    return codes if present.all() else (present.cumsum() - 1)[codes], np.flatnonzero(present)


def own_groups(codes: Ints) -> Ints:
    """Group codes from zero, where each item without a group (-1) is a group of its own."""
    alone = codes < 0
    if alone.any():
        codes = np.where(alone, codes.max() + alone.cumsum(), codes)
    return renumbered(codes)[0]
