"""Short runs of benchmarks/compare_errors.py, and the test itself along many long sequences."""

import numpy as np
import pytest

from benchmarks.compare_errors import GAPS, TIES, errors
from crywolf.jobs.comparison import betting
from tests.validity.misses import assert_rarely_misses


@pytest.mark.parametrize("name", TIES)
def test_a_tie_rarely_gets_a_winner_however_often_one_looks(name):
    size, shares, rates, by = TIES[name]
    rng, runs, wrong = np.random.default_rng(0), 150, 0
    cells = np.append(shares, 1 - sum(shares))
    chances = np.column_stack([1 - np.array(rates), rates, np.zeros(4)])
    for _ in range(runs):
        pool = rng.multinomial(size, (cells[:, None] * chances).ravel())
        # Labelling the pool in random order, with 25 looks on the way.
        steps = np.diff(np.geomspace(0.005, 1, 25), prepend=0)
        counts = rng.multinomial(pool, steps).T.cumsum(axis=0).reshape(-1, 4, 3) * 1.0
        test = betting.BettingTest(by, pool.reshape(4, 3).sum(axis=1), 0.95, None)
        bounds = test.break_even(counts[:, :3], counts[:, 3:])
        wrong += (test.lead(counts[:, :2], *bounds) >= 1).any()
    assert_rarely_misses(wrong, runs)


@pytest.mark.parametrize("name", ["B a little better", "B far better, rare"])
def test_intervals_cover_for_a_user_who_stops_at_the_verdict(name):
    runs = 50
    wrong, right, _, misses = errors(GAPS[name], runs, batch=50)
    assert not wrong
    assert right > 0.7 * runs
    assert_rarely_misses(max(misses.values()), runs)
