"""`Extraction`: an audit of a model that marks spans in texts and links them to records."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from crywolf.audit.extraction_measures import StageMeasures
from crywolf.audit.extraction_pool import FLAGGED, SpanPool
from crywolf.audit.extraction_result import ExtractionAdvice, ExtractionResult
from crywolf.audit.groups import crowding
from crywolf.audit.question import MOST_LABELS, finite_score
from crywolf.audit.rounds import Rounds, Saved, cost_of, earlier_ones, shared_out
from crywolf.audit.span_matching import Tally, tally
from crywolf.audit.totals import ratio
from crywolf.errors import CrywolfError, listing
from crywolf.metrics.goal import check_confidence, whole_number
from crywolf.results.arrays import Ints
from crywolf.results.words import counted
from crywolf.tables.answers import item_ids
from crywolf.tables.roles import Columns
from crywolf.tables.span_answers import Marks, read_marks
from crywolf.tables.spans import Span


class Extraction(Rounds[Marks]):
    """A planned sample of texts, to measure a model's spans and links with few answers.

    Args:
        predictions: A table with a row for each span: item, start, end, and perhaps link, score
            and text. A row with no start and end gives a score to an item with no span.
        items: Every item of the pool, with its text: a table, or a mapping from id to text.
        threshold: The model acts on the spans that score at least this. By default, on all.
        only_precision: Ask only about items in which the model predicts a span.
        known: Answers already paid for: earlier extractions, or whatever `tell` takes alone.
        columns, item_columns: Names for the columns of `predictions`, and of `items`.
        budget, confidence, seed, likely: As in `Audit`. The budget counts items.
    """

    _format = "crywolf extraction"

    def __init__(
        self,
        predictions: object,
        items: object,
        *,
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
        self._confidence, self._only_precision = float(confidence), bool(only_precision)
        self._threshold = None if threshold is None else finite_score("threshold", threshold)
        self._first_budget = whole_number("budget", budget, least=1, most=MOST_LABELS)
        self._seed = whole_number("seed", seed, least=0)
        self._spans = spans = SpanPool(
            predictions,
            items,
            threshold=self._threshold,
            seed=self._seed,
            likely=likely,
            columns=columns,
            item_columns=item_columns,
        )
        codes = spans.codes(self._first_budget)
        self._weights = spans.weights(codes, only_precision=self._only_precision)
        self._repairs = Counter[str]()
        labels = self._read_known(known)
        super().__init__(spans.pool, codes, spans.strata, self._first_budget, labels)

    def tell(self, ids: object, spans: object = None, *, rater: str = "") -> None:
        """Record all the correct spans of these items, in any order and at any time.

        Give each id a list of `(start, end)`, `(start, end, link)` or dicts: `[]` if it has no
        span, None to skip it. Or give a table of spans, in which an id with no row has none.
        Telling an item again corrects that rater's answer. Raters who differ are settled by
        majority on the whole answer; a tie is a skip.
        """
        items, answers, repairs = read_marks(ids, spans, self._spans.texts)
        self._ledger.tell(items, answers, str(rater))
        self._repairs.update(repairs)

    def predicted(self, ids: object) -> list[Marks]:
        """The model's spans in each of these drawn items, for a rater to correct."""
        items = item_ids(ids)
        self._ledger.require_drawn(items)
        return list(map(self._spans.predicted(items).__getitem__, items))

    def estimate(self) -> ExtractionResult:
        """Precision, recall and F1 at each stage, from the answers so far."""
        rows, spans = self._in_order(), self._spans
        answers = [answer for _, _, answer in rows if answer is not None]
        measures, unlinked = self._measures(), None
        notes = self._cautions(len(rows) - len(answers))
        notes += [
            f"Repaired {counted(n, 'marked span')} with {f}." for f, n in self._repairs.items()
        ]
        if not spans.has_links:
            unlinked = "the model gives no links"
        elif not any(span.link for answer in answers for span in answer):
            unlinked = "no marked span has a link"
            notes.append(f"The links are not measured, because {unlinked}.")
        item = measures.stage("found")
        if item.recall.reason:
            notes.append(f"Recall is unknown, because {item.recall.reason}.")
        return ExtractionResult(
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
            labels=len(answers),
            reused=sum(draw.reused for draw in self._ledger.draws),
            repairs=dict(self._repairs),
            notes=tuple(notes),
            inputs=spans.inputs,
        )

    def decision(self) -> ExtractionResult:
        """The same result as `estimate`: an extraction is measured, and has no goal."""
        return self.estimate()

    def advice(self, *, price: float | None = None) -> ExtractionAdvice:
        """How many more answers would halve the intervals, and their cost at this `price`."""
        needed = 3 * (len(self._positions) - len(self.pending))
        possible = needed if 0 < needed <= self._available() + len(self.pending) else None
        return ExtractionAdvice(
            go_on=self._goes_on(),
            labels_left=self._left,
            pending=len(self.pending),
            chance=None,
            aim="halve the interval of precision",
            labels_needed=possible,
            cost=cost_of(possible, price),
            cost_of_rest=cost_of(self._left, price),
        )

    def labels(self) -> dict[str, Marks]:
        """Every settled answer by id."""
        return self._labels()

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
        with cls._reading(saved) as state:
            if set(state["heuristics"]) != set(map(str, likely or ())):
                raise CrywolfError(
                    f"It was made with the heuristics [{listing(state['heuristics'])}].",
                    "Pass the same ones as likely=.",
                )
            given = {"likely": likely, "columns": columns, "item_columns": item_columns}
            loaded = cls(predictions, items, **(state["settings"] | given))
            loaded._repairs.update(state["repairs"])
            loaded._resume(state)
        return loaded

    def _measures(self) -> StageMeasures:
        rows, counts = self._in_order(), self._spans.counts
        predicted = self._spans.predicted([draw.item for draw, _, _ in rows])
        tallies: list[list[Tally | None]] = [[] for _ in range(self._strata)]
        seen = []
        for draw, _, answer in rows:
            own = None if answer is None else tally(predicted[draw.item], answer)
            tallies[draw.stratum].append(own)
            seen += [] if own is None else [(draw, own)]
        draws = [draw for draw, _ in seen]
        strata = np.array([draw.stratum for draw in draws], dtype=np.intp)
        worth = crowding(np.array([own for _, own in seen], float), strata, self._groups_of(draws))
        squares, spans = (np.bincount(self._codes, counts**n, self._strata) * 1.0 for n in (2, 1))
        return StageMeasures(
            self._sampler.sizes, ratio(squares, spans), tallies, self._confidence, worth
        )

    def _read_known(self, known: object) -> dict[str, Marks]:
        if known is None:
            return {}
        texts = self._spans.texts
        if earlier := earlier_ones(known, (Extraction,)):
            labels: dict[str, Marks] = {}
            for each in earlier:  # Offsets mean nothing in a text that has changed.
                same = set(texts.join(each._spans.texts, on=["item", "text"])["item"])
                labels |= {item: marks for item, marks in each.labels().items() if item in same}
            return labels
        items, answers, repairs = read_marks(known, None, texts)
        self._repairs.update(repairs)
        return {i: marks for i, marks in zip(items, answers, strict=True) if marks is not None}

    def _next_counts(self, number: int) -> Ints:
        return shared_out(self._weights, self._sampler.drawn, self._sampler.left, number)

    def _reason(self, stratum: int) -> str:
        return "predicted spans" if stratum < FLAGGED else "no predicted span"

    def _available(self) -> int:
        return int(self._sampler.left[self._weights > 0].sum())

    def _settings(self) -> dict[str, Any]:
        settings = {
            "threshold": self._threshold,
            "confidence": self._confidence,
            "budget": self._first_budget,
            "seed": self._seed,
            "only_precision": self._only_precision,
        }
        return {
            "settings": settings,
            "heuristics": list(self._pool.picks),
            "repairs": self._repairs,
        }

    def _fingerprint(self) -> str:
        return self._spans.fingerprint(self._codes)

    def _revived(self, saved: Any) -> Marks:
        return tuple(Span(int(start), int(end), link) for start, end, link in saved)
