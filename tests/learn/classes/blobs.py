"""Simulated classes with known truth."""

import numpy as np


def blobs(centres, size=150, width=4, seed=0):
    """Round clusters of `size` items. A centre is a position on the first axes."""
    truth = np.repeat(np.arange(len(centres)), size)
    points = np.random.default_rng(seed).normal(size=(len(truth), width))
    offsets = np.array(centres, dtype=float).reshape(len(centres), -1)
    points[:, : offsets.shape[1]] += offsets[truth]
    return points, truth


def named(truth, names):
    return np.array(list(names), dtype=object)[truth]
