"""`Audit`: find, check or measure a threshold from a planned sample of a scored pool."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property
from typing import Self, Unpack

import numpy as np

from crywolf.data.answers import Sides
from crywolf.data.engines import may_stay
from crywolf.data.roles import Columns
from crywolf.data.scores import Reading, check_options
from crywolf.data.scores.reading import read_scores
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, option
from crywolf.jobs.advice import Forecast, labels_to_reach
from crywolf.jobs.audit.certificate import Plan
from crywolf.jobs.audit.findings import Findings, Measuring
from crywolf.jobs.audit.forecast import RateModel
from crywolf.jobs.audit.pool import (
    PILOT,
    AuditPool,
    Bands,
    Sample,
    Strata,
    count_tiers,
    given_name,
    named,
    roles_beside,
)
from crywolf.jobs.audit.results import AuditDecision, Measurement
from crywolf.jobs.audit.steering import (
    FOR_PILOT,
    Pilot,
    Steering,
    is_finished,
    part_for_tests,
    pilot_size,
    plan_without_pilot,
)
from crywolf.jobs.design import AuditDesign, optional_score
from crywolf.jobs.job import Job, State, StratifiedRun
from crywolf.jobs.ledger import PENDING, Classes
from crywolf.jobs.measures import FORMULAS, Confusion
from crywolf.jobs.panel import Figures
from crywolf.jobs.pool import decoded, same_heuristics
from crywolf.jobs.saving import SavedJob, opened
from crywolf.metrics.costs import Costs
from crywolf.results import Result, Verdict
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.spending import RateTest
from crywolf.stats.stratified import Measure

_STOP_WAITING = 0.6
"""Once this part of the budget is answered, the plan waits no longer for the pilot's stragglers. A
judgement."""
_LEGS = 5
"""A leg is at most one part in so many of the test's labels. Twice as many legs did worse."""
_MOST_GROWTH = 1_000
"""A sample says nothing of one that is more than so many times as large. A judgement."""


