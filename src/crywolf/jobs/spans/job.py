"""What `Extraction` and `SpanComparison` share: asking for spans, and matching them.

An ordinary interval that is watched will leave out the truth sooner or later. A verdict's bounds
lie as far out as the normal mixture boundary of Robbins, which a drifting mean ever crosses with a
chance of at most the risk. That is exact only in large samples, so simulation checks it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from heapq import heappop, heappush
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtr

from crywolf.data.answers import item_ids, require_one_order
from crywolf.data.offsets import Span
from crywolf.data.roles import Columns
from crywolf.data.spans import Marks, read_marks
from crywolf.jobs.advice import Forecast, within_pool
from crywolf.jobs.design import SpanDesign
from crywolf.jobs.job import AllocatedRun, Job, R, State
from crywolf.jobs.ledger import PENDING, POSITIVE
from crywolf.jobs.pool import same_heuristics, shared_out
from crywolf.jobs.saving import Saved
from crywolf.jobs.spans.pool import SpanPool
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import counted, on_unknown
from crywolf.stats.forecast import sample_size
from crywolf.stats.sequential import normal_mixture_boundary
from crywolf.stats.stratified import BayesianBootstrap, Measure, Stratum, design_effect, ratio


class Tally(NamedTuple):
    """An item's counts. The first three are 0 or 1; the last four count matched pairs."""

    flagged: float
    positive: float
    found: float
    predicted: float
    correct: float
    span_overlap: float
    span_exact: float
    link_overlap: float
    link_exact: float


AT = {name: at for at, name in enumerate(Tally._fields)}
"""The place of each count in a `Tally`."""


def tally(predicted: Sequence[Span], correct: Sequence[Span]) -> Tally:
    """Matches are one to one. Two spans with no link have the same link.

    >>> found = tally([Span(0, 4), Span(9, 12)], [Span(0, 4), Span(8, 12), Span(20, 25)])
    >>> found.span_exact, found.span_overlap, found.correct
    (1, 2, 3)
    """
    by_link = defaultdict[str | None, tuple[list[Span], list[Span]]](lambda: ([], []))
    for side, spans in enumerate((predicted, correct)):
        for span in spans:
            by_link[span.link][side].append(span)
    return Tally(
        flagged=bool(predicted),
        positive=bool(correct),
        found=bool(predicted and correct),
        predicted=len(predicted),
        correct=len(correct),
        span_overlap=overlapping(predicted, correct),
        span_exact=(Counter(s[:2] for s in predicted) & Counter(s[:2] for s in correct)).total(),
        link_overlap=sum(overlapping(*sides) for sides in by_link.values()),
        link_exact=len(set(predicted) & set(correct)),
    )


def overlapping(ones: Sequence[Span], others: Sequence[Span]) -> int:
    """The most pairs that share a character, with no span in two pairs.

    The span that ends first takes, of those that it overlaps, the one that ends first. No other
    choice leaves more for the spans that follow.
    """
    spans = [(*span[:2], side) for side, own in enumerate((ones, others)) for span in own]
    unbegun = sorted(range(len(spans)), key=spans.__getitem__, reverse=True)
    begun: tuple[list[tuple[int, int]], ...] = ([], [])
    settled, pairs = set[int](), 0
    for at in sorted(range(len(spans)), key=lambda at: spans[at][1]):
        _, end, side = spans[at]
        while unbegun and spans[unbegun[-1]][0] < end:
            _, own_end, own_side = spans[other := unbegun.pop()]
            heappush(begun[own_side], (own_end, other))
        while at not in settled and begun[1 - side]:
            if (partner := heappop(begun[1 - side])[1]) not in settled:
                settled |= {at, partner}
                pairs += 1
        settled.add(at)
    return pairs


FULLER = 1.5
"""An unseen text may be so much fuller than any that is known. A floor on recall does without
this margin, since its bounds lie about as much further out. A judgement, which
`benchmarks/spans_verdicts.py` checks on pools with long lists."""
_EARLY = 8
"""The boundary is tightest from about this many times its scale on, so near the first budget."""


@dataclass(frozen=True)
class Corrections:
    """The `Form` for all the spans in one of these `texts`. `repairs` counts mended offsets."""

    asks_for: ClassVar[str] = "spans"

    texts: pl.DataFrame
    repairs: dict[str, int]

    def read(self, ids: object, given: object) -> tuple[list[str], list[Marks | None], Self]:
        require_one_order(ids, given)
        items, answers, repairs = read_marks(ids, given, self.texts)
        return items, answers, replace(self, repairs={**Counter(self.repairs) + Counter(repairs)})

    def read_known(self, source: object) -> tuple[list[str], list[Marks | None], Self]:
        return self.read(source, None)

    def carried(self, earlier: Self, labels: dict[str, Marks]) -> dict[str, Marks]:
        """Offsets mean nothing in a text that has changed."""
        same = set(self.texts.join(earlier.texts, on=["item", "text"])["item"])
        return {item: marks for item, marks in labels.items() if item in same}

    def shown(self, answer: Marks) -> Marks:
        return answer

    def revived(self, saved: Any) -> Marks:
        return tuple(Span(int(start), int(end), link) for start, end, link in saved)

    def to_dict(self) -> dict[str, Any]:
        return {"repairs": self.repairs}


