"""What setting a model beside raters takes for granted, and the tables that plainly break it.

The compared items must be a random part of the work, and the raters different people who each rated
alone. No table can prove either, so each check asks only where chance could hardly explain it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from crywolf.data.cells import positions_in
from crywolf.data.classes import grades_of, merge_spellings, positive_classes, several
from crywolf.data.limits import require_rows
from crywolf.data.ratings import Ratings, only, read_ratings
from crywolf.data.roles import question, words_of
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.design import Grouping, totals
from crywolf.raters.votes import BUSIEST, Votes, pair_codes
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import percent
from crywolf.stats.intervals import Ratio

if TYPE_CHECKING:
    pass


_PLAINLY = 1e-4
"""The most often that a truly random sample is refused, by each of the two checks."""
_CUTS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
_DISPUTES = 20
"""Never to differ is no luck where others differ so often: at a quarter of their rate, a careful
rater would do it in under 1% of studies."""
_SEARCHED = 20_000  # About so many ratings are searched for copies.
_SWAY = 0.1
"""A rater with a smaller part of the ratings is one of a crowd, and hardly moves its figures."""
_NO_PERSON = re.compile(
    r"(gold|(\w+ )?(majority|consensus|aggregated?|adjudicated|final|(ground)?truth|model|llm"
    r"|(chat)?gpt|bot|auto(mod)?|classifier|prediction))\b"
)
"""Either of a name's first two words, but for a surname."""
_DOUBT = re.compile(r"sure|clear|known|decided|\?", re.I)
LOW_KAPPA = 0.4
"""Where Landis and Koch's (1977) "moderate" agreement starts."""


def read_references(source: Any, positive: object, **options: Any) -> Ratings:
    """`read_ratings` beside a model's table, whose columns `--column` would name."""
    try:
        return _without_skips(read_ratings(source, **options), positive)
    except CrywolfError as error:
        hint = error.hint.replace("--column ", "--rating-column ")
        hint = hint.replace(" columns={", " rating_columns={")
        answers = (
            {"rating_columns": each["columns"]} if "columns" in each else each
            for each in error.answers
        )
        raise CrywolfError(error.problem, hint, *answers) from None


def _without_skips(ratings: Ratings, positive: object) -> Ratings:
    """A "skip" or "pending" would pass for dissent. An "unsure" is a decision not to act."""
    meant = [*several(positive), *filter(_DOUBT.search, ratings.classes)]
    ones = np.ones(len(ratings.classes), dtype=int)
    kept = merge_spellings(ratings.classes, ones, named=meant, judged=True)[0] >= 0
    if kept.all() or ratings.grades is not None:
        return ratings
    names = np.array(ratings.classes)
    ratings = only(ratings, kept[ratings.label], f"marked {listing(names[~kept].tolist())}")
    require_rows(ratings.account)
    ratings = _recoded(ratings, np.where(kept, np.cumsum(kept) - 1, -1), names[kept].tolist())
    return replace(ratings, grades=grades_of(ratings.classes))


def in_two_classes(ratings: Ratings, positive: object) -> tuple[Ratings, Ints]:
    """The ratings as 1 for positive and 0 for not, and each old class's new code."""
    is_positive, names = positive_classes(ratings.classes, positive)
    code = is_positive.astype(np.intp)
    return _recoded(
        ratings, code, (names.negative or f"not {names.positive}", names.positive)
    ), code


def _recoded(ratings: Ratings, code: Ints, classes: Sequence[str]) -> Ratings:
    gold = None if ratings.gold is None else np.append(code, -1)[ratings.gold]
    return replace(ratings, label=code[ratings.label], classes=(*classes,), grades=None, gold=gold)


def no_reference(ratings: Ratings, item: str) -> CrywolfError:
    """The error where no `item` lets a rater be judged."""
    return CrywolfError(
        f"The raters' accuracy cannot be measured: in {ratings.account.source}, no {item} has a "
        "second rater or a gold label.",
        f"Have two or more raters rate the same items, or give {option('gold')}.",
    )


