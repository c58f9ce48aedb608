"""What the tests of the labelling page share."""

import struct
import time
import zlib

import pytest
from playwright.sync_api import expect

import crywolf as cw
from tests.web.serving import project, stack, url  # noqa: F401

expect.set_options(timeout=30_000)


@pytest.fixture
def sit(project, url, visit):  # noqa: F811
    """`sit("ann")` opens a rater's page with a new link, and `sit()` the lead's."""

    def open_link(name=None, **settings):
        token = project.invite(name) if name else project.invite_lead()
        page = visit(f"{url}/#{token}", **settings)
        page.set_default_timeout(30_000)
        page.wait_for_selector(
            "#task:visible, #empty:visible:not(:has-text('One moment')), #invite"
        )
        return page

    return open_link


def shown(page):
    """The text of the card, once there is one."""
    page.wait_for_selector("#task")
    return page.evaluate("(task.dataset.kind === 'spans' ? marked : text).textContent")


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


def png(width=40, height=30):
    """A black line along the top, and the rest transparent."""

    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    head = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 4, 0, 0, 0)
    pixels = b"\0" + b"\0\xff" * width + bytes((2 * width + 1) * (height - 1))
    parts = (head, b"IDAT" + zlib.compress(pixels), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


KINDS = ("class", "rules", "spans")
RULES = ["spam", "hate", "fraud"]


def project_for(kind, folder, rules=RULES):
    choices = (
        {"rules": rules} if kind == "rules" else {"classes": ["spam", "ok"], "positive": "spam"}
    )
    return cw.Project.create(folder / "crywolf.db", **choices)


def deal(project, kind, texts):  # noqa: F811
    """Queue a card of this kind for each text. A span card has its first word marked."""
    ids = [f"item-{number}" for number in range(len(texts))]
    project.add_items({"item": ids, "text": texts})
    if kind == "spans":
        ends = [len(text.split()[0]) for text in texts]
        project.add_scores({"item": ids, "start": [0] * len(ids), "end": ends, "link": ids})
        project.audit(budget=len(ids))
    else:
        rule = {"rule": project.settings.rules[0]} if kind == "rules" else {}
        project.add_scores({"item": ids, "score": [0.7 + n / 1e4 for n in range(len(ids))]}, **rule)
        project.audit(threshold=0, only_precision=True, budget=len(ids), **rule)
