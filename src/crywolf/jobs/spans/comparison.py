"""`SpanComparison`: which of two models marks spans better, from the texts where they differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import polars as pl

from crywolf.data.roles import Columns
from crywolf.jobs.advice import Forecast
from crywolf.jobs.comparison.results import (
    INTERVALS,
    PER,
    SHARES,
    Compared,
    Confusion,
    Paired,
    PairedMeasures,
    Signs,
    aim_after,
    verdict_on,
)
from crywolf.jobs.run import State
from crywolf.jobs.saving import SavedJob, opened
from crywolf.jobs.spans.design import STAGES, SpanComparisonDesign
from crywolf.jobs.spans.job import FULLER, Corrections, Seen, SpanJob, SpanRun, Watched
from crywolf.jobs.spans.matching import Tally
from crywolf.jobs.spans.pool import FLAGGED, SPAN_COUNTS, SpanPool, Texts, per_item, typical
from crywolf.results import frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.stratified import BayesianBootstrap, Stratum, design_effect, ratio

if TYPE_CHECKING:
    pass


SAME, NONE, DIFFERING = range(3)
"""The lots: items with the same spans from both models, with none from either, and the rest."""
NEEDS = {
    "accuracy": (DIFFERING,),
    "recall": (DIFFERING,),
    "precision": (DIFFERING, SAME),
    "f1": (DIFFERING, SAME, NONE),
}
"""The lots whose answers tell which model is better."""

# The lots that a measure needs: for the difference, and for a model on its own.
_LOTS = {
    "errors": (NEEDS["accuracy"], NEEDS["f1"]),
    "real_alarms": (NEEDS["recall"], NEEDS["precision"]),
    "false_alarms": (NEEDS["recall"], NEEDS["precision"]),
    "precision": (NEEDS["precision"],) * 2,
    "recall": (NEEDS["f1"],) * 2,
    "f1": (NEEDS["f1"],) * 2,
}
# The measure whose difference has the sign of the claim, and the signs that give B's lead.
_LEADS = {"accuracy": ("errors", (1, -1)), "recall": ("real_alarms", (-1, 1))}
_ITEMS, _CORRECT, _PREDICTED, _HITS = 0, 1, 2, 4
"""An item's counts: 1, its correct spans, A's and B's predicted spans, and A's and B's hits."""


@dataclass(frozen=True, kw_only=True)
class SpanStrata:
    """Each stratum's size and lot, and the `typical` number of shared and differing spans."""

    sizes: Ints
    lots: Ints
    shared: Floats
    differing: Floats

    @property
    def disagreements(self) -> int:
        return int(self.sizes[self.lots == DIFFERING].sum())


class SpanPairMeasures(PairedMeasures):
    """The unit is the item, since the spans of one text tend to be right or wrong together."""

    def __init__(self, layout: SpanStrata, seen: Seen, stage: str, confidence: float) -> None:
        self.seen, self._layout = seen, layout
        correct, predicted, hits = (
            seen.tallies[..., Tally._fields.index(name)] for name in ("correct", "predicted", stage)
        )
        rows = np.column_stack([np.ones(len(hits)), correct[:, 0], predicted, hits])
        usual = max(float(ratio(correct[:, 0] @ correct[:, 0], correct[:, 0].sum())), 1)
        strata = [
            Stratum(
                layout.sizes[at],
                rows[seen.strata == at],
                seen.unknown[at],
                _extremes(layout.shared[at], layout.differing[at], usual),
                _all_missed(layout.shared[at], seen.hidden[at]),
            )
            for at in np.flatnonzero(layout.sizes)
        ]
        # New items may be of a kind that the pool lacks.
        strata.append(Stratum(0, rows[:0], 0, _extremes(0, 1, usual)))
        gaps = [hits @ [-1, 1], (predicted - hits) @ [-1, 1], (predicted - 2 * hits) @ [-1, 1]]
        worth = design_effect(np.column_stack([rows[:, 1:], *gaps]), seen.strata, seen.groups)
        self._resampled = BayesianBootstrap(strata, confidence, worth)
        unseen = np.bincount(seen.strata, minlength=len(layout.sizes)) == 0
        self._lacking = set(layout.lots[unseen & (layout.sizes > 0)].tolist())

    def all(self) -> dict[str, Paired]:
        return self.of(_LOTS)

    def lead(self, by: str, risk: float, budget: int) -> Watched | None:
        """How far B is ahead; None while the answers cannot tell."""
        name, signs = _LEADS.get(by, (by, (-1, 1)))
        if self._unknown(name, signs):
            return None
        measure = self._measure(name, signs)
        return Watched.of(self._resampled, measure, (risk, risk), len(self.seen.strata), budget)

    def _confusion(self, totals: Floats, model: int) -> Confusion:
        hits = totals[_HITS + model]
        wrong, missed = totals[_PREDICTED + model] - hits, totals[_CORRECT] - hits
        return Confusion(hits, wrong, missed, totals[_ITEMS])

    def _unknown(self, name: str, signs: Signs) -> str | None:
        if lacking := self._lacking.intersection(_LOTS[name][0 in signs]):
            if DIFFERING in lacking:
                return "too few disagreements have an answer"
            return "it needs answers where the models agree"
        totals = self._resampled.totals
        if name == "precision" and not totals[_PREDICTED + np.flatnonzero(signs)].all():
            return "a model predicts no span"
        if name in ("recall", "f1") and not totals[_CORRECT]:
            return "no span has been marked"
        return None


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


