"""One audit of several rules, with one budget of items read. An audit of classes builds on it.

Each part is an ordinary audit, with the same random numbers. The pilots' lane fixes each one's
budget and steps. The other parts then decide only how far it goes;
docs/reference/methods.md has the reasons.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.answers import Sides
from crywolf.data.limits import MOST_SLICES, limit
from crywolf.data.roles import column_named
from crywolf.data.scores import Reading, check_options
from crywolf.data.scores.reading import read_scores
from crywolf.data.scores.rules import RuleTable, open_rules
from crywolf.data.scores.views import slices_of
from crywolf.data.series import takes_series
from crywolf.data.table import MemoryTable
from crywolf.errors import listing
from crywolf.jobs.advice import Forecast
from crywolf.jobs.audit.audit import Audit, AuditRun
from crywolf.jobs.audit.certificate import Plan, Runs
from crywolf.jobs.audit.findings import SLIM, Findings
from crywolf.jobs.audit.forecast import Course, Prospects
from crywolf.jobs.audit.pool import PILOT, PILOT_EVERY, AuditPool
from crywolf.jobs.audit.results import AuditDecision
from crywolf.jobs.audit.steering import pilot_size
from crywolf.jobs.design import ClassAuditDesign, RulesAuditDesign
from crywolf.jobs.job import R, State
from crywolf.jobs.joint.answers import Said, Verdicts
from crywolf.jobs.joint.job import JointJob, JointRun, Part, Pools, RulesJob, settled_on
from crywolf.jobs.ledger import PENDING, Answer, Classes, Ledger
from crywolf.jobs.pool import apportion
from crywolf.jobs.saving import SavedJob, opened
from crywolf.metrics.goal import whole_number
from crywolf.metrics.rules import Floors, Rules, floors_by_rule
from crywolf.results import Estimate, Verdict, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.parts import naming_part, part_name
from crywolf.results.words import counted
from crywolf.stats.contrast import Contrast
from crywolf.stats.holm import scheffe_risk
from crywolf.stats.intervals import proportion
from crywolf.stats.stratified import design_effect

_BUDGETS = np.array([0.5, 0.75, 1, 1.5, 2.5])
"""The budgets that are forecast for each part, as multiples of an equal share. A judgement."""
_FOR_A_VERDICT = 0.3
"""A floor on recall alone has no recall to gain. Meeting it is worth so much. A judgement."""
_RAISE = 0.4
"""A part that goes on past its budget gets this part of it again. A judgement."""
_LEAN = 0.5
"""The shares are raised to this power, since pilots are small and equal samples overlap most.
`banking77` and simulated rules chose it, in `benchmarks.joint`."""
_SHARED = 1.6
"""A rule's pilot is that of a budget so many times its equal share, since shared answers will give
it about as many. Simulated rules and `openai_moderation` chose it, in `benchmarks.joint`."""


def _worth(course: Course, run: AuditRun) -> float:
    return course.gain if run.design.precision is not None else _FOR_A_VERDICT * course.chance


class PartRun(AuditRun):
    """An audit that waits after its pilot until it is funded, and then draws in fixed steps.

    A leg is planned only as a step begins, so it does not matter how a step is cut into batches.
    `due` is whether it was given labels of its own, and is None until then.
    """

    pilot_part: ClassVar[float | None] = None

    def start(self, state: State | None) -> None:
        super().start(state)
        if state is None:
            budget, part = self.ledger.budget, self.pilot_part
            most = self._pilot_size and int(self._sizes[PILOT].sum())
            usual = pilot_size(round(_SHARED * budget), most)
            self._pilot_size = usual if part is None else int(min(usual, part * self.left))
        else:
            self._pilot_size = state["pilot"]
        self.due: bool | None = None if state is None else state["due"]
        self._step_ends: int = 0 if state is None else state["step_ends"]
        self._may_plan = False
        self._decision: AuditDecision | None = None

    def state(self) -> State:
        return {**super().state(), "due": self.due, "step_ends": self._step_ends}

    def refresh(self) -> None:
        self._decision = None
        super().refresh()

    @property
    def decided(self) -> AuditDecision:
        self._decision = self._decision or self.decision()
        return self._decision

    @property
    def in_pilot(self) -> bool:
        return len(self.positions) < self._pilot_size

    @property
    def room(self) -> int:
        """The draws left in this step, or those of the next."""
        if (left := self._step_ends - len(self.positions)) > 0:
            return left
        if self.in_pilot:
            return min(-(-self._pilot_size // 2), self._pilot_size - len(self.positions))
        return max(min(self._longest_leg // 2, self.left or self._raise), 1)

    @property
    def waits(self) -> bool:
        """Whether its next step would be planned without some of its answers."""
        return len(self.positions) >= self._step_ends and PENDING in self.ledger.states

    def goes_on(self) -> bool:
        return True

    def wants(self) -> bool:
        """Whether it would go on by itself, within its own budget. It ends a step first."""
        is_under_way = len(self.positions) < self._step_ends or self.waits
        return self.left > 0 and (is_under_way or super().goes_on())

    def offer(self, most: float) -> float | None:
        """What each further label is worth, of so many at `most`; None if they are not."""
        labels = min(self.left + self._raise * (not self.wants()), most)
        if not self.available or not (self.wants() or self.findings.chance(labels) >= SLIM):
            return None
        return _worth(self.findings.course(labels), self) / max(labels, 1)

    def draw(self, number: int) -> list[str]:
        self._may_plan = len(self.positions) >= self._step_ends
        if self._may_plan:
            if not self.in_pilot and (not self.left or self._blind().chance(self.left) < SLIM):
                self.ledger.budget += self._raise
            self._step_ends = len(self.positions) + self.room
        return super().draw(min(number, self.room))

    def forecast_from_pilot(self, budgets: Floats) -> list[Course]:
        """What each number of labels would do, by the pilot's lane alone."""
        blind = self._blind()
        pilot = self._pilot(blind.sample)
        none = np.zeros(len(self._strata.bands), dtype=np.intp)
        plans = (pilot.plan(labels, none, drawn_ahead=False) for labels in budgets)
        ways = (Prospects(blind.sample, self.design, p, blind.shown, blind.rates) for p in plans)
        return [way.best(n) for way, n in zip(ways, budgets, strict=True)]

    def likely_draws(self, course: Course, labels: float) -> Ints:
        """The positions that so many labels would have, were the pilot's lane the other one."""
        bands, codes = len(self._strata.bands), self._sampler.codes
        last = course.target if self.design.precision is not None else bands - 1
        among = np.flatnonzero((codes >= bands) & (codes <= bands + last))
        return among[np.argsort(self.pool.numbers[among])[: int(labels) // (PILOT_EVERY - 1)]]

    def fund(self, labels: int) -> None:
        """With none it keeps an equal share, to be had only if the others leave labels over."""
        self.due = labels > 0
        if self.due:
            self.ledger.budget = self.spent + labels
        self.refresh()

    @property
    def _raise(self) -> int:
        return int(_RAISE * self.ledger.budget) + 10

    def _blind(self) -> Findings:
        """The findings without the main lane's sizes, which no plan may see."""
        sample = self.findings.sample
        sizes = np.stack([(PILOT_EVERY - 1) * sample.sizes[PILOT], sample.sizes[PILOT]])
        blind, plan = replace(sample, sizes=sizes), self._plan
        return Findings(
            blind, self.design, self._pilot_model, plan, lambda: plan or self._pilots_plan(blind)
        )

    def _pilot_is_over(self) -> bool:
        return self.due is not None and super()._pilot_is_over()

    def _leg(self, plan: Plan, floor: float, number: int) -> int:
        if plan.legs and not self._may_plan:
            return plan.legs[-1][0]
        return super()._leg(plan, floor, self.room)


def _shares(worth: Floats, budgets: Floats, labels: float) -> Floats:
    """Labels for each row of `worth`: greedily, by the most worth for each further label.

    >>> _shares(np.array([[0, 5, 5], [0, 0, 4], [0, 0, 0]]), np.array([0, 10, 20]), 60).tolist()
    [20.0, 40.0, 0.0]
    """
    at, rows = np.zeros(len(worth), dtype=np.intp), np.arange(len(worth))
    while True:
        cost = budgets - budgets[at, None]
        affordable = (cost > 0) & (cost <= labels - budgets[at].sum() + 1e-6)
        rates = affordable * (worth - worth[rows, at, None]) / np.maximum(cost, 1e-9)
        if rates.max() <= 0:
            given = budgets[at] if at.any() else np.ones(len(at))
            return np.asarray(labels * given / given.sum())
        row, column = np.unravel_index(rates.argmax(), rates.shape)
        at[row] = column


@frozen
class AuditedRules(Rules):
    """`items` counts those that were read. `labels_needed` more would probably settle a rule."""

    items: int
    labels_needed: int | None = None

    def sentences(self) -> list[str]:
        labels = sum(part.decision.labels for part in self.parts)
        read = f"It rests on {counted(self.items, 'item')}, which gave {counted(labels, 'label')}."
        return [*super().sentences(), read]

    def method(self) -> list[str]:
        shared = "They share the risk equally." if self.together else "Each has a risk of its own."
        return [
            f"Each {'slice' if self.each else 'rule'} has an audit of its own, and an answer "
            f"counts for all that draw its item. {shared}",
            *self.parts[0].decision.method(),
            "The share on which any rule fires is counted in the pool. Its precision comes from "
            "each rule's random sample of the items on which it is the first to fire.",
        ]


class JointAuditRun(JointRun[Answer, R]):
    design: RulesAuditDesign | ClassAuditDesign
    pool: Pools[AuditPool]
    runs: Sequence[PartRun]
    patient_from: float = 0
    """Beyond so many items, the present `ask` waits for answers rather than draw ahead."""

    def start(self, state: State | None) -> None:
        super().start(state)
        self._budget: int = self.ledger.budget if state is None else state["budget"]
        sizes = np.array([len(part.pool) for part in self.pool.parts])
        rules = np.unique([part.rule for part in self.pool.parts], return_inverse=True)[1]
        self._weights = sizes / np.maximum(np.bincount(rules, sizes), 1)[rules]

    def state(self) -> State:
        return {**super().state(), "budget": self._budget}

    def refresh(self) -> None:
        """More budget is shared out as the first was."""
        if (factor := self.ledger.budget / self._budget) > 1:
            for run in self.runs:
                run.ledger.budget = round(run.ledger.budget * factor)
                run.refresh()
        self._budget = self.ledger.budget
        super().refresh()

    def goes_on(self) -> bool:
        return self.runs[0].due is None or bool(self._next())

    def draw(self, number: int) -> list[str]:
        new: dict[str, tuple[int, str]] = {}
        while (wanted := number - sum(item not in self.ledger.known for item in new)) > 0:
            is_busy = self.spent + len(new) > self.patient_from
            if self.runs[0].due is None and not self._next():
                if is_busy and any(run.waits for run in self.runs):
                    break
                self._fund()
            due = self._next()
            ready = [at for at in due if self.runs[at].in_pilot or not self.runs[at].waits]
            ready = ready or ([] if is_busy else due)
            if not (ready and self._step(ready, wanted, new)):
                break
        return self._enter(new)

    def _step(self, places: list[int], number: int, new: dict[str, tuple[int, str]]) -> bool:
        """Let these parts draw `number` items in all. Those that nobody drew before are `new`."""
        runs, drew = [self.runs[at] for at in places], False
        budgets, spent, room = np.array([(r.ledger.budget, r.spent, r.room) for r in runs]).T
        counts = apportion(budgets * 1.0, spent, room, number).tolist()
        for at, run, count in zip(places, runs, counts, strict=True):
            items = run.draw(count) if count else []
            for draw in run.ledger.draws[len(run.ledger.draws) - len(items) :]:
                is_free = draw.reused and draw.item not in self.ledger.known
                if draw.item not in self.ledger.rows and not is_free:
                    new.setdefault(draw.item, (at, draw.reason))
            read = [item for item in items if item in self.ledger.answers]
            if self._pass_on(self.pool.parts[at], run.ledger, read):
                run.refresh()
            drew |= bool(items)
        return drew

    def _next(self) -> list[int]:
        """The parts to draw for: the pilots, then those with labels due, then the best offers."""
        if self.runs[0].due is None:
            return [at for at, run in enumerate(self.runs) if run.in_pilot]
        if due := [at for at, run in enumerate(self.runs) if run.due and run.wants()]:
            return due
        offers = {at: run.offer(self.left * self._yield) for at, run in enumerate(self.runs)}
        worth = {at: each * self._weights[at] for at, each in offers.items() if each is not None}
        return [max(worth, key=worth.__getitem__)] if worth else []

    @property
    def _yield(self) -> float:
        """The parts' labels for each item read so far."""
        return max(sum(run.spent for run in self.runs) / max(self.spent, 1), 1)

    def _fund(self) -> None:
        """Share out the items left, and the further labels that the parts' overlap will give."""
        items = float(self.ledger.budget - self.spent)
        budgets = _BUDGETS * items / len(self.runs)
        courses = [run.forecast_from_pilot(budgets) for run in self.runs]
        worth = [[_worth(c, run) for c in own] for own, run in zip(courses, self.runs, strict=True)]
        weighted = np.array(worth) * self._weights[:, None]
        shares = _shares(np.insert(weighted, 0, 0, axis=1), np.append(0, budgets), items)
        shares = items * shares**_LEAN / np.sum(shares**_LEAN)
        likely = pl.concat(
            part.ids.gather(run.likely_draws(own[-2], 2 * share))
            for (part, run), own, share in zip(self.each(), courses, shares, strict=True)
        )
        shares *= max(len(likely), 1) / max(likely.n_unique(), 1)
        for run, share in zip(self.runs, shares.tolist(), strict=True):
            run.fund(int(np.ceil(share)))

    def forecast(self) -> Forecast:
        undecided = [run for run in self.runs if run.findings.verdict is Verdict.UNDECIDED]
        needs = [need for run in undecided if (need := run.decided.labels_needed)]
        return Forecast(
            aim=f"settle {counted(len(needs), 'more verdict')}" if needs else "settle any more",
            labels_needed=min(int(np.ceil(sum(needs) / self._yield)), self.available) or None,
            basis="Each part's next labels were played out on a smooth model of its labels so far. "
            "That is a forecast and no promise.",
        )

    def _rules(
        self, each: str | None, is_right: Callable[[Part[Any], str], bool | None]
    ) -> AuditedRules:
        """`is_right` says whether an item that a part acts on deserves it."""
        decisions: dict[str, Any] = {}
        for part, run in self.each():
            found = run.decided
            if part.slice is not None:
                found = decisions.get(part.rule, {}) | {part.slice: found}
            decisions[part.rule] = found
        notes = [
            f"For {listing([part.name])}: {note}"
            for part, run in self.each()
            for note in run.decided.notes
        ]
        precision, share = self._any_fired(is_right)
        return AuditedRules(
            decisions=decisions,
            confidence=self.design.confidence,
            together=self.design.together,
            each=each,
            precision=precision,
            share=share,
            work_saved=share,
            columns=self.pool.table.shared,
            items=int(np.count_nonzero(self.ledger.states != PENDING)),
            labels_needed=self.forecast().labels_needed,
            inputs=(self.pool.account,),
            notes=(*self.pool.notes, *notes),
        )

    def _any_fired(
        self, is_right: Callable[[Part[Any], str], bool | None]
    ) -> tuple[Estimate, Estimate]:
        """Precision and share. Each part is a stratum, of the items on which it fires first."""
        fired, counts = pl.Series(dtype=pl.String), []
        for part, run in self.each():
            if (threshold := run.findings.shown.threshold) is None:
                continue
            own, sample = part.ids.filter(part.pool.scores >= threshold), run.findings.sample
            own = own.filter(~own.is_in(fired.implode()))
            rows = Runs(sample).front_at(sample.strata.bands.ending_at(threshold)).rows
            drawn = part.ids.gather(sample.positions[rows])
            kept = drawn.is_in(own.implode()).to_numpy() & (sample.states[rows] != PENDING)
            said = np.array([is_right(part, item) for item in drawn.filter(kept)], dtype=float)
            groups = None if sample.groups is None else sample.groups[rows[kept]]
            effect = design_effect((said[:, None] == 1) * 1.0, np.zeros(len(said), np.intp), groups)
            seen = np.array([np.nansum(said), np.isnan(said).sum(), len(said)]) / effect
            counts.append([len(own), *seen])
            fired = pl.concat([fired, own])
        share = proportion(len(fired), len(self.pool), self.design.confidence, if_none="")
        if not len(fired):
            return Estimate.undefined("no rule has a threshold"), Estimate.of(0, 0, 0)
        sizes, hits, unknown, trials = np.transpose(counts)
        rate = partial(Contrast.of, sizes / len(fired))
        tail = scheffe_risk((1 - self.design.confidence) / 2, 2)
        low, high = rate(hits, trials).low(tail), -(-rate(hits + unknown, trials)).low(tail)
        return Estimate.of(
            rate(hits, trials - unknown).value.item(), low.item(), high.item()
        ), share


class _RulesAuditRun(JointAuditRun[Said, AuditedRules]):
    design: RulesAuditDesign

    def _run_for(self, part: Part[Any], ledger: Ledger[bool]) -> PartRun:
        table = self.pool.table
        floors = _floors(table, self.design)[part.rule]
        design = self.design.of_part(len(self.pool.parts), **floors)
        return PartRun(
            design, part.pool, Classes(Sides((part.rule,), (f"not {part.rule}",))), ledger
        )

    def decision(self) -> AuditedRules:
        def breaks_any(_: Part[Any], item: str) -> bool | None:
            said = settled_on(self, item)
            verdicts = {said and part.says(said) for part in self.pool.parts}
            return True if True in verdicts else None if None in verdicts else False

        columns, each = self.pool.table.table.head.frame.columns, self.design.each
        return self._rules(each and column_named(columns, each, "the table"), breaks_any)


def _floors(table: RuleTable, design: RulesAuditDesign) -> dict[str, dict[str, float]]:
    given = {"precision": design.precision, "recall": design.recall}
    return floors_by_rule(list(table.columns), table.named, given)


def parts_of(
    table: RuleTable,
    rules: Sequence[str],
    each: str | None,
    seed: int,
    says: Callable[[str, str | None], Callable[[Any], bool | None]],
) -> list[Part[AuditPool]]:
    """Each of these rules' pool, or each of its slices'."""
    views = [
        (rule, name, part, options)
        for rule, view, options in table.views()
        if rule in rules
        for name, part in (
            sorted(slices_of(view, each), key=itemgetter(0)) if each else [(None, view)]
        )
    ]
    source = table.account.source
    limit(
        len(views), MOST_SLICES, "slices of rules", source, "Slice by a column with fewer values."
    )
    parts = []
    for rule, name, view, options in views:
        with naming_part(part_name(rule, name)):
            given: Any = {k: v for k, v in options.items() if k in Reading.__annotations__}
            scores = read_scores(view.whole(), **given)
        parts.append(Part(rule, name, AuditPool(scores, {}, seed), scores.ids(), says(rule, name)))
    return sorted(parts, key=lambda part: part.rule) if table.cells else parts


def _read_rules(
    source: object, design: RulesAuditDesign, reading: Reading
) -> tuple[Pools[AuditPool], Verdicts]:
    table = open_rules(source, check_options(reading, labelled=False), labelled=False)
    table = replace(table, table=MemoryTable(table.table.whole()))
    form, floors, each = Verdicts(tuple(sorted(table.columns))), _floors(table, design), design.each
    parts = parts_of(
        table, list(floors), each, design.seed, lambda rule, _: itemgetter(form.rules.index(rule))
    )
    idle = [rule for rule in table.columns if rule not in floors]
    notes = [f"Left out, since they have no floor: {listing(idle)}."] * bool(idle)
    return Pools(parts, table, notes=(*table.notes, *notes)), form


class JointAudit(JointJob[Answer, R]):
    _run: JointAuditRun[Answer, R]
    _part_type = Audit

    def ask(self, number: int = 50) -> NDArray[Any]:
        """Up to `number` ids to label next; empty once there is no more to ask.

        It gives fewer where the next ones are better chosen once these are answered. To draw
        further ahead all the same, ask again.
        """
        is_for_all = whole_number("number of items", number, least=1) >= self._run.left
        self._run.patient_from = np.inf if is_for_all and not self.draws else self._run.spent
        return super().ask(number)


class RulesAudit(JointAudit[Said, AuditedRules], RulesJob[AuditedRules]):
    """One audit that finds a threshold for each of several rules, and reads each item once.

    `scores` is a table with columns such as `score_hate`, or with rows of item, rule and score.
    The floors, `each` and `together` are as in `rules`, and the rest as in `Audit`. `budget` counts
    the items read. It goes to the rules whose recall it is expected to raise most.

    Tell it the rules that each item breaks: a list, which is empty for none; text such as
    `"spam, hate"`; or a mapping from rule to yes or no. None skips an item. A table of labels in
    any form that `rules` reads will do too, also as `known`.

    >>> spam, hate = np.linspace(0, 1, 5_000), np.linspace(1, 0, 5_000)
    >>> audit = cw.RulesAudit({"score_spam": spam, "score_hate": hate}, precision=0.9)
    >>> while len(ids := audit.ask(50)):
    ...     audit.tell(ids, [{"spam": spam[i] > 0.8, "hate": hate[i] > 0.7} for i in ids])
    >>> audit.decision().rules.select("rule", "verdict").rows()
    [('spam', 'met'), ('hate', 'met')]
    """

    design_type, _run_type = RulesAuditDesign, _RulesAuditRun
    _run: _RulesAuditRun

    @takes_series
    def __init__(
        self,
        scores: object,
        *,
        precision: Floors = None,
        recall: Floors = None,
        each: str | None = None,
        together: bool = False,
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        known: object = None,
        **reading: Unpack[Reading],
    ) -> None:
        design = RulesAuditDesign.among(locals())
        super().__init__(design, *_read_rules(scores, design, reading), known)

    @classmethod
    @takes_series
    def load(cls, saved: SavedJob, scores: object, **reading: Unpack[Reading]) -> Self:
        """Resume a saved audit exactly, given the same table in any row order."""
        found = opened(RulesAuditDesign, saved)
        return cls._resumed(found, lambda _: _read_rules(scores, found.design, reading))
