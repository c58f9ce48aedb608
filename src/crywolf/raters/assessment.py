"""Agreement and consensus together: everything that ratings alone can say about a team."""

from collections.abc import Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any

from crywolf.data.ratings import read_ratings
from crywolf.data.roles import Columns
from crywolf.raters.agreement import Agreement, Level, agreement
from crywolf.raters.consensus import Consensus, Method, consensus
from crywolf.results import HIDDEN, Result, Table, frozen

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


def assess_raters(
    ratings: Any,
    *,
    method: Method = "auto",
    gold: object = None,
    level: Level | None = None,
    order: Sequence[object] | None = None,
    confidence: float = 0.95,
    columns: Columns | None = None,
    raters: Sequence[str] | None = None,
    encoding: str | None = None,
) -> "Assessment":
    """Read the ratings once, and give both `agreement` and `consensus`, with their options.

    >>> team = cw.assess_raters({"rater 1": list("aabb"), "rater 2": list("aaba")})
    >>> team.agreement.percent.value, team.consensus.reference
    (0.75, 'others')
    """
    checked = read_ratings(
        ratings, columns=columns, raters=raters, order=order, gold=gold, encoding=encoding
    )
    agreed = agreement(checked, level=level, order=order, confidence=confidence)
    labelled = consensus(checked, method=method, confidence=confidence)
    return Assessment(
        agreement=agreed, consensus=labelled, notes=labelled.notes, inputs=labelled.inputs
    )


@frozen
class Assessment(Result):
    """The result behind `crywolf raters`."""

    title = "Raters"

    agreement: Agreement = field(metadata=HIDDEN)
    consensus: Consensus = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        return [*self.agreement.sentences(), *self.consensus.sentences()]

    def what_to_do(self) -> list[str]:
        return self.agreement.what_to_do()

    def tables(self) -> list[Table]:
        return [*self.agreement.tables(), *self.consensus.tables()]

    def method(self) -> list[str]:
        return [*self.agreement.method(), *self.consensus.method()]

    def chart(self) -> "Chart":
        """The raters' chart above the classes'."""
        from crywolf.charts.intervals import stacked

        return stacked(self.consensus.chart(), self.agreement.chart())

    def to_dict(self) -> dict[str, Any]:
        parts = {"agreement": self.agreement.to_dict(), "consensus": self.consensus.to_dict()}
        return {**super().to_dict(), **parts}
