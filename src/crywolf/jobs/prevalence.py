"""`PrevalenceAudit`: the few labels that settle a rate, a gate, or which system is higher.

Each system's items are labelled in random order, and systems that share questions get the same
ones. The statistics are those of `prevalence`, at a level that spends the risk over all looks.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self, Unpack

import narwhals as nw
import numpy as np
import polars as pl
from scipy.special import ndtr

from crywolf.data.answers import Sides
from crywolf.data.arrays import own_groups
from crywolf.data.engines.engine import GROUP, ITEM, POSITION, UNLABELLED, WEIGHT
from crywolf.data.hashing import as_fractions, keyed_hash, mix
from crywolf.data.judged.reading import Judged, read_judged
from crywolf.data.judged.systems import SYSTEM, VALUE
from crywolf.data.scores import LabelReading, Reading, Scores, check_options
from crywolf.data.scores.tables import as_table
from crywolf.data.series import takes_series
from crywolf.jobs.advice import Forecast, labels_to_reach
from crywolf.jobs.design import MOST_LABELS, PrevalenceDesign
from crywolf.jobs.job import AllocatedRun, Job, State
from crywolf.jobs.ledger import SKIPPED, Classes
from crywolf.jobs.panel import Figures
from crywolf.jobs.pool import Pool, apportion
from crywolf.jobs.saving import SavedJob
from crywolf.metrics.prevalence.analysis import BASIS, Analysis
from crywolf.metrics.prevalence.results import Claim, Prevalence
from crywolf.results import Verdict
from crywolf.results.arrays import Floats, Ints
from crywolf.results.estimate import in_row
from crywolf.stats.forecast import PROBABLY
from crywolf.stats.prevalence import risk_of_a_look
from crywolf.stats.stratified import ratio

_ONE_DEVIATION = float(ndtr(-1))
_FAR = 4
"""Past so many times the first budget, a forecast takes the boundary to be flat."""
_AT_EVERY_LOOK = (
    "The labelled items were drawn at random within each system. The verdict and the intervals "
    "spend their risk over all looks (alpha spending), so they hold whenever you stop."
)


class SystemsPool(Pool):
    """A judged pool in memory. The items of one question have one random number in every system."""

    def __init__(self, judged: Judged, seed: int) -> None:
        scores = judged.scores
        self.judged, self.rows = judged, scores.engine.collect(scores.frame).sort(POSITION)
        rows, self.systems = self.rows, self.rows[SYSTEM].to_numpy()
        whole = Scores(
            values=np.zeros(len(rows)),
            account=judged.inputs[0],
            items=None if scores.positions else rows[ITEM],
            weights=rows[WEIGHT].to_numpy() if WEIGHT in rows else None,
            groups=own_groups(rows[GROUP].fill_null(-1).to_numpy()) if GROUP in rows else None,
        )
        super().__init__(whole, {}, seed)
        if GROUP in rows and len(judged.systems) > 1:
            turn = pl.lit(pl.Series(self.numbers)).rank("ordinal").alias("turn")
            turns = rows.select(GROUP, SYSTEM, turn).select(
                pl.format("{} {}", GROUP, pl.col("turn").rank("ordinal").over(GROUP, SYSTEM))
            )
            keys = turns.to_series()
            shared = as_fractions(keyed_hash(keys.fill_null(""), seed=seed, purpose="questions"))
            self.numbers = np.where(keys.is_null(), self.numbers, shared)

    def fingerprint(self) -> str:
        hashes = keyed_hash(len(self) if self._items is None else self._items, seed=0)
        for column in SYSTEM, *(span.column for span in self.judged.scores.spans.values()):
            hashes = mix(hashes + (self.rows[column].to_numpy() + 0.0).view(np.uint64))
        return f"{int(hashes.sum()):016x}"

    def labelled(self, positions: Ints, values: Floats) -> Judged:
        """The pool with these values, where NaN is a skip."""
        every, blank = np.zeros(len(self)), np.ones(len(self), np.int8)
        every[positions], blank[positions] = values, 0
        rows = self.rows.with_columns(
            pl.Series(VALUE, every, nan_to_null=True), pl.Series(UNLABELLED, blank)
        )
        scores = replace(self.judged.scores, frame=nw.from_native(rows.lazy()))
        return replace(self.judged, scores=scores, random=True)


class PrevalenceRun(AllocatedRun[bool, Prevalence]):
    """A stratum is a system. All get as many labels, for as long as they have items."""

    design: PrevalenceDesign
    pool: SystemsPool
    form: Classes
    _latest: tuple[bytes, "Look"] | None = None

    def start(self, state: State | None) -> None:
        systems = self.pool.judged.systems
        self.design.goal.base(systems)
        self._sampler = self.pool.sampler(self.pool.systems, len(systems), self.ledger.budget)
        self._reasons = ["random"] * len(systems)
        planned = math.ceil((self.design.budget or 1) / len(systems))
        self._horizon = min(planned, int(self._sampler.sizes.max()))

    def fingerprint(self) -> str:
        return self.pool.fingerprint()

    @property
    def available(self) -> int:
        return int(self._sampler.left.sum())

    def goes_on(self) -> bool:
        return not self._look().is_settled

    def decision(self) -> Prevalence:
        look = self._look()
        most = min(self.available, MOST_LABELS)
        needed = None if look.is_settled else look.labels_needed(most, self._to_come(look))
        width = None if look.claims or look.is_settled else self.design.width
        return replace(look.found, names=self.form.sides.names, labels_needed=needed, width=width)

    def forecast(self) -> Forecast:
        look, found = self._look(), self.decision()
        may_tell = look.claims and not look.is_settled and found.slices["labels"].min()
        aim = "tell the systems apart" if look.claims else "reach the width"
        return Forecast(
            aim="settle the verdict" if self.design.goal else aim,
            labels_needed=found.labels_needed,
            chance=look.chance(self._to_come(look)) if may_tell else None,
            basis="The estimates are taken to move as much as their uncertainty allows, by a "
            "normal approximation. The chances are a forecast and no promise.",
        )

    def figures(self) -> Figures:
        slices, groups = self._look().found.slices, self.pool.groups
        systems, measures = self.pool.systems[self.positions], {}
        for at, row in enumerate(slices.iter_rows(named=True)):
            name = "the rate" + f" of {row['slice']}" * (len(slices) > 1)
            measures[name] = in_row(row, "prevalence"), partial(_rate_in, at)
        return Figures(
            cells=len(slices),
            cell=systems,
            stratum=systems,
            sizes=self._sampler.sizes,
            groups=None if groups is None else groups[self.positions],
            measures=measures,
        )

    def _to_come(self, look: "Look") -> int:
        """The labels that the budget has yet to bring, awaited ones included."""
        return self.left + len(self.positions) - look.drawn

    def _look(self) -> "Look":
        settled = self._settled()
        key = settled.rows.tobytes() + settled.states.tobytes()
        if self._latest is None or self._latest[0] != key:
            values = np.where(settled.states < SKIPPED, settled.states, np.nan)
            judged = self.pool.labelled(self.positions[settled.rows], values)
            each = np.bincount(settled.strata, minlength=1)
            self._latest = key, Look(self.design, judged, self.form.sides, each, self._horizon)
        return self._latest[1]

    def _next_counts(self, number: int) -> Ints:
        sampler = self._sampler
        return apportion(np.ones(len(sampler.sizes)), sampler.drawn, sampler.left, number)


def _rate_in(cell: int, totals: Floats) -> Floats:
    return ratio(totals[2 * cell + 1], totals[2 * cell] + totals[2 * cell + 1])


class Look:
    """What the labels so far show.

    `each` counts every system's settled draws, and `horizon` is the most that were planned for one.
    """

    def __init__(
        self, design: PrevalenceDesign, judged: Judged, sides: Sides, each: Ints, horizon: int
    ) -> None:
        self._design, self._systems, self._longest = design, judged.systems, int(each.max())
        self._horizon = horizon
        positive = None if sides.positive == ("1",) else sides.positive
        analysis = Analysis.of(judged, design.goal, positive, design.threshold)
        level = partial(risk_of_a_look, labels=self._longest, horizon=self._horizon)
        self._analysis, self.drawn = replace(analysis, level=level), int(each.sum())

    @cached_property
    def found(self) -> Prevalence:
        return replace(self._analysis.result(), basis=(*BASIS, _AT_EVERY_LOOK))

    @cached_property
    def claims(self) -> list[Claim]:
        """The goal's. With no goal and no width: that each pair differs as it seems to."""
        goal = self._design.goal
        if goal or self._design.width:
            return goal.claims(self._systems)
        gaps = self.found.differences["difference"].fill_null(0)
        pairs = zip(goal.pairs(self._systems), gaps, strict=True)
        return [Claim(*pair, -1 if gap < 0 else 1, 0) for pair, gap in pairs]

    @cached_property
    def is_settled(self) -> bool:
        """With nothing to settle, the whole budget goes to the estimate."""
        if self._design.goal:
            return self._analysis.verdicts[0] is not Verdict.UNDECIDED
        if self._design.width:
            widths = pl.col("prevalence_high") - pl.col("prevalence_low")
            return bool(
                self.found.slices.select((widths.fill_null(1) <= self._design.width).all()).item()
            )
        return bool(self.claims) and self.found.differences["differs"].all()

    def labels_needed(self, most: int, budgeted: int) -> int | None:
        if not self.found.slices["labels"].min():
            return None
        if self.claims:
            needed = labels_to_reach(self.chance, most)
            # The boundary is lowest at the horizon, so the chance may dip after the budget.
            if 0 < budgeted < (needed or most) and self.chance(budgeted) >= PROBABLY:
                return labels_to_reach(self.chance, budgeted)
            return needed
        if self._design.width is None:
            return None
        # The boundary is lowest at the horizon.
        level = partial(
            risk_of_a_look, labels=max(self._longest, self._horizon), horizon=self._horizon
        )
        later = replace(self._analysis, level=level).with_forecast(self.found, self._design.width)
        return (later.labels_needed and min(later.labels_needed, most)) or None

    def chance(self, more: float) -> float:
        """Of an answer after so many more labels, by the normal predictive distribution."""
        times, risk = 1 + more / self.drawn, 1 - self._design.confidence
        labels = max(min(round(self._longest * times), _FAR * self._horizon), self._longest)
        now, later = self._lows, self._analysis.lows(times)

        def shown(claim: Claim, risk: float) -> float:
            spreads = [low(claim, 0.5) - low(claim, _ONE_DEVIATION) for low in (now, later)]
            moves = math.sqrt(max(spreads[0] ** 2 - spreads[1] ** 2, 1e-12))
            low = later(claim, risk_of_a_look(risk, labels, self._horizon))
            return float(ndtr((low - claim.floor) / moves))

        shared = risk / len(self.claims)
        if not self._design.goal:
            return math.prod(
                shown(c, shared / 2) + shown(c.denied(), shared / 2) for c in self.claims
            )
        fails = max(shown(claim.denied(), shared) for claim in self.claims)
        return min(math.prod(shown(claim, risk) for claim in self.claims) + fails, 1)

    @cached_property
    def _lows(self) -> Callable[[Claim, float], float]:
        return self._analysis.lows()


