"""Short runs of benchmarks/raters_coverage.py."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from benchmarks.raters_coverage import MEASURES, TEAMS, intervals, misses
from crywolf.raters.agreement import agreement
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses


@pytest.mark.parametrize("team", TEAMS)
def test_every_interval_holds_and_none_collapses(team):
    missed, made, narrowest = misses(team, 25, population=30_000)
    for measure in made:
        assert_rarely_misses(missed[measure], made[measure])
    assert narrowest > 0.002


@pytest.mark.parametrize("team", TEAMS)
def test_coefficients_hold_over_many_runs(team):
    (draw, items), rng, runs = TEAMS[team], np.random.default_rng(1), 200
    truth = agreement(draw(100_000, rng))
    samples = [agreement(draw(items, rng)) for _ in range(runs)]
    for name in ("alpha_ordinal", "cohen_kappa", "ac1"):
        found = [e for sample in samples if (e := getattr(sample, name)).value is not None]
        value = getattr(truth, name).value
        assert_rarely_misses(sum(not e.low <= value <= e.high for e in found), len(found))


@cache
def large_studies(risk):
    """Misses of each measure's first interval, in studies so large that little is to spare."""
    draw, rng, tally = TEAMS["Repeats, 40 items"][0], np.random.default_rng(0), Counter()
    truth = intervals(draw(100_000, np.random.default_rng(1)))
    firsts = {name: (name, what) for name, what in sorted(truth, reverse=True)}
    for _ in range(100):
        found = intervals(draw(2000, rng), 1 - risk)
        for name, key in firsts.items():
            tally[name] += not found[key][1] <= truth[key][0] <= found[key][2]
    return tally


@pytest.mark.parametrize("measure", [name for names in MEASURES.values() for name in names])
def test_each_interval_keeps_its_risk(measure):
    assert_keeps_its_risk(lambda risk: large_studies(risk)[measure], 100, risk=0.24)
