import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from crywolf.metrics.counts import count_weighted
from crywolf.stats.intervals import Ratio


@pytest.mark.parametrize(("hits", "trials"), [(0, 5), (3, 100), (20, 20), (1, 1)])
def test_plain_units_give_clopper_pearson(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(0.9)
    units = Ratio.of_units(3.0 * (np.arange(trials) < hits), np.full(trials, 3.0))
    for ratio in (units, Ratio.of_trials(hits, trials)):
        assert ratio.bounds(0.9) == pytest.approx(expected)


@pytest.mark.parametrize("floor", [0.01, 0.5, 0.99])
def test_the_quick_test_equals_the_exact_one(floor):
    trials = np.random.default_rng(0).integers(1, 3000, 20_000)
    ratio = Ratio.of_trials(np.random.default_rng(1).integers(0, trials + 1), trials)
    assert (ratio.shows(floor, 0.01) == (ratio.p_value(floor) <= 0.01)).all()


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 6), st.integers(1, 5), st.integers(0, 4)),
        min_size=1,
        max_size=30,
    )
)
def test_running_sums_equal_sums_over_groups(rows):
    y, s, w, groups = map(np.array, zip(*rows, strict=True))
    counts = count_weighted(s * 1.0, y * w * 1.0, w * 1.0, groups)
    for row, threshold in enumerate(counts.thresholds):
        acts = s >= threshold
        for ratio, hits, totals in (
            (counts.precision(row), y * acts, acts),
            (counts.recall(row), y * acts, y),
            (counts.share(row), acts, 1),
        ):
            slow = Ratio.of_units(np.bincount(groups, hits * w), np.bincount(groups, totals * w))
            for part in ("hits", "misses", "hits_squared", "misses_squared", "hits_by_misses"):
                assert getattr(ratio, part) == pytest.approx(getattr(slow, part))
