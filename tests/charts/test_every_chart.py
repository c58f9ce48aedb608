"""Every kind of chart is valid Vega-Lite, has a caption, and fits a phone whatever its names."""

import numpy as np
import pytest

import crywolf as cw
from benchmarks.speed import reports
from crywolf.charts.learn import noise_chart
from crywolf.report import pictures

SMALL = {
    reports.threshold: 500,
    reports.band: 500,
    reports.slices: 3,
    reports.weeks: 3,
    reports.rank: 6,
    reports.raters: 4,
    reports.comparison: 2000,
    reports.extraction: 300,
    reports.search: 300,
    reports.suspects: 3,
    reports.new_classes: 3,
}


def long_names(stem, number):
    return np.array([f"{stem} {n} " + "long 🐺 name " * 15 + "end" for n in range(number)])


def texts(result):
    return " ".join(pictures.drawn(pictures.spec_of(result)).itertext())


@pytest.mark.parametrize("make", SMALL, ids=lambda make: make.__name__)
def test_a_chart_is_valid_explained_and_fits_a_phone(make):
    chart = make(SMALL[make], long_names, np.random.default_rng(0)).chart()
    assert chart.to_dict(validate=True)["description"]
    assert float(pictures.drawn_for_phone(pictures.spec_of(chart), "a").get("width")) <= 380


def test_an_audit_marks_its_threshold_or_says_that_it_has_none():
    labels, scores = reports.scored(5000, np.random.default_rng(0))
    met = reports.worked(cw.Audit(scores, precision=0.8), labels).decision()
    assert "Threshold" in texts(met)
    hopeless = reports.worked(cw.Audit(-scores, precision=0.8, budget=100), labels).decision()
    assert "Threshold" not in texts(hopeless)
    assert "no threshold" in hopeless.chart().description


def test_a_chart_that_leaves_some_out_says_so():
    def names(stem, number):
        return [f"{stem} {n}" for n in range(number)]

    rng = np.random.default_rng(0)
    assert "the worst 40 of 50" in texts(reports.slices(50, names, rng))
    assert "the last 60 periods" in texts(reports.weeks(70, names, rng))


def test_jobs_with_no_label_yet_can_be_drawn():
    scores = np.random.default_rng(0).random((2, 500))
    results = cw.Audit(scores[0], precision=0.8), cw.Comparison(*scores, threshold=0.5)
    assert cw.report_html([job.decision() for job in results]).count("<figure") == 2


def test_confusions_whose_names_start_alike_keep_their_own_bars():
    rows = [{"likely": "x" * 50 + end, "label": "y", "items": 3} for end in "ab"]
    assert len({row["name"] for row in noise_chart(rows).to_dict()["datasets"].popitem()[1]}) == 2
