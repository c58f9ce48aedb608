"""`Extraction`: an audit of a model that marks spans in texts and links them to records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self

import numpy as np

from crywolf.data.roles import Columns
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError
from crywolf.jobs.advice import Forecast
from crywolf.jobs.audit.results import verdict_in_words
from crywolf.jobs.design import STAGES, ExtractionDesign
from crywolf.jobs.job import State
from crywolf.jobs.measures import FORMULAS, Confusion
from crywolf.jobs.saving import SavedJob, opened
from crywolf.jobs.spans.job import (
    AT,
    FULLER,
    Corrections,
    Seen,
    SpanJob,
    SpanRun,
    Tally,
    Watched,
    labels_to_shrink,
)
from crywolf.jobs.spans.pool import FLAGGED, SpanPool, typical
from crywolf.metrics.decision import Decision
from crywolf.metrics.goal import Goal
from crywolf.results import HIDDEN, ClassNames, Estimate, Table, Verdict, frozen
from crywolf.results.arrays import Floats
from crywolf.results.missed import missed_in_words
from crywolf.results.words import counted, per_hundred, percent, stated_percent
from crywolf.stats.stratified import Measure

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


@dataclass(frozen=True)
class Stage:
    """The share of the model's finds that pass a stage, and of the correct ones that it finds."""

    precision: Estimate
    recall: Estimate
    f1: Estimate


class StageMeasures:
    """`typical` is the number of spans in the item of a predicted span, by stratum."""

    def __init__(self, typical: Floats, seen: Seen, confidence: float) -> None:
        self.seen, rows, usual = seen, seen.tallies[:, 0], seen.usual

        def imagined(at: int) -> tuple[Floats, Floats]:
            spans = typical[at]
            return _extremes(spans, max(usual, spans)), _all_missed(spans, seen.hidden[at])

        hits = rows[:, AT["span_overlap"] :]
        errors = [rows[:, [AT[name]]] - hits for name in ("predicted", "correct")]
        novel = [_extremes(spans, usual) for spans in (0, 1)]
        self.resampled = seen.resampled(rows, errors, imagined, novel, confidence)

    def stage(self, hits: str, lacking: str | None = None) -> Stage:
        """`hits` is a field of `Tally`. `lacking` is why the stage cannot be measured, if so."""
        names = ("precision", "recall", "f1")
        return Stage(*(self._estimate(_share(n, hits), lacking or self._unknown(n)) for n in names))

    def watched(
        self, hits: str, name: str, risks: tuple[float, float], budget: int
    ) -> Watched | None:
        """A stage's precision or recall for a verdict; None while it is unknown."""
        if self._unknown(name):
            return None
        return Watched(self.resampled, _share(name, hits), risks, len(self.seen), budget)

    def link_accuracy(self, lacking: str | None) -> Estimate:
        """Of the predicted spans that overlap a correct one, the share with its link too."""
        unmatched = None if self.resampled.totals[AT["span_overlap"]] else "no span is right"
        reason = lacking or self._unseen(FLAGGED) or unmatched
        return self._estimate(_share("precision", "link_overlap", "span_overlap"), reason)

    def missed(self) -> Estimate:
        """The pool's correct spans that no predicted one matches exactly."""

        def count(totals: Floats) -> Floats:
            return np.asarray(np.maximum(totals[AT["correct"]] - totals[AT["span_exact"]], 0))

        if len(self.seen) == self.seen.sizes.sum():
            return Estimate.of(*[float(count(self.seen.tallies[:, 0].sum(axis=0)))] * 3)
        return self._estimate(count, self._unseen(None))

    def _unknown(self, name: str) -> str | None:
        """Why a measure cannot be estimated, if so."""
        if name == "precision":
            flagged = self.seen.sizes[:FLAGGED].any()
            return self._unseen(FLAGGED) if flagged else "the model predicts no span"
        marked = self.seen.tallies[..., AT["correct"]].any()
        return self._unseen(None) or (None if marked else "no span has been marked")

    def _unseen(self, strata: int | None) -> str | None:
        if not len(unsampled := np.flatnonzero(self.seen.unsampled[:strata])):
            return None
        with_ = "with" if unsampled[0] < FLAGGED else "without"
        return f"too few items {with_} predicted spans have an answer"

    def _estimate(self, measure: Measure, reason: str | None) -> Estimate:
        return Estimate.undefined(reason) if reason else self.resampled.estimate(measure)


