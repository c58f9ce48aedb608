import json

import polars as pl
import pytest

import crywolf as cw
from tests.metrics.rule_tables import picks, wide


@pytest.fixture(autouse=True)
def tables(tmp_path):
    new = wide(5000, seed=1).with_columns(week=pl.int_range(5000) % 2)
    fallen = new.with_columns(pl.col("score_hate").shuffle(0))
    for name, table in {
        "old": wide(1000),
        "new": new,
        "fallen": fallen,
        "picks": picks(900),
    }.items():
        table.write_csv(tmp_path / f"{name}.csv")


def test_from_a_table_to_a_policy_and_next_weeks_check(run):
    made = run(
        "rules old.csv --precision 80% --precision hate=0.85 --policy p.json --out r.csv --json"
    )
    assert json.loads(made.out) == cw.rules("old.csv", precision={"*": 0.8, "hate": 0.85}).to_dict()
    assert pl.read_csv("r.csv")["rule"].to_list() == ["hate", "self_harm", "spam"]
    assert "Rules that fired" in run("apply p.json new.csv --out routes.csv").out
    assert pl.read_csv("routes.csv").columns == ["item", "route", "fired", "to_review"]
    assert run("check new.csv --policy p.json").code == 0
    for more in ("", "--over week"):
        fell = run(f"check fallen.csv --policy p.json --out c.csv {more}")
        assert fell.code == 1
        assert fell.out.startswith("Goal not met: 'hate' fell short")
        assert pl.read_csv("c.csv")["verdict"][0] == "not_met"


def test_accept(run):
    made = run("accept picks.csv --accuracy 80% --per-class --policy p.json --out c.csv --json")
    assert json.loads(made.out) == cw.accept("picks.csv", accuracy=0.8, per_class=True).to_dict()
    assert len(pl.read_csv("c.csv")) == 4
    run("apply p.json picks.csv --out routes.csv")
    assert "billing" in pl.read_csv("routes.csv")["accepted"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rules old.csv", "There is no goal"),
        ("rules old.csv --precision hate", "--precision needs a number, not 'hate'"),
        ("rules old.csv --precision 80% --precision 90%", "gives every rule two floors"),
        ("rules old.csv --precision 99.9% --policy p.json", "there is no policy"),
        ("check new.csv --policy old.csv", "not valid JSON"),
        ("check new.csv --policy p.json --by language", "the policy's own slices"),
        ("threshold old.csv --precision 90%", "Use `crywolf rules`"),
    ],
)
def test_errors(run, line, message):
    found = run(line)
    assert found.code == 2
    assert message in " ".join(found.err.split())


def test_an_unmet_goal_says_how_to_see_the_figures(run):
    assert "without --policy" in run("rules old.csv --precision 99.9% --policy p.json").err


def test_a_rule_with_no_threshold_in_any_slice_is_said_briefly(run):
    run("rules new.csv --precision 80% --precision hate=99.99% --each week --policy p.json")
    assert "For 'hate': review all." in " ".join(run("apply p.json new.csv").out.split())
