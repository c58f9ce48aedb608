"""A search as a source of tasks. It keeps its own copy of its pool, embeddings included."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

import crywolf as cw
from crywolf.data.features import Features
from crywolf.project import pools
from crywolf.project.ballots import Ballot
from crywolf.project.learning import HIDDEN_CHECK, SECOND_LOOK
from crywolf.project.sources import Source, Task
from crywolf.results import Account, Result
from crywolf.results.words import counted
from crywolf.store import frames, jobs
from crywolf.store.database import Database

SEARCH = "search"
"""The kind of the job, and the reason of its ratings."""

_LATEST: WeakKeyDictionary[Database, dict[str, tuple[list[str], Any]]] = WeakKeyDictionary()
"""Each job's last `Search`. A source is rebuilt whenever another process touches its job, as
`crywolf status` does, and its features should not be."""


class SearchSource(Source):
    """Its pool has each `item`, any earlier `label`, and its `text`, `numbers` or `vector`.

    `withheld` are the items that a later split put on the test side.
    """

    search: "cw.Search"
    withheld: list[str]

    def begin(self, withheld: list[str]) -> None:
        self.withheld = withheld
        known = self._rows().select("item", "label").drop_nulls()
        given = {name: self.options[name] for name in ("budget", "positive", "negative")}
        self.search = cw.Search(
            **self._inputs(), **self.options["plan"], **given, known=known if len(known) else None
        )

    def resume(self, state: Any) -> None:
        self.withheld = state["withheld"]
        latest = _LATEST.setdefault(self.database, {})
        withheld, earlier = latest.get(self.name, (None, None))
        inputs = {"items": earlier} if withheld == self.withheld else self._inputs()
        self.search = cw.Search.load(state["search"], **inputs)
        self.search.add_budget(self.options["budget"] - self.search.budget)
        latest[self.name] = self.withheld, self.search

    def state(self) -> Any:
        return {"search": self.search.to_dict(), "withheld": self.withheld}

    def absorb(self, ballots: Mapping[str, Ballot]) -> None:
        withheld = set(self.withheld)
        super().absorb({item: each for item, each in ballots.items() if item not in withheld})
        said = {item: self._said(ballot) for item, ballot in self.ballots.items()}
        self.search.retract([item for item, votes in said.items() if not votes])
        items = [item for item, votes in said.items() for _ in votes]
        self.search.tell(items, [vote for votes in said.values() for vote in votes])

    def more(self, number: int) -> list[Task]:
        """Once the reading is over, skipped items that stand in the way go out one more time."""
        self._keep_off_test_side()
        overlap = self.options["overlap"]
        while not self.search.awaits_answers and len(asked := self.search.ask(number)):
            if new := [item for item in asked.tolist() if item not in self.ballots]:
                return [Task(item, SEARCH, overlap) for item in new]
            self.absorb(self.ballots)  # These went out before a split made it begin again.
        if not self.search.may_stop or self.search.decision().verdict is cw.Verdict.MET:
            return []
        skipped = (item for item in self.search.skipped.tolist() if item in self.ballots)
        return [Task(item, SEARCH) for item in skipped if self.ballots[item].wanted == overlap]

    def results(self) -> list[Result]:
        return [self.search.decision()]

    def cautions(self) -> list[str]:
        notes = list(self.options["notes"])
        if self.withheld:
            notes.append(
                f"A later split put {counted(len(self.withheld), 'item')} on the test side, so the "
                "search began again without them, and kept its other labels."
            )
        with self.database.reading() as connection:
            looked = any(
                job.kind in (SECOND_LOOK, HIDDEN_CHECK) for job in jobs.every_job(connection)
            )
        if looked:
            notes.append(
                "A second look or a check does not change these finds. For every label as it now "
                "stands, run: crywolf suspects --out labels.csv"
            )
        return notes

    def _said(self, ballot: Ballot) -> list[str | None]:
        """Nothing until the raters and any adjudicator are done. A class added later is a no."""
        # By the overlap, not `complete`: a second look by the same rater adds no vote.
        done = len(ballot.votes) >= self.options["overlap"]
        awaited = ballot.disputed and self.options["adjudicator"] and not ballot.ruled
        votes = list(ballot.votes.values()) if done and not awaited else []
        kept, other = (None, *self.options["positive"]), self.options["negative"][0]
        return [v if v in kept else other for v in ([ballot.ruling] if ballot.ruling else votes)]

    def _keep_off_test_side(self) -> None:
        with self.database.reading() as connection:
            split = frames.read(connection, frames.SPLIT)
        if split is not None:
            tested = split.filter(side=pools.TEST).join(self.pool.select("item"), "item", "semi")
            if late := set(tested["item"]).difference(self.withheld):
                self.begin(sorted([*late, *self.withheld]))
                self.absorb(self.ballots)

    def _rows(self) -> pl.DataFrame:
        return self.pool.filter(~pl.col("item").is_in(self.withheld))

    def _inputs(self) -> dict[str, Any]:
        rows = self._rows()
        arrays = {name: rows[name].to_numpy() for name in ("numbers", "vector") if name in rows}
        features = Features(
            items=rows["item"],
            by_position=False,
            labels=np.full(rows.height, -1),
            classes=(),
            account=Account("the search's pool", rows.height, rows.height),
            texts=rows.get_column("text", default=None),
            numbers=arrays.get("numbers"),
        )
        return {"items": features, "vectors": arrays.get("vector")}
