"""How often an audit's promises and intervals miss, on pools drawn afresh from known populations.

    python -m benchmarks.audit_validity [RUNS]

Each public pool serves as a population, from which a new pool is drawn with replacement for every
run. So a miss is judged on new items, and not on the pool that was audited.
"""

import sys

import numpy as np

from benchmarks.audit_runs import POOLS, SIMULATED, finish, source, usual_threshold
from benchmarks.measure import show
from crywolf.audit.audit import Audit

FLOOR = 0.8
MEASURES = ("precision", "recall", "f1", "prevalence")


def truths(truth, threshold):
    precision, recall = truth.precision(threshold), truth.recall(threshold)
    f1 = 2 * precision * recall / (precision + recall)
    return {"precision": precision, "recall": recall, "f1": f1, "prevalence": truth.prevalence}


def covered(measurement, truth):
    """For each measure, whether its interval holds the truth. No interval makes no claim."""
    values = truths(truth, measurement.threshold)
    estimates = {name: getattr(measurement, name) for name in MEASURES}
    return [e.value is None or e.low <= values[name] <= e.high for name, e in estimates.items()]


def search(labels, scores, truth, seed):
    """Whether the goal was met; whether it was ever wrongly met; and the intervals' coverage.

    A wrong threshold at any look counts, which covers every way of stopping.
    """
    audit, wrong = Audit(scores, precision=FLOOR, seed=seed), False
    while len(ids := audit.ask(50)):
        audit.tell(ids, labels[ids])
        wrong |= audit.threshold is not None and truth.precision(audit.threshold) < FLOOR
    if audit.threshold is None:
        return [False, wrong, True, True]
    return [True, wrong, *covered(audit.estimate(), truth)[:2]]


def measure(labels, scores, truth, threshold, seed):
    measurement = finish(Audit(scores, threshold=threshold, seed=seed), labels).estimate()
    estimates = (measurement.precision, measurement.recall)
    return [*covered(measurement, truth), *((e.high or 1) - (e.low or 0) for e in estimates)]


def rows_for(name, runs):
    truth, size = source(name)
    threshold, rng = usual_threshold(truth.scores, truth.prevalence), np.random.default_rng(0)
    searches, measures = [], []
    for seed in range(runs):
        labels, scores = truth.sample(size, rng)
        searches.append(search(labels, scores, truth, seed))
        measures.append(measure(labels, scores, truth, threshold, seed))
    print(name, np.mean(searches, 0), np.mean(measures, 0).round(3), file=sys.stderr)  # Progress.
    shares = [f"{share:.1%}" for share in np.mean(searches, axis=0)]
    *coverage, narrow, wide = np.mean(measures, axis=0)
    return [name, *shares], [name, *(f"{c:.1%}" for c in coverage), f"{narrow:.2f}", f"{wide:.2f}"]


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 500
    searches, measures = zip(*(rows_for(name, runs) for name in POOLS + SIMULATED), strict=True)
    show(
        f"Finding a threshold for precision {FLOOR} with 400 labels, {runs} runs",
        ["Population", "Met", "Wrongly met at any look", "Precision covered", "Recall covered"],
        searches,
    )
    show(
        f"Measuring a fixed threshold with 400 labels, {runs} runs: coverage, then mean width",
        ["Population", "Precision", "Recall", "F1", "Prevalence", "Precision", "Recall"],
        measures,
    )
