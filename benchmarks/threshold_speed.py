"""Time and memory of `curve` and `threshold`: python -m benchmarks.threshold_speed"""

import numpy as np

from benchmarks.measure import cost, show


def sample(rows):
    rng = np.random.default_rng(0)
    labels = (rng.random(rows) < 0.1).astype(int)
    return labels, 1 / (1 + np.exp(1.5 - rng.normal(3 * labels)))


def our_curve(rows):
    from crywolf import curve

    labels, scores = sample(rows)
    return lambda: curve(labels, scores)


def their_curve(rows):
    from sklearn.metrics import precision_recall_curve

    labels, scores = sample(rows)
    return lambda: precision_recall_curve(labels, scores)


def our_threshold(rows):
    from crywolf import threshold
    from crywolf.metrics.level import _level

    labels, scores = sample(rows)
    return lambda: (_level.cache_clear(), threshold(labels, scores, precision=0.9))


def their_threshold(rows):
    from benchmarks.threshold_recall import GRIDS, mapie_threshold

    labels, scores = sample(rows)
    return lambda: mapie_threshold(labels, scores, 0.9, GRIDS["100 points"])


def main():
    rows = []
    for job, peer, ours, theirs, sizes in (
        ("curve", "scikit-learn", our_curve, their_curve, (10**3, 10**7)),
        ("threshold", "MAPIE", our_threshold, their_threshold, (10**3, 10**6)),
    ):
        for size in sizes:
            (time, memory), (peer_time, peer_memory) = cost(ours, size), cost(theirs, size)
            figures = f"{time:.4f} s, {memory:.0f} MB", f"{peer_time:.4f} s, {peer_memory:.0f} MB"
            rows.append(
                (job, f"{size:,}", figures[0], peer, figures[1], f"{peer_time / time:.1f}x")
            )
    show("Speed", ("Function", "Rows", "crywolf", "Peer", "Peer's cost", "Faster by"), rows)


if __name__ == "__main__":
    main()
