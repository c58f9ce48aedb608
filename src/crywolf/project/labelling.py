"""The raters' side of a project: links, cards and answers. Nothing here runs any statistics."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection

from crywolf.data.offsets import Span
from crywolf.errors import CrywolfError, listing
from crywolf.project import entries
from crywolf.project.base import Base
from crywolf.project.cards import Answered, Card, Progress, Visitor, spans_from, spans_text
from crywolf.project.settings import Settings
from crywolf.store import answers, frames, people, queue
from crywolf.store.database import Turn
from crywolf.store.schema import AnyRow, Outcome

MOST_CARDS = 100


class Labelling(Base):
    """Every method is safe to call from many threads and processes at once.

    Bad input raises `CrywolfError`. Its subclass `StoreError` means that the database failed, and
    that the same call is worth repeating.
    """

    def invite(self, rater: str) -> str:
        """A new secret token for a rater, who is added if new. It cannot be shown again.

        Their earlier tokens work until `revoke`.
        """
        name = entries.name_of(rater, "a rater's name")
        with self._database.writing() as connection:
            return people.new_token(connection, people.enrol(connection, [name])[name])

    def invite_lead(self) -> str:
        """A new secret token for the lead's pages."""
        with self._database.writing() as connection:
            return people.new_token(connection, None)

    def revoke(self, rater: str) -> int:
        """End a rater's tokens and leases, and count the tokens. Their ratings stay."""
        with self._database.writing(Turn.CLAIM) as connection:
            who = self._rater_id(connection, rater)
            queue.release(connection, who)
            return people.revoke(connection, who)

    def revoke_lead(self) -> int:
        """End the lead's tokens, and count them."""
        with self._database.writing() as connection:
            return people.revoke(connection, None)

    def identify(self, token: str) -> Visitor | None:
        """Whose token this is, or None if it is unknown or revoked."""
        with self._database.glancing() as connection:
            row = people.holder(connection, token)
        return None if row is None else Visitor(row.name)

    def secret(self) -> bytes:
        """The project's own random key, with which a server hides task numbers from raters."""
        with self._database.reading() as connection:
            saved = frames.read(connection, frames.SECRET)
        if saved is not None:
            return bytes(saved["key"][0])
        with self._database.writing(Turn.CLAIM) as connection:  # In a race, the first one stands.
            new = pl.DataFrame({"key": [secrets.token_bytes(32)]})
            frames.append(connection, frames.SECRET, "", new)
        return self.secret()

    def claim(self, rater: str, number: int = 1, *, held: Sequence[int] = ()) -> list[Card]:
        """Lease the rater's next unanswered tasks, leaving out those that the page has `held`.

        Claiming again gives the same cards and renews their leases, so a reload loses nothing.
        Fewer cards may only mean that the queue awaits a `refill`: see `progress`.
        """
        _require_count(number)
        others = [_task_id(task) for task in held[: 10 * MOST_CARDS]]
        # Raters queue up for this, so it is short. A lost lease only means a card dealt again.
        with self._database.writing(Turn.CLAIM, durable=False) as connection:
            who, settings = self._rater_id(connection, rater), Settings.read(connection)
            ids = queue.claim(connection, who, number, others, settings.lease)
        with self._database.glancing() as connection:
            rows = queue.cards(connection, ids)
        return [Card.of(row, settings) for row in rows]

    def card(self, rater: str, task: int) -> Card:
        """The card of a task that was once handed to this rater; an error for any other."""
        with self._database.reading() as connection:
            who = self._rater_id(connection, rater)
            if not queue.was_handed(connection, who, _task_id(task)):
                raise _not_theirs(task)
            return Card.of(queue.cards(connection, [task])[0], Settings.read(connection))

    def answer(
        self,
        rater: str,
        task: int,
        label: object = None,
        *,
        key: str | None = None,
        spans: Sequence[Span | Mapping[str, Any]] | None = None,
        skip: bool = False,
        flag: bool = False,
        note: str | None = None,
        seconds: float | None = None,
    ) -> bool:
        """Store a `label`, corrected `spans` or a `skip`. It is on disk when this returns.

        Answering a task again is an edit: the new row supersedes the old, flag and note included.
        An answer is kept even if its lease has ended. `key` is an id that the client makes for
        each answer: one that was sent before changes nothing, and gives False.
        """
        if (label is not None) + (spans is not None) + bool(skip) != 1:
            raise CrywolfError("An answer is a label, spans or a skip.", "Give exactly one.")
        rating = {
            "outcome": (Outcome.SKIP if skip else Outcome.ANSWER).value,
            "label": label,
            "spans": spans,
            "flagged": bool(flag),
            "note": entries.text_of(note, "note"),
            "seconds": entries.duration(seconds),
        }
        return self._record(rater, task, key, rating)

    def undo(self, rater: str, task: int, *, key: str | None = None) -> bool:
        """Take back the rater's answer, keeping its history, and lease them the task again.

        False if `key` was sent before.
        """
        return self._record(rater, task, key, {"outcome": Outcome.UNDO.value})

    def release(self, rater: str) -> None:
        """Hand a rater's unanswered tasks back at once, as when they leave the page."""
        with self._database.writing(Turn.CLAIM) as connection:
            queue.release(connection, self._rater_id(connection, rater))

    def recent(self, rater: str, number: int = 10) -> list[Answered]:
        """The rater's own live answers, the latest first."""
        _require_count(number)
        with self._database.reading() as connection:
            rows = queue.recent(connection, self._rater_id(connection, rater), number)
            settings = Settings.read(connection)
        return [
            Answered(
                card=Card.of(row, settings),
                label=row.label,
                spans=spans_from(row.marked),
                skipped=row.outcome == Outcome.SKIP,
                flagged=bool(row.flagged),
                note=row.note,
            )
            for row in rows
        ]

    def progress(self, rater: str) -> Progress:
        """How far the rater has come. It counts rows, so ask now and then, not with each answer."""
        with self._database.glancing() as connection:
            return Progress(*queue.progress(connection, self._rater_id(connection, rater)))

    def _record(self, rater: str, task: int, key: str | None, rating: dict[str, Any]) -> bool:
        key = None if key is None else entries.name_of(key, "an answer's key")
        with self._database.writing() as connection:
            who = self._rater_id(connection, rater)
            held = answers.lease(connection, who, _task_id(task))
            if held is None:
                raise _not_theirs(task)
            settings = Settings.of(held.settings)
            if rating["outcome"] == Outcome.ANSWER:
                rating |= _checked(connection, task, held, rating, settings)
            if answers.append(connection, who, task, held, {**rating, "key": key}, settings.lease):
                return True
            if answers.task_of_key(connection, who, str(key)) != task:
                raise CrywolfError(
                    f"The key {listing([key])} was used for another task.",
                    "Make a new key for each answer.",
                )
        return False


def _checked(
    connection: Connection, task: int, held: AnyRow, rating: Mapping[str, Any], settings: Settings
) -> dict[str, str | None]:
    if held.spans is not None:
        text = queue.cards(connection, [task])[0].text
        return {"spans": spans_text(entries.spans_in(rating["spans"], text or ""))}
    label = settings.class_named(rating["label"])
    if label is None:
        raise CrywolfError(
            f"{listing([rating['label']])} is not one of the classes.",
            f"Answer with one of {listing(settings.classes)}.",
        )
    return {"label": label}


def _task_id(task: object) -> int:
    if type(task) is not int or not 0 < task < 2**31:
        raise _not_theirs(task)
    return task


def _not_theirs(task: object) -> CrywolfError:
    return CrywolfError(
        f"Task {listing([task])} was not handed to this rater.", "Use a task that claim returned."
    )


def _require_count(number: object) -> None:
    if type(number) is not int or not 1 <= number <= MOST_CARDS:
        raise CrywolfError(f"Cannot give {number!r} cards.", f"Ask for 1 to {MOST_CARDS}.")
