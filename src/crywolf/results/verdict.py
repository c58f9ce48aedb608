"""Whether a goal holds."""

from enum import StrEnum


class Verdict(StrEnum):
    """Each member equals its name as text, so `verdict == "met"` works."""

    MET = "met"
    NOT_MET = "not_met"
    UNDECIDED = "undecided"
