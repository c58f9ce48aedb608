"""How often the intervals of `hidden_positives` miss: python -m benchmarks.noisy_coverage

The simulated populations come with the score that a model would give, so that hundreds of runs
are cheap. The real ones are fitted in full, once for each way of finding, and checked many times.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

import crywolf as cw
from benchmarks.measure import DATA, show
from crywolf.data.features import read_features
from crywolf.learn.hidden import Evidence
from crywolf.results import ClassNames

# The share of positives, their distance from the negatives, and negatives that look like them.
POPULATIONS = {
    "separate": (0.15, 5.0, 0.0),
    "overlapping": (0.15, 2.5, 0.0),
    "rare": (0.03, 3.0, 0.0),
    "weak features": (0.15, 1.0, 0.0),
    "common": (0.6, 3.0, 0.0),
    "look-alikes": (0.1, 5.0, 0.1),
}
BASES = ("bound", "assumed", "check")


def finding(truth, ease, easy_first, rng):
    """A quarter of the positives: at random, or mostly the easiest."""
    ranks = np.zeros(len(truth))
    ranks[truth] = ease[truth].argsort().argsort() / truth.sum()
    chance = expit(10 * (ranks - 0.75)) if easy_first else 0.25
    return truth & (rng.random(len(truth)) < chance)


def simulated(name, easy_first, seed, size=4_000):
    """The evidence of one run, and the truth."""
    share, distance, alike = POPULATIONS[name]
    rng = np.random.default_rng([seed, 1])
    truth = rng.random(size) < share
    signal = rng.normal(size=size) + distance * (truth | (rng.random(size) < alike))
    return Evidence(
        items=pl.Series("item", np.arange(size)),
        found=finding(truth, signal, easy_first, rng),
        likeness=expit(signal - 5),
        acted=signal + rng.normal(size=size) > 0.6 * distance,
        names=ClassNames(),
        seed=seed,
    ), truth


def misses(evidence, truth):
    """For each basis, whether the prevalence's interval missed, and whether the precision's did."""
    bound = evidence.concluded(None, assume_random=False, confidence=0.95)
    ids = bound.to_check()["item"]
    answers = ids, truth[ids.to_numpy()].astype(int)
    assumed = evidence.concluded(None, assume_random=True, confidence=0.95)
    checked = evidence.concluded(answers, assume_random=False, confidence=0.95)
    real = truth.mean(), truth[evidence.acted].mean()
    return [
        [_missed(each.prevalence, real[0]), _missed(each.precision, real[1])]
        for each in (bound, assumed, checked)
    ]


def _missed(estimate, real):
    return estimate.value is not None and not estimate.low - 1e-9 <= real <= estimate.high + 1e-9


def _row(name, easy_first, runs):
    shares = np.mean(runs, axis=0)
    way = "easy first" if easy_first else "at random"
    return name, way, *(f"{prevalence:.0%} / {precision:.0%}" for prevalence, precision in shares)


def simulated_rows(runs=200):
    for name in POPULATIONS:
        for easy in (False, True):
            yield _row(name, easy, [misses(*simulated(name, easy, seed)) for seed in range(runs)])


def real_rows(runs=100):
    for name in ("sms_spam", "mammography"):
        path = DATA / "pools" / name / "pool.parquet"
        pool, table = pl.read_parquet(path), read_features(path)
        truth, scores = pool["label"].to_numpy() == 1, pool["score"].to_numpy()
        raw = table.numbers if table.texts is None else table.texts
        for easy in (False, True):
            found = finding(truth, scores, easy, np.random.default_rng(7))
            evidence = cw.hidden_positives(raw, found, scores=scores, threshold=0.3).evidence
            each = [misses(replace(evidence, seed=seed), truth) for seed in range(runs)]
            yield _row(name, easy, each)


if __name__ == "__main__":
    head = ("Population", "Found", "Default", "`assume_random`", "Check of 300")
    show("Misses of 95% intervals: prevalence / precision", head, [*simulated_rows(), *real_rows()])
