"""Which cells of the raters' confusion matrices bear on which classes of which items.

A cell is a rater, a true class and the label given. Only the cells that some rating touches are
held. Each item has a few slots, one for each class that it may belong to, and beliefs about items
are arrays of slots by items. A step of a fit is then a sparse product in each direction.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array

from crywolf.raters.votes import Votes, pair_codes
from crywolf.results.arrays import Floats, Ints

MOST_SLOTS = 12


class Cells(ABC):
    """`rater`, `true`, `given` and `row` (a rater and a true class) have an entry per cell.

    `slots` holds the class in each slot of each item. The code `votes.classes` stands for all the
    classes that have no slot of their own.
    """

    votes: Votes
    slots: Ints
    rater: Ints
    true: Ints
    given: Ints
    row: Ints

    @abstractmethod
    def counts(self, beliefs: Floats) -> Floats:
        """The ratings expected in each cell."""

    @abstractmethod
    def evidence(self, log_rates: Floats) -> Floats:
        """For each slot of each item, the sum of its ratings' log rates."""

    @abstractmethod
    def class_totals(self, beliefs: Floats) -> Floats:
        """The items expected in each class."""

    @abstractmethod
    def prior(self, class_shares: Floats) -> Floats:
        """Each slot's share of all items."""

    @abstractmethod
    def by_class(self, beliefs: Floats, class_shares: Floats) -> Floats:
        """Beliefs as classes by items."""

    @abstractmethod
    def vote_shares(self) -> Floats:
        """Each slot's share of its item's votes."""


def cells_for(votes: Votes, weight: Floats, gold: Ints | None) -> Cells:
    """`weight` is what each rating counts for."""
    if votes.classes <= MOST_SLOTS:
        return _EveryClass(votes, weight)
    return _LikelyClasses(votes, weight, gold)


class _EveryClass(Cells):
    """A slot for each class, so all slots share one matrix of items by (rater, label)."""

    def __init__(self, votes: Votes, weight: Floats) -> None:
        classes = votes.classes
        habit = pair_codes(votes.rater, votes.label, votes.raters, classes)
        used = np.bincount(habit) > 0
        column = (np.cumsum(used, dtype=habit.dtype) - 1)[habit]
        self.matrix = csr_array((weight, (votes.item.astype(habit.dtype), column)))
        self.transposed = self.matrix.T
        self.votes, self.slots = votes, np.arange(classes)[:, None]
        self.rater, self.given = np.divmod(np.tile(np.flatnonzero(used), classes), classes)
        self.true = np.repeat(np.arange(classes), used.sum())
        self.row = self.rater * classes + self.true

    def counts(self, beliefs: Floats) -> Floats:
        return np.concatenate([self.transposed @ slot for slot in beliefs])

    def evidence(self, log_rates: Floats) -> Floats:
        return np.stack([self.matrix @ slot for slot in log_rates.reshape(len(self.slots), -1)])

    def class_totals(self, beliefs: Floats) -> Floats:
        return np.asarray(beliefs.sum(axis=1))

    def prior(self, class_shares: Floats) -> Floats:
        return class_shares[:, None]

    def by_class(self, beliefs: Floats, class_shares: Floats) -> Floats:
        return beliefs

    def vote_shares(self) -> Floats:
        shares = np.zeros((len(self.slots), self.votes.items))
        shares[self.votes.tally.label, self.votes.tally.item] = self.votes.tally.votes
        shares /= self.votes.voters
        return shares


class _LikelyClasses(Cells):
    """Slots for an item's gold label and most voted classes, and a last one for all the rest.

    The cost then does not grow with the number of classes. An unused slot holds -1.
    """

    def __init__(self, votes: Votes, weight: Floats, gold: Ints | None) -> None:
        self.votes, classes = votes, votes.classes
        self.slots, self.shares = _leading_classes(votes, gold)
        slot, rating = np.nonzero(self.slots[:, votes.item] >= 0)
        item = votes.item[rating].astype(np.int64)
        rows = pair_codes(votes.rater[rating], self.slots[slot, item], votes.raters, classes + 1)
        rows, row = np.unique(rows, return_inverse=True)
        cells = pair_codes(row, votes.label[rating], len(rows), classes)
        cells, cell = np.unique(cells, return_inverse=True)
        self.row, self.given = np.divmod(cells, classes)
        self.rater, self.true = np.divmod(rows[self.row], classes + 1)
        shape = self.slots.size, len(cells)
        self.matrix = csr_array((weight[rating], (slot * votes.items + item, cell)), shape=shape)

    def counts(self, beliefs: Floats) -> Floats:
        return np.asarray(self.matrix.T @ beliefs.ravel())

    def evidence(self, log_rates: Floats) -> Floats:
        return np.asarray(self.matrix @ log_rates).reshape(self.slots.shape)

    def class_totals(self, beliefs: Floats) -> Floats:
        totals = np.bincount(self.slots.ravel() + 1, beliefs.ravel())
        return totals[1:-1].astype(float)

    def prior(self, class_shares: Floats) -> Floats:
        prior = np.append(class_shares, 0.0)[self.slots]
        prior[-1] = (1 - prior.sum(axis=0)).clip(0)
        return prior

    def by_class(self, beliefs: Floats, class_shares: Floats) -> Floats:
        spread = np.outer(class_shares, beliefs[-1] / self.prior(class_shares)[-1].clip(1e-12))
        slot, item = np.nonzero(self.slots[:-1] >= 0)
        spread[self.slots[slot, item], item] = beliefs[slot, item]
        return spread

    def vote_shares(self) -> Floats:
        return self.shares.copy()


def _leading_classes(votes: Votes, gold: Ints | None) -> tuple[Ints, Floats]:
    tally = votes.tally
    order = np.lexsort((-tally.votes, tally.item))
    place = np.arange(len(order)) - np.searchsorted(tally.item, tally.item)
    kept, place = order[place < MOST_SLOTS], place[place < MOST_SLOTS]
    slots = np.full((place.max() + 2 + (gold is not None), votes.items), -1)
    shares = np.zeros(slots.shape)
    slots[place, tally.item[kept]] = tally.label[kept]
    shares[place, tally.item[kept]] = tally.votes[kept]
    if gold is not None:
        slots[-2] = np.where((slots == gold).any(axis=0), -1, gold)
    slots[-1], shares[-1] = votes.classes, (votes.voters - shares.sum(axis=0)).round(9)
    return slots, shares / votes.voters
