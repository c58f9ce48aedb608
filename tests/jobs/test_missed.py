"""Every job that can count what a model misses says so in the same words."""

import pytest

from crywolf.results.missed import missed_in_words
from tests.jobs.cases import CASES, CORRECT, LABELS, NEW, OLD, STRONG, WEAK


def decided(name):
    CASES[name].finish(job := CASES[name].start())
    return job.decision()


def assert_told(result, missed, truth):
    assert missed.low <= truth <= missed.high
    opening = missed_in_words(missed, "")[0].removesuffix(".")
    assert any(sentence.startswith(opening) for sentence in result.sentences())


def spans_missed(model):
    correct = {(item, start, end) for item, spans in CORRECT.items() for start, end, _ in spans}
    return len(correct - set(model["item", "start", "end"].rows()))


@pytest.mark.parametrize(("side", "model"), [("a", OLD), ("b", NEW)])
def test_a_comparison(side, model):
    found, under = decided("comparison"), model["score"].to_numpy() < 0.5
    assert_told(found, getattr(found.missed, side), LABELS[under].sum())


def test_a_comparison_of_disagreements_alone_knows_only_the_difference():
    found = decided("comparison of groups")
    assert found.missed.a.reason
    assert found.missed.difference.value is not None
    assert "missed (" not in str(found)


def test_an_extraction():
    found = decided("extraction")
    assert_told(found, found.missed, spans_missed(STRONG))


def test_a_comparison_of_spans():
    found = decided("span comparison of all")
    assert_told(found, found.missed.a, spans_missed(WEAK))


def test_a_search():
    CASES["search"].step(search := CASES["search"].start())
    found = search.decision()
    assert_told(found, found.left, LABELS[: found.size].sum() - found.found)
