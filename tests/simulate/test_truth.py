import numpy as np
import pytest

from crywolf.simulate.populations import SHAPES, Population, population
from crywolf.simulate.teams import Team


def test_a_populations_truth_respects_ties():
    pool = Population([3, 2, 2, 1], [1, 1, 0, 1])
    assert (pool.precision(2), pool.recall(2), pool.share(2)) == pytest.approx((2 / 3, 2 / 3, 0.75))
    assert (pool.best_recall(0.9), pool.best_recall(0.7)) == pytest.approx((1 / 3, 1))


@pytest.mark.parametrize("shape", SHAPES)
def test_samples_follow_the_truth(shape):
    source, rng = population(shape), np.random.default_rng(0)
    threshold = source.scores[len(source.scores) // 20]
    for y, s, *_ in (source.sample(200_000, rng), source.sample_groups(np.full(99_000, 2), rng)):
        assert y[s >= threshold].mean() == pytest.approx(source.precision(threshold), abs=0.02)


def test_raters_err_on_the_same_items():
    rated = Team().overlap(20_000, np.random.default_rng(0), per_item=2)
    wrong = (rated.label != rated.truth[rated.item]).reshape(-1, 2)
    assert np.corrcoef(wrong.T)[0, 1] > 0.3
