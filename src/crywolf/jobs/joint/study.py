"""One study of several rules: one queue of past decisions, each rated again on every rule."""

from dataclasses import replace
from operator import itemgetter
from typing import Any, Self, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.answers import Sides, item_ids
from crywolf.data.hashing import as_fractions, keyed_hash
from crywolf.data.scores import Reading, check_options
from crywolf.data.scores.rules import open_rules
from crywolf.data.series import takes_series
from crywolf.data.table import MemoryTable
from crywolf.errors import listing
from crywolf.jobs.advice import Forecast
from crywolf.jobs.design import RulesStudyDesign
from crywolf.jobs.job import State
from crywolf.jobs.joint.answers import Said, Verdicts
from crywolf.jobs.joint.job import JointRun, Part, Pools, RulesJob
from crywolf.jobs.ledger import Classes, Ledger
from crywolf.jobs.saving import SavedJob, opened
from crywolf.jobs.study import Past, Study, _StudyRun
from crywolf.metrics.costs import Costs
from crywolf.raters.breakdown import Breakdown
from crywolf.raters.history import Priorities
from crywolf.raters.rerating import HistorySize
from crywolf.results.arrays import Floats
from crywolf.results.parts import naming_part


class _PartRun(_StudyRun):
    """A rule's study, which can take its items in the order of a shared queue."""

    @property
    def sizes(self) -> Floats:
        return self._history.sizes(self.design.tolerance, dismiss=self.design.dismiss)

    def join(self, sizes: Floats, planned: int) -> None:
        self._queue = Priorities(sizes, self.pool.numbers)
        self.design = replace(self.design, budget=planned)


class _RulesStudyRun(JointRun[Said, Breakdown]):
    """An item's size is the sum of its sizes for the rules. Each rule takes its own items from the
    one queue, which no rating changes."""

    design: RulesStudyDesign
    pool: Pools[Past]
    runs: list[_PartRun]

    def _run_for(self, part: Part[Past], ledger: Ledger[bool]) -> _PartRun:
        form = Classes(Sides((part.rule,), (f"not {part.rule}",)))
        return _PartRun(self.design.of_part(len(self.pool.parts)), part.pool, form, ledger)

    def start(self, state: State | None) -> None:
        super().start(state)
        ids, sizes = self.pool.ids, np.zeros(len(self.pool))
        self._places = [ids.search_sorted(part.ids).to_numpy() for part in self.pool.parts]
        for run, places in zip(self.runs, self._places, strict=True):
            sizes[places] += run.sizes
        self._queue = Priorities(sizes, as_fractions(keyed_hash(ids, seed=self.design.seed)))
        chances = self._queue.chances(self.design.budget)
        for run, places in zip(self.runs, self._places, strict=True):
            own = max(round(self.design.budget * chances[places].sum() / chances.sum()), 1)
            run.join(sizes[places], own)

    @property
    def spent(self) -> int:
        return len(self.ledger.draws)

    def goes_on(self) -> bool:
        return True

    def draw(self, number: int) -> list[str]:
        first = len(self.ledger.draws)
        drawn = self._queue.order[first : first + number]
        for run, places in zip(self.runs, self._places, strict=True):
            run.draw(int(np.isin(drawn, places).sum()))
        return self._enter(dict.fromkeys(self.pool.ids.gather(drawn), (0, "study")))

    def decision(self, costs: Costs | None = None) -> Breakdown:
        runs, design = {part.rule: run for part, run in self.each()}, self.design
        found = Breakdown.of_rules(
            "parity",
            list(runs),
            lambda rule, _: runs[rule].decision(costs),
            design.confidence,
            together=design.together,
        )
        return replace(found, inputs=(self.pool.account,))

    def forecast(self) -> Forecast:
        """That of the rule which needs most."""
        return max((run.forecast() for run in self.runs), key=lambda f: f.labels_needed or 0)


