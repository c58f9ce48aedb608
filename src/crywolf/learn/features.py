"""Texts and numbers as a matrix to learn from. No label is looked at."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from crywolf.data.features import Features
from crywolf.data.limits import limit
from crywolf.errors import CrywolfError, listing, option
from crywolf.learn.terms import Terms, runs_of_letters, words_and_pairs
from crywolf.results.arrays import Bools, Floats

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
