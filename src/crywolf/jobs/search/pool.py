"""The items of a search, in an order that does not depend on how they came, and their ranking."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crywolf.data.classes import several
from crywolf.data.features import Features, number_array
from crywolf.data.hashing import keyed_hash
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import SearchDesign
from crywolf.jobs.search.embeddings import embed
from crywolf.learn.features import encode, require_learnable
from crywolf.results.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from crywolf.jobs.search.views import View


_BACKGROUND, _ENOUGH = 200, 10
"""The most unread items that stand in for negatives; and the labels of each class that any model
should be able to fit. Judgements."""


class SearchPool:
    """Rows are shuffled by id, so a file that is sorted by label cannot break ties in its favour.

    `vectors` are the texts' embeddings, where the caller already has them.
    """

    def __init__(self, features: Features, design: SearchDesign, vectors: object = None) -> None:
        require_learnable(features)
        ids = features.items.cast(str)
        order = np.argsort(keyed_hash(ids, seed=0, purpose="search order"))
        self.features, self._design = features.take(order, ""), design
        self.ids: list[str] = ids.gather(order).to_list()
        self._row_of = {item: row for row, item in enumerate(self.ids)}
        self.given_vectors = None if vectors is None else _one_each(vectors, len(order))[order]
        _require_texts(self.features, design)

    def __len__(self) -> int:
        return len(self.ids)

    def under(self, design: SearchDesign) -> "SearchPool":
        """This pool with the features that it has built, if they suit `design`."""
        same = (design.hints, design.embedder) == (self._design.hints, self._design.embedder)
        return self if same else SearchPool(self.features, design, self.given_vectors)

    def __contains__(self, item: str) -> bool:
        return item in self._row_of

    def rows(self, items: Sequence[str]) -> Ints:
        if strays := [item for item in items if item not in self._row_of]:
            raise CrywolfError(
                f"The pool has no item {listing(strays)}, so nothing was recorded.",
                "Use the ids that ask() returns: those of the item column, or else positions.",
            )
        return np.array([self._row_of[item] for item in items], dtype=np.intp)

    def as_given(self, items: Sequence[str]) -> NDArray[Any]:
        """Ids as text, or as whole numbers where they are positions."""
        return self.features.items.gather(self.rows(items)).to_numpy().copy()

    @cached_property
    def texts(self) -> list[str]:
        return [] if self.features.texts is None else self.features.texts.to_list()

    @cached_property
    def vectors(self) -> Floats | None:
        if self.given_vectors is not None or self._design.embedder is None:
            return self.given_vectors
        return embed(self.texts, self._design.embedder)

    @cached_property
    def matrix(self) -> Any:
        """What the user's own model learns from."""
        return encode(self.features)[0] if self.vectors is None else self.vectors

    @cached_property
    def views(self) -> "list[View]":
        # Reading off a result should not cost the loading of scikit-learn.
        from crywolf.jobs.search.views import embedding_view, number_view, word_view

        hints, model, texts = self._design.hints, self._design.embedder, self.features.texts
        views: list[View] = [] if texts is None else [word_view(texts, hints)]
        if self.vectors is not None:
            hinted = embed(hints, model) if hints and model else self.vectors[:0]
            views.append(embedding_view(self.vectors, hinted))
        if self.features.numbers is not None:
            views.append(number_view(encode(replace(self.features, texts=None))[0]))
        return views

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(keyed_hash(self.ids, seed=0).tobytes())
        for text in self.texts:
            digest.update(text.encode() + b"\0")
        numbers = self.features.numbers
        if hasattr(numbers, "tocsr"):
            numbers = np.concatenate([numbers.data, numbers.indices, numbers.indptr])
        if numbers is not None:
            digest.update(np.nan_to_num(numbers.astype("<f8"), nan=np.inf).tobytes())
        return digest.hexdigest()

    def scores(
        self, model: Any, rows: Ints, labels: Bools, *, seed: int, balanced: bool = False
    ) -> Floats | None:
        """A score for each item, or None while there is nothing to learn from.

        With `balanced`, a score above zero means that the item is more likely positive than not.
        """
        from crywolf.jobs.search.views import Lesson

        if model is not None and (own := self._own_scores(model, rows, labels, seed)) is not None:
            return own
        rng = np.random.default_rng([seed, len(rows)])
        unread = np.ones(len(self), dtype=bool)
        unread[rows] = False
        # Nearly every unread item is negative, and a fresh few show the model what is ordinary.
        rest = np.flatnonzero(unread)
        ordinary = rng.choice(rest, min(_BACKGROUND, -(-len(rest) // 8)), replace=False)
        sides = [rng.permutation(rows[side]) for side in (labels, ~labels)]
        if not len(rest):
            return None
        found = []
        for view in self.views:
            yes, no = (side[: view.most_rows] for side in sides)
            taught = np.concatenate([yes, no, ordinary])
            each = view.scores(Lesson(taught, np.arange(len(taught)) < len(yes), balanced))
            found += [] if each is None else [each]
        if not found:
            return None
        if balanced:
            mean: Floats = np.mean(found, axis=0)
            return mean
        # An item need stand out in one view only: no view is the best on every self.
        best: Floats = np.max([(s - s[rest].mean()) / (s[rest].std() or 1) for s in found], axis=0)
        return best

    def _own_scores(self, model: Any, rows: Ints, labels: Bools, seed: int) -> Floats | None:
        from sklearn.base import clone

        if not (fewest := min(labels.sum(), (~labels).sum())):
            return None
        fresh = clone(model)
        unseeded = (
            k for k, v in fresh.get_params().items() if k.endswith("random_state") and v is None
        )
        fresh.set_params(**dict.fromkeys(unseeded, seed % 2**32))
        reads_texts = self.texts and hasattr(
            getattr(fresh, "steps", [[None]])[0][-1], "build_analyzer"
        )
        inputs = np.array(self.texts, dtype=object) if reads_texts else self.matrix
        try:
            fresh.fit(inputs[rows], labels.astype(int))
            if hasattr(fresh, "decision_function"):
                return np.asarray(fresh.decision_function(inputs), dtype=float)
            return np.asarray(fresh.predict_proba(inputs)[:, 1] - 0.5, dtype=float)
        except (ValueError, TypeError) as error:
            if fewest < _ENOUGH and isinstance(
                error, ValueError
            ):  # Too few for folds or neighbours.
                return None
            raise CrywolfError(
                f"Your model failed on {len(rows):,} labels: {error}",
                "Texts reach it as a sparse matrix, or as they are if it starts with a vectorizer.",
            ) from error


def _one_each(vectors: object, size: int) -> Floats:
    array: Floats = number_array(vectors, "the vectors").astype(np.float32)
    if len(array) != size or np.isnan(array).any():
        raise CrywolfError(
            f"The pool has {size:,} items, and there are "
            f"{int((~np.isnan(array).any(axis=1)).sum()):,} vectors without gaps.",
            "Give a whole vector for each item, in the same order.",
        )
    return array


def _require_texts(features: Features, design: SearchDesign) -> None:
    if features.texts is None:
        if design.hints or design.embedder:
            raise CrywolfError(
                "Keywords, examples and embeddings are for texts, and these items have none.",
                f"Name a column of texts with {option('use')}.",
            )
        return
    if not (features.texts.str.strip_chars() != "").any() and features.numbers is None:
        raise CrywolfError("Every text is empty.", f"Name the right column with {option('use')}.")
    words = [word for keyword in design.keywords or () for word in keyword.lower().split()]
    lowered = features.texts.str.to_lowercase() if words and not design.embedder else None
    if lowered is not None and not lowered.str.contains_any(words).any():
        raise CrywolfError(
            f"No text holds any of the keywords {listing(several(design.keywords))}.",
            "Check their spelling, or start without them.",
        )


def check_model(model: Any) -> None:
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if model is not None and (isinstance(model, type) or not (scores and hasattr(model, "fit"))):
        raise CrywolfError(
            f"The model {model!r} cannot rank items.",
            "Give a scikit-learn classifier with predict_proba or decision_function, such as "
            "LogisticRegression().",
        )
