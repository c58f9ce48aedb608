"""Noisy labels in a project: finding them, and sending them to the raters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

import crywolf as cw
from crywolf.data.classes import class_key
from crywolf.data.features import Features
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import whole_number
from crywolf.project import pools
from crywolf.project.learning import HIDDEN_CHECK, SECOND_LOOK, project_features
from crywolf.project.second_look_sources import HiddenCheckSource, SecondLookSource, dealt
from crywolf.project.work import Work
from crywolf.store import bulk, frames, people
from crywolf.store.schema import ratings

if TYPE_CHECKING:
    from crywolf.learn.hidden import Evidence, HiddenPositives
    from crywolf.learn.suspects import Suspects


class SecondLooking(Work):
    """The labels are the consensus of the ratings. `use` names the fields to learn from."""

    def suspects(self, *, use: Sequence[str] | None = None, seed: int = 0) -> "Suspects":
        """The labels most likely to be wrong. See `cw.suspects`.

        The test side of a split is left out: mending only what a model doubts would flatter it.
        """
        return cw.suspects(_rated(project_features(self._database, use=use)), seed=seed)

    def second_look(
        self,
        found: "Suspects",
        number: int,
        *,
        labelled: str | None = None,
        overlap: int = 1,
        name: str | None = None,
    ) -> str:
        """Queue the `number` worst labels that no second look has had, and return the job's name.

        Each goes to `overlap` raters, blind and in random order: to invited raters who have not
        rated it, where there are any. Their answers join the consensus, and count as a random
        sample nowhere. With `labelled`, only items that have that label are sent.
        """
        number = whole_number("number to queue", number, least=1)
        overlap = whole_number("overlap", overlap, least=1)
        self._require_own(found)
        if found.wrong is None:
            raise CrywolfError(found.sentences()[0], "Nothing was queued.")
        pool = found.items.select("item", "label", "suggested")
        if labelled is not None:
            same = [each for each in found.classes if class_key(each) == class_key(labelled)]
            if not same:
                raise CrywolfError(
                    f"No item is labelled {listing([labelled])}.",
                    f"Choose among {listing(found.classes)}.",
                )
            pool = pool.filter(label=same[0])
        for job in self.jobs():
            if job.kind == SECOND_LOOK:
                with self._source(job.name) as earlier:
                    had = [i for i, b in earlier.ballots.items() if b.votes or not job.closed]
                pool = pool.filter(~pl.col("item").is_in(had))
        if (pool := pool.head(number)).is_empty():
            raise CrywolfError("Every label has had its second look.", "Nothing was queued.")
        order = np.random.default_rng(found.seed).permutation(pool.height)
        with self._database.reading() as connection:
            team = [row.name for row in people.everyone(connection) if row.linked]
            rated = bulk.read_ratings(connection, [], bulk.LIVE, ratings.c.label.is_not(None))
        by_item = rated.group_by("item").agg(raters=pl.col("rater").unique())
        pool = pool.join(by_item, "item", "left", maintain_order="left")
        pool = pool.with_columns(pl.col("raters").fill_null([]))
        tasks, notes = dealt(pool[order], team, overlap)
        options = {"overlap": overlap, "notes": notes}
        source = SecondLookSource(self._database, name or "", options, pool)
        return self._begin(SECOND_LOOK, source, tasks, drained=True)

    def hidden_positives(
        self,
        *,
        threshold: float | None = None,
        model: str | None = None,
        use: Sequence[str] | None = None,
        **options: Any,
    ) -> "HiddenPositives":
        """The positives that the raters missed, with the `options` of `cw.hidden_positives`.

        It rests on the latest `check_hidden` of the same labels. In a split project it is about
        the training side; or, to correct the precision of `model` at a `threshold`, the test side.
        """
        if model is not None and threshold is None:
            raise CrywolfError(
                "A model's precision needs a threshold.", f"Add {option('threshold')}."
            )
        measuring = threshold is not None
        table = _rated(
            project_features(self._database, use=use, test_side=measuring, ignoring=[HIDDEN_CHECK])
        )
        scores, everything = None, len(table)
        if measuring:
            table, scores = self._scored(table, model)
        positive = self.settings.require_sides()
        positive = tuple(each for each in positive if each in table.classes) or positive
        found = cw.hidden_positives(
            table, positive=positive, scores=scores, threshold=threshold, **options
        )
        found = self._with_check(found)
        return found if len(table) == everything else replace(found, features=None)

    def check_hidden(
        self, found: "HiddenPositives", number: int, *, name: str | None = None
    ) -> str:
        """Queue the items of `found.to_check(number)`, and return the job's name.

        The answers count toward this check alone. `resume` with `add_budget` enlarges it.
        """
        self._require_own(found)
        if (earlier := self._check_of(found.evidence)) is not None:
            raise CrywolfError(
                f"{earlier} already checks these labels.",
                f"Enlarge it with: crywolf resume {earlier} --add-budget N",
            )
        options = {
            "budget": whole_number("number to queue", number, least=1),
            "positive": self.settings.require_sides(),
            **{"seed": found.seed, "confidence": found.confidence, "threshold": found.threshold},
        }
        evidence = found.evidence
        pool = pl.DataFrame(
            {"item": evidence.items, "found": evidence.found, "likeness": evidence.likeness}
        )
        pool = pool if evidence.acted is None else pool.with_columns(acted=evidence.acted)
        source = HiddenCheckSource(self._database, name or "", options, pool)
        return self._begin(HIDDEN_CHECK, source, source.more(number), drained=True)

    def _scored(self, table: Features, model: str | None) -> tuple[Features, Any]:
        """The items that the model was not trained on, and its scores for them."""
        with self._database.reading() as connection:
            model = pools.model_named(connection, model)
            scores = pools.scores_of(connection, model).select("item", "score")
            rows, _ = pools.on_test_side(connection, table.items.to_frame().with_row_index())
        pools.require_scored(rows.join(scores, "item", "anti")["item"], model, "the project")
        never = pl.col("score").cast(pl.Float64).fill_null(np.finfo(float).min)
        return table.take(rows["index"].to_numpy(), "off the test side"), scores.with_columns(never)

    def _with_check(self, found: "HiddenPositives") -> "HiddenPositives":
        name = self._check_of(found.evidence)
        if name is None:
            stale = [job.name for job in self.jobs() if job.kind == HIDDEN_CHECK][-1:]
            unused = (
                f"{each} was drawn for other labels, items or options, and is not used here. For "
                "its answer, run: crywolf status"
                for each in stale
            )
            return replace(found, notes=(*found.notes, *unused))
        with self._source(name) as source:
            settled = cast(HiddenCheckSource, source).concluded(found.evidence, found.confidence)
            cautions = source.cautions()
        if settled is None:
            return found
        notes = (*cautions, *settled.notes, *found.notes)
        kept = {"threshold": found.threshold, "features": found.features, "inputs": found.inputs}
        return cast("HiddenPositives", replace(settled, notes=notes, **kept))

    def _check_of(self, evidence: "Evidence") -> str | None:
        """The job that drew its sample from the same items, labels, seed and decisions."""
        for job in self.jobs()[::-1]:
            if job.kind != HIDDEN_CHECK or job.options["seed"] != evidence.seed:
                continue
            with self._database.reading() as connection:
                pool = frames.read(connection, frames.POOL, job.name)
            assert pool is not None
            acted = pool["acted"].to_numpy() if "acted" in pool.columns else None
            if (
                pool["item"].equals(evidence.items)
                and np.array_equal(pool["found"], evidence.found)
                and np.array_equal(np.asarray(acted), np.asarray(evidence.acted))
            ):
                return job.name
        return None

    def _require_own(self, found: "Suspects | HiddenPositives") -> None:
        if [account.source for account in found.inputs] != ["the project"]:
            raise CrywolfError(
                "This result did not come from the project.",
                "Pass what project.suspects() or project.hidden_positives() returned.",
            )


def _rated(table: Features) -> Features:
    if not table.classes:
        raise CrywolfError("The project has no ratings.", "Add some: crywolf add ratings FILE")
    return table
