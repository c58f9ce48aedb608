"""From a labelled sample and a goal to a threshold that holds on new items."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from crywolf.data.scores import LabelReading
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing
from crywolf.metrics.certify import (
    USEFUL_RECALL,
    GoalTests,
    Promise,
    best_row,
    goal_tests,
    grades_of,
    promises,
)
from crywolf.metrics.costs import Costs
from crywolf.metrics.counts import Counts, traced_curve
from crywolf.metrics.decision import Decision, Point, Traced, measures_table, point_of, what_next
from crywolf.metrics.goal import Goal
from crywolf.metrics.missed import WithMisses
from crywolf.metrics.sample import UNSEEN, Blanks, diagnosis, provisos, read_counts
from crywolf.metrics.savings import savings
from crywolf.results import Account, ClassNames, Estimate, Table, Verdict, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.missed import under_the_threshold
from crywolf.results.words import score_text, stated_percent
from crywolf.stats import forecast
from crywolf.stats.intervals import Ratio
from crywolf.stats.looks import advisable, probably_under

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart
    from crywolf.metrics.slices import Slices


@frozen
class SampleDecision(Decision, Traced, WithMisses):
    """Unless the goal is met, the estimates describe `closest`: the threshold nearest to it."""

    _derived = ("promises",)

    goal: Goal
    closest: float | None
    prevalence: Estimate
    slices: Slices | None = None

    @cached_property
    def promises(self) -> list[Promise]:
        """Weaker goals that these labels do meet; empty when the goal itself is met."""
        return [] if self.verdict is Verdict.MET else promises(self.goal, self.counts)

    @property
    def failing(self) -> bool:
        """Whether even the closest threshold is probably under a floor."""
        if self.closest is None:
            return False
        ratios = self.counts.ratios_at(self.closest)[:2]
        return any(probably_under(*test) for test in self.goal.floored(*ratios))

    def chart(self) -> Chart:
        from crywolf.charts.curve import curve_chart

        band = traced_curve(self.counts, self._marks().values(), self.goal.confidence)
        return curve_chart(band, self.names, marks=self._marks(), floors=self.goal.floors())

    def sentences(self) -> list[str]:
        answer = super().sentences()
        if self.verdict is Verdict.MET:
            answer.insert(1, UNSEEN)
        answer += self.on_misses(self.names, None if self.closest is None else self._closest)
        answer += provisos(self.counts, self.verdict)
        if self.verdict is Verdict.NOT_MET and self.goal.recall is None:
            answer.append(
                f"That covers every threshold that catches {stated_percent(USEFUL_RECALL)} or "
                f"more of the {self.names.adjective} items."
            )
        if self.recall.value is None:
            answer.append(f"Recall is undefined, because {self.recall.reason}.")
        answer += [f"What these labels can promise: {each}." for each in self.promises]
        answer += self.slices.sentences() if self.slices else []
        doubts = diagnosis(self.counts, self.names)
        return [*self._failed_slices(), *answer, *self._cost_sentences(), *doubts]

    @property
    def _closest(self) -> str:
        return f"{under_the_threshold(self.names)} that comes closest"

    def _failed_slices(self) -> list[str]:
        if self.verdict is not Verdict.MET or not self.slices or not self.slices.named("not_met"):
            return []
        failed = listing(self.slices.named("not_met"))
        return [f"Short of the goal in {failed}, although it is met over all items together."]

    def _advice(self) -> list[str]:
        return [what_next(self.labels_needed, failing=self.failing)]

    def tables(self) -> list[Table]:
        title = "At the threshold"
        if self.closest is not None:
            title += f" that comes closest, {score_text(self.closest)}"
        own = measures_table(title, self.precision, self.recall, self.share)
        return [own, *self._cost_tables(), *(self.slices.tables() if self.slices else [])]

    def method(self) -> list[str]:
        steps = ["The promise is about new items from the same source as these labelled ones."]
        if goal_tests(self.goal, self.counts).starts is not None:
            steps.append(
                "Exact binomial tests go down the thresholds and stop at the first that fails. "
                "They start afresh at a few ranks, which share the risk. A run of passes carries "
                "its part on."
            )
        elif self.goal.precision is not None:
            steps.append(
                "Each threshold's precision gets an exact binomial test, made stricter by as much "
                "as it takes to allow for having tried every threshold. A tenth of the risk is "
                "kept for looking again after any labels that are advised."
            )
        if self.goal.recall is not None:
            steps.append("Recall is bounded exactly, from the order of the positives' scores.")
        steps += [*self.counts.method(), *self.modelled.method()]
        if self.counts.design:
            steps.append(
                "Weighted or grouped items count as the number of independent ones that they are "
                "worth, with room for one heavy error that the sample did not meet."
            )
        return [*steps, *self._cost_method(), *(self.slices.method() if self.slices else [])]

    def _own_marks(self) -> dict[str, float | None]:
        weaker = {
            f"weaker {name}": each.threshold
            for each in self.promises
            for name, floor in each.goal.floors().items()
            if floor < self.goal.floors()[name] and each.threshold != self.closest
        }
        marks = {"threshold": self.threshold, "closest": self.closest}
        is_named_first = self.promises and self.promises[0].threshold != self.closest
        return {**weaker, **marks} if is_named_first else {**marks, **weaker}


_CLOSER_LOOKS = 2
"""The tests hold at every threshold at once, so looking again among finer bins costs no risk."""


@takes_series
def threshold(
    y_true: Any,
    y_score: Any = None,
    *,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float = 0.95,
    costs: Costs | None = None,
    by: str | Sequence[str] | None = None,
    **reading: Unpack[LabelReading],
) -> SampleDecision:
    """The best threshold whose `precision`, `recall` or both hold on new items with `confidence`.

    The labels must be of a random sample that the model was not trained on. `costs` adds hours
    and money, and `by` a table's `slices` at the threshold. See `LabelReading` for the rest.

    >>> labels, scores = [1] * 48 + [0] * 52, [0.9] * 50 + [0.1] * 50
    >>> decision = cw.threshold(labels, scores, precision=0.85)
    >>> decision.verdict.value, decision.threshold, decision.recall.value
    ('met', 0.9, 1.0)
    """
    goal = Goal(precision, recall, confidence)
    decision = on_sample(goal, y_true, y_score, reading, costs)
    chosen = decision.closest if decision.threshold is None else decision.threshold
    assert chosen is not None
    wide = 1 - (1 - confidence) / 2  # The threshold was picked from many.
    decision = replace(decision, **decision.counts.misses(chosen, decision.inputs[0].pool, wide))
    if not by:
        return decision
    from crywolf.metrics.slices import at_chosen_threshold  # Only tables need polars.

    if y_score is not None:
        raise CrywolfError(
            "Slices are the values of a column, so they need one table.",
            "Pass a table that holds the labels, the scores and any weights and groups.",
        )
    sliced = at_chosen_threshold(y_true, by, chosen, goal, grades_of(decision.counts), reading)
    return replace(decision, slices=sliced)


def on_sample(
    goal: Goal, y_true: Any, y_score: Any, reading: LabelReading, costs: Costs | None = None
) -> SampleDecision:
    """Read a sample and decide, asking about its blank labels where they matter."""
    counts, names, account = read_counts(y_true, y_score, reading, priced=costs is not None)
    decision = decide(goal, counts, names, inputs=(account,), costs=costs)
    _ask_about_blanks(decision, Blanks.of(counts, account, reading))
    return decision


def _ask_about_blanks(decision: SampleDecision, blanks: Blanks) -> None:
    """Ask about blank labels if they decide the verdict, or the threshold."""
    goal, counts = decision.goal, decision.counts
    blanks.could_decide(decision.verdict, lambda: _verdict(goal, counts.viewed("rash"))[1])
    if blanks.number and decision.threshold is not None:
        _, verdict, row = _verdict(goal, counts.viewed("random"))
        if verdict is Verdict.MET:
            blanks.require_alike(counts, decision.threshold, counts.thresholds[row])


def decide(
    goal: Goal,
    counts: Counts,
    names: ClassNames,
    *,
    inputs: tuple[Account, ...] = (),
    costs: Costs | None = None,
    rivals: int = 1,
) -> SampleDecision:
    """The verdict on a counts table, which may be that of the best of several `rivals`."""
    tests, verdict, row = _verdict(goal, counts)
    for _ in range(_CLOSER_LOOKS):
        if (finer := counts.closer(row)) is None:
            break
        counts, (tests, verdict, row) = finer, _verdict(goal, finer)
    point = _chosen_point(tests, counts, row, names)
    wants_labels = verdict is Verdict.UNDECIDED and not (
        counts.blanks and _verdict(goal, counts.viewed("rash"))[1] is not verdict
    )
    promised = {"promised": row if verdict is Verdict.MET else None}
    return SampleDecision(
        verdict=verdict,
        goal=goal,
        threshold=point.threshold if verdict is Verdict.MET else None,
        closest=None if verdict is Verdict.MET else point.threshold,
        precision=point.precision,
        recall=point.recall,
        share=point.share,
        prevalence=counts.prevalence().estimate(goal.confidence, if_none="there are no items"),
        labels=counts.labels,
        labels_needed=labels_needed(tests, counts, row, rivals) if wants_labels else None,
        names=names,
        counts=counts,
        savings=savings(counts, costs, promised, goal.confidence),
        inputs=inputs,
    )


def _verdict(goal: Goal, counts: Counts) -> tuple[GoalTests, Verdict, int]:
    """The tests, their verdict, and the row that meets the goal or else comes closest."""
    tests = goal_tests(goal, counts)
    verdict, certified = tests.verdict(counts)
    if verdict is Verdict.MET:
        return tests, verdict, best_row(goal, counts, certified)
    return tests, verdict, _closest_row(goal, counts)


def _closest_row(goal: Goal, counts: Counts) -> int:
    """The useful row whose lower bounds fall least short of the floors."""
    rows = counts.spread_rows()
    if goal.recall is None:
        found = counts.true_alarms
        rows = rows[found[rows] >= USEFUL_RECALL * found[-1]]
    floored = goal.floored(counts.precision(rows), counts.recall(rows))
    margins = [ratio.low(1 - goal.confidence) - floor for ratio, floor in floored]
    return int(rows[np.argmax(np.min(margins, axis=0))])


def _chosen_point(tests: GoalTests, counts: Counts, row: int, names: ClassNames) -> Point:
    """Estimates at a row picked from many, with intervals widened to allow for the picking."""
    is_one_test = tests.grades == 1 or tests.starts is not None
    tail = tests.risk if tests.level is None or is_one_test else tests.level.base
    if tests.level and not (is_one_test or counts.plain or counts.design):
        # A pool's thin strata often pass only at the eased level, so the interval takes that one.
        tail = float(tests.level.after(counts.precision(row).as_trials()[1]))
    confidence = max(tests.goal.confidence, 1 - 2 * tail)
    return point_of(counts, row, names, confidence)


_FUTURES = 200
"""Enough simulated samples to know a chance to about three points."""


def labels_needed(tests: GoalTests, counts: Counts, closest: int, rivals: int) -> int | None:
    """More labels that would probably give a verdict, if another look keeps the promise.

    This is a posterior predictive simulation: it draws populations that could have given the
    sample, adds labels from each, and runs the real tests. `closest` is the hopeful row.
    """
    goal, rows = tests.goal, np.union1d(counts.spread_rows(), [closest])
    rows = rows[tests.promising(counts, rows, rivals)]
    if goal.recall is None:
        rows = rows[counts.true_alarms[rows] >= USEFUL_RECALL * counts.true_alarms[-1]]
    if not len(rows):
        return None
    cells = _cells(goal, counts, closest)
    rng = np.random.default_rng(0)
    shapes = cells + _prior(cells)
    # The prior spreads each class over the bands, and must not make positives commoner.
    scale = (cells.sum(axis=1, keepdims=True) + 0.5) / shapes.sum(axis=1, keepdims=True)
    rates = rng.gamma(shapes, scale, size=(_FUTURES, *cells.shape))
    rates *= cells.sum() / rates.sum(axis=(1, 2), keepdims=True)

    def chance(more: float) -> float:
        future = cells + rng.poisson(rates * more / counts.labels)
        return _settled(goal, counts, future, growth=1 + more / counts.labels)

    pure = rows[counts.precision(rows).misses == 0]
    flawless = goal.precision is None or (counts.true_alarms[pure] > counts.positives / 2).any()
    least, most = advisable(counts.labels, (1 - goal.confidence) * rivals, flawless=bool(flawless))
    return forecast.labels_needed(chance, most=most, least=least if goal.precision else 1)


def _settled(goal: Goal, counts: Counts, future: Floats, *, growth: float) -> float:
    """The share of futures with a verdict."""
    # Levels change slowly with size, so a few sizes serve every step of the search.
    tests = goal_tests(goal, counts, growth=4 ** round(math.log(growth, 4)))
    hits, misses = np.moveaxis(np.cumsum(future, axis=-1), 1, 0)
    precision = Ratio.of_trials(hits[:, :-1], (hits + misses)[:, :-1])
    recall = Ratio.of_trials(hits[:, :-1], hits[:, -1:])
    met = tests.certified(precision, recall).any(axis=-1)
    return float(np.mean(met | tests.refuted(precision, recall)))


def _cells(goal: Goal, counts: Counts, closest: int) -> Floats:
    """Positives and negatives in a few dozen bands of score, and last among unscored items.

    Weighted or grouped items are scaled to the number of plain items that they are worth.
    """
    rows = _band_ends(goal, counts, closest)
    hits = np.diff(counts.true_alarms[rows], prepend=0, append=counts.positives)
    totals = np.diff(counts.alarms[rows], prepend=0, append=counts.total)
    cells = np.maximum([hits, totals - hits], 0)
    if counts.plain:
        return np.asarray(cells)
    worth = [
        max(float(np.add(*ratio.as_trials())), 1) / float(ratio.hits + ratio.misses)
        for ratio, _ in goal.floored(counts.precision(closest), counts.recall(closest))
        if ratio.hits + ratio.misses > 0
    ]
    return np.asarray(cells * min(worth, default=counts.items / counts.total))


def _band_ends(goal: Goal, counts: Counts, closest: int) -> Ints:
    last = len(counts.thresholds) - 1
    if last < 12:
        return np.arange(last + 1)
    by_rank = np.geomspace(1, last + 1, 16).astype(np.int64) - 1
    found = counts.true_alarms[-1] * np.array([*np.arange(0.1, 0.95, 0.1), 0.95, 0.98, 1])
    by_recall = np.searchsorted(counts.true_alarms, found)
    # Without some of the thresholds that may yet meet the goal, it would seem refuted already.
    rows = counts.catches()[0]
    hopeful = rows[~goal_tests(goal, counts).missed(counts.precision(rows), counts.recall(rows))]
    hopeful = hopeful[:: len(hopeful) // 6 + 1]
    return np.unique(np.concatenate([by_rank, by_recall, hopeful, [closest, last]]))


def _prior(cells: Floats) -> Floats:
    """Two imagined items a band, mixed like its neighbours: a pure band may not stay pure.

    Of 0.5, 1, 2 and 5, two came nearest to `PROBABLY` on the simulated populations of
    `benchmarks.threshold_promise`. Fewer trust a lucky top too much.
    """
    near = np.array([np.convolve(side, np.ones(5))[2:-2] for side in cells]) + 0.5
    prior = 2 * near / near.sum(axis=0) * (cells.sum(axis=0) > 0)
    return np.asarray(prior * np.maximum(1, 0.5 / prior.sum(axis=1, keepdims=True)))
