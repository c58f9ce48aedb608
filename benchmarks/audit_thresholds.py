"""The recall that an audit's threshold keeps, beside an informed test and BARGAIN.

    pip install --no-deps bargain && pip install tqdm pandas openai
    python -m benchmarks.audit_thresholds [CACHE.json]

Every run draws a new pool from a population, so recall and misses are judged on new items. BARGAIN
takes most of the time, so its results are kept in the cache file if one is named.
"""

from itertools import product
from types import SimpleNamespace

import numpy as np
import polars as pl
from scipy.stats import binom

from benchmarks.audit_runs import POOLS, cached, read_pool
from benchmarks.measure import DATA, show
from crywolf.jobs.audit.audit import Audit
from crywolf.simulate.populations import Population, population

FLOOR, BUDGET, SIZE = 0.8, 400, 200_000
RUNS, BARGAIN_RUNS = 500, 20
BARGAIN_SETTINGS = list(product((20, 200, 1000, 5000), (0, 3)))
"""Its number of thresholds `M`, and its tolerance `eta`."""
SHAPES = ("smooth", "cliff", "two_humps", "bad_top", "poor_top", "slow_fall")
LEAST_RECALL = 0.1
"""Pools on which even the informed test keeps less have no good threshold to find."""


def real_populations():
    for name in POOLS:
        labels, scores = read_pool(name)
        yield name, Population(scores, labels)
    for folder in sorted((DATA / "rules").iterdir()):
        table = pl.read_parquet(folder / "pool.parquet")
        for rule in sorted(c.removeprefix("label_") for c in table.columns if "label_" in c):
            known = table.select(f"score_{rule}", f"label_{rule}").drop_nulls()
            yield f"{folder.name}: {rule}", Population(*known.to_numpy().T)


def populations():
    """Every third real one was set aside before the method was tuned."""
    real = list(real_populations())
    parts = {
        "Real, used in tuning": [each for at, each in enumerate(real) if at % 3],
        "Real, set aside": real[::3],
        "Simulated, used in tuning": [(shape, population(shape)) for shape in SHAPES],
    }
    return {
        part: {name: truth for name, truth in found if informed(truth) >= LEAST_RECALL}
        for part, found in parts.items()
    }


def informed(truth):
    """The mean recall of an exact test that is told the best threshold, and has all the labels."""
    ends = np.flatnonzero(np.diff(truth.scores, append=-np.inf))
    found = np.cumsum(truth.chances)[ends]
    labels = np.minimum(BUDGET, (ends + 1) * SIZE // len(truth.scores))
    allowed = binom.ppf(0.05, np.arange(BUDGET + 1), 1 - FLOOR) - 1
    passing = binom.cdf(allowed[labels], labels, 1 - found / (ends + 1))
    return float((passing * found).max() / found[-1])


def pools(truth, runs):
    return ((*truth.sample(SIZE, np.random.default_rng(seed)), seed) for seed in range(runs))


def ours(truth, labels, scores, seed):
    """The recall kept, and whether a wrong threshold was shown at any look."""
    audit, wrong = Audit(scores, precision=FLOOR, budget=BUDGET, seed=seed), False
    while len(ids := audit.ask(50)):
        audit.tell(ids, labels[ids])
        wrong |= audit.threshold is not None and truth.precision(audit.threshold) < FLOOR
    return 0 if audit.threshold is None else truth.recall(audit.threshold), wrong


def bargain_threshold(labels, scores, seed, grid, tolerance):
    """BARGAIN's threshold alone, without the labelled positives that it adds."""
    from BARGAIN import BARGAIN_P

    passed = []

    class Watched(BARGAIN_P):
        def _BARGAIN_P__sample_till_confident(self, *arguments):
            answer = super()._BARGAIN_P__sample_till_confident(*arguments)
            if answer[0]:
                passed.append(arguments[5])
            return answer

    proxy = SimpleNamespace(reset=dict, get_preds_and_scores=lambda ids, _: (1, scores[ids]))
    oracle = SimpleNamespace(reset=dict, get_pred=lambda _, ids: labels[ids].astype(float))
    peer = Watched(proxy, oracle, 0.05, FLOOR, BUDGET, M=grid, eta=tolerance, seed=seed)
    peer.process(np.arange(len(scores)))
    return np.sort(scores)[::-1][passed[-1]] if passed else np.inf


def bargains(name, truth):
    """BARGAIN's mean recall at each of its settings."""

    def mean(setting):
        found = (bargain_threshold(*pool, *setting) for pool in pools(truth, BARGAIN_RUNS))
        return np.mean(list(map(truth.recall, found)))

    return [cached(f"bargain {name} {each}", lambda s=each: mean(s)) for each in BARGAIN_SETTINGS]


def row(name, truth):
    kept, wrong = np.array([ours(truth, *pool) for pool in pools(truth, RUNS)]).T
    worst_tenth = np.sort(kept)[: RUNS // 10].mean()
    figures = truth.best_recall(FLOOR), informed(truth), kept.mean(), worst_tenth
    return [*figures, wrong.mean(), *bargains(name, truth)]


def cells(name, figures):
    *recalls, wrong = figures[:5]
    return [name, *(f"{x:.3f}" for x in (*recalls, max(figures[5:]))), f"{wrong:.1%}"]


if __name__ == "__main__":
    columns = ["Best", "Informed test", "Audit", "Its worst tenth", "BARGAIN", "Audit wrong"]
    for part, truths in populations().items():
        rows = {name: row(name, truth) for name, truth in truths.items()}
        rows["Mean, BARGAIN at one setting"] = np.mean(list(rows.values()), axis=0)
        show(
            f"Recall at precision {FLOOR} from {BUDGET} labels, {RUNS} runs. {part}",
            ["Population", *columns],
            (cells(*each) for each in rows.items()),
        )
