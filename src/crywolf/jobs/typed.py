"""Options as people type them, in a command or in a form. `what` names the option in an error."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from crywolf.errors import CrywolfError, listing


def share(text: str, what: str | None) -> float:
    """The number in `0.9` or `90%`."""
    text = text.strip()
    try:
        # In decimal, so that 99.9% is exactly the number that 0.999 is.
        return float(Decimal(text[:-1]) / 100) if text.endswith("%") else float(text)
    except (ArithmeticError, ValueError):
        raise CrywolfError(
            f"{what} needs a number, not {listing([text])}.", "Write 0.9 or 90%."
        ) from None


def floors(values: Sequence[str] | None, what: str) -> Any:
    """Floors by rule, as the library takes them."""
    found: dict[str, float] = {}
    for text in values or ():
        rule, _, typed = text.rpartition("=")
        floor = share(typed, what)
        if found.setdefault(rule.strip() or "*", floor) != floor:
            whom = listing([rule.strip()]) if rule else "every rule"
            raise CrywolfError(f"{what} gives {whom} two floors.", "Keep one.")
    return found or None
