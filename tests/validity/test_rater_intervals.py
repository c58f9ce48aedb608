"""Short runs of benchmarks/raters_coverage.py."""

import numpy as np
import pytest

from benchmarks.raters_coverage import TEAMS, misses
from crywolf.raters.agreement import agreement
from tests.validity.misses import assert_rarely_misses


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
