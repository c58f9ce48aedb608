import polars as pl
import pytest

import crywolf as cw
from crywolf.jobs.search import views
from tests.jobs.search.pools import messages
from tests.project.scenes import item_of, work

TEXTS, LABELS = messages(200, 60)
TRUTH = {f"i{n:03}": "spam" if label else "ok" for n, label in enumerate(LABELS)}
ITEMS = pl.DataFrame({"item": list(TRUTH), "text": list(map("{} {}".format, TRUTH, TEXTS))})


@pytest.fixture
def filled(tmp_path):
    with cw.Project.create(tmp_path / "p.db", classes=["spam", "ok"], positive="spam") as project:
        project.add_items(ITEMS)
        project.invite("ann")
        yield project


def sides(split, side):
    return set(split.items.filter(side=side)["item"])


def test_a_search_ends_off_the_test_side_and_is_no_sample(filled):
    split = filled.split(test=0.3)
    filled.add_scores(ITEMS.select("item", score=pl.int_range(200)))
    assert filled.search(keywords="refund") == "search-1"
    seen = work(filled, "ann", TRUTH.get)
    assert len(seen) == len(set(seen))
    assert not set(seen) & sides(split, "test")
    result = filled.results()[0]
    assert result.verdict == "met"
    assert set(result.items["item"]) == {i for i in sides(split, "train") if TRUTH[i] == "spam"}
    status = filled.status()
    assert (status.jobs[0].state, status.sample) == ("finished", 0)
    with pytest.raises(cw.CrywolfError):
        filled.threshold(precision=0.5)


def test_an_audit_reuses_no_label_of_a_search(filled):
    filled.add_scores(ITEMS.select("item", score=pl.int_range(200)))
    filled.search(budget=30)
    searched = work(filled, "ann", TRUTH.get)
    filled.audit(threshold=0, only_precision=True, budget=200)
    assert set(searched) <= set(work(filled, "ann", TRUTH.get))


def test_a_later_split_is_respected(filled):
    filled.search(keywords="refund")
    queued = {item_of(card) for card in filled.claim("ann", 20)}
    tested = sides(filled.split(test=0.4), "test")
    seen = work(filled, "ann", TRUTH.get)
    assert set(seen) & tested <= queued
    assert len(seen) == len(set(seen))
    result = filled.results()[0]
    assert (result.size, result.verdict) == (200 - len(tested), "met")
    assert not set(result.items["item"]) & tested


def test_skipped_items_come_back_once(filled):
    filled.search(keywords="refund")
    unsure = set([item for item, label in TRUTH.items() if label == "spam"][:8])

    def second_time_lucky(item):
        return unsure.remove(item) if item in unsure else TRUTH[item]

    work(filled, "ann", second_time_lucky)
    assert (filled.results()[0].verdict, filled.results()[0].found) == ("met", 60)


def test_it_ends_undecided_if_they_are_skipped_again(filled):
    filled.search(keywords="refund", recall=0.8)
    seen = work(filled, "ann", lambda item: None if item < "i080" else TRUTH[item])
    assert max(map(seen.count, seen)) == 2
    assert filled.results()[0].verdict == "undecided"


def test_features_are_built_once_though_another_process_looks(filled, monkeypatch):
    filled.search(keywords="refund")
    built, build = [], views.word_view
    monkeypatch.setattr(views, "word_view", lambda *given: built.append(1) or build(*given))
    with cw.Project.open(filled.location) as other:
        for _ in range(3):
            *cards, last = filled.claim("ann", 20)
            for card in cards:
                filled.answer("ann", card.task, TRUTH[item_of(card)])
            assert filled.refill()
            filled.answer("ann", last.task, TRUTH[item_of(last)])
            other.status()
    assert len(built) == 1


def test_earlier_labels_start_it_and_a_budget_can_grow(filled):
    past = [item for item, label in TRUTH.items() if label == "spam"][:3]
    filled.add_ratings(pl.DataFrame({"item": past, "rater": "old", "label": "spam"}))
    filled.search(budget=10)
    seen = work(filled, "ann", TRUTH.get)
    assert not set(seen) & set(past)
    assert [TRUTH[item] for item in seen].count("spam") >= 8
    filled.resume(add_budget=5)
    assert len(work(filled, "ann", TRUTH.get)) == 5


def test_two_raters_and_an_adjudicator(filled):
    filled.invite("bob")
    filled.search(keywords="refund", budget=10, overlap=2, adjudicator="cy")
    seen = work(filled, "ann", TRUTH.get)
    work(filled, "bob", lambda item: "ok")
    assert filled.results()[0].found == 0
    work(filled, "cy", TRUTH.get)
    assert filled.results()[0].found == [TRUTH[item] for item in seen].count("spam") > 0


def test_fields_and_stored_embeddings(filled):
    filled.add_items(ITEMS.with_columns(size=pl.Series(LABELS * 5.0)))
    filled.search(use=["text", "size"], embeddings=True, budget=100)
    work(filled, "ann", TRUTH.get)
    assert filled.results()[0].found == 60


def test_a_budget_of_any_size_can_grow(filled):
    filled.search(keywords="refund", budget=100_200)
    filled.resume(add_budget=50)
    assert filled.status().jobs[0].planned == 100_250


def test_one_raters_decisions_lead_to_a_search_and_a_teams_to_a_study(filled):
    filled.add_ratings({"item": ["i000", "i001"], "rater": ["bo", "bo"], "label": ["ok", "spam"]})
    assert filled.status().next_step.endswith("crywolf search")
    filled.add_ratings({"item": ["i002"], "rater": ["cy"], "label": ["ok"]})
    assert filled.status().next_step.endswith("crywolf study")
