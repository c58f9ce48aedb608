import json
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf import CrywolfError
from crywolf.jobs.audit.audit import Audit
from crywolf.jobs.spans.comparison import SpanComparison
from tests.data.mutations import mutated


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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade"),
        ({"format": "other"}, "not a saved audit"),
        ({"draws": [["1", 0, 0, "pilot", False]]}, "damaged"),
        ({"edges": None}, "damaged"),
        ({"question": {}}, "damaged"),
    ],
)
def test_a_state_that_cannot_be_trusted_is_refused(pool, change, message):
    with pytest.raises(CrywolfError, match=message):
        Audit.load(Audit(pool[1], precision=0.8).to_dict() | change, pool[1])


def test_a_missing_or_cut_file_is_refused(tmp_path):
    with pytest.raises(CrywolfError, match="Cannot read"):
        Audit.load(tmp_path / "audit.json", [0.5])
    (tmp_path / "audit.json").write_text('{"format": "crywolf au')
    with pytest.raises(CrywolfError, match="damaged"):
        Audit.load(tmp_path / "audit.json", [0.5])


@pytest.mark.parametrize("kind", [Audit, cw.Comparison, cw.Extraction, SpanComparison])
def test_any_damage_is_refused(kind):
    scores, texts = np.arange(300) / 300, dict.fromkeys(map(str, range(30)), "a wolf")
    spans = [{"item": item, "start": 2, "end": 6} for item in texts]
    inputs, options, answer = {
        Audit: ([scores], {"precision": 0.8}, True),
        cw.Comparison: ([scores, scores[::-1]], {"threshold": 0.5}, True),
        cw.Extraction: ([spans, texts], {"recall": 0.8}, [(2, 6)]),
        SpanComparison: ([spans, spans[9:], texts], {}, [(2, 6)]),
    }[kind]
    asking = kind(*inputs, **options)
    asking.tell(asking.ask(5), [answer] * 5)
    state = asking.to_dict()
    assert kind.load(dict(reversed(state.items())), *inputs).decision() == asking.decision()
    for seed in range(500):
        if (damaged := mutated(state, Random(seed))) != state:
            with pytest.raises(CrywolfError):
                kind.load(damaged, *inputs)
