"""An audit under way: its record, joined to its pool, and moved forward a batch at a time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from crywolf.jobs.audit.certificate import Plan
from crywolf.jobs.audit.findings import Findings
from crywolf.jobs.audit.forecast import RateModel
from crywolf.jobs.audit.measuring import Measuring
from crywolf.jobs.audit.record import Record
from crywolf.jobs.audit.sample import NEGATIVE, PENDING, POSITIVE, SKIPPED, Sample
from crywolf.jobs.audit.steering import (
    FOR_PILOT,
    Pilot,
    Steering,
    is_finished,
    part_for_tests,
    pilot_size,
    plan_without_pilot,
)
from crywolf.jobs.audit.strata import PILOT
from crywolf.jobs.ledger import Draw
from crywolf.jobs.pool import Pool
from crywolf.jobs.sampler import Sampler
from crywolf.results.arrays import Ints

_STOP_WAITING = 0.6
"""Once this part of the budget is answered, the plan waits no longer for the pilot's stragglers."""


class Progress:
    """Takes checked input only. `record` may be new or may hold earlier draws."""

    def __init__(self, pool: Pool, record: Record) -> None:
        self.pool, self.record = pool, record
        strata = record.strata
        self._shelf = pool.shelved(strata)
        self._sampler = Sampler(self._shelf, expected=record.budget)
        self._sizes = self._sampler.sizes.reshape(strata.shape)
        self._model = RateModel(strata.bands, self._sizes.sum(axis=0))
        self._pilot_model: RateModel | None = None
        self._findings: Findings | None = None
        self._positions = self._redrawn()
        self._states = [self._state(draw) for draw in record.ledger.draws]
        question = record.question
        if question.needs_pilot and not record.pilot:
            record.pilot = pilot_size(record.budget, int(self._sizes[PILOT].sum()))
        if record.plan is None and question.threshold is not None and not question.needs_pilot:
            edge = float(strata.bands.edges[strata.bands.ending_at(question.threshold)])
            record.plan = plan_without_pilot(question, edge, self._labels_for_tests)

    @property
    def available(self) -> int:
        """How many more items could be drawn, whatever the budget."""
        left = self._sampler.left.reshape(self._sizes.shape)
        return int((left[..., 0] if self.record.question.only_precision else left).sum())

    @property
    def left(self) -> int:
        """How many more items the budget and the pool allow."""
        return min(self.record.budget - len(self._positions), self.available)

    @property
    def findings(self) -> Findings:
        if self._findings is None:
            record, sample = self.record, self._sample()
            plan = record.plan
            self._findings = Findings(
                sample,
                record.question,
                self._model,
                plan,
                lambda: plan or self._pilots_plan(sample),
            )
        return self._findings

    @property
    def measuring(self) -> Measuring:
        return Measuring(self.findings, self.pool, self._positions)

    def is_finished(self) -> bool:
        return not self.left or is_finished(self.findings, self.left, self.record.budget)

    def draw(self, number: int) -> list[Draw]:
        """The next batch, of at most `number` items, in an order that hides their scores."""
        record, number = self.record, min(number, self.left)
        draws = record.ledger.draws
        batch, before = draws[-1].batch + 1 if draws else 0, len(draws)
        reasons = Counter(draw.reason for draw in draws)
        if for_pilot := min(number, record.pilot - reasons[FOR_PILOT]):
            weights = self._pilot(self.findings.sample).weights()
            steering = Steering(self.findings, self._sampler, reasons)
            self._enter([(FOR_PILOT, steering.for_pilot(weights, for_pilot))], batch)
            reasons[FOR_PILOT] += for_pilot
        if number > for_pilot:
            steering = Steering(self.findings, self._sampler, reasons)
            self._enter(steering.draw(number - for_pilot, self.left, record.budget), batch)
        return draws[before:]

    def refresh(self, items: Iterable[str] = ()) -> None:
        """Take in a change to the record: to these items' answers, or to the budget."""
        record = self.record
        for row in map(record.ledger.rows.__getitem__, items):
            self._states[row] = self._state(record.ledger.draws[row])
        self._findings = None
        if record.plan is None and self._pilot_is_over():
            record.plan = self._pilots_plan(self._sample())

    def _enter(self, lots: Iterable[tuple[str, Ints]], batch: int) -> None:
        reasons = {position: why for why, positions in lots for position in positions.tolist()}
        if not reasons:
            return
        positions = self.pool.shuffled(np.array(list(reasons)))
        strata = self._shelf.codes[positions].tolist()
        draws = [
            Draw(item, stratum, batch, reasons[position], item in self.record.known)
            for item, stratum, position in zip(
                self.pool.items(positions), strata, positions.tolist(), strict=True
            )
        ]
        self.record.ledger.add(draws)
        self._positions = np.concatenate([self._positions, positions])
        self._states += map(self._state, draws)
        self.refresh()

    def _state(self, draw: Draw) -> int:
        """The audit's own raters overrule a label from elsewhere."""
        ledger = self.record.ledger
        if draw.item in ledger.answers:
            label = ledger.label(draw.item)
        elif draw.reused:
            label = self.record.known[draw.item]
        else:
            return PENDING
        return SKIPPED if label is None else POSITIVE if label else NEGATIVE

    def _sample(self) -> Sample:
        return Sample(
            strata=self.record.strata,
            sizes=self._sizes,
            depths=self._sampler.depths().reshape(self._sizes.shape),
            codes=self._shelf.codes[self._positions].astype(np.intp),
            scores=self.pool.scores[self._positions],
            numbers=self.pool.numbers[self._positions],
            states=np.array(self._states, dtype=np.intp),
            groups=None if self.pool.groups is None else self.pool.groups[self._positions],
        )

    def _pilot_is_over(self) -> bool:
        size, states = self.record.pilot, self._states
        if len(states) < size:
            return False
        answered = len(states) - states.count(PENDING)
        most = min(self.record.budget, len(self.pool))
        return PENDING not in states[:size] or answered >= max(_STOP_WAITING * most, size)

    def _pilot(self, sample: Sample) -> Pilot:
        """The pilot sees its own draws only: later ones in its lane were steered by the main's."""
        if self._pilot_model is None:
            self._pilot_model = RateModel(sample.strata.bands, self._sizes[PILOT])
        states = np.where(np.arange(len(sample.states)) < self.record.pilot, sample.states, PENDING)
        return Pilot(replace(sample, states=states), self.record.question, self._pilot_model)

    def _pilots_plan(self, sample: Sample) -> Plan:
        return self._pilot(sample).plan(self._labels_for_tests)

    @property
    def _labels_for_tests(self) -> float:
        record = self.record
        return max(record.budget - record.pilot, 1) * part_for_tests(record.question)

    def _redrawn(self) -> Ints:
        """The positions of a saved audit's draws: each stratum's first so many items."""
        draws = self.record.ledger.draws
        counts = np.bincount([draw.stratum for draw in draws], minlength=self._sizes.size)
        positions = self._sampler.take(counts)
        found = dict(zip(self.pool.items(positions), positions.tolist(), strict=True))
        return np.array([found[draw.item] for draw in draws], dtype=np.intp)
