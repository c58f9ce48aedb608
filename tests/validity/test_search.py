import numpy as np
import pytest

from tests.jobs.search.stopping_runs import SHAPES, broken_promises, finished
from tests.validity.misses import assert_rarely_misses

RUNS = 80


@pytest.mark.parametrize(
    ("shape", "messy"),
    [(SHAPES[0], True), (SHAPES[2], False), (SHAPES[-1], False)],
)
def test_a_search_rarely_stops_short_of_its_target(shape, messy):
    runs = [finished(shape, seed, messy=messy, batch=50) for seed in range(RUNS)]
    for misses in np.sum([broken_promises(*run) for run in runs], axis=0):
        assert_rarely_misses(misses, RUNS)
    assert sum(search.decision().read < len(labels) for search, labels, _ in runs) > 0
