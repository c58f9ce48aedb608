import numpy as np
import pytest

from crywolf.simulate.populations import population


@pytest.fixture(scope="session")
def pool():
    """Labels and scores of 20,000 items, of which about 2% are positive and score highest."""
    labels, scores = population("cliff").sample(20_000, np.random.default_rng(1))
    labels.flags.writeable = scores.flags.writeable = False
    return labels, scores


@pytest.fixture(scope="session")
def finish():
    """Answer everything that an audit asks."""

    def answer(audit, labels, batch=50):
        while len(ids := audit.ask(batch)):
            audit.tell(ids, labels[ids.astype(int)])
        return audit

    return answer
