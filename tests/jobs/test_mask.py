import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crywolf as cw
from crywolf.data.scores.heuristics import Pattern
from crywolf.jobs.mask import masked

SHOP = re.compile("amazon", re.I)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("see https://www.Amazon.com/dp/1 now", "see now"),
        ("amazon amazon first", "first"),
        ("last\namazon", "last"),
        ("one amazon\n\ntwo", "one\n\ntwo"),
        ("one\n\namazon\n\ntwo  three", "one\n\ntwo  three"),
        ("这本书amazon很好", "这本书很好"),
        (" as  it was ", " as  it was "),
    ],
)
def test_nothing_marks_the_place(text, left):
    assert masked(text, [Pattern("shop", SHOP)]) == left


def test_a_match_that_closing_the_gap_makes_goes_too():
    patterns = [Pattern("shop", SHOP), Pattern("call", re.compile("buy now"))]
    assert masked("so buy amazon now please", patterns) == "so please"


@given(st.text("ab \n", max_size=30), st.sampled_from(["a b", "^a", r"\sb\s", "(?=ab)", "b$", " "]))
def test_the_pattern_never_matches_again(text, source):
    assert not re.search(source, masked(text, [Pattern("any", re.compile(source))]))


def test_the_copy_has_only_ids_and_texts(tmp_path):
    table = {"id": ["007", "7", "8"], "body": ["🐺 amazon x", "=1+1", "AMAZON"], "ask": [1, 0, 0]}
    result = cw.mask(table, {"shop": SHOP, "thread": "ask", "other": re.compile("ebay")})
    assert result.items.rows() == [("007", "🐺 x"), ("7", "=1+1"), ("8", "")]
    assert (result.matched, result.changed, result.emptied) == ({"shop": 2, "other": 0}, 2, 1)
    assert "No text matches 'other'" in str(result)
    result.save(tmp_path / "masked.parquet")
    assert pl.read_parquet(tmp_path / "masked.parquet").equals(result.items)


def test_a_pattern_that_would_run_for_ever_is_stopped(monkeypatch):
    monkeypatch.setattr("crywolf.data.scores.heuristics.SECONDS_PER_TEXT", 0.3)
    with pytest.raises(cw.CrywolfError, match="took too long"):
        cw.mask({"a": "a" * 60 + "!"}, {"slow": re.compile("(a|aa)+$")})


@pytest.mark.parametrize(
    ("likely", "words"),
    [
        ({"shop": "amazon"}, "neither a column"),
        ({"shop": re.compile("amazon|")}, "empty text"),
        ({"shop": re.compile(b"amazon")}, "bytes"),
        (SHOP, "must map names"),
    ],
)
def test_a_pattern_that_cannot_be_masked_is_refused(likely, words):
    with pytest.raises(cw.CrywolfError, match=words):
        cw.mask({"a": "amazon"}, likely)
