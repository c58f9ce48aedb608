"""Raters and judges against the same references, as agreement beyond chance.

A rating's reference is each of the item's other raters in turn, or its gold label. Averaged over
the item's ratings, a judge's reference is then the item's shares of votes. Kappa is 1 - the mean
distance from the reference / the mean distance that the same answers would have if shuffled.
"""

from functools import cached_property

import numpy as np

from crywolf.metrics.design import totals
from crywolf.raters.coefficients import interval_alpha
from crywolf.raters.votes import Votes
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.influence import Figure


class References:
    """What each item's answers are compared with. Without `grades`, all classes are 1 apart."""

    def __init__(
        self, votes: Votes, gold: Ints | None, weights: Floats, grades: Floats | None
    ) -> None:
        self.votes, self.weight, self._grades = votes, weights / weights.sum(), grades
        self.gold = np.full(votes.items, -1) if gold is None else gold
        tally, known = votes.tally, np.flatnonzero(self.gold >= 0)
        self._vote_share = tally.votes / votes.voters[tally.item]
        voted = self.gold[tally.item] < 0
        self._item = np.append(tally.item[voted], known)
        self._label = np.append(tally.label[voted], self.gold[known])
        self._share = np.append(self._vote_share[voted], np.ones(len(known)))
        self._mass = self._share * self.weight[self._item]
        self.class_shares = totals(self._label, self._mass, votes.classes)
        units = votes.per_unit(self.weight)
        self._typical_unit = float(units @ units)

    @cached_property
    def _distance(self) -> Floats:
        """Answers by references. The last row is for no answer, which is as wrong as can be."""
        apart, grades = 1 - np.eye(self.votes.classes), self._grades
        if grades is not None:
            apart = (np.subtract.outer(grades, grades) / np.ptp(grades)) ** 2
        return np.vstack([apart, apart.max(axis=0)])

    def raters_kappa(self) -> Figure:
        votes, tally = self.votes, self.votes.tally
        from_gold = self._distance[tally.label, self.gold[tally.item]] * self._vote_share
        apart = votes.per_item(from_gold)
        if (self.gold < 0).any():
            graded = None if self._grades is None else interval_alpha(votes, self._grades)
            apart = np.where(self.gold < 0, (graded or votes).apart, apart)
        return self._kappa(apart, tally.item, tally.label, self._vote_share)

    def kappa(self, labels: Ints) -> Figure:
        """Of a judge that gives each item one of the classes, or -1 for no answer."""
        apart = totals(self._item, self._share * self._distance[labels[self._item], self._label])
        every = np.arange(len(labels))
        return self._kappa(apart, every, labels % len(self._distance), np.ones(len(labels)))

    def matches(self, labels: Ints | None) -> dict[str, Floats | Ints]:
        """Rows for `shares`: for each class in each reference, how much of it a judge matches.

        With no `labels`, how much a rater does.
        """
        votes, tally = self.votes, self.votes.tally
        if labels is None:
            gold = self.gold[tally.item]
            others = votes.seconded / tally.votes
            right = votes.per_item(self._vote_share * (tally.label == gold))
            matched = np.append(others[gold < 0], right[self.gold >= 0])
        else:
            matched = labels[self._item] == self._label
        unit = votes.unit_of(self._item)
        total = self._mass * votes.items
        return {"label": self._label, "unit": unit, "hits": matched * total, "total": total}

    def likeliest(self) -> Ints:
        """Each item's gold label or majority. A tie is drawn by lot, the same way every time."""
        lot = np.random.default_rng(0).random(len(self._item))
        order = np.lexsort((lot, self._share.round(9), self._item))
        return self._label[order[np.cumsum(np.bincount(self._item)) - 1]]

    def _kappa(self, apart: Floats, item: Ints, label: Ints, share: Floats) -> Figure:
        """Each `item` gets a `share` of each `label`, and lies `apart` from its reference."""
        said = totals(label, share * self.weight[item], len(self._distance))
        of_answer, of_reference = self._distance @ self.class_shares, said @ self._distance
        expected = float(said @ of_answer)
        observed = float(self.weight @ apart)
        ratio = observed / expected
        by_chance = totals(item, share * of_answer[label])
        by_chance += totals(self._item, self._share * of_reference[self._label])
        pull = ratio * (by_chance - 2 * expected) - (apart - observed)
        # The imagined unit is answered as far off as a wrong answer drawn by chance.
        unseen = self._typical_unit / float(1 - said[:-1] @ self.class_shares)
        return Figure(1 - ratio, self.votes.per_unit(self.weight * pull / expected), unseen)
