"""Every kind of result and job, as a notebook shows it and as pandas holds it."""

import re
import subprocess
import sys
from base64 import b64decode
from html import escape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crywolf as cw
from tests.jobs import cases as jobs
from tests.report.cases import CASES

_FIGURE = re.compile(r"[-+]?[\d,.]+(e-?\d+)?%?( \(.* to .*\)| of \d+| points)?")
_rng = np.random.default_rng(0)
LABELS = _rng.random(300) < 0.4
SCORES = _rng.normal(3.0 * LABELS)
POLICY = cw.threshold(LABELS, SCORES, precision=0.7).policy()


def picture(html):
    return b64decode(re.search(r'<img [^>]*src="data:image/[^;]+;base64,([^"]+)"', html)[1])


@pytest.mark.parametrize("name", CASES)
def test_a_result_shows_its_chart_under_its_answer(name):
    result = CASES[name]()
    html = result._repr_html_()
    assert html.count("<img") == hasattr(result, "chart")
    assert not re.search("<script|https?:", html)
    assert len(html) < 100_000
    if hasattr(result, "chart"):
        assert html.index(escape(result.sentences()[0])) < html.index("<img")
        assert len(ElementTree.fromstring(picture(html)).findall(".//{*}path")) > 3


@pytest.mark.parametrize("name", CASES)
def test_a_results_tables_hold_the_numbers_that_it_prints(name):
    result = CASES[name]()
    for each in (None, "estimates", *result._frames()):
        assert result.to_pandas(each).shape == result.to_polars(each).shape
    for place, table in enumerate(result.tables()):
        frame = result.to_polars(place)
        assert frame.height == len(table.rows)
        for column in frame.select(pl.col(pl.String)):
            is_name = re.match("item$|rater$|label|period|such_as|judge_for", column.name)
            assert is_name or not any(map(_FIGURE.fullmatch, column.drop_nulls())), column
        for row, printed in zip(frame.iter_rows(), table.rows, strict=True):
            numbers = np.array([each for each in row if isinstance(each, int | float)])
            for cell in filter(_FIGURE.fullmatch, printed):
                for share in re.findall(r"[\d.]+(?=%)", cell):
                    assert np.abs(numbers * 100 - float(share)).min() <= 0.5, cell


@pytest.mark.parametrize("kind", jobs.KINDS)
def test_a_job_shows_its_progress_and_looking_changes_nothing(kind):
    case = jobs.CASES[kind]
    job = case.start(known=None)
    assert "<img" not in job._repr_html_()
    assert job.to_pandas().empty
    asked = case.step(job)
    saved = job.to_dict()
    assert escape(job.result().sentences()[0]) in job._repr_html_()
    states = job.to_pandas(asked).set_index("item")["state"]
    assert states.index.tolist() == asked
    assert states.index[states == "pending"].tolist() == job.pending.tolist()
    assert job.to_dict() == saved


def test_users_text_stays_text_in_the_cell_and_in_its_chart():
    name = '"><script>$x$\x1b'
    table = {"label": LABELS, "score": SCORES, "kind": [name, "b"] * 150}
    html = cw.slices(table, by="kind", threshold=1.5, precision=0.5)._repr_html_()
    assert not re.search("<script|\x1b", html)
    assert '"><script>$x$' in "".join(ElementTree.fromstring(picture(html)).itertext())


def test_an_estimate_is_three_columns_with_every_digit():
    decision = CASES["threshold_met"]()
    precision = decision.precision
    for table, row in ((None, "Precision"), ("estimates", "precision")):
        found = decision.to_pandas(table).set_index("measure").loc[row, ["value", "low", "high"]]
        assert found.tolist() == [precision.value, precision.low, precision.high]
    with pytest.raises(cw.CrywolfError, match="'At the threshold'"):
        decision.to_pandas("misspelt")


def test_an_undefined_estimate_is_no_number():
    undefined = cw.Estimate.undefined("nothing was flagged")
    assert f"{undefined:.1%}" == "undefined"
    for use in (float, round, lambda each: np.array([each], dtype=float)):
        with pytest.raises(ValueError, match=r"nothing was flagged|sequence"):
            use(undefined)
    with pytest.raises(TypeError):
        assert undefined < 0.9


_SHUFFLED = _rng.permutation(300)
IDS = {
    "whole numbers": pd.Index(_SHUFFLED * 3),
    "beyond a float's digits": pd.Index(_SHUFFLED.astype(np.uint64) + np.uint64(2**63)),
    "text of digits": pd.Index(_SHUFFLED.astype(str)),
    "times": pd.date_range("2026", periods=300, freq="h", tz="Europe/Paris"),
}
ITEMISED = {
    "apply": lambda frame: POLICY.apply(frame.drop(columns="label")),
    "consensus": lambda frame: cw.consensus(
        frame.drop(columns="score").assign(again=LABELS), raters=["label", "again"]
    ),
    "split": cw.split,
    "suspects": lambda frame: cw.suspects(frame.assign(score=1 / (1 + np.exp(-SCORES)))),
    "audit": lambda frame: (job := cw.Audit(frame, threshold=1.5), job.ask(20))[0],
}


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("function", ITEMISED)
def test_ids_join_back_from_an_index_or_a_column(function, ids):
    frame = pd.DataFrame({"score": SCORES, "label": LABELS}, index=IDS[ids])
    for given in (frame, frame.reset_index(names="id")):
        found = ITEMISED[function](given).to_pandas()
        assert found["item"].dtype == frame.index.dtype
        joined = frame.loc[found["item"]]
        for name in {"score", "label"} & {*found.dropna(axis=1)}:
            assert joined[name].tolist() == found[name].tolist()


def test_a_series_gives_its_index_back():
    found = POLICY.apply(pd.Series(SCORES, index=IDS["times"])).to_pandas()
    assert pd.Index(found["item"]).equals(IDS["times"])


def test_positions_are_not_passed_off_as_an_index():
    frame = pd.DataFrame({"score": SCORES})
    assert POLICY.apply(frame).to_pandas()["item"].tolist() == frame.index.tolist()
    assert [*POLICY.apply(pd.concat([frame, frame])).to_pandas()] == ["position", "score", "route"]


def test_a_files_ids_are_numbers_only_if_all_are_written_so(tmp_path):
    for first, expected in (("7", [7, 8]), ("007", ["007", "8"])):
        (tmp_path / "a.csv").write_text(f"item,score\n{first},0.5\n8,3\n")
        assert POLICY.apply(tmp_path / "a.csv").to_pandas()["item"].tolist() == expected


def test_pandas_needs_no_pyarrow():
    code = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd, crywolf as cw
ratings = pd.DataFrame({"ann": list("aab"), "bob": list("abb")}, index=[5, 7, 9])
print(cw.consensus(ratings).to_pandas()["item"].tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[5, 7, 9]\n"
