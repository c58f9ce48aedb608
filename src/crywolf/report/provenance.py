"""How a result was computed: its options and its seed."""

from dataclasses import fields
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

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
