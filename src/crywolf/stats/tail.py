"""How many positives lie under a threshold, if their rate keeps falling down the ranking.

Labels alone cannot rule out a few positives among a million low scores. This model can, because it
assumes that the log odds of a positive never rise under the threshold, and fall about as they do
for other classifiers. It is a hidden Markov model on a grid, whose state is the log odds and their
latest fall, so its posterior is drawn by backward filtering and forward sampling. Each
band's own rate is a beta variable about the state, so many labels overrule the model.

No verdict rests on it. `benchmarks.audit_recall` measures it, and names the pools that chose its
constants and those that were set aside.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, expit

from crywolf.results import Estimate
from crywolf.results.arrays import Floats, Ints
from crywolf.results.missed import WARNING, Modelled
from crywolf.stats.stratified import ratio

_DRAWS = 2000
_UNIT = 0.2
_ODDS = np.arange(-16, 6, _UNIT)
"""The grid of log odds."""
_FALLS = np.array([-8, -3, -1, 0, 1, 2, 3, 4, 6, 9, 15])
"""The units by which the log odds may fall from one knot to the next. Two knots are a doubling."""
_USUAL = np.array([0, 0, 0, 8, 13, 19, 17, 14, 14, 10, 5]) / 100
"""How common each fall is under the threshold."""
_STEADY = 0.9
"""The chance that a fall is the same as the one before."""
_ANY = np.array([2, 5, 10, 22, 18, 14, 10, 7, 6, 4, 2]) / 100
"""How common each fall is among the alarms, where nothing is assumed. A judgement."""
_STALL, _RISE = 0.15, 0.03
"""In a rival model with a blind spot, the chance at each knot that the rate stops falling for good,
and that it jumps up. Judgements."""
_DOUBTFUL = 3
"""The Bayes factor for the rival at which the labels speak against the assumption."""
_MARGINS = np.array([0.2, 0.7])
"""An interval leaves out only these parts of what its confidence allows, at the end with few misses
and at the end with many, since no pool follows the model exactly."""
_CONCENTRATION = 16
"""One over the variance of a band's log odds about its knot's."""
_SHIFTS, _ROUNDS = np.arange(-40, 41, 2), 4
"""The units by which a stratum's log odds may differ from the curve's, under a standard Cauchy
prior; and the rounds of fitting them. Judgements."""
_ALARM_KNOTS = np.array([0.15, 0.4, 0.65, 0.85])
"""Where the knots among the alarms part, as shares of their number. A judgement."""


def rank_edges(alarms: int, items: int) -> Ints:
    """The ranks at which bands for `fit_tail` should end. One is `alarms`, and the last `items`.

    >>> rank_edges(100, 1_000).tolist()
    [15, 40, 65, 85, 100, 150, 250, 450, 850, 1000]
    """
    below = alarms + _scale(alarms) * (2.0 ** np.arange(np.log2(items + 1) + 1) - 1)
    ranks = np.concatenate([alarms * _ALARM_KNOTS, below, [items]]).round().astype(np.intp)
    return np.unique(ranks[(ranks > 0) & (ranks <= items)])


def fit_tail(
    items: ArrayLike,
    labels: ArrayLike,
    positives: ArrayLike,
    *,
    above: int,
    confidence: float = 0.95,
    design_effect: float = 1,
    group_size: float = 1,
) -> Modelled:
    """Posterior medians and intervals, from counts for each band of rank, the top one first.

    The first `above` bands are the alarms. With a row of bands for each stratum, each row's curve
    is the common one, shifted. Labels must be random within a row's band, or cover it.
    `design_effect` labels of one group are worth one independent label, and new items arrive
    `group_size` at a time.

    >>> items, labels = [500, 500, 1_000, 4_000, 16_000, 78_000], [100, 60, 60, 60, 60, 60]
    >>> fit_tail(items, labels, [90, 9, 2, 0, 0, 0], above=1).recall.as_percent()
    '78.5% (58.3% to 90.1%)'
    """
    sizes, seen, hits = (np.atleast_2d(np.asarray(x, float)) for x in (items, labels, positives))
    ranks = np.cumsum(sizes.sum(axis=0))
    is_alarm = np.arange(len(ranks)) < above
    for side, where in ((~is_alarm, "below"), (is_alarm, "at or above")):
        if sizes[:, side].any() and not seen[:, side].any():
            return Modelled.undefined(f"no item {where} the threshold has a label")
    if not hits.any():
        return Modelled.undefined("no positive has been found")
    rows, bands = np.nonzero(sizes)
    size, yes, no = (x[rows, bands] / design_effect for x in (sizes, hits, seen - hits))
    rng, alarm, rates = np.random.default_rng(0), is_alarm[bands], np.empty((len(rows), _DRAWS))
    # A row that is wholly labelled may have been chosen by its labels, and speaks only for itself.
    whole = np.asarray((sizes <= seen).all(axis=1))[rows] & (sizes > seen).any()
    chain = _Chain(_knots(ranks, above)[bands[~whole]], rows[~whole], yes[~whole], no[~whole])
    rates[~whole] = chain.rates(rng)
    rates[whole] = rng.beta(yes[whole, None] + 1e-3, no[whole, None] + 1e-3, rates[whole].shape)
    mass = rng.standard_gamma(size[:, None] / max(group_size / design_effect, 1), rates.shape)
    real, lost = ((mass * rates)[side].sum(axis=0) for side in (alarm, ~alarm))
    hidden = (sizes - seen)[rows, bands][~alarm] @ rates[~alarm]
    unseen = (sizes - seen)[:, above:].sum()
    chances = np.minimum(ratio(hidden, unseen), 1)
    counts = rng.binomial(np.ceil(unseen / design_effect).astype(int), chances) * design_effect
    missed = hits[:, above:].sum() + np.minimum(counts.round(), unseen)
    few, many = _MARGINS * (1 - confidence) / 2

    def estimate(draws: Floats, under: float, over: float) -> Estimate:
        return Estimate.of(*np.quantile(draws, [0.5, under, 1 - over], method="nearest"))

    return Modelled(
        recall=estimate(ratio(real, real + lost), many, few),
        prevalence=estimate(ratio(real + lost, mass.sum(axis=0)), few, many),
        missed=estimate(missed, few, many),
        warning=WARNING if chain.evidence_of_a_blind_spot() > np.log(_DOUBTFUL) else None,
    )


def _scale(alarms: float) -> float:
    """The ranks under the threshold that make up its first doubling."""
    return max(alarms / 2, 5)


def _knots(ranks: Floats, above: int) -> Ints:
    """The knot nearest the middle of each band, given the ranks at which the bands end."""
    alarms = ranks[above - 1] if above else 0
    middles = (np.append(0, ranks[:-1]) + ranks) / 2
    doublings = np.log2(1 + np.maximum(middles[above:] - alarms, 0) / _scale(alarms))
    below = len(_ALARM_KNOTS) + 1 + (2 * doublings).astype(np.intp)
    return np.append(np.searchsorted(alarms * _ALARM_KNOTS, middles[:above]), below)


def _on_grid(places: Ints) -> Ints:
    return np.clip(places, 0, len(_ODDS) - 1)


_NEXT = _on_grid(np.arange(len(_ODDS))[:, None] - _FALLS)
"""The place on the grid after each fall from each place."""
_YES, _NO = _CONCENTRATION / expit(-_ODDS), _CONCENTRATION / expit(_ODDS)
_START = np.exp(-0.5 * (_ODDS / 3) ** 2)


class _Chain:
    """One curve of log odds through cells at these `knots`, shifted for each of their `rows`.

    The shifts are fitted by Monte Carlo EM, and then drawn afresh for each draw of the curve.
    """

    def __init__(self, knots: Ints, rows: Ints, hits: Floats, misses: Floats) -> None:
        self._knots, self._hits, self._misses = knots, hits[:, None], misses[:, None]
        self._rows = np.unique(rows, return_inverse=True)[1]
        self._logs = betaln(_YES + self._hits, _NO + self._misses) - betaln(_YES, _NO)
        self._fit(np.zeros((len(knots), 1), dtype=np.intp))
        rng = np.random.default_rng(1)
        for _ in range(_ROUNDS if self._rows.any() else 0):
            shifts = self._shifts(self._places(rng, 100), rng)
            self._fit(shifts.mean(axis=1, keepdims=True).round().astype(np.intp))

    def rates(self, rng: np.random.Generator) -> Floats:
        """Draws of each cell's rate of positives."""
        at = self._places(rng, _DRAWS)
        if self._rows.any():
            at = _on_grid(at + self._shifts(at, rng))
        return rng.beta(_YES[at] + self._hits, _NO[at] + self._misses)

    def evidence_of_a_blind_spot(self) -> float:
        """The log of the Bayes factor for a rate that may stall or rise under the threshold."""
        return self._filter(rival=True)[1] - self._evidence

    def _fit(self, shifts: Ints) -> None:
        logs = np.zeros((self._knots.max() + 1, len(_ODDS)))
        shifted = np.take_along_axis(self._logs, _on_grid(np.arange(len(_ODDS)) + shifts), axis=1)
        np.add.at(logs, self._knots, shifted)
        self._likelihoods = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
        self._ahead, self._evidence = self._filter(rival=False)

    def _places(self, rng: np.random.Generator, draws: int) -> Ints:
        """Draws of the curve's place on the grid at each cell."""
        start = _START * self._ahead[0][:, 0]
        places: list[Ints] = [rng.choice(len(_ODDS), draws, p=start / start.sum())]
        fall: Ints = np.zeros(1, np.intp)
        for knot, ahead in enumerate(self._ahead[1:], 1):
            onward = np.take_along_axis(ahead, _NEXT, axis=0)[places[-1]]
            fall = _chosen(_transitions(knot, rival=False)[fall] * onward, rng)
            places.append(_NEXT[places[-1], fall])
        return np.asarray(np.array(places)[self._knots])

    def _shifts(self, places: Ints, rng: np.random.Generator) -> Ints:
        """A draw of each cell's shift for each draw of the curve."""
        logs = np.zeros((self._rows.max() + 1, places.shape[1], len(_SHIFTS)))
        moved = _on_grid(np.arange(len(_ODDS))[:, None] + _SHIFTS)
        for cell in np.flatnonzero(self._hits + self._misses):
            logs[self._rows[cell]] += self._logs[cell, moved][places[cell]]
        chances = np.exp(logs - logs.max(axis=2, keepdims=True)) / (1 + (_SHIFTS * _UNIT) ** 2)
        return np.asarray(_SHIFTS[_chosen(chances, rng)][self._rows])

    def _filter(self, *, rival: bool) -> tuple[list[Floats], float]:
        """By knot, place and latest fall, the chance of the labels from there on; and of all."""
        ahead, later, evidence = [], np.ones(_NEXT.shape), 0.0
        for knot in reversed(range(len(self._likelihoods))):
            here = later * self._likelihoods[knot][:, None]
            evidence += np.log(here.max())
            ahead.append(here / here.max())
            later = ahead[-1][_NEXT, np.arange(len(_FALLS))] @ _transitions(knot, rival=rival).T
        return ahead[::-1], float(evidence + np.log(_START @ ahead[-1][:, 0]))


def _chosen(chances: Floats, rng: np.random.Generator) -> Ints:
    """A place along the last axis, in proportion to its chance."""
    totals = np.cumsum(chances, axis=-1)
    ends = totals[..., -1:]
    return np.asarray((totals < rng.random(ends.shape) * ends).sum(axis=-1))


def _transitions(knot: int, *, rival: bool) -> Floats:
    """The chance of each fall to this knot, by the fall before it."""
    first, same = len(_ALARM_KNOTS) + 1, np.eye(len(_FALLS))
    if knot <= first + 1:
        return np.tile(_ANY if knot <= first else _USUAL, (len(_FALLS), 1))
    chances = _STEADY * same + (1 - _STEADY) * _USUAL
    if rival:
        chances = (1 - _STALL) * chances + _STALL * (_FALLS == 0)
        chances[_FALLS <= 0] = _FALLS == 0
        chances = (1 - _RISE) * chances + _RISE * same[0]
    return np.asarray(chances)
