"""Time and memory of `rank`: python -m benchmarks.rank_speed"""

import numpy as np

from benchmarks.measure import cost, show


def ranking(models, rows):
    from crywolf import rank

    rng = np.random.default_rng(0)
    labels = rng.random(rows) < 0.1
    scores = {n: rng.normal(labels * (1.5 + n / models)) for n in range(models)}
    return lambda: rank(labels, scores, precision=0.2, recall=0.9)


def main():
    rows = []
    for models, size in ((5, 1000), (100, 10**5), (100, 10**6)):
        seconds, megabytes = cost(ranking, models, size, repeats=1)
        given = models * size * 8 / 2**20
        rows.append(
            (models, f"{size:,}", f"{seconds:.2f} s", f"{megabytes:.0f} MB", f"{given:.0f} MB")
        )
    show("Speed of `rank`", ("Models", "Rows", "Time", "Memory", "The input's own"), rows)


if __name__ == "__main__":
    main()
