"""One label for each item from several people's ratings, and how well each person rates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from crywolf.data.ratings import Ratings, read_ratings
from crywolf.data.roles import Columns
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.design import totals
from crywolf.metrics.goal import check_confidence
from crywolf.raters import dawid_skene
from crywolf.raters.votes import TOO_FEW, Votes, as_percent, named, second_looks, shares
from crywolf.results import HIDDEN, Result, Table, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import Cell, counted, per_hundred, percent, stated_percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


Reference = Literal["gold", "others", "gold_and_others", "none"]


@dataclass(frozen=True)
class Scorecards:
    """Each rater beside a reference that they had no vote in: gold, or the item's other raters.

    Its frames hold codes; the consensus gives them names.
    """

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


Method = Literal["auto", "majority", "dawid_skene"]

_FITS = {
    "auto": dawid_skene.calibrated,
    "majority": dawid_skene.majority,
    "dawid_skene": dawid_skene.maximum_likelihood,
}


@takes_series
def consensus(
    ratings: Any,
    *,
    method: Method = "auto",
    gold: object = None,
    confidence: float = 0.95,
    order: Sequence[object] | None = None,
    columns: Columns | None = None,
    raters: Sequence[str] | None = None,
    encoding: str | None = None,
) -> "Consensus":
    """Combine each item's ratings into a label, and score the raters.

    "auto" weighs raters by their records and allows for hard items. "majority" counts one vote
    per rater. "dawid_skene" is the 1979 maximum-likelihood fit, whose probabilities are far too
    sure. `gold` is a table or mapping of item and true label: it fixes those items, informs the
    fit and serves as the raters' reference. `confidence` is that of the raters' intervals.

    >>> ratings = {"rater 1": ["ad", "ok"], "rater 2": ["ad", "ad"], "rater 3": ["ad", "ok"]}
    >>> cw.consensus(ratings, method="majority").items["label"].to_list()
    ['ad', 'ok']
    """
    if method not in _FITS:
        raise CrywolfError(
            f"There is no consensus method {method!r}.",
            f"Give {option('method')} one of {listing(list(_FITS))}.",
        )
    check_confidence(confidence)
    checked = read_ratings(
        ratings, columns=columns, raters=raters, order=order, gold=gold, encoding=encoding
    )
    votes = Votes.of(checked)
    cards = Scorecards(votes, checked.gold, confidence)
    fit = _FITS["majority" if cards.reference == "none" else method](votes, checked.gold)
    return Consensus(
        fitted_by=method,
        reference=cards.reference,
        confidence=confidence,
        classes=checked.classes,
        ratings=checked,
        fit=fit,
        cards=cards,
        notes=_cautions(fit),
        inputs=(checked.account,),
    )


@frozen
class Consensus(Result):
    """Each frame is built when it is first asked for.

    `reference` says what raters are scored against: "gold", the majority of each item's
    "others", "gold_and_others" where gold is too scarce to stand alone, or "none". Gold stands
    alone once the median rater has met 10 gold items, or where nothing else can be checked.

    `to_dict` leaves out `probabilities` and `error_rates`, and has the first 100 of `rate_next`.
    """

    title = "Consensus and raters"

    fitted_by: Method
    reference: Reference
    confidence: float
    classes: tuple[str, ...]
    ratings: Ratings = field(metadata=HIDDEN)
    fit: dawid_skene.Fit = field(metadata=HIDDEN)
    cards: Scorecards = field(metadata=HIDDEN)

    @cached_property
    def items(self) -> pl.DataFrame:
        """item, label (null for a tie) and confidence (null if no rating could be checked)."""
        label, belief = self.fit.labels()
        names = pl.Series([*self.classes, None], dtype=pl.String)
        frame = pl.DataFrame(
            {"item": self.ratings.items, "label": names.gather(label), "confidence": belief}
        )
        unknown = pl.lit(None, dtype=pl.Float64)
        return frame.with_columns(confidence=unknown) if self.reference == "none" else frame

    @cached_property
    def probabilities(self) -> pl.DataFrame:
        """item, and a column for each class. A class called "item" becomes "item (class)"."""
        taken = "item (class)"
        while taken in self.classes:
            taken += " (class)"
        names = [taken if name == "item" else name for name in self.classes]
        beliefs = self.fit.cells.by_class(self.fit.beliefs, self.fit.class_shares)
        return pl.DataFrame({"item": self.ratings.items, **dict(zip(names, beliefs, strict=True))})

    @cached_property
    def raters(self) -> pl.DataFrame:
        """Each rater's accuracy against the reference and their self-consistency, best first."""
        return self._with_names(self.cards.raters().sort("rank", "rater", nulls_last=True))

    @cached_property
    def per_class(self) -> pl.DataFrame:
        """Each rater's precision and recall for each class, against the reference."""
        return self._with_names(self.cards.per_class().sort("rater", "label"), "label")

    @cached_property
    def confusion(self) -> pl.DataFrame:
        """Every rater's confusion matrix against the reference, a row for each cell in use."""
        return self._with_names(self.cards.confusion(), "reference", "label")

    @cached_property
    def error_rates(self) -> pl.DataFrame | None:
        """For "dawid_skene" alone: the fitted chance of each label, by rater and true class."""
        cells = self.fit.cells
        if self.fit.rates is None:
            return None
        columns = {"rater": cells.rater, "true": cells.true, "label": cells.given}
        rates = pl.DataFrame({**columns, "rate": self.fit.rates}).filter(pl.col("rate") > 1e-12)
        return self._with_names(rates.sort(*columns), "true", "label")

    @cached_property
    def rate_next(self) -> pl.DataFrame:
        """Items without gold, those most worth another rating first: in doubt, with few raters.

        `doubt` is the default method's chance of a wrong label, whichever method gave the labels.
        """
        votes, gold = self.cards.votes, self.ratings.gold
        fit = self.fit if self.fitted_by == "auto" else dawid_skene.calibrated(votes, gold)
        doubt = (1 - fit.labels()[1]).round(9)
        frame = self.items.select("item", "label").with_columns(
            raters=votes.voters.astype(np.int64),
            doubt=pl.lit(None, dtype=pl.Float64) if self.reference == "none" else doubt,
        )
        ordered = np.argsort(-doubt / votes.voters, kind="stable")
        return frame[ordered if gold is None else ordered[gold[ordered] < 0]]

    def sentences(self) -> list[str]:
        if self.reference != "none":
            return [*_labels(self), *_raters(self), *_truth(self)]
        why = "no item has two raters" if self.cards.votes.raters > 1 else "there is only one rater"
        return [
            f"Accuracy cannot be measured, because {why}. Each item keeps the label it was given.",
            "To measure it, have a second rater label some of the same items, or add gold labels.",
        ]

    def tables(self) -> list[Table]:
        counts = self.items["label"].value_counts().sort("count", "label", descending=[True, False])
        rows = [
            (label or "unresolved", whole(count), percent(count / self.items.height))
            for label, count in counts.iter_rows()
        ]
        found = [Table("Consensus labels", ("Label", "Items", "Share"), rows)]
        if self.reference == "none":
            return found
        found += [_rater_table(self), _class_table(self)]
        doubtful = [
            (item, label or "unresolved", whole(raters), percent(doubt))
            for item, label, raters, doubt in self.rate_next.head(10).iter_rows()
        ]
        columns = "Item", "Label", "Raters", "Chance it is wrong"
        return found + [Table("Most worth another rating", columns, doubtful)] * bool(doubtful)

    def method(self) -> list[str]:
        if self.reference == "none":
            return ["With nothing to check a rating against, each item takes its rater's label."]
        unit = "items" if self.ratings.groups is None else "groups"
        return [
            _METHODS[self.fitted_by],
            "A consensus is not the truth: only gold labels can reveal errors that raters share.",
            f"Raters are scored against {_REFERENCES[self.reference]}, never against their own "
            "vote; a tied reference is shared among its classes. Intervals are at "
            f"{stated_percent(self.confidence)} confidence and take {unit} to be independent.",
            f"A figure that rests on fewer than {TOO_FEW} {unit} is pulled toward the team's and "
            'marked "too few". Ranks go by the low end of the interval.',
        ]

    def chart(self) -> "Chart":
        """Each rater's accuracy, with its interval."""
        from crywolf.charts.intervals import rater_accuracy

        rows = self.raters.drop_nulls("accuracy").to_dicts()
        return rater_accuracy(rows, _REFERENCES[self.reference])

    def to_dict(self) -> dict[str, Any]:
        """All but `probabilities` and `error_rates`, and only the first 100 of `rate_next`."""
        frames = {
            name: getattr(self, name) for name in ("items", "raters", "per_class", "confusion")
        }
        frames["rate_next"] = self.rate_next.head(100)
        return {**super().to_dict(), **{name: frame.to_dicts() for name, frame in frames.items()}}

    def _with_names(self, codes: pl.DataFrame, *class_columns: str) -> pl.DataFrame:
        classes = pl.Series(self.classes)
        return codes.with_columns(
            self.ratings.raters.gather(codes["rater"]).alias("rater"),
            *(classes.gather(codes[name]).alias(name) for name in class_columns),
        )


