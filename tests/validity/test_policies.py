import pytest

from benchmarks.policy_promise import SCENARIOS, trial, weeks_to_notice
from tests.validity.misses import assert_rarely_misses


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_errors_are_rare(scenario):
    for errors in trial(scenario, 80).values():
        assert_rarely_misses(errors, 80)


def test_a_real_fall_is_noticed_soon():
    assert weeks_to_notice(0.45, runs=11) <= 3
