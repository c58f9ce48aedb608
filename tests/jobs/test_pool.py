import numpy as np

from crywolf.jobs.pool import Sampler, apportion


def sampler_of(size=5_000):
    rng = np.random.default_rng(0)
    numbers, codes = rng.random(size), rng.integers(3, size=size)
    return Sampler(numbers, codes, np.bincount(codes, minlength=4), expected=5), numbers, codes


def test_draws_follow_the_numbers_however_far_they_go():
    sampler, numbers, codes = sampler_of()
    drawn = [*sampler.take(np.array([3, 0, 0, 0])), *sampler.take(np.array([900, 0, 0, 0]))]
    in_order = [position for position in np.argsort(numbers) if codes[position] == 0]
    assert drawn == in_order[:903]
    assert sampler.depths()[[0, 3]].tolist() == [numbers[in_order[903]], 1]


def test_several_strata_make_one_plain_sample():
    sampler, numbers, codes = sampler_of()
    among = np.array([True, False, True, True])
    drawn = [position for _ in range(4) for position in sampler.take(sampler.lowest(among, 25))]
    assert set(drawn) == set([p for p in np.argsort(numbers) if codes[p] != 1][:100])


def test_one_draw_at_a_time_adds_up_to_a_batch():
    weights, sizes = np.array([5.0, 3, 2, 0]), np.array([10, 100, 100, 100])
    drawn = np.zeros(4, dtype=int)
    for _ in range(60):
        drawn += apportion(weights, drawn, sizes - drawn, 1)
    assert drawn.tolist() == apportion(weights, 0 * drawn, sizes, 60).tolist() == [10, 30, 20, 0]
