import numpy as np
import pytest

import crywolf as cw
from benchmarks.parity_promise import trial
from crywolf.simulate.teams import Team
from tests.validity.misses import assert_rarely_misses


@pytest.mark.parametrize(
    "name", ["blind study", "groups of five", "five-grade judge", "weak model"]
)
def test_safe_is_safe(name):
    small, large = trial(name, (100, 2000), runs=60)
    for tally in (small, large):
        for kind in ("missed", "outside", "pipeline outside"):
            assert_rarely_misses(tally[kind], 60)
    assert large["found"] > 30


def test_a_model_that_is_one_more_rater_is_rarely_told_from_the_raters():
    team, rng, told = Team(noise=(0.8,) * 4, leniency=(0,) * 4), np.random.default_rng(0), 0
    for _ in range(100):
        rated = team.overlap(300, rng)
        lead = cw.parity(rated.scores, rated.ratings()).model_lead
        told += not lead.low <= 0 <= lead.high
    assert_rarely_misses(told, 100)
