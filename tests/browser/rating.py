"""What the tests of the labelling page share."""

import time

import pytest
from playwright.sync_api import expect

from tests.web.serving import project, stack, url  # noqa: F401

expect.set_options(timeout=30_000)


@pytest.fixture
def sit(project, url, visit):  # noqa: F811
    """`sit("ann")` opens a rater's page with a new link, and `sit()` the lead's."""

    def open_link(name=None, **settings):
        token = project.invite(name) if name else project.invite_lead()
        page = visit(f"{url}/#{token}", **settings)
        page.set_default_timeout(30_000)
        page.wait_for_selector("#task:visible, #empty-title:visible:not(:text('One moment')), #invite")
        return page

    return open_link


def shown(page):
    """The text of the card, once there is one."""
    page.wait_for_selector("#task")
    return page.text_content("#text")


def press(page, keys):
    """Press each of these keys on a card."""
    for key in keys.split():
        page.wait_for_selector("#task")
        page.keyboard.press(key)


def saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def finish(page, key_for):
    """Answer until the page says that all is done, and give the texts."""
    texts, end = [], time.monotonic() + 60
    next_text = """() => document.querySelector("#task").hidden
        ? document.querySelector("#empty-title").textContent === "All done" && "All done"
        : document.querySelector("#text").textContent"""
    while (text := page.evaluate(next_text)) != "All done":
        assert time.monotonic() < end, page.inner_text("body")
        if text:
            texts.append(text)
            page.keyboard.press(key_for(text))
        else:
            page.wait_for_timeout(100)
    return texts


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def forgive(problems, words):
    """Chromium reports each failed request, which some tests bring about."""
    assert any(words in problem for problem in problems)
    problems[:] = [problem for problem in problems if words not in problem]
