"""How long an audit of a large pool takes to start, and to answer each later `ask`.

python -m benchmarks.audit_speed
"""

import time

import numpy as np
import polars as pl

from benchmarks.measure import cost, show
from crywolf.audit.audit import Audit
from crywolf.simulate.populations import population

QUESTIONS = {"find": {"precision": 0.9}, "measure": {"threshold": 0.9}}


def simulated(size):
    rng = np.random.default_rng(0)
    labels, scores = population("rare").sample(size, rng)
    return labels, scores * rng.uniform(0.999, 1, size)


def start(size, question, ids):
    scores = simulated(size)[1]
    if ids == "text":
        items = "comment-" + pl.int_range(size, eager=True).cast(pl.String)
        scores = pl.DataFrame({"item": items, "score": scores})
    return lambda: Audit(scores, **QUESTIONS[question]).ask(50)


def slowest_ask(size, question, budget):
    """In milliseconds, with the `tell` before it."""
    labels, scores = simulated(size)
    audit, slowest = Audit(scores, budget=budget, **QUESTIONS[question]), 0
    ids = audit.ask(50)
    while len(ids):
        before = time.perf_counter()
        audit.tell(ids, labels[ids])
        ids = audit.ask(50)
        slowest = max(slowest, time.perf_counter() - before)
    return 1000 * slowest


def row(size, question, ids):
    seconds, megabytes = cost(start, size, question, ids, repeats=1)
    cells = [f"{size:,}", question, ids, f"{seconds:.2f}", f"{megabytes:.0f}"]
    if ids == "text":
        return [*cells, "", ""]
    return [*cells, *(f"{slowest_ask(size, question, budget):.0f}" for budget in (400, 4000))]


if __name__ == "__main__":
    cases = [(10**4, "find", "positions"), *((10**7, name, "positions") for name in QUESTIONS)]
    show(
        "From scores to the first batch; then the slowest later tell and ask, by budget",
        ["Items", "Audit", "Ids", "Seconds", "Extra MB", "ms, 400 labels", "ms, 4,000 labels"],
        [row(*case) for case in [*cases, (10**7, "find", "text")]],
    )
