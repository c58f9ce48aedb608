# ruff: noqa: F401, F811 (fixtures are imported)
"""On every kind of card: whose a key is, what U takes back, and what outlasts a reload."""

import pytest
from playwright.sync_api import expect

from tests.browser.rating import KINDS, deal, fits, press, project_for, saved, shown, sit
from tests.web.serving import history, messages, stack, url

FIRST = {"class": "1", "rules": "1 Enter", "spans": "n Delete Enter"}
SECOND = {"class": "2", "rules": "2 Enter", "spans": "Control+End Shift+ArrowLeft m Enter"}
"""Keys that answer a card, and keys that answer it in another way."""


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def project(kind, stack, tmp_path):
    return stack.enter_context(project_for(kind, tmp_path))


def live(project, page):
    """The answers that count, by their card's text, once nothing is on its way."""
    expect(page.locator("#saving")).not_to_contain_text("Saving")
    return {each.card.text: each for each in project.recent("ann")}


def test_after_a_click_space_and_page_down_scroll_and_press_nothing(project, kind, sit):
    deal(project, kind, [f"{text}\n" + "a line\n" * 300 for text in messages(4)])
    page = sit("ann")
    answer = {"class": "#classes button >> nth=0", "rules": "#none", "spans": "#skip"}[kind]
    for button in (answer, "#skip", "#undo", *["#classes button >> nth=1"] * (kind == "rules")):
        page.click(button)
        text = shown(page)
        for key in ("PageDown", "Space"):
            page.evaluate("card.scrollTop = 0")
            press(page, key)
            page.wait_for_function("() => card.scrollTop > 200")
        assert shown(page) == text
    assert len(live(project, page)) == 1
    assert history(project)[1:] == ["skip", "undo"]


def test_a_recent_answer_is_flagged_and_changed_and_u_restores_it(project, kind, sit):
    deal(project, kind, messages(4))
    page = sit("ann")
    first = shown(page)
    press(page, FIRST[kind])
    before, second = live(project, page), shown(page)
    press(page, "r Enter f")
    page.keyboard.type("odd 1")
    press(page, "Enter Escape")
    expect(page.locator("#flagged")).to_contain_text("or discard them")
    assert (shown(page), live(project, page)) == (first, before)
    press(page, SECOND[kind])
    ((text, new),) = live(project, page).items()
    old = before[first]
    assert (text, new.flagged, new.note, shown(page)) == (first, True, "odd 1", second)
    assert (new.label, new.rules, new.spans) != (old.label, old.rules, old.spans)
    page.reload()
    press(page, "u")
    assert (shown(page), live(project, page)) == (first, before)
    page.click("#discard")
    press(page, "Escape u")
    assert (shown(page), live(project, page)) == (first, {})


def test_keys_do_not_reach_a_card_from_the_recent_answers_or_out_of_view(project, kind, sit):
    project.configure(guidelines="A line.\n" * 100)
    deal(project, kind, messages(4))
    page = sit("ann", width=500)
    press(page, FIRST[kind])
    text = shown(page)
    press(page, "r 1 2 0 s f n Delete")
    expect(page.locator("#recent button")).to_be_focused()
    press(page, "Escape g")
    page.evaluate("scrollTo(0, 900)")
    press(page, "s")
    expect(page.locator("#card")).to_be_in_viewport(ratio=1)
    press(page, "? 1 s u Escape")
    saved(page)
    assert (shown(page), len(history(project))) == (text, 1)


def test_unsent_work_and_its_history_survive_a_reload(project, kind, sit):
    deal(project, kind, messages(4))
    page = sit("ann")
    press(page, FIRST[kind])
    saved(page)
    text = shown(page)
    press(
        page, {"class": "", "rules": "3", "spans": "Control+End Shift+ArrowLeft m"}[kind] + " f x"
    )
    page.reload()
    expect(page.locator("#saving")).to_have_text("Not submitted")
    expect(page.locator("#flagged")).to_have_text("Flagged. Now answer or skip. x")
    marks = page.locator("mark, [aria-checked=true]")
    assert (shown(page), marks.count()) == (text, KINDS.index(kind))
    press(page, "u" if kind == "class" else "u u")
    saved(page)
    assert (shown(page), marks.count(), len(history(project))) == (text, kind == "spans", 1)


def test_an_answer_withdrawn_from_a_stopped_job_can_be_given_again(project, kind, url, sit):
    deal(project, kind, messages(4))
    page = sit("ann")
    text = shown(page)
    press(page, "s")
    saved(page)
    project.stop(project.jobs()[0].name)
    press(page, "u")
    assert live(project, page) == {}
    page.reload()
    assert shown(page) == text
    again = page.context.new_page()
    page.close()
    again.goto(f"{url}/#{project.invite('ann')}")
    assert shown(again) == text
    press(again, FIRST[kind])
    assert not live(project, again)[text].skipped


def test_two_tabs_show_the_answer_that_counts(project, kind, sit):
    deal(project, kind, messages(4))
    one, two, three = (sit("ann") for _ in range(3))
    assert shown(one) == shown(two) == shown(three)
    press(one, FIRST[kind])
    saved(one)
    press(two, "s")
    for page in (one, two, three):
        expect(page.locator("#recent b")).to_have_text(["Skipped"])
    expect(three.locator("#earlier")).to_contain_text("earlier answer: Skipped")
    assert history(project)[1:] == ["skip"]


@pytest.mark.parametrize(("width", "height"), [(320, 568), (568, 320)])
def test_every_button_is_in_reach_on_a_small_phone(project, kind, sit, width, height):
    project.configure(title="A long title " * 9, question="A long question? " * 12, guidelines="Go")
    if kind == "class":
        project.configure(classes=["spam", "ok", *(f"another class {n}" for n in range(6))])
    deal(project, kind, [f"{text} " + "word " * 200 for text in messages(3)])
    page = sit("ann", width=width, height=height, has_touch=True, is_mobile=True)
    uncovered = """(each) => {
        if (each.closest("#classes")) classes.scrollTop = each.offsetTop - classes.offsetTop;
        const { x, y, width, height } = each.getBoundingClientRect();
        return each.contains(document.elementFromPoint(x + width / 2, y + height - 3));
    }"""
    for keys in ("", "s r Enter", "f", "Enter"):
        press(page, keys)
        for button in page.locator(".work button:visible:not(#card *), #note:visible").all():
            assert button.evaluate(uncovered), (keys, button.text_content())
        assert page.locator("#card").bounding_box()["height"] >= 70
        assert fits(page)
