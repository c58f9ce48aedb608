import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw

FIRST_VERSION = """
{"format":"crywolf comparison", "version":1, "pool":"0555da95c0ba491c",
"settings":{"threshold":[80.0, 80.0], "by":"f1", "names":["A", "B"], "confidence":0.95, "seed":0,
"measure_all":false, "most_missed":null}, "classes":{"positive":["1"], "negative":["0"]},
"budget":400, "draws":[["192", 0, 0, "disagreement", false], ["288", 0, 0, "disagreement", false],
["242", 4, 0, "neither acts", false], ["88", 2, 0, "both act", false], ["5", 7, 0, "neither acts",
false], ["74", 3, 0, "neither acts", false]], "answers":{"192":{"":[true]}, "288":{"":[false]},
"242":{"":[true]}, "88":{"":[false]}, "5":{"":[true]}, "74":{"":[false]}}, "known":{},
"check":"3a3b9924a2113e7b"}
"""


@pytest.fixture(scope="module")
def pool():
    """Labels, a model's scores and a better model's."""
    rng = np.random.default_rng(0)
    labels, shared = rng.random(8000) < 0.05, rng.normal(size=8000)
    return labels, *(gap * labels + 0.8 * shared + 0.6 * rng.normal(size=8000) for gap in (2, 4))


def start(pool, **options):
    return cw.Comparison(*pool[1:], **({"threshold": (2, 2.3)} | options))


def finish(comparison, labels):
    while len(ids := comparison.ask(25)):
        comparison.tell(ids, labels[ids.astype(int)])
    return comparison


@pytest.mark.parametrize("by", ["accuracy", "precision", "recall", "f1"])
def test_the_better_model_is_named_on_either_side(pool, by):
    labels, a, b = pool
    result = finish(start(pool, by=by), labels).decision()
    assert (result.verdict, result.better) == ("met", "B")
    assert result.labels < 400
    swapped = cw.Comparison(b, a, threshold=(2.3, 2), by=by, names=("new", "old"))
    result = finish(swapped, labels).decision()
    assert (result.verdict, result.better) == ("not_met", "new")
    assert "than old" in str(result)


def test_accuracy_asks_only_about_disagreements_and_admits_what_is_unknown(pool):
    labels, a, b = pool
    comparison = finish(start(pool), labels)
    asked = [int(draw.item) for draw in comparison.draws]
    assert ((a >= 2) != (b >= 2.3))[asked].all()
    result = comparison.estimate()
    assert result.accuracy.difference.low > 0
    assert "where the models agree" in result.recall.difference.reason
    assert result.precision.a.value is None


def test_a_pool_smaller_than_the_budget_gives_its_exact_figures():
    labels = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
    a, b = [1, 1, 0, 0, 1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0, 0, 0]
    result = finish(cw.Comparison(a, b, measure_all=True), labels).estimate()
    assert result.labels == 10
    assert result.better is None
    for name, values in {
        "accuracy": (0.6, 0.8),
        "f1": (0.5, 0.75),
        "false_alarms": (200, 100),
    }.items():
        pair = getattr(result, name)
        assert (pair.a.value, pair.b.value) == pytest.approx(values)
        assert pair.difference.low < 0 < pair.difference.high


def test_identical_models_need_no_labels():
    comparison = cw.Comparison([0, 1, 1], [0, 1, 1], by="f1")
    assert not len(comparison.ask())
    assert "same call" in str(comparison.decision())
    assert not comparison.advice().go_on


@pytest.mark.parametrize("withheld", ["skipped", "late"])
def test_withheld_answers_never_make_a_winner(withheld):
    b = np.arange(600) % 2 == 0
    comparison = cw.Comparison(~b, b)
    ids = comparison.ask(300)
    for_b = ids[ids % 4 < 2]
    comparison.tell(for_b, b[for_b])
    if withheld == "skipped":
        comparison.tell(ids[ids % 4 >= 2], [None] * (300 - len(for_b)))
    result = comparison.decision()
    assert result.better is None
    assert result.accuracy.difference.low < 0


def test_corrections_and_late_answers_end_where_prompt_ones_do(pool):
    labels, prompt, late = pool[0], start(pool), start(pool)
    ids = prompt.ask(60)
    prompt.tell(ids, labels[ids])
    late.tell(late.ask(60), ~labels[ids])
    assert late.decision().better == "A"
    late.retract(ids[:30])
    assert list(late.pending) == list(ids[:30])
    late.tell(ids[::-1], labels[ids[::-1]])
    assert late.decision() == prompt.decision()


