"""Audits as sources of tasks. Each keeps its own copy of its pool, so no import can disturb it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import polars as pl
from sqlalchemy import Connection

from crywolf.audit.audit import Audit
from crywolf.errors import listing
from crywolf.project import pools
from crywolf.project.ballots import Ballot
from crywolf.project.sources import Source, Task
from crywolf.results import Result
from crywolf.results.words import counted
from crywolf.store import frames
from crywolf.store.schema import Reason

_QUESTION = ("precision", "recall", "threshold", "confidence", "only_precision", "none_below")


class Asking(Source):
    """What all kinds of audit share: they are asked for items, and told the answers."""

    audit: Any
    pool: pl.DataFrame

    @abstractmethod
    def population(self, connection: Connection) -> pl.DataFrame:
        """What `pool` is taken from, with an `item` column."""

    @abstractmethod
    def begin(self, known: pl.DataFrame | None) -> None:
        """Start `audit` on `pool`, with the labels that were already paid for."""

    @abstractmethod
    def _load(self, state: Any) -> None:
        """Resume `audit` on `pool`."""

    def resume(self, name: str, state: Any) -> None:
        with self.database.reading() as connection:
            pool = frames.read(connection, frames.POOL, name)
        assert pool is not None
        self.pool = pool
        self._load(state)
        if more := self.options["budget"] - self.audit.budget:
            self.audit.add_budget(more)

    def state(self) -> Any:
        return self.audit.to_dict()

    def absorb(self, ballots: Mapping[str, Ballot]) -> None:
        """An item counts once all of its raters, and any adjudicator, have had their say."""
        super().absorb(ballots)
        said = {item: self._said(ballot) for item, ballot in ballots.items()}
        if waiting := [item for item, votes in said.items() if not votes]:
            self.audit.retract(waiting)
        if pairs := [(item, vote) for item, votes in said.items() for vote in votes]:
            self._tell([item for item, _ in pairs], [vote for _, vote in pairs])

    def more(self, number: int) -> list[Task]:
        overlap = self.options["overlap"]
        return [Task(item, Reason.AUDIT, overlap) for item in self.audit.ask(number).tolist()]

    def advice(self, price: float | None = None) -> Result:
        found: Result = self.audit.advice(price=price and price * self.options["overlap"])
        return found

    def cautions(self) -> list[str]:
        return [
            *(
                f"{pools.CHANGED} since this audit began, for {counted(number, 'item')} of "
                f"{listing([model])}. It is about the earlier ones."
                for model, number in self.changes().items()
                if number
            ),
            *self.options["notes"],
        ]

    def changes(self) -> dict[str, int]:
        """For each model, how many of the pool's items now have another score."""
        model = self.options["model"]
        with self.database.reading() as connection:
            return {model: pools.changes_since(self.pool, pools.scores_of(connection, model))}

    def _tell(self, items: list[str], votes: list[str | None]) -> None:
        # A class that was added after the audit began is negative, like any other.
        positive, other = self.options["positive"], self.options["negative"][0]
        self.audit.tell(items, [v if v is None or v in positive else other for v in votes])

    def _said(self, ballot: Ballot) -> list[str | None]:
        if ballot.ruling is not None:
            return [ballot.ruling]
        awaited = ballot.disputed and self.options.get("adjudicator") and not ballot.ruled
        return list(ballot.votes.values()) if ballot.complete and not awaited else []

    def _chosen(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names}


class AuditSource(Asking):
    """One model's scores: find, check or measure a threshold."""

    audit: Audit

    def population(self, connection: Connection) -> pl.DataFrame:
        return pools.with_groups(connection, pools.scores_of(connection, self.options["model"]))

    def begin(self, known: pl.DataFrame | None) -> None:
        chosen = self._chosen(*_QUESTION, "budget", "seed", "positive", "negative")
        self.audit = Audit(self._scores, known=known, **self._reading, **chosen)

    def _load(self, state: Any) -> None:
        self.audit = Audit.load(state, self._scores, **self._reading)

    def results(self) -> list[Result]:
        has_goal = self.options["precision"] or self.options["recall"]
        return [self.audit.decision() if has_goal else self.audit.estimate()]

    @property
    def _scores(self) -> pl.DataFrame:
        return self.pool.drop(f"likely {name}" for name in self.options["likely"])

    @property
    def _reading(self) -> dict[str, Any]:
        picks = {name: self.pool[f"likely {name}"].to_numpy() for name in self.options["likely"]}
        return {"likely": picks or None, "missing": "review"}
