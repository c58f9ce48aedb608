"""The model beside the raters: how good it is, and how much work it can take over."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, Unpack

import numpy as np
import polars as pl

from crywolf.data.cells import positions_in
from crywolf.data.classes import positive_classes
from crywolf.data.ratings import Ratings, match, only, score_ids
from crywolf.data.roles import Columns
from crywolf.data.scores import Need, Reading, Scores, check_options
from crywolf.data.scores.reading import read_scores
from crywolf.data.scores.rows import TRAINED
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.costs import Costs
from crywolf.metrics.counts import curve_bounds
from crywolf.metrics.decision import Traced, point_at
from crywolf.metrics.design import totals
from crywolf.metrics.goal import check_confidence
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.sample import diagnosis, in_own_scores, wrong_way_round
from crywolf.metrics.savings import savings
from crywolf.raters import premises
from crywolf.raters.pipeline import MOST_GROWTH, Judged, Pipeline, judged_ratings
from crywolf.raters.votes import TOO_FEW, Votes, as_percent, named, self_consistency, shares
from crywolf.results import HIDDEN, Account, ClassNames, Estimate, Outcomes, Table, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.result import plain
from crywolf.results.words import counted, per_hundred, percent, score_text, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


@dataclass(frozen=True)
class Compared:
    """`scores` and `groups` have an entry for each item of `ratings`."""

    scores: Floats
    groups: Ints | None
    ratings: Ratings
    judged: Judged
    names: ClassNames
    by_workload: bool
    accounts: tuple[Account, Account]


def compare(
    scored: Scores, every: Ratings, positive: object, workload: Mapping[Any, float] | None
) -> Compared:
    """Judge the ratings of the scored items, and account for those that cannot be judged."""
    is_positive, names = positive_classes(every.classes, positive)
    scores, ratings = match(scored, every)
    loads = _workloads(workload, every, ratings)
    gold = ratings.gold
    judged = judged_ratings(
        Votes.of(ratings),
        is_positive[ratings.label],
        original=ratings.original,
        truth=None if gold is None else np.where(gold < 0, -1, is_positive[gold]),
        workload=loads,
    )
    _check_comparable(judged, scores, ratings, names)
    if scores.weights is not None:
        judged = replace(judged, weight=judged.weight * scores.weights[judged.item])
    unjudged = np.bincount(judged.item, minlength=len(ratings.items)) == 0
    is_part = np.count_nonzero(~unjudged) < max(len(scored.values), len(every.items))
    if is_part and scores.weights is None:
        # Of the work of raters who took no part, a study says nothing, and it may be any of these.
        others = loads is not None and sum((workload or {}).values()) > loads.sum() * (1 + 1e-9)
        pool = scores if others and every.original is not None else scored
        _require_random(pool, every, replace(ratings, groups=scores.groups), judged)
    why = "with no second rater" if ratings.original is None else "with no re-rated original"
    return Compared(
        scores=scores.values,
        groups=scores.groups,
        ratings=ratings,
        judged=judged,
        names=names,
        by_workload=loads is not None,
        accounts=(
            scores.account.without(int(unjudged.sum()), why),
            ratings.account.without(int(unjudged[ratings.item].sum()), f"of items {why}"),
        ),
    )


def _require_random(scored: Scores, every: Ratings, matched: Ratings, judged: Judged) -> None:
    """The judged items against all that were scored, and all that were rated."""
    weights, ids = totals(judged.item, judged.weight, len(matched.items)), score_ids(scored, every)
    compared, weights = only(matched, (weights > 0)[matched.item], ""), weights[weights > 0]
    values = scored.values
    if every.original is not None:  # The history says which are the others' items.
        took_part = every.raters.is_in(matched.raters.gather(np.unique(judged.rater)).implode())
        theirs = every.items.gather(every.item[every.original & ~took_part.to_numpy()[every.rater]])
        kept = ~ids.is_in(theirs.implode()) | ids.is_in(compared.items.implode())
        ids, values = ids.filter(kept), values[kept.to_numpy()]
    rated = matched if {TRAINED, "with no score"} & {*scored.account.left_out} else every
    places = positions_in(ids, compared.items)
    premises.require_random({"the model": values}, places, rated, compared, weights)


def _workloads(given: Mapping[Any, float] | None, every: Ratings, rated: Ratings) -> Floats | None:
    """Each rater's workload: as given, or counted from a history that goes beyond the study."""
    if given is None:
        if every.original is None:
            return None
        studied = np.bincount(every.item, ~every.original) > 0
        if studied[every.item].mean(where=every.original) > 0.5:
            return None
        history = np.bincount(every.rater, every.original)
        given = dict(zip(every.raters, history.tolist(), strict=True))
    loads = {str(rater).strip(): load for rater, load in given.items()}
    if absent := [rater for rater in rated.raters if rater not in loads]:
        raise CrywolfError(
            f"There is no workload for {listing(absent)}.",
            f"Give every rater's in {option('workload')}; 0 is for one who only gives references.",
        )
    if wrong := [
        r for r, n in loads.items() if not isinstance(n, Real) or not 0 <= float(n) < math.inf
    ]:
        raise CrywolfError(
            f"The workload of {listing(wrong)} is not a number of decisions.",
            "Give a number of zero or more for each rater.",
        )
    return np.array([loads[rater] for rater in rated.raters], dtype=float)


