import copy
import json

import pytest

from crywolf import CrywolfError
from crywolf.tables.exports import read_export

SEVERAL = "labelstudio_export_multirater.synthetic.json"


def choice(*names, question="verdict"):
    return {"from_name": question, "type": "choices", "value": {"choices": list(names)}}


def span(start, end, text):
    value = {"start": start, "end": end, "text": text, "labels": ["ANIMAL"]}
    return {"from_name": "span", "type": "labels", "value": value}


def task(*results, number=1, data=None, **more):
    annotation = {"id": number, "completed_by": 5, "result": list(results), **more}
    return {"id": 900 + number, "data": data or {"text": f"t{number}"}, "annotations": [annotation]}


def test_raters_skips_and_repeats(example, said):
    export = example(SEVERAL)
    assert (export.tool, export.question) == ("Label Studio", "verdict")
    assert said(export) == [
        ("Buy followers now", "1", "spam"),
        ("Buy followers now", "2", "spam"),
        ("Buy followers now", "3", None),
        ("Nice photo", "1", "spam"),
        ("Nice photo", "1", "ok"),
        ("Nice photo", "2", "ok"),
    ]
    assert export.account.left_out == {
        "cancelled": 1,
        "to another question": 1,
        "not yet labelled": 1,
    }


def test_the_enterprise_shape(example):
    [rating] = example("labelstudio_export_choices.json").ratings.to_dicts()
    assert (rating["rater"], rating["label"]) == ("rater1@example.com", "Positive")
    assert (rating["seconds"], str(rating["time"])[:19]) == (1.849, "2024-05-15 12:09:16")


def test_boxes_are_no_labels(example):
    account = example("labelstudio_export_cancelled.json").account
    assert account.left_out == {"cancelled": 1, "with no label": 2}


@pytest.mark.parametrize(
    ("who", "rater"), [(7, "7"), ({"id": 7}, "7"), ({"email": "a@b.c"}, "a@b.c"), (None, "unnamed")]
)
def test_every_shape_of_rater(read, who, rater):
    assert read([task(choice("ok"), completed_by=who)]).ratings["rater"].to_list() == [rater]


def test_a_cancelled_result_is_a_skip(read):
    export = read([task(choice("spam"), was_cancelled=True)])
    assert export.ratings.select("label", "skipped").rows() == [(None, True)]


def test_drafts_rejections_and_ground_truth_are_no_ratings(read):
    tasks = [
        task(choice("ok"), number=1, last_action="rejected"),
        task(choice("spam"), number=2, ground_truth=True),
        task(choice("ok"), number=3) | {"drafts": [{"result": [choice("spam")]}]},
    ]
    export = read(tasks)
    assert export.account.left_out == {"rejected in review": 1, "taken as gold": 1, "in draft": 1}
    assert export.gold["label"].to_list() == ["spam"]
    assert export.withdrawn == (read([task(choice("ok"))]).ratings["key"][0],)


def test_conflicting_gold_is_dropped(read):
    same = {"data": {"text": "a"}}
    truths = [task(choice(c), number=n, ground_truth=True, **same) for n, c in enumerate("xy")]
    export = read([*truths, task(choice("x"), number=3, **same)])
    assert export.gold.is_empty()
    assert "conflict" in str(export.account)


def test_task_ids_are_not_item_ids_unless_named(read):
    tasks = [task(choice("ok"))]
    export = read(tasks)
    assert not export.own_ids
    assert export.items["item"][0] == read([tasks[0] | {"id": 3}]).items["item"][0] != "901"
    assert read(tasks, columns={"item": "id"}).items["item"].to_list() == ["901"]
    own = read([task(choice("ok"), data={"id": "007", "text": "a", "group": "g"})])
    assert own.own_ids
    assert own.items.rows() == [("007", "a", "g")]


def test_doubtful_ids_are_refused(read):
    two = [task(choice("ok"), data={"post_id": 1, "uid": 2, "text": "a"})]
    with pytest.raises(CrywolfError, match=r"'post_id', 'uid'.*--column item=NAME"):
        read(two)
    assert read(two, columns={"item": "data.uid"}).items["item"].to_list() == ["2"]
    shared = [task(choice("ok"), number=n, data={"post_id": 1, "text": str(n)}) for n in (1, 2)]
    with pytest.raises(CrywolfError, match="record 2 gives the id '1' to a second"):
        read(shared)
    assert read(shared, columns={"item": ""}).items.height == 2


