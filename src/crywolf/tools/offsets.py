"""A tool's spans, placed in their text."""

from collections.abc import Sequence

from crywolf.data.offsets import Claim, Place, locate
from crywolf.tools.tasks import Mark


def placed(marks: Sequence[Mark], text: str | None) -> list[Place] | None:
    """Where each span lies, in code points; None if one lies nowhere, or could lie in two places.

    A quote shows how the tool counted. doccano and Argilla give none and may count an emoji as
    two, so there the count that keeps every word whole decides.
    """
    claims = [Claim(mark.start, mark.end, mark.text) for mark in marks]
    if text is None:
        fit = all(0 <= claim.start < claim.end for claim in claims)
        return [Place(claim.start, claim.end) for claim in claims] if fit else None
    as_given = _all_placed(locate(text, claims))
    if text.isascii() or any(claim.quote for claim in claims):
        return as_given
    as_utf16 = _all_placed(locate(text, claims, utf16=True))
    if as_given == as_utf16 or as_given is None or as_utf16 is None:
        return as_utf16 if as_given is None else as_given
    whole = [way for way in (as_given, as_utf16) if all(_is_whole(text, place) for place in way)]
    return whole[0] if len(whole) == 1 else None


def _all_placed(places: list[Place | None]) -> list[Place] | None:
    found = [place for place in places if place is not None]
    return found if len(found) == len(places) else None


def _is_whole(text: str, place: Place) -> bool:
    """Whether a span cuts no word, and has no space at either end."""
    inside = text[place.start : place.end]
    cuts = (text[at - 1 : at + 1] for at in (place.start, place.end) if 0 < at < len(text))
    return inside == inside.strip() and not any(pair.isalnum() for pair in cuts)