def test_it_resumes_exactly_from_rows_in_another_order(pool, tmp_path):
    labels, a, b = pool
    names = np.where(labels, "spam", "ok")
    table = pl.DataFrame({"id": np.arange(len(a)), "old": a, "new": b})
    options = {"names": ("old", "new"), "positive": "spam", "measure_all": True, "budget": 90}
    first = cw.Comparison(table, threshold=2, **options)
    ids = first.ask(40)[5:]
    first.tell(ids, names[ids.astype(int)], rater="r1")
    first.add_budget(10)
    first.save(tmp_path / "state.json")
    second = cw.Comparison.load(tmp_path / "state.json", table.reverse())
    assert finish(second, names).to_dict() == finish(first, names).to_dict()
    assert second.decision() == first.decision()
    with pytest.raises(cw.CrywolfError, match="not the items"):
        cw.Comparison.load(first.to_dict(), table.with_columns(old=b))


def test_a_state_from_the_first_version_still_opens():
    a, b = np.arange(300) % 97, np.arange(300) % 89
    comparison = cw.Comparison.load(json.loads(FIRST_VERSION), a, b)
    assert comparison.decision().labels == 6


def test_labels_pass_between_audits_and_comparisons(pool):
    labels, a, b = pool
    audit = finish(cw.Audit(a, threshold=2, budget=200), labels)
    fresh, reusing = finish(start(pool), labels), finish(start(pool, known=audit), labels)
    assert reusing.decision().better == "B"
    assert reusing.decision().reused > 10
    assert not len(start(pool, known=fresh).ask())
    later = finish(cw.Audit(b, threshold=2.3, budget=100, known=fresh.labels()), labels)
    assert any(draw.reused for draw in later.draws)


def test_a_tie_is_given_up_until_the_budget_grows():
    b, labels = np.arange(20_000) % 2 == 0, np.arange(20_000) % 4 < 2
    comparison = finish(cw.Comparison(~b, b, budget=300, seed=1), labels)
    assert comparison.decision().better is None
    advice = comparison.advice(price=2)
    assert not advice.go_on
    assert advice.cost_of_rest == 2 * advice.labels_left > 0
    comparison.add_budget(10_000)
    assert len(comparison.ask())


def test_it_says_how_to_get_the_measures_that_were_not_asked_for(pool):
    assert "measure_all=True" in finish(start(pool), pool[0]).decision().notes[-1]


def test_an_assumption_narrows_recall_unless_the_labels_contradict_it(pool):
    def result(most):
        return finish(start(pool, measure_all=True, most_missed=most), pool[0]).estimate()

    free, bounded, wrong = result(None), result(0.008), result(1e-6)
    assert bounded.recall.b.low > free.recall.b.low
    assert wrong.recall == free.recall
    assert "set aside" in str(wrong)


def test_bad_answers_leave_it_as_it_was(pool):
    comparison = start(pool)
    ids = comparison.ask(2)
    before = comparison.to_dict()
    for items, labels in [([ids[0], -5], [1, 1]), (ids, [1, "maybe"]), (ids, [1])]:
        with pytest.raises(cw.CrywolfError):
            comparison.tell(items, labels)
    assert comparison.to_dict() == before


@pytest.mark.parametrize(
    ("a", "b", "options", "words"),
    [
        ([0.2, 0.9], [0, 1], {}, "no threshold"),
        ([0, 1], [0, 1, 1], {}, "2 scores and B has 3"),
        ({"x": 1, "y": 0}, {"x": 1, "z": 0}, {}, "Only one of the two"),
        ([0, np.nan], [0, 1], {}, "no score"),
        ([0, 1], [0, 1], {"by": "auc"}, "Choose one"),
        ([0, 0], [0, 1], {"by": "precision"}, "no precision"),
        ([0, 1], [0, 1], {"threshold": (1, 2, 3)}, "3 thresholds"),
        ([0, 1], [0, 1], {"names": "AB"}, "Give two"),
    ],
)
def test_bad_input_names_the_fix(a, b, options, words):
    with pytest.raises(cw.CrywolfError, match=words):
        cw.Comparison(a, b, **options)


def test_two_prompts_in_one_long_table():
    answers = ["spam", "ok", "spam", "spam", "ok"]
    table = {"item": list("xyyxz"), "model": list("AABBB"), "prediction": answers}
    comparison = cw.Comparison(table, positive="spam", missing="drop")
    assert list(comparison.ask()) == ["y"]
    assert "1 with one model only" in str(comparison.decision())


def test_it_charts_and_reports_before_and_after_labels(pool):
    comparison = start(pool, measure_all=True, names=("<old>", "new"))
    assert comparison.decision().chart().to_dict()
    result = finish(comparison, pool[0]).decision()
    json.dumps(result.to_dict(), allow_nan=False)
    assert "&lt;old&gt;" in cw.report_html(result)
