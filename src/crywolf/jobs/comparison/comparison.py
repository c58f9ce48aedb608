"""`Comparison`: which of two models is better, from labels where they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, Unpack

import numpy as np

from crywolf.data.answers import Sides
from crywolf.data.arrays import own_groups
from crywolf.data.hashing import keyed_hash, mix
from crywolf.data.scores import Missing, Reading, Scores, check_options
from crywolf.data.scores.reading import read_scores
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.advice import Forecast, labels_to_reach
from crywolf.jobs.comparison.betting import BOTH, NEITHER, ONLY_A, ONLY_B, UNKNOWN, BettingTest
from crywolf.jobs.comparison.results import ComparisonResult, aim_after, verdict_on
from crywolf.jobs.design import MOST_LABELS, ComparisonDesign
from crywolf.jobs.job import AllocatedRun, Job, Settled, State
from crywolf.jobs.ledger import PENDING, POSITIVE, Classes
from crywolf.jobs.measures import NONE, Confusion, PairedMeasures
from crywolf.jobs.panel import Figures
from crywolf.jobs.pool import Pool, firsts, require_whole, rings, share_of_firsts, shared_out
from crywolf.jobs.saving import SavedJob
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import on_unknown, percent, stated_percent
from crywolf.stats.stratified import BayesianBootstrap, Stratum, design_effect, ratio

RINGS = 5
STRATA = NEITHER + RINGS
"""The three cells in which a model acts, then the rest in rings around the thresholds."""

_FUTURES = 200
"""How many times a forecast plays out the next labels. A judgement."""
_STILL_LEADS = 0.02
"""A verdict is withdrawn once the evidence has sunk to this part of what it needed. A judgement."""
_FOR_MEASURING = 0.3
"""With `measure_all`, the labels where both act for each disagreement; twice that for the rest. A
judgement."""


@dataclass(frozen=True, kw_only=True)
class Allocation:
    """How labels are shared out. A lot is all the disagreements, or one of the other strata."""

    test: BettingTest
    sizes: Ints
    measure_all: bool

    @cached_property
    def weights(self) -> Floats:
        """Agreed items move the verdict only as far as one model raises more alarms."""
        sizes, test = self.sizes, self.test
        disagreed = max(sizes[:BOTH].sum(), 1)
        uneven = (abs(sizes[ONLY_A] - sizes[ONLY_B]) / disagreed) ** (2 / 3)
        both = max(min(uneven, sizes[BOTH] / disagreed), 0.1) if test.needs_agreed else 0
        neither = 0.0
        if test.by == "f1":
            neither = max(0.6 * uneven if test.most_missed is None else 0, 0.1)
        if self.measure_all:
            both, neither = max(both, _FOR_MEASURING), max(neither, 2 * _FOR_MEASURING)
        spread = np.sqrt(sizes[NEITHER:])
        return np.array([1, both, *(neither * spread / max(spread.sum(), 1))])

    def lots(self, counts: Ints) -> Ints:
        """Counts by stratum as counts by lot."""
        return np.append(counts[:BOTH].sum(), counts[BOTH:])

    def available(self, drawn: Ints) -> int:
        return int(self.lots(self.sizes - drawn)[self.weights > 0].sum())

    def shares(self, drawn: Ints, number: int) -> Ints:
        """How many of the next `number` draws each lot gets."""
        return shared_out(self.weights, self.lots(drawn), self.lots(self.sizes - drawn), number)


@dataclass(frozen=True, kw_only=True)
class PairedSample(Settled):
    """Every item of a stratum with a number under its depth is here."""

    allocation: Allocation
    depths: Floats

    @cached_property
    def labels(self) -> Ints:
        return np.minimum(self.states, UNKNOWN)

    def design_effect(self) -> float:
        """How many of the labelled items are worth one independent item."""
        seen = self.labels != UNKNOWN
        groups = None if self.groups is None else self.groups[seen]
        # On a disagreement, what counts is which model was right.
        right = self.labels[seen] ^ (self.strata[seen] == ONLY_A)
        return design_effect(right[:, None] * 1.0, np.maximum(self.strata[seen], ONLY_B), groups)

    @cached_property
    def counts(self) -> Ints:
        """By stratum and label."""
        return self._counts_below(np.inf)

    @cached_property
    def better(self) -> int | None:
        """0 for A and 1 for B, if the test has shown it at any point along the disagreements."""
        test = self.allocation.test
        alarms = self._counts_below(self.depths[:NEITHER].min())[:NEITHER]
        others = self._counts_below(self.depths[NEITHER:].min())[NEITHER:].sum(0, keepdims=True)
        rows = (self.strata < BOTH) & (self.numbers < self.depths[:BOTH].min())
        steps = np.eye(6)[3 * self.strata[rows] + self.labels[rows]].reshape(-1, 2, 3)
        bounds = test.break_even(alarms * 1.0, others * 1.0)
        shown = test.lead(steps.cumsum(axis=0), *bounds).max(axis=0, initial=0) >= 1
        if self.groups is not None:  # The first items of the groups must show it by themselves.
            apart = steps[firsts(self.groups[rows])].cumsum(axis=0)
            shown &= test.lead(apart, *bounds).max(axis=0, initial=0) >= 1
        # Withdrawing a verdict that later labels have undone can only remove errors.
        shown &= test.lead(steps.sum(axis=0) * [1, 1, 0], *bounds) >= _STILL_LEADS
        return int(shown[1]) if shown.sum() == 1 else None

    def chance(self, more: float) -> float:
        """The chance of a verdict after so many more labels, if rates are as they seem so far."""
        allocation, rng = self.allocation, np.random.default_rng(0)
        sizes, drawn = allocation.sizes, self.counts.sum(axis=1)
        lots, left = allocation.shares(drawn, round(more)), sizes - drawn
        of_b = round(lots[0] * left[ONLY_B] / max(left[:BOTH].sum(), 1))
        added = np.array([lots[0] - of_b, of_b, *lots[1:]])
        negatives, positives, unknown = self.counts.T
        # Where neither model acts, positives are presumably rare.
        prior = np.where(np.arange(STRATA) < NEITHER, 0.5, 0.05)
        rates = rng.beta(positives + prior, negatives + 1 - prior, (_FUTURES, STRATA))
        skips = np.round(added * unknown.sum() / (drawn.sum() + 10)).astype(int)
        found = rng.binomial(added - skips, rates)
        future = self.counts + np.stack([added - skips - found, found, skips + 0 * found], axis=-1)
        depths = np.where(sizes > 0, (drawn + added) / np.maximum(sizes, 1), 1.0)
        alarms = _thinned(future[:, :NEITHER], depths[:NEITHER])
        others = _thinned(future[:, NEITHER:], depths[NEITHER:]).sum(axis=1, keepdims=True)
        groups = None if self.groups is None else self.groups[self.strata < BOTH]
        apart = share_of_firsts(groups, (drawn + added)[:BOTH].sum())
        leads = allocation.test.lead(
            future[:, :BOTH] * apart, *allocation.test.break_even(alarms, others)
        )
        return float(np.mean(leads.max(axis=-1) >= 1))

    def _counts_below(self, depth: float) -> Ints:
        kinds = (3 * self.strata + self.labels)[self.numbers < depth]
        return np.bincount(kinds, minlength=3 * STRATA).reshape(STRATA, 3)


def _thinned(counts: Ints, depths: Floats) -> Floats:
    """What is left of the strata's counts when all are cut back to one plain sample."""
    thinned: Floats = counts * (depths.min() / np.maximum(depths, 1e-12))[:, None]
    return thinned


