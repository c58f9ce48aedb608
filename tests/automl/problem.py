"""A simulated task on which the usual metrics and the goal prefer different models.

Feature 0 picks out seven in ten positives perfectly and misleads about the rest. Feature 1 is
mediocre about all of them. So a model that leans on feature 0 wins on accuracy, log loss or AUC,
and one that leans on feature 1 is better at finding nearly every positive.
"""

import numpy as np

GOAL = {"precision": 0.3, "recall": 0.9}


def problem(size, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(size) < 0.2).astype(int)
    plain = y * (rng.random(size) < 0.7)
    return np.column_stack([rng.normal(6 * plain), rng.normal(1.2 * y)]), y
