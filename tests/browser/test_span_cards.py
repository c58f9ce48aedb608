# ruff: noqa: F401, F811 (fixtures are imported)
import pytest
from playwright.sync_api import expect

from crywolf import Span
from tests.browser.rating import fits, press, saved, sit
from tests.web.serving import project, stack, url

TEXT = "🐺 wolf here\r\n👩‍👩‍👧 Ada Lovelace met 𝒳 in Paris"  # noqa: RUF001


def at(words, link=None):
    return Span(TEXT.index(words), TEXT.index(words) + len(words), link)


@pytest.fixture(autouse=True)
def audit(project):
    spans = [at("wolf", "Q1"), at("Ada", "Q2"), at("met", "Q3")]
    project.add_items({"item": ["a"], "text": [TEXT]})
    project.add_scores([{"item": "a", **span._asdict()} for span in spans])
    project.audit(budget=1)


def ends(page, words):
    """The points at which some words begin and end on the screen."""
    find = """(words) => {
        const nodes = document.createTreeWalker(marked, NodeFilter.SHOW_TEXT);
        while (!nodes.nextNode().data.includes(words));
        const [range, start] = [new Range(), nodes.currentNode.data.indexOf(words)];
        range.setStart(nodes.currentNode, start);
        range.setEnd(nodes.currentNode, start + words.length);
        const box = range.getBoundingClientRect();
        return [box.left + 1, box.right - 1].map((x) => [x, box.y + box.height / 2]);
    }"""
    return page.evaluate(find, words)


def stored(project, page):
    saved(page)
    return project.recent("ann")[0].spans


def test_spans_are_corrected_by_mouse(project, sit):
    page = sit("ann")
    expect(page.locator("mark")).to_have_text(["wolf", "Ada", "met"])
    page.mouse.move(*ends(page, "Ada")[0])
    page.mouse.down()
    page.mouse.move(*ends(page, "Lovelace")[1], steps=3)
    page.mouse.up()
    page.mouse.dblclick(*ends(page, "aris")[0])
    page.get_by_label("Link of Paris").fill("Q90 sum")
    page.get_by_label("Remove met").click()
    page.click("#submit")
    assert stored(project, page) == (
        at("wolf", "Q1"),
        at("Ada Lovelace", "Q2"),
        at("Paris", "Q90 sum"),
    )


def test_spans_are_corrected_by_keyboard_alone(project, sit):
    page = sit("ann")
    press(page, "x Space Control+x n n Control+Shift+ArrowRight m l")
    page.keyboard.type("Q7259")
    press(page, "Enter n Delete u n n Backspace")
    expect(page.locator("mark")).to_have_text(["wolf", "met"])
    press(page, "u Control+Home Shift+ArrowRight Enter n ArrowRight Control+Shift+ArrowRight m")
    press(page, "Control+End Control+Shift+ArrowLeft m Shift+ArrowLeft a")
    assert page.text_content("#marked") == TEXT
    press(page, "Enter")
    last = Span(len(TEXT) - 1, len(TEXT))
    wanted = (at("🐺"), at("wolf", "Q1"), at("here"), at("Ada Lovelace", "Q7259"), at("met", "Q3"))
    assert stored(project, page) == (*wanted, at("Paris"), last)
    page.keyboard.press("u")
    expect(page.locator("#spans li")).to_have_count(7)


def test_spans_are_corrected_by_touch(project, sit):
    page = sit("ann", width=360, has_touch=True, is_mobile=True)
    page.touchscreen.tap(*ends(page, "aris")[0])
    page.get_by_label("Remove met").tap()
    # What a long press and its handles leave behind.
    page.evaluate("""() => {
        const ada = document.querySelectorAll("mark")[1];
        getSelection().setBaseAndExtent(ada.firstChild, 0, ada.nextSibling, " Lovelace ".length);
    }""")
    page.tap("#mark")
    assert fits(page)
    page.tap("#submit")
    assert stored(project, page) == (at("wolf", "Q1"), at("Ada Lovelace", "Q2"), at("Paris"))
