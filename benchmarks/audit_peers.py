"""Audits beside BARGAIN, OASIS and uniform sampling.

    pip install --no-deps bargain oasis && pip install tables tqdm pandas openai
    python -m benchmarks.audit_peers [CACHE.json]

The peers take most of the time, so their results are kept in the cache file if one is named.
"""

import json
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy

from benchmarks.audit_runs import POOLS, audited, f1_of, geometric_mean, read_pool, usual_threshold
from benchmarks.measure import show
from crywolf.simulate.populations import Population

FLOOR, SIZE = 0.8, 400_000
RUNS, THRESHOLD_RUNS, BARGAIN_RUNS, OASIS_RUNS = 100, 20, 10, 100
GRIDS = (20, 500, 5000)
OASIS_STRATA = (30, 60)
SLOW_FOR_OASIS = {"abt_buy": 12, "dblp_acm": 40}  # Fewer runs where one takes up to seconds.
CACHE = Path(sys.argv[1]) if __name__ == "__main__" and sys.argv[1:] else None


def cached(key, compute):
    kept = json.loads(CACHE.read_text()) if CACHE and CACHE.exists() else {}
    if key not in kept:
        kept[key] = compute()
        if CACHE:
            CACHE.write_text(json.dumps(kept))
    return kept[key]


def repeated(name):
    """The pool repeated to about 400,000 items, so that it stands for its source."""
    labels, scores = read_pool(name)
    copies = max(round(SIZE / len(scores)), 1)
    return np.tile(labels, copies), np.tile(scores, copies), Population(scores, labels)


def bargain_recall(labels, scores, budget, grid, seed):
    """The recall of BARGAIN's threshold alone, without the labelled positives that it adds."""
    from BARGAIN import BARGAIN_P

    passed = [0]

    class Watched(BARGAIN_P):
        def _BARGAIN_P__sample_till_confident(self, *arguments):
            answer = super()._BARGAIN_P__sample_till_confident(*arguments)
            if answer[0]:
                passed.append(arguments[5] + 1)
            return answer

    proxy = SimpleNamespace(reset=dict, get_preds_and_scores=lambda ids, _: (1, scores[ids]))
    oracle = SimpleNamespace(reset=dict, get_pred=lambda _, ids: labels[ids].astype(float))
    peer = Watched(proxy, oracle, delta=0.05, target=FLOOR, budget=budget, M=grid, seed=seed)
    peer.process(np.arange(len(scores)))
    return labels[np.argsort(scores)[::-1][: passed[-1]]].sum() / labels.sum()


def our_recall(labels, scores, truth, budget, seed):
    found = audited(labels, scores, precision=FLOOR, budget=budget, seed=seed).threshold
    return 0 if found is None else truth.recall(found)


def bargain_recalls(name, labels, scores, budget):
    def mean(grid):
        runs = range(BARGAIN_RUNS)
        return np.mean([bargain_recall(labels, scores, budget, grid, seed) for seed in runs])

    return [cached(f"bargain {name} {budget} {grid}", lambda g=grid: mean(g)) for grid in GRIDS]


def thresholds(budget):
    rows = {}
    for name in POOLS:
        labels, scores, truth = repeated(name)
        if (best := truth.best_recall(FLOOR)) < 0.01:
            continue
        seeds = range(THRESHOLD_RUNS)
        ours = np.mean([our_recall(labels, scores, truth, budget, seed) for seed in seeds])
        theirs = bargain_recalls(name, labels, scores, budget)
        rows[name] = [best, *(best - x for x in (ours, max(theirs[:2]), max(theirs)))]
    rows["Mean"] = np.mean(list(rows.values()), axis=0)
    show(
        f"Recall given up at precision {FLOOR}, {budget:,} labels",
        ["Pool", "Best recall", "crywolf", "BARGAIN, M=20 or 500", "BARGAIN, also M=5,000"],
        [[name, *(f"{x:z.3f}" for x in row)] for name, row in rows.items()],
    )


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
    thresholds(400)
    thresholds(1000)
