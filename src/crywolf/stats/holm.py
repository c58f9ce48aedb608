"""Many tests at once, with one risk between them."""

import numpy as np
from scipy.special import chdtri, ndtr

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


def scheffe_risk(risk: float, parts: int) -> float:
    """The risk for a one-sided bound on a sum over `parts` that the same data picked and tuned.

    This is Scheffé's method (1953), which holds for every weighted sum of the parts at once.

    >>> round(scheffe_risk(0.05, 1), 3)
    0.025
    """
    return max(float(ndtr(-np.sqrt(chdtri(parts, risk)))), 1e-100)
