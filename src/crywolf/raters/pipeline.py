"""The pipeline: the model acts at or above a threshold, and one rater decides below it.

Its error rate is compared with today's by a non-inferiority test of two ratio estimates on the same
items, linearised over groups. Where only some of a history was rated again, that is two-phase
sampling. Thresholds are tested in fixed sequences, so many cost no more risk.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc

from crywolf.metrics.counts import Counts, count_weighted
from crywolf.metrics.design import Grouping, Work, totals
from crywolf.raters.calls import Judged
from crywolf.raters.history import History, Priorities
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.forecast import labels_needed, sample_size
from crywolf.stats.intervals import Ratio

_STARTS = {0.0: 0.7, 0.3: 0.15, 0.7: 0.15}
"""Where each sequence of tests starts, as a part of the raters' positive calls, and its part of the
risk. The later ones serve a model with errors at its top, as in `benchmarks.parity_promise`."""
_REHEARSALS, _MOST_REHEARSED = 10, 30_000
"""A forecast plays so many studies, on at most so many items. Both keep it quick."""
MOST_GROWTH = 100
"""A forecast looks no further than so many times the items."""


class Ends(NamedTuple):
    """The row at which the model acts, and the mirrored pipeline's row at which it dismisses."""

    act: int | None = None
    dismiss: int | None = None


class _Calls(NamedTuple):
    """For each item: the weight that is positive, and a rater's right and wrong positive calls."""

    positive: Floats
    right: Floats
    wrong: Floats


