"""Labels needed to tell two models apart by F1: `python -m benchmarks.compare_labels`.

B is a public pool's model. A is a simulated worse one: the same scores with noise added. Each way
is given doubling budgets until it names B in four runs out of five. The two baselines look only
once, with a z test, which favours them.
"""

import sys

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

import crywolf as cw
from benchmarks.audit_runs import f1_of, finish, read_pool
from benchmarks.measure import show

POOLS = ("abt_buy", "cover_cottonwood", "dblp_acm", "mammography", "sms_spam", "supg_ontonotes")
BUDGETS = [50 * 2**step for step in range(8)]
SIZE = 100_000


def models(name):
    """Labels and both models' scores, shifted so that each acts at 0 on about the prevalence."""
    labels, scores = read_pool(name)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(labels), size=SIZE)
    b = ndtri(rankdata(scores[rows]) / (SIZE + 1))
    a = b + 0.4 * rng.normal(size=SIZE)
    return labels[rows], *(s - np.quantile(s, 1 - labels.mean(), method="higher") for s in (a, b))


def paired(labels, a, b, budget, seed, by="f1"):
    comparison = cw.Comparison(a, b, threshold=0, by=by, budget=budget, seed=seed)
    return finish(comparison, labels, max(25, budget // 8)).decision().better == "B"


def two_audits(labels, a, b, budget, seed):
    """Each model's own audit, with half the budget. The near ends of the intervals give the z."""
    audits = (cw.Audit(s, threshold=0, budget=budget // 2, seed=seed) for s in (a, b))
    of_a, of_b = (finish(audit, labels, budget // 8).estimate().f1 for audit in audits)
    if None in (of_a.value, of_b.value):
        return False
    return of_b.value - of_a.value > np.hypot(of_a.high - of_a.value, of_b.value - of_b.low)


def uniform(labels, a, b, budget, seed):
    """One random sample for both models, with the delta method on the paired difference."""
    rows = np.random.default_rng(seed).choice(SIZE, budget, replace=False)
    y, gap, influence = labels[rows], 0, 0
    for sign, acts in ((-1, a[rows] >= 0), (1, b[rows] >= 0)):
        f1, total = f1_of(y, acts), 1.0 * y + acts
        gap += sign * f1
        influence += sign * (2 * (y & acts) - f1 * total) / max(total.sum(), 1)
    return gap > 1.96 * np.linalg.norm(influence)


def needed(way, pool, runs):
    for budget in BUDGETS:
        failures = (seed for seed in range(runs) if not way(*pool, budget, seed))
        if len(list(zip(range(runs // 5 + 1), failures, strict=False))) <= runs // 5:
            return f"{budget:,}"
    return f"over {BUDGETS[-1]:,}"


def main(runs=20):
    def rows():
        for name in POOLS:
            labels, a, b = pool = models(name)
            f1s = " and ".join(f"{f1_of(labels, s >= 0):.2f}" for s in (a, b))
            counts = [needed(way, pool, runs) for way in (paired, two_audits, uniform)]
            yield [name, f"{labels.mean():.2%}", f1s, *counts]

    columns = ["Pool", "Positives", "F1 of A and B", "Comparison", "Two audits", "Uniform sample"]
    show(f"The budget that names the better model in 80% of {runs} runs", columns, rows())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
