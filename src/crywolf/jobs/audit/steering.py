"""Which items to draw: first a pilot that plans the tests, then those that the tests need most.

Any choice here leaves the tests valid, so long as the pilot sees nothing of the main lane. The
numbers only save labels, and are judgements unless they say otherwise. `benchmarks/audit_peers.py`
measures what they achieve together.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from crywolf.jobs.audit.certificate import Plan
from crywolf.jobs.audit.findings import SLIM, Findings
from crywolf.jobs.audit.forecast import DRAWS, Course, Outlook, RateModel, band_rates, slack
from crywolf.jobs.audit.pool import MAIN, PILOT, PILOT_EVERY, Sample
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.pool import Sampler, apportion
from crywolf.results import Verdict
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.spending import RateTest, shortest_run
from crywolf.stats.stratified import ratio

_FALLBACK = 0.1
"""The portion of the risk for a second start, in case the main one is badly placed."""
_AS_GOOD = 0.95
"""A start that promises this part of the best one's recall is as good."""
_USEFUL = 0.8
"""The part of the test's labels that is expected to lie above the threshold found."""


def pilot_size(budget: int, available: int) -> int:
    """A quarter of a small budget: with a sixth, the test often started too high."""
    return min(max(16, min(budget // 4, round(5 * budget**0.5))), available)


def plan_without_pilot(design: AuditDesign, threshold: float, labels: float) -> Plan:
    """The plan for a fixed threshold with a floor on precision alone."""
    horizon = _horizon(design.precision, design.risk, labels)
    return Plan(starts=(threshold,), portions=(1.0,), precision_horizon=horizon)


class Pilot:
    """What the pilot lane's labels say."""

    def __init__(self, sample: Sample, design: AuditDesign, model: RateModel) -> None:
        self._design, self._bands = design, sample.strata.bands
        self._sizes = sample.sizes[PILOT]
        positives, labels = (sample.count(x)[PILOT] for x in (sample.positive, sample.labelled))
        self._rates = model.fit(positives, labels)
        self._positives, self._labels = positives.sum(axis=0), labels.sum(axis=0)
        self._main_sizes = self._sizes.sum(axis=0) * (PILOT_EVERY - 1.0)
        none = np.zeros(len(self._bands))
        self._outlook = Outlook(self._main_sizes, band_rates(self._rates, self._sizes), none, none)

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
        keeps_floor = self._outlook.precision >= self._design.precision
        ends = 1.3 * np.maximum((keeps_floor * ranks).max(axis=1, keepdims=True), 200)
        near = self._sizes * ((ranks - self._main_sizes < ends) / np.maximum(ends, ranks)).mean(0)
        return np.asarray(0.3 * at_every_scale + 0.7 * near / near.sum())

    def plan(self, labels: float) -> Plan:
        """The plan for tests that will get so many labels."""
        design = self._design
        if design.precision is not None and design.recall is not None:
            labels /= 2
        last = self._bands.ending_at(design.lowest)
        rate = np.median(self._outlook.found[:, last]) / max(self._main_sizes[: last + 1].sum(), 1)
        horizon = _horizon(design.precision, design.risk, labels * _USEFUL)
        starts = self._starts(horizon, labels)
        return Plan(
            starts=tuple(starts),
            portions=tuple(starts.values()),
            precision_horizon=horizon,
            recall_horizon=_horizon(design.recall, design.risk, labels * rate * _USEFUL),
        )

    def _starts(self, horizon: int, labels: float) -> dict[float, float]:
        """The descending edges to walk down from, each with its portion of the risk."""
        floor, edges = self._design.precision, self._bands.edges
        if floor is None:
            return {}
        if self._design.threshold is not None:
            return {float(edges[self._bands.ending_at(self._design.threshold)]): 1.0}
        ranks = np.cumsum(self._main_sizes)
        enough = ranks >= min(shortest_run(floor, self._design.risk), ranks[-1] / 2)
        # The edge just above a block of ties is no item's score, and would be an odd threshold.
        real = np.isfinite(edges) & ~np.append(self._bands.single_valued()[1:], False)
        options = np.flatnonzero(enough & real & (self._main_sizes > 0))
        if not len(options):
            return {}
        targets = self._outlook.targets(floor, int(options[0]))
        options = options[options <= targets[-1]]
        worth = self._worth(RateTest(floor, self._design.risk, horizon), options, targets, labels)
        # Where many starts do about equally well, the lowest is the least at the mercy of errors
        # at the very top, which the pilot may have missed.
        means = worth.mean(axis=1) * (ranks[options] >= min(self._roomy(floor), ranks[options[-1]]))
        main = np.flatnonzero(means >= _AS_GOOD * means.max())[-1]
        # The fallback is the start that does best when the main one fails.
        apart = np.abs(np.log(ranks[options] / ranks[options[main]]))
        rescue = np.maximum(worth - worth[main], 0).mean(axis=1) - 0.002 * np.abs(apart - 1)
        fallback = np.argmax(rescue - (apart < 0.4))
        if fallback == main:
            return {float(edges[options[main]]): 1.0}
        portions = sorted({main: 1 - _FALLBACK, fallback: _FALLBACK}.items())
        return {float(edges[options[option]]): portion for option, portion in portions}

    def _roomy(self, floor: float) -> float:
        """A rank with room for a miss or two, as far as the pilot's own labels keep the floor.

        A few pilot items say little about how many of the main lane's lie above them.
        """
        ranks = np.cumsum(self._main_sizes)
        kept = ranks[np.cumsum(self._positives) >= floor * np.maximum(np.cumsum(self._labels), 1)]
        return float(min(0.8 * kept.max(initial=0), 3 * shortest_run(floor, self._design.risk)))

    def _worth(self, test: RateTest, starts: Ints, targets: Ints, labels: float) -> Floats:
        """By start and draw, the part of the positives that a walk from there would reach."""
        spare = slack(test, *self._outlook.project(targets, labels))
        splittable = ~self._bands.single_valued()
        reach = np.array([self._outlook.reach(spare, s, splittable).max(axis=0) for s in starts])
        return np.asarray(reach / np.maximum(reach.max(axis=0), 1e-9))


def _horizon(floor: float | None, risk: float, trials: float) -> int:
    """The expected trials, in steps of about 9% so that audits can share their allowances."""
    if floor is None:
        return 1
    return round(2 ** (round(8 * float(np.log2(max(trials, 1.3 * shortest_run(floor, risk))))) / 8))


FOR_PILOT, FOR_PRECISION, FOR_RECALL, FOR_ESTIMATES = "pilot", "precision", "recall", "estimates"

_PATIENCE = 0.4
"""The part of the budget to spend before believing that the rest cannot decide anything."""
_FOR_ALARMS = 0.25
"""The part of the labels for estimates that goes to the items at and above the threshold."""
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
    return 0.94 if design.searching else 0.8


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

    def draw(self, number: int) -> Iterator[tuple[str, Ints]]:
        """Up to `number` positions, with the reason for each lot."""
        if self._design.only_precision:
            yield FOR_PRECISION, self._down_to(0, number)
            return
        for reason, band, count in self._for_tests(self._course, number) if self._course else ():
            positions = self._down_to(band, count)
            number -= len(positions)
            yield reason, positions
        yield FOR_ESTIMATES, self._for_estimates(number)

    def _for_tests(self, course: Course, number: int) -> list[tuple[str, int, int]]:
        """The reason, lowest band and count of each plain random sample to go on with."""
        design, reasons = self._design, self._reasons
        for_recall = course.for_recall
        if course.chance < SLIM:
            # Only `not_met` is left to show, and where that turns on recall it needs estimates.
            with_recall = design.searching and design.recall is not None
            if with_recall or design.precision is None or len(self._findings.shown.precise):
                return []
            for_recall = 0
        owed = (1 - part_for_tests(design)) * (reasons.total() - reasons[FOR_PILOT] + number)
        number -= min(max(int(owed) - reasons[FOR_ESTIMATES], 0), number)
        recalls = _part_of(for_recall, reasons.total(), number)
        targets = [course.target]
        if design.searching and not self._findings.sample.labelled.any():
            # With nothing but the scores to go by, the threshold may lie far above the target.
            ranks = np.cumsum(self._findings.sample.sizes.sum(axis=(0, 1)))
            targets = np.searchsorted(ranks, ranks[course.target] / np.array([9, 3, 1])).tolist()
        counts = [(number - recalls + turn) // len(targets) for turn in range(len(targets))]
        return [
            *((FOR_PRECISION, *lot) for lot in zip(targets, counts, strict=True)),
            (FOR_RECALL, self._strata.bands.ending_at(design.lowest), recalls),
        ]

    def _for_estimates(self, number: int) -> Ints:
        """Some labels go to the alarms, and most to the search for what the model misses."""
        sizes, above, sampler = self._findings.sample.sizes, self._above, self._sampler
        rates = self._findings.rates
        # Leaning toward even odds keeps a lucky run of labels from starving a stratum.
        spread = np.sort(rates.draws * (1 - rates.draws), axis=0)[int(_LEAN * DRAWS)] + 1e-12
        alarms = _shares(sizes * np.sqrt(spread) * above) + _shares(sizes * above * 1.0)
        weights = self._guarded(_FOR_ALARMS * alarms / 2 + (1 - _FOR_ALARMS) * self._tail(spread))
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
