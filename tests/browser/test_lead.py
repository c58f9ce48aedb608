# ruff: noqa: F401, F811 (fixtures are imported)
"""The lead runs a project from their page."""

import re
import threading

import pytest
from playwright.sync_api import expect

import crywolf as cw
from crywolf.project.search import SearchWork
from tests.browser.rating import KINDS, deal, finish, fits, forgive, png, project_for, sit
from tests.project.scenes import fill, population, work
from tests.web.leading import SHELL, STARTS, label_all, stocked
from tests.web.serving import ask_about, messages, project, serving, stack, url

MARKUP = "<img src=x onerror=alert(1)>"


def click(page, words):
    page.get_by_role("button", name=words, exact=True).click()


def send(page, verb, **typed):
    for name, text in typed.items():
        field = page.locator(f"#field-{name}")
        if not field.is_visible():
            page.wait_for_selector("#asking")
            page.locator("#more").evaluate("more => more.open = true")
        is_choice = field.evaluate("field => field.tagName") == "SELECT"
        field.select_option(text) if is_choice else field.fill(text)
    click(page.locator("#asking"), verb)


def the_next_step(page):
    """The latest job's, of which there is one, in a page that names no command."""
    step = page.locator(".job").first.locator(".next")
    expect(step).to_have_count(1)
    text = page.inner_text("main")
    assert not SHELL.search(text)
    assert len(re.findall(r"About [\d,]+ more", page.locator(".job").first.inner_text())) <= 1
    return step


@pytest.fixture
def leading(stack, visit):
    """`leading(project)` serves it, and opens the lead's page."""

    def open_page(project, **settings):
        address = stack.enter_context(serving(stack.enter_context(project)))
        page = visit(f"{address}/lead#{project.invite_lead()}", **settings)
        page.set_default_timeout(30_000)
        return page

    return open_page


@pytest.mark.parametrize("kind", STARTS)
def test_every_kind_of_job_is_started_stopped_resumed_and_allowed_more(kind, leading, tmp_path):
    holds, title, typed = STARTS[kind]
    lead = leading(project := stocked(holds, tmp_path))
    click(lead.locator("#starts"), title)
    expect(lead.locator("#form-title")).to_have_text(title)
    assert lead.locator("#main-fields > *").count() <= 6
    assert not SHELL.search(lead.text_content("#form"))
    send(lead, "Start", **typed)
    expect(lead.locator("#outcome")).to_contain_text("has begun")
    (job,) = project.jobs()
    label_all(project, most=3)
    expect(the_next_step(lead)).to_contain_text("The raters answer")
    click(lead, f"Stop: {job.name}")
    expect(lead.locator(".tally")).to_contain_text("stopped")
    expect(the_next_step(lead)).to_contain_text(re.compile("Resume|prices"))
    click(lead, f"Resume: {job.name}")
    expect(lead.locator(".tally")).to_contain_text("running")
    if job.plan.budget:
        click(lead, f"Allow more labels: {job.name}")
        send(lead, "Allow", labels="7")
        expect(lead.locator("#outcome")).to_contain_text("7 more")
        assert project.jobs()[0].plan.budget == job.plan.budget + 7


@pytest.mark.parametrize("kind", ["audit", "search", "comparison", "span audit", "prevalence"])
def test_a_job_that_has_spent_its_budget_offers_more_labels_once(kind, leading, tmp_path):
    project = stocked(STARTS[kind][0], tmp_path, 4000)
    name = {
        "audit": lambda: project.audit(model="old", precision=0.9, budget=20),
        "search": lambda: project.search(budget=15),
        "comparison": lambda: project.audit(model="old", against="new", threshold=0.5, budget=3),
        "span audit": lambda: project.audit(model="old", precision=0.9, budget=20),
        "prevalence": lambda: project.prevalence_audit(at_most=0.5, budget=15),
    }[kind]()
    label_all(project)
    lead, (job,) = leading(project), project.status().jobs
    more = job.step.arguments["labels"]
    assert project.next_step().endswith(f"crywolf resume {name} --add-budget {more}")
    the_next_step(lead).get_by_role("button", name="Allow more labels").click()
    expect(lead.locator("#field-labels")).to_have_value(str(more))
    expect(lead.locator("#cost")).to_contain_text(f"Up to {more:,} label")
    send(lead, "Allow")
    expect(lead.locator(".tally")).to_contain_text(f"running: {job.answered} of at most")


def test_an_audit_that_is_stopped_half_way_is_to_be_resumed(project, sit):
    fill(project, 600)
    project.audit(threshold=0.5, budget=120)
    label_all(project, most=63)
    project.stop()
    assert project.next_step() == "carry on with: crywolf resume audit-1"
    lead = sit()
    expect(the_next_step(lead).get_by_role("button")).to_have_text("Resume")
    expect(lead.get_by_role("button", name="Resume")).to_have_count(1)


