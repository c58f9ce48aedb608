"""Verdicts on counts in coarse bins, for a model whose only good threshold lies inside one."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.validity.misses import assert_rarely_misses

RUNS, CUT, PRECISION = 30, 0.8, 0.8
"""Scores are even from 0 to 1. Every positive scores over the cut, and four in five there are."""


def plain(rng, size=3000):
    scores = rng.random(size)
    return pl.DataFrame({"score": scores, "label": (scores > CUT) & (rng.random(size) < PRECISION)})


def thinned_copies(rng):
    """One negative in three is kept, and each item comes with a copy."""
    frame = plain(rng).with_row_index("group").with_columns(sample_weight=3 - 2 * pl.col("label"))
    frame = frame.filter(pl.col("label") | pl.Series(rng.random(len(frame)) < 1 / 3))
    return pl.concat([frame, frame])


@pytest.fixture(autouse=True)
def coarse(monkeypatch):
    monkeypatch.setattr("crywolf.data.engines.engine.Engine.most_rows", 50)
    monkeypatch.setattr("crywolf.data.engines.bins.MOST_BINS", 120)
    monkeypatch.setattr("crywolf.data.engines.bins.Bins.evened", lambda bins: bins)


def verdicts(sample, **goal):
    rng = np.random.default_rng(0)
    found = [cw.threshold(sample(rng).lazy(), **goal) for _ in range(RUNS)]
    assert all(11 < len(each.counts.thresholds) < 300 for each in found)
    return [each.verdict for each in found]


@pytest.mark.parametrize("sample", [plain, thinned_copies])
def test_a_goal_that_can_just_be_met_is_rarely_refuted(sample, monkeypatch):
    monkeypatch.setattr("crywolf.metrics.threshold._CLOSER_LOOKS", 0)
    assert_rarely_misses(verdicts(sample, precision=PRECISION, recall=0.99).count("not_met"), RUNS)


@pytest.mark.parametrize("sample", [plain, thinned_copies])
def test_a_goal_that_is_just_missed_is_rarely_met_even_on_a_closer_look(sample):
    assert_rarely_misses(verdicts(sample, precision=PRECISION + 1e-6).count("met"), RUNS)
