"""An audit says how many positives its threshold misses, with and without a model."""

import numpy as np
import pytest

import crywolf as cw
from crywolf.simulate.populations import population

LABELS, SCORES = population("smooth").sample(20_000, np.random.default_rng(0))
RARE_LABELS, RARE_SCORES = population("rare").sample(100_000, np.random.default_rng(0))
CUT = float(np.quantile(RARE_SCORES, 0.997))


def test_both_ranges_hold_the_count_and_the_modelled_one_is_narrower(finish):
    found = finish(cw.Audit(RARE_SCORES, threshold=CUT), RARE_LABELS).estimate()
    missed = np.count_nonzero(RARE_LABELS & (RARE_SCORES < CUT))
    assert found.missed.low <= missed <= found.missed.high
    assert found.modelled.missed.low <= missed <= found.modelled.missed.high < found.missed.high / 2
    assert f"About {found.missed.value:,.0f} missed (" in str(found)
    assert found.modelled.assumption in found.sentences()


def test_a_modelled_recall_above_the_floor_does_not_meet_it(finish):
    decision = finish(cw.Audit(RARE_SCORES, threshold=CUT, recall=0.2), RARE_LABELS).decision()
    assert decision.modelled.recall.low > 0.2
    assert decision.verdict == "undecided"
    assert decision.to_dict()["missed"]["value"] == decision.missed.value


def test_a_pool_that_is_wholly_labelled_gives_the_exact_count(finish):
    labels, scores = LABELS[:300], SCORES[:300]
    found = finish(cw.Audit(scores, threshold=0.6), labels).estimate()
    assert f"Exactly {np.count_nonzero(labels & (scores < 0.6))} missed" in str(found)


def test_without_a_threshold_or_labels_under_it_nothing_is_claimed(finish):
    alarms_only = finish(cw.Audit(SCORES, threshold=0.6, only_precision=True), LABELS)
    for found in (alarms_only.estimate(), cw.Audit(SCORES, precision=0.9).decision()):
        assert found.missed.reason
        assert found.modelled.recall.reason
        assert "missed" not in str(found).lower()


def test_skips_widen_the_cautious_range_and_join_the_assumption():
    audit = cw.Audit(SCORES, threshold=0.6)
    while len(ids := audit.ask(50)):
        audit.tell(ids, [None if item % 10 == 0 else LABELS[item] for item in ids])
    found = audit.estimate()
    assert found.missed.high > 0.1 * np.count_nonzero(SCORES < 0.6)
    assert "no label are like the rest" in found.modelled.assumption


def test_scores_assumed_empty_still_count_as_items(finish):
    lowest = float(np.quantile(RARE_SCORES, 0.9))
    audit = cw.Audit(RARE_SCORES, threshold=CUT, none_below=lowest)
    prevalence = finish(audit, RARE_LABELS).estimate().modelled.prevalence
    assert prevalence.value == pytest.approx(RARE_LABELS.mean(), rel=0.2)


def test_a_blind_spot_brings_the_warning(finish):
    spot = np.median(RARE_SCORES) > RARE_SCORES
    blind = RARE_LABELS | (spot & (np.arange(len(spot)) % 40 == 0))
    found, plain = (
        finish(cw.Audit(RARE_SCORES, threshold=CUT), labels).estimate()
        for labels in (blind, RARE_LABELS)
    )
    assert found.modelled.warning in found.sentences()
    assert plain.modelled.warning is None


def test_common_alarms_get_more_labels_than_a_plain_sample_would_give():
    cut = float(np.quantile(SCORES, 0.7))
    audit = cw.Audit(SCORES, threshold=cut)
    asked = []
    while len(ids := audit.ask(50)):
        audit.tell(ids, LABELS[ids])
        asked += ids.tolist()
    assert 0.4 < np.mean(SCORES[asked] >= cut) < 0.5
