import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crywolf.data.offsets import BOTH, LINE_ENDS, UTF16, Claim, Place, Span, locate
from crywolf.data.spans import read_spans
from crywolf.errors import CrywolfError


def one(whole, start, end, **more):
    return read_spans([{"item": "a", "start": start, "end": end, **more}], {"a": whole})


@pytest.mark.parametrize(
    ("whole", "offsets", "stored", "repairs"),
    [
        ("🐺 wolf here", (3, 7), (2, 6), {UTF16: 1}),
        ("a\r\nwolf", (2, 6), (3, 7), {LINE_ENDS: 1}),
        ("🐺🐺\r\nwolf", (5, 9), (4, 8), {BOTH: 1}),
        ("🐺 wolf here", (2, 6), (2, 6), {}),
    ],
)
def test_offsets_are_repaired_and_counted(whole, offsets, stored, repairs):
    spans = one(whole, *offsets, text="wolf")
    assert spans.by_item() == {"a": (Span(*stored),)}
    assert spans.repairs == repairs
    assert ("repaired" in str(spans.account)) == bool(repairs)


@given(st.lists(st.sampled_from(["a", " ", "🐺", "\r\n", "\n", "é"]), min_size=1), st.data())
def test_a_browsers_offsets_find_the_marked_characters(parts, data):
    first = data.draw(st.integers(0, len(parts) - 1))
    before, quote = "".join(parts[:first]), "<" + "".join(parts[first:]) + ">"
    start, length = (len(t.replace("\r\n", "\n").encode("utf-16-le")) // 2 for t in (before, quote))
    (place,) = locate(before + quote + "..", [Claim(start, start + length, quote)])
    assert place[:2] == (len(before), len(before + quote))


def test_a_repeated_word_follows_the_counting_of_its_neighbours():
    places = locate("🐺🐺🐺 ha ha wolf", [Claim(7, 9, "ha"), Claim(13, 17, "wolf")])
    assert places == [Place(4, 6, UTF16), Place(10, 14, UTF16)]


def test_offsets_with_no_quote_move_only_when_declared():
    rows, texts = [{"item": "a", "start": 3, "end": 7}], {"a": "🐺 wolf here"}
    assert read_spans(rows, texts).by_item()["a"] == (Span(3, 7),)
    assert read_spans(rows, texts, utf16=True).by_item()["a"] == (Span(2, 6),)
    assert locate("🐺 wolf", [Claim(1, 3)], utf16=True) == [None]


@pytest.mark.parametrize(
    ("start", "end", "more", "words"),
    [
        (0, 4, {"text": "bear"}, "the text there is 'wolf'"),
        (0, 40, {}, "does not fit"),
        (4, 4, {}, "from 4 to 4"),
        (None, 4, {}, "leave both blank"),
        (-1, 4, {}, "the start '-1'"),
        (0.5, 4, {}, "whole numbers"),
        (0, 4, {"item": "b"}, "not among the items"),
        (0, 4, {"score": float("inf")}, "infinite"),
    ],
)
def test_a_wrong_span_is_refused_with_its_row(start, end, more, words):
    with pytest.raises(CrywolfError, match=f"position 0.*{words}"):
        one("wolf here", start, end, **more)


def test_a_file_with_other_names_repeats_and_an_item_without_spans(tmp_path):
    path = tmp_path / "spans.csv"
    path.write_text("ID;Begin;Stop;Book;Score\na;0;4;7.0;0,5\na;0;4;7;0,9\nb;;;;0,1\n")
    spans = read_spans(path, {"a": "wolf", "b": ""}, columns={"link": "book"})
    assert spans.frame.rows() == [("a", 0, 4, "7", 0.9), ("b", None, None, None, 0.1)]
    assert spans.account.left_out == {"repeated": 1}


def test_a_column_with_the_whole_text_is_no_quote():
    assert one("wolf here", 0, 4, text="wolf here").by_item() == {"a": (Span(0, 4),)}


def test_a_span_of_the_whole_text_is_repaired_and_a_quote_may_be_padded():
    assert one("🐺 wolf", 0, 7, text="🐺 wolf").by_item() == {"a": (Span(0, 6),)}
    assert one("a wolf", 2, 6, text=" wolf").by_item() == {"a": (Span(2, 6),)}


def test_an_empty_table_of_something_else_is_refused():
    with pytest.raises(CrywolfError, match="no start column"):
        read_spans({"name": []})


@pytest.mark.parametrize("name", ["hn_books", "wiki_fair"])
def test_public_spans_fit_their_texts(data, name):
    folder = data / "spans" / name
    spans = read_spans(folder / "spans.parquet", folder / "items.parquet")
    assert spans.account.rows == pl.read_parquet(folder / "spans.parquet").height
    assert spans.frame.height > 700
    assert not spans.repairs
