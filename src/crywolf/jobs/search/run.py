"""What share of the next picks should be random."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crywolf.data.hashing import keyed_hash
from crywolf.jobs.ledger import Draw, Ledger
from crywolf.jobs.search import ranking
from crywolf.jobs.search.plan import Plan
from crywolf.jobs.search.pool import Pool
from crywolf.jobs.search.stopping import Evidence, breaking_total
from crywolf.results.arrays import Bools, Floats, Ints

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


RANDOM, MODEL, KNOWN = "random", "model", "known"
"""Why an item was read. A known one had a label from elsewhere."""
NEGATIVE, POSITIVE, SKIPPED, PENDING = range(4)


class Run:
    """`rows`, `reasons` and `states` have an entry for each pick, in order."""

    def __init__(self, pool: Pool, plan: Plan, model: Any = None) -> None:
        self.pool, self.plan, self.model = pool, plan, model
        self.ledger: Ledger[bool] = Ledger()
        self.rows: Ints = np.empty(0, dtype=np.intp)
        self.reasons = np.empty(0, dtype=str)
        self.states: Ints = np.empty(0, dtype=np.int8)
        # The model never sees this order, so its first unread item is a uniform pick.
        self._random_order = np.argsort(keyed_hash(pool.ids, seed=plan.seed, purpose="search"))

    @property
    def hits(self) -> Bools:
        return np.equal(self.states, POSITIVE)

    @property
    def asked(self) -> int:
        return int((self.reasons != KNOWN).sum())

    @property
    def room(self) -> int:
        """How many more items the pool and the budget allow."""
        unread = len(self.pool) - len(self.rows)
        return unread if self.plan.budget is None else min(unread, self.plan.budget - self.asked)

    def evidence(self, *, hopeful: bool = False) -> Evidence:
        """`hopeful` takes every pending answer to be a no."""
        pending = (self.states == PENDING) & (not hopeful)
        goal = self.plan.recall, self.plan.confidence
        return Evidence.of(len(self.pool), self.reasons == RANDOM, self.hits, pending, *goal)

    def add(self, rows: Ints, reasons: Sequence[str]) -> None:
        items = (self.pool.ids[row] for row in rows)
        self.ledger.add(Draw(item, 0, 0, why) for item, why in zip(items, reasons, strict=True))
        self.rows = np.concatenate([self.rows, rows])
        self.reasons = np.concatenate([self.reasons, np.array(reasons, dtype=str)])
        self.states = np.concatenate([self.states, np.full(len(rows), PENDING, dtype=np.int8)])

    def tell(self, items: Sequence[str], answers: Sequence[bool | None], rater: str) -> None:
        """An item that was not asked for joins as a known one. With a blank, it stays unread."""
        self.pool.rows(items)
        answered = (item for item, said in zip(items, answers, strict=True) if said is not None)
        new = [item for item in dict.fromkeys(answered) if item not in self.ledger.rows]
        self.add(self.pool.rows(new), [KNOWN] * len(new))
        kept = [place for place, item in enumerate(items) if item in self.ledger.rows]
        items = [items[place] for place in kept]
        self.ledger.tell(items, [answers[place] for place in kept], rater)
        self._settle(items)

    def retract(self, items: Sequence[str], rater: str) -> None:
        self.pool.rows(items)
        asked = [item for item in items if item in self.ledger.rows]
        self.ledger.retract(asked, rater)
        self._settle(asked)

    def scores(self, *, balanced: bool) -> Floats | None:
        settled = self.states <= POSITIVE
        rows, labels = self.rows[settled], self.hits[settled]
        return ranking.scores(
            self.pool, self.model, rows, labels, seed=self.plan.seed, balanced=balanced
        )

    def draw(self, number: int) -> Ints:
        """Retrain and pick up to `number` rows, whether or not the search may stop."""
        if (number := min(number, self.room)) <= 0:
            return self.rows[:0]
        unread = np.ones(len(self.pool), dtype=bool)
        unread[self.rows] = False
        random, answered = self.reasons == RANDOM, self.states != PENDING
        share = random_share(self.plan, int(unread.sum()), random, self.hits, answered)
        rng = np.random.default_rng([self.plan.seed, len(self.rows), 1])
        at_random = int(share * number + rng.random())
        chosen = self._best(unread, number - at_random)
        unread[chosen] = False
        drawn = self._random_order[unread[self._random_order]][: number - len(chosen)]
        self.add(np.concatenate([chosen, drawn]), [MODEL] * len(chosen) + [RANDOM] * len(drawn))
        # Shuffled, so that an item's place tells a rater nothing.
        return rng.permutation(self.rows[-number:])

    def _best(self, unread: Bools, number: int) -> Ints:
        uncertain = self.plan.strategy == "uncertainty"
        if not number or (scores := self.scores(balanced=uncertain)) is None:
            return self.rows[:0]
        rows = np.flatnonzero(unread)
        worst = np.abs(scores[rows]) if uncertain else -scores[rows]
        return rows[np.argsort(worst, kind="stable")[:number]]

    def _settle(self, items: Sequence[str]) -> None:
        for item in items:
            label = self.ledger.label(item)
            unsettled = SKIPPED if item in self.ledger.answers else PENDING
            self.states[self.ledger.rows[item]] = unsettled if label is None else int(label)
