"""Names for new classes: the old classes in them, and what marks out a part of one."""

from typing import Any

import numpy as np

from crywolf.learn.features import Encoder
from crywolf.results.arrays import Bools, Ints
from crywolf.tables.classes import class_key

_MOST_NAMED = 3


def traits_of(encoder: Encoder) -> list[tuple[str, str | None]]:
    """For each column of the encoded features, the words for much of it and for little."""
    traits: list[tuple[str, str | None]] = [
        (f'"{term.strip()}"', None)
        for vectorizer in encoder.vectorizers
        for term in vectorizer.get_feature_names_out()
    ]
    names = [f"feature {name}" if name.isdigit() else name for name in encoder.names]
    for name in names:
        traits.append((name, f"not {name}") if " = " in name else (f"high {name}", f"low {name}"))
    if encoder.scaling is not None:
        gappy = np.flatnonzero(encoder.scaling.gappy)
        traits += [(f"no {names[column]}", f"with {names[column]}") for column in gappy]
    return traits


def mark_of(
    matrix: Any, inside: Bools, outside: Bools, traits: list[tuple[str, str | None]]
) -> str:
    """The one feature that most sets the rows `inside` apart from those `outside`."""
    near, far = (np.asarray(matrix[rows].mean(axis=0)).ravel() for rows in (inside, outside))
    excess = near - far
    two_sided = np.array([low is not None for _, low in traits])
    column = int(np.where(two_sided, np.abs(excess), excess).argmax())
    high, low = traits[column]
    return high if low is None or excess[column] > 0 else low


def class_names(
    old: tuple[str, ...],
    homes: Bools,
    sizes: Ints,
    codes: tuple[Ints, Ints],
    described: tuple[Any, Encoder],
) -> tuple[str, ...]:
    """`homes` says which old classes found each new one, and `sizes` how many items they bring.

    `codes` are the sample's old and new classes, and `described` its rows and their encoder.
    """
    (before, after), (matrix, encoder) = codes, described
    divided = homes.sum(axis=1) > 1
    traits = traits_of(encoder) if divided.any() else []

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
