"""From votes to a belief about each item's class: the majority, and latent class models.

Dawid and Skene (1979) fit a confusion matrix to each rater by EM. The default blends that fit with
two that have Dirichlet priors, and damps it by the design effect of an item's votes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from crywolf.metrics.design import totals
from crywolf.raters.votes import Votes, pair_codes
from crywolf.results.arrays import Floats, Ints

MOST_SLOTS = 12
"""With more classes than this, each item keeps beliefs only about those that it was voted."""
_TINY = 1e-300  # In place of zero, under a logarithm.
_TIE = 1e-9  # Beliefs this close are tied.
_HARD_SHARE = 0.15
"""The prior share of hard items."""
_PRIOR_RATINGS = 3.5
"""The ratings that each row of a shrunk matrix starts with."""
_LEAST_DOUBT = 1e-4
"""The part of its prior that the unshrunk fit leaves to every class. `benchmarks.consensus` scores
these three on real crowds."""


class Cells(ABC):
    """The cells of the raters' confusion matrices, and the classes of the items they bear on.

    `rater`, `true`, `given` and `row` (a rater and a true class) have an entry per cell.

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
        return np.asarray(self.transposed @ beliefs.T).T.ravel()

    def evidence(self, log_rates: Floats) -> Floats:
        return np.ascontiguousarray((self.matrix @ log_rates.reshape(len(self.slots), -1).T).T)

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


@dataclass(frozen=True)
class Fit:
    """`beliefs` is slots by items. `rates`, one for each cell, are Dawid and Skene's alone."""

    cells: Cells
    beliefs: Floats
    class_shares: Floats
    rates: Floats | None = None
    settled: bool = True

    def labels(self) -> tuple[Ints, Floats]:
        """Each item's likeliest class, or -1 for a tie, and the belief in it."""
        single = self.cells.slots < self.cells.votes.classes
        beliefs = self.beliefs * single
        best = beliefs.max(axis=0)
        leading = beliefs >= best - _TIE
        return np.where(leading.sum(axis=0) == 1, (leading * self.cells.slots).sum(0), -1), best


@dataclass(frozen=True)
class Settings:
    """The default method's constants. benchmarks/consensus.py checks how much they matter."""

    difficulty_weight: float = 1 / 3
    """The weight of the model in which raters err differently on easy and on hard items."""
    correlation: float = 0.2
    """How far votes on one item repeat each other: m votes count as m / (1 + (m - 1) this)."""
    vote_weight: float = 0.1
    """The weight kept on plain vote shares, in case the models have the raters wrong."""


def majority(votes: Votes, gold: Ints | None) -> Fit:
    """Each class's share of the votes."""
    cells = cells_for(votes, votes.weight, gold)
    beliefs = _pin(cells.vote_shares(), cells, gold)
    return Fit(cells, beliefs, _smoothed_shares(cells, beliefs))


def maximum_likelihood(votes: Votes, gold: Ints | None) -> Fit:
    """Maximum likelihood by EM from vote shares. Every rating counts, repeats included."""
    return _likeliest(cells_for(votes, np.ones(len(votes.item)), gold), gold, tolerance=1e-7)


def _likeliest(cells: Cells, gold: Ints | None, *, tolerance: float) -> Fit:
    """EM until the log likelihood gains less than `tolerance` for each rating."""
    votes = cells.votes
    beliefs, reached = _pin(cells.vote_shares(), cells, gold), -np.inf
    for _ in range(1000):
        counts = cells.counts(beliefs) * (cells.true < votes.classes)
        rates = counts / totals(cells.row, counts)[cells.row].clip(_TINY)
        class_shares = cells.class_totals(beliefs) / votes.items
        beliefs = cells.evidence(_log(rates))
        beliefs += _log(cells.prior(class_shares))
        likelihood = _normalise(_rule_out(beliefs, cells, gold))
        if settled := likelihood - reached < tolerance * len(votes.item):
            break
        reached = likelihood
    return Fit(cells, beliefs, class_shares, rates, settled)


