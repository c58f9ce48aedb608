import hashlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crywolf as cw
from crywolf.data.hashing import as_fractions, keyed_hash


def column(result, name):
    return dict(result.items.select("item", name).rows())


def number_by_the_book(name, seed):
    def mix(x):
        x %= 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    key = int.from_bytes(hashlib.sha256(f"crywolf:split:{seed}".encode()).digest()[:8], "little")
    data = name.encode()
    state = mix(key + len(data))
    for at in range(0, len(data), 8):
        state = mix(state ^ int.from_bytes(data[at : at + 8], "little"))
    return (mix(state + key) >> 11) / 2**53


def test_sides_are_those_of_every_earlier_version():
    assert cw.split(range(30)).test.tolist() == ["9", "11", "15"]
    names = ["007", "7", "🐺", "a rather long name of a thread", *map(str, range(10, 200))]
    expected = [name for name in names if number_by_the_book(name, 5) < 0.4]
    assert cw.split(names, test=0.4, seed=5).test.tolist() == expected


@given(st.lists(st.none() | st.integers(0, 12), min_size=2, max_size=60), st.floats(0.05, 0.6))
def test_groups_stay_whole_and_keep_their_side(groups, share):
    table = pl.DataFrame({"item": [f"i{n}" for n in range(len(groups))], "group": groups})
    whole = cw.split(table, test=share)
    assert whole.items.unique(["group", "side"])["group"].is_unique().all()
    part = cw.split(table[::-2], test=share)
    assert column(part, "side").items() <= column(whole, "side").items()
    assert set(whole.test) <= set(cw.split(table, test=share + 0.3).test)


@given(st.lists(st.none() | st.integers(1, 25), min_size=1, max_size=20))
def test_roots_are_those_found_by_walking_up(parents):
    up = {str(n): p and str(p) for n, p in enumerate(parents, start=1)}

    def root(item):
        path = []
        while item not in path and up.get(item):
            path.append(item)
            item = up[item]
        return min(path[path.index(item) :]) if item in path else item

    result = cw.split({"id": list(up), "parent": list(up.values())})
    assert column(result, "group") == {item: root(item) for item in up}


def test_a_very_deep_thread_is_one_group():
    result = cw.split({"id": np.arange(1, 50_001), "parent": np.arange(50_000)})
    assert result.items["group"].unique().to_list() == ["1"]
    assert "far from 20%" in str(result)


def test_parents_saved_by_pandas_as_floats_are_found(tmp_path):
    pd.DataFrame({"id": [1, 2, 3], "Parent ID": [None, 1, 2]}).to_csv(tmp_path / "a.csv")
    assert set(cw.split(tmp_path / "a.csv").items["group"]) == {"1"}


def test_an_earlier_split_holds_when_the_true_root_arrives(tmp_path):
    replies = [{"id": f"c{n}", "parent": f"b{n}"} for n in range(40)]
    grown = replies + [{"id": f"b{n}", "parent": f"a{n}"} for n in range(40)]
    first = cw.split(replies, test=0.5)
    assert "lacks the parent of 40 items" in str(first)
    first.save(tmp_path / "split.csv")
    later = column(cw.split(grown, test=0.5, earlier=tmp_path / "split.csv"), "side")
    assert all(later[c] == later[f"b{c[1:]}"] == side for c, side in column(first, "side").items())
    with pytest.raises(cw.CrywolfError, match="both sides"):
        cw.split(replies + [{"id": f"b{n}", "parent": "a"} for n in range(40)], earlier=first)


def test_sides_say_nothing_of_the_order_of_draws():
    tested = cw.split(range(40_000)).items["side"].to_numpy() == "test"
    first_drawn = as_fractions(keyed_hash(40_000, seed=0)) < 0.2
    assert tested[first_drawn].mean() == pytest.approx(0.2, abs=0.015)
    assert tested.mean() == pytest.approx(0.2, abs=0.007)


@pytest.mark.parametrize(
    ("items", "options", "words"),
    [
        (["a"], {"test": 20}, "between 0 and 1"),
        ([], {}, "no rows"),
        ({"text": ["a"]}, {}, "no item column"),
        ({"id": ["a", "a"], "group": [1, 2]}, {}, "another group"),
        ({"id": ["a"], "author": [1]}, {"group": "autor"}, "Did you mean"),
        ({"id": ["a", "b"], "parent_id": [None, "t1_a"]}, {}, "prefix"),
        ({"id": ["a"]}, {"group": "id", "parent": "id"}, "not both"),
    ],
)
def test_bad_input_names_the_fix(items, options, words):
    with pytest.raises(cw.CrywolfError, match=words):
        cw.split(items, **options)


def test_it_reports():
    result = cw.split({"id": range(99), "<b>": [n // 3 for n in range(99)]}, group="<b>")
    assert "&lt;b&gt;" in cw.report_html(result)
    assert len(result.to_dict()["items"]) == 99
