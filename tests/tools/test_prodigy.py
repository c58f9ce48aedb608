import pytest

from crywolf import CrywolfError

OPTIONS = [{"id": "spam"}, {"id": "ok"}]


def line(text="a", answer="accept", **more):
    return {"text": text, "_input_hash": len(text), "answer": answer, **more}


def test_binary_answers_are_yes_or_no(example):
    export = example("prodigy_binary.jsonl", rater="ann")
    assert (export.tool, export.question) == ("Prodigy", "DOCUMENTATION")
    assert "".join(label[0] for label in export.ratings["label"]) == "yyynnynn"
    assert set(export.ratings["rater"]) == {"ann"}


def test_accept_only_submits_a_choice(example, read):
    assert example("prodigy_choice.jsonl").ratings["label"].to_list() == ["Q312545"]
    lines = [
        line("a", options=OPTIONS, accept=["ok"]),
        line("b", options=OPTIONS, accept=[]),
        line("c", "reject", options=OPTIONS, accept=["spam"]),
    ]
    export = read(lines, "a.jsonl")
    assert export.ratings["label"].to_list() == ["ok"]
    assert export.account.left_out == {"with no label": 1, "rejected": 1}


def test_a_lone_ignored_line_is_a_skip(example):
    export = example("prodigy_ignore.jsonl")
    assert export.account.left_out == {"ignored": 1}
    assert export.ratings["time"][0].year == 2021


@pytest.mark.parametrize("session", [None, "2023-05-15_12-00-01", "set-2023-05-15_12-00-01"])
def test_a_timestamp_is_nobody(read, session):
    export = read([line(_annotator_id=session)], "a.jsonl")
    assert export.ratings["rater"].to_list() == ["unnamed"]
    assert export.account.remarks == {"with no rater's name": 1}


def test_a_review_gives_ratings_and_gold(example, read, said):
    versions = [
        line(label="L", sessions=["ann", "bob"]),
        line("a", "reject", label="L", sessions=["cy"]),
    ]
    export = read([line("a", "reject", label="L", versions=versions)], "a.jsonl")
    assert said(export) == [("a", "ann", "yes"), ("a", "bob", "yes"), ("a", "cy", "no")]
    assert export.gold["label"].to_list() == ["no"]
    spans = example("prodigy_spans_review.jsonl")
    assert (spans.ratings.height, spans.gold.height) == (6, 3)


def test_two_labels_are_two_questions(read):
    lines = [line(label="SPAM"), line("a", "reject", label="RUDE")]
    with pytest.raises(CrywolfError, match="'SPAM', 'RUDE'"):
        read(lines, "a.jsonl")
    export = read(lines, "a.jsonl", columns={"label": "rude"})
    assert export.ratings["label"].to_list() == ["no"]
    assert export.account.left_out == {"to another question": 1}


def test_each_highlighted_span_is_an_item(read):
    lines = [line("ab", _view_id="ner", spans=[{"start": n, "end": n + 1}]) for n in (0, 1)]
    assert read(lines, "a.jsonl").items.height == 2


def test_offsets_count_code_points(read):
    marked = line("🐺ab", _view_id="ner_manual", spans=[{"start": 2, "end": 3, "label": "X"}])
    assert read([marked], "a.jsonl").ratings["spans"][0][0]["start"] == 2


def test_a_suggested_span_that_is_accepted_is_a_yes(read):
    asked = line("ab", _is_binary=True, spans=[{"start": 0, "end": 1, "label": "X"}])
    assert read([asked], "a.jsonl").ratings.select("label", "spans").rows() == [("yes", None)]


def test_a_review_is_read_by_the_interface_that_it_reviews(read):
    reviewed = line("a", _view_id="review", view_id="ner_manual", label="ORG")
    assert read([reviewed], "a.jsonl").question == "spans"


def test_offsets_may_be_saved_as_decimals(read):
    marked = line("ab", _view_id="ner_manual", spans=[{"start": 0.0, "end": 2.0, "label": "X"}])
    assert read([marked], "a.jsonl").ratings["spans"][0][0]["end"] == 2
