"""Texts and numbers as a matrix to learn from. No label is looked at.

Texts become TF-IDF of words and pairs of words, or of runs of letters. The weighting is
scikit-learn's. The terms are counted here, hashed and in whole arrays, which is several times
faster than its vectorisers: see "counting terms" in benchmarks/speed/learning.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from crywolf.data.features import Features
from crywolf.data.hashing import Hashes, keyed_hash, mix
from crywolf.data.limits import limit
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Bools, Floats, Ints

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
    """The `buckets` that are kept as columns, and the fitted `TfidfTransformer` of those."""

    counter: Counter
    buckets: Ints
    tfidf: Any

    @classmethod
    def of(
        cls, texts: pl.Series, counter: Counter, *, fewest: int = 1, most: int = 1 << _BITS
    ) -> tuple[Any, Self]:
        """The matrix of `texts`, and its terms: the `most` commonest in at least `fewest` texts."""
        from sklearn.feature_extraction.text import TfidfTransformer

        counts = _in_lots(counter, texts)
        holders = np.bincount(counts.indices)
        buckets = np.flatnonzero(holders >= fewest)
        if len(buckets) > most:
            buckets = np.sort(buckets[np.argsort(-holders[buckets], kind="stable")[:most]])
        counts = _only(counts, buckets)
        tfidf = TfidfTransformer(sublinear_tf=True).fit(counts)
        return tfidf.transform(counts, copy=False), cls(counter, buckets, tfidf)

    def transform(self, texts: pl.Series) -> Any:
        """A row of length 1 for each text, or of zeros where it has none of the terms."""
        return self.tfidf.transform(_only(_in_lots(self.counter, texts), self.buckets), copy=False)

    def words(self, texts: pl.Series) -> dict[int, str]:
        """For each column that stands for one word of `texts`, that word."""
        words = _tokens(texts, _WORD)[1].value_counts(name="n").sort("n", "token")["token"]
        columns = _columns(self.buckets)[_buckets(keyed_hash(words, seed=0))]
        return {c: word for c, word in zip(columns.tolist(), words, strict=True) if c >= 0}


def _columns(buckets: Ints) -> Ints:
    columns = np.full(1 << _BITS, -1, dtype=np.int32)
    columns[buckets] = np.arange(len(buckets))
    return columns


def _only(counts: Any, buckets: Ints) -> Any:
    """The counts of these buckets, with one empty column if there are none."""
    columns, shape = _columns(buckets).take(counts.indices), (counts.shape[0], len(buckets) or 1)
    kept = sparse.csr_matrix((counts.data * (columns >= 0), columns.clip(0), counts.indptr), shape)
    kept.eliminate_zeros()
    return kept if kept.has_sorted_indices else kept.tocsc().tocsr()  # The fastest way to sort.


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
    codes = words.cast(pl.Enum(distinct)).to_physical().to_numpy()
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


_MOST_TERMS, _MOST_LETTERS = 200_000, 5_000_000
FARTHEST = 10
"""In standard deviations. One wild cell must not decide a linear model."""


@dataclass(frozen=True)
class Scaling:
    """Columns centred and scaled. A gap becomes the mean, and a 0/1 column marks where it was."""

    centre: Floats
    spread: Floats
    gappy: Bools

    @classmethod
    def of(cls, numbers: Floats) -> "Scaling":
        gaps = np.isnan(numbers)
        gappy = np.asarray(gaps.any(axis=0))
        present = ~gaps if gappy.any() else np.True_
        count = np.maximum(len(numbers) - gaps.sum(axis=0), 1)
        centre = numbers.sum(axis=0, where=present, dtype=np.float64) / count
        squares = np.square(numbers - centre).sum(axis=0, where=present)
        spread = np.sqrt(squares / count)
        return cls(centre, np.where(spread > 1e-12 * np.abs(centre), spread, np.inf), gappy)

    def transform(self, numbers: Floats) -> Floats:
        scaled: Floats = numbers - self.centre
        scaled /= self.spread
        gaps = np.isnan(scaled)
        scaled[gaps] = 0
        scaled.clip(-FARTHEST, FARTHEST, out=scaled)
        return np.hstack([scaled, gaps[:, self.gappy]]) if self.gappy.any() else scaled


@dataclass(frozen=True)
class Encoder:
    """Turns new items into rows like those that `encode` made."""

    terms: tuple[Terms, ...]
    scaling: Scaling | None
    names: tuple[str, ...]

    def transform(self, features: Features) -> Any:
        """The matrix of `features`, which have the same columns. A new category counts as none."""
        numbers = self._aligned(features)
        lacking = bool(self.names) and numbers is None
        if lacking or (features.texts is None) == bool(self.terms):
            learnt = ["text"] * bool(self.terms) + list(self.names)
            raise CrywolfError(
                f"The model learnt from {listing(learnt)}, and these items have other features.",
                "Give new items in the same form as the ones it learnt from.",
            )
        texts = features.texts
        blocks = [] if texts is None else [each.transform(texts) for each in self.terms]
        return self.joined(blocks, numbers)

    def _aligned(self, features: Features) -> Any:
        """The numbers with this encoder's columns, or None if they have others."""
        if features.names == self.names:
            return features.numbers
        places = {name: place for place, name in enumerate(features.names)}
        words = tuple(f"{name} = " for name, kind in features.kinds.items() if kind == "categories")
        if not words or not all(n in places or n.startswith(words) for n in self.names):
            return None
        absent = np.zeros(len(features))
        return np.column_stack(
            [features.numbers[:, places[n]] if n in places else absent for n in self.names]
        )

    def joined(self, blocks: list[Any], numbers: Any) -> Any:
        if self.scaling is not None:
            numbers = self.scaling.transform(numbers)
        if not blocks:
            return numbers
        blocks = [block * np.float32(len(blocks) ** -0.5) for block in blocks]
        if numbers is not None:  # A text's row has length 1, and its numbers count for as much.
            blocks.append(sparse.csr_matrix(numbers / numbers.shape[1] ** 0.5))
        return sparse.hstack(blocks, format="csr", dtype=np.float32)


