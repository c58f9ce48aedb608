"""Short runs of benchmarks/raters_coverage.py."""

from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest

from benchmarks.raters_coverage import MEASURES, TEAMS, intervals, misses
from crywolf.raters.agreement import agreement
from crywolf.raters.study import study_result
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses


@pytest.mark.parametrize("team", TEAMS)
def test_every_interval_holds_and_none_collapses(team):
    missed, made, narrowest = misses(team, 25, population=30_000)
    for measure in made:
        assert_rarely_misses(missed[measure], made[measure])
    assert narrowest > 0.002


@pytest.mark.parametrize("team", TEAMS)
def test_coefficients_hold_over_many_runs(team):
    (draw, items), rng, runs = TEAMS[team], np.random.default_rng(1), 200
    truth = agreement(draw(100_000, rng))
    samples = [agreement(draw(items, rng)) for _ in range(runs)]
    for name in ("alpha_ordinal", "cohen_kappa", "ac1"):
        found = [e for sample in samples if (e := getattr(sample, name)).value is not None]
        value = getattr(truth, name).value
        assert_rarely_misses(sum(not e.low <= value <= e.high for e in found), len(found))


@cache
def large_studies(risk):
    """Misses of each measure's first interval, in studies so large that little is to spare."""
    draw, rng, tally = TEAMS["Repeats, 40 items"][0], np.random.default_rng(0), Counter()
    truth = intervals(draw(100_000, np.random.default_rng(1)))
    firsts = {name: (name, what) for name, what in sorted(truth, reverse=True)}
    for _ in range(100):
        found = intervals(draw(2000, rng), 1 - risk)
        for name, key in firsts.items():
            tally[name] += not found[key][1] <= truth[key][0] <= found[key][2]
    return tally


@pytest.mark.parametrize("measure", [name for names in MEASURES.values() for name in names])
def test_each_interval_keeps_its_risk(measure):
    assert_keeps_its_risk(lambda risk: large_studies(risk)[measure], 100, risk=0.24)


def test_a_studys_marks_hold_for_each_of_many_raters():
    rows, rng = np.arange(800 * 400), np.random.default_rng(0)
    originals = pl.DataFrame({"item": rows, "rater": rows % 800, "label": 1}).cast(pl.String)
    blind = originals.with_columns(label=pl.Series(rng.random(len(rows)) < 0.7).cast(int).cast(str))
    found = study_result(
        originals, blind, originals["item", "label"].clear(), disputed=0, settled=0
    )
    marks = [each.self_consistency for each in found.raters]
    assert_rarely_misses(sum(not mark.low <= 0.7 <= mark.high for mark in marks), len(marks))
