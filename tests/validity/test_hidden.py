import numpy as np
import pytest

from benchmarks.noisy_coverage import misses, simulated
from tests.validity.misses import assert_rarely_misses

RUNS = 50


@pytest.mark.parametrize(
    ("name", "easy_first", "assumption_holds"),
    [
        ("separate", False, True),
        ("rare", False, True),
        ("weak features", False, True),
        ("look-alikes", False, False),
        ("overlapping", True, False),
    ],
)
def test_the_intervals_rarely_miss(name, easy_first, assumption_holds):
    runs = [misses(*simulated(name, easy_first, seed, size=2_000)) for seed in range(RUNS)]
    bound, assumed, checked = np.sum(runs, axis=0)
    assert not bound.any()
    for count in (*checked, *(assumed if assumption_holds else ())):
        assert_rarely_misses(count, RUNS)
    if not assumption_holds:  # Which is why it is not the default.
        assert assumed[0] > RUNS / 2
