"""Exact sums over every sample of two small strata."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from crywolf.stats.intervals import Ratio
from crywolf.stats.pooled import Cells, PooledRatio


def cells(sizes, hits, trials):
    hits, trials = np.broadcast_arrays(np.asarray(hits, float), np.asarray(trials, float))
    seen = np.stack([trials - hits, hits], axis=-1)
    return Cells(sizes + 0 * hits, hits / trials, seen, np.stack([trials, trials], axis=-1))


def worst_chance_of_a_high_bound(risk):
    rates, worst = (0.02, 0.2, 0.5, 0.8, 0.9, 0.97), 0
    for trials, part in product([(1, 30), (3, 60), (30, 30)], (0.05, 0.3, 0.95)):
        hits = np.array(list(product(*(range(each + 1) for each in trials))))
        shares = np.array([part, 1 - part])
        low = PooledRatio.of(cells(1e6 * shares, hits, trials), top=[0, 1], bottom=1).low(risk)
        for truth in product(rates, rates):
            chances = binom.pmf(hits, trials, truth).prod(axis=1)
            worst = max(worst, chances[low > shares @ truth].sum())
    return worst


@pytest.mark.parametrize("risk", [0.05, 0.005])
def test_a_bound_keeps_its_risk_at_small_counts_and_spends_over_half(risk):
    assert risk / 2 < worst_chance_of_a_high_bound(risk) <= risk


@pytest.mark.parametrize(("hits", "trials"), [(20, 20), (45, 50), (3, 100)])
def test_one_stratum_comes_close_to_the_exact_bounds(hits, trials):
    found = PooledRatio.of(cells(1e6, [hits], [trials]), top=[0, 1], bottom=1)
    exact = np.array(Ratio.of_trials(hits, trials).bounds(0.95))
    assert np.array(found.bounds(0.95)) == pytest.approx(exact, abs=0.01)


def test_a_bound_on_recall_is_where_its_test_turns():
    sides = cells(np.array([1_000, 99_000]), [90, 2], [100, 1_000])
    recall = PooledRatio.of(sides, top=[[0, 1], [0, 0]], bottom=[0, 1])
    assert recall.p_value(float(recall.low(0.05))) == pytest.approx(0.05, abs=0.001)


def test_new_items_vary_even_where_every_rate_is_known():
    """The pool has 80 sure hits and 20 sure misses, so it is a sample of 100."""
    known = cells(np.array([80, 20]), [1e9, 0], 1e9)
    assert PooledRatio.of(known, top=[0, 1], bottom=1).low(0.025) == pytest.approx(0.72, abs=0.01)
