"""All that a rater may see. Whatever is not here must never reach a rater's browser."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from crywolf.data.offsets import Span
from crywolf.project.settings import Settings
from crywolf.store.schema import AnyRow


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
    """A rater's own live answer: a `label`, `spans`, or a skip."""

    card: Card
    label: str | None
    spans: tuple[Span, ...] | None
    skipped: bool
    flagged: bool
    note: str | None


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
