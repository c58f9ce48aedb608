"""Goals on spans, and one model's spans against another's."""

import numpy as np
import pytest

import crywolf as cw
from crywolf.jobs.spans.comparison import SpanComparison

TEXTS = {str(n): "Dune and Ubik, or Emma" for n in range(300)}
DUNE, UBIK, EMMA = (0, 4, "dune"), (9, 13, "ubik"), (18, 22, "emma")


def spans(*marks, every=1):
    names = ("item", "start", "end", "link")
    return [dict(zip(names, (n, *m), strict=True)) for n in range(0, 300, every) for m in marks]


def finished(asking):
    while len(ids := asking.ask(50)):
        asking.tell(ids, [[DUNE, UBIK]] * len(ids))
    return asking


@pytest.mark.parametrize(
    ("marks", "options", "verdict"),
    [
        ([DUNE], {"precision": 0.8}, "met"),
        ([DUNE], {"precision": 0.8, "recall": 0.8}, "not_met"),
        ([(0, 5, "dune")], {"precision": 0.8}, "not_met"),
        ([(0, 5, "dune")], {"precision": 0.8, "stage": "span_overlap"}, "met"),
        ([(0, 4, "other")], {"precision": 0.8, "stage": "link_exact"}, "not_met"),
    ],
)
def test_an_extraction_stops_at_its_verdict(marks, options, verdict):
    extraction = finished(cw.Extraction(spans(*marks), TEXTS, **options))
    found = extraction.decision()
    assert (found.verdict, found.labels, extraction.advice().go_on) == (verdict, 50, False)
    assert cw.Extraction.load(extraction.to_dict(), spans(*marks), TEXTS).decision() == found


def test_an_undecided_goal_says_how_many_labels_would_settle_it():
    extraction = finished(cw.Extraction(spans(DUNE), TEXTS, precision=0.9, budget=25))
    assert extraction.decision().verdict == "undecided"
    extraction.add_budget(extraction.advice().labels_needed)
    assert finished(extraction).decision().verdict == "met"


def test_skips_count_against_a_goal():
    extraction = cw.Extraction(spans(DUNE), TEXTS, precision=0.8)
    ids = extraction.ask(100)
    extraction.tell(ids, [None if n % 4 == 0 else [DUNE] for n in range(100)])
    assert extraction.decision().verdict == "undecided"


def test_threads_are_found_from_a_parent_column():
    items = {"item": list(TEXTS), "text": list(TEXTS.values())}
    parents = [None if n < 3 else str(n - 3) for n in range(300)]
    for more, verdict in (({}, "met"), ({"parent": parents}, "undecided")):
        extraction = cw.Extraction(spans(DUNE), items | more, precision=0.8, budget=100)
        assert finished(extraction).decision().verdict == verdict


@pytest.mark.parametrize(
    ("by", "better"), [("accuracy", "A"), ("precision", "A"), ("recall", "B"), ("f1", "B")]
)
def test_each_measure_names_its_own_better_model(by, better):
    a, b = spans(DUNE), [*spans(DUNE, UBIK, EMMA), *spans((14, 17, "or"), every=2)]
    found = finished(SpanComparison(a, b, TEXTS, by=by, measure_all=True)).decision()
    assert (found.errors.a.value, found.errors.b.value) == pytest.approx((1000, 1500))
    assert (found.f1.a.value, found.f1.b.value) == pytest.approx((2 / 3, 4 / 5.5))
    assert found.better == better
    assert found.chart().to_dict()


def test_a_comparison_asks_only_where_the_models_differ_and_shows_either():
    a, b = spans(DUNE), [*spans(DUNE), *spans(UBIK, every=3)]
    comparison = SpanComparison(a, b, TEXTS)
    ids = comparison.ask(300)
    assert sorted(map(int, ids)) == list(range(0, 300, 3))
    assert 35 < np.sum([len(marks) == 2 for marks in comparison.predicted(ids)]) < 65
    comparison.tell(ids, [[DUNE, UBIK]] * len(ids))
    assert comparison.decision().f1.a.value is None
    again = SpanComparison.load(comparison.to_dict(), a[::-1], b[::-1], TEXTS)
    assert again.decision() == comparison.decision()
    with pytest.raises(cw.CrywolfError, match="not the items"):
        SpanComparison.load(comparison.to_dict(), b, a, TEXTS)
    reusing = SpanComparison(a, b, TEXTS, known=comparison)
    assert (len(reusing.ask()), reusing.decision().better) == (0, "B")


def test_links_count_only_at_a_link_stage():
    a, b = spans(DUNE), spans((0, 4, "other"))
    assert "same call" in str(finished(SpanComparison(a, b, TEXTS)).decision())
    assert finished(SpanComparison(a, b, TEXTS, stage="link_exact")).decision().better == "A"


def test_a_model_with_no_spans_can_be_compared():
    assert finished(SpanComparison([], spans(DUNE), TEXTS)).decision().better == "B"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stage": "nearly"}, "no stage"),
        ({"stage": "link_exact"}, "gives none"),
        ({"recall": 0.8, "only_precision": True}, "never looks"),
    ],
)
def test_a_question_with_no_answer_is_refused(options, words):
    with pytest.raises(cw.CrywolfError, match=words):
        cw.Extraction(spans((0, 4, None)), TEXTS, **options)


def test_recall_allows_for_a_text_as_full_as_any_that_is_predicted():
    texts = dict.fromkeys(map(str, range(2000)), TEXTS["0"])
    full = [{"item": 0, "start": n, "end": n + 1, "link": None} for n in range(12)]

    def result(predictions, first):
        extraction = cw.Extraction(predictions, texts, budget=200)
        ids = extraction.ask(200).tolist()
        marks = {str(n): [DUNE] for n in range(300)} | {"0": first}
        extraction.tell(ids, [marks.get(item, []) for item in ids])
        return extraction.estimate()

    plain, wild = result(spans(DUNE), [DUNE]), result(spans(DUNE) + full, [DUNE])
    listed = result(spans(DUNE) + full, [DUNE, *((n, n + 1) for n in range(12))])
    assert "at most 2 spans can be missed in a text of up to 22 characters" in plain.notes[0]
    assert "at most 2 spans can" in wild.notes[0]
    assert "at most 20 spans can" in listed.notes[0]
    assert listed.span_exact.recall.low < plain.span_exact.recall.low / 2
    assert listed.item.recall.low == pytest.approx(plain.item.recall.low, abs=0.03)


def test_texts_that_look_like_lists_are_drawn_first():
    lists = {f"list {n}": "Dune\nUbik\nEmma\nKim" for n in range(4)}
    extraction = cw.Extraction(spans(DUNE, every=3), TEXTS | lists, budget=40)
    assert set(lists) <= set(extraction.ask(40))


def test_the_assumption_is_stated_only_where_recall_is():
    a, b = spans(DUNE), [*spans(DUNE), *spans(UBIK, every=3)]
    assert "at most 3 spans" in str(finished(SpanComparison(a, b, TEXTS, by="f1")).decision())
    assert "assume" not in str(finished(SpanComparison(a, b, TEXTS)).decision())