@pytest.mark.parametrize("holds", ["spans", "scores"])
def test_a_job_that_waits_for_its_last_answers_is_not_told_to_stop(holds, leading, tmp_path):
    project = stocked(holds, tmp_path)
    project.audit(model="old", budget=40, **({"threshold": 0.5} if holds == "scores" else {}))
    label_all(project, most=26)
    project.export_batch(tmp_path / "batch.jsonl")
    project.take_back()
    said = str(project.status())
    assert "is running, with 26 of at most 40" in said
    assert (said.count("Next: have the raters answer"), "Stop" in said) == (1, False)
    assert project.advice().sentences()[0].startswith("Wait")
    lead = leading(project)
    expect(the_next_step(lead)).to_have_text("Next: The raters answer on their own pages.")
    expect(lead.locator(".job")).not_to_contain_text("Stop:")


def test_a_lead_goes_from_items_to_a_policy_without_a_shell(project, sit, visit, problems):
    table = population(600)
    project.add_items(table.select("item", "text"))
    project.add_scores(table.select("item", "score"))
    truth, lead = dict(table.select("item", "truth").iter_rows()), sit(width=360)
    click(lead, "Prices")
    send(lead, "Save", volume="50,000", review_cost="0.25", review_minutes="0.5")
    click(lead, "Question and guidelines")
    send(lead, "Save", question="Is it spam?", guidelines=f"Be fair.\n{MARKUP}")
    click(lead.locator("#first"), "Audit a model")
    expect(lead.locator("#cost")).to_contain_text("400 labels: about 3.3 hours")
    lead.fill("#field-budget", "60")
    expect(lead.locator("#cost")).to_contain_text(re.compile("60 labels: about 30 minutes.* 15.00"))
    assert fits(lead)
    send(lead, "Start", precision="")
    expect(lead.locator("#refusal")).to_have_text(
        "The audit has nothing to find out. Give “Precision” or “Recall” to find a threshold, or "
        "“Threshold” to measure one."
    )
    forgive(problems, "400")
    send(lead, "Start", precision="70%", name=MARKUP)
    the_next_step(lead).get_by_role("button", name="Make a link").click()
    lead.keyboard.type("ann\n")
    page = visit(lead.get_by_label("Link for ann", exact=True).input_value())
    expect(page.locator("#question")).to_have_text("Is it spam?")
    expect(page.locator("#guidelines")).to_have_text(f"Be fair.\n{MARKUP}")
    finish(page, lambda text: "1" if truth[text.split()[0]] == "spam" else "2")
    expect(the_next_step(lead)).to_contain_text("Read the report")
    with lead.expect_download() as download:
        click(lead, f"Download the policy: {MARKUP}")
    assert cw.Policy.load(download.value.path()).act_at == project.threshold().threshold
    assert (fits(lead), lead.locator("main img").count()) == (True, 0)


def test_the_lead_has_a_share_rated_again_and_names_an_adjudicator(project, sit):
    ask_about(project, messages(4))
    lead = sit()
    click(lead, "Have a share rated again: audit-1")
    send(lead, "Rate again", rate_again="100%")
    expect(the_next_step(lead)).to_contain_text("It needs 2 raters")
    click(lead, "Name an adjudicator: audit-1")
    send(lead, "Name", adjudicator="judge")
    expect(lead.locator("#outcome")).to_contain_text("judge settles")
    for name, label in {"ann": "spam", "bob": "ok"}.items():
        project.invite(name)
        work(project, name, lambda item, label=label: label)
    expect(the_next_step(lead)).to_contain_text("judge has no link")


def test_an_audit_that_is_out_of_date_is_started_again_as_it_was(project, sit):
    truth = fill(project, 200)
    project.audit(threshold=0.5, confidence=0.9, budget=20)
    work(project, "ann", truth.get)
    project.add_scores(dict.fromkeys(list(truth)[:50], 0.6), replace=True)
    lead = sit()
    the_next_step(lead).get_by_role("button", name="Start it again").click()
    send(lead, "Start")
    expect(lead.locator("#outcome")).to_contain_text("audit-2 has begun")
    assert len({job.plan.design for job in project.jobs()}) == 1
    expect(lead.get_by_role("button", name="Start it again")).to_have_count(0)


