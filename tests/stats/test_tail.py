import numpy as np
import pytest

from crywolf.stats.tail import fit_tail, rank_edges

ITEMS = [500, 500, 1_000, 4_000, 16_000, 78_000]
LABELS = [100, 60, 60, 60, 60, 60]
FALLING = [90, 9, 2, 0, 0, 0]


def width(estimate):
    return estimate.high - estimate.low


def test_the_same_counts_give_the_same_figures():
    assert fit_tail(ITEMS, LABELS, FALLING, above=1) == fit_tail(ITEMS, LABELS, FALLING, above=1)


def test_it_is_far_narrower_than_the_labels_alone_allow():
    found = fit_tail(ITEMS, LABELS, FALLING, above=1)
    assert found.missed.low >= 11
    assert found.missed.high < 78_000 * 3 / 60 / 3
    assert found.warning is None


def test_a_pool_that_is_wholly_labelled_has_its_own_count_and_doubt_about_new_items():
    found = fit_tail([50, 100, 400], [50, 100, 400], [40, 7, 3], above=1)
    assert (found.missed.low, found.missed.high) == (10, 10)
    assert found.recall.low < 0.75 < 0.85 < found.recall.high
    assert found.sentences() == []


def test_many_labels_overrule_the_model():
    items, labels = np.full(4, 10**6), np.full(4, 10**5)
    found = fit_tail(items, labels, [50_000, 100, 100, 49_800], above=1)
    assert found.recall.low < 0.5 < found.recall.high < found.recall.low + 0.03
    assert found.warning


def test_positives_far_down_bring_a_warning():
    found = fit_tail(ITEMS, LABELS, [90, 9, 0, 0, 0, 2], above=1)
    assert found.sentences()[-1] == found.warning


def test_a_stratum_that_was_sampled_heavily_does_not_speak_for_the_others():
    picked = [[0, 10, 10, 10, 10, 10]] * 3
    items, labels, positives = (
        [a, b] for a, b in zip((ITEMS, LABELS, FALLING), picked, strict=True)
    )
    alone = fit_tail(ITEMS, LABELS, FALLING, above=1).missed
    both = fit_tail(items, labels, positives, above=1).missed
    assert both.value == pytest.approx(alone.value + 50, rel=0.1)


def test_groups_and_confidence_widen_it():
    plain = width(fit_tail(ITEMS, LABELS, FALLING, above=1).recall)
    assert width(fit_tail(ITEMS, LABELS, FALLING, above=1, design_effect=5).recall) > 1.2 * plain
    assert width(fit_tail(ITEMS, LABELS, FALLING, above=1, confidence=0.8).recall) < 0.9 * plain


@pytest.mark.parametrize(
    ("labels", "positives", "reason"),
    [([9, 0], [5, 0], "below"), ([0, 9], [0, 1], "at or above"), ([9, 9], [0, 0], "no positive")],
)
def test_it_says_nothing_without_labels_to_go_on(labels, positives, reason):
    assert reason in fit_tail([100, 900], labels, positives, above=1).recall.reason


@pytest.mark.parametrize(("above", "recall"), [(0, 0), (2, 1)])
def test_a_threshold_at_either_end(above, recall):
    found = fit_tail([100, 900], [20, 20], [10, 1], above=above).recall
    assert (found.low, found.high) == (recall, recall)


@pytest.mark.parametrize(("alarms", "items"), [(0, 1), (0, 10**9), (1, 1), (3, 50), (999, 1000)])
def test_the_bands_end_at_the_threshold_and_at_the_last_item(alarms, items):
    edges = rank_edges(alarms, items)
    assert edges[-1] == items
    assert alarms in {0, *edges}
