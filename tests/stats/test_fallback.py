import numpy as np

from crywolf.stats.fallback import sequence_starts, shown_in_sequence
from crywolf.stats.intervals import Ratio


def shown(labels, starts, risk=0.05):
    precision = Ratio.of_trials(np.cumsum(labels, axis=-1), np.arange(1, np.shape(labels)[-1] + 1))
    return shown_in_sequence(precision, 0.9, risk, np.array(starts, dtype=float))


def test_a_pure_top_hands_the_whole_risk_on():
    labels = np.r_[np.ones(800), np.tile([0, 1], 200)]
    assert shown(labels, [100, 200, 400])[99:].tolist() == shown(labels, [100])[99:].tolist()
    assert shown(labels, [100]).sum() > shown(labels, [100], risk=0.05 / 3).sum()


def test_a_poor_top_costs_only_the_first_starts():
    labels = np.r_[np.zeros(15), np.ones(985)]
    assert not shown(labels, [100]).any()
    assert np.flatnonzero(shown(labels, [100, 200, 400]))[[0, -1]].tolist() == [399, 999]


def test_samples_side_by_side_are_each_tested_alone():
    labels = np.random.default_rng(0).random((20, 600)) < 0.94
    together = shown(labels, [90, 180, 360])
    assert 0 < together[:, -1].sum() < 20
    assert np.array_equal(together, [shown(each, [90, 180, 360]) for each in labels])


def test_a_small_sample_has_no_sequence():
    assert sequence_starts(0.9, 0.05, 284) is None
    assert sequence_starts(0.9, 0.05, 285).tolist() == [86, 172]
