"""The tests behind a verdict: which thresholds are shown to meet a goal, and which to miss it.

Precision gets exact binomial tests at a level that holds for all thresholds at once (see
`stats.level`). Recall gets a fixed-sequence test, which for plain items is Wilks's tolerance bound.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crywolf.metrics.counts import ALL, MOST_GRADES, Counts
from crywolf.metrics.goal import Goal
from crywolf.results import Verdict
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import score_text
from crywolf.stats.fallback import sequence_starts, shown_in_sequence
from crywolf.stats.intervals import Ratio, Rows
from crywolf.stats.level import Level, chance_of_passing, precision_level
from crywolf.stats.looks import EACH_LOOK, attained_size, level_of, may_look_again

USEFUL_RECALL = 0.1
"""No sample can rule out a pure sliver at the very top, so "not met" ignores less recall."""


@dataclass(frozen=True)
class GoalTests:
    """The tests for one goal on one sample. `risk` is each floor's part of this look's risk.

    The ratios that the methods take have thresholds along their last axis, highest first.
    """

    goal: Goal
    risk: float
    level: Level | None
    grades: int | None
    starts: Floats | None = None
    """The numbers of alarms at which a fixed sequence starts, where that is precision's test."""

    def levels(self, precision: Ratio) -> Floats:
        """Each threshold's level for precision."""
        if self.level is None:
            return np.array(self.risk)
        if (shared := self._shared) is not None:
            return level_of(precision, shared)
        return self.level.after(precision.as_trials()[1])

    @property
    def _whole_risk(self) -> float:
        return (1 - self.goal.confidence) / len(self.goal.floors())

    @property
    def _shared(self) -> Floats | None:
        """Each grade's risk, where a few fixed grades do better by simply sharing it."""
        if self.grades == 1:
            return np.array([self._whole_risk])
        if self.grades and self.level and self.risk / (self.grades - 1) > self.level.base:
            # Acting on every item is a long shot, so the lowest grade gets little.
            shares = np.append(np.full(self.grades - 1, 0.98 / (self.grades - 1)), 0.02)
            return np.asarray(self._whole_risk * shares)
        return None

    def verdict(self, counts: Counts, rows: Rows = ALL) -> tuple[Verdict, Bools]:
        """Whether any of these `rows` meets the goal, and which do."""
        certified = self.certified(counts.precision(rows), counts.recall(rows))
        if certified.any():
            return Verdict.MET, certified
        refuted = self.refuted(*counts.at_best(rows))
        return Verdict.NOT_MET if refuted else Verdict.UNDECIDED, certified

    def certified(self, precision: Ratio, recall: Ratio) -> Bools:
        """Where the goal holds. With the goal's confidence, it holds at all of these at once."""
        shown = np.ones(precision.misses.shape, dtype=bool)
        if self.goal.precision is not None and self.starts is not None:
            shown = shown_in_sequence(precision, self.goal.precision, self._whole_risk, self.starts)
        elif self.goal.precision is not None:
            # Most rows of a long curve lie past the last one that is above the floor at all.
            above = precision.hits > self.goal.precision * (precision.hits + precision.misses)
            last = np.flatnonzero(above.reshape(-1, above.shape[-1]).any(axis=0)).max(initial=0)
            end = above.shape[-1] if self.grades else last + 1
            top = precision[..., :end]
            shown[..., :end] = top.shows(self.goal.precision, self.levels(top))
            shown[..., end:] = False
        if self.goal.recall is not None:
            # Recall only falls as the threshold rises, so going up can first go wrong only once.
            upward = recall.shows(self.goal.recall, self.risk)[..., ::-1]
            shown &= np.logical_and.accumulate(upward, axis=-1)[..., ::-1]
        return shown

    def promising(self, counts: Counts, rows: Ints, rivals: float) -> Bools:
        """Which `rows` come near enough to the goal for a second look; see `stats.looks`."""
        precision, recall, goal = counts.precision(rows), counts.recall(rows), self.goal
        if goal.precision is None:  # With no risk in reserve, only a sample too small to pass.
            return np.asarray(recall.misses == 0)
        if self.starts is not None:  # The sequence keeps no risk in reserve.
            return np.zeros(len(rows), dtype=bool)
        risk = self._whole_risk
        rivals = rivals / EACH_LOOK if goal.pure_top else rivals  # The next look may be one.
        tests = [self._as_one_test(counts, precision)]
        if goal.recall is not None:
            tests.append((recall.p_value(goal.recall), attained_size(recall, goal.recall, risk)))
        above = [ratio.value > floor for ratio, floor in goal.floored(precision, recall)]
        return np.asarray(np.all(above, axis=0) & may_look_again(tests, risk, rivals))

    def _as_one_test(self, counts: Counts, precision: Ratio) -> tuple[Floats, Floats]:
        """Each row's p-value, adjusted for the search; and the attained size of the search."""
        assert self.level is not None
        floor = self.level.floor
        if (shared := self._shared) is not None:
            size = np.sum(attained_size(precision, floor, shared))
            return precision.p_value(floor) * self._whole_risk / shared, np.asarray(size)
        hits = math.ceil(precision.as_trials()[0].max() - 1e-9)
        size = np.minimum(chance_of_passing(self.level, hits, counts.items), self.risk)
        return precision.p_value(floor) * self.risk / self.levels(precision), size

    def refuted(self, precision: Ratio, recall: Ratio) -> Bools:
        """Whether every useful threshold is shown to miss the goal.

        Being wrong takes an error at one given good threshold, so trying many costs nothing.
        """
        risk, needed = self._refuting
        # A threshold above every score seen would have caught none of this sample's positives.
        positives = np.add(*recall.labelled().as_trials())[..., -1]
        above_all = bool(self.grades) | ((1 - needed) ** positives <= risk)
        return np.asarray(self.missed(precision, recall).all(axis=-1) & above_all)

    def missed(self, precision: Ratio, recall: Ratio) -> Bools:
        """The thresholds that are shown to miss the goal, or to be of no use."""
        risk, needed = self._refuting
        missed = recall.flipped().shows(1 - needed, risk)
        if self.goal.precision is not None:
            missed |= precision.flipped().shows(1 - self.goal.precision, risk)
        return missed

    @property
    def _refuting(self) -> tuple[float, float]:
        """The risk of each test against the goal, and the recall that a threshold needs."""
        risk = (1 - self.goal.confidence) / (1 if self.goal.precision is None else 2)
        return risk, USEFUL_RECALL if self.goal.recall is None else self.goal.recall


