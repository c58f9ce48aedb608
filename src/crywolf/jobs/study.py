"""`Study`: how much work a model can take over, from the history and a few blind ratings."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self, Unpack, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.answers import Sides, item_ids, paired
from crywolf.data.arrays import renumbered
from crywolf.data.cells import id_texts
from crywolf.data.classes import majority
from crywolf.data.hashing import keyed_hash, mix
from crywolf.data.scores import LabelledScores, LabelReading, Need, Reading, check_options
from crywolf.data.scores.reading import read_labelled
from crywolf.data.series import takes_series
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, option
from crywolf.jobs.advice import Forecast
from crywolf.jobs.design import StudyDesign
from crywolf.jobs.job import Job, Run, State
from crywolf.jobs.ledger import Classes
from crywolf.jobs.pool import Pool
from crywolf.jobs.saving import SavedJob
from crywolf.metrics.costs import Costs
from crywolf.raters.history import History, Priorities
from crywolf.raters.rerating import HistorySize, Rerated, StudyDecision
from crywolf.results.words import counted

_NEED = Need(labelled=True, named=True, each_once=True)


class Past(Pool):
    """The decided items with their `calls`. `made` has each `item` and its `rater`, if named."""

    def __init__(self, source: object, seed: int, reading: Reading, *, human: bool = True) -> None:
        check_options(reading, labelled=False)
        columns, encoding = reading.get("columns"), reading.get("encoding")
        sheet = read_table(source, columns=columns, name="the history", encoding=encoding)
        labels = sheet.require("label")
        self.classes = id_texts(labels.unique(maintain_order=True)).drop_nulls().to_list()
        options = cast(LabelReading, {**reading, "blank": "unknown", "human_labels": human})
        read = read_labelled(sheet, None, _NEED, **options)
        if read.weights is not None and np.ptp(read.weights):
            raise CrywolfError(
                f"{read.account.source} has weights, and a study draws from the whole history.",
                "Give every decision of a period. If the column is no sampling weight, pass "
                "columns={'weight': None}.",
            )
        scores = _decided(read)
        super().__init__(scores, {}, seed)
        self.calls, self.names, raters = scores.is_positive, scores.names, sheet.find("rater")
        if self.calls.all() or not self.calls.any():
            raise CrywolfError(
                f"{'Every' if self.calls.any() else 'No'} past decision in {self.account.source} "
                f"is {self.names.adjective}, so it is no history of all the work.",
                f"Give the decisions of both kinds, and check {option('positive')}.",
            )
        self.made = pl.DataFrame(schema={"item": pl.String, "rater": pl.String})
        if raters is not None:
            ids = sheet.positions() if (named := sheet.ids()) is None else named
            self.made = pl.DataFrame({"item": id_texts(ids), "rater": _keys(raters)})
            self.account = replace(self.account, roles={**self.account.roles, "rater": raters.name})

    def fingerprint(self) -> str:
        hashes = keyed_hash(len(self) if self._items is None else self._items, seed=0)
        ranks = np.unique(self.scores, return_inverse=True)[1]
        return f"{int(mix(hashes + (2 * ranks + self.calls).astype(np.uint64)).sum()):016x}"

    def own(self, rater: str) -> set[str]:
        """The items that this rater decided."""
        return set(self.made.filter(rater=_keys(pl.Series([str(rater)]))[0] or "")["item"])


def _keys(raters: pl.Series) -> pl.Series:
    return id_texts(raters).str.strip_chars().str.to_lowercase()


def _decided(scores: LabelledScores) -> LabelledScores:
    account = replace(scores.account, sampling=None)
    if scores.unlabelled is None:
        return replace(scores, account=account)
    kept = ~scores.unlabelled
    return replace(
        scores,
        values=scores.values[kept],
        items=scores.ids().filter(kept),
        is_positive=scores.is_positive[kept],
        groups=None if scores.groups is None else renumbered(scores.groups[kept])[0],
        weights=None,
        account=replace(account, remarks={}).without(
            int(scores.unlabelled.sum()), "with no decision"
        ),
    )


class _StudyRun(Run[bool, StudyDecision]):
    """The draws are the head of one queue, which the history and the seed fix."""

    design: StudyDesign
    pool: Past

    def start(self, state: State | None) -> None:
        pool, design = self.pool, self.design
        self._history = History(pool.scores, pool.calls * 1.0, groups=pool.groups)
        sizes = self._history.sizes(design.tolerance, dismiss=design.dismiss)
        self._queue = Priorities(sizes, pool.numbers)

    def fingerprint(self) -> str:
        return self.pool.fingerprint()

    def redraw(self) -> bool:
        return self.ledger.rows.keys() == {*self._drawn}

    @property
    def available(self) -> int:
        return len(self.pool) - len(self.ledger.draws)

    def goes_on(self) -> bool:
        return True

    def draw(self, number: int) -> list[str]:
        first = len(self.ledger.draws)
        positions = self.pool.shuffled(self._queue.order[first : first + number])
        items = self.pool.items(positions)
        self.ledger.enter(
            items, self.pool.calls[positions].astype(int).tolist(), ["study"] * len(items)
        )
        self.refresh()
        return items

    def refresh(self) -> None:
        for name in ("rerated", "_forecast"):
            vars(self).pop(name, None)

    @property
    def _drawn(self) -> list[str]:
        return self.pool.items(self._queue.order[: len(self.ledger.draws)])

    @cached_property
    def rerated(self) -> Rerated:
        design, votes = self.design, [self._votes(item) for item in self._drawn]
        lead = np.array([2 * sum(each) - len(each) if each else np.nan for each in votes])
        return Rerated(
            self._history,
            self._queue,
            design.budget,
            reference=(np.sign(lead) + 1) / 2,
            voters=np.array([len(each) * (not design.expert) for each in votes], dtype=np.intp),
            tolerance=design.tolerance,
            confidence=design.confidence,
            dismiss=design.dismiss,
            expert=design.expert,
        )

    def _votes(self, item: str) -> list[bool]:
        raters = self.ledger.answers.get(item, {"": [self.ledger.known.get(item)]})
        return [vote for vote in map(majority, raters.values()) if vote is not None]

    def decision(self, costs: Costs | None = None) -> StudyDecision:
        found, notes = self.rerated.decision(self.pool.names, costs), []
        if found.items and (unknown := len(self.ledger.draws) - found.items):
            notes.append(
                f"Skipped or still unanswered: {counted(unknown, 'item')}. Each counts against the "
                "model until someone other than its first rater answers it."
            )
        return replace(found, inputs=(self.pool.account,), notes=(*found.notes, *notes))

    def forecast(self) -> Forecast:
        return self._forecast

    @cached_property
    def _forecast(self) -> Forecast:
        needed = self.rerated.items_needed()
        more = max((needed or 0) - len(self.ledger.draws), 0)
        return Forecast(
            aim="show most of what this history can" if more else "show a much larger share",
            labels_needed=more or None,
            basis="The rest of the study was played out on simulated ratings like those so far.",
        )


class Study(Job[bool, StudyDecision]):
    """How much of the raters' work a model can take over, from their past decisions and a few more.

    `history` is a table with each `item`, its `score`, the past decision as its `label`, and
    perhaps its `rater` and `group`. The model must not have been trained on it, and rows marked as
    training data are left out. Give each id to one or several raters, who see neither the score
    nor the past decision. `safe` keeps the pipeline's error rate within `1 + tolerance` times
    today's. With `dismiss`, the model also closes the clear negatives. With `expert`, the fresh
    ratings are taken as the truth. Look as often as you like, stop when you like, or add budget.
    `human_labels` says that people made the decisions, although they look like the model's own.

    >>> from crywolf.simulate.teams import Team
    >>> team = Team().overlap(10_000, np.random.default_rng(0), per_item=2)  # Simulated.
    >>> past, fresh = team.label.reshape(-1, 2).T
    >>> study = cw.Study({"score": team.scores, "label": past}, budget=100)
    >>> while len(ids := study.ask(50)):
    ...     study.tell(ids, fresh[ids], rater="b")
    >>> round(study.decision().safe.share.value, 1)
    0.2
    """

    design_type, _run_type = StudyDesign, _StudyRun
    _run: _StudyRun

    @takes_series
    def __init__(
        self,
        history: object,
        *,
        budget: int = 100,
        tolerance: float = 0.1,
        dismiss: bool = False,
        expert: bool = False,
        confidence: float = 0.95,
        seed: int = 0,
        known: object = None,
        negative: object = None,
        human_labels: bool = False,
        **reading: Unpack[Reading],
    ) -> None:
        design = StudyDesign.among(locals())
        past, sides = (
            Past(history, design.seed, reading, human=human_labels),
            Sides.named(reading.get("positive"), negative),
        )
        if negative is None:  # The history shows the other classes.
            for label in past.classes:
                try:
                    sides = sides.read([label])[1]
                except CrywolfError:
                    sides = replace(sides, negative=(*sides.negative, label))
        super().__init__(design, past, Classes(sides), known)

    @classmethod
    @takes_series
    def load(cls, saved: SavedJob, history: object, **reading: Unpack[Reading]) -> Self:
        """Resume a saved study exactly, given the same history in any row order."""
        return cls._on_classes(saved, reading, lambda design, own: Past(history, design.seed, own))

    def for_rater(self, ids: object, rater: str) -> NDArray[Any]:
        """Those of these ids that a rater may be given: all but their own past decisions."""
        own = self._run.pool.own(rater)
        return self._run.pool.as_given([item for item in item_ids(ids) if item not in own])

    def tell(self, ids: object, labels: object = None, *, rater: str = "") -> None:
        """Record blind ratings, in any order and at any time. None or a blank skips an item.

        Several raters' ratings are settled by majority, and a tie counts half. A rating of the
        rater's own past decision is not recorded, so that item stays `pending` for someone else.
        """
        (items, given), own = paired(ids, labels), self._run.pool.own(rater)
        self._ledger.require_drawn(items)
        others = [at for at, item in enumerate(items) if item not in own]
        super().tell([items[at] for at in others], [given[at] for at in others], rater=rater)

    def decision(self, *, costs: Costs | None = None) -> StudyDecision:
        """What the model can safely take over so far. `costs` adds hours and money."""
        return self._with_progress(self._run.decision(costs))

    def result(self, *, costs: Costs | None = None) -> StudyDecision:
        return self.decision(costs=costs)

    def size(self) -> HistorySize:
        """What studies of several sizes would probably show on this history, before you begin."""
        return replace(self._run.rerated.size(), inputs=(self._run.pool.account,))
