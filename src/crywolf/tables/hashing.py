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

_CHUNK = 1 << 15  # Small enough for every step to work in the processor's cache.
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
_BLOCK = 10_000


def keyed_hash(ids: pl.Series | Sequence[str] | int, *, seed: int, purpose: str = "draw") -> Hashes:
    """A 64-bit hash of each text id. A number `n` stands for the ids "0" to "n - 1".

    Hashes with another seed or purpose are unrelated.
    """
    digest = sha256(f"crywolf:{purpose}:{seed}".encode()).digest()
    key = np.uint64(int.from_bytes(digest[:8], "little"))
    if isinstance(ids, int):
        return _hash_positions(ids, key)
    import polars as pl

    texts = pl.Series(ids, dtype=pl.String)
    hashes = np.empty(len(texts), dtype=np.uint64)
    for start in range(0, len(texts), _CHUNK):
        chunk = texts.slice(start, _CHUNK)
        lengths = chunk.str.len_bytes().to_numpy().astype(np.intp)
        joined = chunk.str.join("").cast(pl.Binary)[0]
        hashes[start : start + _CHUNK] = _hash_bytes(joined, lengths, key)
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
    state = state ^ (state >> np.uint64(30))
    state *= np.uint64(0xBF58476D1CE4E5B9)
    state ^= state >> np.uint64(27)
    state *= np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return state


def _hash_bytes(joined: bytes, lengths: Ints, key: np.uint64) -> Hashes:
    """Hash ids that lie end to end in `joined`."""
    word_at = np.ndarray(len(joined) + 1, dtype="<u8", buffer=joined + bytes(8), strides=(1,))
    starts = np.cumsum(lengths) - lengths
    state = mix(lengths.astype(np.uint64) + key)
    shortest = lengths.min()
    for done in range(0, lengths.max(), 8):
        rows = slice(None) if done < shortest else np.flatnonzero(lengths > done)
        words = word_at[starts[rows] + done] & _LOW_BYTES[np.minimum(lengths[rows] - done, 8)]
        state[rows] = mix(state[rows] ^ words)
    return mix(state + key)


def _hash_positions(size: int, key: np.uint64) -> Hashes:
    """Hash "0", "1" and so on without making the texts: a block differs in its last four digits."""
    digits = (np.arange(_BLOCK)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8)
    lengths = 1 + np.searchsorted([10, 100, 1000], np.arange(_BLOCK), side="right")
    blocks = [_hash_bytes(digits[np.arange(4, 0, -1) <= lengths[:, None]].tobytes(), lengths, key)]
    endings = digits.view("<u4")[:, 0].astype(np.uint64)
    for block in range(1, -(-size // _BLOCK)):
        head = str(block).encode()
        if len(head) > 4:
            texts = np.hstack([np.tile(np.frombuffer(head, np.uint8), (_BLOCK, 1)), digits])
            blocks.append(_hash_bytes(texts.tobytes(), np.full(_BLOCK, len(head) + 4), key))
            continue
        words = endings << np.uint64(8 * len(head)) | np.uint64(int.from_bytes(head, "little"))
        state = mix(np.full(1, len(head) + 4, dtype=np.uint64) + key)
        blocks.append(mix(mix(state ^ words) + key))
    return np.concatenate(blocks)[:size]
