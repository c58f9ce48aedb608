"""A review band: the model acts above one threshold, rejects below another, people in between."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np

from crywolf.data.scores import LabelledScores, LabelReading
from crywolf.data.scores.reading import read_labelled
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, option
from crywolf.metrics.certify import goal_tests
from crywolf.metrics.costs import check_amount, check_volume
from crywolf.metrics.counts import Counts, View, blanks_positive, traced_curve
from crywolf.metrics.decision import ONE_SIDED, overall, what_next
from crywolf.metrics.design import Grouping, weights_of
from crywolf.metrics.goal import Goal, check_confidence, check_fraction
from crywolf.metrics.missed import Misses, WithMisses
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.sample import UNSEEN, Blanks, counts_of, diagnosis, provisos
from crywolf.metrics.threshold import decide
from crywolf.results import HIDDEN, ClassNames, Estimate, Table, Verdict, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import counted, percent, score_text, stated_percent
from crywolf.stats.intervals import Ratio

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


@dataclass(frozen=True)
class BandGoal:
    """A floor on each side, a capacity, or both."""

    precision: float | None
    recall: float | None
    reject_precision: float | None
    capacity: float | None
    volume: float | None
    false_alarm_cost: float
    miss_cost: float
    confidence: float

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        for name, floor in self.floors().items():
            check_fraction(name, floor)
        check_amount("false_alarm_cost", self.false_alarm_cost)
        check_amount("miss_cost", self.miss_cost)
        if self.capacity is not None:
            check_amount("capacity", self.capacity)
            check_volume(self.volume)
        elif self.precision is None or len(self.floors()) < 2:
            raise CrywolfError(
                "A band needs a floor on each side, or a capacity.",
                f"Give {option('precision')} with {option('recall')} or "
                f"{option('reject_precision')}; or give {option('capacity')}.",
            )

    def floors(self) -> dict[str, float]:
        """The floors that are set, by name."""
        names = ("precision", "recall", "reject_precision")
        return {name: floor for name in names if (floor := getattr(self, name)) is not None}

    def promise(self, name: str) -> str:
        """One floor in words."""
        floor = stated_percent(self.floors()[name])
        return {
            "precision": f"at least {floor} of what it acts on is right",
            "recall": f"at least {floor} of the positives are not rejected",
            "reject_precision": f"at least {floor} of what it rejects is right",
        }[name]

    def __str__(self) -> str:
        parts = [self.promise(name) for name in self.floors()]
        if self.capacity is not None and self.volume is not None:
            parts.append(f"{counted(self.capacity, 'review')} for {counted(self.volume, 'item')}")
        return "; ".join(parts)


_MOST_TRIES = 60
"""How often a band is narrowed to fit the capacity, before the narrowest is taken."""


@dataclass(frozen=True)
class Cuts:
    """The places where the ranking can be cut: cut k has k distinct scores above it.

    `below` is the counts table upside down, where an alarm is a rejection and a hit is a negative.
    `kept` counts items with no score as above every threshold, since they are never rejected.
    """

    scores: LabelledScores
    above: Counts
    below: Counts
    kept: Counts
    items_above: Floats
    positives_above: Floats
    most_positives_above: Floats

    @classmethod
    def of(cls, scores: LabelledScores) -> Cuts:
        above = counts_of(scores)
        negatives = replace(scores, is_positive=~blanks_positive(scores).is_positive)
        below = above.rescored(negatives, lambda x: np.where(np.isinf(x), x, -x))
        kept = above
        if above.alarms[-1] < above.total:
            highest = np.finfo(scores.values.dtype).max
            kept = above.rescored(scores, lambda x: np.where(np.isinf(x), highest, x))
        sums = above.alarms, above.true_alarms, above.hopeful.true_alarms
        return cls(scores, above, below, kept, *(np.append(0, each) for each in sums))

    def viewed(self, view: View) -> Cuts:
        above, below, kept = (each.viewed(view) for each in (self.above, self.below, self.kept))
        return replace(self, above=above, below=below, kept=kept)

    @property
    def last(self) -> int:
        return len(self.above.thresholds)

    def allowed(self, goal: BandGoal) -> tuple[Bools, Bools, dict[str, tuple[Goal, Counts]]]:
        """The cuts that may be the upper and the lower one, and the floors that none is shown for.

        The first cut acts on nothing and the last rejects nothing, which no floor forbids.
        """
        upper, lower = np.ones((2, self.last + 1), dtype=bool)
        confidence, unshown = 1 - (1 - goal.confidence) / max(len(goal.floors()), 1), {}
        for name, floor in goal.floors().items():
            side = Goal(confidence=confidence, **{name.removeprefix("reject_"): floor})
            counts = {"precision": self.above, "recall": self.kept}.get(name, self.below)
            shown = goal_tests(side, counts).certified(counts.precision(), counts.recall())
            if name == "precision":
                upper[1:] &= shown
            elif name == "recall":
                lower[1:-1] &= shown[-self.last : -1]
            else:
                lower[:-1] &= shown[::-1]
            if not shown.any():
                unshown[name] = side, counts
        lower[0] = False  # Rejecting every item would need a threshold above every score.
        if goal.capacity is None:  # To spare reviews, no side takes on a stretch of errors alone.
            upper[1:] &= np.diff(self.positives_above) > 0
            lower[:-1] &= np.diff(self.items_above - self.positives_above) > 0
        return upper, lower, unshown

    def width(self, top: Any, bottom: Any) -> Any:
        """The weight of the items that people review, those with no score among them."""
        unscored = self.above.total - self.items_above[-1]
        return self.items_above[bottom] - self.items_above[top] + unscored

    def errors(self, goal: BandGoal, top: Ints, bottom: Ints) -> Floats:
        false_alarms = self.items_above[top] - self.positives_above[top]
        misses = self.most_positives_above[-1] - self.most_positives_above[bottom]
        return np.asarray(goal.false_alarm_cost * false_alarms + goal.miss_cost * misses)

    def reviewed(self, top: int, bottom: int) -> Ratio:
        """The share of items that people review."""
        scores, thresholds = self.scores, self.above.thresholds
        if self.above.design is None:
            return self.above.share_of(self.width(top, bottom))
        values, upper = scores.values, thresholds[top - 1] if top else np.inf
        inside = (values >= thresholds[bottom - 1]) & (values < upper) | np.isinf(values)
        weight, grouping = weights_of(scores), Grouping(scores.groups)
        unseen = float(self.above.prevalence().unseen_miss)
        return Ratio.of_units(
            grouping.totals(weight * inside), grouping.totals(weight), unseen=unseen
        )

    def load(self, goal: BandGoal, top: int, bottom: int) -> float:
        """The most of the capacity that this band may take on new items: up to 1 fits."""
        if goal.capacity is None or goal.volume is None or not self.width(top, bottom):
            return 0
        # The cheapest band tends to lie where the sample happens to lack heavy items or groups.
        risk = (1 - goal.confidence) / (1 if self.above.design is None else 4)
        most = 1 - float(self.reviewed(top, bottom).flipped().low(risk))
        return most * goal.volume / goal.capacity if goal.capacity else np.inf

    def ratios(self, top: int, bottom: int) -> dict[str, tuple[Ratio, str]]:
        """Each measure of a band, with the reason to give if it is undefined."""
        precision, _, acted = self.above.ratios_at(
            self.above.thresholds[top - 1] if top else np.inf
        )
        lowest_kept = self.above.thresholds[bottom - 1]
        highest_rejected = self.above.thresholds[bottom] if bottom < self.last else -np.inf
        reject_precision, _, rejected = self.below.ratios_at(-highest_rejected)
        return {
            "precision": (precision, "the model acts on nothing"),
            "reject_precision": (reject_precision, "the model rejects nothing"),
            "recall": (self.kept.ratios_at(lowest_kept)[1], "there are no positives"),
            "share": (acted, ""),
            "review_share": (self.reviewed(top, bottom), ""),
            "reject_share": (rejected, ""),
        }


def narrowest(cuts: Cuts, goal: BandGoal, upper: Bools, lower: Bools) -> tuple[int, int]:
    """The allowed band with the fewest reviews, and of those the cheapest errors."""
    tops, bottoms = np.flatnonzero(upper), np.flatnonzero(lower)
    nearest = bottoms[np.searchsorted(bottoms, tops)]
    best = np.lexsort([cuts.errors(goal, tops, nearest), cuts.width(tops, nearest)])[0]
    return int(tops[best]), int(nearest[best])


def fullest(cuts: Cuts, goal: BandGoal, upper: Bools, lower: Bools) -> tuple[int, int] | None:
    """The allowed band within capacity with the cheapest errors, or None if none is found.

    How much margin a band needs depends on the weights and groups that lie in it, so the room
    shrinks until the band that it gives is shown to fit.
    """
    assert goal.capacity is not None
    assert goal.volume is not None
    tops, bottoms = np.flatnonzero(upper), np.flatnonzero(lower)
    room = cuts.above.total * goal.capacity / goal.volume
    for _ in range(_MOST_TRIES):
        band = _cheapest(cuts, goal, tops, bottoms, room)
        if band is None or (load := cuts.load(goal, *band)) <= 1:
            return band
        room = cuts.width(*band) / max(load, 1.001)
    return None


def _cheapest(
    cuts: Cuts, goal: BandGoal, tops: Ints, bottoms: Ints, room: float
) -> tuple[int, int] | None:
    """Of the bands that hold no more weight than `room`, the one with the cheapest errors."""
    reach = cuts.items_above[tops] + room - cuts.width(0, 0)
    furthest = np.searchsorted(cuts.items_above[bottoms], reach, side="right") - 1
    fits = (furthest >= 0) & (bottoms[furthest] >= tops)
    if not fits.any():
        return None
    tops, furthest = tops[fits], bottoms[furthest[fits]]
    errors = cuts.errors(goal, tops, furthest)
    cheapest = np.flatnonzero(errors == errors.min())
    best = cheapest[len(cheapest) // 2]  # Of equals, the one with room on both sides.
    return int(tops[best]), int(furthest[best])


_MEASURES = {
    "share": "Acted on",
    "review_share": "Left for people",
    "reject_share": "Rejected",
    "precision": "Right, of those acted on",
    "reject_precision": "Right, of those rejected",
    "recall": "Positives not rejected",
}


@frozen
class Band(WithMisses):
    """The model acts when `score >= upper` and rejects when `score < lower`.

    The floors hold whatever the verdict: a side whose floor is not shown, as listed in `unshown`,
    has the threshold None and leaves its items to people. `fits` is false where no band is shown
    to keep the floors within the capacity; this is then the narrowest that keeps them.
    """

    title: ClassVar[str] = "The review band"

    verdict: Verdict
    goal: BandGoal
    upper: float | None
    lower: float | None
    share: Estimate
    review_share: Estimate
    reject_share: Estimate
    precision: Estimate
    reject_precision: Estimate
    recall: Estimate
    unshown: tuple[str, ...]
    fits: bool
    labels: int
    labels_needed: int | None
    names: ClassNames
    counts: Counts = field(metadata=HIDDEN)
    failing: bool = field(metadata=HIDDEN)

    def policy(self) -> Policy:
        """The band as a rule to save and apply."""
        if self.verdict is not Verdict.MET:
            raise no_policy(*self.sentences())
        return Policy.of(
            self,
            act_at=self.upper,
            reject_below=self.lower,
            otherwise="review",
            positive=self.names.positive,
            goal=self.goal,
            evidence={name: getattr(self, name) for name in ("labels", *_MEASURES)},
        )

    def sentences(self) -> list[str]:
        goal, sure = self.goal, f"{stated_percent(self.goal.confidence)} confidence"
        answer = [f"These labels do not show that {goal.promise(name)}." for name in self.unshown]
        if not self.fits:
            answer.append("No band is shown to keep the floors within the capacity.")
        if self.unshown and self.verdict is Verdict.UNDECIDED:
            answer.append(what_next(self.labels_needed, failing=self.failing))
        answer.append(f"{self._rule()}, and people review {self._reviews()}.")
        if self.inputs[0].negated:
            answer.append(f"The scores were negated. On your own, {self._own_rule()}.")
        if kept := {name: at for name, at in goal.floors().items() if name not in self.unshown}:
            promises = ", and ".join(map(goal.promise, kept))
            answer += [f"On new items, with {sure}: {promises}.", UNSEEN]
            if any((getattr(self, name).low or 0) < floor for name, floor in kept.items()):
                answer.append(ONE_SIDED)
        elif not goal.floors():
            answer.append(
                "Of the bands within the capacity, this one's errors cost least on this sample. "
                "With no floor, its error rates are estimates and no promise."
            )
        rejected = f"{self.names.adjective} items in this pool that the model rejects"
        answer += self.on_misses(self.names, rejected)
        return [*diagnosis(self.counts, self.names), *answer, *provisos(self.counts, self.verdict)]

    def tables(self) -> list[Table]:
        rows = [(words, getattr(self, name).as_percent()) for name, words in _MEASURES.items()]
        return [Table("With this band", ("Items", "Estimate (interval)"), rows)]

    def method(self) -> list[str]:
        return [
            "Each floor gets exact binomial tests that allow for having tried every threshold, and "
            "an equal part of the risk, so that all hold together. People are taken to be right, "
            "and review the items with no score.",
            "The intervals are widened, because both thresholds were picked from many.",
            *self.counts.method(),
            *self.modelled.method(),
        ]

    def chart(self) -> Chart:
        from crywolf.charts.curve import curve_chart

        both = {"upper": self.upper, "lower": self.lower}
        marks = {name: value for name, value in both.items() if value is not None}
        curve = traced_curve(self.counts, marks.values(), self.goal.confidence)
        return curve_chart(curve, self.names, marks=marks)

    def _rule(self) -> str:
        acts, rejects = "acts on nothing", "rejects nothing"
        if self.upper is not None:
            acts = f"calls scores of {score_text(self.upper)} or more {self.names.adjective}"
        if self.lower is not None:
            rejects = f"rejects scores under {score_text(self.lower)}"
        return f"The model {acts} and {rejects}"

    def _own_rule(self) -> str:
        acts = "nothing" if self.upper is None else f"{score_text(0 - self.upper)} or less"
        rejects = "nothing" if self.lower is None else f"what is over {score_text(0 - self.lower)}"
        return f"it acts on {acts} and rejects {rejects}"

    def _reviews(self) -> str:
        share = self.review_share.value or 0
        if self.goal.volume is None:
            return f"{percent(share)} of items"
        return f"about {share * self.goal.volume:,.0f} of {counted(self.goal.volume, 'item')}"


@takes_series
def band(
    y_true: Any,
    y_score: Any = None,
    *,
    precision: float | None = None,
    recall: float | None = None,
    reject_precision: float | None = None,
    capacity: float | None = None,
    volume: float | None = None,
    false_alarm_cost: float = 1,
    miss_cost: float = 1,
    confidence: float = 0.95,
    **reading: Unpack[LabelReading],
) -> Band:
    """The narrowest band whose promises hold together, or the best that people have time for.

    `precision` is the floor for what the model acts on. For what it rejects, give `recall`, the
    part of the positives that must not be rejected, or `reject_precision`, the part of the rejected
    items that must be negative. With `capacity` reviews for every `volume` items, the band is the
    one within capacity whose errors cost least.

    >>> labels = [1] * 100 + [1, 0] * 50 + [0] * 100
    >>> found = cw.band(labels, [0.9] * 100 + [0.5] * 100 + [0.1] * 100, precision=0.9, recall=0.9)
    >>> found.upper, found.lower
    (0.9, 0.5)
    """
    goal = BandGoal(
        precision,
        recall,
        reject_precision,
        capacity,
        volume,
        false_alarm_cost,
        miss_cost,
        confidence,
    )
    scores = read_labelled(y_true, y_score, **reading)
    cuts = Cuts.of(scores)
    found, blanks = _band(goal, cuts), Blanks.of(cuts.above, scores.account, reading)
    if not goal.floors():
        blanks.require_few()
    elif blanks.could_decide(found.verdict, lambda: _band(goal, cuts.viewed("rash")).verdict):
        return replace(found, labels_needed=None)
    elif blanks.number and found.verdict is Verdict.MET:
        random = _band(goal, cuts.viewed("random"))
        blanks.require_alike(cuts.above, found.upper, random.upper)
        lowest = cuts.above.thresholds[-1]
        blanks.require_alike(
            cuts.above, *(lowest if b.lower is None else b.lower for b in (found, random))
        )
    return found


def _band(goal: BandGoal, cuts: Cuts) -> Band:
    scores = cuts.scores
    upper, lower, unshown = cuts.allowed(goal)
    top, bottom = narrowest(cuts, goal, upper, lower)
    fits = cuts.load(goal, top, bottom) <= 1
    if goal.capacity is not None and fits:
        top, bottom = fullest(cuts, goal, upper, lower) or (top, bottom)
    sides = {name: decide(side, counts, scores.names) for name, (side, counts) in unshown.items()}
    verdicts = {each.verdict for each in sides.values()} | (set() if fits else {Verdict.UNDECIDED})
    advised = [each.labels_needed or 0 for each in sides.values()]
    wide = 1 - (1 - goal.confidence) / 4  # Both cuts were picked from many.
    estimates: dict[str, Any] = {
        name: ratio.estimate(wide, if_none=why)
        for name, (ratio, why) in cuts.ratios(top, bottom).items()
    }
    lower_at = cuts.above.threshold(bottom - 1) if bottom < cuts.last else None
    misses = Misses() if lower_at is None else cuts.kept.misses(lower_at, scores.account.pool, wide)
    return Band(
        **misses,
        verdict=overall(verdicts),
        goal=goal,
        upper=cuts.above.threshold(top - 1) if top else None,
        lower=lower_at,
        **estimates,
        unshown=tuple(sides),
        fits=fits,
        labels=cuts.above.labels,
        labels_needed=max(advised) if advised and all(advised) else None,
        failing=any(each.failing for each in sides.values()),
        names=scores.names,
        counts=cuts.above,
        inputs=(scores.account,),
    )
