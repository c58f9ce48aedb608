"""How far raters agree with each other, and with themselves."""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, get_args

import polars as pl

from crywolf.data import Columns, Ratings, read_ratings
from crywolf.data.classes import grades_of
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import check_confidence
from crywolf.raters import agreement_words, coefficients
from crywolf.raters.coefficients import Coefficient
from crywolf.raters.consistency import self_consistency
from crywolf.raters.pairs import overlap, pairs
from crywolf.raters.shares import named, shares
from crywolf.raters.votes import Votes
from crywolf.results import HIDDEN, Estimate, Result, Table, frozen
from crywolf.results.result import plain
from crywolf.stats.intervals import Ratio

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

Level = Literal["nominal", "ordinal", "interval", "ratio"]

_ALONE = "no item was rated by two different raters"
_COEFFICIENTS = (
    "alpha_nominal",
    "alpha_ordinal",
    "alpha_interval",
    "alpha_ratio",
    "fleiss_kappa",
    "cohen_kappa",
    "ac1",
    "brennan_prediger",
)


def agreement(
    ratings: Any,
    *,
    level: Level | None = None,
    order: Sequence[object] | None = None,
    confidence: float = 0.95,
    columns: Columns | None = None,
    raters: Sequence[str] | None = None,
) -> "Agreement":
    """Measure how far raters agree, with intervals for new items rated by the same team.

    `ratings` is a table or file with a row for each rating, or a column for each of `raters`.
    `order` lists grades from lowest to highest. `level` chooses which alpha is `.alpha`: by
    default ordinal when the grades were ordered, and otherwise nominal.
    """
    check_confidence(confidence)
    checked = read_ratings(ratings, columns=columns, raters=raters, order=order)
    votes = Votes.of(checked)
    return Agreement(
        level=_level(level, order, checked),
        confidence=confidence,
        classes=checked.classes,
        counts={
            "items": votes.items,
            "shared_items": int(votes.shared.sum()),
            "raters": votes.raters,
            "ratings": len(votes.item),
        },
        ratings=checked,
        votes=votes,
        inputs=(checked.account,),
    )


def _level(level: Level | None, order: object, ratings: Ratings) -> Level:
    if level is None:
        graded = ratings.grades is not None
        ordered = order is not None or (graded and grades_of(ratings.classes) is None)
        level = "ordinal" if ordered else "nominal"
    if level not in get_args(Level):
        raise CrywolfError(
            f"There is no level {level!r}.",
            f"Give {option('level')} one of {listing(get_args(Level))}.",
        )
    if level != "nominal" and ratings.grades is None:
        raise CrywolfError(
            f"The {level} level needs an order, and the labels are {listing(ratings.classes)}.",
            f"List them from lowest to highest with {option('order')}.",
        )
    return level


