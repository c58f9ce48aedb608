"""The model beside the raters: how good it is, and how much work it can take over."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl
from scipy.special import chdtrc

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
from crywolf.metrics.design import totals
from crywolf.metrics.goal import check_confidence
from crywolf.metrics.sample import diagnosis, wrong_way_round
from crywolf.raters import premises
from crywolf.raters.calls import Judged, judged_ratings
from crywolf.raters.pipeline import MOST_GROWTH, Ends, Pipeline, history_of
from crywolf.raters.takeover import (
    TOO_WRONG,
    UNRELATED,
    Handover,
    Human,
    Takeover,
    as_share,
    error_rate,
    priced,
)
from crywolf.raters.votes import TOO_FEW, Votes, as_percent, named, self_consistency, shares
from crywolf.results import HIDDEN, Account, ClassNames, Estimate, Table, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import (
    Gloss,
    Step,
    counted,
    per_hundred,
    percent,
    score_text,
    stated_percent,
    whole,
)

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

_UNEVEN = 0.05
"""Raters' parts of a sample are uneven where Pearson's test says so at this level."""


@dataclass(frozen=True)
class Compared:
    """`scores` and `groups` have an entry for each item of `ratings`."""

    scores: Floats
    groups: Ints | None
    ratings: Ratings
    judged: Judged
    pipeline: Pipeline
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
    judge = partial(
        judged_ratings,
        Votes.of(ratings),
        is_positive[ratings.label],
        original=ratings.original,
        truth=None if gold is None else np.where(gold < 0, -1, is_positive[gold]),
    )
    judged = judge(workload=loads)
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
    pipeline = Pipeline.of(scores.values, judged, scores.groups)
    if unjudged.any() and scores.weights is None:
        calls = judge(workload=None if workload is None else loads, alone=True)
        pipeline = _with_history(scores, calls, stratified=ratings.original is not None) or pipeline
        unjudged = pipeline.history.as_given(pipeline.history.weight) == 0
    why = "with no second rater" if ratings.original is None else "with no re-rated original"
    return Compared(
        scores=scores.values,
        groups=scores.groups,
        ratings=ratings,
        judged=judged,
        pipeline=pipeline,
        names=names,
        by_workload=loads is not None,
        accounts=(
            scores.account.without(int(unjudged.sum()), why),
            ratings.account.without(int(unjudged[ratings.item].sum()), f"of items {why}"),
        ),
    )


def _with_history(scores: Scores, calls: Judged, *, stratified: bool) -> Pipeline | None:
    """The pipeline on all the `calls`, of which a random part has a reference; None if all have.

    A study may have drawn as many of each rater's. Where the raters' parts are uneven, each is a
    stratum, and one who had none rated again is left out.
    """
    known, size = ~np.isnan(calls.reference), len(scores.values)
    made, drawn = (totals(calls.rater, calls.weight * each) for each in (1, known))
    rates = np.full(len(made), drawn.sum() / made.sum())
    if stratified:
        made, drawn = (totals(calls.rater, each * 1.0) for each in (known | True, known))
        due = (made * known.mean())[made > 0]
        if chdtrc(len(due) - 1, np.sum((drawn[made > 0] - due) ** 2 / due)) < _UNEVEN:
            rates = drawn / made.clip(1)
    calls = calls[rates[calls.rater] > 0]
    if (known := ~np.isnan(calls.reference)).all():
        return None
    weight, chance = (totals(calls.item, calls.weight * x, size) for x in (1, rates[calls.rater]))
    history = history_of(scores.values, calls, scores.groups)
    return Pipeline(history, calls[known], chance / weight.clip(1e-300))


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
_FEW_ERRORS = 4  # Seeing no error at all shows only that fewer than about so many were due.


@frozen
class Parity(Handover):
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
    _derived = ("raters",)

    matched: Takeover
    equal_share: Takeover
    model_lead: Estimate
    items_needed: int | None
    gold_items: int
    blind_study: bool
    by_workload: bool
    compared: Compared = field(metadata=HIDDEN)

    @cached_property
    def raters(self) -> pl.DataFrame:
        """Each rater's precision, recall and accuracy, with intervals."""
        return each_rater(self.compared, self.confidence)

    def sentences(self) -> list[str]:
        found = diagnosis(self.counts, self.names)
        if self.safe.reason is not None and wrong_way_round(self.counts, self.names):
            return found  # Any verdict on the model would be one on the mix-up.
        return [
            *found,
            *self._on_safe(),
            *self._cost_sentences(),
            *self._on_comparison(),
            *self._on_matched(),
        ]

    def tables(self) -> list[Table]:
        measures = ("precision", "recall", "accuracy")
        average = (getattr(self.human, name).as_percent() for name in measures)
        people = [("Average", whole(self.items), *average)]
        for row in self.raters.iter_rows(named=True):
            cells = ("too few" if row["too_few"] else as_percent(row, name) for name in measures)
            people.append((row["rater"], whole(row["items"]), *cells))
        return [
            self._options(recall=True, Matched=self.matched),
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
            *self._pipeline_method(),
            "The safe threshold rests on a paired large-sample test, with groups as the unit where "
            "there are any. The limit is where this sample's error rate reaches the tolerance, and "
            "the matched threshold is where the model's precision equals the raters'; neither is "
            f"a promise. Intervals are at {stated_percent(self.confidence)} confidence.",
            *self._cost_method(),
        ]

    def chart(self) -> Chart:
        from crywolf.charts.curve import Person, curve_chart

        counts, marks = self.pipeline.sample.counts, self._marks()
        rows = {name: counts.row_at(each) or 0 for name, each in marks.items()}
        traced = np.union1d(counts.spread_rows(), np.array([*rows.values()], dtype=np.int64))
        band, places = (
            curve_bounds(counts, traced, self.confidence),
            traced.searchsorted([*rows.values()]),
        )
        band["threshold"][places] = [*marks.values()]  # A history has more scores.
        marks = dict(zip(marks, band["threshold"][places].tolist(), strict=True))
        shown = self.raters.filter(~pl.col("too_few")).select("rater", "precision", "recall")
        people = [Person(*row) for row in shown.drop_nulls().head(300).rows()]
        precision, recall = self.human.precision.value, self.human.recall.value
        average = (
            None if precision is None or recall is None else Person("Average", precision, recall)
        )
        return curve_chart(band, self.names, marks=marks, average=average, people=people)

    def _own_marks(self) -> dict[str, float | None]:
        return {**super()._own_marks(), "matched": self.matched.threshold}

    @property
    def _judges(self) -> str:
        return "other raters or gold labels" if self.gold_items else "other raters"

    def _on_safe(self) -> list[str]:
        if self.safe.reason is None:
            design = self.counts.design if self.history is None else None
            return [
                *self._on_takeover(),
                *self._on_references(),
                *self._on_both_ends(),
                *(design.assumptions() if design else []),
            ]
        answer = [f"No threshold is shown to be safe, because {self.safe.reason}."]
        if self.limit.reason is None and self.safe.reason != _ALL_POSITIVE:
            answer += [*self._on_limit(), *self._on_what_it_takes(), *self._on_references()]
        return answer + self._on_both_ends() * bool(self.share_with_dismiss)

    def _on_references(self) -> list[str]:
        if self.promise == "wrong_calls":
            return []
        voters = self.compared.judged.voters
        few = bool(np.median(voters[voters > 0]) < 3)
        return [
            self._on_noise(),
            f"Gold labels would make that a promise: give {option('gold')}."
            + " Four raters an item would leave less to estimate." * few,
        ]

    def _on_what_it_takes(self) -> list[str]:
        wrong = self.pipeline.today[1] * self.truly_wrong / self.counts.total * self.items
        most = "all of this history" if self.history else f"{MOST_GROWTH} times as many items"
        more = f"Even {most} would probably not show much of it."
        if self.items_needed:
            more = f"Rate about {self.items_needed:,} items in all to show a good part of it."
        if wrong * self.tolerance >= _FEW_ERRORS:
            return [Step(more)]
        return [
            f"Raters made about {counted(wrong, 'wrong call')} here, so the tolerance allows only "
            f"{wrong * self.tolerance:.1f} more, too few to rule out by chance.",
            Step(
                f"{more} Or raise the tolerance, or set a floor on precision: use "
                f"{option('tolerance')}, or `crywolf threshold`."
            ),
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
            Gloss(
                f"Of every 100 items that a rater calls {self.names.adjective}, about "
                f"{per_hundred(precision)} {real}, and a rater catches about {per_hundred(recall)} "
                "of every 100 that are."
            ),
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
            f"takes over {as_share(self.matched.share)} of the work. "
            f"Of the {self.names.adjective} calls, the {self._wrong} ones would go "
            f"from {error_rate(today.value)} to {error_rate(then.value)}"
        )
        if (then.value or 0) < (today.value or 0):
            answer += ", because it takes the easy items and people keep their errors on the rest"
        return [Gloss(answer + ".")]


