# ruff: noqa: F401, F811 (fixtures are imported)
import time

import pytest
from playwright.sync_api import expect

from tests.browser.rating import project_for, sit
from tests.project.test_rules import RULES, TABLE, TRUTH
from tests.web.serving import stack, url

_CARD = """() => document.querySelector("#task").hidden
    ? document.querySelector("#empty-title").textContent === "All done" && "All done"
    : document.querySelector("#text").textContent"""


@pytest.fixture
def project(stack, tmp_path):
    made = stack.enter_context(project_for("rules", tmp_path, RULES))
    made.add_items(TABLE.select("item", "text"))
    made.add_scores(TABLE.select("item", "^score_.*$"))
    return made


def test_two_raters_finish_an_audit_of_three_rules_by_keyboard(project, sit):
    project.audit(precision=0.5, budget=80)
    seen, end = {sit(name): [] for name in ("ann", "bob")}, time.monotonic() + 120
    while (cards := [page.evaluate(_CARD) for page in seen]) != ["All done"] * 2:
        assert time.monotonic() < end, cards
        for (page, own), text in zip(seen.items(), cards, strict=True):
            if text and text != "All done" and (item := text.split()[0]) not in own:
                own.append(item)
                digits = [str(RULES.index(rule) + 1) for rule in TRUTH[item]]
                for key in [*digits, "Enter"] if digits else ["0"]:
                    page.keyboard.press(key)
    first, second = seen.values()
    assert min(len(first), len(second)) > 10
    assert len({*first, *second}) == len(first + second) == project.rules().items
    with project._runner.opened(None) as audit:
        labels = audit.job.labels()
    assert all(labels[i] == {rule: rule in TRUTH[i] for rule in RULES} for i in first + second)
    assert project.rules().verdict == "met"
    lead = sit()
    expect(lead.frame_locator("iframe").locator(".lead").first).to_contain_text("all 3 rules")
