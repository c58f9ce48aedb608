"""What the fresh ratings of a study show so far, and what more of them would. Arrays in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from crywolf.errors import option
from crywolf.metrics.costs import Costs
from crywolf.metrics.sample import diagnosis, wrong_way_round
from crywolf.raters.calls import Judged
from crywolf.raters.history import History, Priorities
from crywolf.raters.pipeline import Ends, Pipeline
from crywolf.raters.takeover import TOO_WRONG, UNRELATED, Handover, Human, Takeover, priced
from crywolf.results import ClassNames, Estimate, Outcomes, Result, Table, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import Gloss, Step, counted, rough, stated_percent, whole
from crywolf.stats.forecast import PROBABLY, labels_needed
from crywolf.stats.sequential import planned_looks

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

_BUDGETS = (100, 200, 500, 1000, 2000)
_MOST_OF_IT = 0.75
"""Advice aims at this part of the share that rating the whole history would show. A judgement."""
_FEWEST = 10
"""With fewer answers on positive calls, no figure is given. A judgement."""
_LEARNT = (
    "The fresh ratings overrule the highest scores far more often than the past decisions do. "
    "Either these raters are stricter, or the model was trained on this history. If it was, no "
    "threshold here is safe: use out-of-fold scores, or a later month."
)


@dataclass(frozen=True)
class Rerated:
    """A study of `planned` items so far, of a history with one whole call on each item.

    `reference` has, for the first so many of the `queue`, 1 for positive, 0 for negative, a half
    for a tie, or NaN with no answer. `voters` counts the raters behind each, and is 0 for gold.
    `dismiss` asks for both ends, and `expert` says that every reference will be gold.

    >>> rng = np.random.default_rng(0)
    >>> truth = rng.random(10_000) < 0.4  # Simulated, with raters who slip on one item in ten.
    >>> history = History(rng.normal(3 * truth), truth ^ (rng.random(10_000) < 0.1))
    >>> queue = Priorities(history.sizes(tolerance=0.1), rng.random(10_000))
    >>> study = Rerated(history, queue, 200, truth[queue.order[:200]] * 1.0, np.zeros(200, int))
    >>> round(study.pipeline.taken(study.safe()), 1)
    0.3
    """

    history: History
    queue: Priorities
    planned: int
    reference: Floats
    voters: Ints
    tolerance: float = 0.1
    confidence: float = 0.95
    dismiss: bool = False
    expert: bool = False

    def safe(self) -> Ends:
        """The most that any planned look shows. It holds however often this is asked."""
        return Ends() if self._unrelated else max(self.looks(), key=self.pipeline.taken)

    def looks(self) -> list[Ends]:
        """What each look so far shows, after nothing at the start.

        A look is at a fixed number of the queue's items. One that has no answer is taken to uphold
        its past decision, which is the worst that it could do for the model at either end.
        """
        found, last = [Ends()], 0
        for size, level in self._looks:
            if last >= self._reach:
                break
            if last < size <= 2 * self._reach:
                look = Pipeline(self.history, self._judged(size), self.queue.chances(size))
                found.append(look.safe(self.tolerance, level, dismiss=self.dismiss))
            last = size
        return found

    @cached_property
    def pipeline(self) -> Pipeline:
        """For estimates, which leave out the items that have no answer."""
        known = ~np.isnan(self.reference[: self._reach])
        chance = self.queue.chances(max(self._reach, 1)) * (known.mean() if known.any() else 1)
        return Pipeline(self.history, self._judged(self._reach)[known], chance)

    def decision(self, names: ClassNames, costs: Costs | None = None) -> StudyDecision:
        pipeline, confidence, ends = self.pipeline, self.confidence, self.safe()
        few = "too few items have been rated again"
        unknown = Estimate.undefined(few)
        human, limit = Human(*[unknown] * 5), Ends()
        if measured := pipeline.judged.call.sum() >= min(_FEWEST, self.history.calls.sum()):
            never = Estimate.undefined("nobody rates their own past decision")
            human = Human.of(pipeline, never, confidence)
            limit = pipeline.limit(self.tolerance, dismiss=self.dismiss)
        why, both = TOO_WRONG if measured and limit == Ends() else few, None
        if self._unrelated:
            why, limit = UNRELATED, Ends()
        elif measured and not self.dismiss:
            items = _for_both_ends(len(pipeline.judged.item), len(self.queue.order))
            both = float(replace(self, dismiss=True).shares(items, afresh=True).mean())
        is_learnt = ends != Ends() and not self.expert and self.history.seems_learnt(*self._answers)
        return StudyDecision(
            human=human,
            safe=Takeover.of(pipeline, ends, names, confidence, if_none=why),
            limit=Takeover.of(pipeline, limit, names, confidence, if_none=why),
            items=len(pipeline.judged.item),
            history=len(self.history.items),
            promise="overruled_calls" if self._voters else "wrong_calls",
            truly_wrong=pipeline.truly_wrong,
            dismiss=self.dismiss,
            share_with_dismiss=both,
            tolerance=self.tolerance,
            confidence=confidence,
            pipeline=pipeline,
            names=names,
            counts=pipeline.counts,
            savings=priced(pipeline, costs, ends, confidence) if measured else None,
            notes=(_LEARNT,) * is_learnt,
        )

    def shares(self, items: int, *, afresh: bool = False) -> Floats:
        """What simulated studies take over with so many items: this one grown, or a new one."""
        looks = (replace(self, planned=items) if afresh else self)._looks
        level = next(level for size, level in looks if size >= min(items, len(self.queue.order)))
        return self.pipeline.rehearsed(
            items, self._voters, self.tolerance, level, dismiss=self.dismiss, chosen=True
        )

    def items_needed(self, *, afresh: bool = False) -> int | None:
        """How many items in all would probably show most of what the whole history could.

        It is the number so far where they show that much already, and None where nothing would.
        """
        size = len(self.queue.order)
        aim = _MOST_OF_IT * np.median(self.shares(size, afresh=True))
        if not aim or self._unrelated:
            return None
        if self.pipeline.taken(self.safe()) >= aim:
            return self._reach
        needed = labels_needed(
            lambda items: float(np.mean(self.shares(round(items), afresh=afresh) >= aim)),
            least=min(_BUDGETS[0] if afresh else max(self._reach, _FEWEST), size),
            most=size,
        )
        return needed and min(needed, size)

    def size(self) -> HistorySize:
        """Advice for a study that has not begun."""
        history, needed = len(self.queue.order), self.items_needed(afresh=True)
        sizes = {min(each, history) for each in (*_BUDGETS, needed or _BUDGETS[0])}
        one, both = replace(self, dismiss=False), replace(self, dismiss=True)
        rows = [
            Budget(size, *(float(each.shares(size, afresh=True).mean()) for each in (one, both)))
            for size in sorted(sizes)
        ]
        return HistorySize(budget=needed, history=history, dismiss=self.dismiss, budgets=(*rows,))

    @property
    def _answers(self) -> tuple[Ints, Floats, Floats]:
        judged = self.pipeline.judged
        return judged.item, judged.call, judged.reference

    @cached_property
    def _unrelated(self) -> bool:
        return self.history.is_ignored_by(*self._answers)

    @cached_property
    def _reach(self) -> int:
        """How far into the queue the answers go."""
        return int(np.flatnonzero(~np.isnan(self.reference)).max(initial=-1)) + 1

    @property
    def _voters(self) -> int:
        voters = self.voters[~np.isnan(self.reference)]
        return int(np.ceil(np.median(voters))) if len(voters) else int(not self.expert)

    @property
    def _looks(self) -> list[tuple[int, float]]:
        most = len(self.queue.order)
        planned, looks = min(self.planned, most), planned_looks(round(1 - self.confidence, 12))
        return [*((min(round(time * planned), most), level) for time, level in looks), (most, 0)]

    def _judged(self, size: int) -> Judged:
        item = self.queue.order[:size]
        call = self.history.as_given(self.history.calls)[item]
        reference, voters, known = call.copy(), np.full(size, self._voters), self.reference[:size]
        at = np.flatnonzero(~np.isnan(known))
        reference[at], voters[at] = known[at], self.voters[at]
        return Judged(item, 0 * item, call, reference, np.ones(size), voters)


def _for_both_ends(items: int, history: int) -> int:
    """The size of the study for which both ends are forecast."""
    return min(max(items, _BUDGETS[2]), history)


@frozen
class StudyDecision(Handover):
    """What a `Study` shows so far. `safe` holds whenever you look, and whenever you stop."""

    title: ClassVar[str] = "How much the model can take over"

    def sentences(self) -> list[str]:
        counts = self.pipeline.history.counts
        if self.safe.reason is not None and wrong_way_round(counts, self.names):
            return diagnosis(counts, self.names)
        if self.safe.reason is None:
            answer = self._on_takeover()
        else:
            answer = [f"No threshold is shown to be safe, because {self.safe.reason}."]
            answer += self._on_limit() if self.limit.reason is None else []
        basis = Gloss(
            f"The answer rests on {counted(self.history or 0, 'past decision')}, of which "
            f"{self.items:,} were rated again."
        )
        noise = [self._on_noise()] if self.truly_wrong < 1 and self.safe.reason is None else []
        both = self._on_both_ends(
            f", by a study of {_for_both_ends(self.items, self.history or 0):,}"
        )
        return [*answer, *self._cost_sentences(), basis, *both, *noise]

    def tables(self) -> list[Table]:
        if self.human.precision.value is None:
            return []
        return [self._options(recall=False), *self._cost_tables()]

    def method(self) -> list[str]:
        reference = "the majority of its fresh ratings, and a tie counts half"
        return [
            "Past decisions were drawn with known chances: mostly positive calls, and those on "
            "which the model is surest that the rater was wrong. Each is judged against "
            f"{'the expert' if self.promise == 'wrong_calls' else reference}.",
            *self._pipeline_method(),
            "The safe threshold rests on a large-sample test, with groups as the unit where there "
            "are any. Its risk is spread over planned looks, so it holds whenever the study stops. "
            "The limit is where the estimated error rate reaches the tolerance, and is no promise. "
            f"Intervals are at {stated_percent(self.confidence)} confidence, for one look.",
            *self._cost_method(),
        ]

    def chart(self) -> Chart:
        from crywolf.charts.takeover import End, takeover_chart

        pipeline, safe = self.pipeline, self.safe
        ends = Ends(*(pipeline.row_at(each) for each in (safe.threshold, safe.reject_below)))
        acted = pipeline.taken(Ends(ends.act))
        sides = [(f"{self.names.adjective} calls, acting on high scores", pipeline, acted)]
        if self.dismiss:
            dismissed = (safe.share.value or 0) - acted
            name = f"{self._negative} calls, dismissing low scores"
            sides.append((name, pipeline.mirrored, dismissed))
        measured = self.human.precision.value is not None
        curves = [End(name, *side.rises(), taken) for name, side, taken in sides if measured]
        return takeover_chart(curves, self.tolerance, self._wrong)

    def outcomes(self) -> Outcomes:
        found = super().outcomes()
        unmeasured = self.human.precision.value is None
        return replace(found, thresholds=found.thresholds[:0]) if unmeasured else found


@dataclass(frozen=True)
class Budget:
    """The mean `share` of the work that a study of so many `items` would show to be safe."""

    items: int
    share: float
    share_with_dismiss: float


@frozen
class HistorySize(Result):
    """A `budget` that would probably show most of what the history can; None for nothing."""

    title: ClassVar[str] = "How large a study to run"

    budget: int | None
    history: int
    dismiss: bool
    budgets: tuple[Budget, ...]

    def sentences(self) -> list[str]:
        past = counted(self.history, "past decision")
        if self.budget is None:
            return [
                f"These {past} would probably not show that the model can take over any work, "
                "however many were rated again.",
                Step(f"Add more of them, or raise the tolerance: use {option('tolerance')}."),
            ]
        row = next(each for each in self.budgets if each.items == self.budget)
        both = f"{row.share_with_dismiss:.0%}"
        share = f"{row.share:.0%} of the work, or {both} if it also dismisses the clear negatives"
        return [
            f"Have about {self.budget:,} of the {past} rated again.",
            "That may show that the model can safely take over about "
            f"{f'{both} of the work' if self.dismiss else share}. You may stop early, or add more.",
            "This is a rough forecast, and the study may show twice as much or under half. It "
            "depends on how well your raters agree with each other, which the history cannot tell.",
        ]

    def tables(self) -> list[Table]:
        rows = [
            (whole(each.items), rough(each.share), rough(each.share_with_dismiss))
            for each in self.budgets
        ]
        columns = ("Items rated again", "Model takes over", "If it also dismisses")
        return [Table("Simulated studies of this history", columns, rows)]

    def method(self) -> list[str]:
        return [
            "Each size was played out on the history itself, with fresh ratings simulated from how "
            f"often the raters agree with the model at each score. Probably means {PROBABLY:.0%} "
            "of runs. It is a forecast: the promise comes from real ratings."
        ]
