"""Many tests at once, with one risk between them."""

import numpy as np

from crywolf.results.arrays import Bools, Floats


def holm(p_values: Floats, risk: float) -> Bools:
    """Holm's step-down method (1979): all share the risk, and each that passes hands its part on.

    >>> holm(np.array([0.01, 0.02, 0.2]), 0.05).tolist()
    [True, True, False]
    """
    order = np.argsort(p_values)
    passed = np.empty(len(order), dtype=bool)
    passed[order] = np.logical_and.accumulate(
        p_values[order] <= risk / np.arange(len(order), 0, -1)
    )
    return passed
