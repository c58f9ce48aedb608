"""`bounded_f1` on users' labels and predictions, which may be decisions or scores."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from crywolf.data.arrays import distinct, flat, floats, require_one_index, sides
from crywolf.data.classes import EVIDENT, NOT_VALUES, class_key, grades_of, limit_classes, several
from crywolf.data.limits import MOST_CLASSES
from crywolf.data.scores.reading import read_labelled
from crywolf.errors import CrywolfError, listing
from crywolf.metrics.bounded import Target
from crywolf.results.arrays import Bools, Floats

Kind = Literal["auto", "decisions", "scores"]


def bounded_f1(
    y_true: Any,
    y_pred: Any,
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    sample_weight: Any = None,
    positive: Any = None,
    kind: Kind = "auto",
) -> float:
    """A number from 0 to 2 that is at least 1 exactly when these items meet both floors.

    It describes the items given. For a promise about new ones, use `threshold` or `rank`.

    Args:
        y_pred: Decisions, which are judged as they are, or scores, which are judged at their best
            threshold.
        precision: The floor on precision, where 0 is no floor. Likewise `recall`.
        weights: How much precision and recall count, in that order. A floor with no weight must
            still be met.
        kind: What `y_pred` holds. "auto" takes the classes of `y_true`, true and false, or 0 and 1
            for decisions, takes other numbers for scores, and refuses what could be either.
            So pass "scores" in code that always has scores, which may happen to be all 0 or 1.

    >>> round(cw.bounded_f1([1, 1, 0, 0], [0.9, 0.4, 0.5, 0.1], precision=0.6, recall=0.9), 3)
    1.083
    """
    target = Target.checked(precision, recall, weights)
    if kind not in get_args(Kind):
        raise CrywolfError(f"{kind!r} is not a kind.", f"Choose {listing(get_args(Kind))}.")
    labels, predicted = flat(y_true, "y_true"), flat(y_pred, "y_pred")
    require_one_index({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight})
    truth, _, negatives = sides(labels, positive, "y_true")
    named = [*negatives, *(several(positive) or ["1"])]
    classes = EVIDENT if _zero_or_one(labels) else {class_key(name) for name in named}
    acts = None if kind == "scores" else _decisions(classes, predicted, positive, kind)
    values = _scores(predicted) if acts is None else acts.astype(np.float32)
    items = read_labelled(truth, values, sample_weight=sample_weight)
    if not items.is_positive.any():
        raise CrywolfError(
            "No item is positive, so recall and bounded F1 are undefined.",
            "Use items of both classes. In cross-validation, stratify the folds.",
        )
    if acts is None:
        return target.of_scores(items.is_positive, items.values, items.weights)
    return target.of_decisions(items.is_positive, items.values > 0, items.weights)


def _decisions(
    classes: set[str], predicted: NDArray[Any], positive: object, kind: Kind
) -> Bools | None:
    """The items that the model acts on, or None where `predicted` holds scores."""
    if kind == "auto" and _plainly_scores(predicted, classes):
        return None
    wanted = {class_key(name) for name in several(positive)} or {"1"}
    if _zero_or_one(predicted):
        ones: Bools = predicted.astype(bool)
        if classes <= EVIDENT:
            return np.logical_or(ones & ("1" in wanted), ~ones & ("0" in wanted))
        if predicted.dtype == bool or not (classes & EVIDENT or _numbered(classes)):
            return ones
    codes, values = distinct(predicted)
    if kind == "auto" and len(values) > MOST_CLASSES:
        return None
    limit_classes(len(values), "y_pred")
    keys = [class_key(value) for value in values]
    strays = sorted(set(keys) - classes - (EVIDENT if classes <= EVIDENT else set()))
    if blanks := [code for code, key in enumerate(keys) if key in NOT_VALUES]:
        raise _no_prediction(int(np.isin(codes, blanks).argmax()))
    two_codes = predicted.dtype.kind in "iu" and len(values) == 2
    if strays and _are_scores(strays, classes, kind, two_codes=two_codes):
        return None
    acts: Bools = np.array([key in wanted for key in keys], dtype=bool)[codes]
    return acts


def _plainly_scores(predicted: NDArray[Any], classes: set[str]) -> bool:
    """Most scores give themselves away at once, which saves listing their distinct values."""
    if predicted.dtype.kind != "f":
        return False
    fractions = (value for value in predicted[:8].tolist() if value % 1 > 0)
    if any(class_key(value) not in classes for value in fractions):
        return True
    return bool(np.isinf(predicted).any())


def _are_scores(strays: list[str], classes: set[str], kind: Kind, *, two_codes: bool) -> bool:
    """Whether predictions that are not classes are scores, or else classes that no item has."""
    numbers = grades_of(strays)
    fractions = numbers is not None and bool((numbers % 1).any())
    if kind == "decisions":
        if fractions:
            raise CrywolfError(
                f"y_pred holds {listing(strays, most=3)}, which are not decisions.",
                "For scores pass kind='scores', or make decisions with y_pred >= threshold.",
            )
        return False
    if fractions or (numbers is not None and not _numbered(classes) and not two_codes):
        return True
    raise CrywolfError(
        f"y_pred holds {listing(strays)}, but the labels are {listing(sorted(classes))}.",
        "Use the same classes in both. Or pass kind='scores' if these are scores, or "
        "kind='decisions' if every class but the positive one is negative.",
    )


def _numbered(classes: set[str]) -> bool:
    """Whether the classes are numbers other than 0 and 1, so that a whole number may be one."""
    return not classes <= EVIDENT and grades_of(list(classes)) is not None


def _zero_or_one(array: NDArray[Any]) -> bool:
    if array.dtype.kind not in "biuf":
        return False
    return bool(array.dtype == bool or ((array == 0) | (array == 1)).all())


def _scores(predicted: NDArray[Any]) -> Floats:
    values = floats(predicted, "y_pred")
    blank = np.isnan(values)
    if blank.any():
        raise _no_prediction(int(blank.argmax()))
    return values


def _no_prediction(position: int) -> CrywolfError:
    return CrywolfError(
        f"y_pred[{position}] has no value.",
        "Give each item a prediction, or leave that item out of y_true and y_pred.",
    )