def _read(
    source: object, seed: int, reading: Reading, *, human: bool = True
) -> tuple[Pools[Past], Verdicts]:
    table = open_rules(source, check_options(reading, labelled=False))
    table = replace(table, table=MemoryTable(table.table.whole()))
    form, parts = Verdicts(tuple(sorted(table.columns))), []
    for rule, view, options in table.views():
        given: Any = {k: v for k, v in options.items() if k in Reading.__annotations__}
        with naming_part(rule):
            past = Past(view.whole(), seed, given, human=human)
        ids = pl.Series(past.items(np.arange(len(past))))
        parts.append(Part(rule, None, past, ids, itemgetter(form.rules.index(rule))))
    return Pools(sorted(parts, key=lambda part: part.rule) if table.cells else parts, table), form


class RulesStudy(RulesJob[Breakdown]):
    """One `Study` for several rules, in which each item is rated again once, on all of them.

    `history` has the scores and past decisions in any form that `rules` reads, and perhaps each
    one's `rater`. Answers are as for `RulesAudit`. The result has each rule's, as `parity` gives it
    for several rules. With `together`, all of the promises hold at once with `confidence`.

    >>> rng = np.random.default_rng(0)
    >>> truth, past = rng.random((2, 10_000)) < 0.4, {}  # Simulated.
    >>> for rule, own in zip(("spam", "hate"), truth):
    ...     past[f"score_{rule}"] = rng.normal(4 * own)
    ...     past[f"label_{rule}"] = own ^ (rng.random(10_000) < 0.1)
    >>> study = cw.RulesStudy(past, budget=200, expert=True)
    >>> while len(ids := study.ask(50)):
    ...     study.tell(ids, {"spam": truth[0, ids], "hate": truth[1, ids]})
    >>> study.decision().sentences()[0]
    'The model can safely take work in 2 of 2 rules.'
    """

    design_type, _run_type, _part_type = RulesStudyDesign, _RulesStudyRun, Study
    _run: _RulesStudyRun

    @takes_series
    def __init__(
        self,
        history: object,
        *,
        budget: int = 100,
        tolerance: float = 0.1,
        dismiss: bool = False,
        expert: bool = False,
        together: bool = False,
        confidence: float = 0.95,
        seed: int = 0,
        known: object = None,
        human_labels: bool = False,
        **reading: Unpack[Reading],
    ) -> None:
        design = RulesStudyDesign.among(locals())
        super().__init__(design, *_read(history, design.seed, reading, human=human_labels), known)

    @classmethod
    @takes_series
    def load(cls, saved: SavedJob, history: object, **reading: Unpack[Reading]) -> Self:
        """Resume a saved study exactly, given the same history in any row order."""
        found = opened(RulesStudyDesign, saved)
        return cls._resumed(found, lambda _: _read(history, found.design.seed, reading))

    def for_rater(self, ids: object, rater: str) -> NDArray[Any]:
        """Those of these ids that a rater may be given: all but those they decided on any rule."""
        own = self._own(rater)
        return self._run.pool.as_given([item for item in item_ids(ids) if item not in own])

    def tell(self, ids: object, labels: object = None, *, rater: str = "") -> None:
        """Record blind ratings, as `Study.tell` does. One of the rater's own item is left out."""
        (items, answers, form), own = self._run.form.read(ids, labels), self._own(rater)
        self._ledger.require_drawn(items)
        others = [at for at, item in enumerate(items) if item not in own]
        said = [(each := answers[at]) and form.shown(each) for at in others]
        super().tell([items[at] for at in others], said, rater=rater)

    def decision(self, *, costs: Costs | None = None) -> Breakdown:
        """What the model can safely take over so far, on each rule."""
        return self._with_progress(self._run.decision(costs))

    def result(self, *, costs: Costs | None = None) -> Breakdown:
        return self.decision(costs=costs)

    def size(self) -> HistorySize:
        """Advice before you begin: that for the rule which needs the largest study."""
        sizes = {part.rule: run.rerated.size() for part, run in self._run.each()}
        rule = max(sizes, key=lambda rule: sizes[rule].budget or 0)
        note = f"These figures are for {listing([rule])}, the rule that needs most."
        found: HistorySize = sizes[rule]
        return replace(found, notes=(note,), inputs=(self._run.pool.account,))

    def _own(self, rater: str) -> set[str]:
        return set().union(*(part.pool.own(rater) for part in self._run.pool.parts))
