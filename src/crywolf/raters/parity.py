"""The model beside the raters: how good it is, and how much work it can take over."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from crywolf.data import Missing, positive_classes, read_ratings, read_scores
from crywolf.data.options import Need
from crywolf.errors import CrywolfError, option
from crywolf.metrics.costs import Costs
from crywolf.metrics.decision import point_at
from crywolf.metrics.goal import check_confidence
from crywolf.metrics.savings import savings
from crywolf.raters.consistency import self_consistency
from crywolf.raters.parity_inputs import Compared, compare
from crywolf.raters.parity_result import Human, Parity, Takeover
from crywolf.raters.pipeline import Pipeline

_SCORE_ROLES = {"item", "score", "weight", "group", "model"}


def parity(
    scores: Any,
    ratings: Any,
    *,
    positive: Any = None,
    tolerance: float = 0.1,
    confidence: float = 0.95,
    costs: Costs | None = None,
    workload: Mapping[Any, float] | None = None,
    gold: Any = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    rating_columns: Mapping[str, str] | None = None,
    raters: Sequence[str] | None = None,
    missing: Missing = "error",
) -> Parity:
    """Compare a model with the raters of the same items, and find how much it can take over.

    The `safe` threshold keeps the whole pipeline's error rate within `1 + tolerance` times
    today's, with `confidence`. `costs` adds hours and money. `workload` gives each rater's real
    number of decisions, and `gold` true labels to use as the reference. `columns` names columns by
    role; `rating_columns` is for ratings whose item or group column has a name of its own.
    """
    check_confidence(confidence)
    check_tolerance(tolerance)
    of_scores = {role: name for role, name in (columns or {}).items() if role in _SCORE_ROLES}
    of_ratings = {
        role: name
        for role, name in (columns or {}).items()
        if role not in _SCORE_ROLES or role == "item"
    }
    rated = read_ratings(
        ratings, columns={**of_ratings, **(rating_columns or {})}, raters=raters, gold=gold
    )
    positive_classes(rated.classes, positive)  # A missing `positive` is best told of the ratings.
    scored = read_scores(
        scores,
        Need(named=True, classes=rated.classes),
        columns=of_scores,
        model=model,
        positive=positive,
        missing=missing,
    )
    return _measure(compare(scored, rated, positive, workload), tolerance, confidence, costs)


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
    return Parity(
        human=Human(
            precision=pipeline.precision(None).estimate(confidence, if_none=none),
            recall=pipeline.recall(None).estimate(confidence, if_none=none),
            accuracy=pipeline.human_accuracy().estimate(confidence, if_none=none),
            self_consistency=self_consistency(compared.ratings, confidence),
        ),
        matched=takeover(rows["matched"], "the model never reaches the raters' precision"),
        safe=takeover(rows["safe"], too_wrong if limit is None else too_few),
        limit=takeover(limit, too_wrong),
        equal_share=takeover(equal, none),
        model_lead=pipeline.model_lead(equal, confidence),
        items=pipeline.counts.items,
        items_needed=pipeline.items_needed(tolerance, confidence) if rows["safe"] is None else None,
        gold_items=compared.judged.against_gold,
        blind_study=compared.ratings.original is not None,
        by_workload=compared.by_workload,
        tolerance=tolerance,
        confidence=confidence,
        names=names,
        counts=pipeline.counts,
        savings=savings(pipeline.counts, pipeline.work(), costs, rows, confidence)
        if costs
        else None,
        pipeline=pipeline,
        compared=compared,
        inputs=compared.accounts,
    )


def check_tolerance(tolerance: object) -> None:
    """Refuse a tolerance that is no part of today's errors."""
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= 1:
        raise CrywolfError(
            f"The tolerance must be from 0 to 1, not {tolerance!r}.",
            f"To allow 10% more errors than today, give {option('tolerance', 0.1)}.",
        )
