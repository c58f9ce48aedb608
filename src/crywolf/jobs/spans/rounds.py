"""Asking for the correct spans of texts: what an extraction and a span comparison share."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from crywolf.data.answers import item_ids
from crywolf.data.spans import Marks, Span, read_marks
from crywolf.jobs.audit.advice import Advice, cost_of
from crywolf.jobs.rounds import Rounds, earlier_ones, shared_out
from crywolf.jobs.spans.matching import Tally, tally
from crywolf.jobs.spans.pool import SpanPool
from crywolf.results import Estimate, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import counted
from crywolf.stats.stratified import BayesianBootstrap, Measure

_FULLER = 1.5
"""An unseen text may be so much fuller than any that is known. A floor on recall does without
this margin, since its bounds lie about as much further out."""


@dataclass(frozen=True)
class Seen:
    """The answered items: their `Tally` by item and model, their strata and their groups.

    `unknown` counts, by stratum, the items that were skipped, tied or late. `fullest` is the
    most spans that an unseen text of the usual length may hide, and `hidden` is as many for the
    texts of each stratum.
    """

    tallies: Floats
    strata: Ints
    groups: Ints | None
    unknown: Ints
    linked: bool
    fullest: int
    hidden: Floats


@frozen
class SpanAdvice(Advice):
    """Whether more corrected texts are worth buying."""

    def method(self) -> list[str]:
        return [
            "An interval narrows about as the square root of the number of answers, and more "
            "slowly where they share groups. The number needed is a forecast and no promise."
        ]


class SpanRounds(Rounds[Marks]):
    """`weights` has each stratum's share of the answers. `settings` are saved for `load`."""

    def __init__(
        self, spans: SpanPool, codes: Ints, weights: Floats, settings: dict[str, Any], known: object
    ) -> None:
        self._spans, self._weights, self._given = spans, weights, settings
        self._repairs, self._tally = Counter[str](), lru_cache(None)(tally)
        sizes = np.bincount(codes, minlength=len(weights))
        self._room = np.bincount(codes, spans.room, len(weights)) / np.maximum(sizes, 1)
        labels = self._read_known(known)
        super().__init__(spans.pool, codes, len(weights), settings["budget"], labels)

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
        """A model's spans in each of these drawn items, for a rater to correct.

        Raters tend to keep what they are shown, so each of two models starts half of the items.
        """
        items, models = item_ids(ids), self._spans.models
        self._ledger.require_drawn(items)
        numbers = self._pool.numbers[self._positions_of(items)]
        turns = (numbers * 2**48).astype(np.int64) % len(models)
        drafts = [model.of(items) for model in models]
        return [drafts[turn][at] for at, turn in enumerate(turns.tolist())]

    def labels(self) -> dict[str, Marks]:
        """Every settled answer by id."""
        return self._labels()

    def _positions_of(self, items: Sequence[str]) -> Ints:
        return self._positions[[self._ledger.rows[item] for item in items]]

    def _seen(self) -> Seen:
        rows = self._in_order()
        draws = [draw for draw, _, answer in rows if answer is not None]
        answers = [answer for _, _, answer in rows if answer is not None]
        items, shape = [draw.item for draw in draws], (len(draws), len(Tally._fields))
        tallies = [
            np.array(list(map(self._tally, model.of(items), answers)), float).reshape(shape)
            for model in self._spans.models
        ]
        unknown = np.array([d.stratum for d, _, answer in rows if answer is None], dtype=np.intp)
        fullest = self._fullest(items, answers)
        return Seen(
            tallies=np.stack(tallies, axis=1),
            strata=np.array([draw.stratum for draw in draws], dtype=np.intp),
            groups=self._groups_of(draws),
            unknown=np.bincount(unknown, minlength=self._strata),
            linked=any(span.link for answer in answers for span in answer),
            fullest=fullest,
            hidden=fullest * self._room,
        )

    def _fullest(self, items: Sequence[str], answers: Sequence[Marks]) -> int:
        """An answer overrules the predictions, which may have run wild in one text."""
        counts = self._spans.counts.copy()
        counts[self._positions_of(items)] = [len(answer) for answer in answers]
        known = max(float((counts / self._spans.room).max()), 1)
        return math.ceil(known * (1 if "recall" in self._given else _FULLER))

    def _notes(self, seen: Seen, recall: Estimate) -> list[str]:
        repairs = self._repairs.items()
        assumption = (
            f"The bounds on recall and F1 assume that at most {counted(seen.fullest, 'span')} can "
            f"be missed in a text of up to {counted(self._spans.usual_length, 'character')}, and "
            "more only in proportion to its length."
        )
        return [
            *([] if recall.reason else [assumption]),
            *self._cautions(int(seen.unknown.sum())),
            *(f"Repaired {counted(n, 'marked span')} with {fault}." for fault, n in repairs),
        ]

    def _advice(self, aim: str, needed: int | None, price: float | None) -> SpanAdvice:
        return SpanAdvice(
            go_on=self._goes_on(),
            labels_left=self._left,
            pending=len(self.pending),
            chance=None,
            aim=aim,
            labels_needed=needed,
            cost=cost_of(needed, price),
            cost_of_rest=cost_of(self._left, price),
        )

    @property
    def _unanswered(self) -> int:
        return self._available() + len(self.pending)

    def _read_known(self, known: object) -> dict[str, Marks]:
        if known is None:
            return {}
        texts = self._spans.texts
        if earlier := earlier_ones(known, (SpanRounds,)):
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

    def _available(self) -> int:
        return int(self._sampler.left[self._weights > 0].sum())

    def _settings(self) -> dict[str, Any]:
        heuristics = list(self._pool.picks)
        return {"settings": self._given, "heuristics": heuristics, "repairs": self._repairs}

    def _resume(self, state: Mapping[str, Any]) -> None:
        super()._resume(state)
        self._repairs.update(state["repairs"])

    def _fingerprint(self) -> str:
        return self._spans.fingerprint(self._codes)

    def _revived(self, saved: Any) -> Marks:
        return tuple(Span(int(start), int(end), link) for start, end, link in saved)


