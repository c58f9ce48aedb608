"""Whether one given threshold, or each of a policy's, meets a goal, on a labelled sample."""

from dataclasses import field
from itertools import compress
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Unpack, overload

from crywolf.data.scores import LabelReading
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, option
from crywolf.metrics.decision import Decision, in_plain_words, point_at, what_next
from crywolf.metrics.goal import Goal
from crywolf.metrics.missed import WithMisses
from crywolf.metrics.sample import (
    Blanks,
    given_threshold,
    in_own_scores,
    provisos,
    read_counts,
    wrong_way_round,
)
from crywolf.results import HIDDEN, Estimate, Verdict, frozen
from crywolf.results.words import counted, score_text, stated_percent
from crywolf.stats.forecast import binomial_sample_size, rounded_up
from crywolf.stats.intervals import Ratio
from crywolf.stats.looks import (
    EACH_LOOK,
    advisable,
    attained_size,
    level_of,
    may_look_again,
    probably_under,
)

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart
    from crywolf.metrics.policy import Policy
    from crywolf.metrics.promises import PolicyCheck
    from crywolf.metrics.slices import Watch

_UNSEEN = "That holds only if neither the model nor the threshold was tuned on these items."


@frozen
class Check(Decision, WithMisses):
    """The estimates describe `fixed_threshold`, whatever the verdict.

    `tested` has each measure that has a floor, between the one-sided bounds that the verdict used.
    """

    title: ClassVar[str] = "Does the threshold meet the goal?"

    goal: Goal
    fixed_threshold: float
    tested: dict[str, Estimate]
    doubts: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    provisos: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    steps: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    failing: bool = field(default=False, metadata=HIDDEN)
    short_of: Goal | None = field(default=None, metadata=HIDDEN)

    def sentences(self) -> list[str]:
        rule = f"the threshold {score_text(self.fixed_threshold)}"
        sure = f"with {stated_percent(self.goal.confidence)} confidence"
        if self.verdict is Verdict.MET:
            answer = [f"Goal met: on new items {rule} gives {self.goal}, {sure}.", _UNSEEN]
        elif self.verdict is Verdict.NOT_MET:
            answer = [f"Goal not met: {rule} falls short of {self.short_of or self.goal}, {sure}."]
        else:
            labels = counted(self.labels, "label")
            answer = [f"Undecided: {labels} cannot show whether {rule} gives {self.goal} {sure}."]
            answer.append(what_next(self.labels_needed, failing=self.failing))
        answer += [*in_own_scores(self.inputs, self.fixed_threshold), *self.provisos]
        figures = in_plain_words(self.precision, self.recall, self.share, self.names)
        return [*self.doubts, *answer, *figures, *self.on_intervals(), *self.on_misses(self.names)]

    def chart(self) -> "Chart":
        from crywolf.charts.intervals import floors_chart

        return floors_chart(self.tested, self.goal.floors(), score_text(self.fixed_threshold))

    def method(self) -> list[str]:
        return [
            "Each floor gets a one-sided exact binomial test. The goal is met if all pass, and not "
            "met if one is shown to fail, allowing for how many were tried. A tenth of the risk "
            "of a wrong pass is kept for looking again after any labels that are advised.",
            "The labels must be of a random sample of fixed size, which played no part in training "
            "the model or in choosing the threshold.",
            *self.steps,
            *self.modelled.method(),
        ]


@overload
def check(
    y_true: Any,
    y_score: Any = None,
    *,
    threshold: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float | None = None,
    **reading: Unpack[LabelReading],
) -> Check: ...
@overload
def check(
    y_true: Any,
    y_score: Any = None,
    *,
    policy: "Policy | str | PathLike[str]",
    over: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float | None = None,
    **reading: Unpack[LabelReading],
) -> "Decision | Watch | PolicyCheck": ...
@takes_series
def check(
    y_true: Any,
    y_score: Any = None,
    *,
    threshold: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    confidence: float | None = None,
    policy: "Policy | str | PathLike[str] | None" = None,
    over: str | None = None,
    **reading: Unpack[LabelReading],
) -> "Decision | Watch | PolicyCheck":
    """Whether acting on `score >= threshold` gives `precision`, `recall` or both on new items.

    The threshold must have been chosen without these labels. It then needs no allowance for the
    choice, and so fewer labels than `threshold` does. A model that only says yes or no needs
    none. `confidence` is 0.95 by default. See `LabelReading` for the rest.

    A `policy`, or its file, brings its own thresholds, floors, confidence and columns. With several
    rules, classes or floors, the result's `promises` has a verdict on each. With the column `over`,
    or a table for each period, it watches them as `watch` does.

    >>> labels, scores = [1] * 48 + [0] * 52, [0.9] * 50 + [0.1] * 50
    >>> found = cw.check(labels, scores, threshold=0.5, precision=0.85)
    >>> found.verdict.value, found.precision.value
    ('met', 0.96)
    """
    if policy is None:
        if over is not None:
            raise CrywolfError("Without a policy, `check` tests one sample.", "Use cw.watch.")
        goal = Goal(precision, recall, 0.95 if confidence is None else confidence)
        return _check(y_true, threshold, goal, reading, y_score=y_score)
    from crywolf.metrics.promises import check_policy  # Only tables need polars.

    if threshold is not None:
        raise CrywolfError("A policy has its own thresholds.", f"Leave out {option('threshold')}.")
    given = {"precision": precision, "recall": recall}
    floors = {name: floor for name, floor in given.items() if floor is not None}
    tables = (y_true, y_score)
    return check_policy(
        *tables, policy, _check, reading, floors=floors, confidence=confidence, over=over
    )


