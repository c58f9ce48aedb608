import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crywolf.tables.cells import id_codes
from crywolf.tables.codes import encoded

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
