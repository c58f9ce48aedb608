"""The blind study: each rater rates some of everyone's past items, with gold questions mixed in.

The items are a sample stratified by who first decided them. Its size is fixed in advance.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.answers import paired
from crywolf.data.classes import majority, spelling
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.advice import Forecast
from crywolf.jobs.design import BlindStudyDesign
from crywolf.jobs.job import Job, Run, State
from crywolf.jobs.saving import SavedJob, opened
from crywolf.results.words import counted

if TYPE_CHECKING:
    from crywolf.raters.study import StudyResult

_VOTES = dict.fromkeys(("item", "rater", "label"), pl.String)


def draw_study(
    history: pl.DataFrame,
    raters: Sequence[str],
    per_rater: int,
    *,
    gold: pl.DataFrame,
    questions: int,
    seed: int,
) -> tuple[BlindStudyDesign, pl.DataFrame]:
    """Draw `per_rater` of each rater's own items, and up to so many gold `questions`.

    Gives the design and the rows of a `BlindStudy`.
    """
    rng = np.random.default_rng(seed)
    own = one_decision_each(history.filter(pl.col("rater").is_in(list(raters))), rng)
    workload = {rater: int((own["rater"] == rater).sum()) for rater in raters}
    fewest = min(raters, key=workload.__getitem__)
    if workload[fewest] < per_rater:
        raise CrywolfError(
            f"{listing([fewest])} has {counted(workload[fewest], 'past decision')} to draw from, "
            f"and the study needs {per_rater:,} from each rater.",
            f"Draw fewer with {option('per_rater')}, or choose who takes part with "
            f"{option('raters')}.",
        )
    originals = own.filter(pl.int_range(pl.len()).over("rater") < per_rater)
    asked = _balanced(gold.join(originals, "item", "anti"), questions, rng)
    design = BlindStudyDesign(per_rater=per_rater, gold=asked.height, workload=workload, seed=seed)
    return design, pl.concat([originals, asked], how="diagonal")


def one_decision_each(decisions: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """In random order. Where an item has several decisions, chance picks."""
    rows = decisions.select(*_VOTES).sort(*_VOTES)
    order, items = rng.permutation(rows.height), rows["item"].rle_id()
    kept = np.sort(order[items.gather(order).is_first_distinct().to_numpy()])
    return rows[kept[rng.permutation(len(kept))]]  # Or items with many decisions would come first.


def _balanced(gold: pl.DataFrame, number: int, rng: np.random.Generator) -> pl.DataFrame:
    """As many of each class, so that always giving the commonest answer does not score well."""
    if gold.is_empty():
        return gold
    sizes = gold["label"].unique_counts().to_numpy()
    each = min(-(-number // len(sizes)), sizes.min())
    shuffled = gold.sort(gold.columns)[rng.permutation(gold.height)]
    return shuffled.filter(pl.int_range(pl.len()).over("label") < each)


@dataclass(frozen=True)
class _Drawn:
    """Each `item` with its past `rater` and `label`. A gold question has no rater."""

    rows: pl.DataFrame

    def __len__(self) -> int:
        return self.rows.height

    def as_given(self, items: Sequence[str]) -> NDArray[Any]:
        return np.array(items, dtype=object)


class _AnyClass:
    """The `Form` of a study. Its answers keep their classes, to serve any choice of positives."""

    asks_for: ClassVar[str] = "each rater's own classes"

    def read(self, ids: object, given: object) -> tuple[list[str], list[str | None], Self]:
        items, labels = paired(ids, given)
        if not all(isinstance(each, str | Number | None) for each in labels):
            raise CrywolfError("Some labels are lists or mappings.", "Give one class for each id.")
        names = [each if isinstance(each, str) else spelling(each) for each in labels]
        return items, [name or None for name in names], self

    def read_known(self, source: object) -> tuple[list[str], list[str | None], Self]:
        return self.read(source, None)

    def carried(self, earlier: Self, labels: dict[str, str]) -> dict[str, str]:
        return labels

    def shown(self, answer: str) -> str:
        return answer

    def revived(self, saved: Any) -> str:
        return str(saved)

    def to_dict(self) -> dict[str, Any]:
        return {}


class _StudyRun(Run[str, "StudyResult"]):
    """A stratum is a rater's own items, and the last one is the gold questions."""

    design: BlindStudyDesign
    pool: _Drawn

    def start(self, state: State | None) -> None:
        self.team, rows = sorted(self.design.workload), self.pool.rows
        self.originals = rows.drop_nulls("rater")
        self._sorted = rows.sort("item")
        self._queue = self._sorted[np.random.default_rng(self.design.seed).permutation(len(rows))]

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self._sorted.rows()).encode()).hexdigest()[:16]

    def redraw(self) -> bool:
        return self.ledger.rows.keys() <= {*self._queue["item"]}

    @property
    def available(self) -> int:
        return len(self.pool) - self.spent

    def goes_on(self) -> bool:
        return True

    def draw(self, number: int) -> list[str]:
        is_drawn = pl.col("item").is_in(list(self.ledger.rows))
        rows, team = self._queue.filter(~is_drawn).head(number), self.team
        strata = [len(team) if rater is None else team.index(rater) for rater in rows["rater"]]
        reasons = ["gold" if rater is None else "study" for rater in rows["rater"]]
        self.ledger.enter(items := rows["item"].to_list(), strata, reasons)
        return items

    def refresh(self) -> None:
        vars(self).pop("said", None)

    @cached_property
    def said(self) -> tuple[pl.DataFrame, dict[str, str]]:
        """The team's answers in the order of the draws, and the rulings of anyone else."""
        votes, rulings = [], {}
        for item in self.ledger.rows:
            for rater, ratings in sorted(self.ledger.answers.get(item, {}).items()):
                if rater in self.design.workload:
                    votes.append((item, rater, majority(ratings)))
                elif ruling := majority(ratings):
                    rulings[item] = ruling
        return pl.DataFrame(votes, _VOTES, orient="row"), rulings

    def decision(self) -> "StudyResult":
        from crywolf.raters.study import study_result  # Drawing a study need not wait for it.

        (blind, rulings), gold = self.said, self.pool.rows.filter(pl.col("rater").is_null())
        differ = (pl.len() == len(self.team)) & (pl.col("label").drop_nulls().n_unique() > 1)
        items = blind.join(gold, "item", "anti").group_by("item").agg(differ=differ)
        disputed = items.filter("differ")["item"]
        settled = sum(item in rulings for item in disputed)
        return study_result(
            self.originals, blind, gold.drop("rater"), disputed=len(disputed), settled=settled
        )

    def forecast(self) -> Forecast:
        return Forecast(
            aim="finish the study",
            labels_needed=self.left or None,
            basis="A study's size is fixed in advance.",
            would="would",
        )


