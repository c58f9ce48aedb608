"""What share of the next picks should be random."""

import numpy as np

from crywolf.learn.search.plan import Plan
from crywolf.learn.search.stopping import breaking_total
from crywolf.results.arrays import Bools

_LEAST, _MOST_EXPLORING, _MOST = 0.03, 0.5, 0.9
_PATIENCE = 0.3
"""The share of the final check's cost that is worth wasting on the model's picks first."""


def random_share(plan: Plan, unread: int, random: Bools, hits: Bools, answered: Bools) -> float:
    """Random picks find what the model cannot see, and only they can end a search.

    The longer the model's picks run dry, the more of them there are. `random`, `hits` and
    `answered` describe every pick so far, in order.
    """
    if plan.strategy == "random":
        return 1.0
    finds = np.flatnonzero(hits)
    misses = breaking_total(len(finds), plan.recall) - len(finds)
    # Where the target allows many misses, a trickle of finds is as good as none.
    trickle = 1 + misses // 4
    since = int(finds[-trickle]) + 1 if len(finds) >= trickle else 0
    dry = int((answered & ~random)[since:].sum())
    # The final check reads all but this share of the unread items, so that is how much of a
    # fruitless pick by the model is wasted.
    spared = (1 - plan.confidence) ** (1 / misses)
    waste = dry * spared / (_PATIENCE * (1 - spared) * unread + 20)
    if plan.strategy != "mix":
        return _MOST if waste >= 1 else 0.0
    exploring = min(_LEAST * (1 + (dry / (since + 100)) ** 2), _MOST_EXPLORING)
    return float(min(max(exploring, waste**2), _MOST))
