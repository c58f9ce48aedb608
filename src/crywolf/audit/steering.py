"""Which items to draw next. Any choice here leaves the tests valid; a good one saves labels."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from crywolf.audit.findings import SLIM, Findings
from crywolf.audit.forecast import Course
from crywolf.audit.question import Question
from crywolf.audit.sampler import Sampler, apportion
from crywolf.audit.strata import MAIN, PILOT
from crywolf.results import Verdict
from crywolf.results.arrays import Bools, Floats, Ints

FOR_PILOT, FOR_PRECISION, FOR_RECALL, FOR_ESTIMATES = "pilot", "precision", "recall", "estimates"

_PATIENCE = 0.4
"""The part of the budget to spend before believing that the rest cannot decide anything."""


def part_for_tests(question: Question) -> float:
    """The part of the labels after the pilot that goes to the tests; the rest is for estimates."""
    if question.only_precision:
        return 1.0
    return 0.94 if question.searching else 0.8


def is_finished(findings: Findings, left: int, budget: int, course: Course | None = None) -> bool:
    """Whether the labels `left` in the budget are better not asked for."""
    if findings.question.goal is None or findings.plan is None:
        return False
    if findings.chance(left * part_for_tests(findings.question), course) >= SLIM:
        return False
    return budget - left >= _PATIENCE * budget or findings.verdict is not Verdict.UNDECIDED


class Steering:
    """Draws one batch. `reasons` counts the draws so far by why they were made."""

    def __init__(self, findings: Findings, sampler: Sampler, reasons: Counter[str]) -> None:
        self._findings, self._sampler, self._reasons = findings, sampler, reasons
        self._question, self._strata = findings.question, findings.sample.strata
        self._lanes, _, self._bands = np.indices(self._strata.shape).reshape(3, -1)

    def for_pilot(self, weights: Floats, number: int) -> Ints:
        """Draw from the pilot lane, by `weights` for its slices and bands."""
        every = np.zeros(self._strata.shape)
        every[PILOT] = weights + 1e-12
        return self._by_weight(every, number)

    def draw(self, number: int, left: int, budget: int) -> Iterator[tuple[str, Ints]]:
        """Up to `number` positions, with the reason for each lot; none if it is time to stop."""
        question, course = self._question, None
        if question.goal is not None:
            course = self._findings.course(left * part_for_tests(question))
            if is_finished(self._findings, left, budget, course):
                return
        if question.only_precision:
            yield FOR_PRECISION, self._down_to(0, number)
            return
        for reason, band, count in self._for_tests(course, number) if course else ():
            positions = self._down_to(band, count)
            number -= len(positions)
            yield reason, positions
        yield FOR_ESTIMATES, self._by_weight(self._weights_for_estimates(course), number)

    def _for_tests(self, course: Course, number: int) -> list[tuple[str, int, int]]:
        """The reason, lowest band and count of each plain random sample to go on with."""
        question, reasons = self._question, self._reasons
        for_recall = course.for_recall
        if course.chance < SLIM:
            if question.precision is None or len(self._findings.shown.precise):
                return []
            for_recall = 0
        owed = (1 - part_for_tests(question)) * (reasons.total() - reasons[FOR_PILOT] + number)
        number -= min(max(int(owed) - reasons[FOR_ESTIMATES], 0), number)
        # Rounding up and down by turns keeps the split right for one item at a time too.
        recalls = int(for_recall * (reasons.total() + number)) - int(for_recall * reasons.total())
        return [
            (FOR_PRECISION, course.target, number - recalls),
            (FOR_RECALL, self._strata.bands.ending_at(question.lowest), recalls),
        ]

    def _weights_for_estimates(self, course: Course | None) -> Floats:
        """Neyman's allocation for F1: more labels where a stratum is large and its rate unsure."""
        findings, question = self._findings, self._question
        sizes, draws = findings.sample.sizes, findings.rates.draws
        if question.threshold is not None:
            last = self._strata.bands.ending_at(question.threshold)
        else:
            last = course.target if course else 0
        above = np.arange(len(self._strata.bands)) <= last
        found = (findings.rates.likeliest * sizes).sum(axis=(0, 1))
        half_f1 = found[above].sum() / max(found.sum() + sizes[..., above].sum(), 1e-9)
        effects = np.where(above, 1 - half_f1, max(half_f1, 0.15))
        weights: Floats = sizes * np.sqrt((draws * (1 - draws)).mean(axis=0) + 1e-12) * effects
        if not findings.shown.refuted:
            assumed_empty = np.arange(len(above)) > self._strata.bands.ending_at(question.lowest)
            weights = _held(weights, assumed_empty, 0, 0.1)
        weights = _held(weights, above, 0.25, 0.75)
        for number in range(1, self._strata.slices):
            own = np.arange(self._strata.slices)[:, None] == number
            weights = _held(weights, own, 0.3 / (self._strata.slices - 1), 1)
        return weights

    def _down_to(self, band: int, number: int) -> Ints:
        among = (self._lanes == MAIN) & (self._bands <= band)
        return self._sampler.take(self._sampler.lowest(among, number))

    def _by_weight(self, weights: Floats, number: int) -> Ints:
        sampler = self._sampler
        return sampler.take(apportion(weights.ravel(), sampler.drawn, sampler.left, number))


def _held(weights: Floats, part: Bools, least: float, most: float) -> Floats:
    """The weights, with those in `part` scaled to hold from `least` to `most` of the total."""
    inside, outside = (weights * part).sum(), (weights * ~part).sum()
    if not inside or not outside:
        return weights
    share = min(max(inside / (inside + outside), least), most)
    return np.where(part, weights * share / inside, weights * max(1 - share, 1e-9) / outside)
