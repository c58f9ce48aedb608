"""A job's answers, item by item."""

from dataclasses import dataclass, field

from sqlalchemy import Connection

from crywolf.store import jobs
from crywolf.store.schema import Reason


@dataclass
class Ballot:
    """`votes` has each rater's live answer: a class, spans as JSON, or None for a skip.

    `spans` are those that the task started from. An item that was `referred` to an adjudicator is
    `ruled` once they have answered or skipped it.
    """

    reason: str
    spans: str | None
    wanted: int = 0
    votes: dict[str, str | None] = field(default_factory=dict)
    referred: bool = False
    ruled: bool = False
    ruling: str | None = None

    @property
    def complete(self) -> bool:
        return len(self.votes) >= self.wanted

    @property
    def disputed(self) -> bool:
        differ = len(set(self.votes.values()) - {None}) > 1
        return differ and self.complete and self.reason != Reason.GOLD


def read_ballots(connection: Connection, job: int) -> dict[str, Ballot]:
    ballots: dict[str, Ballot] = {}
    for task in jobs.tasks_of(connection, job):
        ballot = ballots.setdefault(task.item, Ballot(task.reason, task.spans))
        if task.reason == Reason.ADJUDICATION:
            ballot.referred = True
        else:
            ballot.wanted += task.wanted
    for answer in jobs.answers(connection, job):
        ballot, said = ballots[answer.item], answer.label or answer.spans
        if answer.reason == Reason.ADJUDICATION:
            ballot.ruled, ballot.ruling = True, said
        else:
            ballot.votes[answer.name] = said
    return ballots
