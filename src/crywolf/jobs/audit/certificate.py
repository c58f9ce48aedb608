"""The tests on which a verdict of `met` rests. docs/reference/methods.md proves them.

Each test reads the main lane's items in an order that it cannot foresee the labels of, up to the
first one not drawn, and takes an item with no label for whatever would hurt most. Where groups
repeat, the first items of the groups must pass by themselves too.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from crywolf.jobs.audit.pool import MAIN, Sample
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.ledger import NEGATIVE, POSITIVE
from crywolf.jobs.pool import firsts
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.spending import RateTest


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The horizons are fixed once, without sight of the main lane.

    A search for precision grows one sample by `legs`. Each widens it down to a band, and then
    deepens it to so many trials, or if it is the last, as far as is drawn. A leg is chosen without
    sight of the main lane's other items.

    With `starts`, the test instead walks down from each of these edges, with its entry in
    `portions` of the risk, whatever was drawn. A fixed threshold is a walk of no length.
    """

    legs: tuple[tuple[int, int], ...] = ()
    starts: tuple[float, ...] = ()
    portions: tuple[float, ...] = ()
    precision_horizon: int = 1
    recall_horizon: int = 1

    def with_leg(self, band: int, read: int, more: int) -> "Plan":
        """Go on from so many trials `read`. A leg that stays in its band lengthens the last."""
        ended = [(last, read) for last, _ in self.legs[-1:] if last != band]
        return replace(self, legs=(*self.legs[:-1], *ended, (band, read + more)))


@dataclass(frozen=True)
class Front:
    """The precision test has read the items down to `band` whose numbers are under `depth`.

    They are these `rows` of the sample. It has `arrived` if it has read all that is planned.
    """

    band: int
    depth: float
    rows: Ints
    arrived: bool = True


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """`precise` is the lowest threshold shown to keep the floor on precision.

    Every threshold at or below `recalled` is shown to keep the floor on recall. `threshold` is the
    one to use, if any keeps every floor. `refuted` is whether a positive was found where the user
    assumed none.
    """

    front: Front
    precise: float | None
    recalled: float | None
    threshold: float | None
    refuted: bool


def certify(sample: Sample, design: AuditDesign, plan: Plan | None) -> Certificate:
    """What the labels so far prove."""
    refuted = bool((sample.scores[sample.positive] < design.lowest).any())
    runs, front = Runs(sample), Front(0, 0.0, np.zeros(0, dtype=np.intp))
    precise = recalled = None
    if plan and design.precision is not None:
        test = RateTest(design.precision, design.risk, plan.precision_horizon)
        if plan.starts:
            precise = _walked(runs, test, plan, searching=design.searching)
        elif plan.legs:
            front, thresholds = runs.along(plan.legs)
            passed = thresholds[_passes_at(test, sample, front.rows) & np.isfinite(thresholds)]
            precise = float(passed[-1]) if len(passed) else None
    if plan and design.recall is not None and not refuted:
        test = RateTest(design.recall, design.risk, plan.recall_horizon)
        recalled = _recalled_threshold(runs, design, test)
    threshold = precise
    if design.precision is None:
        threshold = recalled
    elif design.recall is not None and (recalled is None or (threshold or 0) > recalled):
        threshold = None
    if threshold is not None and design.threshold is not None:
        threshold = design.threshold
    return Certificate(
        front=front, precise=precise, recalled=recalled, threshold=threshold, refuted=refuted
    )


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
        main = self._rows = main[np.argsort(sample.numbers[main])]
        self._numbers, self._bands = sample.numbers[main], sample.bands[main]
        self._scores, self._states = sample.scores[main], sample.states[main]
        repeats = sample.groups is not None and not firsts(sample.groups[main]).all()
        self._groups = sample.groups[main] if repeats and sample.groups is not None else None

    def down_to(self, band: int) -> Trials:
        every = Trials(self._scores, self._states, self._groups, bool(self._depths[band] == 1))
        return every.where(self._under(band, self._depths[band]))

    def front_at(self, band: int) -> Front:
        return Front(band, self._depths[band], self._rows[self._under(band, self._depths[band])])

    def along(self, legs: tuple[tuple[int, int], ...]) -> tuple[Front, Floats]:
        """How far the legs have been drawn, and the threshold that each trial is a sample for.

        That is NaN in the middle of tied scores, where the trials are no plain sample.
        """
        band, depth, arrived, places, thresholds = 0, 0.0, True, [], []
        for leg, (lowest, trials) in enumerate(legs, 1):
            ready = int(np.count_nonzero(self._depths[: lowest + 1] >= depth)) - 1
            wider = np.flatnonzero(self._under(ready, depth) & (self._bands > band))
            places.append(wider[np.argsort(-self._scores[wider], kind="stable")])
            scores, band = self._scores[places[-1]], ready
            thresholds.append(np.where(scores > np.append(scores[1:], -np.inf), scores, np.nan))
            if not (arrived := band == lowest):
                break
            lacking = max(trials - sum(map(len, places)), 0)
            drawn = self._under(band, self._depths[band]) & (self._numbers >= depth)
            places.append(deeper := np.flatnonzero(drawn)[: lacking if leg < len(legs) else None])
            thresholds.append(np.full(len(deeper), self.bands.edges[band]))
            if len(deeper):
                depth = np.nextafter(self._numbers[deeper[-1]], 1)
            if len(deeper) < lacking:
                if not (arrived := bool(self._depths[band] == 1)):
                    break
                depth = 1.0
        rows = self._rows[np.concatenate(places)]
        return Front(band, depth, rows, arrived), np.concatenate(thresholds)

    def _under(self, band: int, depth: float) -> Bools:
        return np.asarray((self._bands <= band) & (self._numbers < depth))


def _passes_at(test: RateTest, sample: Sample, rows: Ints) -> Bools:
    """Whether the run of these rows is within its allowance, after each of them."""
    missed, allowed = 1 * ~sample.positive[rows], test.allowances(len(rows))
    passing = np.cumsum(missed) <= allowed[1 : len(rows) + 1]
    if sample.groups is None:
        return np.asarray(passing)
    # A group's first item has its lowest number, so one that is read later may take its place.
    groups = np.unique(sample.groups[rows], return_inverse=True)[1]
    first = firsts(groups)
    order = np.argsort(groups, kind="stable")
    falling = sample.numbers[rows[order]] - groups[order]
    leaders = order[falling == np.minimum.accumulate(falling)]
    change = np.zeros_like(missed)
    change[leaders] = missed[leaders] - np.roll(missed[leaders], 1) * ~first[leaders]
    return np.asarray(passing & (np.cumsum(change) <= allowed[np.cumsum(first)]))


def _walked(runs: Runs, whole: RateTest, plan: Plan, *, searching: bool) -> float | None:
    """Fixed-sequence testing down from each start. A walk that reaches the next start joins it."""
    starts = [runs.bands.ending_at(start) for start in plan.starts]
    ends = [*starts[1:], len(runs.bands) - 1] if searching else starts
    shown: list[float] = []
    carried = 0.0
    for start, end, portion in zip(starts, ends, plan.portions, strict=True):
        test = replace(whole, portion=round(carried + portion, 9))
        passed, unbroken = _walk(runs, test, start, end)
        shown += passed
        carried = test.portion if unbroken else 0.0
    return min(shown, default=None)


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
