"""How narrow an audit's two intervals for recall are, and how often they miss.

    python -m benchmarks.audit_recall [RUNS [plain rules floor groups blind bottom second]]

Each pool serves as a population, from which a new pool is drawn for every run and audited with 400
labels. Every third public pool, and every rule, was set aside while the model's prior and the
allocation of labels were chosen. Groups, blind spots and second models are simulated. `floor` also
sets a floor 10 points under the true recall. `blind` adds 30% more positives anywhere under the
threshold, and `bottom` adds them in the lower half of those scores.
"""

import sys

import numpy as np
import polars as pl

from benchmarks.audit_runs import POOLS, source, usual_threshold
from benchmarks.measure import DATA, show
from crywolf.jobs.audit.audit import Audit
from crywolf.simulate.populations import Population

SET_ASIDE = POOLS[2::3]
TUNING = [name for name in POOLS if name not in SET_ASIDE]
BUDGET, BLIND = 400, 0.3
SECOND = {"none": None, "good": 3.0, "useless": 0.0, "reversed": -3.0}
"""How many standard deviations above the negatives a second model scores the positives."""


def rules():
    for folder in sorted((DATA / "rules").iterdir()):
        table = pl.read_parquet(folder / "pool.parquet")
        for rule in (name[6:] for name in table.columns if name.startswith("label_")):
            scores, labels = table.select(f"score_{rule}", f"label_{rule}").drop_nulls()
            yield f"{folder.name}: {rule}", Population(scores, labels), len(labels)


def with_blind_spot(truth, threshold, lowest):
    """With so many more positives, among this `lowest` part of the scores under the threshold."""
    chances = truth.chances.copy()
    spot = chances[-round(lowest * np.count_nonzero(truth.scores < threshold)) :]
    spot += (1 - spot) * min(BLIND * chances.sum() / len(spot), 1)
    return Population(truth.scores, chances)


def one_run(truth, size, threshold, case, seed, second=None):
    rng, options = np.random.default_rng(seed), {}
    if case == "groups":
        labels, scores, groups = truth.sample_groups(np.full(size // 4, 4), rng)
        pool = {"item": np.arange(len(scores)), "score": scores, "group": groups}
    else:
        labels, scores = truth.sample(size, rng)
        pool = scores
    if case == "floor":
        options["recall"] = round(max(truth.recall(threshold) - 0.1, 0.02), 2)
    if second is not None:
        options["likely"] = {"second": rng.normal(second * labels)}
    audit = Audit(pool, threshold=threshold, budget=BUDGET, seed=seed, **options)
    while len(ids := audit.ask(50)):
        audit.tell(ids, labels[ids.astype(int)])
    found = audit.estimate()
    recall, missed = truth.recall(threshold), np.count_nonzero(labels & (scores < threshold))
    figures = {"warned": found.modelled.warning is not None, "low": found.recall.low or 0}
    for kind, each in (("cautious", found), ("modelled", found.modelled)):
        figures[f"{kind} width"] = width(each.recall)
        figures[f"{kind} covers"] = covers(each.recall, recall)
        figures[f"{kind} count"] = covers(each.missed, missed)
    error = abs((found.recall.value or 0) - recall)
    return figures | {"precision width": width(found.precision), "error": error}


def width(estimate):
    return 1 if estimate.value is None else estimate.high - estimate.low


def covers(estimate, truth):
    return estimate.value is None or estimate.low <= truth <= estimate.high


def means(truth, size, case, runs, second=None):
    threshold = usual_threshold(truth.scores, truth.prevalence)
    if case in ("blind", "bottom"):
        truth = with_blind_spot(truth, threshold, 1 if case == "blind" else 0.5)
    each = pl.DataFrame(one_run(truth, size, threshold, case, n, second) for n in range(runs))
    limit = truth.recall(threshold) / (1 + 3.7 / (BUDGET * truth.prevalence))
    return each.mean().row(0, named=True) | {"limit": limit}


COLUMNS = {
    "modelled width": ("Modelled: width", ".2f"),
    "modelled covers": ("Covers", ".1%"),
    "modelled count": ("Covers the count", ".1%"),
    "warned": ("Warns", ".1%"),
    "cautious width": ("Cautious: width", ".2f"),
    "low": ("Lower end", ".3f"),
    "limit": ("Its limit", ".3f"),
    "cautious covers": ("Covers", ".1%"),
    "cautious count": ("Covers the count", ".1%"),
    "error": ("Error of recall", ".3f"),
    "precision width": ("Precision's width", ".2f"),
}


def rows(populations, case, runs, second=None):
    every = []
    for name, truth, size in populations:
        every.append(means(truth, size, case, runs, second))
        yield [name, *(format(every[-1][key], form) for key, (_, form) in COLUMNS.items())]
    mean = pl.DataFrame(every).mean().row(0, named=True)
    yield ["Mean", *(f"{mean[key]:{form.replace('2', '3')}}" for key, (_, form) in COLUMNS.items())]


def report(title, populations, case, runs):
    heads = ["Pool", *(head for head, _ in COLUMNS.values())]
    for name, second in SECOND.items() if case == "second" else [("none", None)]:
        about = f"{case}, {name}" if case == "second" else case
        show(f"{title} ({about}), {runs} runs", heads, rows(populations, case, runs, second))


if __name__ == "__main__":
    runs, *cases = sys.argv[1:] or [500]
    for case in cases or ["plain", "rules", "floor", "groups", "blind", "bottom", "second"]:
        parts = {"Tuning pools": TUNING, "Pools set aside": SET_ASIDE}
        if case == "rules":
            report("Rules, set aside", list(rules()), case, int(runs))
        for title, names in {} if case == "rules" else parts.items():
            report(title, [(name, *source(name)) for name in names], case, int(runs))
