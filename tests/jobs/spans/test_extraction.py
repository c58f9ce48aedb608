import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import crywolf as cw
from crywolf.jobs.spans.job import overlapping, tally

TEXTS = {"a": "🐺 wolf and bear", "b": "a fox here", "c": "an owl", "d": "nothing"}
PREDICTED = pl.DataFrame(
    [
        ("a", 2, 6, "W", 0.9),
        ("a", 11, 14, "B", 0.8),
        ("b", 2, 5, "dog", 0.7),
        ("d", 0, 2, "N", 0.1),
    ],
    schema=["item", "start", "end", "link", "score"],
    orient="row",
)
CORRECT = {"a": [(2, 6, "W"), (11, 15, "B")], "b": [(2, 5, "F")], "c": [(3, 6, "O")], "d": []}
ROWS = [
    {"item": item, "start": start, "end": end, "link": link}
    for item, spans in CORRECT.items()
    for start, end, link in spans
]
SPANS = st.lists(st.builds(lambda a, n: cw.Span(a, a + n), st.integers(0, 15), st.integers(1, 9)))
FIRST_VERSION = """
{"format":"crywolf extraction", "version":1, "pool":"b2191e53d0d5a9de",
"settings":{"stage":"span_exact", "threshold":null, "confidence":0.95, "budget":400, "seed":0,
"only_precision":false}, "heuristics":[], "repairs":{}, "budget":400, "draws":[["i54", 0, 0,
"predicted spans", false], ["i1", 17, 0, "no predicted span", false], ["i171", 1, 0,
"predicted spans", false], ["i231", 1, 0, "predicted spans", false], ["i8", 16, 0,
"no predicted span", false], ["i60", 0, 0, "predicted spans", false]], "answers":{}, "known":{},
"check":"979134acbde26afc"}
"""


def asked(predicted=PREDICTED, **options):
    extraction = cw.Extraction(predicted, TEXTS, **options)
    extraction.ask()
    return extraction


def answered(**options):
    extraction = asked(**options)
    extraction.tell({item: CORRECT[item] for item in extraction.pending})
    return extraction


@given(SPANS, SPANS)
def test_overlaps_are_a_largest_one_to_one_matching(ones, others):
    meets = [[a.start < b.end and b.start < a.end for b in others] for a in ones]
    meets = np.array(meets).reshape(len(ones), len(others))
    assert overlapping(ones, others) == meets[linear_sum_assignment(meets, maximize=True)].sum()


def test_one_long_span_finds_only_one_and_neighbours_do_not_overlap():
    assert tally([cw.Span(0, 20)], [cw.Span(0, 4), cw.Span(5, 9)]).span_overlap == 1
    assert tally([cw.Span(0, 4)], [cw.Span(4, 9)]).span_overlap == 0


def test_each_stage_by_hand():
    result = answered(threshold=0.7).estimate()
    expected = {
        "item": (1, 2 / 3),
        "span_overlap": (1, 3 / 4),
        "span_exact": (2 / 3, 2 / 4),
        "link_overlap": (2 / 3, 2 / 4),
        "link_exact": (1 / 3, 1 / 4),
    }
    for name, values in expected.items():
        stage = getattr(result, name)
        assert (stage.precision.value, stage.recall.value) == pytest.approx(values)
        assert stage.precision.low < 0.5
    assert result.link_accuracy.value == pytest.approx(2 / 3)
    assert answered().estimate().item.precision.value == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "arguments",
    [
        (list(CORRECT), list(CORRECT.values())),
        (list(CORRECT), ROWS),
        (list(CORRECT), pl.DataFrame(ROWS).to_pandas()),
        ([*ROWS, {"item": "d"}],),
    ],
)
def test_answers_in_any_shape(arguments):
    extraction = asked()
    extraction.tell(*arguments)
    assert extraction.labels() == answered().labels()


