"""Which items to draw: first a pilot that plans the tests, then those that the tests need most.

Any choice here leaves the tests valid, so long as `Pilot` sees no more of the main lane than the
precision test has read. The numbers only save labels, and are judgements unless they say otherwise.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crywolf.jobs.audit.certificate import Certificate, Plan
from crywolf.jobs.audit.findings import SLIM, Findings
from crywolf.jobs.audit.forecast import (
    DRAWS,
    Course,
    Outlook,
    RateModel,
    band_rates,
    most_promising,
)
from crywolf.jobs.audit.pool import MAIN, PILOT, PILOT_EVERY, Sample
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.ledger import PENDING, POSITIVE
from crywolf.jobs.pool import Sampler, apportion
from crywolf.results import Verdict
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.spending import RateTest, shortest_run
from crywolf.stats.stratified import ratio

_USEFUL = 0.8
"""The part of a test's labels that is expected to count, at a fixed threshold or for recall."""
_AHEAD = 0.5
"""The part that is expected to count where they were drawn before the pilot was in."""
_SMALL = 0.6
"""A small pool's horizon is this part of its shoulder."""
_SHOULDER = 2.1
"""A pool's shoulder is the rank where its rate of positives falls under this power of the floor.
That is about where precision reaches the floor, and a few errors at the top do not move it."""
_AROUND, _FOR_SHOULDER = (0.13, 1.4), 0.85
"""The pilot's stretch of ranks around the shoulder, and the part of its labels that goes there."""
_BASE, _WALK_BASE, _ROOM = 0.25, 0.34, 0.3
"""A sample, or a walk, begins at least this part of the way to the shoulder, where the margin over
the floor, times this power of the rank, is largest."""
_FIRST = 0.42
"""The first leg goes only this part of that way, and shows more of the top."""
_LIKELY = 0.3
"""Until a threshold is shown, a sample aims only at scores with this chance of the floor."""
_CLEAR, _DEPTHS = 2.8, (0.8, 1.6)
"""A sample is deepened to the first part of its final depth before it is widened; or to the second,
while its hits are under so many standard errors over the floor. All the numbers from `_SMALL` on
were chosen on the tuning pools of `benchmarks.audit_thresholds`, at floors from 80% to 95%."""


