"""Which rows of scores and weights can be used, whether they came as arrays or as a table."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.results.arrays import Bools, Floats, Ints

Missing = Literal["error", "drop", "review"]
Where = Callable[[int], str]

_CHOICES = get_args(Missing)


def usable_rows(
    values: Floats, weights: Floats | None, missing: str, account: Account, where: Where
) -> tuple[Floats, Bools | slice, Account]:
    """The scores with `-inf` for those sent to review, the rows to keep, and their account."""
    if missing not in _CHOICES:
        raise CrywolfError(
            f"{missing!r} is not a way to treat missing scores.", f"Choose {listing(_CHOICES)}."
        )
    keep = None if weights is None else _weighted_rows(weights, where)
    if keep is not None:
        account = account.without(len(keep) - int(keep.sum()), "with zero weight")
    if not np.isfinite(values).all():
        _refuse_infinite(values, where)
        blank = np.isnan(values) if keep is None else np.isnan(values) & keep
        number = int(blank.sum())
        if number and missing == "error":
            raise CrywolfError(
                f"{where(int(blank.argmax()))} has no score{_and_others(number)}.",
                f"Leave such rows out with {option('missing', 'drop')}, or count them as sent to "
                f"people with {option('missing', 'review')}.",
            )
        if missing == "review" and number < account.used:
            values = np.where(blank, -np.inf, values)
            account = account.remarking(number, "with no score, sent to review")
        else:
            keep = ~blank if keep is None else keep & ~blank
            account = account.without(number, "with no score")
    require_rows(account)
    return values, slice(None) if keep is None else keep, account


def require_rows(account: Account) -> None:
    """Refuse an input of which nothing is left."""
    if not account.used:
        problem = str(account) if account.rows else f"{account.source} has no rows."
        raise CrywolfError(problem, "There is nothing to work on: check that it is the right data.")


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


def _weighted_rows(weights: Floats, where: Where) -> Bools | None:
    """The rows whose weight is above zero, or None where all are."""
    if weights.min(initial=1) > 0 and weights.max(initial=1) < np.inf:
        return None
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        first = int(wrong.argmax())
        weight = "no weight" if np.isnan(weights[first]) else f"the weight {weights[first]:g}"
        raise CrywolfError(
            f"{where(first)} has {weight}.",
            "Give each row the number of items that it stands for: zero or more.",
        )
    return weights > 0


def _refuse_infinite(values: Floats, where: Where) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        first = int(infinite.argmax())
        raise CrywolfError(
            f"{where(first)} has the score {values[first]}.",
            "Replace it with a finite number beyond every other score.",
        )


def _and_others(number: int) -> str:
    return f" (the first of {number:,} without one)" if number > 1 else ""
