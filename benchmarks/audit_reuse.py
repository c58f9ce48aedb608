"""The new labels that a second, similar model needs when it reuses the first one's.

python -m benchmarks.audit_reuse
"""

import numpy as np
from scipy.special import expit, logit

from benchmarks.audit_runs import POOLS, audited, read_pool, usual_threshold
from benchmarks.measure import show

RUNS = 5
NOISE = 0.5
"""The second model is simulated: the first one's log odds, plus noise of this deviation."""


def new_labels(labels, first, second, seed, **options):
    """The second audit's new labels, a fresh audit's, and the widths of both."""
    earlier = audited(labels, first, seed=seed, **options)
    reusing = audited(labels, second, seed=seed, known=earlier, **options)
    fresh = audited(labels, second, seed=seed, **options)
    widths = [(f1.high or 1) - (f1.low or 0) for f1 in (reusing.estimate().f1, fresh.estimate().f1)]
    return sum(not draw.reused for draw in reusing.draws), len(fresh.draws), *widths


def row(name):
    labels, first = read_pool(name)
    noise = np.random.default_rng(0).normal(0, NOISE, len(first))
    second = expit(logit(first.clip(1e-12, 1 - 1e-12)) + noise)
    cells = [name]
    for options in ({"threshold": usual_threshold(first, labels.mean())}, {"precision": 0.8}):
        runs = [new_labels(labels, first, second, seed, **options) for seed in range(RUNS)]
        new, fresh, width, fresh_width = np.mean(runs, axis=0)
        cells.append(f"{new:.0f} of {fresh:.0f}")
        if "threshold" in options:
            cells.append(f"{width:.3f} and {fresh_width:.3f}")
    return cells


if __name__ == "__main__":
    show(
        "New labels for a second model, of those that a fresh audit needs",
        ["Pool", "To measure", "F1's width, reusing and fresh", "To find a threshold"],
        map(row, POOLS),
    )