def _share(name: str, hits: str, among: str = "predicted") -> Measure:
    """One of the `FORMULAS`, given the fields of `Tally` with the hits and with all the finds."""
    fields = ("found", "flagged", "positive") if hits == "found" else (hits, among, "correct")

    def measure(totals: Floats) -> Floats:
        real, guesses, truths = (totals[AT[field]] for field in fields)
        return np.clip(FORMULAS[name](Confusion(real, guesses - real, truths - real)), 0, 1)

    return measure


def _all_missed(predicted: float, correct: float) -> Floats:
    flagged = predicted > 0
    return np.array(Tally(flagged, 1, flagged, predicted, correct, 0, 0, 0, 0), dtype=float)


def _extremes(predicted: float, correct: float) -> Floats:
    """Items with no correct span, with all missed, with only the links wrong, and all right."""
    flagged, k = predicted > 0, predicted
    return np.array(
        [
            Tally(flagged, 0, 0, k, 0, 0, 0, 0, 0),
            _all_missed(k, correct),
            Tally(flagged, flagged, flagged, k, k, k, k, 0, 0),
            Tally(flagged, flagged, flagged, k, k, k, k, k, k),
        ],
        dtype=float,
    )


@frozen
class ExtractionResult(Decision):
    """Each stage has estimates `precision`, `recall` and `f1`.

    `item` counts items that have any span, and the other stages count spans. A link is right only
    if its span is. `link_accuracy` is the share of right links among the overlapping spans. Two
    spans with no link have the same link, and where the model or the raters give no links at all,
    the link stages are undefined.
    `missed` counts the pool's correct spans that are not found exactly.
    `verdict` is on the `goal` at the `stage`, and is `undecided` where there is no goal.
    `precision` and `recall` are those of that stage, and `threshold` is the one that was given.
    """

    title: ClassVar[str] = "Spans and links"

    model: str = "the model"
    stage: str
    precision: Estimate = field(metadata=HIDDEN)
    recall: Estimate = field(metadata=HIDDEN)
    share: Estimate = field(default=Estimate.undefined("spans are no items"), metadata=HIDDEN)
    names: ClassNames = field(default=ClassNames(), metadata=HIDDEN)
    item: Stage
    span_overlap: Stage
    span_exact: Stage
    link_overlap: Stage
    link_exact: Stage
    link_accuracy: Estimate
    missed: Estimate
    linked: bool
    confidence: float
    items: int
    spans: int
    reused: int
    repairs: dict[str, int]

    def policy(self) -> NoReturn:
        """There is none: a policy acts on whole items."""
        raise CrywolfError("An audit of spans gives no policy.", "Filter the spans by their score.")

    def sentences(self) -> list[str]:
        exact, overlap = self.span_exact, self.span_overlap
        sentences = [] if self.goal is None else self._answer(self.goal)
        if exact.precision.value is None or overlap.precision.value is None:
            sentences.append(
                f"The precision of {self.model} is unknown, because {exact.precision.reason}."
            )
        else:
            sentences.append(
                f"Of every 100 spans that {self.model} predicts, about "
                f"{per_hundred(exact.precision.value)} are exactly right, and "
                f"{per_hundred(overlap.precision.value)} at least overlap a correct one."
            )
        recall = exact.recall
        if recall.value is not None and recall.low is not None and recall.high is not None:
            sentences.append(
                f"Of every 100 correct spans, it finds between {per_hundred(recall.low)} and "
                f"{per_hundred(recall.high)} exactly; the best estimate is "
                f"{per_hundred(recall.value)}."
            )
        what = f"correct spans in this pool that {self.model} does not find exactly"
        sentences += missed_in_words(self.missed, what)
        if self.link_accuracy.value is not None:
            sentences.append(
                f"Where a span overlaps a correct one, about "
                f"{per_hundred(self.link_accuracy.value)} links in 100 are right."
            )
        reused = f", {self.reused:,} of them reused" if self.reused else ""
        sentences.append(
            f"This rests on answers for {self.labels:,} of {counted(self.items, 'item')}{reused}."
        )
        return sentences

    def tables(self) -> list[Table]:
        rows = [
            [
                title,
                *(
                    each.written(percent, "unknown")
                    for each in (stage.precision, stage.recall, stage.f1)
                ),
            ]
            for title, stage in self._stages().items()
        ]
        heading = f"Each stage, with {stated_percent(self.confidence)} intervals"
        return [Table(heading, ["Stage", "Precision", "Recall", "F1"], rows)]

    def method(self) -> list[str]:
        verdict = (
            "The verdict uses bounds that are wider than the intervals, to allow for looking at "
            "any time and stopping at will."
        )
        return [
            *([verdict] if self.goal else []),
            "Items were drawn at random within strata, and each stands for its share of its "
            "stratum. A predicted span is paired with at most one correct span, and the reverse.",
            "The intervals are for new items from the same source. They resample whole items, "
            "since the spans of one text tend to be right or wrong together, and each end allows "
            "for one more item that goes against it. That item may be as full of spans as the "
            "notes say, going by the fullest in the predictions and the answers.",
        ]

    def chart(self) -> Chart:
        """Precision and recall at each stage, with their intervals."""
        from crywolf.charts.intervals import stages_chart

        stages = self._stages().items()
        return stages_chart({t: s.precision for t, s in stages}, {t: s.recall for t, s in stages})

    def _answer(self, goal: Goal) -> list[str]:
        return [
            *verdict_in_words(self.verdict, goal, self.model, self.labels, self.labels_needed),
            f"For the goal, a span is right when {STAGES[self.stage]}.",
        ]

    def _stages(self) -> dict[str, Stage]:
        spans = {"Span overlaps": self.span_overlap, "Span exact": self.span_exact}
        links = {"Overlaps, link right": self.link_overlap, "Exact, link right": self.link_exact}
        return {"Item found": self.item, **spans, **(links if self.linked else {})}


