"""Real Chromium, and pages that fail their test on any script error or outside request."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    """One for each module: Playwright's event loop would stop other tests running their own."""
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def problems():
    """What went wrong in the test's pages. A test that expects some checks them and clears this."""
    found = []
    yield found
    assert not found


@pytest.fixture
def visit(browser, problems):
    """`visit(url, width=360, color_scheme="dark")` opens a page in a browser profile of its own."""
    contexts = []

    def local_only(route):
        if urlsplit(route.request.url).hostname in (None, "127.0.0.1", "localhost"):
            route.continue_()
        else:
            problems.append(f"asked for {route.request.url}")
            route.abort()

    def open_page(url, *, width=1200, height=800, **settings):
        viewport = {"width": width, "height": height}
        contexts.append(browser.new_context(viewport=viewport, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(10_000)
        page.route("**/*", local_only)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