def _check_comparable(judged: Judged, scores: Scores, ratings: Ratings, names: ClassNames) -> None:
    if not len(judged.item):
        rated = "" if ratings.original is None else " with an original rating"
        raise premises.no_reference(ratings, f"scored item{rated}")
    if not judged.call.any():
        raise CrywolfError(
            f"No rater called any of the compared items {names.adjective}, so there is no "
            "precision to match.",
            f"Check {option('positive')}, or rate more items.",
        )
    if not np.isfinite(scores.values[judged.item]).any():
        raise CrywolfError(
            f"None of the compared items has a score in {scores.account.source}.",
            "Score the items that were rated.",
        )


def each_rater(compared: Compared, confidence: float) -> pl.DataFrame:
    """Each rater's precision, recall and accuracy, on their own items, the busiest first."""
    judged = compared.judged
    unit = judged.item if compared.groups is None else compared.groups[judged.item]
    table = pl.Series("rater", judged.rater).value_counts(name="items")
    for name, hits, total in (
        ("precision", judged.right_call, judged.call),
        ("recall", judged.right_call, judged.reference),
        ("accuracy", judged.agrees, 1),
    ):
        parts = {"hits": hits * judged.weight, "total": total * judged.weight}
        rows = pl.DataFrame({"rater": judged.rater, "unit": unit, **parts})
        each = shares(rows, ["rater"], confidence).select("rater", *named(name))
        table = table.join(each, on="rater", how="left")
    return table.with_columns(
        compared.ratings.raters.gather(table["rater"]).alias("rater"),
        too_few=pl.col("items") < TOO_FEW,
    ).sort(["items", "rater"], descending=[True, False])


_ALL_POSITIVE = "every decision compared is positive, so the items are no sample of all the work"
_ON_NOISE = (
    "References that err inflate that rate, and with it the tolerance. So the rate at which they "
    "overrule even the calls that the model is surest of is taken off as their own slips, and the "
    "rest is cut by what a small majority adds on hard items."
)
_FEW_ERRORS = 4  # Seeing no error at all shows only that fewer than about so many were due.


@dataclass(frozen=True)
class Human:
    """The average rater."""

    precision: Estimate
    recall: Estimate
    accuracy: Estimate
    self_consistency: Estimate


@dataclass(frozen=True)
class Takeover:
    """The model acting at `threshold`, which is None with a `reason` where there is no such one.

    `share`, `precision` and `recall` are the model's own. The pipeline's include the rater who
    decides the rest.
    """

    threshold: float | None
    share: Estimate
    precision: Estimate
    recall: Estimate
    pipeline_precision: Estimate
    pipeline_recall: Estimate
    reason: str | None = None

    @classmethod
    def none(cls, reason: str) -> Self:
        nothing = Estimate.undefined(reason)
        return cls(None, nothing, nothing, nothing, nothing, nothing, reason)


