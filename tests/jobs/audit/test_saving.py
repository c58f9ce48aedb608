import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.jobs.audit.audit import Audit


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "question", [{"precision": 0.8}, {"threshold": 0.7}, {"recall": 0.8, "none_below": 0.5}]
)
def test_an_audit_resumed_after_every_batch_is_the_same_audit(pool, question, dtype):
    labels, scores = pool[0], pool[1].astype(dtype)
    options = {"likely": {"odd": np.arange(len(scores)) % 50 == 1}}
    known = {item: labels[item] for item in range(0, len(scores), 40)}
    steady, resumed = (Audit(scores, budget=200, known=known, **question, **options) for _ in "ab")
    while len(ids := steady.ask(50)):
        resumed = Audit.load(json.loads(json.dumps(resumed.to_dict())), scores, **options)
        assert resumed.ask(50).tolist() == ids.tolist()
        for audit in (steady, resumed):
            audit.tell(ids[2:], [None, *labels[ids[3:]]], rater="a")
    assert resumed.pending.tolist() == steady.pending.tolist() != []
    assert resumed.decision() == steady.decision()


def test_the_file_is_small_and_needs_the_same_pool_in_any_order(pool, finish, tmp_path):
    table = pl.DataFrame({"item": np.arange(len(pool[1])), "score": pool[1]})
    audit, path = finish(Audit(table, precision=0.8), pool[0]), tmp_path / "audit.json"
    audit.save(path)
    assert path.stat().st_size < 30_000
    assert Audit.load(path, table.reverse()).decision() == audit.decision()
    for other in (table[1:], table.with_columns(pl.col("score").reverse())):
        with pytest.raises(CrywolfError, match="not the items"):
            Audit.load(path, other)


def test_version_1_still_opens():
    scores = np.arange(3000) / 3000
    audit = Audit.load(Path(__file__).with_name("version_1.json"), scores)
    assert audit.threshold == 0.762
    assert audit.pending.tolist() == [2177]


@pytest.mark.parametrize("factor", [0.5, 2, 1024])
def test_scores_on_another_scale_are_not_the_saved_pool(pool, factor):
    audit = Audit(pool[1], precision=0.8)
    audit.ask(50)
    with pytest.raises(CrywolfError, match="not the items"):
        Audit.load(audit.to_dict(), pool[1] * factor)
