# ruff: noqa: F401, F811 (fixtures are imported)
import pytest
from playwright.sync_api import expect

from crywolf import Span
from tests.browser.rating import deal, fits, press, saved, shown, sit
from tests.web.serving import history, messages, project, stack, url

TEXT = "🐺 wolf here\r\n👩‍👩‍👧 Ada Lovelace met 𝒳 in Paris"  # noqa: RUF001


def at(words, link=None):
    return Span(TEXT.index(words), TEXT.index(words) + len(words), link)


@pytest.fixture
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


def test_spans_are_corrected_by_mouse(project, audit, sit):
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


def test_spans_are_corrected_by_keyboard_alone(project, audit, sit):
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


def test_spans_are_corrected_by_touch(project, audit, sit):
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


def test_u_takes_back_each_edit_of_a_link_before_the_previous_card(project, sit):
    deal(project, "spans", messages(3))
    page = sit("ann")
    press(page, "s n l Q 1 Enter l Q 2 Escape")
    text, box = shown(page), page.locator("#spans input")
    for link in ("Q1", text.replace("message ", "item-")):
        press(page, "u")
        expect(box).to_have_value(link)
    saved(page)
    assert (shown(page), history(project)) == (text, ["skip"])


def test_escape_in_a_link_of_a_recent_answer_keeps_the_corrections(project, audit, sit):
    page = sit("ann")
    press(page, "n Delete Enter")
    page.click("#recent button")
    press(page, "n Delete n l Q 9 Escape Escape")
    page.reload()
    expect(page.locator("#saving")).to_have_text("Not submitted")
    page.wait_for_timeout(400)  # The time in which Enter would count as doubled.
    press(page, "Enter")
    assert stored(project, page) == (at("met", "Q9"),)


def test_a_doubled_enter_accepts_no_card_unread(project, sit):
    deal(project, "spans", messages(3))
    page = sit("ann")
    shown(page)
    page.evaluate("performance.now = () => window.time ?? 1e6")
    press(page, "Enter Enter")
    saved(page)
    assert len(history(project)) == 1
    page.evaluate("window.time = 1e6 + 1000")
    press(page, "Enter")
    saved(page)
    assert len(history(project)) == 2


def test_a_link_that_a_table_would_call_none_is_none(project, audit, sit):
    page = sit("ann")
    for words, link in {"wolf": "NIL", "Ada": " none ", "met": "Nile"}.items():
        page.get_by_label(f"Link of {words}").fill(link)
    drawn = page.locator("mark").evaluate_all("all => all.map(each => each.dataset.links)")
    assert drawn == ["", "", "Nile"]
    page.click("#submit")
    assert stored(project, page) == (at("wolf"), at("Ada"), at("met", "Nile"))


@pytest.mark.parametrize(
    ("text", "keys", "word"),
    [
        ("زار أحمد القاهرة", "n Control+Shift+ArrowLeft Shift+ArrowRight", "زار أحم"),
        ("שלום עולם", "n Shift+ArrowLeft Shift+ArrowLeft", "שלום ע"),
        ("Hello all\nزار أحمد", "Control+End Control+Shift+ArrowRight", "أحمد"),  # noqa: RUF001
        ("زار أحمد\nHello all", "Control+End Control+Shift+ArrowLeft", "all"),
    ],
)
def test_shift_and_arrows_follow_the_text(project, sit, text, keys, word):
    deal(project, "spans", [text])
    page = sit("ann")
    press(page, f"{keys} m Enter")
    last = stored(project, page)[-1]
    assert text[last.start : last.end] == word


@pytest.mark.parametrize(("width", "height"), [(1200, 800), (320, 568)])
def test_a_span_and_its_link_are_both_in_view_in_a_long_text(project, sit, width, height):
    deal(project, "spans", ["Ada " + "word " * 4000])
    page = sit("ann", width=width, height=height)
    press(page, "n l Q 7")
    for part in ("mark", "#spans input"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#spans input")).to_have_value("Q7")
