"""Each rater beside a reference that they had no vote in: gold, or the item's other raters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from crywolf.raters.consistency import second_looks
from crywolf.raters.shares import TOO_FEW, named, shares
from crywolf.raters.votes import Votes, sums
from crywolf.results.arrays import Ints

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
        met = sums(votes.rater, votes.weight * known[votes.item], votes.raters)
        enough = np.median(met.round(6)) >= TOO_FEW or not votes.shared[~known].any()
        return "gold" if enough else "gold_and_others"

    @cached_property
    def judged(self) -> pl.DataFrame:
        """A row for each label `given` and each class in its reference, with `hits` and `total`."""
        votes = self.votes
        columns = {"item": votes.item, "rater": votes.rater, "given": votes.label}
        ballots = (
            pl.DataFrame({**columns, "unit": votes.unit_of(votes.item)})
            .cast(pl.Int64)
            .with_columns(vote=votes.weight)
        )
        gold = np.full(votes.items, -1) if self.gold is None else self.gold.astype(np.int64)
        ballots = ballots.with_columns(true=gold[votes.item])
        parts = [ballots.filter(pl.col("true") >= 0).with_columns(part=1.0)]
        if self.reference != "gold":
            rest = ballots.filter(pl.col("true") < 0).drop("true")
            parts.append(rest.join(_others_majority(rest), on=["item", "rater"]))
        total = pl.col("vote") * pl.col("part")
        hits = total * (pl.col("true") == pl.col("given"))
        return pl.concat(parts).select("rater", "unit", "true", "given", hits=hits, total=total)

    def raters(self) -> pl.DataFrame:
        """Best first, by the low end of the interval, so that a lucky few never outrank many."""
        votes = self.votes
        accuracy = _shrunk(shares(self.judged, ["rater"], self.confidence), pl.lit(0))
        again = shares(second_looks(votes).cast({"rater": pl.Int64}), ["rater"], self.confidence)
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


def _others_majority(ballots: pl.DataFrame) -> pl.DataFrame:
    """For each rater of each item, the classes that lead without them; ties get equal parts."""
    seat, votes, others = ["item", "rater"], pl.col("votes"), pl.col("others")
    own = ballots.group_by(*seat, true="given").agg(pl.col("vote").sum())
    within_reach = (
        own.group_by("item", "true")
        .agg(votes=pl.col("vote").sum())
        .filter(votes > votes.max().over("item") - 1.001)
    )
    return (
        own.select(seat)
        .unique()
        .join(within_reach, on="item")
        .join(own, on=[*seat, "true"], how="left")
        .select(*seat, "true", others=(votes - pl.col("vote").fill_null(0)).round(9))
        .filter(others > 0, others == others.max().over(seat))
        .select(*seat, "true", part=1 / pl.len().over(seat))
    )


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
