import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crywolf as cw

samples = st.lists(
    st.tuples(st.booleans(), st.integers(-3, 6).map(lambda n: n / 4), st.integers(1, 4)),
    min_size=1,
    max_size=40,
).filter(lambda rows: any(row[0] for row in rows))


def slow_curve(rows):
    points, area, before = [], 0, 0
    for threshold in sorted({score for _, score, _ in rows}, reverse=True):
        right = sum(w for y, s, w in rows if y and s >= threshold)
        precision = right / sum(w for _, s, w in rows if s >= threshold)
        recall = right / sum(w for y, _, w in rows if y)
        area, before = area + (recall - before) * precision, recall
        points.append((threshold, precision, recall))
    return points, area


def points(curve):
    return np.column_stack([curve.thresholds, curve.precision, curve.recall])


@given(samples)
def test_equals_the_slow_curve_with_weights_and_with_repeated_rows(rows):
    y, s, w = map(np.array, zip(*rows, strict=True))
    expected, area = slow_curve(rows)
    for curve in (cw.curve(y, s, sample_weight=w), cw.curve(np.repeat(y, w), np.repeat(s, w))):
        np.testing.assert_allclose(points(curve), expected)
        assert curve.average_precision == pytest.approx(area)


@given(samples, st.randoms())
def test_row_order_and_label_type_change_nothing(rows, random):
    y, s, _ = zip(*rows, strict=True)
    random.shuffle(rows)
    names = ["spam" if row[0] else "ok" for row in rows]
    shuffled = cw.curve(names, [row[1] for row in rows], positive="spam")
    assert cw.curve(y, s).band().equals(shuffled.band())


def test_arrays_are_in_step():
    curve = cw.curve([1, 0, 1], [0.9, 0.6, 0.3])
    np.testing.assert_allclose(points(curve), [(0.9, 1, 0.5), (0.6, 0.5, 0.5), (0.3, 2 / 3, 1)])


@pytest.mark.parametrize("place", range(4))
def test_tied_scores_are_one_point(place):
    curve = cw.curve(np.arange(4) == place, [0.5] * 4)
    assert points(curve).tolist() == [[0.5, 0.25, 1]]
    assert curve.average_precision == 0.25


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("threshold", [0.5, 0.7])
def test_a_score_equal_to_the_threshold_is_acted_on(dtype, threshold):
    scores = np.array([0.8, threshold, 0.2], dtype=dtype)
    curve = cw.curve([1, 1, 0], scores)
    assert curve.at(threshold).recall.value == curve.recall[1] == 1
    exported = json.loads(json.dumps(curve.to_dict()))["thresholds"][1]
    assert (scores >= exported).sum() == (scores.astype(float) >= exported).sum() == 2
    slider = curve.outcomes()
    assert ((scores >= slider.thresholds[1]).sum(), slider.misses[1]) == (2, 0)


def test_a_threshold_above_every_score_has_no_precision():
    point = cw.curve([1, 0], [0.9, 0.1]).at(2)
    assert (point.precision.value, point.recall.value, point.share.value) == (None, 0, 0)


def test_no_positives_leaves_recall_undefined():
    curve = cw.curve([0, 0, 0], [0.1, 0.2, 0.3])
    assert (curve.recall, curve.average_precision) == (None, None)
    assert "no positive items" in curve.reason
    assert curve.at(0.2).recall.reason == curve.reason
    assert "undefined" in str(curve)
    assert curve.chart().to_dict()


def test_text_labels_need_positive():
    with pytest.raises(cw.CrywolfError, match=r"(?s)'abuse'.*'ok'.*positive"):
        cw.curve(["abuse", "abuse", "ok"], [0.9, 0.5, 0.1])


def test_a_third_label_is_named():
    with pytest.raises(cw.CrywolfError, match="-1"):
        cw.curve([1, 0, -1], [0.9, 0.5, 0.1])


def test_missing_scores_are_an_error_or_dropped_or_left_for_people():
    y, s = [1, 1, 0], [0.9, np.nan, 0.1]
    with pytest.raises(cw.CrywolfError, match="missing"):
        cw.curve(y, s)
    dropped, reviewed = cw.curve(y, s, missing="drop"), cw.curve(y, s, missing="review")
    assert (dropped.recall[-1], sum(dropped.inputs[0].left_out.values())) == (1, 1)
    assert (reviewed.recall[-1], sum(reviewed.inputs[0].remarks.values())) == (0.5, 1)
    assert reviewed.thresholds.tolist() == [0.9, 0.1]


def test_thinned_negatives():
    y, s = [1] * 10 + [0] * 100, [1] * 8 + [0] * 2 + [1] * 2 + [0] * 98
    point = cw.curve(y, s, sample_weight=[1] * 10 + [100] * 100).at(1)
    assert (point.precision.value, point.recall.value) == pytest.approx((8 / 208, 0.8))
    assert point.recall.low == pytest.approx(0.444, abs=0.001)  # 8 of 10, whatever negatives weigh.


def test_a_useless_model_is_called_so():
    curve = cw.curve([1] * 3 + [0] * 97, [0] * 100)
    prevalence = curve.prevalence
    assert (prevalence.value, prevalence.low, prevalence.high) == pytest.approx(
        (0.03, 0.006, 0.085), abs=0.0005
    )
    assert "no information" in curve.sentences()[0]


def test_reversed_scores_are_called_so_and_good_ones_are_not():
    rng = np.random.default_rng(0)
    y = rng.random(200) < 0.3
    scores = rng.normal(2 * y)
    assert "wrong way round" in cw.curve(y, -scores).sentences()[0]
    assert "wrong way round" in str(cw.threshold(y, -scores, precision=0.9))
    assert "wrong way round" not in str(cw.curve(y, scores))


def test_tables_of_every_kind_give_the_same_curve(tmp_path):
    table = {"Label": [1, 0, 1], "Score": [0.9, 0.6, 0.3]}
    pl.DataFrame(table).write_csv(tmp_path / "scores.csv")
    for source in (pl.DataFrame(table), pd.DataFrame(table), tmp_path / "scores.csv"):
        assert cw.curve(source).precision.tolist() == [1, 0.5, 2 / 3]


def test_a_long_curve_is_thinned_for_drawing_only():
    rng = np.random.default_rng(0)
    curve = cw.curve(rng.random(5000) < 0.1, rng.random(5000))
    assert len(curve.band()) < 500 < len(curve.band(every_threshold=True)) == 5000


def test_arrays_need_no_heavy_import():
    code = "import crywolf, sys; crywolf.threshold([1, 0], [2, 1], recall=.5); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"altair", "polars", "scipy.stats"} & set(loaded)


def test_a_point_accounts_for_its_rows():
    point = cw.curve({"label": [1, 0, 1], "score": [0.9, 0.2, None]}, missing="drop").at(0.5)
    assert point.to_dict()["inputs"][0]["left_out"] == {"with no score": 1}
    assert "used 2 of 3 rows" in str(point)
