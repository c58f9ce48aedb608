"""A blind study as a source of tasks. All of them are queued when it begins."""

from contextlib import suppress
from typing import Any

import polars as pl

from crywolf.data import read_table
from crywolf.errors import CrywolfError
from crywolf.project import pools
from crywolf.project.settings import Settings
from crywolf.project.sources import Source, Task
from crywolf.results import Result

_VOTES = dict.fromkeys(("item", "rater", "label"), pl.String)
_RUNNING = "Provisional: the study is not finished. The threshold comes when it is."
_STOPPED = "The study was stopped early. Its promises hold unless its answers were the reason."


class StudySource(Source):
    """Its pool has each `item` with the past `rater` and `label`. A gold question has no rater."""

    steered = False

    def resume(self, state: Any) -> None:
        """A study has no state beyond its pool and its answers."""

    def state(self) -> None:
        return None

    def more(self, number: int) -> list[Task]:
        return []

    @property
    def finished(self) -> bool:
        adjudicator = self.options.get("adjudicator")
        return all(
            ballot.complete and not (adjudicator and ballot.disputed and not ballot.ruled)
            for ballot in self.ballots.values()
        )

    @property
    def over(self) -> bool:
        """Its promises are for a size fixed in advance, so it makes none until then."""
        return self.stopped or self.finished

    @property
    def originals(self) -> pl.DataFrame:
        return self.pool.drop_nulls("rater").select(*_VOTES)

    @property
    def blind(self) -> pl.DataFrame:
        """Every rater's answers, gold questions included. A skip has a null label."""
        rows = [(item, *vote) for item, each in self.ballots.items() for vote in each.votes.items()]
        return pl.DataFrame(rows, schema=_VOTES, orient="row")

    @property
    def rulings(self) -> dict[str, str]:
        return {item: each.ruling for item, each in self.ballots.items() if each.ruling}

    def sampled(self) -> pl.DataFrame:
        """The past decisions on the items that some rater has answered or skipped."""
        return self.originals.join(self.blind, "item", "semi")

    def ratings(self) -> pl.DataFrame:
        """The past and the blind ratings of the drawn items, as `parity` reads them."""
        blind = self.blind.drop_nulls().join(self.originals, "item", "semi", maintain_order="left")
        rounds = {"original": self.originals, "blind": blind}
        every = pl.concat(rows.with_columns(round=pl.lit(name)) for name, rows in rounds.items())
        if "group" not in self.pool.columns:
            return every
        return every.join(self.pool.select("item", "group"), "item", maintain_order="left")

    def parity(self, model: str | None = None, **options: Any) -> Result:
        """The model beside the raters, each weighted by their real workload."""
        from crywolf.raters.parity import parity

        if not self.over:
            raise CrywolfError(
                f"{self.name} is not finished, and a threshold from part of it would not be safe.",
                "See who has yet to answer with: crywolf status. To end it early: crywolf stop",
            )
        with self.database.reading() as connection:
            settings = Settings.read(connection)
            model = pools.model_named(connection, model or self.options["model"])
            scores = pools.scores_of(connection, model).join(self.pool, "item", "semi")
            scores, _ = pools.on_test_side(connection, scores)  # The split may be newer.
        usual = {
            "positive": self.options["positive"] or settings.positive or None,
            "costs": settings.costs,
            "workload": self.options["workload"],
            "gold": self.rulings or None,
        }
        return parity(
            read_table(scores.select("item", "score").sort("item"), name=f"the scores of {model}"),
            read_table(self.ratings(), name=self.name),
            missing="review",
            **(usual | {name: value for name, value in options.items() if value is not None}),
        )

    def answer(self) -> Result | None:
        return None if self.blind.is_empty() else self._parity_if_any() or self._on_raters()

    def results(self) -> list[Result]:
        from crywolf.raters.assessment import assess_raters

        if self.blind.is_empty():
            return []
        found = [*filter(None, [self._parity_if_any()]), self._on_raters()]
        with suppress(CrywolfError):  # There are too few answers as yet.
            found.append(assess_raters(read_table(self.ratings(), name=self.name)))
        return found

    def cautions(self) -> list[str]:
        early = [] if self.finished else [_STOPPED if self.stopped else _RUNNING]
        return [*early, *self.options["notes"]]

    def _parity_if_any(self) -> Result | None:
        with suppress(CrywolfError):  # It is not over, or has no model or too few answers.
            return self.parity()
        return None

    def _on_raters(self) -> Result:
        from crywolf.raters.study import study_result

        gold = self.pool.filter(pl.col("rater").is_null()).select("item", "label")
        disputed = [each for each in self.ballots.values() if each.disputed]
        settled = sum(each.ruling is not None for each in disputed)
        return study_result(
            self.originals, self.blind, gold, disputed=len(disputed), settled=settled
        )
