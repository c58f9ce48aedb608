"""What may be claimed about hidden positives, from the labels alone or with a random check."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crywolf.learn.hidden_check import BLANK, Check, random_order
from crywolf.learn.hidden_fit import Fit, fit_detection, shifted
from crywolf.learn.hidden_result import Basis, HiddenPositives
from crywolf.results import ClassNames, Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import counted
from crywolf.stats.intervals import proportion


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Which `items` were `found`, their out-of-fold `likeness` to those, and the `acted` on."""

    items: pl.Series
    found: Bools
    likeness: Floats
    acted: Bools | None
    names: ClassNames
    seed: int

    @property
    def order(self) -> Ints:
        return random_order(self.items, self.found, self.seed)

    def concluded(
        self, answers: tuple[pl.Series, Ints] | None, *, assume_random: bool, confidence: float
    ) -> HiddenPositives:
        """`answers` are the ids of the checked items, and for each 1, 0 or `BLANK`."""
        fit = fit_detection(self.likeness, self.found, confidence)
        size, found = len(self.found), int(self.found.sum())
        if_random = _reciprocal(found, fit.detection)
        basis: Basis = "assumed" if assume_random else "bound"
        total = if_random if assume_random else _unsettled(if_random, found, size)
        chance, check, notes = fit.chance, None, []
        if answers is not None:
            basis, check = "check", Check.of(self.items, self.order, self.acted, *answers)
            total = _plus(found, check.hidden(fit.chance, confidence))
            chance = self._corrected(fit, check, total, if_random)
            if blanks := int((check.answers[check.sample()] == BLANK).sum()):
                notes.append(f"The interval allows for {counted(blanks, 'blank')} in the check.")
        ranked = np.lexsort((-self.likeness, -chance))
        ranked = ranked[~self.found[ranked]]
        measured, precision = self._precision(fit, check, assume_random, confidence)
        return HiddenPositives(
            basis=basis,
            size=size,
            found=found,
            prevalence=total.times(1 / size),
            hidden=_plus(-found, total),
            detection=_reciprocal(found, total),
            if_random=if_random.times(1 / size),
            clear=fit.clear,
            checked=0 if check is None else int((check.answers[check.sample()] >= 0).sum()),
            measured_precision=measured,
            precision=precision,
            confidence=confidence,
            seed=self.seed,
            items=pl.DataFrame({"item": self.items.gather(ranked), "probability": chance[ranked]}),
            evidence=self,
            chance=chance,
            notes=tuple(notes),
        )

    def _corrected(self, fit: Fit, check: Check, total: Estimate, if_random: Estimate) -> Floats:
        """Checked items are known. The rest are rescaled if the check contradicts the model."""
        chance = np.where(check.answers >= 0, check.answers, fit.chance)
        open_ = ~self.found & (check.answers < 0)
        value, low, high = _parts(total)
        if open_.any() and not low <= (if_random.value or -1) <= high:
            chance[open_] = shifted(chance[open_], value - chance[~open_].sum())
        return chance

    def _precision(
        self, fit: Fit, check: Check | None, assume_random: bool, confidence: float
    ) -> tuple[float | None, Estimate | None]:
        """The model's precision against the labels as given, and against all the positives."""
        if self.acted is None:
            return None, None
        size, hits = int(self.acted.sum()), int((self.acted & self.found).sum())
        if not size:
            return None, Estimate.undefined("the model acts on no item")
        if check is not None:
            total = _plus(hits, check.hidden(fit.chance, confidence, self.acted))
        else:
            total = _scaled_up(hits, size, fit.detection, int(self.found.sum()), confidence)
            total = total if assume_random else _unsettled(total, hits, size)
        return hits / size, total.times(1 / size)


def _parts(estimate: Estimate) -> Floats:
    return np.array([estimate.value, estimate.low, estimate.high], dtype=float)


def _plus(number: int, estimate: Estimate) -> Estimate:
    return estimate if estimate.reason else Estimate.of(*(number + _parts(estimate)))


def _reciprocal(number: int, estimate: Estimate) -> Estimate:
    return estimate if estimate.reason else Estimate.of(*(number / _parts(estimate))[[0, 2, 1]])


def _unsettled(count: Estimate, least: int, most: int) -> Estimate:
    """Without an assumption, any item that was not found may be positive, or none."""
    return count if count.value is None else Estimate.of(count.value, least, most)


def _scaled_up(hits: int, size: int, rate: Estimate, found: int, confidence: float) -> Estimate:
    """The positives among `size` items that hold `hits` of the `found`, a random share of all."""
    if rate.reason:
        return rate
    share = proportion(hits, found, confidence, if_none="nothing was found")
    return Estimate.of(*np.clip(_parts(share) * _parts(_reciprocal(found, rate)), hits, size))
