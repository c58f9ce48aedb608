"""What a job's test does when several of its drawn items come from one group."""

import numpy as np

from crywolf.results.arrays import Bools, Floats, Ints


def firsts(groups: Ints) -> Bools:
    """The first item of each group. These alone are as good as independent of each other."""
    first = np.zeros(len(groups), dtype=bool)
    first[np.unique(groups, return_index=True)[1]] = True
    return first


def share_of_firsts(groups: Ints | None, items: Floats) -> Floats | float:
    """For forecasts: the part of so many items, drawn as these were, that are their groups' first.

    The groups still unseen are judged from those seen once and twice, by Chao's estimate (1984).
    """
    if groups is None or firsts(groups).all():
        return 1.0
    times, drawn = np.unique(groups, return_counts=True)[1], len(groups)
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    unseen = once * once / (2 * twice + 2)
    later = -unseen * np.expm1(-np.maximum(items - drawn, 0) * once / max(drawn * unseen, 1e-9))
    return np.asarray((len(times) + later) / np.maximum(items, drawn))
