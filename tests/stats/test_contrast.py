import numpy as np
import pytest
from scipy.stats import binomtest

from crywolf.stats.contrast import Contrast
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses


@pytest.mark.parametrize(("continuity", "method"), [(0, "wilson"), (0.5, "wilsoncc")])
@pytest.mark.parametrize("hits", [35, 39, 40])
def test_one_stratum_with_a_high_rate_has_wilsons_lower_bound(hits, continuity, method):
    expected = binomtest(hits, 40).proportion_ci(0.95, method).low
    assert Contrast.of([1], [hits], [40], continuity).low(0.025) == pytest.approx(expected)


def test_the_bounds_stay_apart_where_nothing_or_everything_was_a_hit():
    low, high = Contrast.of([0.5, 0.5], [[0, 0], [50, 50]], 50).bounds(0.95)
    assert low[0] == 0
    assert high[1] == 1
    assert 0.03 < high[0] < 0.06
    assert low[1] == pytest.approx(1 - high[0])


def test_a_stratum_with_no_trials_counts_against_each_bound():
    low, high = map(float, Contrast.of([1], [30], [50]).bounds(0.9))
    assert Contrast.of([1, 2], [30, 0], [50, 0]).bounds(0.9) == pytest.approx((low, high + 2))
    assert Contrast.of([1, -2], 0, 0).bounds(0.9) == (-2, 1)


def test_the_p_value_agrees_with_the_bound():
    rng = np.random.default_rng(0)
    sums = Contrast.of([0.7, -0.3, 0.1], rng.integers(1, 20, (50, 3)), 20)
    assert sums.p_value(sums.low(0.03)) == pytest.approx(0.03, rel=1e-4)
    assert (sums.p_value(1) == 1).all()
    assert (sums.p_value(-1) == 0).all()


@pytest.mark.parametrize(
    ("weights", "rates", "trials"),
    [
        ([0.77, 0.23], [0.95, 0.2], [150, 1]),
        ([0.02, 0.98], [0.6, 0.002], [100, 100]),
        ([0.2, -8], [0.9, 0.01], [100, 200]),
        ([0.2] * 5, [0.001, 0.001, 0.01, 0.01, 0.03], [10] * 5),
        ([1], [0.05], [10]),
        ([1, -1], [0.99, 0.9], [20, 300]),
    ],
)
def test_each_bound_keeps_its_risk_on_awkward_strata(weights, rates, trials):
    hits = np.random.default_rng(1).binomial(trials, rates, (4000, len(rates)))
    low, high = Contrast.of(weights, hits, trials).bounds(0.9)
    assert_rarely_misses((low > np.dot(weights, rates)).sum(), 4000)
    assert_rarely_misses((high < np.dot(weights, rates)).sum(), 4000)


def test_the_test_is_sharp_enough_to_notice_twice_the_risk():
    hits = np.random.default_rng(2).binomial(200, [0.9, 0.5], (4000, 2))
    p_values = Contrast.of([0.75, 0.25], hits, 200).p_value(0.8)
    assert_keeps_its_risk(lambda risk: (p_values <= risk).sum(), 4000)
