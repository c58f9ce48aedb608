"""How many new classes there are, the parts that each starts from, and where the items settle.

Old classes are cut into parts where the expert invites it and the features bear it out. The parts
are merged by average linkage, under the matrix's must-link and cannot-link constraints. Constrained
EM then places the items that are free to move.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2
from scipy.special import logsumexp, softmax

from crywolf.errors import CrywolfError, option
from crywolf.learn.classes.mixture import Mixture, Prior, Sample, one_hot, separations
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import counted

_CLEAR_GAP = 3.4
"""Gaps are in standard deviations, and benchmarks/classes.py chose them.

A cut at a narrower one is arbitrary.
"""
_USUAL_GAP = 4.5
"""A clear gap, where no class stays whole to compare with."""
_OBVIOUS_GAP = 6
"""A gap that earns a second cut, however lumpy the whole classes are."""
_MOST_PARTS = 10
_MOST_COMPARED = 8


@dataclass(frozen=True)
class Cut:
    """`second` marks one part. `gap` is 0 where there are too few items to measure it."""

    second: Bools
    gap: float


class Parts:
    """`codes` gives each point's part, or -1. `origins` gives each part's old class, or -1.

    `arbitrary` holds the old classes that were cut where the features show no gap.
    """

    def __init__(self, sample: Sample, diagonal: Floats) -> None:
        self._sample, self._diagonal = sample, diagonal
        self.codes: Ints = sample.labels.copy()
        self.origins = list(range(len(diagonal)))
        self.arbitrary: set[int] = set()
        # A class that holds several would stretch the typical shape along the very gap sought.
        whole = np.where(diagonal[sample.labels] < 0, -1, sample.labels)
        self.prior = Prior.for_clusters(sample.points, whole, sample.binary)
        centres = [sample.points[sample.labels == code].mean(axis=0) for code in self.origins]
        self._cutter = Cutter(self.prior, np.array(centres))
        self._cuts: dict[int, Cut | None] = {}

    def split_invited(self) -> None:
        """Cut each class with a negative diagonal, and again while clear gaps remain."""
        for code in np.flatnonzero(self._diagonal < 0).tolist():
            wish, clear = -self._diagonal[code], self._clear_gap
            needed = 0 if wish == 1 else clear - wish * (clear - NO_GAP)
            # Nobody asked for a second cut, so its gap must beat all those inside whole classes.
            later = max(clear, min(max(self._whole_gaps, default=0), _OBVIOUS_GAP))
            while self.origins.count(code) < _MOST_PARTS and self.split_best([code], needed):
                needed = later

    def split_best(self, classes: list[int], needed: float = 0) -> bool:
        """Cut the part of these `classes` with the widest gap, if it is at least `needed`."""
        parts = [part for part, origin in enumerate(self.origins) if origin in classes]
        cuts = [(part, cut) for part in parts if (cut := self._cut(part))]
        if needed:
            cuts = [(part, cut) for part, cut in cuts if self._is_worth(part, cut, needed)]
        if not cuts:
            return False
        part, cut = max(cuts, key=lambda pair: pair[1].gap)
        self.codes[np.flatnonzero(self.codes == part)[cut.second]] = len(self.origins)
        self.origins.append(self.origins[part])
        del self._cuts[part]
        if cut.gap < _CLEAR_GAP:
            self.arbitrary.add(self.origins[part])
        return True

    def gather_strangers(self) -> None:
        """Give a part to the unlabelled items that are unlike every class, if they are many."""
        known = self._sample.labels >= 0
        if known.all():
            return
        fit = logsumexp(self._sample.held_out(self.codes), axis=1)
        strangers = ~known & (fit < np.quantile(fit[known], 0.01))
        by_chance = (0.01 + 5 / known.sum()) * (~known).sum()
        if strangers.sum() > 2 * by_chance + 10:
            self.codes[strangers] = len(self.origins)
            self.origins.append(-1)

    def _is_worth(self, part: int, cut: Cut, needed: float) -> bool:
        """A knot of near-copies has a wide gap around it, and is still no class."""
        size = np.count_nonzero(self._sample.labels == self.origins[part])
        return cut.gap >= needed and np.bincount(cut.second).min() >= SMALLEST_SHARE * size

    def _cut(self, part: int) -> Cut | None:
        if part not in self._cuts:
            self._cuts[part] = self._cutter.cut(self._sample.points[self.codes == part])
        return self._cuts[part]

    @cached_property
    def _whole_gaps(self) -> list[float]:
        whole = np.flatnonzero(self._diagonal >= 0)[:_MOST_COMPARED].tolist()
        return [cut.gap for code in whole if (cut := self._cut(code))]

    @property
    def _clear_gap(self) -> float:
        """Real classes are lumpy, so a gap must be wider than most inside the whole classes."""
        gaps = self._whole_gaps
        return max(_CLEAR_GAP, 1.15 * float(np.quantile(gaps, 0.75))) if gaps else _USUAL_GAP


NO_GAP = 2.65
"""The gap between the halves of one bell curve, in their standard deviations."""
_SEARCHED = 1_500
SMALLEST_SHARE = 0.05
_FEWEST = 10


class Cutter:
    """Cuts sets of points, favouring the directions in which the known `centres` differ."""

    def __init__(self, prior: Prior, centres: Floats) -> None:
        self._prior = prior
        variances, axes = np.linalg.eigh(prior.typical)
        rounded = axes / np.sqrt(variances)
        self._views = [rounded, np.eye(len(axes))]
        offsets = (centres - centres.mean(axis=0)) @ rounded
        if offsets.any():
            spreads, axes = np.linalg.eigh(offsets.T @ offsets)
            self._views.append(rounded @ axes * np.sqrt(spreads / spreads.max() + 0.2))

    def cut(self, points: Floats) -> Cut | None:
        """The likeliest of several fits to shuffled `points`; None if they are all the same."""
        some = points[:_SEARCHED]
        if not np.ptp(some, axis=0).any():
            return None
        fits = [self._fit(some, _two_means(some @ view)) for view in self._views]
        mixture = max(fits, key=lambda fit: fit[0])[1]
        second = mixture.log_densities(mixture.distances(points)).argmax(axis=1) == 1
        if _is_lopsided(second):  # One bell curve fits as well: the parts have run together.
            second = _two_means(points @ self._views[-1])
        return Cut(second, self._gap(points, second))

    def _fit(self, points: Floats, start: Bools) -> tuple[tuple[bool, float], Mixture]:
        shares, distances = one_hot(start.astype(int), 2), None
        for _ in range(12):
            mixture = Mixture.fit(points, shares, self._prior, distances=distances)
            distances = mixture.distances(points)
            densities = mixture.log_densities(distances)
            shares = softmax(densities, axis=1)
        even = not _is_lopsided(shares[:, 1] > 0.5)
        return (even, logsumexp(densities, axis=1).sum()), mixture

    def _gap(self, points: Floats, second: Bools) -> float:
        """Along a line drawn from half of the points, and measured on the others."""
        gaps = []
        for drawn in (np.arange(len(points)) % 2 == half for half in (0, 1)):
            parts = points[drawn & ~second], points[drawn & second]
            if min(map(len, parts)) < _FEWEST / 2:
                return 0.0
            scatter = np.mean([np.atleast_2d(np.cov(part.T)) for part in parts], axis=0)
            covariance = self._prior.covariance(scatter, drawn.sum())
            low, high = (part.mean(axis=0) for part in parts)
            line = np.linalg.solve(covariance, high - low)
            along = (points[~drawn] - (low + high) / 2) @ line
            sides = along[along <= 0], along[along > 0]
            if min(map(len, sides)) < 2:
                return 0.0
            blur = line @ self._prior.blur @ line
            spread = np.mean([np.sqrt(side.var(ddof=1) + blur) for side in sides])
            gaps.append((sides[1].mean() - sides[0].mean()) / spread)
        return float(np.mean(gaps))


def _is_lopsided(second: Bools) -> bool:
    return not SMALLEST_SHARE <= second.mean() <= 1 - SMALLEST_SHARE


def _two_means(points: Floats) -> Bools:
    """The best of 2-means from each of the three main axes, with far points drawn in."""
    centred = points - points.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    centred /= np.maximum(lengths / (2 * lengths.mean()), 1)
    centred -= centred.mean(axis=0)
    lines = np.linalg.eigh(centred.T @ centred)[1].T[-3:]
    best, chosen = -1.0, np.arange(len(points)) % 2 == 1
    for line in lines:
        with suppress(ClusterError):  # The points do not vary along this axis.
            ends, sides = kmeans2(
                centred, np.array([-line, line]), 15, minit="matrix", missing="raise"
            )
            if (explained := sides.var() * np.square(ends[1] - ends[0]).sum()) > best:
                best, chosen = explained, sides == 1
    return np.asarray(chosen)


@dataclass(frozen=True)
class Plan:
    """`classes` gives each part's new class. `densities` are the points' held-out fit to parts."""

    parts: Parts
    classes: Ints
    densities: Floats
    informative: bool

    @property
    def count(self) -> int:
        return int(self.classes.max()) + 1


def settled(stated: Floats) -> Floats:
    """The matrix without blanks: no opinion on a pair, and a class stays whole."""
    return np.where(np.isnan(stated), np.eye(len(stated)), stated)


def planned(sample: Sample, stated: Floats, count: int | None) -> Plan:
    """Split and merge by the matrix and the features, to exactly `count` classes if it is given."""
    wishes = settled(stated)
    parts = Parts(sample, wishes.diagonal())
    if count is None:
        parts.split_invited()
    else:
        for code in np.flatnonzero(wishes.diagonal() == -1).tolist():
            parts.split_best([code])
    parts.gather_strangers()
    plan = _plan(sample, parts, wishes, None)
    if count is None:
        return plan
    invited = np.flatnonzero(stated.diagonal() < 0).tolist()
    allowed = np.flatnonzero(stated.diagonal() != 1).tolist()
    for _ in range(2 * count):  # A new part may join another class, and so add none.
        if plan.count >= count or not (parts.split_best(invited) or parts.split_best(allowed)):
            break
        plan = _plan(sample, parts, wishes, None)
    plan = plan if plan.count == count else _plan(sample, parts, wishes, count)
    if plan.count != count:
        raise _out_of_reach(plan.count, count)
    return plan


def _plan(sample: Sample, parts: Parts, wishes: Floats, count: int | None) -> Plan:
    densities = sample.held_out(parts.codes)
    apart, informative = distances(sample, parts.codes, densities)
    origins = np.array(parts.origins)
    by_part = np.pad(wishes, (0, 1))[np.ix_(origins, origins)]
    by_part[origins[:, None] == origins] = -1
    return Plan(parts, joined(by_part, apart, informative, count), densities, informative)


def _out_of_reach(reached: int, count: int) -> CrywolfError:
    wanted = counted(count, "class", "classes")
    if reached > count:
        problem = f"The -1s in the matrix keep {reached} classes apart, and you asked for {wanted}."
        fix = "Soften some of them"
    else:
        problem = f"The matrix and the features allow only {reached} of the {wanted} asked for."
        fix = "Put -1 on the diagonal of a class that may split, or soften a +1"
    return CrywolfError(problem, f"{fix}, or change {option('n_classes')}.")


ALIKE = 0.25
"""With no opinion from the expert, classes are merged if their separation is below this."""


def distances(sample: Sample, codes: Ints, densities: Floats) -> tuple[Floats, bool]:
    """Each pair of parts' separation plus its error; and whether any pair differs at all.

    The error keeps small classes from being merged for mere lack of evidence.
    """
    found = separations(densities, codes)
    doubts = np.zeros_like(found)
    members = [codes == part for part in range(len(found))]
    for a, b in np.argwhere(np.triu(found < ALIKE, 1)):
        doubts[a, b] = sample.doubt(members[a], members[b])
        found[a, b] = max(found[a, b], sample.local_separation(members[a], members[b]))
    found = np.triu(found) + np.triu(found).T
    doubts += doubts.T
    return found + doubts, bool((found - 3 * doubts >= ALIKE).any())


def joined(wishes: Floats, apart: Floats, informative: bool, count: int | None) -> Ints:
    """Each part's new class. `wishes` and `apart` are by pairs of parts, with -1 on
    the diagonal of `wishes`.

    With a `count`, merging goes on to that many classes if it can. Features that are not
    `informative` make every pair look alike, so they then merge nothing unasked.
    """
    classes = np.arange(len(wishes))
    for margin, first, second in _merges(wishes, apart, informative):
        enough = margin <= 0 if count is None else len(set(classes)) <= count and margin <= 1
        if enough:
            break
        classes[classes == second] = first
    return np.unique(classes, return_inverse=True)[1]


def _merges(wishes: Floats, apart: Floats, informative: bool) -> Iterator[tuple[float, int, int]]:
    """Every merge that no -1 forbids, best first, with its margin: above 1 for a +1.

    A merged class takes the mean of its members' distances, and of the wishes stated on them.
    """
    tallies = np.array([wishes, wishes != 0, wishes == 1, wishes == -1, apart, np.ones_like(apart)])
    while True:
        total, stated, musts, vetoes, distance, pairs = tallies
        wish = total / np.maximum(stated, 1)
        tolerated = ALIKE + wish * np.where(wish > 0, 1 - ALIKE, ALIKE)
        tolerated *= informative | (wish > 0)
        margins = np.where(musts > 0, 4, tolerated) - distance / pairs
        margins[vetoes > 0] = -np.inf
        first, second = divmod(int(margins.argmax()), len(margins))
        if vetoes[first, second]:
            return
        yield float(margins[first, second]), first, second
        tallies[:, first] += tallies[:, second]
        tallies[:, :, first] += tallies[:, :, second]
        vetoes[second] = vetoes[:, second] = 1


_HOME = 9.0
"""The log odds that an item's own label is worth, where the diagonal lets it leave."""
_PULL = 4.0
"""Log odds for each unit of a wish's arctanh. benchmarks/classes.py judges these constants."""
_CORE = 0.1
"""The share of each part, its most typical items, that never moves."""
_UNLABELLED_VOICE = 0.2
"""The most that the unlabelled items weigh together, against the labelled ones."""
_STEPS = 30


