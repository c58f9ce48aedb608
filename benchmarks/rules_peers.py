"""Recall kept by `rules`, and the share that `accept` takes, beside MAPIE on the same samples.

python -m benchmarks.rules_peers [RUNS] [SETTING...]
"""

import sys
import warnings

import numpy as np
from mapie.risk_control import BinaryClassificationController

from benchmarks import sampling
from benchmarks.measure import show
from benchmarks.rules_promise import settings

FINE, COARSE = np.linspace(0.99, 0, 100), np.linspace(0.95, 0, 20)
MAPIE = {
    "Holm, 20": ("bonferroni_holm", COARSE),
    "Bonferroni, 100": ("bonferroni", FINE),
    "Bonferroni, 20": ("bonferroni", COARSE),
    "Fixed sequence, 20": ("fixed_sequence", COARSE),
    "Fixed sequence, 100": ("fixed_sequence", FINE),
    "Split sequence, 20": ("split_fixed_sequence", COARSE),
}
SETS = ("clinc_domains", "banking77", "mlma", "openai_moderation", "clinc_domains, per class")


def mapie_threshold(right, scores, floor, method, grid):
    """None where it finds none, or refuses the method. A sequence is learnt on a fifth."""
    controller = BinaryClassificationController(
        lambda column: np.hstack([1 - column, column]),
        "precision",
        floor,
        confidence_level=0.95,
        list_predict_params=grid,
        fwer_method=method,
    )
    x, y, learnt = scores[:, None], right.astype(int), len(scores) // 5 * method.startswith("split")
    with warnings.catch_warnings(action="ignore"):
        if learnt:
            controller.learn_fixed_sequence_order(
                x[:learnt], y[:learnt], np.logspace(-25, 0, 100), binary=True
            )
        try:
            return controller.calibrate(x[learnt:], y[learnt:]).best_predict_param
        except ValueError:
            return None


@sampling.without_advice()
def kept(setting, runs):
    """The mean over parts of the pool's recall, or for classes its share: ours, then MAPIE's."""
    rng, pool, found = np.random.default_rng(1), setting.pool, []
    for _ in range(runs):
        rows = rng.integers(len(pool), size=setting.labels)
        for part in setting.decide(pool[rows], together=False).parts:
            (scores, right), floor = setting.columns(part.rule), setting.floors[part.rule]
            own = (
                np.ones(len(pool), bool)
                if part.slice is None
                else (pool[setting.each] == part.slice).to_numpy()
            )
            some = rows[own[rows]]
            theirs = (
                mapie_threshold(right[some], scores[some], floor, *how) for how in MAPIE.values()
            )
            counted = scores[right if part.rule else own]
            cuts = [part.decision.threshold, *theirs]
            found.append([0 if cut is None else np.mean(counted >= cut) for cut in cuts])
    return np.mean(found, axis=0)


def main(runs, names):
    every = settings()
    rows = ((name, *(f"{each:.4f}" for each in kept(every[name], runs))) for name in names)
    show(f"Recall or share, {runs} runs", ("Set", "crywolf", *MAPIE), rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2:] or SETS)