class CellMeasures(PairedMeasures):
    """Totals are the negatives and then the positives of each of the four cells."""

    _reasons = (
        "no disagreement has a label yet",
        "it needs labels where the models agree",
        "a model acts on no item",
        "no positive has been found",
    )

    def __init__(self, sample: PairedSample, confidence: float) -> None:
        allocation, labels = sample.allocation, sample.counts[:, :UNKNOWN].sum(axis=1)
        lacking = (allocation.lots(labels) == 0) & (allocation.lots(allocation.sizes) > 0)
        self._lacking = np.minimum(np.flatnonzero(lacking), NONE).tolist()
        self._found = bool(sample.counts[:, POSITIVE].any())
        self._most = allocation.test.most_missed
        strata = []
        for stratum, counts in enumerate(sample.counts):
            kinds = np.eye(8).reshape(4, 2, 8)[min(stratum, NEITHER)]
            seen = np.repeat(kinds, counts[:UNKNOWN], axis=0)
            strata.append(Stratum(allocation.sizes[stratum], seen, counts[UNKNOWN], kinds))
        self._resampled = BayesianBootstrap(strata, confidence, sample.design_effect())

    @property
    def missed_share(self) -> float:
        """The share of positives where neither model acts; 0 until that has been sampled."""
        negatives, positives = self._resampled.totals[-2:]
        return 0.0 if self._lacking else float(ratio(positives, negatives + positives))

    def _confusion(self, totals: Floats, model: int) -> Confusion:
        negatives, positives = totals[0::2], totals[1::2]
        by_both, most = positives[NEITHER], self._most
        if most is not None and self.missed_share <= most:
            by_both = np.minimum(by_both, most * (negatives[NEITHER] + by_both))
        return Confusion(
            real=positives[model] + positives[BOTH],
            false=negatives[model] + negatives[BOTH],
            missed=positives[1 - model] + by_both,
            items=totals.sum(axis=0),
        )


