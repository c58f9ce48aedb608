"""`Comparison`: which of two models is better, from labels where they disagree."""

from collections.abc import Sequence
from typing import Self, Unpack

import numpy as np

from crywolf.data.answers import Sides
from crywolf.data.options import Reading
from crywolf.data.roles import Columns
from crywolf.errors import CrywolfError, option
from crywolf.jobs.advice import Forecast, labels_to_reach
from crywolf.jobs.comparison.betting import BOTH, NEITHER, UNKNOWN, BettingTest
from crywolf.jobs.comparison.design import ComparisonDesign
from crywolf.jobs.comparison.pool import PairPool, read_pair
from crywolf.jobs.comparison.results import ComparisonResult, aim_after, verdict_on
from crywolf.jobs.comparison.sample import RINGS, STRATA, Allocation, CellMeasures, PairedSample
from crywolf.jobs.design import MOST_LABELS
from crywolf.jobs.job import Job
from crywolf.jobs.ledger import PENDING, Classes
from crywolf.jobs.run import AllocatedRun, State, on_unknown
from crywolf.jobs.saving import SavedJob, opened
from crywolf.results.arrays import Ints
from crywolf.results.words import percent, stated_percent

_HOPELESS, _FEWEST_TO_GIVE_UP = 0.01, 100
"""Under this chance of a verdict, judged from so many labels at least, no more are asked for.
Judgements."""


class ComparisonRun(AllocatedRun[bool, ComparisonResult]):
    """The disagreements are one plain random sample, whichever model acts."""

    design: ComparisonDesign
    pool: PairPool
    form: Classes
    _reasons = ("disagreement", "disagreement", "both act", *["neither acts"] * RINGS)

    def start(self, state: State | None) -> None:
        design = self.design
        self._sampler = self.pool.sampler(self.pool.strata(design), STRATA, self.ledger.budget)
        sizes = self._sampler.sizes
        if design.by == "precision" and not (sizes[:BOTH] + sizes[BOTH]).all():
            raise CrywolfError(
                "One of the models acts on no item, so it has no precision.",
                "Check its threshold, or compare by another measure.",
            )
        cells = np.append(sizes[:NEITHER], sizes[NEITHER:].sum())
        test = BettingTest(design.by, cells, design.confidence, design.most_missed)
        self._allocation = Allocation(test=test, sizes=sizes, measure_all=design.measure_all)

    def fingerprint(self) -> str:
        return self.pool.fingerprint(self._sampler.codes)

    @property
    def available(self) -> int:
        return self._allocation.available(self._sampler.drawn)

    def goes_on(self) -> bool:
        if self.design.measure_all:
            return True
        sample = self._sample()
        if sample.better is not None or not self._disagreements:
            return False
        # Late answers look like skips to the forecast, so it is not trusted while any are out.
        early = len(sample.labels) < _FEWEST_TO_GIVE_UP or PENDING in self.ledger.states
        return early or self._chance(sample) >= _HOPELESS

    def decision(self) -> ComparisonResult:
        design, sample = self.design, self._sample()
        measures, better = CellMeasures(sample, design.interval_confidence), sample.better
        notes = on_unknown(int(sample.counts[:, UNKNOWN].sum()))
        if design.most_missed is not None and measures.missed_share > design.most_missed:
            notes.append(
                f"About {percent(measures.missed_share)} of the items that neither model acts on "
                f"seem positive, more than the {stated_percent(design.most_missed)} that you "
                "assumed, so the assumption is set aside."
            )
        if not self._allocation.weights.all() and not design.measure_all and design.by != "f1":
            notes.append(f"To estimate every measure, start with {option('measure_all')}.")
        elif design.most_missed is None:
            notes.append(
                "Recall and F1 count the positives that both models miss, which few labels can "
                "only bound loosely. That never changes which model has the higher recall."
            )
        return ComparisonResult(
            verdict=verdict_on(better),
            better=None if better is None else design.names[better],
            by=design.by,
            models=design.names,
            thresholds=design.thresholds,
            names=self.form.sides.names,
            confidence=design.confidence,
            most_missed=design.most_missed,
            **measures.of(ComparisonResult.titles),
            items=len(self.pool),
            disagreements=self._disagreements,
            labels=int(sample.counts[:, :UNKNOWN].sum()),
            reused=self.ledger.reused,
            labels_needed=self._labels_needed(sample),
            notes=tuple(notes),
            inputs=self.pool.inputs,
        )

    def forecast(self) -> Forecast:
        sample = self._sample()
        return Forecast(
            aim=aim_after(sample.better),
            labels_needed=self._labels_needed(sample),
            chance=self._chance(sample) if sample.better is None else None,
            method="The next labels are played out many times, at rates of positives that fit "
            "those so far. The chances are a forecast and no promise.",
        )

    @property
    def _disagreements(self) -> int:
        return int(self._sampler.sizes[:BOTH].sum())

    def _sample(self) -> PairedSample:
        settled, depths = self._settled(), self._sampler.depths()
        waiting = np.delete(self.positions, settled.rows)
        np.minimum.at(depths, self._sampler.codes[waiting], self.pool.numbers[waiting])
        return PairedSample(**vars(settled), allocation=self._allocation, depths=depths)

    def _chance(self, sample: PairedSample) -> float:
        return sample.chance(self.left + self.spent - len(sample.labels))

    def _labels_needed(self, sample: PairedSample) -> int | None:
        most = min(self._allocation.available(sample.counts.sum(axis=1)), MOST_LABELS)
        return labels_to_reach(sample.chance, most) if sample.better is None else None

    def _next_counts(self, number: int) -> Ints:
        disagreed, *agreed = self._allocation.shares(self._sampler.drawn, number)
        counts = self._sampler.lowest(np.arange(STRATA) < BOTH, int(disagreed))
        counts[BOTH:] = agreed
        return counts