class Pipeline:
    """The model and the raters on the same items, against the same references.

    The `judged` calls are all those of the `history`, or else a sample, where each item had its
    `chance` to be drawn. A row is one of the history's thresholds; row None leaves all to people.

    >>> scores, calls = np.linspace(0, 1, 5000), np.arange(5000) % 10 < np.arange(5000) / 500
    >>> item, ones = np.arange(0, 5000, 7), np.ones(715)
    >>> gold = Judged(item, 0 * item, calls[item] * ones, scores[item].round(), ones, 0 * item)
    >>> pipeline = Pipeline(History(scores, calls), gold, chance=np.full(5000, 1 / 7))
    >>> ends = pipeline.safe(tolerance=0.1, risk=0.05, dismiss=True)
    >>> round(pipeline.taken(ends), 1)
    1.0
    """

    def __init__(self, history: History, judged: Judged, chance: Floats | None = None) -> None:
        self.history, self.judged, self.chance = history, judged, chance
        self._ends, self._weight, self._grouping = history.ends, history.weight, history.grouping
        self._scores, _, _, self._groups = history.given
        self._chance = np.ones(len(self._weight)) if chance is None else chance[history.items]

    @classmethod
    def of(cls, scores: Floats, judged: Judged, groups: Ints | None) -> Self:
        """On the judged items alone."""
        return cls(history_of(scores, judged, groups), judged)

    @cached_property
    def mirrored(self) -> "Pipeline":
        """The pipeline of negative calls, in which the model dismisses low scores."""
        return Pipeline(self.history.mirrored, self.judged.mirrored(), self.chance)

    @cached_property
    def weighted(self) -> Judged:
        """The judged calls, each standing for those that were not drawn."""
        judged, chance = self.judged, self.chance
        return (
            judged
            if chance is None
            else replace(judged, weight=judged.weight / chance[judged.item])
        )

    @cached_property
    def sample(self) -> "Pipeline":
        """The judged items alone, with their weights."""
        return self if self.chance is None else self.of(self._scores, self.weighted, self._groups)

    @cached_property
    def truly_wrong(self) -> float:
        return self.weighted.truly_wrong(
            self._scores, None if self.chance is None else self.history
        )

    @cached_property
    def counts(self) -> Counts:
        """The model's curve. Where a sample was judged, only its `share` has a true interval."""
        history = self.history
        return count_weighted(history.scores, self._fitted.positive, self._weight, history.groups)

    @cached_property
    def work(self) -> Work:
        """The items and the raters' calls on them, to put prices on."""
        positive, *calls = self._expanded
        return Work(positive, self._weight, self._ends, self._grouping, people=(calls[0], calls[1]))

    def acted(self, ends: Ends) -> Bools:
        return np.arange(len(self._weight)) <= (-1 if ends.act is None else self._ends[ends.act])

    def dismissed(self, ends: Ends) -> Bools:
        scores, below = self.history.scores, self.reject_below(ends)
        return (scores > -np.inf) & (scores < (-np.inf if below is None else below))

    def taken(self, ends: Ends) -> float:
        """The share of the items that the model decides."""
        return float(np.average(self.acted(ends) | self.dismissed(ends), weights=self._weight))

    def threshold(self, ends: Ends) -> float | None:
        return None if ends.act is None else self.counts.threshold(ends.act % len(self._ends))

    def reject_below(self, ends: Ends) -> float | None:
        """The threshold that keeps every score that is not dismissed."""
        return None if ends.dismiss is None else self.threshold(Ends(-2 - ends.dismiss))

    def row_at(self, threshold: float | None) -> int | None:
        return None if threshold is None else self.counts.row_at(threshold)

    def rises(self) -> tuple[Floats, Floats]:
        """Shares of the work, and at each the change in the error rate as a part of today's."""
        counts, (right, wrong) = self.counts, self.left_to_people
        rows, errors = counts.spread_rows(), counts.alarms - counts.true_alarms + wrong
        rates = errors / (counts.alarms + right + wrong) / max(self._allowed(0), 1e-9)
        return counts.alarms[rows] / counts.total, rates[rows] - 1

    def share(self, ends: Ends) -> Ratio:
        if ends.dismiss is None and ends.act is not None:
            return self.counts.share(ends.act)
        taken = self._weight * (self.acted(ends) | self.dismissed(ends))
        return Ratio.of_units(self._grouping.totals(taken), self._grouping.totals(self._weight))

    def precision(self, ends: Ends, *, people: bool = True) -> Ratio:
        """Of the positive calls, the part that is right. Without `people`, of the model's own."""
        right, calls = self._calls(ends, people)
        return self._ratio(right, calls, calls > 0)

    def recall(self, ends: Ends, *, people: bool = True) -> Ratio:
        return self._ratio(self._calls(ends, people)[0], self._expanded.positive, self._weight > 0)

    def negatives_right(self, ends: Ends) -> Ratio:
        """Of the negative calls, the part that is right."""
        right, calls = self._calls(ends, people=True)
        passes = self._weight - calls
        return self._ratio(passes - self._expanded.positive + right, passes, passes > 1e-12)

    def human_accuracy(self) -> Ratio:
        return self._ratio(self._human_agrees, self._weight, self._weight > 0)

    def model_lead(self, row: int, confidence: float) -> Estimate:
        """The model's accuracy alone minus a rater's, compared item by item."""
        positive = self._expanded.positive
        model_agrees = self.work.at(row, positive, self._weight - positive)
        return self.work.mean(model_agrees - self._human_agrees, (-1, 1), confidence)

    @cached_property
    def today(self) -> tuple[float, float]:
        """The raters' right and wrong positive calls with no model."""
        wrong = float(self._wrong[1].sum().clip(0, self.history.calls.sum()))
        return float(self.history.calls.sum()) - wrong, wrong

    @cached_property
    def left_to_people(self) -> tuple[Floats, Floats]:
        """At each row, the raters' right and wrong positive calls on the items below it."""
        right, wrong = (
            np.append(np.cumsum(part[::-1])[::-1], 0)[self._ends + 1] for part in self._fitted[1:]
        )
        return right, wrong

    def right_calls(self, rows: Ints) -> tuple[Floats, Floats, float]:
        """As `precision` counts them: the model's at each row, and the raters' under it.

        Last comes the number of positives.
        """
        found, ends = self._expanded, self._ends[rows]
        below = found.right.sum() - np.cumsum(found.right)[ends]
        return np.cumsum(found.positive)[ends], below, float(found.positive.sum())

    def equal_share_row(self) -> int:
        """The row at which the model calls about as many items positive as the raters do."""
        return int(np.argmin(np.abs(self.counts.alarms - sum(self.today))))

    def matched_row(self) -> int | None:
        """The lowest threshold at which the model's own precision reaches the raters'."""
        right, wrong = self.today
        return _last(
            _at_least(self.counts.true_alarms, self.counts.alarms, right / (right + wrong))
        )

    def limit(self, tolerance: float, *, dismiss: bool = False) -> Ends:
        """The furthest that each end can go with its error rate here within the tolerance."""
        act = _last(self._within(tolerance))
        if not dismiss:
            return Ends(act)
        return Ends(act, _last(self.mirrored._within(tolerance) & self._apart(act)))

    def safe(self, tolerance: float, risk: float, *, dismiss: bool = False) -> Ends:
        """The furthest that each end is shown to stay within the tolerance on new items.

        The tolerance is granted only on the part of today's errors that is `truly_wrong`. With
        `dismiss`, each end has half of the risk. Neither gets credit for the errors that the other
        takes away, and each pays for any strain that the other puts on its error rate.
        """
        if not dismiss:
            return Ends(_last(self._shown(tolerance * self.truly_wrong, risk)))
        sides = self, self.mirrored
        granted = [tolerance * side.truly_wrong for side in sides]
        strains = [one._strain(other, tolerance) for one, other in (sides, sides[::-1])]
        shown = [
            side._shown(own, risk / 2) & (strain <= others / 2)
            for side, own, others, strain in zip(
                sides, granted, granted[::-1], strains, strict=True
            )
        ]
        paid = [strain[each].max(initial=0) for strain, each in zip(strains, shown, strict=True)]
        for side, own, less, each in zip(sides, granted, paid[::-1], shown, strict=True):
            if less:
                each &= side._shown(own - less, risk / 2)
        return Ends(act := _last(shown[0]), _last(shown[1] & self._apart(act)))

    def items_needed(self, tolerance: float, confidence: float) -> int | None:
        """How many items like these would probably show half of the share that can be shown."""
        tested, alarms, risk = tolerance * self.truly_wrong, self.counts.alarms, 1 - confidence
        if (limit := self.limit(tested).act) is None:
            return None
        if self.chance is not None:
            half, voters = self.taken(Ends(limit)) / 2, int(np.median(self.judged.voters))
            return labels_needed(
                lambda n: float(np.mean(self.rehearsed(round(n), voters, tolerance, risk) >= half)),
                least=self.sample.counts.items,
                most=self.counts.items,
            )
        (rows, margin), items = self._margin(tested), self.counts.items
        # Evidence just like this is an even chance; it takes so many times as much to be probable.
        probably = sample_size(1, 1, risk) / sample_size(1, 0, risk, null_spread=1)

        def shows_half(size: float) -> bool:
            row = _last(self._walk(rows, margin.grown(size / items / probably), risk))
            return row is not None and alarms[row] >= alarms[limit] / 2

        return labels_needed(shows_half, least=items, most=MOST_GROWTH * items)

    def rehearsed(
        self,
        items: int,
        voters: int,
        tolerance: float,
        risk: float,
        *,
        dismiss: bool = False,
        chosen: bool = False,
    ) -> Floats:
        """The safe share in a few simulated studies of so many items, with references like these.

        They are drawn evenly, or else `chosen` as a `Study` does.
        """
        history, at = self.history.thinned(_MOST_REHEARSED)
        rng, shares, rates = np.random.default_rng(0), [], self._fitted.positive / self._weight
        sizes = history.sizes(tolerance, dismiss=dismiss) if chosen else np.ones(len(at))
        weight = self._weight[at]
        for _ in range(_REHEARSALS):
            queue = Priorities(sizes, rng.random(len(at)))
            item, said = queue.order[:items], 1.0 * (rng.random(len(at)) < rates[at])
            calls, each = self.history.calls[at][item] / weight[item], np.full(len(item), voters)
            judged = Judged(item, 0 * item, calls, said[item], weight[item], each)
            played = Pipeline(history, judged, queue.chances(items))
            shares.append(played.taken(played.safe(tolerance, risk, dismiss=dismiss)))
        return np.array(shares)

    def _seen(self, part: Floats) -> Floats:
        return self.history.summed(self.judged.item, self.judged.weight * part)

    @cached_property
    def _wrong(self) -> tuple[Floats, Floats]:
        """Each item's overruled positive calls: as far as known, and with its share of the error.

        Where only a sample was judged, a working model fills in the first, and the second adds the
        weighted residuals, as in Robins, Rotnitzky and Zhao (1994). Both have the same sum. The
        squares of the second give the variance of both phases of sampling.
        """
        seen = self._seen(self.judged.call - self.judged.right_call)
        if self.chance is None:
            return seen, seen
        checked = self._seen(self.judged.call)
        rate = self.history.overruled(checked, seen, self._chance)
        fitted, residual = rate * self.history.calls, seen - rate * checked
        return fitted + residual, fitted + residual / self._chance

    def _as_calls(self, kind: int) -> _Calls:
        history, wrong = self.history, self._wrong[kind]
        if self.chance is None:
            return _Calls(self._seen(self.judged.reference), history.calls - wrong, wrong)
        missed = history.mirrored.as_given(self.mirrored._wrong[kind])[history.items]
        return _Calls(history.calls - wrong + missed, history.calls - wrong, wrong)

    @cached_property
    def _fitted(self) -> _Calls:
        return self._as_calls(0)

    @cached_property
    def _expanded(self) -> _Calls:
        return self._fitted if self.chance is None else self._as_calls(1)

    def _calls(self, ends: Ends, people: bool) -> tuple[Floats, Floats]:
        """Each item's right positive calls, and all of them."""
        acted, left = self.acted(ends), ~self.dismissed(ends) & people
        right = np.where(acted, self._expanded.positive, self._expanded.right * left)
        return right, np.where(acted, self._weight, self.history.calls * left)

    def _within(self, tolerance: float) -> Bools:
        right, wrong = self.left_to_people
        calls = self.counts.alarms + right + wrong
        return _at_least(self.counts.true_alarms + right, calls, 1 - self._allowed(tolerance))

    def _apart(self, act: int | None) -> Bools:
        """The mirrored rows that dismiss nothing at or above this row, nor the highest score."""
        return np.arange(len(self._ends))[::-1] > (act or 0)

    def _shown(self, tolerance: float, risk: float) -> Bools:
        if not self.history.calls.any() or not self.history.passes.any():
            return np.zeros(len(self._ends), dtype=bool)
        return self._walk(*self._margin(tolerance), risk)

    def _walk(self, rows: Ints, margin: Ratio, risk: float) -> Bools:
        """Each sequence runs down until a test fails, so it can first go wrong at only one.

        None starts where it would fail even with no added error, as in Tarone's (1990) procedure.
        A long history gives room for errors at the model's top, so it needs only one sequence.
        """
        starts = _STARTS if self._chance.mean() > 0.5 else {0.0: 1.0}
        none = np.zeros(len(rows))
        flawless = replace(margin, misses=none, misses_squared=none, hits_by_misses=none)
        first, most = 0, starts[0] * risk
        if _p_values(flawless[:1])[0] > most:
            first = int((_p_values(flawless) <= most).argmax())
        alarms, risks = np.cumsum(self._weight)[self._ends[rows[:-1]]], dict[int, float]()
        for place, part in starts.items():
            start = max(int(alarms.searchsorted(place * sum(self.today))), first)
            risks[start] = risks.get(start, 0) + part * risk
        safe, p_values = np.zeros(len(rows), dtype=bool), _p_values(margin)
        for start, own in risks.items():
            safe[start:] |= np.logical_and.accumulate(p_values[start:] <= own)
        return np.repeat(np.append(safe, False), np.diff([-1, *rows.tolist(), len(self._ends) - 1]))

    @cached_property
    def _disagreements(self) -> "_Disagreements":
        passes = np.cumsum(self.history.passes)[self._ends]
        rows = np.flatnonzero(
            np.append((np.diff(passes) > 0) | (np.diff(self._unseen[1]) > 0), True)
        )
        at, judged, passes = self._ends[rows], self.judged, passes[rows]
        checked = self._seen(1 - judged.call) / self._chance
        wrong = self._seen((1 - judged.call) * (1 - judged.reference)) / self._chance
        others = np.where(self.history.passes > 0, self._weight * (1 / self._chance - 1), 0)
        imagined = np.maximum.accumulate(others)[at]
        scale = passes / np.maximum(np.cumsum(checked)[at] + imagined, 1e-300)
        added = scale * (np.cumsum(wrong)[at] + imagined)
        rate = added / np.maximum(passes, 1e-300)
        return _Disagreements(rows, passes, rate, scale, scale * imagined, checked, wrong)

    def _strain(self, other: "Pipeline", tolerance: float) -> Floats:
        """At each row, the most that acting so far raises the `other` end's error rate, as a part.

        It takes away calls of that end. That raises its rate only if they were the better ones.
        """
        found, calls = self._disagreements, max(sum(other.today), 1e-300)
        better = 1 - (1 - found.rate) / max(other._allowed(tolerance), 1e-9)
        strain = (1 + tolerance) * found.passes / calls * better.clip(0)
        return np.repeat(np.maximum.accumulate(strain), np.diff(found.rows, prepend=-1))

    def _margin(self, tolerance: float) -> tuple[Ints, Ratio]:
        """At the rows that differ: what the tolerance allows (hits), and the model costs (misses).

        With F wrong among A positive calls today, and the model adding dF wrong and dT right
        calls, the error rate is within a = (1 + tolerance) F / A exactly when
        (1 - a) dF <= tolerance F + a dT. Each group's part in both sides is linear but for `a`,
        whose own uncertainty adds the `drift` term. Rows past the last with more hits are left out.
        """
        history, found, (kept, confirmed) = self.history, self._disagreements, self._confirmed
        allowed = kept * self._allowed(tolerance)
        price = max(1 - allowed, 0.05)  # Were every error allowed, there would be no test.
        wrong, calls, errors = kept * self._wrong[1], sum(self.today), kept * self.today[1]
        hits = tolerance * errors + allowed * found.passes * (1 - found.rate)
        misses = price * found.passes * found.rate
        ahead = slice(np.flatnonzero(hits > misses).max(initial=0) + 1)
        found = _Disagreements._make([*(part[ahead] for part in found[:-2]), *found[-2:]])
        drift = wrong - errors / calls * history.calls
        pull = (1 + tolerance) * found.passes / calls
        # A group's part in dF is its part in each of these, times a number for the row.
        parts, added = [found.wrong], [found.scale]
        if self.chance is not None:
            parts, added = [*parts, found.checked], [*added, -found.scale * found.rate]
        parts, added = [*parts, history.passes], [*added, found.rate * (self.chance is not None)]
        gain = [*(-allowed * each for each in added), tolerance + 0 * pull, pull]
        gain[len(added) - 1] += allowed
        cost = [*(price * each for each in added), 0 * pull, 0 * pull]
        squares = self._products(parts, [wrong, drift], self._ends[found.rows], gain, cost)
        imagined = (found.imagined * (1 - found.rate)) ** 2
        gained, (hit, miss) = (tolerance + pull) * errors / calls, self._unseen
        return found.rows, Ratio(
            hits=hits[ahead],
            misses=misses[ahead],
            hits_squared=squares[0] + allowed**2 * imagined + (confirmed * gained) ** 2,
            misses_squared=squares[1] + price**2 * imagined,
            hits_by_misses=squares[2] - allowed * price * imagined,
            unseen_hit=allowed * hit[found.rows],
            unseen_miss=price * miss[found.rows],
        )

    @cached_property
    def _confirmed(self) -> tuple[float, float]:
        """The part of F that is kept if one more call is imagined right, and its weight."""
        if self.chance is None:
            return 1.0, 0.0
        others = np.average(self._weight * (1 / self._chance - 1), weights=self.history.calls)
        checked = float(self.weighted.call @ self.weighted.weight)
        return checked / (checked + others), float(others)

    def _products(
        self,
        running: Sequence[Floats],
        fixed: Sequence[Floats],
        at: Ints,
        one: Sequence[Floats],
        other: Sequence[Floats],
    ) -> Floats:
        """Over groups, the sums of the squares of two amounts, and of their product.

        `one` and `other` multiply a group's `running` sums down to `at`, then its `fixed` ones.
        """
        groups, sums = self.history.groups, np.zeros((3, len(at)))
        kept = np.flatnonzero(np.append(True, self.history.passes[1 : at[-1] + 1] > 0))
        grouping, at = (
            Grouping(None if groups is None else groups[kept]),
            kept.searchsorted(at, "right") - 1,
        )
        so_far = [grouping.running(each[kept]) for each in running]
        whole = list(map(self._grouping.totals, fixed))
        for a, b in combinations_with_replacement(range(len(one)), 2):
            if b < len(running):
                both = so_far[a].times(so_far[b])[at]
            elif a < len(running):
                theirs = whole[b - len(running)][kept if groups is None else groups[kept]]
                both = np.cumsum(so_far[a].step * theirs)[at]
            else:
                both = whole[a - len(running)] @ whole[b - len(running)]
            both = both * (0.5 if a == b else 1)
            for total, (x, y) in zip(sums, ((one, one), (other, other), (one, other)), strict=True):
                total += both * (x[a] * y[b] + x[b] * y[a])
        return sums

    @cached_property
    def _unseen(self) -> tuple[Floats, Floats]:
        """At each row, the weight of a real and a false alarm that the history may have missed."""
        if self.history.groups is None and np.ptp(self._weight) < 1e-9:
            return (np.full(len(self._ends), self._weight[0]),) * 2
        design = (self.counts if self.chance is None else self.history.counts).design
        assert design is not None
        alarms = design.precision[:]
        return alarms.unseen_hit, alarms.unseen_miss

    def _allowed(self, tolerance: float) -> float:
        return (1 + tolerance) * self.today[1] / max(sum(self.today), 1e-300)

    @property
    def _human_agrees(self) -> Floats:
        positive, right, wrong = self._expanded
        return right + self._weight - positive - wrong

    def _ratio(self, hits: Floats, whole: Floats, among: Bools) -> Ratio:
        """The imagined unit stands for the items, `among` these, that are least often drawn."""
        hits, whole = map(self._grouping.totals, (hits, whole))
        if self.chance is None:
            return Ratio.of_units(hits, whole)
        unseen = (self._weight / self._chance)[among].max(initial=0)
        found = Ratio.of_units(hits, whole, unseen=unseen)
        return replace(found, hits=found.hits.clip(0), misses=found.misses.clip(0))


