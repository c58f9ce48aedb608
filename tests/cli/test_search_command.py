import json

import polars as pl
import pytest

from tests.jobs.search.pools import messages


@pytest.fixture
def table(tmp_path):
    texts, labels = messages(200, 40)
    made = pl.DataFrame({"text": texts, "label": ["spam" if each else "ok" for each in labels]})
    made.with_row_index("item").write_csv(tmp_path / "pool.csv")
    return made


def test_a_replay_compares_every_strategy(run, table, tmp_path):
    done = run(
        "search pool.csv --simulate --positive spam --runs 1 --json --out c.csv --report r.html"
    )
    rows = {row["strategy"]: row for row in json.loads(done.out)["strategies"]}
    assert list(rows) == ["mix", "top", "uncertainty", "random"]
    assert rows["mix"]["read_to_target"] < 0.4 < rows["random"]["read_to_target"]
    curve = pl.read_csv(tmp_path / "c.csv").filter(strategy="mix")
    assert curve.select("recall", "accuracy")[[0, -1]].rows() == [(0, 0.8), (1, 1)]
    assert "Recall and accuracy against effort" in (tmp_path / "r.html").read_text()


def test_a_replay_that_falls_short_says_so(run, table):
    done = run("search pool.csv --simulate --positive spam --budget 10 --strategy top")
    assert "No strategy found 95%" in done.out
    assert "never" in done.out


def test_a_project_starts_one_search_and_then_shows_it(run, table, tmp_path):
    run("init --classes spam,ok --positive spam")
    run("add items pool.csv")
    assert "search-1 has begun" in run("search --keyword refund --recall 90%").err
    shown = run("search --json --out finds.csv --chart c.svg")
    assert (json.loads(shown.out)["target"], json.loads(shown.out)["pending"]) == (0.9, 20)
    assert "still running" in run("search --keyword money").err
    assert len(json.loads(run("status --json").out)["jobs"]) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pool.csv", "--simulate"),
        ("--simulate", "needs a file"),
        ("pool.csv --simulate", "--positive"),
        ("pool.csv --simulate --positive spam --overlap 2", "--overlap is for a project"),
        ("gaps.csv --simulate --positive spam", "no label: '1'"),
        ("--runs 2", "--runs is for --simulate"),
    ],
)
def test_mistakes_are_named(run, table, tmp_path, line, message):
    (tmp_path / "gaps.csv").write_text("text,label\nred car,spam\nred bus,\nold car,ok\n")
    done = run(f"search {line}")
    assert done.code == 2
    assert message in done.err
