"""How far one item's predicted spans match its correct ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from crywolf.data.offsets import Span
from crywolf.errors import CrywolfError, listing

STAGES = {
    "span_exact": "its start and end are exact",
    "span_overlap": "it overlaps a correct one",
    "link_exact": "its start, end and link are exact",
    "link_overlap": "it overlaps a correct one with the same link",
}
"""When a span counts as right, by the field of `Tally` that counts those."""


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


def read_stage(stage: object) -> str:
    """One of `STAGES`."""
    if (name := str(stage).lower().replace("-", "_")) not in STAGES:
        raise CrywolfError(
            f"There is no stage {listing([stage])}.", f"Choose one of {listing(list(STAGES))}."
        )
    return name


def tally(predicted: Sequence[Span], correct: Sequence[Span]) -> Tally:
    """Matches are one to one. Two spans with no link have the same link."""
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
