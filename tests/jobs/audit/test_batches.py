import numpy as np
import pytest

import crywolf as cw
from crywolf.simulate.populations import population


@pytest.mark.parametrize(("batch", "pilot"), [(25, 75), (37, 74), (28, 84), (50, 100)])
def test_a_searchs_pilot_ends_with_a_batch_and_its_sample_is_grown(batch, pilot):
    truth, scores = population("smooth").sample(20_000, np.random.default_rng(0))
    audit = cw.Audit(scores, precision=0.7, budget=300)
    while len(ids := audit.ask(batch)):
        audit.tell(ids, truth[ids])
    state = cw.Audit.load(audit.to_dict(), scores).to_dict()["state"]
    assert (state["pilot"], state["plan"]["starts"]) == (pilot, [])


def test_a_search_under_a_high_floor_gets_near_a_cliff():
    cliff, kept = population("cliff"), []
    for seed in range(20):
        truth, scores = cliff.sample(50_000, np.random.default_rng(seed))
        audit = cw.Audit(scores, precision=0.9, seed=seed)
        while len(ids := audit.ask(50)):
            audit.tell(ids, truth[ids])
        kept.append(0 if audit.threshold is None else cliff.recall(audit.threshold))
    assert np.mean(kept) > 0.8
