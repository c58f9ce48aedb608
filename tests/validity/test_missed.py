"""The ranges for what a threshold misses. benchmarks/audit_recall.py has the long version."""

import numpy as np
import pytest

from crywolf.jobs.audit.audit import Audit
from crywolf.jobs.audit.estimates import Measures, SideCounts
from crywolf.simulate.populations import population
from crywolf.stats.tail import fit_tail, rank_edges
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses

SIZES = np.diff(rank_edges(1_000, 50_000), prepend=0)
ABOVE = 5
LABELS = np.where(np.arange(len(SIZES)) < ABOVE, 20, 42)
FLAT = np.full(len(SIZES), 0.12)
"""A useless model is the hardest that the assumption allows."""


def test_the_modelled_interval_keeps_its_risk_where_the_rate_hardly_falls():
    recall = SIZES[:ABOVE] @ FLAT[:ABOVE] / (SIZES @ FLAT)

    def misses_at(risk):
        samples = np.random.default_rng(0).binomial(LABELS, FLAT, (450, len(SIZES)))
        fits = (fit_tail(SIZES, LABELS, each, above=ABOVE, confidence=1 - risk) for each in samples)
        return sum(not fit.recall.low <= recall <= fit.recall.high for fit in fits)

    assert_keeps_its_risk(misses_at, 450, risk=0.2)


def test_the_cautious_count_keeps_its_risk():
    def missed(hits, risk):
        counts = {"sizes": 10**5, "positives": hits, "negatives": 300 - hits, "unknown": 0}
        cells = {name: np.full((1, 1), float(count)) for name, count in counts.items()}
        side = SideCounts(**cells, guesses=np.full((1, 1), 0.3), falling=True)
        return Measures(side, side, 1 - risk).missed()

    def misses_at(risk):
        found = (missed(hits, risk) for hits in np.random.default_rng(0).binomial(300, 0.3, 600))
        return sum(not each.low <= 30_000 <= each.high for each in found)

    assert_keeps_its_risk(misses_at, 600)


@pytest.mark.parametrize("case", ["plain", "groups", "good model", "useless model"])
def test_an_audits_ranges_cover(case):
    truth, misses, runs = population("rare"), np.zeros(4), 40
    cut = np.quantile(truth.scores, 0.997)
    for seed in range(runs):
        rng, size = np.random.default_rng(seed), 4 if case == "groups" else 1
        labels, scores, groups = truth.sample_groups(np.full(20_000 // size, size), rng)
        likely = rng.normal(3.0 * labels * ("good" in case)) if "model" in case else None
        pool = {"score": scores, "group": groups} if case == "groups" else scores
        audit = Audit(pool, threshold=cut, seed=seed, likely=likely)
        while len(ids := audit.ask(100)):
            audit.tell(ids, labels[ids.astype(int)])
        found = audit.estimate()
        truths = {"recall": truth.recall(cut), "missed": np.count_nonzero(labels[scores < cut])}
        pairs = [(getattr(by, n), v) for by in (found, found.modelled) for n, v in truths.items()]
        misses += [not each.low <= value <= each.high for each, value in pairs]
    for count in misses:
        assert_rarely_misses(count, runs)


def test_recall_allows_for_alarms_that_arrive_in_groups():
    """Labels are independent here, and only the number of alarms varies more than it seems to."""
    misses, runs = 0, 60
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        scores = rng.random(100).repeat(8)
        labels = rng.random(800) < np.where(scores >= 0.9, 0.9, 0.1)
        pool = {"score": scores, "group": np.arange(800) // 8}
        audit = Audit(pool, threshold=0.9, budget=800, seed=seed)
        audit.tell(ids := audit.ask(800), labels[ids.astype(int)])
        recall = audit.estimate().recall
        misses += not recall.low <= 0.5 <= recall.high
    assert_rarely_misses(misses, runs)
