"""Recall kept under a precision floor, beside MAPIE.

python -m benchmarks.threshold_recall [RUNS]
"""

import sys
import warnings

import numpy as np
from mapie.risk_control import BinaryClassificationController

import crywolf as cw
from benchmarks import sampling
from benchmarks.measure import show

# MAPIE's default, Holm, finds nothing when a grid point lies above every score.
GRIDS = {"100 points": np.linspace(0, 0.99, 100), "20 points": np.linspace(0, 0.95, 20)}
HELD_OUT = ("campaign", "page_blocks", "supg_tacred", "wilt")
"""The pools that had no part in shaping the test."""


def mapie_threshold(labels, scores, floor, grid):
    controller = BinaryClassificationController(
        lambda column: np.hstack([1 - column, column]),
        "precision",
        floor,
        confidence_level=0.95,
        list_predict_params=grid,
        fwer_method="bonferroni",
    )
    with warnings.catch_warnings(action="ignore"):
        return controller.calibrate(scores[:, None], labels.astype(int)).best_predict_param


@sampling.without_advice()
def recalls(pool, floor, positives, runs):
    """Mean recall on the whole pool: crywolf's, then MAPIE's on each grid."""
    rng, kept = np.random.default_rng(0), []
    for _ in range(runs):
        labels, scores, _ = sampling.plain(pool, positives, rng)
        # No threshold below these items can reach the floor; leaving them out only saves time.
        top = np.argsort(-scores)[: 10 * positives]
        found = [
            cw.threshold(labels, scores, precision=floor).threshold,
            *(mapie_threshold(labels[top], scores[top], floor, grid) for grid in GRIDS.values()),
        ]
        kept.append([0 if each is None else pool.recall(each) for each in found])
    return np.mean(kept, axis=0)


def main(runs):
    pools = sampling.pools()
    for floor in (0.8, 0.9):
        best = np.array([pool.best_recall(floor) for pool in pools.values()])
        columns = {"Best possible": best}
        for positives in (100, 300):
            ours, *theirs = np.transpose(
                [recalls(pool, floor, positives, runs) for pool in pools.values()]
            )
            columns[f"crywolf, {positives}"] = ours
            columns |= {
                f"MAPIE {grid}, {positives}": each for grid, each in zip(GRIDS, theirs, strict=True)
            }
        table = np.transpose(list(columns.values()))
        rows = [(name, *(f"{x:.3f}" for x in row)) for name, row in zip(pools, table, strict=True)]
        lost, held = best[:, None] - table, np.isin(list(pools), HELD_OUT)
        for name, part in (("Mean given up", lost), ("On those held out", lost[held])):
            rows.append((name, *(f"{x:.3f}" for x in part.mean(axis=0))))
        show(f"Recall kept at precision {floor}, {runs} runs", ("Pool", *columns), rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
