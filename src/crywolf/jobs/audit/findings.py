"""Everything that follows from an audit's labels at one moment, each worked out when needed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from crywolf.jobs.audit.certificate import Certificate, Plan, certify, falls_short
from crywolf.jobs.audit.design import AuditDesign
from crywolf.jobs.audit.estimates import Counts, Measures, rules_out
from crywolf.jobs.audit.forecast import Course, Prospects, RateModel, Rates, band_rates
from crywolf.jobs.audit.strata import Sample
from crywolf.results import Verdict
from crywolf.results.arrays import Bools, Ints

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
        self, threshold: float, above: Ints, below: Ints, among: Bools | bool = True
    ) -> tuple[Counts, Counts]:
        """The counts on each side of a threshold, given each side's sizes by stratum."""
        sample, guesses = self.sample, self.rates.likeliest
        acted_on = sample.scores >= threshold
        return (
            sample.counts(above, acted_on & among, guesses, falling=False),
            sample.counts(below, ~acted_on & among, guesses, falling=True),
        )

    def assumed(self, counts: Counts) -> Counts:
        """Without the scores that the user takes to hold no positive, unless one was found."""
        if self.shown.refuted:
            return counts
        return counts.within(slice(self.sample.strata.bands.ending_at(self.design.lowest) + 1))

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
        everything = sample.counts(
            sample.sizes, sample.codes >= 0, self.rates.likeliest, falling=False
        )
        return rules_out(everything, design.precision, design.recall, self._strict)
