from crywolf.results import Estimate
from crywolf.results.missed import Modelled, missed_in_words


def test_large_counts_have_commas_and_the_interval_is_rounded_outward():
    said = missed_in_words(Estimate.of(1234.4, 999.9, 20_000.1), "spans")
    assert said == ["About 1,234 missed (999 to 20,001): spans."]


def test_a_count_that_is_known_is_not_hedged():
    assert missed_in_words(Estimate.of(7, 7, 7), "spans") == ["Exactly 7 missed: spans."]


def test_nothing_is_said_of_what_is_unknown():
    unknown = Modelled.undefined("there are no labels")
    assert missed_in_words(unknown.missed, "spans") == unknown.sentences() == unknown.rows() == []