@dataclass(frozen=True)
class Seen:
    """The answered items: their `Tally` by item and model, their strata and their groups.

    `sizes` are the strata's, and `unknown` counts each one's items that were skipped, tied or
    late. `fullest` is the most spans that an unseen text of the usual length may hide, and `hidden`
    is as many for the texts of each stratum.
    """

    tallies: Floats
    strata: Ints
    groups: Ints | None
    sizes: Ints
    unknown: Ints
    linked: bool
    fullest: int
    hidden: Floats

    def __len__(self) -> int:
        return len(self.strata)

    @property
    def unsampled(self) -> Bools:
        """Whether each stratum has items, and none of them an answer."""
        return (self.sizes > 0) & ~np.isin(np.arange(len(self.sizes)), self.strata)

    @property
    def usual(self) -> float:
        """How many correct spans there are in the item of one picked at random; 1 at least."""
        correct = self.tallies[:, 0, AT["correct"]]
        return max(float(ratio(correct @ correct, correct.sum())), 1)

    def resampled(
        self,
        rows: Floats,
        errors: Sequence[Floats],
        imagined: Callable[[int], tuple[Floats, Floats]],
        novel: list[Floats],
        confidence: float,
    ) -> BayesianBootstrap:
        """The unit is the item, since the spans of one text tend to be right or wrong together.

        `rows` has each item's counts, and `errors` what else may cluster in groups. `imagined`
        gives a stratum's extremes and its heavy item. `novel` has the extremes of each kind of
        item that the pool may lack, though new items need not.
        """
        strata = [
            Stratum(self.sizes[at], rows[self.strata == at], self.unknown[at], *imagined(at))
            for at in np.flatnonzero(self.sizes).tolist()
        ]
        strata += [Stratum(0, rows[:0], 0, extremes) for extremes in novel]
        worth = design_effect(np.column_stack([rows, *errors]), self.strata, self.groups)
        return BayesianBootstrap(strata, confidence, worth)


class Watched:
    """A measure whose two bounds ever lie on the wrong side of the truth with at most `risks`.

    `budget` must be fixed before the first of the `labels`.
    """

    def __init__(
        self,
        resampled: BayesianBootstrap,
        measure: Measure,
        risks: tuple[float, float],
        labels: int,
        budget: int,
    ) -> None:
        time = _EARLY * max(labels, 1) / budget
        self.deviations = [normal_mixture_boundary(time, risk) for risk in risks]
        self.low, self.high = resampled.bounds(measure, self.deviations)
        self.value = float(measure(resampled.totals))
        self.labels, self.design_effect = labels, resampled.design_effect

    def side(self, floor: float) -> int:
        """1 if the measure is shown to be above the floor, -1 if under it, and otherwise 0."""
        return (self.low > floor) - (self.high < floor)

    def labels_needed(self, floor: float) -> float:
        """About how many more would show on which side of the floor it lies; perhaps infinity."""
        if not (gap := self.value - floor):
            return math.inf
        bound, out = (self.low, self.deviations[0]) if gap > 0 else (self.high, self.deviations[1])
        error = max(abs(self.value - bound), 1e-12) / out
        times = sample_size(gap, error, risk=float(ndtr(-out)))
        return labels_to_shrink(1 / times, self.labels, self.design_effect)


def labels_to_shrink(variance: float, labels: int, design_effect: float) -> float:
    """How many more labels leave this part of the variance. That between groups stays."""
    within = 1 - (1 - variance) * design_effect
    return labels * (1 / within - 1) if within > 1e-9 else math.inf


