"""Scores and ratings brought together for a comparison."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from crywolf.data import Ratings, Scores, match, positive_classes
from crywolf.errors import CrywolfError, listing, option
from crywolf.raters.references import Judged, judged_ratings
from crywolf.raters.votes import Votes
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Floats, Ints


@dataclass(frozen=True)
class Compared:
    """`scores` and `groups` have an entry for each item of `ratings`."""

    scores: Floats
    groups: Ints | None
    ratings: Ratings
    judged: Judged
    names: ClassNames
    by_workload: bool
    accounts: tuple[Account, Account]


def compare(
    scores: Scores, every: Ratings, positive: object, workload: Mapping[Any, float] | None
) -> Compared:
    """Judge the ratings of the scored items, and account for those that cannot be judged."""
    is_positive, names = positive_classes(every.classes, positive)
    scores, ratings = match(scores, every)
    loads = _workloads(workload, every, ratings)
    gold = ratings.gold
    judged = judged_ratings(
        Votes.of(ratings),
        is_positive[ratings.label],
        original=ratings.original,
        truth=None if gold is None else np.where(gold < 0, -1, is_positive[gold]),
        workload=loads,
    )
    _check_comparable(judged, scores, ratings, names)
    if scores.weights is not None:
        judged = replace(judged, weight=judged.weight * scores.weights[judged.item])
    unjudged = np.bincount(judged.item, minlength=len(ratings.items)) == 0
    why = "with no second rater" if ratings.original is None else "with no re-rated original"
    return Compared(
        scores=scores.values,
        groups=ratings.groups if scores.groups is None else scores.groups,
        ratings=ratings,
        judged=judged,
        names=names,
        by_workload=loads is not None,
        accounts=(
            scores.account.without(int(unjudged.sum()), why),
            ratings.account.without(int(unjudged[ratings.item].sum()), f"of items {why}"),
        ),
    )


def _workloads(given: Mapping[Any, float] | None, every: Ratings, rated: Ratings) -> Floats | None:
    """Each rater's workload: as given, or counted from a history that goes beyond the study."""
    if given is None:
        if every.original is None:
            return None
        studied = np.bincount(every.item, ~every.original) > 0
        if studied[every.item].mean(where=every.original) > 0.5:
            return None
        history = np.bincount(every.rater, every.original)
        given = dict(zip(every.raters, history.tolist(), strict=True))
    loads = {str(rater).strip(): load for rater, load in given.items()}
    if absent := [rater for rater in rated.raters if rater not in loads]:
        raise CrywolfError(
            f"There is no workload for {listing(absent)}.",
            f"Give every rater's in {option('workload')}; 0 is for one who only gives references.",
        )
    if wrong := [
        r for r, n in loads.items() if not isinstance(n, Real) or not 0 <= float(n) < math.inf
    ]:
        raise CrywolfError(
            f"The workload of {listing(wrong)} is not a number of decisions.",
            "Give a number of zero or more for each rater.",
        )
    return np.array([loads[rater] for rater in rated.raters], dtype=float)


def _check_comparable(judged: Judged, scores: Scores, ratings: Ratings, names: ClassNames) -> None:
    if not len(judged.item):
        raise CrywolfError(
            f"The raters' accuracy cannot be measured: in {ratings.account.source}, no scored "
            f"item{'' if ratings.original is None else ' with an original rating'} has a second "
            "rater or a gold label.",
            f"Have two or more raters rate the same items, or give {option('gold')}.",
        )
    if not judged.call.any():
        raise CrywolfError(
            f"No rater called any of the compared items {names.adjective}, so there is no "
            "precision to match.",
            f"Check {option('positive')}, or rate more items.",
        )
    if not np.isfinite(scores.values[judged.item]).any():
        raise CrywolfError(
            f"None of the compared items has a score in {scores.account.source}.",
            "Score the items that were rated.",
        )
