"""How a result was computed: its options, its seed and a fingerprint of its data."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np

from crywolf.results import Result
from crywolf.results.words import stated_percent

# The fields of a result that the user chose: what to call each, and how to write it.
_OPTIONS: dict[str, tuple[str, Any]] = {
    "names": ("Positive class", lambda names: names.positive),
    "goal": ("Goal", lambda goal: f"{goal}, with {stated_percent(goal.confidence)} confidence"),
    "tolerance": ("Tolerance", stated_percent),
    "confidence": ("Confidence", stated_percent),
    "level": ("Level of alpha", str),
    "fitted_by": ("Consensus method", str),
    "budget": ("Budget", str),
    "seed": ("Seed", str),
}


def shareable(path: str) -> str:
    """A path as it may appear in a file for others: an absolute one is cut to the file's name."""
    if path.startswith(("/", "~")):
        return PurePosixPath(path).name
    return PureWindowsPath(path).name if PureWindowsPath(path).is_absolute() else path


def options(result: Result) -> dict[str, str]:
    """The choices behind a result and the results that it is made of."""
    found: dict[str, str] = {}
    for field in fields(result):
        value = getattr(result, field.name)
        if isinstance(value, Result):
            found |= options(value)
        elif field.name in _OPTIONS and value is not None:
            name, written = _OPTIONS[field.name]
            found[name] = written(value)
    return found


def fingerprint(result: Result) -> str | None:
    """A SHA-256 of the numbers that a result keeps of its data, for inputs that were no file."""
    arrays = list(_arrays(result, set()))
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest() if arrays else None


def _arrays(part: object, seen: set[int]) -> Iterator[np.ndarray]:
    """The arrays in `part`, less any that are cached, which depend on what has been asked."""
    if id(part) in seen:
        return
    seen.add(id(part))
    if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
        yield part
    elif type(part).__module__.startswith("crywolf."):
        for name, value in sorted(getattr(part, "__dict__", {}).items()):
            if not isinstance(getattr(type(part), name, None), cached_property):
                yield from _arrays(value, seen)
