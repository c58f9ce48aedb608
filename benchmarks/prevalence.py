"""Coverage and width of `prevalence` on public judged sets, beside ppi_py, truescore and judgy.

    python -m benchmarks.prevalence [--tuning] [--runs 2000]

Each run draws a new pool from a set, with replacement, and labels its first items. The truth is the
set's own rate. So that thousands of runs are quick, `rate_of` calls the statistics without the
reader, and each table first checks that `cw.prevalence` gives the same interval.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import DATA, show
from crywolf.stats.prevalence import FOLDS, Rate, blends, cuts

LABELS = (50, 100, 300)
TUNING = ("llmjudge", "llmjudge, grade 3", "xstest")
HELD_OUT = ("summeval", "politeness")
PEERS_RUNS = {"PPI++": 500, "truescore": 500, "judgy": 30}


def public(name):
    """People's labels, and a column for each judge, with NaN where it gave no answer."""
    pool = pl.read_parquet(DATA / "judged" / name.partition(",")[0] / "pool.parquet")
    labels = pool["grade"] == 3 if "," in name else pool["label"]
    return labels.to_numpy() * 1.0, pool.select("^judge_.*$").to_numpy().astype(float)


def simulated(prevalence, gap, size=10_000):
    """A judge of probabilities, one of yes and no, and one of grades. A `gap` of 0 is useless."""
    labels = np.arange(size) < prevalence * size
    sign = np.random.default_rng(1).normal(gap * (labels - 0.5))
    judges = 1 / (1 + np.exp(-2 * sign)), sign > 0, np.digitize(sign, [-1, -0.3, 0.3, 1]) / 4
    return labels * 1.0, np.array(judges).T


def rate_of(labels, answers):
    """What `cw.prevalence` works out, where the first of the pool's `answers` have `labels`."""
    number, answered = len(labels), ~np.isnan(answers).all(axis=1)
    scores, folds = answers, np.zeros(number, int)
    if answers.shape[1] > 1:
        centred = np.nan_to_num(answers - np.nanmean(answers[:number], axis=0))
        folds = np.arange(number) % FOLDS
        scores = centred @ blends(centred[:number], labels, folds).T
    own = scores[np.arange(number), folds]
    edges = cuts(own[answered[:number]])
    size = len(edges) + 2
    pool = np.where(answered[:, None], np.searchsorted(edges, scores, side="right"), size - 1)
    sizes = np.bincount(pool.ravel(), minlength=size) / pool.shape[1]
    lots = np.arange(size) // (size - 1)
    return Rate.of(sizes, lots, pool[np.arange(number), folds], labels, np.ones(number))


def draws(labels, answers, number, runs):
    rng, size = np.random.default_rng(number), min(len(labels), 4_000)
    for _ in range(runs):
        rows = rng.integers(len(labels), size=size)
        yield labels[rows[:number]], answers[rows]


def ours(samples):
    return np.array(Rate.stacked([rate_of(*each) for each in samples]).bounds(0.95)).T


def whole_function(labels, answers):
    blanks = [None] * (len(answers) - len(labels))
    table = {"judge": answers[:, 0], "label": [*labels, *blanks]}
    found = cw.prevalence(table, random_sample=True, blank="unknown", human_labels=True).prevalence
    return found.low, found.high


def ppi(labels, answers):
    from ppi_py import ppi_mean_ci

    said = np.nan_to_num(answers[:, 0], nan=0.5)
    return np.ravel(ppi_mean_ci(labels, said[: len(labels)], said[len(labels) :], alpha=0.05))


def truescore(labels, answers):
    from truescore.correct import ppi_estimate

    found = ppi_estimate(np.nan_to_num(answers[:, 0], nan=0.5), labels, np.arange(len(labels)))
    return found.low, found.high


def judgy(labels, answers):
    from judgy import estimate_success_rate

    said, number = (answers[:, 0] >= 0.5) * 1, len(labels)
    return estimate_success_rate(labels.astype(int), said[:number], said[number:], 500)[1:]


