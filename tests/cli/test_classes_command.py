import json
from pathlib import Path

import polars as pl
import pytest

import crywolf as cw
from tests.learn.classes.blobs import blobs, named


@pytest.fixture(autouse=True)
def trees(run):
    points, truth = blobs([(0, 0), (8, 0), (0, 8), (0, 8)], size=60, width=2)
    labels = named(truth, ["fir", "fir", "=oak", "<b>elm"]).tolist()
    table = {"item": [f"t{n}" for n in range(240)], "label": labels}
    pl.DataFrame(table | {"height": points[:, 0], "age": points[:, 1]}).write_csv("items.csv")
    Path("m.csv").write_text(",fir,=oak,<b>elm\nfir,-1,,\n=oak,,,1\n")


NEW = ["<b>elm + =oak", "fir (high height)", "fir (low height)"]


def test_every_output(run):
    done = run("classes items.csv --matrix m.csv --out o.csv --mapping map.csv --report r.html")
    assert done.code == 0
    assert "All 2 constraints held." in done.out
    assert pl.read_csv("o.csv").row(0)[:3] == ("t0", "fir (low height)", "fir")
    assert pl.read_csv("map.csv")["old_label"].to_list() == ["<b>elm", "'=oak", "fir", "fir"]
    report = Path("r.html").read_text("utf-8")
    assert "From old classes (left)" in report
    assert "<b>elm" not in report


@pytest.mark.parametrize("name", ["again.csv", "again.xlsx"])
def test_a_saved_matrix_reads_back_blank_or_filled(run, name):
    for matrix in ("", "--matrix m.csv"):
        first = json.loads(run(f"classes items.csv {matrix} --save-matrix {name} --json").out)
        second = json.loads(run(f"classes items.csv --matrix {name} --json").out)
        assert first["constraints"] == second["constraints"]
    assert sorted(second["classes"]) == NEW


def test_a_project_gives_the_same_classes(run):
    table = pl.read_csv("items.csv")
    with cw.Project.create("crywolf.db") as project:
        project.add_items(table.drop("label"))
        project.add_ratings(table.select("item", "label", rater=pl.lit("r1")).head(230))
    found = json.loads(run("classes --matrix m.csv --json --page p.html").out)
    assert sorted(found["classes"]) == NEW
    assert len(found["labels"]) == 240
    assert Path("p.html").stat().st_size


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--page m.csv", "End its name with .html"),
        ("--page p.html --report p.html", "another output"),
        ("--page p.html --matrix m.csv --save-matrix m.csv", "overwrite an input"),
        ("--page p.html --matrix m.csv --n-classes 1", "keep 2 classes apart"),
        ("--seed -1", "whole number"),
    ],
)
def test_a_refusal_writes_nothing(run, options, said):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(f"classes items.csv {options}")
    assert (done.code, said in " ".join(done.err.split())) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