class BlindStudy(Job[str, "StudyResult"]):
    """Every rater of the design's `workload` answers every item. Anyone else adjudicates.

    `rows` are those of `draw_study`. It reuses no label, since the raters are what it measures.

    >>> history = pl.DataFrame({"item": list("abcd"), "rater": ["ann", "bob"] * 2, "label": "ok"})
    >>> none = history.select("item", "label").clear()
    >>> job = BlindStudy(*draw_study(history, ["ann", "bob"], 2, gold=none, questions=0, seed=0))
    >>> ids = job.ask()
    >>> job.tell(ids, ["ok"] * 4, rater="ann")
    >>> job.tell(ids, ["ok", "ok", "ok", "spam"], rater="bob")
    >>> job.decision().disputed
    1
    """

    design_type, _run_type = BlindStudyDesign, _StudyRun
    _run: _StudyRun

    def __init__(self, design: BlindStudyDesign, rows: pl.DataFrame) -> None:
        super().__init__(design, _Drawn(rows.select(*_VOTES)), _AnyClass(), None)

    @classmethod
    def from_design(cls, design: Any, *inputs: Any, **options: object) -> Self:
        """`inputs` are the rows alone."""
        if options.get("known") is not None:
            raise CrywolfError("A blind study reuses no label.", f"Leave out {option('known')}.")
        return cls(design, *inputs)

    @classmethod
    def load(cls, saved: SavedJob, rows: pl.DataFrame) -> Self:
        """Resume a saved study exactly, given the same rows in any order."""
        pool = _Drawn(rows.select(*_VOTES))
        return cls._rebuilt(opened(BlindStudyDesign, saved), pool, _AnyClass())

    def orders(self) -> dict[str, list[tuple[str, str]]]:
        """For each rater, every item drawn and the reason, in an order of the rater's own."""
        rng = np.random.default_rng([self.design.seed, 1])
        draws = [(draw.item, draw.reason) for draw in self.draws]
        return {
            rater: [draws[at] for at in rng.permutation(len(draws))] for rater in self._run.team
        }

    @property
    def originals(self) -> pl.DataFrame:
        """The past decisions: `item`, `rater` and `label`."""
        return self._run.originals

    @property
    def blind(self) -> pl.DataFrame:
        """The raters' answers in the same form, gold questions included. A skip has no label."""
        return self._run.said[0]

    @property
    def rulings(self) -> dict[str, str]:
        """The adjudicator's label for each item that has one."""
        return self._run.said[1]

    def labels(self) -> dict[str, Any]:
        """Every settled label by id. A ruling outranks the majority."""
        return super().labels() | self.rulings
