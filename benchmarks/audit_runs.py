"""What the audit benchmarks share: the populations, and a user who answers from known labels."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import DATA
from crywolf.jobs.audit.audit import Audit
from crywolf.simulate.populations import Population, population

POOLS = sorted(folder.name for folder in (DATA / "pools").iterdir())
SIMULATED = ["cliff", "bad_top", "long_tail", "plateau"]


def cached(key, compute):
    """A peer's result, kept in the file that the command names, if it names one."""
    path = Path(sys.argv[1]) if sys.argv[1:] else None
    kept = json.loads(path.read_text()) if path and path.exists() else {}
    if key not in kept:
        kept[key] = compute()
        if path:
            path.write_text(json.dumps(kept))
    return kept[key]


def read_pool(name):
    """Labels and scores, shuffled since row order may follow the label."""
    table = pl.read_parquet(DATA / "pools" / name / "pool.parquet", columns=["label", "score"])
    order = np.random.default_rng(0).permutation(table.height)
    return table["label"].to_numpy()[order] == 1, table["score"].to_numpy().astype(float)[order]


def source(name):
    """A population with exact truth, and the size of the pools to draw from it."""
    if name not in POOLS:
        return population(name), 30_000
    labels, scores = read_pool(name)
    return Population(scores, labels), min(len(scores), 60_000)


def usual_threshold(scores, prevalence):
    """One half; or where that acts on next to nothing, the score that acts on the prevalence."""
    if np.mean(scores >= 0.5) > prevalence / 4:
        return 0.5
    return float(np.quantile(scores, 1 - prevalence, method="higher"))


def finish(audit, labels, batch=50):
    while len(ids := audit.ask(batch)):
        audit.tell(ids, labels[ids])
    return audit


def audited(labels, scores, **options):
    return finish(Audit(scores, **options), labels)


def f1_of(labels, flagged):
    return 2 * np.sum(labels & flagged) / max(labels.sum() + flagged.sum(), 1)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
