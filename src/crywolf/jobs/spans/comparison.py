"""Two span models' measures and their paired differences, with items as the unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from crywolf.data.roles import Columns
from crywolf.jobs.audit.question import MOST_LABELS
from crywolf.jobs.comparison.inputs import read_measure, read_names, read_thresholds
from crywolf.jobs.comparison.results import SpanComparisonResult, verdict_on
from crywolf.jobs.comparison.sample import FORMULAS, Confusion, Paired
from crywolf.jobs.groups import design_effect
from crywolf.jobs.saving import Saved, opened
from crywolf.jobs.spans.matching import Tally, read_stage
from crywolf.jobs.spans.pool import FLAGGED, SPAN_COUNTS, SpanPool, per_item, typical
from crywolf.jobs.spans.rounds import Seen, SpanAdvice, SpanRounds, Watched, rounded_labels, watched
from crywolf.metrics.goal import check_confidence, whole_number
from crywolf.results import Estimate
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.stratified import BayesianBootstrap, Measure, Stratum, ratio

SAME, NONE, DIFFERING = range(3)
"""The lots: items with the same spans from both models, with none from either, and the rest."""
NEEDS = {
    "accuracy": (DIFFERING,),
    "recall": (DIFFERING,),
    "precision": (DIFFERING, SAME),
    "f1": (DIFFERING, SAME, NONE),
}
"""The lots whose answers tell which model is better."""

_FORMULAS: dict[str, Callable[[Confusion], Floats]] = {
    "errors": lambda c: 1000 * ratio(c.false + c.missed, c.items),
    **{name: formula for name, formula in FORMULAS.items() if name != "accuracy"},
}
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


class SpanPairMeasures:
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
        return {
            name: Paired(*(self._estimate(name, signs) for signs in ((1, 0), (0, 1), (-1, 1))))
            for name in _FORMULAS
        }

    def lead(self, by: str, risk: float, budget: int) -> Watched | None:
        """How far B is ahead; None while the answers cannot tell."""
        name, signs = _LEADS.get(by, (by, (-1, 1)))
        if self._unknown(name, signs):
            return None
        measure = _measure(name, signs)
        return watched(self._resampled, measure, (risk, risk), len(self.seen.strata), budget)

    def _estimate(self, name: str, signs: tuple[int, int]) -> Estimate:
        if reason := self._unknown(name, signs):
            return Estimate.undefined(reason)
        return self._resampled.estimate(_measure(name, signs))

    def _unknown(self, name: str, signs: tuple[int, int]) -> str | None:
        """Why a measure cannot be estimated, if so."""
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


def _measure(name: str, signs: tuple[int, int]) -> Measure:
    def of(totals: Floats, model: int) -> Floats:
        hits = totals[_HITS + model]
        wrong, missed = totals[_PREDICTED + model] - hits, totals[_CORRECT] - hits
        return _FORMULAS[name](Confusion(hits, wrong, missed, totals[_ITEMS]))

    return lambda totals: signs[0] * of(totals, 0) + signs[1] * of(totals, 1)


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