_SCORE_ROLES = {"score", "prediction", "confidence", "weight", "model", "split"}
_SCORE_ROLES |= {"item", "group", "parent", "thread"}


def parity(
    scores: Any,
    ratings: Any,
    *,
    tolerance: float = 0.1,
    dismiss: bool = False,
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
    today's, with `confidence`. With `dismiss`, the model also closes the clear negatives. Decisions
    that nobody rated again count too, where the others are a random part of them. `costs` adds
    hours and money. `workload` gives each rater's real number of decisions, and `gold` true labels
    to use as the reference. `rating_columns` names the ratings' columns by role, where `columns`
    would be taken for the scores'. `human_labels` says that every rater is a person who rated
    alone, where one looks like a copy, a model or a coin, and `random_sample` that the rated items
    are one, where a column suggests several sources.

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
        _measure(compared, tolerance, confidence, costs, bool(dismiss)),
        notes=premises.left_out(guessers),
    )


def _measure(
    compared: Compared, tolerance: float, confidence: float, costs: Costs | None, dismiss: bool
) -> Parity:
    pipeline, names, risk = compared.pipeline, compared.names, 1 - confidence

    def takeover(ends: Ends, reason: str) -> Takeover:
        return Takeover.of(pipeline, ends, names, confidence, if_none=reason)

    both, matched = pipeline.safe(tolerance, risk, dismiss=True), pipeline.matched_row()
    safe = both if dismiss else pipeline.safe(tolerance, risk)
    limit, equal = pipeline.limit(tolerance, dismiss=dismiss), pipeline.equal_share_row()
    too_few = "there are too few items to show that any threshold stays within the tolerance"
    unsafe = TOO_WRONG if limit == Ends() else too_few
    unsafe = _ALL_POSITIVE if compared.judged.call.all() else unsafe
    gold = pipeline.judged[pipeline.judged.voters == 0]
    if len(gold.item) and pipeline.history.is_ignored_by(gold.item, gold.call, gold.reference):
        both, safe, limit, unsafe = Ends(), Ends(), Ends(), UNRELATED
    items = int(np.count_nonzero(np.bincount(compared.judged.item)))
    repeats = self_consistency(Votes.of(compared.ratings), confidence)
    return Parity(
        human=Human.of(pipeline, repeats, confidence),
        matched=takeover(Ends(matched), "the model never reaches the raters' precision"),
        safe=takeover(safe, unsafe),
        limit=takeover(limit, TOO_WRONG),
        equal_share=takeover(Ends(equal), ""),
        model_lead=pipeline.model_lead(equal, confidence),
        items=items,
        history=None if pipeline.chance is None else pipeline.counts.items,
        items_needed=pipeline.items_needed(tolerance, confidence)
        if safe == Ends() and unsafe == too_few
        else None,
        gold_items=compared.judged.against_gold,
        promise="overruled_calls" if compared.judged.voters.any() else "wrong_calls",
        truly_wrong=pipeline.truly_wrong,
        blind_study=compared.ratings.original is not None,
        by_workload=compared.by_workload,
        dismiss=dismiss,
        share_with_dismiss=None if dismiss else pipeline.taken(both),
        tolerance=tolerance,
        confidence=confidence,
        names=names,
        counts=pipeline.counts,
        savings=priced(pipeline, costs, safe, confidence, matched=matched),
        pipeline=pipeline,
        compared=compared,
        inputs=compared.accounts,
    )
