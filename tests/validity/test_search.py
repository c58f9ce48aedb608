import numpy as np
import pytest

from crywolf.jobs.design import SearchDesign
from crywolf.jobs.search.stopping import RULE, Evidence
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


def worst_chance(size, known, total, recall, risk, *, steered):
    """The exact chance that the true `total` is ever ruled out, over every run of picks.

    If `steered`, a model that knows every label slips in finds of its own wherever they do harm.
    """
    design = SearchDesign(recall=recall, confidence=1 - risk)

    def chance(random, hits):
        if not (left := total - sum(hits)):
            return 0
        picks = np.array([random, hits, [0] * len(hits)], dtype=bool)
        if Evidence.of(size, *picks, design, RULE).rules_out(total):
            return 1
        positive = left / (size - len(hits))
        found = positive * chance([*random, 1], [*hits, 1])
        found += (1 - positive) * chance([*random, 1], [*hits, 0]) if positive < 1 else 0
        return max(found, chance([*random, 0], [*hits, 1]) if steered else 0)

    return chance([0] * known, [1] * known)


@pytest.mark.parametrize(
    ("size", "known", "total", "recall", "steered"),
    [
        (60, 15, 16, 0.95, False),
        (40, 18, 21, 0.95, False),
        (32, 18, 21, 0.95, True),
        (14, 1, 5, 0.5, False),
        (12, 2, 6, 0.8, True),
    ],
)
def test_the_true_total_is_ruled_out_within_the_risk(size, known, total, recall, steered):
    """Over half the risk is used, so a rule that took twice as much would fail."""
    assert 0.1 < worst_chance(size, known, total, recall, 0.2, steered=steered) <= 0.2
