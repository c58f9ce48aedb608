"""Audits as sources of tasks. Each keeps its own copy of its pool, so no import can disturb it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data import Sheet, read_table
from crywolf.errors import CrywolfError, listing
from crywolf.metrics.costs import Costs
from crywolf.project import pools
from crywolf.project.ballots import Ballot
from crywolf.project.settings import Settings
from crywolf.project.sources import Source, Task
from crywolf.results import Result
from crywolf.results.words import counted
from crywolf.store.schema import Reason

LIKELY = "likely "
"""What the pool's column for each heuristic starts with."""
SAYS_SOMETHING = pl.any_horizontal(pl.exclude("item").is_not_null())


class Asking(Source):
    """What all kinds of audit share: they are asked for items, and told the answers."""

    takes: ClassVar[tuple[str, ...]]
    """The options of `Project.audit` that only some kinds have."""
    audit: Any

    @abstractmethod
    def population(self, connection: Connection) -> pl.DataFrame:
        """What the pool is taken from, with an `item` column."""

    @abstractmethod
    def begin(self, known: pl.DataFrame) -> None:
        """Start on the pool. `known` has each `item`'s `label` or `spans` from earlier work."""

    @abstractmethod
    def _loaded(self, state: Any) -> Any:
        """The saved audit, on the pool."""

    def resume(self, state: Any) -> None:
        self.audit = self._loaded(state)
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
        if pairs := [(item, self._read(vote)) for item, votes in said.items() for vote in votes]:
            self.audit.tell([item for item, _ in pairs], [vote for _, vote in pairs])

    def more(self, number: int) -> list[Task]:
        overlap = self.options["overlap"]
        return [Task(item, Reason.AUDIT, overlap) for item in self.audit.ask(number).tolist()]

    def results(self) -> list[Result]:
        return [self.audit.decision()]

    def advice(self, price: float | None = None) -> Result:
        if price is None and (costs := self._costs()):
            price = costs.review_cost or None
        found: Result = self.audit.advice(price=price and price * self.options["overlap"])
        return found

    def cautions(self) -> list[str]:
        notes = list(self.options["notes"])
        if changed := self.changes():
            notes.append(
                f"{pools.CHANGED}: since this audit began, {counted(changed, 'item')} of its pool "
                "got other scores or went to the training side. It is about the pool as it was."
            )
        return notes

    def changes(self) -> int:
        """How many of the pool's items the model now scores in another way, or was trained on."""
        with self.database.reading() as connection:
            if pools.digests(connection) == self.options.get("digests"):
                return 0
            now, trained = self._scores(connection), pools.on_training_side(connection, self.pool)
        then = self.pool.select(now.columns).filter(SAYS_SOMETHING)
        now = now.join(self.pool, "item", "semi").filter(SAYS_SOMETHING)
        changed = trained.clear() if then.equals(now) else pools.differing(then, now)
        return pl.concat([changed, trained]).n_unique()

    def _costs(self) -> Costs | None:
        with self.database.reading() as connection:
            return Settings.read(connection).costs

    @property
    def _names(self) -> tuple[str, str]:
        return self.options["model"], self.options["against"]

    @property
    def _thresholds(self) -> tuple[float | None, float | None]:
        first, second = self.options["threshold"], self.options["against_threshold"]
        return first, first if second is None else second

    def _scores(self, connection: Connection) -> pl.DataFrame:
        return pools.scores_of(connection, self.options["model"]).select("item", "score")

    def _said(self, ballot: Ballot) -> list[str | None]:
        if ballot.ruling is not None:
            return [ballot.ruling]
        awaited = ballot.disputed and self.options.get("adjudicator") and not ballot.ruled
        return list(ballot.votes.values()) if ballot.complete and not awaited else []

    def _read(self, vote: str | None) -> object:
        """A class that was added after the audit began is negative, like any other."""
        return vote if vote in (None, *self.options["positive"]) else self.options["negative"][0]

    def _chosen(self, *names: str) -> dict[str, Any]:
        given = ("confidence", "budget", "seed", *names)
        return {name: self.options[name] for name in given if self.options[name] is not None}

    def _sides(self, known: pl.DataFrame) -> dict[str, Any]:
        labels = known.drop_nulls("label").select("item", "label")
        return {**self._chosen("positive", "negative"), "known": labels if labels.height else None}

    def _picks(self, rows: pl.DataFrame) -> dict[str, Any] | None:
        return {name: rows[LIKELY + name].to_numpy() for name in self.options["likely"]} or None

    def _sheet(self, rows: pl.DataFrame, model: str = "model") -> Sheet:
        return read_table(rows, name=f"the pool of {listing([self.options[model]])}")


class AuditSource(Asking):
    """One model's scores: find, check or measure a threshold."""

    takes: ClassVar[tuple[str, ...]] = (
        "precision",
        "recall",
        "only_precision",
        "none_below",
        "likely",
    )

    def population(self, connection: Connection) -> pl.DataFrame:
        return pools.with_groups(connection, pools.scores_of(connection, self.options["model"]))

    def begin(self, known: pl.DataFrame) -> None:
        question = self._chosen("threshold", "precision", "recall", "only_precision", "none_below")
        self.audit = cw.Audit(**self._inputs(), **(question | self._sides(known)))

    def _loaded(self, state: Any) -> Any:
        return cw.Audit.load(state, **self._inputs())

    def results(self) -> list[Result]:
        has_goal = self.options["precision"] or self.options["recall"]
        return [(self.audit.decision if has_goal else self.audit.estimate)(costs=self._costs())]

    def _inputs(self) -> dict[str, Any]:
        scores = self._sheet(self.pool.drop(f"^{LIKELY}.*$"))
        return {"scores": scores, "likely": self._picks(self.pool), "missing": "review"}


class ComparisonSource(Asking):
    """Two models' scores for the same items: which is better."""

    takes = ("against", "against_threshold", "by", "measure_all", "most_missed")

    def population(self, connection: Connection) -> pl.DataFrame:
        first, second = (pools.scores_of(connection, name) for name in self._names)
        if lone := first.height + second.height - 2 * first.join(second, "item").height:
            raise CrywolfError(
                f"Only one of {listing(self._names)} has a score for {counted(lone, 'item')}.",
                "Add scores for the same items from both.",
            )
        both = first.join(second.select("item", other="score"), "item", maintain_order="left")
        return pools.with_groups(connection, both)

    def begin(self, known: pl.DataFrame) -> None:
        from crywolf.jobs.comparison.comparison import Comparison

        self.audit = Comparison(
            *self._pair(),
            names=self._names,
            threshold=self._thresholds,
            missing="review",
            **(self._chosen("by", "measure_all", "most_missed") | self._sides(known)),
        )

    def _loaded(self, state: Any) -> Any:
        from crywolf.jobs.comparison.comparison import Comparison

        return Comparison.load(state, *self._pair(), missing="review")

    def _pair(self) -> tuple[Sheet, Sheet]:
        other = self.pool.select("item", score="other")
        return self._sheet(self.pool.drop("other")), self._sheet(other, "against")

    def _scores(self, connection: Connection) -> pl.DataFrame:
        other = pools.scores_of(connection, self._names[1]).select("item", other="score")
        return super()._scores(connection).join(other, "item", maintain_order="left")
