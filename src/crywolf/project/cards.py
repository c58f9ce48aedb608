"""Cards and answers: all that a rater may see, and the checks on what they send.

Whatever is not on a `Card` must never reach a rater's browser.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

from sqlalchemy import Connection

from crywolf.data.offsets import Span
from crywolf.data.spans import NO_LINK
from crywolf.errors import CrywolfError, listing
from crywolf.project.settings import MOST_RULES, Settings
from crywolf.store import queue, rules
from crywolf.store.schema import AnyRow, Outcome


@dataclass(frozen=True, kw_only=True)
class Card:
    """One task. An audit, a study, a gold question and an adjudication all look the same.

    A card of the kind "spans" starts from the model's `spans`, for the rater to correct; their
    offsets count code points, not UTF-16 units. `image` is a path or URL as it was imported.
    `fields` has only those that the lead chose to show, and the item's id only if it was chosen
    or the card would otherwise be empty.
    """

    task: int
    kind: Literal["class", "spans"]
    text: str | None
    image: str | None
    fields: Mapping[str, str]
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, row: AnyRow, settings: Settings) -> Self:
        saved = {**json.loads(row.fields or "{}"), "item": row.item}
        every = {name.lower(): value for name, value in saved.items() if value is not None}
        fields = {name: every[name.lower()] for name in settings.show if name.lower() in every}
        if not (fields or row.text or row.image):
            fields = {"item": row.item}
        return cls(
            task=row.task,
            kind="class" if row.spans is None else "spans",
            text=row.text,
            image=row.image,
            fields=fields,
            spans=spans_from(row.spans) or (),
        )


@dataclass(frozen=True, kw_only=True)
class Answered:
    """A rater's own live answer: a `label`, the `rules` broken of those `asked`, `spans`, or a
    skip."""

    card: Card
    label: str | None
    rules: tuple[str, ...] | None
    asked: tuple[str, ...] | None
    spans: tuple[Span, ...] | None
    skipped: bool
    flagged: bool
    note: str | None

    @classmethod
    def of(cls, row: AnyRow, settings: Settings) -> Self:
        return cls.given(Card.of(row, settings), row, settings)

    @classmethod
    def given(cls, card: Card, row: AnyRow, settings: Settings) -> Self:
        verdicts = rules.verdicts_in(row.label) if settings.rules and row.label else None
        asked = None if verdicts is None else tuple(r for r in settings.rules if r in verdicts)
        return cls(
            card=card,
            label=None if settings.rules else row.label,
            rules=asked and tuple(rule for rule in asked if rule in rules.broken_in(row.label)),
            asked=asked,
            spans=spans_from(row.marked),
            skipped=row.outcome == Outcome.SKIP,
            flagged=bool(row.flagged),
            note=row.note,
        )


@dataclass(frozen=True)
class Progress:
    """A rater's tasks: `done`, `waiting` in the queue, and whether a job may add `more`."""

    done: int
    waiting: int
    more: bool


@dataclass(frozen=True)
class Visitor:
    """Whose token it is: a `rater`, by name, or else the lead."""

    rater: str | None

    @property
    def is_lead(self) -> bool:
        return self.rater is None


def spans_from(saved: str | None) -> tuple[Span, ...] | None:
    return None if saved is None else tuple(Span(*span) for span in json.loads(saved))


def spans_text(spans: tuple[Span, ...] | None) -> str | None:
    return None if spans is None else json.dumps(spans)


MOST_CARDS, MOST_SPANS, LONGEST_NOTE, LONGEST_NAME = 100, 10_000, 10_000, 200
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
    link = text_of(parts.get("link"), "link")
    return Span(start, end, None if link is None or link.lower() in NO_LINK else link)


@dataclass(frozen=True)
class Said:
    """What a rater sent. Its `label`, `rules` or `spans` are checked once its task is known."""

    outcome: Outcome
    label: object = None
    spans: object = None
    flagged: bool = False
    note: str | None = None
    seconds: float | None = None
    rules: object = None
    asked: object = None

    @classmethod
    def of(
        cls,
        label: object,
        spans: object,
        rules: object,
        *,
        asked: object,
        skip: bool,
        flag: bool,
        note: object,
        seconds: object,
    ) -> Self:
        if sum(each is not None for each in (label, spans, rules)) + bool(skip) != 1:
            raise CrywolfError("An answer is a label, rules, spans or a skip.", "Give exactly one.")
        outcome = Outcome.SKIP if skip else Outcome.ANSWER
        details = bool(flag), text_of(note, "note"), duration(seconds)
        return cls(outcome, label, spans, *details, rules, asked)

    def label_in(self, settings: Settings) -> str:
        """The label to store. A rule that was not `asked` is unknown."""
        if not settings.rules:
            if (label := settings.class_named(self.label)) is None:
                raise CrywolfError(
                    f"{listing([self.label])} is not one of the classes.",
                    f"Answer with one of {listing(settings.classes)}.",
                )
            return label
        broken = _rules_in(self.rules, settings)
        asked = [] if self.asked is None else _rules_in(self.asked, settings)
        return rules.label_of({r: r in broken for r in (*(asked or settings.rules), *broken)})


def _rules_in(given: object, settings: Settings) -> list[str]:
    if not isinstance(given, list | tuple | set | frozenset) or len(given) > MOST_RULES:
        raise CrywolfError(
            "An answer in this project is a list of the rules broken.",
            f"Give any of {listing(settings.rules, most=20)} as `rules`, or [] for none.",
        )
    return [settings.rule_named(rule) for rule in given]


def record(connection: Connection, rater: int, task: int, key: str | None, said: Said) -> bool:
    """Store an answer, a skip or an undo. False if its `key` was sent before."""
    key = None if key is None else name_of(key, "an answer's key")
    if (held := queue.lease(connection, rater, task_id(task))) is None:
        raise not_theirs(task)
    settings = Settings.of(held.settings)
    rating = {**vars(said), "outcome": said.outcome.value, "key": key}
    if said.outcome is Outcome.ANSWER and held.spans is not None:
        text = queue.cards(connection, [task])[0].text
        rating["spans"] = spans_text(spans_in(said.spans, text or ""))
    elif said.outcome is Outcome.ANSWER:
        rating["label"] = said.label_in(settings)
    if queue.append(connection, rater, task, held, rating, settings.lease):
        return True
    if queue.task_of_key(connection, rater, str(key)) != task:
        raise CrywolfError(
            f"The key {listing([key])} was used for another task.",
            "Make a new key for each answer.",
        )
    return False


def task_id(task: object) -> int:
    if type(task) is not int or not 0 < task < 2**31:
        raise not_theirs(task)
    return task


def not_theirs(task: object) -> CrywolfError:
    return CrywolfError(
        f"Task {listing([task])} was not handed to this rater.", "Use a task that claim returned."
    )


def require_count(number: object) -> None:
    if type(number) is not int or not 1 <= number <= MOST_CARDS:
        raise CrywolfError(f"Cannot give {number!r} cards.", f"Ask for 1 to {MOST_CARDS}.")
