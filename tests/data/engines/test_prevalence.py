import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.prevalence_designs import two_systems

TABLE = two_systems(np.random.default_rng(0), favour=0.2, alike=0.9, questions=4000).select(
    "question",
    "system",
    "label",
    judge_a=pl.when(pl.col("question") % 97 > 0).then(pl.col("judge").cast(pl.Boolean).cast(str)),
    judge_b=pl.col("judge") + pl.col("question") % 7 / 10,
    sample_weight=1 + pl.col("question") % 2,
)
OPTIONS = {"by": "system", "paired": "question", "threshold": 0.9, "random_sample": True}


def figures(found):
    frames = found.slices, found.differences, found.judges
    return np.concatenate(
        [each.select(pl.selectors.numeric()).to_numpy().ravel() for each in frames]
    )


def test_an_engine_gives_the_figures_of_memory(lazy):
    items, labels = (
        TABLE.drop("label"),
        TABLE.drop_nulls("label").select("question", "system", "label"),
    )
    found = cw.prevalence(lazy(items), labels=labels, **OPTIONS)
    assert figures(found) == pytest.approx(figures(cw.prevalence(TABLE, **OPTIONS)))


def test_a_large_pool_stays_in_its_engine(lazy, binning, monkeypatch):
    table = TABLE.drop("judge_a")
    exact = cw.prevalence(table, **OPTIONS)
    monkeypatch.setattr("crywolf.metrics.prevalence.pool._ROWS_FOR_GROUPS", 1000)
    monkeypatch.setattr("crywolf.metrics.prevalence.pool._FEWEST_GROUPS", 100)
    binning.clear()
    assert figures(cw.prevalence(lazy(table), **OPTIONS)) == pytest.approx(
        figures(exact), abs=0.004
    )
    assert max(binning) < 1600