def test_a_changed_answer_keeps_its_key(read):
    before = [task(choice("ok"))]
    after = copy.deepcopy(before)
    after[0]["annotations"][0] |= {"result": [choice("spam")], "completed_by": {"email": "a@b.c"}}
    assert read(before).ratings["key"].equals(read(after, "other.json").ratings["key"])
    joined = read(before + after)
    assert joined.ratings["label"].to_list() == ["spam"]
    assert joined.account.left_out == {"repeated": 1}


def test_several_questions_need_a_choice(read):
    note = {"from_name": "why", "type": "textarea", "value": {"text": ["odd"]}}
    stars = {"from_name": "stars", "type": "rating", "value": {"rating": 4}}
    tasks = [task(choice("ok"), stars, note)]
    with pytest.raises(CrywolfError, match=r"'verdict', 'stars'.*--column label=NAME"):
        read(tasks)
    with pytest.raises(CrywolfError, match="no answers to 'tone'"):
        read(tasks, columns={"label": "tone"})
    chosen = read(tasks, columns={"label": "Stars"})
    assert chosen.ratings.select("label", "note").rows() == [("4", "odd")]


def test_several_classes_are_read_one_at_a_time(read):
    picks = [("a", "b"), ("b", "c"), ("a",), ()]
    tasks = [task(choice(*names), number=n) for n, names in enumerate(picks)]
    with pytest.raises(CrywolfError, match="'verdict=a'"):
        read(tasks)
    labels = read(tasks, columns={"label": "verdict=a"}).ratings["label"]
    assert labels.to_list() == ["yes", "no", "yes", "no"]
    with pytest.raises(CrywolfError, match="Nobody"):
        read(tasks, columns={"label": "verdict=z"})
    assert read(tasks[1:3]).account.left_out == {"with several labels": 1}


@pytest.mark.parametrize(
    ("text", "given", "stored", "remark"),
    [
        ("🐺 wolf here", (3, 7), (2, 6), {"with UTF-16 offsets repaired": 1}),
        ("🐺 wolf here", (2, 6), (2, 6), {}),
        ("a\r\nwolf", (2, 6), (3, 7), {"with shifted line ends repaired": 1}),
    ],
)
def test_spans_are_placed_by_their_quote(read, text, given, stored, remark):
    export = read([task(span(*given, "wolf"), data={"text": text})])
    assert export.ratings["spans"].to_list() == [
        [{"start": stored[0], "end": stored[1], "label": "ANIMAL"}]
    ]
    assert (export.account.remarks, export.items["text"][0]) == (remark, text)


def test_no_spans_is_an_answer_and_a_misplaced_span_is_none(read):
    export = read([task(number=1), task(span(0, 2, "zz"), number=2)])
    assert export.ratings["spans"].to_list() == [[]]
    assert export.account.left_out == {"with a span that has no certain place in the text": 1}


def test_predicted_spans(example):
    predictions = example("labelstudio_import_spans.json").predictions
    assert predictions["model"].to_list() == ["one", "two"]
    assert predictions["spans"].list.len().to_list() == [4, 5]


@pytest.mark.parametrize(
    ("given", "scores"),
    [
        ([("spam", 0.7), ("ok", 0.9)], [0.7, 0.1]),  # Only confidence in the class fits.
        ([("spam", 0.7), ("ok", 0.2)], [0.7, 0.2]),  # Only the chance of spam fits.
        ([("spam", 0.93), ("ok", 0.88)], [0.93, 0]),  # Both fit, and agree on the first.
        ([("spam", 0.2), ("ok", 0.7)], [0.8, 0.3]),  # Only the chance of ok fits.
        ([("spam", 0.3), ("ok", 0.9), ("ok", 0.1)], [0.3, 0, 0]),
        ([("spam", 0.7), ("ok", 0.9), ("other", 0.8)], [0.7, 0, 0]),
        ([("spam", 0.7)], [0.7]),
        ([("spam", None), ("ok", None)], [1, 0]),
        ([("spam", -3), ("ok", -1)], [1, 0]),
    ],
)
def test_scores_hold_whatever_the_numbers_mean(read, given, scores):
    tasks = [
        task(choice("ok"), number=n) | {"predictions": [{"score": s, "result": [choice(label)]}]}
        for n, (label, s) in enumerate(given)
    ]
    assert read(tasks).scores("Spam")["score"].to_list() == pytest.approx(scores)


