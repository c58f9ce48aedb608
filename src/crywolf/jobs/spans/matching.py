"""How far one item's predicted spans match its correct ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from crywolf.data.offsets import Span


class Tally(NamedTuple):
    """An item's counts. The first three are 0 or 1; the last four count matched pairs."""

    flagged: float
    positive: float
    found: float
    predicted: float
    correct: float
    span_overlap: float
    span_exact: float
    link_overlap: float
    link_exact: float


AT = {name: at for at, name in enumerate(Tally._fields)}
"""The place of each count in a `Tally`."""


def tally(predicted: Sequence[Span], correct: Sequence[Span]) -> Tally:
    """Matches are one to one. Two spans with no link have the same link.

    >>> found = tally([Span(0, 4), Span(9, 12)], [Span(0, 4), Span(8, 12), Span(20, 25)])
    >>> found.span_exact, found.span_overlap, found.correct
    (1, 2, 3)
    """
    by_link = defaultdict[str | None, tuple[list[Span], list[Span]]](lambda: ([], []))
    for side, spans in enumerate((predicted, correct)):
        for span in spans:
            by_link[span.link][side].append(span)
    return Tally(
        flagged=bool(predicted),
        positive=bool(correct),
        found=bool(predicted and correct),
        predicted=len(predicted),
        correct=len(correct),
        span_overlap=overlapping(predicted, correct),
        span_exact=(Counter(s[:2] for s in predicted) & Counter(s[:2] for s in correct)).total(),
        link_overlap=sum(overlapping(*sides) for sides in by_link.values()),
        link_exact=len(set(predicted) & set(correct)),
    )


def overlapping(ones: Sequence[Span], others: Sequence[Span]) -> int:
    """The most pairs that share a character, with no span in two pairs.

    The span that ends first takes, of those that it overlaps, the one that ends first. No other
    choice leaves more for the spans that follow.
    """
    spans = [(*span[:2], side) for side, own in enumerate((ones, others)) for span in own]
    unbegun = sorted(range(len(spans)), key=spans.__getitem__, reverse=True)
    begun: tuple[list[tuple[int, int]], ...] = ([], [])
    settled, pairs = set[int](), 0
    for at in sorted(range(len(spans)), key=lambda at: spans[at][1]):
        _, end, side = spans[at]
        while unbegun and spans[unbegun[-1]][0] < end:
            _, own_end, own_side = spans[other := unbegun.pop()]
            heappush(begun[own_side], (own_end, other))
        while at not in settled and begun[1 - side]:
            if (partner := heappop(begun[1 - side])[1]) not in settled:
                settled |= {at, partner}
                pairs += 1
        settled.add(at)
    return pairs
