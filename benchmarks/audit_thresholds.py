"""The recall that an audit's threshold keeps, beside an informed test and BARGAIN.

    pip install --no-deps bargain && pip install tqdm pandas openai
    python -m benchmarks.audit_thresholds [RUNS] [CACHE.json]

Every run draws a new pool from a population, so recall and misses are judged on new items. The
first setting has five times the RUNS, and a row for each population. BARGAIN takes most of the
time, so it has a fifth of the RUNS, and its results are kept in the cache file if one is named.
"""

import sys
from itertools import product
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import binom

from benchmarks.audit_runs import POOLS, cached, read_pool
from benchmarks.measure import DATA, show
from crywolf.jobs.audit.audit import Audit
from crywolf.simulate.populations import Population, population


class Setting(NamedTuple):
    floor: float
    size: int
    with_bargain: bool = False


BUDGET = 400
SETTINGS = [
    Setting(0.8, 200_000, with_bargain=True),
    Setting(0.9, 200_000),
    Setting(0.95, 200_000),
    Setting(0.8, 50_000),
    Setting(0.9, 50_000, with_bargain=True),
    Setting(0.95, 50_000),
    Setting(0.8, 5_000),
    Setting(0.9, 5_000),
    Setting(0.95, 5_000),
]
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
    return {
        "Real, used in tuning": [each for at, each in enumerate(real) if at % 3],
        "Real, set aside": real[::3],
        "Simulated, used in tuning": [(shape, population(shape)) for shape in SHAPES],
    }


def informed(truth, setting):
    """The mean recall of an exact test that is told the best threshold, and has all the labels."""
    ends = np.flatnonzero(np.diff(truth.scores, append=-np.inf))
    found = np.cumsum(truth.chances)[ends]
    labels = np.minimum(BUDGET, (ends + 1) * setting.size // len(truth.scores))
    allowed = binom.ppf(0.05, np.arange(BUDGET + 1), 1 - setting.floor) - 1
    passing = binom.cdf(allowed[labels], labels, 1 - found / (ends + 1))
    return float((passing * found).max() / found[-1])


def pools(truth, size, runs):
    return ((*truth.sample(size, np.random.default_rng(seed)), seed) for seed in range(runs))


def ours(truth, floor, labels, scores, seed):
    """The recall kept, and whether a wrong threshold was shown at any look."""
    audit, wrong = Audit(scores, precision=floor, budget=BUDGET, seed=seed), False
    while len(ids := audit.ask(50)):
        audit.tell(ids, labels[ids])
        wrong |= audit.threshold is not None and truth.precision(audit.threshold) < floor
    return 0 if audit.threshold is None else truth.recall(audit.threshold), wrong


def bargain_threshold(labels, scores, seed, grid, tolerance, floor=0.8):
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
    peer = Watched(proxy, oracle, 0.05, floor, BUDGET, M=grid, eta=tolerance, seed=seed)
    peer.process(np.arange(len(scores)))
    return np.sort(scores)[::-1][passed[-1]] if passed else np.inf


def bargains(name, truth, setting, runs):
    """BARGAIN's mean recall at each of its settings."""
    floor, size, _ = setting

    def mean(own):
        found = (bargain_threshold(*pool, *own, floor) for pool in pools(truth, size, runs))
        return np.mean(list(map(truth.recall, found)))

    key = f"bargain {name} {floor} {size} {runs}"
    return [cached(f"{key} {own}", lambda own=own: mean(own)) for own in BARGAIN_SETTINGS]


def row(name, truth, setting, runs, bargain_runs):
    floor, size, with_bargain = setting
    kept, wrong = np.array([ours(truth, floor, *pool) for pool in pools(truth, size, runs)]).T
    tenth = max(runs // 10, 1)
    recalls = truth.best_recall(floor), informed(truth, setting), kept.mean()
    peer = bargains(name, truth, setting, bargain_runs) if with_bargain else []
    return [*recalls, np.sort(kept)[:tenth].mean(), np.mean(kept == 0), wrong.mean(), *peer]


def cells(figures):
    (*recalls, empty, wrong), peer = figures[:6], figures[6:]
    best = f"{max(peer):.3f}" if len(peer) else ""
    return [*(f"{x:.3f}" for x in recalls), best, f"{empty:.1%}", f"{wrong:.1%}"]


def main(runs):
    columns = ["Best", "Informed test", "Audit", "Its worst tenth", "BARGAIN"]
    columns += ["No threshold", "Audit wrong"]
    for part, truths in populations().items():
        means = []
        for setting in SETTINGS:
            is_first = setting == SETTINGS[0]
            count = 5 * runs if is_first else runs
            rows = {
                name: row(name, truth, setting, count, max(runs // 5, 1))
                for name, truth in truths
                if informed(truth, setting) >= LEAST_RECALL
            }
            if is_first:
                show(
                    f"Recall at precision {setting.floor}, {BUDGET} labels, {count} runs. {part}",
                    ["Population", *columns],
                    ([name, *cells(figures)] for name, figures in rows.items()),
                )
            if rows:
                mean = cells(np.mean(list(rows.values()), axis=0))
                means.append([f"{setting.floor:.0%}", f"{setting.size:,}", len(rows), count, *mean])
        show(
            f"Means from {BUDGET} labels, with BARGAIN at its best single setting. {part}",
            ["Floor", "Pool", "Populations", "Runs", *columns],
            means,
        )


if __name__ == "__main__":
    main(int(sys.argv.pop(1)) if sys.argv[1:] and sys.argv[1].isdigit() else 30)
