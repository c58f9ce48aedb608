from itertools import product

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.data.engines.engine import LOW, TOP, engine_for
from crywolf.data.hashing import keyed_hash
from crywolf.metrics.binned import BinnedCounts
from tests.data.engines.pools import designed, memorised, same, table

SHAPES = {
    "saturated": lambda s: 1 / (1 + np.exp(-40 * np.log(s / (1 - s)).clip(-17, 17))),
    "far outliers on both sides": lambda s: np.append(s[2:], [-1e300, 1e300]),
    "far from zero": lambda s: 1e9 + s,
    "float32": lambda s: s.astype(np.float32),
    "mostly tied": lambda s: np.where(s < 0.2, -0.0, s),
}


@pytest.mark.parametrize(
    "ids",
    [
        ["a", "007", "é漢字😀" * 3, "12345678", "123456789", "x" * 40, "y" * 41, "z" * 300],
        [0, 7, -7, 99_999_999, 10**8, 2**63 - 1, -(2**63)],
    ],
    ids=["text", "numbers"],
)
def test_every_engine_hashes_ids_alike(lazy, ids):
    native = lazy(pl.DataFrame({"a": ids}))
    engine = engine_for(native)
    found = engine.collect(
        engine.with_hash(engine.renamed(native, ["item"]), "item", seed=3, purpose="split")
    )
    wanted = keyed_hash(found["item"].cast(pl.String), seed=3, purpose="split").tolist()
    assert [top * 2048 + low for top, low in found[TOP, LOW].iter_rows()] == wanted


def test_training_rows_are_left_out_as_in_memory(lazy):
    frame = memorised().with_columns(pl.col("Split").replace("test", None))
    same(cw.threshold(lazy(frame), precision=0.8), wanted := cw.threshold(frame, precision=0.8))
    assert wanted.labels == 1000
    with pytest.raises(cw.CrywolfError, match="training data"):
        cw.curve(lazy(frame.drop_nulls()))


def test_a_small_table_gives_the_results_of_memory(lazy):
    frame = table(800)
    found = cw.curve(lazy(frame), costs=cw.Costs(volume=1000, false_alarm_cost=1, miss_cost=3))
    assert isinstance(found.counts, BinnedCounts)
    same(found, cw.curve(frame, costs=cw.Costs(volume=1000, false_alarm_cost=1, miss_cost=3)))
    same(cw.threshold(lazy(frame), precision=0.99), cw.threshold(frame, precision=0.99))


@pytest.mark.parametrize(
    ("lazy", "shape"),
    [*product(["polars", "duckdb"], SHAPES), ("spark", "far outliers on both sides")],
    indirect=["lazy"],
)
def test_binned_thresholds_are_real_scores_with_exact_counts(lazy, binning, shape):
    frame = table()
    frame = frame.with_columns(score=SHAPES[shape](frame["score"].to_numpy()))
    found, exact = cw.curve(lazy(frame)), cw.curve(frame)
    assert 50 < len(found.thresholds) < len(exact.thresholds)
    rows = np.flatnonzero(np.isin(exact.thresholds, found.thresholds))
    assert exact.thresholds[rows].tolist() == found.thresholds.tolist()
    assert exact.precision[rows].tolist() == found.precision.tolist()
    assert exact.recall[rows].tolist() == found.recall.tolist()
    assert found.average_precision == pytest.approx(exact.average_precision, abs=0.002)
    assert "bins of score" in found.method()[0]
    inside = float(np.setdiff1d(exact.thresholds, found.thresholds)[-40])
    same(found.at(inside), exact.at(inside))


@pytest.mark.parametrize("goal", [{"precision": 0.9}, {"recall": 0.9}])
def test_a_closer_look_finds_the_very_threshold_of_memory(lazy, binning, goal):
    frame = table()
    same(cw.threshold(lazy(frame), **goal), cw.threshold(frame, **goal))


def test_a_goal_that_could_be_met_inside_a_bin_is_not_refuted(monkeypatch):
    """The top bin is a third positive, and all of those score above its negatives."""
    monkeypatch.setattr("crywolf.data.engines.engine.Engine.most_rows", 10)
    monkeypatch.setattr("crywolf.data.engines.bins.Bins._split", lambda bins, chosen: bins)
    scores = np.concatenate([[2], np.linspace(1 + 1e-6, 1 + 1e-7, 300), np.linspace(0, 0.5, 999)])
    frame = pl.DataFrame({"score": scores, "label": np.isin(np.arange(1300), range(1, 101))})
    assert cw.threshold(frame, precision=0.8, recall=0.8).verdict == "met"
    assert cw.threshold(frame.lazy(), precision=0.8, recall=0.8).verdict == "undecided"


