"""Queues and strata in a whole pool, with the truth a hair under the floor."""

from dataclasses import replace

import numpy as np
import pytest

import crywolf as cw
from benchmarks import designs, sampling
from crywolf.metrics.sample import read_counts
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

CELLS = designs.simulated("plateau")["plateau"]


def small(name):
    return replace(designs.QUEUES[name], items=3_000, labels=600)


@pytest.mark.parametrize("name", designs.QUEUES)
def test_verdicts_and_intervals_hold(name):
    tally = designs.pool_trial(CELLS, small(name), runs=10)
    for key in (*designs.WRONG, *designs.OUTSIDE, "outside missed"):
        assert_rarely_misses(tally[key], tally["runs"])


def test_a_floor_on_new_items_keeps_its_risk():
    """Most alarms have a label, so the pool's own luck is much of the error."""
    queue = designs.Queue(designs.user_reports, items=4_000, labels=2_000)
    rng, truth, p_values = np.random.default_rng(0), CELLS.truth["precision"], []
    for _ in range(400):
        pool, _ = queue(CELLS, rng)
        table = pool.select("score", "label", stratum=pool["source"] == "queue")
        counts = read_counts(table, None, {"columns": {"stratum": "stratum"}}, at=CELLS.cut)[0]
        p_values.append(counts.ratios_at(CELLS.cut)[0].p_value(truth))
    assert_keeps_its_risk(lambda risk: np.sum(np.array(p_values) <= risk), 400, risk=0.1)


@sampling.without_advice()
def test_band_rank_slices_and_watch_hold():
    rng, runs, wrong = np.random.default_rng(0), 12, np.zeros(5)
    for _ in range(runs):
        wrong += designs.other_calls_on_a_pool(CELLS, small("Old rule"), rng)
    for each in wrong:
        assert_rarely_misses(each, runs)


@sampling.without_advice()
def test_an_old_rules_pool_shows_a_floor_that_holds_and_none_that_does_not():
    rng = np.random.default_rng(0)
    tables = [designs.old_rule_case(rng) for _ in range(12)]
    met = {
        x: sum(cw.threshold(t, precision=x).verdict == "met" for t in tables) for x in (0.6, 0.85)
    }
    assert met[0.85] == 0
    assert met[0.6] >= 8
