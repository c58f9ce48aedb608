"""Answers that raters flagged, and what the lead does about them.

A ruling is one more task on the item, for the lead or for a named rater. Its answer is the item's
label in every job that counted the flagged one. No rating is changed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl
from sqlalchemy import Connection

from crywolf.data.offsets import Span
from crywolf.errors import CrywolfError, listing
from crywolf.project import cards
from crywolf.project.cards import Answered, Card, Said
from crywolf.project.settings import Settings
from crywolf.results.words import counted
from crywolf.store import frames, jobs, people, queue, rules
from crywolf.store.database import Database, Turn
from crywolf.store.schema import AnyRow

LEAD = "the lead"
"""The name under which the lead's rulings are kept."""


@dataclass(frozen=True, kw_only=True)
class Flag:
    """An answer that a rater flagged or wrote a note on, under the `id` of its rating.

    `label` is None for a skip or for spans, and `answer` says any of them in words. `handled` is
    what the lead last did about it.
    """

    id: int
    item: str
    rater: str
    job: str
    label: str | None
    answer: str
    note: str | None
    time: str
    handled: str | None

    @classmethod
    def of(cls, row: AnyRow, settings: Settings, handled: Mapping[int, str]) -> Self:
        answer = _in_words(row.label, cards.spans_from(row.marked), settings)
        return cls(
            **{name: getattr(row, name) for name in ("id", "item", "rater", "job", "note", "time")},
            label=row.label and answer,
            answer=answer,
            handled=handled.get(row.id),
        )


def every_flag(connection: Connection) -> list[Flag]:
    """The open ones first, and then the latest."""
    settings, handled = Settings.whole(connection), _handled(connection)
    found = (Flag.of(row, settings, handled) for row in jobs.flagged(connection))
    return sorted(found, key=lambda flag: flag.handled is not None)


@dataclass(frozen=True)
class Flagged:
    """A `flag` with what its rater saw and `said`. `others` have a link, and may be sent it.

    >>> project = cw.Project.create("flags.db", classes=["spam", "ok"], positive="spam")
    >>> _ = project.add_scores({"a": 0.9}), project.audit(threshold=0.5), project.invite("ann")
    >>> _ = project.answer("ann", project.claim("ann")[0].task, skip=True, flag=True)
    >>> project.flagged(project.team().flags[0].id).rule("spam")
    >>> project.team().flags[0].handled
    'Ruled: spam'
    >>> project.close()
    """

    flag: Flag
    said: Answered
    others: tuple[str, ...]
    _database: Database

    @classmethod
    def read(cls, database: Database, flag: int) -> Self:
        with database.reading() as connection:
            row, settings = _row(connection, flag), Settings.whole(connection)
            said = Answered.given(
                Card.of(queue.cards(connection, [row.task])[0], settings), row, settings
            )
            unfit = jobs.kept_from(connection, flag)
            others = (e.name for e in people.everyone(connection) if e.linked and e.id not in unfit)
            return cls(Flag.of(row, settings, _handled(connection)), said, (*others,), database)

    def rule(
        self,
        label: object = None,
        *,
        rules: Sequence[str] | None = None,
        spans: Sequence[Span | Mapping[str, Any]] | None = None,
    ) -> None:
        """Settle the item with the lead's own `label`, `rules` or `spans`."""
        said = Said.of(
            label, spans, rules, asked=None, skip=False, flag=False, note=None, seconds=None
        )
        with self._database.writing(Turn.LEAD) as connection:
            lead, settings = people.enrol(connection, [LEAD])[LEAD], Settings.whole(connection)
            for task in self._refer(connection, lead):
                queue.grant(connection, lead, task)
                cards.record(connection, lead, task, None, said)
            (ruled,) = queue.recent(connection, lead, 1)
            words = _in_words(ruled.label, cards.spans_from(ruled.marked), settings)
            self._note(connection, f"Ruled: {words}")

    def send_to(self, rater: str) -> None:
        """Have another rater settle the item. They get a card like any other.

        It cannot be someone who has answered it, or whose past decision a study is checking.
        """
        name = cards.name_of(rater, "a rater's name")
        with self._database.writing(Turn.LEAD) as connection:
            if (who := people.find(connection, name)) is None:
                raise CrywolfError(f"The project has no rater {listing([name])}.", "Invite them.")
            if who in jobs.kept_from(connection, self.flag.id):
                raise CrywolfError(
                    f"{listing([name])} has had their say on this item.", "Choose someone else."
                )
            if all(each.closed for each in jobs.counting(connection, self.flag.id)):
                raise CrywolfError(
                    f"{self.flag.job} is stopped, so no rater would get the item.",
                    "Resume it first, or rule on the item yourself.",
                )
            self._refer(connection, who)
            self._note(connection, f"Sent to {name}")

    def dismiss(self) -> None:
        """Close the flag. The answers count as they did."""
        with self._database.writing(Turn.LEAD) as connection:
            if self.flag.id not in _handled(connection):
                self._note(connection, "Dismissed")

    def _refer(self, connection: Connection, rater: int) -> list[int]:
        _row(connection, self.flag.id)  # The rater may have changed the answer meanwhile.
        counting = jobs.counting(connection, self.flag.id)
        return [jobs.refer(connection, task, rater) for task in counting]

    def _note(self, connection: Connection, what: str) -> None:
        handled = _handled(connection) | {self.flag.id: what}
        rows = pl.DataFrame({"flag": list(handled), "handled": list(handled.values())})
        frames.replace(connection, frames.FLAGS, "", rows)


def _row(connection: Connection, flag: object) -> AnyRow:
    if (
        type(flag) is not int
        or not 0 < flag < 2**31
        or not (rows := jobs.flagged(connection, flag))
    ):
        raise CrywolfError(
            f"There is no flag {listing([flag])}.", "Its rater may have changed the answer since."
        )
    return rows[0]


def _handled(connection: Connection) -> dict[int, str]:
    rows = frames.read(connection, frames.FLAGS)
    return {} if rows is None else dict(rows.iter_rows())


def _in_words(label: str | None, spans: Sequence[Span] | None, settings: Settings) -> str:
    if label is None:
        return "skipped" if spans is None else counted(len(spans), "span")
    return (", ".join(rules.broken_in(label)) or "none of these") if settings.rules else label
