"""An audit's promises, counted on new items. benchmarks/audit_validity.py has the long version."""

import numpy as np
import pytest

from crywolf.jobs.audit.audit import Audit
from crywolf.simulate.populations import Population, population
from tests.validity.misses import assert_rarely_misses

RUNS = 60


def thresholds_shown(truth, seed, *, size=4000, mishaps=False, **question):
    """Every threshold that a user who looks after each batch is promised.

    With `mishaps`, wrong alarms are often skipped or slow, and the budget is doubled at the end.
    """
    rng = np.random.default_rng(seed)
    labels, scores = truth.sample(size, rng)
    audit, shown = Audit(scores, seed=seed, budget=240, **question), set()
    for extra in (0, 240) if mishaps else (0,):
        audit.add_budget(extra)
        while len(ids := audit.ask(80)):
            if mishaps:
                ids = audit.pending
                ids = ids[labels[ids] | (rng.random(len(ids)) < 0.6)]
            skipped = ~labels[ids] & (rng.random(len(ids)) < 0.2 * mishaps)
            audit.tell(ids, np.where(skipped, None, labels[ids]))
            shown.add(audit.threshold)
    return shown - {None}


@pytest.mark.parametrize(
    ("shape", "options", "least_met"),
    [
        ("plateau", {}, 0),
        ("plateau", {"mishaps": True}, 0),
        ("plateau", {"size": 200}, 0),
        ("plateau", {"threshold": 0.3}, 0),
        ("cliff", {}, 0.6),
        ("bad_top", {"size": 15_000}, 0.5),
    ],
)
def test_a_promise_on_precision_holds_at_every_look(shape, options, least_met):
    truth = population(shape)
    runs = [thresholds_shown(truth, seed, precision=0.8, **options) for seed in range(RUNS)]
    assert_rarely_misses(sum(any(truth.precision(t) < 0.8 for t in run) for run in runs), RUNS)
    assert sum(map(bool, runs)) >= least_met * RUNS


@pytest.mark.parametrize("precision", [None, 0.3])
def test_a_promise_on_recall_holds_at_every_look(precision):
    truth = population("smooth")
    runs = [thresholds_shown(truth, seed, recall=0.6, precision=precision) for seed in range(RUNS)]
    wrong = [
        any(truth.recall(t) < 0.6 or truth.precision(t) < (precision or 0) for t in run)
        for run in runs
    ]
    assert_rarely_misses(sum(wrong), RUNS)
    assert sum(map(bool, runs)) > RUNS / 4


def test_recall_is_not_promised_over_a_hidden_tail():
    truth = population("long_tail")
    runs = [thresholds_shown(truth, seed, recall=0.7) for seed in range(RUNS)]
    assert_rarely_misses(sum(any(truth.recall(t) < 0.7 for t in run) for run in runs), RUNS)


def flat_tail():
    """A model that looks perfect at the top, and gives half the positives no score to speak of."""
    place = np.linspace(0, 1, 100_000)
    return Population(
        np.where(place < 0.004, 0.99, 1e-4 * (1 - place)), 0.004 + 0.99 * (place < 0.004)
    )


@pytest.mark.parametrize("shape", ["cliff", "bad_top", "long_tail", "flat_tail"])
def test_intervals_cover(shape):
    truth, misses = flat_tail() if shape == "flat_tail" else population(shape), np.zeros(3)
    for seed in range(RUNS):
        labels, scores = truth.sample(10_000, np.random.default_rng(seed))
        audit = Audit(scores, threshold=0.7, seed=seed, budget=300)
        while len(ids := audit.ask(100)):
            audit.tell(ids, labels[ids])
        found = audit.estimate()
        estimates = (found.precision, found.recall, found.prevalence)
        values = (truth.precision(0.7), truth.recall(0.7), truth.prevalence)
        misses += [not e.low <= v <= e.high for e, v in zip(estimates, values, strict=True)]
    for count in misses:
        assert_rarely_misses(count, RUNS)