def read_pool(source: object, design: PrevalenceDesign, reading: Reading) -> SystemsPool:
    options: LabelReading = check_options(reading, labelled=False)
    judged = read_judged(
        as_table(source),
        options,
        by=design.by or (),
        paired=design.paired,
        models=design.models,
        for_job=True,
    )
    return SystemsPool(judged, design.seed)


class PrevalenceAudit(Job[bool, Prevalence]):
    """Asks for labels until a rate is settled: against a goal, between systems, or to a width.

    `table` is what `prevalence` takes, without labels. It may have no judge. Where systems share
    ids, an item is asked for as `id / system`; show the raters neither the system nor the judge.

    Args:
        by, paired, at_least, at_most, baseline, most_drop, most_rise: As in `prevalence`.
        models, threshold: As in `prevalence` too.
        width: With no goal, stop once every interval is this narrow. With neither, it stops once
            the systems are shown to differ, or else at the budget.
        known: Labels already paid for, which are used when their items are drawn.
        budget, confidence, seed, positive, negative, reading: As in `Audit`.

    >>> passes = np.arange(5_000) % 10 > 0
    >>> audit = cw.PrevalenceAudit({"judge": passes & (np.arange(5_000) % 7 > 0)}, at_least=0.8)
    >>> while len(ids := audit.ask(20)):
    ...     audit.tell(ids, passes[ids])
    >>> audit.decision().verdict.value, audit.decision().labels < 200
    ('met', True)
    """

    design_type, _run_type = PrevalenceDesign, PrevalenceRun

    @takes_series
    def __init__(
        self,
        table: object,
        *,
        by: str | Sequence[str] | None = None,
        paired: str | None = None,
        at_least: float | None = None,
        at_most: float | None = None,
        baseline: str | None = None,
        most_drop: float | None = None,
        most_rise: float | None = None,
        width: float | None = None,
        models: Sequence[str] | None = None,
        threshold: float | None = None,
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        known: object = None,
        negative: object = None,
        **reading: Unpack[Reading],
    ) -> None:
        design = PrevalenceDesign.among(locals())
        form = Classes(Sides.named(reading.get("positive"), negative))
        super().__init__(design, read_pool(table, design, reading), form, known)

    def estimate(self) -> Prevalence:
        """The same result as `decision`."""
        return self.decision()

    @classmethod
    @takes_series
    def load(cls, saved: SavedJob, table: object, **reading: Unpack[Reading]) -> Self:
        """Resume a saved audit exactly, given the same table in any row order."""
        return cls._on_classes(saved, reading, partial(read_pool, table))