class AuditRun(StratifiedRun[bool, AuditDecision]):
    """The first `_pilot_size` draws are a pilot, which begins the `Plan` of the tests."""

    design: AuditDesign
    pool: AuditPool
    form: Classes

    def start(self, state: State | None) -> None:
        design = self.design
        self._strata = self.pool.strata_for(design) if state is None else _saved_strata(state)
        self._known = self.pool.positions_of(list(self.ledger.known), self._strata)
        self._sampler = self.pool.stratified(self._strata, self.ledger.budget)
        self._sizes = self._sampler.sizes.reshape(self._strata.shape)
        self._pilot_size, self._plan = (0, None) if state is None else _saved_plan(state)
        self._findings: Findings | None = None
        if design.needs_pilot and not self._pilot_size:
            self._pilot_size = pilot_size(self.ledger.budget, int(self._sizes[PILOT].sum()))
        if self._plan is None and design.threshold is not None and not design.needs_pilot:
            bands = self._strata.bands
            edge = float(bands.edges[bands.ending_at(design.threshold)])
            self._plan = plan_without_pilot(design, edge, self._labels_for_tests)

    def state(self) -> State:
        bands = self._strata.bands
        return {
            "heuristics": list(self.pool.picks),
            "lanes": self._strata.lanes,
            "float32": bands.edges.dtype == np.float32,
            # As text, which holds the infinities that JSON's numbers cannot.
            "edges": list(map(repr, bands.edges.tolist())),
            "middles": list(map(repr, bands.middles.tolist())),
            "pilot": self._pilot_size,
            "plan": self._plan and asdict(self._plan),
        }

    def fingerprint(self) -> str:
        return self.pool.fingerprint

    @property
    def available(self) -> int:
        left = self._sampler.left.reshape(self._sizes.shape)
        return int((left[..., 0] if self.design.only_precision else left).sum())

    def goes_on(self) -> bool:
        return not is_finished(self.findings, self.left, self.ledger.budget)

    def draw(self, number: int) -> list[str]:
        reasons, items = Counter(draw.reason for draw in self.ledger.draws), []
        self._end_pilot_with_a_batch(reasons[FOR_PILOT], number)
        if for_pilot := min(number, self._pilot_size - reasons[FOR_PILOT]):
            positions = self._pilot(self._sample()).draw(self._sampler, for_pilot)
            items += self._enter_lots([(FOR_PILOT, positions)])
            reasons[FOR_PILOT] += for_pilot
        if (rest := number - for_pilot) and self.goes_on():
            items += self._enter_lots(self._steered(rest, reasons))
        return items

    def refresh(self) -> None:
        self._findings = None
        if self._plan is None and self._pilot_is_over():
            self._plan = self._pilots_plan(self._sample())

    @property
    def findings(self) -> Findings:
        if self._findings is None:
            sample, plan = self._sample(), self._plan
            self._findings = Findings(
                sample, self.design, self._model, plan, lambda: plan or self._pilots_plan(sample)
            )
        return self._findings

    def decision(self, costs: Costs | None = None) -> AuditDecision:
        verdict, design = self.findings.verdict, self.design
        needed, notes = None, []
        if design.goal and verdict is Verdict.UNDECIDED:
            needed = labels_to_reach(self.findings.chance, self._most_to_forecast)
            beyond = needed is None or needed > self.left
            if beyond and design.recall and design.none_below is None:
                notes.append(
                    "A promise on recall needs many labels where positives are rare, since low "
                    "scores can hide them. It helps to know a score under which none is positive: "
                    f"give it as {option('none_below')}."
                )
        found = self.measurement(None, costs if verdict is Verdict.MET else None)
        shared = ("precision", "recall", "share", "labels", "names", "assumptions", "savings")
        return AuditDecision(
            **{name: getattr(found, name) for name in shared},
            verdict=verdict,
            goal=design.goal,
            threshold=found.threshold if verdict is Verdict.MET else None,
            fixed_threshold=design.threshold,
            missed=found.missed,
            modelled=found.modelled,
            labels_needed=needed,
            measurement=found,
            notes=(*notes, *found.notes),
            inputs=found.inputs,
        )

    def measurement(self, threshold: float | None, costs: Costs | None) -> Measurement:
        """With no `threshold`, at the audit's own."""
        fixed, ledger = self.design.threshold, self.ledger
        if threshold is None:
            threshold = self.findings.shown.threshold if fixed is None else fixed
        if self.design.only_precision and threshold != fixed:
            raise CrywolfError(
                "An audit of precision alone can measure only its own threshold.",
                "Start another, and reuse this one's labels with known=.",
            )
        positives = [item for item, yes in ledger.labels().items() if yes] if ledger.known else None
        names = self.form.sides.names
        return self._measuring.measurement(threshold, names, ledger.reused, positives, costs)

    def figures(self) -> Figures:
        found, sample = self.measurement(None, None), self.findings.sample
        sizes = sample.sizes.sum(axis=0).ravel()  # Both lanes are random parts of the same cells.

        def measure(name: str) -> Measure:
            return lambda t: FORMULAS[name](Confusion(t[3], t[2], t[1], t.sum(axis=0)))

        names = ("precision", "recall", "prevalence")
        return Figures(
            cells=2,
            cell=1 * (sample.scores >= (np.inf if found.threshold is None else found.threshold)),
            stratum=sample.codes % len(sizes),
            sizes=sizes,
            groups=sample.groups,
            measures={name: (getattr(found, name), measure(name)) for name in names},
        )

    def forecast(self) -> Forecast:
        findings, design, chance = self.findings, self.design, None
        if design.goal is None and design.threshold is not None:
            aim = f"halve the interval of {'precision' if design.only_precision else 'F1'}"
            needed = self._measuring.labels_to_halve(design.threshold, self._most_to_forecast)
        else:
            aim, chance = _aim(design, findings.verdict), findings.chance(self.left)
            needed = labels_to_reach(findings.chance, self._most_to_forecast)
        basis = (
            "A smooth model of the rate of positives, fitted to the labels so far, plays out the "
            "next labels many times. Its chances are a forecast and no promise."
        )
        return Forecast(aim=aim, labels_needed=needed, chance=chance, basis=basis)

    @property
    def _measuring(self) -> Measuring:
        return Measuring(self.findings, self.pool)

    @cached_property
    def _model(self) -> RateModel:
        return RateModel(self._strata.bands, self._sizes.sum(axis=0))

    @cached_property
    def _pilot_model(self) -> RateModel:
        rough = self.design.searching and self.design.precision is not None
        return RateModel(self._strata.bands, self._sizes[PILOT], rough=rough)

    @property
    def _labels_for_tests(self) -> float:
        return max(self.ledger.budget - self._pilot_size, 1) * part_for_tests(self.design)

    @property
    def _longest_leg(self) -> int:
        return int(max(self._labels_for_tests, len(self.positions) - self._pilot_size)) // _LEGS + 1

    def _steered(self, number: int, reasons: Counter[str]) -> list[tuple[str, Ints]]:
        """Lots with up to `number` items that need a label. Known ones come free on the way."""
        steering = Steering(self.findings, self._sampler, reasons, self.left)
        lots: list[tuple[str, Ints]] = []
        most, leg = self._longest_leg, None
        if self._plan and not self._plan.starts and self.design.precision is not None:
            number = min(number, most if self.findings.shown.front.arrived else most // 4 + 1)
            leg = self._leg(self._plan, self.design.precision, number)
        while number > 0 and (more := [lot for lot in steering.draw(number, leg) if len(lot[1])]):
            lots += more
            reasons.update({why: len(positions) for why, positions in more})
            free = sum(int(self._is_known(positions).sum()) for _, positions in more)
            number = min(free, most - sum(len(positions) for _, positions in lots))
        return lots

    def _leg(self, plan: Plan, floor: float, number: int) -> int:
        """The lowest band for a search's next labels. Where a leg is over, it plans another."""
        findings, part = self.findings, part_for_tests(self.design)
        front = findings.shown.front
        if not front.arrived:
            return plan.legs[-1][0]
        step = max(int(number * part), self._longest_leg // 2, 1)
        labels = max(self.left * part, plan.precision_horizon - len(front.rows))
        test = RateTest(floor, self.design.risk, plan.precision_horizon)
        band = self._pilot(findings.sample, front.rows).next_band(
            test, findings.shown, labels, step
        )
        self._plan = plan.with_leg(band, len(front.rows), max(int(0.8 * step), 1))
        self._findings = None
        return band

    @property
    def _most_to_forecast(self) -> int:
        return min(self.available, _MOST_GROWTH * (self.spent + 100))

    def _enter_lots(self, lots: Iterable[tuple[str, Ints]]) -> list[str]:
        reasons = {position: why for why, positions in lots for position in positions.tolist()}
        if items := self._enter(reasons):
            self.refresh()
        return items

    def _is_known(self, positions: Ints) -> Bools:
        return np.isin(positions, self._known)

    def _sample(self) -> Sample:
        depths = self._sampler.depths().reshape(self._sizes.shape)
        drawn = self._rows(self.positions, self.ledger.states, depths)
        if not len(self._known):
            return drawn
        reused, states = self._is_known(self.positions), self._known_states.copy()
        states[np.searchsorted(self._known, self.positions[reused])] = drawn.states[reused]
        return replace(drawn, reused=reused, known=self._rows(self._known, states, depths))

    @cached_property
    def _known_states(self) -> Ints:
        return np.array([self.ledger.known[item] for item in self.pool.items(self._known)], np.intp)

    def _rows(self, positions: Ints, states: Ints, depths: Floats) -> Sample:
        pool = self.pool
        return Sample(
            strata=self._strata,
            sizes=self._sizes,
            depths=depths,
            positions=positions,
            codes=self._sampler.codes[positions].astype(np.intp),
            scores=pool.scores[positions],
            numbers=pool.numbers[positions],
            states=states,
            groups=None if pool.groups is None else pool.groups[positions],
        )

    def _end_pilot_with_a_batch(self, drawn: int, number: int) -> None:
        """Round a search's pilot to whole batches, since what is drawn ahead of it counts for less.

        That needs the earlier batches answered, and this one no larger than they were together.
        """
        left, is_search = self._pilot_size - drawn, self.design.searching and not self.design.recall
        if is_search and 0 < left < number <= drawn and PENDING not in self.ledger.states:
            longer = min(drawn + number, int(self._sizes[PILOT].sum()))
            self._pilot_size = drawn if 2 * left < number else longer
            self.refresh()

    def _pilot_is_over(self) -> bool:
        size, answered = self._pilot_size, self.ledger.states != PENDING
        if len(answered) < size:
            return False
        enough = max(_STOP_WAITING * min(self.ledger.budget, len(self.pool)), size)
        return bool(answered[:size].all() or answered.sum() >= enough)

    def _pilot(self, sample: Sample, read: Ints | None = None) -> Pilot:
        """The pilot sees its own draws and the rows that the test has `read`.

        Later draws in its lane were steered by the main lane's other labels.
        """
        seen = np.arange(len(sample.states)) < self._pilot_size
        if read is not None:
            seen[read] = True
        return Pilot(sample, seen, self.design, self._pilot_model)

    def _pilots_plan(self, sample: Sample) -> Plan:
        known = 0 * self._sizes if sample.known is None else sample.known.count()
        ahead = len(sample.states) - self._pilot_size > self._labels_for_tests / _LEGS
        pilot, free = self._pilot(sample), known[PILOT].sum(axis=0)
        return pilot.plan(self._labels_for_tests, free, drawn_ahead=ahead)


def _saved_strata(state: State) -> Strata:
    kind = np.float32 if state["float32"] else np.float64
    bands = Bands(np.array(state["edges"], kind), np.array(state["middles"], kind))
    names = state["heuristics"]
    return Strata(bands, 1 + len(names), state["lanes"], count_tiers(names))


def _saved_plan(state: State) -> tuple[int, Plan | None]:
    if (plan := state["plan"]) is not None:
        lists = {name: tuple(plan[name]) for name in ("starts", "portions")}
        plan = Plan(**plan | lists | {"legs": tuple(map(tuple, plan.get("legs", ())))})
    return int(state["pilot"]), plan


def _aim(design: AuditDesign, verdict: Verdict) -> str:
    """What more labels could do for a goal, as words that follow "to"."""
    if verdict is not Verdict.MET:
        return "settle the verdict" if verdict is Verdict.UNDECIDED else "meet the goal"
    if not design.searching:
        return "change the verdict"
    return "raise the threshold" if design.precision is None else "lower the threshold"


class Audit(Job[bool, AuditDecision]):
    """A planned sample of a scored pool, to find, check or measure a threshold with few labels.

    Give floors on `precision` or `recall` to find a threshold, a `threshold` to measure it, or
    both to check it. `scores` is an array, whose ids are positions, or a table of items.

    Args:
        budget: The most labels to ask for. Those that are `known` are free.
        seed: Audits with the same seed draw the same items as far as they can.
        only_precision: Draw a plain random sample of the items at or above `threshold`.
        none_below: A score under which you assume that no item is positive.
        known: Labels already paid for, however their items were chosen: earlier jobs, a table, or
            a mapping from id to label. They sharpen the estimates, and are never asked for.
        likely: Heuristics for likely positives, by name: a column, a compiled pattern for the
            text column, or a yes or no for each item. Each gets strata and a recall of its own.
            A second model's or a judge's scores, named or alone, steer the search for misses: a
            column, an array, or a mapping from id to score.
        items: The table with those columns, where it is not `scores`.
        positive, negative: The classes, where labels are not 0/1, true/false or yes/no. With no
            `negative`, the first other class seen is the only one accepted.
        reading: How to read `scores`, as in `threshold`.

    >>> scores = np.linspace(0, 1, 5_000)
    >>> audit = cw.Audit(scores, precision=0.9)
    >>> while len(ids := audit.ask(50)):
    ...     audit.tell(ids, scores[ids] > 0.8)
    >>> print(audit.decision().verdict, round(audit.threshold, 1))
    met 0.8
    """

    design_type, _run_type = AuditDesign, AuditRun
    _run: AuditRun

    @takes_series
    def __init__(
        self,
        scores: object,
        *,
        precision: float | None = None,
        recall: float | None = None,
        threshold: float | None = None,
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        only_precision: bool = False,
        none_below: float | None = None,
        known: object = None,
        likely: object = None,
        items: object = None,
        negative: object = None,
        **reading: Unpack[Reading],
    ) -> None:
        design = AuditDesign.among(locals())
        form = Classes(Sides.named(reading.get("positive"), negative))
        pool = _read_pool(scores, design.seed, likely, items, reading)
        super().__init__(design, pool, form, known)

    @property
    def threshold(self) -> float | None:
        """The threshold shown to meet the goal so far, without the work of a whole `decision`."""
        return Measuring(self._run.findings, self._run.pool).threshold()

    @property
    def sample(self) -> Sample:
        """The drawn items as arrays, with their strata's sizes: enough to weight them."""
        return self._run.findings.sample

    def decision(self, *, costs: Costs | None = None) -> AuditDecision:
        """The verdict so far. Look as often as you like, and stop when you like.

        With `costs`, a threshold that meets the goal comes with the hours and money that it saves.
        """
        return self._with_progress(self._run.decision(costs))

    def estimate(
        self, threshold: float | None = None, *, costs: Costs | None = None
    ) -> Measurement:
        """Estimates at the audit's threshold or another, and with `costs`, what it saves."""
        found = self._run.measurement(optional_score("threshold", threshold), costs)
        return self._with_progress(found)

    def result(self, *, costs: Costs | None = None) -> Result:
        """The `decision`, or with no goal the `estimate`."""
        return self.decision(costs=costs) if self._run.design.goal else self.estimate(costs=costs)

    @classmethod
    @takes_series
    def load(
        cls,
        saved: SavedJob,
        scores: object,
        *,
        likely: object = None,
        items: object = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Resume a saved audit exactly, given the same pool and heuristics in any row order."""
        found = opened(AuditDesign, saved)
        form, seed = Classes.from_dict(found.form), found.design.seed
        if not isinstance(scores, AuditPool):
            names = dict.fromkeys(map(given_name, found.state["heuristics"]))
            likely = same_heuristics(named(likely), list(names))

        def read(columns: Columns) -> tuple[AuditPool, Classes]:
            return _read_pool(scores, seed, likely, items, form.reading(reading, columns)), form

        return cls._resumed(found, read)


def _read_pool(
    source: object, seed: int, likely: object, items: object, reading: Reading
) -> AuditPool:
    """Engines and patterns are imported late, so that an audit of an array needs no polars."""
    check_options(reading, labelled=False)
    if isinstance(source, AuditPool):
        return source
    rules = named(likely)
    reading = reading | Reading(columns=roles_beside(rules, reading))
    if items is None and may_stay(source):
        from crywolf.jobs.audit.engine import pool_in_engine

        if (pool := pool_in_engine(source, seed, rules, reading)) is not None:
            return pool
    scores = read_scores(source, **reading)
    if likely is None:
        return AuditPool(scores, {}, seed)
    from crywolf.data.scores.heuristics import read_likely

    table = decoded(source if items is None else items, reading.get("encoding"))
    return AuditPool(scores, read_likely(rules, scores, table, reading.get("columns")), seed)
