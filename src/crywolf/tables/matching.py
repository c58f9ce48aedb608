"""Scores and ratings of the same items."""

from dataclasses import replace

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Bools, Ints
from crywolf.tables.ratings import Ratings
from crywolf.tables.roles import naming
from crywolf.tables.scores import LabelledScores, Scores
from crywolf.tables.usable import renumbered

_SLIPS = {
    "leading zeros, which spreadsheets drop": pl.first().str.strip_chars_start("0"),
    "letter case": pl.first().str.to_lowercase(),
    "a trailing '.0', from ids saved as decimals": pl.first().str.replace(r"[.,]0+$", ""),
}


def match(scores: Scores, ratings: Ratings) -> tuple[Scores, Ratings]:
    """Keep the items that have both a score and a rating, with scores in the order of `items`."""
    ids = _ids(scores, ratings)
    found = positions_in(ids, ratings.items)
    scored = found >= 0
    if not scored.any():
        raise no_overlap(scores.account.source, ids, ratings.account.source, ratings.items)
    order = found[scored]
    why_unrated, why_unscored = "with no rating", "of items with no score"
    if len(order) < min(len(ids), len(found)):
        if ratings.by_position:
            raise CrywolfError(
                f"No item ids came with {ratings.account.source}, and its rows' positions (from 0) "
                f"are not the ids in {scores.account.source}: {listing(ids.head(3).to_list())}.",
                f"Give the ratings an item column, or name it with {naming('item')}.",
            )
        unrated = ids.filter(np.bincount(order, minlength=len(ids)) == 0)
        if slip := _slip(unrated, ratings.items.filter(~scored)):
            why_unscored += f" (some ids differ from a scored one only by {slip})"
    ratings = ratings if scored.all() else _only(ratings, scored, why_unscored)
    if isinstance(scores, LabelledScores):
        scores = replace(scores, is_positive=scores.is_positive[order])
    return replace(
        scores,
        values=scores.values[order],
        items=ratings.items,
        weights=None if scores.weights is None else scores.weights[order],
        groups=None if scores.groups is None else renumbered(scores.groups[order])[0],
        account=scores.account.without(len(ids) - len(order), why_unrated),
    ), ratings


def positions_in(ids: pl.Series, wanted: pl.Series) -> Ints:
    """The position in the distinct `ids` of each of `wanted`, or -1."""
    known = ids.rename("id").to_frame().with_row_index("position")
    joined = wanted.rename("id").to_frame().join(known, on="id", how="left", maintain_order="left")
    return joined["position"].cast(pl.Int64).fill_null(-1).to_numpy()


def no_overlap(source: str, ids: pl.Series, other: str, other_ids: pl.Series) -> CrywolfError:
    """The error for two tables that have no item in common."""
    slip = _slip(ids, other_ids)
    return CrywolfError(
        f"No item is in both {source} (ids such as {listing(ids.head(3).to_list())}) and {other} "
        f"({listing(other_ids.head(3).to_list())}).",
        f"The ids differ only by {slip}. Ids are text: save them the same way in both."
        if slip
        else f"Check that both are about the same items, or name the ids with {naming('item')}.",
    )


def _slip(ids: pl.Series, others: pl.Series) -> str | None:
    for slip, undo in _SLIPS.items():
        ours, theirs = (side.to_frame().select(undo).to_series() for side in (ids, others))
        if ours.is_in(theirs.implode()).any():
            return slip
    return None


def _ids(scores: Scores, ratings: Ratings) -> pl.Series:
    if scores.items is not None:
        return scores.items
    positions = pl.Series("item", np.arange(len(scores.values))).cast(pl.String)
    # Ids that count from 1 would otherwise pair every item with its neighbour's score.
    strays = ratings.items.filter(~ratings.items.is_in(positions.implode()))
    if len(strays):
        raise CrywolfError(
            f"No item ids came with {scores.account.source}, so the ids are the positions 0 to "
            f"{len(positions) - 1:,}, but {ratings.account.source} has the items "
            f"{listing(strays.head(3).to_list())}.",
            f"Give the scores an item column, or name it with {naming('item')}.",
        )
    return positions


def _only(ratings: Ratings, items: Bools, why: str) -> Ratings:
    rows = items[ratings.item]
    rater, raters = renumbered(ratings.rater[rows])
    original = None if ratings.original is None else ratings.original[rows]
    return replace(
        ratings,
        item=renumbered(ratings.item[rows])[0],
        rater=rater,
        label=ratings.label[rows],
        items=ratings.items.filter(items),
        raters=ratings.raters.gather(raters),
        original=original if original is not None and original.any() else None,
        groups=None if ratings.groups is None else renumbered(ratings.groups[items])[0],
        gold=None if ratings.gold is None else ratings.gold[items],
        account=ratings.account.without(len(rows) - int(rows.sum()), why),
    )
