"""Checks on the options of the methods that learn."""

from numbers import Integral

from crywolf.errors import CrywolfError


def whole_number(name: str, value: object, *, least: int) -> int:
    """Refuse a seed or a count that is not a whole number from `least` up."""
    if isinstance(value, Integral) and int(value) >= least:
        return int(value)
    raise CrywolfError(f"The {name} cannot be {value!r}.", f"Give a whole number from {least} up.")
