"""Each promise on a labelled sample keeps its part of the risk, and would break at twice that.

Where a verdict turns on one binomial count, the chance of a wrong one is summed exactly.
"""

from bisect import bisect_left

import numpy as np
import pytest
from scipy.stats import binom, binomtest

import crywolf as cw
from benchmarks import threshold_looks
from benchmarks.sampling import without_advice
from crywolf.metrics.certify import goal_tests
from crywolf.stats.intervals import Ratio
from crywolf.stats.level import precision_level
from crywolf.stats.sequential import evidence_of_a_fall
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

TRIALS, FLOOR = 300, 0.8


def sample(*rows):
    """Each row is a number of items, their score and their label."""
    numbers, scores, labels = zip(*rows, strict=True)
    return {"score": np.repeat(scores, numbers), "label": np.repeat(labels, numbers)}


def alarms(hits):
    return sample((hits, 1.0, 1), (TRIALS - hits, 1.0, 0), (3000, 0.0, 0))


def caught(hits):
    return sample((hits, 1.0, 1), (TRIALS - hits, 0.0, 1), (3000, 0.0, 0))


def rejected(hits):
    return sample((3000, 1.0, 1), (hits, 0.0, 0), (TRIALS - hits, 0.0, 1))


def unreviewed(hits):
    """Only the middle score must go to people."""
    middle = TRIALS - hits
    return sample(
        (120, 1.0, 1), (middle // 2, 0.5, 1), (-(-middle // 2), 0.5, 0), (hits - 120, 0.0, 0)
    )


def beside_three_others(hits):
    """Four slices, of which the others lie on the floor."""
    table = sample(
        *[row for k in (hits, 240, 240, 240) for row in ((k, 1.0, 1), (TRIALS - k, 1.0, 0))]
    )
    return table | {"rule": np.repeat(list("abcd"), TRIALS)}


def with_a_good_slice(hits):
    """The other slice is so large and good that the threshold is 1."""
    table = sample((hits, 1.0, 1), (TRIALS - hits, 0.0, 1), (3000, 1.0, 1), (100, 0.0, 0))
    return table | {"rule": np.repeat(["a", "b"], [TRIALS, 3100])}


def two_models(hits):
    table = alarms(hits)
    return table["label"], {"a": table["score"], "b": np.zeros(len(table["score"]))}


def first_slice(found):
    return found.slices.sort("slice")["verdict"][0]


def check(table, c, **floors):
    return cw.check(table, **floors, confidence=c).verdict


def unscored(k, c):
    table = sample((k, 1.0, 1), (TRIALS - k, np.nan, 1), (100, 0.0, 0))
    return cw.threshold(table, recall=FLOOR, missing="review", confidence=c)


def sliced(k, c):
    return first_slice(cw.slices(beside_three_others(k), by="rule", precision=FLOOR, confidence=c))


def chosen(table, c, **floors):
    table = table | {"rule": table.get("rule", ["a"] * len(table["score"]))}
    return first_slice(cw.threshold(table, by="rule", **floors, confidence=c).slices)


# For each promise: its part of the risk, and whether so many hits at this confidence break it.
TOO_HIGH = {
    "check, precision": (0.9, lambda k, c: check(alarms(k), c, precision=FLOOR) == "met"),
    "check, recall": (0.9, lambda k, c: check(caught(k), c, recall=FLOOR) == "met"),
    "threshold, yes or no": (
        0.9,
        lambda k, c: cw.threshold(alarms(k), precision=FLOOR, confidence=c).verdict == "met",
    ),
    "threshold, recall": (
        1,
        lambda k, c: cw.threshold(caught(k), recall=FLOOR, confidence=c).threshold == 1,
    ),
    "threshold, one of two floors": (
        0.45,
        lambda k, c: cw.threshold(caught(k), precision=0.5, recall=FLOOR, confidence=c).threshold,
    ),
    "band, precision": (
        0.45,
        lambda k, c: cw.band(alarms(k), precision=FLOOR, recall=0.5, confidence=c).upper,
    ),
    "band, recall": (
        0.5,
        lambda k, c: cw.band(caught(k), precision=0.5, recall=FLOOR, confidence=c).lower,
    ),
    "band, reject_precision": (
        0.45,
        lambda k, c: (
            cw.band(rejected(k), precision=0.95, reject_precision=FLOOR, confidence=c).lower
        ),
    ),
    "band, capacity": (
        1,
        lambda k, c: (
            cw.band(
                unreviewed(k), precision=0.9, recall=0.93, capacity=1, volume=5, confidence=c
            ).fits
        ),
    ),
    "rank, one of two models": (
        0.45,
        lambda k, c: (
            "met" in cw.rank(*two_models(k), precision=FLOOR, confidence=c).models["verdict"]
        ),
    ),
    "slices, one of four": (0.25, lambda k, c: sliced(k, c) == "met"),
    "slices at a chosen threshold, precision": (
        0.125,
        lambda k, c: chosen(beside_three_others(k), c, precision=FLOOR) == "met",
    ),
    "slices at a chosen threshold, recall": (
        0.25,
        lambda k, c: chosen(with_a_good_slice(k), c, recall=FLOOR) == "met",
    ),
    "watch": (
        1,
        lambda k, c: cw.watch([alarms(k)], precision=FLOOR, confidence=c).verdict == "met",
    ),
}
TOO_LOW = {
    "check": (1, lambda k, c: check(alarms(k), c, precision=FLOOR) == "not_met"),
    "check, one of two floors": (
        0.5,
        lambda k, c: check(alarms(k), c, precision=FLOOR, recall=0.5) == "not_met",
    ),
    "threshold": (
        0.5,
        lambda k, c: cw.threshold(alarms(k), precision=FLOOR, confidence=c).verdict == "not_met",
    ),
    "threshold, recall": (1, lambda k, c: unscored(k, c).verdict == "not_met"),
    "slices at a chosen threshold, recall": (
        0.25,
        lambda k, c: chosen(with_a_good_slice(k), c, recall=FLOOR) == "not_met",
    ),
    "slices, one of four": (0.25, lambda k, c: sliced(k, c) == "not_met"),
    "slices at a chosen threshold": (
        0.125,
        lambda k, c: chosen(beside_three_others(k), c, precision=FLOOR) == "not_met",
    ),
}


def chance(breaks, risk, counts):
    """The chance of the `counts` from the first that `breaks`. They run outward from the floor."""
    with without_advice():
        first = bisect_left(counts, True, key=lambda hits: bool(breaks(hits, 1 - risk)))
    return binom.pmf(counts[first:], TRIALS, FLOOR).sum()


@pytest.mark.parametrize("name", TOO_HIGH)
def test_a_wrong_pass(name):
    (part, breaks), counts = TOO_HIGH[name], range(240, 280)
    assert chance(breaks, 0.05, counts) <= part * 0.05 < chance(breaks, 0.1, counts)


@pytest.mark.parametrize("name", TOO_LOW)
def test_a_wrong_failure(name):
    (part, breaks), counts = TOO_LOW[name], range(240, 200, -1)
    assert chance(breaks, 0.05, counts) <= part * 0.05 < chance(breaks, 0.1, counts)


def test_a_fall_is_called_where_the_martingale_reaches_one_over_the_risk():
    """No likely history comes near Ville's bound, so a count of false alarms could not tell."""
    hits = np.arange(205, 225)
    wealth = np.exp(evidence_of_a_fall(Ratio.of_trials(hits, TRIALS), FLOOR, 1)[0].ravel())
    assert ((wealth >= 10) & (wealth < 20)).any()
    called = [cw.watch([alarms(k)], precision=FLOOR).verdict == "not_met" for k in hits]
    assert called == (wealth >= 20).tolist()


def test_precision_among_all_thresholds():
    def misses_at(risk):
        rng = np.random.default_rng(0)
        samples = (threshold_looks.on_the_floor(150, rng) for _ in range(1000))
        with without_advice():
            found = [cw.threshold(*each, precision=FLOOR, confidence=1 - risk) for each in samples]
        return sum(each.verdict == "met" for each in found)

    assert_keeps_its_risk(misses_at, 1000)


def test_a_model_is_rarely_called_worse_than_its_equal():
    def misses_at(risk):
        rng, labels, misses = np.random.default_rng(0), np.arange(200) < 100, 0
        for _ in range(1200):
            flags = {n: (labels ^ (rng.random(200) < 0.3)) * 1.0 for n in "ab"}
            found = cw.rank(
                labels, flags, precision=0.99, recall=0.99, weights=(1, 0), confidence=1 - risk
            )
            misses += found.models["behind_leader"].any()
        return misses

    assert_keeps_its_risk(misses_at, 1200)


def test_slices_at_a_chosen_threshold():
    rng, misses, runs = np.random.default_rng(0), 0, 120
    for _ in range(runs):
        labels, scores = threshold_looks.on_the_floor(400, rng)
        table = {"label": labels, "score": scores, "lang": np.arange(400) % 2}
        with without_advice():
            misses += bool(cw.threshold(table, precision=FLOOR, by="lang").slices.named("met"))
    assert_rarely_misses(misses, runs)


def test_a_slice_at_a_threshold_chosen_from_many_is_tested_at_its_level():
    """Two slices share the half of the risk that one look has, and allow for every threshold."""
    level = precision_level(FLOOR, 0.05 / 4, positives=512, items=512)
    seen = set()
    for hits in range(257, 268):
        table = with_a_good_slice(TRIALS)
        table["label"][hits:TRIALS] = 0
        table["score"] = np.where(table["score"] == 1, np.arange(3400.0, 0, -1), 0)
        passes = Ratio.of_trials(hits, TRIALS).p_value(FLOOR) <= level.after(TRIALS - hits)
        assert (chosen(table, 0.95, precision=FLOOR) == "met") == passes
        seen.add(bool(passes))
    assert seen == {True, False}


def test_weighted_reviews_fit_the_capacity_at_a_quarter_of_the_risk():
    def fits(k, c):
        options = {"capacity": 1, "volume": 5, "sample_weight": np.full(TRIALS, 2), "confidence": c}
        return cw.band(
            *reversed(unreviewed(k).values()), precision=0.9, recall=0.93, **options
        ).fits

    assert chance(fits, 0.05, range(240, 280)) <= 0.05 / 4 < chance(fits, 0.1, range(240, 280))


PRICES = cw.Costs(volume=1, false_alarm_cost=1, miss_cost=1, reviewed="none")
MIXED = sample((240, 1.0, 1), (60, 1.0, 0), (40, 0.0, 1), (660, 0.0, 0))
INTERVALS = {
    "precision": (lambda: cw.curve(MIXED).at(1).precision, 240, 300, 0.95),
    "recall": (lambda: cw.curve(MIXED).at(1).recall, 240, 280, 0.95),
    "share": (lambda: cw.curve(MIXED).at(1).share, 300, 1000, 0.95),
    "prevalence": (lambda: cw.curve(MIXED).prevalence, 280, 1000, 0.95),
    "check": (lambda: cw.check(MIXED, precision=0.5).precision, 240, 300, 0.95),
    "band": (lambda: cw.band(MIXED, precision=0.5, recall=0.5).precision, 240, 300, 0.9875),
    "rank": (
        lambda: cw.rank(MIXED, models=["score"], precision=0.5).shares["score"],
        300,
        1000,
        0.95,
    ),
    "promised cost": (
        lambda: cw.threshold(MIXED, precision=0.5, costs=PRICES).savings.at["promised"].cost,
        *(100, 1000, 0.95),
    ),
    "cheapest cost": (
        lambda: cw.curve(MIXED, costs=PRICES).savings.cheapest.cost,
        100,
        1000,
        0.975,
    ),
    "perfection": (lambda: cw.curve(MIXED, costs=PRICES).savings.perfection_adds, 100, 1000, 0.975),
}


@pytest.mark.parametrize("name", INTERVALS)
def test_an_interval_is_clopper_pearsons(name):
    estimate, hits, trials, confidence = INTERVALS[name]
    exact = binomtest(hits, trials).proportion_ci(confidence)
    assert (estimate().low, estimate().high) == pytest.approx(exact)


def test_so_are_those_in_frames():
    table = MIXED | {"rule": ["a"] * 1000}
    frames = {
        0.95: [cw.curve(table).band(), cw.slices(table, by="rule").slices],
        0.9875: [cw.threshold(table, precision=0.5, by="rule").slices.slices],
    }
    frames[0.95].append(cw.watch([table], precision=0.5).periods)
    for confidence, each in frames.items():
        for frame in each:
            found = frame.select("precision_low", "precision_high").row(0)
            assert found == pytest.approx(binomtest(240, 300).proportion_ci(confidence))


def test_the_interval_at_a_chosen_threshold_is_as_strict_as_its_test():
    table = threshold_looks.good_at_the_top(400, np.random.default_rng(0))
    with without_advice():
        found = cw.threshold(*table, precision=FLOOR)
    level = goal_tests(found.goal, found.counts).level.base
    acted = table[0][table[1] >= found.threshold]
    exact = binomtest(acted.sum(), len(acted)).proportion_ci(1 - 2 * level)
    assert (found.precision.low, found.precision.high) == pytest.approx(exact)


@pytest.mark.parametrize("risk", [0.01, 0.05])
@pytest.mark.parametrize(
    ("floor", "labels"),
    [(0.8, 100), (0.7, 5), (0.9, 69), (0.95, 66), (0.5, 126), (0.99, 5), (0.9, 1000)],
)
def test_following_the_advice_of_check(floor, labels, risk):
    assert threshold_looks.exact_risk(floor, labels, risk) <= risk


@pytest.mark.parametrize("name", threshold_looks.FOLLOWERS)
def test_following_the_advice(name):
    misses, advised = threshold_looks.followers(name, 30, runs=200)
    assert advised > 5
    assert_rarely_misses(misses, 200)


def test_blanks_that_hide_the_errors():
    """Half of the false alarms are left blank, which would flatter the labelled rows."""
    rng, misses, runs = np.random.default_rng(0), 0, 100
    for _ in range(runs):
        labels, scores = threshold_looks.on_the_floor(300, rng)
        table = {
            "label": np.where(~labels & (rng.random(300) < 0.5), np.nan, labels),
            "score": scores,
        }
        with without_advice():
            misses += cw.threshold(table, precision=FLOOR, blank="unknown").verdict == "met"
    assert_rarely_misses(misses, runs)


@without_advice()
def test_a_band_keeps_its_capacity_where_the_largest_groups_fall_in_it():
    """Pareto sizes of index 1.2. The doubtful items are those of every group of ten or more."""
    rng, runs, over = np.random.default_rng(0), 150, 0
    sizes = np.minimum(rng.pareto(1.2, 100_000) + 1, 2000).astype(int)
    scores = np.where(sizes >= 10, 0.5, rng.choice([0.1, 0.9], len(sizes)))
    load = sizes[scores == 0.5].sum() / sizes.sum()
    for _ in range(runs):
        drawn = rng.integers(len(sizes), size=200)
        groups = np.repeat(np.arange(200), sizes[drawn])
        values = scores[drawn][groups]
        labels = np.where(values == 0.5, rng.random(len(values)) < 0.5, values > 0.5)
        band = cw.band(labels, values, groups=groups, capacity=load - 0.001, volume=1)
        over += band.fits and (band.lower or 0) <= 0.5 < (band.upper or 1)
    assert_rarely_misses(over, runs)
