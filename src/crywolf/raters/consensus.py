"""One label for each item from several people's ratings, and how well each person rates."""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from crywolf.data import Columns, Ratings, read_ratings
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import check_confidence
from crywolf.raters import consensus_words, fits
from crywolf.raters.scorecards import Reference, Scorecards
from crywolf.raters.votes import Votes
from crywolf.results import HIDDEN, Result, Table, frozen

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

Method = Literal["auto", "majority", "dawid_skene"]

_FITS = {"auto": fits.calibrated, "majority": fits.majority, "dawid_skene": fits.dawid_skene}


def consensus(
    ratings: Any,
    *,
    method: Method = "auto",
    gold: object = None,
    confidence: float = 0.95,
    order: Sequence[object] | None = None,
    columns: Columns | None = None,
    raters: Sequence[str] | None = None,
) -> "Consensus":
    """Combine each item's ratings into a label, and score the raters.

    "auto" weighs raters by their records and allows for hard items. "majority" counts one vote
    per rater. "dawid_skene" is the 1979 maximum-likelihood fit, whose probabilities are far too
    sure. `gold` is a table or mapping of item and true label: it fixes those items, informs the
    fit and serves as the raters' reference. `confidence` is that of the raters' intervals.
    """
    if method not in _FITS:
        raise CrywolfError(
            f"There is no consensus method {method!r}.",
            f"Give {option('method')} one of {listing(list(_FITS))}.",
        )
    check_confidence(confidence)
    checked = read_ratings(ratings, columns=columns, raters=raters, order=order, gold=gold)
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
        notes=consensus_words.cautions(fit),
        inputs=(checked.account,),
    )


@frozen
class Consensus(Result):
    """Each frame is built when it is first asked for.

    `reference` says what raters are scored against: "gold", the majority of each item's
    "others", "gold_and_others" where gold is too scarce to stand alone, or "none".
    """

    title = "Consensus and raters"

    fitted_by: Method
    reference: Reference
    confidence: float
    classes: tuple[str, ...]
    ratings: Ratings = field(metadata=HIDDEN)
    fit: fits.Fit = field(metadata=HIDDEN)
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
        fit = self.fit if self.fitted_by == "auto" else fits.calibrated(votes, gold)
        doubt = (1 - fit.labels()[1]).round(9)
        frame = self.items.select("item", "label").with_columns(
            raters=votes.voters.astype(np.int64),
            doubt=pl.lit(None, dtype=pl.Float64) if self.reference == "none" else doubt,
        )
        ordered = np.argsort(-doubt / votes.voters, kind="stable")
        return frame[ordered if gold is None else ordered[gold[ordered] < 0]]

    def sentences(self) -> list[str]:
        return consensus_words.sentences(self)

    def tables(self) -> list[Table]:
        return consensus_words.tables(self)

    def method(self) -> list[str]:
        return consensus_words.method(self)

    def chart(self) -> "Chart":
        """Each rater's accuracy, with its interval."""
        from crywolf.charts.raters import rater_accuracy

        rows = self.raters.drop_nulls("accuracy").to_dicts()
        return rater_accuracy(rows, consensus_words.REFERENCES[self.reference])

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
