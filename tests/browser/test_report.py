import numpy as np
import pytest

import crywolf as cw
from crywolf.results.words import percent
from crywolf.simulate.teams import Team
from tests.report.examples import HOSTILE_CLASS, HOSTILE_RATERS, Bare, parity, study


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(results):
        path = tmp_path_factory.mktemp("report") / "report.html"
        cw.write_report(results, path)
        return path.as_uri()

    return save


@pytest.fixture(scope="module")
def result():
    return parity()


@pytest.fixture(scope="module")
def report(saved, result):
    return saved(result)


def shown(page, name):
    return page.locator(f"[data-show={name}]").inner_text()


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("name", ["safe", "matched"])
def test_the_slider_agrees_with_the_result_at_each_mark(visit, report, result, name):
    page, takeover = visit(report), getattr(result, name)
    page.get_by_role("button", name=name).click()
    acted = 1000 * takeover.share.value
    assert float(shown(page, "threshold")) == takeover.threshold
    for figure, expected in {
        "real": acted * takeover.precision.value,
        "false": acted * (1 - takeover.precision.value),
        "left": 1000 - acted,
        "misses": acted * takeover.precision.value * (1 / takeover.recall.value - 1),
    }.items():
        assert float(shown(page, figure)) == pytest.approx(expected, abs=0.51)
    assert shown(page, "pipelineRate") == percent(1 - takeover.pipeline_precision.value)
    assert shown(page, "todayRate") == percent(1 - result.human.precision.value)
    assert "Overruled, of" in page.locator(".pipeline").inner_text()


def test_the_sliders_of_both_ends_agree_with_the_result_and_never_cross(visit, saved):
    rated = Team().blind_study(3000, np.random.default_rng(0))
    costs = cw.Costs(volume=10_000, review_cost=0.5, review_minutes=1, miss_cost=2)
    result = cw.parity(rated.scores.round(3), rated.ratings(), dismiss=True, costs=costs)
    page, safe, saving = visit(saved(result)), result.safe, result.savings.at["safe"]
    for figure, expected in {
        "lower": safe.reject_below,
        "left": 1000 * (1 - safe.share.value),
        "moneySaved": saving.money.value,
        "hoursSaved": saving.hours.value,
    }.items():
        near = pytest.approx(expected, abs=0.51 * (expected > 1))
        assert float(shown(page, figure).replace(",", "")) == near
    assert shown(page, "pipelineRate") == percent(1 - safe.pipeline_precision.value)
    assert shown(page, "pipelineMissRate") == percent(1 - safe.pipeline_negative_precision.value)
    page.get_by_role("slider", name="Dismiss under").press("End")
    assert (shown(page, "left"), shown(page, "lower")) == ("0", shown(page, "threshold"))


@pytest.mark.parametrize("width", [1200, 360])
def test_the_ring_sits_on_the_mark_and_follows_the_keyboard(visit, report, result, width):
    page = visit(report, width=width)
    ring, slider = page.locator(".ring:visible"), page.get_by_role("slider", name="Threshold")
    start = middle(ring)
    assert start == pytest.approx(middle(page.locator("path:visible", has_text="Safe")), abs=1.5)
    page.get_by_role("button", name="SVG").press("Tab")
    page.keyboard.press("ArrowRight")
    assert float(shown(page, "threshold")) < result.safe.threshold
    page.keyboard.press("End")
    assert middle(ring)[0] > start[0]
    assert "0 misses, 0 left for people" in slider.get_attribute("aria-valuetext")


def test_a_score_equal_to_the_threshold_is_acted_on(visit, saved):
    page = visit(saved(cw.curve([1, 1, 0], [0.8, 0.5, 0.2])))
    assert (shown(page, "threshold"), shown(page, "recall")) == ("0.5", "100%")


def test_no_positives_leave_recall_undefined(visit, saved):
    page = visit(saved(cw.curve([0, 0, 0], [0.8, 0.5, 0.2])))
    assert shown(page, "recall") == "undefined"


def test_names_stay_text_and_a_phone_can_read_the_charts(visit, saved):
    names = HOSTILE_RATERS, HOSTILE_CLASS
    page = visit(saved([parity(*names), cw.assess_raters(study(*names)[1])]), width=360)
    assert page.evaluate("window.hit") is None
    assert page.locator("#hit, img").count() == 0
    for name in (HOSTILE_CLASS, *HOSTILE_RATERS[:3]):
        assert name in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    sizes = page.locator(".narrow text").evaluate_all(
        "all => all.map(t => parseFloat(t.getAttribute('font-size')) *"
        " Math.hypot(t.getScreenCTM().a, t.getScreenCTM().b))"
    )
    assert min(sizes) >= 11


def test_the_policy_stops_a_script_that_is_not_the_reports_own(visit, report, problems):
    page = visit(report)
    page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'),"
        " {textContent: 'window.hit = 1'})) ?? null"
    )
    assert page.evaluate("window.hit") is None
    assert "Content Security Policy" in problems.pop()


def test_the_answer_and_picture_need_no_javascript(visit, report, result):
    page = visit(report, java_script_enabled=False)
    assert page.locator(".lead").inner_text() == result.sentences()[0]
    assert page.get_by_role("img", name="Chart").is_visible()
    assert not page.locator(".slider").is_visible()


def test_the_chart_is_dark_on_a_dark_screen_and_light_in_print(visit, report):
    page = visit(report, color_scheme="dark")
    paper = page.locator(".wide svg > rect")
    assert paper.evaluate("rect => getComputedStyle(rect).fill") == "rgb(27, 33, 42)"
    page.emulate_media(media="print")
    assert paper.evaluate("rect => getComputedStyle(rect).fill") == "rgb(255, 255, 255)"


@pytest.mark.parametrize(("kind", "start"), [("PNG", b"\x89PNG"), ("SVG", b"<svg")])
def test_the_chart_can_be_saved(visit, report, kind, start):
    page = visit(report)
    with page.expect_download() as download:
        page.get_by_role("button", name=kind).click()
    content = download.value.path().read_bytes()
    assert content.startswith(start)
    assert len(content) > 10_000
    assert b'class="ring"' not in content


def test_a_long_table_is_whole_without_javascript(visit, saved):
    page = visit(saved(Bare(rows=40)), java_script_enabled=False)
    assert page.locator("tbody th:visible").count() == 40


def test_a_long_table_folds_sorts_and_prints_whole(visit, saved):
    page = visit(saved(Bare(rows=40)))
    rows = page.locator("tbody th:visible")
    assert rows.count() == 12
    page.get_by_role("button", name="Count").dblclick()
    assert rows.all_inner_texts()[:2] == ["row 39", "row 38"]
    page.emulate_media(media="print")
    assert rows.count() == 40
    page.emulate_media(media="screen")
    page.get_by_role("button", name="Show all 40 rows").click()
    assert rows.count() == 40
