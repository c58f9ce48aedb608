"""A leaderboard by the business goal, with a paired bootstrap to tell the models apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import narwhals as nw
import numpy as np
import polars as pl
from scipy.special import stdtrit

from crywolf.data.engines.engine import (
    GROUP,
    ITEM,
    POSITIVE,
    SCORE,
    SPREAD,
    UNLABELLED,
    WEIGHT,
    LazyScores,
)
from crywolf.data.scores import LabelledScores, LabelReading, Need
from crywolf.data.scores.reading import open_labelled
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.bounded import Target
from crywolf.metrics.certify import goal_tests
from crywolf.metrics.counts import Counts
from crywolf.metrics.decision import what_next
from crywolf.metrics.design import totals, weights_of
from crywolf.metrics.goal import Goal
from crywolf.metrics.missed import Misses, WithMisses
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.sample import (
    UNSEEN,
    Blanks,
    backward_hint,
    counts_of,
    in_own_scores,
    on_blanks,
    provisos,
    runs_backward,
)
from crywolf.metrics.threshold import SampleDecision, decide
from crywolf.results import HIDDEN, ClassNames, Estimate, Table, Verdict, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.missed import under_the_threshold
from crywolf.results.words import Cell, counted, percent, score_text, stated_percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


_PILES = 200
"""Groups are dealt into so many piles to resample, so the cost does not grow with the sample."""
_RESAMPLES = 2000


@dataclass(frozen=True)
class Resampled:
    """One model's bounded F1 in each resample. `effective_piles` is by Kish's formula."""

    values: Floats
    effective_piles: float

    def is_behind(self, leader: Resampled, risk: float) -> bool:
        """Resamples of a few groups vary too little, so the gap must pass a t-test as well."""
        gaps = leader.values - self.values
        if self.effective_piles < 2 or np.mean(gaps <= 1e-12) >= risk:
            return False
        spread = gaps.std() * (self.effective_piles / (self.effective_piles - 1)) ** 0.5
        return bool(gaps.mean() > -stdtrit(self.effective_piles - 1, risk) * spread)


def resampled_best(cells: Floats, target: Target) -> Resampled:
    """In each seeded resample, the best bounded F1 among some descending thresholds.

    `cells` has the weight in each pile, of negatives and of positives, that each threshold adds to
    the one before; and last, that below them all.
    """
    piles = len(cells := cells[cells.any(axis=(1, 2))])
    sums = _times(piles) @ cells.cumsum(axis=2).reshape(piles, -1)
    wrong, right = np.split(sums, 2, axis=1)
    precision = right / np.maximum(right + wrong, 1e-300)
    recall = right / np.maximum(right[:, -1:], 1e-300)
    classes = cells.sum(axis=2).T
    effective_piles = min(each.sum() ** 2 / (each @ each) for each in classes if each.any())
    return Resampled(target.at(precision, recall)[:, :-1].max(axis=1), float(effective_piles))


@lru_cache(maxsize=1)
def _times(piles: int) -> Floats:
    """How often each resample holds each pile."""
    drawn = np.random.default_rng(0).integers(piles, size=(_RESAMPLES, piles))
    places = drawn + piles * np.arange(_RESAMPLES)[:, None]
    return np.bincount(places.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


Cells = Callable[[str, Floats], Floats]
"""What `resampled_best` takes, for a model and its thresholds. Every model has the same piles."""


def _cells_in_memory(items: LabelledScores) -> Cells:
    units = np.arange(len(items.values)) if items.groups is None else items.groups
    pile = np.random.default_rng(0).permutation(int(units.max()) + 1)[units] % _PILES
    cell = 2 * pile + items.is_positive
    weights = items.weights if items.unlabelled is None else ~items.unlabelled * weights_of(items)
    whole = np.bincount(cell, weights, minlength=2 * _PILES)

    def cells(model: str, thresholds: Floats) -> Floats:
        scores, steps = items.by_model[model], len(thresholds)
        above = np.flatnonzero(scores >= thresholds[-1])
        step = steps - np.searchsorted(thresholds[::-1], scores[above], side="right")
        found = np.bincount(
            cell[above] * steps + step,
            None if weights is None else weights[above],
            minlength=2 * _PILES * steps,
        ).reshape(2 * _PILES, steps)
        below = np.maximum(whole - found.sum(axis=1), 0)
        return np.column_stack([found, below]).astype(float).reshape(_PILES, 2, -1)

    return cells


def _cells_in_engine(items: LazyScores) -> Cells:
    engine, frame = items.engine, items.frame
    if not items.has(ITEM):
        frame = engine.with_positions(frame, ITEM)
    if items.has(UNLABELLED):
        frame = frame.filter(nw.col(UNLABELLED) == 0)
    unit = nw.col(ITEM)
    if items.has(GROUP):
        unit = nw.coalesce(nw.col(GROUP).cast(nw.String), unit.cast(nw.String))
    piled = replace(items, frame=engine.with_spread(frame.with_columns(unit=unit), "unit", _PILES))

    def cells(model: str, thresholds: Floats) -> Floats:
        steps, edges = len(thresholds) + 1, np.append(-np.inf, thresholds[::-1].astype(float))
        places = {"place": np.arange(steps)[::-1]}
        frame = engine.with_steps(piled.of(model).frame, SCORE, edges, places)
        cell = (nw.col(SPREAD) * 2 + nw.col(POSITIVE)) * steps + nw.col("place")
        weight = nw.col(WEIGHT).sum() if items.has(WEIGHT) else nw.len()
        found = engine.collect(frame.with_columns(cell=cell).group_by("cell").agg(total=weight))
        sums = totals(found["cell"].to_numpy(), found["total"].to_numpy(), 2 * _PILES * steps)
        return sums.reshape(_PILES, 2, steps)

    return cells


@frozen
class Ranking(WithMisses):
    """`models` has a row for each model, best first.

    `bounded_f1` is reached at `bounded_f1_at`, which is no promise. `threshold` is the promised
    one, and null unless the `verdict` is met. `precision` and `recall` are at `threshold`, or at
    `bounded_f1_at` where there is none. `behind_leader` is true for a model shown to be worse.
    `backward` names the models whose scores seem to run the wrong way. `missed` is that of the
    best model that meets the goal, or else the leader's, at the same threshold as its `recall`.
    """

    title: ClassVar[str] = "Models ranked by the goal"

    models: pl.DataFrame
    goal: Goal
    labels: int
    names: ClassNames
    backward: tuple[str, ...]
    curves: Mapping[str, tuple[Floats, Floats]] = field(metadata=HIDDEN)
    shares: Mapping[str, Estimate] = field(metadata=HIDDEN)
    leader_counts: Counts = field(metadata=HIDDEN)
    seen: bool = False

    def unpromised(self) -> Self:
        """This ranking for items that the search has `seen`, where no goal can be met."""
        verdict = pl.col("verdict").replace("met", "undecided")
        models = self.models.with_columns(verdict, threshold=pl.lit(None, pl.Float64))
        return replace(self, models=models, seen=True)

    def policy(self, model: str | None = None) -> Policy:
        """The rule of a model that meets the goal: by default the best such model."""
        if model is not None and model not in self.models["model"]:
            known = listing(self.models["model"].to_list())
            raise CrywolfError(f"There is no model {listing([model])}.", f"There are {known}.")
        met = [row for row in self._met() if model in (None, row["model"])]
        if not met:
            raise no_policy(*self.sentences())
        row = met[0]
        evidence = {name: row[name] for name in ("model", "precision", "recall", "bounded_f1")}
        evidence["share"] = self.shares[row["model"]]
        return Policy.of(
            self,
            act_at=row["threshold"],
            positive=self.names.positive,
            goal=self.goal,
            evidence={**evidence, "labels": self.labels, "models_compared": len(self.models)},
        )

    def sentences(self) -> list[str]:
        leader, *others = self.models.to_dicts()
        name = listing([leader["model"]])
        answer = [f"{name} is the best of {counted(len(self.models), 'model')} for {self.goal}."]
        answer += self._on_the_goal()
        best = listing([(self._met() or [leader])[0]["model"]])
        answer += self.on_misses(self.names, f"{under_the_threshold(self.names)} of {best}")
        if close := [row["model"] for row in others if not row["behind_leader"]]:
            answer.append(f"These labels cannot tell {name} from {listing(close, most=4)}.")
        elif others:
            answer.append(f"Every other model is shown to be worse than {name}.")
        if leader["place_by_average_precision"] > 1:
            other = self.models.sort("place_by_average_precision")["model"][0]
            answer.append(f"Ranking by average precision would have picked {listing([other])}.")
        if self.backward:
            answer.append(
                f"The scores of {listing(self.backward)} seem to be the wrong way round. "
                + backward_hint(self.names)
            )
        return answer

    def what_to_do(self) -> list[str]:
        if met := self._met():
            return [f"Use {listing([met[0]['model']])} at {score_text(met[0]['threshold'])}."]
        return super().what_to_do() or ["Do not count on any of them for this goal."]

    def _on_the_goal(self) -> list[str]:
        sure, leader = f"{stated_percent(self.goal.confidence)} confidence", self.models["model"][0]
        if self.seen:
            return ["The search saw these items, so they promise nothing. Rank on held-out ones."]
        if met := self._met():
            name = "It" if met[0]["model"] == leader else listing([met[0]["model"]])
            return [
                f"{name} meets the goal on new items at a threshold of "
                f"{score_text(met[0]['threshold'])}, with {sure}, allowing for having picked among "
                "them.",
                *in_own_scores(self.inputs, met[0]["threshold"]),
                UNSEEN,
                *provisos(self.leader_counts, Verdict.MET),
            ]
        labels, decision = counted(self.labels, "label"), self._leaders_decision
        answer = [f"{labels} do not show, with {sure}, that any meets it on new items."]
        if (self.models["verdict"] == "not_met").all():
            answer = [f"With {sure}, none of them meets the goal."]
        elif decision.verdict is Verdict.UNDECIDED:
            answer.append(what_next(decision.labels_needed, failing=decision.failing))
        return [
            *answer,
            *on_blanks(self.leader_counts.blanks),
            *self.leader_counts.caveats(decision.verdict),
            *(f"{listing([leader])} can promise {each}." for each in decision.promises),
        ]

    @cached_property
    def _leaders_decision(self) -> SampleDecision:
        rivals = len(self.models)
        return decide(shared_goal(self.goal, rivals), self.leader_counts, self.names, rivals=rivals)

    def tables(self) -> list[Table]:
        heads = ("Model", "Bounded F1", "Verdict", "Threshold", "Precision", "Recall")
        rows = [
            (
                row["model"],
                # A miss never reads as 1.
                Cell(f"{math.floor(row['bounded_f1'] * 1000) / 1000:.3f}", row["bounded_f1"]),
                row["verdict"].replace("_", " "),
                score_text(row["threshold"]),
                percent(row["precision"]),
                percent(row["recall"]),
                "worse" if row["behind_leader"] else "too close to tell" if place else "leader",
                whole(row["place_by_average_precision"]),
            )
            for place, row in enumerate(self.models.iter_rows(named=True))
        ]
        return [Table("The leaderboard", (*heads, "Against the leader", "Place by AP"), rows)]

    def method(self) -> list[str]:
        return [
            "Bounded F1 is taken at each model's best threshold on this sample, and is at least 1 "
            "exactly when the sample meets the goal there. AP is average precision.",
            "Verdicts come from exact binomial tests that allow for having tried every threshold, "
            "with the risk shared equally among the models, so they hold for whichever you pick. "
            "Precision and recall are at the promised threshold, or else at the best one.",
            *self.leader_counts.method(),
            *self.modelled.method(),
            "Models are told from the leader by a seeded paired bootstrap over groups.",
        ]

    def chart(self) -> Chart:
        from crywolf.charts.curve import ranking_chart

        curves = {name: self.curves[name] for name in self.models["model"]}
        return ranking_chart(curves, self.names, self.goal.floors())

    def _met(self) -> list[dict[str, Any]]:
        return self.models.filter(pl.col("verdict") == "met").to_dicts()


def shared_goal(goal: Goal, models: int) -> Goal:
    """Any model might come out on top, so each gets an equal part of the risk."""
    return replace(goal, confidence=1 - (1 - goal.confidence) / models)


_TRIED_THRESHOLDS = 60


@takes_series
def rank(
    y_true: Any,
    y_scores: Any = None,
    *,
    precision: float | None = None,
    recall: float | None = None,
    weights: Sequence[float] = (1, 1),
    confidence: float = 0.95,
    models: Sequence[str] | None = None,
    **reading: Unpack[LabelReading],
) -> Ranking:
    """Models by their bounded F1 for a goal, best first, on items that none was tuned on.

    Give labels and a mapping of model to scores; or one table with a column for each model, or
    with a `model` column. `weights` are those of `bounded_f1`, and `models` picks some by name.
    See `LabelReading` for the rest.

    >>> labels = [1] * 50 + [0] * 50
    >>> scores = {"blunt": [0.9] * 80 + [0.1] * 20, "sharp": [0.9] * 51 + [0.1] * 49}
    >>> cw.rank(labels, scores, precision=0.8).models.select("model", "verdict").rows()
    [('sharp', 'met'), ('blunt', 'not_met')]
    """
    goal = Goal(precision or None, recall or None, confidence)
    target = Target.checked(precision or 0, recall or 0, weights)
    if reading.get("model") is not None:
        raise CrywolfError("A ranking is of several models.", f"Name them with {option('models')}.")
    need = Need(labelled=True, several=True, models=models)
    rivals = open_labelled(y_true, y_scores, need, **reading)
    cells = _cells_in_engine(rivals) if isinstance(rivals, LazyScores) else _cells_in_memory(rivals)
    each = shared_goal(goal, len(rivals.models))
    rows, curves, resampled, shares, backward = [], {}, {}, {}, []
    with_blanks: dict[str, Counts] = {}
    leader: tuple[tuple[float, float], Counts] | None = None
    for name in rivals.models:
        counts = counts_of(rivals.of(name))
        if not counts.positive_items:
            raise CrywolfError(
                f"No item is {rivals.names.adjective}, so there is nothing to rank the models by.",
                f"Check {option('positive')}, or label more items.",
            )
        row, tried = _entry(counts, each, target)
        rows.append({"model": name, **row})
        resampled[name] = resampled_best(cells(name, counts.thresholds[tried]), target)
        curves[name] = _trace(counts.labelled)
        if counts.blanks:
            with_blanks[name] = counts
        if row["threshold"] is not None:
            shares[name] = counts.ratios_at(row["threshold"])[2].estimate(confidence, if_none="")
        if runs_backward(counts):
            backward.append(name)
        standing = row["bounded_f1"], row["average_precision"]
        if leader is None or standing > leader[0]:
            leader = standing, counts
    assert leader is not None
    frame = pl.DataFrame(rows, schema_overrides={"threshold": pl.Float64})
    frame = frame.sort("bounded_f1", "average_precision", descending=True, maintain_order=True)
    if with_blanks:
        _ask_about_blanks(
            Blanks.of(counts, rivals.account, reading), frame, with_blanks, each, target
        )
    behind = _behind([resampled[name] for name in frame["model"]], confidence)
    if isinstance(rivals, LabelledScores) and rivals.strata and rivals.strata.unsampled.any():
        behind = [False] * len(behind)  # Resampling knows nothing of a stratum with no labels.
    return Ranking(
        **_misses(rivals, frame, each),
        models=frame.with_columns(
            behind_leader=pl.Series(behind),
            place_by_average_precision=pl.col("average_precision").rank("min", descending=True),
        ),
        goal=goal,
        labels=counts.labels,
        names=rivals.names,
        backward=tuple(backward),
        curves=curves,
        shares=shares,
        leader_counts=leader[1],
        inputs=(rivals.account,),
    )


def _misses(rivals: LabelledScores | LazyScores, models: pl.DataFrame, goal: Goal) -> Misses:
    if rivals.account.pool is None:
        return Misses()
    best = pl.concat([models.filter(pl.col("verdict") == "met"), models]).row(0, named=True)
    at = best["bounded_f1_at"] if best["threshold"] is None else best["threshold"]
    return counts_of(rivals.of(best["model"]), at).misses(at, rivals.account.pool, goal.confidence)


def _ask_about_blanks(
    blanks: Blanks, models: pl.DataFrame, counts: Mapping[str, Counts], goal: Goal, target: Target
) -> None:
    """Ask if they decide whether any model meets the goal, its threshold, or the order."""

    def best(verdicts: Iterable[str]) -> Verdict:
        found = set(verdicts)
        return next(v for v in (Verdict.MET, Verdict.UNDECIDED, Verdict.NOT_MET) if v in found)

    blanks.could_decide(
        best(models["verdict"]),
        lambda: best(_entry(c.viewed("rash"), goal, target)[0]["verdict"] for c in counts.values()),
    )
    for row in models.filter(pl.col("verdict") == "met").head(1).to_dicts():
        random = _entry(counts[row["model"]].viewed("random"), goal, target)[0]["threshold"]
        blanks.require_alike(counts[row["model"]], row["threshold"], random)
    blanks.require_few()


def _entry(counts: Counts, goal: Goal, target: Target) -> tuple[dict[str, Any], Ints]:
    """One model's row of the leaderboard, and the rows of its curve that resamples may pick."""
    rows, _ = counts.hopeful.catches()  # Any other threshold only adds false alarms to these.
    tests = goal_tests(goal, counts)
    if tests.grades or not len(rows):
        rows = np.arange(len(counts.alarms))
    precisions, recalls = (np.nan_to_num(each) for each in counts.curve(rows))
    values = target.at(precisions, recalls)
    verdict, certified = tests.verdict(counts, rows)
    best = int(values.argmax())
    shown = int(np.where(certified, values, -1).argmax()) if verdict is Verdict.MET else best
    # Resamples try thresholds all along the curve, and ever more closely around the best.
    steps = np.geomspace(1, len(rows), _TRIED_THRESHOLDS // 3).astype(np.intp)
    evenly = np.linspace(0, len(rows) - 1, _TRIED_THRESHOLDS // 3).astype(np.intp)
    tried = np.concatenate([[best], best - steps, best + steps, evenly]).clip(0, len(rows) - 1)
    entry = {
        "bounded_f1": float(values[best]),
        "bounded_f1_at": counts.threshold(rows[best]),
        "verdict": verdict.value,
        "threshold": counts.threshold(rows[shown]) if verdict is Verdict.MET else None,
        "precision": float(precisions[shown]),
        "recall": float(recalls[shown]),
        "average_precision": counts.average_precision(),
    }
    return entry, rows[np.unique(tried)]


def _behind(resampled: list[Resampled], confidence: float) -> list[bool]:
    """Whether each model is shown to be worse than the first, which could have been any other."""
    risk = (1 - confidence) / 2 / max(len(resampled) - 1, 1)
    return [each.is_behind(resampled[0], risk) for each in resampled]


def _trace(counts: Counts) -> tuple[Floats, Floats]:
    rows = counts.spread_rows(120)
    rows = rows[counts.alarms[rows] > 0]
    found = counts.true_alarms[rows]
    return found / counts.alarms[rows], found / counts.positives
