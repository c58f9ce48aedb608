"""Simulated pools with a rare class, and a reader who knows their labels."""

import numpy as np


def two_clusters(size=1_000, first=40, second=15, seed=0):
    """Numbers, and each item's cluster: 0 for a negative. The clusters lie on opposite sides."""
    rng = np.random.default_rng(seed)
    cluster = rng.permutation(np.repeat([0, 1, 2], [size - first - second, first, second]))
    centres = np.zeros((3, 6))
    centres[1, 0], centres[2, :2] = 4, (-3, 2)
    spread = np.where(cluster, 0.5, 1)[:, None]
    return centres[cluster] + spread * rng.normal(size=(size, 6)), cluster


def messages(size=400, positives=40, seed=0, length=12):
    """Texts of made-up words. Each positive holds three of a few words about refunds."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(size) < positives
    words = np.char.add("w", (rng.zipf(1.2, (size, length)) % 50_000).astype(str)).astype(object)
    telling = ["refund", "money", "back", "charged", "twice", "cancel"]
    words[labels, :3] = rng.choice(telling, (positives, 3))
    return [" ".join(row) for row in words], labels


def read(search, labels, batch=20, batches=10**9):
    """Answer until the search ends, or for so many batches. Returns the ids in the order asked."""
    asked = []
    for _ in range(batches):
        if not len(ids := search.ask(batch)):
            break
        search.tell(ids, [labels[item] for item in ids.tolist()])
        asked += ids.tolist()
    return asked
