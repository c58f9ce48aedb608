import ast
import re
from dataclasses import fields
from pathlib import Path

import pytest

import crywolf as cw
from crywolf.errors import option
from crywolf.jobs.design import Flag
from crywolf.project.runner import KINDS as STORED
from crywolf.project.runner import work_type
from crywolf.web.forms import KINDS, Forms
from crywolf.web.overview import overview
from crywolf.web.wording import worded
from tests.web.leading import SHELL, STARTS, label_all, stocked

COMMAND = re.compile(r"crywolf (add|audit|study|resume|settings|split|invite|stop|status)| --[a-z]")


def as_opened(form):
    """What the page sends if nothing is typed."""
    shown = form.shown()
    every = [*shown["main"], *shown["more"]]
    first = {each["name"]: each["choices"][0] for each in every if each["kind"] == "choice"}
    return {each["name"]: each["value"] or first.get(each["name"], "") for each in every}


def test_every_design_with_flags_has_a_form_and_a_test():
    designs = {
        work_type(kind).design_type
        for kind in STORED
        if kind not in ("second look", "hidden check")
    }
    assert designs == {kind.design for kind in KINDS.values()}
    assert STARTS.keys() == KINDS.keys()


@pytest.mark.parametrize("name", KINDS)
def test_a_form_has_every_flag_and_refuses_bad_input_in_its_own_words(name, tmp_path):
    holds, _, typed = STARTS[name]
    with stocked(holds, tmp_path) as project:
        form = Forms(project, {}).named(name)
        good, flags = as_opened(form) | typed, fields(KINDS[name].design)
        assert {each.name for each in flags if Flag in each.metadata} <= good.keys()
        numbers = [each.name for each in form.fields if each.takes in ("N", "SHARE")]
        for field, bad in ((field, bad) for field in numbers for bad in ("many", "-1", "nan")):
            form.estimate(good | {field: bad})
            with pytest.raises(cw.CrywolfError) as error:
                form.submit(good | {field: bad})
            assert worded(error.value.problem)
            assert not SHELL.search(worded(str(error.value)))
        assert not project.jobs()
        form.submit(good)
        assert f"Up to {project.status().jobs[0].planned} labels" in form.estimate(good)
        again = Forms(project, {"job": project.jobs()[0].name}).named("restart")
        assert "already" in again.submit(as_opened(again))


def test_the_cost_goes_by_the_raters_own_pace_once_it_is_known(tmp_path):
    with stocked("scores", tmp_path) as project:
        typed = {"budget": "100", "overlap": "3"}
        cost = lambda: Forms(project, {}).named("audit").estimate(typed)  # noqa: E731
        assert (
            "300 labels: about 1.7 hours of raters' time, at 20 seconds each (a guess)." in cost()
        )
        project.audit(model="old", threshold=0.5)
        for card in project.claim("ann", 10):
            project.answer("ann", card.task, "ok", seconds=4)
        assert "about 20 minutes of raters' time, at 4 seconds each (their pace" in cost()


def test_a_project_of_rules_runs_each_rule_and_gives_one_policy(tmp_path):
    with stocked("rules", tmp_path) as project:
        for rule in ("spam", "hate"):
            form = Forms(project, {"rule": rule, "precision": "60%"}).named("audit")
            form.submit(as_opened(form) | {"budget": "60"})
        label_all(project)
        shown = overview(project)
        assert [job["about"] for job in shown["jobs"]] == ["spam", "hate"]
        assert shown["controls"][-1] == {
            "words": "Download the policy for all rules",
            "own": "policy",
        }


def test_an_audit_of_all_rules_shows_each_rules_threshold(tmp_path):
    with stocked("rules", tmp_path) as project:
        project.audit(precision=0.6, budget=60)
        label_all(project)
        (job,), policy = overview(project)["jobs"], project.policy()
        shown = {row["name"]: row["text"] for row in job["estimates"]["rows"]}
        assert shown["spam:"] == f"met, at {policy.parts['spam'].act_at}"
        assert job["controls"][0]["own"] == "policy"


def test_settings_that_are_not_changed_stay_as_they_were(tmp_path):
    with cw.Project.create(tmp_path / "crywolf.db", guidelines="Old.") as project:
        project.add_items({"item": ["a", "b"], "text": ["one", "two"]})
        project.add_ratings({"item": ["a", "b"], "rater": ["ann"] * 2, "label": ["a, b", "ok"]})
        before, form = project.settings, Forms(project, {}).named("settings")
        form.submit(as_opened(form))
        assert project.settings == before
        form.submit(as_opened(form) | {"positive": "a, b"})
        Forms(project, {}).named("guidelines").submit({"question": "Is it\ud800?"})
        now = project.settings
        assert (now.positive, now.question, now.guidelines) == (("a, b",), "Is it\ufffd?", "")


def test_no_command_or_flag_in_the_librarys_words_reaches_the_page():
    source, seen = Path(cw.__file__).parent, 0
    for file in (
        f
        for part in ("project", "jobs", "metrics", "raters")
        for f in (source / part).rglob("*.py")
    ):
        nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
        docs = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if (
                isinstance(node, ast.Constant)
                and isinstance(node.value, str)
                and id(node) not in docs
            ):
                seen += " crywolf audit" in node.value
                assert not COMMAND.search(worded(node.value)), node.value
    assert seen
    assert worded(f"Add {option('dismiss', True)}.") == "Add “Close clear negatives”."
