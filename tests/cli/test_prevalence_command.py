import json

import numpy as np
import polars as pl
import pytest

from benchmarks.prevalence_designs import two_systems

TABLE = two_systems(np.random.default_rng(0), gap=0.2, labels=400)
COMPARE = "prevalence judged.csv labels.csv --random-sample --by system --paired question"


@pytest.fixture(autouse=True)
def _files(tmp_path):
    TABLE.drop("label").write_csv(tmp_path / "judged.csv")
    TABLE.drop("judge").drop_nulls().write_csv(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("goal", "code", "start"),
    [
        ("", 0, "'B' is higher than 'A'"),
        ("--baseline A --most-drop 2%", 0, "Met: the rate of 'B' is at most 2 points under 'A'"),
        ("--at-least 60%", 1, "Not met: the rate of 'A' should be at least 60%"),
        ("--at-most 0.7", 3, "Undecided"),
        ("--at-most 70", 2, ""),
    ],
)
def test_exit_codes(run, goal, code, start):
    found = run(f"{COMPARE} {goal}")
    assert (found.code, found.out[: len(start)]) == (code, start)


def test_json_a_table_a_chart_and_a_report(run, tmp_path):
    found = run(f"{COMPARE} --at-least 40% --json --out each.csv --chart c.svg --report r.html")
    assert json.loads(found.out)["slices"] == pl.read_csv(tmp_path / "each.csv").to_dicts()
    assert "The judge alone" in (tmp_path / "c.svg").read_text()
    assert "B minus A" in (tmp_path / "r.html").read_text()


def test_a_project_is_asked_and_then_gives_the_verdict(run):
    run("init --classes 1,0")
    begun = run("prevalence judged.csv --ask --by system --paired question --at-least 0.3")
    assert (begun.code, "prevalence-audit-1 is running" in begun.out) == (0, True)
    assert run("prevalence").code == 3
    assert "needs --ask" in run("prevalence --budget 50").err
    assert "is for reading a file" in run("prevalence --random-sample").err
