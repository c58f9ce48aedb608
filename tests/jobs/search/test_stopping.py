import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crywolf.jobs.design import SearchDesign
from crywolf.jobs.search.stopping import RULE, Evidence, breaking_total, needed


def evidence(size, random, hits, pending=None, recall=0.95, rule=RULE):
    pending = np.zeros(len(hits), bool) if pending is None else pending
    design = SearchDesign(recall=recall)
    return Evidence.of(size, np.array(random), np.array(hits), pending, design, rule)


def test_a_target_met_exactly_is_met():
    assert (needed(20, 0.95), needed(21, 0.95), needed(100, 0.07)) == (19, 20, 7)
    assert (breaking_total(19, 0.95), breaking_total(0, 0.95)) == (21, 1)


@pytest.mark.parametrize(("drawn", "suffices"), [(630, False), (636, True)])
def test_a_clean_check_ends_close_to_the_hypergeometric_limit(drawn, suffices):
    # Three strays would break the target, and 631 of 1,000 miss them all 5% of the time.
    hits = np.arange(41 + drawn) < 41
    assert evidence(1_041, ~hits, hits).suffices is suffices


@pytest.mark.parametrize(("found", "drawn"), [(3, 0), (15, 100), (41, 300), (200, 50)])
def test_the_picks_still_needed_are_foretold(found, drawn):
    def after(picks):
        hits = np.arange(found + picks) < found
        return evidence(2_000, ~hits, hits)

    more = after(drawn).still_to_pick()
    assert after(drawn + more).suffices
    assert not after(drawn + more - 2).suffices


def test_a_search_keeps_the_rule_that_it_began_under():
    hits = np.arange(41 + 636) < 41
    assert [evidence(1_041, ~hits, hits, rule=rule).suffices for rule in (1, 2)] == [False, True]


def test_picks_beyond_the_stop_tighten_the_bound():
    hits = np.arange(41 + 800) < 41
    assert evidence(1_041, ~hits, hits).upper_bound() == 42


def test_a_find_at_random_costs_less_than_under_the_first_rule():
    hits = (np.arange(800) < 40) | np.isin(np.arange(800), [200, 400, 600, 700, 750])
    first, paced = (evidence(1_040, np.arange(800) >= 40, hits, rule=rule) for rule in (1, 2))
    assert 0 < paced.still_to_pick() < first.still_to_pick() - 10


def test_fruitless_picks_by_the_model_prove_nothing():
    hits = np.arange(990) < 41
    found = evidence(1_000, np.zeros(990, bool), hits)
    assert not found.suffices
    assert found.upper_bound() == 51


def test_picks_after_an_unanswered_one_wait_for_it():
    hits = np.arange(900) < 41
    assert evidence(1_000, ~hits, hits, np.arange(900) == 890).suffices
    assert not evidence(1_000, ~hits, hits, np.arange(900) == 50).suffices


@given(st.integers(0, 10**6), st.sampled_from([0.5, 0.8, 0.95]), st.floats(0, 0.5))
def test_ruling_out_a_total_rules_out_all_above_it(seed, recall, rate):
    rng = np.random.default_rng(seed)
    found = evidence(200, rng.random(120) < 0.7, rng.random(120) < rate, recall=recall)
    totals = range(found.found + 1, found.most + 2)
    bound = found.upper_bound()
    assert [found.rules_out(total) for total in totals] == [total > bound for total in totals]


def test_random_picks_correct_a_bad_guess():
    hits = np.arange(1_000) % 10 == 0
    found = evidence(3_000, np.ones(1_000, bool), hits)
    assert 170 < found.likely_left(1, found.upper_bound() - found.found) < 220
