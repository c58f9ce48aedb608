"""The base of results that sit on a counts table: their slider, and any savings."""

from abc import abstractmethod
from dataclasses import field

from crywolf.metrics.counts import Counts, outcomes_at, traced_rows
from crywolf.metrics.savings import Savings
from crywolf.results import HIDDEN, ClassNames, Outcomes, Result, Table, frozen
from crywolf.results.arrays import Ints


@frozen
class Traced(Result):
    """`savings` is None unless costs were given."""

    names: ClassNames
    counts: Counts = field(metadata=HIDDEN)
    savings: Savings | None = None

    def outcomes(self) -> Outcomes:
        rows = self._rows()
        plain = outcomes_at(self.counts, rows, self.names, self._marks())
        return self.savings.priced(plain, rows) if self.savings else plain

    @abstractmethod
    def _own_marks(self) -> dict[str, float | None]:
        """The thresholds that this result names, the main one first."""

    def _marks(self) -> dict[str, float]:
        own = {name: value for name, value in self._own_marks().items() if value is not None}
        return own | (self.savings.marks() if self.savings else {})

    def _rows(self) -> Ints:
        return traced_rows(self.counts, self._marks().values())

    def _cost_sentences(self) -> list[str]:
        return self.savings.sentences() if self.savings else []

    def _cost_tables(self) -> list[Table]:
        return self.savings.tables() if self.savings else []

    def _cost_method(self) -> list[str]:
        return self.savings.method() if self.savings else []