def pilot_size(budget: int, available: int) -> int:
    """A quarter of a small budget: with a fifth, searches kept less recall."""
    return min(max(16, min(budget // 4, round(5 * budget**0.5))), available)


def plan_without_pilot(design: AuditDesign, threshold: float, labels: float) -> Plan:
    """The plan for a fixed threshold with a floor on precision alone."""
    horizon = _horizon(design.precision, design.risk, labels)
    return Plan(starts=(threshold,), portions=(1.0,), precision_horizon=horizon)


class Pilot:
    """Plans the tests from the pilot lane's sizes, and from the labels that it has `seen`."""

    def __init__(self, sample: Sample, seen: Bools, design: AuditDesign, model: RateModel) -> None:
        self._sample, self._design, self._bands = sample, design, sample.strata.bands
        self._sizes = sample.sizes[PILOT]
        counts = (sample.count(seen & x).sum(axis=0) for x in (sample.positive, sample.labelled))
        self._rates = model.fit(*counts)
        self._main_sizes = self._sizes.sum(axis=0) * (PILOT_EVERY - 1.0)
        self._outlook = Outlook(sample, self._main_sizes, band_rates(self._rates, self._sizes))

    def draw(self, sampler: Sampler, number: int) -> Ints:
        """The positions of the pilot's next items."""
        weights = np.zeros((2, *self._sizes.shape))
        weights[PILOT] = self._weights() + 1e-12
        return sampler.take(apportion(weights.ravel(), sampler.drawn, sampler.left, number))

    def _weights(self) -> Floats:
        """Where the pilot should look next, by slice and band."""
        ranks = np.cumsum(self._main_sizes)
        at_every_scale = self._sizes / (ranks + 100)
        at_every_scale /= at_every_scale.sum()
        if self._design.precision is None or not self._design.searching:
            spread = self._sizes * np.sqrt(self._rates.draws.mean(axis=0))
            return np.asarray(0.3 * at_every_scale + 0.7 * spread / spread.sum())
        ends = np.maximum(self._shoulders(self._design.precision), 200)[:, None]
        around = (ranks > _AROUND[0] * ends) & (ranks - self._main_sizes < _AROUND[1] * ends)
        near = _shares(self._sizes * (around / np.maximum(ends, ranks)).mean(axis=0))
        return np.asarray((1 - _FOR_SHOULDER) * at_every_scale + _FOR_SHOULDER * near)

    def _shoulders(self, floor: float) -> Floats:
        """The shoulder in each draw of the rates."""
        ranks = self._outlook.ranks
        return np.asarray(ranks[(self._outlook.found - floor**_SHOULDER * ranks).argmax(axis=1)])

    def plan(self, labels: float, known: Ints, *, drawn_ahead: bool) -> Plan:
        """The plan for tests that can pay for so many labels. `known` counts free ones by band.

        Where many were `drawn_ahead` of the plan, they lie where no legs could make use of them.
        A test of recall draws all over the main lane, which legs must not see. Both get walks.
        """
        design, floor, ranks = self._design, self._design.precision, self._outlook.ranks
        if floor is not None and design.recall is not None:
            labels /= 2
        last = self._bands.ending_at(design.lowest)
        rate = np.median(self._outlook.found[:, last]) / max(ranks[last], 1)
        plan = Plan(recall_horizon=_horizon(design.recall, design.risk, labels * rate * _USEFUL))
        if floor is None:
            return plan
        if design.threshold is not None:
            edge = float(self._bands.edges[self._bands.ending_at(design.threshold)])
            fixed = plan_without_pilot(design, edge, labels * _USEFUL)
            return replace(fixed, recall_horizon=plan.recall_horizon)
        shoulder = float(np.median(self._shoulders(floor)))
        free = known[ranks <= shoulder].sum() * (PILOT_EVERY - 1) / (shoulder + 50)
        trials = min(0.95 * labels / max(1 - free, 0.1), _SMALL * shoulder)
        if drawn_ahead or design.recall is not None:
            stops = self._outlook.stops[: max(len(self._outlook.stops) - 1, 1)]
            trials = trials * (_AHEAD if drawn_ahead else _USEFUL)
            base = ranks[stops[self._base(stops, floor, _WALK_BASE)]]
            places = np.searchsorted(ranks[stops], [_FIRST * base, base])
            starts = np.unique(self._bands.edges[stops[places]])[::-1].tolist()
            # A floor on recall needs a low threshold, so the upper start is only a fallback.
            portions = (0.5, 0.5) if design.recall is None else (0.1, 0.9)
            plan = replace(plan, starts=tuple(starts), portions=portions if starts[1:] else (1.0,))
        return replace(plan, precision_horizon=_horizon(floor, design.risk, trials, least=0.7))

    def next_band(self, test: RateTest, shown: Certificate, labels: float, step: int) -> int:
        """How far down the next `step` of so many labels should take the sample.

        A sample can be made neither narrower nor thinner. One that is too wide shows nothing, and
        one that is too deep only falls short of the best threshold, so depth comes first.
        """
        outlook, front, labels = self._outlook, shown.front, max(labels, step)
        stops = outlook.stops[outlook.stops >= front.band + (front.depth == 1)]
        if not len(stops):
            return front.band
        states = self._sample.states[front.rows]
        trials, floor = np.count_nonzero(states != PENDING), test.floor
        lead = np.count_nonzero(states == POSITIVE) - floor * trials
        is_clear = lead > _CLEAR * np.sqrt(trials * floor * (1 - floor))
        in_doubt = (
            shown.precise is None and not is_clear and trials > 2 * shortest_run(floor, test.risk)
        )
        targets = outlook.targets(floor, front.band)
        reach = outlook.reach(test, front, targets, labels)
        now = outlook.found_above(shown.precise, front.rows)
        target = targets[most_promising(np.maximum(reach, now))]
        base = self._base(stops, floor, _BASE)
        if shown.precise is None:
            likely = (outlook.precision[:, stops] >= floor).mean(axis=0) >= _LIKELY
            target = max(min(target, stops[likely].max(initial=0)), stops[base])
        if not len(front.rows):
            base = int(np.searchsorted(outlook.ranks[stops], _FIRST * outlook.ranks[stops[base]]))
        stops = stops[stops <= max(target, stops[0])]
        end = outlook.depths(front, target, labels) * (_DEPTHS[1] if in_doubt else _DEPTHS[0])
        # Until it has begun, the sizes come from a few of the pilot lane's items, and may be less.
        doubt = 2 * np.sqrt(PILOT_EVERY / (outlook.ranks[stops] + 1)) * (not len(front.rows))
        too_deep = outlook.depths(front, stops, step) * (1 + doubt) > np.clip(end, front.depth, 1)
        # Where the whole top of the pool can be had, it is taken from the top down.
        narrowest = np.count_nonzero(too_deep) if end < 1 or front.depth == 1 else 0
        widest = np.count_nonzero(outlook.depths(front, stops, labels) >= front.depth) - 1
        return int(stops[max(min(max(base, narrowest), widest), 0)])

    def _base(self, stops: Ints, floor: float, least: float) -> int:
        """The place among `stops` where a sample is likeliest to pass."""
        ranks, margins = self._outlook.ranks[stops], self._outlook.precision[:, stops] - floor
        first = np.searchsorted(ranks[:-1], least * np.median(self._shoulders(floor)))
        return int(first + (np.median(margins, axis=0) * ranks**_ROOM)[first:].argmax())


def _horizon(floor: float | None, risk: float, trials: float, least: float = 1.3) -> int:
    """The expected trials or `least` shortest runs, in steps of 9% so audits share allowances."""
    trials = 1 if floor is None else max(trials, least * shortest_run(floor, risk))
    return round(2 ** (round(8 * float(np.log2(trials))) / 8))


FOR_PILOT, FOR_PRECISION, FOR_RECALL, FOR_ESTIMATES = "pilot", "precision", "recall", "estimates"

_PATIENCE = 0.4
"""The part of the budget to spend before believing that the rest cannot decide anything."""
_FOR_ALARMS = 0.25
"""The least part of the labels for estimates that goes to the items at and above the threshold."""
_BY_SIZE = 0.15
"""For the modelled interval, a band under the threshold gets labels by this power of its size."""
_MOST_EVEN = 0.9
"""The most of the labels under the threshold that is spread for the cautious interval."""
_UNSEEN = 6
"""That spread takes any stratum to hide so many positives for each budget's worth of items."""
_LEAN = 0.6
"""The quantile of a stratum's plausible variances that its weight uses. These five were chosen
together on the tuning pools of `benchmarks.audit_recall`."""
_FOR_HEURISTICS, _FOR_A_TIER = 0.4, 0.015
"""The least part of the labels for all heuristics, each of which gets a recall of its own; and for
a tier of a second model on one side of the threshold. Judgements."""


def part_for_tests(design: AuditDesign) -> float:
    """The part of the labels after the pilot that goes to the tests; the rest is for estimates."""
    if design.only_precision:
        return 1.0
    if not design.searching:
        return 0.8
    return 0.97 if design.recall is None else 0.94


def is_finished(findings: Findings, left: int, budget: int) -> bool:
    """Whether the labels `left` in the budget are better not asked for."""
    if findings.design.goal is None or findings.plan is None:
        return False
    if findings.chance(left * part_for_tests(findings.design)) >= SLIM:
        return False
    return budget - left >= _PATIENCE * budget or findings.verdict is not Verdict.UNDECIDED


class Steering:
    """Draws one batch after the pilot's. `reasons` counts the draws so far by why they were made.

    `_above` marks the bands at or above the threshold, or above where it is likely to be.
    """

    def __init__(
        self, findings: Findings, sampler: Sampler, reasons: Counter[str], left: int
    ) -> None:
        self._findings, self._sampler, self._reasons = findings, sampler, reasons
        design, strata = self._design, self._strata = findings.design, findings.sample.strata
        self._course = design.goal and findings.course(left * part_for_tests(design))
        last = self._course.target if self._course else 0
        if design.threshold is not None:
            last = strata.bands.ending_at(design.threshold)
        elif design.precision is None and design.recall is not None:
            found = np.cumsum((findings.rates.likeliest * findings.sample.sizes).sum(axis=(0, 1)))
            last = int(np.searchsorted(found, design.recall * found[-1]))
        self._budget = reasons.total() + left
        self._above = np.arange(len(strata.bands)) <= last

    def draw(self, number: int, leg: int | None) -> Iterator[tuple[str, Ints]]:
        """Up to `number` positions, with the reason for each lot. `leg` is the plan's last band."""
        if self._design.only_precision:
            yield FOR_PRECISION, self._down_to(0, number)
            return
        lots = self._for_tests(self._course, number, leg) if self._course else []
        drawn = [(reason, self._down_to(band, count)) for reason, band, count in lots]
        yield from drawn
        # Where a leg runs out of items, the next one can use its labels.
        taken = sum(len(positions) for _, positions in drawn)
        number -= sum(count for *_, count in lots) if taken and leg is not None else taken
        # While legs can still go either way, nothing else may draw from their lane.
        yield FOR_ESTIMATES, self._for_estimates(number, spare_main=bool(taken) and leg is not None)

    def _for_tests(
        self, course: Course, number: int, leg: int | None
    ) -> list[tuple[str, int, int]]:
        """The reason, lowest band and count of each plain random sample to go on with."""
        design, reasons = self._design, self._reasons
        for_recall = course.for_recall
        if course.chance < SLIM:
            # Only `not_met` is left to show, and where that turns on recall it needs estimates.
            with_recall = design.searching and design.recall is not None
            if with_recall or design.precision is None or self._findings.shown.precise is not None:
                return []
            for_recall = 0
        owed = (1 - part_for_tests(design)) * (reasons.total() - reasons[FOR_PILOT] + number)
        number -= min(max(int(owed) - reasons[FOR_ESTIMATES], 0), number)
        recalls = _part_of(for_recall, reasons.total(), number)
        targets = [course.target if leg is None else leg]
        if design.searching and self._findings.plan is None:
            # Before the pilot is in, the threshold may lie far from where the scores suggest.
            sample, floor = self._findings.sample, design.precision or 0.5
            sizes = sample.sizes.sum(axis=0)
            ranks, found = np.cumsum([sizes, sizes * self._findings.rates.likeliest], axis=2).sum(
                axis=1
            )
            shoulder = max(ranks[(found - floor**_SHOULDER * ranks).argmax()], 200)
            parts = np.array([0.3] if sample.labelled.any() else [0.15, 0.4, 1])
            targets = np.searchsorted(ranks[:-1], shoulder * parts).tolist()
        counts = [(number - recalls + turn) // len(targets) for turn in range(len(targets))]
        return [
            *((FOR_PRECISION, *lot) for lot in zip(targets, counts, strict=True)),
            (FOR_RECALL, self._strata.bands.ending_at(design.lowest), recalls),
        ]

    def _for_estimates(self, number: int, *, spare_main: bool) -> Ints:
        """Some labels go to the alarms, and most to the search for what the model misses."""
        sizes, above, sampler = self._findings.sample.sizes, self._above, self._sampler
        rates = self._findings.rates
        # Leaning toward even odds keeps a lucky run of labels from starving a stratum.
        spread = np.sort(rates.draws * (1 - rates.draws), axis=0)[int(_LEAN * DRAWS)] + 1e-12
        alarms = _shares(sizes * np.sqrt(spread) * above) + _shares(sizes * above * 1.0)
        # Where alarms are common, they still get more labels than a plain sample would give them.
        part = np.clip(1.5 * _shares(sizes)[..., above].sum(), _FOR_ALARMS, 0.5)
        weights = self._guarded(part * alarms / 2 + (1 - part) * self._tail(spread))
        weights[MAIN] *= not spare_main
        return sampler.take(apportion(weights.ravel(), sampler.drawn, sampler.left, number))

    def _tail(self, spread: Floats) -> Floats:
        """Each stratum's share of the labels under the threshold, given its labels' variance.

        The cautious interval wants Neyman allocation, with a floor under each rate for positives
        unseen. The modelled one wants labels at every scale of rank. Where an even sample would
        meet hardly any positive, the cautious one is wide whatever is done, so the other is served.
        """
        sizes, labels = self._findings.sample.sizes * ~self._above * 1.0, self._budget
        neyman = sizes * np.sqrt(spread)
        bands = sizes.sum(axis=(0, 1)) ** _BY_SIZE
        by_scale = _shares(ratio(neyman, neyman.sum(axis=(0, 1))) * bands)
        even = _shares(sizes * np.sqrt(spread + _UNSEEN / labels))
        met = labels * np.sum(self._findings.rates.likeliest * _shares(self._findings.sample.sizes))
        part = _MOST_EVEN * met**2 / (met**2 + 2)
        return np.asarray(part * even + (1 - part) * by_scale)

    def _guarded(self, weights: Floats) -> Floats:
        """The weights, with few for the scores assumed empty and enough for every slice."""
        strata, above = self._strata, self._above
        if not self._findings.shown.refuted:
            last = strata.bands.ending_at(self._design.lowest)
            weights = _held(weights, np.arange(len(above)) > last, 0, 0.1)
        heuristics = strata.slices - 1 - strata.tiers
        for number in range(1, strata.slices):
            least = _FOR_A_TIER if number > heuristics else _FOR_HEURISTICS / 2 / heuristics
            own = np.arange(strata.slices)[:, None] == number
            for side in (above, ~above):
                weights = _held(weights, own & side, least, 1)
        return weights

    def _down_to(self, band: int, number: int) -> Ints:
        lanes, _, bands = np.indices(self._strata.shape).reshape(3, -1)
        among = (lanes == MAIN) & (bands <= band)
        return self._sampler.take(self._sampler.lowest(among, number))


def _shares(weights: Floats | Ints) -> Floats:
    return np.asarray(weights / max(float(weights.sum()), 1e-300))


def _held(weights: Floats, part: Bools, least: float, most: float) -> Floats:
    """The weights, with those in `part` scaled to hold from `least` to `most` of the total."""
    inside, outside = (weights * part).sum(), (weights * ~part).sum()
    if not inside or not outside:
        return weights
    share = min(max(inside / (inside + outside), least), most)
    return np.asarray(weights * np.where(part, share / inside, max(1 - share, 1e-9) / outside))


def _part_of(part: float, so_far: int, number: int) -> int:
    """A part of the next `number` draws, rounded up and down by turns so that it adds up."""
    return int(part * (so_far + number)) - int(part * so_far)
