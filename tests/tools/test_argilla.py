import json

import pytest

from crywolf import CrywolfError
from crywolf.tables.exports import read_export


def test_only_the_flat_form_tells_drafts(example):
    flat, nested = example("argilla_flat.generated.json"), example("argilla_nested.generated.json")
    assert flat.ratings.select("item", "label").rows() == [
        ("c1", "spam"),
        ("c1", "spam"),
        ("c1", None),
        ("c2", "ok"),
    ]
    assert flat.account.left_out == {"discarded": 1, "in draft": 1, "not yet labelled": 1}
    assert nested.account.used == 5
    assert "may be drafts or discarded" in str(nested.account)
    # So a flat export puts right what a nested one brought in.
    assert {*nested.ratings["key"]} == {*flat.ratings["key"], *flat.withdrawn}


@pytest.mark.parametrize("form", ["flat", "nested"])
def test_suggestions_are_confidence_in_their_class(data, form):
    records = json.loads((data / "formats" / f"argilla_{form}.generated.json").read_text())
    export = read_export(records)
    assert export.items["text"].to_list() == ["Buy followers now", "Nice photo", "See you later"]
    assert export.scores("spam")["score"].to_list() == pytest.approx([0.93, 0.12])


def record(value, text="a", name="c1"):
    responses = {"q": [{"value": value, "user_id": "u"}]}
    return {"id": name, "_server_id": None, "fields": {"text": text}, "responses": responses}


def test_an_id_that_argilla_made_is_not_ours(read):
    made = "3f2b8c1e-9d4a-4c6b-8e1f-0a1b2c3d4e5f"
    assert not read([record("ok", name=made)]).own_ids
    assert read([record("ok", name=made)], columns={"item": "id"}).items["item"][0] == made


@pytest.mark.parametrize(
    ("text", "given", "stored"),
    [
        ("🐺 wolf here", (3, 7), [2]),
        ("🐺 wolf here", (2, 6), [2]),
        ("🐺 wolf", (3, 7), [2]),
        ("🐺🐺 a b c", (5, 6), []),  # Either 'a' or 'b'.
    ],
)
def test_unquoted_spans_after_an_emoji(read, text, given, stored):
    export = read([record([{"start": given[0], "end": given[1], "label": "X"}], text)])
    assert [spans[0]["start"] for spans in export.ratings["spans"]] == stored


def test_lists_saved_as_text_are_refused(read):
    with pytest.raises(CrywolfError, match=r"row 2 has .* in place of a list"):
        read("id,q.responses,q.responses.users\nc1,['ok'],['u']\n", "a.csv")


def test_a_suggestion_with_a_list_of_scores(read):
    def scores(suggested, positive, **options):
        rows = [
            {"id": str(n), "_server_id": n, "text": f"t{n}", "q.suggestion": labels}
            | {"q.suggestion.score": numbers, "q.responses": [["spam"]], "q.responses.users": ["u"]}
            for n, (labels, numbers) in enumerate(suggested)
        ]
        return read(rows, **options).scores(positive)["score"].to_list()

    several = [(["ad", "spam"], [0.6, 0.9]), (["spam", "ad"], [0.3, 0.8]), (["ad"], [0.7])]
    assert scores(several, "yes", columns={"label": "q=spam"}) == [0.9, 0.3, 0.0]
    assert scores([(["spam"], [0.9]), (["ok"], [0.75])], "spam") == [0.9, 0.25]
