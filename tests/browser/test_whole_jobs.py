# ruff: noqa: F401, F811 (fixtures are imported)
import polars as pl
from playwright.sync_api import expect

from tests.browser.rating import finish, fits, press, saved, sit
from tests.project.scenes import fill, population, work
from tests.web.serving import ask_about, messages, project, stack, url

TEAM = ("ann", "bob", "cy", "dee")


def report_of(lead):
    expect(lead.locator(".tally")).to_contain_text("finished")
    return lead.frame_locator("iframe")


def test_four_raters_finish_a_study_and_the_report_appears(project, sit, visit):
    truth = fill(project, 80)
    past = population(80).select("item", label="past").with_columns(rater=pl.Series(TEAM * 20))
    project.add_ratings(past)
    project.add_gold(truth)
    project.study(4, gold=2, adjudicator="judge")
    lead, seen = sit(), []
    for name in TEAM:
        lead.get_by_label("Rater's name").fill(name)
        lead.keyboard.press("Enter")
        page = visit(lead.get_by_label(f"Link for {name}", exact=True).input_value())
        keys = {"spam": "1", "ok": "2" if name != "dee" else "1"}
        seen.append(finish(page, lambda text, keys=keys: keys[truth[text.split()[0]]]))
        expect(page.locator("#count")).to_have_text("18 of 18 done")
    assert all(sorted(own) == sorted(seen[0]) and own != seen[0] for own in seen[1:])
    project.refill()
    disputed = finish(sit("judge"), lambda text: "2")
    assert {truth[text.split()[0]] for text in disputed} == {"ok"}
    report = report_of(lead)
    expect(report.locator(".lead").first).to_have_text(project.results()[0].sentences()[0])
    expect(report.locator("figure svg:visible").first).to_be_visible()
    with lead.expect_download() as download:
        lead.click("#download")
    assert download.value.path().read_text("utf-8").startswith("<!doctype html>")


def test_one_rater_finishes_an_audit_on_a_phone_and_the_lead_follows(project, sit):
    truth = fill(project, 600)
    project.audit(precision=0.7, budget=50)
    lead, page = sit(), sit("ann", width=360, has_touch=True, is_mobile=True, color_scheme="dark")
    first = truth[page.text_content("#text").split()[0]]
    page.get_by_role("button", name=first, exact=True).tap()
    expect(lead.locator(".job")).to_contain_text("running: 1 of at most 50 answers")
    expect(lead.locator(".job")).to_contain_text("Go on")
    expect(page.locator("#skip")).to_be_in_viewport()
    assert fits(page)
    texts = finish(page, lambda text: "1" if truth[text.split()[0]] == "spam" else "2")
    assert 20 <= len(texts) == len(set(texts)) < 50
    expect(report_of(lead).locator(".lead").first).to_contain_text("Goal met")
    expect(lead.locator(".estimate").first).to_contain_text("Precision")


def test_a_rater_finishes_a_search_and_the_lead_gets_its_report(project, sit):
    texts = [f"note {n}: {'cheap pills' if n % 5 == 0 else 'see you at lunch'}" for n in range(60)]
    project.add_items({"item": [str(n) for n in range(60)], "text": texts})
    project.search(recall=0.8, keywords="pills")
    lead, page = sit(), sit("ann")
    expect(lead.locator(".job h2")).to_have_text("search-1")
    read = finish(page, lambda text: "1" if "pills" in text else "2")
    assert len(read) == len(set(read))
    assert sum("pills" in text for text in read) >= 10
    (result,) = project.results()
    assert result.verdict == "met"
    report = report_of(lead)
    expect(report.locator(".lead").first).to_have_text(result.sentences()[0])
    expect(lead.locator(".estimate")).to_contain_text("Recall")
    with lead.expect_download() as download:
        report.get_by_role("button", name="PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_a_rater_who_comes_before_any_work_is_told_so(project, sit):
    page = sit("ann")
    expect(page.get_by_role("heading", name="Nothing to rate yet")).to_be_visible()
    ask_about(project, messages(1))
    expect(page.locator("#text")).to_have_text("message 0")


def test_the_lead_sees_who_is_at_work_in_an_imported_crowd(project, sit):
    names = [f"a{number}" for number in range(300)]
    project.add_items({"item": ["1"], "text": ["message"]})
    project.add_ratings({"item": ["1"] * 300, "rater": names, "label": ["ok"] * 300})
    project.invite("zoe")
    lead = sit(width=380)
    expect(lead.locator("#members th").first).to_have_text("zoe")
    expect(lead.locator("#members-rest")).to_contain_text("And 101 more")
    assert lead.get_by_label("Revoke for zoe").bounding_box()["x"] < 300


def test_the_lead_sees_what_is_missed_and_the_modelled_recall(project, sit):
    truth = fill(project, 600)
    project.audit(threshold=0.8, budget=60)
    work(project, "ann", truth.get)
    lead = sit()
    expect(lead.locator(".estimate").nth(2)).to_contain_text("Recall, modelled")
    expect(lead.locator(".job")).to_contain_text(project.results()[0].modelled.assumption)
    expect(lead.locator(".estimate").last).to_contain_text("Missed, modelled")


def test_skips_widen_the_leads_estimate(project, sit):
    ask_about(project, messages(10))
    keys = iter("11111122ss")
    finish(sit("ann"), lambda text: next(keys))
    lead = sit()
    expect(lead.locator(".estimate").first).to_contain_text("Precision 75.0%")
    expect(lead.locator(".job")).to_contain_text("60.0% to 80.0%")


def test_the_lead_stops_work_and_revokes_a_link_and_a_rater_cannot_get_in(project, url, sit):
    ask_about(project, messages(9))
    lead, page = sit(), sit("ann")
    page.goto(f"{url}/lead")
    page.wait_for_selector("#task")
    lead.get_by_label("Stop: audit-1").click()
    expect(lead.locator(".tally")).to_contain_text("stopped")
    in_hand = len(finish(page, lambda text: "1"))
    assert in_hand <= 3
    lead.get_by_label("Resume: audit-1").click()
    press(page, "2")
    saved(page)
    page.close()
    lead.get_by_label("Revoke for ann").click()
    expect(lead.get_by_label("Make link for ann")).to_be_visible()
    (ann,) = project.team().members
    assert (ann.linked, ann.answers) == (False, in_hand + 1)
