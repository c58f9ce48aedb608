"""How many new classes there are, and the parts that each starts from."""

from dataclasses import dataclass

import numpy as np

from crywolf.errors import CrywolfError, option
from crywolf.learn.classes.joining import distances, joined
from crywolf.learn.classes.parts import Parts
from crywolf.learn.classes.telling import Sample
from crywolf.results.arrays import Floats, Ints
from crywolf.results.words import counted


@dataclass(frozen=True)
class Plan:
    """`classes` gives each part's new class. `densities` are the points' held-out fit to parts."""

    parts: Parts
    classes: Ints
    densities: Floats
    informative: bool

    @property
    def count(self) -> int:
        return int(self.classes.max()) + 1


def settled(stated: Floats) -> Floats:
    """The matrix without blanks: no opinion on a pair, and a class stays whole."""
    return np.where(np.isnan(stated), np.eye(len(stated)), stated)


def planned(sample: Sample, stated: Floats, count: int | None) -> Plan:
    """Split and merge by the matrix and the features, to exactly `count` classes if it is given."""
    wishes = settled(stated)
    parts = Parts(sample, wishes.diagonal())
    if count is None:
        parts.split_invited()
    else:
        for code in np.flatnonzero(wishes.diagonal() == -1).tolist():
            parts.split_best([code])
    parts.gather_strangers()
    plan = _plan(sample, parts, wishes, None)
    if count is None:
        return plan
    invited = np.flatnonzero(stated.diagonal() < 0).tolist()
    allowed = np.flatnonzero(stated.diagonal() != 1).tolist()
    for _ in range(2 * count):  # A new part may join another class, and so add none.
        if plan.count >= count or not (parts.split_best(invited) or parts.split_best(allowed)):
            break
        plan = _plan(sample, parts, wishes, None)
    plan = plan if plan.count == count else _plan(sample, parts, wishes, count)
    if plan.count != count:
        raise _out_of_reach(plan.count, count)
    return plan


def _plan(sample: Sample, parts: Parts, wishes: Floats, count: int | None) -> Plan:
    densities = sample.held_out(parts.codes)
    apart, informative = distances(sample, parts.codes, densities)
    origins = np.array(parts.origins)
    by_part = np.pad(wishes, (0, 1))[np.ix_(origins, origins)]
    by_part[origins[:, None] == origins] = -1
    return Plan(parts, joined(by_part, apart, informative, count), densities, informative)


def _out_of_reach(reached: int, count: int) -> CrywolfError:
    wanted = counted(count, "class", "classes")
    if reached > count:
        problem = f"The -1s in the matrix keep {reached} classes apart, and you asked for {wanted}."
        fix = "Soften some of them"
    else:
        problem = f"The matrix and the features allow only {reached} of the {wanted} asked for."
        fix = "Put -1 on the diagonal of a class that may split, or soften a +1"
    return CrywolfError(problem, f"{fix}, or change {option('n_classes')}.")
