"""Teams of raters, and a model, whose errors cluster on the same hard items."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from crywolf.results.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Rated:
    """Simulated items (`truth`, `evidence`, `scores`, `groups`) and ratings (the rest)."""

    truth: Bools
    evidence: Floats
    scores: Floats
    groups: Ints
    item: Ints
    rater: Ints
    label: Ints
    original: Bools

    def ratings(self) -> dict[str, object]:
        """The ratings as a table. An item's id is its position in `scores`."""
        table = {"item": self.item, "rater": self.rater, "label": self.label}
        rounds = {"round": np.where(self.original, "original", "blind")}
        return {**table, **(rounds if self.original.any() else {})}


@dataclass(frozen=True)
class Team:
    """Everyone sees an item's evidence through noise, and says "positive" when it is above zero.

    Evidence lies around `clarity` for positives and minus that for negatives, with a spread of
    one, so some items are hard for all. Each rater has their own `noise` and `leniency`. The
    items of a group share their evidence and the model's error.
    """

    noise: tuple[float, ...] = (0.6, 0.7, 0.8, 1.0)
    leniency: tuple[float, ...] = (0.0, 0.25, -0.25, 0.1)
    prevalence: float = 0.4
    clarity: float = 1.4
    model_noise: float = 0.8
    group_size: int = 1

    def overlap(self, items: int, rng: np.random.Generator, *, per_item: int = 3) -> Rated:
        """Each item rated once by each of `per_item` raters picked at random."""
        rater = np.argsort(rng.random((items, len(self.noise))), axis=1)[:, :per_item].ravel()
        item = np.repeat(np.arange(items), per_item)
        return self._rate(item, rater, np.zeros(len(item), dtype=bool), rng)

    def blind_study(self, items: int, rng: np.random.Generator) -> Rated:
        """One past decision on each item, by the raters in turn; then all rate all items."""
        raters, each = len(self.noise), np.arange(items)
        item = np.concatenate([each, np.repeat(each, raters)])
        rater = np.concatenate([each % raters, np.tile(np.arange(raters), items)])
        return self._rate(item, rater, np.arange(len(item)) < items, rng)

    def _rate(self, item: Ints, rater: Ints, original: Bools, rng: np.random.Generator) -> Rated:
        groups = np.arange(item.max() + 1) // self.group_size
        count = int(groups[-1]) + 1
        truth = rng.random(count) < self.prevalence
        evidence = rng.normal(np.where(truth, self.clarity, -self.clarity))
        seen_by_model = rng.normal(evidence, self.model_noise)[groups]
        lean, noise = np.array(self.leniency)[rater], np.array(self.noise)[rater]
        return Rated(
            truth=truth[groups],
            evidence=evidence[groups],
            scores=expit(1.5 * rng.normal(seen_by_model, 0.05)),
            groups=groups,
            item=item,
            rater=rater,
            label=(rng.normal(evidence[groups][item] + lean, noise) > 0).astype(np.int64),
            original=original,
        )
