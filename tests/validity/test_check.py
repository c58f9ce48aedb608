"""A wrong verdict is likeliest when the truth lies on the floor, so that is where these look."""

import numpy as np
import pytest

import crywolf as cw
from tests.validity.misses import assert_rarely_misses

RUNS = 300


def plain(rng, size):
    """Precision 0.8 and recall 0.6 at the threshold 0.5."""
    cell = rng.choice(4, size, p=[0.24, 0.06, 0.16, 0.54])
    return {"y_true": cell % 2 == 0, "y_score": (cell < 2) * 1.0}


def grouped(rng, size):
    sample = plain(rng, size)
    groups = np.repeat(np.arange(size), rng.geometric(0.3, size))
    return {name: values[groups] for name, values in sample.items()} | {"groups": groups}


def thinned(rng, size):
    sample = plain(rng, 5 * size)
    weight = np.where(sample["y_true"], 1, 10)
    kept = rng.random(5 * size) < 1 / weight
    return {name: values[kept] for name, values in (sample | {"sample_weight": weight}).items()}


@pytest.mark.parametrize("size", [40, 400])
@pytest.mark.parametrize("draw", [plain, grouped, thinned])
def test_neither_verdict_is_wrong_too_often(draw, size):
    rng, wrongly_met, wrongly_missed = np.random.default_rng(0), 0, 0
    for _ in range(RUNS):
        sample = draw(rng, size) | {"threshold": 0.5}
        wrongly_met += cw.check(**sample, precision=0.8001, recall=0.1).verdict == "met"
        wrongly_missed += cw.check(**sample, precision=0.8, recall=0.6).verdict == "not_met"
    assert_rarely_misses(wrongly_met, RUNS)
    assert_rarely_misses(wrongly_missed, RUNS)
