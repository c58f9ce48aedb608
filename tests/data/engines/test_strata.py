"""A pool with a declared design gives the same answers in every engine, and stays there."""

import polars as pl
import pytest

import crywolf as cw
from tests.metrics.test_pooled import MARKED, pool

TABLE = pool(8_000).with_columns(
    group=pl.format("g{}", pl.col("item") // 2), lang=pl.col("item") % 3
)
COSTS = cw.Costs(volume=1_000, review_cost=1, false_alarm_cost=3, miss_cost=10)


def same(found, expected):
    ours, theirs = found.to_dict(), expected.to_dict()
    for key in (
        "verdict",
        "threshold",
        "upper",
        "lower",
        "labels",
        "missed",
        "precision",
        "recall",
    ):
        assert ours.get(key) == pytest.approx(theirs.get(key))


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (cw.threshold, {"precision": 0.7, "costs": COSTS, **MARKED}),
        (cw.check, {"threshold": 0.4, "recall": 0.5, "columns": {"stratum": "flagged_before"}}),
        (cw.band, {"precision": 0.7, "recall": 0.6, "columns": {"stratum": "lang"}, **MARKED}),
    ],
)
def test_answers_are_those_of_memory_and_unlabelled_rows_stay(lazy, binning, call, options):
    found = call(lazy(TABLE), **options)
    assert 0 < max(binning) < TABLE.height / 4
    same(found, call(TABLE, **options))


def test_so_is_a_ranking(lazy, binning):
    table = TABLE.with_columns(other=pl.col("score") + pl.col("item") % 7 / 20)
    options = {"precision": 0.7, "models": ["score", "other"], **MARKED}
    found = cw.rank(lazy(table), **options)
    assert 0 < max(binning) < TABLE.height / 4
    assert found.models.equals(cw.rank(table, **options).models)


@pytest.mark.parametrize(
    ("call", "cut"), [(cw.slices, {"by": ["lang", "half"]}), (cw.watch, {"over": "lang"})]
)
def test_so_are_slices_and_periods(lazy, binning, call, cut):
    table = TABLE.drop("group").with_columns(half=pl.when(pl.col("item") < 4_000).then(pl.lit("a")))
    options = {"threshold": 0.5, "precision": 0.7, **cut, **MARKED}
    found = call(lazy(table), **options)
    assert 0 < max(binning) < TABLE.height / 4
    assert found.slices.sort("slice").equals(call(table, **options).slices.sort("slice"))
