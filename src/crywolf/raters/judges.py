"""LLM judges beside the raters: whether each can replace one, and which judge is better."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from crywolf.data import Columns, Ratings, read_ratings
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import check_confidence
from crywolf.raters.agreement import Level, agreement
from crywolf.raters.judge_answers import read_answers
from crywolf.raters.judge_inputs import Panel, Unanswered, seat
from crywolf.raters.judge_result import Judge, Judges
from crywolf.raters.kappas import Figure, References
from crywolf.raters.parity import check_tolerance
from crywolf.raters.votes import Votes
from crywolf.results import Estimate, Verdict
from crywolf.results.arrays import Floats
from crywolf.stats.holm import holm

_KAPPAS, _LEADS = (-1.0, 1.0), (-2.0, 2.0)
_MOST_GROWTH = 30  # A forecast past this rests on a gap that is mostly noise.


def assess_judges(
    answers: Any,
    ratings: Any,
    *,
    tolerance: float = 0.1,
    confidence: float = 0.95,
    positive: Any = None,
    level: Literal["nominal", "interval"] | None = None,
    order: Sequence[object] | None = None,
    gold: Any = None,
    models: Sequence[str] | None = None,
    missing: Unanswered = "error",
    columns: Columns | None = None,
    rating_columns: Columns | None = None,
    raters: Sequence[str] | None = None,
) -> Judges:
    """Say whether each judge can replace a rater, and whether the best is really the best.

    `answers` has a row for each item and judge, or a column for each judge, with labels, grades
    or scores; `models` picks some judges by name. A judge can replace a rater if, allowing for
    chance, it disagrees with raters at most `1 + tolerance` times as much as they do with each
    other, and keeps `1 - tolerance` of their agreement.

    `positive` reduces the labels to those classes or not. `order` lists grades from lowest to
    highest; at the `level` "interval", near misses then cost less than far ones. `gold` has true
    labels to use as the reference. `missing` says what becomes of an item that some judge did not
    answer with one of the raters' labels. `columns` names the answers' columns by role, and
    `rating_columns` and `raters` those of the ratings.
    """
    check_confidence(confidence)
    check_tolerance(tolerance)
    rated = read_ratings(ratings, columns=rating_columns, raters=raters, order=order, gold=gold)
    graded = positive is None and _graded(rated, level, order)
    read = read_answers(answers, rated.classes, models, columns)
    panel = seat(read, rated, positive, missing, graded)
    references = _references(panel, rated.grades if graded else None)
    human = references.raters_kappa()
    kappas = {name: references.kappa(labels) for name, labels in panel.labels.items()}
    kappas = dict(sorted(kappas.items(), key=lambda pair: -round(pair[1].value, 12)))
    _refuse_backward_scores(kappas, panel)
    return Judges(
        judges=_judged(kappas, human, panel, tolerance, confidence),
        human=human.estimate(confidence, _KAPPAS),
        bar=max(0, (1 - tolerance) * human.value, 1 - (1 + tolerance) * (1 - human.value)),
        items=references.votes.items,
        gold_items=int((references.gold >= 0).sum()),
        classes=panel.ratings.classes,
        graded=graded,
        tolerance=tolerance,
        confidence=confidence,
        panel=panel,
        references=references,
        others=read.others,
        notes=read.notes,
        inputs=panel.accounts,
    )


def _graded(ratings: Ratings, level: Level | None, order: object) -> bool:
    """Numbers may be grades or names. They are evidently grades if raters mostly miss narrowly."""
    if level not in (None, "nominal", "interval"):
        raise CrywolfError(
            f"There is no level {level!r} for judges.",
            f"Give {option('level')} 'nominal' or 'interval'.",
        )
    if level is not None or order is not None:
        return agreement(ratings, level=level or "interval").level == "interval"
    if ratings.grades is None or len(ratings.classes) < 3:
        return False
    agreed = agreement(ratings)
    if (agreed.alpha_interval.low or 0) > (agreed.alpha_nominal.value or 0):
        return True
    raise CrywolfError(
        f"The labels {listing(ratings.classes)} could be grades, or the names of classes.",
        f"For grades, where a near miss is a small error, give {option('level', 'interval')}. "
        f"Otherwise give {option('level', 'nominal')}.",
    )


def _references(panel: Panel, grades: Floats | None) -> References:
    ratings = panel.ratings
    references = References(Votes.of(ratings), ratings.gold, panel.weights, grades)
    if len(used := np.flatnonzero(references.class_shares)) == 1:
        raise CrywolfError(
            f"Every reference is {listing([ratings.classes[used[0]]])}, so a judge that always "
            "said so would look perfect.",
            "Rate items of the other classes too.",
        )
    return references


def _refuse_backward_scores(kappas: dict[str, Figure], panel: Panel) -> None:
    if backward := [name for name in panel.thresholds if kappas[name].p_below(0) < 0.001]:
        raise CrywolfError(
            f"The scores of {listing(backward)} are lower on the items that raters call "
            f"{listing(panel.ratings.classes[-1:])}, so they run the wrong way.",
            f"Check {option('positive')} or {option('order')}, or negate the scores.",
        )


def _judged(
    kappas: dict[str, Figure], human: Figure, panel: Panel, tolerance: float, confidence: float
) -> tuple[Judge, ...]:
    """`kappas` has the best first."""
    risk, best, count = 1 - confidence, next(iter(kappas.values())), len(kappas)
    bars = [_bars(kappa, human, tolerance) for kappa in kappas.values()]
    # To be met, each bar must be cleared. To be missed, any will do, so they share the risk.
    met = holm(np.array([max(f.p_above(at) for f, at in each) for each in bars]), risk)
    missed = holm(np.array([2 * min(f.p_below(at) for f, at in each[:2]) for each in bars]), risk)
    # Any judge might have come first, so the intervals hold for every pair at once.
    pair_risk = risk / max(count * (count - 1) / 2, 1)
    found = []
    for place, (name, kappa) in enumerate(kappas.items()):
        verdict = Verdict.MET if met[place] else Verdict.UNDECIDED
        verdict = Verdict.NOT_MET if missed[place] else verdict
        nearest, at = min(bars[place], key=lambda bar: bar[0].value - bar[1])
        behind = best.minus(kappa).estimate(1 - pair_risk, _LEADS)
        found.append(
            Judge(
                name=name,
                verdict=verdict,
                kappa=kappa.estimate(confidence, _KAPPAS),
                lead=kappa.minus(human).estimate(confidence, _LEADS),
                behind_best=behind if place else Estimate.undefined("it comes first"),
                beaten=(behind.low or 0) > 0,
                items_needed=_items(nearest.growth_needed(at, risk / count), panel)
                if verdict is Verdict.UNDECIDED
                else None,
                unanswered=int((panel.labels[name] < 0).sum()),
                thresholds=panel.thresholds.get(name),
            )
        )
    return tuple(found)


def _bars(kappa: Figure, human: Figure, tolerance: float) -> list[tuple[Figure, float]]:
    """What must lie above what: for the agreement kept, the disagreement added, and chance."""
    return [
        (kappa.minus(human, 1 - tolerance), 0),
        (kappa.minus(human, 1 + tolerance), -tolerance),
        (kappa, 0),
    ]


def _items(growth: float, panel: Panel) -> int | None:
    if growth > _MOST_GROWTH:
        return None
    return int(float(f"{max(growth, 1.2) * len(panel.weights):.2g}"))
