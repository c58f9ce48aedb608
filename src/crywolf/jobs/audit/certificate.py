"""The tests on which a verdict of `met` rests. docs/methods.md proves them.

Nothing here depends on why or when an item was drawn or answered. Each test reads the main lane's
items in the order of their random numbers, up to the first one not drawn, and takes an item with
no label for whatever would hurt most. Where groups repeat, the first items of the groups must pass
by themselves too.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from crywolf.jobs.audit.pool import MAIN, Sample
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.ledger import NEGATIVE, POSITIVE
from crywolf.jobs.pool import firsts
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.spending import RateTest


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


def certify(sample: Sample, design: AuditDesign, plan: Plan | None) -> Certificate:
    """What the labels so far prove."""
    refuted = bool((sample.scores[sample.positive] < design.lowest).any())
    precise: Floats = np.zeros(0)
    recalled = None
    if plan is None:
        return Certificate(precise=precise, refuted=refuted)
    runs = Runs(sample)
    if design.precision is not None:
        precise = _precise_thresholds(runs, design, design.precision, plan)
    if design.recall is not None and not refuted:
        test = RateTest(design.recall, design.risk, plan.recall_horizon)
        recalled = _recalled_threshold(runs, design, test)
    threshold = float(precise[-1]) if len(precise) else None
    if design.precision is None:
        threshold = recalled
    elif design.recall is not None and (recalled is None or (threshold or 0) > recalled):
        threshold = None
    if threshold is not None and design.threshold is not None:
        threshold = design.threshold
    return Certificate(precise=precise, recalled=recalled, threshold=threshold, refuted=refuted)


def falls_short(sample: Sample, design: AuditDesign, plan: Plan) -> bool:
    """Whether a fixed threshold is shown to be under its floor on precision."""
    if design.precision is None or design.threshold is None:
        return False
    run = Runs(sample).down_to(sample.strata.bands.ending_at(design.threshold))
    test = RateTest(1 - design.precision, design.risk, plan.precision_horizon)
    return run.passes(test, run.states == NEGATIVE)


@dataclass(frozen=True)
class Trials:
    """Items in random order. `complete` is whether the pool has no more of their kind."""

    scores: Floats
    states: Ints
    groups: Ints | None
    complete: bool

    def where(self, kept: Bools) -> "Trials":
        groups = None if self.groups is None else self.groups[kept]
        return Trials(self.scores[kept], self.states[kept], groups, self.complete)

    def passes(self, test: RateTest, hits: Bools, *, counted: Bools | None = None) -> bool:
        """Whether the trials pass. Those not `counted` still add to the length of the run."""
        total = len(hits) if self.complete else None
        kept = slice(None) if counted is None else counted
        if not test.passes(hits[kept], total=total):
            return False
        return self.groups is None or test.passes(
            hits[kept][firsts(self.groups[kept])], total=total
        )


class Runs:
    """The main lane's drawn items, as a plain random sample of the pool down to any band."""

    def __init__(self, sample: Sample) -> None:
        self.bands = sample.strata.bands
        self._depths = np.minimum.accumulate(sample.depths[MAIN].min(axis=0))
        main = np.flatnonzero(sample.lanes == MAIN)
        main = main[np.argsort(sample.numbers[main])]
        self._numbers, self._bands = sample.numbers[main], sample.bands[main]
        self._scores, self._states = sample.scores[main], sample.states[main]
        repeats = sample.groups is not None and not firsts(sample.groups[main]).all()
        self._groups = sample.groups[main] if repeats and sample.groups is not None else None

    def down_to(self, band: int) -> Trials:
        every = Trials(self._scores, self._states, self._groups, bool(self._depths[band] == 1))
        return every.where((self._bands <= band) & (self._numbers < self._depths[band]))


def _precise_thresholds(runs: Runs, design: AuditDesign, floor: float, plan: Plan) -> Floats:
    """Fixed-sequence testing down from each start. A walk that reaches the next start joins it."""
    starts = [runs.bands.ending_at(start) for start in plan.starts]
    ends = [*starts[1:], len(runs.bands) - 1] if design.searching else starts
    shown: list[float] = []
    carried = 0.0
    for start, end, portion in zip(starts, ends, plan.portions, strict=False):
        test = RateTest(floor, design.risk, plan.precision_horizon, round(carried + portion, 9))
        passed, unbroken = _walk(runs, test, start, end)
        shown += passed
        carried = test.portion if unbroken else 0.0
    return np.unique(shown)[::-1]


def _walk(runs: Runs, test: RateTest, start: int, end: int) -> tuple[list[float], bool]:
    """The scores passed from the edge of band `start` on, and whether band `end` was passed too."""
    edges, single = runs.bands.edges, runs.bands.single_valued()
    run = runs.down_to(start)
    if not run.passes(test, run.states == POSITIVE):
        return [], False
    passed = [float(edges[start])]
    for band in range(start + 1, end + 1):
        run = runs.down_to(band)
        scores = run.scores
        steps = np.unique(scores[(scores < edges[band - 1]) & np.isfinite(scores)])[::-1]
        # Thresholds above the band's highest drawn score have a run of their own to pass.
        gap = edges[band - 1 : band][: 0 if single[band] else 1]
        reached = _passing(test, np.concatenate([gap, steps]), run)
        passed += steps[: max(reached - len(gap), 0)].tolist()
        if reached < len(gap) + len(steps) or not len(scores):
            return passed, False
    return passed, True


def _passing(test: RateTest, thresholds: Floats, run: Trials) -> int:
    """How many of the descending thresholds pass before the first one that fails."""
    scores, hits = run.scores, run.states == POSITIVE
    trials = len(scores) - np.searchsorted(np.sort(scores), thresholds)
    misses = np.count_nonzero(~hits) - np.searchsorted(np.sort(scores[~hits]), thresholds)
    # Most runs pass at their very end, and only the others need a look at every point.
    doubtful = (misses > test.allowances(len(scores))[trials]) | (run.groups is not None)
    for place in np.flatnonzero(doubtful):
        above = run.where(scores >= thresholds[place])
        if not above.passes(test, above.states == POSITIVE):
            return int(place)
    return len(thresholds)


def _recalled_threshold(runs: Runs, design: AuditDesign, test: RateTest) -> float | None:
    """The highest threshold that enough of the positives reach. Lower ones then pass as well."""
    run = runs.down_to(runs.bands.ending_at(design.lowest))
    run = run.where(run.states != NEGATIVE)
    scores, positive = run.scores, run.states == POSITIVE

    def passes(threshold: float) -> bool:
        caught = scores >= threshold
        return run.passes(test, caught, counted=positive | ~caught)

    if design.threshold is not None:
        return float(scores.dtype.type(design.threshold)) if passes(design.threshold) else None
    steps = np.unique(scores[positive & np.isfinite(scores)])[::-1].tolist()
    first = bisect_left(steps, True, key=passes)
    return steps[first] if first < len(steps) else None
