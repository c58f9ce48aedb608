"""A judge's answers measured against people's: kappa, the confusion table, and any shift."""

from functools import cached_property

import numpy as np

from crywolf.metrics.design import totals
from crywolf.raters.coefficients import interval_alpha
from crywolf.raters.votes import Votes
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.influence import Figure
from crywolf.stats.intervals import Ratio


class References:
    """What each item's answers are compared with. Without `grades`, all classes are 1 apart.

    A rating's reference is each of the item's other raters in turn, or its gold label. Averaged
    over the item's ratings, a judge's reference is then the item's shares of votes. Kappa is 1 -
    the mean distance from the reference / the mean distance if the same answers were shuffled.
    """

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
        self.ordered = grades is not None or votes.classes == 2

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
        every, answers = np.arange(len(labels)), labels % len(self._distance)
        return self._kappa(self.apart(labels), every, answers, np.ones(len(labels)))

    def apart(self, labels: Ints) -> Floats:
        """How far each answer lies from its reference, from 0 to 1."""
        return totals(self._item, self._share * self._distance[labels[self._item], self._label])

    def confusion(self, labels: Ints) -> Floats:
        """The share of the items with each answer (the last row for none) and each reference."""
        rows, classes = self._distance.shape
        cells = labels[self._item] % rows * classes + self._label
        return totals(cells, self._mass, rows * classes).reshape(rows, classes)

    def rate(self, labels: Ints, label: int) -> Ratio:
        """Where the reference has this `label`, how often the judge gives it."""
        own = totals(self._item, self._mass * (self._label == label)) * self.votes.items
        per_unit = self.votes.per_unit
        return Ratio.of_units(per_unit(own * (labels == label)), per_unit(own))

    def shift(self, labels: Ints) -> Figure:
        """The answers' mean less the references', in grades, or as a share of two classes' last."""
        places = np.arange(2.0) if self._grades is None else self._grades
        gaps = places[labels] - totals(self._item, self._share * places[self._label])
        weight = self.weight * (labels >= 0) / max(self.weight[labels >= 0].sum(), 1e-300)
        mean = float(weight @ gaps)
        influence = self.votes.per_unit(weight * (gaps - mean))
        return Figure(mean, influence, self._typical_unit * float(np.ptp(places)))

    def highest_kappa(self, labels: Ints) -> float:
        """Of any judge that gives each of the ordered classes as often (Cohen, 1960).

        Such a judge pairs its answers with the references in order. It answers every item.
        """
        said = totals(labels[labels >= 0], self.weight[labels >= 0], self.votes.classes)
        ours, theirs = np.cumsum(said) / said.sum(), np.cumsum(self.class_shares)
        ends = np.union1d(ours, theirs)
        widths = np.diff(ends, prepend=0)
        answer, label = (np.searchsorted(each[:-1], ends - widths / 2) for each in (ours, theirs))
        expected = said @ self._distance[:-1] @ self.class_shares / said.sum()
        return float(1 - widths @ self._distance[answer, label] / expected)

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
