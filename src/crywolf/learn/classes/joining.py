"""Which parts make up each new class: the expert's wishes, weighed against the features."""

from collections.abc import Iterator

import numpy as np

from crywolf.learn.classes.telling import Sample, separations
from crywolf.results.arrays import Floats, Ints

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
