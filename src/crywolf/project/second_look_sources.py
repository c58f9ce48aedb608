"""Doubtful labels and the check for hidden positives, as sources of tasks."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError
from crywolf.project.ballots import Ballot
from crywolf.project.learning import HIDDEN_CHECK, SECOND_LOOK
from crywolf.project.sources import Source, Task
from crywolf.results import ClassNames, Result

if TYPE_CHECKING:
    from crywolf.learn.hidden import Evidence

UNFINISHED = "Provisional: the check is not finished, and its interval holds only when it is."


class _Stateless(Source):
    """A source with nothing to remember but its pool and its answers."""

    steered = False

    def resume(self, state: Any) -> None:
        """There is no state."""

    def state(self) -> None:
        return None


class SecondLookSource(_Stateless):
    """Its pool has each `item`, its `label`, the `suggested` one and its earlier `raters`."""

    def more(self, number: int) -> list[Task]:
        return []

    def results(self) -> list[Result]:
        from crywolf.learn.suspects import SecondLook

        seen = [(i, _answer(b)) for i, b in self.ballots.items() if any(b.votes.values())]
        answers = pl.DataFrame(seen, {"item": pl.String, "answer": pl.String}, orient="row")
        items = self.pool.join(answers, "item", maintain_order="left")
        own = sum(
            all(rater in raters for rater, vote in self.ballots[item].votes.items() if vote)
            for item, raters in items.select("item", "raters").iter_rows()
        )
        look = SecondLook(queued=self.pool.height, own=own, items=items.drop("raters"))
        return [look] if seen else []


def dealt(pool: pl.DataFrame, team: list[str], overlap: int) -> tuple[list[Task], list[str]]:
    """Tasks that keep each item from its earlier `raters` as far as `team` allows, and any note."""
    if not team and pool["raters"].explode(empty_as_null=False).n_unique() > 1:
        raise CrywolfError(
            "No rater is invited, so the items cannot be kept from those who labelled them.",
            "First invite those who will take the second look: crywolf invite NAME",
        )
    tasks, own = [], 0
    load = Counter[str]()
    for item, earlier in pool.select("item", "raters").iter_rows():
        others = [rater for rater in team if rater not in earlier]
        own += len(others) < overlap and (not team or others != team)
        if others in (team, []) or overlap >= len(team):
            tasks.append(Task(item, SECOND_LOOK, overlap))
            continue
        chosen = sorted(team, key=lambda rater: (rater in earlier, load[rater]))[:overlap]
        load.update(chosen)
        tasks += [Task(item, SECOND_LOOK, rater=rater) for rater in chosen]
    note = (
        f"For lack of other invited raters, {own:,} of these may go back to a rater who labelled "
        "them. The card does not show that label."
    )
    return tasks, [note] * bool(own)


class HiddenCheckSource(_Stateless):
    """Its pool is the `Evidence` as it stood. The option `budget` is the size of the check."""

    @cached_property
    def evidence(self) -> "Evidence":
        from crywolf.learn.hidden import Evidence

        acted = self.pool.get_column("acted", default=None)
        return Evidence(
            items=self.pool["item"],
            found=self.pool["found"].to_numpy(),
            likeness=self.pool["likeness"].to_numpy(),
            acted=None if acted is None else acted.to_numpy(),
            names=ClassNames(" or ".join(self.options["positive"])),
            seed=self.options["seed"],
        )

    def more(self, number: int) -> list[Task]:
        from crywolf.learn.hidden import drawn

        rows = drawn(self.evidence.order, self.evidence.acted, self.options["budget"])
        items = self.evidence.items.gather(rows)
        return [Task(item, HIDDEN_CHECK) for item in items if item not in self.ballots]

    def concluded(self, evidence: "Evidence", confidence: float) -> Any:
        """The answer on `evidence` about the same items, or None while nobody has answered."""
        from crywolf.learn.hidden import BLANK

        labels = [_answer(ballot) for ballot in self.ballots.values()]
        if not any(labels):
            return None
        said = [BLANK if each is None else each in self.options["positive"] for each in labels]
        answers = pl.Series(list(self.ballots)), np.array(said, dtype=int)
        return evidence.concluded(answers, assume_random=False, confidence=confidence)

    def results(self) -> list[Result]:
        found = self.concluded(self.evidence, self.options["confidence"])
        if found is None:
            return []
        top = found.items.head(1_000)  # The status is read often, and shows none of them.
        return [replace(found, items=top, threshold=self.options["threshold"])]

    def cautions(self) -> list[str]:
        return [] if all(ballot.complete for ballot in self.ballots.values()) else [UNFINISHED]


def _answer(ballot: Ballot) -> str | None:
    """The adjudicator's ruling, or else the class that most of the raters chose."""
    votes = [vote for vote in ballot.votes.values() if vote]
    return ballot.ruling or next((v for v in votes if 2 * votes.count(v) > len(votes)), None)
