"""The tests on which a verdict of `met` rests. docs/audit-method.md proves them.

Nothing here depends on why or when an item was drawn or answered. Each test reads the main lane's
items in the order of their random numbers, up to the first one not drawn, and takes an item with
no label for whatever would hurt most.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from crywolf.audit.boundary import RateTest
from crywolf.audit.question import Question
from crywolf.audit.sample import NEGATIVE, POSITIVE, Sample
from crywolf.audit.strata import MAIN
from crywolf.results.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Fixed once, without sight of the main lane.

    The precision test walks down from each of `starts`, at most two descending edges of bands,
    with that start's entry in `portions` of the risk.
    """

    starts: tuple[float, ...] = ()
    portions: tuple[float, ...] = ()
    precision_horizon: int = 1
    recall_horizon: int = 1


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """`precise` has the descending thresholds shown to keep the floor on precision.

    Every threshold at or below `recalled` is shown to keep the floor on recall. `threshold` is the
    one to use, if any keeps every floor. `refuted` is whether a positive was found where the user
    assumed none.
    """

    precise: Floats
    recalled: float | None = None
    threshold: float | None = None
    refuted: bool = False


def certify(sample: Sample, question: Question, plan: Plan | None) -> Certificate:
    """What the labels so far prove."""
    refuted = bool((sample.scores[sample.positive] < question.lowest).any())
    precise: Floats = np.zeros(0)
    recalled = None
    if plan is None:
        return Certificate(precise=precise, refuted=refuted)
    runs = Runs(sample)
    if question.precision is not None:
        precise = _precise_thresholds(runs, question, question.precision, plan)
    if question.recall is not None and not refuted:
        test = RateTest(question.recall, question.risk, plan.recall_horizon)
        recalled = _recalled_threshold(runs, question, test)
    threshold = float(precise[-1]) if len(precise) else None
    if question.precision is None:
        threshold = recalled
    elif question.recall is not None and (recalled is None or (threshold or 0) > recalled):
        threshold = None
    if threshold is not None and question.threshold is not None:
        threshold = question.threshold
    return Certificate(precise=precise, recalled=recalled, threshold=threshold, refuted=refuted)


def falls_short(sample: Sample, question: Question, plan: Plan) -> bool:
    """Whether a fixed threshold is shown to be under its floor on precision."""
    if question.precision is None or question.threshold is None:
        return False
    _, states, complete = Runs(sample).down_to(sample.strata.bands.ending_at(question.threshold))
    test = RateTest(1 - question.precision, question.risk, plan.precision_horizon)
    return test.passes(states == NEGATIVE, total=len(states) if complete else None)


class Runs:
    """The main lane's drawn items, as a plain random sample of the pool down to any band."""

    def __init__(self, sample: Sample) -> None:
        self.bands = sample.strata.bands
        self._depths = np.minimum.accumulate(sample.depths[MAIN].min(axis=0))
        main = np.flatnonzero(sample.lanes == MAIN)
        main = main[np.argsort(sample.numbers[main])]
        self._numbers, self._bands = sample.numbers[main], sample.bands[main]
        self._scores, self._states = sample.scores[main], sample.states[main]

    def down_to(self, band: int) -> tuple[Floats, Ints, bool]:
        """Scores and states in random order, and whether that is every such item in the pool."""
        run = (self._bands <= band) & (self._numbers < self._depths[band])
        return self._scores[run], self._states[run], bool(self._depths[band] == 1)


def _precise_thresholds(runs: Runs, question: Question, floor: float, plan: Plan) -> Floats:
    """Walk down from each start until a test fails. A walk that reaches the next start joins it."""
    starts = [runs.bands.ending_at(start) for start in plan.starts]
    ends = [*starts[1:], len(runs.bands) - 1] if question.searching else starts
    shown: list[float] = []
    carried = 0.0
    for start, end, portion in zip(starts, ends, plan.portions, strict=False):
        test = RateTest(floor, question.risk, plan.precision_horizon, round(carried + portion, 9))
        passed, unbroken = _walk(runs, test, start, end)
        shown += passed
        carried = test.portion if unbroken else 0.0
    return np.unique(shown)[::-1]


def _walk(runs: Runs, test: RateTest, start: int, end: int) -> tuple[list[float], bool]:
    """The scores passed from the edge of band `start` on, and whether band `end` was passed too."""
    edges, single = runs.bands.edges, runs.bands.single_valued()
    _, states, complete = runs.down_to(start)
    if not test.passes(states == POSITIVE, total=len(states) if complete else None):
        return [], False
    passed = [float(edges[start])]
    for band in range(start + 1, end + 1):
        scores, states, complete = runs.down_to(band)
        steps = np.unique(scores[(scores < edges[band - 1]) & np.isfinite(scores)])[::-1]
        # Thresholds above the band's highest drawn score have a run of their own to pass.
        gap = edges[band - 1 : band][: 0 if single[band] else 1]
        reached = _passing(test, np.concatenate([gap, steps]), scores, states == POSITIVE, complete)
        passed += steps[: max(reached - len(gap), 0)].tolist()
        if reached < len(gap) + len(steps) or not len(scores):
            return passed, False
    return passed, True


def _passing(
    test: RateTest, thresholds: Floats, scores: Floats, hits: Bools, complete: bool
) -> int:
    """How many of the descending thresholds pass before the first one that fails."""
    trials = len(scores) - np.searchsorted(np.sort(scores), thresholds)
    misses = np.count_nonzero(~hits) - np.searchsorted(np.sort(scores[~hits]), thresholds)
    # Most runs pass at their very end, and only the others need a look at every point.
    for doubtful in np.flatnonzero(misses > test.allowances(len(scores))[trials]):
        run = hits[scores >= thresholds[doubtful]]
        if not test.passes(run, total=len(run) if complete else None):
            return int(doubtful)
    return len(thresholds)


def _recalled_threshold(runs: Runs, question: Question, test: RateTest) -> float | None:
    """The highest threshold that enough of the positives reach. Lower ones then pass as well."""
    scores, states, complete = runs.down_to(runs.bands.ending_at(question.lowest))
    scores, positive = scores[states != NEGATIVE], states[states != NEGATIVE] == POSITIVE

    def passes(threshold: float) -> bool:
        caught = scores >= threshold
        return test.passes(caught[positive | ~caught], total=len(scores) if complete else None)

    if question.threshold is not None:
        return float(scores.dtype.type(question.threshold)) if passes(question.threshold) else None
    steps = np.unique(scores[positive & np.isfinite(scores)])[::-1].tolist()
    first = bisect_left(steps, True, key=passes)
    return steps[first] if first < len(steps) else None
