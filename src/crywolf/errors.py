"""The error that crywolf raises for anything a user can put right."""

from collections.abc import Mapping, Sequence
from typing import Any


class CrywolfError(ValueError):
    """Bad input. `problem` says what is wrong and where; `hint` names the fix.

    Where the input could be read in several ways, `answers` has the options that choose each.
    """

    def __init__(self, problem: str, hint: str, *answers: Mapping[str, Any]) -> None:
        super().__init__(problem, hint, *answers)
        self.problem = problem
        self.hint = hint
        self.answers = answers

    def __str__(self) -> str:
        return f"{self.problem} {self.hint}"


def option(name: str, value: object = None) -> str:
    """Spell an option for both kinds of user: `--missing drop (in Python, missing='drop')`."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{flag} (in Python, {name}=)"
    if value is True:
        return f"{flag} (in Python, {name}=True)"
    return f"{flag} {value} (in Python, {name}={value!r})"


_LONGEST_NAME = 200


def listing(values: Sequence[object], *, most: int = 8) -> str:
    """Quote a user's values for a sentence. Names stay whole; only a long text loses its middle."""
    texts, half = [str(value) for value in values[:most]], _LONGEST_NAME // 2
    shown = ", ".join(
        repr(text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}")
        for text in texts
    )
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
