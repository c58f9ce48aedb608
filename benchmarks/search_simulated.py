"""A search on simulated pools: two clusters of positives, and its promise.

python -m benchmarks.search_simulated [RUNS]
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression

import crywolf as cw
from benchmarks.measure import show
from tests.jobs.search.pools import read, two_clusters
from tests.jobs.search.stopping_runs import SHAPES, broken_promises, finished


def clusters(runs=5):
    def found(strategy, model, seed):
        numbers, cluster = two_clusters(5_000, 100, 30, seed)
        known = {int((cluster == 1).argmax()): 1}
        search = cw.Search(numbers, strategy=strategy, model=model, known=known, seed=seed)
        read(search, cluster > 0, batch=50, batches=15)
        return np.bincount(cluster[search.found], minlength=3)[1:]

    rows = []
    for strategy in ("mix", "top", "uncertainty", "random"):
        means = [
            np.mean([found(strategy, model, seed) for seed in range(runs)], axis=0)
            for model in (None, LogisticRegression())
        ]
        rows.append([strategy, *(f"{first:.0f} and {second:.0f}" for first, second in means)])
    show(
        f"Found of 100 and of 30 after reading 750 of 5,000, mean of {runs} runs",
        ["Strategy", "Default model", "Logistic regression"],
        rows,
    )


def promise(runs):
    rows = []
    for shape, messy in [
        *((shape, False) for shape in SHAPES[:4]),
        *((shape, True) for shape in (SHAPES[0], *SHAPES[3:])),
    ]:
        ends = (finished(shape, seed, messy=messy, batch=50) for seed in range(1_000, 1_000 + runs))
        misses = np.sum([broken_promises(*end) for end in ends], axis=0)
        rows.append([shape, "yes" if messy else "no", *misses])
    columns = ["Pool", "Skips and late answers", "Stopped short", "False `met`", "Bound too high"]
    show(f"Misses in {runs} runs", columns, rows)


if __name__ == "__main__":
    clusters()
    promise(int(sys.argv[1]) if sys.argv[1:] else 1_000)
