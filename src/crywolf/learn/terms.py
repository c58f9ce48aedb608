"""Texts as TF-IDF of words and pairs of words, or of runs of letters.

Terms are hashed, so there is no vocabulary to build, and every step is one pass over an array.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from crywolf.data.hashing import Hashes, keyed_hash, mix
from crywolf.results.arrays import Floats, Ints

Counter = Callable[[pl.Series], Any]
"""From texts to a CSR matrix that counts each one's terms, with a column for each bucket."""

MOST_CHARACTERS = 100_000
"""A model learns from no more of a text than this."""
_BITS = 21
_CHARACTERS_AT_ONCE = 2_000_000
_RUNS = range(2, 6)
# A word, or one character of a script that is written without spaces.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"


@dataclass(frozen=True)
class Terms:
    """The `buckets` that are kept as columns, and the `weights` that their rarity gives them."""

    counter: Counter
    buckets: Ints
    weights: Floats

    @classmethod
    def of(
        cls, texts: pl.Series, counter: Counter, *, fewest: int = 1, most: int = 1 << _BITS
    ) -> tuple[Any, Self]:
        """The matrix of `texts`, and its terms: the `most` commonest in at least `fewest` texts."""
        counts = _in_lots(counter, texts)
        holders = np.bincount(counts.indices)
        buckets = np.flatnonzero(holders >= fewest)
        if len(buckets) > most:
            buckets = np.sort(buckets[np.argsort(-holders[buckets], kind="stable")[:most]])
        weights = 1 + np.log((1 + len(texts)) / (1 + holders[buckets]), dtype=np.float32)
        terms = cls(counter, buckets, weights)
        return terms._weighted(counts), terms

    def transform(self, texts: pl.Series) -> Any:
        """A row of length 1 for each text, or of zeros where it has none of the terms."""
        return self._weighted(_in_lots(self.counter, texts))

    def words(self, texts: pl.Series) -> dict[int, str]:
        """For each column that stands for one word of `texts`, that word."""
        words = _tokens(texts, _WORD)[1].value_counts(name="n").sort("n", "token")["token"]
        columns = self._columns()[_buckets(keyed_hash(words, seed=0))]
        return {c: word for c, word in zip(columns.tolist(), words, strict=True) if c >= 0}

    def _columns(self) -> Ints:
        columns = np.full(1 << _BITS, -1, dtype=np.int32)
        columns[self.buckets] = np.arange(len(self.buckets))
        return columns

    def _weighted(self, counts: Any) -> Any:
        columns = self._columns().take(counts.indices)
        values = (1 + np.log(counts.data)) * np.append(self.weights, np.float32(0)).take(columns)
        shape = counts.shape[0], max(len(self.buckets), 1)
        matrix = sparse.csr_matrix((values, np.maximum(columns, 0), counts.indptr), shape)
        matrix.eliminate_zeros()
        sizes = np.diff(matrix.indptr)
        squares = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1][sizes > 0])
        matrix.data /= np.repeat(np.sqrt(squares), sizes[sizes > 0])
        return matrix


def words_and_pairs(texts: pl.Series) -> Any:
    rows, words = _tokens(texts, _WORD)
    keys, joined = keyed_hash(words, seed=0), rows[1:] == rows[:-1]
    pairs = mix(keys[:-1] * np.uint64(3) + keys[1:])[joined]
    return _counted(np.r_[rows, rows[1:][joined]], _buckets(np.r_[keys, pairs]), len(texts))


def runs_of_letters(texts: pl.Series) -> Any:
    """Runs of two to five characters between spaces, which cope with misspelling."""
    rows, words = _tokens(texts, r"\S+")
    # A word's runs are found once, however often it occurs.
    distinct = words.unique().sort()
    padded = " " + distinct + " "
    letters = np.frombuffer(padded.str.join("").item().encode("utf-32-le"), np.uint32)
    owners = np.repeat(np.arange(len(padded)), padded.str.len_chars().to_numpy())
    keys, found, holders = letters.astype(np.uint64), [], []
    for length in _RUNS:
        keys = mix(mix(keys[:-1]) + letters[length - 1 :])
        inside = owners[length - 1 :] == owners[: len(keys)]
        found.append(keys[inside])
        holders.append(owners[length - 1 :][inside])
    runs = _counted(np.concatenate(holders), _buckets(np.concatenate(found)), len(distinct))
    codes = words.rank("dense").to_numpy() - 1
    return _counted(rows, codes, len(texts))[:, : len(distinct)] @ runs


def _in_lots(counter: Counter, texts: pl.Series) -> Any:
    """Lots of like size keep the memory small and the time in proportion."""
    texts = texts.str.slice(0, MOST_CHARACTERS)
    lots = texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64) // _CHARACTERS_AT_ONCE
    edges = [0, *(np.flatnonzero(np.diff(lots)) + 1).tolist(), len(texts)]
    parts = [counter(texts[start:end]) for start, end in pairwise(edges)]
    return sparse.vstack(parts, format="csr")


def _tokens(texts: pl.Series, pattern: str) -> tuple[Ints, pl.Series]:
    """Every token in order, after the row of its text."""
    lists = texts.rename("token").str.to_lowercase().str.extract_all(pattern)
    rows = np.repeat(np.arange(len(texts)), lists.list.len().to_numpy())
    return rows, lists.explode(empty_as_null=False)


def _buckets(keys: Hashes) -> Ints:
    return (keys >> np.uint64(64 - _BITS)).astype(np.int64)


def _counted(rows: Ints, buckets: Ints, size: int) -> Any:
    cells, counts = np.unique(rows << _BITS | buckets, return_counts=True)
    starts = np.searchsorted(cells, np.arange(size + 1) << _BITS)
    columns = (cells & (1 << _BITS) - 1).astype(np.int32)
    return sparse.csr_matrix((counts.astype(np.float32), columns, starts), (size, 1 << _BITS))
