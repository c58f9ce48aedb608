"""The ways of seeing a pool: by its words, its embeddings or its numbers. Each is built once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.svm import SVC, LinearSVC

from crywolf.results.arrays import Bools, Floats, Ints

# A word, or one character of a script that is written without spaces.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]{{2,}}"
_FAVOUR, _LOOSE, _TIGHT = 30, 0.1, 1.0
_CELLS = 2_000_000


@dataclass(frozen=True)
class Lesson:
    """The rows to learn from. `balanced` asks for a fair boundary, not the best ranking."""

    rows: Ints
    labels: Bools
    balanced: bool


@dataclass(frozen=True)
class LinearView:
    """A linear support vector machine. `hints` are rows for positives from outside the pool."""

    matrix: Any
    hints: Any
    most_rows = 2_500

    def scores(self, lesson: Lesson) -> Floats | None:
        labels = np.concatenate([lesson.labels, np.ones(self.hints.shape[0], dtype=bool)])
        if not labels.any():
            return None
        parts, used = [self.matrix[lesson.rows], self.hints], np.arange(self.matrix.shape[1])
        if sparse.issparse(self.matrix):  # The solver's work grows with the columns, used or not.
            rows: Any = sparse.vstack(parts, format="csr")
            used = np.flatnonzero(np.bincount(rows.indices, minlength=1))
            used = used if len(used) else np.zeros(1, dtype=np.intp)
            rows = rows[:, used]
        else:
            rows = np.vstack(parts)
        # Few positives must outweigh many negatives, or the last ones sink among them.
        favour, cost = (1, _TIGHT) if lesson.balanced else (_FAVOUR, _LOOSE)
        weights = np.where(labels, favour / labels.sum(), 1 / (~labels).sum())
        machine = LinearSVC(C=cost, dual=False, tol=1e-3)
        machine.fit(rows, labels, sample_weight=weights / weights.mean())
        slopes = np.zeros(self.matrix.shape[1], dtype=self.matrix.dtype)
        slopes[used] = machine.coef_[0]
        scores: Floats = self.matrix @ slopes + machine.intercept_[0]
        return scores


@dataclass(frozen=True)
class CurvedView:
    """A support vector machine with a Gaussian kernel, on scaled numbers.

    An item unlike all that were read scores above one like the negatives, so it explores too.
    """

    matrix: Floats
    most_rows = 1_000

    def scores(self, lesson: Lesson) -> Floats | None:
        if not lesson.labels.any():
            return None
        gamma = 1 / self.matrix.shape[1]
        machine = SVC(C=_TIGHT, gamma=gamma, class_weight="balanced")
        machine.fit(self.matrix[lesson.rows], lesson.labels)
        # As matrix products, this is some twenty times faster than `decision_function`.
        support = machine.support_vectors_.astype(np.float32)
        weights, lengths = machine.dual_coef_[0].astype(np.float32), np.square(support).sum(axis=1)
        parts = []
        for rows in np.array_split(self.matrix, 1 + len(self.matrix) * len(support) // _CELLS):
            near = rows @ (2 * gamma * support.T) - gamma * lengths
            near -= gamma * np.square(rows).sum(axis=1, keepdims=True)
            parts.append(np.exp(near, out=near) @ weights)
        scores: Floats = np.concatenate(parts) + machine.intercept_[0]
        return scores


View = LinearView | CurvedView


def word_view(texts: Sequence[str], hints: Sequence[str]) -> LinearView:
    """TF-IDF of words and pairs of words. Hashing keeps even the rarest, with no vocabulary."""
    counter = HashingVectorizer(
        token_pattern=_WORD, ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32
    )
    counts = counter.transform([*texts, *hints])
    matrix = TfidfTransformer(sublinear_tf=True).fit(counts).transform(counts, copy=False)
    return LinearView(matrix[: len(texts)], matrix[len(texts) :])


def embedding_view(vectors: Floats, hints: Floats) -> LinearView:
    """Centred, since the texts of one pool share a topic that says nothing about any of them."""
    centred = np.vstack([vectors, hints]) - vectors.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return LinearView(centred[: len(vectors)], centred[len(vectors) :])


def number_view(matrix: Any) -> View:
    if isinstance(matrix, np.ndarray):
        return CurvedView(matrix.astype(np.float32))
    return LinearView(matrix, matrix[:0])
