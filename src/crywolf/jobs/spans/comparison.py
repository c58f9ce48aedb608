"""`SpanComparison`: which of two models marks spans better, from the texts where they differ."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from crywolf.data.roles import Columns
from crywolf.data.series import takes_series
from crywolf.jobs.advice import Forecast
from crywolf.jobs.comparison.results import INTERVALS, PER, SHARES, Compared, aim_after, verdict_on
from crywolf.jobs.design import STAGES, SpanComparisonDesign
from crywolf.jobs.job import State
from crywolf.jobs.measures import DIFFER, NEEDS, NONE, SAME, Confusion, Paired, PairedMeasures
from crywolf.jobs.saving import SavedJob, opened
from crywolf.jobs.spans.job import AT, FULLER, Corrections, Seen, SpanJob, SpanRun, Watched
from crywolf.jobs.spans.pool import FLAGGED, SPAN_COUNTS, SpanPool, per_item, typical
from crywolf.results import frozen
from crywolf.results.arrays import Floats, Ints

_LEADS = {
    "accuracy": ("errors", (1, -1)),
    "precision": ("precision", (-1, 1)),
    "recall": ("real_alarms", (-1, 1)),
    "f1": ("f1", (-1, 1)),
}
"""The measure whose difference has the sign of each claim, and the signs that give B's lead."""
_ITEMS, _CORRECT, _PREDICTED, _HITS = 0, 1, 2, 4
"""An item's counts: 1, its correct spans, A's and B's predicted spans, and A's and B's hits."""


class SpanPairMeasures(PairedMeasures):
    """By stratum: its lot, and the `typical` number of `shared` and of `differing` spans."""

    _reasons = (
        "too few disagreements have an answer",
        "it needs answers where the models agree",
        "a model predicts no span",
        "no span has been marked",
    )

    def __init__(
        self,
        seen: Seen,
        design: SpanComparisonDesign,
        lots: Ints,
        shared: Floats,
        differing: Floats,
    ) -> None:
        self.seen, self._design, usual = seen, design, seen.usual
        correct, predicted, hits = (
            seen.tallies[..., AT[name]] for name in ("correct", "predicted", design.stage)
        )
        self._lacking, self._found = lots[seen.unsampled].tolist(), bool(correct.any())

        def imagined(at: int) -> tuple[Floats, Floats]:
            heavy = _all_missed(shared[at], seen.hidden[at])
            return _extremes(shared[at], differing[at], usual), heavy

        rows = np.column_stack([np.ones(len(hits)), correct[:, 0], predicted, hits])
        gaps = [hits @ [-1, 1], (predicted - hits) @ [-1, 1], (predicted - 2 * hits) @ [-1, 1]]
        novel = [_extremes(0, 1, usual)]
        self._resampled = seen.resampled(rows, gaps, imagined, novel, design.interval_confidence)

    def lead(self) -> Watched | None:
        """How far B is ahead; None while the answers cannot tell."""
        design, lead = self._design, _LEADS[self._design.by]
        if self._unknown(*lead):
            return None
        risk, measure = (1 - design.confidence) / 2, self.formula(*lead)
        return Watched(self._resampled, measure, (risk, risk), len(self.seen), design.budget)

    def _confusion(self, totals: Floats, model: int) -> Confusion:
        hits = totals[_HITS + model]
        wrong, missed = totals[_PREDICTED + model] - hits, totals[_CORRECT] - hits
        return Confusion(hits, wrong, missed, totals[_ITEMS])


def _all_missed(shared: float, correct: float) -> Floats:
    return np.array((1, correct, shared, shared, 0, 0))


def _extremes(shared: float, differing: float, usual: float) -> Floats:
    """Items whose differing spans are all A's or all B's, and right or wrong; and all missed."""
    every = shared + differing
    return np.array(
        [
            (1, every, every, shared, every, shared),
            (1, every, shared, every, shared, every),
            (1, 0, every, shared, 0, 0),
            (1, 0, shared, every, 0, 0),
            _all_missed(shared, max(usual, shared)),
        ]
    )


