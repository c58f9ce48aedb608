# ruff: noqa: F401, F811 (fixtures are imported)
import json

import pytest
from playwright.sync_api import expect

from tests.browser.rating import fits, forgive, png, press, saved, shown, sit
from tests.browser.test_labelling import MARKUP
from tests.web.serving import ask_about, history, messages, project, stack, url


def test_an_image_opens_at_full_size_on_a_light_backing(project, sit, tmp_path):
    (tmp_path / "a.png").write_bytes(png(1920, 1080))
    project.configure(images=tmp_path)
    ask_about(project, {"image": ["a.png"] * 2})
    page = sit("ann", color_scheme="dark")
    small, whole = page.locator("#picture img"), page.locator("#whole img")
    for opening, closing in (
        (small.click, page.locator("#close-zoom").click),
        (lambda: press(page, "z"), lambda: press(page, "Escape")),
        (lambda: press(page, "z"), lambda: press(page, "z")),
        (lambda: press(page, "z"), lambda: press(page, "2")),
    ):
        opening()
        assert whole.bounding_box() == {"x": 0, "y": 0, "width": 1920, "height": 1080}
        press(page, "ArrowRight")
        page.wait_for_function("() => whole.scrollLeft > 0")
        closing()
        expect(whole).to_be_hidden()
    for image in (small, whole):
        assert "rgb(236, 236, 236)" in image.evaluate("i => getComputedStyle(i).backgroundImage")
    saved(page)
    assert history(project) == ["ok"]


@pytest.mark.parametrize("name", ["gone.png", "broken.png"])
def test_a_card_without_its_image_is_only_flagged_and_skipped(
    project, sit, problems, tmp_path, name
):
    (tmp_path / "broken.png").write_text("no picture")
    project.configure(images=tmp_path)
    ask_about(project, {"image": [name], "text": ["A caption"]})
    page = sit("ann")
    expect(page.locator("#picture")).to_contain_text("cannot be shown")
    page.click("#classes button >> nth=0")
    press(page, "z 2")
    expect(page.locator("#flagged")).to_contain_text("only be flagged and skipped")
    press(page, "f Enter s")
    saved(page)
    assert (history(project), project.recent("ann")[0].flagged) == (["skip"], True)
    if name == "gone.png":
        forgive(problems, "400")


@pytest.mark.parametrize("answering", [False, True])
def test_blurring_applies_at_once_and_recent_answers_can_be_told_apart(project, sit, answering):
    ask_about(project, messages(6))
    page = sit("ann")
    press(page, "1 1")
    saved(page)
    if answering:  # A hidden tab asks for no changes, so this is up to the reply to the answer.
        page.evaluate("Object.defineProperty(document, 'hidden', { value: true }).hidden")
    project.configure(blur=True)
    press(page, "1" * answering)
    expect(page.locator("#veil")).to_be_visible()
    quotes = page.locator("#recent .quote").all_inner_texts()
    assert len(set(quotes)) == 2 + answering
    assert "message" not in str(quotes) + page.text_content("#spoken")
    press(page, "r Enter")
    expect(page.locator("#tag")).to_have_text(quotes[0])


CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": f"It's {MARKUP}\n**bold** \\ é\xa0"},
    {"role": MARKUP, "content": "No."},
]


@pytest.mark.parametrize(
    "item",
    [
        {"text": json.dumps(CHAT)},
        {"text": json.dumps({"messages": CHAT})},
        {"text": repr(CHAT)},
        {"text": json.dumps([{"from": m["role"], "value": m["content"]} for m in CHAT])},
        {"turns": [{**m, "content": [{"type": "text", "text": m["content"]}]} for m in CHAT]},
    ],
    ids=["JSON", "in an object", "as pandas saves it", "ShareGPT", "a field, in parts"],
)
def test_a_chat_is_laid_out_and_its_text_stays_text(project, sit, item):
    project.configure(show=["turns"] * ("turns" in item))
    ask_about(project, {name: [value] for name, value in item.items()})
    page = sit("ann", width=360)
    assert page.locator(".chat h3").all_text_contents() == [m["role"] for m in CHAT]
    assert page.locator(".chat .block").all_text_contents() == [m["content"] for m in CHAT]
    assert page.locator("main img, main script").count() == 0
    assert fits(page)
    press(page, "1")
    expect(page.locator("#recent .quote")).to_contain_text("user: It's")


def test_nothing_of_a_chat_is_left_out_and_other_json_stays_as_it_is(project, sit):
    call = {"role": "assistant", "content": None, "tool_calls": [{"name": "pay", "sum": 900}]}
    whole = json.dumps({"policy": "No refunds", "messages": [call]})
    others = ["[]", "[1, null]", json.dumps([CHAT[0], "stray"]), json.dumps(CHAT)[:-1], "{'a"]
    ask_about(project, [whole, *others])
    page, seen = sit("ann"), set()
    for _ in range(1 + len(others)):
        seen.add(shown(page))
        press(page, "1")
    (chat,) = seen - set(others)
    assert all(part in chat for part in ("No refunds", '"pay"', "900"))
    assert chat != whole


@pytest.mark.parametrize(
    ("item", "order"),
    [
        (
            {"expected_output": "4", "Model Response": MARKUP, "user_input": "2", "context": "1"},
            ["context", "1", "user_input", "2", "Model Response", MARKUP, "expected_output", "4"],
        ),
        (
            {"text": "2", "question": "1", "gold_answer": "3"},
            ["question", "1", "2", "gold_answer", "3"],
        ),
        ({"text": "1", "answer_a": "2", "answer_b": "3"}, ["1", "answer_a", "2", "answer_b", "3"]),
    ],
)
def test_a_question_comes_before_its_answer(project, sit, item, order):
    item = {"response_time": "9", **item}
    project.configure(show=[name for name in item if name != "text"])
    ask_about(project, {name: [value] for name, value in item.items()})
    page = sit("ann")
    assert page.locator("#content h3, #content .block").all_text_contents() == order
    assert page.text_content("#fields") == "response_time9"
