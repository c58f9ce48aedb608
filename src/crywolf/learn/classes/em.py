"""Constrained EM: items that are free to move settle where the features and the matrix put them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from crywolf.learn.classes.mixture import Mixture, Prior, Sample, one_hot
from crywolf.learn.classes.plan import Plan
from crywolf.results.arrays import Bools, Floats, Ints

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
