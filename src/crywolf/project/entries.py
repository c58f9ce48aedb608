"""Checks on what people type or send: names, notes, spans and durations."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from crywolf.data.offsets import Span
from crywolf.errors import CrywolfError, listing

MOST_SPANS, LONGEST_NOTE, LONGEST_NAME = 10_000, 10_000, 200
_LONGEST_ANSWER = 7 * 24 * 3600
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def name_of(given: object, what: str) -> str:
    """A name or key as it is stored."""
    name = str(given).strip() if isinstance(given, str | int) else ""
    if not 0 < len(name) <= LONGEST_NAME or _UNSTORABLE.search(name):
        raise CrywolfError(
            f"{listing([given])} cannot be {what}.", f"Use 1 to {LONGEST_NAME} characters."
        )
    return name


def text_of(given: object, what: str) -> str | None:
    """Free text, or None for a blank. What no database can hold becomes U+FFFD."""
    if given is None:
        return None
    if not isinstance(given, str) or len(given) > LONGEST_NOTE:
        raise CrywolfError(
            f"The {what} is too long, or is not text.", f"Keep it to {LONGEST_NOTE:,} characters."
        )
    return _UNSTORABLE.sub("\ufffd", given).strip() or None


def duration(given: object) -> float | None:
    """A wrong clock must not cost an answer, so a duration that cannot be is only dropped."""
    return (
        float(given) if isinstance(given, Real) and 0 <= float(given) <= _LONGEST_ANSWER else None
    )


def spans_in(given: Any, text: str) -> tuple[Span, ...]:
    """Distinct spans that lie inside `text`, in order."""
    if isinstance(given, str) or not isinstance(given, Sequence) or len(given) > MOST_SPANS:
        raise CrywolfError(
            f"The spans must be a list of at most {MOST_SPANS:,}.",
            "Give an empty list where the text has none.",
        )
    spans = {_span(each._asdict() if isinstance(each, Span) else each, len(text)) for each in given}
    return tuple(sorted(spans, key=lambda s: (s.start, s.end, s.link or "")))


def _span(given: Any, length: int) -> Span:
    parts = given if isinstance(given, Mapping) else {}
    start, end = parts.get("start"), parts.get("end")
    if not (type(start) is int and type(end) is int and 0 <= start < end <= length):
        raise CrywolfError(
            f"The span {listing([given])} does not lie in the text, of {length:,} characters.",
            "Give `start` and `end` as whole numbers of code points, with the end after the start.",
        )
    return Span(start, end, text_of(parts.get("link"), "link"))