class Comparison(Job[bool, ComparisonResult]):
    """Model A against model B, or one prompt against another, on the same pool of items.

    `a` and `b` are each what `Audit` takes as scores. Or `a` alone is a table with both, under the
    `names`: in a model column, or as two columns.

    Args:
        threshold: One for both models, or a pair. Outputs of 0 and 1 need none.
        by: What "better" means: "accuracy", "precision", "recall" or "f1".
        measure_all: Spend the whole budget, partly where the models agree, to estimate every
            measure. Otherwise only what the verdict needs is asked for.
        most_missed: The most positives, as a share, that you assume among the items that neither
            model acts on. It narrows recall and F1.
        known: Labels already paid for: earlier jobs, a table, or a mapping from id to label.
        budget, confidence, seed, positive, negative, reading: As in `Audit`.

    >>> truth = np.arange(2_000) % 10 == 0
    >>> comparison = cw.Comparison(truth & (np.arange(2_000) < 1_000), truth)
    >>> while len(ids := comparison.ask(20)):
    ...     comparison.tell(ids, truth[ids])
    >>> comparison.decision().better
    'B'
    """

    design_type, _run_type = ComparisonDesign, ComparisonRun

    def __init__(
        self,
        a: object,
        b: object = None,
        *,
        threshold: float | Sequence[float | None] | None = None,
        by: str = "accuracy",
        names: tuple[str, str] = ("A", "B"),
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        measure_all: bool = False,
        most_missed: float | None = None,
        known: object = None,
        negative: object = None,
        **reading: Unpack[Reading],
    ) -> None:
        design = ComparisonDesign.among(locals())
        form = Classes(Sides.named(reading.get("positive"), negative))
        super().__init__(design, read_pair(a, b, design, reading), form, known)

    def estimate(self) -> ComparisonResult:
        """The same result as `decision`."""
        return self.decision()

    @classmethod
    def load(
        cls,
        saved: SavedJob,
        a: object,
        b: object = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Resume a saved comparison exactly, given the same scores in any row order."""
        found = opened(ComparisonDesign, saved)
        form = Classes.from_dict(found.form)

        def read(columns: Columns) -> tuple[PairPool, Classes]:
            return read_pair(a, b, found.design, form.reading(reading, columns)), form

        return cls._resumed(found, read)