def test_groups_that_cancel_out_only_at_a_bins_foot_do_not_steady_its_best_case(monkeypatch):
    """In the second bin each group's negative lies under its positive, and balances it."""
    monkeypatch.setattr("crywolf.data.engines.engine.Engine.most_rows", 10)
    monkeypatch.setattr("crywolf.data.engines.bins.Bins._split", lambda bins, chosen: bins)
    scores = np.repeat([2, 1 + 2e-7, 1 + 1e-7, 0], 40)
    groups = np.concatenate([np.arange(40) // 10, *[np.arange(4, 44)] * 3])
    frame = pl.DataFrame({"score": scores, "label": scores == 1 + 2e-7, "group": groups})
    binned, exact = cw.curve(frame.lazy()).counts, cw.curve(frame).counts
    assert len(binned.thresholds) == 3
    assert binned.at_best()[0].bounds(0.95)[1][1] >= exact.precision(1).bounds(0.95)[1]


@pytest.mark.parametrize(
    ("lazy", "design"),
    [*product(["polars", "duckdb"], [{}, {"weights": False}, {"groups": False}]), ("spark", {})],
    indirect=["lazy"],
    ids=str,
)
def test_weights_and_groups_widen_the_intervals_as_in_memory(lazy, design):
    frame = designed(table(800), **design)
    same(cw.threshold(lazy(frame), precision=0.7), cw.threshold(frame, precision=0.7))


def test_binned_weights_and_groups_give_the_same_intervals(lazy, binning):
    frame = designed(table())
    found, exact = cw.curve(lazy(frame)), cw.curve(frame)
    assert len(found.thresholds) < 900
    same(found.at(found.thresholds[60]), exact.at(found.thresholds[60]))
    same(found.at(0.61803), exact.at(0.61803))


def test_untidy_rows_are_accounted_for_as_in_memory(lazy):
    frame = table(600).with_row_index("row")
    row, names = pl.col("row"), pl.col("label").replace_strict({0: "ham", 1: "Spam"})
    frame = frame.select(
        pl.format(" id{} ", "item").alias("Post ID"),
        pl.when(row % 50 == 0).then(None).when(row % 70 == 0).then(names.str.to_uppercase())
        .when(row % 90 == 0).then(pl.lit("unsure")).otherwise(names).alias("the.label"),
        score=pl.when(row % 33 == 0).then(np.nan).when(row % 31 > 0).then("score"),
        model=pl.lit("new"),
    )  # fmt: skip
    frame = pl.concat([frame, frame[1:20], frame.with_columns(model=pl.lit("old"))])
    options = {"positive": "spam", "columns": {"label": "the.label"}, "model": "New"}
    for missing in ("drop", "review"):
        found, wanted = (cw.curve(t, missing=missing, **options) for t in (lazy(frame), frame))
        same(found, wanted)
    assert found.inputs[0].left_out == {"from other models": 600, "repeated": 19}
    assert (
        found.inputs[0].remarks["with no label, counted against the model"] == 12 + 5
    )  # And the unsure.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": None}, "the item 'b' has no score"),
        ({"score": np.inf}, "the item 'b' has the score inf"),
        ({"sample_weight": -1.0}, "has the weight -1"),
        ({"item": " "}, "a row has no item"),
        ({"item": "a"}, "repeats the item 'a' with another"),
        ({"label": 2}, "the labels include '2'"),
    ],
)
def test_a_bad_row_is_named(lazy, change, message):
    good = {"item": "a", "label": 1, "score": 0.9, "sample_weight": 1.0}
    rows = [good, good | {"item": "c", "label": 0}, good | {"item": "b", "score": 0.1} | change]
    with pytest.raises(cw.CrywolfError, match=message):
        cw.curve(lazy(pl.DataFrame(rows)))


def test_scores_in_text_are_read_or_refused_as_in_memory(lazy):
    frame = table(300).with_columns(pl.col("score").cast(pl.String))
    same(cw.curve(lazy(frame)), cw.curve(frame))
    frame[250, "score"] = "high"
    with pytest.raises(cw.CrywolfError, match="'high' in column 'score', which is not a number"):
        cw.curve(lazy(frame))


def test_a_judges_words_are_read_in_memory(lazy):
    frame = table(300).with_columns(score=(pl.col("score") > 0.5).cast(pl.String))
    assert cw.curve(lazy(frame)).thresholds.tolist() == [1, 0]


def rivals(size):
    frame = table(size)
    noise = np.random.default_rng(2).normal(size=size)
    return frame.with_columns(weak=pl.col("score") + 0.4 * noise).rename({"score": "strong"})


def test_models_rank_as_in_memory_whether_wide_or_long(lazy):
    wide = rivals(900)
    long = wide.unpivot(index=["item", "label"], variable_name="model", value_name="score")
    for frame in (wide.drop("item"), long):
        same(*(cw.rank(t, precision=0.6, recall=0.7) for t in (lazy(frame), frame)))


@pytest.mark.parametrize("lazy", ["polars", "duckdb"], indirect=True)
def test_binned_models_rank_in_the_same_order(lazy, binning):
    frame = designed(rivals(6000), weights=False)
    found, exact = (cw.rank(t, precision=0.6, recall=0.7).models for t in (lazy(frame), frame))
    columns = ["model", "verdict", "behind_leader"]
    assert found[columns].equals(exact[columns])
    assert found["bounded_f1"].to_list() == pytest.approx(exact["bounded_f1"].to_list(), abs=0.003)


def test_a_query_that_gives_other_rows_each_time_is_refused(monkeypatch):
    monkeypatch.setattr("crywolf.data.engines.engine.Engine.most_rows", 100)
    rng = np.random.default_rng(0)
    noise = pl.col("score").map_batches(lambda s: s + rng.normal(size=len(s)) / 100, pl.Float64)
    with pytest.raises(cw.CrywolfError, match="changed between two queries"):
        cw.threshold(table().lazy().with_columns(noise), precision=0.9)


@pytest.mark.parametrize("scores", [np.linspace(-1, 1, 900, dtype=np.float32), np.full(900, 0.7)])
def test_a_check_with_blank_labels_stays_in_the_engine(lazy, scores, monkeypatch):
    monkeypatch.setattr("crywolf.data.engines.engine.Engine.most_rows", 50)
    labels = [None if at % 100 == 0 else int(at % 7 > 0) for at in range(900)]
    frame = pl.DataFrame({"score": scores, "label": labels})
    options = {"threshold": 0.7, "precision": 0.6}
    expected = cw.check(frame, **options)
    monkeypatch.setattr("crywolf.data.scores.reading.read_labelled", None)
    found = cw.check(lazy(frame), **options)
    assert (found.verdict, found.labels) == ("met", 891)
    assert (found.precision, found.recall) == (expected.precision, expected.recall)