@frozen
class Parity(Traced):
    """The model and the raters against the same references.

    `safe` is the recommendation and the only promise. `matched` equals the raters' precision and
    `limit` uses up the tolerance, both on this sample. At `equal_share` the model calls as many
    items positive as the raters do, and `model_lead` is its accuracy there minus a rater's.
    Where nothing is safe, `items_needed` forecasts how many items in all would change that.

    `promise` names the error that `safe` bounds: "wrong_calls" against gold labels, or else
    "overruled_calls", from which most other raters differ. Those raters err too, so the tolerance
    is granted only on the part of today's errors that is estimated to be `truly_wrong`.
    """

    title: ClassVar[str] = "The model beside the raters"

    human: Human
    safe: Takeover
    matched: Takeover
    limit: Takeover
    equal_share: Takeover
    model_lead: Estimate
    items: int
    items_needed: int | None
    gold_items: int
    promise: Literal["wrong_calls", "overruled_calls"]
    truly_wrong: float
    blind_study: bool
    by_workload: bool
    tolerance: float
    confidence: float
    pipeline: Pipeline = field(metadata=HIDDEN)
    compared: Compared = field(metadata=HIDDEN)

    @cached_property
    def raters(self) -> pl.DataFrame:
        """Each rater's precision, recall and accuracy, with intervals."""
        return each_rater(self.compared, self.confidence)

    def policy(self) -> Policy:
        """The safe threshold as a rule to save and apply. People review what lies below it."""
        if self.safe.threshold is None:
            raise no_policy(*self.sentences())
        return Policy.of(
            self,
            act_at=self.safe.threshold,
            otherwise="review",
            positive=self.names.positive,
            goal={"tolerance": self.tolerance, "confidence": self.confidence},
            evidence={
                "items": self.items,
                "promise": self.promise,
                "human": self.human,
                **plain(self.safe),
            },
        )

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "raters": plain(self.raters)}

    def sentences(self) -> list[str]:
        found = diagnosis(self.counts, self.names)
        if self.safe.threshold is None and wrong_way_round(self.counts, self.names):
            return found  # Any verdict on the model would be one on the mix-up.
        return [
            *found,
            *self._on_safe(),
            *self._cost_sentences(),
            *self._on_comparison(),
            *self._on_matched(),
        ]

    def tables(self) -> list[Table]:
        today = self.human.precision
        options = [("Today", "none", "0%", _wrong(today), _value(self.human.recall))]
        options += [
            (
                name,
                score_text(each.threshold),
                each.share.as_percent(),
                _wrong(each.pipeline_precision),
                _value(each.pipeline_recall),
            )
            for name, each in (
                ("Safe", self.safe),
                ("Limit", self.limit),
                ("Matched", self.matched),
            )
            if each.threshold is not None
        ]
        errors = f"{self._wrong.capitalize()} per 1,000 calls"
        heads = ("", "Threshold", "Model takes over", errors, "Recall")
        measures = ("precision", "recall", "accuracy")
        average = (getattr(self.human, name).as_percent() for name in measures)
        people = [("Average", f"{self.items:,}", *average)]
        for row in self.raters.iter_rows(named=True):
            cells = ("too few" if row["too_few"] else as_percent(row, name) for name in measures)
            people.append((row["rater"], f"{row['items']:,}", *cells))
        return [
            Table(f"The whole pipeline's {self.names.adjective} calls", heads, options),
            *self._cost_tables(),
            Table("The raters", ("Rater", "Items", "Precision", "Recall", "Accuracy"), people),
        ]

    def method(self) -> list[str]:
        judged = "Each original decision" if self.blind_study else "Each rating"
        reference = "the majority of the item's other raters; a tie counts half"
        if self.gold_items:
            reference = f"the gold label ({counted(self.gold_items, 'item')}), or else {reference}"
        return [
            f"{judged} is judged against {reference}. The model is judged against the same "
            "references, and never votes in them. A majority can be wrong, so without gold labels "
            "these figures measure agreement with colleagues, not truth.",
            *(["Raters are weighted by their workload."] if self.by_workload else []),
            "In the pipeline, the model acts at or above the threshold and one rater decides the "
            f"rest. Its error rate is the part of its positive calls that is {self._wrong}.",
            *[_ON_NOISE] * (self.truly_wrong < 1),
            "The safe threshold rests on a paired large-sample test, with groups as the unit where "
            "there are any. The limit is where this sample's error rate reaches the tolerance, and "
            "the matched threshold is where the model's precision equals the raters'; neither is "
            f"a promise. Intervals are at {stated_percent(self.confidence)} confidence.",
            *self._cost_method(),
        ]

    def chart(self) -> Chart:
        from crywolf.charts.curve import Person, curve_chart

        band, marks = curve_bounds(self.counts, self._rows(), self.confidence), self._marks()
        shown = self.raters.filter(~pl.col("too_few")).select("rater", "precision", "recall")
        people = [Person(*row) for row in shown.drop_nulls().head(300).rows()]
        precision, recall = self.human.precision.value, self.human.recall.value
        average = (
            None if precision is None or recall is None else Person("Average", precision, recall)
        )
        return curve_chart(band, self.names, marks=marks, average=average, people=people)

    def outcomes(self) -> Outcomes:
        rows, per_thousand = self._rows(), 1000 / self.counts.total
        right, wrong = self.pipeline.left_to_people
        return replace(
            super().outcomes(),
            people_real=right[rows] * per_thousand,
            people_false=wrong[rows] * per_thousand,
            today_real=self.pipeline.today[0] * per_thousand,
            today_false=self.pipeline.today[1] * per_thousand,
        )

    def _own_marks(self) -> dict[str, float | None]:
        return {"safe": self.safe.threshold, "matched": self.matched.threshold}

    @property
    def _wrong(self) -> str:
        return self.promise.removesuffix("_calls")

    def _on_safe(self) -> list[str]:
        rate = f"the rate of wrong {self.names.adjective} calls"
        if self.promise == "overruled_calls":
            judges = "other raters or gold labels" if self.gold_items else "other raters"
            rate = f"the rate of {self.names.adjective} calls that {judges} would overrule"
        within = f"at most {stated_percent(self.tolerance)} above today's"
        if self.safe.threshold is not None:
            design = self.counts.design
            return [
                f"The model can safely take over {_value(self.safe.share)} of the work: set the "
                f"threshold at {score_text(self.safe.threshold)}.",
                f"It then calls the items at or above that score {self.names.adjective}, and a "
                f"person decides the rest. With {stated_percent(self.confidence)} confidence, "
                f"{rate} stays {within}.",
                *in_own_scores(self.inputs, self.safe.threshold),
                *self._on_references(),
                *(design.assumptions() if design else []),
            ]
        answer = [f"No threshold is shown to be safe, because {self.safe.reason}."]
        if self.limit.threshold is not None and self.safe.reason != _ALL_POSITIVE:
            answer += [
                f"On this sample the model could take over {_value(self.limit.share)} of the work "
                f"with {rate} {within}, but that is no promise.",
                *self._on_what_it_takes(),
                *self._on_references(),
            ]
        return answer

    def _on_references(self) -> list[str]:
        if self.promise == "wrong_calls":
            return []
        voters = self.compared.judged.voters
        few = bool(np.median(voters[voters > 0]) < 3)
        return [
            f"Other raters err too, so only {self.truly_wrong:.0%} of today's overruled calls are "
            "taken to be truly wrong, and the tolerance is granted on those alone. That is an "
            "estimate, meant to keep truly wrong calls within it too.",
            f"To make that a promise, give gold labels with {option('gold')}."
            + " Four raters an item would leave less to estimate." * few,
        ]

    def _on_what_it_takes(self) -> list[str]:
        wrong = self.pipeline.today[1] * self.truly_wrong / self.counts.total * self.items
        more = f"Even {MOST_GROWTH} times as many items would probably not show much of it."
        if self.items_needed:
            more = f"Rate about {self.items_needed:,} items in all to show a good part of it."
        if wrong * self.tolerance >= _FEW_ERRORS:
            return [more]
        return [
            f"Raters made about {counted(wrong, 'wrong call')} here, so the tolerance allows only "
            f"{wrong * self.tolerance:.1f} more, too few to rule out by chance. {more} Or raise "
            f"{option('tolerance')}, or set a floor on precision with `crywolf threshold`."
        ]

    def _on_comparison(self) -> list[str]:
        precision, recall = self.human.precision.value, self.human.recall.value
        lead = self.model_lead
        if precision is None or recall is None or lead.low is None or lead.high is None:
            return []
        if lead.low > 0:
            verdict = "Working alone, the model is more accurate than the average rater"
        elif lead.high < 0:
            verdict = "Working alone, the model is less accurate than the average rater"
        else:
            verdict = "These items cannot tell the model alone from the average rater"
        accuracy = self.human.accuracy.value or 0
        real = "really are" if self.promise == "wrong_calls" else "are confirmed"
        return [
            f"Of every 100 items that a rater calls {self.names.adjective}, about "
            f"{per_hundred(precision)} {real}, and a rater catches about {per_hundred(recall)} "
            "of every 100 that are.",
            f"{verdict}: right on {percent(accuracy + (lead.value or 0))} of items against "
            f"{percent(accuracy)}, at the threshold nearest the raters' own rate of "
            f"{self.names.adjective} calls.",
        ]

    def _on_matched(self) -> list[str]:
        if self.matched.threshold is None:
            return [f"There is no matched threshold, because {self.matched.reason}."]
        today, then = self.human.precision, self.matched.pipeline_precision
        answer = (
            f"At {score_text(self.matched.threshold)} the model matches the raters' precision and "
            f"takes over {_value(self.matched.share)} of the work. "
            f"{self._wrong.capitalize()} calls per 1,000 would go "
            f"from {_per_thousand(today.value)} to {_per_thousand(then.value)}"
        )
        if (then.value or 0) < (today.value or 0):
            answer += ", because it takes the easy items and people keep their errors on the rest"
        return [answer + "."]


