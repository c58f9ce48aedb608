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
