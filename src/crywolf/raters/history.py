"""The raters' past decisions beside the model's scores, and which of them to rate again.

A model that acts on high scores adds errors only where a rater said no, and the history counts
those disagreements for free. Fresh ratings need only say how often the raters' positive calls are
overruled, and who is right where the model disagrees.
"""

from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit, logit, pdtrc, xlogy

from crywolf.metrics.counts import Counts, count_weighted
from crywolf.metrics.design import Grouping, ranking, totals
from crywolf.results.arrays import Floats, Ints

_ON_CALLS, _ON_DISAGREEMENTS, _ON_THE_REST = 0.44, 0.52, 0.04
"""The parts of the ratings for one end. `benchmarks.study` names the sets that chose them. Saved
studies rely on these and on `_REACH`: other values need a new version of the saved form."""
_REACH, _FALL = 1.8, 3
"""Disagreements are drawn about evenly down to so many times the errors that the tolerance allows.
Beyond that, their chances fall as this power of their rank."""
_PULL, _CAUTIOUS_PULL = 0.6, 1.0
"""Guesses at how far a past decision moves the log odds of another rater's, given the score: one
for the sizes, and one for forecasts before there is a rating."""
_SUREST_RATE = 0.02
"""No score is taken to make a call surer than this. A judgement."""
_ENOUGH = 15
"""With a smaller effective sample, the working model is only partly calibrated. A judgement."""
_LINKS, _SHIFTS = np.array([[1, 0], [1, 1], [1, 3], [0.6, 0.6]]), np.linspace(-3, 3, 25)
"""How far fresh ratings may follow the history's log odds and the past decision, and how much
harsher or milder they may be. A judgement."""
_ODDS, _MOST_WEIGHED = 20, 5000
"""They ignore both if one rate for all is so many times as likely, on at most so many of them."""
_SURE, _BY_CHANCE = 0.8, 0.001
"""A leak is looked for where raters' calls are so often positive, and noted at this level."""


