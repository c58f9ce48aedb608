import shutil
import socket
from array import array
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crywolf as cw
from crywolf.metrics.bounded import Target
from tests.automl.libraries import library

h2o = library("h2o", fix="make adapters")
adapter = library("crywolf.automl.h2o")

GOAL = {"precision": 0.9, "recall": 0.1}
SIZE = 600
WEIGHT = 1 + np.arange(SIZE) % 3


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A server of our own on 127.0.0.1. Its list of nodes stops it from looking for others."""
    if not shutil.which("java"):
        pytest.skip("H2O needs Java")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "nodes").write_text(f"127.0.0.1:{port}\n")
    java = [f"-Dai.h2o.flatfile={tmp_path / 'nodes'}", "-XX:TieredStopAtLevel=1"]
    with (
        h2o.backend.H2OLocalServer.start(
            port=port,
            nthreads=1,
            max_mem_size=1 << 30,
            ice_root=str(tmp_path),
            enable_assertions=False,
            jvm_custom_args=[*java, "-XX:+UseSerialGC"],
            verbose=False,
        ) as server,
        h2o.connect(server=server, verbose=False, telemetry=False),
    ):
        yield


def frame(seed):
    """A linear model reads a - b and wins on AUC. Only trees find the sure positives at c = 0."""
    rng = np.random.default_rng(seed)
    y = rng.random(SIZE) < 0.2
    noise, sure = rng.normal(0, 2.5, SIZE), y & (rng.random(SIZE) < 0.3)
    columns = {
        "a": rng.normal(2 * (y | (rng.random(SIZE) < 0.15)) + noise),
        "b": noise,
        "c": rng.choice([-1, 1], SIZE) * ~sure,
        "w": WEIGHT,
        "label": np.where(y, "fraud", "ok"),
    }
    table = {name: values.tolist() for name, values in columns.items()}
    return h2o.H2OFrame(table, column_types={"label": "enum"}), y


def column(table, name):
    return [value for (value,) in table[name].as_data_frame(use_pandas=False, header=False)]


# One test, so that one server starts however the tests are shared among processes.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:::h2o")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_goal_orders_a_run_and_reorders_a_finished_one(cluster):
    from h2o.automl import H2OAutoML

    (train, _), (test, y_test) = frame(0), frame(1)
    goal = {**GOAL, "positive": "fraud"}  # The first class, which H2O takes for the negative one.
    settings = {
        "project_name": "fraud",
        "nfolds": 2,
        "seed": 0,
        "sort_metric": "custom",
        "custom_metric_func": adapter.custom_metric(train["label"], **goal),
        "keep_cross_validation_predictions": True,
    }
    run = H2OAutoML(max_models=2, include_algos=["GLM", "DRF"], **settings)
    run.train(y="label", training_frame=train, weights_column="w")
    names = column(run.leaderboard, "model_id")
    custom, auc = (np.array(column(run.leaderboard, key), float) for key in ("custom", "auc"))
    assert [name[:3] for name in names] == ["DRF", "GLM"]
    assert auc[0] < auc[1]
    assert -custom[0] >= 1 > -custom[1]

    run = H2OAutoML(max_models=1, include_algos=["StackedEnsemble"], **settings)
    run.train(y="label", training_frame=train, weights_column="w")
    on_seen = adapter.rerank(run, train, **goal)
    with pytest.raises(cw.CrywolfError, match="The search saw these items"):
        on_seen.policy()
    assert adapter.rerank(run, train[:300, :], **goal).seen
    validated = dict(on_seen.models["model", "bounded_f1"].rows())
    assert any(name.startswith("StackedEnsemble") for name in validated)
    assert [validated[name] for name in names] == pytest.approx(-custom, abs=1e-12)

    on_new = adapter.rerank(run, test, **goal)
    assert not on_new.seen
    for name, value in on_new.models["model", "bounded_f1"].rows():
        scores = column(h2o.get_model(name).predict(test), "fraud")
        expected = cw.bounded_f1(y_test, scores, sample_weight=WEIGHT, kind="scores", **GOAL)
        assert value == pytest.approx(expected, abs=1e-12)

    with pytest.raises(cw.CrywolfError, match="asfactor"):
        adapter.custom_metric(train["a"], **goal)
    with pytest.raises(cw.CrywolfError, match="positive="):
        adapter.custom_metric(train["label"], **GOAL)
    with pytest.raises(cw.CrywolfError, match="no column 'label'"):
        adapter.rerank(run, test[["a", "b"]], **goal)


@given(
    items=st.lists(st.tuples(st.booleans(), st.integers(0, 8), st.integers(0, 3)), max_size=30),
    floors=st.tuples(*[st.sampled_from([0, 0.25, 0.5, 0.6, 0.9, 1])] * 2),
    weights=st.sampled_from([(1, 1), (1, 3), (0, 1), (1, 0)]),
)
def test_the_code_sent_to_h2o_gives_bounded_f1(items, floors, weights):
    items = [(True, 4, 1), *items]
    sent = {}
    exec(adapter.jython_source(Target.checked(*floors, weights), [1]), sent)
    metric = sent["BoundedF1"]()
    rows = [metric.map([0, 1 - s / 8, s / 8], array("f", [y]), w, 0, None) for y, s, w in items]
    chunks = [reduce(metric.reduce, part) for part in (rows[::2], rows[1::2]) if part]
    y, scores, weight = zip(*items, strict=True)
    goal = {"precision": floors[0], "recall": floors[1], "weights": weights}
    expected = cw.bounded_f1(y, scores, sample_weight=weight, kind="scores", **goal)
    assert metric.metric(reduce(metric.reduce, chunks)) == -expected
