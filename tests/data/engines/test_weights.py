"""An engine reads the same design into weights and groups as memory does."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks import designs

CELLS = designs.simulated("smooth")["smooth"]
NAMES = ("Score bands, groups", "Smooth in the score", "Old rule", "Large groups err more")


def drawn(name):
    frame = designs.as_table(
        designs.Sampler(CELLS, designs.DESIGNS[name])(np.random.default_rng(0))
    )
    unscored = pl.int_range(pl.len()) % 97 == 0
    return frame.with_columns(score=pl.when(~unscored).then("score"))


def ends(source):
    point = cw.curve(source, missing="review").at(CELLS.cut)
    return [end for x in (point.precision, point.recall, point.share) for end in (x.low, x.high)]


@pytest.mark.parametrize(
    ("lazy", "name"),
    [*((each, name) for each in ("polars", "duckdb") for name in NAMES), ("spark", NAMES[0])],
    indirect=["lazy"],
)
def test_intervals_are_those_of_memory(lazy, name):
    assert ends(lazy(frame := drawn(name))) == pytest.approx(ends(frame))


@pytest.mark.parametrize("lazy", ["polars", "duckdb"], indirect=True)
@pytest.mark.parametrize("name", NAMES)
def test_so_are_they_where_a_stretch_of_scores_holds_two_strata(lazy, binning, name, monkeypatch):
    monkeypatch.setattr("crywolf.metrics.binned._MOST_STRETCHES", 30)
    frame = pl.concat([drawn(name)] * 8)
    assert ends(lazy(frame)) == pytest.approx(ends(frame))
    assert len(cw.curve(lazy(frame), missing="review").thresholds) < 40
