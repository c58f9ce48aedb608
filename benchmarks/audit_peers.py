"""Audits beside OASIS and uniform sampling.

    pip install --no-deps oasis && pip install tables
    python -m benchmarks.audit_peers [CACHE.json]

OASIS takes most of the time, so its results are kept in the cache file if one is named.
"""

import warnings

import numpy as np
import scipy

from benchmarks.audit_runs import (
    POOLS,
    audited,
    cached,
    f1_of,
    geometric_mean,
    read_pool,
    usual_threshold,
)
from benchmarks.measure import show

RUNS, OASIS_RUNS = 100, 100
OASIS_STRATA = (30, 60)
SLOW_FOR_OASIS = {"abt_buy": 12, "dblp_acm": 40}  # Fewer runs where one takes up to seconds.


def oasis_f1(labels, scores, threshold, strata, seed):
    import oasis

    np.random.seed(seed)  # noqa: NPY002
    flagged = (scores >= threshold).astype(int)
    sampler = oasis.OASISSampler(
        0.5, flagged, scores, lambda i: int(labels[i]), proba=True, max_iter=10**6, strata=strata
    )
    sampler.sample_distinct(400)
    return np.nan_to_num(sampler.estimate_[-1])


def oasis_error(labels, scores, threshold, count, runs):
    scipy.percentile, scipy.ptp = np.percentile, np.ptp  # OASIS still looks for these there.
    import oasis

    with warnings.catch_warnings(action="ignore"):
        strata = oasis.stratify_by_scores(scores, count, n_bins=20_000)
        found = [oasis_f1(labels, scores, threshold, strata, seed) for seed in range(runs)]
    return float(np.mean((np.ravel(found) - f1_of(labels, scores >= threshold)) ** 2))


def f1_errors(name):
    labels, scores = read_pool(name)
    threshold = usual_threshold(scores, labels.mean())
    flagged, rng = scores >= threshold, np.random.default_rng(0)
    audits = (audited(labels, scores, threshold=threshold, seed=seed) for seed in range(RUNS))
    ours = np.array([audit.estimate().f1.value or 0 for audit in audits])
    picks = (rng.choice(len(scores), 400, replace=False) for _ in range(1000))
    uniform = np.array([f1_of(labels[pick], flagged[pick]) for pick in picks])
    runs = SLOW_FOR_OASIS.get(name, OASIS_RUNS)
    oasis = min(
        cached(f"oasis {name} {n}", lambda n=n: oasis_error(labels, scores, threshold, n, runs))
        for n in OASIS_STRATA
    )
    truth = f1_of(labels, flagged)
    return labels.mean(), np.mean((ours - truth) ** 2), oasis, np.mean((uniform - truth) ** 2)


def estimates():
    errors = {name: f1_errors(name) for name in POOLS}
    rows = [
        [name, f"{rate:.2%}", f"{ours**0.5:.4f}", f"{oasis / ours:.1f}", f"{uniform / ours:.0f}"]
        for name, (rate, ours, oasis, uniform) in errors.items()
    ]
    means = (geometric_mean([e[peer] / e[1] for e in errors.values()]) for peer in (2, 3))
    show(
        "F1 from 400 labels; each peer's squared error as a multiple of crywolf's",
        ["Pool", "Prevalence", "crywolf's root mean squared error", "OASIS", "Uniform"],
        [*rows, ["Geometric mean", "", "", *(f"{mean:.1f}" for mean in means)]],
    )


if __name__ == "__main__":
    estimates()
