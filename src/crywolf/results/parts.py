"""What results with a part for each rule, slice or class share: names, confidence and cells."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from crywolf.errors import CrywolfError, listing
from crywolf.results.estimate import Estimate
from crywolf.results.words import Cell, counted, whole

SHOWN = 60
"""The most parts that a table shows."""


def part_name(rule: str | None, within: str | None) -> str:
    return " / ".join(filter(None, (rule, within)))


@contextmanager
def naming_part(name: str) -> Iterator[None]:
    """Say which rule or slice an error is about."""
    try:
        yield
    except CrywolfError as error:
        if not name:
            raise
        raise CrywolfError(
            f"For {listing([name])}: {error.problem}", error.hint, *error.answers
        ) from error


def shared_out(confidence: float, parts: int, together: bool) -> float:
    """The confidence of each of several parts, by Bonferroni's inequality if `together`."""
    return 1 - (1 - confidence) / parts if together else confidence


def flattened(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    """Each estimate as three cells of a frame's row."""
    ends = {"": "value", "_low": "low", "_high": "high"}
    return {
        name + end: getattr(each, part)
        for name, each in estimates.items()
        for end, part in ends.items()
    }


def all_of(number: int, noun: str, plural: str | None = None) -> str:
    """`the only rule`, `both rules`, `all 3 rules`."""
    few = {1: f"the only {noun}", 2: f"both {plural or noun + 's'}"}
    return few.get(number, f"all {counted(number, noun, plural)}")


def labels_cell(labels: int, needed: int | None) -> str:
    return Cell(f"{labels:,} (add {needed:,})", labels, needed=needed) if needed else whole(labels)
