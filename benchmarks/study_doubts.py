"""How often a study doubts its fresh ratings or its scores, on simulated teams.

python -m benchmarks.study_doubts
"""

import numpy as np

from benchmarks.measure import show
from crywolf.raters.history import History, Priorities

SIZE, RUNS = 6000, 400
CASES = {
    "Sound": {},
    "Sound, 5% positive": {"cut": 1.8},
    "Fresh raters twice as noisy": {"noise": 1},
    "Swapped": {"garble": np.logical_not},
    "Shuffled": {"garble": np.random.default_rng(0).permutation},
    "Shuffled, 5% positive": {"garble": np.random.default_rng(0).permutation, "cut": 1.8},
    **{f"A past decision moves the log odds by {leak}": {"leak": leak} for leak in (0.3, 0.6, 1)},
}


def doubts(rng, budget, cut=0.3, noise=0.5, leak=0, garble=np.copy):
    quality = rng.normal(size=SIZE)
    past, fresh, model = (quality + rng.normal(0, each, SIZE) for each in (0.5, noise, 0.5))
    history = History(2 * model + leak * np.sign(past - cut), 1.0 * (past > cut))
    item = Priorities(history.sizes(0.1), rng.random(SIZE)).order[:budget]
    answers = item, 1.0 * (past > cut)[item], 1.0 * garble(fresh > cut)[item]
    return history.is_ignored_by(*answers), history.seems_learnt(*answers)


def main():
    rng, rows = np.random.default_rng(2), []
    for name, case in CASES.items():
        found = [np.mean([doubts(rng, n, **case) for _ in range(RUNS)], 0) for n in (100, 500)]
        rows.append((name, *(f"{share:.1%}" for share in np.ravel(found, "F"))))
    columns = ["Case", "Refused at 100", "At 500", "Leak noted at 100", "At 500"]
    show(f"{RUNS} runs each", columns, rows)


if __name__ == "__main__":
    main()
