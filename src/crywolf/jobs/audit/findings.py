"""What follows from an audit's labels at one moment: its verdict, prospects and measurements."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crywolf.jobs.advice import labels_to_reach
from crywolf.jobs.audit.certificate import Certificate, Plan, certify, falls_short
from crywolf.jobs.audit.estimates import Measures, SideCounts, rules_out
from crywolf.jobs.audit.forecast import Course, Prospects, RateModel, Rates, band_rates
from crywolf.jobs.audit.pool import AuditPool, Sample
from crywolf.jobs.audit.results import Measurement, Reach, Slice
from crywolf.jobs.design import AuditDesign
from crywolf.jobs.ledger import PENDING, SKIPPED
from crywolf.metrics.costs import Costs
from crywolf.metrics.design import Grouping, Work
from crywolf.metrics.savings import Saving, Savings, bill
from crywolf.results import ClassNames, Estimate, Table, Verdict, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.missed import Modelled
from crywolf.results.outcomes import Profile
from crywolf.results.words import SHORT, counted, score_text, shortest
from crywolf.stats.intervals import exact_bounds, proportion
from crywolf.stats.stratified import ratio

SLIM = 0.02
"""Below this chance of changing the decision, labels are not worth asking for. A judgement."""


class Findings:
    """`plan` is None until the pilot is over; forecasts use the `likely_plan` in the meantime."""

    def __init__(
        self,
        sample: Sample,
        design: AuditDesign,
        model: RateModel,
        plan: Plan | None,
        likely_plan: Callable[[], Plan],
    ) -> None:
        self.sample, self.design, self.plan = sample, design, plan
        self._model, self._likely_plan = model, likely_plan
        self._courses: dict[float, Course] = {}

    @cached_property
    def rates(self) -> Rates:
        sample = self.sample
        positives, labels = sample.count(sample.positive), sample.count(sample.labelled)
        return self._model.fit(positives.sum(axis=0), labels.sum(axis=0))

    @cached_property
    def shown(self) -> Certificate:
        return certify(self.sample, self.design, self.plan)

    @cached_property
    def verdict(self) -> Verdict:
        if self.shown.threshold is not None:
            return Verdict.MET
        if self.plan is None or self.design.goal is None:
            return Verdict.UNDECIDED
        missed = self._no_threshold_works() if self.design.searching else self._misses(self.plan)
        return Verdict.NOT_MET if missed else Verdict.UNDECIDED

    def course(self, labels: float) -> Course:
        """The best way to spend so many more labels on the tests."""
        if labels not in self._courses:
            self._courses[labels] = self._prospects.best(labels)
        return self._courses[labels]

    def chance(self, labels: float) -> float:
        """The chance that so many more labels change the verdict or improve the threshold."""
        if not self.design.searching and self.verdict is not Verdict.UNDECIDED:
            return 0.0
        return min(self.course(labels).chance + self._prospects.chance_of_failing(labels), 1.0)

    def sides(
        self, threshold: float, above: Ints, below: Ints, picks: Bools | None = None
    ) -> tuple[SideCounts, SideCounts]:
        """The counts on each side of a threshold, given each side's sizes by stratum."""

        def side(sizes: Ints, *, acted_on: bool) -> SideCounts:
            def choose(rows: Sample) -> Bools:
                among = True if picks is None else picks[rows.positions]
                return np.asarray(((rows.scores >= threshold) == acted_on) & among)

            return self.sample.counts(sizes, choose, self._guesses, falling=not acted_on)

        return side(above, acted_on=True), side(below, acted_on=False)

    def assumed(self, counts: SideCounts) -> SideCounts:
        """Without the scores that the user takes to hold no positive, unless one was found."""
        if self.shown.refuted:
            return counts
        return counts.within(slice(self.sample.strata.bands.ending_at(self.design.lowest) + 1))

    @cached_property
    def _guesses(self) -> Floats:
        """The rates of the items that no known label speaks for."""
        sample = self.sample
        if sample.random.all():
            return self.rates.likeliest
        counts = (
            sample.count(sample.random & x).sum(axis=0) for x in (sample.positive, sample.labelled)
        )
        return self._model.fit(*counts).likeliest

    @cached_property
    def _prospects(self) -> Prospects:
        return Prospects(self.sample, self.design, self._likely_plan(), self.shown, self.rates)

    @property
    def _strict(self) -> float:
        """A confidence with room for the many looks that an interval does not allow for."""
        return 1 - (1 - self.design.confidence) / 4

    def _misses(self, plan: Plan) -> bool:
        design, sample = self.design, self.sample
        if falls_short(sample, design, plan):
            return True
        if design.recall is None or design.threshold is None:
            return False
        bands = sample.strata.bands
        above = sample.sizes * (np.arange(len(bands)) <= bands.ending_at(design.threshold))
        caught, missed = self.sides(design.threshold, above, sample.sizes - above)
        high = Measures(caught, missed, self._strict).of("recall").high
        return high is not None and high < design.recall

    def _no_threshold_works(self) -> bool:
        design, sample = self.design, self.sample
        if design.precision is None:
            return False  # A low enough threshold has any recall.
        sizes = sample.sizes.sum(axis=0)
        found = np.cumsum(band_rates(self.rates, sizes) * sizes.sum(axis=0), axis=1)
        works = found >= design.precision * np.maximum(np.cumsum(sizes.sum(axis=0)), 1)
        works &= found >= (design.recall or 0) * found[:, -1:]
        if works.any(axis=1).mean() > 0.05:  # Then the slower bounds below need not be drawn.
            return False
        everything = self.sides(-np.inf, sample.sizes, 0 * sample.sizes)[0]
        return rules_out(everything, design.precision, design.recall, self._strict)


