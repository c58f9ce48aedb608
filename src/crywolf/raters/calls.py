"""Raters' calls, each judged against a reference, and how many of the overruled are truly wrong."""

from dataclasses import dataclass, replace

import numpy as np

from crywolf.data.arrays import renumbered
from crywolf.raters.history import History
from crywolf.raters.votes import Votes, pair_codes
from crywolf.results.arrays import Bools, Floats, Ints

_SUREST = 0.15
"""The part of the raters' positive calls, by score, on which references are taken only to slip.
Of 0.15 and 0.3, it kept more work on the tuning sets of `benchmarks.parity_references`."""


_SLIPS_SEEN = 20
"""Half of a history's rate of slips counts as so many calls. Chosen with `benchmarks.study`."""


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

    def __getitem__(self, entries: Bools) -> "Judged":
        return Judged(*(part[entries] for part in vars(self).values()))

    def mirrored(self) -> "Judged":
        """The same, with the negative class as the positive one."""
        return replace(self, call=1 - self.call, reference=1 - self.reference)

    def truly_wrong(self, scores: Floats, history: History | None = None) -> float:
        """Of the positive calls that their reference overrules, the part that is really wrong.

        A majority of few errs too, which inflates today's error rate and any allowance on it. Few
        raters cannot show by how much, so this allows for each of two causes in full.

        Slips: a reference that overrules even calls with the highest `scores` is taken to slip that
        often everywhere. That rate is taken off, as Rogan and Gladen (1978) correct a prevalence.
        A few calls cannot show it, so it is drawn towards what a `history` of such calls suggests.
        Hard items: where the chance of a positive vote is spread evenly, a majority of k overrules
        (k + 3) / (k + 2) times as many calls as a majority of very many would.
        """
        wrong, voted = self.weight * (self.call - self.right_call), self.voters > 0
        if not wrong[voted].any():
            return 1.0
        made = np.flatnonzero(voted & (self.call > 0))
        calls, overruled = self.weight[made] * self.call[made], wrong[made]
        theirs = scores[self.item[made]]
        cut = _surest(theirs, calls) if history is None else _surest(history.scores, history.calls)
        surest = theirs >= cut
        rate = overruled[surest].sum() / calls[surest].sum() if surest.any() else 0
        if history is not None:
            top = history.scores >= cut
            usual = history.passes[top].sum() / history.weight[top].sum() / 2
            rate += (usual - rate) * _SLIPS_SEEN / (_SLIPS_SEEN + surest.sum())
        slips = rate * calls.sum()
        odd = (self.voters[made] - 1) | 1  # With ties as halves, 2 vote as 1 does, and 4 as 3.
        kept = max(1 - slips / overruled.sum(), 0) * overruled @ ((odd + 2) / (odd + 3))
        return round(float((wrong[~voted].sum() + kept) / wrong.sum()), 10)


def _surest(scores: Floats, calls: Floats) -> float:
    order = np.argsort(scores)
    below = np.cumsum(calls[order])
    return float(scores[order[np.searchsorted(below / below[-1], 1 - _SUREST)]])


def judged_ratings(
    votes: Votes,
    said: Bools,
    *,
    original: Bools | None,
    truth: Ints | None,
    workload: Floats | None,
    alone: bool = False,
) -> Judged:
    """Judge the `original` ratings where some are marked, and otherwise all of them.

    `said` tells whether each rating is positive. `truth` is each item's gold label as 1 or 0, or -1
    for none. `workload` has an entry for each rater. With `alone`, calls that have no reference
    are kept too, and have NaN for it.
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
    reference = np.where((voters > 0) | (gold >= 0), reference, np.nan)
    kept = (calls > 0) & (alone | ~np.isnan(reference))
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
