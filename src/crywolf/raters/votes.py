"""Ratings as votes: a rater has one vote on an item, split evenly over their repeats.

`shares` sums votes into many ratio estimates at once, with items or groups as the unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from crywolf.data.cells import encoded
from crywolf.data.ratings import Ratings
from crywolf.metrics.design import totals
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.estimate import percent_cell
from crywolf.results.words import Cell
from crywolf.stats.intervals import Ratio

BUSIEST = 12
"""So many raters are looked at in pairs; a crowd has too many pairs, with too little in each."""


class Tally(NamedTuple):
    """One entry for each class that got a vote on each item, in order of item and class.

    `agreeing` counts the ordered pairs of different raters who both chose that class.
    """

    item: Ints
    label: Ints
    votes: Floats
    agreeing: Floats


class Repeats(NamedTuple):
    """The ratings (`rows`) by a rater who rated that item again. A ballot is one such set."""

    rows: Ints
    ballot: Ints
    size: Ints


@dataclass(frozen=True)
class Votes:
    """`item`, `rater` and `label` hold a code for each rating; `groups` one for each item."""

    item: Ints
    rater: Ints
    label: Ints
    items: int
    raters: int
    classes: int
    groups: Ints | None = None

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        sizes = len(ratings.items), len(ratings.raters), len(ratings.classes)
        return cls(ratings.item, ratings.rater, ratings.label, *sizes, ratings.groups)

    @cached_property
    def repeats(self) -> Repeats:
        keys = pair_codes(self.item, self.rater, self.items, self.raters)
        ordered = np.sort(keys)
        repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        rows = np.flatnonzero(np.isin(keys, repeated))
        ballot = np.searchsorted(repeated, keys[rows])
        return Repeats(rows, ballot, np.bincount(ballot))

    @cached_property
    def weight(self) -> Floats:
        """The part of a vote that each rating carries."""
        rows, ballot, size = self.repeats
        weight = np.ones(len(self.item))
        weight[rows] = 1 / size[ballot]
        return weight

    @cached_property
    def tally(self) -> Tally:
        rows, ballot, size = self.repeats
        keys = pair_codes(self.item, self.label, self.items, self.classes)
        of_repeats = keys[rows]
        keys.sort()
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        votes = np.diff(starts, append=len(keys)).astype(float)
        keys = keys[starts]
        entry, part = np.searchsorted(keys, of_repeats), 1 / size[ballot]
        np.subtract.at(votes, entry, 1 - part)
        # All pairs, less each rater paired with themselves: a whole vote, or a share of one.
        agreeing = votes * (votes - 1)
        np.add.at(agreeing, entry, part * (1 - part * self.same_in_ballot))
        item = keys // self.classes
        return Tally(item.astype(np.intp), keys - item * self.classes, votes, agreeing.clip(0))

    @cached_property
    def same_in_ballot(self) -> Ints:
        """For each of `repeats.rows`, the ratings in its ballot with its label, itself included."""
        rows, ballot, size = self.repeats
        keys = pair_codes(ballot, self.label[rows], len(size), self.classes)
        _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts[which]

    @cached_property
    def voters(self) -> Floats:
        """How many different raters each item has."""
        return np.rint(self.per_item(self.tally.votes))

    @cached_property
    def shared(self) -> Bools:
        """The items with two or more raters."""
        return self.voters > 1

    @cached_property
    def apart(self) -> Floats:
        """The chance that two different raters of each item disagree. It is 1 with one rater."""
        agreeing = self.per_pair(self.per_item(self.tally.agreeing))
        return np.where(agreeing < 1 - 1e-12, 1 - agreeing, 0.0)

    @property
    def seconded(self) -> Floats:
        """For each entry of the tally, its votes times the chance that a second rater agrees."""
        return np.asarray(self.tally.agreeing / (self.voters - 1).clip(1)[self.tally.item])

    def checked(self, gold: Ints | None) -> Bools:
        """The items with a second opinion. A rating that nobody checked only vouches for itself."""
        return self.shared if gold is None else self.shared | (gold >= 0)

    def per_pair(self, sums: Floats) -> Floats:
        """Each item's sum over its ordered pairs of different raters, as a mean."""
        return np.asarray(sums / (self.voters * (self.voters - 1)).clip(1))

    def per_item(self, values: Floats) -> Floats:
        """Sum a value for each entry of the tally over each item."""
        return totals(self.tally.item, values, self.items)

    def per_unit(self, values: Floats) -> Floats:
        """Sum a value for each item over each independent unit: a group, or else the item."""
        return values if self.groups is None else totals(self.groups, values)

    def unit_of(self, item: Ints) -> Ints:
        return item if self.groups is None else self.groups[item]

    def overlap(self, first: Ints, second: Ints) -> "Votes":
        """Two raters' votes on the items that both rated, given the rows of each."""
        seen = np.zeros((2, self.items), dtype=bool)
        seen[0, self.item[first]] = seen[1, self.item[second]] = True
        both = seen[0] & seen[1]
        first, second = first[both[self.item[first]]], second[both[self.item[second]]]
        rows = np.concatenate([first, second])
        return Votes(
            item=(np.cumsum(both) - 1)[self.item[rows]],
            rater=np.repeat([0, 1], [len(first), len(second)]),
            label=self.label[rows],
            items=int(both.sum()),
            raters=2,
            classes=self.classes,
            groups=None if self.groups is None else self.groups[both],
        )