def calibrated(votes: Votes, gold: Ints | None, settings: Settings | None = None) -> Fit:
    """A blend of three confusion models (shrunk, by difficulty, unshrunk) and the votes."""
    settings = settings or Settings()
    cells = cells_for(votes, votes.weight, gold)
    shares = cells.vote_shares()
    start = _pin(shares.copy(), cells, gold)
    damping = 1 + (votes.voters - 1) * settings.correlation
    beliefs = _damped(
        cells, _shrunk_fit(cells, start[None].copy(), [1.0], _PRIOR_RATINGS, gold), damping
    )
    # Left to itself, the unshrunk fit is certain of whatever a rater's few ratings never showed.
    fit = _likeliest(cells, gold, tolerance=1e-5)
    unshrunk = np.maximum(fit.beliefs, _LEAST_DOUBT * cells.prior(fit.class_shares))
    checked = votes.checked(gold)
    beliefs += (_damped(cells, unshrunk, damping) - beliefs) * checked / 2
    # Split between two kinds, each matrix has fewer ratings, so its prior is halved too.
    kinds = _easy_and_hard(start, votes.classes)
    fitted = _shrunk_fit(cells, kinds, [1 - _HARD_SHARE, _HARD_SHARE], _PRIOR_RATINGS / 2, gold)
    beliefs += settings.difficulty_weight * (_damped(cells, fitted, damping) - beliefs)
    class_shares = _smoothed_shares(cells, beliefs)
    plain = (shares * votes.voters + cells.prior(class_shares)) / (votes.voters + 1)
    beliefs += settings.vote_weight * (plain - beliefs)
    return Fit(cells, _pin(beliefs * (cells.slots >= 0), cells, gold), class_shares)


def _easy_and_hard(shares: Floats, classes: int) -> Floats:
    """Starting beliefs: the more divided an item's votes, the likelier it is to be hard."""
    hard = ((1 - (shares**2).sum(axis=0)) / (1 - 1 / max(classes, 2))).clip(0.05, 0.95)
    sharpened = shares * shares * shares
    return np.stack([sharpened / sharpened.sum(axis=0) * (1 - hard), shares * hard])


def _damped(cells: Cells, beliefs: Floats, damping: Floats) -> Floats:
    """Beliefs with each item's evidence divided by its `damping`."""
    prior = _log(cells.prior(_smoothed_shares(cells, beliefs)))
    damped = (_log(beliefs) - prior) / damping + prior
    _normalise(damped)
    return damped


def _shrunk_fit(
    cells: Cells, beliefs: Floats, kinds: list[float], strength: float, gold: Ints | None
) -> Floats:
    """EM over kinds of item by slots by items, with a confusion matrix per rater and kind."""
    checked, overall = cells.votes.checked(gold), beliefs.sum(axis=0)
    for _ in range(50):
        prior = _log(cells.prior(_smoothed_shares(cells, overall)))
        for kind, share in zip(beliefs, kinds, strict=True):
            kind *= checked
            rates = _shrunk_rates(cells, cells.counts(kind), strength)
            np.add(cells.evidence(np.log(rates)), prior + np.log(share), out=kind)
            _rule_out(kind, cells, gold)
        _normalise(beliefs.reshape(-1, beliefs.shape[-1]))
        before, overall = overall, beliefs.sum(axis=0)
        if np.abs(overall - before).sum() < 1e-3 * cells.votes.items:
            break
    return np.asarray(overall)


def _shrunk_rates(cells: Cells, counts: Floats, strength: float) -> Floats:
    """Each row of a rater's matrix starts with `strength` ratings at their overall accuracy."""
    classes, right = cells.votes.classes, cells.true == cells.given
    accuracy = (totals(cells.rater, counts * right) + 2) / (totals(cells.rater, counts) + 3)
    accuracy = accuracy[cells.rater]
    usual = np.where(right, accuracy, (1 - accuracy) / max(classes - 1, 1))
    imagined = strength * (0.9 * usual + 0.05 * (right + 1 / classes))
    rates = (counts + imagined) / (totals(cells.row, counts)[cells.row] + strength)
    return np.where(cells.true < classes, rates, usual)


def _smoothed_shares(cells: Cells, beliefs: Floats) -> Floats:
    counts = cells.class_totals(beliefs) + 1
    return np.asarray(counts / counts.sum())


def _pin(beliefs: Floats, cells: Cells, gold: Ints | None) -> Floats:
    """Make each gold item certain."""
    return beliefs if gold is None else np.where(gold >= 0, cells.slots == gold, beliefs)


def _rule_out(log_beliefs: Floats, cells: Cells, gold: Ints | None) -> Floats:
    """In place, strike out unused slots and all but the gold class of each gold item."""
    if (cells.slots < 0).any():
        log_beliefs[cells.slots < 0] = -np.inf
    if gold is not None:
        log_beliefs[(gold >= 0) & (cells.slots != gold)] = -np.inf
    return log_beliefs


def _normalise(log_beliefs: Floats) -> float:
    """In place, turn each column into probabilities. Returns the log likelihood."""
    top = log_beliefs.max(axis=0)
    log_beliefs -= top
    total = np.exp(log_beliefs, out=log_beliefs).sum(axis=0)
    log_beliefs /= total
    return float(top.sum() + np.log(total).sum())


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, _TINY))
