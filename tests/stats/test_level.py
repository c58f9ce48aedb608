import numpy as np
import pytest
from scipy.special import bdtrc

from crywolf.stats.level import Level, chance_of_passing, precision_level


def slow_chance(level, positives, items):
    """Follow every run of tosses, one item at a time."""
    alive = np.ones(1)
    for tosses in range(1, items + 1):
        alive = np.convolve(alive, [1 - level.floor, level.floor])
        hits = np.flatnonzero(alive[: positives + 1] > 1e-14)
        passes = bdtrc(hits - 1, tosses, level.floor) <= level.after(tosses - hits)
        alive[hits[passes]] = 0
    return 1 - alive.sum()


@pytest.mark.parametrize("floor", [0.03, 0.3, 0.5, 0.8, 0.97])
@pytest.mark.parametrize(("positives", "items"), [(10, 10), (150, 150), (40, 300), (300, 700)])
def test_the_chance_of_passing_is_exact(floor, positives, items):
    level = Level(floor, 0.01, 0.03)
    expected = slow_chance(level, positives, items)
    assert chance_of_passing(level, positives, items) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("floor", [0.3, 0.5, 0.8])
def test_the_bound_for_long_runs_is_safe_and_close(floor):
    level = Level(floor, 0.002, 0.05)
    expected = slow_chance(level, 4000, 4000)
    assert expected <= chance_of_passing(level, 4000, 4000) <= 2.5 * expected


@pytest.mark.parametrize("floor", [0.2, 0.9])
def test_more_positives_never_loosen_the_level(floor):
    sizes = (1, 10, 30, 100, 300, 1000, 10**4, 10**6, 10**9)
    levels = [precision_level(floor, 0.05, positives=n, items=10**9) for n in sizes]
    assert levels == sorted(levels, key=lambda level: -level.base)
    assert chance_of_passing(levels[-1], 10**9, 10**9) <= 0.05