def _value(estimate: Estimate) -> str:
    return "undefined" if estimate.value is None else percent(estimate.value)


def _per_thousand(precision: float | None) -> str:
    return "undefined" if precision is None else f"{1000 * (1 - precision):,.0f}"


def _wrong(precision: Estimate) -> str:
    middle, least, most = map(_per_thousand, (precision.value, precision.high, precision.low))
    return f"{middle} ({least} to {most})"


_SCORE_ROLES = {"score", "prediction", "confidence", "weight", "model", "split"}
_SCORE_ROLES |= {"item", "group", "parent", "thread"}


def parity(
    scores: Any,
    ratings: Any,
    *,
    tolerance: float = 0.1,
    confidence: float = 0.95,
    costs: Costs | None = None,
    workload: Mapping[Any, float] | None = None,
    gold: Any = None,
    rating_columns: Columns | None = None,
    raters: Sequence[str] | None = None,
    random_sample: bool = False,
    human_labels: bool = False,
    **reading: Unpack[Reading],
) -> Parity:
    """Compare a model with the raters of the same items, and find how much it can take over.

    The `safe` threshold keeps the whole pipeline's error rate within `1 + tolerance` times
    today's, with `confidence`. `costs` adds hours and money. `workload` gives each rater's real
    number of decisions, and `gold` true labels to use as the reference. `rating_columns` names the
    ratings' columns by role, where `columns` would be taken for the scores'. `human_labels` says
    that every rater is a person who rated alone, where one looks like a copy, a model or a coin,
    and `random_sample` that the rated items are one, where a column suggests several sources.

    >>> from crywolf.simulate.teams import Team
    >>> study = Team().blind_study(2000, np.random.default_rng(0))  # Simulated.
    >>> found = cw.parity(study.scores, study.ratings())
    >>> found.promise, round(found.safe.share.value, 1)
    ('overruled_calls', 0.3)
    """
    check_confidence(confidence)
    premises.check_tolerance(tolerance)
    check_options(reading, labelled=False)
    columns, positive = reading.get("columns") or {}, reading.get("positive")
    of_ratings = {
        role: name
        for role, name in columns.items()
        if role not in _SCORE_ROLES or role == "item" or (role in ("weight", "split") and not name)
    }
    rated = premises.read_references(
        ratings,
        positive,
        columns={**of_ratings, **(rating_columns or {})},
        raters=raters,
        gold=gold,
        beside_a_model={"random_sample": random_sample, "human_labels": human_labels},
        encoding=reading.get("encoding"),
    )
    positive_classes(rated.classes, positive)  # A missing `positive` is best told of the ratings.
    reading["columns"] = {role: name for role, name in columns.items() if role in _SCORE_ROLES}
    scored = read_scores(scores, Need(named=True, classes=rated.classes), **reading)
    compared = compare(scored, rated, positive, workload)
    guessers: list[str] = []
    if not human_labels:
        sides = premises.in_two_classes(compared.ratings, positive)[0]
        guessers = premises.require_people(sides, {"the model": compared.scores})
    if guessers:
        with premises.without(guessers, rated) as others:
            compared = compare(scored, others, positive, workload)
    return replace(
        _measure(compared, tolerance, confidence, costs), notes=premises.left_out(guessers)
    )


