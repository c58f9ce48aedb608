"""How often an audit's promises and intervals miss, on pools drawn afresh from known populations.

    python -m benchmarks.audit_validity [find | strain | measure] [RUNS]

Each public pool serves as a population, from which a new pool is drawn with replacement for every
run. So a miss is judged on new items, and not on the pool that was audited.
"""

import sys

import numpy as np

from benchmarks.audit_runs import POOLS, SIMULATED, finish, source, usual_threshold
from benchmarks.measure import show
from crywolf.jobs.audit.audit import Audit
from crywolf.simulate.populations import Population

FLOOR, RUNS = 0.8, 500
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
        return [False, wrong, False, False]
    return [True, wrong, *covered(audit.estimate(), truth)[:2]]


def measure(labels, scores, truth, threshold, seed):
    measurement = finish(Audit(scores, threshold=threshold, seed=seed), labels).estimate()
    estimates = (measurement.precision, measurement.recall)
    return [*covered(measurement, truth), *((e.high or 1) - (e.low or 0) for e in estimates)]


STRAINS = ("plain", "groups", "rare", "added budget", "at once", "positives known", "audit known")


def strained(strain, seed):
    """Whether a search ever shows a threshold where every one's precision is 79.9% at most."""
    rng, place = np.random.default_rng(seed), np.linspace(0, 1, 20_000)
    truth = Population(1 - place, np.where(place < (0.005 if strain == "rare" else 0.3), 0.799, 0))
    labels, scores = truth.sample(20_000 if strain == "rare" else 8_000, rng)
    pool, known = scores, None
    if strain == "groups":
        labels, scores, groups = truth.sample_groups(rng.geometric(0.1, 800), rng)
        pool = {"item": np.arange(len(scores)), "score": scores, "group": groups}
    elif strain == "positives known":
        known = dict.fromkeys(np.flatnonzero(labels & (rng.random(len(labels)) < 0.6)).tolist(), 1)
    elif strain == "audit known":
        known = finish(Audit(scores, threshold=0.8, precision=FLOOR, budget=200, seed=seed), labels)
    audit = Audit(pool, precision=FLOOR, seed=seed, known=known)
    for more in (0, 400) if strain == "added budget" else (0,):
        audit.add_budget(more)
        while len(ids := audit.ask(400 if strain == "at once" else 50)):
            audit.tell(ids, labels[ids.astype(int)])
            if audit.threshold is not None:
                return True
    return False


def means(name, experiment, runs):
    truth, size = source(name)
    threshold, rng = usual_threshold(truth.scores, truth.prevalence), np.random.default_rng(0)
    fixed = (threshold,) if experiment is measure else ()
    return np.mean([experiment(*truth.sample(size, rng), truth, *fixed, n) for n in range(runs)], 0)


def search_row(name, runs):
    """Coverage is among the runs that found a threshold, since only they have intervals."""
    met, wrong, *coverage = means(name, search, runs)
    return [
        name,
        f"{met:.1%}",
        f"{wrong:.1%}",
        *(f"{c / met:.1%}" if met else "" for c in coverage),
    ]


def measure_row(name, runs):
    *coverage, precision, recall = means(name, measure, runs)
    return [name, *(f"{share:.1%}" for share in coverage), f"{precision:.2f}", f"{recall:.2f}"]


if __name__ == "__main__":
    RUNS = int(sys.argv.pop()) if sys.argv[-1].isdigit() else RUNS
    parts = sys.argv[1:] or ["find", "strain", "measure"]
    if "find" in parts:
        show(
            f"Finding a threshold for precision {FLOOR} with 400 labels, {RUNS} runs",
            ["Population", "Met", "Wrongly met at any look", "Precision covered", "Recall covered"],
            (search_row(name, RUNS) for name in POOLS + SIMULATED),
        )
    if "strain" in parts:
        show(
            f"Simulated pools just under the floor, 400 labels, {RUNS} runs",
            ["Strain", "Wrongly met at any look"],
            ([s, f"{np.mean([strained(s, n) for n in range(RUNS)]):.1%}"] for s in STRAINS),
        )
    if "measure" in parts:
        show(
            f"Measuring a fixed threshold with 400 labels, {RUNS} runs: coverage, then mean width",
            ["Population", "Precision", "Recall", "F1", "Prevalence", "Precision", "Recall"],
            (measure_row(name, RUNS) for name in POOLS + SIMULATED),
        )
