"""Names for new classes: the old classes in them, and what marks out a part of one."""

from typing import Any

import numpy as np
import polars as pl

from crywolf.data.classes import class_key
from crywolf.learn.features import Encoder
from crywolf.results.arrays import Bools, Ints

Traits = dict[int, tuple[str, str | None]]
_MOST_NAMED = 3


def traits_of(encoder: Encoder, texts: pl.Series | None) -> Traits:
    """The words for much and for little of each encoded column that has a name."""
    traits: list[tuple[str, str | None]] = []
    names = [f"feature {name}" if name.isdigit() else name for name in encoder.names]
    for name in names:
        traits.append((name, f"not {name}") if " = " in name else (f"high {name}", f"low {name}"))
    if encoder.scaling is not None:
        gappy = np.flatnonzero(encoder.scaling.gappy)
        traits += [(f"no {names[column]}", f"with {names[column]}") for column in gappy]
    if texts is None:
        return dict(enumerate(traits))
    [terms] = encoder.terms
    words: Traits = {column: (f'"{word}"', None) for column, word in terms.words(texts).items()}
    return words | dict(enumerate(traits, max(len(terms.buckets), 1)))


def mark_of(matrix: Any, inside: Bools, outside: Bools, traits: Traits) -> str:
    """The one feature that most sets the rows `inside` apart from those `outside`."""
    near, far = (np.asarray(matrix[rows].mean(axis=0)).ravel() for rows in (inside, outside))
    columns = sorted(traits)
    excess = (near - far)[columns]
    two_sided = np.array([traits[column][1] is not None for column in columns])
    best = int(np.where(two_sided, np.abs(excess), excess).argmax())
    high, low = traits[columns[best]]
    return high if low is None or excess[best] > 0 else low


def class_names(
    old: tuple[str, ...],
    homes: Bools,
    sizes: Ints,
    codes: tuple[Ints, Ints],
    described: tuple[Any, Encoder, pl.Series | None],
) -> tuple[str, ...]:
    """`homes` says which old classes found each new one, and `sizes` how many items they bring.

    `codes` are the sample's old and new classes, and `described` its rows, encoder and texts.
    """
    (before, after), (matrix, encoder, texts) = codes, described
    divided = homes.sum(axis=1) > 1
    traits = traits_of(encoder, texts) if divided.any() else {}

    def named(code: int, new: int) -> str:
        if not divided[code]:
            return old[code]
        own = before == code
        return (
            f"{old[code]} ({mark_of(matrix, own & (after == new), own & (after != new), traits)})"
        )

    names = []
    for new, founders in enumerate(homes.T):
        largest = sorted(np.flatnonzero(founders).tolist(), key=lambda code: -sizes[code, new])
        words = [named(code, new) for code in sorted(largest[:_MOST_NAMED])]
        more = [f"{len(largest) - _MOST_NAMED} more"] if len(largest) > _MOST_NAMED else []
        names.append(" + ".join(words + more) or "new group")
    return _distinct(names)


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Numbered where two would be read back as one class."""
    found: dict[str, str] = {}
    for name in names:
        numbered, number = name, 1
        while class_key(numbered) in found:
            number += 1
            numbered = f"{name} {number}"
        found[class_key(numbered)] = numbered
    return tuple(found.values())