class History:
    """Items from the highest score down, each with a `weight`, of which `calls` is called positive.

    It is given arrays in any order, and leaves out items of no weight. `items` has their places in
    those arrays, and `ends` the last item at each threshold.
    """

    def __init__(
        self,
        scores: Floats,
        calls: Floats,
        weight: Floats | None = None,
        groups: Ints | None = None,
    ) -> None:
        weight = np.ones(len(scores)) if weight is None else weight
        self.given, kept = (scores, calls, weight, groups), np.flatnonzero(weight > 0)
        order, self.ends = ranking(scores[kept])
        self.items = items = kept[order]
        self.scores, self.calls, self.weight = scores[items], calls[items] * 1.0, weight[items]
        self.passes = np.maximum(self.weight - self.calls, 0)
        self.groups = None if groups is None else groups[items]
        self.grouping = Grouping(self.groups)

    @cached_property
    def mirrored(self) -> "History":
        """The same, for a model that finds the negatives. An item with no score stays last."""
        scores, calls, weight, groups = self.given
        return History(np.where(scores > -np.inf, -scores, scores), weight - calls, weight, groups)

    def thinned(self, most: int) -> "tuple[History, Ints]":
        """At most about so many items, spread evenly over the ranking; and their places here."""
        at = np.arange(0, len(self.items), -(-len(self.items) // most))
        groups = None if self.groups is None else self.groups[at]
        return History(self.scores[at], self.calls[at], self.weight[at], groups), at

    @cached_property
    def counts(self) -> Counts:
        """The model's curve, were the past decisions right."""
        return count_weighted(self.scores, self.calls, self.weight, self.groups)

    def summed(self, item: Ints, amount: Floats) -> Floats:
        """The sum of `amount` for each item here, where `item` has places in the given arrays."""
        return totals(item, amount, len(self.given[0]))[self.items]

    def as_given(self, values: Floats) -> Floats:
        """An array for the items here, in the given order."""
        return totals(self.items, values, len(self.given[0]))

    @cached_property
    def log_odds(self) -> Floats:
        """Of a positive call at each item's score, by isotonic regression."""
        from scipy.optimize import isotonic_regression  # It takes a fifth of a second to import.

        tie = np.cumsum(np.append(False, self.scores[1:] != self.scores[:-1]))
        weight = totals(tie, self.weight)
        rates = isotonic_regression(
            totals(tie, self.calls) / weight, weights=weight, increasing=False
        ).x
        return np.asarray(logit(_SUREST_RATE + (1 - 2 * _SUREST_RATE) * rates)[tie])

    def overruled(self, checked: Floats, wrong: Floats, chance: Floats) -> Floats:
        """A working model: the chance that each item's positive call would be overruled.

        Of the `checked` calls, each drawn with its `chance`, these were `wrong`. The history's log
        odds are shifted to fit them, and then calibrated (Deville and Särndal, 1992), so that the
        total is the one that weighting gives. No promise needs the model to be right.
        """
        from scipy.optimize import brentq

        guess, at = -self.log_odds - _CAUTIOUS_PULL, np.flatnonzero(checked)
        if not len(at):
            return np.asarray(expit(guess))
        seen, calls, odds, others = wrong[at], checked[at], guess[at], 1 / chance - 1

        def shift(odds: Floats, by: Floats | float, weight: Floats | float, prior: float) -> float:
            def excess(step: float) -> float:
                return float(
                    np.sum(weight * (calls * expit(odds + step * by) - seen)) + prior * step
                )

            if excess(-12) < 0 < excess(12):
                return float(brentq(excess, -12, 12, xtol=1e-9))
            return -12 * float(np.sign(excess(0)))

        guess = guess + shift(odds, 1, 1 / calls.mean(), 1)
        # Items that were nearly sure to be drawn say little of the total, and are hardly moved.
        by = np.minimum(others / max(np.average(others, weights=self.calls), 1e-9), 1)
        heavy = others[at] * calls
        prior = heavy.max() / 2 if heavy.sum() ** 2 < _ENOUGH * heavy @ heavy else 0
        return np.asarray(expit(guess + by * shift(guess[at], by[at], others[at], prior)))

    def is_ignored_by(self, item: Ints, call: Floats, reference: Floats) -> bool:
        """Whether the references of these calls plainly go with neither them nor the scores.

        Swapped or careless ones make the raters look so bad that any model would be safe.
        """
        some = slice(None, None, 1 + len(item) // _MOST_WEIGHED)
        odds, call, said = self.as_given(self.log_odds)[item[some]], call[some], reference[some]
        odds = _LINKS @ [odds, 2 * call - 1] + _SHIFTS[:, None, None]
        related = np.max(np.sum(log_expit(odds) - (1 - said) * odds, axis=-1))
        sums = np.array([said.sum(), len(said) - said.sum()])
        return bool(xlogy(sums, sums / max(len(said), 1)).sum() - related > np.log(_ODDS))

    def seems_learnt(self, item: Ints, call: Floats, reference: Floats) -> bool:
        """Whether positive calls with high scores are overruled more than the history allows.

        Had the model not seen them, a fresh rater would say no there about as often as a past one.
        """
        rate = (expit(self.as_given(self.log_odds)[item]) - _SUREST_RATE) / (1 - 2 * _SUREST_RATE)
        sure = call * (rate >= _SURE)
        overruled = int(sure @ (reference == 0))
        return bool(overruled and pdtrc(overruled - 1, sure @ (1 - rate) + 0.5) < _BY_CHANCE)

    def sizes(self, tolerance: float, *, dismiss: bool = False) -> Floats:
        """How much of the fresh ratings each item deserves, in the given order. They sum to 1.

        Items are to be drawn with chances in proportion. Sizes for several purposes may be added.

        >>> history = History(np.linspace(0, 1, 1000), np.arange(1000) % 10 < np.arange(1000) / 100)
        >>> sizes = history.sizes(tolerance=0.1)
        >>> bool(sizes[899] > 10 * sizes[9])  # Both were passed, and the model disagrees on one.
        True
        """
        guess = expit(-self.log_odds - _PULL)
        reach = _REACH * max(tolerance, 0.05) * float(guess @ self.calls) + 5
        above = np.cumsum(self.passes)[np.searchsorted(-self.scores, -self.scores, "right") - 1]
        parts = (
            (_ON_CALLS, self.calls * np.sqrt(guess * (1 - guess))),
            (_ON_DISAGREEMENTS, self.passes / (1 + (above / reach) ** _FALL)),
            (_ON_THE_REST * (not dismiss), self.passes),
        )
        sizes = self.as_given(np.sum([p * each / (each.sum() or 1) for p, each in parts], axis=0))
        if dismiss:
            sizes = sizes / sizes.sum() + self.mirrored.sizes(tolerance)
        return np.asarray(sizes / sizes.sum())


class Priorities:
    """Priority sampling (Duffield, Lund and Thorup, 2007): one queue that serves any budget.

    `numbers` are the items' random numbers in [0, 1). The first so many of `order` are as good as
    drawn independently, each with its `chances`.

    >>> queue = Priorities(np.array([8.0, 1, 1, 1]), np.array([0.4, 0.9, 0.1, 0.5]))
    >>> queue.order.tolist(), queue.chances(2).tolist()
    ([0, 2, 3, 1], [1.0, 0.5, 0.5, 0.5])
    """

    def __init__(self, sizes: Floats, numbers: Floats) -> None:
        self._sizes, self._waits = sizes, numbers / sizes
        self.order = np.argsort(self._waits)

    def chances(self, drawn: int) -> Floats:
        """Each item's chance to be among the first so many."""
        wait = self._waits[self.order[drawn]] if drawn < len(self.order) else np.inf
        return np.minimum(self._sizes * wait, 1)
