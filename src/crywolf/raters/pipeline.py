"""The pipeline: the model acts at or above a threshold, and one rater decides below it.

Its error rate is compared with today's by a non-inferiority test of two ratio estimates on the same
items, linearised over groups. Thresholds are tested in fixed sequences, so many cost no more risk.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crywolf.data.arrays import renumbered
from crywolf.metrics.counts import count_weighted
from crywolf.metrics.design import Grouping, Work, ranking, totals
from crywolf.raters.votes import Votes, pair_codes
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.forecast import labels_needed, sample_size
from crywolf.stats.intervals import Ratio

_STARTS = {0.0: 0.7, 0.3: 0.15, 0.7: 0.15}
"""Where each sequence of tests starts, as a part of the raters' positive calls, and its part of the
risk. The later ones serve a model with errors at its top, as in `benchmarks.parity_promise`."""
_SUREST = 0.15
"""The part of the raters' positive calls, by score, on which references are taken only to slip.
Of 0.15 and 0.3, it kept more work on the tuning sets of `benchmarks.parity_references`."""
MOST_GROWTH = 100
"""A forecast looks no further than so many times the items."""


@dataclass(frozen=True)
class Judged:
    """One entry for each rater's judged call on an item.

    `call` and `reference` are 1 for positive and 0 for not. A tied reference is a half, and a
    rater's repeats are averaged. The weights of one item's entries sum to 1 unless workloads
    tilt them. `voters` counts the other raters behind the reference, and is 0 for gold.
    """

    item: Ints
    rater: Ints
    call: Floats
    reference: Floats
    weight: Floats
    voters: Ints

    @property
    def right_call(self) -> Floats:
        """The part of each entry that is a positive call, and right."""
        return self.call * self.reference

    @property
    def agrees(self) -> Floats:
        return 1 - self.call - self.reference + 2 * self.right_call

    @property
    def against_gold(self) -> int:
        """The items whose reference is a gold label."""
        return int(np.count_nonzero(np.bincount(self.item[self.voters == 0])))

    def truly_wrong(self, scores: Floats) -> float:
        """Of the positive calls that their reference overrules, the part that is really wrong.

        A majority of few errs too, which inflates today's error rate and any allowance on it. Few
        raters cannot show by how much, so this allows for each of two causes in full.

        Slips: a reference that overrules even calls with the highest `scores` is taken to slip that
        often everywhere. That rate is taken off, as Rogan and Gladen (1978) correct a prevalence.
        Hard items: where the chance of a positive vote is spread evenly, a majority of k overrules
        (k + 3) / (k + 2) times as many calls as a majority of very many would.
        """
        wrong, voted = self.weight * (self.call - self.right_call), self.voters > 0
        if not wrong[voted].any():
            return 1.0
        made = np.flatnonzero(voted & (self.call > 0))
        calls, overruled = self.weight[made] * self.call[made], wrong[made]
        theirs = scores[self.item[made]]
        order = np.argsort(theirs)
        below = np.cumsum(calls[order])
        surest = theirs >= theirs[order[np.searchsorted(below / below[-1], 1 - _SUREST)]]
        slips = overruled[surest].sum() / calls[surest].sum() * calls.sum()
        odd = (self.voters[made] - 1) | 1  # With ties as halves, 2 vote as 1 does, and 4 as 3.
        kept = max(1 - slips / overruled.sum(), 0) * overruled @ ((odd + 2) / (odd + 3))
        return round(float((wrong[~voted].sum() + kept) / wrong.sum()), 10)


def judged_ratings(
    votes: Votes,
    said: Bools,
    *,
    original: Bools | None,
    truth: Ints | None,
    workload: Floats | None,
) -> Judged:
    """Judge the `original` ratings where some are marked, and otherwise all of them.

    `said` tells whether each rating is positive. `truth` is each item's gold label as 1 or 0, or -1
    for none. `workload` has an entry for each rater.
    """
    raters = votes.raters
    keys = pair_codes(votes.item, votes.rater, votes.items, raters)
    if votes.items * raters < 8 * len(keys):  # A small team's pairs need no sorting.
        pair, pairs = renumbered(keys.astype(np.intp))
    else:
        pairs, pair = np.unique(keys, return_inverse=True)
    item, rater = np.divmod(pairs.astype(np.intp), raters)
    vote = np.sign(np.bincount(pair, 2.0 * said - 1))  # One vote each, however many ratings.
    lead, voters = np.bincount(item, vote)[item] - vote, np.bincount(item)[item] - 1
    gold = np.full(len(item), -1) if truth is None else truth[item]
    reference = np.where(gold >= 0, gold, (np.sign(lead) + 1) / 2)

    wanted = np.ones(len(pair), dtype=bool) if original is None else original
    calls = np.bincount(pair, wanted)
    kept = (calls > 0) & ((voters > 0) | (gold >= 0))
    if workload is not None:
        kept &= workload[rater] > 0
    item, rater = item[kept], rater[kept]
    weight = 1 / np.bincount(item)[item]
    if workload is not None and len(item):
        weight = weight * workload[rater] / np.bincount(rater, weight)[rater]
    return Judged(
        item=item,
        rater=rater,
        call=np.bincount(pair, said & wanted)[kept] / calls[kept],
        reference=reference[kept],
        weight=weight,
        voters=np.where(gold >= 0, 0, voters)[kept],
    )


class Pipeline:
    """The model and the raters on the same items, against the same references.

    `counts` is the model's curve. A row is one of its thresholds; row None leaves all to people.
    `work` has the items and the raters' calls on them, to put prices on.
    """

    def __init__(self, scores: Floats, judged: Judged, groups: Ints | None) -> None:
        item, items = renumbered(judged.item)
        order, self._ends = ranking(scores[items])
        self.truly_wrong = judged.truly_wrong(scores)

        def by_item(part: Floats | float) -> Floats:
            return totals(item, judged.weight * part)[order]

        self._weight, self._positive = by_item(1.0), by_item(judged.reference)
        self._right = by_item(judged.right_call)
        self._wrong = by_item(judged.call - judged.right_call)
        ranked_groups = None if groups is None else groups[items][order]
        self._grouping, calls = Grouping(ranked_groups), (self._right, self._wrong)
        self.work = Work(self._positive, self._weight, self._ends, self._grouping, people=calls)
        self.counts = count_weighted(
            scores[items][order], self._positive, self._weight, ranked_groups
        )

    def precision(self, row: int | None) -> Ratio:
        calls = self.work.at(row, self._weight, self._right + self._wrong)
        return self._ratio(self.work.at(row, self._positive, self._right), calls)

    def recall(self, row: int | None) -> Ratio:
        return self._ratio(self.work.at(row, self._positive, self._right), self._positive)

    def human_accuracy(self) -> Ratio:
        return self._ratio(self._human_agrees, self._weight)

    def model_lead(self, row: int, confidence: float) -> Estimate:
        """The model's accuracy alone minus a rater's, compared item by item."""
        model_agrees = self.work.at(row, self._positive, self._weight - self._positive)
        return self.work.mean(model_agrees - self._human_agrees, (-1, 1), confidence)

    @cached_property
    def today(self) -> tuple[float, float]:
        """The raters' right and wrong positive calls with no model."""
        return float(self._right.sum()), float(self._wrong.sum())

    @cached_property
    def left_to_people(self) -> tuple[Floats, Floats]:
        """At each row, the raters' right and wrong positive calls on the items below it."""
        right, wrong = (
            np.append(np.cumsum(part[::-1])[::-1], 0)[self._ends + 1]
            for part in (self._right, self._wrong)
        )
        return right, wrong

    def equal_share_row(self) -> int:
        """The row at which the model calls about as many items positive as the raters do."""
        return int(np.argmin(np.abs(self.counts.alarms - sum(self.today))))

    def matched_row(self) -> int | None:
        """The lowest threshold at which the model's own precision reaches the raters'."""
        right, wrong = self.today
        return _last(
            _at_least(self.counts.true_alarms, self.counts.alarms, right / (right + wrong))
        )

    def limit_row(self, tolerance: float) -> int | None:
        """The lowest threshold at which the pipeline's error rate here is within the tolerance."""
        right, wrong = self.left_to_people
        calls = self.counts.alarms + right + wrong
        return _last(
            _at_least(self.counts.true_alarms + right, calls, 1 - self._allowed(tolerance))
        )

    def safe_row(self, tolerance: float, confidence: float) -> int | None:
        """The lowest threshold that is shown to be within the tolerance on new items.

        The tolerance is granted only on the part of today's errors that is `truly_wrong`.
        """
        return self._lowest_shown(self._margin(tolerance * self.truly_wrong), confidence)

    def items_needed(self, tolerance: float, confidence: float) -> int | None:
        """How many items like these would probably show half of the share that can be shown."""
        tested, alarms, items = tolerance * self.truly_wrong, self.counts.alarms, self.counts.items
        if (limit := self.limit_row(tested)) is None:
            return None
        margin, risk = self._margin(tested), 1 - confidence
        # Evidence just like this is an even chance; it takes so many times as much to be probable.
        probably = sample_size(1, 1, risk) / sample_size(1, 0, risk, null_spread=1)

        def shows_half(size: float) -> bool:
            row = self._lowest_shown(margin.grown(size / items / probably), confidence)
            return row is not None and alarms[row] >= alarms[limit] / 2

        return labels_needed(shows_half, least=items, most=MOST_GROWTH * items)

    def _lowest_shown(self, margin: Ratio, confidence: float) -> int | None:
        """Each sequence runs down until a test fails, so it can first go wrong at only one.

        None starts where it would fail even with no added error, as in Tarone's (1990) procedure.
        """
        none = np.zeros(len(self._ends))
        flawless = replace(margin, misses=none, misses_squared=none, hits_by_misses=none)
        first = int(flawless.shows(0.5, _STARTS[0] * (1 - confidence)).argmax())
        risks: dict[int, float] = {}
        for place, part in _STARTS.items():
            start = max(int(self.counts.alarms[:-1].searchsorted(place * sum(self.today))), first)
            risks[start] = risks.get(start, 0) + part * (1 - confidence)
        safe, easiest = np.zeros(len(self._ends), dtype=bool), margin.shows(0.5, risks[first])
        for start, risk in risks.items():
            if easiest[start] and not safe[start]:  # Or this stricter sequence can add nothing.
                shown = easiest[start:] if start == first else margin[start:].shows(0.5, risk)
                safe[start:] |= np.logical_and.accumulate(shown)
        return _last(safe)

    def _margin(self, tolerance: float) -> Ratio:
        """At each row, what the tolerance allows (hits) against what the model costs (misses).

        With F wrong among A positive calls today, and the model adding dF wrong and dT right
        calls, the error rate is within a = (1 + tolerance) F / A exactly when
        (1 - a) dF <= tolerance F + a dT. Each group's part in both sides is linear but for `a`,
        whose own uncertainty adds the `drift` term.
        """
        at, grouping, allowed = self._ends, self._grouping, self._allowed(tolerance)
        calls = sum(self.today)
        added_right = np.maximum(self._positive - self._right, 0)
        added_wrong = np.maximum(self._weight - self._positive - self._wrong, 0)
        price = max(1 - allowed, 0.05)  # Were every error allowed, there would be no test.
        gain, cost = grouping.running(allowed * added_right), grouping.running(price * added_wrong)
        wrong = grouping.totals(self._wrong)
        base = tolerance * wrong
        drift = wrong - self.today[1] / calls * grouping.totals(self._right + self._wrong)
        pull = (1 + tolerance) * np.cumsum(added_right + added_wrong)[at] / calls

        def with_fixed(step: Floats) -> Floats:
            by_base, by_drift = (np.cumsum(grouping.for_items(x) * step)[at] for x in (base, drift))
            return np.asarray(by_base + pull * by_drift)

        fixed_squared = base @ base + 2 * pull * (base @ drift) + pull**2 * (drift @ drift)
        assert self.counts.design is not None
        alarms = self.counts.design.precision
        return Ratio(
            hits=base.sum() + np.cumsum(gain.step)[at],
            misses=np.cumsum(cost.step)[at],
            hits_squared=fixed_squared + 2 * with_fixed(gain.step) + gain.times(gain)[at],
            misses_squared=cost.times(cost)[at],
            hits_by_misses=with_fixed(cost.step) + gain.times(cost)[at],
            unseen_hit=allowed * alarms.unseen_hit,
            unseen_miss=price * alarms.unseen_miss,
        )

    def _allowed(self, tolerance: float) -> float:
        return (1 + tolerance) * self.today[1] / sum(self.today)

    @property
    def _human_agrees(self) -> Floats:
        return self._right + self._weight - self._positive - self._wrong

    def _ratio(self, hits: Floats, totals: Floats) -> Ratio:
        return Ratio.of_units(self._grouping.totals(hits), self._grouping.totals(totals))


def _at_least(hits: Floats, totals: Floats, share: float) -> Bools:
    return hits >= (share - 1e-12) * totals  # A model that equals the raters must count as equal.


def _last(holds: Bools) -> int | None:
    return int(np.flatnonzero(holds)[-1]) if holds.any() else None