CSV = """\
"annotation_id","annotator","created_at","id","lead_time","text","updated_at","verdict"
11,"1","2024-05-15T12:00:01Z",1,3.5,"Buy now","2024-05-15T12:00:01Z","spam"
12,"2","2024-05-15T12:00:02Z",1,2.5,"Buy now","2024-05-15T12:00:02Z","ok"
"","","",2,"","Hello","",""
"""


def row(number, **cells):
    return {"id": number, "annotator": 1, "annotation_id": number, "lead_time": 1.0, **cells}


def test_the_three_forms_give_the_same_keys(read, said):
    flat = read(CSV, "export.csv")
    assert said(flat) == [("Buy now", "1", "spam"), ("Buy now", "2", "ok")]
    assert flat.account.left_out == {"not yet labelled": 1}
    assert not flat.own_ids
    full = read([task(choice("spam"), number=11, data={"text": "Buy now"})])
    least = read([row(11, text="Buy now", verdict="spam")])
    assert full.ratings["key"][0] == least.ratings["key"][0] == flat.ratings["key"][0]


def test_flat_data_is_never_taken_for_the_answer(read):
    rows = [row(n, text="a", label="old", reply=str(n), verdict="new") for n in (1, 2)]
    with pytest.raises(CrywolfError, match="'label', 'reply', 'verdict'"):
        read(rows)
    export = read(rows, columns={"label": "verdict"})
    assert export.ratings["label"].to_list() == ["new", "new"]
    assert export.items.height == 2


def test_flat_spans_and_lists_of_choices(read):
    marked = [row(1, text="🐺 wolf", ner=[span(3, 7, "wolf")["value"]]), row(2, text="none")]
    assert read(marked).ratings["spans"].list.len().to_list() == [1, 0]
    with pytest.raises(CrywolfError, match="'ner', 'source'"):
        read([each | {"source": "web"} for each in marked])
    topics = [row(1, text="a", topic={"choices": ["x", "y"]}), row(2, text="b", topic="x")]
    labels = read(topics, columns={"label": "topic=y"}).ratings["label"]
    assert labels.to_list() == ["yes", "no"]


@pytest.mark.parametrize("who", [lambda name: name, lambda name: {"id": 9, "email": name}])
def test_a_storage_has_a_file_for_each_annotation(tmp_path, said, who):
    answers = [(1, "ann", "spam"), (1, "bob", "ok"), (2, "ann", None)]
    for number, (item, rater, label) in enumerate(answers):
        result = {"from_name": "q", "type": "choices", "value": {"choices": [label]}}
        annotation = {"id": number, "result": [result] if label else [], "was_cancelled": not label}
        annotation |= {
            "completed_by": who(rater),
            "task": {"id": item, "data": {"text": f"t{item}"}},
        }
        (tmp_path / str(number)).write_text(json.dumps(annotation, indent=2))
    export = read_export(tmp_path)
    assert said(export) == [("t1", "ann", "spam"), ("t1", "bob", "ok"), ("t2", "ann", None)]
    assert export.account.left_out == {"cancelled": 1}
    assert said(read_export(tmp_path / "1")) == [("t1", "bob", "ok")]


def test_pairwise(read):
    result = {"from_name": "better", "type": "pairwise", "value": {"selected": "left"}}
    full = {"id": 1, "data": {"text": "a"}, "annotations": [{"id": 1, "result": [result]}]}
    flat = {"id": 1, "text": "a", "annotator": 1, "annotation_id": 1, "lead_time": 2}
    for row in (full, flat | {"better": [result["value"]]}, flat | {"better": result["value"]}):
        export = read([row])
        assert (export.question, export.ratings["label"].to_list()) == ("better", ["left"])
