"""Texts and numbers as a matrix for scikit-learn. No label is looked at."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Bools, Floats
from crywolf.tables.features import Features

MOST_TERMS = 200_000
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

    vectorizers: tuple[Any, ...]
    scaling: Scaling | None
    names: tuple[str, ...]

    def transform(self, features: Features) -> Any:
        """The matrix of `features`, which have the same columns. A new category counts as none."""
        numbers = self._aligned(features)
        lacking = bool(self.names) and numbers is None
        if lacking or (features.texts is None) == bool(self.vectorizers):
            learnt = ["text"] * bool(self.vectorizers) + list(self.names)
            raise CrywolfError(
                f"The model learnt from {listing(learnt)}, and these items have other features.",
                "Give new items in the same form as the ones it learnt from.",
            )
        texts = [] if features.texts is None else features.texts.to_list()
        return self.joined([each.transform(texts) for each in self.vectorizers], numbers)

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

    def joined(self, terms: list[Any], numbers: Any) -> Any:
        if self.scaling is not None:
            numbers = self.scaling.transform(numbers)
        if not terms:
            return numbers
        blocks = [block / len(terms) ** 0.5 for block in terms]
        if numbers is not None:  # A text's row has length 1, and its numbers count for as much.
            blocks.append(sparse.csr_matrix(numbers / numbers.shape[1] ** 0.5))
        return sparse.hstack(blocks, format="csr", dtype=np.float32)


def encode(features: Features, *, letters: bool = False) -> tuple[Any, Encoder]:
    """A row for each item, and the encoder for later items.

    Texts give a CSR matrix of TF-IDF over words and pairs of words; `letters` adds runs of two to
    five letters, which is slower and copes with misspelling. Numbers give a scaled array without
    gaps. A sparse matrix stays as it is.
    """
    vectorizers, terms = [], []
    if features.texts is not None:
        texts = features.texts.to_list()
        unspaced = 2 * features.texts.str.contains(r"[\p{Han}\p{Hiragana}\p{Thai}]").sum()
        for vectorizer in _vectorizers(len(texts), letters or unspaced > len(texts)):
            try:
                terms.append(vectorizer.fit_transform(texts))
            except ValueError:  # No term occurs often enough.
                continue
            vectorizers.append(vectorizer)
        if not terms:
            raise CrywolfError(
                f"The texts of {features.account.source} have no words in common.",
                f"Check that this is the column with the texts, or name it with {option('use')}.",
            )
    dense = isinstance(features.numbers, np.ndarray)
    scaling = Scaling.of(features.numbers) if dense else None
    encoder = Encoder(tuple(vectorizers), scaling, features.names)
    return encoder.joined(terms, features.numbers), encoder


def _vectorizers(size: int, letters: bool) -> list[Any]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    shared = {
        "sublinear_tf": True,
        "min_df": 1 if size < 200 else 2,
        "max_features": MOST_TERMS,
        "dtype": np.float32,
    }
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", **shared)
    runs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared)
    return [words, runs] if letters else [words]
