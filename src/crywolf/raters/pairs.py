"""Two raters at a time, on the items that both rated."""

from itertools import combinations

import numpy as np
import polars as pl

from crywolf.raters import coefficients
from crywolf.raters.votes import Votes
from crywolf.results.arrays import Ints

BUSIEST = 12
"""Pairs are listed among this many raters; a crowd has too many pairs, with too little in each."""

_KAPPA = ("kappa", "kappa_low", "kappa_high")
_SCHEMA = {"first": pl.Int64, "second": pl.Int64, "items": pl.Int64} | dict.fromkeys(
    ("percent", *_KAPPA), pl.Float64
)


def pairs(votes: Votes, confidence: float) -> pl.DataFrame:
    """Percent agreement and Cohen's kappa for each pair of the busiest raters, by their codes."""
    shared = np.bincount(votes.rater[votes.shared[votes.item]], minlength=votes.raters)
    busiest = np.sort(np.argsort(-shared, kind="stable")[:BUSIEST])
    rows_of = {int(rater): np.flatnonzero(votes.rater == rater) for rater in busiest}
    found = []
    for first, second in combinations(rows_of, 2):
        both = overlap(votes, rows_of[first], rows_of[second])
        if not both.items:
            continue
        row = {"first": first, "second": second, "items": both.items}
        figures = {"percent": 1 - coefficients.fleiss_kappa(both).apart.mean()}
        if np.ptp(both.label):
            kappa = coefficients.cohen_kappa(both).estimate(confidence)
            figures |= dict(zip(_KAPPA, (kappa.value, kappa.low, kappa.high), strict=True))
        found.append({**row, **figures})
    return pl.DataFrame(found, schema=_SCHEMA)


def overlap(votes: Votes, first: Ints, second: Ints) -> Votes:
    """Two raters' votes on the items that both rated, given the rows of each."""
    seen = np.zeros((2, votes.items), dtype=bool)
    seen[0, votes.item[first]] = seen[1, votes.item[second]] = True
    both = seen[0] & seen[1]
    first, second = first[both[votes.item[first]]], second[both[votes.item[second]]]
    rows = np.concatenate([first, second])
    return Votes(
        item=(np.cumsum(both) - 1)[votes.item[rows]],
        rater=np.repeat([0, 1], [len(first), len(second)]),
        label=votes.label[rows],
        items=int(both.sum()),
        raters=2,
        classes=votes.classes,
        groups=None if votes.groups is None else votes.groups[both],
    )
