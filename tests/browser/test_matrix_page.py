import numpy as np
import pytest
from playwright.sync_api import expect

import crywolf as cw
from crywolf.data.constraints import read_constraints
from tests.learn.classes.blobs import blobs, named
from tests.report.cases import alike

NAMES = ['</script><img src=x onerror="alert(1)">', "=1+1", "ash", "élan; vital, 'x'"]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    points, truth = blobs([9, 6, 0, 1], size=60)
    found = cw.redefine_classes(points, named(truth, NAMES), {("=1+1", "ash"): -0.25})
    path = tmp_path_factory.mktemp("page") / "matrix.html"
    cw.write_matrix_page(found, path)
    return path.as_uri()


def test_what_is_set_by_key_and_mouse_is_saved_and_read_back(visit, url):
    page = visit(url)
    assert [th.get_attribute("title") for th in page.locator("#matrix thead th").all()] == NAMES
    assert page.locator("img").count() == 0
    assert page.inner_text("#pair") == f"“ash” and “{NAMES[3]}”"  # The most confused.
    for key in ("5", "ArrowLeft", "1", "n", "2", "n", "4", "Delete"):
        page.keyboard.press(key)
    page.locator("#matrix button").nth(5).click()
    page.get_by_role("button", name="Let misfits leave").click()
    assert page.inner_text("#status") == "5 set, not saved yet."
    with page.expect_download() as download:
        page.click("#save")
    assert page.inner_text("#status") == "5 set."
    assert '"\'=1+1"' in download.value.path().read_text("utf-8")
    _ = np.nan
    wanted = [[_, -0.5, _, _], [-0.5, 0, -0.25, _], [_, -0.25, -1, 1], [_, _, 1, _]]
    assert np.array_equal(read_constraints(download.value.path(), NAMES)[0], wanted, equal_nan=True)


def test_a_contradiction_is_shown_and_a_phone_does_not_scroll_sideways(visit, url):
    page = visit(url, width=360, color_scheme="dark")
    for cell, key in ((1, "5"), (6, "5"), (2, "1")):
        assert page.locator("#conflict").is_hidden()
        page.locator("#matrix button").nth(cell).click()
        page.keyboard.press(key)
    assert "must stay apart" in page.inner_text("#conflict")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_on_a_laptop_long_names_stay_apart_and_the_warning_and_save_in_view(visit, tmp_path):
    points, truth = blobs([9, 6, 0, 1, 3, 12], size=30)
    found = cw.redefine_classes(points, alike("class", 6)[truth], {})
    cw.write_matrix_page(found, tmp_path / "matrix.html")
    page = visit((tmp_path / "matrix.html").as_uri(), width=1366, height=768)
    assert len(set(page.locator("#matrix thead th").all_inner_texts())) == 6
    for cell, key in ((1, "5"), (8, "5"), (2, "1")):
        page.locator("#matrix button").nth(cell).click()
        page.keyboard.press(key)
    for name in ("#conflict", "#save"):
        expect(page.locator(name)).to_be_in_viewport(ratio=1)