def _check(
    y_true: Any,
    threshold: float | None,
    goal: Goal,
    reading: LabelReading,
    among: int = 1,
    y_score: Any = None,
) -> Check:
    """As one `among` so many checks that share the risk of a wrong `not_met`."""
    confidence = goal.confidence
    counts, names, account = read_counts(y_true, y_score, reading, at=threshold)
    threshold, risk = given_threshold(counts, account, threshold), 1 - confidence
    ratios = counts.ratios_at(threshold)
    tests = goal.floored(*ratios[:2])
    verdict = _verdict(tests, risk, among)
    blanks_decide = Blanks.of(counts, account, reading).could_decide(
        verdict,
        lambda: _verdict(
            goal.floored(*counts.viewed("rash").ratios_at(threshold)[:2]), risk, among
        ),
    )
    point = point_at(counts, threshold, names, confidence)
    undecided = verdict is Verdict.UNDECIDED and not blanks_decide
    return Check(
        verdict=verdict,
        goal=goal,
        threshold=point.threshold if verdict is Verdict.MET else None,
        fixed_threshold=point.threshold,
        tested={
            name: _as_tested(getattr(point, name), ratio, risk, among * len(tests))
            for name, (ratio, _) in zip(goal.floors(), tests, strict=True)
        },
        precision=point.precision,
        recall=point.recall,
        share=point.share,
        labels=counts.labels,
        labels_needed=advised_labels(tests, risk, counts.labels) if undecided else None,
        failing=any(probably_under(*test) for test in tests),
        short_of=_short_of(goal, tests) if verdict is Verdict.NOT_MET else None,
        names=names,
        doubts=tuple(wrong_way_round(counts, names)),
        provisos=tuple(provisos(counts, verdict)),
        steps=tuple(counts.method() if account.pool else ()),
        **counts.misses(threshold, account.pool, confidence),
        inputs=(account,),
    )


def _verdict(tests: list[tuple[Ratio, float]], risk: float, among: int) -> Verdict:
    """A wrong `met` needs the test of one given floor to err; a wrong `not_met`, that of any."""
    if all(ratio.p_value(floor) <= level_of(ratio, risk) for ratio, floor in tests):
        return Verdict.MET
    return Verdict.NOT_MET if any(_failed(tests, risk / among)) else Verdict.UNDECIDED


def _as_tested(estimate: Estimate, ratio: Ratio, risk: float, rivals: int) -> Estimate:
    if estimate.value is None:
        return estimate
    low, high = ratio.low(level_of(ratio, risk)), 1 - ratio.flipped().low(risk / rivals)
    return Estimate.of(estimate.value, low.item(), high.item())


def _failed(tests: list[tuple[Ratio, float]], risk: float) -> list[bool]:
    return [bool(r.flipped().p_value(1 - floor) <= risk / len(tests)) for r, floor in tests]


def _short_of(goal: Goal, tests: list[tuple[Ratio, float]]) -> Goal:
    """The goal with only the floors that are shown to fail."""
    return Goal(**dict(compress(goal.floors().items(), _failed(tests, 1 - goal.confidence))))


def advised_labels(tests: list[tuple[Ratio, float]], risk: float, labels: int) -> int | None:
    """More labels that would probably show every floor, if each is promising; see `stats.looks`."""
    if not may_look_again([(r.p_value(f), attained_size(r, f, risk)) for r, f in tests], risk):
        return None
    level, more, flawless = EACH_LOOK * risk, 0.0, True
    for ratio, floor in tests:
        hits, misses = map(float, ratio.as_trials())
        if hits <= floor * (hits + misses):
            return None
        trials = binomial_sample_size(hits / (hits + misses), floor, level)
        more = max(more, labels * (trials / (hits + misses) - 1))
        flawless &= bool(ratio.p_value(floor) <= level or ratio.misses == 0)
    least, most = advisable(labels, risk, flawless=flawless)
    return rounded_up(max(more, least)) if more <= most else None
