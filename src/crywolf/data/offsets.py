"""A span, and the repair of offsets that another program counted in its own way."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

UTF16, LINE_ENDS = "UTF-16 offsets", "shifted line ends"
BOTH = f"{UTF16} and {LINE_ENDS}"

_WIDE = re.compile("[\U00010000-\U0010ffff]")
_WIDE_OR_CRLF = re.compile(f"{_WIDE.pattern}|\r\n")
_CRLF = re.compile("\r\n")


class Span(NamedTuple):
    """`text[start:end]`, counted in Unicode code points, and the record that it refers to."""

    start: int
    end: int
    link: str | None = None


class Claim(NamedTuple):
    """Offsets as they were given, and the `quote` that they are said to cover."""

    start: int
    end: int
    quote: str | None = None


class Place(NamedTuple):
    """Offsets in code points. `repair` names what was wrong with those given, if anything."""

    start: int
    end: int
    repair: str | None = None


def locate(text: str, claims: Sequence[Claim], *, utf16: bool = False) -> list[Place | None]:
    """Where each of an item's spans lies in its text; None for one that lies nowhere.

    A way of counting that fits all the spans wins, so a repeated word is not taken for its twin.
    Only a quote can show that offsets are wrong: `utf16` says so of offsets that have none.
    """
    ways = [_Counting(text, UTF16, _WIDE), _Counting(text, BOTH, _WIDE_OR_CRLF)]
    if not utf16:
        ways = [_Counting(text, None, None), ways[0], _Counting(text, LINE_ENDS, _CRLF), ways[1]]
    tries = []
    for way in ways:
        tries.append([way.place(claim) for claim in claims])
        if all(tries[-1]) and (way is ways[0] or _is_shown(claims, tries[0])):
            return tries[-1]
    return [
        places[0] if claim.quote is None else next(filter(None, places), None)
        for claim, *places in zip(claims, *tries, strict=True)
    ]


def _is_shown(claims: Sequence[Claim], as_given: Sequence[Place | None]) -> bool:
    """Whether some quote shows that the offsets are wrong as given."""
    return any(claim.quote and not place for claim, place in zip(claims, as_given, strict=True))


class _Counting:
    """One way to count: UTF-16 gives a wide character two places, and a browser gives CRLF one."""

    def __init__(self, text: str, name: str | None, odd: re.Pattern[str] | None) -> None:
        self._text, self._name, self._odd = text, name, odd

    def place(self, claim: Claim) -> Place | None:
        start, end = self._offset(claim.start), self._offset(claim.end)
        if start is None or end is None or not 0 <= start < end <= len(self._text):
            return None
        quote = None if claim.quote is None else _unix(claim.quote)
        if quote is not None and _unix(self._text[start:end]) not in (quote, quote.strip()):
            return None
        return Place(start, end, None if (start, end) == claim[:2] else self._name)

    def _offset(self, counted: int) -> int | None:
        """In code points; None in the middle of a wide character."""
        starts, drifts = self._drifts
        passed = bisect_left(starts, counted)
        if passed and drifts[passed] > drifts[passed - 1] and counted == starts[passed - 1] + 1:
            return None
        return counted - drifts[passed]

    @cached_property
    def _drifts(self) -> tuple[list[int], list[int]]:
        """Where this count puts each odd character, and how far ahead it is after so many."""
        starts, drifts = [], [0]
        for match in self._odd.finditer(self._text) if self._odd else ():
            starts.append(match.start() + drifts[-1])
            drifts.append(drifts[-1] + (-1 if match[0] == "\r\n" else 1))
        return starts, drifts


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")
