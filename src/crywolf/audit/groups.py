"""What an audit does when several of its drawn items come from one group."""

import numpy as np

from crywolf.results.arrays import Bools, Floats, Ints


def firsts(groups: Ints) -> Bools:
    """The first item of each group. These alone are as good as independent of each other."""
    first = np.zeros(len(groups), dtype=bool)
    first[np.unique(groups, return_index=True)[1]] = True
    return first


def crowding(rows: Floats, strata: Ints, groups: Ints | None) -> float:
    """How many of these items are worth one independent item; 1 where no group repeats.

    `rows` has each item's counts. The answer is how much more their departures from their strata's
    means vary by group than by item, after one imagined departure that a whole group shares.
    """
    if groups is None or firsts(groups).all():
        return 1.0
    unit, stratum = (np.unique(codes, return_inverse=True)[1] for codes in (groups, strata))
    size = float(np.sum(np.bincount(unit) ** 2) / len(unit))
    ratios = []
    for column in rows.T:
        departures = column - (np.bincount(stratum, column) / np.bincount(stratum))[stratum]
        if column.any() or rows.shape[1] == 1:
            by_group = np.sum(np.bincount(unit, departures) ** 2)
            ratios.append((by_group + size) / (np.sum(departures**2) + 1))
    return float(np.clip(max(ratios, default=size), 1, size))