_EARLY = 8
"""The boundary is tightest from about this many times its scale on, so near the first budget."""
_TO_BE_PROBABLE = 1.4


@dataclass(frozen=True)
class Watched:
    """A measure's value and bounds after so many `labels`, with their `design_effect`."""

    value: float
    low: float
    high: float
    labels: int
    design_effect: float

    def side(self, floor: float) -> int:
        """1 if the measure is shown to be above the floor, -1 if under it, and otherwise 0."""
        return (self.low > floor) - (self.high < floor)

    def labels_needed(self, floor: float) -> float:
        """About how many more would show on which side of the floor it lies; perhaps infinity."""
        reach = self.value - self.low if self.value > floor else self.high - self.value
        variance = ((self.value - floor) / max(reach, 1e-12)) ** 2 / _TO_BE_PROBABLE
        return labels_to_shrink(variance, self.labels, self.design_effect)


def watched(
    resampled: BayesianBootstrap,
    measure: Measure,
    risks: tuple[float, float],
    labels: int,
    budget: int,
) -> Watched:
    """Each bound ever lies on the wrong side of the truth with a chance of at most its risk.

    `budget` must be fixed before the first answer.
    """
    grown = 1 + _EARLY * max(labels, 1) / budget
    logs = [math.log(1 + math.sqrt(grown) / (2 * risk)) for risk in risks]
    deviations = [math.sqrt(2 * grown / (grown - 1) * log) for log in logs]
    bounds = resampled.bounds(measure, deviations)
    return Watched(float(measure(resampled.totals)), *bounds, labels, resampled.design_effect)


def labels_to_shrink(variance: float, labels: int, design_effect: float) -> float:
    """How many more labels leave this part of the variance. That between groups stays."""
    within = 1 - (1 - variance) * design_effect
    return labels * (1 / within - 1) if within > 1e-9 else math.inf


def rounded_labels(needed: float, most: int) -> int | None:
    """A forecast in two figures, or None if the pool does not have so many."""
    return min(max(int(float(f"{needed:.2g}")), 10), most) or None if needed <= most else None
