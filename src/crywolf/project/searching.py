"""Starting a search for a rare class among a project's items."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from crywolf.data.features import Features
from crywolf.errors import CrywolfError
from crywolf.project.entries import name_of
from crywolf.project.learning import project_features
from crywolf.project.search_source import SEARCH, SearchSource
from crywolf.project.work import Work
from crywolf.results.words import counted
from crywolf.store import frames

if TYPE_CHECKING:
    from crywolf.jobs.search.design import SearchDesign

_FIRST_TASKS, _MOST_OVERLAP = 20, 25


class Searching(Work):
    def search(
        self,
        *,
        recall: float = 0.95,
        confidence: float = 0.95,
        strategy: str = "mix",
        keywords: str | Sequence[str] | None = None,
        examples: str | Sequence[str] | None = None,
        embeddings: bool | str | PathLike[str] | None = False,
        budget: int | None = None,
        seed: int = 0,
        use: Sequence[str] | None = None,
        overlap: int = 1,
        adjudicator: str | None = None,
        reuse: bool = True,
        name: str | None = None,
    ) -> str:
        """Start a search off the test side, queue its first tasks, and return its name.

        The options up to `use` are those of `Search`, and the others those of `audit`. With
        `reuse`, it starts from the labels that the project has, and takes them to be right.
        """
        from crywolf.jobs.search.design import SearchDesign, check_strategy
        from crywolf.metrics.goal import whole_number

        plan = SearchDesign(
            recall=recall,
            confidence=confidence,
            strategy=check_strategy(strategy),
            budget=budget,
            seed=seed,
            keywords=keywords,
            examples=examples,
            embeddings=embeddings,
        )
        settings = self.settings
        positive = list(settings.require_sides())
        options: dict[str, Any] = {
            "plan": {name: value for name, value in asdict(plan).items() if name != "budget"},
            "overlap": whole_number("overlap", overlap, least=1, most=_MOST_OVERLAP),
            "adjudicator": adjudicator and name_of(adjudicator, "a rater's name"),
            "positive": positive,
            "negative": [each for each in settings.classes if each not in positive],
        }
        self.on_progress("Planning the search", 0, None)
        features, notes = self._searchable(use, reuse)
        labelled = np.flatnonzero(features.labels >= 0)
        if len(labelled) == len(features):
            raise CrywolfError(
                "Every item that a search may read has a label already.",
                "To read them again, give --fresh (in Python, reuse=False).",
            )
        if len(labelled):
            notes.append(
                f"Earlier labels on {counted(len(labelled), 'item')} are taken to be right."
            )
        options |= {"budget": plan.budget or len(features) - len(labelled), "notes": notes}
        source = SearchSource(self._database, name or "", options, self._pool(features, plan))
        source.begin([])
        return self._begin(SEARCH, source, source.more(_FIRST_TASKS))

    def _searchable(self, use: Sequence[str] | None, reuse: bool) -> tuple[Features, list[str]]:
        """Items that the split has not placed are left out too: they may go to the test side."""
        features = project_features(self._database, use=use, labelled=reuse)
        with self._database.reading() as connection:
            split = frames.read(connection, frames.SPLIT)
        if split is None:
            return features, list(features.notes)
        placed = features.items.is_in(split["item"].implode()).to_numpy()
        notes = [*features.notes, "The test side of the split is left out."]
        if late := int((~placed).sum()):
            notes.append(
                f"Left out: {counted(late, 'item')} on neither side. To search them too, run "
                "crywolf split and start another search."
            )
        return features.take(np.flatnonzero(placed), "on neither side"), notes

    def _pool(self, features: Features, plan: "SearchDesign") -> pl.DataFrame:
        from crywolf.jobs.search.embeddings import embed
        from crywolf.learn.features import require_learnable

        require_learnable(features)
        parts = {"item": features.items, "text": features.texts, "numbers": features.numbers}
        parts["label"] = pl.Series([*features.classes, None], dtype=pl.String).gather(
            features.labels
        )
        if plan.embedder and features.texts is not None:
            tell = partial(self.on_progress, "Embedding the texts")
            parts["vector"] = embed(features.texts.to_list(), plan.embedder, on_progress=tell)
        return pl.DataFrame(pl.Series(k, part) for k, part in parts.items() if part is not None)
