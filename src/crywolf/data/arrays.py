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
from crywolf.data.rows import own_groups, require_rows, usable_rows
from crywolf.data.scores import LabelledScores, Scores
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account, ClassNames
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


def is_positive(
    labels: object, positive: object = None, *, name: str = "labels"
) -> tuple[Bools, ClassNames]:
    """Whether each label is positive, and what to call the two sides. A blank is an error."""
    return _sides(flat(labels, name), positive, name)[:2]


def _sides(array: NDArray[Any], positive: object, name: str) -> tuple[Bools, ClassNames, list[str]]:
    """As `is_positive`, with the negative classes too."""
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
    merged, classes = merge_spellings(labels, np.bincount(codes), named=positive)
    if (merged < 0).any():
        raise CrywolfError(
            f"{name}[{(merged < 0)[codes].argmax()}] has no label.",
            "Leave unlabelled items out, or pass one table, where they are skipped and counted.",
        )
    chosen, names = positive_classes(classes, positive)
    return chosen[merged][codes], names, [c for c, p in zip(classes, chosen, strict=True) if not p]


def remark_negatives(account: Account, positives: Bools, negatives: list[str]) -> Account:
    """Where several classes are negative, say so: one of them may have meant "unsure"."""
    if len(negatives) < 2:
        return account
    number = len(positives) - np.count_nonzero(positives)
    return account.remarking(int(number), f"negative, being any of {listing(negatives)}")


def labelled_arrays(
    y_true: object,
    y_score: object,
    *,
    positive: object,
    sample_weight: object,
    groups: object,
    missing: str,
) -> LabelledScores:
    """Check labels, scores, weights and groups that are matched by position."""
    given = {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight, "groups": groups}
    arrays = _in_step({name: value for name, value in given.items() if value is not None})
    size = len(arrays["y_true"])
    account = Account("the arrays", size, size)
    require_rows(account)
    values = floats(arrays["y_score"], "y_score")
    weights = None
    if sample_weight is not None:
        weights = floats(arrays["sample_weight"], "sample_weight").astype(np.float64, copy=False)
    values, keep, account = usable_rows(values, weights, missing, account, _position)
    positives, names, negatives = _sides(arrays["y_true"], positive, "y_true")
    positives = positives[keep]
    return LabelledScores(
        values=values[keep],
        is_positive=positives,
        names=names,
        account=remark_negatives(account, positives, negatives),
        weights=None if weights is None else weights[keep],
        groups=None if groups is None else _group_codes(arrays["groups"][keep]),
    )


def score_array(array: NDArray[Any], missing: str) -> Scores:
    """Check scores whose ids are their positions."""
    account = Account("the scores", len(array), len(array))
    values, keep, account = usable_rows(floats(array, "scores"), None, missing, account, _position)
    if isinstance(keep, slice):
        return Scores(values=values, account=account)
    import polars as pl

    # The rows that are left must keep the positions that they had.
    items = pl.Series("item", np.flatnonzero(keep)).cast(pl.String)
    return Scores(values=values[keep], account=account, items=items)


def _position(position: int) -> str:
    return f"The row at position {position} (counting from 0)"


def _in_step(given: dict[str, Any]) -> dict[str, NDArray[Any]]:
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


def _group_codes(array: NDArray[Any]) -> Ints:
    if array.dtype.kind in "iu" and array.min() >= 0 and array.max() < 4 * len(array):
        return own_groups(array.astype(np.intp, copy=False))
    codes, values = distinct(array)
    texts = ["" if value is None else str(value).strip() for value in values]
    named = sorted(set(texts) - {"", "nan", "<NA>"}) if array.dtype.kind not in "biu" else texts
    ranks = {text: rank for rank, text in enumerate(named)}
    return own_groups(np.array([ranks.get(text, -1) for text in texts])[codes])