_SEARCHING = {(False, False): 0.5, (True, False): 0.5, (True, True): 0.65, (False, True): 0.75}
"""The most that goes to items with no span, by whether precision and recall have floors.
Judgements."""


class ExtractionRun(SpanRun[ExtractionResult]):
    """Most answers go to the items with predicted spans, and the rest look for misses."""

    design: ExtractionDesign

    def start(self, state: State | None) -> None:
        design, pool = self.design, self.pool
        codes = pool.codes(design.budget)
        self._typical = typical(codes, pool.counts, pool.strata)
        searching = _SEARCHING[design.precision is not None, design.recall is not None]
        self._reasons = ["predicted spans"] * FLAGGED + ["no predicted span"] * (
            pool.strata - FLAGGED
        )
        self._allocate(codes, pool.weights(codes, 0 if design.only_precision else searching))

    def goes_on(self) -> bool:
        return self.design.goal is None or self._verdict(self._measures())[0] is Verdict.UNDECIDED

    def decision(self) -> ExtractionResult:
        design, measures, spans = self.design, self._measures(), self.pool
        item = measures.stage("found")
        notes, unlinked = self._notes(measures.seen, item.recall), None
        if not spans.models[0].has_links:
            unlinked = "the model gives no links"
        elif not measures.seen.linked:
            unlinked = "no marked span has a link"
            notes.append(f"The links are not measured, because {unlinked}.")
        if item.recall.reason:
            notes.append(f"Recall is unknown, because {item.recall.reason}.")
        verdict, needed = self._verdict(measures)
        stages = {
            name: measures.stage(name, unlinked if "link" in name else None) for name in STAGES
        }
        return ExtractionResult(
            precision=stages[design.stage].precision,
            recall=stages[design.stage].recall,
            goal=design.goal,
            stage=design.stage,
            verdict=verdict,
            labels_needed=needed,
            item=item,
            span_overlap=stages["span_overlap"],
            span_exact=stages["span_exact"],
            link_overlap=stages["link_overlap"],
            link_exact=stages["link_exact"],
            link_accuracy=measures.link_accuracy(unlinked),
            missed=measures.missed(),
            linked=unlinked is None,
            threshold=design.threshold,
            confidence=design.confidence,
            items=len(spans),
            spans=int(spans.counts.sum()),
            labels=len(measures.seen),
            reused=self.ledger.reused,
            repairs=dict(self.form.repairs),
            notes=tuple(notes),
            inputs=spans.inputs,
        )

    def forecast(self) -> Forecast:
        measures = self._measures()
        if self.design.goal is None:
            more = labels_to_shrink(1 / 4, len(measures.seen), measures.resampled.design_effect)
            needed = self._within_pool(more) if more else None
            return self._forecast("halve the interval of precision", needed)
        verdict, needed = self._verdict(measures)
        aim = "settle the verdict" if verdict is Verdict.UNDECIDED else "change the verdict"
        return self._forecast(aim, needed)

    def _measures(self) -> StageMeasures:
        design = self.design
        # Stopping at the first verdict favours lucky samples, so the intervals take less risk.
        risk = (1 - design.confidence) * (0.5 if design.goal else 1)
        seen = self._seen(FULLER if design.recall is None else 1)
        return StageMeasures(self._typical, seen, 1 - risk)

    def _verdict(self, measures: StageMeasures) -> tuple[Verdict, int | None]:
        """With the answers that would probably settle an undecided one.

        A wrong `met` needs the bound of a floor that is really missed to fail, so each lower bound
        has the whole risk. Any upper bound can bring a wrong `not_met`, so those share it.
        """
        design = self.design
        if design.goal is None or (design.judges_links and not measures.seen.linked):
            return Verdict.UNDECIDED, None
        risk, floors = 1 - design.confidence, design.goal.floors()
        risks = risk, risk / len(floors)
        found = [
            (each, floor)
            for name, floor in floors.items()
            if (each := measures.watched(design.stage, name, risks, design.budget))
        ]
        if any(each.side(floor) < 0 for each, floor in found):
            return Verdict.NOT_MET, None
        if len(found) < len(floors):
            return Verdict.UNDECIDED, None
        if not (open_ := [(each, floor) for each, floor in found if not each.side(floor)]):
            return Verdict.MET, None
        under = [each.labels_needed(floor) for each, floor in open_ if each.value <= floor]
        needed = min(under) if under else max(each.labels_needed(floor) for each, floor in open_)
        return Verdict.UNDECIDED, self._within_pool(needed)


