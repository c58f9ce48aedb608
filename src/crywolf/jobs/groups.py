"""What an audit does when several of its drawn items come from one group."""

import numpy as np

from crywolf.results.arrays import Bools, Floats, Ints


def firsts(groups: Ints) -> Bools:
    """The first item of each group. These alone are as good as independent of each other."""
    first = np.zeros(len(groups), dtype=bool)
    first[np.unique(groups, return_index=True)[1]] = True
    return first


def share_of_firsts(groups: Ints | None, items: Floats) -> Floats | float:
    """For forecasts: the part of so many items, drawn as these were, that are their groups' first.

    The groups still unseen are judged from those seen once and twice, by Chao's estimate.
    """
    if groups is None or firsts(groups).all():
        return 1.0
    times, drawn = np.unique(groups, return_counts=True)[1], len(groups)
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    unseen = once * once / (2 * twice + 2)
    later = -unseen * np.expm1(-np.maximum(items - drawn, 0) * once / max(drawn * unseen, 1e-9))
    return np.asarray((len(times) + later) / np.maximum(items, drawn))


def design_effect(rows: Floats, strata: Ints, groups: Ints | None) -> float:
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
        if not np.allclose(departures, 0):  # A count that the strata fix tells nothing.
            by_group = np.sum(np.bincount(unit, departures) ** 2)
            ratios.append((by_group + size) / (np.sum(departures**2) + 1))
    return float(np.clip(max(ratios, default=size), 1, size))
