"""`ClassAudit`: one audit whose parts are the classes that a model picks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import eq
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from crywolf.data.answers import Sides
from crywolf.data.classes import class_key, several, spelling
from crywolf.data.scores import Reading, check_options
from crywolf.data.scores.picks import PREDICTED, open_picks
from crywolf.data.series import takes_series
from crywolf.data.table import MemoryTable
from crywolf.jobs.audit.forecast import RateModel, Rates
from crywolf.jobs.audit.pool import PILOT, AuditPool, Sample
from crywolf.jobs.design import ClassAuditDesign
from crywolf.jobs.job import State
from crywolf.jobs.joint.answers import TrueClass
from crywolf.jobs.joint.audit import JointAudit, JointAuditRun, PartRun, parts_of
from crywolf.jobs.joint.job import Part, Pools
from crywolf.jobs.ledger import Classes, Ledger
from crywolf.jobs.saving import SavedJob, opened
from crywolf.metrics.accept import Accepted, each_class
from crywolf.metrics.goal import AccuracyGoal
from crywolf.results.arrays import Floats, Ints

_CLASS_PILOT, _BORROWED = 0.08, 0.5
"""The part of a class's labels that is its pilot, and the weight there of another class's label.
They were chosen on `banking77`, in `benchmarks.joint`."""


class _Borrowing(RateModel):
    """A model that also counts so many `more` positives and labels, by band."""

    more: Floats

    def fit(self, positives: Ints, labels: Ints) -> Rates:
        return super().fit(positives + self.more[0], labels + self.more[1])


class _ClassRun(PartRun):
    """A class has too few labels for a pilot of its own, so it is steered by all the pilots."""

    pilot_part = _CLASS_PILOT

    def start(self, state: State | None) -> None:
        super().start(state)
        self._model, self._pilot_model = models = [
            _Borrowing(self._strata.bands, sizes)
            for sizes in (self._sizes.sum(axis=0), self._sizes[PILOT])
        ]
        self._more = (
            np.zeros((2, len(self._strata.bands))) if state is None else np.array(state["more"])
        )
        for model in models:
            model.more = self._more

    def state(self) -> State:
        return {**super().state(), "more": self._more.tolist()}

    def borrow(self, others: Sequence[Sample]) -> None:
        for sample in others:
            bands = self._strata.bands.of(sample.scores)
            for row, chosen in zip(self._more, (sample.positive, sample.labelled), strict=True):
                row += _BORROWED * np.bincount(bands[chosen], minlength=len(row))
        self.refresh()


class _ClassAuditRun(JointAuditRun[str, Accepted]):
    design: ClassAuditDesign
    runs: Sequence[_ClassRun]

    def _run_for(self, part: Part[Any], ledger: Ledger[bool]) -> PartRun:
        design = self.design.of_part(len(self.pool.parts))
        return _ClassRun(design, part.pool, Classes(Sides(("1",), ("0",))), ledger)

    def _fund(self) -> None:
        pilots = [run.findings.sample for run in self.runs]
        for at, run in enumerate(self.runs):
            run.borrow(pilots[:at] + pilots[at + 1 :])
        super()._fund()

    def decision(self) -> Accepted:
        def is_right(part: Part[Any], item: str) -> bool | None:
            return None if (label := self.ledger.label(item)) is None else part.says(label)

        found, rows = self._rules(PREDICTED, is_right), []
        goal = AccuracyGoal(self.design.accuracy, None, self.runs[0].design.confidence)
        own = {name: replace(each, goal=goal) for name, each in found.decisions[""].items()}
        for part, run in self.each():
            threshold, scores = run.decided.threshold, run.findings.sample.scores.tolist()
            for draw, score in zip(run.ledger.draws, scores, strict=True):
                if (label := self.ledger.label(draw.item)) is not None:
                    rows.append((part.slice, label, threshold is not None and score >= threshold))
        schema = {"class": pl.String, "label": pl.String, "accepted": pl.Boolean}
        labelled = pl.DataFrame(rows, schema, orient="row")
        assert self.pool.picks is not None
        found = replace(found, decisions={"": own})
        return each_class(found, self.pool.picks, labelled, self.design.accuracy)


def _read_classes(
    source: object,
    classes: Sequence[object] | None,
    others: Sequence[str],
    seed: int,
    reading: Reading,
) -> tuple[Pools[AuditPool], TrueClass]:
    usual = dict.fromkeys(map(spelling, classes or ())) or None
    picks = open_picks(
        source, None, check_options(reading, labelled=False), labelled=False, usual=usual
    )
    table = replace(picks.rule, table=MemoryTable(picks.rule.table.whole()))
    names = {class_key(name): name for name in (*sorted(picks.classes), *(usual or ()), *others)}
    names |= {class_key(name): name for name in picks.classes}
    parts = parts_of(table, [""], PREDICTED, seed, lambda _, name: partial(eq, name))
    pools = Pools([part for part in parts if part.slice in picks.classes], table, picks=picks)
    return pools, TrueClass(tuple(sorted(names.values())))


class ClassAudit(JointAudit[str, Accepted]):
    """One audit for `accept(per_class=True)`: a threshold for each class that the model picks.

    `predictions` is a table with a column of probabilities for each class, or with a prediction
    and its confidence; or an array whose columns are `classes`. Tell it each item's true class.
    `others` names the classes that raters may give and the model never picks. The `budget` goes to
    the classes in which it is expected to accept most. The rest is as in `accept` and `Audit`.

    >>> sure, truth = np.linspace(0, 1, 4_000), np.array(["cat", "dog"] * 2_000)
    >>> picks = {"prediction": np.where(sure > 0.2, truth, truth[::-1]), "confidence": sure}
    >>> audit = cw.ClassAudit(picks, accuracy=0.9, budget=200)
    >>> while len(ids := audit.ask(50)):
    ...     audit.tell(ids, truth[ids])
    >>> print(audit.decision().verdict, audit.decision().share.value > 0.6)
    met True
    """

    design_type, _run_type = ClassAuditDesign, _ClassAuditRun
    _run: _ClassAuditRun

    @takes_series
    def __init__(
        self,
        predictions: object,
        *,
        accuracy: float = 0.95,
        together: bool = False,
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        classes: Sequence[object] | None = None,
        others: object = None,
        known: object = None,
        **reading: Unpack[Reading],
    ) -> None:
        design, more = ClassAuditDesign.among(locals()), [*map(spelling, several(others))]
        super().__init__(
            design, *_read_classes(predictions, classes, more, design.seed, reading), known
        )

    @classmethod
    @takes_series
    def load(
        cls,
        saved: SavedJob,
        predictions: object,
        *,
        classes: Sequence[object] | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Resume a saved audit exactly, given the same predictions in any row order."""
        found = opened(ClassAuditDesign, saved)
        others, seed = found.form["classes"], found.design.seed
        return cls._resumed(
            found, lambda _: _read_classes(predictions, classes, others, seed, reading)
        )