_REASONS = {DIFFER: "disagreement", SAME: "same spans", NONE: "no predicted span"}
_WHERE_THEY_AGREE = 0.6
"""The answers for items on which the models agree, for each one on which they differ. A
judgement."""


@frozen
class SpanComparisonResult(Compared):
    """Two models that mark spans. Their alarms are spans, and are right or not by the `stage`.

    `errors` are the wrong and the missed spans together, per 1,000 items.
    """

    titles: ClassVar[dict[str, str]] = {
        "errors": "Errors" + PER,
        "real_alarms": "Right spans" + PER,
        "false_alarms": "Wrong spans" + PER,
        **SHARES,
    }
    _edges: ClassVar[dict[str, str]] = {**Compared._edges, "accuracy": "fewer errors"}

    stage: str
    errors: Paired

    def method(self) -> list[str]:
        return [
            f"A span is right when {STAGES[self.stage]}. Errors are the wrong "
            "and the missed spans together. Counts are per 1,000 items.",
            "Items were drawn at random within strata, most of them where the models differ. The "
            "verdict resamples whole items, with bounds wide enough for looking at any time.",
            INTERVALS,
        ]

    @property
    def _sought(self) -> str:
        return "correct spans"

    def _gain(self, real: str, false: str) -> str:
        return (
            f"In every 1,000 items, {self.models[1]} marks about {real} right spans than "
            f"{self.models[0]}, and about {false} wrong ones."
        )


class SpanComparisonRun(SpanRun[SpanComparisonResult]):
    """The strata of an extraction, and further ones for the texts on which the models differ."""

    design: SpanComparisonDesign

    def start(self, state: State | None) -> None:
        design, spans = self.design, self.pool
        shared, differing = _overlap(spans, links=design.judges_links)
        kinds = np.searchsorted(SPAN_COUNTS, differing, side="right")
        codes = np.where(differing > 0, spans.strata + kinds, spans.codes(design.budget))
        strata = spans.strata + len(SPAN_COUNTS) + 1
        self._lots = np.repeat([SAME, NONE, DIFFER], np.diff([0, FLAGGED, spans.strata, strata]))
        self._reasons = [_REASONS[lot] for lot in self._lots]
        self._typical = [typical(codes, counts, strata) for counts in (shared, differing)]
        self._disagreements = int(np.count_nonzero(differing))
        self._allocate(codes, self._shares(codes, differing))

    def goes_on(self) -> bool:
        if self.design.measure_all:
            return True
        return self._disagreements > 0 and self._verdict(self._measures())[0] is None

    def decision(self) -> SpanComparisonResult:
        design, measures = self.design, self._measures()
        better, needed = self._verdict(measures)
        paired: dict[str, Any] = measures.of([*SpanComparisonResult.titles, "missed"])
        notes = self._notes(measures.seen, paired["recall"].a)
        if self._unlinked(measures):
            notes.append("There can be no verdict on links, because no marked span has one.")
        return SpanComparisonResult(
            verdict=verdict_on(better),
            better=None if better is None else design.names[better],
            by=design.by,
            stage=design.stage,
            models=design.names,
            thresholds=design.thresholds,
            confidence=design.confidence,
            **paired,
            items=len(self.pool),
            disagreements=self._disagreements,
            labels=len(measures.seen),
            reused=self.ledger.reused,
            labels_needed=needed,
            notes=tuple(notes),
            inputs=self.pool.inputs,
        )

    def forecast(self) -> Forecast:
        better, needed = self._verdict(self._measures())
        return self._forecast(aim_after(better), needed)

    def _shares(self, codes: Ints, differing: Ints) -> Floats:
        """Each stratum's share of the answers, by its size and how far its items can differ."""
        sizes, spans = (np.bincount(codes, each, len(self._lots)) for each in (None, differing))
        reach = np.sqrt(sizes * spans)[self._lots == DIFFER]
        last = NONE if self.design.measure_all else NEEDS[_LEADS[self.design.by][0]][0]
        agreed = self.pool.weights(codes, 0.5 if last == NONE else 0) * (last != DIFFER)
        return np.append(agreed * _WHERE_THEY_AGREE, reach / max(reach.sum(), 1))

    def _measures(self) -> SpanPairMeasures:
        return SpanPairMeasures(self._seen(FULLER), self.design, self._lots, *self._typical)

    def _unlinked(self, measures: SpanPairMeasures) -> bool:
        return self.design.judges_links and not measures.seen.linked

    def _verdict(self, measures: SpanPairMeasures) -> tuple[int | None, int | None]:
        """0 if A is shown to be better and 1 if B is; or else the answers that would show it."""
        if (lead := measures.lead()) is None or self._unlinked(measures):
            return None, None
        if side := lead.side(0):
            return int(side > 0), None
        return None, self._within_pool(lead.labels_needed(0))


