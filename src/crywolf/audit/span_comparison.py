"""`SpanComparison`: which of two models marks spans better, from the texts where they differ."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from crywolf.audit.comparison_inputs import read_measure, read_names, read_thresholds
from crywolf.audit.comparison_result import SpanComparisonResult, verdict_on
from crywolf.audit.extraction_pool import FLAGGED, SPAN_COUNTS, SpanPool, per_item, typical
from crywolf.audit.question import MOST_LABELS
from crywolf.audit.saving import Saved, opened
from crywolf.audit.span_comparison_measures import NEEDS, NONE, SpanPairMeasures, SpanStrata
from crywolf.audit.span_matching import read_stage
from crywolf.audit.span_rounds import SpanAdvice, SpanRounds
from crywolf.audit.watching import rounded_labels
from crywolf.data.roles import Columns
from crywolf.metrics.goal import check_confidence, whole_number
from crywolf.results.arrays import Floats, Ints

_WHERE_THEY_AGREE = 0.6
"""The answers for items on which the models agree, for each one on which they differ."""


class SpanComparison(SpanRounds):
    """Model A's spans against model B's, on the same texts.

    `a`, `b` and `items` are what `Extraction` takes as predictions and items.

    Args:
        by: What "better" means: "accuracy" (fewer wrong and missed spans together), "precision",
            "recall" or "f1".
        threshold: One for both models, or a pair. By default they act on all their spans.
        names: What to call the two models.
        measure_all: Spend the whole budget, partly where the models agree, to estimate every
            measure. Otherwise only what the verdict needs is asked for.
        stage, known, budget, confidence, seed, columns, item_columns: As in `Extraction`.
    """

    _kind = "span comparison"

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
    ) -> None:
        check_confidence(confidence)
        self._by, self._stage, self._names = read_measure(by), read_stage(stage), read_names(names)
        self._thresholds, self._confidence = read_thresholds(threshold), float(confidence)
        self._measure_all = bool(measure_all)
        budget = whole_number("budget", budget, least=1, most=MOST_LABELS)
        seed = whole_number("seed", seed, least=0)
        spans = SpanPool(
            list(zip((a, b), self._thresholds, strict=True)),
            items,
            seed=seed,
            likely=None,
            columns=columns,
            item_columns=item_columns,
        )
        spans.require_links(self._stage)
        shared, differing = _overlap(spans, self._stage)
        kinds = np.searchsorted(SPAN_COUNTS, differing, side="right")
        codes = np.where(differing > 0, spans.strata + kinds, spans.codes(budget))
        strata = spans.strata + len(SPAN_COUNTS) + 1
        self._layout = SpanStrata(
            sizes=np.bincount(codes, minlength=strata),
            lots=np.digitize(np.arange(strata), [FLAGGED, spans.strata]),
            shared=typical(codes, shared, strata),
            differing=typical(codes, differing, strata),
        )
        settings = {
            **{"by": self._by, "stage": self._stage, "threshold": self._thresholds},
            **{"names": self._names, "confidence": self._confidence, "budget": budget},
            **{"seed": seed, "measure_all": self._measure_all},
        }
        super().__init__(spans, codes, self._shares(spans, codes, differing), settings, known)

    def decision(self) -> SpanComparisonResult:
        """The verdict so far, with the estimates. Look as often as you like."""
        measures = self._measures()
        (better, needed), paired = self._verdict(measures), measures.all()
        notes = self._notes(measures.seen, paired["recall"].a)
        if self._unlinked(measures):
            notes.append("There can be no verdict on links, because no marked span has one.")
        return SpanComparisonResult(
            verdict=verdict_on(better),
            better=None if better is None else self._names[better],
            by=self._by,
            stage=self._stage,
            models=self._names,
            thresholds=self._thresholds,
            confidence=self._confidence,
            **paired,
            items=len(self._pool),
            disagreements=self._layout.disagreements,
            labels=len(measures.seen.strata),
            reused=sum(draw.reused for draw in self._ledger.draws),
            labels_needed=needed,
            notes=tuple(notes),
            inputs=self._spans.inputs,
        )

    def estimate(self) -> SpanComparisonResult:
        """The same result as `decision`."""
        return self.decision()

    def advice(self, *, price: float | None = None) -> SpanAdvice:
        """Whether more answers can bring a verdict, how many, and their cost at this `price`."""
        better, needed = self._verdict(self._measures())
        aim = "show which model is better" if better is None else "change the verdict"
        return self._advice(aim, needed, price)

    @classmethod
    def load(
        cls,
        saved: Saved,
        a: object,
        b: object,
        items: object,
        *,
        columns: Columns | None = None,
        item_columns: Columns | None = None,
    ) -> Self:
        """Resume a saved comparison exactly, given the same inputs in any row order."""
        state = opened(cls._kind, saved)
        loaded = cls(a, b, items, **state["settings"], columns=columns, item_columns=item_columns)
        loaded._resume(state)
        return loaded

    def _shares(self, spans: SpanPool, codes: Ints, differing: Ints) -> Floats:
        """Each stratum's share of the answers, by its size and how far its items can differ."""
        reach = np.sqrt(self._layout.sizes * np.bincount(codes, differing, len(self._layout.sizes)))
        needs = NEEDS["f1" if self._measure_all else self._by]
        agreed = spans.weights(codes, 0.5 if NONE in needs else 0)
        return np.append(
            agreed * _WHERE_THEY_AGREE * (len(needs) > 1),
            reach[spans.strata :] / max(reach.sum(), 1),
        )

    def _measures(self) -> SpanPairMeasures:
        # Stopping at the first verdict favours lucky samples, so the intervals take less risk.
        risk = (1 - self._confidence) * (1 if self._measure_all else 0.5)
        return SpanPairMeasures(self._layout, self._seen(), self._stage, 1 - risk)

    def _unlinked(self, measures: SpanPairMeasures) -> bool:
        return self._stage.startswith("link") and not measures.seen.linked

    def _verdict(self, measures: SpanPairMeasures) -> tuple[int | None, int | None]:
        """0 if A is shown to be better and 1 if B is; or else the answers that would show it."""
        lead = measures.lead(self._by, (1 - self._confidence) / 2, self._given["budget"])
        if lead is None or self._unlinked(measures):
            return None, None
        if side := lead.side(0):
            return int(side > 0), None
        return None, rounded_labels(lead.labels_needed(0), self._unanswered)

    def _goes_on(self) -> bool:
        if not self._left or self._measure_all:
            return self._left > 0
        return self._layout.disagreements > 0 and self._verdict(self._measures())[0] is None

    def _reason(self, stratum: int) -> str:
        return ("same spans", "no predicted span", "disagreement")[self._layout.lots[stratum]]


def _overlap(spans: SpanPool, stage: str) -> tuple[Ints, Ints]:
    """Each item's number of spans that both models predict, and that only one does."""
    keys = ["item", "start", "end", *(["link"] if stage.startswith("link") else [])]
    a, b = (model.frame.group_by(keys).len() for model in spans.models)
    both = a.join(b, keys, nulls_equal=True)
    fewest = pl.min_horizontal("len", "len_right").sum()
    shared = per_item(spans.texts, both, fewest, 0).astype(np.intp)
    return shared, spans.models[0].counts + spans.models[1].counts - 2 * shared
