"""An audit's chart tells the same story as its text."""

import numpy as np
import pytest

import crywolf as cw
from crywolf.simulate.populations import population
from tests.jobs.cases import CASES


def steps(result):
    (rows,) = (each for each in result.chart().to_dict()["datasets"].values() if "rate" in each[0])
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.mark.parametrize("threshold", [0.3, 0.6])
@pytest.mark.parametrize("name", ["audit", "audit of recall", "audit of both", "audit to measure"])
def test_the_steps_imply_the_precision_and_recall_of_the_text(name, threshold):
    CASES[name].finish(audit := CASES[name].start())
    estimate = audit.estimate(threshold)
    drawn, alarms = steps(estimate), estimate.profile.alarms
    positives = drawn["rate"] * (drawn["end"] - drawn["first"])
    caught = positives[drawn["last"] <= alarms].sum()
    assert drawn["last"][-1] == 3_000
    assert caught / positives.sum() == pytest.approx(estimate.recall.value)
    assert caught / alarms == pytest.approx(estimate.precision.value)
    assert ((drawn["low"] <= drawn["rate"]) & (drawn["rate"] <= drawn["high"])).all()


@pytest.mark.parametrize("shape", ["cliff", "smooth", "long_tail"])
def test_the_bands_hold_their_stretches_rates(shape, finish):
    held = []
    for seed in range(25):
        labels, scores = population(shape).sample(20_000, np.random.default_rng(seed))
        audit = cw.Audit(scores, threshold=np.quantile(scores, 0.98), seed=seed)
        profile = finish(audit, labels, 100).estimate().profile
        stretches = np.split(labels[np.argsort(-scores)], profile.ranks[:-1].astype(int))
        rates = np.array([each.mean() for each in stretches])
        held += list((profile.lows <= rates) & (rates <= profile.highs))
    assert np.mean(held) >= 0.95