def _overlap(spans: SpanPool, *, links: bool) -> tuple[Ints, Ints]:
    """Each item's number of spans that both models predict, and that only one does."""
    keys = ["item", "start", "end", *(["link"] if links else [])]
    a, b = (model.frame.group_by(keys).len() for model in spans.models)
    both = a.join(b, keys, nulls_equal=True)
    fewest = pl.min_horizontal("len", "len_right").sum()
    shared = per_item(spans.texts, both, fewest, 0).astype(np.intp)
    return shared, spans.models[0].counts + spans.models[1].counts - 2 * shared


class SpanComparison(SpanJob[SpanComparisonResult]):
    """Model A's spans against model B's, on the same texts.

    `a`, `b` and `items` are what `Extraction` takes as predictions and items.

    Args:
        by: What "better" means: "accuracy" (fewer wrong and missed spans together), "precision",
            "recall" or "f1".
        threshold: One for both models, or a pair. By default they act on all their spans.
        names: What to call the two models.
        measure_all: Spend the whole budget, partly where the models agree, to estimate every
            measure. Otherwise only what the verdict needs is asked for.
        stage, known, budget, confidence, seed, columns, item_columns, encoding: As in `Extraction`.

    >>> texts = {n: "a wolf" for n in range(200)}
    >>> old, new = ([{"item": n, "start": at, "end": 6} for n in texts] for at in (0, 2))
    >>> comparison = cw.SpanComparison(old, new, texts)
    >>> while len(ids := comparison.ask(50)):
    ...     comparison.tell(ids, [[(2, 6)]] * len(ids))
    >>> comparison.decision().better
    'B'
    """

    design_type, _run_type = SpanComparisonDesign, SpanComparisonRun

    @takes_series
    def __init__(
        self,
        a: object,
        b: object,
        items: object,
        *,
        by: str = "accuracy",
        stage: str = "span_exact",
        threshold: float | Sequence[float | None] | None = None,
        names: tuple[str, str] = ("A", "B"),
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        measure_all: bool = False,
        known: object = None,
        columns: Columns | None = None,
        item_columns: Columns | None = None,
        encoding: str | None = None,
    ) -> None:
        design = SpanComparisonDesign.among(locals())
        pool = SpanPool(design, [a, b], items, None, columns, item_columns, encoding)
        super().__init__(design, pool, Corrections(pool.every, {}), known)

    @classmethod
    @takes_series
    def load(
        cls,
        saved: SavedJob,
        a: object,
        b: object,
        items: object,
        *,
        columns: Columns | None = None,
        item_columns: Columns | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Resume a saved comparison exactly, given the same inputs in any row order."""
        found = opened(SpanComparisonDesign, saved)
        return cls._loaded(found, [a, b], items, None, columns, item_columns, encoding)
