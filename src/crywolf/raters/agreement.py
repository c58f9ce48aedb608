"""How far raters agree with each other, and with themselves."""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import polars as pl

from crywolf.data.classes import grades_of
from crywolf.data.ratings import Ratings, read_ratings
from crywolf.data.roles import Columns
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import check_confidence
from crywolf.raters import coefficients
from crywolf.raters.coefficients import Coefficient
from crywolf.raters.votes import BUSIEST, Votes, as_percent, named, self_consistency, shares
from crywolf.results import HIDDEN, Estimate, Result, Table, frozen
from crywolf.results.estimate import in_row
from crywolf.results.words import counted, decimal, per_hundred, percent, stated_percent, whole
from crywolf.stats.intervals import Ratio

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


Level = Literal["nominal", "ordinal", "interval", "ratio"]

_ALONE = "no item was rated by two different raters"
_DETAILS = ("self_consistency", "standard_errors", "per_class", "pairs")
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


@takes_series
def agreement(
    ratings: Any,
    *,
    level: Level | None = None,
    order: Sequence[object] | None = None,
    confidence: float = 0.95,
    columns: Columns | None = None,
    raters: Sequence[str] | None = None,
    encoding: str | None = None,
) -> "Agreement":
    """Measure how far raters agree, with intervals for new items rated by the same team.

    `ratings` is a table or file with a row for each rating, or a column for each of `raters`.
    `order` lists grades from lowest to highest. `level` chooses which alpha is `.alpha`: by
    default ordinal when the grades were ordered, and otherwise nominal.

    The coefficients follow Gwet's Handbook of Inter-Rater Reliability, and Krippendorff's Content
    Analysis for alpha.

    >>> agreed = cw.agreement({"rater 1": list("aabb"), "rater 2": list("aaba")})
    >>> agreed.percent.value, round(agreed.cohen_kappa.value, 2)
    (0.75, 0.5)
    """
    check_confidence(confidence)
    checked = read_ratings(ratings, columns=columns, raters=raters, order=order, encoding=encoding)
    votes = Votes.of(checked)
    return Agreement(
        level=level_of(level, order, checked),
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


def level_of(level: Level | None, order: object, ratings: Ratings) -> Level:
    """The level that was asked for, if the labels allow it, or else the evident one."""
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

    _derived = "percent", "alpha", *_COEFFICIENTS, *_DETAILS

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
        ratio = Ratio.of_units(votes.per_unit(1 - votes.apart), votes.per_unit(votes.shared * 1.0))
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
        """Like the ordinal and ratio ones, it needs numbers or an `order`, spaced evenly."""
        return self._estimate("alpha_interval")

    @cached_property
    def alpha_ratio(self) -> Estimate:
        """For amounts with a true zero, where 1 against 2 is as far apart as 10 against 20."""
        return self._estimate("alpha_ratio")

    @cached_property
    def fleiss_kappa(self) -> Estimate:
        """For any number of raters per item, even one. With two it is Scott's pi."""
        return self._estimate("fleiss_kappa")

    @cached_property
    def cohen_kappa(self) -> Estimate:
        """For two raters, on the items that both rated. For more, Conger's extension of it."""
        return self._estimate("cohen_kappa")

    @cached_property
    def ac1(self) -> Estimate:
        """Gwet's AC1, which stays near percent agreement when one class is rare.

        Here and in `brennan_prediger`, every class counts, even an unused one in `order`.
        """
        return self._estimate("ac1")

    @cached_property
    def brennan_prediger(self) -> Estimate:
        """Agreement beyond that of raters who pick any class with equal chance."""
        return self._estimate("brennan_prediger")

    @cached_property
    def self_consistency(self) -> Estimate:
        """The chance that a rater who sees an item again gives it the same label."""
        return self_consistency(self.votes, self.confidence)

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
                "hits": votes.seconded,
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
        votes, names, found = self.votes, self.ratings.raters, []
        shared = np.bincount(votes.rater[votes.shared[votes.item]], minlength=votes.raters)
        busiest = np.sort(np.argsort(-shared, kind="stable")[:BUSIEST]).tolist()
        rows_of = {names[rater]: np.flatnonzero(votes.rater == rater) for rater in busiest}
        for first, second in combinations(rows_of, 2):
            both, kappa = votes.overlap(rows_of[first], rows_of[second]), Estimate.undefined("")
            if both.items:
                if np.ptp(both.label):
                    kappa = coefficients.cohen_kappa(both).estimate(self.confidence)
                figures = 1 - both.apart.mean(), kappa.value, kappa.low, kappa.high
                found.append((first, second, both.items, *figures))
        numbers = dict.fromkeys(("percent", "kappa", "kappa_low", "kappa_high"), float)
        schema = {"first": str, "second": str, "items": int, **numbers}
        return pl.DataFrame(found, schema=schema, orient="row")

    def sentences(self) -> list[str]:
        agreed = self.percent
        if agreed.value is None:
            return [f"Agreement cannot be measured, because {agreed.reason}.", *_repeats(self)]
        return [
            f"Two raters give an item the same label {_times(agreed)}, going by "
            f"{counted(self.counts['shared_items'], 'item')} with two or more raters.",
            _beyond_chance(self.alpha),
            *_if_grades(self),
            *(_rare_class(self) or _weakest_class(self)),
            *_repeats(self),
            "Agreement is not accuracy: raters who share a blind spot agree and are wrong "
            "together.",
        ]

    def what_to_do(self) -> list[str]:
        if self.alpha.low is None or self.alpha.high is None:
            return ["Have more items rated by two people, with every kind of label among them."]
        if self.alpha.high < _RELIABLE:
            return ["Go over the disputed items with the raters, and sharpen the guidelines."]
        reliable = self.alpha.low >= _RELIABLE
        return ["Keep the guidelines as they are." if reliable else "Have more items rated twice."]

    def tables(self) -> list[Table]:
        if self.percent.value is None:
            return []
        rows = [
            (row["label"], percent(row["share"]), as_percent(row, "agreement"))
            for row in self.per_class.to_dicts()
        ]
        found = [
            Table(
                "Agreement",
                ("Measure", f"Value ({stated_percent(self.confidence)} interval)"),
                _measures(self),
            ),
            Table("Agreement by class", ("Label", "Share of votes", "A second rater agrees"), rows),
        ]
        if 2 < self.counts["raters"] <= _MOST_RATERS_FOR_PAIRS:
            columns = "Raters", "Items", "Same label", "Cohen's kappa"
            found.append(Table("Agreement by pair", columns, _pairs(self)))
        return found

    def method(self) -> list[str]:
        unit = "item" if self.ratings.groups is None else "group"
        return [
            "Agreement compares different raters on the same item. A rater has one vote per item, "
            "split over their repeats, which count only toward self-consistency.",
            f"Intervals are at {stated_percent(self.confidence)} confidence, for new items rated "
            f"by the same team, and take {unit}s to be independent. Each bound allows for one more "
            f"{unit} as bad or as good as can be, so it stays wide in small samples and for rare "
            "classes.",
        ]

    def chart(self) -> "Chart":
        """Agreement on each class, beside what chance alone would give."""
        from crywolf.charts.intervals import class_agreement

        return class_agreement(self.per_class.to_dicts())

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
            votes = votes.overlap((votes.rater == 0).nonzero()[0], votes.rater.nonzero()[0])
        return makers[name](votes)


# Krippendorff's own advice: rely on labels from 0.8, and draw tentative conclusions from 0.667.
_RELIABLE, _TENTATIVE = 0.8, 0.667
_MOST_RATERS_FOR_PAIRS = 6


def _times(estimate: Estimate) -> str:
    value, low, high = (per_hundred(x or 0) for x in (estimate.value, estimate.low, estimate.high))
    return f"about {value} times in 100 (between {low} and {high})"


def _beyond_chance(alpha: Estimate) -> str:
    if alpha.value is None or alpha.low is None or alpha.high is None:
        return f"Agreement beyond chance (alpha and kappa) is undefined, because {alpha.reason}."
    if alpha.low >= _RELIABLE:
        reading = f"above the usual bar of {_RELIABLE} for reliable labels"
    elif alpha.high < _TENTATIVE:
        reading = f"well below the usual bar of {_RELIABLE} for reliable labels"
    elif alpha.high < _RELIABLE:
        reading = f"below the usual bar of {_RELIABLE} for reliable labels"
    else:
        reading = f"and it takes more items to tell whether it clears the usual bar of {_RELIABLE}"
    scale = "On a scale where 0 is chance and 1 is perfect"
    return f"{scale}, Krippendorff's alpha is {alpha}, {reading}."


def _if_grades(of: Agreement) -> list[str]:
    """Numbers may be names or grades, and the nominal alpha of grades is far too harsh."""
    if of.level != "nominal" or len(of.classes) < 3:
        return []
    ordinal, nominal = of.alpha_ordinal, of.alpha.value
    if ordinal.value is None or nominal is None or ordinal.value <= nominal:
        return []
    return [f"If the labels are grades, where a near miss is a small error, alpha is {ordinal}."]


def _rare_class(of: Agreement) -> list[str]:
    """The paradox: high agreement, and a far lower alpha, because one class swamps the rest."""
    alpha, ac1 = of.alpha_nominal.value, of.ac1.value
    common, *others = of.per_class.sort("share", descending=True, maintain_order=True).to_dicts()
    if alpha is None or ac1 is None or common["share"] < 0.75 or ac1 - alpha < 0.15:
        return []
    rare = others[0]
    return [
        f"Agreement looks high while alpha is lower because {percent(common['share'])} of votes "
        f'are "{common["label"]}", so raters would mostly agree by chance. Gwet\'s AC1 ({ac1:.3f}) '
        "gives credit for those easy items; alpha and kappa give little.",
        f"The rare class shows it best. {_second_opinion(rare)}",
    ]


def _weakest_class(of: Agreement) -> list[str]:
    rows = of.per_class.sort("agreement_high", maintain_order=True)
    if rows.height < 2 or rows["agreement"][0] == 1:
        return []
    return [_second_opinion(rows.row(0, named=True))]


def _second_opinion(row: dict[str, float]) -> str:
    agreed = in_row(row, "agreement")
    return f'When one rater says "{row["label"]}", a second agrees {_times(agreed)}.'


def _repeats(of: Agreement) -> list[str]:
    if of.self_consistency.value is None:
        return []
    return [f"A rater who sees an item again repeats their label {_times(of.self_consistency)}."]


def _measures(of: Agreement) -> list[tuple[str, str]]:
    cohen = "Cohen's kappa" if of.counts["raters"] == 2 else "Cohen's kappa, Conger's form"
    measures = {
        f"Krippendorff's alpha, {of.level}": of.alpha,
        "Krippendorff's alpha, nominal": of.alpha_nominal,
        "Fleiss's kappa": of.fleiss_kappa,
        cohen: of.cohen_kappa,
        "Gwet's AC1": of.ac1,
    }
    rows = [("Same label", of.percent.as_percent())]
    rows += [(name, e.written(decimal, "undefined")) for name, e in measures.items()]
    if of.self_consistency.value is not None:
        rows.append(("Self-consistency", of.self_consistency.as_percent()))
    return rows


def _pairs(of: Agreement) -> list[tuple[str, ...]]:
    return [
        (
            f"{first} and {second}",
            whole(items),
            percent(same),
            Estimate(kappa, low, high).written(decimal, "undefined"),
        )
        for first, second, items, same, kappa, low, high in of.pairs.iter_rows()
    ]
