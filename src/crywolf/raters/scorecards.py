"""Each rater beside a reference that they had no vote in: gold, or the item's other raters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from crywolf.metrics.design import totals
from crywolf.raters.shares import TOO_FEW, named, second_looks, shares
from crywolf.raters.votes import Votes
from crywolf.results.arrays import Bools, Floats, Ints

Reference = Literal["gold", "others", "gold_and_others", "none"]


@dataclass(frozen=True)
class Scorecards:
    """Frames of codes; the consensus gives them names."""

    votes: Votes
    gold: Ints | None
    confidence: float

    @cached_property
    def reference(self) -> Reference:
        """Gold alone where most raters met enough of it; else it stands in on its own items."""
        votes = self.votes
        if self.gold is None or (self.gold < 0).all():
            return "others" if votes.shared.any() else "none"
        known = self.gold >= 0
        met = totals(votes.rater, votes.weight * known[votes.item], votes.raters)
        enough = np.median(met.round(6)) >= TOO_FEW or not votes.shared[~known].any()
        return "gold" if enough else "gold_and_others"

    @cached_property
    def judged(self) -> pl.DataFrame:
        """A row for each label `given` and each class in its reference, with `hits` and `total`."""
        votes = self.votes
        gold = np.full(votes.items, -1) if self.gold is None else self.gold
        rating = np.flatnonzero(gold[votes.item] >= 0)
        on_gold = rating, gold[votes.item[rating]], np.ones(len(rating))
        parts: list[tuple[Ints, Ints, Floats]] = [on_gold]
        if self.reference != "gold":
            parts.append(_others_majority(votes, votes.shared & (gold < 0)))
        rating, true, part = map(np.concatenate, zip(*parts, strict=True))
        given, total = votes.label[rating], votes.weight[rating] * part
        unit = votes.unit_of(votes.item[rating])
        codes = {"rater": votes.rater[rating], "unit": unit, "true": true, "given": given}
        return pl.DataFrame({**codes, "hits": total * (true == given), "total": total})

    def raters(self) -> pl.DataFrame:
        """Best first, by the low end of the interval, so that a lucky few never outrank many."""
        votes = self.votes
        accuracy = _shrunk(shares(self.judged, ["rater"], self.confidence), pl.lit(0))
        again = shares(second_looks(votes), ["rater"], self.confidence)
        ranked = pl.when(~pl.col("too_few")).then("accuracy_low")
        return (
            pl.DataFrame({"rater": np.arange(votes.raters), "ratings": np.bincount(votes.rater)})
            .join(
                accuracy.select(
                    "rater", pl.col("total").alias("judged"), *named("accuracy"), "too_few"
                ),
                on="rater",
                how="left",
            )
            .join(again.select("rater", *named("self_consistency")), on="rater", how="left")
            .with_columns(
                pl.col("judged").fill_null(0).round().cast(pl.Int64),
                pl.col("too_few").fill_null(True),
            )
            .with_columns(rank=ranked.rank("min", descending=True).cast(pl.Int64))
        )

    def per_class(self) -> pl.DataFrame:
        """Precision and recall for each class that a rater gave or met."""
        precision, recall = (
            _shrunk(
                shares(self.judged.rename({side: "label"}), ["rater", "label"], self.confidence),
                pl.col("label"),
            ).select("rater", "label", *named(name), pl.col("too_few").alias(f"{name}_too_few"))
            for name, side in (("precision", "given"), ("recall", "true"))
        )
        return precision.join(recall, on=["rater", "label"], how="full", coalesce=True)

    def confusion(self) -> pl.DataFrame:
        """The cells that are not empty, as counts and as shares of their reference class."""
        rows = self.judged.with_columns(hits="total")
        cells = shares(rows, ["rater", "true"], self.confidence, split_by=["given"])
        return cells.select(
            "rater",
            pl.col("true").alias("reference"),
            pl.col("given").alias("label"),
            pl.col("hits").alias("count"),
            *named("share"),
            "too_few",
        )


def _others_majority(votes: Votes, items: Bools) -> tuple[Ints, Ints, Floats]:
    """Each rating of these items, a class that leads without its rater, and its part in any tie."""
    tally, most = votes.tally, np.zeros(votes.items)
    np.maximum.at(most, tally.item, tally.votes)
    # Only a class within one vote of the lead can lead once a vote is taken away.
    near = np.flatnonzero(items[tally.item] & (tally.votes > most[tally.item] - 1.001))
    rivals = np.bincount(tally.item[near], minlength=votes.items)
    sizes = rivals[votes.item]
    rating = np.repeat(np.arange(len(sizes)), sizes)
    offset = (np.cumsum(rivals) - rivals)[votes.item] - (np.cumsum(sizes) - sizes)
    entry = near[offset[rating] + np.arange(len(rating))]
    others = (tally.votes[entry] - _own_part(votes, rating, tally.label[entry])).round(9)
    most = np.zeros(len(sizes))
    np.maximum.at(most, rating, others)
    leads = others == most[rating]
    rating = rating[leads]
    return rating, tally.label[entry[leads]], 1 / np.bincount(rating)[rating]


def _own_part(votes: Votes, rating: Ints, label: Ints) -> Floats:
    """The part of their vote on its item that the rater of each `rating` gave to `label`."""
    part: Floats = (votes.label[rating] == label).astype(float)
    rows, ballot, size = votes.repeats
    again = np.flatnonzero(votes.weight[rating] < 1)
    theirs = ballot[np.searchsorted(rows, rating[again])]
    cast = np.sort(ballot * votes.classes + votes.label[rows])
    wanted = theirs * votes.classes + label[again]
    part[again] = (cast.searchsorted(wanted, "right") - cast.searchsorted(wanted)) / size[theirs]
    return part


def _shrunk(rows: pl.DataFrame, peers: pl.Expr) -> pl.DataFrame:
    """Pull each share that rests on too few units toward that of all the rows with its `peers`.

    Luck never lifts it above the peers that were measured well.
    """
    hits, total = pl.col("hits"), pl.col("total")
    team = (hits.sum().over("peers") + 1) / (total.sum().over("peers") + 2)
    measured = pl.col("share").filter(~pl.col("too_few")).mean().over("peers")
    pulled = pl.min_horizontal((hits + TOO_FEW * team) / (total + TOO_FEW), measured).round(10)
    share = pl.when("too_few").then(pulled).otherwise("share")
    return (
        rows.with_columns(peers=peers)
        .with_columns(share=share)
        .with_columns(
            low=pl.min_horizontal("low", "share"), high=pl.max_horizontal("high", "share")
        )
    )
