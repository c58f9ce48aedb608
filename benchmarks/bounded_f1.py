"""`bounded_f1` beside scikit-learn's `f1_score`: python -m benchmarks.bounded_f1"""

from functools import partial
from time import process_time
from timeit import repeat

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.measure import show
from benchmarks.threshold_speed import sample
from crywolf import bounded_f1

OURS = partial(bounded_f1, precision=0.2, recall=0.9)


def cases(rows):
    """Our call and theirs. `f1_score` takes no scores, so it always gets ready-made decisions."""
    labels, scores = sample(rows)
    acts = (scores >= 0.5).astype(int)
    weighted = {"sample_weight": np.random.default_rng(1).uniform(0.5, 2, rows)}
    named = [np.where(each, "spam", "ham") for each in (labels, acts)]
    plain, weighed = partial(f1_score, labels, acts), partial(f1_score, labels, acts, **weighted)
    return {
        "decisions": (partial(OURS, labels, acts), plain),
        "decisions, weighted": (partial(OURS, labels, acts, **weighted), weighed),
        "decisions, class names": (
            partial(OURS, *named, positive="spam"),
            partial(f1_score, *named, pos_label="spam"),
        ),
        "scores": (partial(OURS, labels, scores), plain),
        "scores, weighted": (partial(OURS, labels, scores, **weighted), weighed),
    }


def milliseconds(call, rows):
    """The best processor time of one call."""
    number = max(1, 50_000 // rows)
    return 1000 * min(repeat(call, timer=process_time, number=number, repeat=5)) / number


def main():
    table = []
    for rows in (10**3, 10**6):
        for name, calls in cases(rows).items():
            ours, theirs = (milliseconds(call, rows) for call in calls)
            table.append(
                [name, f"{rows:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]
            )
    show(
        "Simulated, 10% positive", ["Input", "Rows", "crywolf, ms", "f1_score, ms", "Ratio"], table
    )


if __name__ == "__main__":
    main()
