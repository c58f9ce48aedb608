import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crywolf.data.cells import encoded, id_codes
from crywolf.data.sheet import all_differ

IDS = st.builds(str.__add__, st.sampled_from(["", "a-long-shared-start"]), st.text("07aé🐺 "))


@given(st.lists(st.none() | IDS))
def test_text_ids_match_a_plain_sort(values):
    codes, ids = id_codes(pl.Series(values, dtype=pl.String))
    cleaned = [(value or "").strip() or None for value in values]
    assert [None if code < 0 else ids[code] for code in codes.tolist()] == cleaned
    distinct = set(cleaned) - {None}
    whole = all(text.isdigit() and str(int(text)) == text and len(text) < 19 for text in distinct)
    assert ids.to_list() == sorted(distinct, key=int if whole else str)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt64, pl.Float64, pl.String])
def test_values_that_share_a_slot_stay_apart(dtype):
    column = pl.Series(np.random.default_rng(0).integers(0, 30_000, 50_000) * 10**9).cast(dtype)
    codes, values = encoded(column)
    assert len(values) == column.n_unique()
    assert values.gather(codes).equals(column)


def test_integers_at_the_ends_of_their_type():
    assert encoded(pl.Series([127, -128] * 40, dtype=pl.Int8))[1].to_list() == [-128, 127]


@pytest.mark.parametrize("values", [["ok", "spam", "rare"], [0.0, 1.0, 0.5], [False, True, None]])
def test_a_long_column_of_few_labels(values):
    column = pl.Series([*values[:2] * 40_000, values[2]])
    codes, found = encoded(column)
    assert [[*found, None][code] for code in codes[-3:]] == values
    assert np.bincount(codes[:-1]).max() == 40_000


@pytest.mark.parametrize("dtype", [pl.Int32, pl.UInt64, pl.Int128, pl.String])
@pytest.mark.parametrize("step", [1, 1_000])
def test_one_repeat_among_many_ids(dtype, step):
    ids = (pl.int_range(70_000, eager=True) * step).cast(dtype)
    assert all_differ(ids)
    assert not all_differ(pl.concat([ids, ids[:1]]))
