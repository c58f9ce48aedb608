"""Many shares at once, each a ratio estimate whose interval takes items or groups as the unit."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from crywolf.data.cells import encoded
from crywolf.data.ratings import Ratings
from crywolf.metrics.design import totals
from crywolf.raters.votes import Votes
from crywolf.results import Estimate
from crywolf.results.arrays import Ints
from crywolf.results.estimate import percent_cell
from crywolf.stats.intervals import Ratio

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


def as_percent(row: dict[str, float | None], name: str) -> str:
    """The columns made by `named`, as a cell of a table."""
    return percent_cell(row, name, if_none="not measured")


def self_consistency(ratings: Ratings, confidence: float = 0.95) -> Estimate:
    """The chance that two ratings of one item by one rater match, over the whole team."""
    if (looks := second_looks(Votes.of(ratings))).is_empty():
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