def test_a_browsers_offsets_are_repaired_and_counted():
    extraction = asked()
    extraction.tell("a", [{"start": 3, "end": 7, "text": "wolf"}])
    assert extraction.labels() == {"a": (cw.Span(2, 6),)}
    assert extraction.estimate().repairs == {"UTF-16 offsets": 1}
    assert extraction.predicted(["c", "b"]) == [(), (cw.Span(2, 5, "dog"),)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((["a", "b"], [[], [(2, 50)]]), "item 'b'.*does not fit"),
        ((["a", "z"], [[], []]), "no item 'z'"),
        ((["a", "c"], [[], []]), "did not ask"),
        ((["a", "b"], [[]]), "do not each have"),
        ((["a"], [(2, 6)]), "no list of spans"),
        ((["a"], ROWS), "not among the ids"),
        ((["a"], [[{"from": 1}]]), "no start column"),
    ],
)
def test_bad_answers_leave_it_as_it_was(arguments, words):
    extraction = asked(only_precision=True)
    before = extraction.to_dict()
    with pytest.raises(cw.CrywolfError, match=words):
        extraction.tell(*arguments)
    assert extraction.to_dict() == before


def test_what_was_not_sampled_or_marked_is_undefined():
    assert asked().estimate().item.precision.value is None
    result = answered(only_precision=True).estimate()
    assert result.span_exact.precision.value == 0.5
    assert result.span_exact.recall.value is None
    unlinked = asked()
    unlinked.tell({item: [span[:2] for span in spans] for item, spans in CORRECT.items()})
    assert "no marked span has a link" in unlinked.estimate().link_exact.precision.reason
    silent = answered(predicted=PREDICTED.clear()).estimate()
    assert (silent.item.precision.value, silent.item.recall.value) == (None, 0)


def many(size=300):
    texts = {f"i{n}": "wolf shop" if n % 50 == 1 else "wolf" for n in range(size)}
    rows = [{"item": f"i{n}", "start": 0, "end": 4, "score": n} for n in range(0, size, 3)]
    return rows, texts


def test_skips_widen_the_interval_both_ways():
    extraction = cw.Extraction(*many(), budget=20, only_precision=True)
    ids = extraction.ask()
    extraction.tell(ids, [[(0, 4)]] * 20)
    assert extraction.estimate().span_exact.precision.low == pytest.approx(0.83, abs=0.02)
    extraction.tell(ids[:10], [None] * 10)
    precision = extraction.estimate().span_exact.precision
    assert precision.value == 1
    assert precision.low < 0.35


def test_it_resumes_exactly_and_refuses_other_texts(tmp_path):
    rows, texts = many()
    likely = {"shop": re.compile("shop")}
    first = cw.Extraction(rows, texts, budget=90, likely=likely)
    ids = first.ask(40)
    assert sum("shop" in texts[item] for item in ids) >= 4
    first.tell(ids[3:], [None, [], *[[(0, 4, "W")]] * 35])
    first.add_budget(100)
    first.save(tmp_path / "state.json")
    backwards = dict(reversed(texts.items()))
    second = cw.Extraction.load(tmp_path / "state.json", rows[::-1], backwards, likely=likely)
    assert second.estimate() == first.estimate()
    assert list(second.ask(500)) == list(first.ask(500))
    with pytest.raises(cw.CrywolfError, match="not the items"):
        cw.Extraction.load(first.to_dict(), rows, texts | {"i0": "a wolf"}, likely=likely)


def test_a_state_from_the_first_version_still_opens():
    assert len(cw.Extraction.load(json.loads(FIRST_VERSION), *many()).pending) == 6


def test_answers_are_reused_only_for_unchanged_texts():
    again = cw.Extraction(PREDICTED, TEXTS | {"c": "the owl"}, known=answered())
    assert list(again.ask()) == ["c"]
    assert list(cw.Extraction(PREDICTED, TEXTS, known=ROWS).ask()) == ["d"]


def test_the_three_kinds_of_audit_have_the_same_methods():
    shared = "ask tell retract add_budget budget pending draws decision estimate advice to_dict"
    for kind in (cw.Audit, cw.Comparison, cw.Extraction):
        assert {*shared.split(), "save", "load"} <= set(dir(kind))


def test_it_charts_reports_and_advises():
    result = answered().decision()
    json.dumps(result.to_dict(), allow_nan=False)
    assert "Exact, link right" in cw.report_html(result)
    extraction = cw.Extraction(*many(), budget=30)
    extraction.tell(extraction.ask(), [[]] * 30)
    assert extraction.advice(price=2).cost == 180


def test_a_pool_that_is_corrected_whole_has_an_exact_count_of_misses():
    extraction = asked()
    extraction.tell(list(CORRECT), list(CORRECT.values()))
    assert extraction.result().missed == cw.Estimate(2, 2, 2)
    assert "Exactly 2 missed" in str(extraction.result())
