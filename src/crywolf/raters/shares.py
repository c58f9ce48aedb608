"""Many shares at once, each a ratio estimate whose interval takes items or groups as the unit."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from crywolf.data.ratings import Ratings
from crywolf.raters.votes import Votes
from crywolf.results import Estimate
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
    hit, total, whole = pl.col("hits"), pl.col("total"), pl.col("whole")
    parts = (
        rows.lazy()
        .filter(total > 0)
        .group_by(*of, *split_by, "unit")
        .agg(hit.sum(), total.sum())
        .with_columns(whole=total.sum().over(*of, "unit") if split_by else total)
        .group_by(*of, *split_by)
        .agg(
            hit.sum(),
            total.sum(),
            hits_squared=(hit * hit).sum(),
            crossed=(hit * whole).sum(),
            squared=(total * whole).sum(),
            heaviest=whole.max(),
            units=(total / whole).sum(),
        )
        .with_columns(
            pl.col("total", "squared").sum().over(of),
            pl.col("heaviest").max().over(of),
            too_few=pl.col("units").sum().over(of).round() < TOO_FEW,
        )
        .sort(*of, *split_by)
        .collect()
    )
    low, high = _ratio(parts).bounds(confidence)
    share = (hit / total).clip(0, 1)
    bounds = {"low": pl.Series(low), "high": pl.Series(high)}
    # Threads add in no fixed order. Rounding keeps that noise out of the results.
    rounded = pl.col("hits", "total", "share", "low", "high").round(10)
    kept = parts.select(*of, *split_by, hit, total, "too_few", share=share).with_columns(**bounds)
    return kept.with_columns(rounded)


def _ratio(parts: pl.DataFrame) -> Ratio:
    names = "hits", "total", "hits_squared", "squared", "crossed", "heaviest"
    hits, total, hits_squared, squared, crossed, heaviest = (parts[n].to_numpy() for n in names)
    misses = np.where(total - hits > 1e-9, total - hits, 0.0)
    misses_squared = np.maximum(squared - 2 * crossed + hits_squared, 0)
    by_misses = crossed - hits_squared
    return Ratio(hits, misses, hits_squared, misses_squared, by_misses, heaviest, heaviest)


def named(name: str) -> list[pl.Expr]:
    """The columns `share`, `low` and `high` as `name`, `name_low` and `name_high`."""
    bounds = [pl.col(end).alias(f"{name}_{end}") for end in ("low", "high")]
    return [pl.col("share").alias(name), *bounds]


def as_percent(row: dict[str, float | None], name: str) -> str:
    """The columns made by `named`, as a cell of a table."""
    return percent_cell(row, name, if_none="not measured")


def self_consistency(ratings: Ratings, confidence: float = 0.95) -> Estimate:
    """The chance that two ratings of one item by one rater match, over the whole team."""
    team = shares(second_looks(Votes.of(ratings)).with_columns(team=0), ["team"], confidence)
    if team.is_empty():
        return Estimate.undefined("no rater rated the same item twice")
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
