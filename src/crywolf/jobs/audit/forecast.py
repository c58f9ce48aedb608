"""A smooth guess at each stratum's rate of positives, and the tests' prospects under it.

The guess is Gaussian process classification with the Laplace approximation (Rasmussen and Williams,
2006). It steers, forecasts and sharpens point estimates. No `met` and no interval rests on it.
The priors and the other numbers here are judgements.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from crywolf.jobs.audit.certificate import Certificate, Front, Plan, Runs
from crywolf.jobs.audit.pool import MAIN, Bands, Sample
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.ledger import NEGATIVE, PENDING, POSITIVE, SKIPPED
from crywolf.jobs.pool import share_of_firsts
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.spending import RateTest
from crywolf.stats.stratified import ratio

DRAWS = 128
"""So many plausible sets of rates stand for the model's doubt."""

_NOISE, _BY_RANK, _BY_SCORE = 0.1, 1.0, 0.2
"""The variance of the log odds: of each stratum alone, per e-fold of rank, per unit of score."""
_ROUGH = 8.0
"""The variance per e-fold of rank for a search, which must not take a cliff for a long slope. It
was chosen on the tuning pools of `benchmarks.audit_thresholds`."""
_SLOPE = 0.2
"""The prior variance of the slope of the log odds on the score's own."""


@dataclass(frozen=True)
class Rates:
    """`likeliest` has a rate for each slice and band, and `draws` many plausible sets of them."""

    likeliest: Floats
    draws: Floats


class RateModel:
    """A Gaussian process on the log odds, over the rank and the score of each slice's bands."""

    def __init__(self, bands: Bands, sizes: Ints, *, rough: bool = False) -> None:
        self._shape = sizes.shape
        slices = len(sizes)
        counts = sizes.sum(axis=0)
        depth = np.log((np.cumsum(counts) - counts / 2 + 1) / (counts.sum() + 1))
        mean, kernel = _prior(bands.middles.astype(float), depth, _ROUGH if rough else _BY_RANK)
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


