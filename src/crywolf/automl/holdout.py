"""The rows that a classifier trains on, and those that are kept from it for its certificate."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit, check_cv

from crywolf.errors import CrywolfError
from crywolf.results.arrays import Ints


def hold_out(cv: Any, X: Any, y: Any, groups: Ints | None, random_state: Any) -> tuple[Ints, Ints]:
    """The last split of `cv`, which is the share to hold out or any splitter. No group is cut."""
    if isinstance(cv, Real):
        if not 0 < float(cv) < 1:
            raise CrywolfError(
                f"The share to hold out must be above 0 and below 1, not {cv!r}.",
                "To certify on a quarter of the items, write cv=0.25.",
            )
        splitter = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        cv = splitter(1, test_size=cv, random_state=random_state)
    try:
        *_, (train, held) = check_cv(cv, y, classifier=True).split(X, y, groups)
    except ValueError as error:
        raise CrywolfError(
            f"The items cannot be split. {error}",
            "Check cv, and that neither class has too few items or groups.",
        ) from error
    rows = np.arange(len(y))
    units = rows if groups is None else groups
    if np.isin(units[held], units[train]).any():
        raise CrywolfError(
            "cv puts the same items or groups on both sides, so the certificate would be false.",
            "Give a share such as cv=0.25, or a splitter that keeps each group on one side.",
        )
    return rows[train], np.unique(rows[held])
