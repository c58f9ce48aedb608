"""`Comparison`: which of two models is better, from labels where they disagree."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from crywolf.data.answers import Sides, paired
from crywolf.data.classes import class_key
from crywolf.data.hashing import keyed_hash, mix
from crywolf.data.roles import Columns
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.audit.advice import cost_of
from crywolf.jobs.audit.audit import Audit
from crywolf.jobs.audit.opening import read_known
from crywolf.jobs.audit.question import MOST_LABELS
from crywolf.jobs.audit.record import Record
from crywolf.jobs.comparison.betting import BOTH, NEITHER, UNKNOWN, Test
from crywolf.jobs.comparison.inputs import read_measure, read_names, read_pair, read_thresholds
from crywolf.jobs.comparison.results import (
    ComparisonAdvice,
    ComparisonResult,
    contradiction,
    verdict_on,
)
from crywolf.jobs.comparison.sample import STRATA, Design, PairedMeasures, PairedSample
from crywolf.jobs.pool import Pool
from crywolf.jobs.rounds import Rounds, earlier_ones
from crywolf.jobs.saving import Saved, opened
from crywolf.metrics.goal import check_confidence, check_fraction, whole_number
from crywolf.results.arrays import Ints

_HOPELESS = 0.01
_FEWEST_TO_GIVE_UP = 100
_REASONS = ("disagreement", "disagreement", "both act", "neither acts")


class Comparison(Rounds[bool]):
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
        known: Labels already paid for: audits, comparisons, a table, or a mapping from id to label.
        budget, confidence, seed, positive, negative, columns, missing: As in `Audit`.
    """

    _kind = "comparison"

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
        positive: object = None,
        negative: object = None,
        columns: Columns | None = None,
        missing: str = "error",
    ) -> None:
        measure = read_measure(by)
        check_confidence(confidence)
        if most_missed is not None:
            check_fraction("most_missed", most_missed)
            most_missed = float(most_missed)
        budget = whole_number("budget", budget, least=1, most=MOST_LABELS)
        self._seed = whole_number("seed", seed, least=0)
        self._names, self._thresholds = read_names(names), read_thresholds(threshold)
        labels, self._sides = _read_known(known, Sides.named(positive, negative))
        pair = read_pair(a, b, self._names, positive, columns, missing)
        ringed = bool(measure_all) or measure == "f1"
        codes = pair.strata(self._thresholds, self._names, ringed=ringed)
        super().__init__(Pool(pair.a, {}, self._seed), codes, STRATA, budget, labels)
        self._items, self._inputs = pair.a.items, (pair.a.account, pair.b.account)
        sizes = self._sampler.sizes
        if measure == "precision" and not (sizes[:BOTH] + sizes[BOTH]).all():
            raise CrywolfError(
                "One of the models acts on no item, so it has no precision.",
                "Check its threshold, or compare by another measure.",
            )
        cells = np.append(sizes[:NEITHER], sizes[NEITHER:].sum())
        test = Test(measure, cells, float(confidence), most_missed)
        self._design = Design(test=test, sizes=sizes, measure_all=bool(measure_all))

    def tell(self, ids: object, labels: object = None, *, rater: str = "") -> None:
        """Record labels as `Audit.tell` does: in any order, with None to skip, again to correct."""
        items, given = paired(ids, labels)
        answers, sides = self._sides.read(given)
        self._ledger.tell(items, answers, str(rater))
        self._sides = sides

    def decision(self) -> ComparisonResult:
        """The verdict so far, with the estimates. Look as often as you like."""
        sample, test = self._sample(), self._design.test
        measures, better = PairedMeasures(sample), sample.better
        notes = self._cautions(sample.unknown)
        notes += contradiction(test.most_missed, measures.missed_share)
        if not self._design.weights.all() and not self._design.measure_all and test.by != "f1":
            notes.append(f"To estimate every measure, start with {option('measure_all')}.")
        elif test.most_missed is None:
            notes.append(
                "Recall and F1 count the positives that both models miss, which few labels can "
                "only bound loosely. That never changes which model has the higher recall."
            )
        return ComparisonResult(
            verdict=verdict_on(better),
            better=None if better is None else self._names[better],
            by=test.by,
            models=self._names,
            thresholds=self._thresholds,
            names=self._sides.names,
            confidence=test.confidence,
            most_missed=test.most_missed,
            **measures.all(),
            items=len(self._pool),
            disagreements=int(test.sizes[:BOTH].sum()),
            labels=int(sample.counts[:, :UNKNOWN].sum()),
            reused=sum(draw.reused for draw in self._ledger.draws),
            labels_needed=sample.labels_needed() if better is None else None,
            notes=tuple(notes),
            inputs=self._inputs,
        )

    def estimate(self) -> ComparisonResult:
        """The same result as `decision`."""
        return self.decision()

    def advice(self, *, price: float | None = None) -> ComparisonAdvice:
        """Whether more labels can bring a verdict, how many, and their cost at this `price`."""
        sample = self._sample()
        open_ = sample.better is None
        needed = sample.labels_needed() if open_ else None
        return ComparisonAdvice(
            go_on=self._goes_on(),
            labels_left=self._left,
            pending=len(self.pending),
            chance=self._chance(sample) if open_ else None,
            aim="show which model is better" if open_ else "change the verdict",
            labels_needed=needed,
            cost=cost_of(needed, price),
            cost_of_rest=cost_of(self._left, price),
        )

    def labels(self) -> dict[str, str]:
        """Every settled label by id, to pass to an `Audit` as `known`."""
        classes = (self._sides.negative or ("0",))[0], self._sides.positive[0]
        return {item: classes[label] for item, label in self._labels().items()}

    @classmethod
    def load(
        cls,
        saved: Saved,
        a: object,
        b: object = None,
        *,
        columns: Columns | None = None,
        missing: str = "error",
    ) -> Self:
        """Resume a saved comparison exactly, given the same scores in any row order."""
        state = opened(cls._kind, saved)
        sides = Sides(*(tuple(state["classes"][side]) for side in ("positive", "negative")))
        positive = None if sides.positive == ("1",) else sides.positive
        loaded = cls(a, b, **state["settings"], positive=positive, columns=columns, missing=missing)
        loaded._sides = sides
        loaded._resume(state)
        return loaded

    def _sample(self) -> PairedSample:
        rows, depths = self._in_order(), self._sampler.depths()
        kept = {draw.item for draw, _, _ in rows}
        waiting = self._positions[[draw.item not in kept for draw in self._ledger.draws]]
        numbers = self._pool.numbers[waiting]
        np.minimum.at(depths, self._codes[waiting], numbers)
        return PairedSample(
            design=self._design,
            strata=np.array([draw.stratum for draw, _, _ in rows], dtype=np.intp),
            numbers=np.array([number for _, number, _ in rows]),
            labels=np.array([UNKNOWN if y is None else y for _, _, y in rows], dtype=np.intp),
            depths=depths,
            groups=self._groups_of([draw for draw, _, _ in rows]),
        )

    def _chance(self, sample: PairedSample) -> float:
        return sample.chance(self._left + len(self._positions) - len(sample.labels))

    def _goes_on(self) -> bool:
        if not self._left or self._design.measure_all:
            return self._left > 0
        sample = self._sample()
        if sample.better is not None or not self._design.sizes[:BOTH].any():
            return False
        # Late answers look like skips to the forecast, so it is not trusted while any are out.
        early = len(sample.labels) < _FEWEST_TO_GIVE_UP or len(self.pending) > 0
        return early or self._chance(sample) >= _HOPELESS

    def _next_counts(self, number: int) -> Ints:
        disagreed, *agreed = self._design.shares(self._sampler.drawn, number)
        counts = self._sampler.lowest(np.arange(STRATA) < BOTH, int(disagreed))
        counts[BOTH:] = agreed
        return counts

    def _reason(self, stratum: int) -> str:
        return _REASONS[min(stratum, NEITHER)]

    def _available(self) -> int:
        return self._design.available(self._sampler.drawn)

    def _settings(self) -> dict[str, Any]:
        test = self._design.test
        settings = {
            "threshold": self._thresholds,
            "by": test.by,
            "names": self._names,
            "confidence": test.confidence,
            "seed": self._seed,
            "measure_all": self._design.measure_all,
            "most_missed": test.most_missed,
        }
        return {"settings": settings, "classes": asdict(self._sides)}

    def _fingerprint(self) -> str:
        hashes = keyed_hash(len(self._pool) if self._items is None else self._items, seed=0)
        return f"{int(mix(hashes + self._codes.astype(np.uint64)).sum()):016x}"

    def _revived(self, saved: Any) -> bool:
        return bool(saved)


def _read_known(known: object, sides: Sides) -> tuple[dict[str, bool], Sides]:
    if not (earlier := earlier_ones(known, (Audit, Comparison))):
        return read_known(known, sides)
    labels: dict[str, bool] = {}
    for each in earlier:
        if isinstance(each, Audit):
            labels |= read_known([Record.from_dict(each.to_dict())], sides)[0]
        elif set(map(class_key, each._sides.positive)) == set(map(class_key, sides.positive)):
            labels |= each._labels()
        else:
            raise CrywolfError(
                f"The earlier comparison looked for {listing(each._sides.positive)}.",
                "Give both the same positive=.",
            )
    return labels, sides