def pair_codes(first: Ints, second: Ints, firsts: int, seconds: int) -> Ints:
    """One code for each pair of codes. Narrow integers sort twice as fast, where they suffice."""
    codes: Ints = first.astype(np.int32 if firsts * seconds < 2**31 else np.int64)
    codes *= seconds
    codes += second.astype(codes.dtype, copy=False)
    return codes


TOO_FEW = 10
"""A share that rests on fewer independent units than this is marked, shrunk and never ranked."""


def shares(
    rows: pl.DataFrame, of: Sequence[str], confidence: float, *, split_by: Sequence[str] = ()
) -> pl.DataFrame:
    """For each value of the columns `of`, the sum of `hits` over the sum of `total`.

    `rows` also has a column `unit`. With `split_by`, each total is shared out among the values of
    those columns. The result adds `hits`, `total`, `share`, `low`, `high` and `too_few`.
    """
    rows = rows.filter(pl.col("total") > 0)
    cell, cells = _distinct(rows.select(*of, *split_by))
    whole, size = _distinct(cells.select(of))[0], max(len(cells), 1)
    keys, part = np.unique(rows["unit"].to_numpy() * np.int64(size) + cell, return_inverse=True)
    hit, total = (totals(part, rows[name].to_numpy()) for name in ("hits", "total"))
    cell, unit_total = keys % size, total
    if split_by:
        unit = np.unique(keys - cell + whole[cell], return_inverse=True)[1]
        unit_total = totals(unit, total)[unit]
    hits, hits_squared, crossed = (totals(cell, hit * each) for each in (1, hit, unit_total))
    sums, squared, units = (
        totals(whole, totals(cell, total * each))[whole] for each in (1, unit_total, 1 / unit_total)
    )
    heaviest = np.zeros(len(cells))
    np.maximum.at(heaviest, whole[cell], unit_total)
    low, high = Ratio(
        hits=hits,
        misses=np.where(sums - hits > 1e-9, sums - hits, 0.0),
        hits_squared=hits_squared,
        misses_squared=np.maximum(squared - 2 * crossed + hits_squared, 0),
        hits_by_misses=crossed - hits_squared,
        unseen_hit=heaviest[whole],
        unseen_miss=heaviest[whole],
    ).bounds(confidence)
    found = {
        "hits": hits,
        "total": sums,
        "share": (hits / sums).clip(0, 1),
        "low": low,
        "high": high,
    }
    rounded = {name: each.round(10) for name, each in found.items()}  # Equal records must tie.
    return cells.hstack(pl.DataFrame({**rounded, "too_few": units.round() < TOO_FEW}))


def _distinct(codes: pl.DataFrame) -> tuple[Ints, pl.DataFrame]:
    """Each row's place among the distinct rows, and those rows in order."""
    columns = [column.to_numpy() for column in codes]
    shape = [column.max(initial=0) + 1 for column in columns]
    place, keys = encoded(pl.Series(np.ravel_multi_index(columns, shape)))
    distinct = np.unravel_index(keys.to_numpy().astype(np.intp), shape)
    return place, pl.DataFrame(dict(zip(codes.columns, distinct, strict=True)))


def named(name: str) -> list[pl.Expr]:
    """The columns `share`, `low` and `high` as `name`, `name_low` and `name_high`."""
    bounds = [pl.col(end).alias(f"{name}_{end}") for end in ("low", "high")]
    return [pl.col("share").alias(name), *bounds]


def as_percent(row: dict[str, float | None], name: str) -> Cell:
    """The columns made by `named`, as a cell of a table."""
    return percent_cell(row, name, if_none="not measured")


def self_consistency(votes: Votes, confidence: float) -> Estimate:
    """The chance that two ratings of one item by one rater match, over the whole team."""
    if (looks := second_looks(votes)).is_empty():
        return Estimate.undefined("no rater rated the same item twice")
    team = shares(looks.with_columns(team=0), ["team"], confidence)
    return Estimate.of(*team.select("share", "low", "high").row(0))


def second_looks(votes: Votes) -> pl.DataFrame:
    """Rows for `shares`. Each rater's repeats of an item weigh one in all, however many."""
    rows, ballot, size = votes.repeats
    matching = (votes.same_in_ballot - 1) / (size[ballot] - 1)
    return pl.DataFrame(
        {
            "rater": votes.rater[rows],
            "unit": votes.unit_of(votes.item[rows]),
            "hits": matching / size[ballot],
            "total": 1 / size[ballot],
        }
    )
