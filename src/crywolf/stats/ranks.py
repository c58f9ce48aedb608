"""How well scores tell two sets apart."""

import numpy as np

from crywolf.results.arrays import Floats


def auc(negatives: Floats, positives: Floats) -> float:
    """The area under the ROC curve: the chance that a positive scores higher, with a tie as half.

    >>> auc(np.array([1, 2]), np.array([2, 3]))
    0.875
    """
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives) + np.searchsorted(ordered, positives, "right")
    return float(below.mean()) / 2 / len(ordered)
