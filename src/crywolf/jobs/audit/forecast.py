"""A smooth guess at each stratum's rate of positives, and the tests' prospects under it.

The guess is Gaussian process classification with the Laplace approximation (Rasmussen and Williams,
2006). It steers, forecasts and sharpens point estimates. No `met` and no interval rests on it.
The priors and the other numbers here are judgements.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from crywolf.jobs.audit.certificate import Certificate, Plan, Runs
from crywolf.jobs.audit.pool import MAIN, Bands, Sample
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.ledger import NEGATIVE, PENDING, SKIPPED
from crywolf.jobs.pool import share_of_firsts
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.spending import RateTest

DRAWS = 128
"""So many plausible sets of rates stand for the model's doubt."""

_NOISE, _BY_RANK, _BY_SCORE = 0.1, 1.0, 0.2
"""The variance of the log odds: of each stratum alone, per e-fold of rank, per unit of score."""
_SLOPE = 0.2
"""The prior variance of the slope of the log odds on the score's own."""


@dataclass(frozen=True)
class Rates:
    """`likeliest` has a rate for each slice and band, and `draws` many plausible sets of them."""

    likeliest: Floats
    draws: Floats


class RateModel:
    """A Gaussian process on the log odds, over the rank and the score of each slice's bands."""

    def __init__(self, bands: Bands, sizes: Ints) -> None:
        self._shape = sizes.shape
        slices = len(sizes)
        counts = sizes.sum(axis=0)
        depth = np.log((np.cumsum(counts) - counts / 2 + 1) / (counts.sum() + 1))
        mean, kernel = _prior(bands.middles.astype(float), depth)
        picked = np.arange(slices) > 0
        self._mean = (mean + 2.0 * picked[:, None]).ravel()
        own = 4.0 + 0.3 * np.outer(mean - mean[0], mean - mean[0]) + 0.3 * _walk(-depth)
        self._kernel = np.kron(np.ones((slices, slices)), kernel) + np.kron(np.diag(picked), own)
        self._kernel += _NOISE * np.eye(len(self._mean))
        normal = np.random.default_rng(0).standard_normal((2, len(self._mean), DRAWS // 2))
        normal = np.concatenate([normal, -normal], axis=2)
        self._prior_draws = np.linalg.cholesky(self._kernel) @ normal[0]
        self._noise = normal[1]

    def fit(self, positives: Ints, labels: Ints) -> Rates:
        """The Laplace approximation, given counts for each slice and band."""
        seen = np.flatnonzero(labels)
        hits, trials = positives.ravel()[seen], labels.ravel()[seen]
        to_seen = self._kernel[:, seen]
        pull, information = _mode(self._mean[seen], to_seen[seen], hits, trials)
        mode = self._mean + to_seen @ pull
        root = np.sqrt(information)[:, None]
        system = np.eye(len(seen)) + root * to_seen[seen] * root.T
        surprise = root * self._prior_draws[seen] + self._noise[seen]
        wobble = self._prior_draws - to_seen @ (root * np.linalg.solve(system, surprise))
        draws = expit(mode[:, None] + wobble).T.reshape(DRAWS, *self._shape)
        return Rates(expit(mode).reshape(self._shape), draws)


def _prior(scores: Floats, depth: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance over bands. Scores like probabilities are the first guess."""
    finite = scores[np.isfinite(scores)]
    scores = np.maximum(scores, finite.min() if len(finite) else 0)
    by_rank = -1.3 * (depth - np.log(0.015))
    if scores.min() >= 0 and scores.max() <= 1:
        by_score = logit(np.clip(scores, 1e-8, 1 - 1e-3))
        mean = by_score
    else:
        scores = scores / max(np.abs(scores).max(), 1e-300)
        by_score = 20 * (scores - scores.mean()) / max(np.ptp(scores), 1e-12)
        mean = 0.5 * (np.minimum(by_rank, 3) + by_score)
    kernel = 4 + _SLOPE * np.outer(by_score, by_score) + 0.1 * np.outer(by_rank, by_rank)
    return mean, kernel + _BY_RANK * _walk(-depth) + _BY_SCORE * _walk(by_score)


def _walk(places: Floats) -> Floats:
    """The covariance of a random walk that sets out both ways from the middle of `places`."""
    away = np.abs(places - np.median(places))
    return np.asarray((away[:, None] + away - np.abs(places[:, None] - places)) / 2)


def _mode(mean: Floats, kernel: Floats, hits: Ints, trials: Ints) -> tuple[Floats, Floats]:
    """Newton's method. The mode is `mean + kernel @ pull`; `information` is the curvature there."""

    def newton(odds: Floats) -> tuple[Floats, Floats]:
        rate = expit(odds)
        information = trials * rate * (1 - rate)
        aim = information * (odds - mean) + hits - trials * rate
        return np.linalg.solve(np.eye(len(mean)) + information[:, None] * kernel, aim), information

    def log_density(pull: Floats) -> float:
        odds = mean + kernel @ pull
        return float(hits @ odds - trials @ np.logaddexp(0, odds) - pull @ (odds - mean) / 2)

    pull, information = newton(logit((hits + 0.5) / (trials + 1)))
    height = log_density(pull)
    for _ in range(50):
        proposed, information = newton(mean + kernel @ pull)
        step = proposed - pull
        while (reached := log_density(pull + step)) < height - 1e-6:
            step = step / 2
        pull, gain, height = pull + step, reached - height, reached
        if gain < 0.005:
            break
    return pull, information


_LUCK = np.random.default_rng(1).standard_normal((2, DRAWS, 1))
"""Fixed sampling noise, so that the same labels always give the same forecast."""
_MOST_TARGETS = 14
"""A forecast tries so many depths for the sample, at most."""
_WORTH_HAVING = 0.002
"""A gain of less than this part of the positives does not count as a change."""


@dataclass(frozen=True)
class Course:
    """How to spend labels, and the chance that doing so gives `met` or a better threshold.

    The precision test gets a plain random sample down to band `target`, and the recall test gets
    `for_recall` of the labels.
    """

    target: int
    for_recall: float
    chance: float


class Outlook:
    """The precision test's prospects in a lane, from counts for each band and draws of rates."""

    def __init__(self, sizes: Floats, rates: Floats, answered: Floats, misses: Floats) -> None:
        self._sizes, self._rates, self._answered, self._misses = sizes, rates, answered, misses
        self.found = np.cumsum(rates * sizes, axis=1)
        self.precision = self.found / np.maximum(np.cumsum(sizes), 1e-9)

    def targets(self, floor: float, first: int) -> Ints:
        """The bands worth sampling down to: from `first` to just past the last that might pass."""
        hopeful = np.flatnonzero((self.precision >= floor).mean(axis=0) > 0.03)
        last = max(int(hopeful.max(initial=0)), first)
        filled = np.flatnonzero(self._sizes[last + 1 :])
        last += 1 + int(filled[0]) if len(filled) else 0
        bands = np.union1d([first], first + np.flatnonzero(self._sizes[first : last + 1]))
        back = np.unique(np.geomspace(1, len(bands), _MOST_TARGETS).round().astype(np.intp))
        return bands[-back[::-1]] if len(bands) > _MOST_TARGETS else bands

    def project(self, targets: Ints, labels: float) -> tuple[Floats, Floats, Bools]:
        """Trials, misses and completeness by target, draw and band, were `labels` spent on it."""
        width = targets[-1] + 1
        inside = np.arange(width) <= targets[:, None]
        sizes, answered = self._sizes[:width] * inside, self._answered[:width] * inside
        short = inside
        for _ in range(4):  # Bands already drawn deeper than the rest will be take no labels.
            depth = (labels + (answered * short).sum(1)) / np.maximum((sizes * short).sum(1), 1e-9)
            short = inside & (answered <= depth[:, None] * sizes + 1e-9)
        taken = np.minimum(depth, 1)[:, None] * sizes
        new = np.maximum(taken - answered, 0)[:, None]
        old = self._misses[:width] * np.minimum(taken / np.maximum(answered, 1), 1)
        rates = self._rates[:, :width]
        spread = np.sqrt(np.cumsum(new * (rates * (1 - rates)), axis=2))
        misses = np.cumsum(old[:, None] + new * (1 - rates), axis=2) + _LUCK[0] * spread
        misses = np.where(inside[:, None], np.maximum(misses, 0), 1e9)
        return np.cumsum(taken, axis=1)[:, None], misses, (depth >= 1)[:, None, None]

    def reach(self, slack: Floats, start: int, splittable: Bools) -> Floats:
        """The positives above where a walk from `start` ends. `slack` is the misses to spare."""
        slack = np.concatenate([slack[..., start:], np.full((*slack.shape[:2], 1), -1e9)], axis=2)
        steps = (slack < 0).argmax(axis=2)
        by_target, by_draw = np.indices(steps.shape, sparse=True)
        spare, lack = slack[by_target, by_draw, steps - 1], slack[by_target, by_draw, steps]
        failed = np.minimum(start + steps, len(self._sizes) - 1)
        part = np.where(steps > 0, spare, 0) / np.maximum(spare - lack, 1e-9) * splittable[failed]
        before, after = self.found[by_draw, start + steps - 1], self.found[by_draw, failed]
        return np.where(steps > 0, before + part * (after - before), 0)


def band_rates(rates: Rates, sizes: Ints) -> Floats:
    """Draws of the rate in each band, over all its slices."""
    weights = sizes + 1e-9
    return np.asarray((rates.draws * weights).sum(axis=1) / weights.sum(axis=0))


def slack(test: RateTest, trials: Floats, misses: Floats, complete: Bools | bool) -> Floats:
    """How many misses a run has to spare; half a miss makes up for treating counts as smooth."""
    return test.rough_allowance(trials, complete) + 0.5 - misses


class Prospects:
    """The prospects of an audit with a goal."""

    def __init__(
        self, sample: Sample, design: AuditDesign, plan: Plan, shown: Certificate, rates: Rates
    ) -> None:
        self._sample, self._design, self._plan, self._shown = sample, design, plan, shown
        self._bands = sample.strata.bands
        self._sizes = sample.sizes[MAIN].sum(axis=0).astype(float)
        self._rates = band_rates(rates, sample.sizes[MAIN])
        answered = sample.count(sample.states != PENDING)[MAIN].sum(axis=0)
        misses = sample.count(np.isin(sample.states, (NEGATIVE, SKIPPED)))[MAIN].sum(axis=0)
        # Skips count against the test, and there will be more of them.
        self._answering = 1 - np.count_nonzero(sample.states == SKIPPED) / (answered.sum() + 30)
        rates_of_hits = self._rates * max(self._answering, 0.01)
        self._outlook = Outlook(self._sizes, rates_of_hits, 1.0 * answered, 1.0 * misses)
        self._groups = None if sample.groups is None else sample.groups[sample.positive]
        self._waiting = int(sample.count(sample.states == PENDING)[MAIN].sum())

    def best(self, labels: float) -> Course:
        """The most promising way to spend so many more labels."""
        labels += self._waiting
        if self._design.precision is None:
            return self._for_recall_alone(labels)
        parts = [0.0] if self._design.recall is None else [0.0, 0.3, 0.6, 0.9]
        options = [self._for_precision(self._design.precision, labels, part) for part in parts]
        return max(options, key=lambda option: option[0])[1]

    def chance_of_failing(self, labels: float) -> float:
        """The chance that so many more labels show a fixed threshold to miss a floor."""
        design, sample = self._design, self._sample
        if design.threshold is None:
            return 0.0
        band = self._bands.ending_at(design.threshold)
        labels += self._waiting
        found = np.cumsum(self._rates * self._sizes, axis=1)
        alarms, failing = self._sizes[: band + 1].sum(), np.zeros(DRAWS, dtype=bool)
        seen = np.count_nonzero(sample.labelled & (sample.bands <= band))
        if design.precision is not None and seen < alarms:
            trials = min(seen + labels, alarms)
            failing |= _clearly_under(
                found[:, band] / alarms, design.precision, self._apart(trials)
            )
        if design.recall is not None:
            growth = 1 + labels / max(int(sample.labelled.sum()), 1)
            trials = np.minimum(np.count_nonzero(sample.positive) * growth / 2, found[:, -1])
            recalls = found[:, band] / np.maximum(found[:, -1], 1e-9)
            failing |= _clearly_under(recalls, design.recall, self._apart(trials))
        return float(failing.mean())

    def _for_precision(self, floor: float, labels: float, part: float) -> tuple[float, Course]:
        outlook, plan = self._outlook, self._plan
        starts = [self._bands.ending_at(start) for start in plan.starts]
        if not starts:
            return 0.0, Course(0, part, 0.0)
        searching = self._design.searching
        targets = outlook.targets(floor, starts[0]) if searching else np.array(starts)
        trials, misses, complete = outlook.project(targets, labels * (1 - part))
        apart = share_of_firsts(self._groups, trials)
        passed = self._passed_bands()[: targets[-1] + 1]

        def walk(start: int, portion: float) -> Floats:
            test = RateTest(floor, self._design.risk, plan.precision_horizon, portion)
            spare = slack(test, trials * apart, misses * apart, complete)
            spare = np.where(passed, np.maximum(spare, 0), spare)
            return outlook.reach(spare, start, ~self._bands.single_valued())

        reach = walk(starts[0], plan.portions[0])
        if len(starts) == 2 and starts[1] <= targets[-1]:
            joined = reach >= outlook.found[:, starts[1]]
            alone = np.maximum(reach, walk(starts[1], plan.portions[1]))
            reach = np.where(joined, walk(starts[1], 1.0), alone)
        now = self._found_above(self._shown.precise[-1] if len(self._shown.precise) else None)
        reach = np.maximum(reach, now)
        if self._design.recall is not None:
            reach = reach * (reach >= self._found_for_recall(labels * part) - 1e-9)
        before = self._found_above(self._shown.threshold)
        # Relative to each draw's best, or the few draws with most positives would decide alone.
        best = int((reach / np.maximum(reach.max(axis=0), 1e-9)).mean(axis=1).argmax())
        chance = float((reach[best] > before * (1 + _WORTH_HAVING)).mean())
        return float(reach[best].mean()), Course(int(targets[best]), part, chance)

    def _for_recall_alone(self, labels: float) -> Course:
        needed = self._found_for_recall(labels)
        if self._shown.threshold is None:
            return Course(0, 1.0, float(np.isfinite(needed).mean()))
        before = self._found_above(self._shown.threshold)
        return Course(0, 1.0, float((needed < before * (1 - _WORTH_HAVING)).mean()))

    def _found_for_recall(self, labels: float) -> Floats:
        """In each draw, the positives above the highest threshold that passes; infinity if none."""
        design, edges = self._design, self._bands.edges
        if design.recall is None or self._shown.refuted:
            return np.full(DRAWS, np.inf)
        last = self._bands.ending_at(design.lowest)
        run = Runs(self._sample).down_to(last)
        scores, states = run.scores, run.states
        seen = scores[(states != NEGATIVE) & (states != PENDING)]
        size = max(self._sizes[: last + 1].sum(), 1)
        new = min(labels, size - np.count_nonzero(states != PENDING))
        caught = self._outlook.found[:, : last + 1] * new / size
        skipped = (1 - self._answering) * new * (1 - np.cumsum(self._sizes[: last + 1]) / size)
        missed = caught[:, -1:] - caught + skipped
        old_misses = np.searchsorted(np.sort(seen), edges[: last + 1])
        trials = len(seen) + np.maximum(caught + _LUCK[0] * np.sqrt(caught), 0) + missed
        misses = old_misses + np.maximum(missed + _LUCK[1] * np.sqrt(missed), 0)
        test = RateTest(design.recall, design.risk, self._plan.recall_horizon)
        apart = share_of_firsts(self._groups, trials)
        passing = slack(test, trials * apart, misses * apart, len(states) + labels >= size) >= 0
        if design.threshold is not None:
            passing &= np.arange(last + 1) == self._bands.ending_at(design.threshold)
        found = np.where(passing, self._outlook.found[:, : last + 1], np.inf).min(axis=1)
        if self._shown.recalled is None:
            return np.asarray(found)
        return np.asarray(np.minimum(found, self._found_above(self._shown.recalled)))

    def _apart(self, trials: Floats | float) -> Floats:
        """How many of so many trials count, since a test must pass on one from each group."""
        return np.asarray(trials * share_of_firsts(self._groups, np.asarray(trials)))

    def _passed_bands(self) -> Bools:
        """Whether each band's edge lies on a stretch that the precision test has passed."""
        precise, edges = self._shown.precise, self._bands.edges
        passed = np.zeros(len(edges), dtype=bool)
        for start, end in zip(self._plan.starts, [*self._plan.starts[1:], -np.inf], strict=False):
            stretch = precise[(precise <= start) & (precise > end)]
            passed |= (edges <= start) & (edges >= stretch.min(initial=np.inf))
        return passed

    def _found_above(self, threshold: float | None) -> Floats:
        """In each draw, the positives at or above a threshold that may lie inside a band."""
        if threshold is None:
            return np.zeros(DRAWS)
        band = self._bands.ending_at(threshold)
        inside = self._sample.scores[self._sample.bands == band]
        below = np.count_nonzero(inside < threshold) / max(len(inside), 1)
        found = self._outlook.found
        return np.asarray(
            found[:, band] - below * (found[:, band] - (band > 0) * found[:, band - 1])
        )


def _clearly_under(rates: Floats, floor: float, trials: Floats | float) -> Bools:
    """Whether so many trials would show each rate to be under the floor, by a rule of thumb."""
    return np.asarray(rates < floor - 2.2 * np.sqrt(floor * (1 - floor) / np.maximum(trials, 1e-9)))