@dataclass(frozen=True)
class Fit:
    """`pulls` are log odds for each old class, then for no label, to enter each part.

    `mixture` places labelled items and `finer` the others. `shares` are the sample's memberships.
    """

    mixture: Mixture
    finer: Mixture
    pulls: Floats
    shares: Floats

    def memberships(self, points: Floats, labels: Ints) -> Floats:
        odds = self.pulls[labels]
        for rows, mixture in ((labels >= 0, self.mixture), (labels < 0, self.finer)):
            odds[rows] += mixture.log_densities(mixture.distances(points[rows]))
        return np.asarray(softmax(odds, axis=1))


def fitted(sample: Sample, plan: Plan, wishes: Floats) -> Fit:
    """Alternate between the parts' shapes, and the items' memberships under the matrix's pull."""
    points, labels, prior = sample.points, sample.labels, plan.parts.prior
    start = shares = one_hot(plan.parts.codes, len(plan.classes))
    mixture = Mixture.fit(points, shares, prior, sample.weights)
    distances = mixture.distances(points)
    home = np.arange(len(wishes))[:, None] == plan.parts.origins
    same_class = one_hot(plan.classes, plan.count) @ one_hot(plan.classes, plan.count).T
    by_label = one_hot(labels, len(wishes)).T
    claims = by_label @ softmax(mixture.log_densities(distances), axis=1)
    doors = _doors(wishes, home, same_class > 0, claims)
    cores = _cores(plan.parts.codes, distances)
    voices = _voices(plan.parts.codes < 0, sample.weights)[:, None]
    for _ in range(_STEPS):
        flows = by_label @ shares @ same_class / by_label.sum(axis=1, keepdims=True)
        pulls = _pulls(wishes, flows, home, doors)
        last, shares = shares, softmax(mixture.log_densities(distances) + pulls[labels], axis=1)
        shares[cores] = start[cores]
        if np.abs(shares - last).sum() < 1e-3 * np.count_nonzero(shares.max(axis=1) < 1) + 1e-9:
            break
        mixture = Mixture.fit(points, shares * voices, prior, sample.weights, distances)
        distances = mixture.distances(points)
    fine = Prior.for_telling_apart(points, plan.parts.codes, sample.binary)
    fit = Fit(mixture, Mixture.fit(points, shares * voices, fine, sample.weights), pulls, shares)
    unlabelled = np.setdiff1d(np.flatnonzero(labels < 0), cores)
    shares[unlabelled] = fit.memberships(points[unlabelled], labels[unlabelled])
    return fit


