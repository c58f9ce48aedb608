import numpy as np
import pytest
from scipy.stats import binom

from crywolf.stats.spending import RateTest


def chance_of_passing(test, length):
    """Exactly, for a run at the floor that ends with the last look."""
    allowances, running, passed = test.allowances(length), np.eye(length + 1)[0], 0.0
    for trials in range(1, length + 1):
        running = test.floor * running + (1 - test.floor) * np.roll(running, 1)
        passed += running[: allowances[trials] + 1].sum()
        running[: allowances[trials] + 1] = 0
    late = [test.passes(np.arange(length) >= misses, total=length) for misses in range(length + 1)]
    return passed + running[late].sum()


@pytest.mark.parametrize("floor", [0.2, 0.8, 0.95])
@pytest.mark.parametrize("length", [70, 300, 1200])
@pytest.mark.parametrize("portion", [0.1, 1])
def test_a_run_at_the_floor_passes_within_the_risk(floor, length, portion):
    assert chance_of_passing(RateTest(floor, 0.05, 256, portion), length) <= 0.05 * portion


def test_little_is_lost_against_a_single_look():
    once = binom.ppf(0.05, 256, 0.2) - 1
    assert RateTest(0.8, 0.05, 256).allowances(256)[256] >= once - 2


def test_allowances_grow_by_at_most_one_and_never_change():
    allowances = RateTest(0.9, 0.05, 256).allowances(2000)
    assert set(np.diff(allowances)) == {0, 1}
    assert allowances[[50, 100, 256, 400, 2000]].tolist() == [-1, 2, 15, 24, 155]


def test_a_whole_small_pool_gets_nearly_all_the_risk():
    test, hits = RateTest(0.9, 0.05, 256), np.ones(29, dtype=bool)
    assert test.passes(hits, total=29)
    assert not test.passes(hits)
    assert not test.passes(hits[1:], total=28)