@frozen
class Agreement(Result):
    """Each figure is computed when it is first asked for. Repeats never count as agreement."""

    title = "Agreement between raters"

    level: Level
    confidence: float
    classes: tuple[str, ...]
    counts: dict[str, int]
    ratings: Ratings = field(metadata=HIDDEN)
    votes: Votes = field(metadata=HIDDEN)

    @cached_property
    def percent(self) -> Estimate:
        """The chance that two different raters of an item give it the same label."""
        votes = self.votes
        if not votes.shared.any():
            return Estimate.undefined(_ALONE)
        agreeing = 1 - coefficients.fleiss_kappa(votes).apart
        ratio = Ratio.of_units(votes.per_unit(agreeing), votes.per_unit(votes.shared * 1.0))
        return ratio.estimate(self.confidence, if_none=_ALONE)

    @property
    def alpha(self) -> Estimate:
        """Krippendorff's alpha at `level`."""
        estimate: Estimate = getattr(self, f"alpha_{self.level}")
        return estimate

    @cached_property
    def alpha_nominal(self) -> Estimate:
        return self._estimate("alpha_nominal")

    @cached_property
    def alpha_ordinal(self) -> Estimate:
        return self._estimate("alpha_ordinal")

    @cached_property
    def alpha_interval(self) -> Estimate:
        return self._estimate("alpha_interval")

    @cached_property
    def alpha_ratio(self) -> Estimate:
        """For amounts with a true zero, where 1 against 2 is as far apart as 10 against 20."""
        return self._estimate("alpha_ratio")

    @cached_property
    def fleiss_kappa(self) -> Estimate:
        """For any number of raters per item. With two it is Scott's pi."""
        return self._estimate("fleiss_kappa")

    @cached_property
    def cohen_kappa(self) -> Estimate:
        """For two raters, on the items that both rated. For more, Conger's extension of it."""
        return self._estimate("cohen_kappa")

    @cached_property
    def ac1(self) -> Estimate:
        """Gwet's AC1, which stays near percent agreement when one class is rare."""
        return self._estimate("ac1")

    @cached_property
    def brennan_prediger(self) -> Estimate:
        """Agreement beyond that of raters who pick any class with equal chance."""
        return self._estimate("brennan_prediger")

    @cached_property
    def self_consistency(self) -> Estimate:
        """The chance that a rater who sees an item again gives it the same label."""
        return self_consistency(self.ratings, self.confidence)

    @cached_property
    def standard_errors(self) -> dict[str, float | None]:
        """Gwet's standard errors, to set beside published ones. The intervals are safer."""
        found = {name: self._coefficient(name) for name in ("percent", *_COEFFICIENTS)}
        return {k: None if isinstance(c, str) else c.standard_error() for k, c in found.items()}

    @cached_property
    def per_class(self) -> pl.DataFrame:
        """For each label, its share of the votes and the chance that a second rater agrees."""
        votes, tally = self.votes, self.votes.tally
        rows = pl.DataFrame(
            {
                "label": tally.label,
                "unit": votes.unit_of(tally.item),
                "hits": tally.agreeing / (votes.voters - 1).clip(1)[tally.item],
                "total": tally.votes * votes.shared[tally.item],
            }
        )
        return shares(rows, ["label"], self.confidence).select(
            pl.lit(pl.Series("label", self.classes)).gather("label"),
            (pl.col("total") / pl.col("total").sum()).alias("share"),
            *named("agreement"),
        )

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """Percent agreement and Cohen's kappa for each pair of the twelve busiest raters."""
        names = pl.lit(self.ratings.raters)
        found = pairs(self.votes, self.confidence)
        return found.with_columns(first=names.gather("first"), second=names.gather("second"))

    def sentences(self) -> list[str]:
        return agreement_words.sentences(self)

    def tables(self) -> list[Table]:
        return agreement_words.tables(self)

    def method(self) -> list[str]:
        return agreement_words.method(self)

    def chart(self) -> "Chart":
        """Agreement on each class, beside what chance alone would give."""
        from crywolf.charts.raters import class_agreement

        return class_agreement(self.per_class.to_dicts())

    def to_dict(self) -> dict[str, Any]:
        names = "percent", "alpha", *_COEFFICIENTS, "self_consistency", "standard_errors"
        figures = {name: getattr(self, name) for name in (*names, "per_class", "pairs")}
        return {**super().to_dict(), **plain(figures)}

    def _estimate(self, name: str) -> Estimate:
        found = self._coefficient(name)
        return (
            Estimate.undefined(found) if isinstance(found, str) else found.estimate(self.confidence)
        )

    def _coefficient(self, name: str) -> Coefficient | str:
        """The coefficient of that name, or the reason why there is none."""
        votes, grades = self.votes, self.ratings.grades
        if not votes.shared.any():
            return _ALONE
        makers: dict[str, Callable[[Votes], Coefficient]] = {
            "percent": coefficients.percent_agreement,
            "alpha_nominal": coefficients.nominal_alpha,
            "fleiss_kappa": coefficients.fleiss_kappa,
            "cohen_kappa": coefficients.cohen_kappa,
            "ac1": coefficients.ac1,
            "brennan_prediger": coefficients.brennan_prediger,
        }
        if grades is not None:
            makers["alpha_ordinal"] = coefficients.ordinal_alpha
            makers["alpha_interval"] = partial(coefficients.interval_alpha, grades=grades)
            makers["alpha_ratio"] = partial(coefficients.ratio_alpha, grades=grades)
            if name == "alpha_ratio" and grades.min() < 0:
                return "some labels are negative, which no ratio scale has"
        if name not in makers:
            return "the labels are not numbers and no order was given"
        used = coefficients.shared_votes(votes).nonzero()[0]
        known = votes.classes if name in ("ac1", "brennan_prediger") else len(used)
        if known == 1 and name != "percent":
            only = self.classes[used[0]]
            return f'every label compared is "{only}", so chance alone would agree every time'
        if name == "cohen_kappa" and votes.raters == 2:
            votes = overlap(votes, (votes.rater == 0).nonzero()[0], votes.rater.nonzero()[0])
        return makers[name](votes)