class Extraction(SpanJob[ExtractionResult]):
    """A planned sample of texts, to measure a model's spans and links or hold them to a goal.

    Args:
        predictions: A table with a row for each span: item, start, end, and perhaps link, score
            and text. A row with no start and end gives a score to an item with no span.
        items: Every item of the pool, with its text: a table, or a mapping from id to text.
        precision, recall: Floors for a verdict. `ask` goes empty once there is one.
        stage: When a span counts as right for the verdict: "span_exact", "span_overlap",
            "link_exact" or "link_overlap".
        threshold: The model acts on the spans that score at least this. By default, on all.
        only_precision: Ask only about items in which the model predicts a span.
        known: Answers already paid for: earlier extractions or span comparisons, or whatever
            `tell` takes alone. An earlier job's answer is dropped if its text has changed.
        columns, item_columns: Names for the columns of `predictions`, and of `items`. The items'
            `group`, `parent` or `thread` gives their groups. Those marked as training data are left
            out, unless `item_columns={"split": None}`.
        budget, confidence, seed, likely, encoding: As in `Audit`. The budget counts items.

    >>> texts = {n: "a wolf" for n in range(200)}
    >>> predictions = [{"item": n, "start": 2, "end": 6} for n in texts]
    >>> extraction = cw.Extraction(predictions, texts, precision=0.8)
    >>> while len(ids := extraction.ask(50)):
    ...     extraction.tell(ids, [[(2, 6)]] * len(ids))
    >>> print(extraction.decision().verdict)
    met
    """

    design_type, _run_type = ExtractionDesign, ExtractionRun

    @takes_series
    def __init__(
        self,
        predictions: object,
        items: object,
        *,
        precision: float | None = None,
        recall: float | None = None,
        stage: str = "span_exact",
        threshold: float | None = None,
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        only_precision: bool = False,
        known: object = None,
        likely: Mapping[str, object] | None = None,
        columns: Columns | None = None,
        item_columns: Columns | None = None,
        encoding: str | None = None,
    ) -> None:
        design = ExtractionDesign.among(locals())
        pool = SpanPool(design, [predictions], items, likely, columns, item_columns, encoding)
        super().__init__(design, pool, Corrections(pool.every, {}), known)

    @classmethod
    @takes_series
    def load(
        cls,
        saved: SavedJob,
        predictions: object,
        items: object,
        *,
        likely: Mapping[str, object] | None = None,
        columns: Columns | None = None,
        item_columns: Columns | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Resume a saved extraction exactly, given the same inputs in any row order."""
        found = opened(ExtractionDesign, saved)
        return cls._loaded(found, [predictions], items, likely, columns, item_columns, encoding)
