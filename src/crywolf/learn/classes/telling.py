"""How well classes can be told apart, by a model that has not seen the items it is judged on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import logsumexp

from crywolf.learn.classes.mixture import Mixture, Prior, one_hot
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import proportion

FOLDS = 5
_NEIGHBOURS = 10
_MOST_COMPARED = 1_000


@dataclass(frozen=True)
class Sample:
    """Shuffled points. `labels` are the old classes or -1; `units` are the independent groups."""

    points: Floats
    labels: Ints
    weights: Floats
    units: Ints
    binary: Bools

    @cached_property
    def folds(self) -> Ints:
        """Whole units, dealt out class by class in their shuffled order."""
        firsts = np.unique(self.units, return_index=True)[1]
        turns = np.lexsort((firsts, self.labels[firsts])).argsort()
        return np.asarray(turns[self.units] % FOLDS)

    def held_out(self, parts: Ints) -> Floats:
        """Each point's log density in each of the `parts`, as fitted to the other folds."""
        shares = one_hot(parts, int(parts.max()) + 1)
        found = np.zeros(shares.shape)
        for fold in range(FOLDS):
            judged = self.folds == fold
            seen = ~judged & (parts >= 0)
            if seen.any():
                prior = Prior.for_telling_apart(self.points[seen], parts[seen], self.binary)
                mixture = Mixture.fit(self.points[seen], shares[seen], prior, self.weights[seen])
                found[judged] = mixture.log_densities(mixture.distances(self.points[judged]))
        return found

    def size(self, among: Bools) -> int:
        """The number of independent units `among` some of the sample."""
        return len(np.unique(self.units[among]))

    def accuracy(self, right: Bools, among: Bools, confidence: float) -> Estimate:
        """The share of items that are `right`, `among` some of the sample."""
        totals = np.bincount(self.units[among], self.weights[among])
        reason = "too few items have a label"
        if self.size(among) < FOLDS:
            return Estimate.undefined(reason)
        # Halved, because the folds' models share items, so that their errors go together.
        worth = totals.sum() ** 2 / np.square(totals).sum() / 2
        share = np.average(right[among], weights=self.weights[among])
        return proportion(share * worth, worth, confidence, if_none=reason)

    def doubt(self, first: Bools, second: Bools) -> float:
        """The standard error of the separation of two sets that do not differ."""
        return float(np.sqrt(sum(1 / self.size(s) for s in (first, second)) / 3))

    def local_separation(self, first: Bools, second: Bools) -> float:
        """Separation by nearest neighbours, which sees shapes that a bell curve cannot."""
        rows = np.concatenate([np.flatnonzero(s)[:_MOST_COMPARED] for s in (first, second)])
        points, units, side = self.points[rows], self.units[rows], second[rows]
        distances = np.square(points).sum(axis=1) - 2 * points @ points.T
        distances[units[:, None] == units] = np.inf
        count = min(_NEIGHBOURS, len(rows) - 1)
        votes = side[np.argpartition(distances, count - 1, axis=1)[:, :count]].mean(axis=1)
        return _separation(votes[~side], votes[side])


def by_class(densities: Floats, class_of: Ints, count: int) -> Floats:
    """Log densities of parts, summed into those of their classes."""
    return np.column_stack([logsumexp(densities[:, class_of == c], axis=1) for c in range(count)])


def separations(densities: Floats, codes: Ints) -> Floats:
    """For each pair: 0 if their items are ranked no better than by chance, 1 if always rightly."""
    count = densities.shape[1]
    own = [densities[codes == code] for code in range(count)]
    found = np.zeros((count, count))
    for a, b in combinations(range(count), 2):
        found[a, b] = found[b, a] = _separation(*(own[c][:, b] - own[c][:, a] for c in (a, b)))
    return found


def _separation(low: Floats, high: Floats) -> float:
    """Twice the area under the ROC curve, less 1."""
    ordered = np.sort(low)
    below = np.searchsorted(ordered, high, "left") + np.searchsorted(ordered, high, "right")
    return max(float(below.mean()) / len(low) - 1, 0.0)