class SpanRun(AllocatedRun[Marks, R]):
    """A subclass cuts the strata in `start`, and gives them to `_allocate`."""

    design: SpanDesign
    pool: SpanPool
    form: Corrections

    def state(self) -> State:
        return {"heuristics": list(self.pool.picks)}

    def fingerprint(self) -> str:
        return self.pool.fingerprint(self._sampler.codes)

    @property
    def available(self) -> int:
        return int(self._sampler.left[self._weights > 0].sum())

    def _allocate(self, codes: Ints, weights: Floats) -> None:
        """`weights` has each stratum's share of the answers."""
        self._sampler = self.pool.sampler(codes, len(weights), self.ledger.budget)
        self._weights, self._tally = weights, lru_cache(None)(tally)
        room = np.bincount(codes, self.pool.room, len(weights))
        self._room = room / np.maximum(self._sampler.sizes, 1)

    def _next_counts(self, number: int) -> Ints:
        return shared_out(self._weights, self._sampler.drawn, self._sampler.left, number)

    def _seen(self, margin: float) -> Seen:
        """An unseen text may be `margin` times as full as the fullest known."""
        settled, ledger = self._settled(), self.ledger
        answered = settled.states <= POSITIVE
        items = [ledger.draws[row].item for row in settled.rows[answered].tolist()]
        answers = [ledger.label(item) or () for item in items]
        shape = len(items), len(Tally._fields)
        tallies = [
            np.array(list(map(self._tally, model.of(items), answers)), float).reshape(shape)
            for model in self.pool.models
        ]
        # An answer overrules the predictions, which may have run wild in one text.
        counts = self.pool.counts.copy()
        counts[self.positions[settled.rows[answered]]] = [len(answer) for answer in answers]
        fullest = math.ceil(max(float((counts / self.pool.room).max()), 1) * margin)
        return Seen(
            tallies=np.stack(tallies, axis=1),
            strata=settled.strata[answered],
            groups=None if settled.groups is None else settled.groups[answered],
            sizes=self._sampler.sizes,
            unknown=np.bincount(settled.strata[~answered], minlength=len(self._weights)),
            linked=any(span.link for answer in answers for span in answer),
            fullest=fullest,
            hidden=fullest * self._room,
        )

    def _notes(self, seen: Seen, recall: Estimate) -> list[str]:
        repairs = self.form.repairs.items()
        assumption = (
            f"The bounds on recall and F1 assume that at most {counted(seen.fullest, 'span')} can "
            f"be missed in a text of up to {counted(self.pool.usual_length, 'character')}, and "
            "more only in proportion to its length."
        )
        return [
            *([] if recall.reason else [assumption]),
            *on_unknown(int(seen.unknown.sum())),
            *(f"Repaired {counted(n, 'marked span')} with {fault}." for fault, n in repairs),
        ]

    def _within_pool(self, needed: float) -> int | None:
        return within_pool(needed, self.available + len(self.ledger.items(PENDING)))

    def _forecast(self, aim: str, needed: int | None) -> Forecast:
        basis = (
            "An interval narrows about as the square root of the number of answers, and more "
            "slowly where they share groups. The number needed is a forecast and no promise."
        )
        return Forecast(aim=aim, labels_needed=needed, basis=basis)


class SpanJob(Job[Marks, R]):
    """A job whose raters correct the spans that a model predicts."""

    _run: SpanRun[R]

    def tell(self, ids: object, spans: object = None, *, rater: str = "") -> None:
        """Record all the correct spans of these items, in any order and at any time.

        Give each id a list of `(start, end)`, `(start, end, link)` or dicts: `[]` if it has no
        span, None to skip it. Or give a table of spans, in which an id with no row has none.
        In a table given without ids, a row with no start and end says that its item has none.
        Telling an item again corrects that rater's answer. Raters who differ are settled by
        majority on the whole answer; a tie is a skip.
        """
        super().tell(ids, spans, rater=rater)

    def predicted(self, ids: object) -> list[Marks]:
        """A model's spans in each of these drawn items, for a rater to correct.

        Raters tend to keep what they are shown, so each of two models starts half of the items.
        """
        self._ledger.require_drawn(items := item_ids(ids))
        pool, positions = self._run.pool, self._run.positions[[self._ledger.rows[i] for i in items]]
        turns = (pool.numbers[positions] * 2**48).astype(np.int64) % len(pool.models)
        drafts = [model.of(items) for model in pool.models]
        return [drafts[turn][at] for at, turn in enumerate(turns.tolist())]

    def drafts(self, ids: object) -> list[Marks]:
        """The `predicted` spans."""
        return self.predicted(ids)

    def estimate(self) -> R:
        """The same result as `decision`."""
        return self.decision()

    @classmethod
    def _loaded(
        cls,
        saved: Saved[Any],
        predictions: Sequence[object],
        items: object,
        likely: Mapping[str, object] | None,
        columns: Columns | None,
        item_columns: Columns | None,
        encoding: str | None,
    ) -> Self:
        likely = same_heuristics(likely, saved.state["heuristics"])

        def read(further: Columns) -> tuple[SpanPool, Corrections]:
            roles = {**further, **(item_columns or {})}
            pool = SpanPool(saved.design, predictions, items, likely, columns, roles, encoding)
            return pool, Corrections(pool.every, saved.form["repairs"])

        return cls._resumed(saved, read)
