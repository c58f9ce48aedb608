import json

import pytest

from crywolf import CrywolfError
from crywolf.data.ratings import match, read_ratings
from crywolf.data.scores.reading import read_labelled, read_scores
from tests.data.models import read_models

from .test_label_studio import choice, task
from .test_prodigy import line


def predicted(number, label, **models):
    predictions = [
        {"model_version": name, "score": score, "result": [choice(said)]}
        for name, (said, score) in models.items()
    ]
    return task(choice(label), number=number) | {"predictions": predictions}


TASKS = [
    predicted(1, "spam", a=("spam", 0.7), b=("spam", 0.6)),
    predicted(2, "ok", a=("ok", 0.9), b=("ok", 0.2)),
]


def test_label_studio_predictions_meet_its_ratings(saved):
    path = saved(json.dumps(TASKS))
    scores, ratings = match(read_scores(path, positive="spam", model="a"), read_ratings(path))
    assert ratings.items.to_list() == ["t1", "t2"]
    assert scores.values == pytest.approx([0.7, 0.1])
    base, named = read_models(path, positive="spam")
    assert (base.is_positive.tolist(), named["b"].tolist()) == ([True, False], [0.6, 0.2])


def test_a_score_may_be_on_the_result(saved):
    tasks = [task() | {"predictions": [{"result": [choice("spam") | {"score": 0.8}]}]}]
    assert read_scores(saved(json.dumps(tasks)), positive="spam").values.tolist() == [0.8]


@pytest.mark.parametrize(
    ("tasks", "options", "message"),
    [
        (TASKS, {"positive": "spam"}, "several models: 'a', 'b'"),
        (TASKS, {"model": "a"}, "not evident which is the positive"),
        (TASKS, {"model": "a", "positive": "spma"}, "'spma' is not among"),
        ([task(choice("ok"))], {}, "no model's predictions"),
        ([*TASKS, task(number=3)], {"positive": "spam", "model": "a"}, "item 't3' has no score"),
    ],
)
def test_what_is_missing_is_named(saved, tasks, options, message):
    with pytest.raises(CrywolfError, match=message):
        read_scores(saved(json.dumps(tasks)), **options)


def test_raters_who_disagree_give_no_label(saved):
    again = predicted(1, "ok", a=("spam", 0.7))
    again["annotations"][0] |= {"id": 9, "completed_by": 6}
    with pytest.raises(CrywolfError, match="disagree on 1 of its items"):
        read_labelled(saved(json.dumps([*TASKS, again])), positive="spam", model="a")


@pytest.mark.parametrize("form", ["flat", "nested"])
def test_argilla_suggestions(data, form):
    path = data / "formats" / f"argilla_{form}.generated.json"
    scores = read_scores(path, positive="spam", missing="drop")
    assert scores.items.to_list() == ["c1", "c2"]
    assert scores.values == pytest.approx([0.93, 0.12])
    assert scores.account.left_out == {"with no score": 1}


def test_prodigy_scores_a_yes(saved):
    highlight = {"spans": [{"start": 0, "end": 1}], "_view_id": "classification"}
    lines = [
        line("a", label="SPAM", score=0.9, meta={"score": 0.9}),
        line("b", "reject", label="SPAM", meta={"score": 0.2}),
        line("c", label="SPAM", meta={"score": 0.5, "pattern": 3}, **highlight),
        line("c", label="SPAM", _annotator_id="bo"),
    ]
    path = saved("\n".join(map(json.dumps, lines)))
    read = read_labelled(path, missing="drop")
    assert (read.values.tolist(), read.is_positive.tolist()) == ([0.9, 0.2], [True, False])
    assert read.account.left_out == {"with no score": 1}
    assert read_scores(path, positive="no", missing="drop").values == pytest.approx([0.1, 0.8])


def test_prodigy_scores_each_option(saved):
    def corrected(text, spam):
        options = [{"id": "spam", "meta": f"{spam:.2f}"}, {"id": "ok", "meta": f"{1 - spam:.2f}"}]
        return line(text, options=options, accept=["spam"])

    path = saved(json.dumps([corrected("a", 0.9), corrected("b", 0.3)]))
    for options in ({"positive": "spam"}, {"columns": {"label": "choice=spam"}}):
        assert read_scores(path, **options).values == pytest.approx([0.9, 0.3])
    assert read_ratings(path).account.remarks["begun from a model's prediction"] == 2


def test_a_named_score_is_read_from_the_tasks(saved):
    path = saved(json.dumps([task(data={"post_id": "p", "risk": 0.4})]))
    scores = read_scores(path, columns={"score": "data.risk"})
    assert (scores.items.to_list(), scores.values.tolist()) == (["p"], [0.4])