def _measure(
    compared: Compared, tolerance: float, confidence: float, costs: Costs | None
) -> Parity:
    pipeline, names = Pipeline(compared.scores, compared.judged, compared.groups), compared.names
    none = f"no reference is {names.adjective}"

    def takeover(row: int | None, reason: str) -> Takeover:
        if row is None:
            return Takeover.none(reason)
        point = point_at(pipeline.counts, pipeline.counts.thresholds[row], names, confidence)
        return Takeover(
            threshold=point.threshold,
            share=point.share,
            precision=point.precision,
            recall=point.recall,
            pipeline_precision=pipeline.precision(row).estimate(confidence, if_none=none),
            pipeline_recall=pipeline.recall(row).estimate(confidence, if_none=none),
        )

    rows = {"safe": pipeline.safe_row(tolerance, confidence), "matched": pipeline.matched_row()}
    limit, equal = pipeline.limit_row(tolerance), pipeline.equal_share_row()
    too_wrong = "at every threshold the model adds more errors than the tolerance allows"
    too_few = "there are too few items to show that any threshold stays within the tolerance"
    unsafe = too_wrong if limit is None else too_few
    if compared.judged.call.all():
        rows["safe"], unsafe = None, _ALL_POSITIVE
    return Parity(
        human=Human(
            precision=pipeline.precision(None).estimate(confidence, if_none=none),
            recall=pipeline.recall(None).estimate(confidence, if_none=none),
            accuracy=pipeline.human_accuracy().estimate(confidence, if_none=none),
            self_consistency=self_consistency(Votes.of(compared.ratings), confidence),
        ),
        matched=takeover(rows["matched"], "the model never reaches the raters' precision"),
        safe=takeover(rows["safe"], unsafe),
        limit=takeover(limit, too_wrong),
        equal_share=takeover(equal, none),
        model_lead=pipeline.model_lead(equal, confidence),
        items=pipeline.counts.items,
        items_needed=pipeline.items_needed(tolerance, confidence)
        if rows["safe"] is None and unsafe == too_few
        else None,
        gold_items=compared.judged.against_gold,
        promise="overruled_calls" if compared.judged.voters.any() else "wrong_calls",
        truly_wrong=pipeline.truly_wrong,
        blind_study=compared.ratings.original is not None,
        by_workload=compared.by_workload,
        tolerance=tolerance,
        confidence=confidence,
        names=names,
        counts=pipeline.counts,
        savings=savings(pipeline.counts, costs, rows, confidence, pipeline.work),
        pipeline=pipeline,
        compared=compared,
        inputs=compared.accounts,
    )