class PairPool(Pool):
    """Both models' scores, in one order of items. Either one's table may give the groups."""

    def __init__(self, a: Scores, b: Scores, seed: int) -> None:
        super().__init__(replace(a, groups=b.groups) if a.groups is None else a, {}, seed)
        require_whole(b)
        self._others, self.inputs = b.values, (a.account, b.account)

    def fingerprint(self, codes: Ints) -> str:
        hashes = keyed_hash(len(self) if self._items is None else self._items, seed=0)
        return f"{int(mix(hashes + codes.astype(np.uint64)).sum()):016x}"

    def strata(self, design: ComparisonDesign) -> Ints:
        """Each item's cell. Where neither model acts, its ring is the nearer of the two models'."""
        both, thresholds, names = (self.scores, self._others), design.thresholds, design.names
        acts = [s >= _cut(s, t, name) for s, t, name in zip(both, thresholds, names, strict=True)]
        cells = np.array([NEITHER, ONLY_A, ONLY_B, BOTH], dtype=np.uint8)
        codes: Ints = cells[acts[0].view(np.uint8) + 2 * acts[1].view(np.uint8)]
        if design.measure_all or design.by == "f1":
            near = [rings(s, int(act.sum()), RINGS) for s, act in zip(both, acts, strict=True)]
            codes += np.minimum(*near) * (codes == NEITHER)
        return codes


def _cut(scores: Floats, threshold: float | None, name: str) -> float:
    if threshold is None and not ((scores == 0) | (scores == 1) | (scores == -np.inf)).all():
        raise CrywolfError(
            f"The model {listing([name])} gives scores other than 0 and 1, and has no threshold.",
            f"Give {option('threshold')}: one for both models, or a pair.",
        )
    return 1.0 if threshold is None else threshold


def read_pair(a: object, b: object, design: ComparisonDesign, reading: Reading) -> PairPool:
    """With no `b`, `a` is a table whose model column, or whose columns' heads, hold the `names`."""
    check_options(reading, labelled=False)
    names, each = design.names, [reading, reading]
    if b is None:
        columns, encoding = reading.get("columns"), reading.get("encoding")
        from crywolf.data.sources import read_table  # It loads polars.

        a = b = sheet = read_table(a, columns=columns, name="the scores", encoding=encoding)
        each = [{**reading, "columns": {"score": name}} for name in names]
        if sheet.find("model") is not None:
            each = [{**reading, "model": name} for name in names]
    first, second = read_scores(a, **each[0]), read_scores(b, **each[1])
    if first.items is None and second.items is None and len(first.values) == len(second.values):
        return PairPool(first, second, design.seed)
    return PairPool(*_aligned(first, second, names, reading.get("missing")), design.seed)


