"""One audit of several rules keeps each rule's promise, and with `together` all of them."""

import numpy as np

import crywolf as cw
from tests.validity.misses import assert_keeps_its_risk

RUNS, SIZE, FLOOR = 200, 3000, 0.7


def misses(risk):
    """Simulated, and the worst case: every threshold of both rules is just under the floor.

    The rules share their scores, so they draw the same items. A run misses if it ever shows one.
    """
    found = 0
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        scores, broken = rng.random(SIZE), rng.random((SIZE, 2)) < FLOOR - 0.001
        table = {"score_a1": scores, "score_b1": scores}
        audit = cw.RulesAudit(
            table, precision=FLOOR, confidence=1 - risk, together=True, budget=120
        )
        while len(ids := audit.ask(60)):
            audit.tell(ids, [{"a1": a, "b1": b} for a, b in broken[ids].tolist()])
        found += any(audit.part(rule).threshold is not None for rule in ("a1", "b1"))
    return found


def test_all_promises_hold_together():
    assert_keeps_its_risk(misses, RUNS, risk=0.22)
