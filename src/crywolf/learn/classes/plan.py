"""How many new classes there are, and the parts that each starts from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crywolf.errors import CrywolfError, option
from crywolf.learn.classes.sample import Sample, separations
from crywolf.learn.classes.splits import Parts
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


ALIKE = 0.25
"""With no opinion from the expert, classes are merged if their separation is below this."""


def distances(sample: Sample, codes: Ints, densities: Floats) -> tuple[Floats, bool]:
    """Each pair of parts' separation plus its error; and whether any pair differs at all.

    The error keeps small classes from being merged for mere lack of evidence.
    """
    found = separations(densities, codes)
    doubts = np.zeros_like(found)
    members = [codes == part for part in range(len(found))]
    for a, b in np.argwhere(np.triu(found < ALIKE, 1)):
        doubts[a, b] = sample.doubt(members[a], members[b])
        found[a, b] = max(found[a, b], sample.local_separation(members[a], members[b]))
    found = np.triu(found) + np.triu(found).T
    doubts += doubts.T
    return found + doubts, bool((found - 3 * doubts >= ALIKE).any())


def joined(wishes: Floats, apart: Floats, informative: bool, count: int | None) -> Ints:
    """Each part's new class. `wishes` and `apart` are by pairs of parts, with -1 on
    the diagonal of `wishes`.

    With a `count`, merging goes on to that many classes if it can. Features that are not
    `informative` make every pair look alike, so they then merge nothing unasked.
    """
    classes = np.arange(len(wishes))
    for margin, first, second in _merges(wishes, apart, informative):
        enough = margin <= 0 if count is None else len(set(classes)) <= count and margin <= 1
        if enough:
            break
        classes[classes == second] = first
    return np.unique(classes, return_inverse=True)[1]


def _merges(wishes: Floats, apart: Floats, informative: bool) -> Iterator[tuple[float, int, int]]:
    """Every merge that no -1 forbids, best first, with its margin: above 1 for a +1.

    A merged class takes the mean of its members' distances, and of the wishes stated on them.
    """
    tallies = np.array([wishes, wishes != 0, wishes == 1, wishes == -1, apart, np.ones_like(apart)])
    while True:
        total, stated, musts, vetoes, distance, pairs = tallies
        wish = total / np.maximum(stated, 1)
        tolerated = ALIKE + wish * np.where(wish > 0, 1 - ALIKE, ALIKE)
        tolerated *= informative | (wish > 0)
        margins = np.where(musts > 0, 4, tolerated) - distance / pairs
        margins[vetoes > 0] = -np.inf
        first, second = divmod(int(margins.argmax()), len(margins))
        if vetoes[first, second]:
            return
        yield float(margins[first, second]), first, second
        tallies[:, first] += tallies[:, second]
        tallies[:, :, first] += tallies[:, :, second]
        vetoes[second] = vetoes[:, second] = 1