def _aligned(
    a: Scores, b: Scores, names: tuple[str, str], missing: Missing | None
) -> tuple[Scores, Scores]:
    import polars as pl

    from crywolf.data.cells import positions_in

    if a.items is None and b.items is None:
        raise CrywolfError(
            f"{names[0]} has {len(a.values):,} scores and {names[1]} has {len(b.values):,}.",
            "Give both the same items in the same order, or give tables with an item column.",
        )
    ours, theirs = (
        pl.Series(np.arange(len(s.values)).astype(str)) if s.items is None else s.items
        for s in (a, b)
    )
    in_b = positions_in(theirs, ours)
    rows = np.flatnonzero(in_b >= 0)
    if not len(rows) or (len(rows) < max(len(ours), len(theirs)) and missing != "drop"):
        lone = [*ours.filter(in_b < 0), *theirs.filter(positions_in(ours, theirs) < 0)]
        raise CrywolfError(
            f"Only one of the two models has a row for {listing(lone, most=3)}.",
            f"Score the same items with both, or leave those out with {option('missing', 'drop')}.",
        )
    return _taken(a, rows, items := ours.gather(rows)), _taken(b, in_b[rows], items)


def _taken(scores: Scores, rows: Ints, items: Any) -> Scores:
    return replace(
        scores,
        values=scores.values[rows],
        items=items,
        weights=None if scores.weights is None else scores.weights[rows],
        groups=None if scores.groups is None else own_groups(scores.groups[rows]),
        account=scores.account.without(len(scores.values) - len(rows), "with one model only"),
    )


_HOPELESS, _FEWEST_TO_GIVE_UP = 0.01, 100
"""Under this chance of a verdict, judged from so many labels at least, no more are asked for.
Judgements."""


class ComparisonRun(AllocatedRun[bool, ComparisonResult]):
    """The disagreements are one plain random sample, whichever model acts."""

    design: ComparisonDesign
    pool: PairPool
    form: Classes
    _reasons = ("disagreement", "disagreement", "both act", *["neither acts"] * RINGS)

    def start(self, state: State | None) -> None:
        design = self.design
        self._sampler = self.pool.sampler(self.pool.strata(design), STRATA, self.ledger.budget)
        sizes = self._sampler.sizes
        if design.by == "precision" and not (sizes[:BOTH] + sizes[BOTH]).all():
            raise CrywolfError(
                "One of the models acts on no item, so it has no precision.",
                "Check its threshold, or compare by another measure.",
            )
        cells = np.append(sizes[:NEITHER], sizes[NEITHER:].sum())
        test = BettingTest(design.by, cells, design.confidence, design.most_missed)
        self._allocation = Allocation(test=test, sizes=sizes, measure_all=design.measure_all)

    def fingerprint(self) -> str:
        return self.pool.fingerprint(self._sampler.codes)

    @property
    def available(self) -> int:
        return self._allocation.available(self._sampler.drawn)

    def goes_on(self) -> bool:
        if self.design.measure_all:
            return True
        sample = self._sample()
        if sample.better is not None or not self._disagreements:
            return False
        # Late answers look like skips to the forecast, so it is not trusted while any are out.
        early = len(sample.labels) < _FEWEST_TO_GIVE_UP or PENDING in self.ledger.states
        return early or self._chance(sample) >= _HOPELESS

    def decision(self) -> ComparisonResult:
        design, sample = self.design, self._sample()
        measures, better = CellMeasures(sample, design.interval_confidence), sample.better
        notes = on_unknown(int(sample.counts[:, UNKNOWN].sum()))
        if design.most_missed is not None and measures.missed_share > design.most_missed:
            notes.append(
                f"About {percent(measures.missed_share)} of the items that neither model acts on "
                f"seem positive, more than the {stated_percent(design.most_missed)} that you "
                "assumed, so the assumption is set aside."
            )
        if not self._allocation.weights.all() and not design.measure_all and design.by != "f1":
            notes.append(f"To estimate every measure, start with {option('measure_all', True)}.")
        elif design.most_missed is None:
            notes.append(
                "Recall and F1 count the positives that both models miss, which few labels can "
                "only bound loosely. That never changes which model has the higher recall."
            )
        paired: dict[str, Any] = measures.of([*ComparisonResult.titles, "missed"])
        return ComparisonResult(
            verdict=verdict_on(better),
            better=None if better is None else design.names[better],
            by=design.by,
            models=design.names,
            thresholds=design.thresholds,
            names=self.form.sides.names,
            confidence=design.confidence,
            most_missed=design.most_missed,
            **paired,
            items=len(self.pool),
            disagreements=self._disagreements,
            labels=int(sample.counts[:, :UNKNOWN].sum()),
            reused=self.ledger.reused,
            labels_needed=self._labels_needed(sample),
            notes=tuple(notes),
            inputs=self.pool.inputs,
        )

    def figures(self) -> Figures:
        (a, b), by, groups = self.design.names, self.design.by, self.pool.groups
        measures = CellMeasures(self._sample(), self.design.interval_confidence)
        gain = measures.of([by])[by].difference, measures.formula(by, (-1, 1))
        strata = self._sampler.codes[self.positions].astype(np.intp)
        return Figures(
            cells=NEITHER + 1,
            cell=np.minimum(strata, NEITHER),
            stratum=strata,
            sizes=self._sampler.sizes,
            groups=None if groups is None else groups[self.positions],
            measures={f"the {by.replace('f1', 'F1')} of {b} minus that of {a}": gain},
            least=-1,
        )

    def forecast(self) -> Forecast:
        sample = self._sample()
        return Forecast(
            aim=aim_after(sample.better),
            labels_needed=self._labels_needed(sample),
            chance=self._chance(sample) if sample.better is None else None,
            basis="The next labels are played out many times, at rates of positives that fit "
            "those so far. The chances are a forecast and no promise.",
        )

    @property
    def _disagreements(self) -> int:
        return int(self._sampler.sizes[:BOTH].sum())

    def _sample(self) -> PairedSample:
        settled, depths = self._settled(), self._sampler.depths()
        waiting = np.delete(self.positions, settled.rows)
        np.minimum.at(depths, self._sampler.codes[waiting], self.pool.numbers[waiting])
        return PairedSample(**vars(settled), allocation=self._allocation, depths=depths)

    def _chance(self, sample: PairedSample) -> float:
        return sample.chance(self.left + len(self.positions) - len(sample.labels))

    def _labels_needed(self, sample: PairedSample) -> int | None:
        most = min(self._allocation.available(sample.counts.sum(axis=1)), MOST_LABELS)
        return labels_to_reach(sample.chance, most) if sample.better is None else None

    def _next_counts(self, number: int) -> Ints:
        disagreed, *agreed = self._allocation.shares(self._sampler.drawn, number)
        counts = self._sampler.lowest(np.arange(STRATA) < BOTH, int(disagreed))
        counts[BOTH:] = agreed
        return counts


