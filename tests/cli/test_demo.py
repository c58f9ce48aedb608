import json
from random import Random

import pytest

from crywolf.simulate.cvs import TRADES, cv_queue, cv_text


def test_the_demo_is_labelled_and_leads_with_the_study(run, tmp_path):
    demo = run("demo 'my demo'")
    again = run(demo.out.splitlines()[-1].strip().removeprefix("crywolf "))
    assert again.out.startswith("The model can safely take over")
    assert "10,000 past decisions, of which 500 were rated again" in demo.out
    assert demo.out.startswith("Simulated data")
    for name in (
        "history.csv",
        "fresh.csv",
        "items.csv",
        "scores.csv",
        "ratings.csv",
        "README.txt",
        "report.html",
    ):
        assert "simulated" in (tmp_path / "my demo" / name).read_text("utf-8").lower()
    assert run("threshold 'my demo/scores.csv' --positive accept --precision 90%").out.startswith(
        "Goal met"
    )


def test_the_demo_replaces_its_own_files_until_they_are_edited(run, tmp_path):
    first, second = run("demo --json"), run("demo --seed 1 --json")
    assert json.loads(first.out)["safe"] != json.loads(second.out)["safe"]
    edited = tmp_path / "crywolf-demo" / "ratings.csv"
    edited.write_text("mine")
    assert run("demo").code == 2
    assert edited.read_text() == "mine"


@pytest.mark.parametrize("name", ["scores.csv", "report.html"])
def test_the_demo_leaves_other_files_alone(run, tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = run("demo .")
    assert done.code == 2
    assert name in done.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_queue_is_varied_and_repeatable(queue):
    assert queue["items"]["text"].n_unique() > 1980
    assert cv_queue()["items"].equals(queue["items"])


def test_better_evidence_gives_better_cvs():
    titles = tuple(f"{trade.title}." for trade in TRADES)
    proper = [
        sum(cv_text(evidence, Random(n)).startswith(titles) for n in range(200))
        for evidence in (-2, 0, 2)
    ]
    assert proper[0] < 30 < proper[1] < 170 < proper[2]
