"""How many of a search's picks are made at random. No choice here can break the stopping rule.

Only random picks prove anything, but each positive among them sets the proof back, while one that
the model finds costs nothing. So the model reads for as long as it finds enough, and chance after
that. A find at random gives the model another short turn, in case it was the first of a new kind.
"""

import numpy as np

from crywolf.jobs.design import SearchDesign
from crywolf.jobs.search.stopping import breaking_total
from crywolf.results.arrays import Bools

_LEAST, _MOST_EXPLORING = 0.03, 0.5
"""Shares of random picks while the model leads. Judgements."""
_MEMORY, _LEAST_MEMORY, _WORTH_FINDING, _BY_CHANCE = 0.03, 10, 5, 0.25
"""The recent rate of finds looks back over this share of the unread items, and this many more.
The model has run dry once that rate would find fewer in all the unread items than the third number
plus the misses that break the target. A find that was not the model's counts as the last number.
They were chosen on fixed rankings of the three `review_` pools and of simulated ones: see
`benchmarks/search_stop.py`."""
_TURN = 3
"""The picks that a dry model gets after each find at random. A judgement."""


def has_run_dry(recall: float, unread: int, by_model: Bools, hits: Bools) -> bool:
    """Whether random picks would now end the search sooner than the model's.

    `by_model` marks the model's answered picks among every pick so far, and `hits` the positives.

    >>> hits = np.arange(300) < 40
    >>> [has_run_dry(0.95, 1_000, np.ones(read, bool), hits[:read]) for read in (60, 300)]
    [False, True]
    """
    clock, found = np.cumsum(by_model), int(hits.sum())
    if not by_model.any():
        return False
    memory = _MEMORY * unread + _LEAST_MEMORY
    # Whatever it started from, keywords or earlier labels, counts as one find.
    finds = hits & (clock > 0)
    ages = clock[-1] - np.append(clock[finds], 0)
    weights = np.append(np.where(by_model[finds], 1, _BY_CHANCE), 1)
    rate = weights @ np.exp(-ages / memory) / (memory * -np.expm1(-clock[-1] / memory))
    return bool(rate * unread < _WORTH_FINDING + breaking_total(found, recall) - found)


def turn_left(random: Bools, hits: Bools) -> int:
    """How many picks the model is still owed for the last find at random."""
    finds = np.flatnonzero(random & hits)
    return max(_TURN - int((~random[finds[-1] :]).sum()), 0) if len(finds) else 0


def exploring_share(design: SearchDesign, by_model: Bools, hits: Bools) -> float:
    """While the model leads, random picks find what it cannot see. A dry run brings more."""
    if design.strategy != "mix":
        return float(design.strategy == "random")
    finds = np.flatnonzero(hits)
    # Where the target allows many misses, a trickle of finds is as good as none.
    trickle = 1 + (breaking_total(len(finds), design.recall) - len(finds)) // 4
    since = int(finds[-trickle]) + 1 if len(finds) >= trickle else 0
    dry = int(by_model[since:].sum())
    return min(_LEAST * (1 + (dry / (since + 100)) ** 2), _MOST_EXPLORING)