_REFERENCES = {
    "gold": "the gold labels",
    "others": "the other raters' majority",
    "gold_and_others": "the gold label, or else the other raters' majority",
    "none": "any reference",
}
_METHODS = {
    "auto": "Labels come from two models of each rater's errors, one of which has easy and hard "
    "items. Their probabilities are damped, because raters tend to err on the same items.",
    "majority": "Labels are the majority, with one vote per rater. Confidence is the winning "
    "share of the votes, not the chance of being right.",
    "dawid_skene": "Labels come from Dawid and Skene's 1979 maximum-likelihood fit. It takes all "
    "ratings to be independent, repeats included, so its confidence is usually far too high.",
}
_SURE = 0.9
_MOST_ROWS = 200


def _labels(of: Consensus) -> list[str]:
    items, tied = of.items, of.items["label"].null_count()
    said = f"{items.height - tied:,} of {counted(items.height, 'item')} got a consensus label"
    said += f", and {counted(tied, 'tie stays', 'ties stay')} unresolved." if tied else "."
    found = [said]
    if of.fitted_by == "auto" and (doubtful := int((items["confidence"] < _SURE).sum())):
        found.append(f"Confidence is under {_SURE:.0%} for {counted(doubtful, 'item')}.")
    fitted = of.fit.labels()[0]
    voted = dawid_skene.majority(of.cards.votes, of.ratings.gold).labels()[0]
    if overruled := int(((fitted != voted) & (fitted >= 0) & (voted >= 0)).sum()):
        found.append(
            "The raters' records and how common each class is overrule the majority on "
            f"{counted(overruled, 'item')}."
        )
    return found


