"""The hours and money that an audited threshold saves."""

from dataclasses import dataclass

import numpy as np

from crywolf.audit.estimates import Measures
from crywolf.metrics.costs import Costs
from crywolf.metrics.design import Grouping, Work
from crywolf.metrics.savings import Saving, Savings, bill
from crywolf.results import Estimate, Table, frozen
from crywolf.results.arrays import Floats


@frozen
class AuditSavings(Savings):
    """An audit's labels lie around one threshold, so they cannot tell which is the cheapest."""

    def tables(self) -> list[Table]:
        return []

    def _on_cheapest(self) -> list[str]:
        return []


@dataclass(frozen=True, kw_only=True)
class _Audited(Work):
    """One entry for each of a real alarm, a false alarm, a miss and a true negative."""

    measures: Measures

    def mean(self, values: Floats, span: tuple[float, float], confidence: float) -> Estimate:
        return self.measures.mean(values)


def audit_savings(
    measures: Measures, costs: Costs, name: str, threshold: float, confidence: float
) -> AuditSavings | None:
    """None where the saving turns on labels that the audit does not have."""
    work = _Audited(
        positive=np.array([1.0, 0, 1, 0]),
        weight=np.ones(4),
        ends=np.array([1]),
        grouping=Grouping(None),
        measures=measures,
    )
    priced, unknown = bill(work, costs), Estimate.undefined("an audit measures one threshold")
    saving = Saving(
        threshold,
        *(f(0, confidence) for f in (priced.cost, priced.money_saved, priced.hours_saved)),
    )
    if (saving.money if costs.prices_money else saving.hours).value is None:
        return None
    return AuditSavings(
        costs=priced.costs,
        today=priced.cost_today(confidence),
        at={name: saving},
        cheapest=Saving(None, unknown, unknown, unknown),
        perfection_adds=unknown,
        bill=priced,
    )
