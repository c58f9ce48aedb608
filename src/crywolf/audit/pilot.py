"""The pilot: a first look that plans the test. Nothing here sees the main lane."""

import numpy as np

from crywolf.audit.boundary import RateTest, shortest_run
from crywolf.audit.certificate import Plan
from crywolf.audit.forecast import Outlook, band_rates, slack
from crywolf.audit.question import Question
from crywolf.audit.rates import RateModel
from crywolf.audit.sample import Sample
from crywolf.audit.strata import PILOT, PILOT_EVERY
from crywolf.results.arrays import Floats, Ints

_FALLBACK = 0.1
"""The portion of the risk for a second start, in case the main one is badly placed."""
_AS_GOOD = 0.95
_USEFUL = 0.8
"""The part of the test's labels that is expected to lie above the threshold found."""


def pilot_size(budget: int, available: int) -> int:
    """How many labels go to the pilot."""
    return min(max(16, min(budget // 4, round(5 * budget**0.5))), available)


def plan_without_pilot(question: Question, threshold: float, labels: float) -> Plan:
    """The plan for a fixed threshold with a floor on precision alone."""
    horizon = _horizon(question.precision, question.risk, labels)
    return Plan(starts=(threshold,), portions=(1.0,), precision_horizon=horizon)


class Pilot:
    """What the pilot lane's labels say."""

    def __init__(self, sample: Sample, question: Question, model: RateModel) -> None:
        self._question, self._bands = question, sample.strata.bands
        self._sizes = sample.sizes[PILOT]
        positives, labels = (sample.count(x)[PILOT] for x in (sample.positive, sample.labelled))
        self._rates = model.fit(positives, labels)
        self._positives, self._labels = positives.sum(axis=0), labels.sum(axis=0)
        self._main_sizes = self._sizes.sum(axis=0) * (PILOT_EVERY - 1.0)
        none = np.zeros(len(self._bands))
        self._outlook = Outlook(self._main_sizes, band_rates(self._rates, self._sizes), none, none)

    def weights(self) -> Floats:
        """Where the pilot should look next, by slice and band."""
        ranks = np.cumsum(self._main_sizes)
        at_every_scale = self._sizes / (ranks + 100)
        at_every_scale /= at_every_scale.sum()
        if self._question.precision is None or not self._question.searching:
            spread = self._sizes * np.sqrt(self._rates.draws.mean(axis=0))
            return np.asarray(0.3 * at_every_scale + 0.7 * spread / spread.sum())
        keeps_floor = self._outlook.precision >= self._question.precision
        ends = 1.3 * np.maximum((keeps_floor * ranks).max(axis=1, keepdims=True), 200)
        near = self._sizes * ((ranks - self._main_sizes < ends) / np.maximum(ends, ranks)).mean(0)
        return np.asarray(0.3 * at_every_scale + 0.7 * near / near.sum())

    def plan(self, labels: float) -> Plan:
        """The plan for tests that will get so many labels."""
        question = self._question
        if question.precision is not None and question.recall is not None:
            labels /= 2
        last = self._bands.ending_at(question.lowest)
        rate = np.median(self._outlook.found[:, last]) / max(self._main_sizes[: last + 1].sum(), 1)
        horizon = _horizon(question.precision, question.risk, labels * _USEFUL)
        starts = self._starts(horizon, labels)
        return Plan(
            starts=tuple(starts),
            portions=tuple(starts.values()),
            precision_horizon=horizon,
            recall_horizon=_horizon(question.recall, question.risk, labels * rate * _USEFUL),
        )

    def _starts(self, horizon: int, labels: float) -> dict[float, float]:
        """The descending edges to walk down from, each with its portion of the risk."""
        floor, edges = self._question.precision, self._bands.edges
        if floor is None:
            return {}
        if self._question.threshold is not None:
            return {float(edges[self._bands.ending_at(self._question.threshold)]): 1.0}
        ranks = np.cumsum(self._main_sizes)
        enough = ranks >= min(shortest_run(floor, self._question.risk), ranks[-1] / 2)
        # The edge just above a block of ties is no item's score, and would be an odd threshold.
        real = np.isfinite(edges) & ~np.append(self._bands.single_valued()[1:], False)
        options = np.flatnonzero(enough & real & (self._main_sizes > 0))
        if not len(options):
            return {}
        targets = self._outlook.targets(floor, int(options[0]))
        options = options[options <= targets[-1]]
        worth = self._worth(RateTest(floor, self._question.risk, horizon), options, targets, labels)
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
        return float(min(0.8 * kept.max(initial=0), 3 * shortest_run(floor, self._question.risk)))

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