def goal_tests(goal: Goal, counts: Counts, *, growth: float = 1) -> GoalTests:
    """The tests for a sample like `counts`, or one `growth` times as large."""
    risk = (1 - goal.confidence) / len(goal.floors())
    level, starts = None, None
    if goal.precision is not None:
        positives = round(counts.hopeful.positive_items * growth)
        items = round(counts.items * growth)
        if Ratio.of_trials(items - 1, items).p_value(goal.precision) <= risk:
            risk *= EACH_LOOK  # A smaller sample passes only with no error: see `level_of`.
        level = precision_level(goal.precision, risk, positives=positives, items=items)
        if goal.pure_top and counts.precision(0).plain and not grades_of(counts):
            starts = sequence_starts(goal.precision, 1 - goal.confidence, items)
    return GoalTests(goal, risk, level, grades_of(counts), starts)


def grades_of(counts: Counts) -> int | None:
    """How many scores there are, if they are a few fixed grades."""
    grades = len(counts.thresholds)
    return grades if grades <= MOST_GRADES and counts.items >= 10 * grades else None


def best_row(goal: Goal, counts: Counts, certified: Bools) -> int:
    """The certified row with the most recall, the most precision or, for both floors, best F1."""
    rows = np.flatnonzero(certified)
    found, alarms = counts.true_alarms[rows], counts.alarms[rows]
    if goal.pure_top:  # Each item that is accepted saves work.
        return int(rows[-1])
    if goal.recall is None:
        return int(rows[np.argmax(found)])  # Any lower row only adds false alarms.
    if goal.precision is not None:
        return int(rows[np.argmax(found / (alarms + counts.positives))])
    # Precision usually falls with the threshold, so a lower one must be better beyond luck.
    best = int(np.argmax(found / alarms))
    bound = counts.precision(int(rows[best])).low(1 - goal.confidence)
    return int(rows[best if bound > found[0] / alarms[0] else 0])


@dataclass(frozen=True)
class Promise:
    """A weaker goal that the same labels meet, and the threshold that meets it."""

    goal: Goal
    threshold: float

    def __str__(self) -> str:
        return f"{self.goal}, at a threshold of {score_text(self.threshold)}"


def promises(goal: Goal, counts: Counts) -> list[Promise]:
    """For each floor, the goal with that floor lowered just far enough, if any will do."""
    precision, recall = counts.precision(), counts.recall()
    found = []
    for name in goal.floors():
        for weaker in _weaker_goals(goal, name, counts):
            certified = goal_tests(weaker, counts).certified(precision, recall)
            if certified.any():
                row = best_row(weaker, counts, certified)
                found.append(Promise(weaker, counts.threshold(row)))
                break
    return found


def _weaker_goals(goal: Goal, name: str, counts: Counts) -> Iterator[Goal]:
    """A few goals with the floor `name` stepping down from the best that the sample suggests."""
    floor = min(_best_bound(goal, name, counts), goal.floors()[name] - 1e-9)
    useless = counts.positives / counts.total if name == "precision" else 0  # As good as a guess.
    for _ in range(6):
        if floor < max(useless, 0.001):
            return
        step = 0.001 if floor < 0.1 or floor > 0.99 else 0.01
        floor = round(math.floor(floor / step) * step, 3)
        yield replace(goal, **{name: floor})
        floor -= 1e-9


def _best_bound(goal: Goal, name: str, counts: Counts) -> float:
    """The highest lower bound on the measure `name`, among thresholds that keep the other floor."""
    rows = counts.spread_rows(1500)
    precision, recall = counts.precision(rows), counts.recall(rows)
    tests = goal_tests(goal, counts)
    if name == "recall":
        kept = goal.precision is None or precision.shows(goal.precision, tests.levels(precision))
        return float(np.max(recall.low(tests.risk) * kept, initial=0))
    if goal.recall is None:
        kept = counts.true_alarms[rows] >= USEFUL_RECALL * counts.positives
    else:
        kept = recall.shows(goal.recall, tests.risk)

    def highest(tests: GoalTests) -> float:
        return float(np.max(precision.low(tests.levels(precision)) * kept, initial=0))

    # The level depends a little on the floor, so the first bound picks the level for a second.
    if not 0.01 <= (first := highest(tests)) <= 0.99:
        return first
    return highest(goal_tests(replace(goal, precision=round(first, 2)), counts))