def _voices(unplaced: Bools, weights: Floats) -> Floats:
    """Real classes are no bell curves, so a crowd of unlabelled items would drag them astray."""
    allowed = _UNLABELLED_VOICE * weights[~unplaced].sum()
    return np.where(unplaced, allowed / max(weights[unplaced].sum(), allowed), 1)


def _pulls(wishes: Floats, flows: Floats, home: Bools, doors: Bools) -> Floats:
    """Each class is drawn to a part by its wishes on the classes that are already there."""
    strengths = _PULL * np.arctanh(wishes.clip(-0.99, 0.99))
    own = strengths.diagonal()[:, None]
    pulls = (strengths - np.diagflat(own)) @ flows + home * np.where(own < 0, 0, _HOME + own)
    return np.vstack([np.where(doors, pulls, -np.inf), np.zeros(home.shape[1])])


def _doors(wishes: Floats, home: Bools, same_class: Bools, claims: Floats) -> Bools:
    """The parts that each old class may enter. No new class admits both sides of a -1.

    A class that is to split may enter those that it is wished to merge with, and one that need
    not stay whole may enter any. The stronger claim on a part goes first.
    """
    own = wishes.diagonal()[:, None]
    others = wishes - np.diagflat(own)
    roaming = np.where(own < 0, (others > 0) @ home, own < 1)
    doors = home.copy()
    for code, part in np.argwhere(roaming)[np.argsort(-claims[roaming], kind="stable")]:
        if not doors[others[code] == -1][:, same_class[part]].any():
            doors[code, part] = True
    return doors


def _cores(codes: Ints, distances: Floats) -> Ints:
    """The most typical items of each part. They stay, so that no planned class withers away."""
    cores = []
    for part, column in enumerate(distances.T):
        rows = np.flatnonzero(codes == part)
        cores.append(rows[np.argsort(column[rows])[: 1 + int(_CORE * len(rows))]])
    return np.concatenate(cores)