def require_random(
    scores: Mapping[str, Floats], places: Ints, every: Ratings, compared: Ratings, weights: Floats
) -> None:
    """Refuse `compared` items that are unlike all those with `scores`, or `every` rated one.

    `places` says where each compared item is among any model's scores, and `weights` its weight.
    """
    found = chain(
        _unlike_scores(scores, places, weights, compared.groups),
        _unlike_ratings(every, compared, weights),
    )
    if evidence := next(found, None):
        raise CrywolfError(
            f"The items that can be compared are no random part of the work: {evidence}.",
            "Have a random sample rated, or let `crywolf study` draw one. If they are random "
            "within a queue or a period, keep only its items in both tables. If you know each "
            "one's chance of being picked, give one over it in a column 'sample_weight'. If a "
            f"study drew from each rater's own items, parity takes their {option('workload')}.",
        )


def _unlike_scores(
    scores: Mapping[str, Floats], places: Ints, weights: Floats, groups: Ints | None
) -> Iterator[str]:
    for name, given in scores.items():
        if len(places) == len(given):
            return
        values = np.where(np.isnan(given), -np.inf, given)
        cuts = np.quantile(values[:: 1 + len(values) // _SEARCHED], _CUTS, method="inverted_cdf")
        for cut in np.unique([values.min(), *cuts]):
            above, tests = values > cut, (len(_CUTS) + 1) * len(scores)
            theirs, whole = above[places] * 1.0, above.mean()
            if _chance(theirs, whole, weights, groups) * tests < _PLAINLY:
                yield f"{name} puts {percent(theirs.mean())} of them in its top {percent(whole)}"


def _unlike_ratings(every: Ratings, compared: Ratings, weights: Floats) -> Iterator[str]:
    """Signs that the `compared` items were chosen by their labels, or for being disputed.

    Each label is set against its own rater's habit, so a draw from each rater's items will do.
    """
    if len(compared.items) == len(every.items):
        return
    places, votes = positions_in(every.items, compared.items), Votes.of(every)
    rows = slice(None) if every.original is None else every.original
    item, rater, label = every.item[rows], every.rater[rows], every.label[rows]
    ratings = np.bincount(item, minlength=votes.items)
    measures = {}
    for code in np.argsort(-np.bincount(label))[:BUSIEST]:
        said = (label == code) * 1.0
        habit = totals(rater, said) / np.bincount(rater).clip(1)
        beyond = totals(item, said - habit[rater], votes.items) / ratings.clip(1)
        measures[f"call them {listing([every.classes[code]])}"] = (1 + beyond) / 2, ratings > 0
    measures["agree on them"] = 1 - votes.apart, votes.shared
    for what, (values, known) in measures.items():
        if known[places].any():
            whole, counted = values[known].mean(), weights * known[places]
            if _chance(values[places], whole, counted, compared.groups) * len(measures) < _PLAINLY:
                more = "more" if values[places][known[places]].mean() > whole else "less"
                yield f"raters {what} {more} often than on the other rated items"


def _chance(values: Floats, whole: float, weights: Floats, groups: Ints | None) -> float:
    """Of a mean so far from the `whole` one, in a sample drawn with these weights or evenly."""
    if not 0 < whole < 1:
        return 1.0
    sums, chances = Grouping(groups).totals, []
    for each in (weights, np.sign(weights)):
        mean = Ratio.of_units(sums(values * each), sums(each))
        chances.append(
            2 * min(float(mean.p_value(whole)), float(mean.flipped().p_value(1 - whole)))
        )
    return max(chances)


def require_people(ratings: Ratings, scores: Mapping[str, Floats]) -> list[str]:
    """Ask about raters who are the model, the majority or one another; return those who guess.

    `scores` has each model's scores or class codes for the items, with NaN for none.
    """
    ballots = _Ballots(ratings)
    if doubt := next(ballots.doubts(scores), None):
        raise _no_person(ratings, doubt)
    return [ballots.names[rater] for rater in ballots.swaying if ballots.guesses(rater)]


@contextmanager
def without(guessers: Sequence[str], ratings: Ratings) -> Iterator[Ratings]:
    """The other raters' ratings. Where those carry no answer, only the user can say who is right.

    One guesser among three cuts the raters' kappa by two thirds and a judge's by one third.
    """
    kept, who = ~ratings.raters.is_in(guessers).to_numpy(), listing(guessers)
    try:
        require_rows(ratings.account.without(int((~kept)[ratings.rater].sum()), "guessed"))
        yield only(ratings, kept[ratings.rater], f"by {who}")
    except CrywolfError:
        doubt = f"no answer can do without {who}, whose agreement is no more than chance"
        raise _no_person(ratings, doubt) from None


def left_out(guessers: Sequence[str]) -> tuple[str, ...]:
    """The note on raters who were left out, if there are any."""
    note = (
        f"Left out, for agreeing with the other raters no more than chance: {listing(guessers)}. "
        f"That would lower the bar. To count every rater, use {option('human_labels', True)}."
    )
    return (note,) if guessers else ()


def is_no_person(name: str) -> bool:
    """Whether a rater is named like a model, or like the others' majority."""
    return "@" not in name and bool(_NO_PERSON.match(" ".join(words_of(name))))


def _no_person(ratings: Ratings, doubt: str) -> CrywolfError:
    return question(
        f"In {ratings.account.source}, {doubt}.",
        {"that is what these are": {"human_labels": True}},
        "Keep only people's own ratings, under one name each, and use a model that never saw them.",
    )


class _Ballots:
    """Each rater's first label on some of the items that have a second opinion.

    `busy` has the busiest raters' label on each, or -1. Those `swaying` give a good part of all.
    """

    def __init__(self, ratings: Ratings) -> None:
        size, self.names = len(ratings.items), ratings.raters.to_list()
        gold = np.full(size, -1) if ratings.gold is None else ratings.gold
        rated = np.bincount(ratings.item)
        places = np.flatnonzero((rated > 1) | (gold >= 0))
        self.places = places[:: 1 + int(rated[places].sum()) // _SEARCHED]
        self.gold, code = gold[self.places], np.full(size, -1)
        code[self.places] = np.arange(len(self.places))
        rows = np.flatnonzero(code[ratings.item] >= 0)
        pairs = pair_codes(ratings.item[rows], ratings.rater[rows], size, len(self.names))
        rows = rows[np.unique(pairs, return_index=True)[1]]
        self.item, self.rater = code[ratings.item[rows]], ratings.rater[rows]
        self.label = ratings.label[rows]
        self.counts = np.zeros((len(self.places), len(ratings.classes)), dtype=np.int32)
        np.add.at(self.counts, (self.item, self.label), 1)
        self.others = self.counts.sum(axis=1)[self.item] - 1
        self.alike = self.counts[self.item, self.label] - 1
        self.dissent = (self.others - self.alike) / self.others.clip(1)
        loads = np.bincount(self.rater)
        busiest = np.argsort(-loads, kind="stable")[:BUSIEST].tolist()
        self.busy = {rater: self._labels(self.rater == rater) for rater in busiest}
        self.swaying = [rater for rater in busiest if loads[rater] >= _SWAY * len(rows)]

    def doubts(self, scores: Mapping[str, Floats]) -> Iterator[str]:
        for name in self.names:
            if is_no_person(name):
                yield f"the rater {listing([name])} is named like no person"
        for whose, said, disputes in self._references():
            for model, values in scores.items():
                if disputes >= _DISPUTES and _is_cut_from(values[self.places], said):
                    yield f"{whose} and {model} agree on every item, so one may come from the other"
        for rater in self.swaying:
            yield from self._doubts_about(rater)

    def _doubts_about(self, rater: int) -> Iterator[str]:
        own, name, mine = self.busy[rater], listing([self.names[rater]]), self.rater == rater
        for other in (other for other in self.busy if other != rater):
            both = (own >= 0) & (self.busy[other] >= 0)
            names = self.names[rater], self.names[other]
            if both.any() and _one_name(*names):
                yield f"the raters {listing(names)} could be one person"
            disputes = self.dissent[mine & both[self.item]].sum()
            if disputes >= _DISPUTES and (own == self.busy[other])[both].all():
                yield f"{name} and {listing(names[1:])} never differ, as in a copy"
        peers, outvoted = ~mine & (own >= 0)[self.item], self._outvoted
        due = outvoted[peers].sum() / max(peers.sum(), 1) * mine.sum()
        if due >= _DISPUTES and not outvoted[mine].any():
            yield f"{name} never differs from the others' majority, and could be that majority"

    def _labels(self, rows: Bools) -> Ints:
        labels = np.full(len(self.places), -1)
        labels[self.item[rows]] = self.label[rows]
        return labels

    def _references(self) -> Iterator[tuple[str, Ints, float]]:
        """What a model is judged by: its name, its labels, and how often raters differ from it."""
        for rater, own in self.busy.items():
            disputes = self.dissent[self.rater == rater].sum()
            yield f"the rater {listing([self.names[rater]])}", own, disputes
        voters, most = self.counts.sum(axis=1), self.counts.max(axis=1, initial=0)
        majority = np.where((voters > 1) & (2 * most > voters), self.counts.argmax(axis=1), -1)
        # A good model strays from a majority about half as often as from one rater.
        yield "the raters' majority", majority, float(np.sum(most < voters)) / 2
        gold = self.gold[self.item]
        yield "the gold labels", self.gold, float(np.sum((gold >= 0) & (gold != self.label)))

    @cached_property
    def _outvoted(self) -> Bools:
        """The ratings that differ from more than half of the item's other raters."""
        most, leader = self.counts.max(axis=1)[self.item], self.counts.argmax(axis=1)[self.item]
        tied = (self.counts == self.counts.max(axis=1, keepdims=True)).sum(axis=1)[self.item] > 1
        return np.asarray(((leader != self.label) | tied) & (2 * most > self.others))

    def guesses(self, rater: int) -> bool:
        """Whether a rater's kappa is under a quarter of the others', and surely under half."""
        own, mine = self.busy[rater], (self.rater == rater) & (self.others > 0)
        peers = (self.rater != rater) & (own >= 0)[self.item]
        if mine.sum() < _DISPUTES:
            return False
        shares = totals(self.label[peers], 1 / self.others[peers], self.counts.shape[1])
        shares /= shares.sum()
        by_chance, usual = 1 - shares[self.label[mine]], LOW_KAPPA
        if shares.max() == 1:
            return False
        if (among := peers & (self.others > 1)).any():
            alike = self.alike[among] - (own[self.item[among]] == self.label[among])
            usual = 1 - (1 - np.mean(alike / (self.others[among] - 1))) / (1 - shares @ shares)
        gains = (by_chance - self.dissent[mine]) / by_chance.mean()
        kappa, error = gains.mean(), gains.std() / np.sqrt(len(gains))
        return bool(kappa < usual / 4 and kappa + 3 * error < usual / 2)


def _one_name(*names: str) -> bool:
    """`ana.b` and `ana_b@example.org` may be one person; two addresses at two firms are not."""
    keys = {re.sub(r"(?<=[^\W\d])[\s._-]+", "", name.split("@")[0]).casefold() for name in names}
    return len(keys) == 1 and len(keys.pop()) > 2 and not all("@" in name for name in names)


def _is_cut_from(values: Floats, labels: Ints) -> bool:
    """Whether thresholds on `values` give exactly these labels, and not nearly always one."""
    known = (labels >= 0) & np.isfinite(values)
    values, labels = values[known], labels[known]
    if len(labels) - np.bincount(labels).max(initial=0) < _DISPUTES / 2:
        return False
    order = np.lexsort((-labels, values))
    return bool((np.diff(labels[order]) >= 0).all())


def check_tolerance(tolerance: object) -> None:
    """Refuse a tolerance that is no part of today's errors."""
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= 1:
        raise CrywolfError(
            f"The tolerance must be from 0 to 1, not {tolerance!r}.",
            f"To allow 10% more errors than today, give {option('tolerance', 0.1)}.",
        )