class _Disagreements(NamedTuple):
    """The negative calls that the model would overturn, at the `rows` after which that changes.

    There are so many `passes`, and it is wrong on a `rate` of them: Hájek's estimate from each
    item's `checked` and `wrong` calls, weighted and times `scale`, and from one `imagined` wrong
    one. So the rate is 1 until some are rated again, and exact once all are.
    """

    rows: Ints
    passes: Floats
    rate: Floats
    scale: Floats
    imagined: Floats
    checked: Floats
    wrong: Floats


def history_of(scores: Floats, calls: Judged, groups: Ints | None) -> History:
    """The history that these `calls` make."""
    weight, positive = (totals(calls.item, calls.weight * x, len(scores)) for x in (1, calls.call))
    return History(scores, positive, weight, groups)


def _p_values(margin: Ratio) -> Floats:
    """Against hits that are no more than the misses, each side taken as a scaled Poisson count.

    So whichever rests on fewer items has its own skew, as in the F test of two weighted rates.
    """
    ahead, p_values = margin.hits > margin.misses, np.ones(len(margin.hits))
    margin = margin[np.flatnonzero(ahead)]
    cost = (margin.misses_squared + margin.unseen_miss**2) / (margin.misses + margin.unseen_miss)
    scale = cost * margin.hits / margin.hits_squared
    even = replace(
        margin,
        hits=scale * margin.hits,
        hits_squared=scale**2 * margin.hits_squared,
        hits_by_misses=scale * margin.hits_by_misses,
    )
    hits, misses = even.as_trials()
    p_values[ahead] = betainc(hits, misses + 1, scale / (1 + scale))
    return p_values


def _at_least(hits: Floats, totals: Floats, share: float) -> Bools:
    return hits >= (share - 1e-12) * totals  # A model that equals the raters must count as equal.


def _last(holds: Bools) -> int | None:
    return int(np.flatnonzero(holds)[-1]) if holds.any() else None