_WHERE_THEY_AGREE = 0.6
"""The answers for items on which the models agree, for each one on which they differ."""


@frozen
class SpanComparisonResult(Compared):
    """Two models that mark spans. Their alarms are spans, and are right or not by the `stage`.

    `errors` are the wrong and the missed spans together, per 1,000 items.
    """

    _titles: ClassVar[dict[str, str]] = {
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
        self._layout = SpanStrata(
            sizes=np.bincount(codes, minlength=strata),
            lots=np.digitize(np.arange(strata), [FLAGGED, spans.strata]),
            shared=typical(codes, shared, strata),
            differing=typical(codes, differing, strata),
        )
        self._allocate(codes, self._shares(codes, differing))

    def goes_on(self) -> bool:
        if self.design.measure_all:
            return True
        return self._layout.disagreements > 0 and self._verdict(self._measures())[0] is None

    def decision(self) -> SpanComparisonResult:
        design, measures = self.design, self._measures()
        (better, needed), paired = self._verdict(measures), measures.all()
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
            disagreements=self._layout.disagreements,
            labels=len(measures.seen.strata),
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
        reach = np.sqrt(self._layout.sizes * np.bincount(codes, differing, len(self._layout.sizes)))
        needs = NEEDS["f1" if self.design.measure_all else self.design.by]
        agreed = self.pool.weights(codes, 0.5 if NONE in needs else 0)
        return np.append(
            agreed * _WHERE_THEY_AGREE * (len(needs) > 1),
            reach[self.pool.strata :] / max(reach.sum(), 1),
        )

    def _measures(self) -> SpanPairMeasures:
        design, seen = self.design, self._seen(FULLER)
        return SpanPairMeasures(self._layout, seen, design.stage, design.interval_confidence)

    def _unlinked(self, measures: SpanPairMeasures) -> bool:
        return self.design.judges_links and not measures.seen.linked

    def _verdict(self, measures: SpanPairMeasures) -> tuple[int | None, int | None]:
        """0 if A is shown to be better and 1 if B is; or else the answers that would show it."""
        design = self.design
        lead = measures.lead(design.by, (1 - design.confidence) / 2, design.budget)
        if lead is None or self._unlinked(measures):
            return None, None
        if side := lead.side(0):
            return int(side > 0), None
        return None, self._within_pool(lead.labels_needed(0))

    def _reason(self, stratum: int) -> str:
        return ("same spans", "no predicted span", "disagreement")[self._layout.lots[stratum]]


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
        design = SpanComparisonDesign(
            by=by,
            stage=stage,
            threshold=threshold,
            names=names,
            confidence=confidence,
            budget=budget,
            seed=seed,
            measure_all=measure_all,
        )
        models = list(zip((a, b), design.thresholds, strict=True))
        texts = Texts.read(items, item_columns, encoding)
        pool = SpanPool(models, texts, design, None, columns, encoding)
        super().__init__(design, pool, Corrections(texts.every, {}), known)

    @classmethod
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
        models = list(zip((a, b), found.design.thresholds, strict=True))

        def read(further: Columns) -> tuple[SpanPool, Corrections]:
            texts = Texts.read(items, {**further, **(item_columns or {})}, encoding)
            pool = SpanPool(models, texts, found.design, None, columns, encoding)
            return pool, Corrections(texts.every, found.form["repairs"])

        return cls._resumed(found, read)
