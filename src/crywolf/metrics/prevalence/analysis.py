"""`prevalence`: a rate by people's standard, differences between systems, and a gate on both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from numbers import Real
from typing import Any, Unpack

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.classes import EVIDENT, class_key, grades_of, positive_keys, several
from crywolf.data.engines.engine import Span
from crywolf.data.judged.reading import Judged, read_judged
from crywolf.data.judged.systems import SYSTEM, VALUE
from crywolf.data.roles import question
from crywolf.data.scores import LabelReading
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.prevalence.pool import ANSWERED, JudgedPool, Measured, correlation
from crywolf.metrics.prevalence.results import Claim, Prevalence, RateGoal, spread
from crywolf.results import Estimate, Verdict
from crywolf.results.arrays import Floats
from crywolf.results.words import counted, on_unknown, percent
from crywolf.stats.forecast import rounded_up
from crywolf.stats.prevalence import FOR_INTERVALS, Rate, lowest_differences

_FEW_BLANKS = 0.1
"""With a greater share of blanks, the range that they allow tells too little. A judgement."""
_MOST_GROWTH, _STEPS = 10_000, 300
"""A forecast tries so many numbers of labels, up to so many times the present one."""
BASIS = (
    "Each system's items are sorted into strata by the judge's answer, and each stratum's labels "
    "stand for it (post-stratification). Several judges are first blended by cross-fitted ridge "
    "regression. So a judge's errors widen the interval, and do not move the estimate.",
    "The intervals are score intervals for new items from the same source. They assume that the "
    "labelled items were drawn at random within each system, and that the judge was not tuned on "
    "them. Differences square and add the two systems' bounds, allowing for shared questions, and "
    "share one risk by Bonferroni's method.",
)
_ONE_LOOK = (
    "A verdict is a one-sided test, for one look at labels whose number was fixed beforehand."
)


@takes_series
def prevalence(
    table: Any,
    *,
    labels: Any = None,
    by: str | Sequence[str] | None = None,
    paired: str | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    baseline: str | None = None,
    most_drop: float | None = None,
    most_rise: float | None = None,
    models: Sequence[str] | None = None,
    threshold: float | None = None,
    scale: tuple[float, float] | None = None,
    width: float | None = None,
    confidence: float = 0.95,
    **reading: Unpack[LabelReading],
) -> Prevalence:
    """The share of items that people would call positive, from judges on all and labels on a few.

    Args:
        table: Every item, with its judges' answers in `score` or in columns such as `judge_a`, and
            a `label` where a person gave one. It may have no judge, or no labels.
        labels: The labels, if they are in a table of their own. It needs the items' ids, and the
            `by` columns where systems share ids.
        by: The column of the systems to compare. Each is corrected with its own labels.
        paired: The column of the question that several systems answered.
        at_least, at_most: A floor and a ceiling for each system's rate.
        baseline: The system that the others are compared with. No goal applies to it.
        most_drop, most_rise: How far another system's rate may lie under or over the baseline's.
        models: The judges' columns, where their names do not say so.
        threshold: The score from which a judge calls an item positive. Only `raw` depends on it.
        scale: The lowest and highest grade. The mean grade then takes the place of a share.
        width: The width of interval to forecast labels for. By default half of the present one.

    >>> said = np.arange(2_000) % 2
    >>> labels = [int(n % 2 or n % 10 == 0) if n < 100 else None for n in range(2_000)]
    >>> found = cw.prevalence({"judge": said, "label": labels}, random_sample=True)
    >>> found.prevalence.as_percent(), found.raw.value
    ('60.0% (54.8% to 67.0%)', 0.5)
    """
    scale = _checked_scale(scale, reading)
    goal = RateGoal(at_least, at_most, baseline, most_drop, most_rise, scale, confidence)
    _check_numbers(threshold, width, goal)
    judged = read_judged(
        table,
        reading,
        labels=labels,
        by=[str(each) for each in several(by)],
        paired=paired,
        models=[str(each) for each in several(models)],
        scale=scale,
    )
    analysis = Analysis.of(judged, goal, reading.get("positive"), threshold)
    found = analysis.result()
    if not judged.random and 0 < found.labels < found.items and reading.get("blank") is None:
        _ask_about_blanks(found, judged)
    # Advice on more labels would lead a gate to a second look.
    may_advise = (judged.random or found.labels == found.items) and not (goal and width is None)
    return analysis.with_forecast(found, width) if may_advise else found


def _checked_scale(scale: Any, reading: LabelReading) -> tuple[float, float] | None:
    if scale is None:
        return None
    ends = several(scale)
    low, high = (float(e) if isinstance(e, Real) else np.nan for e in (*ends, None, None)[:2])
    if len(ends) != 2 or not -np.inf < low < high < np.inf:
        raise CrywolfError(f"The scale cannot be {scale!r}.", "Give its lowest and highest grade.")
    if several(reading.get("positive")) or reading.get("blank") == "negative":
        raise CrywolfError(
            "A mean grade has no positive or negative class.",
            f"Give {option('scale')} for the mean, or {option('positive')} for a share.",
        )
    return low, high


def _check_numbers(threshold: object, width: object, goal: RateGoal) -> None:
    if threshold is not None and not (
        isinstance(threshold, Real) and np.isfinite(float(threshold))
    ):
        raise CrywolfError(f"The threshold cannot be {threshold!r}.", "Give a judge's score.")
    if threshold is not None and goal.scale:
        raise CrywolfError("A mean grade has no threshold.", f"Leave out {option('threshold')}.")
    most = goal.ends[1] - goal.ends[0]
    if width is not None and not (isinstance(width, Real) and 0 < float(width) < most):
        raise CrywolfError(
            f"The width cannot be {width!r}.",
            f"Give the distance between an interval's ends, above 0 and below {most:g}.",
        )


def _ask_about_blanks(found: Prevalence, judged: Judged) -> None:
    """Unless the answer stands whatever the blanks are."""
    blanks = found.items - found.labels
    if found.verdict is Verdict.UNDECIDED or (
        not found.goal and blanks > _FEW_BLANKS * found.items
    ):
        raise question(
            f"{counted(blanks, 'row')} of the {found.items:,} in {judged.inputs[0].source} have no "
            "label, and the answer depends on how the others were chosen.",
            {
                "they were drawn at random": {"random_sample": True},
                "the blanks could be anything": {"blank": "unknown"},
            },
        )


def _as_said(
    span: Span, judged: Judged, goal: RateGoal, positive: object, threshold: float | None
) -> nw.Expr | None:
    """A judge's answer on the labels' scale, from 0 to 1; None if it is on a scale of its own."""
    score, low, high = nw.col(span.column), span.low, span.high
    if threshold is not None:
        return (score >= float(span.kind(threshold))).cast(nw.Float64)
    if judged.scores.account.negated:
        return score + 1 if -1 <= low <= high <= 0 and not goal.scale else None
    if goal.scale:
        least, most = goal.scale
        is_share = high <= 1 < most
        return (
            (score - least) / (most - least)
            if least <= low and high <= most and not is_share
            else None
        )
    wanted = grades_of(sorted(positive_keys(positive)))
    keys = {*map(class_key, judged.classes), *positive_keys(positive)}
    if 0 <= low <= high <= 1:
        counts_zeros = keys <= EVIDENT and positive_keys(positive) == {"0"} and not judged.in_words
        return 1 - score if counts_zeros else score
    theirs = grades_of(sorted(keys))
    if wanted is None or theirs is None or keys <= EVIDENT:
        return None
    if judged.classes and not theirs.min() - 1 <= low <= high <= theirs.max() + 1:
        return None
    return score.is_between(float(wanted.min()), float(wanted.max())).cast(nw.Float64)


@dataclass(frozen=True)
class Analysis:
    """`comparable` judges answer on the labels' own scale, so that they have a raw rate.

    `level` gives the level of this look for a risk, where the labels are looked at again and again.
    """

    pool: JudgedPool
    goal: RateGoal
    comparable: bool
    level: Callable[[float], float] = float

    @classmethod
    def of(
        cls,
        judged: Judged,
        goal: RateGoal,
        positive: object = None,
        threshold: float | None = None,
    ) -> "Analysis":
        goal.base(judged.systems)
        spans = list(judged.scores.spans.values())
        said = [_as_said(span, judged, goal, positive, threshold) for span in spans]
        stretched = [(nw.col(s.column) - s.low) / (s.high - s.low or 1) for s in spans]
        usable = [b if a is None else a for a, b in zip(said, stretched, strict=True)]
        comparable = bool(judged.judges) and all(each is not None for each in said)
        return cls(JudgedPool(judged, usable), goal, comparable)

    @property
    def _systems(self) -> Sequence[str]:
        return self.pool.judged.systems

    @cached_property
    def _parts(self) -> list[int | None]:
        """Each system, and last all of them together."""
        return [*range(len(self._systems)), None] if len(self._systems) > 1 else [0]

    @cached_property
    def _corrected(self) -> list[Measured]:
        return [self.pool.corrected(each) for each in self._parts]

    def result(self) -> Prevalence:
        pool, systems = self.pool, self._systems
        raws, labels = [pool.raw(each) for each in self._parts], pool.labelled[VALUE].count()
        why = "the judge gave no usable answer" if self.comparable else self._why_no_raw
        raw = self._estimates(raws, float, why, self.comparable)
        rates = self._estimates(self._corrected, self.level, "no item has a person's label")
        verdict, each = self.verdicts
        sums = [pool.totals(each) for each in self._parts]
        unanswered = [int(row["len"] - row[f"{ANSWERED} len"]) for row in sums]
        counts = np.bincount(
            pool.labelled.drop_nulls(VALUE)[SYSTEM].to_numpy(), minlength=len(systems)
        )
        size = len(systems)
        slices = pl.DataFrame(
            {
                "slice": systems,
                "verdict": pl.Series([v and v.value for v in each], dtype=pl.String),
                **spread("prevalence", rates[:size]),
                **spread("raw", raw[:size]),
                "items": [row["len"] for row in sums[:size]],
                "labels": counts,
                "unanswered": unanswered[:size],
            }
        )
        low, high = self.goal.ends
        own = pl.col("raw") * (high - low) + low if self.comparable else pl.lit(None, pl.Float64)
        judges = pool.each_judge().with_columns(raw=own)
        return Prevalence(
            verdict=verdict,
            prevalence=rates[-1],
            raw=raw[-1],
            goal=self.goal,
            slices=slices,
            differences=self._differences(raws[:size]),
            judges=judges,
            items=int(sums[-1]["len"]),
            labels=labels,
            unanswered=unanswered[-1],
            worth=self._worth(),
            names=pool.judged.scores.names,
            confidence=self.goal.confidence,
            basis=(*BASIS, _ONE_LOOK),
            notes=tuple(self._notes(slices, judges, verdict)),
            inputs=pool.judged.inputs,
        )

    @property
    def _why_no_raw(self) -> str:
        if not self.pool.judged.judges:
            return "there is no judge"
        return "the judge's scores are not on the labels' scale"

    def _estimates(
        self,
        measured: Sequence[Measured],
        level: Callable[[float], float],
        why: str,
        known: bool = True,
    ) -> list[Estimate]:
        rates, (low, high) = Rate.stacked([each.rate for each in measured]), self.goal.ends
        bounds = rates.bounds(1 - 2 * level((1 - self.goal.confidence) / 2))
        rows = low + (high - low) * np.array([rates.value, *bounds]).T
        return [_estimate(row, why, known) for row in rows]

    @cached_property
    def verdicts(self) -> tuple[Verdict | None, list[Verdict | None]]:
        """Of all the systems, and of each."""
        low = self.lows()
        return self.goal.verdicts(
            self._systems, lambda claim, risk: low(claim, self.level(risk)) > claim.floor
        )

    def lows(self, times: float = 1) -> Callable[[Claim, float], float]:
        """The lower bound at a level on what a claim is about, with `times` the labels."""
        measured = self._corrected[: len(self._systems)]
        rates, together = Rate.stacked([each.rate for each in measured]), correlation(measured)
        rates = rates.grown(np.array(times))

        @cache
        def bounds(level: float, side: int, is_difference: bool) -> Floats:
            if is_difference:
                found = lowest_differences(rates, together, level)
                return found if side > 0 else found.T
            return rates.low(level) if side > 0 else -rates.high(level)

        def low(claim: Claim, level: float) -> float:
            place = (claim.system,) if claim.other is None else (claim.system, claim.other)
            return float(bounds(level, claim.side, claim.other is not None)[place])

        return low

    def _differences(self, raws: Sequence[Measured]) -> pl.DataFrame:
        systems, pairs = self._systems, self.goal.pairs(self._systems)
        ours, theirs = np.array(pairs, np.intp).reshape(-1, 2).T
        tail = (1 - self.goal.confidence) / 2 / max(len(pairs), 1)
        span = self.goal.ends[1] - self.goal.ends[0]

        def gaps(measured: Sequence[Measured], tail: float, known: bool) -> list[Estimate]:
            if not pairs:
                return []
            rates = Rate.stacked([each.rate for each in measured])
            lows = lowest_differences(rates, correlation(measured), tail, FOR_INTERVALS)
            ends = rates.value[ours] - rates.value[theirs], lows[ours, theirs], -lows[theirs, ours]
            return [_estimate(row, "", known) for row in span * np.array(ends).T]

        favours = [Estimate.undefined("")] * len(pairs)
        if (
            pairs
            and self.pool.judged.judges
            and self.pool.labelled.drop_nulls(VALUE)[ANSWERED].sum()
        ):
            own = self.pool.leniency(ours, theirs)
            rows = span * np.array([own.value, *own.bounds(1 - 2 * self.level(tail))]).T
            favours = [_estimate(row, "", own.weights[at].any()) for at, row in enumerate(rows)]
        names = pl.Series(systems, dtype=pl.String)
        frame = pl.DataFrame(
            {
                "slice": names.gather(ours),
                "against": names.gather(theirs),
                **spread(
                    "difference", gaps(self._corrected[: len(systems)], self.level(tail), True)
                ),
                **spread("raw_difference", gaps(raws, tail, self.comparable)),
                **spread("favour", favours),
            }
        )
        favoured = pl.when(pl.col("favour_low") > 0).then("slice").when(pl.col("favour_high") < 0)
        differs = (pl.col("difference_low") > 0) | (pl.col("difference_high") < 0)
        return frame.with_columns(
            differs=differs.fill_null(False), favoured=favoured.then("against")
        )

    def _worth(self) -> int | None:
        """The labels that would give as narrow intervals without a judge, system by system."""
        judged, size = self.pool.judged, len(self._systems)
        labels = self.pool.labelled[VALUE].count()
        if judged.overlap == "possible" or not (
            judged.judges and judged.random and 1 < labels < judged.scores.account.used
        ):
            return None
        alone = [self.pool.corrected(each, alone=True) for each in range(size)]
        rates = Rate.stacked([each.rate for each in (*self._corrected[:size], *alone)])
        low, high = rates.bounds(self.goal.confidence)
        ours, theirs = (high - low).reshape(2, size)
        worth = float(
            (rates.trials * (1 - rates.skipped))[:size].sum(axis=1) @ (theirs / ours) ** 2
        )
        return int(float(f"{worth:.2g}"))

    def with_forecast(self, found: Prevalence, width: float | None) -> Prevalence:
        """The result with the labels that would bring each system's interval to this width."""
        rows, span = found.slices, self.goal.ends[1] - self.goal.ends[0]
        if (rows["labels"] == 0).any():
            return found
        widths = (rows["prevalence_high"] - rows["prevalence_low"]).to_numpy()
        target = float(f"{widths.max() / 2:.2g}") if width is None else float(width)
        total, confidence = 0.0, 1 - 2 * self.level((1 - self.goal.confidence) / 2)
        for each, now, (labels, items) in zip(
            self._corrected, widths, rows["labels", "items"].rows(), strict=False
        ):
            whole = labels == items  # More labels then bring more items, and more groups.
            times = np.geomspace(1, _MOST_GROWTH if whole else items / labels, _STEPS)
            rate = (each.rate if whole else each.ungrouped or each.rate).grown(times)
            low, high = replace(rate, items=rate.items * times**whole).bounds(confidence)
            squares = (span * (high - low)) ** 2
            if each.ungrouped and not whole:  # What a group shares, no more labels in it can tell.
                squares += now**2 - squares[0]
            total += labels * (times[squares <= target**2].min(initial=np.inf) - 1)
        if total == np.inf and width is None:
            return found
        more = None if total == np.inf else rounded_up(total)
        return replace(found, width=target, labels_needed=more)

    def _notes(
        self, slices: pl.DataFrame, judges: pl.DataFrame, verdict: Verdict | None
    ) -> list[str]:
        judged = self.pool.judged
        notes = [*judged.design.notes[: judged.overlap != "none"]] if judged.design else []
        labels, items = len(self.pool.labelled), judged.scores.account.used
        if labels and len(bare := slices.filter(labels=0)["slice"]):
            notes.append(f"There is no label for {listing(bare.to_list())}, so no corrected rate.")
        if unanswered := int(slices["unanswered"].sum()):
            notes.append(
                f"{counted(unanswered, 'item')} ({percent(unanswered / items)}) had no usable "
                "answer from a judge. Only labels among those tell their rate: with none, the "
                "intervals allow for their going either way."
            )
        notes += on_unknown(self.pool.labelled[VALUE].null_count())
        if labels and not judged.random and labels < items:
            notes.append(
                f"The intervals allow for the {counted(items - labels, 'blank label')} going "
                "either way, and the values leave them out."
            )
        if judged.judges and not self.comparable:
            fix = "" if self.goal.scale else f" Give {option('threshold')} for one."
            notes.append(f"There is no raw rate: {self._why_no_raw}.{fix}")
        backward = judges.filter(pl.col("correlation") * labels**0.5 < -3)["judge"]
        if len(backward) and class_key(judged.scores.names.positive) != "0":
            notes.append(
                f"{listing(backward.to_list())} is lower where the labels are higher. The "
                "corrected rate holds all the same, but the raw one means little."
            )
        if verdict is Verdict.UNDECIDED and labels and self.level is float:
            notes.append(
                "Adding labels and checking again raises the risk of a wrong pass. An audit may go "
                "on until the answer is clear: run `crywolf prevalence --ask` in a project, or "
                "use cw.PrevalenceAudit."
            )
        return notes


def _estimate(figures: Floats, why: str, known: bool) -> Estimate:
    """From a value and its bounds."""
    return (
        Estimate.of(*figures) if known and np.isfinite(figures).all() else Estimate.undefined(why)
    )
