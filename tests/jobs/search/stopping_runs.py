"""Searches whose model is replaced by a fixed ranking, so that thousands of them are cheap."""

from dataclasses import dataclass

import numpy as np

import crywolf as cw

SIZE = 1_000


@dataclass
class FixedView:
    ranking: np.ndarray
    most_rows = 1

    def scores(self, lesson):
        return self.ranking


def labels_down_the_ranking(shape, rng):
    """In the first three shapes, the model ranks last just enough positives to break 95%.

    In the fourth it ranks more last, so that random picks find some before it could stop.
    """
    labels = np.zeros(SIZE, dtype=bool)
    if shape == "second cluster ranked last":
        labels[:57] = labels[-4:] = True
    elif shape == "one stray ranked last":
        labels[:15] = labels[-1] = True
    elif shape == "few positives, two ranked last":
        labels[:25] = labels[-2:] = True
    elif shape == "eight ranked last":
        labels[:33] = labels[-8:] = True
    elif shape == "large second cluster":
        labels[:200] = labels[-30:] = True
    elif shape == "useless model":
        labels[rng.choice(SIZE, 100, replace=False)] = True
    else:
        labels[:] = rng.random(SIZE) < 0.8 * np.exp(-np.arange(SIZE) / 60) + 0.01
    return labels


SHAPES = (
    "second cluster ranked last",
    "one stray ranked last",
    "few positives, two ranked last",
    "eight ranked last",
    "large second cluster",
    "useless model",
    "long tail",
)


def finished(shape, seed, *, messy, batch):
    """A search that has stopped, and the labels. It is checked after every batch.

    With `messy`, positives are answered three batches late and skipped five times as often.
    """
    rng = np.random.default_rng(seed)
    labels = labels_down_the_ranking(shape, rng)
    skips = messy & (rng.random(SIZE) < np.where(labels, 0.005, 0.001))
    search = cw.Search(np.zeros(SIZE), seed=seed)
    pool = search._run.pool
    pool.views = [FixedView(-pool.as_given(pool.ids).astype(float))]
    late = [np.zeros(0, dtype=int)] * (3 * messy)
    while len(ids := search.ask(batch)) or (len(search.pending) and not search.may_stop):
        late.append(ids[labels[ids]])
        told = np.concatenate([ids[~labels[ids]], late.pop(0)])
        search.tell(told, np.where(skips[told], None, labels[told]))
    return search, labels, skips


def broken_promises(search, labels, skips):
    """Whether it stopped too soon, whether its verdict was false, and whether its bound was."""
    result = search.decision()
    return (
        result.found < 0.95 * (labels & ~skips).sum(),
        result.verdict == "met" and result.found < 0.95 * labels.sum(),
        result.recall.low > result.found / labels.sum(),
    )
