# ruff: noqa: F401, F811 (fixtures are imported)
import pytest
from playwright.sync_api import expect

from tests.browser.rating import RULES, deal, press, project_for, saved, shown, sit
from tests.web.serving import history, messages, stack, url


@pytest.fixture
def project(stack, tmp_path):
    made = stack.enter_context(project_for("rules", tmp_path))
    deal(made, "rules", messages(6))
    return made


def given(project, page):
    saved(page)
    return [answer.rules for answer in reversed(project.recent("ann"))]


def test_digits_tick_enter_submits_and_none_is_an_answer(project, sit):
    page = sit("ann")
    press(page, "3 2 1 2")
    expect(page.get_by_role("checkbox", checked=True)).to_have_text(["1spam", "3fraud"])
    assert history(project) == []
    press(page, "Enter 0 Tab Tab Space Enter")
    assert given(project, page) == [("spam", "fraud"), (), ("hate",)]
    page.reload()
    expect(page.locator("#recent b")).to_have_text(["hate", "None of these", "spam, fraud"])


def test_a_stray_or_doubled_press_answers_no_card_unread(project, sit):
    page = sit("ann")
    press(page, "Enter 1 Enter Enter 2 2 Enter")
    expect(page.locator("#flagged")).to_contain_text("Tick a rule first")
    page.dblclick("#none")
    page.focus("#none")
    press(page, "Enter Enter 3")
    page.dblclick("#submit")
    assert given(project, page) == [("spam",), (), (), ("fraud",)]


@pytest.mark.parametrize("touch", [False, True])
def test_rules_are_ticked_by_mouse_and_by_touch(project, sit, touch):
    page = sit("ann", width=360, has_touch=touch, is_mobile=touch)
    for name in ("hate", "spam", "fraud", "spam", "Submit", "None of these"):
        button = page.locator("#answering button", has_text=name)
        (button.tap if touch else button.click)()
        page.wait_for_timeout(350 * touch)  # Faster taps on one spot count as one.
    assert given(project, page) == [("hate", "fraud"), ()]


def test_many_rules_have_letters_and_a_search_and_new_ones_were_not_asked_before(project, sit):
    page = sit("ann")
    press(page, "1 Enter")
    saved(page)
    project.configure(rules=[*RULES, *(f"rule {number}" for number in range(4, 51))])
    expect(page.get_by_role("checkbox")).to_have_count(50)
    press(page, "9 a /")
    page.keyboard.type("le 47")
    press(page, "Enter Enter r ArrowDown Enter 0 u Escape")
    assert given(project, page) == [("rule 9", "rule 10", "rule 47"), ("spam",)]
    assert [len(answer.asked) for answer in project.recent("ann")] == [3, 50]