class Comparison(Job[bool, ComparisonResult]):
    """Model A against model B, or one prompt against another, on the same pool of items.

    `a` and `b` are each what `Audit` takes as scores. Or `a` alone is a table with both, under the
    `names`: in a model column, or as two columns.

    Args:
        threshold: One for both models, or a pair. Outputs of 0 and 1 need none.
        by: What "better" means: "accuracy", "precision", "recall" or "f1".
        measure_all: Spend the whole budget, partly where the models agree, to estimate every
            measure. Otherwise only what the verdict needs is asked for.
        most_missed: The most positives, as a share, that you assume among the items that neither
            model acts on. It narrows recall and F1.
        known: Labels already paid for: earlier jobs, a table, or a mapping from id to label.
        budget, confidence, seed, positive, negative, reading: As in `Audit`.

    >>> truth = np.arange(2_000) % 10 == 0
    >>> comparison = cw.Comparison(truth & (np.arange(2_000) < 1_000), truth)
    >>> while len(ids := comparison.ask(20)):
    ...     comparison.tell(ids, truth[ids])
    >>> comparison.decision().better
    'B'
    """

    design_type, _run_type = ComparisonDesign, ComparisonRun

    @takes_series
    def __init__(
        self,
        a: object,
        b: object = None,
        *,
        threshold: float | Sequence[float | None] | None = None,
        by: str = "accuracy",
        names: tuple[str, str] = ("A", "B"),
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        measure_all: bool = False,
        most_missed: float | None = None,
        known: object = None,
        negative: object = None,
        **reading: Unpack[Reading],
    ) -> None:
        design = ComparisonDesign.among(locals())
        form = Classes(Sides.named(reading.get("positive"), negative))
        super().__init__(design, read_pair(a, b, design, reading), form, known)

    def estimate(self) -> ComparisonResult:
        """The same result as `decision`."""
        return self.decision()

    @classmethod
    @takes_series
    def load(
        cls,
        saved: SavedJob,
        a: object,
        b: object = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Resume a saved comparison exactly, given the same scores in any row order."""
        return cls._on_classes(saved, reading, partial(read_pair, a, b))
