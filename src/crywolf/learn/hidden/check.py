"""The random check of unlabelled items, which settles what the data alone cannot.

All the unlabelled items are put in one seeded order. Those at its head are a random sample, and so
are the first of any subset, such as the items that a model acts on.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from crywolf.data.matching import positions_in
from crywolf.errors import CrywolfError, listing
from crywolf.results import Estimate
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.stats.intervals import exact_bounds

NEGATIVE, POSITIVE, BLANK, UNASKED = 0, 1, -1, -2


def random_order(items: pl.Series, found: Bools, seed: int) -> Ints:
    """The positions of the items that were not found. The order of the rows does not matter."""
    ordered = items.arg_sort().to_numpy().astype(np.intp)
    return np.random.default_rng([seed, len(items)]).permutation(ordered[~found[ordered]])


def drawn(order: Ints, acted: Bools | None, size: int) -> Ints:
    """The first `size` of `order`, and more until half as many are among those `acted` on."""
    chosen = np.arange(len(order)) < size
    if acted is not None:
        chosen |= acted[order] & (acted[order].cumsum() <= size // 2)
    return order[chosen]


@dataclass(frozen=True)
class Check:
    """The random `order`, and for every item its answer or why it has none."""

    order: Ints
    answers: Ints

    @classmethod
    def of(
        cls, items: pl.Series, order: Ints, acted: Bools | None, ids: pl.Series, said: Ints
    ) -> Self:
        """Refuse answers that are not about the drawn items, such as those at the top of a list."""
        rows = positions_in(items.cast(pl.String), ids.cast(pl.String))
        answers = np.full(len(items), UNASKED)
        answers[rows[rows >= 0]] = said[rows >= 0]
        check = cls(order, answers)
        sampled = np.zeros(len(items) + 1, dtype=bool)
        for among in (None, acted):
            sampled[check._head(among)] = True
        if (strays := ~sampled[rows] & (said >= 0)).any():
            raise CrywolfError(
                f"{strays.sum():,} of the checked items, such as "
                f"{listing(ids.filter(strays).to_list(), most=3)}, are not the random sample that "
                "was drawn for these labels.",
                "Check the items from --to-check (in Python, to_check) and delete no rows. Keep "
                "the labels, the seed and the threshold as they were when it was drawn.",
            )
        return check

    def sample(self, among: Bools | None = None) -> Ints:
        """The random sample of the unlabelled items `among` these, up to its last answer."""
        head = self._head(among)
        return head[: np.flatnonzero(self.answers[head] >= 0).max(initial=-1) + 1]

    def hidden(self, chance: Floats, confidence: float, among: Bools | None = None) -> Estimate:
        """How many unlabelled items are positive. A blank counts whichever way widens the interval.

        The interval is exact and owes nothing to `chance`, which only steadies the value.
        """
        pool = self.order if among is None else self.order[among[self.order]]
        rows = self.sample(among)
        if not len(rows):
            return Estimate.of(float(chance[pool].sum()), 0, len(pool))
        said = self.answers[rows]
        least, most = np.count_nonzero(said == POSITIVE), np.count_nonzero(said != NEGATIVE)
        lows, highs = exact_bounds([least, most], len(rows), confidence)
        known = self.answers[pool]
        low = max(lows[0] * len(pool), np.count_nonzero(known == POSITIVE))
        high = min(highs[1] * len(pool), np.count_nonzero(known != NEGATIVE))
        if len(rows) == len(pool):
            low, high = least, most
        errors = (said - chance[rows])[said >= 0]
        value = chance[pool].sum() + len(pool) * errors.mean()
        return Estimate.of(float(np.clip(value, low, high)), float(low), float(high))

    def _head(self, among: Bools | None) -> Ints:
        order = self.order if among is None else self.order[among[self.order]]
        return order[: np.append(self.answers[order] == UNASKED, True).argmax()]
