"""A threshold checked on each slice of a sample, once or period after period."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from crywolf.data.scores import LabelledScores, LabelReading
from crywolf.data.scores.slices import Sliced, read_sliced
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.counts import View, blanks_positive, count, spanning, spanning_recall
from crywolf.metrics.decision import overall
from crywolf.metrics.design import Parts
from crywolf.metrics.goal import Goal, check_confidence
from crywolf.metrics.pooled import pooled_counts, pooled_parts
from crywolf.metrics.sample import (
    Blanks,
    given_threshold,
    in_own_scores,
    on_blanks,
    wrong_way_round,
)
from crywolf.results import HIDDEN, ClassNames, Result, Table, Verdict, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.estimate import in_row, percent_cell
from crywolf.results.missed import as_count
from crywolf.results.words import Gloss, counted, percent, score_text, stated_percent, whole
from crywolf.stats.holm import holm
from crywolf.stats.intervals import Ratio
from crywolf.stats.level import precision_level
from crywolf.stats.sequential import evidence_of_a_fall

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


_MOST_NAMED = 50  # Failed slices get a line each, so that a CI log names them.


@frozen
class Slices(Result):
    """`slices` has a row for each, the worst first, with its verdict and its estimates.

    `verdict` is not met if any slice's is, and met if every slice's is. Where the table holds the
    whole pool, `missed` counts each slice's positives under the threshold. For a measure with a
    floor, columns such as `precision_at_least` and `precision_at_most` have the one-sided bounds
    that were tested, and those are what the text and the chart show. `too_few` marks an undecided
    slice with under ten alarms, or for recall ten positives.
    """

    title: ClassVar[str] = "Each slice against the goal"

    verdict: Verdict
    goal: Goal | None
    threshold: float | None
    slices: pl.DataFrame
    confidence: float
    names: ClassNames
    doubts: tuple[str, ...] = field(metadata=HIDDEN)
    blanks: int = field(metadata=HIDDEN)
    chosen: bool = field(default=False, metadata=HIDDEN)

    def sentences(self) -> list[str]:
        if self.chosen and self.threshold is not None:  # The threshold's own result says the rest.
            return [f"By slice, at the threshold {score_text(self.threshold)}:", *self._answer()]
        blanks = on_blanks(self.blanks, self.verdict if self.goal else None)
        return [*self.doubts, *self._answer(), *in_own_scores(self.inputs, self.threshold), *blanks]

    def _answer(self) -> list[str]:
        number = counted(len(self.slices), "slice")
        if self.goal is None:
            known = self.slices.filter(~pl.col("too_few"))
            if known.is_empty():
                return [f"All {number} have too few alarms to tell their precision."]
            low, high = known.row(0, named=True), known.row(-1, named=True)
            return [
                f"Over {number}, precision runs from {percent(low['precision'])}"
                f"{self._within(low)} to {percent(high['precision'])}{self._within(high)}."
            ]
        failing = self.named("not_met")
        sure = f"{stated_percent(self.confidence)} confidence"
        if failing:
            answer = f"Short of {self.goal} in {len(failing):,} of {number}: {listing(failing)}."
        elif self.verdict is Verdict.MET:
            where = "the only slice" if len(self.slices) == 1 else f"every one of {number}"
            answer = f"Goal met: {self.goal} in {where}."
        else:
            answer = f"Undecided: none of {number} is shown to fall short of {self.goal}."
        return [
            answer,
            *(Gloss(f"Not met{self._within(r)}: {self._figures(r)}.") for r in self._failed()),
            *map(Gloss, self._on_the_rest()),
            f"That is with {sure}, allowing for how many slices were tested.",
        ]

    def _failed(self) -> list[dict[str, Any]]:
        return self.as_tested(self.slices.filter(verdict="not_met").head(_MOST_NAMED)).to_dicts()

    def as_tested(self, frame: pl.DataFrame) -> pl.DataFrame:
        """These rows with the tested bounds in place of the intervals, where there is a floor."""
        ends, floors = {"low": "at_least", "high": "at_most"}, self._floors
        return frame.with_columns(**{f"{n}_{e}": f"{n}_{ends[e]}" for n in floors for e in ends})

    def rests_on(self) -> str:
        return counted(int(getattr(self, "periods", self.slices)["labels"].sum()), "label")

    def _figures(self, row: Mapping[str, Any]) -> str:
        """The measures that lie under their floors."""
        floors = self._floors
        under = [name for name in floors if row[name] is not None and row[name] < floors[name]]
        return " and ".join(f"{name} {percent_cell(row, name, if_none='')}" for name in under)

    def _on_the_rest(self) -> list[str]:
        open_ = self.named("undecided")
        said = [f"Undecided on these labels: {listing(open_)}."] if open_ else []
        if self.verdict is not Verdict.MET and (passing := self.named("met")):
            said.append(f"Shown to meet it: {listing(passing)}.")
        return said

    def tables(self) -> list[Table]:
        return [self._table("The slices", "slice", self.slices)]

    def method(self) -> list[str]:
        if self.chosen:
            return [
                "These labels chose the threshold, so each slice's tests allow for having tried "
                "every threshold, and its intervals are widened. The slices share the risk equally."
            ]
        return [
            "Each slice gets exact binomial tests, widened for any weights and groups. Holm's "
            "method shares the risk: one risk covers calling any good slice short of the goal, and "
            "another covers calling any bad one met. The ranges are those that were tested."
        ]

    def chart(self) -> Chart:
        from crywolf.charts.intervals import slices_chart

        return slices_chart(self.as_tested(self.slices), self._measure, self._floor)

    @property
    def _floors(self) -> dict[str, float]:
        return self.goal.floors() if self.goal else {}

    @property
    def _measure(self) -> str:
        return next(iter(self._floors), "precision")

    @property
    def _floor(self) -> float | None:
        return self._floors.get(self._measure)

    def _within(self, row: Mapping[str, Any]) -> str:
        return f' in "{row["slice"]}"' if len(self.slices) > 1 else ""

    def named(self, verdict: str) -> list[str]:
        """The slices with this verdict, the worst first."""
        return self.slices.filter(pl.col("verdict") == verdict)["slice"].to_list()

    def _table(self, title: str, key: str, frame: pl.DataFrame) -> Table:
        measures = [name for name in ("precision", "recall") if frame[name].count()]
        missed = ["missed"] * ("missed" in frame.columns and "recall" in measures)
        rows = [
            (
                row[key],
                whole(row["alarms"]),
                *(percent_cell(row, name, if_none="undefined") for name in measures),
                *(as_count(in_row(row, x)) for x in missed),
                "too few to tell" if row["too_few"] else _said(row["verdict"], self.goal),
            )
            for row in self.as_tested(frame).iter_rows(named=True)
        ]
        named = (name + ", as tested" * (name in self._floors) for name in measures)
        heads = key, "alarms", *named, *missed, "verdict"
        return Table(title, [each.capitalize() for each in heads], rows)


@frozen
class Watch(Slices):
    """`periods` has a row for each slice and period, with the verdict as it stood then.

    `slices` has the latest period's rows. `not_met` says that the measure has been under its
    floor, most likely from the period `since`. `met` says that the latest period alone is above it.
    """

    title: ClassVar[str] = "The goal, period after period"
    _main_table = "periods"

    goal: Goal
    periods: pl.DataFrame

    def _answer(self) -> list[str]:
        latest, number = self.slices["period"][0], len(self.periods) // len(self.slices)
        fallen = self._failed()
        answer = [
            f"Goal not met{self._within(row)}: short of {self.goal}, "
            f'most likely since the period "{row["since"]}".'
            for row in fallen
        ]
        if (more := len(self.named("not_met")) - len(fallen)) > 0:
            answer.append(f"So are {counted(more, 'more slice')}.")
        if self.verdict is Verdict.MET:
            answer.append(f'Goal met: the latest period, "{latest}", shows {self.goal}.')
        elif not fallen:
            answer.append(
                f"No fall is shown in {counted(number, 'period')}, but the labels of the latest, "
                f'"{latest}", do not show {self.goal} either.'
            )
        risk = stated_percent(1 - self.confidence)
        return [
            *answer,
            f"However often you look, the chance of wrongly reporting a fall is at most {risk}.",
        ]

    def tables(self) -> list[Table]:
        if len(self.slices) > 1:
            return [self._table("The latest period", "slice", self.slices)]
        return [self._table("The periods, latest first", "period", self.periods.reverse())]

    def method(self) -> list[str]:
        return [
            "A fall is shown by a test martingale that allows it to start in any period, so its "
            "risk covers every look, past and future, at all slices together. It needs the whole "
            "history each time, and each period's labels to be a fresh random sample.",
            "Met is an exact binomial test of the latest period alone, with a risk of its own.",
        ]

    def chart(self) -> Chart:
        from crywolf.charts.intervals import periods_chart

        return periods_chart(
            self.as_tested(self.periods), self.slices["slice"].to_list(), self._measure, self._floor
        )


def _said(verdict: str, goal: Goal | None) -> str:
    return verdict.replace("_", " ") if goal else ""


_ENOUGH = 10  # Fewer alarms or positives than this are "too few to tell", unless they do tell.


@takes_series
def slices(
    table: Any,
    *,
    by: str | Sequence[str],
    items: Any = None,
    threshold: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float = 0.95,
    **reading: Unpack[LabelReading],
) -> Slices:
    """Precision and recall for each value of the column `by`, and which are under the floors.

    A table with no scores is a list of labelled alarms, and needs no `threshold`; nor does a model
    that only says yes or no. `items` is a table of the same items, where `by` sits in another file.
    With no floor it only measures. See `LabelReading` for the rest.

    >>> alarms = {"rule": ["nulls"] * 40 + ["style"] * 40, "label": [1] * 50 + [0] * 30}
    >>> cw.slices(alarms, by="rule", precision=0.7).slices.select("slice", "verdict").rows()
    [('style', 'not_met'), ('nulls', 'met')]
    """
    check_confidence(confidence)
    goal = None if precision is None and recall is None else Goal(precision, recall, confidence)
    sliced = read_sliced(table, reading, by=by, items=items)
    as_one = replace(sliced, periods=[""])
    return _measured(as_one, threshold, goal, confidence, reading, _verdicts)[0]


def at_chosen_threshold(
    table: Any,
    by: str | Sequence[str],
    threshold: float | None,
    goal: Goal,
    grades: int | None,
    reading: LabelReading,
) -> Slices:
    """The slices at a threshold that these same labels chose, perhaps from a few `grades`.

    Each test holds at every threshold at once. Half of the risk is kept for a second look, which
    the goal as a whole may well be advised to take.
    """
    sliced = read_sliced(table, reading, by=by)
    scores, risk = sliced.scores, (1 - goal.confidence) / 2 / len(goal.floors())
    most = blanks_positive(scores)

    def levels(ratio: Ratio, floor: float, hits: Bools) -> Floats:
        """`hits` marks the items that could be hits of this precision, at some threshold."""
        each = risk / len(sliced.slices)
        sizes = [np.bincount(sliced.slice, x, len(sliced.slices)) for x in (hits, None)]
        reach = 2 ** np.ceil(np.log2(np.maximum(sizes, 1))).astype(int)  # To share the work.
        found = [precision_level(floor, each, positives=k, items=n) for k, n in reach.T.tolist()]
        strict = [
            each / grades if grades and each / grades > level.base else level.after(misses)
            for level, misses in zip(found, ratio.as_trials()[1], strict=True)
        ]
        return np.array(strict)

    def verdicts(goal: Goal, parts: Parts) -> pl.DataFrame:
        # Recall only falls as the threshold rises, so choosing is free.
        risks: dict[str, Any] = {"recall": [risk / len(sliced.slices)] * 2}
        if goal.precision is not None:
            risks["precision"] = (
                levels(parts.precision, goal.precision, most.is_positive),
                levels(parts.precision.flipped(), 1 - goal.precision, ~scores.is_positive),
            )
        tests: list[Any] = [
            (getattr(parts, name), f, *risks[name]) for name, f in goal.floors().items()
        ]
        above = [ratio.shows(floor, level) for ratio, floor, level, _ in tests]
        below = [ratio.flipped().shows(1 - floor, level) for ratio, floor, _, level in tests]
        tested = {name: risks[name] for name in goal.floors()}
        return _judged(np.any(below, axis=0), np.all(above, axis=0), parts, tested)

    found, _ = _measured(sliced, threshold, goal, 1 - (1 - goal.confidence) / 4, reading, verdicts)
    return replace(found, confidence=goal.confidence, chosen=True)


def _verdicts(goal: Goal, parts: Parts) -> pl.DataFrame:
    tests, risk = goal.floored(parts.precision, parts.recall), 1 - goal.confidence
    above = np.max([ratio.p_value(floor) for ratio, floor in tests], axis=0)
    below = np.min([ratio.flipped().p_value(1 - floor) for ratio, floor in tests], axis=0)
    short, met = holm(below * len(tests), risk), holm(above, risk)
    # Holm's method ends at a level that every rejected p-value is within, and no other.
    last = [risk / max(int(np.sum(~each)), 1) for each in (met, short)]
    return _judged(short, met, parts, dict.fromkeys(goal.floors(), (last[0], last[1] / len(tests))))


def _judged(short: Bools, met: Bools, parts: Parts, levels: Mapping[str, Any]) -> pl.DataFrame:
    """`levels` has, for each measure, those of its tests for being above and below the floor."""
    columns = {"verdict": np.select([short, met], ["not_met", "met"], "undecided")}
    for name, (above, below) in levels.items():
        ratio: Ratio = getattr(parts, name)
        columns[f"{name}_at_least"] = np.minimum(ratio.low(above), ratio.value)
        columns[f"{name}_at_most"] = np.maximum(1 - ratio.flipped().low(below), ratio.value)
    return pl.DataFrame(columns, nan_to_null=True)


@takes_series
def watch(
    tables: Any,
    *,
    over: str | None = None,
    by: str | Sequence[str] | None = None,
    items: Any = None,
    threshold: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float = 0.95,
    **reading: Unpack[LabelReading],
) -> Watch:
    """Whether precision or recall has fallen under its floor, safe to ask after every period.

    Give one table whose column `over` holds the periods, or a list of tables, the earliest first.
    Always give the whole history. With `by`, each slice is watched on its own. The other options
    are those of `slices`.

    >>> alarms = {"week": [1] * 40 + [2] * 40, "label": [1] * 50 + [0] * 30}
    >>> cw.watch(alarms, over="week", precision=0.7).periods.select("verdict", "since").rows()
    [('met', None), ('not_met', '2')]
    """
    goal = Goal(precision, recall, confidence)
    if over is None and not isinstance(tables, list | tuple):
        raise CrywolfError(
            "One table needs a column that says which period each row is from.",
            f"Name it with {option('over')}, or give a table for each period.",
        )
    sliced = read_sliced(tables, reading, by=by, over=over, items=items)
    judge = partial(_verdicts_in_time, sliced.periods)
    latest, periods = _measured(sliced, threshold, goal, confidence, reading, judge)
    return Watch(**vars(latest), periods=periods)


def _verdicts_in_time(periods: list[str], goal: Goal, parts: Parts) -> pl.DataFrame:
    """The verdict on each slice in each period, and the likeliest first period of a fall."""
    tests, number = goal.floored(parts.precision, parts.recall), len(parts.labels) // len(periods)
    risk = (1 - goal.confidence) / number
    falls = [evidence_of_a_fall(*test, len(periods)) for test in tests]
    wealth, since = np.array(falls).swapaxes(0, 1)
    since = np.take_along_axis(since, wealth.argmax(axis=0)[None], axis=0).ravel().astype(np.intp)
    shown = np.all([ratio.shows(floor, risk) for ratio, floor in tests], axis=0)
    fallen = (wealth.max(axis=0).ravel() >= np.log(len(tests) / risk)) & ~shown
    return _judged(fallen, shown, parts, dict.fromkeys(goal.floors(), (risk, risk))).with_columns(
        period=pl.Series(periods * number),
        since=pl.when(pl.Series(fallen)).then(pl.Series(periods).gather(since)),
    )


def _measured(
    sliced: Sliced,
    threshold: float | None,
    goal: Goal | None,
    confidence: float,
    reading: LabelReading,
    judge: Callable[[Goal, Parts], pl.DataFrame],
) -> tuple[Slices, pl.DataFrame]:
    """The slices in the latest period, and a row for each slice in every period."""
    scores, periods = sliced.scores, len(sliced.periods)
    counts = count(replace(scores, weights=None, groups=None))  # Enough for doubts, and faster.
    if scores.strata:  # A queue's labels alone may well run the wrong way.
        counts = pooled_counts(replace(scores, groups=None))
    if not sliced.all_alarms:
        threshold = given_threshold(counts, scores.account, threshold)
    elif threshold is not None or (goal and goal.recall is not None):
        raise CrywolfError(
            f"{scores.account.source} has no score column, so every row counts as an alarm: "
            "it can show neither a threshold nor recall.",
            "Ask only for precision, or name the scores with --column score=NAME.",
        )
    (part, of_strata), number = sliced.parts(), len(sliced.slices) * periods
    viewed = partial(_parts, scores, threshold, part, number)
    if scores.strata:
        viewed = partial(pooled_parts, scores, threshold, of_strata, number)
    last = slice(periods - 1, None, periods)
    parts, blanks = viewed("cautious"), Blanks.of(counts, scores.account, reading)
    judged = judge(goal, parts) if goal else pl.DataFrame({"verdict": ["undecided"] * number})
    verdict = overall(judged["verdict"][last])
    if goal:
        blanks.could_decide(verdict, lambda: overall(judge(goal, viewed("rash"))["verdict"][last]))
    else:
        blanks.require_few()
    frame = _frame(parts, judged, sliced, goal, confidence)
    worst_first = pl.col("verdict") != "not_met", "too_few", "precision"
    latest = Slices(
        verdict=verdict,
        goal=goal,
        threshold=threshold,
        slices=frame[last].sort(*worst_first, nulls_last=True, maintain_order=True),
        confidence=confidence,
        names=scores.names,
        doubts=tuple(wrong_way_round(counts, scores.names)),
        blanks=blanks.number,
        inputs=(scores.account,),
        notes=tuple(counts.caveats(None)),
    )
    return latest, frame


def _parts(
    scores: LabelledScores, threshold: float | None, part: Ints, parts: int, view: View
) -> Parts:
    least = Parts.of(scores, threshold, part, parts)
    if scores.unlabelled is None:
        return least
    most = Parts.of(blanks_positive(scores), threshold, part, parts)
    return replace(
        least,
        labels=np.bincount(part[~scores.unlabelled], minlength=parts),
        precision=spanning(least.precision, most.precision, view),
        recall=spanning_recall(least.recall, most.recall, view),
    )


def _frame(
    parts: Parts, judged: pl.DataFrame, sliced: Sliced, goal: Goal | None, confidence: float
) -> pl.DataFrame:
    """A row for each part, with the columns that were `judged`."""
    columns: dict[str, Any] = {"labels": parts.labels, "alarms": parts.alarms}
    for name, ratio in (("precision", parts.precision), ("recall", parts.recall)):
        known = ~np.isnan(ratio.value) & (name == "precision" or not sliced.all_alarms)
        low, high = ratio.bounds(confidence)
        values = {name: ratio.value, f"{name}_low": low, f"{name}_high": high}
        columns |= {key: np.where(known, each, np.nan) for key, each in values.items()}
    if parts.missed is not None:
        size, (low, high) = parts.missed.hits + parts.missed.misses, parts.missed.bounds(confidence)
        columns["missed"] = parts.missed.hits.round()
        columns["missed_low"] = np.minimum(np.floor(low * size), columns["missed"])
        columns["missed_high"] = np.maximum(np.ceil(high * size), columns["missed"])
    ratios = [getattr(parts, name) for name in (goal.floors() if goal else ["precision"])]
    trials = np.min([np.add(*ratio.labelled().as_trials()) for ratio in ratios], axis=0)
    frame = pl.DataFrame(columns, nan_to_null=True).with_columns(
        *judged,
        slice=pl.Series(sliced.slices).gather(np.arange(len(judged)) // len(sliced.periods)),
        too_few=pl.Series(trials < _ENOUGH - 1e-9) & (judged["verdict"] == "undecided"),
    )
    first = [name for name in ("slice", "period", "verdict") if name in frame.columns]
    return frame.select(*first, pl.exclude(first))