def encode(features: Features, *, letters: bool = False) -> tuple[Any, Encoder]:
    """A row for each item, and the encoder for later items.

    Texts give a CSR matrix of TF-IDF over words and pairs of words. `letters` adds runs of letters
    where the texts are few enough for that to be quick. Numbers give a scaled array
    without gaps. A sparse matrix stays as it is.
    """
    require_learnable(features)
    found = []
    if (texts := features.texts) is not None:
        quick = letters and text_bytes(features) <= _MOST_LETTERS
        fewest = 1 if len(texts) < 200 else 2
        found = [
            Terms.of(texts, counter, fewest=fewest, most=_MOST_TERMS)
            for counter in (words_and_pairs, runs_of_letters)[: 1 + bool(quick)]
        ]
        if not any(block.nnz for block, _ in found):
            raise CrywolfError(
                f"The texts of {features.account.source} have no words in common.",
                f"Check that this is the column with the texts, or name it with {option('use')}.",
            )
    dense = isinstance(features.numbers, np.ndarray)
    scaling = Scaling.of(features.numbers) if dense else None
    encoder = Encoder(tuple(terms for _, terms in found), scaling, features.names)
    return encoder.joined([block for block, _ in found], features.numbers), encoder


MOST_ITEMS, MOST_TEXT_BYTES = 5_000_000, 500_000_000


def require_learnable(features: Features) -> None:
    source, fix = features.account.source, "Work on one part of the items at a time."
    limit(len(features), MOST_ITEMS, "items to learn from", source, fix)
    limit(text_bytes(features), MOST_TEXT_BYTES, "bytes of text to learn from", source, fix)


def text_bytes(features: Features) -> int:
    return 0 if features.texts is None else int(features.texts.str.len_bytes().to_numpy().sum())
