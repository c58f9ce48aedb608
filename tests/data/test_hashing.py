from hashlib import sha256

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from crywolf.data.hashing import as_fractions, keyed_hash


def mix(state):
    state %= 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def by_the_book(item, seed):
    key = int.from_bytes(sha256(f"crywolf:draw:{seed}".encode()).digest()[:8], "little")
    data = item.encode()
    state = mix(key + len(data))
    for start in range(0, len(data), 8):
        state = mix(state ^ int.from_bytes(data[start : start + 8], "little"))
    return mix(state + key)


def test_the_numbers_never_change():
    ids = ["0", "7", "007", "🐺 wolf", "a-much-longer-id-than-one-word"]
    assert keyed_hash(ids, seed=0).tolist() == [
        0xFDBC2D44AAAF803B,
        0x85E90E21B1DA0E8A,
        0xCC306BA5CC244F7D,
        0x14DF70BA8C0E55CD,
        0xA77945B7CC161796,
    ]
    assert keyed_hash(["7"], seed=42, purpose="split").tolist() == [0x24F27176F8687A01]


@given(st.lists(st.text(), min_size=1), st.integers(0, 2**70))
def test_any_text_hashes_as_documented(ids, seed):
    assert keyed_hash(ids, seed=seed).tolist() == [by_the_book(item, seed) for item in ids]


def test_a_position_is_the_id_of_its_digits():
    size = 123_456
    assert (keyed_hash(size, seed=3) == keyed_hash(list(map(str, range(size))), seed=3)).all()


def test_numbers_are_uniform_and_unrelated_between_neighbours_and_seeds():
    first, second = (as_fractions(keyed_hash(100_000, seed=seed)) for seed in (0, 1))
    assert kstest(first, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.01
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.01