def _raters(of: Consensus) -> list[str]:
    ranked, reference = of.raters.drop_nulls("rank"), _REFERENCES[of.reference]
    if len(of.ratings.raters) == 2 and of.reference == "others":
        return [
            "With two raters and no gold labels, nothing shows which is right when they differ."
        ]
    if ranked.is_empty():
        return [f"Every rater has too few checked items to be ranked: it takes {TOO_FEW}."]
    typical = per_hundred(float(np.median(ranked["accuracy"].to_numpy())))
    said = [f"A typical rater matches {reference} on about {typical} of every 100 items."]
    first, last = ranked.row(0, named=True), ranked.sort("accuracy_high").row(0, named=True)
    if first["accuracy_low"] > last["accuracy_high"]:
        said.append(
            f'Rater "{first["rater"]}" is near the top with {per_hundred(first["accuracy"])}, and '
            f'"{last["rater"]}" near the bottom with {per_hundred(last["accuracy"])}.'
        )
    if few := of.raters.height - ranked.height:
        said.append(
            f"{counted(few, 'rater has', 'raters have')} too few checked items to be ranked."
        )
    return said


def _truth(of: Consensus) -> list[str]:
    gold = of.ratings.gold
    if gold is None:
        return []
    right = (dawid_skene.majority(of.cards.votes, None).labels()[0] == gold)[gold >= 0]
    return [
        f"Gold labels fix {counted(len(right), 'item')}. The raters' majority alone would have got "
        f"{right.sum():,} of them right ({percent(right.mean())})."
    ]


def _cautions(fit: dawid_skene.Fit) -> tuple[str, ...]:
    """Signs that a maximum-likelihood fit should not be trusted."""
    votes = fit.cells.votes
    if fit.rates is not None and len(votes.item) < 5 * votes.raters * votes.classes:
        return (
            "Dawid-Skene has under five ratings per rater and class here, too few to learn each "
            "rater's errors from. The default method copes with that.",
        )
    return () if fit.settled else ("The Dawid-Skene fit was still moving when it was stopped.",)


def _rater_table(of: Consensus) -> Table:
    columns = ["Rank", "Rater", "Ratings", "Checked items", "Matches the reference"]
    repeats = of.raters["self_consistency"].count() > 0
    rows = [
        [
            Cell("too few") if row["too_few"] else whole(row["rank"]),
            row["rater"],
            whole(row["ratings"]),
            whole(row["judged"]),
            as_percent(row, "accuracy"),
            *([as_percent(row, "self_consistency")] if repeats else []),
        ]
        for row in of.raters.to_dicts()
    ]
    title = f"Raters against {_REFERENCES[of.reference]}"
    return Table(title, [*columns, "Self-consistency"] if repeats else columns, rows)


def _marked(cell: Cell, *, too_few: bool) -> Cell:
    return Cell(f"{cell}, too few", **cell.numbers, note="too few") if too_few else cell


def _class_table(of: Consensus) -> Table:
    scores = of.raters.select(pl.col("rater")).join(
        of.per_class, on="rater", maintain_order="left_right"
    )
    rows = [
        [
            row["rater"],
            row["label"],
            *(
                _marked(as_percent(row, name), too_few=row[f"{name}_too_few"])
                for name in ("precision", "recall")
            ),
        ]
        for row in scores.head(_MOST_ROWS).to_dicts()
    ]
    cut = f" (the first {_MOST_ROWS} of {scores.height:,})" if scores.height > _MOST_ROWS else ""
    return Table(f"Raters by class{cut}", ("Rater", "Label", "Precision", "Recall"), rows)
