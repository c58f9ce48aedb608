"""The ways of seeing a pool: by its words, its embeddings or its numbers. Each is built once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.svm import SVC, LinearSVC

from crywolf.learn.features import Terms, words_and_pairs
from crywolf.learn.models import unchecked
from crywolf.results.arrays import Bools, Floats, Ints

_FAVOUR, _LOOSE, _TIGHT = 30, 0.1, 1.0
"""The positives' weight against the negatives', and two costs. They were the best of a few tried
on the three reviews of `benchmarks/search.py`."""
_CELLS = 200_000
"""The kernel is worked out in lots of about so many cells, to bound its memory."""


@dataclass(frozen=True)
class Lesson:
    """The rows to learn from. `balanced` asks for a fair boundary, not the best ranking."""

    rows: Ints
    labels: Bools
    balanced: bool

    @property
    def cost(self) -> float:
        """Of an error. A loose fit ranks best."""
        return _TIGHT if self.balanced else _LOOSE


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
        parts = [self.matrix[lesson.rows], self.hints]
        rows, used = _narrowed(parts) if sparse.issparse(self.matrix) else (np.vstack(parts), ...)
        # Few positives must outweigh many negatives, or the last ones sink among them.
        favour = 1 if lesson.balanced else _FAVOUR
        costs = _costs(labels, lesson.cost, favour)
        with unchecked():
            svm = LinearSVC(dual=True, tol=0.1, random_state=0).fit(rows, labels, costs)
        slopes = np.zeros(self.matrix.shape[1], dtype=self.matrix.dtype)
        slopes[used] = svm.coef_[0]
        scores: Floats = self.matrix @ slopes + svm.intercept_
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
        rows, gamma = self.matrix[lesson.rows], 1 / self.matrix.shape[1]
        # The squared hinge loss is a hard margin, with each row's cost on the kernel's diagonal.
        kernel = _gaussian(rows, rows, gamma).astype(float)
        kernel.flat[:: len(rows) + 1] += 0.5 / _costs(lesson.labels, lesson.cost, 1)
        with unchecked():
            svm = SVC(C=1e6, kernel="precomputed", tol=0.1).fit(kernel, lesson.labels)
        support, weights = rows[svm.support_], svm.dual_coef_[0].astype(np.float32)
        lots = np.array_split(self.matrix, 1 + len(self.matrix) * len(support) // _CELLS)
        parts = [_gaussian(lot, support, gamma) @ weights for lot in lots]
        scores: Floats = np.concatenate(parts) + svm.intercept_
        return scores


View = LinearView | CurvedView


def word_view(texts: pl.Series, hints: Sequence[str]) -> LinearView:
    """TF-IDF of words and pairs of words, even the rarest."""
    matrix, _ = Terms.of(pl.concat([texts, pl.Series(hints, dtype=pl.String)]), words_and_pairs)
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


def _gaussian(rows: Floats, others: Floats, gamma: float) -> Floats:
    """As `rbf_kernel`, which works in double precision and would make a batch twice as slow."""
    near: Floats = rows @ (2 * gamma * others.T) - gamma * np.square(others).sum(axis=1)
    near -= gamma * np.square(rows).sum(axis=1, keepdims=True)
    return np.exp(near, out=near)


def _costs(labels: Bools, cost: float, favour: float) -> Floats:
    """Of an error on each row, where the positives together count `favour` times the negatives."""
    shares = np.where(labels, favour / labels.sum(), 1 / (~labels).sum())
    costs: Floats = cost * shares / shares.mean()
    return costs


def _narrowed(parts: list[Any]) -> tuple[Any, Any]:
    """Sparse rows without their empty columns, which would slow the solver, and those kept."""
    rows = sparse.vstack(parts, format="csr")
    held = np.zeros(rows.shape[1], dtype=bool)
    held[rows.indices] = True
    columns = (held.cumsum(dtype=np.int32) - 1).take(rows.indices)
    shape = rows.shape[0], int(held.sum())
    return sparse.csr_matrix((rows.data, columns, rows.indptr), shape), held
