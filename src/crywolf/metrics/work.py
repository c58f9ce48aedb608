"""The items as work to be done: by people today, and by the model above some threshold."""

from dataclasses import dataclass

import numpy as np

from crywolf.metrics.ratios import bounded_mean
from crywolf.metrics.running import Grouping
from crywolf.results import Estimate
from crywolf.results.arrays import Floats, Ints


@dataclass(frozen=True)
class Work:
    """Entries from the highest score down, of which `ends` has the last at each threshold.

    An entry stands for `repeats` independent items. `people` has the right and the wrong positive
    calls that a rater makes on each; without it, people are taken to be always right.
    """

    positive: Floats
    weight: Floats
    ends: Ints
    grouping: Grouping
    repeats: Floats | float = 1
    people: tuple[Floats, Floats] | None = None

    def at(self, row: int | None, acted: Floats, left: Floats) -> Floats:
        """Each entry's `acted` value where the model acts at `row`, and its `left` value if not."""
        last = -1 if row is None else self.ends[row]
        return np.where(np.arange(len(acted)) <= last, acted, left)

    def means(self, acted: Floats, left: Floats) -> Floats:
        """The mean over items of `at`, at every row."""
        gained = np.cumsum((acted - left) * self.repeats)[self.ends]
        return np.asarray(
            (np.sum(left * self.repeats) + gained) / np.sum(self.weight * self.repeats)
        )

    def mean(self, values: Floats, span: tuple[float, float], confidence: float) -> Estimate:
        """The mean over items of a value that, for each, lies within `span`."""
        sums, totals = map(self.grouping.totals, (values, self.weight))
        return bounded_mean(sums, totals, span, confidence, self.repeats)
