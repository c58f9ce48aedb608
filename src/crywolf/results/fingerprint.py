"""A hash of the data behind a result."""

import hashlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from crywolf.results.result import Result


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
