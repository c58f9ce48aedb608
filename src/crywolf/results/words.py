"""Numbers, names and sentences as people read them, in a terminal, a notebook or a page."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from os.path import commonprefix
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class ClassNames:
    """The user's own spelling of the positive class, and of the other where there is just one."""

    positive: str = "1"
    negative: str | None = None

    @property
    def adjective(self) -> str:
        """The positive class in a sentence: `"spam"`, or plain `positive` for 1, true and yes."""
        evident = self.positive.casefold() in {"1", "true", "yes"}
        return "positive" if evident else f'"{self.positive}"'


class Cell(str):
    """A figure as it is printed, which keeps its numbers for when its table becomes a frame.

    `more`, such as `low` and `high`, become columns of their own.
    """

    numbers: dict[str, Any]

    def __new__(cls, text: str, value: float | None = None, **more: Any) -> Self:
        cell = super().__new__(cls, text)
        cell.numbers = {"value": value, **more}
        return cell


def whole(number: float) -> Cell:
    """A count, with commas."""
    return Cell(f"{number:,.0f}", number)


def rough(share: float) -> Cell:
    """A simulated share, in whole percent."""
    return Cell(f"{share:.0%}", share)


def percent(share: float) -> str:
    """A share to one decimal, or near 0% and 100% to two digits of its distance from them.

    >>> [percent(share) for share in (0.9123, 0.00072, 0.001, 0.99954, 1)]
    ['91.2%', '0.072%', '0.1%', '99.954%', '100%']
    """
    if (end := round(share, 11) + 0) in (0, 1):
        return Cell(f"{end:.0%}", float(share))
    return Cell(_decimals(100 * share, 1, whole=100) + "%", share)


def decimal(number: float) -> str:
    """A figure such as a kappa to three decimals, and a rare rate to two digits."""
    return _decimals(number, 3, whole=1)


def _decimals(number: float, least: int, *, whole: float) -> str:
    distance = round(min(abs(number), abs(whole - abs(number))), 9)
    digits = max(least, 1 - math.floor(math.log10(distance))) if distance > 0 else least
    text = f"{number:.{digits}f}"
    return re.sub(rf"(?<=\.\d{{{least}}})(\d*?)0+$", r"\1", text)


def stated_percent(share: float) -> str:
    """A share that the user chose, such as a floor or a confidence, with every digit they gave."""
    return Cell(f"{share * 100:.10g}%", share)


def per_hundred(share: float) -> str:
    """The number in "of every 100, about 91"; never 0 or 100 unless the share is exactly that."""
    rounded = round(share * 100)
    return str(rounded) if 0 < rounded < 100 else percent(share).removesuffix("%")


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """`1 item`, `2,500 items`."""
    rounded = round(number)
    return f"{rounded:,} {noun if rounded == 1 else plural or noun + 's'}"


def on_unknown(items: int) -> list[str]:
    """A note on the settled items that have no label, if there are any."""
    note = (
        f"Skipped, tied or late: {counted(items, 'item')}. The values leave them out, and the "
        "intervals allow for their going either way."
    )
    return [note] if items else []


def amount(number: float) -> str:
    """Money or hours: whole from 100 up, and three digits below that."""
    return whole(number) if abs(number) >= 100 else Cell(f"{round(number, 6) + 0:.3g}", number)


SHORT = 3
"""A score of so many significant digits is short already: people round to such numbers."""


def shortest(score: Any, above: float = -math.inf, *, digits: int = 1) -> float:
    """The threshold with the fewest digits that takes in `score` and leaves out the score `above`.

    It is rounded down, to `digits` at least. A float32 falls on the same side of it whether it is
    compared as it is, widened, or read back from text.

    >>> shortest(0.6692560315132141, 0.6687), shortest(-0.31415, -0.4), shortest(0.85, 0.1)
    (0.669, -0.32, 0.85)
    >>> shortest(np.float32(0.7), np.float32(0.65))  # Widened, that 0.7 is 0.699999988.
    0.699
    """
    kind = np.float32 if isinstance(score, np.float32) else np.float64
    most = Decimal(repr(min(float(score), written := float(str(score)))))
    if len(Decimal(repr(written)).normalize().as_tuple().digits) <= SHORT:
        digits = SHORT
    for length in range(digits, 17):
        rounded = float(Context(length, ROUND_FLOOR).plus(most))
        with np.errstate(over="ignore"):
            if kind(rounded) > kind(above):
                return rounded + 0.0
    return float(score)


def score_text(score: float | None) -> str:
    """A threshold with all its digits, since people copy it. `shortest` is what keeps them few."""
    if score is None:
        return Cell("none")
    plain = np.format_float_positional(float(score), trim="-")
    return Cell(plain if len(plain) <= 14 else repr(float(score)).removesuffix(".0"), float(score))


def clipped(text: str, most: int) -> str:
    """`text`, cut short with an ellipsis if it is over `most` characters."""
    return text if len(text) <= most else text[: most - 1] + "…"


def short_labels(names: Iterable[str], most: int) -> dict[str, str]:
    """A label of at most `most` characters for each name. No two are alike.

    A name that starts like another keeps the place where they part, or else gets a number.

    >>> names = ["threats of violence at people", "threats of violence at animals", "spam"]
    >>> list(short_labels(names, 20).values())
    ['threats of vi…people', 'threats of v…animals', 'spam']
    """
    labels = {name: clipped(name, most) for name in names}
    alike: dict[str, list[str]] = {}
    for name, label in labels.items():
        alike.setdefault(label, []).append(name)
    for group in (group for group in alike.values() if len(group) > 1):
        shared = commonprefix(group)  # noqa: RUF071 (these are no paths)
        start = max(shared.rfind(" ") + 1, len(shared) - most // 4)
        for name in group:
            end = clipped(name[start:], most * 2 // 3)
            labels[name] = name if len(name) <= most else f"{name[: most - len(end) - 1]}…{end}"
    uses = Counter(labels.values())
    return {
        name: label if uses[label] == 1 else clipped(f"{place}. {label}", most)
        for place, (name, label) in enumerate(labels.items(), 1)
    }


class Step(str):
    """A sentence that says what to do. A report sets it beside the answer."""


class Gloss(str):
    """A sentence that says in words what a table holds. A report leaves it to the table."""


_OPTION = re.compile(r" \(in Python, |(`|(?<=: ))crywolf [a-z]")
_REMNANT = re.compile(r"\S*|Or .*|.* (run|use|see|try)")
_SENTENCE_END = re.compile(r"(?<=[.?])\s+(?=[A-Z])")


def without_options(text: str) -> str:
    """Text for those who will not run crywolf: it names no `errors.option` and no `command`.

    The clause that does goes from its colon on; with no colon, so does its whole sentence.

    >>> without_options("Gold labels would help: give --gold (in Python, gold=). Or not.")
    'Gold labels would help. Or not.'
    """
    if not _OPTION.search(text):
        return text
    kept = []
    for sentence in _SENTENCE_END.split(text):
        if named := _OPTION.search(sentence):
            fact = sentence[: named.start()].rpartition(": ")[0].removesuffix(" with")
            sentence = "" if _REMNANT.fullmatch(fact) else f"{fact}."
        kept.append(sentence)
    return " ".join(filter(None, kept))


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
