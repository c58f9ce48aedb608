"""`Extraction`: an audit of a model that marks spans in texts and links them to records."""

from collections.abc import Mapping
from typing import Self

from crywolf.audit.extraction_measures import StageMeasures
from crywolf.audit.extraction_pool import FLAGGED, SpanPool, typical
from crywolf.audit.extraction_result import ExtractionResult
from crywolf.audit.question import MOST_LABELS, finite_score
from crywolf.audit.saving import Saved, opened
from crywolf.audit.span_matching import read_stage
from crywolf.audit.span_rounds import SpanAdvice, SpanRounds
from crywolf.audit.watching import Watched, labels_to_shrink, rounded_labels
from crywolf.data.roles import Columns
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import Goal, check_confidence, whole_number
from crywolf.results import Verdict

_SEARCHING = {(False, False): 0.5, (True, False): 0.5, (True, True): 0.65, (False, True): 0.75}
"""The most that goes to items with no span, by whether precision and recall have floors."""


class Extraction(SpanRounds):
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
            `tell` takes alone.
        columns, item_columns: Names for the columns of `predictions`, and of `items`.
        budget, confidence, seed, likely: As in `Audit`. The budget counts items.
    """

    _kind = "extraction"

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
    ) -> None:
        check_confidence(confidence)
        has_goal = precision is not None or recall is not None
        self._goal = Goal(precision, recall, float(confidence)) if has_goal else None
        self._floors = {n: float(f) for n, f in self._goal.floors().items()} if self._goal else {}
        if only_precision and recall is not None:
            raise CrywolfError(
                "An audit of precision alone never looks for missed spans.",
                f"Leave out {option('only_precision')}, or the floor on recall.",
            )
        self._stage, self._confidence = read_stage(stage), float(confidence)
        self._threshold = None if threshold is None else finite_score("threshold", threshold)
        budget = whole_number("budget", budget, least=1, most=MOST_LABELS)
        seed = whole_number("seed", seed, least=0)
        spans = SpanPool(
            [(predictions, self._threshold)],
            items,
            seed=seed,
            likely=likely,
            columns=columns,
            item_columns=item_columns,
        )
        spans.require_links(self._stage)
        codes = spans.codes(budget)
        self._typical = typical(codes, spans.counts, spans.strata)
        settings = self._floors | {
            **{"stage": self._stage, "threshold": self._threshold, "confidence": self._confidence},
            **{"budget": budget, "seed": seed, "only_precision": bool(only_precision)},
        }
        searching = 0 if only_precision else _SEARCHING[precision is not None, recall is not None]
        weights = spans.weights(codes, searching)
        super().__init__(spans, codes, weights, settings, known)

    def decision(self) -> ExtractionResult:
        """The verdict so far, and each stage's measures. Look as often as you like."""
        measures, spans = self._measures(), self._spans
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
        return ExtractionResult(
            goal=self._goal,
            stage=self._stage,
            verdict=verdict,
            labels_needed=needed,
            item=item,
            span_overlap=measures.stage("span_overlap"),
            span_exact=measures.stage("span_exact"),
            link_overlap=measures.stage("link_overlap", unlinked),
            link_exact=measures.stage("link_exact", unlinked),
            link_accuracy=measures.link_accuracy(unlinked),
            linked=unlinked is None,
            threshold=self._threshold,
            confidence=self._confidence,
            items=len(self._pool),
            spans=int(spans.counts.sum()),
            labels=len(measures.seen.strata),
            reused=sum(draw.reused for draw in self._ledger.draws),
            repairs=dict(self._repairs),
            notes=tuple(notes),
            inputs=spans.inputs,
        )

    def estimate(self) -> ExtractionResult:
        """The same result as `decision`."""
        return self.decision()

    def advice(self, *, price: float | None = None) -> SpanAdvice:
        """How many more answers would bring a verdict, and their cost at this `price`.

        With no goal, how many would halve the intervals.
        """
        measures = self._measures()
        if self._goal is None:
            more = labels_to_shrink(1 / 4, len(measures.seen.strata), measures.crowding)
            needed = rounded_labels(more, self._unanswered) if more else None
            return self._advice("halve the interval of precision", needed, price)
        verdict, needed = self._verdict(measures)
        aim = "settle the verdict" if verdict is Verdict.UNDECIDED else "change the verdict"
        return self._advice(aim, needed, price)

    @classmethod
    def load(
        cls,
        saved: Saved,
        predictions: object,
        items: object,
        *,
        likely: Mapping[str, object] | None = None,
        columns: Columns | None = None,
        item_columns: Columns | None = None,
    ) -> Self:
        """Resume a saved extraction exactly, given the same inputs in any row order."""
        state = opened(cls._kind, saved)
        if set(state["heuristics"]) != set(map(str, likely or ())):
            raise CrywolfError(
                f"It was made with the heuristics [{listing(state['heuristics'])}].",
                "Pass the same ones as likely=.",
            )
        given = {"likely": likely, "columns": columns, "item_columns": item_columns}
        loaded = cls(predictions, items, **(state["settings"] | given))
        loaded._resume(state)
        return loaded

    def _measures(self) -> StageMeasures:
        # Stopping at the first verdict favours lucky samples, so the intervals take less risk.
        risk = (1 - self._confidence) * (0.5 if self._goal else 1)
        return StageMeasures(self._sampler.sizes, self._typical, self._seen(), 1 - risk)

    def _verdict(self, measures: StageMeasures) -> tuple[Verdict, int | None]:
        """With the answers that would probably settle an undecided one.

        A wrong `met` needs the bound of a floor that is really missed to fail, so each lower bound
        has the whole risk. Any upper bound can bring a wrong `not_met`, so those share it.
        """
        if self._stage.startswith("link") and not measures.seen.linked:
            return Verdict.UNDECIDED, None
        risk, budget = 1 - self._confidence, self._given["budget"]
        found: list[tuple[Watched, float]] = []
        for name, floor in self._floors.items():
            if each := measures.watched(
                self._stage, name, (risk, risk / len(self._floors)), budget
            ):
                found.append((each, floor))
        if any(each.side(floor) < 0 for each, floor in found):
            return Verdict.NOT_MET, None
        if not found or len(found) < len(self._floors):
            return Verdict.UNDECIDED, None
        if not (open_ := [(each, floor) for each, floor in found if not each.side(floor)]):
            return Verdict.MET, None
        under = [each.labels_needed(floor) for each, floor in open_ if each.value <= floor]
        needed = min(under) if under else max(each.labels_needed(floor) for each, floor in open_)
        return Verdict.UNDECIDED, rounded_labels(needed, self._unanswered)

    def _goes_on(self) -> bool:
        if not self._left or self._goal is None:
            return self._left > 0
        return self._verdict(self._measures())[0] is Verdict.UNDECIDED

    def _reason(self, stratum: int) -> str:
        return "predicted spans" if stratum < FLAGGED else "no predicted span"
