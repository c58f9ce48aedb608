"""What setting a model beside raters takes for granted, and the tables that plainly break it.

The compared items must be a random part of the work, and the raters different people who each rated
alone. No table can prove either, so each check asks only where chance could hardly explain it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from crywolf.data.cells import positions_in
from crywolf.data.classes import grades_of, merge_spellings, positive_classes, several
from crywolf.data.limits import require_rows
from crywolf.data.ratings import Ratings, only, read_ratings
from crywolf.data.roles import words_of
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.design import Grouping, totals
from crywolf.raters.votes import Votes, pair_codes
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import percent
from crywolf.stats.intervals import Ratio

_PLAINLY = 1e-4
"""The most often that a truly random sample is refused, by each of the two checks."""
_CUTS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
_DISPUTES = 20
"""Never to differ is no luck where others differ so often: at a quarter of their rate, a careful
rater would do it in under 1% of studies."""
_BUSIEST, _SEARCHED = 12, 20_000  # The raters, and about the ratings, that are searched for copies.
_SWAY = 0.1
"""A rater with a smaller part of the ratings is one of a crowd, and hardly moves its figures."""
_NO_PERSON = re.compile(
    r"majority|consensus|aggregated?|adjudicated|final|gold|(ground)?truth|model|llm|(chat)?gpt"
    r"|bot|auto(mod)?|classifier|prediction"
)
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


def require_random_scores(
    scores: Mapping[str, Floats], compared: Ints, weights: Floats, groups: Ints | None
) -> None:
    """Refuse `compared` items whose scores, by any model, are unlike those of all the items.

    `weights` and `groups` have an entry for each compared item.
    """
    for name, given in scores.items():
        if len(compared) == len(given):
            return
        values = np.where(np.isnan(given), -np.inf, given)
        cuts = np.quantile(values[:: 1 + len(values) // _SEARCHED], _CUTS, method="inverted_cdf")
        for cut in np.unique([values.min(), *cuts]):
            above, tests = values > cut, (len(_CUTS) + 1) * len(scores)
            if _chance(above[compared] * 1.0, above.mean(), weights, groups) * tests < _PLAINLY:
                raise _not_random(
                    f"{name} puts {percent(above[compared].mean())} of them in its top "
                    f"{percent(above.mean())}"
                )


def require_random_ratings(every: Ratings, compared: Ratings, weights: Floats) -> None:
    """Refuse `compared` items that were chosen by their labels, or for being disputed.

    Each label is set against its own rater's habit, so a draw from each rater's items will do.
    """
    if len(compared.items) == len(every.items):
        return
    places, votes = positions_in(every.items, compared.items), Votes.of(every)
    rows = slice(None) if every.original is None else every.original
    item, rater, label = every.item[rows], every.rater[rows], every.label[rows]
    ratings = np.bincount(item, minlength=votes.items)
    measures = {}
    for code in np.argsort(-np.bincount(label))[:_BUSIEST]:
        said = (label == code) * 1.0
        habit = totals(rater, said) / np.bincount(rater).clip(1)
        beyond = totals(item, said - habit[rater], votes.items) / ratings.clip(1)
        measures[f"call them {listing([every.classes[code]])}"] = (1 + beyond) / 2, ratings > 0
    agreeing = votes.per_item(votes.tally.agreeing) / (votes.voters * (votes.voters - 1)).clip(1)
    measures["agree on them"] = agreeing, votes.shared
    for what, (values, known) in measures.items():
        if known[places].any():
            whole, counted = values[known].mean(), weights * known[places]
            if _chance(values[places], whole, counted, compared.groups) * len(measures) < _PLAINLY:
                more = "more" if values[places][known[places]].mean() > whole else "less"
                raise _not_random(f"raters {what} {more} often than on the other rated items")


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


def _not_random(evidence: str) -> CrywolfError:
    return CrywolfError(
        f"The items that can be compared are no random part of the work: {evidence}.",
        "Have a random sample rated, or let `crywolf study` draw one. If they are random within a "
        "queue or a period, keep only its items in both tables. If you know each one's chance of "
        "being picked, give one over it in a column 'sample_weight'. If a study drew from each "
        f"rater's own items, parity takes their {option('workload')}.",
    )


def require_people(ratings: Ratings, scores: Mapping[str, Floats]) -> None:
    """Refuse raters who are the model, the majority, one another, or no better than a coin.

    `scores` has each model's scores or class codes for the items, with NaN for none.
    """
    if doubt := next(_by_name(ratings.raters.to_list()), None) or next(
        _Ballots(ratings).doubts(scores), None
    ):
        raise CrywolfError(
            f"In {ratings.account.source}, {doubt}.",
            "Keep only people's own ratings, under one name each, and use a model that never saw "
            f"them. If that is what these are, say so with {option('human_labels', True)}.",
            {"human_labels": True},
        )


def _by_name(raters: Sequence[str]) -> Iterator[str]:
    seen: dict[str, str] = {}
    for name in raters:
        if "@" not in name and any(map(_NO_PERSON.fullmatch, words_of(name)[:2])):
            yield f"the rater {listing([name])} is named like no person"
        key = re.sub(r"(?<=[^\W\d])[\s._-]+", "", name.split("@")[0]).casefold()
        if len(key) > 2 and (first := seen.setdefault(key, name)) != name:
            yield f"the raters {listing([first, name])} could be one person"


class _Ballots:
    """Each rater's first label on some of the items that have a second opinion."""

    def __init__(self, ratings: Ratings) -> None:
        size, self.names = len(ratings.items), ratings.raters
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

    def doubts(self, scores: Mapping[str, Floats]) -> Iterator[str]:
        busy = np.argsort(-np.bincount(self.rater), kind="stable")[:_BUSIEST]
        labels = {int(rater): self._labels(self.rater == rater) for rater in busy}
        for model, values in scores.items():
            for whose, said, disputes in self._references(labels):
                if disputes >= _DISPUTES and _is_cut_from(values[self.places], said):
                    yield f"{whose} and {model} agree on every item, so one may come from the other"
        for rater, own in labels.items():
            name, mine = listing([self.names[rater]]), self.rater == rater
            if mine.mean() < _SWAY:
                break
            for other in (other for other in labels if other != rater):
                both = (own >= 0) & (labels[other] >= 0)
                disputes = self.dissent[mine & both[self.item]].sum()
                if disputes >= _DISPUTES and (own == labels[other])[both].all():
                    yield f"{name} and {listing([self.names[other]])} never differ, as in a copy"
            peers = ~mine & (own >= 0)[self.item]
            outvoted = self._outvoted
            if not outvoted[mine].any() and _due(outvoted, peers, mine) >= _DISPUTES:
                yield f"{name} never differs from the others' majority, and could be that majority"
            if self._guesses(mine, peers, own):
                yield f"{name} agrees with the others no more than chance, which lowers the bar"

    def _labels(self, rows: Bools) -> Ints:
        labels = np.full(len(self.places), -1)
        labels[self.item[rows]] = self.label[rows]
        return labels

    def _references(self, labels: Mapping[int, Ints]) -> Iterator[tuple[str, Ints, float]]:
        """What a model is judged by: its name, its labels, and how often raters differ from it."""
        for rater, own in labels.items():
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

    def _guesses(self, mine: Bools, peers: Bools, own: Ints) -> bool:
        """Whether a rater's kappa is under a quarter of the others', and surely under half."""
        mine = mine & (self.others > 0)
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


def _due(events: Bools, peers: Bools, mine: Bools) -> float:
    """How many `events` one rater would have at their peers' rate."""
    return float(events[peers].sum() / max(peers.sum(), 1) * mine.sum())


def _is_cut_from(values: Floats, labels: Ints) -> bool:
    """Whether thresholds on `values` give exactly these labels, and not nearly always one."""
    known = (labels >= 0) & np.isfinite(values)
    values, labels = values[known], labels[known]
    if len(labels) - np.bincount(labels).max(initial=0) < _DISPUTES / 2:
        return False
    order = np.lexsort((-labels, values))
    return bool((np.diff(labels[order]) >= 0).all())