_LABELS_PER_STRETCH, _MOST_STRETCHES = 12, 25
"""About the fewest labels behind one step of the chart, and its most steps. Judgements."""


class Measuring:
    """The estimates of an audit, which need the pool's counts at a threshold."""

    def __init__(self, findings: Findings, pool: AuditPool) -> None:
        self._findings, self._pool = findings, pool
        self._sample, self._design = findings.sample, findings.design

    def sides(
        self, threshold: float, heuristic: str | None = None
    ) -> tuple[SideCounts, SideCounts]:
        """The counts on each side of a threshold, over the whole pool or a heuristic's picks."""
        shape = self._sample.strata.shape
        above = self._pool.sizes(threshold, heuristic).reshape(shape)
        if heuristic is None:
            return self._findings.sides(threshold, above, self._sample.sizes - above)
        below = self._pool.sizes(-np.inf, heuristic).reshape(shape) - above
        return self._findings.sides(threshold, above, below, self._pool.picks[heuristic])

    def threshold(self) -> float | None:
        """The threshold that is shown to meet the goal: the user's own, or else a short one."""
        shown = self._findings.shown.threshold
        return shown if shown is None or not self._design.searching else self._pool.shortened(shown)

    def measurement(
        self,
        threshold: float | None,
        names: ClassNames,
        reused: int,
        known: Collection[str] | None,
        costs: Costs | None,
    ) -> Measurement:
        """`known` has the ids of the positives from every source, where labels were reused."""
        sample, confidence = self._sample, self._design.confidence
        reason = "no threshold has been shown to meet the goal"
        nothing = Estimate.undefined(reason)
        above, below = self.sides(np.inf if threshold is None else threshold)
        promised = threshold == self._findings.shown.threshold
        stated = self.threshold() if promised else threshold
        blank = Measurement(
            threshold=stated,
            precision=nothing,
            recall=nothing,
            f1=nothing,
            prevalence=Measures(above, below, confidence).of("prevalence"),
            share=nothing,
            missed=nothing,
            modelled=Modelled.undefined(reason),
            labels=int(np.count_nonzero(sample.labelled)),
            reused=reused,
            skipped=int(np.count_nonzero(sample.states == SKIPPED)),
            pending=int(np.count_nonzero(sample.states == PENDING)),
            confidence=confidence,
            assumptions=self._assumptions(),
            names=names,
            profile=self._profile(above, below, stated),
            notes=self._notes(),
            inputs=(self._pool.account,),
        )
        if threshold is None or stated is None:
            return blank
        searched = self._findings.assumed(below)
        measures = Measures(above, searched, confidence)
        modelled, kept = measures.modelled(), above.sizes.sum() + searched.sizes.sum()
        precision, recall = self._precision(above, measures), measures.of("recall")
        name = "promised" if promised else "measured"
        return replace(
            blank,
            precision=precision,
            recall=recall,
            f1=measures.of("f1"),
            missed=measures.missed(),
            modelled=replace(
                modelled, prevalence=modelled.prevalence.times(kept / len(self._pool))
            ),
            share=proportion(above.sizes.sum(), len(self._pool), confidence, if_none=""),
            precision_range=above.extremes(precision.value or 0) if above.unknown.any() else None,
            relative_recall=None if known is None else self._relative_recall(threshold, known),
            reach=self._reach(above, below, recall),
            slices=tuple(self._slice(name, threshold) for name in self._pool.picks),
            savings=audit_savings(measures, costs, name, stated, confidence) if costs else None,
        )

    def labels_to_halve(self, threshold: float, most: int) -> int | None:
        """About how many more labels would halve the interval of F1, or of precision alone."""
        above, below = self.sides(threshold)
        below = self._findings.assumed(below)

        def width(more: float) -> float:
            factor = 1 + more / max(above.labels + below.labels, 1)
            measures = Measures(above.scaled(factor), below.scaled(factor), 0.95)
            estimate = measures.of("precision" if self._design.only_precision else "f1")
            return (estimate.high or 0) - (estimate.low or 0)

        now = width(0)
        return labels_to_reach(lambda more: width(more) <= now / 2, most) if now else None

    def _precision(self, above: SideCounts, measures: Measures) -> Estimate:
        """A plain random sample has an exact interval."""
        if not self._design.only_precision or not above.labels or self._sample.apart[:, 0].any():
            return measures.of("precision")
        hits, unknown = above.positives.sum(), above.unknown.sum()
        lows, highs = exact_bounds(
            np.array([hits, hits + unknown]) / above.design_effect,
            (above.labels + unknown) / above.design_effect,
            self._design.confidence,
        )
        return Estimate.of(hits / above.labels, lows[0], highs[1])

    def _slice(self, name: str, threshold: float) -> Slice:
        above, below = self.sides(threshold, name)
        picked = int(above.sizes.sum() + below.sizes.sum())
        measures = Measures(above, below, self._design.confidence)
        labels = int(above.labels + below.labels)
        if not picked:
            nothing = Estimate.undefined("it picks no item")
            return Slice(name, 0, 0, nothing, nothing)
        return Slice(name, picked, labels, measures.of("prevalence"), measures.of("recall"))

    def _relative_recall(self, threshold: float, known: Collection[str]) -> Estimate:
        scores = self._pool.scores_of(list(known))
        return proportion(
            int(np.count_nonzero(scores >= threshold)),
            len(scores),
            self._design.confidence,
            if_none="no positive in this pool is known",
        )

    def _reach(self, above: SideCounts, below: SideCounts, recall: Estimate) -> Reach | None:
        """Recall without the thinly labelled scores, where those are what makes it unsure."""
        sizes, labels = below.sizes.sum(axis=0), (below.positives + below.negatives).sum(axis=0)
        thick = np.cumsum(sizes) <= (1 + 0.02 * above.likeliest().sum()) * np.cumsum(labels) * 1.5
        bands = np.flatnonzero(thick[:-1] & (np.cumsum(labels)[:-1] > 0))
        if recall.low is None or not len(bands):
            return None
        last = int(bands[-1])
        near = Measures(above, below.within(slice(last + 1)), self._design.confidence).of("recall")
        if near.low is None or near.low < recall.low + 0.15:
            return None
        score = shortest(self._sample.strata.bands.edges[last], digits=SHORT)
        return Reach(score, near, int(sizes[last + 1 :].sum()), int(labels[last + 1 :].sum()))

    def _assumptions(self) -> tuple[str, ...]:
        design = self._design
        sentences = ["New items are taken to come from the same source as the pool."]
        if design.none_below is not None and not self._findings.shown.refuted:
            sentences.append(
                f"Recall assumes that no item scoring under {score_text(design.none_below)} is "
                "positive."
            )
        if not design.only_precision:
            sentences.append(
                "The intervals assume that below the lowest positive found, the rate of positives "
                "does not rise as the score falls."
            )
        return tuple(sentences)

    def _notes(self) -> tuple[str, ...]:
        design, sample, notes = self._design, self._sample, []
        if design.none_below is not None:
            low = sample.scores < design.none_below
            labels = counted(int((low & sample.labelled).sum()), "label")
            claim = f"no item scoring under {score_text(design.none_below)} is positive"
            notes.append(
                f"It is not true that {claim}: the audit found one. The estimates do without it. "
                "For a promise on recall, start again with a lower score and reuse these labels."
                if self._findings.shown.refuted
                else f"Recall rests on your assumption that {claim}. The {labels} there agree."
            )
        if sample.groups is not None:
            groups = sample.groups[sample.positive]
            if len(np.unique(groups)) < 0.9 * len(groups):
                notes.append(
                    f"The {len(groups):,} positives found come from only "
                    f"{counted(len(np.unique(groups)), 'group')}. The figures allow for that, so "
                    "a pool with more groups may help more than further labels."
                )
        return tuple(notes)

    def _profile(self, above: SideCounts, below: SideCounts, threshold: float | None) -> Profile:
        """Each step has its share of the positives behind the estimates, so it implies them.

        Its bounds use no model: they are Clopper and Pearson's for its weighted labels, at Kish's
        effective sample size.
        """
        edges, lost = self._sample.strata.bands.edges, np.zeros_like(below.sizes)
        assumed = self._findings.assumed(below).likeliest()
        lost[:, : assumed.shape[1]] = assumed
        step = max(_LABELS_PER_STRETCH, (above.labels + below.labels) // _MOST_STRETCHES)
        steps, scores = [], []
        for side, found in ((above, above.likeliest()), (below, lost)):
            if not side.sizes.any():
                continue
            labels = side.positives + side.negatives
            weights = ratio(side.sizes, labels)
            sums = weights * side.positives, weights * labels, weights**2 * labels
            parts = np.sum([side.sizes, labels, side.positives, found, *sums], axis=1)
            full = np.flatnonzero(np.diff(np.cumsum(parts[1]) // step, prepend=0))[:-1]
            steps.append(np.add.reduceat(parts, np.append(0, full + 1), axis=1))
            scores += [*edges[full], threshold if side is above else -np.inf]
        sizes, labels, positives, found, hits, total, squares = np.hstack(steps)
        unit = ratio(squares, total) * max(above.design_effect, below.design_effect)
        lows, highs = exact_bounds(ratio(hits, unit), ratio(total, unit), self._design.confidence)
        rates = np.minimum(found / sizes, 1)
        return Profile(
            ranks=np.cumsum(sizes),
            scores=np.array(scores),
            labels=labels,
            positives=positives,
            rates=rates,
            lows=np.minimum(lows, rates),
            highs=np.maximum(highs, rates),
            alarms=None if threshold is None else int(above.sizes.sum()),
        )


@frozen
class AuditSavings(Savings):
    """An audit's labels lie around one threshold, so they cannot tell which is the cheapest."""

    def tables(self) -> list[Table]:
        return []

    def _on_cheapest(self) -> list[str]:
        return []


@dataclass(frozen=True, kw_only=True)
class _Audited(Work):
    """One entry for each of a real alarm, a false alarm, a miss and a true negative."""

    measures: Measures

    def mean(self, values: Floats, span: tuple[float, float], confidence: float) -> Estimate:
        return self.measures.mean(values)


def audit_savings(
    measures: Measures, costs: Costs, name: str, threshold: float, confidence: float
) -> AuditSavings | None:
    """None where the saving turns on labels that the audit does not have."""
    work = _Audited(
        positive=np.array([1.0, 0, 1, 0]),
        weight=np.ones(4),
        ends=np.array([1]),
        grouping=Grouping(None),
        measures=measures,
    )
    priced, unknown = bill(work, costs), Estimate.undefined("an audit measures one threshold")
    saving = Saving(
        threshold,
        *(f(0, confidence) for f in (priced.cost, priced.money_saved, priced.hours_saved)),
    )
    if (saving.money if costs.prices_money else saving.hours).value is None:
        return None
    return AuditSavings(
        costs=priced.costs,
        today=priced.cost_today(confidence),
        at={name: saving},
        cheapest=Saving(None, unknown, unknown, unknown),
        perfection_adds=unknown,
        bill=priced,
    )