def by_peer(peer, samples):
    """A peer that refuses a sample is credited with the interval from 0 to 1."""
    found = []
    for sample in samples:
        try:
            found.append(peer(*sample))
        except (ValueError, RuntimeError):
            found.append((0, 1))
    return np.where(np.isnan(found), [0, 1], found).clip(0, 1)


def wilson(samples):
    share, size = np.array([(labels.mean(), len(labels)) for labels, _ in samples]).T
    reach = 1.96 * np.sqrt(share * (1 - share) / size + 0.96 / size**2)
    return ((share + 1.92 / size + np.outer([-1, 1], reach)) / (1 + 3.84 / size)).T


def scored(method, labels, answers, number, runs):
    """Coverage and mean width."""
    low, high = method(draws(labels, answers, number, runs)).T
    return np.mean((low <= labels.mean()) & (labels.mean() <= high)), np.mean(high - low)


def rows_for(name, labels, answers, runs):
    """For each number of labels: the row on one judge at a time, and that on all together."""
    sample = next(draws(labels, answers[:, :1], 100, 1))
    assert np.allclose(whole_function(*sample), ours([sample]))
    peers = {"PPI++": ppi, "truescore": truescore, "judgy": judgy}
    for number in LABELS:

        def each(method, runs, number=number):
            return np.array([scored(method, labels, c[:, None], number, runs) for c in answers.T]).T

        covered, widths = each(ours, runs)
        alone = scored(ours, labels, np.zeros((len(labels), 1)), number, runs)
        plain = scored(wilson, labels, answers[:, :1], number, runs)[1]
        theirs = {n: each(partial(by_peer, peer), PEERS_RUNS[n]) for n, peer in peers.items()}
        cells = [
            f"{c.min():.1%}, {w.mean() / plain:.2f}"
            for c, w in ((covered, widths), *theirs.values())
        ]
        of_ppi = theirs["PPI++"][1]
        one = [name, number, *cells, f"{widths.mean() / of_ppi.mean():.2f}"]
        one += [f"{widths.max() / alone[1]:.2f}", f"{alone[0]:.1%}, {alone[1] / plain:.2f}"]
        if answers.shape[1] == 1:
            yield one, None
            continue
        coverage, width = scored(ours, labels, answers, number, runs)
        mean = np.nanmean(answers, axis=1, keepdims=True)
        of_mean = scored(partial(by_peer, ppi), labels, mean, number, PEERS_RUNS["PPI++"])[1]
        ratios = (f"{width / w:.2f}" for w in (of_ppi.mean(), of_ppi.min(), of_mean, alone[1]))
        yield one, [name, number, f"{coverage:.1%}", *ratios]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="only the sets that chose constants")
    parser.add_argument("--runs", type=int, default=2000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = {name: public(name) for name in TUNING}
    if not options.tuning:
        sets |= {f"{name} (held out)": public(name) for name in HELD_OUT}
        awkward = {"1%": (0.01, 3), "99%": (0.99, 3), "useless": (0.4, 0), "reversed": (0.4, -2)}
        awkward |= {"1%, useless": (0.01, 0), "99%, reversed": (0.99, -2)}
        sets |= {f"Simulated: {name}": simulated(*each) for name, each in awkward.items()}
    rows = [row for name, each in sets.items() for row in rows_for(name, *each, options.runs)]
    show(
        "One judge at a time: the worst coverage, and the mean width against Wilson's",
        [
            "Set",
            "Labels",
            "crywolf",
            *PEERS_RUNS,
            "Against PPI++",
            "Worst against no judge",
            "No judge",
        ],
        (one for one, _ in rows),
    )
    against = [f"PPI++ on {n}" for n in ("the average judge", "the best", "their mean score")]
    show(
        "All of a set's judges: coverage, and the width against others'",
        ["Set", "Labels", "Coverage", *against, "No judge"],
        (together for _, together in rows if together),
    )


if __name__ == "__main__":
    main()
