"""Short runs of benchmarks/spans_coverage.py."""

import pytest

from benchmarks.spans_coverage import misses, public, simulated, with_predictions
from tests.validity.misses import assert_rarely_misses

RUNS = 50


@pytest.mark.parametrize(("rate", "lists", "faults"), [(0.03, 0, 0.2), (0.3, 0.02, 0.02)])
def test_intervals_cover_when_spans_are_rare_or_come_in_lists(rate, lists, faults):
    population = with_predictions(simulated(rate, lists=lists, size=5000), faults)
    counts, precision_width, _ = misses(population, 1500, 100, RUNS)
    assert_rarely_misses(max(counts.values()), RUNS)
    assert precision_width < 0.5


@pytest.mark.usefixtures("data")
def test_intervals_cover_on_public_spans():
    counts, *_ = misses(with_predictions(public("wiki_fair"), 0.2), 300, 50, RUNS)
    assert len(counts) == 15
    assert_rarely_misses(max(counts.values()), RUNS)
