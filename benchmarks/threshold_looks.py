"""A wrong `met` for users who add the advised labels and look again, as often as advised.

python -m benchmarks.threshold_looks [RUNS]
"""

import re
import sys
from functools import cache
from unittest.mock import patch

import numpy as np
from scipy.special import betainc
from scipy.stats import binom

import crywolf as cw
from benchmarks.measure import show
from crywolf.metrics import check
from crywolf.stats.forecast import binomial_sample_size
from crywolf.stats.intervals import Ratio

FLOORS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
SIZES = (*range(1, 101), *np.geomspace(102, 5000, 60).astype(int).tolist())
NEGLIGIBLE = 2e-4  # A sequence of looks that is this unlikely, for the risk, counts as wrong.


def exact_risk(floor, labels, risk=0.05):
    """For `check` on a list of alarms whose precision is the floor: a sum over every sequence."""
    total, waiting = 0.0, {labels: [(0, 0, 1.0)]}
    while waiting:
        size = min(waiting)
        passing, advice = _look(floor, size, risk)
        earlier, hits, chance = np.transpose(waiting.pop(size))
        if chance.sum() < NEGLIGIBLE * risk:
            total += chance.sum()
            continue
        total += chance @ _at_least(passing - hits, size - earlier, floor)
        tails = _at_least(
            passing - np.arange(len(advice) + 1)[:, None] - hits, size - earlier, floor
        )
        reached = np.diff(tails, axis=0) @ chance
        for (found, more), each in zip(advice.items(), reached, strict=True):
            waiting.setdefault(size + more, []).append((size, found, each))
    return total


def _at_least(hits, trials, rate):
    tail = betainc(np.maximum(hits, 1), np.maximum(trials - hits + 1, 1), rate)
    return np.select([hits <= 0, hits > trials], [1, 0], tail)


@cache
def _look(floor, size, risk):
    """The fewest hits that pass, and the labels advised for each number of hits below that."""
    passing, advice = int(binom.isf(check.EACH_LOOK * risk, size, floor)) + 1, {}
    passing = min(passing, size) if floor**size <= risk else passing
    for hits in range(min(passing - 1, size), -1, -1):
        if not (more := check.advised_labels([(Ratio.of_trials(hits, size), floor)], risk, size)):
            break
        advice[hits] = more
    return passing, advice


def worst_case(risk=0.05, sizes=SIZES):
    return max((exact_risk(floor, size, risk), floor, size) for floor in FLOORS for size in sizes)


def followed(source, labels, analysis, rng):
    """The last result of `analysis` on a sample that grows as advised, and the number of looks."""
    sample, looks = source(labels, rng), 1
    while advice := re.search(
        r"About ([\d,]+) more", " ".join((found := analysis(*sample)).sentences())
    ):
        more = source(int(advice[1].replace(",", "")), rng)
        sample, looks = (
            [np.append(*pair, axis=0) for pair in zip(sample, more, strict=True)],
            looks + 1,
        )
    return found, looks


def on_the_floor(size, rng):
    """Precision is just under 80% at every threshold."""
    return rng.random(size) < 0.799, rng.random(size)


def good_at_the_top(size, rng):
    """Above 0.7 precision is 92%, which invites a second look. Under 0.55 it is on the floor."""
    scores = rng.random(size)
    return rng.random(size) < np.select([scores > 0.7, scores > 0.55], [0.92, 0.557], 0.799), scores


def yes_or_no(size, rng):
    flags = rng.random((size, 1)) < 0.5
    return rng.random(size) < np.where(flags[:, 0], 0.799, 0.1), flags[:, 0] * 1.0


def three_models(size, rng):
    labels = rng.random(size) < 0.5
    return labels, (rng.random((size, 3)) < np.where(labels, 0.799, 0.201)[:, None]) * 1.0


def _threshold(labels, scores):
    return cw.threshold(labels, scores, precision=0.8)


def _band(labels, scores):
    return cw.band(labels, scores, precision=0.8, recall=0.5)


def _rank(labels, scores):
    return cw.rank(labels, dict(enumerate(scores.T)), precision=0.8)


def _is_met(found):
    return found.verdict == "met"


FOLLOWERS = {
    "`threshold`, on the floor throughout": (on_the_floor, _threshold, _is_met),
    "`threshold`, good at the top": (
        good_at_the_top,
        _threshold,
        lambda found: _is_met(found) and found.threshold <= 0.55,
    ),
    "`threshold`, yes or no": (yes_or_no, _threshold, _is_met),
    "`band`": (on_the_floor, _band, _is_met),
    "`rank`, three models": (three_models, _rank, lambda found: "met" in found.models["verdict"]),
}


def followers(name, labels, runs, seed=0):
    """How many runs end wrongly met, and how many were advised to look again."""
    (source, analysis, is_wrong), rng = FOLLOWERS[name], np.random.default_rng(seed)
    with patch("crywolf.metrics.threshold.promises", lambda *_: []):  # Only to save time.
        ends = [followed(source, labels, analysis, rng) for _ in range(runs)]
    return sum(is_wrong(found) for found, _ in ends), sum(looks > 1 for _, looks in ends)


def advised_share():
    """Of the undecided samples of a model that passes about half the time, those given a number."""
    advised = undecided = 0
    for floor, rate, first in ((0.5, 0.6, 70), (0.8, 0.88, 70), (0.9, 0.95, 100), (0.8, 0.95, 15)):
        for size in range(first, first + 20):
            passing, advice = _look(floor, size, 0.05)
            advised += binom.pmf([*advice], size, rate).sum()
            undecided += binom.cdf(passing - 1, size, rate)
    return advised / undecided


def main(runs):
    rows = []
    for risk in (0.01, 0.05, 0.1, 0.2):
        worst, floor, size = worst_case(risk)
        rows.append((f"{risk:.0%}", f"{worst:.2%}", str(floor), str(size)))
    show("`check`, exactly", ("Risk", "Worst wrong `met`", "Floor", "First labels"), rows)
    more = [binomial_sample_size(0.85, 0.8, 0.05 * part) for part in (check.EACH_LOOK, 1)]
    print(f"\nA first look needs {more[0] / more[1] - 1:.1%} more labels than with no reserve.")
    print(f"Of undecided checks on good models, {advised_share():.0%} get a number of labels.")
    rows = [
        (name, str(labels), *(f"{each / runs:.1%}" for each in followers(name, labels, runs)))
        for name in FOLLOWERS
        for labels in (30, 100, 400)
    ]
    show(f"Simulated, {runs} runs", ("Analysis", "First labels", "Wrong `met`", "Advised"), rows)
    for name, labels, wrong, _ in rows:
        if float(wrong.removesuffix("%")) > 5:
            again = followers(name, int(labels), 6 * runs, seed=1)[0] / (6 * runs)
            print(f"\n{name}, {labels} labels: {again:.1%} in {6 * runs:,} fresh runs")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
