"""Each item's permanent random number: a keyed hash of its text id.

Saved audits, splits and reused labels all depend on these numbers, so they must never change.
They use only 64-bit addition, multiplication, shifts and exclusive or, which any engine has:

    key    = the first 8 bytes, little-endian, of SHA-256("crywolf:<purpose>:<seed>")
    state  = mix(key + the id's length in UTF-8 bytes)
    state  = mix(state xor word), for each little-endian 8-byte word of the id, padded with zeros
    number = mix(state + key)
"""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crywolf.results.arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

Hashes = NDArray[np.uint64]

MIX_STEPS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
"""Each step of `mix` is: state = (state xor state >> shift) * factor."""

_CHUNK = 1 << 15  # Small enough for every step to work in the processor's cache.
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
_DIGITS = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8)
_FOUR_DIGITS = _DIGITS.view("<u4")[:, 0]


def hash_key(seed: int, purpose: str) -> int:
    """Hashes with another seed or purpose are unrelated."""
    return int.from_bytes(sha256(f"crywolf:{purpose}:{seed}".encode()).digest()[:8], "little")


def keyed_hash(ids: pl.Series | Sequence[str] | int, *, seed: int, purpose: str = "draw") -> Hashes:
    """A 64-bit hash of each id's text. A number `n` stands for the ids "0" to "n - 1"."""
    key = np.uint64(hash_key(seed, purpose))
    hashes = np.empty(ids if isinstance(ids, int) else len(ids), dtype=np.uint64)
    for start in range(0, len(hashes), _CHUNK):
        stop = min(start + _CHUNK, len(hashes))
        laid = _spelt(np.arange(start, stop)) if isinstance(ids, int) else _laid(ids[start:stop])
        hashes[start:stop] = _hash_bytes(*laid, key)
    return hashes


def as_fractions(hashes: Hashes) -> Floats:
    """Hashes as numbers in [0, 1), from their top 53 bits."""
    fractions = np.empty(len(hashes))
    for start in range(0, len(hashes), _CHUNK):
        top = hashes[start : start + _CHUNK] >> np.uint64(11)
        fractions[start : start + _CHUNK] = top.view(np.int64) * 2.0**-53
    return fractions


def mix(state: Hashes) -> Hashes:
    """The SplitMix64 finaliser: one to one, and each bit in flips about half the bits out."""
    for shift, factor in MIX_STEPS:
        state = state ^ (state >> np.uint64(shift))
        state *= np.uint64(factor)
    return state


def _hash_bytes(data: bytes, starts: Ints, lengths: Ints, key: np.uint64) -> Hashes:
    """Hash the ids that lie at these places in `data`."""
    word_at = np.ndarray(len(data) + 1, dtype="<u8", buffer=data + bytes(8), strides=(1,))
    state = mix(lengths.astype(np.uint64) + key)
    shortest = lengths.min()
    for done in range(0, lengths.max(), 8):
        rows = slice(None) if done < shortest else np.flatnonzero(lengths > done)
        words = word_at[starts[rows] + done]
        if done + 8 > shortest:
            words &= _LOW_BYTES.take(lengths[rows] - done, mode="clip")
        state[rows] = mix(state[rows] ^ words)
    return mix(state + key)


def _laid(ids: pl.Series | Sequence[str]) -> tuple[bytes, Ints, Ints]:
    """The ids' text end to end, and where each starts, and its length."""
    import polars as pl

    column = ids if isinstance(ids, pl.Series) else pl.Series(ids, dtype=pl.String)
    if column.dtype == pl.Int64 and (numbers := column.to_numpy()).min() >= 0:
        return _spelt(numbers)
    texts = column.cast(pl.String)
    lengths = texts.str.len_bytes().to_numpy().astype(np.intp)
    return texts.str.join("").cast(pl.Binary)[0], np.cumsum(lengths) - lengths, lengths


def _spelt(numbers: Ints) -> tuple[bytes, Ints, Ints]:
    """As `_laid`, for whole numbers from zero, several times faster than making their texts."""
    shortest, longest = (len(str(each)) for each in (numbers.min(), numbers.max()))
    lengths = np.full(len(numbers), shortest)
    for digits in range(shortest, longest):
        lengths += numbers >= 10**digits
    fours = np.empty((len(numbers), -(-longest // 4)), dtype="<u4")
    for place in reversed(range(fours.shape[1])):
        rest = numbers // 10_000
        fours[:, place] = _FOUR_DIGITS.take(numbers - rest * 10_000)
        numbers = rest
    return fours.tobytes(), np.arange(1, len(fours) + 1) * fours[0].nbytes - lengths, lengths
