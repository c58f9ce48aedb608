"""The commands for one audit or study of all rules."""

import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main
from tests.project.test_rules import RULES, TABLE


def run(command):
    try:
        return main(command.split()) or 0
    except SystemExit as stop:
        return stop.code


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with cw.Project.create(rules=RULES) as made:
        made.add_scores(TABLE.select("item", "^score_.*$"))
        yield made


def test_floors_by_rule_start_one_audit_and_with_a_rule_its_own(project):
    assert run("audit --precision 90% --precision hate=95% --together") == 0
    assert run("audit --precision 90% --precision hate=95% --rule hate") == 0
    assert run("audit --precision 90% --rate-again 25%") == 2
    every, one = (job.plan.design for job in project.jobs())
    assert (every.precision, every.together) == ({"*": 0.9, "hate": 0.95}, True)
    assert one.precision == 0.95


def test_one_study_serves_all_rules(project):
    project.add_ratings(TABLE.select("item", "rater", **{rule: f"past_{rule}" for rule in RULES}))
    assert run("study --budget 20 --together") == 0
    assert project.jobs()[0].plan.rules == RULES


def test_a_policy_is_checked_on_the_project(project, capsys):
    labels = TABLE.select("item", **{f"label_{rule}": rule for rule in RULES})
    scores = TABLE.select("^score_.*$")
    cw.rules(labels.hstack(scores), precision=0.7).policy().save("policy.json")
    project.add_ratings(labels.with_columns(~pl.col("label_hate")), random_sample=True)
    assert run("check --policy policy.json") == 1
    assert "'hate' fell short" in capsys.readouterr().out