def _prior(scores: Floats, depth: Floats, roughness: float) -> tuple[Floats, Floats]:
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
    return mean, kernel + roughness * _walk(-depth) + _BY_SCORE * _walk(by_score)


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
    `for_recall` of the labels. `gain` is the recall that a search for precision expects to add.
    """

    target: int
    for_recall: float
    chance: float
    gain: float = 0


class Outlook:
    """The precision test's prospects, from the main lane's size and draws of its rate by band.

    `stops` are the bands that a sample may end with.
    """

    def __init__(self, sample: Sample, sizes: Floats, rates: Floats) -> None:
        self._sample, self._sizes, bands = sample, sizes, sample.strata.bands
        self.ranks, self.found = np.cumsum(sizes), np.cumsum(rates * sizes, axis=1)
        self.precision = self.found / np.maximum(self.ranks, 1e-9)
        self._splittable = ~bands.single_valued()
        # The edge just above a block of ties is no item's score, and would be an odd threshold.
        real = np.append(self._splittable[1:], True) & (sizes > 0)
        self.stops = np.union1d(np.flatnonzero(real), [len(sizes) - 1])

    def targets(self, floor: float, first: int) -> Ints:
        """The bands worth sampling down to: from `first` to just past the last that might pass."""
        last = np.flatnonzero((self.precision >= floor).mean(axis=0) > 0.03).max(initial=first)
        stops = self.stops[self.stops > first]
        bands = np.append(first, stops[: np.searchsorted(stops, last, side="right") + 1])
        back = np.unique(np.geomspace(1, len(bands), _MOST_TARGETS).round().astype(np.intp))
        return bands[-back[::-1]] if len(bands) > _MOST_TARGETS else bands

    def depths(self, front: Front, bands: Ints, labels: float) -> Floats:
        """How deep a sample down to each band would be after so many more labels."""
        spread = labels + front.depth * self.ranks[front.band]
        return np.asarray(spread / np.maximum(self.ranks[bands], 1e-9))

    def reach(
        self, test: RateTest, front: Front, targets: Ints, labels: float, *, walks: bool = False
    ) -> Floats:
        """By target and draw, the positives above the lowest threshold that would pass.

        The labels are taken to deepen the sample first, and then to widen it down to the target.
        A test that `walks` ends at its first failure, and has a last look where the pool runs out.
        """
        sample, bands = self._sample, np.arange(front.band, targets[-1] + 1)
        depths = np.clip(self.depths(front, targets, labels), front.depth, 1)[:, None]
        new = depths * self.ranks[bands] - front.depth * self.ranks[front.band]
        false = self.ranks[bands] - self.found[:, bands]
        states = sample.states[front.rows]
        waiting = np.count_nonzero(states == PENDING)
        unseen = np.maximum(depths[..., None] * false - front.depth * false[:, :1], 0)
        unseen += waiting * (1 - self.precision[:, front.band, None])
        misses = np.maximum(unseen + _LUCK[0] * np.sqrt(unseen * test.floor), 0)
        misses += np.count_nonzero(states != POSITIVE) - waiting
        trials = (len(states) + new)[:, None]
        groups = None if sample.groups is None else sample.groups[front.rows]
        apart = share_of_firsts(groups, trials)
        spare = slack(test, trials * apart, misses * apart, (walks & (depths == 1))[..., None])
        afforded = (new <= labels + 1e-6) & (bands <= targets[:, None])
        spare = np.where(afforded[:, None], spare, -1e9)
        spare = np.minimum.accumulate(spare, axis=2) if walks else spare
        last = len(bands) - 1 - (spare[..., ::-1] >= 0).argmax(axis=2)
        by_target, by_draw = np.indices(last.shape, sparse=True)
        after = np.minimum(last + 1, len(bands) - 1)
        over, under = spare[by_target, by_draw, last], spare[by_target, by_draw, after]
        part = over / np.maximum(over - under, 1) * self._splittable[bands[after]]
        least, most = self.found[by_draw, bands[last]], self.found[by_draw, bands[after]]
        return np.where(over >= 0, least + part * (most - least), 0)

    def found_above(self, threshold: float | None, among: Ints | slice = slice(None)) -> Floats:
        """In each draw, the positives at or above a threshold that may lie inside a band."""
        if threshold is None:
            return np.zeros(DRAWS)
        band = self._sample.strata.bands.ending_at(threshold)
        inside = self._sample.scores[among][self._sample.bands[among] == band]
        below = np.count_nonzero(inside < threshold) / max(len(inside), 1)
        found = self.found
        return np.asarray(
            found[:, band] - below * (found[:, band] - (band > 0) * found[:, band - 1])
        )


def most_promising(reach: Floats) -> int:
    """The target with the most positives to expect; of equals, the widest."""
    return len(reach) - 1 - int(reach.mean(axis=1)[::-1].argmax())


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
        answered = sample.count(sample.states != PENDING)[MAIN].sum()
        # Skips count against the test, and there will be more of them.
        self._answering = 1 - np.count_nonzero(sample.states == SKIPPED) / (answered + 30)
        self._outlook = Outlook(sample, self._sizes, self._rates * max(self._answering, 0.01))
        self._groups = None if sample.groups is None else sample.groups[sample.positive]
        self._waiting = int(sample.count(sample.states == PENDING)[MAIN].sum())

    def best(self, labels: float) -> Course:
        """The most promising way to spend so many more labels."""
        labels += self._waiting
        if self._design.precision is None:
            return self._for_recall_alone(labels)
        parts = [0.0] if self._design.recall is None else [0.0, 0.3, 0.6, 0.9]
        fronts, floor = [self._shown.front], self._design.precision
        if self._plan.starts:  # A walk goes on from what it has shown, or else from either start.
            runs, precise = Runs(self._sample), self._shown.precise
            scores = self._plan.starts if precise is None else [precise]
            fronts = [runs.front_at(self._bands.ending_at(score)) for score in scores]
        options = [self._for_precision(floor, at, labels, part) for at in fronts for part in parts]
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

    def _for_precision(
        self, floor: float, front: Front, labels: float, part: float
    ) -> tuple[float, Course]:
        outlook, design = self._outlook, self._design
        targets = outlook.targets(floor, front.band) if design.searching else np.array([front.band])
        test = RateTest(floor, design.risk, self._plan.precision_horizon)
        waiting = np.count_nonzero(self._sample.states[front.rows] == PENDING)
        unread = max(labels * (1 - part) - int(waiting), 0) / self._unknown_share(front.band)
        reach = outlook.reach(test, front, targets, unread, walks=bool(self._plan.starts))
        reach = np.maximum(reach, outlook.found_above(self._shown.precise))
        if self._design.recall is not None:
            reach = reach * (reach >= self._found_for_recall(labels * part) - 1e-9)
        before = self._outlook.found_above(self._shown.threshold)
        best = most_promising(reach)
        chance = float((reach[best] > before * (1 + _WORTH_HAVING)).mean())
        gain = float(ratio(np.maximum(reach[best] - before, 0), outlook.found[:, -1]).mean())
        return float(reach[best].mean()), Course(int(targets[best]), part, chance, gain)

    def _unknown_share(self, band: int) -> float:
        """The part of the undrawn items down to a band whose labels must be paid for."""
        sample = self._sample
        if sample.known is None:
            return 1.0
        counts = sample.sizes - sample.count(), sample.known.count() - sample.count(sample.reused)
        left, free = (float(each[MAIN, :, : band + 1].sum()) for each in counts)
        return max(1 - free / (max(left, 0) + 1), 0.05)  # A plan may only guess at the sizes.

    def _for_recall_alone(self, labels: float) -> Course:
        needed = self._found_for_recall(labels)
        if self._shown.threshold is None:
            return Course(0, 1.0, float(np.isfinite(needed).mean()))
        before = self._outlook.found_above(self._shown.threshold)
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
        return np.asarray(np.minimum(found, self._outlook.found_above(self._shown.recalled)))

    def _apart(self, trials: Floats | float) -> Floats:
        """How many of so many trials count, since a test must pass on one from each group."""
        return np.asarray(trials * share_of_firsts(self._groups, np.asarray(trials)))


def _clearly_under(rates: Floats, floor: float, trials: Floats | float) -> Bools:
    """Whether so many trials would show each rate to be under the floor, by a rule of thumb."""
    return np.asarray(rates < floor - 2.2 * np.sqrt(floor * (1 - floor) / np.maximum(trials, 1e-9)))
