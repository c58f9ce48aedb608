"""Known labels that were chosen by their labels. benchmarks/audit_reuse.py has the long version."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.simulate.populations import population
from tests.validity.misses import assert_rarely_misses

RUNS, TRUTH, THRESHOLD = 30, population("smooth"), 0.5


def finished(labels, scores, held, **options):
    known = {item: labels[item] for item in np.flatnonzero(held).tolist()}
    audit, asked = cw.Audit(scores, known=known, budget=120, **options), []
    while len(ids := audit.ask(60).astype(int)):
        audit.tell(ids, labels[ids])
        asked += ids.tolist()
    assert not held[asked].any()
    return audit, asked


@pytest.mark.parametrize("only", [True, False], ids=["positives", "appeals"])
def test_intervals_cover_and_narrow_when_only_one_class_is_known(only):
    misses, widths = np.zeros(2), []
    for seed in range(RUNS):
        labels, scores = TRUTH.sample(20_000, rng := np.random.default_rng(seed))
        held = (labels == only) & (only | (scores >= THRESHOLD)) & (rng.random(len(labels)) < 0.8)
        audit, asked = finished(labels, scores, held, threshold=THRESHOLD, seed=seed)
        assert len(asked) == 120
        found = audit.estimate()
        pairs = (found.precision, TRUTH.precision), (found.recall, TRUTH.recall)
        misses += [not each.low <= truth(THRESHOLD) <= each.high for each, truth in pairs]
        widths.append(found.precision.high - found.precision.low)
    for count in misses:
        assert_rarely_misses(count, RUNS)
    alone = finished(labels, scores, held & False, threshold=THRESHOLD)[0].estimate().precision
    assert np.mean(widths) < 0.75 * (alone.high - alone.low)


def test_known_positives_do_not_flatter_a_search():
    truth, met = population("plateau"), 0
    for seed in range(RUNS):
        labels, scores = truth.sample(3_000, rng := np.random.default_rng(seed))
        held = labels & (rng.random(len(labels)) < 0.7)
        met += finished(labels, scores, held, precision=0.8, seed=seed)[0].threshold is not None
    assert_rarely_misses(met, RUNS)


def test_a_queue_lets_a_search_go_further_than_its_budget_could():
    labels, scores = TRUTH.sample(40_000, np.random.default_rng(0))
    audit, asked = finished(labels, scores, scores >= 0.55, precision=0.8)
    assert len(asked) <= 120 < audit.estimate().reused / 5
    assert TRUTH.precision(audit.threshold) >= 0.8
    assert TRUTH.recall(audit.threshold) > 0.7 * TRUTH.best_recall(0.8)


def test_a_pool_in_its_engine_uses_known_labels_as_one_in_memory_does():
    labels, scores = TRUTH.sample(5_000, np.random.default_rng(0))
    table = pl.DataFrame({"item": np.arange(len(scores)), "score": scores})
    held = labels & (scores > 0.3)
    lazy, eager = (finished(labels, pool, held, precision=0.7)[0] for pool in (table.lazy(), table))
    assert type(lazy._run.pool).__name__ == "LazyPool"
    assert lazy.draws == eager.draws
    assert lazy.estimate(0.5).recall == eager.estimate(0.5).recall
