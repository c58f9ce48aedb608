"""A search for a rare class among a project's items. Its pool keeps the embeddings too."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Self, TypedDict
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

import crywolf as cw
from crywolf.errors import CrywolfError
from crywolf.jobs.design import SearchDesign, Strategy
from crywolf.project import pools
from crywolf.project.features import LOOKS, project_features
from crywolf.project.items import Progress
from crywolf.project.runner import Runner
from crywolf.project.work import Ballot, JobWork, Plan, Task
from crywolf.results import Account, Verdict
from crywolf.results.words import counted
from crywolf.store import bulk, frames
from crywolf.store.database import Database
from crywolf.store.schema import Reason, tasks

_LATEST: WeakKeyDictionary[Database, dict[str, tuple[list[str], object]]] = WeakKeyDictionary()
"""Each job's last `Search`. Its work is rebuilt whenever another process touches the job, as
`crywolf status` does, and its features should not be."""


class SearchOptions(TypedDict, total=False):
    """The fields of `SearchDesign`."""

    recall: float
    confidence: float
    strategy: Strategy
    keywords: str | Sequence[str] | None
    examples: str | Sequence[str] | None
    embeddings: bool | str | PathLike[str] | None
    budget: int | None
    seed: int


class SearchWork(JobWork[SearchDesign]):
    """Its pool has each `item`, any earlier `label`, and its `text`, `numbers` or `vector`.

    `withheld` are the items that a later split put on the test side.
    """

    design_type, reason = SearchDesign, Reason.SEARCH
    job_path = "search.search:Search"
    job: "cw.Search"
    withheld: list[str]
    on_progress: Progress

    def inputs(self) -> tuple[Sequence[object], Mapping[str, object]]:
        from crywolf.data.features import Features

        withheld, earlier = _LATEST.get(self.database, {}).get(self.name, (None, None))
        if withheld == self.withheld:
            return [earlier], {}
        rows = self._rows()
        arrays = {name: rows[name].to_numpy() for name in ("numbers", "vector") if name in rows}
        features = Features(
            items=rows["item"],
            by_position=False,
            labels=np.full(rows.height, -1),
            classes=(),
            account=Account(f"the pool of {self.name}", rows.height, rows.height),
            texts=rows.get_column("text", default=None),
            numbers=arrays.get("numbers"),
        )
        return [features], {"vectors": arrays.get("vector")}

    def known(self) -> object:
        known = self._rows().select("item", "label").drop_nulls()
        return known if known.height else None

    def repeats(self, earlier: Self) -> bool:
        """The labels differ, by the earlier one's own answers."""
        return self.pool.drop("label").equals(earlier.pool.drop("label", "vector", strict=False))

    def start(self) -> list[Task]:
        from crywolf.jobs.search.embeddings import embed

        design, unread = self.plan.design, self.pool["label"].null_count()
        if not unread:
            raise CrywolfError(
                "Every item that a search may read has a label already.",
                "To read them again, give --fresh (in Python, reuse=False).",
            )
        if known := self.pool.height - unread:
            note = f"Earlier labels on {counted(known, 'item')} are taken to be right."
            self.plan = self.plan.noting(note)
        if design.embedder and "text" in self.pool:
            tell = partial(self.on_progress, "Embedding the texts")
            vectors = embed(self.pool["text"].to_list(), design.embedder, on_progress=tell)
            self.pool = self.pool.with_columns(vector=pl.Series(vectors))
        self.plan, self.withheld = replace(self.plan, budget=design.budget or unread), []
        return super().start()

    def resume(self, state: Any) -> None:
        self.withheld = state["withheld"]
        super().resume(state["search"])
        _LATEST.setdefault(self.database, {})[self.name] = self.withheld, self.job

    def state(self) -> Any:
        return {"search": super().state(), "withheld": self.withheld}

    def absorb(self, ballots: Mapping[str, Ballot]) -> None:
        withheld = set(self.withheld)
        super().absorb({item: each for item, each in ballots.items() if item not in withheld})

    def more(self, number: int) -> list[Task]:
        with self.database.reading() as connection:
            split = frames.read(connection, frames.SPLIT)
        if split is not None:
            tested = split.filter(side=pools.TEST).join(self.pool.select("item"), "item", "semi")
            if late := set(tested["item"]).difference(self.withheld):
                self.withheld = sorted([*late, *self.withheld])
                self.build()
                self.absorb(self.ballots)
        return super().more(number) or self._in_the_way()

    def _in_the_way(self) -> list[Task]:
        """Skipped items that alone keep the verdict open go out once more, even to their rater."""
        if not self.job.may_stop or self.job.decision().verdict is Verdict.MET:
            return []
        skipped = (item for item in self.job.skipped.tolist() if item in self.ballots)
        once = (item for item in skipped if self.ballots[item].wanted == self.plan.overlap)
        return [Task(item, self.reason) for item in once]

    def cautions(self) -> list[str]:
        notes = super().cautions()
        if self.withheld:
            notes.append(
                f"A later split put {counted(len(self.withheld), 'item')} on the test side, so the "
                "search began again without them, and kept its other labels."
            )
        with self.database.reading() as connection:
            if bulk.has_any(connection, tasks, tasks.c.reason.in_(LOOKS)):
                notes.append(
                    "A second look or a check does not change these finds. For every label as it "
                    "now stands, run: crywolf suspects --out labels.csv"
                )
        return notes

    def _rows(self) -> pl.DataFrame:
        return self.pool.filter(~pl.col("item").is_in(self.withheld))


def begin(
    runner: Runner,
    plan: Plan[SearchDesign],
    use: Sequence[str] | None,
    name: str | None,
    on_progress: Progress,
) -> str:
    """Items that the split has not placed are left out too: they may go to the test side."""
    from crywolf.learn.features import require_learnable

    features = project_features(runner.database, use=use, labelled=bool(plan.reuse))
    with runner.database.reading() as connection:
        split, plan = frames.read(connection, frames.SPLIT), plan.noting(*features.notes)
    if split is not None:
        placed = features.items.is_in(split["item"].implode()).to_numpy()
        features = features.take(np.flatnonzero(placed), "on neither side")
        plan = plan.noting("The test side of the split is left out.")
        if late := int((~placed).sum()):
            plan = plan.noting(
                f"Left out: {counted(late, 'item')} on neither side. To search them too, run "
                "crywolf split and start another search."
            )
    require_learnable(features)
    labels = pl.Series([*features.classes, None], dtype=pl.String).gather(features.labels)
    parts = {"item": features.items, "text": features.texts, "numbers": features.numbers}
    pool = pl.DataFrame(pl.Series(key, part) for key, part in parts.items() if part is not None)
    work = SearchWork(runner.database, plan, pool.with_columns(label=labels))
    work.on_progress = on_progress
    return runner.begin(work, name)
