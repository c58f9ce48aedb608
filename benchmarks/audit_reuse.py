"""What known labels do for an audit, also where they were chosen by their labels.

python -m benchmarks.audit_reuse [RUNS]
"""

import sys

import numpy as np

from benchmarks.audit_runs import audited, source
from benchmarks.audit_validity import covered
from benchmarks.measure import show

RUNS = int(sys.argv[1]) if __name__ == "__main__" and sys.argv[1:] else 200
POOL, THRESHOLD = "supg_tacred", 0.9
CHANCES = {
    "None": lambda labels, alarms: 0,
    "A queue: 80% of alarms": lambda labels, alarms: 0.8 * alarms,
    "60% of positives, and no negative": lambda labels, alarms: 0.6 * labels,
    "Appeals: 70% of false alarms, 5% of real": lambda y, alarms: alarms * np.where(y, 0.05, 0.7),
}
"""Each item's chance of having a label already."""


def run(truth, chance, seed):
    """Coverage of precision and recall, their widths, and the recall that a search keeps."""
    rng = np.random.default_rng(seed)
    labels, scores = truth.sample(60_000, rng)
    held = np.flatnonzero(rng.random(len(scores)) < chance(labels, scores >= THRESHOLD))
    options = {"known": dict(zip(held.tolist(), labels[held].tolist(), strict=True)), "seed": seed}
    found = audited(labels, scores, threshold=THRESHOLD, **options).estimate()
    threshold = audited(labels, scores, precision=0.8, **options).threshold
    widths = [each.high - each.low for each in (found.precision, found.recall)]
    return [*covered(found, truth)[:2], *widths, truth.recall(threshold or np.inf)]


def row(name):
    truth = source(POOL)[0]
    means = np.mean([run(truth, CHANCES[name], seed) for seed in range(RUNS)], axis=0)
    return [name, *(f"{x:.1%}" for x in means[:2]), *(f"{x:.3f}" for x in means[2:])]


if __name__ == "__main__":
    columns = ["Precision covered", "Recall covered", "Precision's width", "Recall's width"]
    show(
        f"400 new labels on {POOL}, {RUNS} runs",
        ["Known labels", *columns, "Recall kept by a search"],
        map(row, CHANCES),
    )
