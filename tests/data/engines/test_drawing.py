import json

import narwhals as nw
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crywolf as cw
from crywolf.data.cells import SPACES
from crywolf.data.engines.engine import engine_for
from crywolf.jobs.audit.engine import LazyPool
from tests.data.engines.pools import designed, memorised, same, table


def labelled(audit, frame, batches=99):
    truth = dict(zip(frame["item"].cast(pl.String), frame["label"], strict=True))
    for _ in range(batches):
        if not len(ids := audit.ask(40)):
            break
        audit.tell(ids, [truth[str(each)] for each in ids])
    return audit


def rows(native):
    return nw.from_native(native).lazy().collect(backend="polars").to_native()


QUESTIONS = {
    "find": {"precision": 0.8},
    "measure, with heuristics": {"threshold": 0.7, "likely": {"long": "long", "odd": "odd"}},
    "measure, with a second model": {"threshold": 0.7, "likely": {"b": "judge", "odd": "odd"}},
    "check recall": {"threshold": 0.3, "recall": 0.7, "none_below": 0.05},
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_audit_draws_and_decides_as_in_memory(lazy, binning, question):
    frame = designed(table(20_000), weights=False).with_columns(
        score=pl.when(pl.col("item") % 100 > 0).then(pl.col("score").cast(pl.Float32)),
        long=(pl.col("label") == 1) & (pl.col("item") % 3 == 0),
        odd=pl.when(pl.col("item") % 10 == 1).then(pl.lit("Yes")),
        judge=pl.when(pl.col("item") % 7 > 0).then(pl.col("item") % 89 / 8 + 3 * pl.col("label")),
    )
    options = {"budget": 120, "seed": 4, "missing": "review", **QUESTIONS[question]}
    pool = frame.drop("label")
    found, wanted = (labelled(cw.Audit(t, **options), frame) for t in (lazy(pool), pool))
    assert isinstance(found._run.pool, LazyPool)
    assert len(found.draws) > 40
    assert found.to_dict() == wanted.to_dict()
    same(found.decision(), wanted.decision())
    same(found.estimate(0.61803), wanted.estimate(0.61803))


def test_an_audit_saved_in_memory_carries_on_in_an_engine(lazy):
    frame = table().with_columns(pl.format("post-{}", "item").alias("item"))
    options = {"threshold": 0.6, "budget": 120, "known": frame.filter(label=1)[:30, :2]}
    saved = labelled(cw.Audit(frame, **options), frame, batches=1).to_dict()
    found = labelled(cw.Audit.load(saved, lazy(frame)), frame)
    same(found.estimate(), labelled(cw.Audit(frame, **options), frame).estimate())
    frame[5, "score"] += 1e-9
    with pytest.raises(cw.CrywolfError, match="not the items"):
        cw.Audit.load(saved, lazy(frame))


def test_positions_are_ids_only_where_rows_keep_their_order(lazy):
    scores = table(500)["score"]
    if lazy.name == "polars":
        found = cw.Audit(lazy(scores.to_frame()), threshold=0.5).ask(30)
        assert found.tolist() == cw.Audit(scores.to_numpy(), threshold=0.5).ask(30).tolist()
    else:
        with pytest.raises(cw.CrywolfError, match="no item column"):
            cw.Audit(lazy(scores.to_frame()), threshold=0.5)


def test_the_rows_brought_back_do_not_grow_with_the_pool(lazy, binning):
    totals = []
    for size in (30_000, 300_000):
        binning.clear()
        native = lazy(table(size))
        cw.threshold(native, precision=0.9)
        cw.Audit(native, threshold=0.7).ask(20)
        totals.append(sum(binning))
        assert max(binning) <= 1500
    assert totals[1] < 2 * totals[0] < 30_000


def test_a_pools_facts_answer_for_it_until_more_is_drawn():
    frame = table()
    audit = labelled(cw.Audit(frame.lazy(), threshold=0.6), frame, batches=2)
    pool, estimate = audit._run.pool, audit.estimate(0.77)
    facts = json.loads(json.dumps(pool.facts(audit.draws), allow_nan=False))
    assert len(facts["held"]["item"]) < 80 + 30
    opened = []
    again = cw.Audit.load(
        audit.to_dict(), LazyPool(lambda: opened.append(1) or pool._census, facts)
    )
    same(again.estimate(0.77), estimate)
    assert not opened
    assert again.ask(60).tolist() == audit.ask(60).tolist()


@pytest.mark.parametrize("group", [None, "group"])
def test_a_split_has_the_sides_of_memory(lazy, binning, group):
    frame = designed(table(), weights=False).with_columns(
        pl.col("group").replace({"1": "NA", "2": "3.0"})
    )
    frame = pl.concat([frame, frame[:5]]).select("item", *([group] if group else []))
    found, wanted = cw.split(lazy(frame), seed=2), cw.split(frame, seed=2)
    assert max(binning) <= 200
    assert_frame_equal(rows(found.items), wanted.items, check_row_order=False)
    assert found.to_dict() == wanted.to_dict() | {"items": None}
    assert sorted(found.test) == sorted(wanted.test)


@pytest.mark.parametrize("kind", [pl.Float32, pl.Float64])
def test_a_policy_routes_as_in_memory(lazy, kind, tmp_path):
    fixed = {"positive": "1", "goal": {}, "evidence": {}, "data_sha256": ()}
    at = float(np.float32(0.7))
    policy = cw.Policy(act_at=at, reject_below=0.1, otherwise="review", float32=True, **fixed)
    scores = [0.7, 0.69999, 0.1, 0.0999, None, np.nan, -3e38, 3e38]
    frame = pl.DataFrame({"item": list("abcdefg="), "score": pl.Series(scores, dtype=kind)})
    found, wanted = policy.apply(lazy(frame)), policy.apply(frame)
    assert found.routes == wanted.routes == {"act": 2, "review": 4, "reject": 2}
    assert_frame_equal(rows(found.items), wanted.items, check_row_order=False)
    for name in ("routes.csv", "routes.parquet", "routes.xlsx"):
        found.save(tmp_path / name)
        assert policy.apply(tmp_path / name).routes == wanted.routes


@pytest.mark.parametrize("size", [1, 2, 3, 8, 9, 200])
def test_each_value_gets_the_step_of_the_last_edge_that_it_reaches(lazy, size):
    edges = np.append(-np.inf, np.sort(np.random.default_rng(size).normal(size=size - 1)) / 3)
    tried = np.r_[edges, np.nextafter(edges, -np.inf), np.nextafter(edges[1:], np.inf), 1e308]
    engine = engine_for(native := lazy(pl.DataFrame({"value": tried})))
    values = {"place": np.arange(size), "edge": edges}
    found = engine.collect(engine.with_steps(nw.from_native(native), "value", edges, values))
    places = np.searchsorted(edges, found["value"], side="right") - 1
    assert found["place"].to_list() == places.tolist()
    assert found["edge"].to_list() == edges[places].tolist()


def test_an_audit_draws_no_training_row_and_a_policy_routes_them_all(lazy):
    frame = memorised().drop("label")
    drawn = [
        cw.Audit(pool, threshold=0.5).ask(50).tolist()
        for pool in (lazy(frame), frame, frame.filter(Split="test").drop("Split"))
    ]
    assert drawn[0] == drawn[1] == drawn[2]
    policy = cw.threshold(table(), precision=0.8).policy()
    assert len(rows(policy.apply(lazy(frame)).items)) == len(policy.apply(frame).items) == 6000


def test_spaces_around_ids_move_no_draw(lazy):
    ids = [f"post {at}" if at % 2 else f"post-{at}" for at in range(64)]
    padded = [f"{SPACES[at % 8]}{each}{SPACES[at // 8]}" for at, each in enumerate(ids)]
    clean = pl.DataFrame({"item": ids, "score": np.linspace(0, 1, 64)})
    pools = clean, lazy(clean.with_columns(item=pl.Series(padded)))
    wanted, found = (cw.Audit(pool, threshold=0.5).ask(30).tolist() for pool in pools)
    assert found == wanted
