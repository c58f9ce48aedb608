"""How often `threshold` is wrong: python -m benchmarks.threshold_promise [RUNS]"""

import sys
from collections import Counter

import numpy as np

import crywolf as cw
from benchmarks import sampling
from benchmarks.measure import show
from crywolf.metrics.certify import USEFUL_RECALL

GOALS = ({"precision": 0.8}, {"recall": 0.8}, {"precision": 0.6, "recall": 0.4})


@sampling.without_advice()
def trial(source, draw, goal, *, positives, runs, seed=0):
    """Count verdicts, wrong ones, and intervals that leave out the truth."""
    rng, tally = np.random.default_rng(seed), Counter()
    needed = goal.get("recall", USEFUL_RECALL)
    reachable = source.best_recall(goal.get("precision", 0)) >= needed
    for _ in range(runs):
        labels, scores, options = draw(source, positives, rng)
        decision = cw.threshold(labels, scores, **goal, **options)
        tally[decision.verdict] += 1
        at = decision.closest if decision.threshold is None else decision.threshold
        truth = {"precision": source.precision(at), "recall": source.recall(at)}
        if decision.verdict == "met":
            tally["missed"] += any(truth[name] < floor for name, floor in goal.items())
        tally["wrongly not met"] += decision.verdict == "not_met" and reachable
        for name, value in truth.items():
            estimate = getattr(decision, name)
            tally[f"{name} outside"] += not estimate.low <= value <= estimate.high + 1e-12
    return tally


def forecast(source, goal, *, positives, runs, seed=0):
    """Samples for which more labels are advised, and how many of them those settle."""
    rng, advised, settled = np.random.default_rng(seed), 0, 0
    for _ in range(runs):
        labels, scores, _ = sampling.plain(source, positives, rng)
        more = cw.threshold(labels, scores, **goal).labels_needed
        if more:
            new_labels, new_scores = source.sample(min(more, 1_000_000), rng)
            after = cw.threshold(
                np.append(labels, new_labels), np.append(scores, new_scores), **goal
            )
            advised, settled = advised + 1, settled + (after.verdict != "undecided")
    return advised, settled


def run_again(name, source, draw, goal, runs):
    """A promise that is kept exactly still shows over 5% in some cells, so those get fresh runs."""
    missed = trial(source, draw, goal, positives=100, runs=runs, seed=1)["missed"]
    print(f"{name}, {goal}: {missed / runs:.1%} in {runs} fresh runs", flush=True)


def main(runs):
    pools = [(name, pool, sampling.plain) for name, pool in sampling.pools().items()]
    rows = []
    for name, source, draw in [*pools, *sampling.awkward()]:
        tallies = [trial(source, draw, goal, positives=100, runs=runs) for goal in GOALS]
        for goal, tally in zip(GOALS, tallies, strict=True):
            if tally["missed"] > 0.05 * runs:
                run_again(name, source, draw, goal, 10 * runs)
        worst = (
            max(each[key] for each in tallies)
            for key in ("wrongly not met", "precision outside", "recall outside")
        )
        numbers = (*(each["missed"] for each in tallies), *worst)
        rows.append((name, *(f"{number / runs:.1%}" for number in numbers)))
    goals = (" and ".join(f"{name} {floor}" for name, floor in goal.items()) for goal in GOALS)
    heads = ("Wrong `not_met`", "Precision outside its interval", "Recall outside")
    show(f"Misses in {runs} runs", ("Population", *goals, *heads), rows)

    tried = [
        forecast(source, goal, positives=30, runs=runs // 25)
        for _, source, draw in [*pools, *sampling.awkward()]
        for goal in ({"precision": 0.9}, {"recall": 0.95}, {"precision": 0.7, "recall": 0.6})
        if draw is sampling.plain
    ]
    advised, settled = np.sum(tried, axis=0)
    print(f"\nThe advised labels settled {settled / advised:.0%} of {advised} samples.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
