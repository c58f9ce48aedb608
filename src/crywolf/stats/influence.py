"""Student's t intervals and tests for any smooth statistic, by the delta method.

The variance is the sum of the squared influences of the independent units (Taylor linearisation),
so it holds for weighted and clustered samples alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtr, stdtrit

from crywolf.results import Estimate
from crywolf.results.arrays import Floats
from crywolf.stats.forecast import sample_size


@dataclass(frozen=True)
class Figure:
    """A value, and how far each independent unit moves it. Differences of figures stay paired.

    Each bound imagines one more unit, which moves the value by `unseen` the wrong way, so that
    bounds stay apart in a sample where nobody disagreed.

    >>> values = np.arange(101) / 100
    >>> mean = Figure(values.mean(), (values - values.mean()) / 101, unseen=0.5 / 101)
    >>> mean.estimate(0.95, span=(0, 1)).as_percent()
    '50.0% (43.7% to 56.3%)'
    """

    value: float
    influence: Floats
    unseen: float

    def minus(self, other: "Figure", part: float = 1) -> "Figure":
        """This figure less `part` of the other."""
        return Figure(
            self.value - part * other.value,
            self.influence - part * other.influence,
            max(self.unseen, part * other.unseen),
        )

    def p_above(self, bar: float) -> float:
        """The chance of evidence this good if the truth were no higher than `bar`."""
        return float(stdtr(self._freedom, (bar - self.value + self.unseen) / self._error))

    def p_below(self, bar: float) -> float:
        return float(stdtr(self._freedom, (self.value + self.unseen - bar) / self._error))

    def estimate(self, confidence: float, span: tuple[float, float]) -> Estimate:
        reach = self.unseen + self._error * float(stdtrit(self._freedom, (1 + confidence) / 2))
        return Estimate.of(
            self.value, max(self.value - reach, span[0]), min(self.value + reach, span[1])
        )

    def growth_needed(self, bar: float, risk: float) -> float:
        """How many times the sample would probably show on which side of `bar` the truth lies."""
        gap = max(abs(self.value - bar), 1e-9)
        noise = sample_size(1, self._error, risk) ** 0.5
        return float(((noise + np.sqrt(noise**2 + 4 * gap * self.unseen)) / (2 * gap)) ** 2)

    @cached_property
    def _error(self) -> float:
        return float(np.sqrt(self.influence @ self.influence + self.unseen**2))

    @property
    def _freedom(self) -> int:
        return max(len(self.influence) - 1, 1)