@pytest.mark.parametrize("kind", KINDS)
def test_a_flag_shows_its_card_job_and_answer_and_is_acted_on(kind, leading, tmp_path):
    project = project_for(kind, tmp_path)
    deal(project, kind, [f"Moby Dick {n} {MARKUP}" for n in range(3)])
    for name in ("ann", "bob"):
        project.invite(name)
    said, words = {
        "class": ({"label": "ok"}, "ok"),
        "rules": ({"rules": ["hate"]}, "hate"),
        "spans": ({"spans": [{"start": 0, "end": 9}]}, "1 span"),
    }[kind]
    for card in project.claim("ann", 3):
        project.answer("ann", card.task, **said, flag=True, note=MARKUP)
    lead, job = leading(project, width=360), project.jobs()[0].name

    def read(number):
        click(lead, f"Read item-{number}")
        expect(lead.locator("#card")).to_contain_text(f"Moby Dick {number} {MARKUP}")
        expect(lead.locator("#about-flag dd")).to_have_text([job, "ann", words, MARKUP])
        assert (fits(lead), lead.locator("main img").count()) == (True, 0)

    read(0)
    if kind == "class":
        lead.get_by_label("Your label").select_option("spam")
    elif kind == "rules":
        lead.get_by_role("checkbox", name="spam").check()
    else:
        expect(lead.locator("#marked mark")).to_have_text("Moby Dick")
        click(lead, "Remove Moby Dick")
    click(lead, "Rule on it")
    read(1)
    expect(lead.locator("#other option")).to_have_text(["bob"])
    click(lead, "Send it to them")
    read(2)
    click(lead, "Dismiss the flag")
    expect(lead.locator("#flags .open")).to_have_count(0)
    ruling = {"class": "spam", "rules": "hate, spam", "spans": "0 spans"}[kind]
    handled = [flag.handled for flag in sorted(project.team().flags, key=lambda flag: flag.item)]
    assert handled == [f"Ruled: {ruling}", "Sent to bob", "Dismissed"]
    assert [card.text for card in project.claim("bob", 3)] == [f"Moby Dick 1 {MARKUP}"]


def test_a_flagged_image_is_blurred_for_the_lead_as_for_raters(project, sit, tmp_path):
    (tmp_path / "a.png").write_bytes(png())
    ask_about(project, {"image": ["a.png"]})
    project.configure(images=tmp_path, blur=True)
    project.invite("ann")
    project.answer("ann", project.claim("ann")[0].task, skip=True, flag=True)
    click(lead := sit(), "Read item-0")
    lead.get_by_label("Your label").select_option("ok")
    click(lead, "Rule on it")
    expect(lead.locator("#flag-refusal")).to_contain_text("Show the card")
    click(lead, "Show this card")
    expect(lead.locator("#picture img")).to_have_js_property("naturalWidth", 40)


@pytest.mark.parametrize(
    ("control", "failure"),
    [
        ("Revoke for ann", "Could not revoke the links of ann."),
        ("Another link for ann", "Could not make a link for ann."),
        ("Stop: audit-1", "Could not stop audit-1."),
    ],
)
def test_what_failed_without_a_server_is_told_and_then_clears(
    project, visit, problems, control, failure
):
    ask_about(project, messages(3))
    project.invite("ann")
    with serving(project) as address:
        lead = visit(f"{address}/lead#{project.invite_lead()}")
        expect(lead.get_by_label(control)).to_be_visible()
    click(lead, control)
    expect(lead.locator("#outcome")).to_contain_text(failure)
    expect(lead.locator("#trouble")).to_contain_text("no connection")
    with serving(project, port=int(address.rpartition(":")[2])):
        expect(lead.locator("main")).not_to_contain_text("no connection")
        expect(lead.locator("#outcome")).to_contain_text(failure)
        click(lead, "Try again")
        expect(lead.locator("#outcome")).not_to_contain_text("Could not")
        lead.wait_for_load_state("networkidle")
        lead.close()
    done = not project.team().members[0].linked, project.jobs()[0].closed
    assert done == (control.startswith("Revoke"), control.startswith("Stop"))
    forgive(problems, "net::ERR")


def test_figures_that_are_behind_the_raters_say_as_of_when(project, sit, monkeypatch):
    monkeypatch.setattr("crywolf.web.worker._REST", 10**6)
    ask_about(project, messages(9))
    project.invite("ann")
    label_all(project, most=2)
    lead = sit()
    expect(lead.locator(".job")).to_contain_text(re.compile(r"So far, as of \d+:\d\d"))
    label_all(project, most=3)
    expect(lead.locator("#members td").first).to_have_text("5")
    lead.wait_for_timeout(2500)
    expect(lead.locator(".tally")).to_contain_text("2 of at most")
    clock = r"(\d+):(\d\d):(\d\d)"
    then, now = (re.search(clock, lead.inner_text(each)) for each in (".job time", "#team-time"))
    assert (int(now[3]) - int(then[3])) % 60 > 1


def test_raters_work_on_while_a_job_is_slow_to_begin(project, sit, monkeypatch):
    fill(project, 300)
    project.audit(threshold=0.5, budget=45)

    begun, go, start = threading.Event(), threading.Event(), SearchWork.start
    monkeypatch.setattr(
        SearchWork, "start", lambda work: (begun.set(), go.wait(90), start(work))[2]
    )
    click(lead := sit(), "Search for a rare class")
    send(lead, "Start")
    try:
        assert begun.wait(30)
        assert len(finish(sit("ann"), lambda text: "1")) == 45
    finally:
        go.set()
    expect(lead.locator("#outcome")).to_contain_text("search-1 has begun")
